package store_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/store"
	"github.com/catena/catena/store/internal/storetest"
)

func TestDir_PassesConformanceSuiteWithPrivateShardedFiles(t *testing.T) {
	parentDirectory := t.TempDir()
	root := filepath.Join(parentDirectory, "new", "store")
	storetest.Run(t, store.Dir(root))
	require.NoError(t, filepath.WalkDir(filepath.Join(parentDirectory, "new"), func(path string, d fs.DirEntry, _ error) error {
		info, err := d.Info()
		if err == nil && runtime.GOOS != "windows" {
			assert.Zero(t, info.Mode().Perm()&0o077, "%s is not private", path)
		}
		if !d.IsDir() {
			assert.Regexp(t, `^/[0-9a-f]{2}/[0-9a-f]{62}\.json$`, filepath.ToSlash(strings.TrimPrefix(path, root)))
		}
		return err
	}))
}

// readEntryFiles returns the contents of the entry files in root, by relative path.
func readEntryFiles(t *testing.T, root string) map[string]string {
	names, err := fs.Glob(os.DirFS(root), "??/*.json")
	require.NoError(t, err)
	files := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		files[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return files
}

// Never change testdata/v1, which represents stored user data in format version 1.
func TestDir_ReadsAndWritesFormatVersion1(t *testing.T) {
	newRoot := t.TempDir()
	for key, value := range map[string]string{
		"order/7": `{"dish":"fish & chips","id":12345678901234567890,"sides":["peas"]}`,
		"note":    "Two lines,\r\nin \"Français\".",
		"bytes":   "\x00\xff",
		"":        "",
	} {
		storetest.AssertValue(t, store.Dir("testdata/v1"), key, value)
		require.NoError(t, store.Dir(newRoot).Put(t.Context(), key, []byte(value)))
	}
	assert.Equal(t, readEntryFiles(t, "testdata/v1"), readEntryFiles(t, newRoot))
}

func TestDir_DetectsModifiedEntry(t *testing.T) {
	const value = `{"total":120}`
	root := t.TempDir()
	s := store.Dir(root)
	require.NoError(t, s.Put(t.Context(), "k", []byte(value)))
	var filePath, originalText string
	for name, text := range readEntryFiles(t, root) {
		filePath, originalText = filepath.Join(root, name), text
	}
	overwriteAndGet := func(text string) error {
		require.NoError(t, os.WriteFile(filePath, []byte(text), 0o600))
		actual, err := s.Get(t.Context(), "k")
		assert.Equal(t, err == nil, string(actual) == value)
		return err
	}

	assert.NoError(t, overwriteAndGet("\uFEFF"+strings.ReplaceAll(originalText, "\n", "\r\n\r\n\t")))
	for n := range len(originalText) - 1 {
		assert.ErrorIs(t, overwriteAndGet(originalText[:n]), store.ErrDamaged, "truncated at %d", n)
	}
	for _, text := range []string{"null", "{}", originalText + originalText, strings.Repeat("\x00", len(originalText)), strings.Replace(originalText, ": 120", ": 121", 1)} {
		err := overwriteAndGet(text)
		assert.ErrorIs(t, err, store.ErrDamaged)
		assert.ErrorContains(t, err, filePath)
	}
	versionErr := overwriteAndGet(`{"version": 2, "key": {}}`)
	assert.ErrorContains(t, versionErr, "format version 2")
	assert.NotErrorIs(t, versionErr, store.ErrDamaged)

	require.NoError(t, s.Put(t.Context(), "k", []byte("rewritten")))
	storetest.AssertValue(t, s, "k", "rewritten")
}

func TestDir_ResolvesRootPath(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.ErrorContains(t, store.Dir("").Put(t.Context(), "k", nil), "empty path")

	require.NoError(t, os.WriteFile("file", nil, 0o600))
	assert.ErrorContains(t, store.Dir("file").Put(t.Context(), "k", nil), "file")

	s := store.Dir("relative")
	storetest.AssertNotFound(t, s, "k")
	assert.NoDirExists(t, "relative", "Get must not create the directory")
	require.NoError(t, s.Put(t.Context(), "k", []byte("v")))
	t.Chdir(t.TempDir())
	storetest.AssertValue(t, s, "k", "v")
}

func TestDir_RemovesStaleTempFiles(t *testing.T) {
	tempDir := filepath.Join(t.TempDir(), ".catena-drafts")
	require.NoError(t, os.Mkdir(tempDir, 0o700))
	for name, fileAge := range map[string]time.Duration{"stale": 2 * time.Hour, "in use": time.Minute} {
		require.NoError(t, os.WriteFile(filepath.Join(tempDir, name), nil, 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(tempDir, name), time.Time{}, time.Now().Add(-fileAge)))
	}
	require.NoError(t, store.Dir(filepath.Dir(tempDir)).Put(t.Context(), "k", nil))
	assert.NoFileExists(t, filepath.Join(tempDir, "stale"))
	assert.FileExists(t, filepath.Join(tempDir, "in use"))
}

func TestDir_PutIsAtomicWhenWriterIsKilled(t *testing.T) {
	const valueSize = 200_000
	if root := os.Getenv("CATENA_TEST_WRITER_ROOT"); root != "" {
		for i := 0; ; i++ {
			require.NoError(t, store.Dir(root).Put(t.Context(), "k", bytes.Repeat([]byte{byte('a' + i%26)}, valueSize)))
			fmt.Println("stored")
		}
	}
	root := t.TempDir()
	requireCompleteValue := func() {
		actual, err := store.Dir(root).Get(t.Context(), "k")
		require.NoError(t, err)
		require.Equal(t, valueSize, bytes.Count(actual, actual[:1]))
	}
	for iteration := range 8 {
		var writers []*exec.Cmd
		for range 2 {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "CATENA_TEST_WRITER_ROOT="+root)
			out, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			line, _ := bufio.NewReader(out).ReadString('\n')
			require.Equal(t, "stored\n", line)
			writers = append(writers, cmd)
		}
		for _, cmd := range writers {
			for range iteration {
				requireCompleteValue()
			}
			require.NoError(t, cmd.Process.Kill())
			require.Error(t, cmd.Wait())
		}
		requireCompleteValue()
	}
}

func BenchmarkDir(b *testing.B) { storetest.Benchmark(b, store.Dir(b.TempDir())) }
