package openai_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
)

const modelName = "gpt-6-luna"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newTestModel(t *testing.T, model string, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := fakeapi.StartOpenAI(t, responses...)
	return openai.New(model, server.Options()...), server
}

var tools = []llms.Tool{
	{Name: "find", Description: "Finds.", Parameters: json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}}}`)},
	{Name: "now"},
}

func newToolRequest(choice llms.ToolChoice) *llms.Request {
	return &llms.Request{Messages: []llms.Message{llms.User("Hi")}, Tools: tools, ToolChoice: choice}
}

func newStructuredRequest() *llms.Request {
	req := llms.Prompt("Hi")
	req.Output = &llms.Output{Name: "find", Schema: tools[0].Parameters, Instructions: "Write JSON.",
		Methods: []llms.Method{llms.MethodNative, llms.MethodFunction, llms.MethodInstructions}}
	return req
}

func TestChat_ReturnsTextAndUsage(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		const text = `Crème "error": {"a"} 🍮`
		model, server := newTestModel(t, modelName, fakeapi.NewTextResponse(text))
		resp, err := invoke(t, model, llms.Prompt("Name a dessert."))
		require.NoError(t, err)
		assert.Equal(t, &llms.Response{Message: llms.Assistant(text), Finish: llms.FinishStop, RawFinish: "stop", Usage: fakeapi.Usage, Model: modelName}, resp)
		assert.JSONEq(t, `[{"role":"user","content":"Name a dessert."}]`, server.LastRequest().LookupJSON("messages"))
		assert.NotRegexp(t, "temperature|top_p|tokens|effort|tool|stop|seed", server.LastRequest().Body, "unset settings must be omitted")
	})
}

func TestChat_EncodesSettings(t *testing.T) {
	for model, expected := range map[string]string{
		"gpt-6-luna":  `"reasoning_effort":"none","max_completion_tokens":50`,
		"gpt-5.6-sol": `"reasoning_effort":"none","max_completion_tokens":50`,
		"gpt-4o":      `"max_tokens":50`,
		"llama3.2":    `"max_tokens":50`,
		"o3-local":    `"max_tokens":50`, // the SDK would reject the model names "o3-local" and "ada"
		"ada":         `"max_tokens":50`,
		"gpt-oss-20b": `"max_tokens":50`,
	} {
		testModel, server := newTestModel(t, model, fakeapi.NewTextResponse("ok"))
		_, err := testModel.With(llms.WithTemperature(0), llms.WithTopP(0), llms.WithSeed(0), llms.WithMaxTokens(50)).Invoke(t.Context(), llms.Prompt("Hi"))
		require.NoError(t, err)
		assert.JSONEq(t, fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Hi"}],"temperature":0,"top_p":0,"seed":0,"stream":false,%s}`, model, expected), server.LastRequest().Body)
	}
}

func TestChat_RejectsUnsupportedSettings(t *testing.T) {
	for model, option := range map[string]llms.Option{"gpt-6-astra": llms.WithTemperature(0), "o3": llms.WithTemperature(0), modelName: llms.WithStop("END")} {
		testModel, _ := newTestModel(t, model)
		_, err := testModel.With(option).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrUnsupported, model)
	}
}

func TestChat_DisablesReasoningForTools(t *testing.T) {
	for model, expectedEffort := range map[string]string{"gpt-6-luna": "none", "gpt-6-sol": "none", "gpt-5.6-terra": "none", "gpt-5.4": "", "gpt-4o": "", "qwen3": ""} {
		testModel, server := newTestModel(t, model, fakeapi.NewTextResponse("{}"))
		resp, err := testModel.Invoke(t.Context(), newToolRequest(llms.ToolNamed("now")))
		require.NoError(t, err, model)
		assert.Equal(t, llms.FinishToolCalls, resp.Finish)
		assert.Equal(t, expectedEffort, server.LastRequest().LookupText("reasoning_effort"), model)
	}
	for _, model := range []string{"gpt-6-astra", "gpt-6.1-sol", "gpt-6.1-terra", "gpt-6.2-astra", "gpt-6.2-sol"} {
		testModel, server := newTestModel(t, model, fakeapi.NewTextResponse("{}"))
		_, err := testModel.Invoke(t.Context(), newToolRequest(llms.ToolChoice{}))
		assert.ErrorIs(t, err, llms.ErrUnsupported)
		assert.ErrorContains(t, err, "WithResponses(true)")
		req := newStructuredRequest()
		req.Output.Methods = req.Output.Methods[1:]
		resp, err := testModel.Invoke(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, llms.MethodInstructions, resp.Output.Method)
		assert.Len(t, server.Requests(), 1)
	}
}

func TestChat_DisablesReasoningForTemperatureOnlyIfSupported(t *testing.T) {
	for _, model := range []string{"gpt-6.2-astra", "gpt-6.2-sol"} {
		testModel, server := newTestModel(t, model)
		_, err := testModel.With(llms.WithTemperature(0)).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrUnsupported, model)
		assert.Empty(t, server.Requests())
	}

	model, server := newTestModel(t, "gpt-6.1-terra", fakeapi.NewTextResponse("ok"))
	model = model.With(llms.WithTemperature(0))
	_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "none", server.LastRequest().LookupText("reasoning_effort"))
	_, err = model.Invoke(t.Context(), newToolRequest(llms.ToolChoice{}))
	assert.ErrorContains(t, err, "does not support tools on Chat Completions", `the effort "none" must not enable tools`)
}

func TestChat_EncodesToolChoice(t *testing.T) {
	for expected, choice := range map[string]llms.ToolChoice{
		``: {}, `"auto"`: {Mode: llms.ToolAuto}, `"none"`: {Mode: llms.ToolNone}, `"required"`: {Mode: llms.ToolRequired},
		`{"type":"function","function":{"name":"now"}}`: llms.ToolNamed("now"),
	} {
		model, server := newTestModel(t, modelName, fakeapi.NewTextResponse("{}"))
		_, err := model.Invoke(t.Context(), newToolRequest(choice))
		require.NoError(t, err)
		assert.Equal(t, expected, server.LastRequest().LookupJSON("tool_choice"))
		assert.Equal(t, string(tools[0].Parameters), server.LastRequest().LookupJSON("tools.0.function.parameters"), "key order must be preserved")
		assert.Equal(t, "object", server.LastRequest().LookupText("tools.1.function.parameters.type"))
	}

	model, server := newTestModel(t, "qwen3", fakeapi.NewTextResponse("{}"))
	_, err := model.Invoke(t.Context(), newToolRequest(llms.ToolNamed("now")))
	require.NoError(t, err)
	assert.Equal(t, "required", server.LastRequest().LookupText("tool_choice"), "compatible servers ignore a named tool choice")
	assert.Equal(t, "now", server.LastRequest().LookupText("tools.0.function.name"))
	assert.Empty(t, server.LastRequest().LookupJSON("tools.1"))

	model, _ = newTestModel(t, "qwen3", fakeapi.Response{Calls: []llms.ToolCall{{Name: "now"}}})
	_, err = model.Invoke(t.Context(), newToolRequest(llms.ToolChoice{Mode: llms.ToolNone}))
	assert.ErrorIs(t, err, llms.ErrUnsupported, "the server ignored the choice")
}

func TestChat_RoundTripsToolCalls(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		calls := []llms.ToolCall{{ID: "a", Name: "find", Arguments: `{"a":9007199254740993}`}, {Name: "now"}}
		model, server := newTestModel(t, modelName, fakeapi.Response{Calls: calls}, fakeapi.NewTextResponse("Done."))
		req := newToolRequest(llms.ToolChoice{})
		resp, err := invoke(t, model, req)
		require.NoError(t, err)
		assert.Equal(t, calls, resp.ToolCalls())

		req.Messages = append(req.Messages, resp.Message,
			llms.Results(llms.ToolResult{CallID: "a", Name: "find"}, llms.ToolResult{Name: "now", Content: "no clock", IsError: true}))
		_, err = invoke(t, model, req)
		require.NoError(t, err)
		assert.JSONEq(t, `[{"role":"user","content":"Hi"},
			{"role":"assistant","content":"","tool_calls":[
				{"id":"a","type":"function","function":{"name":"find","arguments":"{\"a\":9007199254740993}"}},
				{"id":"call_2_2","type":"function","function":{"name":"now","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"a","content":""},
			{"role":"tool","tool_call_id":"call_2_2","content":"Error: no clock"}]`, server.LastRequest().LookupJSON("messages"))
	})
}

func TestChat_EncodesFiles(t *testing.T) {
	model, server := newTestModel(t, modelName, fakeapi.NewTextResponse("ok"))
	invokeWithFiles := func(files ...llms.File) error {
		_, err := model.Invoke(t.Context(), &llms.Request{Messages: []llms.Message{llms.User("Look.", files...)}})
		return err
	}
	require.NoError(t, invokeWithFiles(llms.File{MIMEType: "image/png", Data: []byte("png")}, llms.File{MIMEType: "image/jpeg", URL: "https://example.com/a.jpg"},
		llms.File{MIMEType: "application/pdf", Data: []byte("pdf"), Name: "menu.pdf"}))
	assert.JSONEq(t, `[{"type":"text","text":"Look."},
		{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}},
		{"type":"image_url","image_url":{"url":"https://example.com/a.jpg"}},
		{"type":"file","file":{"filename":"menu.pdf","file_data":"data:application/pdf;base64,cGRm"}}]`, server.LastRequest().LookupJSON("messages.0.content"))

	assert.ErrorIs(t, invokeWithFiles(llms.File{MIMEType: "audio/wav", Data: []byte("wav")}), llms.ErrUnsupported)
	assert.ErrorIs(t, invokeWithFiles(llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"}), llms.ErrUnsupported)
	assert.Len(t, server.Requests(), 1)
}

func TestChat_AddsInstructionsForCompatibleServers(t *testing.T) {
	for model, expected := range map[string]string{modelName: "Hi", "qwen3": "Hi\n\nWrite JSON."} {
		testModel, server := newTestModel(t, model, fakeapi.NewTextResponse("{}"))
		_, err := testModel.Invoke(t.Context(), newStructuredRequest())
		require.NoError(t, err)
		assert.Equal(t, "true", server.LastRequest().LookupJSON("response_format.json_schema.strict"))
		assert.Equal(t, expected, server.LastRequest().LookupText("messages.0.content"))
	}
}

// A spyTransport records the last request and returns a fixed response, without network I/O.
type spyTransport struct{ lastRequest *http.Request }

func (s *spyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	s.lastRequest = r
	body := formatCompletion(`"content":"ok"`, "stop")
	if strings.HasSuffix(r.URL.Path, "/responses") {
		body = formatResponse("completed", formatMessageItem("ok"))
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestNew_ScopesEnvironmentCredentials(t *testing.T) {
	const defaultURL, otherURL = "https://api.openai.com/v1/responses", "http://other.test/v1"
	tenantKey := llms.ForProvider("openai", llms.WithAPIKey("tenant"))
	for caseName, tc := range map[string]struct {
		env                                                 []string
		modelOption, callOption                             llms.Option
		expectedURL, expectedAuthorization, expectedAccount string
	}{
		"default base URL":       {expectedURL: defaultURL, expectedAuthorization: "Bearer env", expectedAccount: "org proj"},
		"OPENAI_BASE_URL":        {env: []string{"OPENAI_BASE_URL", otherURL + "/"}, expectedURL: otherURL + "/chat/completions", expectedAuthorization: "Bearer env", expectedAccount: "org proj"},
		"OPENAI_API_BASE":        {env: []string{"OPENAI_API_BASE", otherURL}, expectedURL: otherURL + "/chat/completions", expectedAuthorization: "Bearer env", expectedAccount: "org proj"},
		"a key in code":          {modelOption: llms.WithAPIKey("code"), expectedURL: defaultURL, expectedAuthorization: "Bearer code", expectedAccount: "org proj"},
		"a base URL in code":     {modelOption: llms.WithBaseURL(otherURL), expectedURL: otherURL + "/chat/completions"},
		"a base URL in a call":   {modelOption: llms.WithAPIKey("code"), callOption: llms.ForProvider("openai", llms.WithBaseURL(otherURL)), expectedURL: otherURL + "/chat/completions"},
		"a tenant's key":         {callOption: tenantKey, expectedURL: defaultURL, expectedAuthorization: "Bearer tenant"},
		"another provider's key": {callOption: llms.ForProvider("palm", llms.WithAPIKey("google")), expectedURL: defaultURL, expectedAuthorization: "Bearer env", expectedAccount: "org proj"},
	} {
		t.Run(caseName, func(t *testing.T) {
			fakeapi.SetEnv(t, append([]string{"OPENAI_API_KEY", "env", "OPENAI_ORG_ID", "org\r", "OPENAI_PROJECT_ID", "proj\r"}, tc.env...)...)
			var transport spyTransport
			model := openai.New(modelName, llms.WithHTTPClient(&http.Client{Transport: &transport}), tc.modelOption)
			_, err := model.Invoke(llms.ContextWith(t.Context(), tc.callOption), llms.Prompt("Hi"))
			require.NoError(t, err)
			header := transport.lastRequest.Header
			assert.Equal(t, tc.expectedURL, transport.lastRequest.URL.String())
			assert.Equal(t, tc.expectedAuthorization, header.Get("Authorization"))
			assert.Equal(t, tc.expectedAccount, strings.TrimSpace(header.Get("OpenAI-Organization")+" "+header.Get("OpenAI-Project")))
		})
	}
}

func TestModel_ReportsMissingOrInvalidKey(t *testing.T) {
	fakeapi.SetEnv(t)
	var transport spyTransport
	_, err := openai.New(modelName, llms.WithHTTPClient(&http.Client{Transport: &transport})).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "set OPENAI_API_KEY")
	assert.Nil(t, transport.lastRequest)

	model, _ := newTestModel(t, modelName)
	_, err = model.With(llms.WithAPIKey("sk-wrong-key")).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "provided: [key].")
}

func TestModel_RejectsInvalidRequestBeforeSending(t *testing.T) {
	systemImage := llms.Message{Role: llms.RoleSystem, Parts: []llms.Part{{File: &llms.File{MIMEType: "image/png", Data: []byte("png")}}}}
	for expected, tc := range map[string]struct {
		model   string
		message llms.Message
	}{
		"the model name is empty":                      {"", llms.User("Hi")},
		`message 2: the result of "now" has no CallID`: {modelName, llms.Results(llms.ToolResult{Name: "now"})},
		"message 2: not supported: a file in a system": {modelName, systemImage},
	} {
		for _, useResponses := range []bool{false, true} {
			model, server := newTestModel(t, tc.model)
			_, err := model.With(openai.WithResponses(useResponses)).Invoke(t.Context(), &llms.Request{Messages: []llms.Message{llms.User("Hi"), tc.message}})
			assert.ErrorContains(t, err, expected)
			assert.Empty(t, server.Requests())
		}
	}
}
