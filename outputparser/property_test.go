package outputparser_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser"
)

func TestDecode_RoundTripsValidValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, rapid.IntRange(0, 1).Draw(t, "root"))
		v := s.drawValue(t)
		response := bytes.NewBuffer(v.JSON())
		if rapid.Bool().Draw(t, "indent") {
			response = new(bytes.Buffer)
			require.NoError(t, json.Indent(response, v.JSON(), "", "\t"))
		}
		actual, repairs, err := mustBuildSchema(t, s.buildDocument()).Decode(response.String())
		require.NoError(t, err, response)
		require.Equal(t, v.Any(), actual, response)
		require.Empty(t, repairs, response)
	})
}

func TestDecode_MutatedResponseYieldsOriginalOrError(t *testing.T) {
	attemptCount, successCount := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 0)
		v := s.drawValue(t)
		response := newMutator(t).renderResponse(s, &v)
		schema := mustBuildSchema(t, s.buildDocument())
		attemptCount++
		actual, _, err := schema.Decode(response)
		if err != nil {
			return
		}
		successCount++
		if _, _, err := schema.With(outputparser.NoRepairs()).Decode(response); err != nil {
			require.Equal(t, v.Canonical(), toCanonicalJSON(t, actual), response)
		}
	})
	t.Logf("decoded %d of %d responses", successCount, attemptCount)
	require.Greater(t, successCount, attemptCount*8/10, "more than 80% of the responses must be decoded")
}

func TestDecode_RejectsEveryTruncation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 0)
		v := s.drawValue(t)
		schema, completeJSON := mustBuildSchema(t, s.buildDocument()), string(v.JSON())
		prefix := rapid.SampledFrom([]string{"", "```json\n", "Here it is: "}).Draw(t, "prefix")
		for n := range len(completeJSON) {
			actual, _, err := schema.Decode(prefix + completeJSON[:n])
			require.Error(t, err, "%s decoded to %v", prefix+completeJSON[:n], actual)
		}
	})
}

// drawKeywords returns a random schema, with nesting limited by depth, of the keywords that the
// decoder validates without the validator library.
func drawKeywords(t *rapid.T, depth int) map[string]any {
	countGenerator, boundGenerator := rapid.IntRange(0, 3).AsAny(), rapid.SampledFrom([]any{-1, 0, 2, 2.5, json.Number("9007199254740992")})
	subschemaGenerator := rapid.Custom(func(t *rapid.T) any {
		if rapid.Bool().Draw(t, "plain") || depth == 2 {
			return map[string]any{"type": rapid.SampledFrom([]string{"integer", "string", "null"}).Draw(t, "type")}
		}
		return drawKeywords(t, depth+1)
	})
	keywordGenerators := map[string]*rapid.Generator[any]{
		"type": rapid.SampledFrom([]any{"object", "array", "string", "integer", "number", "boolean", []string{"string", "null"}, []string{"integer", "array"}}),
		"enum": rapid.SampledFrom([]any{[]any{"a", 2, nil}, []any{[]any{}, 2.5, true}}), "const": rapid.SampledFrom([]any{2, "a", nil}),
		"minimum": boundGenerator, "maximum": boundGenerator, "exclusiveMinimum": boundGenerator, "exclusiveMaximum": boundGenerator,
		"multipleOf": rapid.SampledFrom([]any{2, 0.5, 0.1}), "minLength": countGenerator, "maxLength": countGenerator,
		"pattern": rapid.SampledFrom([]any{"^a", `\d$`}), "format": rapid.SampledFrom([]any{"date", "email"}),
		"minItems": countGenerator, "maxItems": countGenerator, "uniqueItems": rapid.Bool().AsAny(), "items": subschemaGenerator,
		"minProperties": countGenerator, "maxProperties": countGenerator, "required": rapid.SampledFrom([]any{[]string{"a"}, []string{"a", "b"}}),
		"properties":           rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), subschemaGenerator, 1, 2).AsAny(),
		"additionalProperties": rapid.OneOf(rapid.Bool().AsAny(), subschemaGenerator),
		"anyOf":                rapid.SliceOfN(subschemaGenerator, 1, 3).AsAny(), "oneOf": rapid.SliceOfN(subschemaGenerator, 1, 3).AsAny(),
	}
	doc := map[string]any{}
	for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(keywordGenerators))), 1, 4).Draw(t, "keywords") {
		doc[name] = keywordGenerators[name].Draw(t, name)
	}
	if doc["properties"] != nil && doc["required"] == nil && doc["additionalProperties"] == nil {
		doc["required"] = []string{"a"} // unlike the library, the decoder rejects an object with only undeclared keys
	}
	if doc["type"] == nil { // unlike the library, the decoder infers the type from these keywords
		if doc["items"] != nil {
			doc["type"] = "array"
		} else if doc["properties"] != nil || doc["required"] != nil || doc["additionalProperties"] != nil {
			doc["type"] = "object"
		}
	}
	return doc
}

var sampleValues = []string{
	`null`, `true`, `0`, `-1`, `2`, `2.0`, `2.5`, `0.3`, `3e0`, `9007199254740993`, `""`, `"a"`, `"A"`, `"é雨🙂"`, `"b2"`, `"2"`, `"2027-02-28"`, `"2027-02-30"`, `"a@b.example"`,
	`[]`, `[2]`, `[2,2.0]`, `["a",null]`, `[[],{}]`, `[0,1,2,3]`, `{}`, `{"a":2}`, `{"A":2}`, `{"a":"a","b":null}`, `{"b":[2],"c":"a"}`, `{"a":{"a":2}}`,
}

func TestDecode_MatchesValidatorLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := drawKeywords(t, 0)
		doc, err := json.Marshal(document)
		require.NoError(t, err)
		tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
		require.NoError(t, err)
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		require.NoError(t, compiler.AddResource("test:schema", tree))
		referenceSchema := compiler.MustCompile("test:schema")

		schema, err := outputparser.FromJSONSchema[any](doc)
		if err != nil {
			require.ErrorContains(t, err, "is required, but is not among the properties")
			return
		}
		for _, sample := range sampleValues {
			v, err := jsontree.Parse([]byte(sample))
			require.NoError(t, err)
			_, _, err = schema.With(outputparser.NoRepairs()).Decode(sample)
			require.Equal(t, referenceSchema.Validate(v.Any()) == nil, err == nil, "%s on %s: %v", doc, sample, err)
			if repairedValue, _, err := schema.Decode(sample); err == nil {
				require.NoError(t, referenceSchema.Validate(repairedValue), "%s on %s decoded to %v", doc, sample, repairedValue)
			}
		}
	})
}
