// Package llamatest provides the real llama-server and test model, or fakes of
// llama-server and the Hugging Face Hub.
package llamatest

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
)

// RequireRealModel returns the paths of llama-server and the test model. If either
// file is missing, the test is skipped, or fails if CATENA_REQUIRE_LOCAL is 1.
func RequireRealModel(t testing.TB) (serverPath, modelPath string) {
	t.Helper()
	modelPath, err := llamacpp.FindTestModel()
	if err == nil {
		serverPath, err = llamacpp.FindServer()
	}
	isRequired := os.Getenv("CATENA_REQUIRE_LOCAL") == "1"
	switch {
	case err != nil && isRequired:
		t.Fatalf("CATENA_REQUIRE_LOCAL is set, so run `make test-model` first: %v", err)
	case err != nil:
		t.Skipf("requires the real model, which `make test-model` installs: %v", err)
	case testing.Short() && !isRequired:
		t.Skip("requires the real model, which -short excludes")
	}
	return serverPath, modelPath
}

// WriteGGUF writes a GGUF file with a vocabulary of tokens and no weights, and
// returns its path.
func WriteGGUF(t testing.TB, tokens ...llamacpp.Token) string {
	t.Helper()
	const typeUint32, typeInt32, typeString, typeArray uint32 = 4, 5, 8, 9
	data := []byte("GGUF")
	appendValues := func(values ...any) {
		for _, v := range values {
			if s, ok := v.(string); ok {
				data, v = binary.LittleEndian.AppendUint64(data, uint64(len(s))), []byte(s)
			}
			var err error
			data, err = binary.Append(data, binary.LittleEndian, v)
			require.NoError(t, err)
		}
	}
	appendValues(uint32(3), uint64(0), uint64(4)) // version, tensor count, metadata key count
	appendValues("general.architecture", typeString, "llama")
	appendValues("llama.block_count", typeUint32, uint32(1))
	appendValues("tokenizer.ggml.tokens", typeArray, typeString, uint64(len(tokens)))
	for _, token := range tokens {
		appendValues(token.Text)
	}
	appendValues("tokenizer.ggml.token_type", typeArray, typeInt32, uint64(len(tokens)))
	for _, token := range tokens {
		appendValues(map[bool]int32{false: 1, true: 3}[token.Control])
	}
	path := filepath.Join(t.TempDir(), "model.gguf")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}
