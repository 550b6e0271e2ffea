package openai_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
)

func TestChat_MatchesRecordings(t *testing.T) {
	for _, recording := range fakeapi.LoadRecordings(t, "openai-chat") {
		t.Run(recording.File, func(t *testing.T) {
			invoke := fakeapi.InvokeUnary
			if recording.IsStreamed() {
				invoke = fakeapi.InvokeStreaming
			}
			model, _ := newTestModel(t, modelName, recording.ToResponse())
			resp, err := invoke(t, model, newToolRequest(llms.ToolChoice{}))
			if expectedErr := recording.Expect.Error; expectedErr != nil && expectedErr.Class == "invalid_model_output" {
				require.NoError(t, err, "a call that the server rejected must reach the parser")
				assert.JSONEq(t, `{"foo":"bar"}`, resp.ToolCalls()[0].Arguments)
				return
			}
			recording.Check(t, resp, err)
		})
	}
}

func formatCompletion(message, finishReason string) string {
	return fmt.Sprintf(`{"choices":[{"message":{%s},"finish_reason":%q}]}`, message, finishReason)
}

func formatEvent(delta, finishReason string) string {
	return fmt.Sprintf(`data: {"choices":[{"delta":{%s},"finish_reason":%q}]}`+"\n\n", delta, finishReason)
}

func TestChat_MapsFinishReasonsToErrors(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, tc := range []struct {
			response     fakeapi.Response
			expectedKind error
		}{
			{fakeapi.Response{Text: "Take two", Finish: llms.FinishLength}, llms.ErrTruncated},
			{fakeapi.Response{Calls: []llms.ToolCall{{Name: "f", Arguments: "Take two"}}, Finish: llms.FinishLength}, llms.ErrTruncated},
			{fakeapi.Response{Text: "Take two", Finish: llms.FinishRefused}, llms.ErrRefused},
			{fakeapi.NewRawResponse(200, formatCompletion(`"content":"Take two"`, "content_filter")), llms.ErrRefused},
			{fakeapi.NewRawResponse(200, formatCompletion(`"content":"Take two"`, "")), llms.ErrTruncated},
		} {
			model, _ := newTestModel(t, modelName, tc.response)
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var responseErr *llms.ReplyError
			require.ErrorAs(t, err, &responseErr)
			assert.Equal(t, tc.expectedKind, responseErr.Kind)
			assert.Equal(t, "Take two", responseErr.Text)
		}
	})
}

func TestChat_ClassifiesErrors(t *testing.T) {
	newCodedError := func(status int, code string) fakeapi.Response {
		return fakeapi.NewRawResponse(status, fmt.Sprintf(`{"error":{"message":"sorry","code":%q}}`, code))
	}
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, tc := range []struct {
			response          fakeapi.Response
			expectedKind      error
			expectedRetryable bool
			expectedMessage   string
		}{
			{newCodedError(429, "rate_limit_exceeded"), llms.ErrRateLimited, true, "HTTP 429 rate_limit_exceeded: sorry"},
			{newCodedError(429, "insufficient_quota"), llms.ErrQuota, false, "sorry"},
			{newCodedError(429, "credit_balance_exhausted"), llms.ErrQuota, false, "sorry"},
			{newCodedError(429, "project_spend_limit_exceeded"), llms.ErrQuota, false, "sorry"},
			{newCodedError(400, "context_length_exceeded"), llms.ErrContextLength, false, "sorry"},
			{newCodedError(400, "content_filter"), llms.ErrRefused, false, "sorry"},
			{newCodedError(503, "server_is_overloaded"), nil, true, "sorry"},
			{newCodedError(404, "model_not_found"), nil, false, "sorry"},
			{newCodedError(200, "rate_limit_exceeded"), llms.ErrRateLimited, true, "sorry"},
			{fakeapi.NewRawResponse(400, `{"error":{"code":400,"type":"exceed_context_size_error","message":"long"}}`), llms.ErrContextLength, false, "HTTP 400 exceed_context_size_error: long"},
			{fakeapi.NewRawResponse(500, `{"error":{"message":"Context size has been exceeded."}}`), llms.ErrContextLength, false, "Context"},
			{fakeapi.NewRawResponse(404, `{"error":"no such model"}`), nil, false, "no such model"},
			{fakeapi.NewRawResponse(200, `{"error":"no memory"}`), nil, true, "no memory"},
			{fakeapi.NewRawResponse(502, "<html>\n Bad Gateway</html>"), nil, true, "<html> Bad Gateway"},
			{fakeapi.NewRawResponse(200, "<html>Sign in</html>"), nil, false, "check the base URL"},
			{fakeapi.NewRawResponse(200, `{"choices":[]}`), nil, true, "no choices"},
			{fakeapi.NewRawResponse(200, ""), llms.ErrTruncated, true, "unexpected end"},
			{fakeapi.NewRawResponse(200, `{"choices":[{"mess`), llms.ErrTruncated, true, "unexpected end"},
			{fakeapi.NewRawResponse(200, formatCompletion(`"content":"a"`, "error")), nil, true, "aborted"},
			{fakeapi.NewRawResponse(200, formatCompletion(`"content":"Let me look."`, "tool_calls")), nil, true, "has none"},
			{fakeapi.NewRawResponse(200, formatCompletion(`"content":"a"`, "novel")), nil, false, `"novel"`},
		} {
			model, server := newTestModel(t, modelName, tc.response)
			_, err := invoke(t, model, llms.Prompt("Hi"))
			var apiErr *llms.APIError
			require.ErrorAs(t, err, &apiErr, tc.response.Body)
			assert.Equal(t, tc.expectedKind, apiErr.Kind, tc.response.Body)
			assert.Equal(t, tc.expectedRetryable, apiErr.Retryable, tc.response.Body)
			assert.ErrorContains(t, err, tc.expectedMessage)
			assert.Len(t, server.Requests(), 1)
		}

		model, _ := newTestModel(t, modelName, fakeapi.Response{Status: 429, Header: http.Header{"Retry-After": {"7"}}})
		_, err := invoke(t, model, llms.Prompt("Hi"))
		var apiErr *llms.APIError
		require.ErrorAs(t, err, &apiErr)
		assert.Equal(t, 7*time.Second, apiErr.RetryAfter)
	})
}

func TestChatStream_DetectsTruncationAndErrors(t *testing.T) {
	streamPrefix := formatEvent(`"content":"Take"`, "")
	for _, response := range []fakeapi.Response{
		fakeapi.NewRawResponse(200, streamPrefix), fakeapi.NewRawResponse(200, streamPrefix+"data: [DONE]\n\n"), fakeapi.NewRawResponse(200, streamPrefix+`data: {"choi`),
		fakeapi.NewRawResponse(200, streamPrefix+formatEvent("", "length")+formatEvent("", "stop")), {Status: 200, Body: streamPrefix, Disconnect: true},
	} {
		model, _ := newTestModel(t, modelName, response)
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrTruncated, response.Body)
	}
	for _, errorEvent := range []string{
		`data: {"error":{"message":"sorry"}}`,
		": ping\n\n" + `data: {"error":{"message":"sorry"}}`,
		"event: error\n" + `data: {"message":"sorry"}`,
		`data: {"id":"1","choices":[],"error":{"code":502,"message":"sorry"}}`,
		`data: {"choices":[{"delta":{},"error":{"message":"sorry"}}]}`,
		`error: {"message":"sorry"}`,
		`{"error":{"message":"sorry"}}`,
	} {
		model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, streamPrefix+errorEvent+"\n\n"+formatEvent("", "stop")))
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorContains(t, err, "sorry", errorEvent)
	}
}

func TestChatStream_AcceptsFramingVariants(t *testing.T) {
	baseStream := formatEvent(`"content":"Take"`, "") + formatEvent(`"content":" two"`, "stop")
	for caseName, body := range map[string]string{
		"no [DONE]":                baseStream,
		"no last newline":          strings.TrimSpace(baseStream),
		"CRLF and a BOM":           "\uFEFF" + strings.ReplaceAll(baseStream, "\n", "\r\n"),
		"no space":                 strings.ReplaceAll(baseStream, "data: ", "data:"),
		"many comments":            strings.Repeat(": still working\n\n", 1000) + baseStream,
		"a null error":             `data: {"error":null,"choices":[]}` + "\n\n" + baseStream,
		"non-streaming with a BOM": "\uFEFF" + formatCompletion(`"content":"Take two"`, "stop"),
		"not a stream":             formatCompletion(`"content":"Take two"`, "stop"),
	} {
		model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, body))
		resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		require.NoError(t, err, caseName)
		assert.Equal(t, "Take two", resp.Text(), caseName)
	}
}

func TestChatStream_AssemblesToolCallDeltas(t *testing.T) {
	formatCallDelta := func(fields, function string) string {
		return formatEvent(fmt.Sprintf(`"tool_calls":[{%s"function":{%s}}]`, fields, function), "")
	}
	const nameF, nameG, argumentsStart, argumentsEnd, argumentsObject = `"name":"f",`, `"name":"g",`, `"arguments":"{\"n\":"`, `"arguments":"1}"`, `"arguments":{"n":1}`
	for caseName, body := range map[string]string{
		"interleaved": formatCallDelta(`"index":0,"id":"a",`, nameF+argumentsStart) + formatCallDelta(`"index":1,"id":"b",`, nameG+argumentsStart) + formatCallDelta(`"index":0,`, argumentsEnd) + formatCallDelta(`"index":1,`, argumentsEnd),
		"no index":    formatCallDelta(`"id":"a",`, nameF+argumentsStart) + formatCallDelta("", argumentsEnd) + formatCallDelta(`"id":"b",`, nameG+argumentsStart) + formatCallDelta("", argumentsEnd),
		"one index":   formatCallDelta(`"index":0,"id":"a",`, nameF+argumentsStart) + formatCallDelta(`"index":0,`, argumentsEnd) + formatCallDelta(`"index":0,"id":"b",`, nameG+argumentsStart) + formatCallDelta(`"index":0,`, argumentsEnd),
		"repeats":     formatCallDelta(`"id":"a",`, nameF+argumentsStart) + formatCallDelta(`"id":"a",`, nameF+argumentsEnd) + formatCallDelta(`"id":"b",`, nameG+argumentsStart) + formatCallDelta(`"id":"b",`, nameG+argumentsEnd),
		"objects":     formatCallDelta(`"id":"a",`, nameF+argumentsObject) + formatCallDelta(`"id":"b",`, nameG+argumentsObject),
	} {
		model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, body+formatEvent("", "stop")))
		resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		require.NoError(t, err, caseName)
		assert.Equal(t, []llms.ToolCall{{ID: "a", Name: "f", Arguments: `{"n":1}`}, {ID: "b", Name: "g", Arguments: `{"n":1}`}}, resp.ToolCalls(), caseName)
		assert.Equal(t, llms.FinishToolCalls, resp.Finish)
	}
}

func TestChat_ReplaysReasoningContent(t *testing.T) {
	const toolCallsField = `,"tool_calls":[{"id":"a","function":{"name":"now","arguments":"{}"}}]`
	for field, expectedReplay := range map[string]string{"reasoning": "", "reasoning_content": "Hmm."} {
		model, server := newTestModel(t, "deepseek", fakeapi.NewRawResponse(200, formatCompletion(fmt.Sprintf(`%q:"Hmm."`, field)+toolCallsField, "tool_calls")))
		req := newToolRequest(llms.ToolChoice{})
		resp, err := model.Invoke(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, "Hmm.", resp.Reasoning)
		assert.Empty(t, resp.Text())

		req.Messages = append(req.Messages, resp.Message, llms.Results(llms.ToolResult{CallID: "a", Name: "now"}))
		_, err = model.Invoke(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, expectedReplay, server.LastRequest().LookupText("messages.1.reasoning_content"))
		_, err = openai.New(modelName, server.Options()...).Invoke(t.Context(), req)
		assert.NoError(t, err, "the reasoning must not be sent to another model")
	}
}

func TestModel_FallsBackAfterMethodRejection(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		toolsError := fakeapi.NewRawResponse(400, `{"error":{"message":"deepseek does not support tools"}}`)
		model, server := newTestModel(t, "deepseek",
			fakeapi.NewRawResponse(400, `{"error":{"message":"This response_format type is unavailable now"}}`), toolsError, toolsError, fakeapi.NewTextResponse("{}"))
		for range 2 {
			resp, err := invoke(t, model, newStructuredRequest())
			require.NoError(t, err)
			assert.Equal(t, llms.MethodInstructions, resp.Output.Method)
		}
		assert.Len(t, server.Requests(), 5, "the rejections must be cached")
	})
}

func TestChatStream_ReturnsAtTerminator(t *testing.T) {
	model, server := newTestModel(t, modelName, fakeapi.Response{Status: 200, Body: formatEvent(`"content":"ok"`, "stop") + "data: [DONE]\n\n", Hang: true})
	resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "ok", resp.Text())
	<-server.Disconnected
}

func TestChatStream_DisconnectsOnCancel(t *testing.T) {
	model, server := newTestModel(t, modelName, fakeapi.Response{Text: "Take two eggs", Hang: true})
	_, err := fakeapi.InvokeAndCancel(t, model, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, context.Canceled)
	<-server.Disconnected
}

func TestChatStream_SplitsCallsWithSameIndexAndNoID(t *testing.T) {
	expected := []llms.ToolCall{{Name: "f", Arguments: `{"n":1}`}, {Name: "f", Arguments: `{"n":2}`}, {Name: "g"}}
	var body strings.Builder
	for _, toolCall := range expected {
		body.WriteString(formatEvent(fmt.Sprintf(`"tool_calls":[{"index":0,"function":{"name":%q,"arguments":%q}}]`, toolCall.Name, toolCall.Arguments), ""))
	}
	model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, body.String()+formatEvent("", "tool_calls")))
	resp, err := fakeapi.InvokeStreaming(t, model, newToolRequest(llms.ToolChoice{}))
	require.NoError(t, err)
	assert.Equal(t, expected, resp.ToolCalls())
}

func TestChat_AcceptsContentInMessageOrDelta(t *testing.T) {
	formatMessageEvent := func(text, finishReason string) string {
		return "data: " + formatCompletion(fmt.Sprintf(`"content":%q`, text), finishReason) + "\n\n"
	}
	const parts = `"content":[{"type":"reasoning","text":"Hmm."},{"type":"text","text":"Take"},{"type":"text","text":" two"}]`
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, body := range []string{
			formatMessageEvent("Take two", "stop"), formatCompletion(parts, "stop"), formatEvent(parts, "stop"),
			strings.TrimPrefix(formatEvent(`"content":"Take two"`, "stop"), "data: "),
			formatEvent(`"content":"Take"`, "") + formatEvent(`"content":" two"`, "") + formatMessageEvent("Take two", "stop"),
			`data: {"choices":[{"delta":{"content":"Take"},"message":{"content":"Take"}}]}` + "\n\n" +
				`data: {"choices":[{"delta":{"content":" two"},"message":{"content":"Take two"},"finish_reason":"stop"}]}`,
		} {
			model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, body))
			resp, err := invoke(t, model, llms.Prompt("Hi"))
			require.NoError(t, err, body)
			assert.Equal(t, "Take two", resp.Text(), body)
		}
		for body, expected := range map[string]string{
			`{"choices":[{"text":"Take two","finish_reason":"stop"}]}`:                 "no choices with a message",
			formatMessageEvent("Take", "") + formatMessageEvent(" two", "stop"):        "content follows a complete message",
			formatCompletion(`"content":[{"type":"refusal","refusal":"No."}]`, "stop"): "refused",
		} {
			model, _ := newTestModel(t, modelName, fakeapi.NewRawResponse(200, body))
			_, err := invoke(t, model, llms.Prompt("Hi"))
			assert.ErrorContains(t, err, expected)
		}
	})
}
