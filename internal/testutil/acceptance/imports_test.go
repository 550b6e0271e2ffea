package acceptance

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// packageLayers lists package path prefixes from the highest layer to the lowest, as
// docs/architecture.md does. A package is in the layer with the longest prefix of its path, and may
// import only from layers with an equal or greater index.
var packageLayers = [][]string{
	{".", "examples", "tools"},
	{"eval"},
	{"langchain"},
	{"chain/chainhttp", "chain/progress", "chain/temporal"},
	{"chain"},
	{"tool"},
	{"prompt"},
	{"outputparser"},
	{"llms/llmtest", "llms/providertest"},
	{"llms/openai", "llms/palm", "llms/gemini", "llms/anthropic", "llms/local"},
	{"llms"},
	{"stream"},
	{"trace", "store"},
}

var sharedInternalPackages = []string{"backoff", "gotype", "httpclient", "journal", "jsontree", "llamacpp", "schema", "textutil"}

func hasPathPrefix(packagePath, prefix string) bool {
	return packagePath == prefix || strings.HasPrefix(packagePath, prefix+"/")
}

// findLayer returns the index of packagePath in packageLayers, or -1.
func findLayer(packagePath string) int {
	layer, maxPrefixLength := -1, 0
	for i, prefixes := range packageLayers {
		for _, prefix := range prefixes {
			if hasPathPrefix(packagePath, prefix) && len(prefix) > maxPrefixLength {
				layer, maxPrefixLength = i, len(prefix)
			}
		}
	}
	return layer
}

// parseSourceFiles returns the module's non-test files outside test support, by
// package path. It ignores build constraints.
func parseSourceFiles(t *testing.T) map[string][]*ast.File {
	const root = "../../.."
	files := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relativePath := filepath.ToSlash(strings.TrimPrefix(name, filepath.FromSlash(root+"/")))
		if entry.IsDir() && slices.Contains([]string{".git", "bench", "testdata", "testutil"}, entry.Name()) {
			return filepath.SkipDir
		}
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			files[path.Dir(relativePath)] = append(files[path.Dir(relativePath)], file)
			return err
		}
		return nil
	}))
	require.Contains(t, files, "chain")
	return files
}

// listModuleImports maps the name of each Catena package that file imports to its
// path within the module.
func listModuleImports(file *ast.File) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		if relativePath, ok := strings.CutPrefix(importPath, modulePath+"/"); ok {
			name := path.Base(relativePath)
			if spec.Name != nil {
				name = spec.Name.Name
			}
			imports[name] = relativePath
		}
	}
	return imports
}

func isImportAllowed(importerPath, importedPath string) bool {
	switch {
	case hasPathPrefix(importedPath, "internal/testutil"):
		return false
	case hasPathPrefix(importedPath, "internal"):
		return true
	case hasPathPrefix(importerPath, "internal"):
		return importedPath == "trace" || importedPath == "store"
	}
	return findLayer(importerPath) >= 0 && findLayer(importerPath) <= findLayer(importedPath)
}

func TestImports_FollowLayerOrder(t *testing.T) {
	for importerPath, files := range parseSourceFiles(t) {
		for _, file := range files {
			for _, importedPath := range listModuleImports(file) {
				assert.True(t, isImportAllowed(importerPath, importedPath), "%s must not import %s", importerPath, importedPath)
			}
		}
	}
	for _, violation := range [][2]string{
		{"llms", "chain"}, {"llms", "llms/openai"}, {"outputparser/internal/decode", "prompt"}, {"internal/journal", "llms"},
		{"chain", "internal/testutil/fakeapi"}, {"unlisted", "llms"},
	} {
		assert.False(t, isImportAllowed(violation[0], violation[1]), violation)
	}
}

func TestRootInternal_HasOnlySharedPackages(t *testing.T) {
	owners := map[string][]string{}
	for importerPath, files := range parseSourceFiles(t) {
		if name, ok := strings.CutPrefix(importerPath, "internal/"); ok {
			assert.Contains(t, sharedInternalPackages, name)
		}
		owner, _, _ := strings.Cut(importerPath, "/")
		for _, file := range files {
			for _, importedPath := range listModuleImports(file) {
				if !slices.Contains(owners[importedPath], owner) {
					owners[importedPath] = append(owners[importedPath], owner)
				}
			}
		}
	}
	for _, name := range sharedInternalPackages {
		assert.Greater(t, len(owners["internal/"+name]), 1, "internal/%s has fewer than 2 top-level importers; move it under its importer", name)
	}
}

func TestExportedDeclarations_DoNotReferenceInternalPackages(t *testing.T) {
	for packagePath, files := range parseSourceFiles(t) {
		if slices.Contains(strings.Split(packagePath, "/"), "internal") {
			continue
		}
		for _, file := range files {
			imports := listModuleImports(file)
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.BlockStmt:
					return false
				case *ast.FuncDecl:
					return node.Recv == nil || isExportedReceiver(node.Recv.List[0].Type)
				case *ast.SelectorExpr:
					if qualifier, ok := node.X.(*ast.Ident); ok {
						assert.NotContains(t, imports[qualifier.Name], "internal/", "%s exports %s.%s", packagePath, qualifier, node.Sel)
					}
				}
				return true
			})
		}
	}
}

func isExportedReceiver(receiver ast.Expr) bool {
	for node := range ast.Preorder(receiver) {
		if typeName, ok := node.(*ast.Ident); ok {
			return typeName.IsExported()
		}
	}
	return false
}
