package acceptance

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/llms/palm"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/store"
	"github.com/catena/catena/tool"
)

// toolProviders are the models that accept tool results. Each model's API validates
// the history differently.
var toolProviders = []providerFixture{
	{model: "gpt-6-luna", newModel: openai.New, newServer: fakeapi.StartOpenAI},
	{model: "gpt-6.1-sol", newServer: fakeapi.StartOpenAI, newModel: func(model string, opts ...llms.Option) *llms.Model {
		return openai.New(model, opts...).With(openai.WithResponses(true))
	}},
	{model: "llama3.2", newModel: openai.New, newServer: fakeapi.StartOpenAI},
	{model: "gemini-3.8-flash", newModel: gemini.New, newServer: fakeapi.StartGemini},
	{model: "gemini-2.5-flash", newModel: gemini.New, newServer: fakeapi.StartGemini},
	{model: "claude-sonnet-5-5", newModel: anthropic.New, newServer: fakeapi.StartAnthropic},
	{model: "claude-haiku-4-5", newModel: anthropic.New, newServer: fakeapi.StartAnthropic},
}

var palmProvider = providerFixture{name: "palm", model: "gemini-3.5-flash", newModel: palm.New, newServer: fakeapi.StartGemini}

type stockQuery struct {
	Item string `json:"item"`
}

var stockTool = tool.New("stock", "Says what is left.", func(_ context.Context, query stockQuery) (string, error) { return "plenty of " + query.Item, nil })

// The call IDs in toolCallResponse have characters that Anthropic rejects, and are identical in
// every tool round.
var toolCallResponse = fakeapi.Response{Text: "Looking.", Calls: []llms.ToolCall{
	{ID: "stock:0", Name: "stock", Arguments: `{"item":"cod"}`}, {ID: "stock.0", Name: "stock", Arguments: `{"item":"salt"}`},
}}

const validRecipeJSON, invalidRecipeJSON = `{"steps":["Fry."],"ingredients":["cod"]}`, `{"steps":[],"ingredients":["cod"]}`

var expectedRecipe = flatRecipe{Steps: []string{"Fry."}, Ingredients: []string{"cod"}}

func forEachProviderPair(t *testing.T, firstProviders []providerFixture, test func(t *testing.T, firstProvider, secondProvider providerFixture)) {
	for _, firstProvider := range firstProviders {
		for _, secondProvider := range toolProviders {
			t.Run(firstProvider.model+" then "+secondProvider.model, func(t *testing.T) { test(t, firstProvider, secondProvider) })
		}
	}
}

func TestHistory_IsPortableBetweenProviders(t *testing.T) {
	forEachProviderPair(t, append([]providerFixture{palmProvider}, toolProviders...), func(t *testing.T, firstProvider, secondProvider providerFixture) {
		fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
			req := &llms.Request{Messages: []llms.Message{llms.System("Be brief."), llms.User(renderedPrompt)}, Tools: []llms.Tool{stockTool.Definition()}}
			providerSequence := []providerFixture{firstProvider, secondProvider, firstProvider, secondProvider}
			if firstProvider.name == "palm" {
				providerSequence = []providerFixture{firstProvider, secondProvider, secondProvider}
			}
			for round, provider := range providerSequence {
				model, server := provider.startModel(t, toolCallResponse)
				resp, err := invoke(t, model, req)
				require.NoError(t, err, "round %d", round)
				for _, text := range []string{"Looking.", "cod", "salt"} {
					assert.Equal(t, round, strings.Count(server.LastRequest().Body, text), text)
				}
				assert.Equal(t, 2*round, strings.Count(server.LastRequest().Body, "the result of stock"))
				req = fakeapi.AppendFollowUp(t, req, resp)
			}
			model, _ := palmProvider.startModel(t)
			_, err := invoke(t, model, req)
			assert.ErrorIs(t, err, llms.ErrUnsupported)
			assert.ErrorContains(t, err, "llms/gemini")
		})
	})
}

func TestHistory_PreservesMalformedToolArguments(t *testing.T) {
	for _, provider := range toolProviders {
		model, server := provider.startModel(t, fakeapi.NewTextResponse("Sorry."))
		_, err := model.Invoke(t.Context(), &llms.Request{Tools: []llms.Tool{stockTool.Definition()}, Messages: []llms.Message{
			llms.User(renderedPrompt),
			{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &llms.ToolCall{Name: "stock", Arguments: `{item: haddock`}}, {ToolCall: &llms.ToolCall{Name: "stock"}}}},
			llms.Results(llms.ToolResult{Name: "stock", IsError: true}), llms.Results(llms.ToolResult{Name: "stock"}),
		}})
		require.NoError(t, err, provider.model)
		assert.Contains(t, server.LastRequest().Body, "{item: haddock", provider.model)
	}
}

// Two kinds of request have tool calls in their history but do not declare those tools: the retry
// after a parse error, and the request for structured output after the tool loop.
func TestToolLoop_RetriesAfterParseError(t *testing.T) {
	for _, provider := range toolProviders {
		for name, parser := range newParsers(outputparser.For[flatRecipe]().Named("return_recipe", "")) {
			t.Run(provider.model+"/"+name, func(t *testing.T) {
				invalidResponse := fakeapi.Response{Text: invalidRecipeJSON, IgnoreTools: true}
				model, server := provider.startModel(t, toolCallResponse, toolCallResponse, invalidResponse, invalidResponse, fakeapi.NewTextResponse(validRecipeJSON))
				actual, err := chain.New(dishPrompt, model, parser, chain.WithTools(stockTool)).Invoke(t.Context(), "fish and chips")
				require.NoError(t, err)
				assert.Equal(t, expectedRecipe, actual)
				require.Len(t, server.Requests(), 5, "no request may be rejected")
				assert.Equal(t, 2, strings.Count(server.LastRequest().Body, "plenty of salt"))
				if signature := map[string]string{"gemini-3.8-flash": fakeapi.GeminiSignature, "claude-sonnet-5-5": `"signature"`}[provider.model]; signature != "" {
					assert.Equal(t, 2, strings.Count(server.Requests()[2].Body, signature), "each round of the tool loop must retain its signature")
				}
			})
		}
	}
}

func TestToolLoop_FallsBackToAnotherProvider(t *testing.T) {
	forEachProviderPair(t, toolProviders, func(t *testing.T, firstProvider, secondProvider providerFixture) {
		primaryModel, _ := firstProvider.startModel(t, toolCallResponse, fakeapi.NewRawResponse(503, "down"))
		fallbackModel, server := secondProvider.startModel(t, toolCallResponse, fakeapi.Response{Text: validRecipeJSON, IgnoreTools: true})
		recipeChain := chain.New(dishPrompt, chain.Fallback[*llms.Request, *llms.Response](primaryModel, fallbackModel), outputparser.Auto(outputparser.For[flatRecipe]()), chain.WithTools(stockTool))
		updates, err := collectUpdates(t, recipeChain)
		require.NoError(t, err)
		assert.Equal(t, expectedRecipe, updates[len(updates)-1].Value)
		assert.Len(t, server.Requests(), 2)
		assert.Equal(t, 2, strings.Count(server.LastRequest().Body, "plenty of cod"))
	})
}

func TestWithHistory_ContinuesOnAnotherProvider(t *testing.T) {
	forEachProviderPair(t, toolProviders, func(t *testing.T, firstProvider, secondProvider providerFixture) {
		historyStore, ctx := store.Memory(1<<20), chain.InConversation(t.Context(), "table 4")
		for turnIndex, provider := range []providerFixture{firstProvider, secondProvider, firstProvider} {
			model, server := provider.startModel(t, toolCallResponse, fakeapi.NewTextResponse(validRecipeJSON))
			actual, err := chain.New(dishPrompt, model, outputparser.Structured(outputparser.For[flatRecipe]()),
				chain.WithTools(stockTool), chain.WithHistory(historyStore)).Invoke(ctx, "fish and chips")
			require.NoError(t, err)
			assert.Equal(t, expectedRecipe, actual)
			assert.Equal(t, turnIndex+1, strings.Count(server.LastRequest().Body, "plenty of cod"))
		}
	})
}
