package fakeapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/catena/catena/llms"
)

// StartOpenAI starts a Chat Completions and Responses API server that sends responses in order
// until the test ends. If the requested model name matches an OpenAI model, the server enforces
// that model's parameter restrictions.
func StartOpenAI(t testing.TB, responses ...Response) *Server {
	return startServer(t, "/v1", parseOpenAIRequest, responses)
}

func parseOpenAIRequest(r Request) (*Response, func(Response) encodedResponse) {
	if r.URL.Path != "/v1/chat/completions" && r.URL.Path != "/v1/responses" {
		return newOpenAIError(http.StatusNotFound, "", "unknown_url", "Unknown request URL: %s", r.URL.Path), nil
	}
	if key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); key != APIKey {
		return newOpenAIError(http.StatusUnauthorized, "", "invalid_api_key", "Incorrect API key provided: %s.", key), nil
	}
	if r.URL.Path == "/v1/responses" {
		return parseResponsesRequest(r)
	}
	var req chatRequest
	if err := decodeStrictJSON(r.Body, &req); err != nil {
		return newOpenAIBadRequest("", "Unrecognized request: %v", err), nil
	}
	return cmp.Or(req.checkMessages(), req.checkTools(), req.checkFormat(), req.checkSettings()), req.encodeResponse
}

func newOpenAIError(status int, param, code, format string, args ...any) *Response {
	errorBody := jsonObject{"message": fmt.Sprintf(format, args...), "type": "invalid_request_error", "param": nullIfEmpty(param), "code": nullIfEmpty(code)}
	return new(NewRawResponse(status, mustMarshal(jsonObject{"error": errorBody})))
}

func newOpenAIBadRequest(param, format string, args ...any) *Response {
	return newOpenAIError(http.StatusBadRequest, param, "", format, args...)
}

func nullIfEmpty(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (req *chatRequest) encodeResponse(r Response) encodedResponse {
	r = r.withRequiredCall(req.getRequiredTool())
	finishReason, textField := "stop", "content"
	switch {
	case r.Finish == llms.FinishLength:
		finishReason = "length"
	case r.Finish == llms.FinishRefused:
		textField = "refusal"
	case r.Calls != nil && req.getNamedTool() == "": // a named tool choice finishes with "stop"
		finishReason = "tool_calls"
	}
	usage := jsonObject{
		"prompt_tokens": Usage.Input, "completion_tokens": Usage.Output, "total_tokens": Usage.Total(),
		"prompt_tokens_details":     jsonObject{"cached_tokens": Usage.Cached},
		"completion_tokens_details": jsonObject{"reasoning_tokens": Usage.Reasoning},
	}
	buildCall := func(c llms.ToolCall, arguments string) jsonObject {
		return jsonObject{"id": c.ID, "type": "function", "function": jsonObject{"name": c.Name, "arguments": arguments}}
	}
	if !req.Stream {
		var calls []jsonObject
		for _, c := range r.Calls {
			calls = append(calls, buildCall(c, c.Arguments))
		}
		message := jsonObject{"role": "assistant", textField: nullIfEmpty(r.Text), "tool_calls": calls}
		choices := []jsonObject{{"index": 0, "message": message, "finish_reason": finishReason}}
		return encodedResponse{contentType: "application/json", end: mustMarshal(jsonObject{"model": req.Model, "choices": choices, "usage": usage})}
	}

	formatEvent := func(v jsonObject) string { return "data: " + mustMarshal(v) + "\n\n" }
	formatDelta := func(d jsonObject, finishReason any) string {
		return formatEvent(jsonObject{"model": req.Model, "choices": []jsonObject{{"index": 0, "delta": d, "finish_reason": finishReason}}})
	}
	wireResponse := encodedResponse{contentType: "text/event-stream", chunks: []string{formatDelta(jsonObject{"role": "assistant"}, nil)}, end: formatDelta(jsonObject{}, finishReason)}
	for _, text := range splitIntoChunks(r.Text) {
		wireResponse.chunks = append(wireResponse.chunks, formatDelta(jsonObject{textField: text}, nil))
	}
	for i, c := range r.Calls {
		firstDelta := buildCall(c, "")
		firstDelta["index"] = i
		wireResponse.chunks = append(wireResponse.chunks, formatDelta(jsonObject{"tool_calls": []jsonObject{firstDelta}}, nil))
		for _, text := range splitIntoChunks(c.Arguments) {
			wireResponse.chunks = append(wireResponse.chunks, formatDelta(jsonObject{"tool_calls": []jsonObject{{"index": i, "function": jsonObject{"arguments": text}}}}, nil))
		}
	}
	if req.StreamOptions["include_usage"] {
		wireResponse.end += formatEvent(jsonObject{"model": req.Model, "choices": []jsonObject{}, "usage": usage})
	}
	wireResponse.end += "data: [DONE]\n\n"
	return wireResponse
}
