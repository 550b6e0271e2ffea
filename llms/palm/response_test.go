package palm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/palm"
)

func TestResponse_MatchesRecordings(t *testing.T) {
	for _, recording := range fakeapi.LoadRecordings(t, "gemini") {
		t.Run(recording.File, func(t *testing.T) {
			invoke, response := fakeapi.InvokeUnary, recording.ToResponse()
			if recording.IsStreamed() { // convert the events to the JSON array that this SDK requests
				invoke, response.Body = fakeapi.InvokeStreaming, "["+strings.ReplaceAll(strings.TrimPrefix(response.Body, "data:"), "\ndata:", ",")+"]"
			}
			model, _ := newTestModel(t, response)
			resp, err := invoke(t, model, llms.Prompt("Hi"))
			recording.Check(t, resp, err)
		})
	}
}

func formatChunk(text, finishReason string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"text":%q}]},"finishReason":%s}],"usageMetadata":{"promptTokenCount":7}}`, text, finishReason)
}

func TestResponse_MapsFinishReasonsToErrors(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for finishReason, expected := range map[string]error{
			`2`: llms.ErrTruncated, `"MAX_TOKENS"`: llms.ErrTruncated, `"CONTINUATION"`: llms.ErrTruncated, `0`: llms.ErrTruncated, `null`: llms.ErrTruncated,
			`3`: llms.ErrRefused, `4`: llms.ErrRefused, `6`: llms.ErrRefused, `7`: llms.ErrRefused, `8`: llms.ErrRefused, `9`: llms.ErrRefused,
			`"MODEL_ARMOR"`: llms.ErrRefused,
		} {
			model, _ := newTestModel(t, fakeapi.NewRawResponse(200, formatChunk("Take two", finishReason)))
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var responseErr *llms.ReplyError
			require.ErrorAs(t, err, &responseErr, finishReason)
			assert.Equal(t, expected, responseErr.Kind, finishReason)
			assert.Equal(t, "Take two", responseErr.Text)
			assert.Equal(t, 7, responseErr.Response.Usage.Input)
		}
		for finishReason, code := range map[string]string{`10`: "MALFORMED_FUNCTION_CALL", `5`: "OTHER", `99`: "reason 99", `"NEW"`: "NEW"} {
			model, _ := newTestModel(t, fakeapi.NewRawResponse(200, formatChunk("Take two", finishReason)))
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var apiErr *llms.APIError
			require.ErrorAs(t, err, &apiErr)
			assert.Equal(t, code, apiErr.Code)
			assert.Equal(t, finishReason == "10", apiErr.Retryable)
		}
	})
}

func formatError(code int, message, details string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%q,"details":[%s]}}`, code, message, details)
}

func TestResponse_ClassifiesErrors(t *testing.T) {
	const dailyQuotaDetails = `{"violations":[{"quotaId":"RequestsPerDayPerProject"}]},{"retryDelay":"65205s"}`
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, tc := range []struct {
			response          fakeapi.Response
			expectedKind      error
			expectedRetryable bool
			expectedMessage   string
		}{
			{fakeapi.NewRawResponse(429, formatError(429, "over your quota", `{"retryDelay":"3s"}`)), llms.ErrRateLimited, true, "over your quota"},
			{fakeapi.NewRawResponse(429, formatError(429, "over your quota", dailyQuotaDetails)), llms.ErrQuota, false, "over your quota"},
			{fakeapi.NewRawResponse(402, formatError(402, "pay", "")), llms.ErrQuota, false, "pay"},
			{fakeapi.NewRawResponse(400, "["+formatError(400, "The input exceeds the maximum number of tokens allowed", "")+"]"), llms.ErrContextLength, false, "HTTP 400: The input"},
			{fakeapi.NewRawResponse(503, formatError(503, "overloaded", "")), nil, true, "overloaded"},
			{fakeapi.NewRawResponse(502, "<html>\n Bad Gateway</html>"), nil, true, "<html> Bad Gateway"},
			{fakeapi.NewRawResponse(200, formatError(429, "late", "")), llms.ErrRateLimited, true, "late"},
			{fakeapi.NewRawResponse(200, "<html>Sign in</html>"), nil, false, "Sign in"},
			{fakeapi.NewRawResponse(200, ""), llms.ErrTruncated, true, "unexpected end"},
			{fakeapi.NewRawResponse(200, `{"candidates":[{"con`), llms.ErrTruncated, true, "unexpected end"},
			{fakeapi.NewRawResponse(400, formatError(400, "key "+fakeapi.APIKey+" expired", `{"reason":"API_KEY_INVALID"}`)), llms.ErrAuth, false, "key [key] expired"},
		} {
			model, server := newTestModel(t, tc.response)
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var apiErr *llms.APIError
			require.ErrorAs(t, err, &apiErr, tc.expectedMessage)
			assert.Equal(t, tc.expectedKind, apiErr.Kind, tc.expectedMessage)
			assert.Equal(t, tc.expectedRetryable, apiErr.Retryable, tc.expectedMessage)
			assert.ErrorContains(t, err, tc.expectedMessage)
			assert.Len(t, server.Requests(), 1, "the SDK must not retry")
		}
	})
}

func TestStream_DetectsTruncationAndErrors(t *testing.T) {
	streamPrefix := "[" + formatChunk("Take", "null")
	for _, response := range []fakeapi.Response{
		fakeapi.NewRawResponse(200, "["), fakeapi.NewRawResponse(200, streamPrefix), fakeapi.NewRawResponse(200, streamPrefix+"]"), fakeapi.NewRawResponse(200, streamPrefix+","), fakeapi.NewRawResponse(200, streamPrefix+`,{"cand`),
		fakeapi.NewRawResponse(200, "["+formatChunk("Take", "2")+","+formatChunk("", "1")+"]"),
		{Status: 200, Body: streamPrefix, Disconnect: true}, {Status: 200, Body: streamPrefix + ",{", Disconnect: true},
	} {
		model, _ := newTestModel(t, response)
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrTruncated, response.Body)
	}
	model, _ := newTestModel(t, fakeapi.NewRawResponse(200, streamPrefix+","+formatError(503, "overloaded", "")+","+formatChunk("", "1")+"]"))
	_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "overloaded")
}

func TestStream_ReturnsAtTerminator(t *testing.T) {
	model, server := newTestModel(t, fakeapi.Response{Status: 200, Body: "[" + formatChunk("ok", "1") + "]", Hang: true})
	resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "ok", resp.Text())
	<-server.Disconnected
}

func TestStream_DisconnectsOnCancel(t *testing.T) {
	model, server := newTestModel(t, fakeapi.Response{Text: "Take two eggs", Hang: true})
	_, err := fakeapi.InvokeAndCancel(t, model, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, context.Canceled)
	<-server.Disconnected
}

func TestModel_FallsBackAfterSchemaRejection(t *testing.T) {
	complexityError := fakeapi.NewRawResponse(400, formatError(400, "The schema has too many states for serving.", ""))
	model, server := newTestModel(t, complexityError, complexityError, fakeapi.NewTextResponse(`{"id":1}`))
	req := llms.Prompt("Hi")
	req.Output = &llms.Output{Name: "find", Schema: tools[0].Parameters, Instructions: "Write JSON.",
		Methods: []llms.Method{llms.MethodNative, llms.MethodFunction, llms.MethodInstructions}}
	resp, err := model.Invoke(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, llms.MethodInstructions, resp.Output.Method)
	assert.Equal(t, "Hi\n\nWrite JSON.", server.LastRequest().LookupText("contents.0.parts.0.text"))
}

func TestModel_OmitsKeyFromTransportErrors(t *testing.T) {
	transportErr := errors.New("no route")
	client := &http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, transportErr })}
	fakeapi.SetEnv(t)
	_, err := palm.New(modelName, llms.WithAPIKey("abc"), llms.WithHTTPClient(client), llms.WithRetries(0)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, transportErr)
	assert.ErrorContains(t, err, "https://generativelanguage.googleapis.com/v1beta/models/"+modelName)
	assert.NotRegexp(t, "abc|key", err.Error())
}

func withStubResponse(body string, delay time.Duration) llms.Option {
	return llms.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		select {
		case <-time.After(delay):
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	})})
}

func TestModel_IgnoresSDKTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := palm.New(modelName, llms.WithAPIKey("k"), withStubResponse(formatChunk("ok", "1"), 15*time.Minute), llms.WithRetries(0))
		_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = model.With(llms.WithTimeout(time.Hour)).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.NoError(t, err, "the SDK's ten-minute timeout must not apply")
	})
}

func BenchmarkChunks(b *testing.B) {
	req := &llms.Request{Messages: []llms.Message{llms.User("Hi"), llms.Assistant("Yes?"), llms.User("Go on.")}}
	for _, chunkCount := range []int{1, 1000, 10000} {
		b.Run(fmt.Sprint(chunkCount), func(b *testing.B) {
			body := "[" + strings.Repeat(formatChunk(strings.Repeat("word ", 20), "null")+",", chunkCount-1) + formatChunk(".", "1") + "]"
			require.True(b, json.Valid([]byte(body)))
			model := palm.New(modelName, llms.WithAPIKey("k"), withStubResponse(body, 0))
			for b.Loop() {
				_, err := model.Invoke(b.Context(), req)
				require.NoError(b, err)
			}
		})
	}
}
