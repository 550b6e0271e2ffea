package chain

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/internal/journal"
)

// The number of started items that have not been yielded is at most concurrency multiplied by one of these factors.
const (
	slowConsumerBufferFactor = 2  // applies while the next item in input order is done, because further items would be billed and might never be read
	slowItemBufferFactor     = 32 // applies while the next item in input order is running, so that a slow item does not block later items
)

// A Result is the outcome for one input of a [Batch].
type Result[I, O any] struct {
	Index int // the 0-based index of the input
	In    I
	Out   O
	Err   error
}

// Batch runs c on every input, [Concurrency] at a time, and yields the results in
// input order. A failed item sets Result.Err, and does not stop the other items.
//
// An invalid API key, exhausted quota, an exceeded budget, an error from the store of
// a [Resume], or cancellation of ctx cancels the running items. The last result then
// matches [ErrStopped] and that cause, and its Index is that of the first input with
// no result. A panic in the input iterator ends the batch in the same way, after the
// earlier items have finished.
//
// Batch reads in on a separate goroutine as capacity becomes free, and buffers at most
// 32 times Concurrency items. When the loop ends for any reason, Batch cancels the
// running items, and waits for them and for in to yield or return. Each loop over the
// returned iterator starts a new run.
func Batch[I, O any](ctx context.Context, c Chain[I, O], in iter.Seq[I], opts ...RunOption) iter.Seq[Result[I, O]] {
	concurrency := newRunConfig(opts).concurrency
	return func(yield func(Result[I, O]) bool) {
		ctx, tracker := withProgressTracker(journal.WithBatch(ctx))
		b := &batch[I, O]{runItem: newItemFunc(newStepFunc(c)), concurrency: concurrency, progress: tracker, resultReady: make(signal, 1), capacityFreed: make(signal, 1)}
		b.ctx, b.cancel = context.WithCancel(ctx)
		defer b.wg.Wait()
		defer b.cancel()
		b.wg.Go(func() { b.readInputs(in) })
		for item := b.waitForItem(); item != nil; item = b.waitForItem() {
			if !yield(item.Result) {
				return
			}
		}
		if stopResult := b.buildStopResult(); stopResult.Err != nil {
			yield(stopResult)
		}
	}
}

// A signal wakes a single waiter. Its capacity is 1, so a notification is not lost.
type signal chan struct{}

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

type itemState int

const (
	itemRunning itemState = iota
	itemDone
	itemCanceled // the batch stopped while the item was running
)

type batchItem[I, O any] struct {
	Result[I, O]
	state itemState
}

type batch[I, O any] struct {
	ctx           context.Context
	cancel        context.CancelFunc
	runItem       func(context.Context, int, I) (O, error)
	concurrency   int
	progress      *progressTracker
	wg            sync.WaitGroup
	resultReady   signal // wakes the consumer when an item or the input has ended
	capacityFreed signal // wakes readInputs when an item has ended or was yielded

	mu             sync.Mutex
	queue          []*batchItem[I, O] // the items that have started and have not been yielded, in input order
	startedCount   int
	runningCount   int
	inputExhausted bool  // the input iterator ended before ctx was canceled
	fatalErr       error // the error of the item or input that stopped the batch
}

// readInputs starts an item for each value of in, until in ends or b.ctx is done.
func (b *batch[I, O]) readInputs(in iter.Seq[I]) {
	hasReturned := false
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.inputExhausted = b.ctx.Err() == nil // an iterator that checks the context returns early when it is canceled
		if !hasReturned {
			b.fatalErr = errors.Join(b.fatalErr, wrapStepError("input", newPanicError(recover())))
		}
		b.resultReady.notify()
	}()
	if b.ctx.Err() == nil {
		for v := range in {
			if !b.startItem(v) || !b.waitForCapacity() {
				break
			}
		}
	}
	hasReturned = true
}

func (b *batch[I, O]) startItem(in I) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return false
	}
	item := &batchItem[I, O]{Result: Result[I, O]{Index: b.startedCount, In: in}}
	b.queue = append(b.queue, item)
	b.startedCount++
	b.runningCount++
	b.wg.Go(func() {
		err := errGoexit
		defer func() { b.finishItem(item, err) }()
		item.Out, err = b.runItem(b.ctx, item.Index, in)
	})
	return true
}

func (b *batch[I, O]) waitForCapacity() bool {
	for !b.hasCapacity() && b.ctx.Err() == nil {
		select {
		case <-b.capacityFreed:
		case <-b.ctx.Done():
		}
	}
	return b.ctx.Err() == nil
}

func (b *batch[I, O]) hasCapacity() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	bufferFactor := len(b.queue) / b.concurrency
	return b.runningCount < b.concurrency && (bufferFactor < slowConsumerBufferFactor || bufferFactor < slowItemBufferFactor && b.queue[0].state == itemRunning)
}

func (b *batch[I, O]) finishItem(item *batchItem[I, O], err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil && errorpolicy.StopsBatch(err) {
		b.fatalErr = errors.Join(b.fatalErr, err)
		b.cancel()
	}
	if err != nil && b.ctx.Err() != nil { // canceling b.ctx may have caused err, so err is not reported as the item's result
		item.state = itemCanceled
	} else {
		item.state, item.Err = itemDone, wrapItemError(err)
		b.progress.recordItem(err)
	}
	b.runningCount--
	b.resultReady.notify()
	b.capacityFreed.notify()
}

// waitForItem returns the next item in input order when it is done, or nil if the batch has ended.
func (b *batch[I, O]) waitForItem() *batchItem[I, O] {
	for ctxDone := b.ctx.Done(); ; {
		item, batchEnded := b.dequeueItem()
		b.progress.callHook()
		if item != nil || batchEnded {
			return item
		}
		select {
		case <-b.resultReady:
		case <-ctxDone:
			ctxDone = nil
		}
	}
}

func (b *batch[I, O]) dequeueItem() (item *batchItem[I, O], batchEnded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return nil, b.inputExhausted || b.ctx.Err() != nil
	}
	if state := b.queue[0].state; state != itemDone {
		return nil, state == itemCanceled
	}
	item, b.queue[0] = b.queue[0], nil
	b.queue = b.queue[1:]
	b.capacityFreed.notify()
	return item, false
}

// buildStopResult returns the result that reports why the batch stopped early. r.Err
// is nil if the batch did not stop early.
func (b *batch[I, O]) buildStopResult() (r Result[I, O]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.Index = b.startedCount - len(b.queue)
	if len(b.queue) > 0 {
		r.In = b.queue[0].In
	}
	switch {
	case b.fatalErr != nil:
		r.Err = &stopError{b.fatalErr}
	case len(b.queue) > 0 || !b.inputExhausted:
		r.Err = &stopError{getContextError(b.ctx)}
	}
	return r
}
