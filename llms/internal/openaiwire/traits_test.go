package openaiwire

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTraits_JSONMatchesStoredCacheKeys(t *testing.T) {
	actual, err := json.Marshal(InferTraits("gpt-6-luna"))
	require.NoError(t, err)
	assert.Equal(t, `{"Own":true,"Reasons":true,"CompletionTokens":true,"ReasonsByDefault":true,"AlwaysReasons":false}`, string(actual))

	for model, expected := range map[string]string{"gpt-6-astra": "true", "gpt-6.1-sol": "true", "gpt-6.2-astra": "false", "gpt-6.2-sol": "false", "gpt-6.1-terra": "false"} {
		actual, err = json.Marshal(InferTraits(model))
		require.NoError(t, err)
		assert.Equal(t, `{"Own":true,"Reasons":true,"CompletionTokens":true,"ReasonsByDefault":true,"AlwaysReasons":`+expected+`}`, string(actual), model)
	}
}
