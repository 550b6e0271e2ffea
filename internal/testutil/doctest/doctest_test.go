package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loadPages(t *testing.T) (pages []page) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		names, err := fs.Glob(os.DirFS(rootDirectory), pattern)
		require.NoError(t, err)
		for _, name := range names {
			text, err := fs.ReadFile(os.DirFS(rootDirectory), name)
			require.NoError(t, err)
			pages = append(pages, readPage(name, string(text)))
		}
	}
	require.NotEmpty(t, pages)
	return pages
}

func TestDocs_CodeBlocksTypeCheck(t *testing.T) {
	pages := loadPages(t)
	errorsByPage := checkPages(t, pages)
	for _, p := range pages {
		for _, errorMessage := range errorsByPage[p.name] {
			t.Error(errorMessage)
		}
		delete(errorsByPage, p.name)
	}
	assert.Empty(t, errorsByPage, "errors not attributed to a page")
}

func TestDocs_LinksResolve(t *testing.T) {
	for _, p := range loadPages(t) {
		for _, errorMessage := range findDanglingLinks(os.DirFS(rootDirectory), p) {
			t.Error(errorMessage)
		}
	}
}

func TestCheckPages_ReportsErrorPositions(t *testing.T) {
	formatBlock := func(lines ...string) string { return "```go\n" + strings.Join(lines, "\n") + "\n```\n" }
	cases := []struct {
		name, text    string
		expectedError string // the line and message of the only error
	}{
		{"predeclared names", formatBlock(`resp, err := model.Invoke(ctx, llms.Prompt("Hi"))`, `if err != nil { return nil, err }`, `t.Log(resp)`), ""},
		{"shadowed model variable", formatBlock(`var model = 3`) + formatBlock(`n := model + 1`), ""},
		{"declarations among statements", formatBlock(`a := A{}`, `type A struct{}`, `func (A) M() {}`, `var b = a`, `func() { b.M() }()`), ""},
		{"earlier blocks", formatBlock(`x := 1`, `type A int`) + formatBlock(`x := A(x)`, `func (A) M() {}`) + formatBlock(`x.M()`), ""},
		{"package-level variables", formatBlock(`var n = 1`, `func f() int { return n }`), ""},
		{"semicolons", formatBlock(`for i := 0; i < 3; i++ {`, `}`, `if n := 1; n > 0 { return }`), ""},
		{"setup", "<!-- go var a int -->\n<!-- go\ntype B int\n-->\n" + formatBlock(`b := B(a)`), ""},
		{"reset", formatBlock(`type A int`) + "<!-- go reset -->\n" + formatBlock(`type A string`), ""},
		{"module package before standard library", formatBlock(`trace.NewTree()`), ""},
		{"explicit import takes precedence", formatBlock(`import "runtime/trace"`, `import "os"`, `trace.Stop()`), ""},
		{"a variable named like a package", formatBlock(`var store = 1`) + formatBlock(`prompt := store`), ""},
		{"other languages", "```sh\nls -l\n```\n````text\n" + formatBlock(`not Go`) + "````\n<!-- good -->\n", ""},
		{"a program", formatBlock(`package main`, `type A int`, `func main() {}`) + formatBlock(`var a A`), ""},

		{"undefined name", "Text.\n\n" + formatBlock(`x := 1`, ``, `chain.Pype(x)`), "6: undefined: chain.Pype"},
		{"undefined field", formatBlock(`u := llms.Usage{}`) + formatBlock(`n := u.Tokens`), "5: u.Tokens undefined"},
		{"argument type mismatch", formatBlock(`llms.WithMaxTokens(`, `"5",`, `)`), `3: cannot use "5"`},
		{"a missing argument", formatBlock(`model.Invoke(ctx)`), "2: not enough arguments"},
		{"Pipe type mismatch", formatBlock(`chain.Pipe(model, prompt.Must[int]("{x}"))`), "2: in call to chain.Pipe"},
		{"an unmet constraint", formatBlock(`outputparser.Number[string]()`), "2: string does not satisfy"},
		{"in a declaration", formatBlock(`x := 1`, `func f() int {`, `return "a"`, `}`), `4: cannot use "a"`},
		{"in a return", formatBlock(`return nil, missing`), "2: undefined: missing"},
		{"return in a function literal", formatBlock(`f := func() { return 1 }`), "2: too many return values"},
		{"a later block's variable", formatBlock(`y := x`) + formatBlock(`x := 1`), "2: undefined: x"},
		{"after a reset", formatBlock(`x := 1`) + "<!-- go reset -->\n" + formatBlock(`y := x`), "6: undefined: x"},
		{"in setup", "\n<!-- go\nvar a Missing\n-->\n", "3: undefined: Missing"},
		{"in a list, with CRLF", "- Item\r\n  ```go\r\n  x := y\r\n  ```\r\n", "3: undefined: y"},
		{"syntax", formatBlock(`x := 1`, `f(…)`), "3: illegal character"},
		{"an unclosed fence", "```go\nx := y", "2: undefined: y"},
		{"a missing package", formatBlock(`import "` + modulePath + `/missing"`), "2: could not import"},
		{"a program without its import", formatBlock(`package main`, `func main() { fmt.Println() }`), "3: undefined: fmt"},
		{"a program with an unused variable", formatBlock(`package main`, `func main() { x := 1 }`), "3: declared and not used"},
	}
	var pages []page
	for i, c := range cases {
		pages = append(pages, readPage(fmt.Sprintf("docs/%d.md", i), c.text))
	}
	errorsByPage := checkPages(t, pages)
	for i, c := range cases {
		name := pages[i].name
		if c.expectedError == "" {
			assert.Empty(t, errorsByPage[name], c.name)
		} else if assert.Len(t, errorsByPage[name], 1, c.name) {
			assert.Contains(t, errorsByPage[name][0], name+":"+c.expectedError, c.name)
		}
	}
}

func TestFindDanglingLinks_ReportsMissingFilesAndAnchors(t *testing.T) {
	files := fstest.MapFS{
		"main.go":   {},
		"docs/b.md": {Data: []byte("# The `Each` step, again\n## Twice\n## Twice\n```sh\n# comment\n```\n")},
	}
	validLinks := "[a](../main.go#L3) [b](b.md#the-each-step-again) [c](b.md#twice-1) [d](..) [e](https://example.com/x)\n" +
		"`For[T](x)`\n```go\nFor[T](x)\n```\n"
	assert.Empty(t, findDanglingLinks(files, readPage("docs/a.md", validLinks)))

	for _, invalidLink := range []string{"[a](c.md)", "[`a`](main.go)", "[a](b.md#comment)", "![a](../../b.md)", "[a]: c.md", `<img src="c.png">`} {
		if errorMessages := findDanglingLinks(files, readPage("docs/a.md", "\n"+invalidLink)); assert.Len(t, errorMessages, 1, invalidLink) {
			assert.Contains(t, errorMessages[0], "docs/a.md:2: link to ")
		}
	}
}
