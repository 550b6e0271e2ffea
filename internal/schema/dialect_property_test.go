package schema_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
)

type jsonObject = map[string]any

// A schemaSample is a schema and a value that is valid against the schema.
type schemaSample struct {
	schema         jsonObject
	value          any
	valueWithNulls any // value, with null for each omitted optional property
}

type sampleGenerator struct {
	*rand.Rand
	defs          jsonObject
	sharedSamples []schemaSample
}

func (s *sampleGenerator) newLeaf() schemaSample {
	leaves := []schemaSample{
		{schema: jsonObject{"type": "string", "minLength": 2, "maxLength": 4, "pattern": "^a"}, value: "abc"},
		{schema: jsonObject{"type": "string", "format": "date"}, value: "2026-05-04"},
		{schema: jsonObject{"type": "integer", "minimum": 1, "exclusiveMaximum": 9, "multipleOf": 2}, value: 4},
		{schema: jsonObject{"type": "number", "maximum": 0.5, "default": 0}, value: 0.25},
		{schema: jsonObject{"type": "integer", "not": jsonObject{"const": 0}}, value: 1},
		{schema: jsonObject{"type": []string{"boolean", "null"}}},
		{schema: jsonObject{"enum": []any{"a", "b", nil}}, value: "b"},
		{schema: jsonObject{"const": 7}, value: 7},
		{schema: jsonObject{}, value: []any{1}},
	}
	leaf := leaves[s.IntN(len(leaves))]
	leaf.valueWithNulls = leaf.value
	return leaf
}

func (s *sampleGenerator) newSample(depth int) schemaSample {
	if depth == 0 {
		return s.newLeaf()
	}
	a := s.newSample(s.IntN(depth))
	switch s.IntN(9) {
	case 0:
		return schemaSample{jsonObject{"type": "array", "items": a.schema, "minItems": 1, "maxItems": 2}, []any{a.value}, []any{a.valueWithNulls}}
	case 1:
		return schemaSample{jsonObject{"type": "object", "additionalProperties": a.schema, "maxProperties": 2}, jsonObject{"k": a.value}, jsonObject{"k": a.valueWithNulls}}
	case 2:
		return schemaSample{jsonObject{"anyOf": []any{s.newSample(depth - 1).schema, a.schema}}, a.value, a.valueWithNulls}
	case 3:
		return schemaSample{schema: jsonObject{"anyOf": []any{a.schema, jsonObject{"type": "null"}}}}
	case 4:
		name := fmt.Sprint("d", len(s.defs))
		s.defs[name] = a.schema
		s.sharedSamples = append(s.sharedSamples, schemaSample{jsonObject{"$ref": "#/$defs/" + name}, a.value, a.valueWithNulls})
		fallthrough
	case 5:
		if len(s.sharedSamples) > 0 {
			a = s.sharedSamples[s.IntN(len(s.sharedSamples))]
		}
		return schemaSample{jsonObject{"allOf": []any{a.schema}, "description": "This one."}, a.value, a.valueWithNulls}
	case 6:
		b := s.newLeaf()
		buildObject := func(key string, property schemaSample) jsonObject {
			return jsonObject{"type": "object", "properties": jsonObject{key: property.schema}, "required": []string{key}}
		}
		return schemaSample{jsonObject{"allOf": []any{buildObject("a", a), buildObject("b", b), buildObject("a", a)}}, jsonObject{"a": a.value, "b": b.value}, jsonObject{"a": a.valueWithNulls, "b": b.valueWithNulls}}
	}
	b, c := s.newSample(depth-1), s.newSample(depth-1)
	if s.IntN(4) == 0 {
		c.schema = jsonObject{"$ref": "#"}
	}
	return schemaSample{
		jsonObject{"type": "object", "properties": jsonObject{"a": a.schema, "b": b.schema, "c": c.schema}, "required": []string{"a"}},
		jsonObject{"a": a.value, "b": b.value}, jsonObject{"a": a.valueWithNulls, "b": b.valueWithNulls, "c": nil},
	}
}

var supportedKeywords = map[string]string{
	schema.OpenAIStrict:  "type description enum items properties required additionalProperties anyOf $ref $defs pattern format minItems minimum maximum exclusiveMaximum multipleOf",
	schema.GeminiOpenAPI: "type description enum items properties required nullable format",
	schema.GeminiJSON:    "type description enum items properties required additionalProperties anyOf $ref $defs format minItems minimum maximum propertyOrdering",
	schema.Anthropic:     "type description enum items properties required additionalProperties anyOf $ref $defs pattern format minItems",
	schema.LlamaCpp:      "type description enum items properties required additionalProperties anyOf $ref $defs format minItems minLength minimum maximum exclusiveMaximum",
}

// checkDialect asserts that s and its subschemas conform to dialect, and converts OpenAPI's
// nullable keyword in s to JSON Schema for the validator library.
func checkDialect(t *testing.T, dialect string, s jsonObject) {
	require.Subset(t, strings.Fields(supportedKeywords[dialect]), slices.Collect(maps.Keys(s)))
	props, _ := s["properties"].(jsonObject)
	switch {
	case s["$ref"] != nil:
		require.Len(t, s, 1)
		require.False(t, dialect == schema.LlamaCpp && s["$ref"] == "#")
	case s["anyOf"] == nil && dialect != schema.GeminiJSON: // in GeminiJSON, a missing type means any value
		require.Contains(t, s, "type")
	}
	if dialect == schema.Anthropic && strings.Contains(fmt.Sprint(s["type"]), "object") {
		require.Equal(t, false, s["additionalProperties"])
	}
	if s["enum"] != nil && (dialect == schema.Anthropic || dialect == schema.GeminiJSON) {
		require.Contains(t, []any{"string", "integer", "number"}, s["type"])
	}
	if dialect == schema.OpenAIStrict && strings.Contains(fmt.Sprint(s["type"]), "object") {
		require.Equal(t, false, s["additionalProperties"])
		require.ElementsMatch(t, slices.Collect(maps.Keys(props)), s["required"])
	}
	if dialect == schema.GeminiOpenAPI {
		require.IsType(t, "", s["type"])
		require.True(t, s["enum"] == nil || s["type"] == "string")
		if s["nullable"] == true {
			s["type"] = []any{s["type"], "null"}
			if enum, ok := s["enum"].([]any); ok {
				s["enum"] = append(enum, nil)
			}
		}
	}
	defs, _ := s["$defs"].(jsonObject)
	branches, _ := s["anyOf"].([]any)
	for _, subschema := range slices.Concat([]any{s["items"], s["additionalProperties"]}, branches, slices.Collect(maps.Values(props)), slices.Collect(maps.Values(defs))) {
		if subschema, ok := subschema.(jsonObject); ok {
			checkDialect(t, dialect, subschema)
		}
	}
}

func TestRewrite_ConformsToDialectAndAcceptsValidValue(t *testing.T) {
	encodeJSON := func(v any) string {
		doc, err := json.Marshal(v)
		require.NoError(t, err)
		return string(doc)
	}
	successCounts := map[string]int{}
	for seed := range uint64(400) {
		s := sampleGenerator{Rand: rand.New(rand.NewPCG(seed, 0)), defs: jsonObject{}}
		c := s.newSample(4)
		c.schema["$defs"] = s.defs
		doc := encodeJSON(c.schema)
		require.True(t, compileValidator(t, []byte(doc))(encodeJSON(c.value)), doc)

		for _, dialect := range dialects {
			r, err := schema.Rewrite([]byte(doc), dialect, seed%2 == 0)
			if err != nil {
				require.True(t, schema.IsInexpressible(err), "%v: %s", err, doc)
				continue
			}
			successCounts[dialect]++
			require.NotRegexp(t, `"max(Items|Length|Properties)"`, string(r.JSON))
			var tree jsonObject
			require.NoError(t, json.Unmarshal(r.JSON, &tree))
			if dialect != schema.Plain {
				checkDialect(t, dialect, tree)
			}
			if seed%2 == 0 || r.Strict {
				require.Equal(t, "object", tree["type"])
			}
			output := c.value
			if r.NullForAbsent {
				output = c.valueWithNulls
			}
			if r.Wrapper != "" {
				output = jsonObject{r.Wrapper: output}
			}
			require.True(t, compileValidator(t, []byte(encodeJSON(tree)))(encodeJSON(output)), "%s\n%s\n%s\n%s", dialect, doc, r.JSON, encodeJSON(output))
		}
	}
	require.Equal(t, 400, successCounts[schema.Plain])
	for _, dialect := range dialects {
		require.Greater(t, successCounts[dialect], 100, dialect)
	}
}
