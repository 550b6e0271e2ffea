package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser"
)

// startFakeOpenAI starts a server that returns a tool call with arguments if the
// request has tools. Otherwise the server returns an element of texts, and advances
// to the next element on each attempt that starts from recipePrompt.
func startFakeOpenAI(t *testing.T, arguments string, texts ...string) {
	var attemptCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Messages []struct{ Content string }
			Tools    []struct{ Function struct{ Name string } }
		}
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&req)) || !assert.GreaterOrEqual(t, len(req.Messages), 5) {
			return
		}
		promptText := req.Messages[4].Content
		assert.Contains(t, promptText, "What is the recipe for tea?")
		assert.Equal(t, req.Tools == nil, strings.Contains(promptText, outputparser.Structured(recipeSchema).FormatInstructions()))
		if len(req.Messages) == 5 {
			attemptCount.Add(1)
		}
		message := fmt.Sprintf(`{"content": %q}`, texts[min(int(attemptCount.Load()), len(texts))-1])
		if req.Tools != nil {
			message = fmt.Sprintf(`{"tool_calls": [{"id": "1", "type": "function", "function": {"name": %q, "arguments": %q}}]}`,
				req.Tools[0].Function.Name, arguments)
		}
		fmt.Fprintf(w, `{"choices": [{"message": %s, "finish_reason": "stop"}]}`, message)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "test")
}

const expectedFunctionOutput = `
== tea, by function call ==

Ingredients
  - tea
  - water

Steps
  1. Boil.
  2. Steep.
`

const expectedInstructionsOutput = `
== tea, by format instructions ==

Ingredients
  - a tea bag

Steps
  1. Dunk.
`

func TestRun_PrintsRecipeForEachMethod(t *testing.T) {
	startFakeOpenAI(t, `{"dish": "tea", "ingredients": ["tea", "water"], "steps": ["Boil.", "Steep."]}`,
		"Here you are:\n```json\n"+`{"dish": "tea", "ingredients": ["a tea bag"], "steps": ["Dunk."]}`+"\n```")
	for method, expected := range map[string]string{"function": expectedFunctionOutput, "instructions": expectedInstructionsOutput, "both": expectedFunctionOutput + expectedInstructionsOutput} {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, "openai:gpt-6-luna", method, "tea"))
		assert.Equal(t, expected, out.String())
	}
}

func TestRun_RestartsAfterRepeatedParseError(t *testing.T) {
	const recipe = `{"dish": "tea", "ingredients": ["a tea bag"], "steps": ["Dunk."]}`
	startFakeOpenAI(t, "", "I cannot cook.", recipe)
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, "openai:gpt-6-luna", "instructions", "tea"))
	assert.Equal(t, expectedInstructionsOutput, out.String())
}

func TestRun_ReturnsParseAndFlagErrors(t *testing.T) {
	startFakeOpenAI(t, `{"dish": "tea", "ingredients": ["tea"], "steps": []}`, "I cannot cook.")
	var out strings.Builder
	assert.ErrorIs(t, run(t.Context(), &out, "openai:gpt-6-luna", "function", "tea"), outputparser.ErrInvalid)
	assert.ErrorIs(t, run(t.Context(), &out, "openai:gpt-6-luna", "instructions", "tea"), outputparser.ErrNoValue)
	assert.ErrorContains(t, run(t.Context(), &out, "openai:gpt-6-luna", "magic", "tea"), "unknown method")
	assert.ErrorContains(t, run(t.Context(), &out, "gpt", "both", "tea"), "unknown model")
	assert.Empty(t, out.String())
}
