package jsontree_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
)

func mustParse(t *testing.T, doc string) *jsontree.Value {
	t.Helper()
	v, err := jsontree.Parse([]byte(doc))
	require.NoError(t, err, doc)
	return &v
}

func TestParse_PreservesKeyOrderAndNumberText(t *testing.T) {
	const doc = `{"z":[9007199254740993,1.50,null,true],"":{},"a":"<é\n\"\u0000"}`
	v := mustParse(t, "\ufeff\r\n"+doc+"\r\n")
	assert.Equal(t, doc, string(v.JSON()))
	assert.Equal(t, map[string]any{
		"z": []any{json.Number("9007199254740993"), json.Number("1.50"), nil, true},
		"":  map[string]any{},
		"a": "<é\n\"\x00",
	}, v.Any())
}

func TestParse_RejectsInvalidJSON(t *testing.T) {
	for _, doc := range []string{``, ` `, `[1`, `{"a"`, `[1,]`, `[1}`, `{a:1}`, `{"a":1,"a":2}`, `1 2`, `01`, "\"\xff\""} {
		_, err := jsontree.Parse([]byte(doc))
		assert.Error(t, err, doc)
	}
}

func TestEqual_IgnoresKeyOrderAndNumberFormat(t *testing.T) {
	for _, c := range []struct {
		a, b     string
		expected bool
	}{
		{`{"a":1,"b":[10,null]}`, `{"b":[1e1,null],"a":1.0}`, true},
		{`-0`, `0`, true},
		{`"\u00e9"`, `"é"`, true},
		{`[1,2]`, `[2,1]`, false},
		{`"1"`, `1`, false},
		{`{}`, `[]`, false},
		{`9007199254740993`, `9007199254740992`, false},
	} {
		a, b := mustParse(t, c.a), mustParse(t, c.b)
		assert.Equal(t, c.expected, jsontree.Equal(a, b), c.a)
		assert.Equal(t, c.expected, a.Canonical() == b.Canonical(), c.a)
	}
}
