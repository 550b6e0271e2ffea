package doctest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	modulePath    = "github.com/catena/catena"
	rootDirectory = "../../.."
)

// A packageInfo is one record of go list -json.
type packageInfo struct {
	ImportPath, Name, Dir, Export string
	Standard                      bool
	Error                         *struct{ Err string }
	DepsErrors                    []struct{ Err string }
}

func listPackages(t *testing.T, args ...string) (packages []packageInfo) {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-e"}, args...)...)
	cmd.Dir, cmd.Stderr = rootDirectory, t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p packageInfo
		require.NoError(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

// listImportablePackages returns the path of each package that a page may use without an
// import, keyed by package name. This module's packages shadow the standard library's.
func listImportablePackages(t *testing.T) map[string]string {
	paths := map[string]string{}
	for _, p := range listPackages(t, "-find", "-json=ImportPath,Name,Dir,Standard", "std", "./...") {
		if !p.Standard {
			// The test cache tracks only files that this process opens. Reading p.Dir
			// invalidates a cached result when the API changes.
			_, err := os.ReadDir(p.Dir)
			require.NoError(t, err)
		}
		isPrivate := strings.Contains(p.ImportPath, "internal") || strings.HasPrefix(p.ImportPath, "vendor/")
		if !isPrivate && p.Name != "main" && (!p.Standard || paths[p.Name] == "") {
			paths[p.Name] = p.ImportPath
		}
	}
	paths["rand"], paths["template"] = "math/rand/v2", "text/template"
	return paths
}

// compilePackages builds the packages at paths, and returns an importer that reads their export data.
func compilePackages(t *testing.T, paths []string) types.Importer {
	packagesByPath := map[string]packageInfo{}
	for _, p := range listPackages(t, append([]string{"-export", "-json=ImportPath,Export,Error,DepsErrors", "--"}, paths...)...) {
		packagesByPath[p.ImportPath] = p
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		p := packagesByPath[path]
		if p.Export == "" {
			return nil, fmt.Errorf("the package does not build: %v %v", p.Error, p.DepsErrors)
		}
		return os.Open(p.Export)
	})
}
