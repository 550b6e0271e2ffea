package openai_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/stream"
)

const (
	chunkCount   = 1000
	commonFields = `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","created":1783960614,"model":"gpt-6-luna","service_tier":"default","system_fingerprint":null,`
	usageField   = `"usage":{"prompt_tokens":20,"completion_tokens":250,"total_tokens":270,"prompt_tokens_details":{"cached_tokens":0},"completion_tokens_details":{"reasoning_tokens":0}}}`
)

var (
	promptText = strings.Repeat("Name a dessert. ", 16)
	unaryBody  = []byte(commonFields + `"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"` +
		strings.Repeat("Take two eggs. ", 68) + `","refusal":null},"finish_reason":"stop"}],` + usageField)
	streamBody = []byte(strings.Repeat("data: "+commonFields+`"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"Take"},"finish_reason":null}],"usage":null}`+"\n\n", chunkCount) +
		"data: " + commonFields + `"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],` + usageField + "\n\ndata: [DONE]\n\n")
)

// compareWithSDK calls runBenchmark with a go-openai client that has up to 1,024 idle connections, and with a Catena
// model. Calls are streaming if streamed is true. The in-process server delays each response by latency, and
// connectionCount counts the connections that it accepts.
func compareWithSDK(b *testing.B, streamed bool, latency time.Duration, runBenchmark func(b *testing.B, call func() error, connectionCount *atomic.Int64)) {
	for _, clientName := range []string{"go-openai", "catena"} {
		b.Run(clientName, func(b *testing.B) {
			var connectionCount atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(latency)
				if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(`"stream":true`)) {
					_, _ = w.Write(streamBody)
				} else {
					_, _ = w.Write(unaryBody)
				}
			}))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					connectionCount.Add(1)
				}
			}
			server.Start()
			defer server.Close()
			call := newCatenaCall(b.Context(), server.URL, streamed)
			if clientName == "go-openai" {
				call = newSDKCall(b.Context(), server.URL, streamed)
			}
			b.ReportAllocs()
			runBenchmark(b, call, &connectionCount)
		})
	}
}

func newCatenaCall(ctx context.Context, url string, streamed bool) func() error {
	model := openai.New(modelName, llms.WithBaseURL(url), llms.WithAPIKey("key"))
	var sink stream.Sink[*llms.Response]
	if streamed {
		sink = func(*stream.Event[*llms.Response]) error { return nil }
	}
	return func() error {
		_, err := stream.Invoke(ctx, model, llms.Prompt(promptText), sink)
		return err
	}
}

func newSDKCall(ctx context.Context, url string, streamed bool) func() error {
	config := sdk.DefaultConfig("key")
	config.BaseURL, config.HTTPClient = url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	client := sdk.NewClientWithConfig(config)
	return func() error {
		req := sdk.ChatCompletionRequest{Model: modelName, Messages: []sdk.ChatCompletionMessage{{Role: "user", Content: promptText}}}
		if !streamed {
			_, err := client.CreateChatCompletion(ctx, req)
			return err
		}
		stream, err := client.CreateChatCompletionStream(ctx, req)
		if err != nil {
			return err
		}
		defer stream.Close()
		for err == nil {
			_, err = stream.Recv()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

func runSequentially(b *testing.B, call func() error, _ *atomic.Int64) {
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

// With -cpu 1, BenchmarkCall and BenchmarkStream measure CPU time, including the server's.
func BenchmarkCall(b *testing.B) { compareWithSDK(b, false, 0, runSequentially) }

func BenchmarkStream(b *testing.B) {
	compareWithSDK(b, true, 0, func(b *testing.B, call func() error, connectionCount *atomic.Int64) {
		runSequentially(b, call, connectionCount)
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*chunkCount), "ns/chunk")
	})
}

// BenchmarkConnections makes 10,240 calls from 256 goroutines and expects -benchtime 1x.
// If latency is less than the dial time, the client opens more than 256 connections.
func BenchmarkConnections(b *testing.B) {
	for _, latency := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(latency.String(), func(b *testing.B) { compareWithSDK(b, false, latency, runConcurrently) })
	}
}

func runConcurrently(b *testing.B, call func() error, connectionCount *atomic.Int64) {
	for b.Loop() {
		var callerGroup sync.WaitGroup
		for range 256 {
			callerGroup.Go(func() {
				for range 40 {
					if err := call(); err != nil {
						b.Error(err)
					}
				}
			})
		}
		callerGroup.Wait()
	}
	b.ReportMetric(float64(connectionCount.Load()), "conns")
}
