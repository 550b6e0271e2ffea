package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
)

func runWithFirstResponse(t *testing.T, firstResponse fakeapi.Response) (string, error) {
	openAIServer := fakeapi.StartOpenAI(t, firstResponse)
	googleServer := fakeapi.StartGemini(t, fakeapi.NewTextResponse("Here it is:\n```json\n"+`{"ingredients": ["haddock", "lard"], "steps": ["Batter.", "Fry."]}`+"\n```"))
	fakeapi.SetEnv(t, "OPENAI_BASE_URL", openAIServer.URL, "OPENAI_API_KEY", fakeapi.APIKey, "GOOGLE_GEMINI_BASE_URL", googleServer.URL, "GEMINI_API_KEY", fakeapi.APIKey)
	var out strings.Builder
	err := run(t.Context(), &out, "fish and chips", models.SelectOpenAISpec(), models.SelectGoogleSpec())

	expected := "What is the recipe for fish and chips?\n\n" + parser.FormatInstructions()
	assert.Contains(t, out.String(), expected)
	assert.Equal(t, expected, openAIServer.LastRequest().LookupText("messages.0.content"))
	assert.Equal(t, expected, googleServer.LastRequest().LookupText("contents.0.parts.0.text"))
	assert.Contains(t, out.String(), "Ingredients\nhaddock\nlard\n\nSteps\nBatter.\nFry.\n")
	return out.String(), err
}

func TestRun_ParsesResponsesOfBothModels(t *testing.T) {
	out, err := runWithFirstResponse(t, fakeapi.NewTextResponse(`{"ingredients": "cod, potatoes", "steps": "Fry."}`))
	assert.NoError(t, err)
	assert.Contains(t, out, "Ingredients\ncod, potatoes\n\nSteps\nFry.\n")
}

func TestRun_ContinuesAfterParseError(t *testing.T) {
	out, err := runWithFirstResponse(t, fakeapi.NewTextResponse("First, catch a fish."))
	assert.NoError(t, err)
	assert.Contains(t, out, "cannot do this step")
}

func TestRun_CallsSecondModelAfterAPIError(t *testing.T) {
	_, err := runWithFirstResponse(t, fakeapi.NewRawResponse(402, "pay first"))
	assert.ErrorIs(t, err, llms.ErrQuota)
}
