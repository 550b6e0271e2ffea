package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
)

// startEchoServer starts a server that responds with the prompt followed by "+", and returns its
// URL. If acceptRequest returns false, acceptRequest must write the response instead.
func startEchoServer(t testing.TB, acceptRequest func(w http.ResponseWriter, prompt string) bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Messages []struct{ Content string } }
		if json.NewDecoder(r.Body).Decode(&req) == nil && acceptRequest(w, req.Messages[0].Content) {
			fmt.Fprintf(w, `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}]}`, req.Messages[0].Content+"+")
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// runEchoBatch runs itemCount items, at most concurrency at once, through a pipeline of stepCount
// calls to the echo server at url, and checks every result.
func runEchoBatch(ctx context.Context, t testing.TB, url string, itemCount, stepCount, concurrency int) {
	step := chain.New(prompt.Must[string]("{text}"), openai.New("echo", llms.WithBaseURL(url)), outputparser.Text())
	c, suffix := step, "+"
	for range stepCount - 1 {
		c, suffix = chain.Pipe(c, step), suffix+"+"
	}
	items := func(yield func(string) bool) {
		for i := 0; i < itemCount && yield(fmt.Sprint(i)); {
			i++
		}
	}
	resultCount := 0
	for r := range chain.Batch(ctx, c, items, chain.Concurrency(concurrency)) {
		require.NoError(t, r.Err)
		require.Equal(t, fmt.Sprint(resultCount, suffix), r.Out)
		resultCount++
	}
	require.Equal(t, itemCount, resultCount)
}

func TestBatch_RepeatsOnlyInFlightCallsWhenProcessIsKilled(t *testing.T) {
	const itemCount, stepCount, concurrency, killCount = 150, 3, 4, 20
	if url := os.Getenv("CATENA_ECHO_URL"); url != "" { // CATENA_ECHO_URL is set only in the subprocess
		runEchoBatch(chain.Resume(t.Context(), store.Dir(os.Getenv("CATENA_ECHO_DIR")), "job"), t, url, itemCount, stepCount, concurrency)
		return
	}
	var mu sync.Mutex
	requestCounts := map[string]int{}
	var onCall func()
	url := startEchoServer(t, func(_ http.ResponseWriter, prompt string) bool {
		mu.Lock()
		defer mu.Unlock()
		if requestCounts[prompt+"+"] > 0 {
			t.Errorf("prompt %q was repeated after the next step had received its response", prompt)
		}
		requestCounts[prompt]++
		onCall()
		return true
	})
	countRepeats := func() (repeatCount int) {
		for _, count := range requestCounts {
			repeatCount += count - 1
		}
		return repeatCount
	}
	random, directory := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for runIndex := range killCount + 1 {
		ctx, kill := context.WithCancel(t.Context())
		callsUntilKill, delay := 1+random.IntN(itemCount*stepCount/killCount), time.Duration(random.IntN(1000))*time.Microsecond
		mu.Lock()
		onCall = func() {
			if callsUntilKill--; callsUntilKill == 0 && runIndex < killCount {
				time.AfterFunc(delay, kill)
			}
		}
		mu.Unlock()
		subprocess := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		subprocess.Env = append(os.Environ(), "CATENA_ECHO_URL="+url, "CATENA_ECHO_DIR="+directory)
		out, err := subprocess.CombinedOutput()
		if kill(); runIndex == killCount {
			require.NoError(t, err, string(out))
		} else {
			require.Error(t, err, "the subprocess exited before it was killed")
			require.NotContains(t, string(out), "FAIL")
		}
		mu.Lock()
		require.LessOrEqual(t, countRepeats(), runIndex*concurrency, "after run %d", runIndex)
		mu.Unlock()
	}
	require.Len(t, requestCounts, itemCount*stepCount)
	t.Logf("%d of %d calls were repeated", countRepeats(), itemCount*stepCount)
}

// BenchmarkThrottledBatch runs 5,000 items at concurrency 64, with no configured
// rate limit, against a server that allows 200 requests per second.
func BenchmarkThrottledBatch(b *testing.B) {
	newWindowLimiter := func() func() bool {
		var mu sync.Mutex
		requestCounts := map[int64]int{}
		return func() bool {
			mu.Lock()
			defer mu.Unlock()
			requestCounts[time.Now().Unix()]++
			return requestCounts[time.Now().Unix()] <= 200
		}
	}
	for _, retryAfter := range []string{"", "1"} {
		for name, allowRequest := range map[string]func() bool{"bucket": rate.NewLimiter(200, 20).Allow, "window": newWindowLimiter()} {
			b.Run(name+"/retry-after="+retryAfter, func(b *testing.B) {
				var requestCount, rejectedCount atomic.Int64
				url := startEchoServer(b, func(w http.ResponseWriter, _ string) bool {
					if requestCount.Add(1); allowRequest() {
						return true
					}
					rejectedCount.Add(1)
					w.Header().Set("Retry-After", retryAfter)
					http.Error(w, `{"error":{"message":"Slow down.","code":"rate_limit_exceeded"}}`, http.StatusTooManyRequests)
					return false
				})
				for b.Loop() {
					runEchoBatch(b.Context(), b, url, 5000, 1, 64)
				}
				b.ReportMetric(100*float64(b.N)*5000/200/b.Elapsed().Seconds(), "%-of-rate")
				b.ReportMetric(100*float64(rejectedCount.Load())/float64(requestCount.Load()), "%-rejected")
			})
		}
	}
}
