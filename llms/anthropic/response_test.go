package anthropic_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/stream"
)

func TestResponse_ClassifiesErrors(t *testing.T) {
	const spendLimitBody = `{"type":"error","error":{"type":"rate_limit_error","message":"over the cap","details":{"error_code":"enforced_spend_limit_reached"}}}`
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, tc := range []struct {
			response          fakeapi.Response
			expectedKind      error
			expectedRetryable bool
			expectedMessage   string
		}{
			{fakeapi.NewRawResponse(429, spendLimitBody), llms.ErrQuota, false, "enforced_spend_limit_reached: over the cap"},
			{newInvalidRequestError("Your credit balance is too low."), llms.ErrQuota, false, "credit balance"},
			{newInvalidRequestError("You have reached your specified API usage limits."), llms.ErrQuota, false, "usage limits"},
			{newInvalidRequestError("Output blocked by content filtering policy"), llms.ErrRefused, false, "blocked"},
			{fakeapi.NewAnthropicError(413, "request_too_large", "too many bytes"), llms.ErrContextLength, false, "too many bytes"},
			{fakeapi.NewAnthropicError(529, "overloaded_error", "Overloaded"), nil, true, "HTTP 529"},
			{fakeapi.NewAnthropicError(200, "rate_limit_error", "late"), llms.ErrRateLimited, true, "late"},
			{fakeapi.NewRawResponse(200, `{"choices":[]}`), nil, false, "check the base URL"},
			{fakeapi.NewRawResponse(200, ""), llms.ErrTruncated, true, "unexpected end"},
			{fakeapi.NewRawResponse(200, `{"content":[],"stop_reason":"pause_turn"}`), nil, false, "pause_turn"},
			{fakeapi.NewRawResponse(200, `{"content":[{"type":"text","text":"Let me look."}],"stop_reason":"tool_use"}`), nil, true, "has none"},
		} {
			model, _ := newTestModel(t, currentModel, tc.response)
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var apiErr *llms.APIError
			require.ErrorAs(t, err, &apiErr, tc.expectedMessage)
			assert.Equal(t, tc.expectedKind, apiErr.Kind, tc.expectedMessage)
			assert.Equal(t, tc.expectedRetryable, apiErr.Retryable, tc.expectedMessage)
			assert.ErrorContains(t, err, tc.expectedMessage)
		}
	})
}

func TestResponse_MapsStopReasons(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for stopReason, expected := range map[string]error{
			`"stop_sequence"`: nil, `"model_context_window_exceeded"`: llms.ErrTruncated, `null`: llms.ErrTruncated,
			`"refusal","stop_details":{"explanation":"Not that."}`: llms.ErrRefused,
		} {
			model, _ := newTestModel(t, currentModel, fakeapi.NewRawResponse(200, `{"content":[{"type":"text","text":"Take"}],"stop_reason":`+stopReason+`}`))
			_, err := invoke(t, model, llms.Prompt("Hi"))
			require.ErrorIs(t, err, expected, stopReason)
			assert.Equal(t, strings.Contains(stopReason, "Not that."), strings.Contains(fmt.Sprint(err), "Not that."))
		}
	})
}

func TestStream_ValidatesEventSequence(t *testing.T) {
	events, end := fakeapi.AnthropicResponse{Text: []string{"Take"}, Finish: llms.FinishStop}.FormatEvents()
	for expected, body := range map[string][]string{
		"content_block_delta for block 0": slices.Delete(slices.Clone(events), 2, 3),
		"message_start":                   slices.Concat(events, events),
		"not JSON":                        append(slices.Clone(events), "event: content_block_delta\ndata: {\"index\n\n"),
	} {
		model, _ := newTestModel(t, currentModel, fakeapi.NewRawResponse(200, strings.Join(body, "")+end))
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorContains(t, err, expected)
	}
	model, server := newTestModel(t, currentModel, fakeapi.Response{Status: 200, Body: strings.Join(events, "") + end, Hang: true})
	_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err, "the call must return although the connection stays open")
	<-server.Disconnected
}

func TestPayload_PreservesBlockOrder(t *testing.T) {
	const content = `[{"type":"redacted_thinking","data":"x"},{"type":"text","text":"One."},
		{"type":"thinking","thinking":"","signature":"s"},{"type":"tool_use","id":"a","name":"now","input":{}}]`
	model, server := newTestModel(t, olderModel, fakeapi.NewRawResponse(200, `{"stop_reason":"tool_use","content":`+content+`}`))
	req := &llms.Request{Messages: userGreeting, Tools: tools}
	resp, err := model.Invoke(t.Context(), req)
	require.NoError(t, err)
	_, err = model.Invoke(t.Context(), fakeapi.AppendFollowUp(t, req, resp))
	require.NoError(t, err)
	assert.JSONEq(t, content, server.LastRequest().LookupJSON("messages.1.content"))
}

// The expected digests were computed by the first release. A digest hashes the SDK's
// JSON encoding, so an SDK upgrade can change the digest and invalidate stored payloads.
func TestPayload_PrefixDigestIsStable(t *testing.T) {
	model := newStubModel(`{"stop_reason":"end_turn","content":[{"type":"thinking","signature":"s"},{"type":"text","text":"ok"}]}`, 0)
	newResultRequest := func(content string, isError bool) llms.Request {
		call := llms.Message{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &llms.ToolCall{ID: "a", Name: "now", Arguments: "{}"}}}}
		return llms.Request{Messages: []llms.Message{llms.User("Hi"), call, llms.Results(llms.ToolResult{CallID: "a", Content: content, IsError: isError})}}
	}
	const escapedText = "<a&é>\u2028\x00\b\f\x7f\"/\\\xff"
	for expected, req := range map[string]llms.Request{
		"9c3988cc44f53ecbb96abd0bb5e375d6": {Messages: []llms.Message{llms.System(escapedText), llms.User(escapedText)}},
		"4ef023b8e8a3bb200e042640ca33caf9": newResultRequest("noon", false),
		"6ef01f97851e0a9e4ed9f727eda739ab": newResultRequest("noon", true),
		"29afcab782d298bea2021b1ffa8e3946": newResultRequest("", false),
		"8a3b86be078b47559aea5f0658a4978d": {Messages: []llms.Message{llms.User("Hi", llms.File{MIMEType: "image/png", Data: []byte("x")})}},
		"445a8b9bdac3164bf5f5132667b00953": {Messages: userGreeting, Tools: []llms.Tool{{Name: "now"}}},
	} {
		resp, err := model.Invoke(t.Context(), &req)
		require.NoError(t, err)
		assert.Contains(t, string(resp.Message.Payload.Data), `"after":"`+expected+`"`)
	}
}

func TestModel_FallsBackAfterSchemaRejection(t *testing.T) {
	complexityError := newInvalidRequestError("Schema is too complex for compilation.")
	model, server := newTestModel(t, currentModel, complexityError, complexityError, fakeapi.NewTextResponse(`{"z":"","id":1}`))
	for _, expectedRequestCount := range []int{3, 4} {
		resp, err := model.Invoke(t.Context(), newStructuredRequest(llms.MethodNative, llms.MethodFunction, llms.MethodInstructions))
		require.NoError(t, err)
		assert.Equal(t, llms.OutputEncoding{Method: llms.MethodFunction, Dialect: llms.DialectJSONSchema, ToolChoiceRelaxed: true}, resp.Output)
		assert.Len(t, server.Requests(), expectedRequestCount)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newStubModel(body string, delay time.Duration) *llms.Model {
	client := &http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) {
		time.Sleep(delay)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	})}
	return anthropic.New(currentModel, llms.WithAPIKey("k"), llms.WithHTTPClient(client), llms.WithTimeout(time.Hour))
}

func TestModel_IgnoresSDKTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := newStubModel(fakeapi.AnthropicResponse{Finish: llms.FinishStop}.FormatBody(), 15*time.Minute).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.NoError(t, err, "the SDK's ten-minute timeout must not apply")
	})
}

func TestStream_ToleratesTypeMismatchExceptInDeltas(t *testing.T) {
	events, end := fakeapi.AnthropicResponse{Text: []string{"Take"}, Finish: llms.FinishStop}.FormatEvents()
	invokeWithEvent := func(data string) (*llms.Response, error) {
		return fakeapi.InvokeStreaming(t, newStubModel(strings.Join(events, "")+"data: "+data+"\n\n"+end, 0), llms.Prompt("Hi"))
	}
	resp, err := invokeWithEvent(`{"message":"still running","index":"none","type":"future_event"}`)
	require.NoError(t, err)
	assert.Equal(t, "Take", resp.Text())

	_, err = invokeWithEvent(`{"index":0,"delta":{"text":["lost"]},"type":"content_block_delta"}`)
	assert.ErrorContains(t, err, "malformed response")
}

func TestResponse_AcceptsUnrequestedStream(t *testing.T) {
	events, end := fakeapi.AnthropicResponse{Text: []string{"Take", " two"}, Finish: llms.FinishStop}.FormatEvents()
	resp, err := newStubModel(strings.Join(events, "")+end, 0).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "Take two", resp.Text())
}

func BenchmarkChunks(b *testing.B) {
	for _, chunkCount := range []int{1, 1000, 10000} {
		b.Run(fmt.Sprint(chunkCount), func(b *testing.B) {
			events, end := fakeapi.AnthropicResponse{Text: slices.Repeat([]string{"word "}, chunkCount), Finish: llms.FinishStop}.FormatEvents()
			model := newStubModel(strings.Join(events, "")+end, 0)
			for b.Loop() {
				_, err := stream.Invoke(b.Context(), model, llms.Prompt("Hi"), func(*stream.Event[*llms.Response]) error { return nil })
				require.NoError(b, err)
			}
		})
	}
}
