package gemini_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"cloud.google.com/go/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/gemini"
)

const currentModel, legacyModel = "gemini-3.8-flash", "gemini-2.5-flash"

// TestMain's leak check ignores the goroutine that OpenCensus, an SDK dependency, starts during initialization.
func TestMain(m *testing.M) {
	*gemini.DetectDefaultCredentials = func() (auth.TokenProvider, error) { return nil, errors.New("tests have no default credentials") }
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func newTestModel(t *testing.T, modelName string, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := fakeapi.StartGemini(t, responses...)
	return gemini.New(modelName, server.Options()...), server
}

// findSchema has a property with the same name as the placeholder key of rawJSONTable.
const findSchema = `{"type":"object","properties":{"z":{"type":"string"},"rawJSONIndex":{"type":"integer","minimum":9007199254740993}},"additionalProperties":false}`

var (
	userGreeting = []llms.Message{llms.User("Hi")}
	tools        = []llms.Tool{{Name: "find", Description: "Finds.", Parameters: json.RawMessage(findSchema)}, {Name: "now"}}
	toolCalls    = []llms.ToolCall{{ID: "a", Name: "find", Arguments: `{"z":"é","rawJSONIndex":9007199254740993}`}, {ID: "b", Name: "now", Arguments: `{}`}}
)

func TestRequest_OmitsUnsetFields(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, server := newTestModel(t, currentModel, fakeapi.NewTextResponse("ok"))
		resp, err := invoke(t, model, llms.Prompt("Hi"))
		require.NoError(t, err)
		assert.Equal(t, fakeapi.Usage, resp.Usage)
		assert.JSONEq(t, `{"contents":[{"role":"user","parts":[{"text":"Hi"}]}],"generationConfig":{}}`, server.LastRequest().Body)

		model = model.With(llms.WithTemperature(0), llms.WithTopP(0.9), llms.WithMaxTokens(50), llms.WithStop("END"), llms.WithSeed(0),
			gemini.WithExtraBody(map[string]any{"safetySettings": []any{map[string]any{"threshold": "OFF"}}, "generationConfig": map[string]any{"candidateCount": 1}}))
		_, err = invoke(t, model, &llms.Request{Messages: userGreeting, Format: &llms.Format{Schema: json.RawMessage(findSchema)}})
		require.NoError(t, err)
		assert.JSONEq(t, `{"temperature":0,"topP":0.9,"maxOutputTokens":50,"stopSequences":["END"],"seed":0,"candidateCount":1,
			"responseMimeType":"application/json","responseJsonSchema":`+findSchema+`}`, server.LastRequest().LookupJSON("generationConfig"))
		assert.Equal(t, findSchema, server.LastRequest().LookupJSON("generationConfig.responseJsonSchema"), "key order must be preserved")
		assert.Equal(t, "OFF", server.LastRequest().LookupText("safetySettings.0.threshold"))
	})
}

func TestRequest_EncodesThinkingConfig(t *testing.T) {
	for _, tc := range []struct {
		model    string
		option   llms.Option
		expected string
	}{
		{currentModel, llms.WithReasoningEffort(llms.EffortLow), `{"thinkingLevel":"LOW"}`},
		{"gemini-flash-latest", llms.WithReasoningEffort(llms.EffortHigh), `{"thinkingLevel":"HIGH"}`},
		{currentModel, gemini.WithThoughts(), `{"includeThoughts":true}`},
		{legacyModel, gemini.WithThoughts(), `{"includeThoughts":true}`},
		{legacyModel, llms.WithReasoningEffort(llms.EffortNone), `{"thinkingBudget":0}`},
		{legacyModel, llms.WithReasoningEffort(llms.EffortMedium), `{"thinkingBudget":8192}`},
		{legacyModel, gemini.WithThinkingBudget(-1), `{"thinkingBudget":-1}`},
	} {
		model, server := newTestModel(t, tc.model, fakeapi.NewTextResponse("ok"))
		_, err := model.With(tc.option).Invoke(t.Context(), llms.Prompt("Hi"))
		require.NoError(t, err)
		assert.JSONEq(t, tc.expected, server.LastRequest().LookupJSON("generationConfig.thinkingConfig"))
	}
}

func TestRequest_RejectsUnsupportedInput(t *testing.T) {
	model, _ := newTestModel(t, currentModel)
	for expected, option := range map[string]llms.Option{
		`"none"`: llms.WithReasoningEffort(llms.EffortNone), "MINIMAL": llms.WithReasoningEffort(llms.EffortMinimal),
		"32 bits": llms.WithSeed(1 << 40), "NewVertex": gemini.WithCredentials(staticTokenProvider("t")),
	} {
		_, err := model.With(option).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrUnsupported, expected)
		assert.ErrorContains(t, err, expected)
	}
	_, err := model.With(gemini.WithThinkingBudget(1), llms.WithReasoningEffort(llms.EffortLow)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "both set")
	for _, invalidName := range []string{"", "../files/x", "a..b", "a?b", "text-bison-001"} {
		model, server := newTestModel(t, invalidName)
		_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorContains(t, err, currentModel, invalidName)
		assert.Empty(t, server.Requests())
	}
}

func TestRequest_EncodesMessagesAndFiles(t *testing.T) {
	model, server := newTestModel(t, currentModel, fakeapi.NewTextResponse("A cod."))
	_, err := model.Invoke(t.Context(), &llms.Request{Messages: []llms.Message{
		llms.System("Be brief."), llms.User("Hi"), llms.Assistant(""), llms.User("Hello?\xff"), llms.Assistant("Yes?"), llms.System("Be kind."),
		llms.User("", llms.File{MIMEType: "image/png", Data: []byte("png")}, llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"}),
	}})
	require.NoError(t, err)
	assert.Equal(t, "Be brief.\n\nBe kind.", server.LastRequest().LookupText("systemInstruction.parts.0.text"))
	assert.JSONEq(t, `[{"role":"user","parts":[{"text":"Hi"},{"text":"\n\nHello?\ufffd"}]},{"role":"model","parts":[{"text":"Yes?"}]},
		{"role":"user","parts":[{"inlineData":{"mimeType":"image/png","data":"cG5n"}},
			{"fileData":{"mimeType":"application/pdf","fileUri":"https://example.com/a.pdf"}}]}]`, server.LastRequest().LookupJSON("contents"))
}

func TestRequest_EncodesToolChoice(t *testing.T) {
	model, server := newTestModel(t, currentModel, fakeapi.NewTextResponse("{}"))
	for expected, req := range map[string]llms.Request{
		`{"mode":"AUTO"}`:      {Tools: tools, ToolChoice: llms.ToolChoice{Mode: llms.ToolAuto}},
		`{"mode":"ANY"}`:       {Tools: tools, ToolChoice: llms.ToolChoice{Mode: llms.ToolRequired}},
		`{"mode":"NONE"}`:      {Tools: tools, ToolChoice: llms.ToolChoice{Mode: llms.ToolNone}},
		`{"mode":"VALIDATED"}`: {Tools: []llms.Tool{tools[0], {Name: "now", Strict: true}}},

		`{"mode":"ANY","allowedFunctionNames":["now"]}`: {Tools: tools, ToolChoice: llms.ToolNamed("now")},
	} {
		req.Messages = userGreeting
		_, err := model.Invoke(t.Context(), &req)
		require.NoError(t, err)
		assert.JSONEq(t, expected, server.LastRequest().LookupJSON("toolConfig.functionCallingConfig"))
		assert.Equal(t, findSchema, server.LastRequest().LookupJSON("tools.0.functionDeclarations.0.parametersJsonSchema"))
	}
}

func TestRequest_RoundTripsToolCallsAndSignatures(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, server := newTestModel(t, currentModel, fakeapi.Response{Text: "Looking it up.", Calls: toolCalls}, fakeapi.NewTextResponse("Found it."))
		req := &llms.Request{Messages: userGreeting, Tools: tools}
		for range 3 {
			resp, err := invoke(t, model, req)
			require.NoError(t, err)
			req = fakeapi.AppendFollowUp(t, req, resp)
		}
		assert.JSONEq(t, fmt.Sprintf(`[{"role":"user","parts":[{"text":"Hi"}]},
			{"role":"model","parts":[{"text":"Looking it up."},
				{"functionCall":{"id":"a","name":"find","args":%s},"thoughtSignature":%[2]q},{"functionCall":{"id":"b","name":"now","args":{}}}]},
			{"role":"user","parts":[{"functionResponse":{"id":"a","name":"find","response":{"output":"the result of find"}}},
				{"functionResponse":{"id":"b","name":"now","response":{"output":"the result of now"}}}]},
			{"role":"model","parts":[{"text":"Found it.","thoughtSignature":%[2]q}]},
			{"role":"user","parts":[{"text":"Go on."}]}]`, toolCalls[0].Arguments, fakeapi.GeminiSignature), server.LastRequest().LookupJSON("contents"))
		assert.Equal(t, toolCalls[0].Arguments, server.LastRequest().LookupJSON("contents.1.parts.1.functionCall.args"), "key order and large integers must be preserved")

		req.Messages[1].Payload.Data = json.RawMessage(`{"calls":["not base64"]}`)
		_, err := invoke(t, model, req)
		assert.ErrorContains(t, err, "corrupt")
	})
}

func TestNew_ReadsOnlyDocumentedEnvironmentVariables(t *testing.T) {
	server := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok"))
	fakeapi.SetEnv(t, "GEMINI_API_KEY", fakeapi.APIKey, "GOOGLE_GEMINI_BASE_URL", server.URL+"/v1beta",
		"GOOGLE_GENAI_USE_VERTEXAI", "true", "GOOGLE_CLOUD_PROJECT", "ambient", "GOOGLE_GENAI_API_VERSION", "ambient")
	_, err := gemini.New(currentModel).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.NotRegexp(t, "ambient|unused", fmt.Sprint(server.LastRequest()))

	_, err = gemini.New(currentModel, llms.WithBaseURL(server.URL)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.NotRegexp(t, "unused|"+fakeapi.APIKey, fmt.Sprint(server.LastRequest()), "a base URL set in code must not receive the environment's API key")
}

func TestRequest_EncodesToolHistoryForLegacyModel(t *testing.T) {
	model, server := newTestModel(t, legacyModel, fakeapi.NewTextResponse("{}"))
	req := &llms.Request{Messages: []llms.Message{
		userGreeting[0],
		{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &toolCalls[1]}}},
		llms.Results(llms.ToolResult{CallID: "b", Content: "noon"}),
	}}
	_, err := model.Invoke(t.Context(), req)
	require.NoError(t, err)
	assert.JSONEq(t, `{"name":"now","args":{}}`, server.LastRequest().LookupJSON("contents.1.parts.0.functionCall"), "the call ID must be omitted")

	req.Format = &llms.Format{Schema: json.RawMessage(findSchema)}
	_, err = model.Invoke(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, "\n[called \"now\" with {}]", server.LastRequest().LookupText("contents.1.parts.0.text"))
	assert.Equal(t, "[\"now\" returned \"noon\"]\n", server.LastRequest().LookupText("contents.2.parts.0.text"))
}
