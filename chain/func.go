package chain

import (
	"cmp"
	"context"
	"sync"

	"github.com/catena/catena/stream"
)

// Func returns a step with the given name that calls f. Chains that f invokes with its
// context are traced and metered as part of the step, and do not stream unless f uses [Tail].
func Func[I, O any](name string, f func(context.Context, I) (O, error)) Chain[I, O] {
	return newStep(cmp.Or(name, "func"), func(ctx context.Context, in I, sink stream.Sink[O]) (O, error) {
		if sink == nil {
			return f(ctx, in)
		}
		stepSink, scope := &sharedSink[O]{sink: sink}, *streamScopeFromContext(ctx)
		defer stepSink.close()
		scope.tailSink = stepSink
		return f(scope.attachTo(ctx), in)
	})
}

// StreamFunc is like [Func] for a function that streams. f may send its own events
// to the sink, or pass the sink, or a transformation of it, to [stream.Invoke]. The
// sink is nil unless the step is being streamed. It is safe for concurrent use, and
// discards events after f returns.
//
// Use StreamFunc for middleware around a chain or a model. If name is empty, the step
// does not appear in errors, traces or updates, and does not change the journal keys
// of a [Resume].
func StreamFunc[I, O any](name string, f func(context.Context, I, stream.Sink[O]) (O, error)) Chain[I, O] {
	s := newStep(name, func(ctx context.Context, in I, sink stream.Sink[O]) (O, error) {
		if sink == nil {
			return f(ctx, in, nil)
		}
		stepSink := &sharedSink[O]{sink: sink}
		defer stepSink.close()
		return f(ctx, in, stepSink.acquireSink())
	})
	s.isWrapper = true
	return s
}

// Tail invokes c from within a [Func], and streams c's output as that step's output. A
// later Tail in the same Func restarts the stream. Outside a Func, or if the output
// types differ, Tail is equivalent to c.Invoke.
func Tail[I, O any](ctx context.Context, c Chain[I, O], in I) (O, error) {
	var sink stream.Sink[O]
	if scope := streamScopeFromContext(ctx); scope != nil {
		if stepSink, ok := scope.tailSink.(*sharedSink[O]); ok {
			sink = stepSink.acquireSink()
			_ = emitRestart(sink) // emitRestart fails only if ctx is done, which the invocation of c also reports
			defer scope.flush()
		}
	}
	return toStep("Tail", c).invoke(ctx, in, sink)
}

// A sharedSink forwards the events of one producer at a time to a step's sink.
type sharedSink[O any] struct {
	mu         sync.Mutex
	sink       stream.Sink[O] // nil after close
	generation int
}

// acquireSink returns the sink for a new producer. Events from earlier producers
// are then discarded.
func (s *sharedSink[O]) acquireSink() stream.Sink[O] {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation++
	generation := s.generation
	return func(e *stream.Event[O]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if generation != s.generation || s.sink == nil {
			return nil
		}
		return s.sink(e)
	}
}

// close makes s discard all later events, such as those of a goroutine that outlives the step.
func (s *sharedSink[O]) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sink = nil
}
