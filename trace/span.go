package trace

import (
	"context"
	"reflect"
	"slices"
	"time"
)

// A Kind is the type of operation that a [Span] represents.
type Kind string

// The values of [Span.Kind].
const (
	KindStep  Kind = "step"
	KindModel Kind = "model" // one attempt of a model call; each retry is a separate span
	KindTool  Kind = "tool"
)

// A Span is one step, model call or tool call of a run. [Start] sets Kind, Name, Path, Parent
// and Start; the result fields are set when the span ends. Observers may modify only Refusal.
type Span struct {
	Kind   Kind
	Name   string
	Path   string // the step names from the root, as in "plan > write"; a model call has its step's path
	Parent *Span
	Start  time.Time

	Duration time.Duration
	Err      error
	Attempts int      // the number of responses that a step parsed, or a model call's attempt number
	Repairs  []Repair // the repairs applied to a step's response or a tool's arguments

	// Provider, Model, Finish and Usage are set only for a model call, whose Name is the requested model.
	Provider string
	Model    string // the model name in the response
	Finish   string
	Usage    Usage // the token usage, which is also set for a truncated or refused response

	// Content returns the input and output of a model call or tool call. Content is non-nil
	// only during [Observer.End], so the text is retained only if an observer calls Content.
	Content func() (in, out string)

	// Refusal may be set by [Observer.Start] for a model call. The call then fails with
	// Refusal as its error, and no request is sent.
	Refusal error

	scope  scope
	ctx    context.Context
	meters []*Meter // the meters that have not yet recorded this call's end
}

// An Observer receives the start and end of each span, and must be safe for concurrent use.
type Observer interface {
	// Start returns the context for the operation of s: ctx, or a context derived from ctx.
	Start(ctx context.Context, s *Span) context.Context

	// End is called when s ends. ctx is derived from the context that Start returned.
	End(ctx context.Context, s *Span)
}

// A scope is the current span and the observers of a context.
type scope struct {
	span      *Span
	observers []Observer
}

type scopeKey struct{}

func getScope(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return *s
	}
	return scope{}
}

// With returns a context that reports spans to observers, in addition to the observers
// of ctx. An observer that ctx already has is not added again.
func With(ctx context.Context, observers ...Observer) context.Context {
	s := getScope(ctx)
	s.observers = slices.Clip(s.observers)
	for _, o := range observers {
		if o == nil {
			panic("trace.With: an observer is nil")
		}
		if !reflect.ValueOf(o).Comparable() || !slices.Contains(s.observers, o) {
			s.observers = append(s.observers, o)
		}
	}
	return context.WithValue(ctx, scopeKey{}, &s)
}

// SpanFromContext returns the innermost span of ctx, or nil.
func SpanFromContext(ctx context.Context) *Span { return getScope(ctx).span }

// Start starts a span with the given kind and name. The caller must call [Span.End]. If ctx has no observer, Start
// returns ctx and nil without allocating. Chains, models and tools call Start automatically.
func Start(ctx context.Context, kind Kind, name string) (context.Context, *Span) {
	parentScope := getScope(ctx)
	if len(parentScope.observers) == 0 {
		return ctx, nil
	}
	s := &Span{Kind: kind, Name: name, Parent: parentScope.span, Start: time.Now()}
	s.scope = scope{s, parentScope.observers}
	if s.Parent != nil {
		s.Path = s.Parent.Path
	}
	if kind != KindModel {
		if s.Path != "" {
			s.Path += " > "
		}
		s.Path += name
	}
	ctx = context.WithValue(ctx, scopeKey{}, &s.scope)
	for _, o := range parentScope.observers {
		ctx = o.Start(ctx, s)
	}
	s.admitCall(ctx)
	s.ctx = ctx
	return ctx, s
}

// End ends s with the error err. End is a no-op if s is nil.
func (s *Span) End(err error) {
	if s == nil {
		return
	}
	s.Duration, s.Err = time.Since(s.Start), err
	for _, o := range slices.Backward(s.scope.observers) {
		o.End(s.ctx, s)
	}
	s.ctx, s.Content = nil, nil
}
