package langchain_test

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tmc/langchaingo/chains"
	lc "github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/memory"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/langchain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/stream"
)

func TestToModel_ConvertsOptionsToSettings(t *testing.T) {
	for _, c := range []struct {
		opts     []lc.CallOption
		expected llms.Settings
	}{
		{nil, llms.Settings{}},
		{[]lc.CallOption{lc.WithTemperature(0)}, llms.Settings{Temperature: new(0.0)}},
		{[]lc.CallOption{lc.WithOptions(lc.CallOptions{MaxTokens: 5})}, llms.Settings{MaxTokens: 5}},
		{[]lc.CallOption{lc.WithSeed(7), lc.WithTemperature(0), lc.WithTopP(0.5), lc.WithStopWords([]string{"END"}), lc.WithThinkingMode(lc.ThinkingModeLow)},
			llms.Settings{Seed: new(int64(7)), Temperature: new(0.0), TopP: new(0.5), Stop: []string{"END"}, ReasoningEffort: llms.EffortLow}},
		{[]lc.CallOption{lc.WithThinkingEffort(lc.ThinkingEffortHigh)}, llms.Settings{ReasoningEffort: llms.EffortHigh}},
	} {
		catenaModel := llmtest.Reply("ok")
		_, err := lc.GenerateFromSinglePrompt(t.Context(), langchain.ToModel(catenaModel), "Hi", c.opts...)
		require.NoError(t, err)
		assert.Equal(t, c.expected, catenaModel.Requests()[0].Settings)
	}
	for _, opt := range []lc.CallOption{
		lc.WithTopK(3), lc.WithModel("other"), lc.WithN(2), lc.WithPresencePenalty(1), lc.WithMetadata(map[string]any{"a": 1}),
		lc.WithWebSearch(nil), lc.WithThinkingDisplay(lc.ThinkingDisplayOmitted),
	} {
		_, err := lc.GenerateFromSinglePrompt(t.Context(), langchain.ToModel(llmtest.Reply("ok")), "Hi", opt)
		assert.ErrorIs(t, err, llms.ErrUnsupported)
	}
}

// If a langchaingo upgrade adds an option field, support the field in convertSettings and update these counts.
func TestCallOptions_FieldCountIsUnchanged(t *testing.T) {
	assert.Equal(t, 24, reflect.TypeFor[lc.CallOptions]().NumField())
	assert.Equal(t, 7, reflect.TypeFor[lc.ThinkingConfig]().NumField())
}

func TestToModel_RejectsThinkingParts(t *testing.T) {
	for _, part := range []lc.ContentPart{lc.ThinkingContent{Thinking: "Hmm."}, lc.RedactedThinkingContent{Data: "x"}} {
		_, err := langchain.ToModel(llmtest.Reply("ok")).GenerateContent(t.Context(), []lc.MessageContent{{Role: lc.ChatMessageTypeAI, Parts: []lc.ContentPart{part}}})
		assert.ErrorIs(t, err, llms.ErrUnsupported)
		assert.ErrorContains(t, err, "ThinkingContent")
	}
}

func TestToModel_StreamsEventsWithoutValue(t *testing.T) {
	model := chain.StreamFunc("middleware", func(_ context.Context, _ *llms.Request, sink stream.Sink[*llms.Response]) (*llms.Response, error) {
		for _, text := range []string{"Take", " two"} {
			assert.NoError(t, sink(&stream.Event[*llms.Response]{Text: text}))
		}
		return llmtest.Text("Take two"), nil
	})
	var chunks []string
	text, err := lc.GenerateFromSinglePrompt(t.Context(), langchain.ToModel(model), "Hi", lc.WithStreamingFunc(newChunkCollector(&chunks)))
	require.NoError(t, err)
	assert.Equal(t, "Take two", text)
	assert.Equal(t, []string{"Take", " two"}, chunks)

	chunks = nil
	step := langchain.ToChain(chain.New(cookPrompt, model, outputparser.Text()), "text", "x")
	_, err = chains.Run(t.Context(), step, "flan", chains.WithStreamingFunc(newChunkCollector(&chunks)))
	require.NoError(t, err)
	assert.Equal(t, []string{"Take", " two"}, chunks)
}

func TestToModel_ConvertsToolChoice(t *testing.T) {
	for _, c := range []struct {
		toolChoice any
		expected   llms.ToolChoice
	}{
		{nil, llms.ToolChoice{}}, {"none", llms.ToolChoice{Mode: llms.ToolNone}}, {"any", llms.ToolChoice{Mode: llms.ToolRequired}},
		{lc.ToolChoice{Type: "function", Function: &lc.FunctionReference{Name: "f"}}, llms.ToolNamed("f")},
		{map[string]any{"type": "tool", "name": "f"}, llms.ToolNamed("f")},
	} {
		catenaModel := llmtest.Reply("{}")
		_, err := lc.GenerateFromSinglePrompt(t.Context(), langchain.ToModel(catenaModel), "Hi", lc.WithFunctions([]lc.FunctionDefinition{{Name: "f"}}), lc.WithToolChoice(c.toolChoice))
		require.NoError(t, err)
		assert.Equal(t, c.expected, catenaModel.Requests()[0].ToolChoice)
	}
}

func TestToModel_ConvertsMessages(t *testing.T) {
	catenaModel := llmtest.Reply("ok")
	_, err := langchain.ToModel(catenaModel).GenerateContent(t.Context(), []lc.MessageContent{
		{Role: lc.ChatMessageTypeHuman, Parts: []lc.ContentPart{lc.TextPart("Look."), lc.ImageURLPart("data:image/gif;base64,Z2lm"), lc.ImageURLPart("https://example.com/a.png?v=1")}},
		{Role: lc.ChatMessageTypeAI, Parts: []lc.ContentPart{lc.ToolCall{ID: "a", FunctionCall: &lc.FunctionCall{Name: "f"}}, lc.ToolCall{ID: "b", FunctionCall: &lc.FunctionCall{Name: "g"}}}},
		{Role: lc.ChatMessageTypeTool, Parts: []lc.ContentPart{lc.ToolCallResponse{ToolCallID: "a", Content: "1"}}},
		{Role: lc.ChatMessageTypeTool, Parts: []lc.ContentPart{lc.ToolCallResponse{ToolCallID: "b", Content: "2"}}},
	})
	require.NoError(t, err)
	assert.Equal(t, []llms.Message{
		llms.User("Look.", llms.File{MIMEType: "image/gif", Data: []byte("gif")}, llms.File{MIMEType: "image/png", URL: "https://example.com/a.png?v=1"}),
		llmtest.Calls(llms.ToolCall{ID: "a", Name: "f"}, llms.ToolCall{ID: "b", Name: "g"}).Message,
		llms.Results(llms.ToolResult{CallID: "a", Name: "f", Content: "1"}, llms.ToolResult{CallID: "b", Name: "g", Content: "2"}),
	}, catenaModel.Requests()[0].Messages)
}

func TestToModel_RoundTripsSignaturesInToolLoop(t *testing.T) {
	server := fakeapi.StartOpenAI(t, fakeapi.Response{Calls: []llms.ToolCall{{ID: "a", Name: "now", Arguments: "{}"}}}, fakeapi.NewTextResponse("Noon."))
	model := langchain.ToModel(openai.New("gpt-6-luna", server.Options(openai.WithResponses(true))...))
	toolsOption := lc.WithTools([]lc.Tool{{Type: "function", Function: &lc.FunctionDefinition{Name: "now"}}})
	history := []lc.MessageContent{lc.TextParts(lc.ChatMessageTypeHuman, "What time is it?")}
	resp, err := model.GenerateContent(t.Context(), history, toolsOption)
	require.NoError(t, err)
	assert.Equal(t, fakeapi.Usage.Input, resp.Choices[0].GenerationInfo["PromptTokens"])
	call := resp.Choices[0].ToolCalls[0]

	resp, err = model.GenerateContent(t.Context(), append(history,
		lc.MessageContent{Role: lc.ChatMessageTypeAI, Parts: []lc.ContentPart{call}},
		lc.MessageContent{Role: lc.ChatMessageTypeTool, Parts: []lc.ContentPart{lc.ToolCallResponse{ToolCallID: call.ID, Content: "12:00"}}}), toolsOption)
	require.NoError(t, err)
	assert.Equal(t, "Noon.", resp.Choices[0].Content)
	assert.Equal(t, fakeapi.EncryptedReasoning, server.LastRequest().LookupText("input.1.encrypted_content"))
	assert.Equal(t, "a", server.LastRequest().LookupText("input.3.call_id"))
}

func newChunkCollector(chunks *[]string) func(context.Context, []byte) error {
	return func(_ context.Context, chunk []byte) error {
		*chunks = append(*chunks, string(chunk))
		return nil
	}
}

func TestToModel_StreamsChunksAndMapsErrors(t *testing.T) {
	var chunks []string
	generateText := func(m llms.LLM, opts ...lc.CallOption) (string, error) {
		chunks = nil
		return lc.GenerateFromSinglePrompt(t.Context(), langchain.ToModel(m), "Hi", append(opts, lc.WithStreamingFunc(newChunkCollector(&chunks)))...)
	}
	_, err := generateText(llmtest.Reply("Take two"))
	require.NoError(t, err)
	assert.Equal(t, []string{"Take", " two"}, chunks)

	_, err = generateText(chain.Func("non-streaming", llmtest.Reply("Take two").Invoke))
	require.NoError(t, err)
	assert.Equal(t, []string{"Take two"}, chunks, "from a model that cannot stream")

	longModel := llmtest.Reply(strings.Repeat("Take two. ", 100))
	_, err = generateText(chain.Fallback[*llms.Request, *llms.Response](longModel.Misbehave(1, 1, llmtest.Drop), longModel))
	assert.ErrorIs(t, err, llms.ErrTruncated, "the second response must not be appended to the first")

	_, err = generateText(longModel.Misbehave(1, 1, llmtest.Refuse))
	assert.ErrorIs(t, err, llms.ErrRefused)
	assert.True(t, lc.IsContentFilterError(err))

	text, err := generateText(llmtest.Reply(flanJSON).Misbehave(1, 1, llmtest.Fence), lc.WithJSONMode())
	require.NoError(t, err)
	assert.Equal(t, flanJSON, text)
	assert.Equal(t, []string{flanJSON}, chunks, "the fence is not streamed")
	_, err = generateText(longModel, lc.WithJSONMode())
	assert.ErrorContains(t, err, "JSON mode")
}

func TestToChain_RunsInSequentialChain(t *testing.T) {
	type order struct {
		DishName string
		Guests   int
	}
	model := llmtest.Reply(flanJSON, "Lovely flan.")
	dishChain := langchain.ToChain(chain.New(prompt.Must[order]("Cook {dish_name} for {guests}."), model, outputparser.Auto(dishSchema)), "dish", "dish_name", "guests")
	reviewChain := langchain.ToChain(chain.New(prompt.Must[dish]("Review {name}."), model, outputparser.Text()), "review", "dish")
	sequentialChain, err := chains.NewSequentialChain([]chains.Chain{dishChain, reviewChain}, []string{"dish_name", "guests"}, []string{"review"})
	require.NoError(t, err)
	out, err := chains.Call(t.Context(), sequentialChain, map[string]any{"dish_name": "flan", "guests": 2}, chains.WithTemperature(0))
	require.NoError(t, err)
	assert.Equal(t, "Lovely flan.", out["review"])
	assert.Equal(t, "Cook flan for 2.", model.Requests()[0].String())
	assert.Equal(t, "Review flan.", model.Requests()[1].String())
	assert.Equal(t, new(0.0), model.Requests()[1].Settings.Temperature)

	_, err = chains.Call(t.Context(), dishChain, map[string]any{"dish_name": "flan", "guests": "a few"})
	assert.ErrorIs(t, err, chains.ErrInvalidInputValues)
	assert.ErrorContains(t, err, "guests")
	assert.Panics(t, func() { langchain.ToChain(cookPrompt, "out", "a", "b") })
}

func TestToChain_UsesMemory(t *testing.T) {
	model := llmtest.Reply("Hello, Ada.", "Ada.")
	chatChain := langchain.ToChain(chain.New(prompt.Must[map[string]any]("{history}\n{input}"), model, outputparser.Text()), "text", "history", "input")
	chatChain.Memory = memory.NewConversationBuffer()
	var chunks []string
	for _, input := range []string{"I am Ada.", "Who am I?"} {
		_, err := chains.Run(t.Context(), chatChain, input, chains.WithStreamingFunc(newChunkCollector(&chunks)))
		require.NoError(t, err)
	}
	assert.Equal(t, "Hello, Ada.Ada.", strings.Join(chunks, ""))
	assert.Equal(t, "Human: I am Ada.\nAI: Hello, Ada.\nWho am I?", model.Requests()[1].String())
}

// convertInput returns the input that ToChain builds from values.
func convertInput[I any](t *testing.T, values map[string]any) (I, error) {
	identityStep := chain.Func("identity", func(_ context.Context, in I) (I, error) { return in, nil })
	out, err := chains.Call(t.Context(), langchain.ToChain(identityStep, "out", slices.Sorted(maps.Keys(values))...), values)
	in, _ := out["out"].(I)
	return in, err
}

func TestToChain_PreservesInputValues(t *testing.T) {
	type Table struct{ Seats int }
	type order struct {
		*Table
		Dish string `json:"name"`
		ID   any
		Wait time.Duration
		Note string
		Scan []byte
	}
	actual, err := convertInput[*order](t, map[string]any{
		"seats": 2.0, "dish": "flan", "id": int64(1<<53 + 1), "wait": time.Hour, "note": []byte("hot"), "scan": "menu",
	})
	require.NoError(t, err)
	assert.Equal(t, &order{&Table{2}, "flan", int64(1<<53 + 1), time.Hour, "hot", []byte("menu")}, actual)

	texts, err := convertInput[map[string]string](t, map[string]any{"note": []byte("hot")})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"note": "hot"}, texts)

	_, err = convertInput[order](t, map[string]any{"guests": 2})
	assert.ErrorContains(t, err, "guests: langchain_test.order has no such field")
}
