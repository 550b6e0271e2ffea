package textformat_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

const (
	stringListSchema = `{"type":"array","items":{"type":"string"}}`
	packageSchema    = `{"type":"object","required":["name"],"properties":{"name":{"type":"string"},
		"size":{"type":"number"},"stable":{"type":"boolean"},"tags":` + stringListSchema + `}}`
)

var options = &decode.Options{MaxBytes: 1 << 20, MaxDepth: 4, Name: "pkg"}

func compileSchema(t *testing.T, schemaJSON string) *decode.CompiledSchema {
	t.Helper()
	doc, err := schema.Parse([]byte(schemaJSON))
	require.NoError(t, err)
	decoder, err := decode.New(doc, reflect.TypeFor[any](), false)
	require.NoError(t, err)
	return decoder.Schema()
}

type parseFunc func(text string) (textformat.Result, *decode.Failure)

// A successCase is an input text with its expected values (compact JSON) and expected repairs (kind
// followed by path). expectedValues and expectedRepairs are space-separated lists.
type successCase struct{ name, text, expectedValues, expectedRepairs string }

func runSuccessCases(t *testing.T, parse parseFunc, cases []successCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			result, failure := parse(tc.text)
			require.Nil(t, failure)
			var values, repairs []string
			for _, value := range result.Values {
				values = append(values, string(value.JSON()))
			}
			for _, repair := range result.Repairs {
				repairs = append(repairs, repair.Kind+repair.Path)
			}
			assert.Equal(t, tc.expectedValues, strings.Join(values, " "))
			assert.Equal(t, tc.expectedRepairs, strings.Join(repairs, " "))
		})
	}
}

// A failureCase is a text with its expected failure kind and a substring of the problem, which
// is formatted as "path: expected, actual".
type failureCase struct {
	name, text      string
	expectedKind    decode.FailureKind
	expectedProblem string
}

func runFailureCases(t *testing.T, parse parseFunc, cases []failureCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			_, failure := parse(tc.text)
			require.NotNil(t, failure)
			assert.Equal(t, tc.expectedKind, failure.Kind)
			problem := failure.Problems[0]
			assert.Contains(t, problem.Path+": "+problem.Expected+", "+problem.Actual, tc.expectedProblem)
		})
	}
}
