package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
)

const arguments = `{"ingredients":["cod","potatoes"],"steps":["Fry."]}`

var (
	textResponse     = fakeapi.NewTextResponse("First, catch a fish.")
	toolCallResponse = fakeapi.Response{Calls: []llms.ToolCall{{ID: "1", Name: "return_recipe", Arguments: arguments}}}
	responses        = []fakeapi.Response{textResponse, toolCallResponse, textResponse, toolCallResponse}
)

func TestRun_SendsEachToolChoice(t *testing.T) {
	openAIServer, googleServer := fakeapi.StartOpenAI(t, responses...), fakeapi.StartGemini(t, responses...)
	fakeapi.SetEnv(t, "OPENAI_BASE_URL", openAIServer.URL, "OPENAI_API_KEY", fakeapi.APIKey, "GOOGLE_GEMINI_BASE_URL", googleServer.URL, "GEMINI_API_KEY", fakeapi.APIKey)
	for _, c := range []struct {
		spec            string
		server          *fakeapi.Server
		path            string
		expectedChoices []string
	}{
		{"openai:gpt-6-luna", openAIServer, "tool_choice", []string{``, `"auto"`, `"none"`, `{"type":"function","function":{"name":"return_recipe"}}`}},
		{"palm:gemini-3.8-flash", googleServer, "toolConfig.functionCallingConfig.mode", []string{"", "1", "3", "2"}},
	} {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, c.spec, "fish and chips"))
		assert.Equal(t, 2, strings.Count(out.String(), "in text:\nFirst, catch a fish.\n"))
		assert.Equal(t, 2, strings.Count(out.String(), arguments+"\n\nIngredients\n  - cod\n  - potatoes\n\nSteps\n  - Fry.\n"))
		var actualChoices []string
		for _, r := range c.server.Requests() {
			actualChoices = append(actualChoices, r.LookupJSON(c.path))
		}
		assert.Equal(t, c.expectedChoices, actualChoices)
	}
}

func TestRun_ContinuesWithoutToolSupport(t *testing.T) {
	fakeapi.SetEnv(t, "OPENAI_BASE_URL", fakeapi.StartOpenAI(t, textResponse).URL, "OPENAI_API_KEY", fakeapi.APIKey)
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, "openai:gpt-6-astra", "soup"))
	assert.Contains(t, out.String(), textResponse.Text)
	assert.Equal(t, 3, strings.Count(out.String(), "cannot do this step"))
}

func TestRun_StopsOnAuthError(t *testing.T) {
	server := fakeapi.StartOpenAI(t)
	fakeapi.SetEnv(t, "OPENAI_BASE_URL", server.URL, "OPENAI_API_KEY", "wrong")
	assert.ErrorIs(t, run(t.Context(), new(strings.Builder), "openai:gpt-6-luna", "soup"), llms.ErrAuth)
	assert.Len(t, server.Requests(), 1)
}
