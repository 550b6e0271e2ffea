// Setup installs llama-server and a model into the user's cache directory. The
// Makefile runs setup from the root of the repository.
//
//	setup demo [flags]   install missing files, then run examples/recipe with flags
//	setup test-model     install llama-server and the model that the tests use
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/catena/catena/internal/llamacpp"
)

// An installer holds the download sources and the installation directory.
type installer struct {
	cache      llamacpp.Cache
	out        io.Writer             // receives status messages and download progress
	platform   string                // GOOS/GOARCH
	releaseURL string                // base URL of the archives
	archives   map[string]pinnedFile // keyed by GOOS/GOARCH
	testModel  hubModel
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "setup:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	cache, err := llamacpp.UserCache()
	if err != nil {
		return err
	}
	i := &installer{
		cache: cache, out: os.Stderr, platform: runtime.GOOS + "/" + runtime.GOARCH,
		releaseURL: releaseURL, archives: archives, testModel: smolLM2,
	}
	switch {
	case len(args) > 0 && args[0] == "demo":
		return i.runDemo(ctx, args[1:])
	case len(args) == 1 && args[0] == "test-model":
		serverPath, err := i.ensureServer(ctx)
		if err == nil {
			err = i.installTestModel(ctx, serverPath)
		}
		if err == nil {
			fmt.Printf("server: %s\nmodel: %s\n", serverPath, cache.TestModelPath())
		}
		return err
	}
	return errors.New("usage: setup demo [flags] | setup test-model")
}

func (i *installer) runDemo(ctx context.Context, flags []string) error {
	serverPath, err := i.ensureServer(ctx)
	if err != nil {
		return err
	}
	model, err := i.prepareDemoModel(ctx, serverPath)
	if err != nil {
		return err
	}
	i.printStatus("Building and running examples/recipe.")
	cmd := exec.CommandContext(ctx, "go", append([]string{"run", "./examples/recipe"}, flags...)...)
	cmd.Env = append(os.Environ(), "CATENA_MODEL="+model)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("examples/recipe: %w", err)
	}
	return nil
}

func (i *installer) printStatus(format string, args ...any) {
	fmt.Fprintf(i.out, format+"\n", args...)
}

// runCapturingOutput runs cmd. If cmd fails, the error includes the last 2,000 bytes of
// its output.
func runCapturingOutput(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out[max(0, len(out)-2000):])
	}
	return nil
}
