package textformat_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

func newPatternParser(t *testing.T, expr, schemaJSON string) parseFunc {
	pattern, err := textformat.NewPattern(expr, compileSchema(t, schemaJSON))
	require.NoError(t, err)
	return pattern.Parse
}

func TestPattern_ConvertsGroups(t *testing.T) {
	const expr = `(?P<Name>\w+)(?:=(?P<size>\d+))?;`
	runSuccessCases(t, newPatternParser(t, expr, packageSchema), []successCase{
		{"folded group name", "7=7;", `{"name":"7","size":7}`, ""},
		{"unmatched optional group", "It is a;", `{"name":"a"}`, "prose"},
		{"echo of the pattern", expr + " a;", `{"name":"a"}`, "prose"},
		{"two matches", "a; b;", `{"name":"a"} {"name":"b"}`, ""},
	})
	runSuccessCases(t, newPatternParser(t, `#(\d+)`, `{"type":"array","items":{"type":"integer"}}`), []successCase{
		{"list of all matches", "#1 and #2", `[1,2]`, "prose"},
	})
}

func TestPattern_RejectsMissingOrPartialMatch(t *testing.T) {
	runFailureCases(t, newPatternParser(t, `(\d+)`, `{"type":"integer"}`), []failureCase{
		{"no match", "none", decode.NoValue, `text that matches (\d+)`},
		{"part of a decimal", "3.5", decode.Invalid, `"3" as part of "3.5"`},
		{"part of a negative number", "-3", decode.Invalid, `"3" as part of "-3"`},
		{"part of a word", "v2", decode.Invalid, `"2" as part of "v2"`},
	})
}

func TestNewPattern_RejectsIncompatibleGroups(t *testing.T) {
	for _, tc := range []struct{ expr, schema, expectedMessage string }{
		{`(`, packageSchema, "missing closing )"},
		{`(a)(b)`, `{"type":"string"}`, "exactly one group"},
		{`(a)`, packageSchema, "no named group"},
		{`(?P<other>a)`, packageSchema, `no key for the group "other"`},
		{`(?P<size>1)`, packageSchema, `no group for the required key "name"`},
	} {
		_, err := textformat.NewPattern(tc.expr, compileSchema(t, tc.schema))
		assert.ErrorContains(t, err, tc.expectedMessage)
	}
}
