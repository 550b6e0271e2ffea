package local

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms"
)

// captureStderr calls m with os.Stderr set to w, and returns the data read from r.
func captureStderr(t *testing.T, r, w *os.File, m *llms.Model) string {
	defer r.Close()
	output := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(r) // a pseudo-terminal returns an error instead of EOF
		output <- text
	}()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = w
	mustInvoke(t, m, llms.Prompt("Hi"))
	require.NoError(t, m.Close())
	require.NoError(t, w.Close())
	return string(<-output)
}

func captureTerminalOutput(t *testing.T, m *llms.Model) string {
	ptmx, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("needs a pseudo-terminal: %v", err)
	}
	require.NoError(t, unix.IoctlSetPointerInt(int(ptmx.Fd()), unix.TIOCSPTLCK, 0))
	ptyNumber, err := unix.IoctlGetInt(int(ptmx.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", ptyNumber), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	return captureStderr(t, ptmx, terminal, m)
}

func TestProgress_PrintsOnlyToTerminal(t *testing.T) {
	assert.Regexp(t, `\rLoading the model: 0s.*\rLoaded model.gguf in [\d.]+s`, captureTerminalOutput(t, newFakeModel(t)))
	assert.Empty(t, captureTerminalOutput(t, newFakeModel(t, WithProgress(io.Discard))))
	r, w, err := os.Pipe()
	require.NoError(t, err)
	assert.Empty(t, captureStderr(t, r, w, newFakeModel(t)))
}

func TestProgress_PrintsDownloadToTerminal(t *testing.T) {
	const name = "catena/tiny-GGUF:Q8_0"
	serverPath, modelPath := llamatest.RequireRealModel(t)
	llamatest.NewHub(t, name, modelPath)
	assert.Regexp(t, `(?s)Getting catena/tiny.*model-Q8_0.gguf.*100%.*Loaded`, captureTerminalOutput(t, newTestModel(t, name, WithServer(serverPath), minimalOptions)))
}
