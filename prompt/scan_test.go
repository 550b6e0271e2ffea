package prompt

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/llms"
)

func TestMain(m *testing.M) {
	// Set defaults for the rapid flags. Command-line flags override the defaults.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "rapid.checks": "500"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// expandVariables scans text and formats each variable as <name>.
func expandVariables(text string) (string, error) {
	scannedTemplate, err := scanTemplate(source{text: text})
	var b strings.Builder
	for i, literal := range scannedTemplate.literals {
		b.WriteString(literal)
		if i < len(scannedTemplate.variables) {
			b.WriteString("<" + scannedTemplate.variables[i].name + ">")
		}
	}
	return b.String(), err
}

var scanCases = map[string]string{
	"{x} and {a.b}":                  "<x> and <a.b>",
	"{user-name} {größe} {料理} {2nd}": "<user-name> <größe> <料理> <2nd>",
	"${x}":                           "$<x>",

	"{{x}}":                 "{x}",
	"{{{x}}}":               "{<x>}",
	"{{{{x}}}}":             "{{x}}",
	"}} and {{":             "} and {",
	`{{"a": {{"b": 1}}}}`:   `{"a": {"b": 1}}`,
	`{{"a": {{"b": {x}}}}}`: `{"a": {"b": <x>}}`,
	`{{"a": "{{x}}"}}`:      `{"a": "{x}"}`,
	"{{x:.2f}} {{x[0]}}":    "{x:.2f} {x[0]}",

	`{"a": {"b": 1}}`:                       `{"a": {"b": 1}}`,
	`{"a": {"b": {x}}}`:                     `{"a": {"b": <x>}}`,
	`{"a": {"b": "{x}"}}`:                   `{"a": {"b": "<x>"}}`,
	`{"a":{"b":{}}}`:                        `{"a":{"b":{}}}`,
	`{"a":{"b":{"c":"}}"}}}`:                `{"a":{"b":{"c":"}}"}}}`,
	`{"a":{"b":"\"{"}} {{`:                  `{"a":{"b":"\"{"}} {`,
	`{"a":{"b":"\\"}} }}`:                   `{"a":{"b":"\\"}} }`,
	`{"a": "Hi {{x}}"}`:                     `{"a": "Hi {{x}}"}`,
	`{'a': {'b': 1}}`:                       `{'a': {'b': 1}}`,
	`{"a": {"b": 1}} {{"a": {{"b": {x}}}}}`: `{"a": {"b": 1}} {"a": {"b": <x>}}`,
	`{{"a": {"b": 1}}}`:                     `{"a": {"b": 1}}`,
	`{"a": {{"b": 1}}}`:                     `{"a": {"b": 1}}`,
	"{\"inches\": 5\"}\n{{x}}":              "{\"inches\": 5\"}\n{x}",

	"{} {3} {1,3} {1.5} {...} {x.} {-x}": "{} {3} {1,3} {1.5} {...} {x.} {-x}",
	"{name: string} {a: 1} {color:red}":  "{name: string} {a: 1} {color:red}",
	"{a, b} { x } {wow!}":                "{a, b} { x } {wow!}",
	"start with { then {x}":              "start with { then <x>",
	"{{% if x %}} {% y %}":               "{% if x %} {% y %}",
	"} {x":                               "} {x",
}

func TestScanTemplate_SplitsTextAndVariables(t *testing.T) {
	for text, expected := range scanCases {
		actual, err := expandVariables(text)
		if assert.NoError(t, err, text) {
			assert.Equal(t, expected, actual, text)
		}
	}
}

var pythonCases = map[string]string{
	"{x:.2f}":          "a format spec",
	"{x:>10}":          "a format spec",
	"{x:*^20s}":        "a format spec",
	"{x:,}":            "a format spec",
	"{x: .3f}":         "a format spec",
	"{x:.0%}":          "a format spec",
	"{x:{width}}":      "a format spec",
	"{a.b:%Y-%m-%d}":   "a format spec",
	"{x!r}":            "a conversion",
	"{x!s:>5}":         "a conversion",
	"{items[0]}":       "an index",
	"{row[name].city}": "an index",
}

func TestScanTemplate_RejectsPythonSyntax(t *testing.T) {
	for placeholder, description := range pythonCases {
		_, err := expandVariables("é\né " + placeholder + " after")
		assert.ErrorContains(t, err, "prompt: 2:3: "+placeholder+": "+description)
	}
}

var (
	pythonTokenPattern = regexp.MustCompile(`^(\{\{|\}\}|\{[a-z_]+\}|[^{}]+)`)
	bracedNamePattern  = regexp.MustCompile(`\{[\pL\pM\pN_]`)
)

// formatLikePython formats text like Python's str.format, for simple names. It returns false if text is invalid.
func formatLikePython(text string) (string, bool) {
	var b strings.Builder
	for text != "" {
		fragment := pythonTokenPattern.FindString(text)
		switch {
		case fragment == "":
			return "", false
		case fragment == "{{" || fragment == "}}":
			b.WriteByte(fragment[0])
		case fragment[0] == '{':
			b.WriteString("<" + fragment[1:len(fragment)-1] + ">")
		default:
			b.WriteString(fragment)
		}
		text = text[len(fragment):]
	}
	return b.String(), true
}

var braceEscaper = strings.NewReplacer("{", "{{", "}", "}}")

func assertScanInvariants(t require.TestingT, text string) {
	actual, err := expandVariables(braceEscaper.Replace(text))
	require.NoError(t, err)
	require.Equal(t, text, actual, "doubling the braces escapes any text")

	actual, err = expandVariables(text)
	if expected, ok := formatLikePython(text); ok {
		require.NoError(t, err)
		require.Equal(t, expected, actual, "a LangChain template is scanned as in LangChain")
	}
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) && !bracedNamePattern.MatchString(text) {
		require.NoError(t, err)
		require.Equal(t, text, actual, "raw JSON is unchanged")
	}
	if err != nil {
		var promptErr *Error
		require.ErrorAs(t, err, &promptErr)
		require.Positive(t, promptErr.Column)
		return
	}
	delimiterRemover := strings.NewReplacer("{", "", "}", "", "<", "", ">", "")
	require.Equal(t, delimiterRemover.Replace(text), delimiterRemover.Replace(actual), "only braces are removed")
}

func TestScanTemplate_PreservesEscapedTextAndRawJSON(t *testing.T) {
	t.Run("fragments", rapid.MakeCheck(func(t *rapid.T) {
		fragment := rapid.SampledFrom([]string{"{", "}", "{{", "}}", "{x}", `"`, `\`, "x", ":", " ", "\n", "é", "."})
		assertScanInvariants(t, strings.Join(rapid.SliceOf(fragment).Draw(t, "fragments"), ""))
	}))
	t.Run("JSON", rapid.MakeCheck(func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune(`{}"\ :`)))
		var value any = text.Draw(t, "leaf")
		for range rapid.IntRange(1, 5).Draw(t, "depth") {
			if rapid.Bool().Draw(t, "list") {
				value = []any{map[string]any{}, value}
			}
			value = map[string]any{text.Draw(t, "key"): value}
		}
		rawJSON, err := json.Marshal(value)
		require.NoError(t, err)
		actual, err := expandVariables(string(rawJSON) + "{x}" + braceEscaper.Replace(string(rawJSON)) + string(rawJSON))
		require.NoError(t, err)
		require.Equal(t, string(rawJSON)+"<x>"+string(rawJSON)+string(rawJSON), actual)
	}))
}

func FuzzTemplate(f *testing.F) {
	for text := range scanCases {
		f.Add(text)
	}
	for text := range pythonCases {
		f.Add(text)
	}
	f.Add("[system]\r\n{x}\n[history h]\n\n[user]\n\\[ai]\n{a.b}")
	f.Add(`{{define "t"}}{{.X | printf "%s"}}{{end}}{{range $k, $v := .M}}{{template "t" $}}{{$v.Y}}{{else}}{{(index .M "k").Z}}{{end}}`)
	f.Add(`{{with $a := .A}}{{if and (eq $a.B nil) (lt 1 (len $.X))}}{{format_instructions}}{{join (slice $.X 1) ","}}{{end}}{{end}}`)
	type input struct {
		X string
		A struct{ B *int }
		M map[string]any
		H []llms.Message
	}
	f.Fuzz(func(t *testing.T, text string) {
		assertScanInvariants(t, text)
		tmpl, err := New[input](text)
		if err == nil {
			_, err = tmpl.Format(input{X: "{x}", M: map[string]any{"k": 1}})
		}
		if err != nil {
			var promptErr *Error
			require.ErrorAs(t, err, &promptErr)
			require.Positive(t, promptErr.Line)
		}

		// Compile the Go template without executing it, because text may contain an unbounded loop.
		files := fstest.MapFS{"p": {Data: []byte(text)}}
		_, loadErr := Load[input](files, "p")
		_, goErr := LoadGo[input](files, "p")
		for _, err := range []error{loadErr, goErr} {
			if err != nil {
				var promptErr *Error
				require.ErrorAs(t, err, &promptErr)
				require.Equal(t, "p", promptErr.Source)
			}
		}
	})
}

func TestNew_ScansTemplatesWith64KiBOfRepeatedTokens(t *testing.T) {
	const templateByteCount = 1 << 16
	for repeatedText, expected := range map[string]struct{ text, err string }{
		"{":        {err: `1:65537: {y}: the input has no key "y"`},
		"{x":       {err: "1:4: {x: this is literal text"},
		"{x[":      {err: "1:5: {x: this is literal text"},
		"}":        {text: "{}" + strings.Repeat("}", templateByteCount/2) + "y}"},
		"{x:":      {text: strings.Repeat("{x:", templateByteCount/3) + "y}"},
		"{ ":       {text: strings.Repeat("{ ", templateByteCount/2) + "y}"}, //nolint:gocritic // the space is intentional
		`{"`:       {text: strings.Repeat(`{"`, templateByteCount/2) + "y}"},
		"{x}":      {text: "{x}" + strings.Repeat("v", templateByteCount/3-1) + "y}"},
		"{{x}}{x}": {text: "{v}v" + strings.Repeat("{x}v", templateByteCount/8-1) + "y}"},
		"x.":       {text: "v"},
	} {
		tmpl, err := New[map[string]any]("{" + strings.Repeat(repeatedText, templateByteCount/len(repeatedText)) + "y}")
		require.NoError(t, err, repeatedText)
		in := map[string]any{"x": "v"}
		if repeatedText == "x." {
			in["x"], in["y"] = in, "v"
		}
		actual, err := tmpl.Format(in)
		if expected.err != "" {
			require.ErrorContains(t, err, expected.err, repeatedText)
		} else {
			require.NoError(t, err, repeatedText)
		}
		require.Equal(t, expected.text, actual, repeatedText)
	}
}
