package work

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// PortVariable names the environment variable that holds the server's port.
const PortVariable = "BENCH_PORT"

// The server's model names and response sizes.
const (
	FastModel      = "quick" // responds immediately
	SlowModel      = "slow"  // responds after 5 ms, so that calls overlap
	StreamingModel = "long"  // used for streaming requests

	ResponseBytes = 1e3
	StreamBytes   = 4e3
)

// Question is the prompt that a [Client] sends.
const Question = "Review this change, and say whether it can be merged."

// A Client requests text from the server through one library.
type Client struct {
	Call   func() (string, error)
	Stream func(emit func(text string)) error
}

// A ClientFactory returns a library's client for model at the base URL url. A peer
// library uses pool as its HTTP client, or its default client if pool is nil.
type ClientFactory func(url, model string, pool *http.Client) Client

// NewPooledClient returns an HTTP client that retains up to 1,024 idle connections per host.
func NewPooledClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
}

// MeasureHTTP benchmarks the clients that newClient returns against the driver's server.
func MeasureHTTP(b *testing.B, newClient ClientFactory) {
	port := os.Getenv(PortVariable)
	if port == "" {
		b.Skip("requires the driver's server: use go run . in bench")
	}
	url := "http://127.0.0.1:" + port + "/v1"

	b.Run("Call", func(b *testing.B) {
		client := newClient(url, FastModel, NewPooledClient())
		requireEqual(b, Must(client.Call()), GenerateText(ResponseBytes))
		reportCPU(b, "cpu-ns/call", 1, func() { Must(client.Call()) })
	})

	b.Run("Chunk", func(b *testing.B) {
		client, expected := newClient(url, StreamingModel, NewPooledClient()), GenerateText(StreamBytes)
		stream := func(emit func(string)) { Must(0, client.Stream(emit)) }
		var actual []string
		stream(func(text string) {
			if text != "" {
				actual = append(actual, text)
			}
		})
		requireEqual(b, strings.Join(actual, ""), expected)
		requireEqual(b, len(actual), len(SplitChunks(expected)))
		reportCPU(b, "cpu-ns/chunk", len(actual), func() { stream(func(string) {}) })
	})

	// The server counts the connections, and the driver reports the count.
	b.Run("Connections", func(b *testing.B) {
		client, expected := newClient(url, SlowModel, nil), GenerateText(ResponseBytes)
		for b.Loop() {
			runConcurrently(256, func() {
				for range 40 {
					if actual := Must(client.Call()); actual != expected {
						panic(fmt.Sprintf("response is %q, expected %q", actual, expected))
					}
				}
			})
		}
	})
}

// reportCPU runs op b.N times, and reports the process's CPU time per op, divided by unitsPerOp, as
// the metric unit. op runs on callerCount goroutines, because with a single goroutine, the CPU time
// of waking and parking threads would dominate the result.
func reportCPU(b *testing.B, unit string, unitsPerOp int, op func()) {
	const callerCount = 8
	runConcurrently(callerCount, op) // opens the connections
	b.ReportAllocs()
	b.ResetTimer()
	var startedCount atomic.Int64
	startCPUTime := getCPUTime()
	runConcurrently(callerCount, func() {
		for startedCount.Add(1) <= int64(b.N) {
			op()
		}
	})
	b.ReportMetric(float64(getCPUTime()-startCPUTime)/float64(b.N*unitsPerOp), unit)
	b.ReportMetric(0, "ns/op") // wall time would include the server's work
}

func runConcurrently(goroutineCount int, f func()) {
	var wg sync.WaitGroup
	for range goroutineCount {
		wg.Go(f)
	}
	wg.Wait()
}

func getCPUTime() time.Duration {
	var u syscall.Rusage
	Must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
