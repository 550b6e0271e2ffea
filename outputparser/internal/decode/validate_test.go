package decode_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
)

func TestValidation_RejectsKeywordViolation(t *testing.T) {
	for _, tc := range []struct{ name, schema, validJSON, invalidJSON string }{
		{"minimum", `{"type":"number","minimum":1.5}`, `1.5`, `1.49`},
		{"maximum", `{"type":"integer","maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`},
		{"exclusiveMinimum", `{"type":"number","exclusiveMinimum":0}`, `0.1`, `0`},
		{"exclusiveMaximum", `{"type":"number","exclusiveMaximum":1}`, `0.9`, `1`},
		{"multipleOf", `{"type":"number","multipleOf":0.1}`, `0.3`, `0.35`},
		{"maxLength in runes", `{"type":"string","maxLength":2}`, `"éé"`, `"abc"`},
		{"minItems", `{"type":"array","minItems":2}`, `[1,2]`, `[1]`},
		{"uniqueItems", `{"type":"array","uniqueItems":true}`, `[1,2]`, `[1,1.0]`},
		{"enum", colorSchema, `"red"`, `"green"`},
		{"format", `{"type":"string","format":"date"}`, `"2024-02-29"`, `"2023-02-29"`},
		{"pattern with Unicode escape", `{"type":"string","pattern":"^\\u00e9+$"}`, `"é"`, `"e"`},
		{"pattern with lookaheads", `{"type":"string","pattern":"^(?!x)(?=.*1)\\w+$"}`, `"a1"`, `"x1"`},
		{"keyword of the full validator", `{"type":"array","contains":{"const":2}}`, `[1,2]`, `[1,3]`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			decoder := newDecoder[any](t, tc.schema)
			var actual any
			repairs, failure := decoder.Decode(tc.validJSON, newOptions(), reflect.ValueOf(&actual).Elem())
			require.Nil(t, failure)
			assert.Empty(t, repairs)
			assert.Equal(t, tc.validJSON, marshalJSON(t, actual))

			_, failure = decoder.Decode(tc.invalidJSON, newOptions(), reflect.ValueOf(new(any)).Elem())
			require.NotNil(t, failure)
			assert.Equal(t, decode.Invalid, failure.Kind)
		})
	}
}

func TestValidation_ReportsEveryProblem(t *testing.T) {
	decoder := newDecoder[any](t, `{"type":"array","items":{"type":"integer","minimum":0}}`)
	_, failure := decoder.Decode(`[-1, 0, "x"]`, newOptions(), reflect.ValueOf(new(any)).Elem())
	require.NotNil(t, failure)
	require.Len(t, failure.Problems, 2)
	assert.Equal(t, "/0", failure.Problems[0].Path)
	assert.Equal(t, "/2", failure.Problems[1].Path)
}

func TestFullValidator_RejectsExponentAboveLimit(t *testing.T) {
	runFailureCases(t, newOptions(), []failureCase{
		{"in array", `{"type":"array","contains":{"const":2}}`, `[2,1e999999999]`, decode.Invalid, "at most 400 digits"},
	})
}
