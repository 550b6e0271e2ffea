package trace

import (
	"context"
	"errors"
)

// NewError returns an error with the given message and [ErrorKind]. Errors with equal
// kind match in [errors.Is], so an error that is serialized as its kind still matches in
// another process.
func NewError(kind, message string) error { return &kindError{kind, message} }

type kindError struct{ kind, message string }

func (e *kindError) Error() string { return e.message }

func (e *kindError) Is(target error) bool {
	targetErr, ok := target.(*kindError)
	return ok && targetErr.kind == e.kind
}

// kindsByPriority lists the built-in error kinds in descending priority, the most specific first.
var kindsByPriority = []kindError{
	{kind: "panic"}, {kind: "budget"}, {kind: "canceled"}, {kind: "timeout"}, {kind: "limit"}, {kind: "store"}, {kind: "not_recorded"},
	{kind: "auth"}, {kind: "quota"}, {kind: "rate_limited"}, {kind: "context_length"}, {kind: "unsupported"},
	{kind: "truncated"}, {kind: "refused"}, {kind: "no_value"}, {kind: "ambiguous"}, {kind: "invalid"}, {kind: "too_large"}, {kind: "provider"},
}

var contextErrors = map[string]error{"canceled": context.Canceled, "timeout": context.DeadlineExceeded}

// ErrorKind returns the kind of err, never its message, which may quote a prompt or a
// response. The kind is "" if err is nil, and otherwise the first match among
//
//	panic budget canceled timeout limit store not_recorded
//	auth quota rate_limited context_length unsupported
//	truncated refused no_value ambiguous invalid too_large provider
//
// If no built-in kind matches, ErrorKind returns the kind of the first error from
// [NewError] in err's tree, or "other".
func ErrorKind(err error) string {
	if err == nil {
		return ""
	}
	for i := range kindsByPriority {
		target := &kindsByPriority[i]
		if contextError, ok := contextErrors[target.kind]; ok && errors.Is(err, contextError) || errors.Is(err, target) {
			return target.kind
		}
	}
	if customErr, ok := errors.AsType[*kindError](err); ok {
		return customErr.kind
	}
	return "other"
}
