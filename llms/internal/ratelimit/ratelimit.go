// Package ratelimit limits the call rate of one account, to the configured limits
// and to the provider's limit as estimated from its 429 responses.
package ratelimit

import (
	"context"
	"sync"
	"time"

	"github.com/catena/catena/internal/backoff"
)

// Limits are the configured requests and tokens per minute. Zero means unlimited.
type Limits struct{ RequestsPerMinute, TokensPerMinute int }

// maxScheduleLag is the maximum delay past a call's scheduled time that computeNextCallTime subtracts
// from the next interval. Without this compensation, timer latency would lower the call rate.
const maxScheduleLag = 20 * time.Millisecond

// A Limiter admits calls in FIFO order. The zero value is ready to use and has no
// estimated limit.
type Limiter struct {
	mu                                   sync.Mutex
	waiterCount                          int
	queueHead                            chan struct{} // a semaphore held by the first waiting call
	nextTimeByRequests, nextTimeByTokens time.Time     // earliest time of the next call under each field of Limits
	estimator                            rateEstimator
	lastUseTime, lastSuccessTime         time.Time
}

// A Reservation represents one admitted call.
type Reservation struct {
	limiter    *Limiter
	limits     Limits
	tokenCount int
	record     sendRecord
}

// Wait blocks until limits and the estimated rate admit a call of an estimated
// tokenCount tokens, or returns ctx.Err() if ctx is done first.
func (l *Limiter) Wait(ctx context.Context, limits Limits, tokenCount int) (Reservation, error) {
	r := Reservation{limiter: l, limits: limits, tokenCount: tokenCount}
	l.mu.Lock()
	if l.waiterCount == 0 {
		if l.tryReserve(&r) == 0 {
			l.mu.Unlock()
			return r, nil
		}
		l.queueHead = make(chan struct{}, 1)
	}
	l.waiterCount++
	queueHead := l.queueHead
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiterCount--
	}()
	select {
	case queueHead <- struct{}{}:
		defer func() { <-queueHead }()
	case <-ctx.Done():
		return r, ctx.Err()
	}
	for {
		l.mu.Lock()
		delay := l.tryReserve(&r)
		if l.mu.Unlock(); delay == 0 {
			return r, nil
		}
		// Recheck every second: a refund or a corrected token count can shorten the delay.
		if err := backoff.Sleep(ctx, min(delay, time.Second)); err != nil {
			return r, err
		}
	}
}

// tryReserve admits r and returns 0, or returns the remaining delay. The caller holds l.mu.
func (l *Limiter) tryReserve(r *Reservation) time.Duration {
	now := time.Now()
	l.lastUseTime = now
	for _, earliestTime := range [...]time.Time{l.nextTimeByRequests, l.nextTimeByTokens, l.estimator.nextCallTime} {
		if earliestTime.After(now) {
			return earliestTime.Sub(now)
		}
	}
	l.nextTimeByRequests = computeNextCallTime(l.nextTimeByRequests, now, computeInterval(1, r.limits.RequestsPerMinute))
	l.nextTimeByTokens = computeNextCallTime(l.nextTimeByTokens, now, computeInterval(r.tokenCount, r.limits.TokensPerMinute))
	r.record = l.estimator.recordSend(now)
	return 0
}

// computeInterval returns unitCount/unitsPerMinute minutes, or 0 if unitsPerMinute is 0.
func computeInterval(unitCount, unitsPerMinute int) time.Duration {
	if unitsPerMinute == 0 {
		return 0
	}
	return time.Duration(float64(time.Minute) * float64(unitCount) / float64(unitsPerMinute))
}

// computeNextCallTime returns the earliest time of the next call: scheduledTime plus interval,
// or now plus interval if now is more than maxScheduleLag after scheduledTime.
func computeNextCallTime(scheduledTime, now time.Time, interval time.Duration) time.Time {
	if now.Sub(scheduledTime) > maxScheduleLag {
		scheduledTime = now
	}
	return scheduledTime.Add(interval)
}

// RecordSuccess records that the provider accepted the call, and replaces the token
// estimate with tokenCount. If tokenCount is 0 (not reported), the estimate is retained.
func (r Reservation) RecordSuccess(tokenCount int) {
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSuccessTime = time.Now(); tokenCount > 0 {
		l.nextTimeByTokens = l.nextTimeByTokens.Add(computeInterval(tokenCount-r.tokenCount, r.limits.TokensPerMinute))
	}
}

// Refund releases the reserved tokens of a call that consumed no tokens.
func (r Reservation) Refund() {
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextTimeByTokens = l.nextTimeByTokens.Add(-computeInterval(r.tokenCount, r.limits.TokensPerMinute))
}

// inactivityTimeout exceeds the 60 s window of a per-minute rate limit.
const inactivityTimeout = 90 * time.Second

// RecordRejection records a 429 response, whose retryAfter may be 0, and refunds the
// call's tokens. It reports whether any call succeeded within inactivityTimeout,
// which distinguishes throttling from an outage.
func (r Reservation) RecordRejection(retryAfter time.Duration) (hasRecentSuccess bool) {
	r.Refund()
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.estimator.recordRejection(r.record, now, retryAfter)
	return now.Sub(l.lastSuccessTime) < inactivityTimeout
}

// IsIdle reports whether l can be discarded: l has been unused for inactivityTimeout,
// and l.nextTimeByTokens has passed.
func (l *Limiter) IsIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastUseTime) > inactivityTimeout && time.Until(l.nextTimeByTokens) <= 0
}
