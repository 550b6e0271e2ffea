package llms

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/catena/catena/internal/backoff"
	"github.com/catena/catena/internal/httpclient"
)

// maxRetryAfter is the longest Retry-After delay for which a call is retried. A longer
// delay, such as several hours for a daily quota, fails the call immediately.
const maxRetryAfter = time.Minute

// maxThrottledAttempts limits the attempts of a request that is always rate limited,
// such as a request that exceeds the account's tokens per minute.
const maxThrottledAttempts = 25

// computeRetryDelay reports whether err is transient, and returns the delay after the
// attempt with the 0-based attemptIndex.
func computeRetryDelay(err error, attemptIndex int) (delay time.Duration, retryable bool) {
	delay = backoff.ComputeDelay(attemptIndex)
	if responseErr, ok := errors.AsType[*ReplyError](err); ok {
		return delay, responseErr.Response != nil && responseErr.Response.Finish == ""
	}
	apiErr, ok := errors.AsType[*APIError](err)
	if !ok {
		return delay, httpclient.IsRetryable(err)
	}
	if apiErr.RetryAfter > 0 {
		delay = apiErr.RetryAfter + rand.N(apiErr.RetryAfter/10+1)
	}
	return delay, apiErr.Retryable && apiErr.RetryAfter <= maxRetryAfter
}
