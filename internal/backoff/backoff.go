// Package backoff computes the delays between retry attempts.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	initialDelay = 500 * time.Millisecond
	maxDelay     = 8 * time.Second
)

// ComputeDelay returns the retry delay for attempt, the zero-based index of the failed attempt. The delay doubles from
// initialDelay to maxDelay. Jitter reduces the delay by up to 50% so that concurrent callers do not retry
// simultaneously.
func ComputeDelay(attempt int) time.Duration {
	delay := min(initialDelay<<min(attempt, 8), maxDelay)
	return delay - rand.N(delay/2)
}

// CanWait reports whether ctx has no deadline or has more than d remaining until its deadline.
func CanWait(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > d
}

// Sleep waits for d. If ctx is done before d elapses, Sleep returns ctx.Err().
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
