// Package llamacpp finds and runs llama.cpp's llama-server.
package llamacpp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Program is the name of the server executable.
const Program = "llama-server"

// A Cache is the directory that tools/setup installs into.
type Cache string

// UserCache returns the catena subdirectory of [os.UserCacheDir].
func UserCache() (Cache, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return Cache(filepath.Join(dir, "catena")), nil
}

// ServerDirectory returns the directory of the llama.cpp installation.
func (c Cache) ServerDirectory() string { return filepath.Join(string(c), "engine") }

// TestModelPath returns the path of the test model's GGUF file.
func (c Cache) TestModelPath() string {
	return filepath.Join(string(c), "models", "SmolLM2-135M-Instruct-Q8_0.gguf")
}

// FindTestModel returns the path of the test model in the user's cache.
func FindTestModel() (string, error) {
	c, err := UserCache()
	if err != nil {
		return "", err
	}
	_, err = os.Stat(c.TestModelPath())
	return c.TestModelPath(), err
}

// getPathFile returns the file that stores the executable's path relative to
// ServerDirectory. A conda environment cannot be built elsewhere and renamed, so the
// path file is written last and marks the installation as complete.
func (c Cache) getPathFile() string { return filepath.Join(c.ServerDirectory(), Program+".path") }

// Register makes [FindServer] use the executable at path, which is relative to
// ServerDirectory.
func (c Cache) Register(path string) error {
	return os.WriteFile(c.getPathFile(), []byte(path+"\n"), 0o644)
}

// FindServer returns the path of llama-server. FindServer searches PATH first and then the
// user's cache.
func FindServer() (string, error) {
	if path, err := exec.LookPath(Program); err == nil {
		return path, nil
	}
	if c, err := UserCache(); err == nil {
		if relativePath, err := os.ReadFile(c.getPathFile()); err == nil {
			if path, err := exec.LookPath(filepath.Join(c.ServerDirectory(), strings.TrimSpace(string(relativePath)))); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%s was not found: install it with `%s`, run `make demo` in Catena's repository, or pass its path to local.WithServer",
		Program, InstallCommand(runtime.GOOS))
}

// InstallCommand returns the shell command that installs llama.cpp on goos.
func InstallCommand(goos string) string {
	switch goos {
	case "darwin":
		return "brew install llama.cpp"
	case "windows":
		return "winget install llama.cpp"
	}
	return "conda install -c conda-forge llama.cpp"
}
