package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/servertest"
	"github.com/catena/catena/llms"
)

// startFakeOpenAI starts a server and returns its call counter. The server marks a
// ticket urgent if the ticket text contains "!". getStatus, if not nil, sets each HTTP status.
func startFakeOpenAI(t *testing.T, getStatus func(callNumber int64) int) *atomic.Int64 {
	var callCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Messages []struct{ Content string } }
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&req)) {
			return
		}
		if callNumber := callCount.Add(1); getStatus != nil {
			w.WriteHeader(getStatus(callNumber))
		}
		response := fmt.Sprintf(`{"topic": "other", "urgent": %t}`, strings.Contains(req.Messages[len(req.Messages)-1].Content, "!"))
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}`, response)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "test")
	return &callCount
}

func newOptions(t *testing.T, file string) options {
	return options{modelSpec: "openai:gpt-6-luna", storeLocation: t.TempDir(), concurrency: 1, files: []string{file}}
}

func writeTempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "in.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func runAndCapture(ctx context.Context, o options) (out, stderr string, err error) {
	var stdoutBuffer, stderrBuffer strings.Builder
	err = run(ctx, o, &stdoutBuffer, &stderrBuffer)
	return stdoutBuffer.String(), stderrBuffer.String(), err
}

const expectedOutput = `{"line":1,"id":1001,"triage":{"topic":"other","urgent":false}}
{"line":2,"id":1002,"triage":{"topic":"other","urgent":false}}
{"line":3,"id":1003,"triage":{"topic":"other","urgent":true}}
{"line":4,"id":1004,"triage":{"topic":"other","urgent":false}}
`

func TestRun_ResumesAfterInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	callCount := startFakeOpenAI(t, func(callNumber int64) int {
		if callNumber == 3 {
			interrupt()
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	o := newOptions(t, "tickets.jsonl")
	out, _, err := runAndCapture(ctx, o)
	assert.ErrorIs(t, err, chain.ErrStopped)
	assert.Equal(t, 2, strings.Count(out, "\n"))

	out, stderr, err := runAndCapture(t.Context(), o)
	require.NoError(t, err)
	assert.Equal(t, expectedOutput, out)
	assert.Contains(t, stderr, "4/4 done, 0 failed, 20 tokens")
	assert.EqualValues(t, 5, callCount.Load())

	sampleTickets, err := os.ReadFile("tickets.jsonl")
	require.NoError(t, err)
	o.files[0] = writeTempFile(t, `{"text": "A new first line"}`+"\n"+string(sampleTickets))
	_, _, err = runAndCapture(t.Context(), o)
	require.NoError(t, err)
	assert.EqualValues(t, 6, callCount.Load())
}

func TestRun_ReportsInvalidLinesAndContinues(t *testing.T) {
	startFakeOpenAI(t, nil)
	file := writeTempFile(t, "\uFEFF"+`{"id": 12345678901234567890123, "text": "Help!"}`+"\r\n\r\n{oops\r\n"+`{"id": "a"}`+"\r\n{\"text\": \"caf\xe9\"}\r\n"+`{"Text": "Thanks"}`)
	out, stderr, err := runAndCapture(t.Context(), newOptions(t, file))
	assert.ErrorContains(t, err, "3 of the lines failed")
	rows := strings.Split(out, "\n")
	require.Len(t, rows, 6)
	assert.Equal(t, `{"line":1,"id":12345678901234567890123,"triage":{"topic":"other","urgent":true}}`, rows[0])
	assert.Equal(t, `{"line":4,"id":"a","error":"\"text\" is missing or empty"}`, rows[2])
	assert.Equal(t, `{"line":6,"triage":{"topic":"other","urgent":false}}`, rows[4])
	assert.Contains(t, stderr, file+":3: expected one JSON object")
	assert.Regexp(t, `:5: .*invalid UTF-8`, stderr)
}

func TestRun_StopsOnAuthError(t *testing.T) {
	callCount := startFakeOpenAI(t, func(int64) int { return http.StatusUnauthorized })
	out, _, err := runAndCapture(t.Context(), newOptions(t, "tickets.jsonl"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.Empty(t, out)
	assert.EqualValues(t, 1, callCount.Load())
}

func TestRun_RejectsInvalidOptions(t *testing.T) {
	callCount := startFakeOpenAI(t, nil)
	for expected, modifyOptions := range map[string]func(*options){
		"name one file": func(o *options) { o.files = nil },
		"missing.jsonl": func(o *options) { o.files[0] = "missing.jsonl" },
		":2: the line is": func(o *options) {
			o.files[0] = writeTempFile(t, `{"text": "a"}`+"\n"+strings.Repeat("x", maxLineBytes+1))
		},
		"has no tickets":    func(o *options) { o.files[0] = writeTempFile(t, "\r\n") },
		"at least 1":        func(o *options) { o.concurrency = 0 },
		"needs -temporal":   func(o *options) { o.isWorker = true },
		"unknown model":     func(o *options) { o.modelSpec = "gpt" },
		"-store must be a ": func(o *options) { o.storeLocation = "s3://bucket" },
	} {
		o := newOptions(t, "tickets.jsonl")
		modifyOptions(&o)
		_, _, err := runAndCapture(t.Context(), o)
		assert.ErrorContains(t, err, expected)
	}
	assert.Zero(t, callCount.Load())
}

func TestRun_ClassifiesTicketsOnTemporalWorkers(t *testing.T) {
	callCount := startFakeOpenAI(t, nil)
	o := newOptions(t, "tickets.jsonl")
	o.temporalAddress, o.concurrency = servertest.StartTemporal(t), 4
	workerOptions := o
	workerOptions.isWorker, workerOptions.files, workerOptions.storeLocation = true, nil, "redis://"+servertest.StartRedis(t)

	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		defer stop()
		assert.NoError(t, run(ctx, workerOptions, io.Discard, io.Discard))
	})
	for _, expectedUsage := range []string{" 40 tokens", " 0 tokens"} {
		out, stderr, err := runAndCapture(ctx, o)
		require.NoError(t, err)
		assert.Equal(t, expectedOutput, out)
		assert.Contains(t, stderr, expectedUsage)
		assert.EqualValues(t, 4, callCount.Load())
	}
}
