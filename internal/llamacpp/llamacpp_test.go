package llamacpp_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/internal/testutil/llamatest"
)

var vocabulary = []llamacpp.Token{{Text: "<s>", Control: true}, {Text: ""}, {Text: "é"}}

func TestReadVocabulary_ReadsTokensAndRejectsTruncation(t *testing.T) {
	path := llamatest.WriteGGUF(t, vocabulary...)
	tokens, err := llamacpp.ReadVocabulary(path)
	require.NoError(t, err)
	assert.Equal(t, vocabulary, tokens)

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for byteCount := range data {
		require.NoError(t, os.WriteFile(path, data[:byteCount], 0o600))
		_, err := llamacpp.ReadVocabulary(path)
		require.ErrorContains(t, err, path, "truncated at byte %d", byteCount)
	}
}

func FuzzReadVocabulary(f *testing.F) {
	seed, err := os.ReadFile(llamatest.WriteGGUF(f, vocabulary...))
	require.NoError(f, err)
	f.Add(seed)
	f.Add([]byte(string(seed[:24]) + strings.Repeat("\xff", 16)))
	path := filepath.Join(f.TempDir(), "model.gguf")
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		tokens, err := llamacpp.ReadVocabulary(path)
		assert.Equal(t, err != nil, len(tokens) == 0)
		assert.LessOrEqual(t, len(tokens), len(data)/8)
	})
}

// On Windows the server listens on a TCP port, where only the API key restricts
// access.
func TestServer_RequiresAPIKeyOnTCPPort(t *testing.T) {
	serverPath, modelPath := llamatest.RequireRealModel(t)
	server, err := llamacpp.StartOnPort(t.Context(), llamacpp.Config{Program: serverPath, Model: modelPath, Slots: 1, ContextSize: 256, Args: []string{"--threads", "1"}})
	require.NoError(t, err)
	defer server.Stop()
	getStatus := func(method, path, key string) int {
		req, err := http.NewRequestWithContext(t.Context(), method, llamacpp.URL+path, strings.NewReader(`{"prompt": "Hi", "max_tokens": 1}`))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+key)
		resp, err := server.Transport.RoundTrip(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
	assert.Equal(t, http.StatusOK, getStatus(http.MethodPost, "/v1/completions", server.Key))
	assert.Equal(t, http.StatusUnauthorized, getStatus(http.MethodPost, "/v1/completions", "wrong-key"))
	assert.Equal(t, http.StatusUnauthorized, getStatus(http.MethodGet, "/slots", "wrong-key"))
}
