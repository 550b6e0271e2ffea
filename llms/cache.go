package llms

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/store"
)

// WithCache stores responses in s, and serves a request from s if the model,
// endpoint, API key, settings, messages and schema are identical. Concurrent
// identical requests make one call. A nil s disables the cache.
//
// In a chain, a response is cached only after it has been parsed, and the later
// attempts of chain.Retry and chain.Hedge bypass the cache. An error from s fails the
// call.
func WithCache(s store.Store) Option {
	var sharedCache *responseCache
	if s != nil {
		sharedCache = &responseCache{store: s}
	}
	return func(c *config) { c.cache = sharedCache }
}

type responseCache struct {
	store         store.Store
	inFlightCalls sync.Map // maps inFlightKey to *inFlightCall
}

type inFlightKey struct {
	cacheKey string
	client   *http.Client // may add credentials that cacheKey does not cover
}

// An inFlightCall shares its result with identical calls. Unlike a call in package
// singleflight, an inFlightCall stays registered until its response is cached or rejected.
type inFlightCall struct {
	done chan struct{}
	resp *Response
	err  error // if resp and err are both nil, the call failed transiently and each waiter sends its own request
}

// loadOrFetch returns the cached or in-flight response for identity, or else calls fetch.
func (c *call) loadOrFetch(ctx context.Context, identity string, fetch func() (*Response, error)) (*Response, error) {
	cache, keys := c.config.cache, journal.ExpandHashes(identity)
	for i, hash := range keys {
		keys[i] = "cache/" + journal.Hash(c.conn.BaseURL, c.conn.APIKey, hash)
	}
	for key, bypassCache := (inFlightKey{keys[0], c.conn.HTTPClient}), journal.IsCacheBypassed(ctx); !bypassCache; {
		newCall := &inFlightCall{done: make(chan struct{})}
		existingCall, loaded := cache.inFlightCalls.LoadOrStore(key, newCall)
		if !loaded {
			return c.runInFlightCall(ctx, keys, newCall, fetch, func() { cache.inFlightCalls.CompareAndDelete(key, newCall) })
		}
		f := existingCall.(*inFlightCall)
		select {
		case <-f.done:
			if f.err != nil {
				return nil, f.err
			} else if f.resp != nil {
				c.deferCacheUpdate(ctx, keys, nil, func() {})
				return f.resp.clone(), nil
			}
		case <-time.After(c.config.idleTimeout): // f may be blocked by a stalled stream consumer
			bypassCache = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	resp, err := fetch()
	if err == nil {
		c.deferCacheUpdate(ctx, keys, resp.clone(), func() {})
	}
	return resp, err
}

// runInFlightCall completes f with the response cached under one of keys, or calls fetch on
// a cache miss. unregister removes f from inFlightCalls.
func (c *call) runInFlightCall(ctx context.Context, keys []string, f *inFlightCall, fetch func() (*Response, error), unregister func()) (*Response, error) {
	defer func() {
		if f.resp == nil {
			unregister()
		}
		close(f.done)
	}()
	resp, _, _, err := journal.Load[*Response](ctx, c.config.cache.store, keys)
	isHit := resp != nil
	if err == nil && !isHit {
		resp, err = fetch()
	}
	if err != nil {
		_, retryable := computeRetryDelay(err, 0)
		if !retryable && (errors.As(err, new(*ReplyError)) || errors.Is(err, errProvider)) {
			f.err = err
		}
		return nil, err
	}
	if f.resp = resp.clone(); isHit {
		c.deferCacheUpdate(ctx, keys, nil, unregister)
	} else {
		c.deferCacheUpdate(ctx, keys, f.resp, unregister)
	}
	return resp, nil
}

// deferCacheUpdate makes c.pendingEntry save fetchedResp on commit, and then call
// unregister. fetchedResp is nil if another call fetched the response, in which case a
// rollback deletes keys from the cache.
func (c *call) deferCacheUpdate(ctx context.Context, keys []string, fetchedResp *Response, unregister func()) {
	s := c.config.cache.store
	c.pendingEntry.CacheKey = keys[0]
	c.pendingEntry.Resolve = func(commit bool) error {
		defer unregister()
		if !commit || fetchedResp == nil {
			return nil
		}
		return journal.Save(ctx, s, keys[0], "", fetchedResp)
	}
	if fetchedResp == nil {
		c.addRollback(func() error { return journal.Delete(ctx, s, keys) })
	}
}
