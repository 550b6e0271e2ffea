package llamacpp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

// URL is the base URL for requests through [Server].Transport, which ignores the
// host and always dials the server's address.
const URL = "http://localhost"

const pollInterval = 50 * time.Millisecond

// A Server is a running llama-server process with its model loaded.
type Server struct {
	Props     Props
	Key       string
	Transport *http.Transport

	cmd     *exec.Cmd
	address address
	exited  chan struct{} // closed after the process has exited and its socket directory is removed
	log     tailBuffer    // must not be read until exited is closed
}

// Props is the response of the server's /props endpoint.
type Props struct {
	Slots        int    `json:"total_slots"`
	ModelPath    string `json:"model_path"`
	ChatTemplate string `json:"chat_template"`
	Template     struct {
		Tools     bool `json:"supports_tools"`      // the template renders tool definitions
		ToolCalls bool `json:"supports_tool_calls"` // the template renders earlier tool calls
	} `json:"chat_template_caps"`
	Modalities struct {
		Vision bool `json:"vision"`
	} `json:"modalities"`
}

// Start runs llama-server as configured by c, and returns when c.Model is loaded, after a download if necessary. ctx
// applies only to startup. The process runs until Stop is called or this program exits.
func Start(ctx context.Context, c Config) (*Server, error) { return startServer(ctx, c, newAddress) }

func startServer(ctx context.Context, c Config, newAddress func() (address, error)) (*Server, error) {
	fromHub, err := c.isHubModel()
	if err != nil {
		return nil, err
	}
	s := &Server{Key: rand.Text(), exited: make(chan struct{})}
	if s.cmd, err = c.buildCommand(fromHub, s.Key); err != nil {
		return nil, err
	}
	if s.address, err = newAddress(); err != nil {
		return nil, fmt.Errorf("creating a private address for %s: %w", Program, err)
	}
	s.cmd.Args = append(s.cmd.Args, s.address.flags...)
	// llama-server closes idle connections after a few seconds, and a request that
	// races with the close would fail. Each request therefore uses a new connection.
	s.Transport = &http.Transport{DialContext: s.address.dial, DisableKeepAlives: true}

	s.cmd.Stdout, s.cmd.Stderr = &s.log, &s.log
	reporter := newProgressReporter(c.Progress, c.Model, fromHub)
	if reporter.terminal != nil {
		s.cmd.Stdout = reporter.terminal // llama-server draws its download progress bar only on a terminal
	}
	if err := s.startProcess(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", s.cmd.Path, err)
	}
	err = s.waitForModel(ctx, reporter)
	reporter.reportResult(err)
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// startProcess starts s.cmd so that the process is killed when this program exits.
func (s *Server) startProcess() error {
	s.cmd.WaitDelay = time.Second // a descendant process may hold the output pipes open
	startResult := make(chan error)
	go func() {
		defer close(s.exited)
		// Linux sends Pdeathsig when the thread that started the process exits, so
		// this goroutine stays locked to its thread until the process has exited.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		release, err := startSupervised(s.cmd, s.address.dir)
		startResult <- err
		if err == nil {
			_ = s.cmd.Wait() // ProcessState records the exit status
			release()
		}
	}()
	return <-startResult
}

// EnsureCached downloads the Hugging Face model c.Model unless the model is in
// llama-server's cache. Before a download, EnsureCached prints notice to c.Progress,
// which must not be nil. The error matches [ErrDownload] if the download fails.
func EnsureCached(ctx context.Context, c Config, notice string) error {
	program, err := c.resolveProgram()
	if err != nil {
		return err
	}
	listCmd := exec.CommandContext(ctx, program, "--cache-list")
	listCmd.Env = Environ()
	if out, err := listCmd.Output(); err == nil && slices.Contains(strings.Fields(string(out)), c.Model) {
		return nil
	}
	fmt.Fprintln(c.Progress, notice)
	// llama-server has no download-only mode, so load the model with a 512-token context.
	c.Slots, c.ContextSize = 1, 512
	server, err := Start(ctx, c)
	if err == nil {
		server.Stop()
	}
	return err
}

func (s *Server) waitForModel(ctx context.Context, reporter *progressReporter) error {
	for {
		switch status, _ := s.getJSON(ctx, "/health", nil); status {
		case http.StatusOK:
			return s.readProps(ctx)
		case http.StatusServiceUnavailable:
			reporter.reportLoading()
		case 0: // the server does not listen until the download is complete
		default:
			return fmt.Errorf("%s responded to /health with HTTP %d: check the flags passed to local.WithArgs", Program, status)
		}
		select {
		case <-time.After(pollInterval):
		case <-s.exited:
			return s.diagnoseStartFailure()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Server) readProps(ctx context.Context) error {
	status, err := s.getJSON(ctx, "/props", &s.Props)
	if err != nil {
		return fmt.Errorf("reading %s's properties: %w", Program, err)
	}
	if status != http.StatusOK || s.Props.Slots < 1 || s.Props.ModelPath == "" {
		return fmt.Errorf("%s returned no total_slots or model_path from /props (HTTP %d): %s", Program, status, upgradeHint)
	}
	return nil
}

// getJSON sends a GET request for path and returns the HTTP status, or 0 if there is
// no response. If the status is 200 and v is not nil, getJSON decodes the body into v.
func (s *Server) getJSON(ctx context.Context, path string, v any) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, URL+path, nil)
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+s.Key)
	resp, err := s.Transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if v != nil && resp.StatusCode == http.StatusOK {
		err = json.NewDecoder(resp.Body).Decode(v)
	}
	return resp.StatusCode, err
}

// Exited returns a channel that is closed when the process has exited.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// IsUnreachable reports whether the process has exited or its socket file has been
// deleted. Both conditions are permanent.
func (s *Server) IsUnreachable() bool {
	select {
	case <-s.exited:
		return true
	default:
		return s.address.isSocketDeleted()
	}
}

// Stop kills the process and waits until its socket directory is removed. Stop does not use
// SIGTERM, because llama-server has no state to save and would first finish its requests.
func (s *Server) Stop() {
	_ = s.cmd.Process.Kill() // fails only if the process has already exited
	<-s.exited
}
