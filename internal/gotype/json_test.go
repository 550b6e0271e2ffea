package gotype_test

import (
	"encoding/json"
	"net/url"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/gotype"
)

// MarshalJSON's output is part of cache and journal keys, so the test compares exact bytes.
func TestMarshalJSON_ProducesStableOutput(t *testing.T) {
	type omittedFields struct {
		Count int  `json:",omitempty"`
		Done  bool `json:",omitempty"`
	}
	type stringOption struct {
		Amount json.Number `json:",string"`
	}
	for name, c := range map[string]struct {
		value    any
		expected string
	}{
		"nil slice":          {[]int(nil), `[]`},
		"sorted map keys":    {map[string]int{"c": 3, "b": 2, "a": 1}, `{"a":1,"b":2,"c":3}`},
		"no HTML escaping":   {"<é>&\u2028", "\"<é>&\u2028\""},
		"invalid UTF-8":      {"a\xff", "\"a\uFFFD\""},
		"omitempty":          {omittedFields{}, `{}`},
		"duration":           {[]any{90 * time.Minute}, `["1h30m0s"]`},
		"URL":                {&url.URL{Scheme: "https", Host: "example.com", RawQuery: "a&b"}, `"https://example.com?a&b"`},
		"UUID":               {uuid.Max(), `"ffffffff-ffff-ffff-ffff-ffffffffffff"`},
		"raw message":        {json.RawMessage(` {"b": 1.0, "a": "\u003c"}`), `{"b":1.0,"a":"<"}`},
		"numbers":            {[]json.Number{"1.50", ""}, `[1.50,0]`},
		"number with string": {stringOption{"1.50"}, `{"Amount":1.50}`},
	} {
		actual, err := gotype.MarshalJSON(c.value)
		require.NoError(t, err, name)
		assert.Equal(t, c.expected, string(actual), name)
	}
}
