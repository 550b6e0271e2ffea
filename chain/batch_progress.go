package chain

import (
	"context"
	"sync"

	"github.com/catena/catena/trace"
)

// Progress holds the counters of a running [Batch].
type Progress struct {
	Done   int         // finished items, including those not yet yielded
	Failed int         // finished items with an error
	Usage  trace.Usage // token usage, excluding responses from the journal or a cache
}

type progressKey struct{}

// OnProgress returns a child of ctx whose batches call hook as their items finish. hook runs
// between results, on the goroutine that iterates over the batch. One call may report several
// finished items. Nested batches do not call hook.
func OnProgress(ctx context.Context, hook func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, hook)
}

// A progressTracker counts the Progress of one batch. A batch without a hook has a nil tracker.
type progressTracker struct {
	hook             func(Progress)
	reportedProgress Progress

	mu              sync.Mutex
	currentProgress Progress
}

func withProgressTracker(ctx context.Context) (context.Context, *progressTracker) {
	hook, _ := ctx.Value(progressKey{}).(func(Progress))
	if hook == nil {
		return ctx, nil
	}
	t := &progressTracker{hook: hook}
	return trace.With(OnProgress(ctx, nil), t), t
}

func (t *progressTracker) Start(ctx context.Context, _ *trace.Span) context.Context { return ctx }

func (t *progressTracker) End(_ context.Context, s *trace.Span) {
	if s.Kind != trace.KindModel {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	usage := &t.currentProgress.Usage
	usage.Input += s.Usage.Input
	usage.Output += s.Usage.Output
	usage.Cached += s.Usage.Cached
	usage.Reasoning += s.Usage.Reasoning
}

func (t *progressTracker) recordItem(err error) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.currentProgress.Done++; err != nil {
		t.currentProgress.Failed++
	}
}

func (t *progressTracker) callHook() {
	if t == nil {
		return
	}
	t.mu.Lock()
	progress := t.currentProgress
	t.mu.Unlock()
	if progress != t.reportedProgress {
		t.reportedProgress = progress
		t.hook(progress)
	}
}
