package chain

import (
	"context"

	"github.com/catena/catena/stream"
)

// A streamScope is the state of a streamed run at one step. A run that is not streamed
// has no streamScope.
type streamScope struct {
	path     string         // the names of the enclosing steps, as in "plan > write"
	consumer streamConsumer // nil outside Stream
	tailSink any            // the *sharedSink of the current step, if it is a streamed Func

	// hasUnreportedStart is set if the current step has no name, so the next named step
	// with continuesCaller set must emit the start Update.
	hasUnreportedStart bool
}

// A streamConsumer is the run's interface to the loop over a [Stream].
type streamConsumer interface {
	// reportStepStart emits the start of the step at path, and waits for the loop to receive that event.
	reportStepStart(path string)

	// flush waits for the loop to receive the queued events.
	flush()
}

type streamScopeKey struct{}

func streamScopeFromContext(ctx context.Context) *streamScope {
	s, _ := ctx.Value(streamScopeKey{}).(*streamScope)
	return s
}

func (s streamScope) attachTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, streamScopeKey{}, &s)
}

// newChild returns a scope whose path is s.path followed by name. s may be nil, and name may be empty.
func (s *streamScope) newChild(name string) streamScope {
	switch {
	case s == nil:
		return streamScope{path: name}
	case s.path == "" || name == "":
		return streamScope{path: s.path + name, consumer: s.consumer}
	}
	return streamScope{path: s.path + " > " + name, consumer: s.consumer}
}

// flush waits for s.consumer, unless s or s.consumer is nil, to receive the queued events.
func (s *streamScope) flush() {
	if s != nil && s.consumer != nil {
		s.consumer.flush()
	}
}

// enterStreamScope returns the context for s, and a sink that sets the step's path on
// each event whose Step is empty.
func (s *Step[I, O]) enterStreamScope(ctx context.Context, sink stream.Sink[O]) (context.Context, stream.Sink[O]) {
	parentScope := streamScopeFromContext(ctx)
	scope := parentScope.newChild(s.name)
	reportsStart := scope.consumer != nil && (!s.continuesCaller || parentScope.hasUnreportedStart)
	switch {
	case s.name == "":
		scope.hasUnreportedStart = reportsStart
		return scope.attachTo(ctx), sink
	case reportsStart:
		scope.consumer.reportStepStart(scope.path)
	default:
		parentScope.flush()
	}
	if sink == nil {
		return scope.attachTo(ctx), nil
	}
	path := scope.path
	return scope.attachTo(ctx), func(e *stream.Event[O]) error {
		if e.Step == "" {
			e.Step = path
		}
		return sink(e)
	}
}
