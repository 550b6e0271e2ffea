package palm_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/palm"
)

const modelName = "gemini-3.8-flash"

// TestMain's leak check ignores the goroutine that OpenCensus, an SDK dependency, starts during initialization.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func newTestModel(t *testing.T, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := fakeapi.StartGemini(t, responses...)
	return palm.New(modelName, server.Options()...), server
}

func TestModel_ReturnsTextAndUsage(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, server := newTestModel(t, fakeapi.NewTextResponse("Crème brûlée, “hot” 🍮"))
		resp, err := invoke(t, model, llms.Prompt("Name a dessert."))
		require.NoError(t, err)
		assert.Equal(t, "gemini", resp.Message.Payload.Provider, "the signature must be usable by llms/gemini")
		resp.Message.Payload = nil
		assert.Equal(t, &llms.Response{
			Message: llms.Assistant("Crème brûlée, “hot” 🍮"), Finish: llms.FinishStop, RawFinish: "STOP", Usage: fakeapi.Usage, Model: modelName,
		}, resp)
		sentRequest := server.LastRequest()
		assert.JSONEq(t, `[{"role":"user","parts":[{"text":"Name a dessert."}]}]`, sentRequest.LookupJSON("contents"))
		assert.NotRegexp(t, "temperature|topP|maxOutputTokens|tool", sentRequest.Body)
		assert.Equal(t, fakeapi.APIKey, sentRequest.Header.Get("X-Goog-Api-Key"))
		assert.NotContains(t, sentRequest.URL.String(), fakeapi.APIKey)
	})
}

func TestRequest_EncodesSettings(t *testing.T) {
	model, server := newTestModel(t, fakeapi.NewTextResponse("ok"))
	_, err := model.With(llms.WithTemperature(0), llms.WithTopP(0.5), llms.WithMaxTokens(1<<31-1), llms.WithStop("END")).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"temperature":0,"topP":0.5,"maxOutputTokens":2147483647,"stopSequences":["END"]}`, server.LastRequest().LookupJSON("generationConfig"))
}

func TestRequest_EncodesMessagesAndFiles(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, server := newTestModel(t, fakeapi.NewTextResponse("A cod."))
		resp, err := invoke(t, model, &llms.Request{Messages: []llms.Message{
			llms.System("Be brief."), llms.User("Hi"), llms.Assistant(""), llms.User("Hello?\xff"), llms.Assistant("Yes?"), llms.System("Be kind."),
			llms.User("What is this?", llms.File{MIMEType: "image/png", Data: []byte("png")}, llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"}),
		}})
		require.NoError(t, err)
		assert.Equal(t, "A cod.", resp.Text())
		assert.Equal(t, fakeapi.Usage, resp.Usage, "usage must come from the last chunk")
		assert.JSONEq(t, `{"parts":[{"text":"Be brief."},{"text":"\n\nBe kind."}]}`, server.LastRequest().LookupJSON("systemInstruction"))
		assert.JSONEq(t, `[
			{"role":"user","parts":[{"text":"Hi"},{"text":"\n\nHello?\ufffd"}]},
			{"role":"model","parts":[{"text":"Yes?"}]},
			{"role":"user","parts":[{"text":"What is this?"},{"inlineData":{"mimeType":"image/png","data":"cG5n"}},
				{"fileData":{"mimeType":"application/pdf","fileUri":"https://example.com/a.pdf"}}]}]`, server.LastRequest().LookupJSON("contents"))
	})
}

var tools = []llms.Tool{
	{Name: "find", Description: "Finds.", Parameters: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"],"additionalProperties":false}`)},
	{Name: "now", Parameters: json.RawMessage(`{"type":"object","properties":{}}`)},
}

func TestRequest_EncodesToolChoice(t *testing.T) {
	for expected, choice := range map[string]llms.ToolChoice{
		`null`:       {},
		`{"mode":1}`: {Mode: llms.ToolAuto},
		`{"mode":2}`: {Mode: llms.ToolRequired},
		`{"mode":3}`: {Mode: llms.ToolNone},
		`{"mode":2,"allowedFunctionNames":["now"]}`: llms.ToolNamed("now"),
	} {
		model, server := newTestModel(t, fakeapi.NewTextResponse("{}"))
		_, err := model.Invoke(t.Context(), &llms.Request{Messages: []llms.Message{llms.User("Hi")}, Tools: tools, ToolChoice: choice})
		require.NoError(t, err)
		if actual := server.LastRequest().LookupJSON("toolConfig.functionCallingConfig"); actual != "" || expected != "null" {
			assert.JSONEq(t, expected, actual)
		}
		assert.JSONEq(t, `[{"name":"find","description":"Finds.","parameters":{"type":6,"properties":{"id":{"type":3}},"required":["id"]}},{"name":"now"}]`,
			server.LastRequest().LookupJSON("tools.0.functionDeclarations"))
	}
}

func TestResponse_PreservesToolCallArgumentsAndIDs(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		calls := []llms.ToolCall{{ID: "a", Name: "find", Arguments: `{"z":1,"id":9007199254740993}`}, {ID: "b", Name: "now", Arguments: `{}`}}
		model, _ := newTestModel(t, fakeapi.Response{Text: "Looking.", Calls: calls})
		resp, err := invoke(t, model, &llms.Request{Messages: []llms.Message{llms.User("Hi")}, Tools: tools})
		require.NoError(t, err)
		assert.Equal(t, calls, resp.ToolCalls())
		assert.Equal(t, "Looking.", resp.Text())
		assert.Equal(t, llms.FinishToolCalls, resp.Finish)
	})
}

func TestRequest_EncodesResponseSchema(t *testing.T) {
	model, server := newTestModel(t, fakeapi.NewTextResponse(`[]`))
	req := llms.Prompt("Hi")
	req.Output = &llms.Output{Name: "sizes", Methods: []llms.Method{llms.MethodNative}, Schema: json.RawMessage(`{"type":"array","items":{
		"type":"object","required":["size"],"additionalProperties":false,
		"properties":{"size":{"type":"string","enum":["S","L"],"description":"The size."},"due":{"type":["string","null"],"format":"date-time"}}}}`)}
	resp, err := model.Invoke(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, llms.OutputEncoding{Method: llms.MethodNative, Dialect: llms.DialectGeminiOpenAPI}, resp.Output)
	assert.JSONEq(t, `{"responseMimeType":"application/json","responseSchema":{"type":5,"items":{"type":6,"required":["size"],"properties":{
		"size":{"type":1,"enum":["S","L"],"description":"The size."},"due":{"type":1,"format":"date-time","nullable":true}}}}}`, server.LastRequest().LookupJSON("generationConfig"))
}

func TestRequest_RejectsUnsupportedInput(t *testing.T) {
	userGreeting := []llms.Message{llms.User("Hi")}
	callMessage := llms.Message{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &llms.ToolCall{Name: "now"}}}}
	systemImage := llms.Message{Role: llms.RoleSystem, Parts: []llms.Part{{File: &llms.File{MIMEType: "image/png", Data: []byte("png")}}}}
	for expected, req := range map[string]*llms.Request{
		"seed":             {Messages: userGreeting, Settings: llms.Settings{Seed: new(int64(1))}},
		"llms/gemini":      {Messages: []llms.Message{userGreeting[0], callMessage, llms.Results(llms.ToolResult{Name: "now", Content: "noon"})}},
		"must end with":    {Messages: []llms.Message{userGreeting[0], llms.Assistant("Once upon")}},
		"non-empty":        {Messages: []llms.Message{llms.System("Hi"), llms.User("")}},
		"file in a system": {Messages: []llms.Message{systemImage, userGreeting[0]}},
		`"minimum"`:        {Messages: userGreeting, Format: &llms.Format{Schema: json.RawMessage(`{"type":"integer","minimum":1}`)}},
		`type is "null"`:   {Messages: userGreeting, Format: &llms.Format{Schema: json.RawMessage(`{"type":"array","items":{"type":"null"}}`)}},
		"a map": {Messages: userGreeting, Tools: []llms.Tool{{Name: "f", Parameters: json.RawMessage(
			`{"type":"object","properties":{"m":{"type":"object","additionalProperties":{"type":"string"}}}}`)}}},
	} {
		model, server := newTestModel(t)
		_, err := model.Invoke(t.Context(), req)
		assert.ErrorIs(t, err, llms.ErrUnsupported, expected)
		assert.ErrorContains(t, err, expected)
		assert.Empty(t, server.Requests())
	}
}

func TestNew_ValidatesModelName(t *testing.T) {
	fakeapi.SetEnv(t)
	server := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok"))
	for _, invalidName := range []string{"text-bison-001", "models/chat-bison-001", "text-bison@002", "text-unicorn", "PaLM-2", "", "../files/x", "a?b"} {
		_, err := palm.New(invalidName, server.Options()...).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorContains(t, err, modelName, invalidName)
	}
	assert.Empty(t, server.Requests())

	_, err := palm.New("text-bison-001", llms.WithHTTPClient(newOfflineClient(t))).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrUnsupported, "the invalid name takes precedence over the missing key")

	_, err = palm.New("models/"+modelName, server.Options(llms.WithBaseURL(server.URL+"/v1beta/"))...).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.NoError(t, err)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newOfflineClient(t *testing.T) *http.Client {
	return &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		t.Errorf("unexpected request to %v", r.URL)
		return nil, http.ErrNotSupported
	})}
}

func TestNew_ReadsEnvironmentVariables(t *testing.T) {
	server := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok"))
	for _, variable := range []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"} {
		fakeapi.SetEnv(t, variable, fakeapi.APIKey, "GOOGLE_GEMINI_BASE_URL", server.URL)
		_, err := palm.New(modelName).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.NoError(t, err)
	}

	_, err := palm.New(modelName, llms.WithBaseURL(server.URL)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.NotContains(t, fmt.Sprint(server.LastRequest()), fakeapi.APIKey, "a base URL set in code must not receive the environment's API key")

	fakeapi.SetEnv(t)
	_, err = palm.New(modelName, llms.WithHTTPClient(newOfflineClient(t))).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "GEMINI_API_KEY")
}

func TestModel_NeverLoadsDefaultCredentials(t *testing.T) {
	var metadataRequestCount atomic.Int32
	metadataServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { metadataRequestCount.Add(1) }))
	defer metadataServer.Close()
	server := fakeapi.StartGemini(t)
	for _, file := range []string{"", filepath.Join(t.TempDir(), "missing.json")} { // a lookup of the missing file would fail the call
		for _, newAuthEnabled := range []string{"false", "true"} {
			fakeapi.SetEnv(t, "GCE_METADATA_HOST", metadataServer.Listener.Addr().String(), "HOME", t.TempDir(),
				"GOOGLE_APPLICATION_CREDENTIALS", file, "GOOGLE_API_GO_EXPERIMENTAL_ENABLE_NEW_AUTH_LIB", newAuthEnabled)
			_, err := palm.New(modelName, llms.WithBaseURL(server.URL)).Invoke(t.Context(), llms.Prompt("Hi"))
			assert.ErrorContains(t, err, "PERMISSION_DENIED")
			assert.Empty(t, server.LastRequest().Header.Get("Authorization"))
		}
	}
	assert.Zero(t, metadataRequestCount.Load())
}

func TestModel_IsolatesConcurrentTenantKeys(t *testing.T) {
	model, _ := newTestModel(t, fakeapi.NewTextResponse("ok"))
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			key, expected := fakeapi.APIKey, error(nil)
			if i%2 == 1 {
				key, expected = "another-tenant", llms.ErrAuth
			}
			_, err := model.Invoke(llms.ContextWith(t.Context(), llms.ForProvider("palm", llms.WithAPIKey(key))), llms.Prompt("Hi"))
			assert.ErrorIs(t, err, expected)
		})
	}
	wg.Wait()
}
