package chain

import (
	"context"
	"slices"
	"strconv"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/stream"
	"github.com/catena/catena/trace"
)

// A Part is one branch of [Parallel]. [Into] creates a Part.
type Part[I, O any] struct {
	run func(context.Context, I) (set func(*O), err error)
}

// Into returns a Part that runs c and stores its output with set.
func Into[I, V, O any](c Chain[I, V], set func(*O, V)) Part[I, O] {
	step := toStep("Into", c)
	return Part[I, O]{func(ctx context.Context, in I) (func(*O), error) {
		v, err := step.invoke(ctx, in, nil)
		return func(out *O) { set(out, v) }, err
	}}
}

// Parallel runs all parts concurrently on its input, and merges their outputs. The
// first error cancels the other parts. The set functions run sequentially, in order,
// after all parts have finished, so they need no lock.
func Parallel[I, O any](parts ...Part[I, O]) Chain[I, O] {
	if slices.ContainsFunc(parts, func(p Part[I, O]) bool { return p.run == nil }) {
		panic("chain.Parallel: a Part is the zero value, expected one from Into")
	}
	parts = slices.Clone(parts)
	return newStep("", func(ctx context.Context, in I, _ stream.Sink[O]) (out O, err error) {
		pool := newWorkerPool(ctx, len(parts), func(ctx context.Context, i int, p Part[I, O]) (func(*O), error) {
			return p.run(journal.WithScope(ctx, strconv.Itoa(i)), in)
		})
		pool.submitJobs(parts...)
		setters, err := pool.waitForOutputs()
		for _, set := range setters {
			set(&out)
		}
		return out, err
	})
}

// Map runs c on every item of its input, [Concurrency] at a time, and preserves
// their order. The first error cancels the other items, and includes the item's
// index, as in "[3]".
func Map[I, O any](c Chain[I, O], opts ...RunOption) Chain[[]I, []O] {
	runItem, concurrency := newItemFunc(toStep("Map", c).invoke), newRunConfig(opts).concurrency
	return newStep("", func(ctx context.Context, in []I, _ stream.Sink[[]O]) ([]O, error) {
		pool := newWorkerPool(ctx, concurrency, runItem)
		pool.submitJobs(in...)
		return pool.waitForOutputs()
	})
}

// newItemFunc returns a function that calls run as a step named by its index.
func newItemFunc[I, O any](run stepFunc[I, O]) func(context.Context, int, I) (O, error) {
	return func(ctx context.Context, index int, in I) (O, error) {
		step := Step[I, O]{name: formatItemName(index), kind: trace.KindStep, run: run}
		return step.invoke(ctx, in, nil)
	}
}

// formatItemName returns "[index]". The names for indexes below 100 are precomputed,
// because an allocation would be 20% of the per-item overhead.
func formatItemName(index int) string {
	if index < len(itemNames) {
		return itemNames[index]
	}
	return "[" + strconv.Itoa(index) + "]"
}

var itemNames = func() (names [100]string) {
	for i := range names {
		names[i] = "[" + strconv.Itoa(i) + "]"
	}
	return names
}()
