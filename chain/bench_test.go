package chain_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/store"
)

func newTenStepPipeline() chain.Chain[int, int] {
	step := chain.Func("step", func(_ context.Context, n int) (int, error) { return n, nil })
	return chain.Pipe4(chain.Pipe4(step, step, step, step), chain.Pipe4(step, step, step, step), step, step)
}

func TestPipe_DoesNotAllocate(t *testing.T) {
	c, ctx := newTenStepPipeline(), t.Context()
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = c.Invoke(ctx, 1) }))
}

func BenchmarkTenSteps(b *testing.B) {
	b.ReportAllocs()
	for c := newTenStepPipeline(); b.Loop(); {
		_, _ = c.Invoke(context.Background(), 1)
	}
}

// BenchmarkOverhead measures each combinator around a no-op step, and a model
// step whose response comes from the cache or the journal.
func BenchmarkOverhead(b *testing.B) {
	identityStep := chain.Func("idle", func(_ context.Context, in string) (string, error) { return in, nil })
	inputs := slices.Repeat([]string{"go"}, 100)
	s, model := store.Memory(1<<20), newSamplingModel()
	part := chain.Into(identityStep, func(out *string, v string) { *out = v })
	mapStep, uncachedStep := chain.Map(identityStep), newModelStep(model)
	for name, c := range map[string]chain.Chain[string, string]{
		"Parallel": chain.Parallel(part, part), "Route": chain.Route(identityStep, map[string]chain.Chain[string, string]{"go": identityStep}),
		"Loop": chain.Loop(identityStep, func(string) bool { return true }, 1), "Retry": chain.Retry(identityStep, 2), "Fallback": chain.Fallback(identityStep, identityStep),
		"Timeout": chain.Timeout(identityStep, time.Hour), "Hedge": chain.Hedge(identityStep, time.Hour), "cache": newModelStep(model.With(llms.WithCache(s))),
		"Map of 100": externalChain[string, string](func(ctx context.Context, _ string) (string, error) {
			_, err := mapStep.Invoke(ctx, inputs)
			return "", err
		}),
		"Resume": externalChain[string, string](func(ctx context.Context, in string) (string, error) {
			return uncachedStep.Invoke(chain.Resume(ctx, s, "run"), in)
		}),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := c.Invoke(context.Background(), "go"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// newLoopbackModel returns a model served by a loopback HTTP server, which writes
// the chunks that script returns for the prompt and sleeps for delay before each.
func newLoopbackModel(b *testing.B, script func(prompt string) (chunks []string, delay time.Duration)) llms.LLM {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Messages []struct{ Content string }
			Stream   bool
		}
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
			return
		}
		chunks, delay := script(req.Messages[0].Content)
		if req.Stream {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		for _, chunk := range chunks {
			if sleep(r.Context(), delay) != nil {
				return
			}
			if req.Stream {
				fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", chunk)
				w.(http.Flusher).Flush()
			}
		}
		if req.Stream {
			fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
			return
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}]}`, strings.Join(chunks, ""))
	}))
	b.Cleanup(server.Close)
	return openai.New("loopback", llms.WithBaseURL(server.URL))
}

// BenchmarkEach generates a list of 8 items and makes one call per item, with
// concurrency 2, at 100 tokens per second. Each phase takes 320 ms.
func BenchmarkEach(b *testing.B) {
	model := newLoopbackModel(b, func(prompt string) ([]string, time.Duration) {
		if !strings.HasPrefix(prompt, "Plan") {
			return slices.Repeat([]string{"word "}, 8), 10 * time.Millisecond
		}
		chunks := slices.Repeat([]string{`,{"`, `name":`, ` "a task`, `"}`}, 8)
		chunks[0], chunks[31] = `[{"`, `"}]`
		return chunks, 10 * time.Millisecond
	})
	planStep := chain.New(questionPrompt, model, outputparser.Structured(outputparser.For[[]Task]()))
	itemStep := chain.Pipe(chain.Func("name", func(_ context.Context, t Task) (string, error) { return t.Name, nil }), newModelStep(model))
	var elapsed [2]time.Duration
	for b.Loop() {
		for i, c := range []chain.Chain[string, []string]{chain.Each(planStep, itemStep, chain.Concurrency(2)), chain.Pipe(planStep, chain.Map(itemStep, chain.Concurrency(2)))} {
			start := time.Now()
			_, err := c.Invoke(b.Context(), "Plan.")
			require.NoError(b, err)
			elapsed[i] += time.Since(start)
		}
	}
	b.ReportMetric(elapsed[0].Seconds()/elapsed[1].Seconds(), "each/map")
}

// BenchmarkHedge makes 2,000 calls of 50 ms, of which 5% take ten times as long,
// and hedges them after 75 ms.
func BenchmarkHedge(b *testing.B) {
	var callCount atomic.Int64
	c := newModelStep(newLoopbackModel(b, func(string) ([]string, time.Duration) {
		delay := 10 * time.Millisecond
		if callCount.Add(1); rand.IntN(20) == 0 {
			delay *= 10
		}
		return slices.Repeat([]string{"word "}, 5), delay
	}))
	measureLatency := func(c chain.Chain[string, string]) (p99, totalCallCount float64) {
		callCount.Store(0)
		latencies, err := chain.Map(chain.Func("time", func(ctx context.Context, in string) (float64, error) {
			start := time.Now()
			_, err := c.Invoke(ctx, in)
			return time.Since(start).Seconds(), err
		}), chain.Concurrency(32)).Invoke(b.Context(), slices.Repeat([]string{"Go."}, 2000))
		require.NoError(b, err)
		slices.Sort(latencies)
		return latencies[len(latencies)*99/100], float64(callCount.Load())
	}
	for b.Loop() {
		baselineP99, baselineCallCount := measureLatency(c)
		hedgedP99, hedgedCallCount := measureLatency(chain.Hedge(c, 75*time.Millisecond))
		b.ReportMetric(hedgedP99/baselineP99, "p99-ratio")
		b.ReportMetric(hedgedCallCount/baselineCallCount, "calls-ratio")
	}
}
