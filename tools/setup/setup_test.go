//go:build unix

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms/local"
)

// A fixture is an installer with an empty cache, an empty PATH, and a loopback
// download server.
type fixture struct {
	*installer
	t             *testing.T
	binDir        string
	output        bytes.Buffer
	files         map[string][]byte
	requestCount  atomic.Int64
	truncateCount atomic.Int64 // number of upcoming responses to truncate
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, binDir: t.TempDir(), files: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requestCount.Add(1)
		data, ok := f.files[path.Base(r.URL.Path)]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		if f.truncateCount.Add(-1) >= 0 {
			data = data[:len(data)/2]
		}
		_, _ = w.Write(data)
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"PATH": f.binDir, "HOME": t.TempDir(), "XDG_CACHE_HOME": t.TempDir(), "MODEL_ENDPOINT": server.URL, "CATENA_MODEL": "",
	} {
		t.Setenv(name, value)
	}
	cache, err := llamacpp.UserCache()
	require.NoError(t, err)
	f.installer = &installer{cache: cache, out: &f.output, platform: "linux/amd64", releaseURL: server.URL}
	f.testModel = hubModel{repo: "catena/tiny", revision: "main", files: []pinnedFile{f.serveFile("model.safetensors", []byte("weights"))}}
	return f
}

func (f *fixture) serveFile(name string, data []byte) pinnedFile {
	f.files[name] = data
	return pinnedFile{name, fmt.Sprintf("%x", sha256.Sum256(data))}
}

func (f *fixture) serveRelease(name string, data []byte) {
	f.archives = map[string]pinnedFile{f.platform: f.serveFile(name, data)}
}

// installScript writes script as an executable called name in f.binDir, which is on PATH, and
// returns its path.
func (f *fixture) installScript(name, script string) string {
	path := filepath.Join(f.binDir, name)
	require.NoError(f.t, os.WriteFile(path, []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script+"\n"), 0o700))
	return path
}

// installFakeConverters installs fakes of the go and llama-quantize commands that
// build the test model.
func (f *fixture) installFakeConverters() {
	f.installScript("go", `cp "$5/model.safetensors" "$6"`)
	f.installScript("llama-quantize", `{ cat "$3"; echo " $2 $5"; } >"$4"`)
}

const shebang = "#!/bin/sh\n"

// buildTarGz returns an archive of files, which alternates names and contents. The
// content "-> target" creates a symlink.
func buildTarGz(t *testing.T, files ...string) []byte {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	w := tar.NewWriter(compressor)
	for ; len(files) > 0; files = files[2:] {
		header, content := &tar.Header{Name: files[0], Mode: 0o755, Size: int64(len(files[1]))}, files[1]
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		require.NoError(t, w.WriteHeader(header))
		_, err := w.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.NoError(t, compressor.Close())
	return buffer.Bytes()
}

func buildZip(t *testing.T, name string) []byte {
	var buffer bytes.Buffer
	w := zip.NewWriter(&buffer)
	header := &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	f, err := w.CreateHeader(header)
	require.NoError(t, err)
	_, err = f.Write([]byte(shebang))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return buffer.Bytes()
}

func TestEnsureServer_InstallsFromReleaseArchive(t *testing.T) {
	for _, c := range []struct {
		archive, program string
		data             []byte
	}{
		{"a.tar.gz", "llama-b1/llama-server", buildTarGz(t,
			"llama-b1/libllama.so", "-> libllama.so.0", "llama-b1/libllama.so.0", "code",
			"llama-b1/llama-server", shebang+`test -s "${0%/*}/libllama.so"`)},
		{"a.tar.gz", "build/bin/llama-server", buildTarGz(t, "./build/bin/llama-server", shebang)},
		{"a.zip", "llama-server.exe", buildZip(t, "llama-server.exe")},
	} {
		t.Run(c.program, func(t *testing.T) {
			f := newFixture(t)
			f.serveRelease(c.archive, c.data)
			for range 2 {
				serverPath, err := f.ensureServer(t.Context())
				require.NoError(t, err)
				assert.Equal(t, filepath.Join(f.cache.ServerDirectory(), c.program), serverPath)
			}
			assert.EqualValues(t, 1, f.requestCount.Load(), "the second call must not download")
			assert.Contains(t, f.output.String(), "Downloading "+f.releaseURL+"/"+c.archive)
			assert.NoFileExists(t, filepath.Join(f.cache.ServerDirectory(), c.archive))
		})
	}
}

func TestExtractArchive_ConfinesZipEntriesToDirectory(t *testing.T) {
	parent := t.TempDir()
	archive, dir := filepath.Join(parent, "a.zip"), filepath.Join(parent, "out")
	require.NoError(t, os.WriteFile(archive, buildZip(t, "../outside"), 0o600))
	require.NoError(t, extractArchive(archive, dir))
	assert.NoFileExists(t, filepath.Join(parent, "outside"))
	assert.FileExists(t, filepath.Join(dir, "outside"))
}

func TestEnsureServer_RecoversFromTruncatedDownloadAndPartialInstall(t *testing.T) {
	f := newFixture(t)
	f.serveRelease("a.tar.gz", buildTarGz(t, "llama-server", shebang))
	require.NoError(t, os.MkdirAll(f.cache.ServerDirectory(), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(f.cache.ServerDirectory(), "llama-server"), []byte("half"), 0o700))
	f.truncateCount.Store(1)
	serverPath, err := f.ensureServer(t.Context())
	require.NoError(t, err)
	content, err := os.ReadFile(serverPath)
	require.NoError(t, err)
	assert.Equal(t, shebang, string(content))
	assert.EqualValues(t, 2, f.requestCount.Load())
}

func TestEnsureServer_RemovesFilesAfterFailure(t *testing.T) {
	for expected, injectFailure := range map[string]func(*fixture){
		"SHA-256 is":         func(f *fixture) { f.files["a.tar.gz"] = buildTarGz(t, "llama-server", shebang+"# changed") },
		"404":                func(f *fixture) { delete(f.files, "a.tar.gz") },
		"no release archive": func(f *fixture) { f.platform = "linux/riscv64" },
		"no llama-server in": func(f *fixture) { f.serveRelease("a.tar.gz", buildTarGz(t, "README", "text")) },
		"escapes":            func(f *fixture) { f.serveRelease("a.tar.gz", buildTarGz(t, "../outside", "text")) },
		"unpacking":          func(f *fixture) { f.serveRelease("a.tar.gz", buildTarGz(t, "up", "-> ..", "up/outside", "text")) },
		"install libgomp1": func(f *fixture) {
			f.serveRelease("a.tar.gz", buildTarGz(t, "llama-server", shebang+"echo libgomp.so.1: not found; exit 127"))
		},
		"nothing provides": func(f *fixture) { f.installScript("conda", "echo nothing provides it; exit 1") },
	} {
		t.Run(expected, func(t *testing.T) {
			f := newFixture(t)
			f.serveRelease("a.tar.gz", buildTarGz(t, "llama-server", shebang))
			injectFailure(f)
			_, err := f.ensureServer(t.Context())
			require.ErrorContains(t, err, expected)
			assert.ErrorContains(t, err, "To install it manually")
			entries, err := os.ReadDir(string(f.cache))
			require.NoError(t, err)
			assert.Empty(t, entries)
		})
	}
}

func TestEnsureServer_PrefersPATHThenCondaThenRelease(t *testing.T) {
	f := newFixture(t)
	f.serveRelease("a.tar.gz", buildTarGz(t, "llama-server", shebang))
	f.installScript("mamba", `mkdir -p "$5/bin"; printf '#!/bin/sh\n# %s\n' "$*" >"$5/bin/llama-server"; chmod +x "$5/bin/llama-server"`)
	serverPath, err := f.ensureServer(t.Context())
	require.NoError(t, err)
	content, err := os.ReadFile(serverPath)
	require.NoError(t, err)
	assert.Contains(t, string(content), "--override-channels --channel conda-forge llama.cpp=9222=cpu*")
	assert.Zero(t, f.requestCount.Load())

	expectedPath := f.installScript("llama-server", "")
	serverPath, err = f.ensureServer(t.Context())
	require.NoError(t, err)
	assert.Equal(t, expectedPath, serverPath)
}

func TestInstallTestModel_LeavesNoPartialFileAfterFailure(t *testing.T) {
	f := newFixture(t)
	serverPath := f.installScript("llama-server", "")
	require.ErrorContains(t, f.installTestModel(t.Context(), serverPath), "needs llama-quantize")

	f.installFakeConverters()
	f.installScript("llama-quantize", `echo half >"$4"; echo disk full; exit 1`)
	require.ErrorContains(t, f.installTestModel(t.Context(), serverPath), "disk full")
	entries, err := os.ReadDir(filepath.Dir(f.cache.TestModelPath()))
	require.NoError(t, err)
	require.Empty(t, entries)

	f.installFakeConverters()
	require.NoError(t, f.installTestModel(t.Context(), serverPath))
	content, err := os.ReadFile(f.cache.TestModelPath())
	require.NoError(t, err)
	assert.Equal(t, "weights tokenizer.ggml.pre=str:smollm Q8_0\n", string(content))

	initialRequestCount := f.requestCount.Load()
	require.NoError(t, f.installTestModel(t.Context(), serverPath))
	assert.Equal(t, initialRequestCount, f.requestCount.Load())
}

func TestPrepareDemoModel_FallsBackOnlyOnDownloadError(t *testing.T) {
	f := newFixture(t)
	f.installFakeConverters()
	_, err := f.prepareDemoModel(t.Context(), f.installScript("llama-server", "echo failed to allocate; exit 1"))
	require.ErrorContains(t, err, "out of memory")
	_, err = os.Stat(f.cache.TestModelPath())
	require.ErrorIs(t, err, fs.ErrNotExist)

	model, err := f.prepareDemoModel(t.Context(), f.installScript("llama-server", "echo failed to download model; exit 1"))
	require.NoError(t, err)
	assert.Equal(t, f.cache.TestModelPath(), model)
	assert.FileExists(t, model)
	assert.Regexp(t, `(?s)834 MB.*default model could not be downloaded.*low quality`, f.output.String())

	t.Setenv("CATENA_MODEL", "mine.gguf")
	model, err = f.prepareDemoModel(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, "mine.gguf", model)
}

func TestPrepareDemoModel_DownloadsDefaultModelOnce(t *testing.T) {
	serverPath, modelPath := llamatest.RequireRealModel(t)
	f := newFixture(t)
	hub := llamatest.NewHub(t, local.Default, modelPath)
	for range 2 {
		f.output.Reset()
		model, err := f.prepareDemoModel(t.Context(), serverPath)
		require.NoError(t, err)
		assert.Equal(t, local.Default, model)
	}
	assert.EqualValues(t, 1, hub.Downloads.Load())
	assert.Empty(t, f.output.String(), "the second call must print nothing")
}
