package langchain_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tmc/langchaingo/chains"
	lc "github.com/tmc/langchaingo/llms"
	lcanthropic "github.com/tmc/langchaingo/llms/anthropic"
	lcollama "github.com/tmc/langchaingo/llms/ollama"
	lcopenai "github.com/tmc/langchaingo/llms/openai"
	lcparser "github.com/tmc/langchaingo/outputparser"
	"github.com/tmc/langchaingo/prompts"
	"github.com/tmc/langchaingo/schema"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/langchain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
)

type dish struct {
	Name string `json:"name"`
	Eggs int    `json:"eggs"`
}

const flanJSON = `{"name":"flan","eggs":4}`

var (
	cookPrompt = prompt.Must[string]("Cook {x}.")
	dishSchema = outputparser.For[dish]()
)

// newOpenAIModel returns a model that uses a langchaingo OpenAI client, and the fake server that serves responses.
func newOpenAIModel(t *testing.T, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := fakeapi.StartOpenAI(t, responses...)
	client, err := lcopenai.New(lcopenai.WithBaseURL(server.URL), lcopenai.WithToken(fakeapi.APIKey), lcopenai.WithModel("gpt-4o"))
	require.NoError(t, err)
	return langchain.FromModel("gpt-4o", client, llms.WithRetries(0)), server
}

func TestFromModel_SendsMessagesAndSettings(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, call fakeapi.InvokeFunc) {
		model, server := newOpenAIModel(t, fakeapi.NewTextResponse("Crème brûlée"))
		model = model.With(llms.WithTemperature(0.5), llms.WithMaxTokens(50), llms.WithSeed(7), langchain.WithCallOptions(lc.WithModel("gpt-4.1")))
		resp, err := call(t, model, &llms.Request{Messages: []llms.Message{llms.System("Be brief."), llms.User("Hi", llms.File{MIMEType: "image/png", Data: []byte("png")})}})
		require.NoError(t, err)
		assert.Equal(t, "Crème brûlée", resp.Text())
		assert.Equal(t, fakeapi.Usage.Total(), resp.Usage.Total())
		sentRequest := server.LastRequest()
		assert.Equal(t, []string{`"gpt-4.1"`, "0.5", "50", "7"}, []string{sentRequest.LookupJSON("model"), sentRequest.LookupJSON("temperature"), sentRequest.LookupJSON("max_completion_tokens"), sentRequest.LookupJSON("seed")})
		assert.Equal(t, "data:image/png;base64,cG5n", sentRequest.LookupText("messages.1.content.1.image_url.url"))
	})
}

func TestFromModel_SupportsEveryMethodExceptNative(t *testing.T) {
	for _, parser := range []outputparser.OutputParser[dish]{outputparser.Structured(dishSchema), outputparser.FunctionCall(dishSchema), outputparser.Auto(dishSchema)} {
		model, _ := newOpenAIModel(t, fakeapi.NewTextResponse(flanJSON))
		var lastUpdate chain.Update[dish]
		for update, err := range chain.Stream(t.Context(), chain.New(cookPrompt, model, parser, chain.Reasks(0)), "flan") {
			require.NoError(t, err)
			lastUpdate = update
		}
		assert.Equal(t, dish{"flan", 4}, lastUpdate.Value)
	}
	model, _ := newOpenAIModel(t)
	_, err := chain.New(cookPrompt, model, outputparser.Native(dishSchema)).Invoke(t.Context(), "flan")
	assert.ErrorIs(t, err, llms.ErrUnsupported)
}

func TestFromModel_MapsErrorKinds(t *testing.T) {
	newErrorResponse := func(status int, message string) fakeapi.Response {
		return fakeapi.NewRawResponse(status, fmt.Sprintf(`{"error":{"message":%q}}`, message))
	}
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, call fakeapi.InvokeFunc) {
		for kind, response := range map[error]fakeapi.Response{
			llms.ErrTruncated:     {Text: "Take two", Finish: llms.FinishLength},
			llms.ErrRefused:       {Text: "No.", Finish: llms.FinishRefused},
			llms.ErrRateLimited:   newErrorResponse(429, "Slow down."),
			llms.ErrQuota:         newErrorResponse(429, "You exceeded your current quota."),
			llms.ErrAuth:          newErrorResponse(401, "Incorrect API key provided: "+fakeapi.APIKey),
			llms.ErrContextLength: newErrorResponse(400, "This model's maximum context length is 8 tokens."),
		} {
			model, _ := newOpenAIModel(t, response)
			_, err := call(t, model, llms.Prompt("Hi"))
			require.ErrorIs(t, err, kind)
			assert.NotContains(t, err.Error(), fakeapi.APIKey)
		}
	})

	model, _ := newOpenAIModel(t, fakeapi.NewRawResponse(200, `data: {"choices":[{"delta":{"content":"Take"}}]}`+"\n\n"))
	_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrTruncated, "a stream that ends without a finish reason")

	model, server := newOpenAIModel(t, fakeapi.Response{Text: "Take two eggs", Hang: true})
	_, err = fakeapi.InvokeAndCancel(t, model, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, context.Canceled)
	<-server.Disconnected
}

func TestFromModel_RejectsIgnoredSettings(t *testing.T) {
	model, server := newOpenAIModel(t)
	for _, option := range []llms.Option{
		llms.WithTopP(0.5), llms.WithSeed(0), llms.WithReasoningEffort(llms.EffortLow), llms.WithAPIKey("k"), llms.WithHTTPClient(new(http.Client)),
	} {
		_, err := model.With(option).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrUnsupported)
	}
	assert.Empty(t, server.Requests())

	client, err := lcopenai.New(lcopenai.WithBaseURL(server.URL), lcopenai.WithToken(fakeapi.APIKey), lcopenai.WithModel("o3"))
	require.NoError(t, err)
	for _, reasoningModel := range []*llms.Model{langchain.FromModel("custom", client), model.With(langchain.WithCallOptions(lc.WithModel("gpt-5.6-luna"))),
		model.With(langchain.WithCallOptions(lc.WithModel("gpt-4o-search-preview")))} {
		_, err := reasoningModel.With(llms.WithTemperature(0)).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrUnsupported)
	}
	assert.Empty(t, server.Requests())
}

func TestFromModel_InterruptedAnthropicStreamIsRetryable(t *testing.T) {
	const blockStart = `data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}` + "\n\n"
	for expectedMessage, body := range map[string]string{
		"interrupted stream": blockStart,
		"Overloaded":         blockStart + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n",
	} {
		client, err := lcanthropic.New(lcanthropic.WithBaseURL(startFixedBodyServer(t, body).url), lcanthropic.WithToken("k"))
		require.NoError(t, err)
		_, err = fakeapi.InvokeStreaming(t, langchain.FromModel("claude", client, llms.WithRetries(0)), llms.Prompt("Hi"))
		var apiErr *llms.APIError
		require.ErrorAs(t, err, &apiErr, expectedMessage)
		assert.True(t, apiErr.Retryable, expectedMessage)
		assert.ErrorContains(t, err, expectedMessage)
	}

	server := startFixedBodyServer(t, `{"content":[],"stop_reason":"refusal"}`)
	client, err := lcanthropic.New(lcanthropic.WithBaseURL(server.url), lcanthropic.WithToken("k"))
	require.NoError(t, err)
	_, err = langchain.FromModel("claude", client).Invoke(t.Context(), llms.Prompt("Hi"))
	require.ErrorContains(t, err, "no content")
	assert.Empty(t, server.secondBody, "a non-streaming request is not retried")
}

func TestFromModel_OpenAIStreamErrorIsAPIError(t *testing.T) {
	for message, expected := range map[string]llms.APIError{
		"":                                 {Retryable: true},
		"The server had an error.":         {Retryable: true},
		"You exceeded your current quota.": {Kind: llms.ErrQuota},
		"This model's maximum context length is 8 tokens.": {Kind: llms.ErrContextLength},
	} {
		body := fmt.Sprintf("data: %s\n\ndata: {\"error\":{\"message\":%q}}\n\n", `{"choices":[{"delta":{"content":"Take"}}]}`, message)
		model, _ := newOpenAIModel(t, fakeapi.NewRawResponse(200, body))
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		var actual *llms.APIError
		require.ErrorAs(t, err, &actual, message)
		assert.Equal(t, expected.Kind, actual.Kind, message)
		assert.Equal(t, expected.Retryable, actual.Retryable, message)
		assert.Contains(t, actual.Message, message)
	}
}

func TestFromModel_MissingToolCallIsError(t *testing.T) {
	_, err := langchain.FromModel("custom", &scriptedModel{results: []any{"tool_calls"}}, llms.WithRetries(0)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "has none")
}

type fakeSearch struct{}

func (fakeSearch) Name() string        { return "2nd Web Search" }
func (fakeSearch) Description() string { return "Searches." }
func (fakeSearch) Call(_ context.Context, input string) (string, error) {
	return "found " + input, nil
}

func (fakeSearch) GetRelevantDocuments(_ context.Context, query string) ([]schema.Document, error) {
	return []schema.Document{{PageContent: "about " + query}}, nil
}

const sanitizedToolName = "_2nd_Web_Search"

func TestFromTool_RunsInToolLoop(t *testing.T) {
	model, server := newOpenAIModel(t, fakeapi.Response{Calls: []llms.ToolCall{
		{ID: "a", Name: sanitizedToolName, Arguments: `{"input":"flan"}`}, {ID: "b", Name: sanitizedToolName, Arguments: `{"input":"eggs"}`},
	}}, fakeapi.NewTextResponse("Done."))
	actual, err := chain.New(cookPrompt, model, outputparser.Text(), chain.WithTools(langchain.FromTool(fakeSearch{}))).Invoke(t.Context(), "flan")
	require.NoError(t, err)
	assert.Equal(t, "Done.", actual)
	assert.Equal(t, []string{"found flan", "found eggs"}, []string{server.LastRequest().LookupText("messages.2.content"), server.LastRequest().LookupText("messages.3.content")})
}

func TestFromModel_MergesAnthropicContentBlocks(t *testing.T) {
	server := startFixedBodyServer(t, `{"content":[{"type":"text","text":"Looking."},{"type":"tool_use","id":"a","name":"f","input":{"n":1}}],
		"stop_reason":"tool_use","usage":{"input_tokens":10,"cache_read_input_tokens":4,"output_tokens":3}}`)
	client, err := lcanthropic.New(lcanthropic.WithBaseURL(server.url), lcanthropic.WithToken("k"))
	require.NoError(t, err)
	model, req := langchain.FromModel("claude", client), llms.Prompt("Hi")
	req.Tools = []llms.Tool{{Name: "f"}}
	resp, err := fakeapi.InvokeStreaming(t, model, req)
	require.NoError(t, err)
	assert.Equal(t, "Looking.", resp.Text())
	assert.Equal(t, []llms.ToolCall{{ID: "a", Name: "f", Arguments: `{"n":1}`}}, resp.ToolCalls())
	assert.Equal(t, llms.Usage{Input: 14, Cached: 4, Output: 3}, resp.Usage)

	req.Messages = append(req.Messages, resp.Message, llms.Results(llms.ToolResult{CallID: "a", Name: "f", Content: "one"}))
	_, err = model.Invoke(t.Context(), req)
	require.NoError(t, err)
	assert.Regexp(t, `Looking.*"tool_use".*"tool_result"`, <-server.secondBody)
}

// Each subtest checks claudeSamplingModels against the request body that langchaingo's Anthropic client sends.
func TestFromModel_RejectsSamplingSettingsThatAnthropicClientOmits(t *testing.T) {
	for name, opts := range map[string][]lc.CallOption{
		"": nil, "gateway-alias": nil, "claude-3-5-haiku-latest": nil, "claude-opus-4-20250514": nil, "claude-opus-4-1": nil, "claude-opus-4-6": nil,
		"claude-opus-4-7": nil, "claude-haiku-4-5-20251001": nil, "claude-haiku-4-6": nil, "claude-sonnet-4-10": nil, "claude-sonnet-5-5": nil,
		"claude-sonnet-4-5": {lc.WithThinkingBudget(2000)},
	} {
		t.Run(name, func(t *testing.T) {
			server := startFixedBodyServer(t, `{"content":[{"type":"text","text":"Hi."}],"stop_reason":"end_turn"}`)
			client, err := lcanthropic.New(lcanthropic.WithBaseURL(server.url), lcanthropic.WithToken("k"), lcanthropic.WithModel(name))
			require.NoError(t, err)
			for range 2 {
				_, err = client.Call(t.Context(), "Hi", append(opts, lc.WithTemperature(0.5))...)
				require.NoError(t, err)
			}
			isOmitted := !strings.Contains(<-server.secondBody, `"temperature"`)

			for _, setting := range []llms.Option{llms.WithTemperature(0.5), llms.WithTopP(0.5)} {
				_, err = langchain.FromModel("claude", client, setting, langchain.WithCallOptions(opts...)).Invoke(t.Context(), llms.Prompt("Hi"))
				assert.Equal(t, isOmitted, errors.Is(err, llms.ErrUnsupported), "error: %v", err)
			}
		})
	}
}

func TestFromModel_RoundTripsAnthropicThinking(t *testing.T) {
	const blocks = `{"type":"thinking","thinking":"Hmm.","signature":"s"},{"type":"redacted_thinking","data":"d"},` +
		`{"type":"tool_use","id":"a","name":"f","input":{"n":1}},{"type":"tool_use","id":"b","name":"f","input":{"n":2}}`
	server := startFixedBodyServer(t, `{"content":[`+blocks+`],"stop_reason":"tool_use"}`)
	client, err := lcanthropic.New(lcanthropic.WithBaseURL(server.url), lcanthropic.WithToken("k"))
	require.NoError(t, err)
	model, req := langchain.FromModel("claude", client), llms.Prompt("Hi")
	req.Tools = []llms.Tool{{Name: "f"}}
	resp, err := model.Invoke(t.Context(), req)
	require.NoError(t, err)

	req.Messages = append(req.Messages, resp.Message, llms.Results(llms.ToolResult{CallID: "a", Name: "f", Content: "1"}, llms.ToolResult{CallID: "b", Name: "f", Content: "2"}))
	req.ToolChoice.Mode = llms.ToolAuto
	_, err = model.Invoke(t.Context(), req)
	require.NoError(t, err)
	sentRequest := fakeapi.Request{Body: <-server.secondBody}
	assert.JSONEq(t, "["+blocks+"]", sentRequest.LookupJSON("messages.1.content"))
	assert.Equal(t, "b", sentRequest.LookupText("messages.2.content.1.tool_use_id"))
	assert.Equal(t, "auto", sentRequest.LookupText("tool_choice.type"))
}

func TestFromModel_SupportsClientWithoutStopReasonsOrTools(t *testing.T) {
	server := startFixedBodyServer(t, fmt.Sprintf(`{"message":{"role":"assistant","content":%q},"done":true,"eval_count":9}`, flanJSON))
	client, err := lcollama.New(lcollama.WithServerURL(server.url), lcollama.WithModel("llama"))
	require.NoError(t, err)
	model := langchain.FromModel("llama", client)
	actual, err := chain.New(cookPrompt, model, outputparser.Auto(dishSchema)).Invoke(t.Context(), "flan")
	require.NoError(t, err)
	assert.Equal(t, dish{"flan", 4}, actual)

	_, err = model.With(llms.WithMaxTokens(9)).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrTruncated)
	_, err = chain.New(cookPrompt, model, outputparser.Text(), chain.WithTools(langchain.FromTool(fakeSearch{}))).Invoke(t.Context(), "flan")
	assert.ErrorIs(t, err, llms.ErrUnsupported)
}

func TestFromModel_InterruptedOllamaStreamIsTruncated(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `{"message":{"role":"assistant","content":"Take"},"done":false}`)
	}))
	defer server.Close()
	client, err := lcollama.New(lcollama.WithServerURL(server.URL), lcollama.WithModel("llama3.2"))
	require.NoError(t, err)
	_, err = fakeapi.InvokeStreaming(t, langchain.FromModel("llama3.2", client, llms.WithRetries(0)), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrTruncated)
}

// A scriptedModel simulates a third-party langchaingo model. Each element of results is a stop reason or an error.
type scriptedModel struct {
	lc.Model
	results []any
}

func (s *scriptedModel) GenerateContent(context.Context, []lc.MessageContent, ...lc.CallOption) (*lc.ContentResponse, error) {
	result := s.results[0]
	s.results = s.results[1:]
	if err, ok := result.(error); ok {
		return nil, err
	}
	return &lc.ContentResponse{Choices: []*lc.ContentChoice{{Content: "ok", StopReason: result.(string)}}}, nil
}

func TestFromModel_ClassifiesThirdPartyClientResults(t *testing.T) {
	customErr := errors.New("custom")
	client := &scriptedModel{results: []any{"", "end_turn", "", "FinishReasonMaxTokens", "FinishReasonSafety", customErr, lc.NewError(lc.ErrCodeQuotaExceeded, "p", "none left").WithCause(customErr)}}
	model := langchain.FromModel("custom", client, llms.WithRetries(0))
	for i, kind := range []error{nil, nil, llms.ErrTruncated, llms.ErrTruncated, llms.ErrRefused, customErr, llms.ErrQuota} {
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorIs(t, err, kind, "call %d", i)
	}

	synctest.Test(t, func(t *testing.T) {
		client.results = []any{errors.New("googleapi: Error 503: busy"), errors.New("network error: failed to reach API server"), "stop"}
		_, err := langchain.FromModel("custom", client).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.NoError(t, err, "transient errors are retried")
	})

	client.results = []any{errors.New(`Post "https://host.test/v1?key=secret": EOF`)}
	_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "key=[key]")
	client.results = []any{errors.New("status code: 401: sk-ant-0123456789abcdef is not a key")}
	_, err = model.Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "401: [key] is not a key")
}

func TestWithCallOptions_AffectsCacheKey(t *testing.T) {
	model, _ := newOpenAIModel(t, fakeapi.NewTextResponse("one"), fakeapi.NewTextResponse("two"), fakeapi.NewTextResponse("three"))
	model = model.With(llms.WithCache(store.Dir(t.TempDir())))
	var actual []string
	for _, opt := range []lc.CallOption{lc.WithModel("gpt-4.1"), lc.WithModel("gpt-4o"), lc.WithModel("gpt-4.1"), lc.WithTemperature(0)} {
		resp, err := model.With(langchain.WithCallOptions(opt)).Invoke(t.Context(), llms.Prompt("Hi"))
		require.NoError(t, err)
		actual = append(actual, resp.Text())
	}
	assert.Equal(t, []string{"one", "two", "one", "three"}, actual)
}

func TestFromParser_RetriesAfterErrorOrPanic(t *testing.T) {
	definedParser, err := lcparser.NewDefined(dish{})
	require.NoError(t, err)
	model := llmtest.Reply("no", "```json\n"+flanJSON+"\n```")
	actual, err := chain.New(cookPrompt, model, langchain.FromParser(definedParser)).Invoke(t.Context(), "flan")
	require.NoError(t, err, "the parser's panic causes a retry")
	assert.Equal(t, dish{"flan", 4}, actual)
	assert.Contains(t, model.Requests()[0].String(), definedParser.GetFormatInstructions())

	_, err = chain.New(cookPrompt, llmtest.Reply("perhaps"), langchain.FromParser(lcparser.NewBooleanParser())).Invoke(t.Context(), "flan")
	assert.ErrorIs(t, err, outputparser.ErrInvalid)
}

func TestFromRetriever_ReturnsDocuments(t *testing.T) {
	docs, err := langchain.FromRetriever(fakeSearch{}).Invoke(t.Context(), "flan")
	require.NoError(t, err)
	assert.Equal(t, "about flan", docs[0].PageContent)
}

func TestFromChain_ReturnsOutputMap(t *testing.T) {
	llmChain := chains.NewLLMChain(langchain.ToModel(llmtest.Reply("Bake it.")), prompts.NewPromptTemplate("Cook {{.x}}.", []string{"x"}))
	out, err := langchain.FromChain(llmChain).Invoke(t.Context(), map[string]any{"x": "flan"})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"text": "Bake it."}, out)
}

type fixedBodyServer struct {
	url        string
	secondBody chan string // receives the body of the second request
}

func startFixedBodyServer(t *testing.T, body string) fixedBodyServer {
	secondBody := make(chan string, 1)
	var requestCount atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sentRequest, _ := io.ReadAll(r.Body); requestCount.Add(1) == 2 {
			secondBody <- string(sentRequest)
		}
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return fixedBodyServer{server.URL, secondBody}
}
