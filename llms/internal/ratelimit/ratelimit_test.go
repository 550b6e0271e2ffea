package ratelimit

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// reserveCall calls l.Wait with limits and tokenCount, and returns the reservation and the time that Wait blocked.
func reserveCall(t *testing.T, l *Limiter, limits Limits, tokenCount int) (Reservation, time.Duration) {
	t.Helper()
	start := time.Now()
	reservation, err := l.Wait(t.Context(), limits, tokenCount)
	require.NoError(t, err)
	return reservation, time.Since(start)
}

// measureDelay calls l.Wait with limits and tokenCount, and returns the time that Wait blocked.
func measureDelay(t *testing.T, l *Limiter, limits Limits, tokenCount int) time.Duration {
	t.Helper()
	_, delay := reserveCall(t, l, limits, tokenCount)
	return delay
}

func TestLimiter_SpacesCallsByConfiguredLimits(t *testing.T) {
	for name, test := range map[string]struct {
		limits           Limits
		tokenCount       int
		expectedInterval time.Duration
	}{
		"no limit":                  {Limits{}, 1000, 0},
		"request limit":             {Limits{RequestsPerMinute: 120}, 1000, 500 * time.Millisecond},
		"token limit":               {Limits{TokensPerMinute: 6000}, 1000, 10 * time.Second},
		"request limit is stricter": {Limits{RequestsPerMinute: 2, TokensPerMinute: 6000}, 1000, 30 * time.Second},
		"token limit is stricter":   {Limits{RequestsPerMinute: 120, TokensPerMinute: 6000}, 200, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := new(Limiter)
				assert.Zero(t, measureDelay(t, l, test.limits, test.tokenCount))
				for range 3 {
					assert.Equal(t, test.expectedInterval, measureDelay(t, l, test.limits, test.tokenCount))
				}
			})
		})
	}
}

func TestLimiter_CompensatesOnlyUpToMaxScheduleLag(t *testing.T) {
	for lag, expectedDelay := range map[time.Duration]time.Duration{
		maxScheduleLag:     time.Second - maxScheduleLag,
		maxScheduleLag + 1: time.Second,
		time.Hour:          time.Second, // an idle period does not allow a burst
	} {
		synctest.Test(t, func(t *testing.T) {
			l, limits := new(Limiter), Limits{RequestsPerMinute: 60}
			reserveCall(t, l, limits, 0)
			time.Sleep(time.Second + lag)
			assert.Zero(t, measureDelay(t, l, limits, 0), lag)
			assert.Equal(t, expectedDelay, measureDelay(t, l, limits, 0), lag)
		})
	}
}

func TestLimiter_AdmitsCallsInFIFOOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, admittedIndexes := new(Limiter), make(chan int, 20)
		var expected, actual []int
		for i := range cap(admittedIndexes) {
			expected = append(expected, i)
			go func() {
				_, err := l.Wait(t.Context(), Limits{TokensPerMinute: 6000}, 1000-40*i) // a call with fewer tokens must not be admitted earlier
				assert.NoError(t, err)
				admittedIndexes <- i
			}()
			synctest.Sleep(time.Millisecond)
		}
		for range expected {
			actual = append(actual, <-admittedIndexes)
		}
		assert.Equal(t, expected, actual)
	})
}

func TestLimiter_CanceledWaiterConsumesNoCapacity(t *testing.T) {
	for name, canceledIndex := range map[string]int{"first in the queue": 0, "behind another waiter": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, limits, start := new(Limiter), Limits{RequestsPerMinute: 6}, time.Now()
				reserveCall(t, l, limits, 0)
				canceledCtx, cancel := context.WithCancel(t.Context())
				var wg sync.WaitGroup
				var returnTimes [3]time.Duration
				for i := range returnTimes {
					ctx, expectedErr := t.Context(), error(nil)
					if i == canceledIndex {
						ctx, expectedErr = canceledCtx, context.Canceled
					}
					wg.Go(func() {
						_, err := l.Wait(ctx, limits, 0)
						assert.ErrorIs(t, err, expectedErr)
						returnTimes[i] = time.Since(start)
					})
					synctest.Wait()
				}
				time.Sleep(1500 * time.Millisecond)
				cancel()
				wg.Wait()
				assert.Equal(t, 1500*time.Millisecond, returnTimes[canceledIndex])
				assert.Equal(t, 10*time.Second, returnTimes[1-canceledIndex])
				assert.Equal(t, 20*time.Second, returnTimes[2])
			})
		})
	}
}

func TestReservation_CorrectsTokenEstimate(t *testing.T) {
	for name, test := range map[string]struct {
		recordResult  func(Reservation)
		expectedDelay time.Duration
	}{
		"fewer tokens than estimated": {func(r Reservation) { r.RecordSuccess(200) }, 2 * time.Second},
		"more tokens than estimated":  {func(r Reservation) { r.RecordSuccess(3000) }, 30 * time.Second},
		"usage not reported":          {func(r Reservation) { r.RecordSuccess(0) }, 10 * time.Second},
		"refund":                      {Reservation.Refund, 0},
		"rejection":                   {func(r Reservation) { r.RecordRejection(0) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, limits := new(Limiter), Limits{TokensPerMinute: 6000}
				reservation, _ := reserveCall(t, l, limits, 1000)
				test.recordResult(reservation)
				assert.Equal(t, test.expectedDelay, measureDelay(t, l, limits, 1000))
			})
		})
	}
}

func TestReservation_RefundShortensPendingWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, limits := new(Limiter), Limits{TokensPerMinute: 6000}
		reservation, _ := reserveCall(t, l, limits, 6000)
		time.AfterFunc(2500*time.Millisecond, reservation.Refund)
		assert.Equal(t, 3*time.Second, measureDelay(t, l, limits, 1))
	})
}

func TestReservation_RefundDoesNotReleaseRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, limits := new(Limiter), Limits{RequestsPerMinute: 60, TokensPerMinute: 6000}
		reservation, _ := reserveCall(t, l, limits, 1000)
		reservation.Refund()
		assert.Equal(t, time.Second, measureDelay(t, l, limits, 1000))
	})
}

func TestReservation_RecordRejectionReportsRecentSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		assert.False(t, rejectNextCall(t, l, 0), "no call has succeeded")
		reservation, _ := reserveCall(t, l, Limits{}, 0)
		reservation.RecordSuccess(0)
		time.Sleep(inactivityTimeout - time.Second)
		assert.True(t, rejectNextCall(t, l, 0))
		time.Sleep(time.Second)
		assert.False(t, rejectNextCall(t, l, 0), "the last success is inactivityTimeout old")
	})
}

func TestLimiter_IsIdleAfterInactivityTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, limits := new(Limiter), Limits{TokensPerMinute: 1000}
		reservation, _ := reserveCall(t, l, limits, 1)
		time.Sleep(inactivityTimeout)
		assert.False(t, l.IsIdle())
		time.Sleep(time.Nanosecond)
		assert.True(t, l.IsIdle())

		reservation.RecordSuccess(5000) // 5,000 tokens take 5 minutes at 1,000 tokens per minute
		assert.False(t, l.IsIdle(), "the used tokens still delay the next call")
		time.Sleep(5*time.Minute - inactivityTimeout)
		assert.True(t, l.IsIdle())
	})
}
