package local

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/store"
)

func requireInvokeError(t *testing.T, m *llms.Model) error {
	t.Helper()
	_, err := m.Invoke(t.Context(), llms.Prompt("Hi"))
	require.Error(t, ignoreTruncation(err))
	t.Log(err)
	return err
}

func TestStart_ReportsMissingServerExecutable(t *testing.T) {
	_, modelPath := getFakeServer(t)
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	err := requireInvokeError(t, newTestModel(t, modelPath))
	assert.ErrorContains(t, err, llamacpp.InstallCommand(runtime.GOOS))
	assert.ErrorContains(t, err, "make demo")
	assert.ErrorContains(t, requireInvokeError(t, newTestModel(t, modelPath, WithServer(modelPath+".exe"))), "local.WithServer needs the path of llama-server")
}

func TestStart_RejectsInvalidModelName(t *testing.T) {
	serverPath, _ := getFakeServer(t)
	for _, name := range []string{"", "models/mine.gguf", "gpt-6-luna", "llama3:8b", "--version", t.TempDir()} {
		assert.ErrorContains(t, requireInvokeError(t, newTestModel(t, name, WithServer(serverPath))), "expected the path of a GGUF file, or a Hugging Face name", name)
	}
}

func TestStart_RejectsInvalidOptions(t *testing.T) {
	for expected, opt := range map[string]llms.Option{
		"WithSlots(0)":        WithSlots(0),
		"WithContextSize(-1)": WithContextSize(-1),
		`WithArgs("--host")`:  WithArgs("--host", "127.0.0.1"),
		`WithArgs("--port")`:  WithArgs("--port=1"),
		"accepts no base URL": llms.WithBaseURL("http://127.0.0.1:1"),
		"API key or HTTP":     llms.WithAPIKey("secret-key"),
		"HTTP client":         llms.WithHTTPClient(&http.Client{}),
	} {
		assert.ErrorContains(t, requireInvokeError(t, newFakeModel(t, opt)), expected)
	}
}

func TestStart_ReportsCorruptModelFile(t *testing.T) {
	serverPath, modelPath := llamatest.RequireRealModel(t)
	modelData, err := os.ReadFile(modelPath)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "model.gguf")
	m := newTestModel(t, path, WithServer(serverPath), minimalOptions)
	for _, content := range [][]byte{nil, []byte("<html>Not Found</html>"), modelData[:len(modelData)/10]} {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		assert.ErrorContains(t, requireInvokeError(t, m), "check that it is a complete GGUF file")
	}
	require.NoError(t, os.WriteFile(path, modelData, 0o600))
	mustInvoke(t, m, llms.Prompt("A failed start is retried."))
}

func TestStart_ReportsUnknownFlag(t *testing.T) {
	serverPath, modelPath := llamatest.RequireRealModel(t)
	err := requireInvokeError(t, newTestModel(t, modelPath, WithServer(serverPath), WithArgs("--no-such-flag")))
	assert.ErrorContains(t, err, "local.WithArgs")
	assert.ErrorContains(t, err, "--no-such-flag")
}

func TestStart_DownloadsAndCachesHubModel(t *testing.T) {
	const name = "catena/tiny-GGUF:Q8_0"
	serverPath, modelPath := llamatest.RequireRealModel(t)
	hub := llamatest.NewHub(t, name, modelPath)
	var output bytes.Buffer
	newModel := func(name string) *llms.Model {
		return newTestModel(t, name, WithServer(serverPath), minimalOptions, WithProgress(&output))
	}
	requireDownloadError := func(name string) {
		t.Helper()
		err := requireInvokeError(t, newModel(name))
		require.ErrorIs(t, err, llamacpp.ErrDownload)
		assert.ErrorContains(t, err, "check the name (owner/repo:quant) and the network")
	}

	requireDownloadError("catena/other-GGUF:Q8_0")
	requireDownloadError("catena/tiny-GGUF:Q4_0")
	hub.DenyDownloads.Store(true)
	requireDownloadError(name)
	hub.DenyDownloads.Store(false)

	assert.Equal(t, name, mustInvoke(t, newModel(name), llms.Prompt("Hi")).Model)
	assert.Contains(t, output.String(), "Getting "+name)
	assert.Contains(t, output.String(), "Loaded "+name)
	mustInvoke(t, newModel(name), llms.Prompt("Hi"))
	assert.EqualValues(t, 1, hub.Downloads.Load(), "the second start downloads nothing")

	hub.Close()
	mustInvoke(t, newModel(name), llms.Prompt("The cached model loads without the hub."))
	requireDownloadError("catena/other-GGUF:Q8_0")
}

func TestModel_RedactsDirectoryOfModelFile(t *testing.T) {
	serverPath, modelPath := getFakeServer(t)
	_, otherPath := getFakeServer(t)
	name, cache := filepath.Base(modelPath), store.Dir(t.TempDir())
	require.Equal(t, name, filepath.Base(otherPath))
	m := newTestModel(t, modelPath, WithServer(serverPath), llms.WithCache(cache))
	assert.Equal(t, "local/"+name, m.String())
	assert.Equal(t, name, mustInvoke(t, m, llms.Prompt("Hi")).Model)

	for _, variable := range []string{"HOME", "USERPROFILE"} {
		t.Setenv(variable, filepath.Dir(otherPath))
	}
	require.NoError(t, os.Remove(otherPath))
	err := requireInvokeError(t, newTestModel(t, otherPath, WithServer(serverPath), llms.WithCache(cache))) // must not hit the cache entry for modelPath
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, filepath.Join("~", name))
	assert.NotContains(t, err.Error(), filepath.Dir(otherPath))
}
