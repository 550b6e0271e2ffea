package outputparser_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type (
	Action interface{ isAction() }
	Search struct {
		Query string `json:"query"`
	}
	Finish struct {
		Reason string `json:"reason,omitempty"`
	}
)

func (Search) isAction()  {}
func (*Finish) isAction() {}

func newActionFunctions(opts ...outputparser.Option) []outputparser.Function[Action] {
	return []outputparser.Function[Action]{
		outputparser.As[Action](outputparser.For[Search](opts...).Named("search", "Look it up.")),
		outputparser.As[Action](outputparser.For[Finish](opts...).Named("finish", "")),
	}
}

func TestOneOf_ParsesCallFromText(t *testing.T) {
	const call, expectedSearch = `{"name": "search", "arguments": {"query": "a"}}`, `{"query":"a"}`
	checkResponses(t, outputparser.OneOf(newActionFunctions()...), responseCases{
		call: expectedSearch,
		"<think>finish({})</think>As in [1]:\n´´´json\n" + call + "\n´´´": expectedSearch,
		"<tool_call>\n" + call + "\n</tool_call>":                         expectedSearch,
		"[" + call + "]":   expectedSearch,
		call + "\n" + call: expectedSearch,
		`{name: 'Search', parameters: {query: 'a',}}`:                                                        expectedSearch,
		`{"id": "1", "type": "function", "function": {"name": "search", "arguments": "{\"query\": \"a\"}"}}`: expectedSearch,
		`{"search": {"query": "a"}}`:                                                                         expectedSearch,
		`search({"query": "a"})`:                                                                             expectedSearch,
		"Thought: look.\nAction: search\nAction Input: {\"query\": \"a\"}":                                   expectedSearch,
		`{"name": "finish"}`:                                                                                 `{}`,

		call + `{"name": "finish"}`:                 "ambiguous",
		call + ` No, wait: {"name": "finish"}`:      "ambiguous",
		`{"name": "finish", "reason": "misplaced"}`: "invalid",
		`{"name": "delete", "arguments": {}}`:       "invalid",
		`{"name": "search", "arguments": {}}`:       "invalid",
		`{"query": "a"}`:                            "invalid",
		`delete({"query": "a"})`:                    "invalid",
		call[:len(call)-1]:                          "truncated",
		"I would search for it.":                    "no_value",
	})
	checkResponses(t, outputparser.OneOf(outputparser.As[Owner](outputparser.For[Owner]())), responseCases{
		`{"name": "Al"}`: `{"name":"Al"}`,
		`{"name": "other", "arguments": {"name": "Al"}}`: "invalid",
	})
}

func TestCalls_ParsesCallsFromText(t *testing.T) {
	const searchCall, finishCall, expectedCalls = `{"name": "search", "arguments": {"query": "a"}}`, `{"name": "finish", "arguments": {}}`, `[{"query":"a"},{}]`
	checkResponses(t, outputparser.Calls(newActionFunctions()...), responseCases{
		"[" + searchCall + "," + finishCall + "]":                                              expectedCalls,
		searchCall + "\n" + finishCall:                                                         expectedCalls,
		"<tool_call>" + searchCall + "</tool_call>\n<tool_call>" + finishCall + "</tool_call>": expectedCalls,
		`{"tool_calls": [` + searchCall + "," + finishCall + "]}":                              expectedCalls,
		"search({\"query\": \"a\"})\nfinish({})":                                               expectedCalls,
		searchCall + searchCall:                                                                `[{"query":"a"},{"query":"a"}]`,
		searchCall + " No, rather " + finishCall:                                               "ambiguous",
		"search({\"query\": \"a\"})\ndelete({})":                                               "invalid",
		"[" + searchCall + `, {"name": "search"}]`:                                             "invalid",
		searchCall + finishCall + `{"name": "sea`:                                              "truncated",
		"<tool_call>" + searchCall + "</tool_call><tool_call>":                                 "truncated",
		"[]": "no_value",
	})
}

func TestCalls_ParsesToolCalls(t *testing.T) {
	searchCall, finishCall := llms.ToolCall{Name: "search", Arguments: `{"query": 1}`}, llms.ToolCall{Name: "finish"}
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return llmtest.Calls(searchCall, finishCall), nil })
	actions, err := chain.New(prompt.Must[string]("{x}"), model, outputparser.Calls(newActionFunctions()...)).Invoke(t.Context(), "Go")
	require.NoError(t, err)
	assert.Equal(t, []Action{Search{"1"}, &Finish{}}, actions)
	req := model.Requests()[0]
	assert.Len(t, req.Tools, 2)
	assert.Equal(t, llms.ToolRequired, req.ToolChoice.Mode)

	resp := llmtest.Calls(finishCall, searchCall)
	_, err = outputparser.Calls(newActionFunctions()...).Parse(resp)
	require.NoError(t, err)
	assert.Equal(t, []outputparser.Repair{{Path: "/1/search/query", Kind: "number_for_string"}}, resp.Repairs)
	_, err = outputparser.OneOf(newActionFunctions()...).Parse(resp)
	assert.ErrorIs(t, err, outputparser.ErrAmbiguous)
	_, err = outputparser.Calls(newActionFunctions()...).Parse(llmtest.Calls(llms.ToolCall{Name: "search"}, llms.ToolCall{Name: "rm"}))
	assert.EqualError(t, err, `/0/search/query: want a string, got nothing: the key is required; /1: want a call of "search" or "finish", got a call of "rm"`)
}

// A textOnlyProvider does not support function calling.
type textOnlyProvider struct{ lastRequest *llms.Request }

func (*textOnlyProvider) Service() llms.Service                          { return llms.Service{Name: "text"} }
func (*textOnlyProvider) Capabilities(llms.Connection) llms.Capabilities { return llms.Capabilities{} }

func (p *textOnlyProvider) Generate(_ context.Context, req *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	p.lastRequest = req
	return llmtest.Text(`{"name": "search", "arguments": {"query": "a"}}`), nil
}

func TestOneOf_FallsBackToFormatInstructions(t *testing.T) {
	provider, parser := &textOnlyProvider{}, outputparser.OneOf(newActionFunctions()...)
	actual, err := chain.New(prompt.Must[string]("{x}"), llms.NewModel("old", provider), parser).Invoke(t.Context(), "Go")
	require.NoError(t, err)
	assert.Equal(t, Search{"a"}, actual)
	assert.Empty(t, provider.lastRequest.Tools)
	assert.Contains(t, provider.lastRequest.Messages[0].Text(), parser.FormatInstructions())
}

func TestCallParsers_PanicOnInvalidFunctions(t *testing.T) {
	assert.Panics(t, func() { outputparser.As[Action](outputparser.For[Owner]()) })
	assert.Panics(t, func() { outputparser.As[any](outputparser.For[int]()) })
	assert.Panics(t, func() { outputparser.OneOf[Action]() })
	assert.Panics(t, func() { outputparser.Calls(newActionFunctions()[0], newActionFunctions()[0]) })
	assert.Panics(t, func() { outputparser.Calls(outputparser.Function[Action]{}) })
}
