package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// predeclaredSource declares the names that every page may use.
const predeclaredSource = `package predeclared

import (
	"context"
	"testing"

	"` + modulePath + `/llms"
)

var (
	ctx   context.Context
	model *llms.Model
	err   error
	t     *testing.T
)`

var unusedPattern = regexp.MustCompile(`declared and not used|imported (as \S+ )?and not used`)

// A checker collects the compile errors in the Go blocks of pages.
type checker struct {
	fset              *token.FileSet
	importPathsByName map[string]string
	importer          types.Importer
	errorsByPage      map[string][]string // error messages, keyed by page name
}

// checkPages type-checks the Go blocks of pages, and returns "page:line: message" errors keyed by page name.
func checkPages(t *testing.T, pages []page) map[string][]string {
	c := checker{fset: token.NewFileSet(), importPathsByName: listImportablePackages(t), errorsByPage: map[string][]string{}}
	predeclaredFile, err := parser.ParseFile(c.fset, "", predeclaredSource, 0)
	require.NoError(t, err)

	paths := listImportPaths(predeclaredFile)
	sourcesByFile := map[*ast.File]source{}
	var orderedFiles []*ast.File
	for _, p := range pages {
		for _, src := range buildSources(p) {
			file, err := parser.ParseFile(c.fset, "", src.text, 0)
			if syntaxErrors, ok := errors.AsType[scanner.ErrorList](err); ok {
				c.reportError(syntaxErrors[0].Pos, syntaxErrors[0].Msg) // later errors are consequences of syntaxErrors[0]
				continue
			}
			sourcesByFile[file], orderedFiles = src, append(orderedFiles, file)
			paths = slices.Concat(paths, listImportPaths(file), slices.Collect(maps.Values(c.findImplicitImports(file))))
		}
	}
	c.importer = compilePackages(t, paths)

	predeclaredPackage, err := (&types.Config{Importer: c.importer}).Check("predeclared", c.fset, []*ast.File{predeclaredFile}, nil)
	require.NoError(t, err)
	for _, file := range orderedFiles {
		if sourcesByFile[file].isProgram {
			c.typeCheck(types.NewPackage("page", ""), file, func(types.Error) bool { return false })
		} else {
			c.typeCheck(c.addImplicitScope(file, predeclaredPackage.Scope()), file, newFragmentErrorFilter(file))
		}
	}
	return c.errorsByPage
}

func (c *checker) reportError(position token.Position, message string) {
	errorMessage := fmt.Sprintf("%s:%d: %s", position.Filename, position.Line, message)
	if !slices.Contains(c.errorsByPage[position.Filename], errorMessage) { // a complete program is checked twice
		c.errorsByPage[position.Filename] = append(c.errorsByPage[position.Filename], errorMessage)
	}
}

func (c *checker) typeCheck(pkg *types.Package, file *ast.File, isIgnored func(types.Error) bool) {
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if e, _ := errors.AsType[types.Error](err); !isIgnored(e) {
			c.reportError(c.fset.Position(e.Pos), e.Msg)
		}
	}}
	_ = types.NewChecker(&config, c.fset, pkg, nil).Files([]*ast.File{file}) // config.Error receives every error
}

// findImplicitImports returns, by name, the packages that file appears to use without an import.
func (c *checker) findImplicitImports(file *ast.File) map[string]string {
	paths := map[string]string{}
	for _, id := range file.Unresolved { // file.Unresolved is approximate; the type checker verifies each use
		if path, ok := c.importPathsByName[id.Name]; ok {
			paths[id.Name] = path
		}
	}
	return paths
}

// addImplicitScope adds the implicit imports to file, and returns a package with the variables of
// predeclaredScope that file does not declare.
func (c *checker) addImplicitScope(file *ast.File, predeclaredScope *types.Scope) *types.Package {
	missingImports := c.findImplicitImports(file)
	for i, path := range listImportPaths(file) {
		if name := file.Imports[i].Name; name != nil {
			delete(missingImports, name.Name)
		} else if importedPackage, err := c.importer.Import(path); err == nil {
			delete(missingImports, importedPackage.Name())
		}
	}
	imports := &ast.GenDecl{Tok: token.IMPORT}
	for _, path := range missingImports {
		literal := &ast.BasicLit{ValuePos: file.Decls[0].Pos(), Kind: token.STRING, Value: strconv.Quote(path)}
		imports.Specs = append(imports.Specs, &ast.ImportSpec{Path: literal})
	}
	file.Decls = slices.Insert(file.Decls, 0, ast.Decl(imports))

	pkg := types.NewPackage("page", "")
	for _, name := range predeclaredScope.Names() {
		if file.Scope.Lookup(name) == nil {
			pkg.Scope().Insert(types.NewVar(token.NoPos, pkg, name, predeclaredScope.Lookup(name).Type()))
		}
	}
	return pkg
}

// newFragmentErrorFilter returns a predicate for errors that occur only because file
// is assembled from fragments: unused names, and return values outside a function.
func newFragmentErrorFilter(file *ast.File) func(types.Error) bool {
	returnPositions := map[token.Pos]bool{}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			return n.Name.Name == wrapperFuncName
		case *ast.FuncLit:
			return false
		case *ast.ReturnStmt:
			if len(n.Results) > 0 {
				returnPositions[n.Results[0].Pos()] = true
			}
		}
		return true
	})
	return func(e types.Error) bool {
		return unusedPattern.MatchString(e.Msg) || returnPositions[e.Pos] && strings.HasPrefix(e.Msg, "too many return values")
	}
}

func listImportPaths(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, "\"`"))
	}
	return paths
}
