package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/catena/catena/internal/llamacpp"
)

const (
	condaPackage = "llama.cpp=9222=cpu*"
	releaseURL   = "https://github.com/ggml-org/llama.cpp/releases/download/b12521"
)

var archives = map[string]pinnedFile{
	"linux/amd64":   {"llama-b12521-bin-ubuntu-x64.tar.gz", "ab8343cb39e17a18f183ce0a35543a6c3dcc15fb287f55909dd182cb975e345e"},
	"darwin/arm64":  {"llama-b12521-bin-macos-arm64.tar.gz", "6ebeeea8575081ff968eb1c26f6fffcafe8e3ff2a0fb5d548c0aea7f5575e038"},
	"windows/amd64": {"llama-b12521-bin-win-cpu-x64.zip", "bd4e093bce292452248c318d4b176fbfebe1ca43a7f3779ebb3846fe7753653e"},
}

// ensureServer returns the path of llama-server, after installing llama.cpp if FindServer fails.
func (i *installer) ensureServer(ctx context.Context) (string, error) {
	if path, err := llamacpp.FindServer(); err == nil {
		return path, nil
	}
	if err := i.installServer(ctx); err != nil {
		goos, _, _ := strings.Cut(i.platform, "/")
		return "", fmt.Errorf("installing llama.cpp: %w\nTo install it manually, put %s on PATH, for example with `%s`",
			errors.Join(err, os.RemoveAll(i.cache.ServerDirectory())), llamacpp.Program, llamacpp.InstallCommand(goos))
	}
	return llamacpp.FindServer()
}

func (i *installer) installServer(ctx context.Context) error {
	dir := i.cache.ServerDirectory()
	if err := os.RemoveAll(dir); err != nil { // remove the files of an interrupted installation
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	install := i.installFromRelease
	if condaPath := findConda(); condaPath != "" {
		install = func(ctx context.Context, dir string) error { return i.installFromConda(ctx, condaPath, dir) }
	}
	if err := install(ctx, dir); err != nil {
		return err
	}
	program, err := findExecutable(dir)
	if err != nil {
		return err
	}
	versionCmd := exec.CommandContext(ctx, filepath.Join(dir, program), "--version")
	versionCmd.Env = llamacpp.Environ()
	if err := runCapturingOutput(versionCmd); err != nil {
		if strings.Contains(err.Error(), "libgomp") {
			return fmt.Errorf("llama-server needs OpenMP, which Debian and Ubuntu install with `apt-get install libgomp1`: %w", err)
		}
		return fmt.Errorf("llama-server does not run on this system: %w", err)
	}
	return i.cache.Register(program)
}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func (i *installer) installFromConda(ctx context.Context, condaPath, dir string) error {
	i.printStatus("Downloading llama.cpp from conda-forge with %s, into %s (up to 1 GB on disk).", filepath.Base(condaPath), dir)
	return runCapturingOutput(exec.CommandContext(ctx, condaPath,
		"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", condaPackage))
}

func (i *installer) installFromRelease(ctx context.Context, dir string) error {
	archive, ok := i.archives[i.platform]
	if !ok {
		return fmt.Errorf("no release archive is pinned for %s, and there is no micromamba, mamba or conda", i.platform)
	}
	i.printStatus("Downloading %s/%s into %s.", i.releaseURL, archive.name, dir)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	if err := i.downloadFile(ctx, i.releaseURL, archive, dir); err != nil {
		return err
	}
	path := filepath.Join(dir, archive.name)
	if err := extractArchive(path, dir); err != nil {
		return fmt.Errorf("unpacking %s: %w", archive.name, err)
	}
	return os.Remove(path)
}

// findExecutable returns the path of llama-server relative to dir. The conda
// package and the release archives use different directory layouts.
func findExecutable(dir string) (string, error) {
	for _, pattern := range []string{"", "*/", "*/*/"} {
		for _, suffix := range []string{"", ".exe"} {
			if matches, _ := fs.Glob(os.DirFS(dir), pattern+llamacpp.Program+suffix); matches != nil {
				return filepath.FromSlash(matches[0]), nil
			}
		}
	}
	return "", fmt.Errorf("found no %s in the installed files", llamacpp.Program)
}
