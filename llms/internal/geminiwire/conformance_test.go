package geminiwire_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/llms/palm"
	"github.com/catena/catena/llms/providertest"
)

type jsonObject = map[string]any

func marshalJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func TestProviders_PassConformanceSuite(t *testing.T) {
	const model = "gemini-3.8-flash"
	adapter := providertest.Adapter{
		Streams: func(req *http.Request, _ []byte) bool {
			return strings.HasSuffix(req.URL.Path, ":streamGenerateContent")
		},
		Whole:  func(response providertest.Reply) string { return formatFinalChunk(response, buildParts(response)) },
		Stream: newStreamFormatter("data: ", "data: ", "\r\n\r\n", "\r\n\r\n"),
		Error:  formatError,
	}
	adapter.New = func(opts ...llms.Option) *llms.Model { return gemini.New(model, opts...) }
	t.Run("gemini", func(t *testing.T) { providertest.Run(t, adapter) })

	adapter.New = func(opts ...llms.Option) *llms.Model { return gemini.NewVertex(model, "kitchen", "global", opts...) }
	t.Run("vertex", func(t *testing.T) { providertest.Run(t, adapter) })

	adapter.New = func(opts ...llms.Option) *llms.Model { return palm.New(model, opts...) }
	adapter.Stream, adapter.StreamType = newStreamFormatter("[", ",", "\r\n", "]"), "application/json"
	t.Run("palm", func(t *testing.T) { providertest.Run(t, adapter) })
}

func buildParts(response providertest.Reply) []jsonObject {
	var parts []jsonObject
	for _, text := range response.Text {
		parts = append(parts, jsonObject{"text": text})
	}
	for i, toolCall := range response.Calls {
		parts = append(parts, jsonObject{"functionCall": jsonObject{"id": toolCall.ID, "name": toolCall.Name, "args": json.RawMessage(toolCall.Arguments)}})
		if i == 0 {
			parts[len(parts)-1]["thoughtSignature"] = response.Signature
		}
	}
	return parts
}

var finishReasons = map[llms.FinishReason]any{llms.FinishStop: "STOP", llms.FinishToolCalls: "STOP", llms.FinishLength: "MAX_TOKENS", llms.FinishRefused: "SAFETY"}

func formatFinalChunk(response providertest.Reply, parts []jsonObject) string {
	usage := response.Usage
	chunk := jsonObject{"usageMetadata": jsonObject{
		"promptTokenCount": usage.Input, "cachedContentTokenCount": usage.Cached, "candidatesTokenCount": usage.Output - usage.Reasoning, "thoughtsTokenCount": usage.Reasoning,
	}}
	if !response.Empty {
		chunk["candidates"] = []jsonObject{{"content": jsonObject{"role": "model", "parts": parts}, "finishReason": finishReasons[response.Finish]}}
	}
	if response.Error != "" {
		_, body := formatError(providertest.ServerError, response.Error)
		return body
	}
	return marshalJSON(chunk)
}

func newStreamFormatter(firstPrefix, nextPrefix, suffix, finalSuffix string) func(providertest.Reply) ([]string, string) {
	return func(response providertest.Reply) (events []string, end string) {
		prefix := firstPrefix
		for _, part := range buildParts(response) {
			events = append(events, prefix+marshalJSON(jsonObject{"candidates": []jsonObject{{"content": jsonObject{"parts": []jsonObject{part}}}}})+suffix)
			prefix = nextPrefix
		}
		return events, prefix + formatFinalChunk(response, nil) + finalSuffix
	}
}

func formatError(errorKind providertest.Fault, message string) (int, string) {
	code, status, details := http.StatusBadRequest, "INVALID_ARGUMENT", []jsonObject{}
	switch errorKind {
	case providertest.RateLimited:
		code, status = http.StatusTooManyRequests, "RESOURCE_EXHAUSTED"
	case providertest.Quota:
		code, status = http.StatusTooManyRequests, "RESOURCE_EXHAUSTED"
		details = []jsonObject{{"violations": []jsonObject{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}}}}
	case providertest.InvalidAPIKey:
		details = []jsonObject{{"reason": "API_KEY_INVALID"}}
	case providertest.ContextLength:
		message += ": the input token count exceeds the maximum number of tokens allowed"
	case providertest.ServerError:
		code, status = http.StatusServiceUnavailable, "UNAVAILABLE"
	}
	return code, marshalJSON(jsonObject{"error": jsonObject{"code": code, "status": status, "message": message, "details": details}})
}

func TestDecoder_AcceptsEachFramingAndRejectsMalformedBodies(t *testing.T) {
	const chunk = `{"candidates":[{"content":{"parts":[{"text":"Take"}]},"finishReason":"STOP"}]}`
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, newModel := range []func(string, ...llms.Option) *llms.Model{gemini.New, palm.New} {
			for body, expected := range map[string]string{
				"[]": "", "null": "", ": ping\n\n": "", `{"candidates":[null]}`: "", `{"candidates":7}`: "", `{"candidates":[{"content":{"parts":[null,{"functionCall":{}}]}}]}`: "",
				chunk: "Take", "[" + chunk + "," + chunk + "]": "TakeTake", "data: " + chunk + "\n\ndata: " + chunk: "TakeTake",
			} {
				server := fakeapi.StartGemini(t, fakeapi.NewRawResponse(200, body))
				resp, err := invoke(t, newModel("gemini-3.8-flash", server.Options()...), llms.Prompt("Hi"))
				if expected == "" {
					_, isAPIError := errors.AsType[*llms.APIError](err)
					assert.True(t, isAPIError || errors.Is(err, llms.ErrTruncated), "%s: %v", body, err)
				} else if assert.NoError(t, err, body) {
					assert.Equal(t, expected, resp.Text())
				}
			}
		}
	})
}
