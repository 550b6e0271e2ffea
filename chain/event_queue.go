package chain

import (
	"context"
	"sync"

	"github.com/catena/catena/stream"
)

// maxQueuedEvents is the capacity of eventQueue.events. Buffering avoids a goroutine
// switch for each chunk. At the end of a response, at a restart and at the start of a
// step, the producer blocks until the queue is drained, so that the consumer can
// cancel the run first.
const maxQueuedEvents = 16

// A queuedEvent is an event, or a barrier that blocks the producer until the consumer
// receives it. A barrier with a non-empty Step reports the start of that step.
type queuedEvent[O any] struct {
	stream.Event[O]
	barrier chan struct{}
}

func (e *queuedEvent[O]) releaseBarrier() {
	if e.barrier != nil {
		close(e.barrier)
	}
}

// An eventQueue passes a run's events to the goroutine that loops over Stream.
type eventQueue[O any] struct {
	ctx           context.Context
	events        chan queuedEvent[O]
	outerConsumer streamConsumer // the consumer of an enclosing Stream, or nil

	mu       sync.RWMutex
	isClosed bool // prevents a goroutine that outlives its step from sending on the closed channel
}

func (q *eventQueue[O]) sendEvent(e *stream.Event[O]) error {
	if e.Restart {
		q.flush()
	}
	e.Value() // a lazy value must be computed before the producer continues
	return q.enqueue(&queuedEvent[O]{Event: *e})
}

// enqueue sends e without a select on q.ctx, which would double the CPU time per chunk. The
// send cannot deadlock, because the consumer drains q.events until the channel is closed.
func (q *eventQueue[O]) enqueue(e *queuedEvent[O]) error {
	q.mu.RLock()
	defer q.mu.RUnlock()
	if !q.isClosed {
		if q.events <- *e; e.barrier != nil {
			<-e.barrier
		}
	}
	return q.ctx.Err()
}

// waitForConsumer blocks until the consumer has received all earlier events, or has exited and
// canceled q.ctx. A non-empty stepPath is reported to the consumer as the start of that step.
func (q *eventQueue[O]) waitForConsumer(stepPath string) {
	_ = q.enqueue(&queuedEvent[O]{stream.Event[O]{Step: stepPath}, make(chan struct{})})
}

func (q *eventQueue[O]) reportStepStart(path string) {
	if q.outerConsumer != nil {
		q.outerConsumer.reportStepStart(path)
	}
	q.waitForConsumer(path)
}

func (q *eventQueue[O]) flush() {
	if len(q.events) > 0 {
		q.waitForConsumer("")
	}
}

func (q *eventQueue[O]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isClosed = true
	close(q.events)
}
