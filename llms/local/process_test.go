//go:build unix

package local

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

const waitTimeout, pollInterval = time.Minute, 10 * time.Millisecond

// A serverSpy is a wrapper script that records its PID, arguments and LLAMA_* environment
// variables, then executes the server.
type serverSpy struct{ path, modelPath string }

// A serverLaunch is one recorded start of the server.
type serverLaunch struct {
	pid  int
	args []string
}

func newServerSpy(t *testing.T, getPaths func(testing.TB) (serverPath, modelPath string)) serverSpy {
	serverPath, modelPath := getPaths(t)
	s := serverSpy{filepath.Join(t.TempDir(), "llama-server"), modelPath}
	script := fmt.Sprintf("#!/bin/sh\nenv | grep ^LLAMA_ >\"$0.env\"\necho $$ \"$@\" >>\"$0.launches\"\nexec '%s' \"$@\"\n", serverPath)
	require.NoError(t, os.WriteFile(s.path, []byte(script), 0o700))
	return s
}

func (s serverSpy) newModel(t *testing.T) *llms.Model {
	return newTestModel(t, s.modelPath, WithServer(s.path), minimalOptions)
}

func (s serverSpy) readLaunches() []serverLaunch {
	text, _ := os.ReadFile(s.path + ".launches")
	var launches []serverLaunch
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		pid, _ := strconv.Atoi(fields[0])
		launches = append(launches, serverLaunch{pid, fields[1:]})
	}
	return launches
}

func (l serverLaunch) getSocketPath() string { return l.args[slices.Index(l.args, "--host")+1] }

// hasExited reports whether the process has exited and its socket directory is
// removed. A zombie counts as exited, because a container's init process may not
// reap orphans.
func (l serverLaunch) hasExited() bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", l.pid))
	_, err := os.Stat(filepath.Dir(l.getSocketPath()))
	return os.IsNotExist(err) && (syscall.Kill(l.pid, 0) != nil || strings.Contains(string(stat), ") Z "))
}

func runOnFakeAndRealServer(t *testing.T, test func(*testing.T, serverSpy)) {
	t.Run("fake", func(t *testing.T) { test(t, newServerSpy(t, getFakeServer)) })
	t.Run("real", func(t *testing.T) { test(t, newServerSpy(t, llamatest.RequireRealModel)) })
}

func TestServer_IsSharedUntilClose(t *testing.T) {
	runOnFakeAndRealServer(t, func(t *testing.T, s serverSpy) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		m := s.newModel(t)
		require.Empty(t, s.readLaunches(), "New does no I/O")
		var callers errgroup.Group
		for i := range 12 {
			callers.Go(func() error {
				_, err := m.With(llms.WithSeed(int64(i))).Invoke(t.Context(), llms.Prompt("Hi"))
				return ignoreTruncation(err)
			})
		}
		require.NoError(t, callers.Wait())
		require.Len(t, s.readLaunches(), 1)
		require.False(t, s.readLaunches()[0].hasExited())

		require.NoError(t, m.With().Close())
		assert.True(t, s.readLaunches()[0].hasExited())
		_, err := m.Invoke(t.Context(), llms.Prompt("Hi"))
		require.ErrorIs(t, err, errClosed)
		assert.Len(t, s.readLaunches(), 1)
	})
}

func TestServer_IsInaccessibleToOtherUsers(t *testing.T) {
	runOnFakeAndRealServer(t, func(t *testing.T, s serverSpy) {
		t.Setenv("LLAMA_ARG_HOST", "127.0.0.1")
		t.Setenv("LLAMA_API_KEY", "known")
		mustInvoke(t, s.newModel(t), llms.Prompt("Hi"))
		l := s.readLaunches()[0]

		socketInfo, err := os.Stat(l.getSocketPath())
		require.NoError(t, err)
		assert.Equal(t, os.ModeSocket, socketInfo.Mode().Type())
		dirInfo, err := os.Stat(filepath.Dir(l.getSocketPath()))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), dirInfo.Mode().Perm())

		env, err := os.ReadFile(s.path + ".env")
		require.NoError(t, err)
		assert.NotContains(t, string(env), "LLAMA_ARG_")
		_, key, _ := strings.Cut(string(env), "LLAMA_API_KEY=")
		key, _, _ = strings.Cut(key, "\n")
		assert.GreaterOrEqual(t, len(key), 26)
		assert.NotContains(t, strings.Join(l.args, " "), key, "any user can read a command line")

		// If /proc is available, check that the process has no TCP socket.
		fdPaths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", l.pid))
		for _, protocol := range []string{"tcp", "tcp6"} {
			socketTable, _ := os.ReadFile("/proc/net/" + protocol)
			for _, f := range fdPaths {
				target, _ := os.Readlink(f)
				if inode, ok := strings.CutPrefix(target, "socket:["); ok {
					assert.NotContains(t, strings.Fields(string(socketTable)), strings.TrimSuffix(inode, "]"))
				}
			}
		}
	})
}

func TestServer_ExitsWithParentProcess(t *testing.T) {
	for _, exitMode := range []string{"exit", "SIGINT", "SIGKILL"} {
		t.Run(exitMode, func(t *testing.T) {
			runOnFakeAndRealServer(t, func(t *testing.T, s serverSpy) {
				testBinary, _ := getFakeServer(t)
				cmd := exec.CommandContext(t.Context(), testBinary, "program", s.path, s.modelPath)
				stdin, err := cmd.StdinPipe()
				require.NoError(t, err)
				stdout, err := cmd.StdoutPipe()
				require.NoError(t, err)
				require.NoError(t, cmd.Start())
				line, _ := bufio.NewReader(stdout).ReadString('\n')
				require.Equal(t, "ready\n", line)
				require.False(t, s.readLaunches()[0].hasExited())

				if signal := map[string]os.Signal{"SIGINT": os.Interrupt, "SIGKILL": os.Kill}[exitMode]; signal != nil {
					require.NoError(t, cmd.Process.Signal(signal))
				}
				_ = stdin.Close()
				_ = cmd.Wait()
				assert.Eventually(t, s.readLaunches()[0].hasExited, waitTimeout, pollInterval)
			})
		})
	}
}

func TestModel_RetriesOnNewServerAfterCrash(t *testing.T) {
	runOnFakeAndRealServer(t, func(t *testing.T, s serverSpy) {
		m := s.newModel(t).With(WithArgs(append(singleThreadArgs, "--ignore-eos")...), llms.WithMaxTokens(400))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hasRestarted := false
		_, err := stream.Invoke(ctx, m, llms.Prompt(llamatest.Hang), func(e *stream.Event[*llms.Response]) error {
			switch {
			case e.Restart:
				hasRestarted = true
			case e.Text != "" && hasRestarted:
				cancel()
			case e.Text != "":
				_ = syscall.Kill(s.readLaunches()[0].pid, syscall.SIGKILL)
			}
			return nil
		})
		require.ErrorIs(t, err, context.Canceled, "the second server must stream a chunk")
		require.Len(t, s.readLaunches(), 2)
		assert.True(t, s.readLaunches()[0].hasExited())
	})
}

func TestModel_ReplacesUnreachableServer(t *testing.T) {
	for name, injectFailure := range map[string]func(*testing.T, serverLaunch){
		"killed while idle": func(t *testing.T, l serverLaunch) {
			require.NoError(t, syscall.Kill(l.pid, syscall.SIGKILL))
			require.Eventually(t, l.hasExited, waitTimeout, pollInterval)
		},
		"socket deleted": func(t *testing.T, l serverLaunch) { require.NoError(t, os.Remove(l.getSocketPath())) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newServerSpy(t, getFakeServer)
			m := s.newModel(t).With(llms.WithRetries(0))
			mustInvoke(t, m, llms.Prompt("Hi"))
			injectFailure(t, s.readLaunches()[0])
			mustInvoke(t, m, llms.Prompt("Hi"))
			require.Len(t, s.readLaunches(), 2)
			assert.True(t, s.readLaunches()[0].hasExited())
		})
	}
}

func TestModel_ReportsCrashLog(t *testing.T) {
	m := newFakeModel(t, llms.WithRetries(0))
	_, err := m.Invoke(t.Context(), llms.Prompt(llamatest.Crash))
	require.ErrorContains(t, err, "the server crashed")
	require.ErrorContains(t, err, "GGML_ASSERT(fake) failed")
	mustInvoke(t, m, llms.Prompt("Hi"))
}

func TestStart_DiagnosesExitWithEmptyLog(t *testing.T) {
	_, modelPath := getFakeServer(t)
	for command, expected := range map[string]string{"exit 1": "exited without logging an error", "kill -s KILL $$": "may need more memory"} {
		serverPath := filepath.Join(t.TempDir(), "llama-server")
		require.NoError(t, os.WriteFile(serverPath, []byte("#!/bin/sh\n"+command+"\n"), 0o700))
		assert.ErrorContains(t, requireInvokeError(t, newTestModel(t, modelPath, WithServer(serverPath))), expected)
	}
}

func TestStart_IsCancelledOnlyByClose(t *testing.T) {
	s := newServerSpy(t, getFakeServer)
	m := s.newModel(t).With(WithArgs("--never-load"))
	invokeAsync := func(ctx context.Context) <-chan error {
		done := make(chan error, 1)
		go func() {
			_, err := m.Invoke(ctx, llms.Prompt("Hi"))
			done <- err
		}()
		return done
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelledCall, waitingCall := invokeAsync(ctx), invokeAsync(t.Context())
	require.Eventually(t, func() bool { return len(s.readLaunches()) > 0 }, waitTimeout, pollInterval)
	cancel()
	require.ErrorIs(t, <-cancelledCall, context.Canceled)
	require.False(t, s.readLaunches()[0].hasExited())

	require.NoError(t, m.Close())
	require.ErrorIs(t, <-waitingCall, errClosed)
	require.Len(t, s.readLaunches(), 1)
	assert.True(t, s.readLaunches()[0].hasExited())
}

func TestClose_AbortsCallInProgress(t *testing.T) {
	m := newFakeModel(t)
	_, err := stream.Invoke(t.Context(), m, llms.Prompt(llamatest.Hang), func(*stream.Event[*llms.Response]) error { return m.Close() })
	require.ErrorIs(t, err, errClosed)
}

func TestModel_QueuesCallsForSlots(t *testing.T) {
	m := newFakeModel(t, WithSlots(1))
	ctx, cancel := context.WithCancel(t.Context())
	_, err := stream.Invoke(ctx, m, llms.Prompt(llamatest.Hang), func(*stream.Event[*llms.Response]) error {
		defer cancel()
		shortCtx, stop := context.WithTimeout(ctx, 500*time.Millisecond)
		defer stop()
		_, err := m.With(llms.WithTimeout(250*time.Millisecond), llms.WithRetries(0)).Invoke(shortCtx, llms.Prompt("Hi"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotContains(t, fmt.Sprint(err), "llms.WithTimeout", "waiting for a slot must not trigger the idle timeout")
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	mustInvoke(t, m, llms.Prompt("Hi"))
}

func TestOptions_SetServerFlags(t *testing.T) {
	s := newServerSpy(t, getFakeServer)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), strings.Repeat("too long for a socket ", 5)))
	m := newTestModel(t, s.modelPath, WithServer(s.path))
	mustInvoke(t, m, llms.Prompt("Hi"))
	mustInvoke(t, m.With(WithSlots(2), WithContextSize(100), WithArgs("--threads", "3")), llms.Prompt("Hi"))
	require.Len(t, s.readLaunches(), 2)
	defaultArgs, customArgs := strings.Join(s.readLaunches()[0].args, " "), strings.Join(s.readLaunches()[1].args, " ")
	assert.Contains(t, defaultArgs, "--no-kv-unified --parallel 4 --ctx-size 32768")
	assert.Contains(t, defaultArgs, "--reasoning off")
	assert.Regexp(t, `--parallel 2 --ctx-size 200 .* --no-ui --threads 3 --host /tmp/\S+\.sock$`, customArgs)
}
