package local

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms"
)

func TestModel_GeneratesText(t *testing.T) {
	resp, err := getRealModel(t).Invoke(t.Context(), llms.Prompt("Say hello."))
	require.NoError(t, err)
	assert.NotEmpty(t, resp.Text())
	assert.Equal(t, llms.FinishStop, resp.Finish)
	assert.Positive(t, resp.Usage.Input)
	assert.Positive(t, resp.Usage.Output)
}

func TestRequiredCall_ReturnsToolCallWithoutToolTemplate(t *testing.T) {
	m := getRealModel(t)
	_, err := m.Invoke(t.Context(), newToolRequest(llms.ToolChoice{Mode: llms.ToolAuto}, weatherTool))
	require.ErrorIs(t, err, llms.ErrUnsupported, "the test model has no tools")

	treeTool := llms.Tool{Name: "tree", Parameters: json.RawMessage(
		`{"type":"object","properties":{"on":{"type":"boolean"},"next":{"$ref":"#"}},"required":["on"],"additionalProperties":false}`)}
	argumentPatterns := map[string]string{weatherTool.Name: `^\{\s*"city":\s*"(Paris|Oslo)"\s*\}$`, clockTool.Name: `^\{\s*\}$`, treeTool.Name: `^\{\s*"on":\s*(true|false)`}
	for _, choice := range []llms.ToolChoice{llms.ToolNamed(weatherTool.Name), llms.ToolNamed(clockTool.Name), llms.ToolNamed(treeTool.Name), {Mode: llms.ToolRequired}} {
		resp := mustInvoke(t, m.With(llms.WithMaxTokens(40)), newToolRequest(choice, clockTool, weatherTool, treeTool))
		require.Len(t, resp.ToolCalls(), 1, choice)
		call := resp.ToolCalls()[0]
		require.Contains(t, argumentPatterns, call.Name)
		assert.Regexp(t, argumentPatterns[call.Name], call.Arguments)
		assert.NotEmpty(t, call.ID)
		assert.Empty(t, resp.Text())
		if choice.Name != "" {
			assert.Equal(t, choice.Name, call.Name)
		}
		if call.Name != treeTool.Name { // treeTool's arguments may nest until the token limit
			assert.Equal(t, llms.FinishToolCalls, resp.Finish)
		}
	}
}

func TestModel_SendsToolsToToolTemplate(t *testing.T) {
	m := getToolModel(t).With(llms.WithMaxTokens(1))
	countInputTokens := func(mode llms.ToolMode) int {
		return mustInvoke(t, m, newToolRequest(llms.ToolChoice{Mode: mode}, weatherTool)).Usage.Input
	}
	assert.Greater(t, countInputTokens(llms.ToolAuto), countInputTokens(llms.ToolNone)+30)

	resp, err := m.With(llms.WithMaxTokens(60)).Invoke(t.Context(), newToolRequest(llms.ToolNamed(weatherTool.Name), clockTool, weatherTool))
	require.NoError(t, err)
	require.Len(t, resp.ToolCalls(), 1)
	assert.Equal(t, weatherTool.Name, resp.ToolCalls()[0].Name)

	// llama-server would reject the invalid JSON in call.Arguments if ensureValidJSON did not wrap
	// the text.
	call := resp.ToolCalls()[0]
	call.Arguments = `{"city": Os`
	req := newToolRequest(llms.ToolChoice{}, weatherTool)
	req.Messages = append(req.Messages, llms.Message{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &call}}},
		llms.Results(llms.ToolResult{CallID: call.ID, Name: call.Name, Content: "that is not JSON", IsError: true}))
	mustInvoke(t, m, req)
}

// MaxTokens is 24, because generating the default 2,048 tokens would take minutes.
// TestModel_EncodesRequestBody checks that defaultMaxTokens is sent.
func TestModel_TruncatesAtMaxTokens(t *testing.T) {
	longOutputTool := llms.Tool{Name: "count", Parameters: json.RawMessage(
		`{"type":"object","properties":{"n":{"type":"array","items":{"type":"integer"},"minItems":99}},"required":["n"]}`)}
	_, err := getRealModel(t).With(llms.WithMaxTokens(24)).Invoke(t.Context(), newToolRequest(llms.ToolNamed(longOutputTool.Name), longOutputTool))
	require.ErrorIs(t, err, llms.ErrTruncated)
	responseErr, ok := errors.AsType[*llms.ReplyError](err)
	require.True(t, ok)
	assert.Contains(t, responseErr.Text, `"n"`)
	assert.Equal(t, 24, responseErr.Response.Usage.Output)
}

func TestModel_RejectsPromptLongerThanContext(t *testing.T) {
	_, err := getRealModel(t).Invoke(t.Context(), llms.Prompt(strings.Repeat("fish ", 8200)))
	require.ErrorIs(t, err, llms.ErrContextLength)
	assert.ErrorContains(t, err, "8192")
	assert.ErrorContains(t, err, "local.WithContextSize")
}

func TestModel_ContextOverflowDoesNotAffectConcurrentCall(t *testing.T) {
	serverPath, modelPath := llamatest.RequireRealModel(t)
	m := newTestModel(t, modelPath, WithServer(serverPath), WithSlots(2), WithContextSize(256), WithArgs(append(singleThreadArgs, "--ignore-eos")...))
	concurrentResp := make(chan *llms.Response)
	go func() {
		concurrentResp <- getPartialResponse(m.With(llms.WithMaxTokens(60)).Invoke(t.Context(), llms.Prompt("Hi")))
	}()
	_, err := m.Invoke(t.Context(), llms.Prompt(strings.Repeat("fish ", 210)))
	assert.ErrorIs(t, err, llms.ErrTruncated)
	assert.ErrorContains(t, err, "local.WithContextSize")
	resp := <-concurrentResp
	require.NotNil(t, resp)
	assert.Equal(t, 60, resp.Usage.Output)
}
