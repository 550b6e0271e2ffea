package llamacpp

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Config specifies the server executable, its model and its flags.
type Config struct {
	Program     string    // executable; if empty, the result of FindServer
	Model       string    // GGUF file path or Hugging Face name
	Slots       int       // maximum number of concurrent requests
	ContextSize int       // tokens per slot
	Args        []string  // additional llama-server flags
	Progress    io.Writer // receives progress messages; may be nil
}

var hubNamePattern = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?$`)

func isHubName(model string) bool {
	return hubNamePattern.MatchString(model) && !strings.HasSuffix(strings.ToLower(model), ".gguf")
}

// GetModelName returns the display name of model: a Hugging Face name unchanged,
// or the base name of a file path.
func GetModelName(model string) string {
	if isHubName(model) {
		return model
	}
	return filepath.Base(model)
}

// isHubModel reports whether c.Model is a Hugging Face name. An existing file
// takes precedence, and a c.Model that is neither a file nor a Hugging Face name is an error.
func (c Config) isHubModel() (bool, error) {
	info, err := os.Stat(c.Model)
	switch {
	case err == nil && !info.IsDir():
		return false, nil
	case isHubName(c.Model):
		return true, nil
	case err == nil:
		err = fmt.Errorf("%s is a directory", c.Model)
	}
	return false, fmt.Errorf("no such model: expected the path of a GGUF file, or a Hugging Face name in the form owner/repo:quant: %w", err)
}

// buildCommand returns the llama-server command, without address flags, for a server that requires apiKey. c.Model is
// passed as a Hugging Face name if fromHub is true, and otherwise as a file path.
func (c Config) buildCommand(fromHub bool, apiKey string) (*exec.Cmd, error) {
	program, err := c.resolveProgram()
	if err != nil {
		return nil, err
	}
	modelFlag := "-m"
	if fromHub {
		modelFlag = "-hf"
	}
	cmd := exec.Command(program, slices.Concat([]string{
		modelFlag, c.Model,
		// With a unified KV cache, one request that fills the cache makes all concurrent requests fail.
		"--no-kv-unified", "--parallel", strconv.Itoa(c.Slots), "--ctx-size", strconv.Itoa(c.Slots * c.ContextSize),
		"--cache-ram", "1024", // prompt cache size in MiB; the default is 8192
		"--reasoning", "off",
		"--no-prefill-assistant", // a final assistant message is a complete turn, as with other providers
		"--no-ui",
	}, c.Args)...)
	// Pass apiKey in the environment, because any user can read a command line.
	cmd.Env = append(Environ(), "LLAMA_API_KEY="+apiKey)
	return cmd, nil
}

func (c Config) resolveProgram() (string, error) {
	if c.Program == "" {
		return FindServer()
	}
	path, err := exec.LookPath(c.Program)
	if err != nil {
		return "", fmt.Errorf("local.WithServer needs the path of %s: %w", Program, err)
	}
	return path, nil
}

// Environ returns os.Environ without the LLAMA_* variables that set llama-server flags, which could expose the server
// to the network or enable its shell tool. LLAMA_CACHE and LLAMA_OFFLINE are retained, because these two variables only
// select where models are loaded from.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "LLAMA_") && name != "LLAMA_CACHE" && name != "LLAMA_OFFLINE"
	})
}
