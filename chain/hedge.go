package chain

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/stream"
)

// Hedge reduces the tail latency of c. If c has not finished after delay, a second
// attempt runs concurrently, and the first attempt to succeed cancels the other attempt.
// Set delay near c's 95th percentile latency. The first attempt to emit a chunk streams,
// and the stream restarts if that attempt fails or the other succeeds first.
//
// Side effects, such as tool calls, may occur in both attempts and cannot be undone.
func Hedge[I, O any](c Chain[I, O], delay time.Duration) Chain[I, O] {
	step := toStep("Hedge", c)
	mustBeAtLeast("Hedge", 0, delay)
	return newStep("", func(ctx context.Context, in I, sink stream.Sink[O]) (zero O, firstErr error) {
		group := journal.NewAttemptGroup(ctx)
		defer group.Close()
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		outputStream, finishedAttempts := newHedgeStream(sink), make(chan *hedgeAttempt[O], 2)
		attempts := make([]*hedgeAttempt[O], 0, 2)
		startAttempt := func(ctx context.Context) {
			a := &hedgeAttempt[O]{err: errGoexit}
			attempts = append(attempts, a)
			wg.Go(func() {
				defer func() { finishedAttempts <- a }()
				a.out, a.err = step.invoke(group.WithAttempt(ctx), in, outputStream.newAttemptSink(a))
			})
		}
		startAttempt(ctx)
		timer := time.NewTimer(delay)
		defer timer.Stop()
		for failureCount := 0; failureCount < len(attempts); {
			select {
			case <-timer.C:
				startAttempt(journal.WithCacheBypass(ctx))
			case a := <-finishedAttempts:
				if a.err == nil {
					return a.out, outputStream.selectAttempt(a)
				}
				if failureCount++; failureCount < len(attempts) {
					otherAttempt := attempts[1-slices.Index(attempts, a)]
					if err := outputStream.selectAttempt(otherAttempt); err != nil {
						return zero, err
					}
				}
				firstErr = cmp.Or(firstErr, a.err)
			}
		}
		return zero, firstErr
	})
}

type hedgeAttempt[O any] struct {
	out O
	err error

	// lastEvent and bufferedText hold the output emitted while the attempt was not selected.
	lastEvent    *stream.Event[O]
	bufferedText strings.Builder
}

// A hedgeStream forwards the events of the selected attempt, and buffers the other attempt's events.
type hedgeStream[O any] struct {
	sink            stream.Sink[O]
	mu              sync.Mutex
	selectedAttempt *hedgeAttempt[O]
}

// newHedgeStream returns nil, which is a valid hedgeStream, if sink is nil.
func newHedgeStream[O any](sink stream.Sink[O]) *hedgeStream[O] {
	if sink == nil {
		return nil
	}
	return &hedgeStream[O]{sink: sink}
}

func (s *hedgeStream[O]) newAttemptSink(a *hedgeAttempt[O]) stream.Sink[O] {
	if s == nil {
		return nil
	}
	return func(e *stream.Event[O]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.selectedAttempt == nil && !e.Restart {
			s.selectedAttempt = a
		}
		switch {
		case s.selectedAttempt == a:
			return s.sink(e)
		case e.Restart:
			a.lastEvent = nil
			a.bufferedText.Reset()
		default:
			a.lastEvent = stream.NewEvent(e.Value(), "")
			a.lastEvent.Step = e.Step
			if e.ToolCall == 0 {
				a.bufferedText.WriteString(e.Text)
			}
		}
		return nil
	}
}

// selectAttempt restarts the stream with the buffered output of a.
func (s *hedgeStream[O]) selectAttempt(a *hedgeAttempt[O]) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.selectedAttempt == a {
		return nil
	}
	s.selectedAttempt = a
	if err := emitRestart(s.sink); err != nil || a.lastEvent == nil {
		return err
	}
	a.lastEvent.Text = a.bufferedText.String()
	return s.sink(a.lastEvent)
}
