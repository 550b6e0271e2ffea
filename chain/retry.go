package chain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/internal/backoff"
	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/stream"
)

// Retry runs c at most maxAttempts times, with exponential backoff. Retry returns
// immediately if ctx is done, and after an invalid API key, exhausted quota, an
// exceeded budget, or a request that is too long or unsupported.
//
// A model retries its own calls and [New] retries parse errors, so Retry is for
// entire pipelines. The side effects of a failed attempt, such as its tool calls,
// cannot be undone and occur again.
func Retry[I, O any](c Chain[I, O], maxAttempts int) Chain[I, O] {
	steps := []*Step[I, O]{toStep("Retry", c)}
	mustBeAtLeast("Retry", 1, maxAttempts)
	return newAttemptChain(maxAttempts, steps, func(ctx context.Context, errs []error) (context.Context, error) {
		err, delay := errs[len(errs)-1], backoff.ComputeDelay(len(errs)-1)
		if len(errs) == maxAttempts || !backoff.CanWait(ctx, delay) || !errorpolicy.IsRetryable(err) {
			return ctx, err
		}
		return journal.WithCacheBypass(ctx), backoff.Sleep(ctx, delay)
	})
}

// Fallback runs primary and then each of alternatives, and returns the first successful output,
// or an error that matches every chain's error. Fallback returns immediately if ctx is done.
//
// The side effects of a failed chain, such as its tool calls, cannot be undone.
func Fallback[I, O any](primary Chain[I, O], alternatives ...Chain[I, O]) Chain[I, O] {
	steps := []*Step[I, O]{toStep("Fallback", primary)}
	for _, c := range alternatives {
		steps = append(steps, toStep("Fallback", c))
	}
	return newAttemptChain(len(steps), steps, func(ctx context.Context, errs []error) (context.Context, error) {
		if len(errs) == len(steps) {
			return ctx, errorpolicy.FallbackError(errs)
		}
		return ctx, nil
	})
}

// newAttemptChain returns a chain that makes at most maxAttempts sequential attempts,
// cycling through steps. After each failure, prepareNext receives the errors of all
// failed attempts, and returns the context for the next attempt or the final error.
func newAttemptChain[I, O any](maxAttempts int, steps []*Step[I, O], prepareNext func(context.Context, []error) (context.Context, error)) Chain[I, O] {
	return newStep("", func(ctx context.Context, in I, sink stream.Sink[O]) (out O, err error) {
		attemptLog, err := journal.NewAttemptLog(ctx, in)
		if err != nil {
			return out, err
		}
		defer attemptLog.Close()
		if replayCtx, index := attemptLog.FindSuccess(ctx); index > 0 && index < maxAttempts {
			if out, err = steps[index%len(steps)].invoke(replayCtx, in, sink); err == nil {
				return out, attemptLog.RecordSuccess(ctx, index)
			} else if journal.IsReadOnly(ctx) {
				return out, err
			}
		}
		var errs []error
		for index := 0; ; index++ {
			if err := emitRestart(sink); err != nil {
				return out, err
			}
			if out, err = steps[index%len(steps)].invoke(attemptLog.WithAttempt(ctx, index), in, sink); err == nil {
				return out, attemptLog.RecordSuccess(ctx, index)
			} else if ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrNotRecorded) {
				return out, err
			}
			errs = append(errs, err)
			if ctx, err = prepareNext(ctx, errs); err != nil {
				return out, err
			}
		}
	})
}

// Timeout cancels c after the duration d and waits for c to return. The error matches
// [context.DeadlineExceeded], and an enclosing [Retry] or [Fallback] continues.
func Timeout[I, O any](c Chain[I, O], d time.Duration) Chain[I, O] {
	step := toStep("Timeout", c)
	mustBeAtLeast("Timeout", 1, d)
	return newDelegatingStep(func(parentCtx context.Context, in I, sink stream.Sink[O]) (O, error) {
		ctx, cancel := context.WithTimeout(parentCtx, d)
		defer cancel()
		out, err := step.invoke(ctx, in, sink)
		if err == nil || ctx.Err() == nil || parentCtx.Err() != nil {
			return out, err
		}
		return out, mapCause(err, func(err error) error {
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("timed out after %v: %w", d, err)
			}
			return fmt.Errorf("timed out after %v: %w (%s)", d, ctx.Err(), err.Error())
		})
	})
}
