package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/catena/catena/store"
	"github.com/catena/catena/trace"
)

const formatVersion = 1

// An entry is the stored form of a value in a journal or a cache.
type entry[V any] struct {
	Version  int    `json:"version"`
	Endpoint string `json:"from,omitzero"`
	Value    V      `json:"value"`
}

// Load returns the value under the first of keys that exists in s, and the endpoint hash
// that was saved with the value. A corrupt entry counts as not found.
func Load[V any](ctx context.Context, s store.Store, keys []string) (value V, endpoint string, found bool, err error) {
	if len(keys) == 0 {
		return value, "", false, nil
	}
	data, err := s.Get(ctx, keys[0])
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return Load[V](ctx, s, keys[1:])
	}
	var e entry[V]
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err == nil && e.Version != formatVersion {
		err = fmt.Errorf("the entry has format version %d, expected %d", e.Version, formatVersion)
	}
	return e.Value, e.Endpoint, err == nil, wrapStoreError(ctx, "read", keys[0], err)
}

// Save stores value and endpoint in s under key. Save ignores cancellation of ctx, because
// the call that produced value has been billed.
func Save[V any](ctx context.Context, s store.Store, key, endpoint string, value V) error {
	ctx = context.WithoutCancel(ctx)
	data, err := json.Marshal(entry[V]{formatVersion, endpoint, value})
	if err == nil {
		err = s.Put(ctx, key, data)
	}
	return wrapStoreError(ctx, "write", key, err)
}

// Delete removes keys from s, and ignores cancellation of ctx.
func Delete(ctx context.Context, s store.Store, keys []string) (err error) {
	ctx = context.WithoutCancel(ctx)
	for _, key := range keys {
		err = errors.Join(err, wrapStoreError(ctx, "delete", key, s.Delete(ctx, key)))
	}
	return err
}

// wrapStoreError adds operation, key and the kind of chain.ErrStore to err, unless err is nil or ctx is done.
func wrapStoreError(ctx context.Context, operation, key string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w to %s %q: %w", trace.NewError("store", "the store failed"), operation, key, err)
}
