package prompt_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt"
)

func newTemplateFS(text string) fs.FS { return fstest.MapFS{"p.txt": {Data: []byte(text)}} }

const chatFile = `[system]
Run a café.

  Be brief.

[history past]

[user]
Hi
[assistant]
\[user]
[Context]
[user](https://example.com)
[user]
Cook {dish}.
`

func TestLoad_NormalizesEncodingAndWhitespace(t *testing.T) {
	newUTF16Encoder := func(byteOrder unicode.Endianness) func(string) string {
		return func(s string) string {
			s, err := unicode.UTF16(byteOrder, unicode.UseBOM).NewEncoder().String(s)
			require.NoError(t, err)
			return s
		}
	}
	in := Order{Dish: "pie", Past: []llms.Message{llms.Assistant("Welcome.")}}
	for text, expected := range map[string][]llms.Message{
		"Café:\n{dish}\n": {llms.User("Café:\npie")},
		chatFile: {
			llms.System("Run a café.\n\n  Be brief."), llms.Assistant("Welcome."), llms.User("Hi"),
			llms.Assistant("[user]\n[Context]\n[user](https://example.com)"), llms.User("Cook pie."),
		},
	} {
		for name, transformFile := range map[string]func(string) string{
			"unmodified":                 func(s string) string { return s },
			"CRLF":                       strings.NewReplacer("\n", "\r\n").Replace,
			"CR":                         strings.NewReplacer("\n", "\r").Replace,
			"BOM":                        func(s string) string { return "\ufeff" + s },
			"UTF-16LE":                   newUTF16Encoder(unicode.LittleEndian),
			"UTF-16BE":                   newUTF16Encoder(unicode.BigEndian),
			"no-break spaces in headers": strings.NewReplacer("[history past]", "[history\u00a0past]", "[system]", "[\u00a0system\u00a0]").Replace,
			"blank lines":                func(s string) string { return "\n \n" + s + "\n\t\n" },
			"no final newline":           strings.TrimSpace,
			"header case and whitespace": strings.NewReplacer("[system]\n", " [ System ] \t\n\n", "[assistant]", "[AI]").Replace,
		} {
			tmpl, err := prompt.Load[Order](newTemplateFS(transformFile(text)), "p.txt")
			require.NoError(t, err, name)
			assert.Equal(t, expected, mustInvoke(t, tmpl, in).Messages, name)
		}
	}
}

func TestLoad_ReportsErrorPositionAndCause(t *testing.T) {
	for text, expected := range map[string]string{
		"\n[system]\nHi\n\n[user]\n\nCook {dsh}": "prompt: p.txt:7:6: {dsh}:",
		"ok\ncaf\xe9 noir":                       "p.txt:2:4: this is not UTF-8 text",
		"\ufeffcaf\xe9":                          "p.txt:1:4: this is not UTF-8 text",
		"H\x00i\x00":                             "p.txt:1:2: this is not UTF-8 text",
		"":                                       "p.txt:1:1: the user message is empty",
		"[system]\nHi\n[user]\n\n":               "p.txt:3:1: the user message is empty",
		"Hi\n[user]\nCook":                       "p.txt:2: the text above this first header",
		"[system]\nHi\n[usr]\nCook":              "p.txt:3: [usr] is not a header",
		"[sytsem]\nHi":                           "p.txt:1: [sytsem] is not a header",
		"[system] Hi":                            "p.txt:1: [system] must be on a separate line",
		"[history past]\nHi":                     "p.txt:2: text after [history]",
		"[user]\nHi\n[history]":                  `p.txt:3: history "history": prompt_test.Order has no field`,
	} {
		assert.ErrorContains(t, getError(prompt.Load[Order](newTemplateFS(text), "p.txt")), expected, text)
	}
	assert.ErrorIs(t, getError(prompt.Load[Order](newTemplateFS(""), "other.txt")), fs.ErrNotExist)
	assert.ErrorContains(t, getError(prompt.Load[Order](newTemplateFS("Hi"), "./p.txt")), "./p.txt: expected a path within the file system")
}

func TestLoadGo_ParsesHeadersAndReportsPositions(t *testing.T) {
	const fileHeader = "[system]\nBe brief.\n[user]\n"
	tmpl, err := prompt.LoadGo[Order](newTemplateFS(fileHeader+"Cook {{.Dish}}."), "p.txt", prompt.Example(Order{Dish: "tea"}, "Boil."))
	require.NoError(t, err)
	assert.Equal(t, "system: Be brief.\nuser: Cook tea.\nassistant: Boil.\nuser: Cook pie.", mustFormat(t, tmpl, Order{Dish: "pie"}))

	assert.ErrorContains(t, getError(prompt.LoadGo[Order](newTemplateFS(fileHeader+"{{.Dsh}}"), "p.txt")), "p.txt:4:3: .Dsh")
	assert.ErrorContains(t, getError(prompt.LoadGo[Order](newTemplateFS(fileHeader+"{{end}}"), "p.txt")), "p.txt:4: unexpected {{end}}")
}
