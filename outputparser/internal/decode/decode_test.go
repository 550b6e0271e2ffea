package decode_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/trace"
)

const (
	personSchema      = `{"type":"object","properties":{"name":{"type":"string"},"age":{"type":"integer"}},"required":["name"]}`
	integerListSchema = `{"type":"array","items":{"type":"integer"}}`
	stringListSchema  = `{"type":"array","items":{"type":"string"}}`
	colorSchema       = `{"enum":["red","dark blue"]}`
	personJSON        = `{"name":"Ada"}`
)

func newOptions() *decode.Options {
	return &decode.Options{MaxBytes: 1 << 20, MaxDepth: 16, Name: "Person"}
}

func parseSchema(t *testing.T, schemaJSON string) *schema.Document {
	t.Helper()
	doc, err := schema.Parse([]byte(schemaJSON))
	require.NoError(t, err)
	return doc
}

func newDecoder[T any](t *testing.T, schemaJSON string) *decode.Decoder {
	t.Helper()
	decoder, err := decode.New(parseSchema(t, schemaJSON), reflect.TypeFor[T](), true)
	require.NoError(t, err)
	return decoder
}

func marshalJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// formatRepairs returns the kind and path of each element of repairs, with spaces between the elements.
func formatRepairs(repairs []trace.Repair) string {
	parts := make([]string, len(repairs))
	for i, repair := range repairs {
		parts[i] = repair.Kind + repair.Path
	}
	return strings.Join(parts, " ")
}

// A successCase is a response with its expected JSON value and formatted repairs.
type successCase struct{ name, schema, response, expectedJSON, expectedRepairs string }

func runSuccessCases(t *testing.T, opts *decode.Options, cases []successCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			var actual any
			repairs, failure := newDecoder[any](t, tc.schema).Decode(tc.response, opts, reflect.ValueOf(&actual).Elem())
			require.Nil(t, failure)
			assert.JSONEq(t, tc.expectedJSON, marshalJSON(t, actual))
			assert.Equal(t, tc.expectedRepairs, formatRepairs(repairs))
		})
	}
}

// A failureCase is a response with its expected failure kind and a substring of the first
// problem, which is formatted as "path: expected, actual".
type failureCase struct {
	name, schema, response string
	expectedKind           decode.FailureKind
	expectedProblem        string
}

func runFailureCases(t *testing.T, opts *decode.Options, cases []failureCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			_, failure := newDecoder[any](t, tc.schema).Decode(tc.response, opts, reflect.ValueOf(new(any)).Elem())
			require.NotNil(t, failure)
			assert.Equal(t, tc.expectedKind, failure.Kind)
			assert.Contains(t, formatProblem(failure.Problems[0]), tc.expectedProblem)
		})
	}
}

func formatProblem(problem decode.Problem) string {
	if problem.Err != nil {
		return problem.Path + ": " + problem.Err.Error()
	}
	return problem.Path + ": " + problem.Expected + ", " + problem.Actual
}

func TestDecode_EnforcesMaxBytesAndMaxDepth(t *testing.T) {
	decoder, opts := newDecoder[any](t, `{}`), &decode.Options{MaxBytes: 8, MaxDepth: 2}
	for response, expectedProblem := range map[string]string{
		`[[1234]]`:  "",
		`[[12345]]`: ": at most 8 bytes (the limit that outputparser.MaxBytes sets), 9",
		`[[[1]]]`:   ": at most 2 levels of nesting (the limit that outputparser.MaxDepth sets), more",
	} {
		_, failure := decoder.Decode(response, opts, reflect.ValueOf(new(any)).Elem())
		if expectedProblem == "" {
			assert.Nil(t, failure, response)
			continue
		}
		require.NotNil(t, failure, response)
		assert.True(t, failure.OverLimit, response)
		assert.Equal(t, decode.Invalid, failure.Kind, response)
		assert.Equal(t, expectedProblem, formatProblem(failure.Problems[0]))
	}
}

func TestDecode_StrictModeRejectsRepairs(t *testing.T) {
	opts := newOptions()
	opts.Strict = true
	runSuccessCases(t, opts, []successCase{
		{"valid JSON", personSchema, personJSON, personJSON, ""},
		{"integer with zero fraction", integerListSchema, `[3.0]`, `[3]`, ""},
	})
	runFailureCases(t, opts, []failureCase{
		{"code fence", personSchema, "```json\n" + personJSON + "\n```", decode.Invalid, "strict JSON and nothing else, fence"},
		{"type coercion", integerListSchema, `["1"]`, decode.Invalid, `/0: an integer, "1"`},
	})
}

func TestDecode_ReversesProviderRewriteWithoutRepairs(t *testing.T) {
	opts := newOptions()
	opts.Wrapper, opts.NullForAbsent = "value", true
	runSuccessCases(t, opts, []successCase{
		{"wrapper", integerListSchema, `{"value":[1]}`, `[1]`, ""},
		{"null for absent", personSchema, `{"name":"Ada","age":null}`, personJSON, ""},
	})
}

func TestDecodeValue_DoesNotModifyInput(t *testing.T) {
	const input = `{"Name":"Ada","age":"36"}`
	tree, err := jsontree.Parse([]byte(input))
	require.NoError(t, err)
	var actual any
	repairs, failure := newDecoder[any](t, personSchema).DecodeValue(&tree, newOptions(), reflect.ValueOf(&actual).Elem())
	require.Nil(t, failure)
	assert.JSONEq(t, `{"name":"Ada","age":36}`, marshalJSON(t, actual))
	assert.Equal(t, "key_spelling/name string_for_number/age", formatRepairs(repairs))
	assert.Equal(t, input, string(tree.JSON()))
}
