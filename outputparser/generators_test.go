package outputparser_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser"
)

// TestMain seeds the property tests. Command-line flags take precedence: use
// -rapid.seed=0 -rapid.checks=100000 for a longer random search.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// fragments are the components of generated strings. They include every delimiter
// that the decoder searches for.
var fragments = []string{
	"tea", "Nine", " ", " ", "é", "雨", "🙂", "7", ",", ", ", ":", ": ", ".", "'", `"`, `\`, "\n", "\t", "{", "}", "[", "]",
	"```", "```json\n", "<think>", "</think>", "//", "/*", "*/", "#", "“", "”", "’", "，", "string", "true", "None", "...", "_", "n",
}

var textGenerator = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 7), func(s []string) string { return strings.Join(s, "") })

var (
	integerGenerator = rapid.OneOf(
		rapid.Map(rapid.IntRange(-20, 1200), func(n int) string { return fmt.Sprint(n) }),
		rapid.Just("9007199254740993"), rapid.Just("123456789012345678901234567890"))
	numberGenerator = rapid.OneOf(integerGenerator, rapid.SampledFrom([]string{"0.1", "-2.50", "1e3", "6.02E-23", "0.30000000000000000001"}))
)

// A randomSchema is a generated schema. drawValue generates values that match the schema.
type randomSchema struct {
	kind         string
	keys         []string
	fieldSchemas []*randomSchema
	isOptional   []bool
	itemSchema   *randomSchema
}

var (
	keyNames   = []string{"title", "due_date", "size", "tags", "город", "first_stop", "x"}
	enumValues = []string{"open", "in_progress", "closed"}
)

func drawSchema(t *rapid.T, depth int) *randomSchema {
	kinds := []string{"object", "array", "string", "string", "integer", "number", "boolean", "enum", "map"}
	if depth == 0 {
		kinds = kinds[:2]
	} else if depth > 2 {
		kinds = kinds[2:8]
	}
	s := &randomSchema{kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
	switch s.kind {
	case "object":
		s.keys = rapid.SliceOfNDistinct(rapid.SampledFrom(keyNames), 1, 4, rapid.ID).Draw(t, "keys")
		for i := range s.keys {
			s.fieldSchemas = append(s.fieldSchemas, drawSchema(t, depth+1))
			s.isOptional = append(s.isOptional, i > 0 && rapid.Bool().Draw(t, "optional"))
		}
	case "array", "map":
		s.itemSchema = drawSchema(t, depth+1)
	}
	return s
}

func (s *randomSchema) buildDocument() map[string]any {
	switch s.kind {
	case "object":
		props, requiredKeys := map[string]any{}, []string{}
		for i, key := range s.keys {
			if props[key] = s.fieldSchemas[i].buildDocument(); !s.isOptional[i] {
				requiredKeys = append(requiredKeys, key)
			}
		}
		return map[string]any{"type": "object", "properties": props, "required": requiredKeys}
	case "array":
		return map[string]any{"type": "array", "items": s.itemSchema.buildDocument()}
	case "map":
		return map[string]any{"type": "object", "additionalProperties": s.itemSchema.buildDocument()}
	case "enum":
		return map[string]any{"type": "string", "enum": enumValues}
	}
	return map[string]any{"type": s.kind}
}

func mustBuildSchema(t require.TestingT, document any) *outputparser.Schema[any] {
	doc, err := json.Marshal(document)
	require.NoError(t, err)
	s, err := outputparser.FromJSONSchema[any](doc)
	require.NoError(t, err, string(doc))
	return s
}

func (s *randomSchema) drawValue(t *rapid.T) jsontree.Value {
	v := jsontree.Value{Kind: jsontree.Object}
	switch s.kind {
	case "object":
		for i, key := range s.keys {
			if !s.isOptional[i] || rapid.Bool().Draw(t, "present") {
				v.Add(key, s.fieldSchemas[i].drawValue(t))
			}
		}
	case "map":
		for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "A", "b c", "2", "q\"t"}), 0, 3, rapid.ID).Draw(t, "keys") {
			v.Add(key, s.itemSchema.drawValue(t))
		}
	case "array":
		v.Kind = jsontree.Array
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			v.Items = append(v.Items, s.itemSchema.drawValue(t))
		}
	case "string":
		return jsontree.NewString(textGenerator.Draw(t, "text"))
	case "enum":
		return jsontree.NewString(rapid.SampledFrom(enumValues).Draw(t, "enum"))
	case "boolean":
		return jsontree.NewBool(rapid.Bool().Draw(t, "boolean"))
	case "integer":
		return jsontree.Value{Kind: jsontree.Number, Text: integerGenerator.Draw(t, "integer")}
	default:
		return jsontree.Value{Kind: jsontree.Number, Text: numberGenerator.Draw(t, "number")}
	}
	return v
}

// A mutator serializes a value with a random subset of the errors that the decoder
// repairs.
type mutator struct {
	*rapid.T
	kinds []string
}

var mutationKinds = []string{
	"raw_control", "inner_quote", "single", "triple", "curly", "full_width", "python", "bare_key", "trailing_comma", "missing_comma",
	"comment", "doubled", "escape", "quoted_scalar", "integer_as_float", "number_for_string", "list_for_string", "scalar_for_list",
	"case_and_separators", "null", "encoded", "extra_key", "wrapper", "fence", "prose", "think", "echo", "duplicate", "tags", "tokens",
}

func newMutator(t *rapid.T) *mutator {
	return &mutator{t, rapid.SliceOfNDistinct(rapid.SampledFrom(mutationKinds), 1, 6, rapid.ID).Draw(t, "mutations")}
}

func (m *mutator) shouldApply(kind string) bool {
	return slices.Contains(m.kinds, kind) && rapid.Bool().Draw(m.T, kind)
}

func (m *mutator) drawOneOf(options ...string) string {
	return rapid.SampledFrom(options).Draw(m.T, "option")
}

func (m *mutator) renderResponse(s *randomSchema, v *jsontree.Value) string {
	text := m.renderValue(s, v)
	if m.shouldApply("wrapper") {
		if s.kind == "array" {
			text = `{"items": ` + text + "}"
		} else {
			text = fmt.Sprintf(m.drawOneOf(`{"properties": %s}`, `{"name": "answer", "arguments": %s}`, `{"answer": %s}`, "[%s]"), text)
		}
	}
	for _, envelope := range [][]string{
		{"fence", "```json\n%s\n```", "```\n%s\n```", "```JSON %s```"},
		{"tags", "<tool_call>\n%s\n</tool_call>"},
		{"duplicate", "%[1]s\n\nOnce more:\n%[1]s"},
		{"echo", "Format: {\"title\": \"<title>\", \"size\": <number>}\n\n%s", "{\"type\": \"object\", \"properties\": {\"x\": {\"type\": \"string\"}}}\n%s"},
		{"prose", "Here's what {user} asked for, see [a] :\n%s\nThat's all.", "Sure: %s", "%s\n\nI've used \"plain\" words (as in {this})."},
		{"think", "<think>Try {\"title\": [\"x</think>\n%s", "Maybe [1, 2] or {\"x\": 1}?\n</think>\n\n%s", "<thinking>\n[]\n</thinking>%s"},
		{"tokens", "\uFEFF%s", "%s<|im_end|>\n"},
	} {
		if m.shouldApply(envelope[0]) {
			text = fmt.Sprintf(m.drawOneOf(envelope[1:]...), text)
		}
	}
	return text
}

func (m *mutator) renderValue(s *randomSchema, v *jsontree.Value) string {
	switch {
	case v.IsContainer() && m.shouldApply("encoded"):
		return quoteJSON(string(v.JSON()))
	case v.Kind == jsontree.Array && len(v.Items) == 1 && !v.Items[0].IsContainer() &&
		!json.Valid([]byte(v.Items[0].Text)) && m.shouldApply("scalar_for_list"):
		return m.renderValue(s.itemSchema, &v.Items[0])
	case v.IsContainer():
		return m.renderContainer(s, v)
	case s.kind == "enum" && m.shouldApply("case_and_separators"):
		return m.renderString(strings.ToUpper(strings.ReplaceAll(v.Text, "_", " ")))
	case v.Kind == jsontree.String && jsontree.IsNumber(v.Text) && m.shouldApply("number_for_string"):
		return v.Text
	case v.Kind == jsontree.String && m.shouldApply("list_for_string"):
		lines := strings.Split(v.Text, "\n")
		for i := range lines {
			lines[i] = m.renderString(lines[i])
		}
		return "[" + strings.Join(lines, ", ") + "]"
	case v.Kind == jsontree.String:
		return m.renderString(v.Text)
	case m.shouldApply("quoted_scalar"):
		return m.renderString(v.Text)
	case v.Kind == jsontree.Bool && m.shouldApply("python"):
		return strings.ToUpper(v.Text[:1]) + v.Text[1:]
	case s.kind == "integer" && m.shouldApply("integer_as_float"):
		return v.Text + ".0"
	}
	return v.Text
}

func (m *mutator) renderContainer(s *randomSchema, v *jsontree.Value) string {
	var items []string
	for i := range v.Items {
		item := &v.Items[i]
		switch s.kind {
		case "array":
			items = append(items, m.renderValue(s.itemSchema, item))
		case "map":
			items = append(items, quoteJSON(item.Key)+": "+m.renderValue(s.itemSchema, item))
		default:
			items = append(items, m.renderKey(item.Key)+m.renderValue(s.fieldSchemas[slices.Index(s.keys, item.Key)], item))
		}
	}
	for _, key := range s.keys {
		if v.Get(key) == nil && m.shouldApply("null") {
			items = append(items, m.renderKey(key)+m.drawOneOf("null", "None"))
		}
	}
	if s.kind == "object" && m.shouldApply("extra_key") {
		items = append(items, `"why": "because"`)
	}
	var b strings.Builder
	for i, item := range items {
		b.WriteString(item)
		switch isLast := i == len(items)-1; {
		case isLast && !m.shouldApply("trailing_comma"):
		case !isLast && m.shouldApply("missing_comma"):
			b.WriteString("\n")
		case m.shouldApply("full_width"):
			b.WriteString("，")
		default:
			b.WriteString(", ")
		}
		if m.shouldApply("comment") {
			b.WriteString(m.drawOneOf(" // it's fine\n", " /* a \"note\" */ ", " # see [1]\n"))
		}
	}
	switch {
	case v.Kind == jsontree.Array:
		return "[" + b.String() + "]"
	case m.shouldApply("doubled"):
		return "{{" + b.String() + "}}"
	}
	return "{" + b.String() + "}"
}

func (m *mutator) renderKey(key string) string {
	if m.shouldApply("case_and_separators") {
		key = strings.ToUpper(strings.ReplaceAll(key, "_", "-"))
	}
	if !m.shouldApply("bare_key") {
		key = m.addQuotes(key)
	}
	if m.shouldApply("full_width") {
		return key + "："
	}
	return key + ": "
}

func quoteJSON(s string) string {
	v := jsontree.NewString(s)
	return string(v.JSON())
}

func (m *mutator) addQuotes(body string) string {
	if m.shouldApply("single") {
		return "'" + body + "'"
	}
	return `"` + body + `"`
}

// adjacentStringsPattern matches text that, if unescaped, parses as two strings
// without a comma.
var adjacentStringsPattern = regexp.MustCompile(`["']\s+["']`)

func (m *mutator) renderString(s string) string {
	openQuote, closeQuote := `"`, `"`
	switch {
	case m.shouldApply("single"):
		openQuote, closeQuote = "'", "'"
	case m.shouldApply("triple"):
		openQuote = m.drawOneOf(`"""`, "'''")
		closeQuote = openQuote
	case m.shouldApply("curly") && !strings.ContainsAny(s, "“”"):
		openQuote, closeQuote = "“", "”"
	}
	skipControlEscapes, skipQuoteEscapes, addRedundantEscapes := m.shouldApply("raw_control"), len(openQuote) == 1 && !adjacentStringsPattern.MatchString(s) && m.shouldApply("inner_quote"), m.shouldApply("escape")
	var b strings.Builder
	for _, r := range s {
		switch c := string(r); {
		case r == '\\', !skipQuoteEscapes && (r == '"' || c == openQuote[:1]), addRedundantEscapes && (r == '_' || r == '\''):
			b.WriteString(`\` + c)
		case r < ' ' && !skipControlEscapes:
			b.WriteString(strings.Trim(quoteJSON(c), `"`))
		default:
			b.WriteString(c)
		}
	}
	return openQuote + b.String() + closeQuote
}
