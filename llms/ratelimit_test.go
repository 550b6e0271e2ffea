package llms_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

// A serverLimiter returns 0 if it admits a request at time now, and otherwise the
// delay until a request would be admitted.
type serverLimiter func(now time.Duration) time.Duration

func newTokenBucket(requestsPerSecond, burst float64) serverLimiter {
	tokenCount, lastRefill := burst, time.Duration(0)
	return func(now time.Duration) time.Duration {
		if tokenCount, lastRefill = min(burst, tokenCount+(now-lastRefill).Seconds()*requestsPerSecond), now; tokenCount < 1 {
			return time.Duration((1-tokenCount)/requestsPerSecond*1e9) + 1
		}
		tokenCount--
		return 0
	}
}

func newFixedWindow(maxRequests int, window time.Duration) serverLimiter {
	requestCounts := map[time.Duration]int{}
	return func(now time.Duration) time.Duration {
		now += window / 3
		if requestCounts[now/window]++; requestCounts[now/window] > maxRequests {
			return window - now%window
		}
		return 0
	}
}

func newSlidingWindow(maxRequests int, window time.Duration) serverLimiter {
	var admissionTimes []time.Duration
	return func(now time.Duration) time.Duration {
		if n := len(admissionTimes) - maxRequests; n >= 0 && now-admissionTimes[n] < window {
			return window - (now - admissionTimes[n])
		}
		admissionTimes = append(admissionTimes, now)
		return 0
	}
}

// throttledProvider returns HTTP 429 for each request that its limiter rejects.
type throttledProvider struct {
	limiter      serverLimiter
	retryAfter   func(time.Duration) time.Duration
	latency      time.Duration
	outputTokens int
	start        time.Time

	mu                          sync.Mutex
	requestCount, rejectedCount int
}

func (p *throttledProvider) Generate(context.Context, *llms.Request, func(llms.Delta) error) (*llms.Response, error) {
	time.Sleep(time.Millisecond)
	p.mu.Lock()
	p.requestCount++
	delay := p.limiter(time.Since(p.start))
	if delay > 0 {
		p.rejectedCount++
	}
	p.mu.Unlock()
	if delay > 0 {
		err := llms.NewAPIError(http.StatusTooManyRequests, nil, "", "slow down")
		err.RetryAfter = p.retryAfter(delay)
		return nil, err
	}
	time.Sleep(p.latency)
	resp := llmtest.Text("ok")
	resp.Usage.Output = p.outputTokens
	return resp, nil
}

// runCalls makes n calls to m from concurrency goroutines and returns the elapsed time.
func runCalls(t *testing.T, m llms.LLM, n, concurrency int) time.Duration {
	start := time.Now()
	var wg sync.WaitGroup
	var startedCount atomic.Int64
	for range concurrency {
		wg.Go(func() {
			for startedCount.Add(1) <= int64(n) {
				if _, err := m.Invoke(t.Context(), llms.Prompt("Go.")); !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

var retryAfterModes = map[string]func(time.Duration) time.Duration{
	"no header": func(time.Duration) time.Duration { return 0 },
	"exact":     func(d time.Duration) time.Duration { return d },
	"seconds":   func(d time.Duration) time.Duration { return min(d.Truncate(time.Second)+time.Second, time.Minute) },
}

func TestRateLimiter_AdaptsTo429(t *testing.T) {
	for name, c := range map[string]struct {
		newLimiter                                          func() serverLimiter
		requestsPerSecond, minUtilization, maxRejectionRate float64
	}{
		"bucket":         {func() serverLimiter { return newTokenBucket(200, 20) }, 200, 0.9, 0.1},
		"large burst":    {func() serverLimiter { return newTokenBucket(200, 200) }, 200, 0.9, 0.1},
		"fixed window":   {func() serverLimiter { return newFixedWindow(200, time.Second) }, 200, 0.9, 0.1},
		"sliding window": {func() serverLimiter { return newSlidingWindow(200, time.Second) }, 200, 0.9, 0.1},
		"one per second": {func() serverLimiter { return newTokenBucket(1, 3) }, 1, 0.9, 0.1},

		// The client estimates these limits less accurately, so the cases have a lower
		// minUtilization or a higher maxRejectionRate. Every call still succeeds.
		"small burst":       {func() serverLimiter { return newTokenBucket(200, 5) }, 200, 0.8, 0.1},
		"short window":      {func() serverLimiter { return newFixedWindow(20, time.Second/10) }, 200, 0.75, 0.1},
		"one-minute bucket": {func() serverLimiter { return newTokenBucket(5, 300) }, 5, 0.9, 0.25},
		"one-minute window": {func() serverLimiter { return newFixedWindow(300, time.Minute) }, 5, 0.6, 0.5},
	} {
		for mode, retryAfter := range retryAfterModes {
			for _, latency := range []time.Duration{0, 100 * time.Millisecond} {
				t.Run(fmt.Sprint(name, "/", mode, "/", latency), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						p := &throttledProvider{limiter: c.newLimiter(), retryAfter: retryAfter, latency: latency, start: time.Now()}
						elapsed := runCalls(t, llms.NewModel("m", p), 5000, 64)
						utilization, rejectionRate := 5000/elapsed.Seconds()/c.requestsPerSecond, float64(p.rejectedCount)/float64(p.requestCount)
						t.Logf("%.0f%% of the rate, %.1f%% rejected", 100*utilization, 100*rejectionRate)
						require.GreaterOrEqual(t, utilization, c.minUtilization)
						require.Less(t, rejectionRate, c.maxRejectionRate)
					})
				})
			}
		}
	}
}

func TestRateLimiter_MaintainsThroughputUnderRandomRejections(t *testing.T) {
	for _, rejectionRate := range []float64{0.02, 0.1, 0.3} {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			p := &throttledProvider{retryAfter: retryAfterModes["exact"], latency: time.Second, start: time.Now(), limiter: func(now time.Duration) time.Duration {
				if now > 2*time.Second && r.Float64() < rejectionRate {
					return time.Millisecond
				}
				return 0
			}}
			elapsed := runCalls(t, llms.NewModel("m", p), 5000, 64)
			t.Log(rejectionRate, elapsed)
			require.Less(t, elapsed, 3*5000/64*time.Second)
		})
	}
}

func TestRateLimiter_IgnoresRareRejectionsAtStartup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		p := &throttledProvider{retryAfter: retryAfterModes["exact"], limiter: func(time.Duration) time.Duration {
			if r.IntN(25) == 0 {
				return time.Millisecond
			}
			return 0
		}}
		m := llms.NewModel("m", p)
		runCalls(t, m, 1, 1)
		elapsed := runCalls(t, m, 1200, 8)
		t.Log(elapsed)
		require.Less(t, elapsed, 10*time.Second)
	})
}

func admitAll(time.Duration) time.Duration { return 0 }

func TestRateLimiter_EnforcesConfiguredLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := llms.NewModel("m", &throttledProvider{limiter: admitAll, outputTokens: 1000}, llms.WithRateLimit(60, 0))
		require.InDelta(t, 99, runCalls(t, m, 100, 10).Seconds(), 1)
		require.InDelta(t, 10, runCalls(t, m.With(llms.WithTemperature(1)), 10, 10).Seconds(), 1, "a copy shares the limit")
		require.InDelta(t, 0, runCalls(t, m.With(llms.WithAPIKey("another")), 1, 1).Seconds(), 0.1, "another API key has its own limit")

		tokenLimitedModel := llms.NewModel("m", &throttledProvider{limiter: admitAll, outputTokens: 1000}, llms.WithRateLimit(0, 30_000))
		require.InDelta(t, 198, runCalls(t, tokenLimitedModel, 100, 10).Seconds(), 4, "the estimate is corrected")

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := tokenLimitedModel.Invoke(ctx, llms.Prompt("Go."))
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestRateLimiter_FailsOnPersistent429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &throttledProvider{limiter: newFixedWindow(1, 24*time.Hour), retryAfter: retryAfterModes["no header"], start: time.Now()}
		m := llms.NewModel("m", p)
		runCalls(t, m, 1, 1)
		_, err := m.Invoke(t.Context(), llms.Prompt("Go."))
		require.ErrorIs(t, err, llms.ErrRateLimited)
		require.Less(t, time.Since(p.start), 5*time.Minute)
	})
}

func TestRateLimiter_RefundsTokensOfRejectedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
			if req.Settings.MaxTokens > 0 {
				return nil, &llms.APIError{Kind: llms.ErrContextLength}
			}
			return llmtest.Text("ok"), nil
		}).With(llms.WithRateLimit(0, 1000))
		_, err := m.With(llms.WithMaxTokens(1e6)).Invoke(t.Context(), llms.Prompt("Go."))
		require.ErrorIs(t, err, llms.ErrContextLength)
		require.Zero(t, runCalls(t, m, 1, 1))
	})
}
