package llms_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
)

func TestNewAPIError_DetectsContextLength(t *testing.T) {
	for name, tc := range map[string]struct {
		status        int
		code, message string
	}{
		"OpenAI code":           {400, "context_length_exceeded", ""},
		"OpenAI Chat":           {400, "", "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."},
		"OpenAI Responses":      {400, "", "Your input exceeds the context window of this model."},
		"Anthropic prompt":      {400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"},
		"Anthropic max_tokens":  {400, "invalid_request_error", "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"},
		"Gemini":                {400, "INVALID_ARGUMENT", "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."},
		"llama.cpp code":        {400, "exceed_context_size_error", ""},
		"llama.cpp prompt":      {400, "", "request (5000 tokens) exceeds the available context size (4096 tokens)"},
		"llama.cpp generation":  {500, "server_error", "Context size has been exceeded."},
		"client without status": {0, "", "API error: prompt is too long"},
	} {
		err := llms.NewAPIError(tc.status, http.Header{"X-Should-Retry": {"true"}}, tc.code, tc.message)
		assert.ErrorIs(t, err, llms.ErrContextLength, name)
		assert.False(t, err.Retryable, name)
	}
}

func TestNewAPIError_DoesNotMisclassifyAsContextLength(t *testing.T) {
	for _, tc := range []struct {
		status       int
		message      string
		expectedKind error
	}{
		{429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 50000.", llms.ErrRateLimited},
		{429, "The request exceeds the maximum number of tokens allowed per minute.", llms.ErrRateLimited},
		{402, "The prompt is too long for your remaining credit.", llms.ErrQuota},
		{413, "Request too large for model llama on tokens per minute (TPM): Limit 6000, Requested 9000.", nil},
		{400, "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens", nil},
		{400, "Invalid 'tools[0].function.name': string too long. Expected a string with maximum length 64.", nil},
		{400, "Unknown parameter: 'context_window'.", nil},
		{504, "context deadline exceeded", nil},
	} {
		err := llms.NewAPIError(tc.status, nil, "", tc.message)
		assert.Equal(t, tc.expectedKind, err.Kind, tc.message)
		assert.Equal(t, tc.status == 429 || tc.status >= 500, err.Retryable, tc.message)
	}
}
