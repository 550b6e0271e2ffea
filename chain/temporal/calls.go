package temporal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/catena/catena/trace"
)

// maxCallCount bounds the length of a callLog, for Temporal's 2 MB payload limit. After maxCallCount
// entries, the usage of a call is added to the first entry with the same model name.
const maxCallCount = 500

var errFailedCall = errors.New("the call failed on a worker")

// A modelCall describes a model call on a worker, for the client's trace observers.
type modelCall struct {
	Name      string      `json:"name"`
	Provider  string      `json:"provider,omitzero"`
	Usage     trace.Usage `json:"usage,omitzero"`
	HasFailed bool        `json:"failed,omitzero"`
}

// A callLog is a trace observer that records the model calls of one activity.
type callLog struct {
	mu    sync.Mutex
	calls []modelCall
}

func (*callLog) Start(ctx context.Context, _ *trace.Span) context.Context { return ctx }

func (l *callLog) End(_ context.Context, s *trace.Span) {
	if s.Kind != trace.KindModel || s.Refusal != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	sameModelIndex := slices.IndexFunc(l.calls, func(c modelCall) bool { return c.Name == s.Name })
	if len(l.calls) < maxCallCount || sameModelIndex < 0 {
		l.calls = append(l.calls, modelCall{s.Name, s.Provider, s.Usage, s.Err != nil})
	} else {
		totalUsage, usage := &l.calls[sameModelIndex].Usage, s.Usage
		*totalUsage = trace.Usage{Input: totalUsage.Input + usage.Input, Output: totalUsage.Output + usage.Output, Cached: totalUsage.Cached + usage.Cached, Reasoning: totalUsage.Reasoning + usage.Reasoning}
	}
}

func (l *callLog) snapshot() []modelCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls)
}

// reportCalls emits a span for each element of calls to the observers in ctx. It returns the
// first error with which an observer, such as a trace.Meter with a budget, rejected a span.
func reportCalls(ctx context.Context, calls []modelCall) (rejectionErr error) {
	for _, c := range calls {
		_, span := trace.Start(context.WithoutCancel(ctx), trace.KindModel, c.Name)
		if span == nil {
			break
		}
		span.Provider, span.Usage = c.Provider, c.Usage
		span.Content = func() (in, out string) { return "", "" }
		err := span.Refusal
		if rejectionErr = cmp.Or(rejectionErr, err); c.HasFailed {
			err = cmp.Or(err, errFailedCall)
		}
		span.End(err)
	}
	return rejectionErr
}
