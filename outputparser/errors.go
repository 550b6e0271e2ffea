package outputparser

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/trace"
)

// ErrNoValue means that the response contains nothing in the requested format.
var ErrNoValue = trace.NewError("no_value", "the reply holds no answer")

// ErrAmbiguous means that the response has several interpretations, such as two different values.
var ErrAmbiguous = trace.NewError("ambiguous", "the reply has more than one reading")

// ErrInvalid means that the response is malformed, or that its value violates the schema, a
// Validate method or a [Schema.Check].
var ErrInvalid = trace.NewError("invalid", "the reply is not valid")

// ErrTooLarge means that the response exceeds [MaxBytes] or [MaxDepth]. It implies [ErrInvalid].
var ErrTooLarge = trace.NewError("too_large", "the reply is too large")

// An Error describes why a response could not be parsed. [errors.Is] and [errors.As] match Kind and
// the errors returned by Validate methods and [Schema.Check] functions.
//
// The error text, including the messages of the sentinel errors, must not change: it is sent to the
// model on a retry and is therefore part of cache and journal keys.
type Error struct {
	Kind     error // ErrNoValue, ErrAmbiguous, ErrInvalid or llms.ErrTruncated
	Problems []Problem
	Reply    string // the raw response

	tooLarge bool
}

// A Problem is one error in a response.
type Problem struct {
	Path     string // a JSON Pointer; empty for the entire response
	Expected string `json:"Want"` // the JSON names are part of the Temporal wire format
	Actual   string `json:"Got"`
	Err      error  // from Validate, a Check or the JSON Schema validator; replaces Expected and Actual
}

// String returns the path and description of the problem.
func (p Problem) String() string {
	text := "want " + p.Expected + ", got " + p.Actual
	if p.Err != nil {
		text = p.Err.Error()
	}
	if p.Path == "" {
		return text
	}
	// Path contains model-generated keys, so quote it to prevent newline injection in prompts and logs.
	if quotedPath := strconv.Quote(p.Path); len(quotedPath) != len(p.Path)+2 {
		return quotedPath + ": " + text
	}
	return p.Path + ": " + text
}

// maxListedProblems is the maximum number of problems in the error text, which is sent in a prompt.
const maxListedProblems = 50

func (e *Error) Error() string {
	var parts []string
	for _, p := range e.Problems[:min(len(e.Problems), maxListedProblems)] {
		parts = append(parts, p.String())
	}
	if omittedCount := len(e.Problems) - maxListedProblems; omittedCount > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", omittedCount))
	}
	switch text := strings.Join(parts, "; "); {
	case text == "":
		return fmt.Sprint(e.Kind)
	case errors.Is(e.Kind, ErrInvalid):
		return text
	default:
		return fmt.Sprintf("%v: %s", e.Kind, text)
	}
}

// Unwrap returns Kind, [ErrTooLarge] if a limit was exceeded, and the Err of each problem.
func (e *Error) Unwrap() []error {
	errs := []error{e.Kind}
	if e.tooLarge {
		errs = append(errs, ErrTooLarge)
	}
	for _, p := range e.Problems {
		if p.Err != nil {
			errs = append(errs, p.Err)
		}
	}
	return errs
}

var failureKinds = [...]error{
	decode.Invalid: ErrInvalid, decode.NoValue: ErrNoValue, decode.Ambiguous: ErrAmbiguous, decode.Truncated: llms.ErrTruncated,
}

// newError converts failure, the internal error type, to an Error for response. When a function
// returns a non-nil *decode.Failure, its other results are undefined.
func newError(failure *decode.Failure, response string) *Error {
	e := &Error{Kind: failureKinds[failure.Kind], Problems: make([]Problem, len(failure.Problems)), Reply: response, tooLarge: failure.OverLimit}
	for i, p := range failure.Problems {
		e.Problems[i] = Problem(p)
	}
	return e
}
