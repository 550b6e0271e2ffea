package eval

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompareFields_ReportsAccuracyAndMismatches(t *testing.T) {
	for _, c := range []struct {
		expected, actual string
		accuracy         float64
		mismatches       string
	}{
		{`{"a":1,"b":"x"}`, `{"b":"x","a":1.0}`, 1, ``},
		{`{"a":null}`, `{}`, 1, ``},
		{`[]`, `[]`, 1, ``},
		{`"2027-01-04T12:00:00+02:00"`, `"2027-01-04T10:00:00Z"`, 1, ``},
		{`"Ada"`, `"ada"`, 0, `expected "Ada", actual "ada"`},
		{`1`, `"1"`, 0, `expected 1, actual "1"`},
		{`9007199254740993`, `9007199254740992`, 0, `expected 9007199254740993, actual 9007199254740992`},
		{`{"a":1,"b":null}`, `{"a":2,"b":null}`, 0, `/a: expected 1, actual 2`},
		{`{"a":1}`, `{"a":1,"b/c":2}`, 0.5, `/b~1c: expected nothing, actual 2`},
		{`{"a":1,"b":{"c":1,"d":[1,2]}}`, `{"a":1}`, 0.25, `/b: expected {"c":1,"d":[1,2]}, actual nothing`},
		{`[1,2]`, `[1]`, 0.5, `/1: expected 2, actual nothing`},
		{`[1]`, `[1,null]`, 0.5, `/1: expected nothing, actual null`},
		{`[1,2]`, `[2,1]`, 0, `/0: expected 1, actual 2; /1: expected 2, actual 1`},
		{`{}`, `[]`, 0, `expected {}, actual []`},
	} {
		accuracy, mismatches, err := compareFields(json.RawMessage(c.expected), json.RawMessage(c.actual))
		require.NoError(t, err)
		assert.Equal(t, c.accuracy, accuracy, "%s and %s", c.expected, c.actual)
		assert.Equal(t, c.mismatches, strings.Join(mismatches, "; "))
	}
}
