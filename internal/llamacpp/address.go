package llamacpp

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// maxSocketPathBytes is the maximum length in bytes of a Unix socket path on macOS. Linux allows
// 107 bytes.
const maxSocketPathBytes = 103

// An address is the endpoint that llama-server listens on.
type address struct {
	network, address string
	flags            []string // the llama-server flags that select this endpoint
	dir              string   // the socket's directory; empty for TCP
}

func newAddress() (address, error) {
	if runtime.GOOS == "windows" {
		return newTCPAddress()
	}
	return newSocketAddress()
}

// newSocketAddress returns a Unix socket path in a new directory that only the
// current user can access.
func newSocketAddress() (address, error) {
	const longestSuffix = "/catena-4294967295/llama.sock"
	parentDir := os.TempDir()
	if !filepath.IsAbs(parentDir) || len(parentDir)+len(longestSuffix) > maxSocketPathBytes {
		parentDir = "/tmp"
	}
	dir, err := os.MkdirTemp(parentDir, "catena-")
	if err != nil {
		return address{}, err
	}
	path := filepath.Join(dir, "llama.sock")
	return address{network: "unix", address: path, flags: []string{"--host", path}, dir: dir}, nil
}

// newTCPAddress returns a free loopback port. Other users can connect to the port, so
// only the API key restricts access.
func newTCPAddress() (address, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return address{}, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return address{network: "tcp", address: listener.Addr().String(), flags: []string{"--host", "127.0.0.1", "--port", port}}, listener.Close()
}

func (a address) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, a.network, a.address)
}

// isSocketDeleted reports whether the socket file no longer exists, for example
// after a cleanup of old temporary files.
func (a address) isSocketDeleted() bool {
	if a.dir == "" {
		return false
	}
	_, err := os.Stat(a.address)
	return errors.Is(err, os.ErrNotExist)
}
