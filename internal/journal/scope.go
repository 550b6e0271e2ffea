// Package journal stores the finished calls of a run, so that a second run with the
// same ID repeats no stored call. docs/resume.md describes the stored format.
//
// A call is identified by its scope path, a hash of its request, and its slot index:
// the number of earlier calls with the same path and hash. Timing, the order of concurrent
// work and trace observers do not affect a call's identity.
package journal

import (
	"context"
	"strconv"

	"github.com/catena/catena/store"
)

// A run is one execution that reads from and writes to a journal.
type run struct {
	store    store.Store
	id       string
	isReplay bool // stored results are accepted from any endpoint, and no API key is needed
	readOnly bool // no call is made, and nothing is written

	// repeatAttempts disables the AttemptLog, so that failed attempts run again.
	repeatAttempts bool
	replayer       *RecordingReplayer // nil unless the run replays a Recording
}

// A scope is a position in a run's tree of steps.
type scope struct {
	*run
	path    string
	slots   *slotTable
	isBatch bool // each child scope gets its own slotTable, which is freed with that scope
}

type scopeKey struct{}

func scopeFromContext(ctx context.Context) *scope {
	s, _ := ctx.Value(scopeKey{}).(*scope)
	return s
}

func (s scope) attachTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, &s)
}

func (r run) attachTo(ctx context.Context) context.Context {
	return scope{run: &r, slots: new(slotTable)}.attachTo(ctx)
}

// Open returns a context whose calls are stored in s under runID. If isReplay is true, calls are only read from s.
func Open(ctx context.Context, s store.Store, runID string, isReplay bool) context.Context {
	if s == nil {
		panic("chain: the store of a run is nil")
	}
	return run{store: s, id: runID, isReplay: isReplay, readOnly: isReplay}.attachTo(ctx)
}

// IsEnabled reports whether ctx has a journal.
func IsEnabled(ctx context.Context) bool { return scopeFromContext(ctx) != nil }

// IsReplaying reports whether ctx was opened with isReplay set to true.
func IsReplaying(ctx context.Context) bool {
	s := scopeFromContext(ctx)
	return s != nil && s.isReplay
}

// IsReadOnly reports whether a call that is missing from the journal in ctx is an error.
func IsReadOnly(ctx context.Context) bool {
	s := scopeFromContext(ctx)
	return s != nil && s.readOnly
}

// WithStep returns the context for the child scope of the step or tool with the given name.
func WithStep(ctx context.Context, name string) context.Context {
	return WithScope(ctx, strconv.Quote(name))
}

// WithScope returns the context for a child scope with the given path segment.
func WithScope(ctx context.Context, segment string) context.Context {
	parentScope := scopeFromContext(ctx)
	if parentScope == nil {
		return ctx
	}
	childScope := scope{run: parentScope.run, path: parentScope.path + "/" + segment, slots: parentScope.slots}
	if parentScope.isBatch {
		childScope.slots = new(slotTable)
	}
	return childScope.attachTo(ctx)
}

// WithBatch returns the context for a batch of any size. Each item gets its own
// slotTable, which is freed when the item ends.
func WithBatch(ctx context.Context) context.Context {
	s := scopeFromContext(ctx)
	if s == nil {
		return ctx
	}
	batchSlot, _ := s.slots.acquire(s.path + "/batch")
	return scope{run: s.run, path: batchSlot.name, slots: s.slots, isBatch: true}.attachTo(ctx)
}

type cacheBypassKey struct{}

// WithCacheBypass returns a context whose model calls do not read the response cache.
func WithCacheBypass(ctx context.Context) context.Context {
	return context.WithValue(ctx, cacheBypassKey{}, true)
}

// IsCacheBypassed reports whether ctx derives from [WithCacheBypass].
func IsCacheBypassed(ctx context.Context) bool { return ctx.Value(cacheBypassKey{}) != nil }
