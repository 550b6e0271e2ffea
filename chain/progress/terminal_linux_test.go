package progress

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/catena/catena/chain"
)

func openTerminal(t *testing.T, windowSize unix.Winsize) (terminal *os.File, output *bufio.Reader) {
	t.Setenv("TERM", "xterm")
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("needs a pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { master.Close() })
	fd := int(master.Fd())
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &windowSize))
	ptyNumber, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", ptyNumber), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	return terminal, bufio.NewReader(master)
}

var controlSequences = regexp.MustCompile(`\x1b\[\d*[A-Z]|[\r\n]`)

func TestBar_RendersOnTerminal(t *testing.T) {
	for totalCount, expected := range map[int]string{10: `\[=+>-+\] 5/10 done, 1 failed, 0 tokens, .*s left`, 5: `\[=+>\] 5/5 done`, 0: `5 done, 1 failed`} {
		terminal, output := openTerminal(t, unix.Winsize{Row: 24, Col: 70})
		bar := New(terminal, totalCount)
		bar.Update(chain.Progress{Done: 5, Failed: 1})
		var line string
		for !strings.Contains(line, "1 failed") {
			var err error
			line, err = output.ReadString('\n')
			require.NoError(t, err)
		}
		assert.Regexp(t, expected, line)
		assert.Less(t, len(controlSequences.ReplaceAllString(line, "")+"^C"), 70)

		fmt.Fprintln(bar, "just before")
		bar.Close()
		fmt.Fprintln(bar, "just after")
		bar.Close()
		require.NoError(t, terminal.Close())
		remainingOutput, _ := io.ReadAll(output) // reading a closed pseudo-terminal returns EIO instead of EOF
		assert.Regexp(t, `(?s)just before\r\n.*1 failed, 0 tokens, [^\n]*, in \w+\r\njust after\r\n$`, string(remainingOutput))
	}
}
