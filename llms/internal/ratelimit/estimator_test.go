package ratelimit

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// rejectNextCall reserves a call on l and returns the result of RecordRejection(retryAfter).
func rejectNextCall(t *testing.T, l *Limiter, retryAfter time.Duration) bool {
	t.Helper()
	reservation, _ := reserveCall(t, l, Limits{}, 0)
	return reservation.RecordRejection(retryAfter)
}

// simulateServer sends calls through l for duration, at most 1,000 per second, to a
// server with a token bucket of serverRate calls per second and a burst of 20. It
// returns the accepted calls per second and the fraction of calls that were rejected.
func simulateServer(t *testing.T, l *Limiter, serverRate float64, duration time.Duration) (acceptedRate, rejectedFraction float64) {
	const burstSize = 20
	availableTokenCount, lastRefillTime := float64(burstSize), time.Now()
	var acceptedCount, rejectedCount float64
	for start := time.Now(); time.Since(start) < duration; time.Sleep(time.Millisecond) {
		reservation, _ := reserveCall(t, l, Limits{}, 0)
		availableTokenCount, lastRefillTime = min(burstSize, availableTokenCount+time.Since(lastRefillTime).Seconds()*serverRate), time.Now()
		if availableTokenCount < 1 {
			rejectedCount++
			reservation.RecordRejection(0)
			continue
		}
		availableTokenCount--
		acceptedCount++
		reservation.RecordSuccess(0)
	}
	return acceptedCount / duration.Seconds(), rejectedCount / (acceptedCount + rejectedCount)
}

func TestEstimator_ConvergesToServerRate(t *testing.T) {
	for _, serverRate := range []float64{2, 20, 200} {
		t.Run(fmt.Sprint(serverRate, " per second"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				acceptedRate, rejectedFraction := simulateServer(t, new(Limiter), serverRate, time.Duration(3000/serverRate)*time.Second)
				assert.Greater(t, acceptedRate, 0.9*serverRate)
				assert.Less(t, rejectedFraction, 0.1)
			})
		})
	}
}

func TestEstimator_AdaptsToLoweredLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		simulateServer(t, l, 200, 10*time.Second)
		simulateServer(t, l, 20, 20*time.Second) // includes a probe at 2*peakRate, which exceeds the new limit of 20 calls per second
		acceptedRate, rejectedFraction := simulateServer(t, l, 20, 2*time.Minute)
		assert.Greater(t, acceptedRate, 18.0)
		assert.Less(t, rejectedFraction, 0.1)
	})
}

func TestEstimator_RemovesLimitWhenRejectionsStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		simulateServer(t, l, 20, time.Minute)
		simulateServer(t, l, 1e6, 15*time.Second)
		for range 1000 {
			assert.Zero(t, measureDelay(t, l, Limits{}, 0))
		}
	})
}

func TestEstimator_RetainsLimitWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		simulateServer(t, l, 20, time.Minute)
		rejectNextCall(t, l, 0)
		time.Sleep(30 * time.Second)
		reserveCall(t, l, Limits{}, 0)
		assert.Greater(t, measureDelay(t, l, Limits{}, 0), time.Second/40)
	})
}

func TestEstimator_AdjustsOnceForConcurrentRejections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		reservations := make([]Reservation, 10)
		for i := range reservations {
			reservations[i], _ = reserveCall(t, l, Limits{}, 0)
		}
		for _, reservation := range reservations {
			reservation.RecordRejection(0)
		}
		assert.Zero(t, measureDelay(t, l, Limits{}, 0))
		assert.Equal(t, time.Second/minSampleSize, measureDelay(t, l, Limits{}, 0))
	})
}

func TestEstimator_AppliesRetryAfterToAllCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		rejectNextCall(t, l, 0)
		rejectNextCall(t, l, 2500*time.Millisecond)
		assert.Equal(t, 2500*time.Millisecond, measureDelay(t, l, Limits{}, 0))

		// An integer-second retryAfter applies only after more than 4 consecutive rejections spanning over 1 s.
		l = new(Limiter)
		rejectNextCall(t, l, 0)
		rejectNextCall(t, l, 30*time.Second)
		reservation, delay := reserveCall(t, l, Limits{}, 0)
		assert.Less(t, delay, time.Second)
		reservation.RecordRejection(0)
		time.Sleep(2 * time.Second)
		for range 3 {
			rejectNextCall(t, l, 30*time.Second)
		}
		assert.Equal(t, 30*time.Second, measureDelay(t, l, Limits{}, 0))
	})
}

func TestEstimator_ClampsBaseRateToMinRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Limiter)
		for range 100 {
			rejectNextCall(t, l, 0)
		}
		assert.InDelta(t, minRate, l.estimator.baseRate, 1e-9)
		assert.LessOrEqual(t, measureDelay(t, l, Limits{}, 0), time.Minute)
	})
}

func TestCallCounter_MeasuresRecentRate(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var counter callCounter
	for i := range 100 {
		counter.add(start.Add(time.Duration(i)*100*time.Millisecond), 5)
	}
	assert.InDelta(t, 50, counter.measureRate(start.Add(10*time.Second)), 1e-9)
	assert.InDelta(t, 20/10.4, counter.measureRate(start.Add(20*time.Second)), 1e-9, "the window extends to minSampleSize calls")
	assert.Zero(t, counter.measureRate(start.Add(70*time.Second)), "calls expire after a minute")

	counter.add(start, -1)
	assert.Zero(t, counter.measureRate(start.Add(70*time.Second)), "a correction to an expired bucket is ignored")
}
