package llamacpp

import "context"

// StartOnPort is like Start, but the server for c listens on a loopback TCP port, as on Windows.
func StartOnPort(ctx context.Context, c Config) (*Server, error) {
	return startServer(ctx, c, newTCPAddress)
}
