package eval

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/trace"
)

// An Outcome classifies the error recovery that a trial required to produce a valid value.
// For a chain with several model steps, the Outcome is the worst of the steps' outcomes.
type Outcome string

// The Outcome values, ordered from best to worst.
const (
	ValidUnrepaired Outcome = "as_sent"  // the first response was valid without repairs
	Repaired        Outcome = "repaired" // the first response was valid after repairs
	Retried         Outcome = "reasked"  // the trial required a parse retry, a chain.Retry or a chain.Fallback
	Failed          Outcome = "failed"   // the trial produced no valid value
)

// A Trial is the result of one variant on one case.
type Trial struct {
	Variant string   `json:"variant"`
	Case    string   `json:"case"`
	Tags    []string `json:"tags,omitzero"`

	// In, Expected and Actual are formatted for display: strings verbatim, and non-string values as JSON.
	In       string `json:"in"`
	Expected string `json:"want"`
	Actual   string `json:"got,omitzero"`

	Score      float64  `json:"score"`          // from 0 to 1; 0 if Outcome is Failed
	Mismatches []string `json:"wrong,omitzero"` // one message per unequal field, as in `/age: expected 34, actual 43`

	Outcome   Outcome        `json:"outcome"`
	Error     string         `json:"error,omitzero"`
	ErrorKind string         `json:"error_kind,omitzero"` // the [trace.ErrorKind] of the error, if Outcome is Failed
	Repairs   []trace.Repair `json:"repairs,omitzero"`

	Responses []string      `json:"replies,omitzero"` // raw model output, in call order
	Calls     int           `json:"calls"`            // the model call count, including retries
	Tokens    int           `json:"tokens"`           // the sum of the input and output token counts
	Latency   time.Duration `json:"latency_ns"`
}

// A trialResult is the unscored result of invoking a variant.
type trialResult[O any] struct {
	Trial  // Variant, Case, Tags, In, Expected, Actual, Score and Mismatches are unset
	actual O
	err    error
}

// measureTrial invokes v on in, and records the call count, token count and latency.
func measureTrial[I, O any](ctx context.Context, v Variant[I, O], in I) trialResult[O] {
	var observer trialObserver
	start := time.Now()
	actual, err := chain.Func(v.Name, v.Chain.Invoke).Invoke(trace.With(journal.WithCacheBypass(ctx), &observer), in) // chain.Func converts a panic to an error

	observer.mu.Lock()
	defer observer.mu.Unlock()
	result := trialResult[O]{observer.trial, actual, err}
	result.Latency = time.Since(start)
	if parseErr, ok := errors.AsType[*outputparser.Error](err); ok && len(result.Responses) == 0 {
		result.Responses = []string{parseErr.Reply} // an LLM other than llms.Model starts no trace span
	}
	switch {
	case err != nil:
		result.Outcome, result.Error, result.ErrorKind = Failed, err.Error(), trace.ErrorKind(err)
	case observer.hasRetried:
		result.Outcome = Retried
	case len(result.Repairs) > 0:
		result.Outcome = Repaired
	default:
		result.Outcome = ValidUnrepaired
	}
	return result
}

// A trialObserver aggregates the spans of one trial.
type trialObserver struct {
	mu         sync.Mutex
	trial      Trial
	hasRetried bool
}

func (o *trialObserver) Start(ctx context.Context, _ *trace.Span) context.Context { return ctx }

func (o *trialObserver) End(_ context.Context, s *trace.Span) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case s.Kind == trace.KindModel && s.Refusal == nil:
		o.trial.Calls++
		o.trial.Tokens += s.Usage.Total()
		if s.Content == nil {
			return
		}
		if _, response := s.Content(); response != "" || s.Finish != "" {
			o.trial.Responses = append(o.trial.Responses, response)
		}
	case s.Kind == trace.KindStep && s.Attempts > 0 && !errors.Is(s.Err, context.Canceled): // skips the attempts that chain.Hedge canceled
		o.trial.Repairs = append(o.trial.Repairs, s.Repairs...)
		o.hasRetried = o.hasRetried || s.Attempts > 1 || s.Err != nil
	}
}
