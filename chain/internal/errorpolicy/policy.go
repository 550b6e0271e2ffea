// Package errorpolicy defines, in one table, how package chain and its
// subpackages handle each kind of error.
package errorpolicy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/trace"
)

// ErrBatchEnded marks the last result of a batch that ended early, to distinguish that error
// from a step error that must stop the enclosing batch. Both errors match chain.ErrStopped.
var ErrBatchEnded = trace.NewError("batch_ended", "batch ended early")

// ErrNotSerializable reports an input or output that cannot be sent through Temporal.
var ErrNotSerializable = errors.New("cannot be serialized for Temporal")

// A Policy is the row of [Table] for one kind of error.
type Policy struct {
	Kind      string // the kind name, as returned by trace.ErrorKind and used in the Temporal wire format
	Err       error  // the sentinel that errors of this kind match
	flags     Flags
	httpError *HTTPError // nil if the kind does not determine the HTTP response
}

// Flags is a set of rules that apply to a kind of error.
type Flags uint8

const (
	// Serialized kinds are sent by name from a Temporal worker to its client.
	Serialized Flags = 1 << iota
	// NoTemporalRetry kinds fail a Temporal activity without further attempts.
	NoTemporalRetry

	noRetry        // chain.Retry makes no further attempt
	stopsBatch     // the batch stops, because every later item would fail with the same error
	abortsToolLoop // a tool's error fails the step instead of being sent to the model
)

// Table holds the Policy of each error kind. An error of an unlisted kind is retried,
// fails only one batch item and maps to HTTP status 500.
//
// The order of the Serialized rows is part of the Temporal wire format. Sentinels of package
// chain would be an import cycle, so their rows use trace.NewError, which matches by kind.
var Table = []Policy{
	{Kind: "auth", Err: llms.ErrAuth, flags: Serialized | NoTemporalRetry | noRetry | stopsBatch, httpError: httpUpstream},
	{Kind: "quota", Err: llms.ErrQuota, flags: Serialized | NoTemporalRetry | noRetry | stopsBatch, httpError: httpUnavailable},
	{Kind: "budget", Err: trace.ErrBudget, flags: Serialized | NoTemporalRetry | noRetry | stopsBatch | abortsToolLoop, httpError: httpBudget},
	{Kind: "context_length", Err: llms.ErrContextLength, flags: Serialized | NoTemporalRetry | noRetry, httpError: httpTooLarge},
	{Kind: "unsupported", Err: llms.ErrUnsupported, flags: Serialized | NoTemporalRetry | noRetry},
	{Kind: "refused", Err: llms.ErrRefused, flags: Serialized | NoTemporalRetry, httpError: httpRefused},
	{Kind: "truncated", Err: llms.ErrTruncated, flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "no_value", Err: outputparser.ErrNoValue, flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "ambiguous", Err: outputparser.ErrAmbiguous, flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "invalid", Err: outputparser.ErrInvalid, flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "too_large", Err: outputparser.ErrTooLarge, flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "limit", Err: trace.NewError("limit", "limit reached"), flags: Serialized | NoTemporalRetry, httpError: httpBadResponse},
	{Kind: "stopped", Err: trace.NewError("stopped", "batch stopped"), flags: Serialized | NoTemporalRetry | stopsBatch},
	{Kind: "batch_ended", Err: ErrBatchEnded, flags: Serialized | NoTemporalRetry},
	{Kind: "value", Err: ErrNotSerializable, flags: Serialized | NoTemporalRetry},
	{Kind: "rate_limited", Err: llms.ErrRateLimited, flags: Serialized, httpError: httpUnavailable},
	{Kind: "timeout", Err: context.DeadlineExceeded, flags: Serialized, httpError: httpTimeout},
	{Kind: "store", Err: trace.NewError("store", "the store failed"), flags: Serialized | stopsBatch | abortsToolLoop},

	// A cancellation on a worker is not serialized, because the client's context is not canceled.
	{Kind: "canceled", Err: context.Canceled, flags: noRetry, httpError: httpCanceled},
	{Kind: "not_recorded", Err: trace.NewError("not_recorded", "the call is not in the recording"), flags: noRetry},
	{Kind: "panic", Err: trace.NewError("panic", "panic"), flags: NoTemporalRetry, httpError: httpInternal},
	{Kind: "provider", Err: trace.NewError("provider", "provider error"), httpError: httpUpstream},
}

// HasFlag reports whether flag applies to p's kind.
func (p *Policy) HasFlag(flag Flags) bool { return p.flags&flag != 0 }

// IsRetryable reports whether chain.Retry makes another attempt after err. A
// [FallbackError] is retryable if at least one element is retryable.
func IsRetryable(err error) bool { return !matchesFlag(err, noRetry, "") }

// StopsBatch reports whether err, the error of one item, stops the batch. A
// [FallbackError] stops the batch only if every element would. A nil err yields false.
func StopsBatch(err error) bool {
	if err == nil { // fast path: avoids scanning Table for each successful item
		return false
	}
	if errors.Is(err, ErrBatchEnded) {
		// A nested batch can end early on a timeout, so ignore the kind "stopped" and check only the cause.
		return matchesFlag(err, stopsBatch, "stopped")
	}
	return matchesFlag(err, stopsBatch, "")
}

// AbortsToolLoop reports whether err, the error of a tool call, fails the step instead
// of being sent to the model. A [FallbackError] fails the step only if every element
// would.
func AbortsToolLoop(err error) bool { return matchesFlag(err, abortsToolLoop, "") }

// matchesFlag reports whether err matches a row of Table that has flag and a Kind
// other than excludedKind. A FallbackError matches only if every element matches.
func matchesFlag(err error, flag Flags, excludedKind string) bool {
	if attemptErrors, ok := errors.AsType[FallbackError](err); ok {
		return !slices.ContainsFunc(attemptErrors, func(err error) bool { return !matchesFlag(err, flag, excludedKind) })
	}
	return slices.ContainsFunc(Table, func(p Policy) bool { return p.HasFlag(flag) && p.Kind != excludedKind && errors.Is(err, p.Err) })
}

// FallbackError is the error of a chain.Fallback, with one element per attempted chain.
type FallbackError []error

func (e FallbackError) Error() string {
	parts := make([]string, len(e))
	for i, err := range e {
		parts[i] = fmt.Sprintf("(%d) %v", i+1, err)
	}
	return "every fallback failed: " + strings.Join(parts, "; ")
}

// Unwrap returns the error of each chain.
func (e FallbackError) Unwrap() []error { return e }
