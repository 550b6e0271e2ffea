package openai_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/llms/openai/azure"
	"github.com/catena/catena/llms/providertest"
)

type jsonObject = map[string]any

func marshalJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func formatSSEData(value any) string { return "data: " + marshalJSON(value) + "\n\n" }

func isStreamingRequest(_ *http.Request, body []byte) bool {
	var req struct{ Stream bool }
	return json.Unmarshal(body, &req) == nil && req.Stream
}

func formatError(errorKind providertest.Fault, message string) (int, string) {
	wireError := map[providertest.Fault]struct {
		status int
		code   string
	}{
		providertest.RateLimited:   {429, "rate_limit_exceeded"},
		providertest.Quota:         {429, "insufficient_quota"},
		providertest.InvalidAPIKey: {401, "invalid_api_key"},
		providertest.BadRequest:    {400, "invalid_value"},
		providertest.ContextLength: {400, "context_length_exceeded"},
		providertest.ServerError:   {500, "server_error"},
	}[errorKind]
	return wireError.status, marshalJSON(jsonObject{"error": jsonObject{"code": wireError.code, "message": message}})
}

func TestChat_PassesConformanceSuite(t *testing.T) {
	runChatConformance(t, func(opts ...llms.Option) *llms.Model { return openai.New("deepseek", opts...) })
}

func TestAzure_PassesConformanceSuite(t *testing.T) {
	runChatConformance(t, func(opts ...llms.Option) *llms.Model {
		return azure.New("prod", opts...).With(azure.WithAPIVersion("2024-10-21"))
	})
}

func runChatConformance(t *testing.T, newModel func(...llms.Option) *llms.Model) {
	finishReasons := map[llms.FinishReason]any{
		llms.FinishStop: "stop", llms.FinishToolCalls: "tool_calls", llms.FinishLength: "length", llms.FinishRefused: "content_filter",
	}
	buildCalls := func(response providertest.Reply) (calls []jsonObject) {
		for i, toolCall := range response.Calls {
			calls = append(calls, jsonObject{"index": i, "id": toolCall.ID, "type": "function", "function": jsonObject{"name": toolCall.Name, "arguments": toolCall.Arguments}})
		}
		return calls
	}
	buildBody := func(response providertest.Reply, choice jsonObject) jsonObject {
		choices := []jsonObject{}
		if choice["finish_reason"] = finishReasons[response.Finish]; !response.Empty {
			choices = append(choices, choice)
		}
		return jsonObject{"choices": choices, "usage": jsonObject{
			"prompt_tokens": response.Usage.Input, "prompt_tokens_details": jsonObject{"cached_tokens": response.Usage.Cached},
			"completion_tokens": response.Usage.Output, "completion_tokens_details": jsonObject{"reasoning_tokens": response.Usage.Reasoning},
		}}
	}
	providertest.Run(t, providertest.Adapter{
		New:     newModel,
		Streams: isStreamingRequest,
		Error:   formatError,
		Whole: func(response providertest.Reply) string {
			return marshalJSON(buildBody(response, jsonObject{"message": jsonObject{"content": strings.Join(response.Text, ""), "tool_calls": buildCalls(response), "reasoning_content": response.Signature}}))
		},
		Stream: func(response providertest.Reply) (events []string, end string) {
			addEvent := func(delta jsonObject) {
				events = append(events, formatSSEData(jsonObject{"choices": []jsonObject{{"delta": delta}}}))
			}
			for _, text := range response.Text {
				addEvent(jsonObject{"content": text})
			}
			if response.Calls != nil {
				addEvent(jsonObject{"tool_calls": buildCalls(response), "reasoning_content": response.Signature})
			}
			if response.Error != "" {
				return events, formatSSEData(jsonObject{"error": jsonObject{"type": "server_error", "message": response.Error}})
			}
			return events, formatSSEData(buildBody(response, jsonObject{"delta": jsonObject{}})) + "data: [DONE]\n\n"
		},
	})
}

func TestResponses_PassesConformanceSuite(t *testing.T) {
	formatBodyAndEvents := func(response providertest.Reply) (string, []string, string) {
		return fakeapi.FormatResponsesBody(modelName, fakeapi.Response{Calls: response.Calls, Finish: response.Finish}, response.Text, response.Signature)
	}
	providertest.Run(t, providertest.Adapter{
		New: func(opts ...llms.Option) *llms.Model {
			return openai.New(modelName, opts...).With(openai.WithResponses(true))
		},
		Streams: isStreamingRequest,
		Error:   formatError,
		Whole: func(response providertest.Reply) string {
			body, _, _ := formatBodyAndEvents(response)
			return body
		},
		Stream: func(response providertest.Reply) ([]string, string) {
			_, events, end := formatBodyAndEvents(response)
			if response.Error != "" {
				end = "event: error\n" + formatSSEData(jsonObject{"type": "error", "code": "server_error", "message": response.Error})
			} else if response.Finish == "" && !response.Empty {
				end = ""
			}
			return events, end
		},
	})
}
