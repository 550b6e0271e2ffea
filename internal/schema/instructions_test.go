package schema_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser"
)

var outlineCases = []struct{ doc, expected string }{
	{`{"type":"string"}`, `string`},
	{`{"type":"boolean"}`, `boolean`},
	{`{"type":"null"}`, `exactly null`},
	{`{}`, `any JSON value`},
	{`{"type":["integer","null"],"minimum":1,"description":"In years."}`, `integer (or null; In years; at least 1)`},
	{`{"const":"a"}`, `exactly "a"`},
	{`{"enum":["a","b",null]}`, `one of ("a", "b", null)`},
	{`{"enum":[[1,2],{"a":[]}]}`, `one of (the list (1, 2), the object ("a": an empty list))`},
	{`{"type":"object"}`, `object`},
	{`{"type":"object","additionalProperties":false}`, `empty object`},
	{`{"type":"object","additionalProperties":{"type":"number"},"default":{}}`,
		`object with any keys (by default an empty object; each value: number)`},
	{`{"type":"object","propertyNames":{"pattern":"^a"}}`, `object (JSON Schema propertyNames: the object ("pattern": "^a"))`},
	{`{"type":"array","items":{"type":"string"},"maxItems":3,"examples":[["a"]]}`, `list of strings (at most 3 items; such as the list ("a"))`},
	{`{"type":"array","items":{"type":"string","format":"date"}}`, `list (each item: string (as YYYY-MM-DD))`},
	{`{"type":["array","string"],"items":{"type":"string"}}`, `list of strings or string`},
	{`{"type":"array","items":{"type":"object","properties":{"a":{"const":1}},"required":["a"]}}`, `[{"a": exactly 1}]`},
	{`{"type":"object","properties":{"a\"":{"type":"string"}},"additionalProperties":{"type":"integer"}}`,
		`{"a\"": string (optional), any other key: integer}`},
	{`{"type":"object","properties":{"a":{"type":"null"}},"required":["a"]}`, `{"a": exactly null}`},
	{`{"anyOf":[{"type":"string","maxLength":5},{"type":"object","properties":{"a":{"type":"boolean"}},"required":["a"]}]}`,
		`either string (at most 5 characters) or {"a": boolean}`},
	{`{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]},"all":{"type":"array","items":{"$ref":"#"}}},"required":["next"]}`,
		`Type1 = {"next": Type1 (or null), "all": list (optional; each item: Type1)}`},
	{`{"properties":{"a":{"$ref":"#/$defs/p"},"b":{"$ref":"#/$defs/p"}},"required":["a","b"],"$defs":{"p":{"properties":{"x":{"type":"number"}},"required":["x"]}}}`,
		`{"a": {"x": number}, "b": {"x": number}}`},
}

func TestDescribe_RendersOutline(t *testing.T) {
	for _, s := range outlineCases {
		doc, err := schema.Parse([]byte(s.doc))
		require.NoError(t, err)
		assert.Equal(t, s.expected, schema.Describe(doc.Root))
	}
}

func TestFormatInstructions_OmitsAngleBracketsForScalarRoot(t *testing.T) {
	assert.Equal(t, schema.InstructionsPrefix+" string", outputparser.Structured(outputparser.For[string]()).FormatInstructions())
}

type outlineAddress struct {
	Street string `json:"street"`
	City   string `json:"city"`
	Zip    string `json:"zip,omitempty" jsonschema:"pattern=^[0-9]{5}$"`
}

type outlineInvoice struct {
	Number   string          `json:"number" jsonschema_description:"As printed."`
	Issued   time.Time       `json:"issued"`
	Status   string          `json:"status" jsonschema:"enum=open,enum=paid"`
	Billing  outlineAddress  `json:"billing"`
	Shipping *outlineAddress `json:"shipping"`
	Lines    []struct {
		Item     string  `json:"item"`
		Quantity int     `json:"quantity" jsonschema:"minimum=1"`
		Price    float64 `json:"price" jsonschema_description:"Before tax."`
	} `json:"lines" jsonschema:"minItems=1"`
	Tags []string `json:"tags,omitempty"`
}

func TestFormatInstructions_AreAtMostHalfTheSchemaSize(t *testing.T) {
	invoiceSchema := outputparser.For[outlineInvoice]()
	instructions := outputparser.Structured(invoiceSchema).FormatInstructions()
	for _, expectedText := range []string{`"number": <string>`, `"shipping": Type1`, "As printed", "Before tax", `one of ("open", "paid")`, "^[0-9]{5}$", "at least 1)", "at least 1 item", "YYYY-MM-DD", "optional"} {
		assert.Contains(t, instructions, expectedText)
	}
	t.Logf("instructions: %d bytes, schema: %d bytes", len(instructions), len(invoiceSchema.JSON()))
	assert.LessOrEqual(t, 2*len(instructions), len(invoiceSchema.JSON()))
}

// generateSchema uses r to generate a schema with nesting limited by depth, biased toward schemas
// that arbitrary text is likely to match.
func generateSchema(r *rand.Rand, depth int) map[string]any {
	leafDocs := []string{
		`{}`, `{"type":"string"}`, `{"type":"integer"}`, `{"type":"boolean"}`, `{"type":"null"}`, `{"type":"object"}`, `{"type":"array"}`,
		`{"const":1}`, `{"const":"a"}`, `{"const":true}`, `{"const":{}}`, `{"enum":["string","JSON"]}`, `{"enum":[1,2]}`, `{"enum":[[],[1]]}`,
		`{"type":"string","pattern":"[1]{2}"}`, `{"type":"string","default":"a"}`, `{"type":["number","null"],"examples":[1,2]}`,
		`{"type":"object","additionalProperties":false}`, `{"not":{"const":1}}`,
	}
	var s map[string]any
	switch kind := r.IntN(6); {
	case depth == 0 || kind == 0:
		_ = json.Unmarshal([]byte(leafDocs[r.IntN(len(leafDocs))]), &s)
	case kind == 1:
		s = map[string]any{"type": "array", "items": generateSchema(r, depth-1), "default": []any{}}
	case kind == 2:
		s = map[string]any{"type": "object", "additionalProperties": generateSchema(r, depth-1), "examples": []any{map[string]any{}}}
	case kind == 3:
		s = map[string]any{"anyOf": []any{generateSchema(r, depth-1), generateSchema(r, depth-1)}}
	default:
		props, requiredNames := map[string]any{}, []string{}
		for _, name := range []string{"a", "value", "type"}[:1+r.IntN(3)] {
			if props[name] = generateSchema(r, depth-1); r.IntN(2) == 0 {
				requiredNames = append(requiredNames, name)
			}
		}
		s = map[string]any{"type": "object", "properties": props, "required": requiredNames}
	}
	if r.IntN(4) == 0 {
		s["description"] = []string{"Be brief.", "As in [1, 2, 3].", `Like {"a": 1}`, "One of:\n\"a\"", "Else {}"}[r.IntN(5)]
	}
	return s
}

func TestFormatInstructions_EchoedInstructionsFailToDecode(t *testing.T) {
	var docs []string
	for _, s := range outlineCases {
		docs = append(docs, s.doc)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 1000 {
		doc, err := json.Marshal(generateSchema(r, i%4))
		require.NoError(t, err)
		docs = append(docs, string(doc))
	}
	for _, doc := range docs {
		s, err := outputparser.FromJSONSchema[any]([]byte(doc))
		require.NoError(t, err, doc)
		instructions := outputparser.Structured(s).FormatInstructions()
		echoes := []string{instructions}
		if _, outline, ok := strings.Cut(instructions, schema.InstructionsPrefix+"\n"); ok {
			echoes = append(echoes, outline)
		}
		for _, echo := range echoes {
			for _, template := range []string{"%s", "Sure! %s\nHope that helps.", "```json\n%s\n```"} {
				response := fmt.Sprintf(template, echo)
				if value, _, err := s.Decode(response); err == nil {
					t.Errorf("%q decoded to %v, expected an error", response, value)
				}
			}
		}
	}
}
