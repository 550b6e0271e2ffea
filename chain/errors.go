package chain

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/trace"
)

// Sentinel errors of a run, for [errors.Is].
var (
	// ErrLimit reports that a [Loop] or a tool loop did not finish within its
	// maximum number of rounds.
	ErrLimit = trace.NewError("limit", "exceeded the limit")

	// ErrNotRecorded reports a call that the run of a [Replay] did not make.
	ErrNotRecorded = trace.NewError("not_recorded", "the call is not in the recording")

	// ErrStore reports an error from the store of a [Resume] or a cache.
	ErrStore = trace.NewError("store", "the store failed")

	// ErrStopped matches the error of the last result of a [Batch] that ended early, and of
	// no other result. A step can stop its batch by returning an error that wraps ErrStopped.
	ErrStopped = trace.NewError("stopped", "the batch stopped")
)

// An Error identifies the step that failed. [errors.Is] and [errors.As] match its cause.
type Error struct {
	Step string // the step's path, as in "plan > parse"
	Err  error
}

func (e *Error) Error() string { return e.Step + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// wrapStepError prefixes the step path of err with name.
func wrapStepError(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	if innerErr, ok := err.(*Error); ok { //nolint:errorlint // an Error that user code has wrapped must retain the wrapper's message
		return &Error{Step: name + " > " + innerErr.Step, Err: innerErr.Err}
	}
	return &Error{Step: name, Err: err}
}

// mapCause applies transform to the cause of err, and retains its step path.
func mapCause(err error, transform func(error) error) error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // an Error that user code has wrapped must retain the wrapper's message
		return &Error{Step: e.Step, Err: transform(e.Err)}
	}
	return transform(err)
}

// A PanicError is a recovered panic in a step.
type PanicError struct {
	Value any // nil if the step called runtime.Goexit
	Stack []byte
}

func newPanicError(value any) error { return &PanicError{Value: value, Stack: debug.Stack()} }

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack) }

var errPanic = trace.NewError("panic", "a step panicked")

// Is reports whether target is a sentinel error of kind "panic", so that [trace.ErrorKind] returns that kind.
func (*PanicError) Is(target error) bool { return errors.Is(errPanic, target) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// errGoexit is the initial result of a goroutine that runs a step. The result is not
// overwritten if the step calls runtime.Goexit, as testing.T.FailNow does.
var errGoexit = errors.New("step called runtime.Goexit before returning")

// A stopError is the error of the last result of a batch that ended early.
type stopError struct{ cause error }

func (e *stopError) Error() string {
	if errors.Is(e.cause, ErrStopped) {
		return e.cause.Error()
	}
	return fmt.Sprintf("%v: %v", ErrStopped, e.cause)
}

func (e *stopError) Unwrap() []error { return []error{ErrStopped, errorpolicy.ErrBatchEnded, e.cause} }

// getContextError returns an error that matches both ctx.Err() and the cause of ctx.
func getContextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}

// wrapItemError returns err, the error of one item, wrapped if necessary so that the result does
// not match ErrStopped. err matches ErrStopped if, for example, a nested batch ended early.
func wrapItemError(err error) error {
	if errors.Is(err, ErrStopped) {
		return &itemError{err}
	}
	return err
}

type itemError struct{ error }

func (e *itemError) Is(target error) bool {
	return !errors.Is(ErrStopped, target) && errors.Is(e.error, target)
}

func (e *itemError) As(target any) bool { return errors.As(e.error, target) }
