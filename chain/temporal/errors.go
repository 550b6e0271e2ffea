package temporal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

// errorType is the type of the application errors whose details are a workflowResult.
const errorType = "catena.Error"

const (
	maxMessageLength  = 16_000
	maxWireErrorBytes = 1_000_000 // a larger wireError is sent without model responses
)

// A wireError is the JSON form of an error. The Kind fields of API, Response and Parse have
// type error and cannot be serialized, so they are sent as nil and restored from Kinds.
type wireError struct {
	Step      string   `json:"step,omitzero"`
	Message   string   `json:"message"`
	Kinds     []string `json:"kinds,omitzero"`      // every errorpolicy.Serialized kind that the error matches
	ExtraKind string   `json:"extra_kind,omitzero"` // the trace.ErrorKind, unless Kinds or impliedKinds contains the kind

	API           *llms.APIError      `json:"api,omitzero"`
	Response      *llms.ReplyError    `json:"reply,omitzero"`
	Parse         *outputparser.Error `json:"parse,omitzero"`
	ProblemErrors []string            `json:"problems,omitzero"` // the text of each Parse.Problems[i].Err, or ""
	Panic         *chain.PanicError   `json:"panic,omitzero"`
	Fallback      []*wireError        `json:"fallback,omitzero"` // one element per chain; if set, only Step and Message are also set

	isRetryable bool
}

// newApplicationError converts err to an error that specifies whether and when Temporal
// retries the activity. The error's details contain err and calls.
func newApplicationError(err error, calls []modelCall) error {
	w := newWireError(err)
	if data, err := json.Marshal(w); err != nil || len(data) > maxWireErrorBytes {
		w.removeResponses()
	}
	opts := sdk.ApplicationErrorOptions{NonRetryable: !w.isRetryable, Details: []any{workflowResult{Error: w, Calls: calls}}}
	if w.API != nil {
		opts.NextRetryDelay = w.API.RetryAfter
	}
	// A payload codec encrypts only the details, so the message omits err's text, which may quote a response.
	return sdk.NewApplicationErrorWithOptions("the chain failed: "+cmp.Or(strings.Join(w.Kinds, ", "), "see the details"), errorType, opts)
}

func newWireError(err error) *wireError {
	w := &wireError{isRetryable: true}
	if e, ok := err.(*chain.Error); ok { //nolint:errorlint // a wrapped chain.Error keeps its step path in Message
		w.Step, err = e.Step, e.Err
	}
	w.Message = textutil.Truncate(err.Error(), maxMessageLength)
	if attemptErrors, ok := errors.AsType[errorpolicy.FallbackError](err); ok {
		for _, attemptErr := range attemptErrors {
			w.Fallback = append(w.Fallback, newWireError(attemptErr))
		}
		w.isRetryable = slices.ContainsFunc(w.Fallback, func(w *wireError) bool { return w.isRetryable })
		return w
	}
	for _, policy := range errorpolicy.Table {
		if policy.HasFlag(errorpolicy.Serialized) && errors.Is(err, policy.Err) {
			w.Kinds = append(w.Kinds, policy.Kind)
			w.isRetryable = w.isRetryable && !policy.HasFlag(errorpolicy.NoTemporalRetry)
		}
	}
	if kind := trace.ErrorKind(err); !slices.Contains(w.Kinds, kind) && !slices.Contains(impliedKinds, kind) {
		w.ExtraKind = kind
	}
	w.addTypedErrors(err)
	return w
}

// impliedKinds are never sent as ExtraKind, because the remaining wireError fields imply them.
// "stopped" is absent from Kinds only if a batch has excluded chain.ErrStopped from [errors.Is].
var impliedKinds = []string{"other", "panic", "provider", "stopped"}

// addTypedErrors copies the typed errors in err's tree to w, and updates w.isRetryable
// from their fields, such as llms.APIError.Retryable.
func (w *wireError) addTypedErrors(err error) {
	if e, ok := errors.AsType[*llms.APIError](err); ok {
		w.API, w.isRetryable = new(*e), w.isRetryable && e.Retryable
		w.API.Kind, w.API.Message = nil, textutil.Truncate(e.Message, maxMessageLength)
	}
	if e, ok := errors.AsType[*llms.ReplyError](err); ok {
		w.Response = &llms.ReplyError{Text: e.Text, Response: e.Response}
		w.isRetryable = e.Response != nil && e.Response.Finish == "" // an empty Finish means that the connection closed mid-response
	}
	if e, ok := errors.AsType[*outputparser.Error](err); ok {
		w.Parse = &outputparser.Error{Reply: e.Reply}
		for _, problem := range e.Problems {
			text := ""
			if problem.Err != nil {
				text, problem.Err = problem.Err.Error(), nil
			}
			w.Parse.Problems, w.ProblemErrors = append(w.Parse.Problems, problem), append(w.ProblemErrors, text)
		}
	}
	if e, ok := errors.AsType[*chain.PanicError](err); ok {
		w.Panic, w.isRetryable = &chain.PanicError{Value: textutil.Truncate(fmt.Sprint(e.Value), maxMessageLength), Stack: e.Stack}, false
	}
	if e, ok := errors.AsType[*sdk.ApplicationError](err); ok && e.NonRetryable() || errors.As(err, new(*prompt.Error)) {
		w.isRetryable = false
	}
}

func (w *wireError) removeResponses() {
	w.Response, w.Parse, w.ProblemErrors = nil, nil, nil
	for _, attempt := range w.Fallback {
		attempt.removeResponses()
	}
}

// toError returns an error with the message, kinds and typed errors that w encodes.
func (w *wireError) toError() error {
	var causes []error
	for _, policy := range errorpolicy.Table {
		if policy.HasFlag(errorpolicy.Serialized) && slices.Contains(w.Kinds, policy.Kind) {
			causes = append(causes, policy.Err)
		}
	}
	kind := cmp.Or(causes...)
	if w.ExtraKind != "" {
		// Insert ExtraKind at index 0, because trace.ErrorKind returns the first custom kind.
		causes = slices.Insert(causes, 0, trace.NewError(w.ExtraKind, w.ExtraKind))
	}
	if w.API != nil {
		w.API.Kind = kind
		causes = append(causes, w.API)
	}
	if w.Response != nil {
		w.Response.Kind = kind
		causes = append(causes, w.Response)
	}
	if w.Parse != nil {
		w.Parse.Kind = kind
		for i, text := range w.ProblemErrors {
			if text != "" {
				w.Parse.Problems[i].Err = errors.New(text)
			}
		}
		causes = append(causes, w.Parse)
	}
	if w.Panic != nil {
		causes = append(causes, w.Panic)
	}
	if w.Fallback != nil {
		var attemptErrors errorpolicy.FallbackError
		for _, attempt := range w.Fallback {
			attemptErrors = append(attemptErrors, attempt.toError())
		}
		causes = append(causes, attemptErrors)
	}
	err := &workerError{w.Message, causes}
	if w.Step == "" {
		return err
	}
	return &chain.Error{Step: w.Step, Err: err}
}

type workerError struct {
	message string
	causes  []error
}

func (e *workerError) Error() string   { return e.message }
func (e *workerError) Unwrap() []error { return e.causes }
