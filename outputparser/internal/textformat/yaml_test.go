package textformat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

func newYAMLParser(t *testing.T, schemaJSON string) parseFunc {
	compiledSchema := compileSchema(t, schemaJSON)
	return func(text string) (textformat.Result, *decode.Failure) {
		return textformat.ParseYAML(text, compiledSchema, options)
	}
}

func TestParseYAML_ReturnsValues(t *testing.T) {
	runSuccessCases(t, newYAMLParser(t, packageSchema), []successCase{
		{"scalar types", "```yaml\nname: 1.10\nsize: 1.10\ntags: [no, 012]\n```", `{"name":"1.10","size":1.10,"tags":["no","012"]}`, ""},
		{"yes for boolean", "stable: yes", `{"stable":true}`, "yes_no/stable"},
		{"possible octal stays a string", "size: 012", `{"size":"012"}`, ""},
		{"comment after number", "size: 2 # bytes", `{"size":2}`, ""},
		{"unfenced with prose", "Here is the data.\n\nsize: 2\n\nHope this helps!", `{"size":2}`, "prose"},
		{"fence in block scalar", "name: |\n  ```\n  a\n  ```", "{\"name\":\"```\\na\\n```\\n\"}", ""},
		{"alias", "name: &n a\ntags: [*n]", `{"name":"a","tags":["a"]}`, ""},
		{"two documents", "name: a\n---\nname: b", `{"name":"a"} {"name":"b"}`, ""},
	})
}

func TestParseYAML_RejectsInvalidText(t *testing.T) {
	runFailureCases(t, newYAMLParser(t, packageSchema), []failureCase{
		{"sentence with colon", "Note: nothing found", decode.NoValue, "may be a sentence"},
		{"unclosed block", "```yaml\nname: a", decode.Truncated, "a fence that closes"},
		{"unclosed sequence", "tags: [a, b", decode.Truncated, "valid YAML"},
		{"syntax error", "name: a: b", decode.Invalid, "valid YAML"},
		{"elision comment", "name: a\n# ...", decode.Invalid, "everything written out"},
		{"merge key", "name: a\n<<: {size: 1}", decode.Invalid, "a merge key"},
		{"depth limit", "tags: [[[[[a]]]]]", decode.Invalid, "at most 4 levels"},
		{"comment after free text", "name: issue #1", decode.Ambiguous, `/name: the whole text in quotes, and no comment`},
		{"unused anchor", "name: &co ltd", decode.Ambiguous, `"&co"`},
		{"comma in flow mapping", "{name: Smith, John}", decode.Ambiguous, "a key without a value"},
		{"key outside block", "```yaml\nname: a\n```\nsize: 2", decode.Ambiguous, "outside it"},
	})
}

func TestParseYAML_LimitsAliasExpansion(t *testing.T) {
	text := "a: &a " + strings.Repeat("x", 1000) + "\nb: &b [" + strings.Repeat("*a, ", 20) + "]\nc: [" + strings.Repeat("*b, ", 20) + "]"
	_, failure := newYAMLParser(t, `{}`)(text)
	require.NotNil(t, failure)
	assert.True(t, failure.OverLimit)
	assert.Contains(t, failure.Problems[0].Actual, "aliases that expand")
}
