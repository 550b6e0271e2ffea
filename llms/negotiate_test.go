package llms_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

var (
	allMethods     = []llms.Method{llms.MethodNative, llms.MethodFunction, llms.MethodInstructions}
	strictDialects = []llms.Dialect{llms.DialectOpenAIStrict}
	bothDialects   = []llms.Dialect{llms.DialectOpenAIStrict, llms.DialectJSONSchema}
	mapSchema      = json.RawMessage(`{"type":"object","additionalProperties":{"type":"integer"}}`)
	listSchema     = json.RawMessage(`{"type":"array","items":{"type":"string"}}`)
)

func newOutputRequest(schema json.RawMessage, methods ...llms.Method) *llms.Request {
	req := llms.Prompt("Hi")
	req.Output = &llms.Output{Name: "answer", Schema: schema, Instructions: "Write JSON.", Methods: methods}
	return req
}

func TestNegotiation_SelectsFirstSupportedMethod(t *testing.T) {
	for name, c := range map[string]struct {
		capabilities   llms.Capabilities
		schema         json.RawMessage
		expected       llms.OutputEncoding
		expectedPrompt string
	}{
		"native": {llms.Capabilities{Native: strictDialects, Function: strictDialects}, objectSchema,
			llms.OutputEncoding{Method: llms.MethodNative, Dialect: llms.DialectOpenAIStrict, NullForAbsent: true}, "Hi"},
		"no native mode": {llms.Capabilities{Function: bothDialects}, objectSchema,
			llms.OutputEncoding{Method: llms.MethodFunction, Dialect: llms.DialectOpenAIStrict, NullForAbsent: true}, "Hi"},
		"less strict dialect": {llms.Capabilities{Native: strictDialects, Function: bothDialects}, mapSchema,
			llms.OutputEncoding{Method: llms.MethodFunction, Dialect: llms.DialectJSONSchema}, "Hi"},
		"no dialect supports the schema": {llms.Capabilities{Native: strictDialects, Function: strictDialects}, mapSchema,
			llms.OutputEncoding{Method: llms.MethodInstructions}, "Hi\n\nWrite JSON."},
		"wrapped schema in the prompt": {llms.Capabilities{Native: strictDialects, NeedsSchemaInPrompt: true}, listSchema,
			llms.OutputEncoding{Method: llms.MethodNative, Dialect: llms.DialectOpenAIStrict, Wrapper: "value", NullForAbsent: true},
			"Hi\n\nWrite JSON.\nWrap that in a JSON object, as the value of its one key, \"value\"."},
	} {
		t.Run(name, func(t *testing.T) {
			s := &stubProvider{capabilities: c.capabilities}
			resp, err := llms.NewModel("m", s).Invoke(t.Context(), newOutputRequest(c.schema, allMethods...))
			require.NoError(t, err)
			assert.Equal(t, c.expected, resp.Output)
			assert.Equal(t, c.expectedPrompt, s.req.String())
			assert.Nil(t, s.req.Output)
			assert.Equal(t, c.expected.Method == llms.MethodNative, s.req.Format != nil)
			assert.Equal(t, c.expected.Method == llms.MethodFunction, s.req.ToolChoice == llms.ToolNamed("answer"))
		})
	}
}

func TestNegotiation_FailsWithoutSupportedMethod(t *testing.T) {
	s := &stubProvider{capabilities: llms.Capabilities{Native: strictDialects}}
	for expected, req := range map[string]*llms.Request{
		"cannot express a map":          newOutputRequest(mapSchema, llms.MethodNative),
		"the model does not support it": newOutputRequest(objectSchema, llms.MethodFunction),
		"cannot call functions":         {Messages: []llms.Message{llms.User("Hi")}, Tools: []llms.Tool{{Name: "f"}}},
	} {
		_, err := llms.NewModel("m", s).Invoke(t.Context(), req)
		assert.ErrorIs(t, err, llms.ErrUnsupported)
		assert.ErrorContains(t, err, expected)
	}
	assert.Zero(t, s.callCount)
}

func TestNegotiation_CachesRejectedMethods(t *testing.T) {
	s := &stubProvider{capabilities: llms.Capabilities{Native: strictDialects, Function: strictDialects}}
	s.generate = func(_ context.Context, req *llms.Request, _ emitFunc) (*llms.Response, error) {
		if req.Format != nil {
			return nil, &llms.APIError{Kind: llms.ErrUnsupported, Rejected: llms.MethodNative}
		}
		return llmtest.Text("ok"), nil
	}
	model := llms.NewModel("m", s)
	countCalls := func(m *llms.Model, req *llms.Request, expectedErr error) int {
		s.callCount = 0
		_, err := m.Invoke(t.Context(), req)
		assert.ErrorIs(t, err, expectedErr)
		return s.callCount
	}
	assert.Equal(t, 2, countCalls(model, newOutputRequest(objectSchema, allMethods...), nil))
	assert.Equal(t, 1, countCalls(model.With(llms.WithSeed(1)), newOutputRequest(objectSchema, allMethods...), nil), "copies share the negotiation cache")
	assert.Equal(t, 2, countCalls(model, newOutputRequest(listSchema, allMethods...), nil), "a rejection is cached per schema")
	assert.Equal(t, 2, countCalls(model.With(llms.WithBaseURL("http://other.test")), newOutputRequest(objectSchema, allMethods...), nil), "a rejection is cached per base URL")
	assert.Equal(t, 1, countCalls(model, newOutputRequest(objectSchema, llms.MethodNative), llms.ErrUnsupported), "the only allowed method is always attempted")
}

func TestNegotiation_DoesNotFallBackOnAuthError(t *testing.T) {
	s := newFailingProvider(&llms.APIError{Kind: llms.ErrAuth})
	s.capabilities.Native = strictDialects
	_, err := llms.NewModel("m", s).Invoke(t.Context(), newOutputRequest(objectSchema, allMethods...))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.Equal(t, 1, s.callCount)
}

func TestInstructions_AreInsertedAtPlaceholderOrLastUserMessage(t *testing.T) {
	placeholder := llms.Message{Role: llms.RoleSystem, Parts: []llms.Part{{InstructionsPlaceholder: true}}}
	for expected, c := range map[string]struct {
		messages        []llms.Message
		method          llms.Method
		hasInstructions bool
	}{
		"system: Write JSON.\nuser: a":                     {messages: []llms.Message{placeholder, llms.User("a")}},
		"user: a\nuser: b\n\nWrite JSON.\nassistant: Sure": {messages: []llms.Message{llms.User("a"), llms.User("b"), llms.Assistant("Sure")}},
		"system: a\nuser: Write JSON.":                     {messages: []llms.Message{llms.System("a")}},
		"placeholder removed":                              {messages: []llms.Message{placeholder, llms.User("placeholder removed")}, method: llms.MethodNative},
		"custom instructions":                              {messages: []llms.Message{llms.User("custom instructions")}, hasInstructions: true},
	} {
		req := newOutputRequest(objectSchema, c.method)
		if c.method == "" {
			req = newOutputRequest(objectSchema, llms.MethodInstructions)
		}
		req.Messages, req.HasInstructions = c.messages, c.hasInstructions
		model := llmtest.Reply("ok")
		_, err := model.Invoke(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, expected, model.Requests()[0].String())
	}
}

func TestNegotiation_RelaxesRejectedToolChoice(t *testing.T) {
	s := &stubProvider{capabilities: llms.Capabilities{Function: strictDialects}}
	s.generate = func(_ context.Context, req *llms.Request, _ emitFunc) (*llms.Response, error) {
		if req.ToolChoice.Mode == llms.ToolRequired && req.Settings.ReasoningEffort == "" {
			return nil, &llms.APIError{Status: 400, Message: "Thinking mode does not support this tool_choice"}
		}
		return llmtest.Text("ok"), nil
	}
	model := llms.NewModel("m", s)
	for _, expectedCallCount := range []int{2, 3} {
		resp, err := model.Invoke(t.Context(), newOutputRequest([]json.RawMessage{objectSchema, listSchema}[expectedCallCount-2], llms.MethodFunction))
		require.NoError(t, err)
		assert.True(t, resp.Output.ToolChoiceRelaxed)
		assert.Equal(t, expectedCallCount, s.callCount, "the rejection is cached for all schemas")
		assert.Equal(t, "Hi\n\nGive your answer by calling the function \"answer\", not as text.", s.req.String())
	}

	resp, err := model.With(llms.WithReasoningEffort(llms.EffortNone)).Invoke(t.Context(), newOutputRequest(objectSchema, llms.MethodFunction))
	require.NoError(t, err)
	assert.False(t, resp.Output.ToolChoiceRelaxed, "the rejection is cached per reasoning effort")

	explicitChoiceReq := newOutputRequest(objectSchema, llms.MethodFunction)
	explicitChoiceReq.Tools, explicitChoiceReq.ToolChoice = []llms.Tool{{Name: "look"}}, llms.ToolNamed("look")
	_, err = model.Invoke(t.Context(), explicitChoiceReq)
	assert.ErrorContains(t, err, "tool_choice", "an explicit tool choice is never relaxed")
	assert.Equal(t, explicitChoiceReq.ToolChoice, s.req.ToolChoice)
}

func TestNegotiation_DefersSchemaRejectedWithTools(t *testing.T) {
	s := &stubProvider{capabilities: llms.Capabilities{Native: strictDialects, Function: strictDialects, NativeWithTools: true}}
	s.generate = func(_ context.Context, req *llms.Request, _ emitFunc) (*llms.Response, error) {
		if req.Format != nil && len(req.Tools) > 0 {
			return nil, &llms.APIError{Kind: llms.ErrUnsupported, Rejected: llms.MethodNative}
		}
		return llmtest.Text("ok"), nil
	}
	model, req := llms.NewModel("m", s), newOutputRequest(objectSchema, llms.MethodNative)
	req.Tools = []llms.Tool{{Name: "look"}}
	for _, expectedCallCount := range []int{2, 3} {
		resp, err := model.Invoke(t.Context(), req)
		require.NoError(t, err)
		assert.True(t, resp.Output.Deferred)
		assert.Equal(t, expectedCallCount, s.callCount)
	}
	resp, err := model.Invoke(t.Context(), newOutputRequest(objectSchema, allMethods...))
	require.NoError(t, err)
	assert.Equal(t, llms.MethodNative, resp.Output.Method, "the native method is still used without tools")
}

func TestWithReasoningEffort_RejectsUnknownValue(t *testing.T) {
	_, err := llmtest.Reply("ok").With(llms.WithReasoningEffort("hard")).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, `the reasoning effort is "hard": expected one of ["none"`)
}
