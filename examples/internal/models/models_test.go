package models_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms/local"
)

func TestNew_ParsesModelSpec(t *testing.T) {
	getModelName := func(spec string) string {
		model, err := models.New(t.Context(), spec)
		require.NoError(t, err)
		defer model.Close()
		return model.String()
	}
	t.Setenv("CATENA_MODEL", "")
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} { // hide any installed test model
		t.Setenv(name, t.TempDir())
	}
	assert.Equal(t, "openai/llama3.2:1b", getModelName("openai:llama3.2:1b"))
	assert.Equal(t, "palm/gemini-3.8-flash", getModelName("palm:gemini-3.8-flash"))
	assert.Equal(t, "gemini/gemini-3.8-flash", getModelName("gemini:gemini-3.8-flash"))
	assert.Equal(t, "anthropic/claude-sonnet-5-5", getModelName("anthropic:claude-sonnet-5-5"))
	assert.Equal(t, "local/"+local.Default, getModelName("local"))
	t.Setenv("CATENA_MODEL", "mine.gguf")
	assert.Equal(t, "local/mine.gguf", getModelName("local"))
	assert.Equal(t, "local/other.gguf", getModelName("local:other.gguf"))

	for _, invalidSpec := range []string{"", "openai", "palm:", "gemini:", "anthropic", "gpt-6-luna"} {
		_, err := models.New(t.Context(), invalidSpec)
		assert.ErrorContains(t, err, models.SpecFormats)
	}
}

func TestNew_FallsBackToTestModel(t *testing.T) {
	_, testModel := llamatest.RequireRealModel(t)
	t.Setenv("CATENA_MODEL", "")
	for hubModel, expected := range map[string]string{local.Default: local.Default, "another/model:Q8_0": testModel} {
		llamatest.NewHub(t, hubModel, testModel)
		model, err := models.New(t.Context(), "local")
		require.NoError(t, err)
		assert.Equal(t, local.New(expected).String(), model.String())
	}
}

func TestSelectSpec_ReturnsHostedModelOnlyIfAPIKeyIsSet(t *testing.T) {
	fakeapi.SetEnv(t, "OPENAI_API_KEY", "k")
	assert.Equal(t, []string{"openai:gpt-6-luna", "local"}, []string{models.SelectOpenAISpec(), models.SelectGoogleSpec()})
	fakeapi.SetEnv(t, "GOOGLE_API_KEY", "k")
	assert.Equal(t, []string{"local", "palm:gemini-3.8-flash"}, []string{models.SelectOpenAISpec(), models.SelectGoogleSpec()})
}
