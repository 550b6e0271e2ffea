package anthropic_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
)

const currentModel, olderModel = "claude-sonnet-5-5", "claude-haiku-4-5-20251001"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newTestModel(t *testing.T, modelName string, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := fakeapi.StartAnthropic(t, responses...)
	return anthropic.New(modelName, server.Options()...), server
}

func newInvalidRequestError(message string) fakeapi.Response {
	return fakeapi.NewAnthropicError(400, "invalid_request_error", message)
}

const findSchema = `{"type":"object","properties":{"z":{"type":"string"},"id":{"type":"integer"}},"required":["z","id"],"additionalProperties":false}`

var (
	userGreeting = []llms.Message{llms.User("Hi")}
	tools        = []llms.Tool{{Name: "find", Description: "Finds.", Parameters: json.RawMessage(findSchema)}, {Name: "now"}}
)

func newStructuredRequest(methods ...llms.Method) *llms.Request {
	return &llms.Request{Messages: userGreeting, Output: &llms.Output{Name: "find", Schema: json.RawMessage(findSchema), Instructions: "Write JSON.", Methods: methods}}
}

func TestRequest_OmitsUnsetFields(t *testing.T) {
	model, server := newTestModel(t, olderModel, fakeapi.NewTextResponse("ok"))
	resp, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, &llms.Response{Message: llms.Assistant("ok"), Finish: llms.FinishStop, RawFinish: "end_turn", Usage: fakeapi.Usage, Model: olderModel}, resp)
	assert.JSONEq(t, `{"model":"`+olderModel+`","max_tokens":32000,"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]}]}`, server.LastRequest().Body)

	_, err = model.With(llms.WithTemperature(0), llms.WithTopP(0.5), llms.WithMaxTokens(64000), llms.WithStop("END"),
		anthropic.WithBetas("a", "b"), anthropic.WithExtraBody(map[string]any{"metadata": map[string]string{"user_id": "u"}}),
	).Invoke(t.Context(), newStructuredRequest(llms.MethodNative))
	require.NoError(t, err)
	for path, expected := range map[string]string{
		"temperature": "0", "top_p": "0.5", "max_tokens": "64000", "stop_sequences": `["END"]`, "metadata": `{"user_id":"u"}`,
		"output_config.format.schema": findSchema,
	} {
		assert.Equal(t, expected, server.LastRequest().LookupJSON(path), path)
	}
	assert.Equal(t, "a,b", server.LastRequest().Header.Get("Anthropic-Beta"))
}

func TestRequest_EncodesThinkingConfig(t *testing.T) {
	for _, tc := range []struct {
		model                            string
		option                           llms.Option
		expectedThinking, expectedEffort string
	}{
		{currentModel, llms.WithReasoningEffort(llms.EffortMax), `{"type":"adaptive"}`, "max"},
		{currentModel, llms.WithReasoningEffort(llms.EffortNone), `{"type":"between_tools"}`, ""},
		{"claude-opus-4-6", llms.WithReasoningEffort(llms.EffortLow), `{"type":"adaptive"}`, "low"},
		{"claude-sonnet-4-20250514", llms.WithReasoningEffort(llms.EffortLow), `{"type":"enabled","budget_tokens":1024}`, ""},
		{olderModel, llms.WithReasoningEffort(llms.EffortHigh), `{"type":"enabled","budget_tokens":24576}`, ""},
		{olderModel, llms.WithReasoningEffort(llms.EffortNone), `{"type":"disabled"}`, ""},
		{olderModel, anthropic.WithThinkingBudget(2000), `{"type":"enabled","budget_tokens":2000}`, ""},
	} {
		model, server := newTestModel(t, tc.model, fakeapi.NewTextResponse("{}"))
		_, err := model.With(tc.option).Invoke(t.Context(), newStructuredRequest(llms.MethodFunction))
		require.NoError(t, err)
		assert.JSONEq(t, tc.expectedThinking, server.LastRequest().LookupJSON("thinking"))
		assert.Equal(t, tc.expectedEffort, server.LastRequest().LookupText("output_config.effort"))
		assert.Len(t, server.Requests(), 1, "a required tool choice must not be attempted")
	}
}

func TestRequest_RejectsUnsupportedInput(t *testing.T) {
	for expected, tc := range map[string]struct {
		model string
		req   llms.Request
	}{
		"no seed":                       {currentModel, llms.Request{Settings: llms.Settings{Seed: new(int64(1))}}},
		"temperature":                   {currentModel, llms.Request{Settings: llms.Settings{Temperature: new(0.0)}}},
		`"minimal"`:                     {currentModel, llms.Request{Settings: llms.Settings{ReasoningEffort: llms.EffortMinimal}}},
		`"max"`:                         {olderModel, llms.Request{Settings: llms.Settings{ReasoningEffort: llms.EffortMax}}},
		"type.disabled":                 {"claude-opus-5-5", llms.Request{Settings: llms.Settings{ReasoningEffort: llms.EffortNone}}},
		"tool_choice":                   {currentModel, llms.Request{Tools: tools, ToolChoice: llms.ToolNamed("now")}},
		"prefill":                       {currentModel, llms.Request{Messages: []llms.Message{userGreeting[0], llms.Assistant("Once")}}},
		"audio/wav":                     {currentModel, llms.Request{Messages: []llms.Message{llms.User("Hi", llms.File{MIMEType: "audio/wav", Data: []byte("x")})}}},
		"non-empty":                     {currentModel, llms.Request{Messages: []llms.Message{llms.System("Hi"), llms.User(" ")}}},
		"the model does not support it": {"claude-3-7-sonnet-latest", *newStructuredRequest(llms.MethodNative)},
	} {
		if tc.req.Messages == nil {
			tc.req.Messages = userGreeting
		}
		model, _ := newTestModel(t, tc.model)
		_, err := model.Invoke(t.Context(), &tc.req)
		assert.ErrorIs(t, err, llms.ErrUnsupported, expected)
		assert.ErrorContains(t, err, expected)
	}
	model, server := newTestModel(t, olderModel)
	for expected, opts := range map[string][]llms.Option{
		"WithMaxTokens": {llms.WithReasoningEffort(llms.EffortMedium), llms.WithMaxTokens(100)},
		"both set":      {llms.WithReasoningEffort(llms.EffortLow), anthropic.WithThinkingBudget(2000)},
		"at least 1024": {anthropic.WithThinkingBudget(0)},
	} {
		_, err := model.With(opts...).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorContains(t, err, expected)
	}
	assert.Empty(t, server.Requests())
}

func TestRequest_EncodesMessagesAndFiles(t *testing.T) {
	model, server := newTestModel(t, currentModel, fakeapi.NewTextResponse("A cod."))
	_, err := model.Invoke(t.Context(), &llms.Request{Messages: []llms.Message{
		llms.System("Be brief."), llms.User("Hi\xff"), llms.Assistant("\n"), llms.System("Be kind."),
		llms.User("", llms.File{MIMEType: "image/png", Data: []byte("png")}, llms.File{MIMEType: "image/jpeg", URL: "https://example.com/a.jpg"},
			llms.File{MIMEType: "application/pdf", Data: []byte("pdf"), Name: "menu.pdf"}, llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"}),
	}})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"type":"text","text":"Be brief."},{"type":"text","text":"Be kind."}]`, server.LastRequest().LookupJSON("system"))
	assert.JSONEq(t, `[{"role":"user","content":[{"type":"text","text":"Hi\ufffd"}]},{"role":"user","content":[
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}},
		{"type":"image","source":{"type":"url","url":"https://example.com/a.jpg"}},
		{"type":"document","title":"menu.pdf","source":{"type":"base64","media_type":"application/pdf","data":"cGRm"}},
		{"type":"document","source":{"type":"url","url":"https://example.com/a.pdf"}}]}]`, server.LastRequest().LookupJSON("messages"))
}

func TestRequest_EncodesToolChoice(t *testing.T) {
	for expected, choice := range map[string]llms.ToolChoice{
		`{"type":"auto"}`: {Mode: llms.ToolAuto}, `{"type":"any"}`: {Mode: llms.ToolRequired}, `{"type":"none"}`: {Mode: llms.ToolNone},
		`{"type":"tool","name":"now"}`: llms.ToolNamed("now"),
	} {
		model, server := newTestModel(t, olderModel, fakeapi.NewTextResponse("{}"))
		_, err := model.Invoke(t.Context(), &llms.Request{Messages: userGreeting, Tools: tools, ToolChoice: choice})
		require.NoError(t, err)
		assert.JSONEq(t, expected, server.LastRequest().LookupJSON("tool_choice"))
		assert.Equal(t, findSchema, server.LastRequest().LookupJSON("tools.0.input_schema"), "key order must be preserved")
	}
}

var toolCalls = []llms.ToolCall{{ID: "a", Name: "find", Arguments: `{"z":"é","id":9007199254740993}`}, {ID: "b", Name: "now", Arguments: `{}`}}

func TestRequest_OmitsThinkingBlocksAfterPrefixChange(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, server := newTestModel(t, currentModel, fakeapi.Response{Text: "Looking.", Calls: toolCalls})
		tools := []llms.Tool{{Name: "find", Strict: true, Parameters: json.RawMessage(findSchema[:1] + `"description": "<a>",` + findSchema[1:])}, tools[1]}
		req := &llms.Request{Messages: []llms.Message{llms.System("Be brief.\xff"), llms.User("Hi\xff")}, Tools: tools}
		for range 2 {
			resp, err := invoke(t, model, req)
			require.NoError(t, err)
			assert.Equal(t, toolCalls, resp.ToolCalls())
			assert.Equal(t, "Let me see.", resp.Reasoning)
			req = fakeapi.AppendFollowUp(t, req, resp)
		}
		countSentSignatures := func(req llms.Request) (count int) {
			_, err := invoke(t, model, &req)
			require.NoError(t, err, "the server checks each signature against its prefix")
			for _, i := range []int{1, 3} {
				if server.LastRequest().LookupJSON(fmt.Sprintf("messages.%d.content.0.signature", i)) != "" {
					count++
				}
			}
			return count
		}
		assert.Equal(t, 2, countSentSignatures(*req))
		assert.Regexp(t, `^{"z":"[^"]+","id":9007199254740993}$`, server.LastRequest().LookupJSON("messages.1.content.2.input"))

		assert.Zero(t, countSentSignatures(llms.Request{Messages: req.Messages}), "without the tools")
		assert.Equal(t, "none", server.LastRequest().LookupText("tool_choice.type"))
		assert.Zero(t, countSentSignatures(llms.Request{Messages: req.Messages[1:], Tools: tools}), "without the system message")
		req.Messages[3].Parts[0].ToolResult.Content = "edited"
		assert.Equal(t, 1, countSentSignatures(*req), "only the block after the edit is omitted")

		model = anthropic.New(olderModel, server.Options()...)
		assert.Equal(t, 2, countSentSignatures(llms.Request{Messages: req.Messages}), "an older model requires all thinking blocks")
	})
}

func TestNew_ReadsOnlyDocumentedEnvironmentVariables(t *testing.T) {
	server := fakeapi.StartAnthropic(t, fakeapi.NewTextResponse("ok"))
	fakeapi.SetEnv(t, "ANTHROPIC_API_KEY", fakeapi.APIKey, "ANTHROPIC_BASE_URL", server.URL+"/v1/",
		"ANTHROPIC_AUTH_TOKEN", "ambient", "ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient", "ANTHROPIC_PROFILE", "ambient")
	_, err := anthropic.New(currentModel).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(server.LastRequest()), "ambient")

	_, err = anthropic.New(currentModel, llms.WithBaseURL(server.URL)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.NotRegexp(t, "ambient|"+fakeapi.APIKey, fmt.Sprint(server.LastRequest()), "a base URL set in code must not receive environment credentials")
}
