package gemini_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/stream"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// newStubModel returns a model that receives body for every request, and records
// the last request in sentRequest.
func newStubModel(body string, sentRequest *fakeapi.Request) *llms.Model {
	return gemini.New(currentModel, llms.WithAPIKey("k"), llms.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		data, err := io.ReadAll(r.Body)
		sentRequest.Body = string(data)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, err
	})}))
}

func TestResponse_MatchesRecordings(t *testing.T) {
	for _, recording := range fakeapi.LoadRecordings(t, "gemini") {
		t.Run(recording.File, func(t *testing.T) {
			invoke := fakeapi.InvokeUnary
			if recording.IsStreamed() {
				invoke = fakeapi.InvokeStreaming
			}
			model, _ := newTestModel(t, currentModel, recording.ToResponse())
			req := &llms.Request{Messages: userGreeting, Tools: tools}
			resp, err := invoke(t, model, req)
			recording.Check(t, resp, err)
			for _, signature := range recording.Expect.Signatures {
				var sentRequest fakeapi.Request
				_, err = invoke(t, newStubModel(recording.Body, &sentRequest), fakeapi.AppendFollowUp(t, req, resp))
				require.NoError(t, err)
				assert.Equal(t, signature.Value, sentRequest.LookupText("contents.1.parts.0.thoughtSignature"))
				assert.Equal(t, signature.On == "text", sentRequest.LookupJSON("contents.1.parts.0.text") != "")
				assert.Equal(t, 1, strings.Count(sentRequest.Body, "thoughtSignature"))
			}
		})
	}
}

func formatEvent(parts, extraFields string) string {
	return `data: {"candidates":[{"content":{"parts":[` + parts + `]}` + extraFields + "}]}\r\n\r\n"
}

var textEvent, stopEvent = formatEvent(`{"text":"Take"}`, ""), formatEvent("", `,"finishReason":"STOP"`)

func TestStream_AcceptsSSEVariants(t *testing.T) {
	for _, body := range []string{
		"\uFEFF: ping\n\nevent: message\nid: 1\n" + textEvent + "retry: 5\n\n" + strings.TrimSpace(stopEvent),
		strings.Replace(textEvent, `"content"`, "\ndata: \"content\"", 1) + stopEvent,
		textEvent + stopEvent + `data: {"usageMetadata":{"promptTokenCount":7}}` + "\n\n",
	} {
		model, _ := newTestModel(t, currentModel, fakeapi.NewRawResponse(200, body))
		resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		require.NoError(t, err, body)
		assert.Equal(t, "Take", resp.Text())
		assert.Equal(t, strings.Contains(body, "usageMetadata"), resp.Usage.Input == 7)
	}
	model, server := newTestModel(t, currentModel, fakeapi.Response{Status: 200, Body: textEvent + stopEvent, Hang: true})
	_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err, "the call must return although the connection stays open")
	<-server.Disconnected
}

func TestStream_ReturnsErrorsWithoutLogging(t *testing.T) {
	var logOutput bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logOutput)
	fakeapi.SetEnv(t)
	for expected, response := range map[string]fakeapi.Response{
		"UNAVAILABLE: overloaded": fakeapi.NewRawResponse(200, textEvent+"{\n \"error\": {\n  \"code\": 503, \"status\": \"UNAVAILABLE\", \"message\": \"overloaded\"}}"),
		"upstream timed out":      fakeapi.NewRawResponse(200, textEvent+"upstream timed out\n"),
		"no upstream":             fakeapi.NewRawResponse(200, `{"error":"no upstream"}`),
		"HTTP 200: too busy":      fakeapi.NewRawResponse(200, textEvent+`data: {"error":{"code":"bad_gateway","message":"too busy"}}`+"\n\n"),
		"cut off":                 {Status: 200, Body: textEvent, Disconnect: true},
		"several candidates":      fakeapi.NewRawResponse(200, textEvent+formatEvent(`{"text":"Or"}`, `,"index":1`)+stopEvent),
		"(CONTINUATION)":          fakeapi.NewRawResponse(200, textEvent+formatEvent("", `,"finishReason":"CONTINUATION","continuationToken":"eA=="`)),
	} {
		model, server := newTestModel(t, currentModel, response)
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorContains(t, err, expected)
		assert.Len(t, server.Requests(), 1)
	}
	assert.Empty(t, logOutput.String())
}

func TestStream_DetectsTruncationAtEveryOffset(t *testing.T) {
	body := strings.TrimSpace(textEvent + stopEvent)
	for offset := range len(body) {
		_, err := fakeapi.InvokeStreaming(t, newStubModel(body[:offset], new(fakeapi.Request)).With(llms.WithRetries(0)), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrTruncated, body[:offset])
	}
}

func TestPayload_PreservesSignaturePositions(t *testing.T) {
	var sentRequest fakeapi.Request
	model := newStubModel(formatEvent(`{"text":"Hm.","thought":true,"thoughtSignature":"QQ=="},{"text":"One."}`, "")+formatEvent(`{"text":" Two"},{"text":"."}`, "")+
		formatEvent(`{"text":"","thoughtSignature":"Qg=="}`, "")+stopEvent, &sentRequest)
	resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "Hm.", resp.Reasoning)
	_, err = fakeapi.InvokeStreaming(t, model, fakeapi.AppendFollowUp(t, llms.Prompt("Hi"), resp))
	require.NoError(t, err)
	assert.JSONEq(t, `[{"text":"One.","thoughtSignature":"QQ=="},{"text":" Two.","thoughtSignature":"Qg=="}]`, sentRequest.LookupJSON("contents.1.parts"))
}

func BenchmarkChunks(b *testing.B) {
	for _, chunkCount := range []int{1, 1000, 10000} {
		b.Run(fmt.Sprint(chunkCount), func(b *testing.B) {
			model := newStubModel(strings.Repeat(textEvent, chunkCount)+stopEvent, new(fakeapi.Request))
			for b.Loop() {
				_, err := stream.Invoke(b.Context(), model, llms.Prompt("Hi"), func(*stream.Event[*llms.Response]) error { return nil })
				require.NoError(b, err)
			}
		})
	}
}
