package chain

import (
	"context"
	"reflect"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/stream"
)

// Each returns the same output as Pipe(list, Map(item)) with lower latency: item runs
// on each element as soon as the element is complete and valid, while the model
// generates later elements. Overlap requires list to end in a [New] whose schema is
// []E. With any other chain, Each waits for the complete list.
//
// If the response is then rejected, the started items are canceled and discarded.
// Their side effects cannot be undone, and may occur again for the next response.
func Each[I, E, O any](list Chain[I, []E], item Chain[E, O], opts ...RunOption) Chain[I, []O] {
	return EachWith(list, func(_ I, e E) E { return e }, item, opts...)
}

// EachWith is like [Each], but passes join(input, element) to item for each element of list's output.
func EachWith[I, E, J, O any](list Chain[I, []E], join func(I, E) J, item Chain[J, O], opts ...RunOption) Chain[I, []O] {
	listStep, itemStep := toStep("Each", list), toStep("Each", item)
	concurrency := newRunConfig(opts).concurrency
	return newStep("", func(ctx context.Context, in I, _ stream.Sink[[]O]) ([]O, error) {
		runItem := newItemFunc(func(ctx context.Context, e E, _ stream.Sink[O]) (O, error) {
			return itemStep.invoke(ctx, join(in, e), nil)
		})
		attemptGroup := journal.NewAttemptGroup(ctx)
		defer attemptGroup.Close()
		r := &speculativeRun[E, O]{newPool: func() *workerPool[E, O] { return newWorkerPool(attemptGroup.WithAttempt(ctx), concurrency, runItem) }}
		r.pool = r.newPool()
		defer func() { r.pool.cancelAndWait() }()

		items, err := listStep.invoke(ctx, in, r.submitCompleteItems)
		if err != nil {
			return nil, err
		}
		if startedCount := len(r.startedItems); startedCount > len(items) || (startedCount > 0 && !reflect.DeepEqual(r.startedItems, items[:startedCount])) {
			r.discardItems()
		}
		r.pool.submitJobs(items[len(r.startedItems):]...)
		return r.pool.waitForOutputs()
	})
}

// A speculativeRun processes the items of a list that is still being generated. An
// item's error is held until the list is complete, because rejecting the response
// also discards the errors of its items.
type speculativeRun[E, O any] struct {
	newPool        func() *workerPool[E, O]
	pool           *workerPool[E, O]
	startedItems   []E  // copies of the submitted items, which the jobs cannot modify
	hasInvalidItem bool // the response will be rejected, so no more items start
}

func (r *speculativeRun[E, O]) submitCompleteItems(e *stream.Event[[]E]) error {
	if e.Restart {
		r.discardItems()
	}
	for e.Item != nil && !r.hasInvalidItem {
		item, isComplete := e.Item(len(r.startedItems))
		if r.hasInvalidItem = isComplete && len(item) == 0; len(item) == 0 {
			break
		}
		itemCopy, _ := e.Item(len(r.startedItems))
		r.startedItems = append(r.startedItems, itemCopy...)
		r.pool.submitJobs(item...)
	}
	return nil
}

func (r *speculativeRun[E, O]) discardItems() {
	r.pool.cancelAndWait()
	r.pool, r.startedItems, r.hasInvalidItem = r.newPool(), nil, false
}
