package openai_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
)

func TestTransport_ReusesConnections(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		const callerCount = 256
		var barrier sync.WaitGroup
		var remoteAddrs sync.Map
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			remoteAddrs.Store(r.RemoteAddr, true)
			barrier.Done()
			barrier.Wait()
			body, _ := io.ReadAll(r.Body)
			if isStreamingRequest(r, body) {
				_, _ = io.WriteString(w, formatEvent(`"content":"ok"`, "stop")+"data: [DONE]\n\n")
			} else {
				_, _ = io.WriteString(w, formatCompletion(`"content":"ok"`, "stop"))
			}
		}))
		defer server.Close()
		for range 3 {
			barrier.Add(callerCount)
			var callerGroup sync.WaitGroup
			for range callerCount {
				callerGroup.Go(func() { // one model per caller, as in a multi-tenant service
					_, err := invoke(t, openai.New(modelName, llms.WithBaseURL(server.URL)), llms.Prompt("Hi"))
					assert.NoError(t, err)
				})
			}
			callerGroup.Wait()
		}
		connectionCount := 0
		for range remoteAddrs.Range {
			connectionCount++
		}
		assert.Less(t, connectionCount, 300)
	})
}

// infiniteBody is both a transport and its unbounded response body. bytesRead counts the bytes read.
type infiniteBody struct{ bytesRead int }

func (b *infiniteBody) Read(p []byte) (int, error) {
	b.bytesRead += len(p)
	return len(p), nil
}

func (b *infiniteBody) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusBadGateway, Body: io.NopCloser(b)}, nil
}

func TestTransport_LimitsErrorBodySize(t *testing.T) {
	var body infiniteBody
	model, _ := newTestModel(t, modelName)
	_, err := model.With(llms.WithHTTPClient(&http.Client{Transport: &body})).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "HTTP 502")
	assert.LessOrEqual(t, body.bytesRead, 1<<20)
}

func TestTransport_DoesNotPreallocateContentLength(t *testing.T) {
	model, _ := newTestModel(t, modelName, fakeapi.Response{Status: 200, Header: http.Header{"Content-Length": {"1000000000000000"}}, Body: "{"})
	_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
	require.ErrorIs(t, err, llms.ErrTruncated)
}
