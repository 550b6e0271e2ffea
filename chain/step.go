package chain

import (
	"context"
	"time"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/stream"
	"github.com/catena/catena/trace"
)

// A stepFunc implements a chain. sink is nil unless the chain is being streamed.
type stepFunc[I, O any] func(ctx context.Context, in I, sink stream.Sink[O]) (O, error)

// A Step is a [Chain] with methods for composition. [From] returns a Step. Each method
// returns a new Step and leaves its receiver unchanged.
type Step[I, O any] struct {
	stream.Streamer[I, O]
	name string // a non-empty name appears in errors, traces, updates and journal paths
	kind trace.Kind
	run  stepFunc[I, O]

	// isDelegating marks a run function that only invokes other steps, which
	// already handle panics, cancellation and zero values.
	isDelegating bool

	// isWrapper marks a StreamFunc, or the step around a chain of another type. Even an
	// unnamed wrapper has a stream scope, which hides the sink of an enclosing Func.
	isWrapper bool

	// continuesCaller is true if the step's caller streams the step through stream.Invoke. The
	// step and its caller share one start Update, so that a wrapper adds no update to a stream.
	continuesCaller bool
}

func newStep[I, O any](name string, run stepFunc[I, O]) *Step[I, O] {
	s := &Step[I, O]{name: name, kind: trace.KindStep, run: run}
	continuation := &Step[I, O]{name: name, kind: trace.KindStep, run: run, continuesCaller: true}
	s.Streamer = stream.NewStreamer(s, continuation.invoke)
	return s
}

func newDelegatingStep[I, O any](run stepFunc[I, O]) *Step[I, O] {
	s := newStep("", run)
	s.isDelegating = true
	return s
}

// toStep returns c as a Step, and panics with functionName in the message if c is nil.
func toStep[I, O any](functionName string, c Chain[I, O]) *Step[I, O] {
	if c == nil {
		panic("chain." + functionName + ": a chain is nil")
	}
	s, ok := c.(*Step[I, O])
	if !ok {
		s = newStep("", newStepFunc(c))
		s.isWrapper = true
	}
	return s
}

// From returns c as a [Step], for composition by method calls:
//
//	article := chain.From(plan).Then(write).Timeout(time.Minute).Retry(3)
//
// Each method applies to the entire preceding chain, and is equivalent to the function
// that its documentation links to.
func From[I, O any](c Chain[I, O]) *Step[I, O] { return toStep("From", c) }

// Then passes the output of s to next, as [Pipe] does.
func (s *Step[I, O]) Then[P any](next Chain[O, P]) *Step[I, P] { return From(Pipe(s, next)) }

// ThenFunc passes the output of s to the step [Func](name, f).
func (s *Step[I, O]) ThenFunc[P any](name string, f func(context.Context, O) (P, error)) *Step[I, P] {
	return s.Then(Func(name, f))
}

// Retry runs s at most maxAttempts times, as [Retry] does.
func (s *Step[I, O]) Retry(maxAttempts int) *Step[I, O] { return From(Retry(s, maxAttempts)) }

// Fallback tries each of alternatives in order if s fails, as [Fallback] does.
func (s *Step[I, O]) Fallback(alternatives ...Chain[I, O]) *Step[I, O] {
	return From(Fallback(s, alternatives...))
}

// Timeout cancels s after d, as [Timeout] does.
func (s *Step[I, O]) Timeout(d time.Duration) *Step[I, O] { return From(Timeout(s, d)) }

// Hedge starts a second attempt at s after delay, as [Hedge] does.
func (s *Step[I, O]) Hedge(delay time.Duration) *Step[I, O] { return From(Hedge(s, delay)) }

// Invoke runs the step on in and returns its complete output.
func (s *Step[I, O]) Invoke(ctx context.Context, in I) (O, error) { return s.invoke(ctx, in, nil) }

// invoke calls s.run with in and sink, within the step's trace span, journal scope and stream
// scope. invoke converts a panic to an error, and prefixes an error with the step's name.
func (s *Step[I, O]) invoke(ctx context.Context, in I, sink stream.Sink[O]) (out O, err error) {
	if s.isDelegating {
		return s.run(ctx, in, sink)
	}
	var span *trace.Span
	if s.name != "" {
		if journal.IsEnabled(ctx) {
			ctx = journal.WithStep(ctx, s.name)
		}
		ctx, span = trace.Start(ctx, s.kind, s.name)
	}
	if sink != nil || ((s.name != "" || s.isWrapper) && streamScopeFromContext(ctx) != nil) {
		ctx, sink = s.enterStreamScope(ctx, sink)
	}
	hasReturned := false
	defer func() {
		if !hasReturned {
			err = newPanicError(recover())
		}
		if span != nil {
			span.End(err)
		}
		if err != nil {
			out, err = *new(O), wrapStepError(s.name, err)
		}
	}()
	if err = ctx.Err(); err == nil {
		out, err = s.run(ctx, in, sink)
	}
	hasReturned = true
	return out, err
}

// newStepFunc returns a function that runs c through stream.Invoke.
func newStepFunc[I, O any](c Chain[I, O]) stepFunc[I, O] {
	return func(ctx context.Context, in I, sink stream.Sink[O]) (O, error) {
		return stream.Invoke(ctx, c, in, sink)
	}
}

// emitRestart sends a Restart event to sink, which may be nil.
func emitRestart[O any](sink stream.Sink[O]) error {
	if sink == nil {
		return nil
	}
	return sink(&stream.Event[O]{Restart: true})
}

// mapSink is like stream.Map(sink, convert), but the value of a Restart event is restartValue.
func mapSink[A, B any](sink stream.Sink[B], convert func(A) B, restartValue B) stream.Sink[A] {
	if sink == nil {
		return nil
	}
	return stream.Map(func(e *stream.Event[B]) error {
		if e.Restart {
			e.SetValue(restartValue)
		}
		return sink(e)
	}, convert)
}
