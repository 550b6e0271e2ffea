package schema_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
)

// compileValidator compiles doc with the validator library and returns a function
// that reports whether a JSON value is valid.
func compileValidator(t require.TestingT, doc []byte) func(value string) bool {
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
	require.NoError(t, err)
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	require.NoError(t, c.AddResource("test:schema", tree))
	compiledSchema, err := c.Compile("test:schema")
	require.NoError(t, err, "%s", doc)
	return func(value string) bool {
		v, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
		require.NoError(t, err)
		return compiledSchema.Validate(v) == nil
	}
}

func mustParse(t *testing.T, doc string) *schema.Document {
	t.Helper()
	d, err := schema.Parse([]byte(doc))
	require.NoError(t, err, "%.300s", doc)
	return d
}

// summarizeSchema formats the properties and types of n, up to depth levels.
func summarizeSchema(n *schema.Node, depth int) string {
	n, nullable := n.NonNull()
	text := schema.DescribeType(n)
	switch {
	case depth == 0:
		return "…"
	case n.Props != nil:
		var keys []string
		for _, p := range n.Props {
			if !p.Required {
				p.Name += "?"
			}
			keys = append(keys, p.Name+": "+summarizeSchema(p.Node, depth-1))
		}
		if n.RetainsExtraKeys() {
			keys = append(keys, "*")
		}
		text = "{" + strings.Join(keys, ", ") + "}"
	case n.Items != nil:
		text = "[" + summarizeSchema(n.Items, depth-1) + "]"
	}
	if nullable && n.Types&schema.Null == 0 {
		text += " or null"
	}
	return text
}

func TestParse_BuildsSchemaGraph(t *testing.T) {
	const draft7, draft4 = `"$schema":"http://json-schema.org/draft-07/schema#"`, `"$schema":"http://json-schema.org/draft-04/schema#"`
	for _, c := range []struct {
		doc, expected      string
		needsFullValidator bool
	}{
		{`true`, "any JSON value", false},
		{`{"description":"Anything.","x-note":1}`, "any JSON value", false},
		{`{"properties":{"z":{"const":1},"a":{"type":["string","null"]}},"required":["z"]}`, "{z: exactly 1, a?: a string or null}", false},
		{`{"type":"object","required":["a"]}`, "{a: any JSON value, *}", false},
		{`{"properties":{"$ref":{"type":"string"},"enum":{"$ref":"#/properties/$ref"}}}`, "{$ref?: a string, enum?: a string}", false},
		{`{"oneOf":[{"type":"string"},{"type":"integer"}]}`, "a string or an integer", false},
		{buildRefChain(60, `{"anyOf":[NEXT,NEXT,{"type":"array"}]}`), "an object or a list", false},

		{`{"items":{"$ref":"#"}}`, "[[[…]]]", false},
		{`{"$ref":"#/$defs/a","$defs":{"a":{"items":{"$ref":"#/$defs/b"}},"b":{"properties":{"a":{"$ref":"#/$defs/a"}}}}}`, "[{a?: […]}]", false},
		{`{"$ref":"#/$defs/a~1b%20c/anyOf/1","$defs":{"a/b c":{"anyOf":[true,{"type":"string"}]}}}`, "a string", false},
		{`{"$ref":"#it","$defs":{"a":{"const":{"$anchor":"it"}},"b":{"$anchor":"it","type":"string"}}}`, "a string", false},
		{`{"$ref":"#/components/schemas/A","components":{"schemas":{"A":{"type":"string"}}}}`, "a string", false},
		{`{"$id":"urn:x:root","items":{"$ref":"urn:x:root#/$defs/a"},"$defs":{"a":{"$ref":"#/$defs/b"},"b":{"type":"string"}}}`, "[a string]", false},
		{`{"$id":"https://example.com/root","$ref":"part","$defs":{"x":{"type":"integer"},
			"p":{"$id":"part","items":{"$ref":"#/$defs/x"},"$defs":{"x":{"type":"string"}}}}}`, "[a string]", false},
		{`{` + draft7 + `,"items":{"$ref":"#it","type":"integer"},"definitions":{"a":{"$id":"#it","type":"string"}}}`, "[a string]", false},
		{`{` + draft4 + `,"items":{"$ref":"#it"},"definitions":{"a":{"id":"#it","type":"number","minimum":0,"exclusiveMinimum":true}}}`, "[a number]", true},
		{`{` + draft7 + `,"type":"array","items":[{"type":"string"}]}`, "a list", true},

		{`{"type":"string","nullable":true}`, "a string or null", false},
		{`{"nullable":true,"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"x":true}}}}`, "{x?: any JSON value} or null", false},
		{`{"nullable":true,"anyOf":[{"$ref":"#/$defs/a"},{"type":"integer"}],"$defs":{"a":{"type":"string"}}}`, "a string or an integer or null", false},

		{`{"allOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"integer"}},"required":["a"]}]}`, "{a: a string, b?: an integer}", true},
		{`{"allOf":[{"properties":{"a":{"properties":{"x":false}}}},{"properties":{"a":{"properties":{"y":false}}}}]}`, "{a?: {x?: nothing, y?: nothing}}", true},
		{`{"allOf":[{"items":{"properties":{"x":false}}},{"items":{"properties":{"y":false}}}]}`, "[{x?: nothing, y?: nothing}]", true},
		{`{"$ref":"#/$defs/b","properties":{"n":{"$ref":"#"},"x":false},"$defs":{"b":{"properties":{"n":{"$ref":"#/$defs/b"}}}}}`,
			"{n?: {n?: {n?: …, x?: …}, x?: nothing}, x?: nothing}", true},
		{`{"type":"object","allOf":[{"required":["a"]}]}`, "{a: any JSON value, *}", true},
		{`{"properties":{"a":false},"patternProperties":{"^x":true},"additionalProperties":false}`, "{a?: nothing, *}", true},
		{`{"properties":{"a":false},"unevaluatedProperties":{"type":"string"}}`, "{a?: nothing, *}", true},
		{`{"properties":{"a":false},"unevaluatedProperties":false}`, "{a?: nothing}", true},
		{`{"properties":{"a":false},"if":{"required":["a"]},"then":{"required":["b"]}}`, "{a?: nothing, *}", true},
	} {
		doc := mustParse(t, c.doc)
		assert.Equal(t, c.expected, summarizeSchema(doc.Root, 3), c.doc)
		assert.Equal(t, c.needsFullValidator, doc.NeedsFullValidator, c.doc)
	}
}

func TestParse_IgnoresBOMAndWhitespace(t *testing.T) {
	const doc = "{\n\t\"type\": \"string\",\n\t\"description\": \"Café.\"\n}\n"
	for _, docVariant := range []string{"\ufeff" + doc, strings.ReplaceAll(doc, "\n", "\r\n"), "\n\n" + doc + "\n"} {
		assert.Equal(t, mustParse(t, doc), mustParse(t, docVariant))
	}
}

func TestParse_RejectsInvalidDocuments(t *testing.T) {
	for doc, expected := range map[string]string{
		``:                                       "the document is empty",
		`{"type":"string"`:                       "not JSON",
		`{"type":"string",}`:                     "not JSON",
		`{} {}`:                                  "unexpected text",
		`{"type":"string","type":"integer"}`:     "duplicate",
		`["a"]`:                                  "expected an object",
		`{"name":"f","parameters":{}}`:           `not a JSON Schema: "name" is not a keyword`,
		`{"properties":{"a":"string"}}`:          `properties/a: the schema is "string", expected an object`,
		`{"items":{"type":["string","text"]}}`:   `items/type: the value is ["string","text"], expected object, array`,
		`{"properties":{"a":{"required":true}}}`: "properties/a/required: the value is true, expected an array of strings",
		`{"enum":"a"}`:                           `enum: the value is "a", expected an array`,
		`{"anyOf":[]}`:                           "anyOf: the value is [], expected an array of schemas",
		`{"anyOf":[true,{"minimum":"1"}]}`:       `anyOf/1/minimum: the value is "1", expected a number`,
		`{"maxItems":1.5}`:                       "maxItems: the value is 1.5, expected a non-negative integer",
		`{"multipleOf":0}`:                       "expected a positive number",
		`{"required":["a"],"additionalProperties":false}`:       `"a" is required, but is not among the properties`,
		`{"$schema":"http://json-schema.org/draft-03/schema#"}`: "drafts before 4",
		`{"$ref":"#/$defs/a"}`:                                  "has no target",
		`{"$ref":"#a"}`:                                         "has no target",
		`{"$ref":"#/%"}`:                                        "has no target",
		`{"$ref":"#"}`:                                          "refers to itself",
		`{"anyOf":[{"type":"null"},{"$ref":"#"}]}`:              "refers to itself",
		`{"not":{"$ref":"#"}}`:                                  "refers to itself",
		`{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#/$defs/b"},"b":{"allOf":[{"$ref":"#/$defs/a"}]}}}`: "refers to itself",
	} {
		_, err := schema.Parse([]byte(doc))
		assert.ErrorContains(t, err, expected, doc)
	}
}

func TestParse_RejectsExternalReferences(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the URL was requested") }))
	defer server.Close()
	schemaPath := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(schemaPath, []byte(`{"type":"string"}`), 0o600))
	t.Chdir(filepath.Dir(schemaPath))

	for _, ref := range []string{server.URL + "/s.json#/a", "file://" + filepath.ToSlash(schemaPath), "other.json"} {
		for _, doc := range []string{`{"$ref":%q}`, `{"not":{"$ref":%q}}`, `{"$id":"` + server.URL + `/root","prefixItems":[{"$ref":%q}]}`} {
			_, err := schema.Parse(fmt.Appendf(nil, doc, ref))
			assert.ErrorContains(t, err, "is never followed", doc)
		}
	}
}

// buildRefChain returns a document with copyCount copies of definition. In each copy, NEXT
// is replaced by a reference to the next copy and # by the copy's index.
func buildRefChain(copyCount int, definition string) string {
	var b strings.Builder
	b.WriteString(`{"$ref":"#/$defs/0","$defs":{`)
	for i := range copyCount {
		fmt.Fprintf(&b, `"%d":%s,`, i, strings.NewReplacer("NEXT", fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1), "#", fmt.Sprint(i)).Replace(definition))
	}
	fmt.Fprintf(&b, `"%d":{"properties":{"end":{"type":"string"}}}}}`, copyCount)
	return b.String()
}

// joinCopies joins copyCount copies of item with commas, replacing # with each copy's
// index.
func joinCopies(copyCount int, item string) string {
	items := make([]string, copyCount)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestParse_EnforcesLimits(t *testing.T) {
	for _, c := range [][2]string{
		{strings.Repeat(`{"items":`, 5000) + "{}" + strings.Repeat("}", 5000), "more than 256 levels"},
		{`{"properties":{` + joinCopies(10_000, `"k#":true`) + `}}`, "more than 10000 schemas"},
		{strings.Repeat(`{"items":`, 50_000), "exceeded max depth"},
		{buildRefChain(2000, `{"items":NEXT}`), "more than 1000 levels"},
		{buildRefChain(60, `{"allOf":[NEXT,NEXT]}`), "more than 100000 schemas"},
		{buildRefChain(60, `{"if":NEXT,"then":NEXT}`), "more than 100000 schemas"},
		{buildRefChain(300, `{"allOf":[NEXT],"properties":{`+strings.ReplaceAll(joinCopies(20, `"@_#":true`), "@", "#")+`}}`), "more than 200000 keys"},
	} {
		_, err := schema.Parse([]byte(c[0]))
		assert.ErrorContains(t, err, c[1])
	}
}

// Each document has 2^60 paths or a large subschema with many uses.
func TestRewrite_BoundsSizeOfSharedSubschemas(t *testing.T) {
	const refProperty = `"k#":{"$ref":"@/$defs/a"}`
	buildSharedSchema := func(def string) string {
		return `{"properties":{` + strings.ReplaceAll(joinCopies(2000, refProperty), "@", "#") + `},"$defs":{"a":` + def + `}}`
	}
	for _, doc := range []string{
		buildRefChain(60, `{"properties":{"a":NEXT,"b":NEXT}}`),
		buildRefChain(60, `{"anyOf":[NEXT,NEXT,{"items":NEXT}]}`),
		buildSharedSchema(`{"enum":[` + joinCopies(2000, `"v#"`) + `]}`),
		buildSharedSchema(`{"type":"string","description":"` + strings.Repeat("x", 20_000) + `"}`),
		buildSharedSchema(`{"items":{"type":"string"},"description":"` + strings.Repeat("x", 20_000) + `"}`),
	} {
		for _, dialect := range dialects {
			r, err := schema.Rewrite([]byte(doc), dialect, true)
			if err != nil {
				assert.True(t, schema.IsInexpressible(err), err)
			} else {
				assert.Less(t, len(r.JSON), 3*len(doc), dialect)
			}
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, keyCount := range []int{400, 4000} {
		doc := []byte(strings.ReplaceAll(`{"properties":{`+joinCopies(keyCount, `"k#":{"$ref":"@/$defs/d#"}`)+
			`},"required":[`+joinCopies(keyCount, `"k#"`)+`],"$defs":{`+joinCopies(keyCount, `"d#":{"type":"string"}`)+`}}`, "@", "#"))
		b.Run(fmt.Sprint(keyCount, " keys"), func(b *testing.B) {
			for b.Loop() {
				if _, err := schema.Parse(doc); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
