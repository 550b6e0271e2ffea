package local

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
)

const (
	providerName = "local"

	defaultSlotCount   = 4
	defaultContextSize = 8192
	defaultMaxTokens   = 2048
)

// WithServer sets the path of llama-server.
//
// WithServer, [WithSlots], [WithContextSize] and [WithArgs] configure the server process. A
// copy of a model with a different value for any of these four options starts a separate
// process, which uses additional memory.
func WithServer(path string) llms.Option {
	return llms.ProviderOption(providerName, "WithServer", path)
}

// WithSlots limits the number of concurrent calls to slotCount. The default is 4. Further
// calls are queued, and their time in the queue does not count toward [llms.WithTimeout].
func WithSlots(slotCount int) llms.Option {
	return llms.ProviderOption(providerName, "WithSlots", slotCount)
}

// WithContextSize sets the number of tokens per slot, for the prompt and the response together. The
// default is 8,192. A prompt longer than tokenCount fails with [llms.ErrContextLength].
func WithContextSize(tokenCount int) llms.Option {
	return llms.ProviderOption(providerName, "WithContextSize", tokenCount)
}

// WithArgs passes args to llama-server, such as "--threads", "4". args override the flags that
// this package sets, except that --host and --port are rejected.
func WithArgs(args ...string) llms.Option {
	return llms.ProviderOption(providerName, "WithArgs", slices.Clone(args))
}

// WithProgress writes download and load progress to w; [io.Discard] disables the output. By
// default, progress is written to os.Stderr if os.Stderr is a terminal.
func WithProgress(w io.Writer) llms.Option {
	return llms.ProviderOption(providerName, "WithProgress", w)
}

// buildServerConfig returns the validated configuration of a server that runs model with conn.Options.
func buildServerConfig(model string, conn llms.Connection) (llamacpp.Config, error) {
	c := llamacpp.Config{
		Model:       model,
		Program:     getOption(conn, "WithServer", ""),
		Slots:       getOption(conn, "WithSlots", defaultSlotCount),
		ContextSize: getOption(conn, "WithContextSize", defaultContextSize),
		Args:        getOption[[]string](conn, "WithArgs", nil),
		Progress:    getOption[io.Writer](conn, "WithProgress", nil),
	}
	if c.Progress == nil && llamacpp.AsTerminal(os.Stderr) != nil {
		c.Progress = os.Stderr
	}
	switch {
	case conn.BaseURL != "" || conn.APIKey != "" || !httpclient.IsDefault(conn.HTTPClient):
		return c, fmt.Errorf("%w: a local model accepts no base URL, API key or HTTP client: for a server that you run, use openai.New with llms.WithBaseURL",
			llms.ErrUnsupported)
	case c.Slots < 1:
		return c, fmt.Errorf("WithSlots(%d): expected at least 1", c.Slots)
	case c.ContextSize < 1:
		return c, fmt.Errorf("WithContextSize(%d): expected at least 1", c.ContextSize)
	}
	for _, arg := range c.Args {
		if flag, _, _ := strings.Cut(arg, "="); flag == "--host" || flag == "--port" {
			return c, fmt.Errorf("%w: WithArgs(%q): the server is private: to share one, run it yourself and use openai.New with llms.WithBaseURL",
				llms.ErrUnsupported, flag)
		}
	}
	return c, nil
}

func getOption[T any](conn llms.Connection, name string, defaultValue T) T {
	if v, ok := conn.Options[name].(T); ok {
		return v
	}
	return defaultValue
}
