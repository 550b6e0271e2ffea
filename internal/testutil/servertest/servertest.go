// Package servertest starts real servers for tests, each on a free loopback port.
package servertest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// StartRedis starts redis-server for the duration of the test and returns its address.
func StartRedis(t testing.TB) string {
	return startServer(t, "redis-server", "--bind", "127.0.0.1", "--save", "")
}

// StartTemporal starts a Temporal development server for the duration of the test
// and returns its address.
func StartTemporal(t testing.TB) string {
	address := startServer(t, "temporal", "server", "start-dev", "--ip", "127.0.0.1", "--headless", "--log-level", "error",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	require.Eventually(t, func() bool { // the port opens before the server is healthy
		return exec.Command("temporal", "operator", "cluster", "health", "--address", address).Run() == nil
	}, time.Minute, 50*time.Millisecond)
	return address
}

// startServer runs program with args and a --port flag, and returns its address once the port
// accepts connections. If program is not on PATH, the test is skipped, or fails if
// CATENA_REQUIRE_SERVERS is 1.
func startServer(t testing.TB, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CATENA_REQUIRE_SERVERS") == "1" {
			t.Fatalf("CATENA_REQUIRE_SERVERS is set: %v", err)
		}
		t.Skipf("%s is not on PATH", program)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().(*net.TCPAddr)
	require.NoError(t, listener.Close())

	cmd := exec.Command(program, append(args, "--port", strconv.Itoa(address.Port))...)
	cmd.Dir = t.TempDir()
	logFile, err := os.Create(filepath.Join(cmd.Dir, "log"))
	require.NoError(t, err)
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			conn.Close()
			return address.String()
		}
	}
	output, _ := os.ReadFile(logFile.Name())
	t.Fatalf("%s did not start:\n%s", program, output)
	return ""
}
