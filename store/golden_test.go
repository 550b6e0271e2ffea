package store_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/store"
	"github.com/catena/catena/store/internal/storetest"
)

// goldenEntries are the keys and values in testdata/v1-go1.26 and testdata/v1-go1.27,
// which the first release wrote when built with Go 1.26 and Go 1.27. Never regenerate
// these directories, which represent stored user data.
var goldenEntries = map[string]string{
	"raw separators":       "{\"a\":\"x\u2028y\u2029z\"}",
	"escaped separators":   `{"a":"x\u2028y\u2029z"}`,
	"mixed separators":     "[\"\u2028\\u2028\\u2029\u2029\",\"\\u2028\u2028\u2029\\u2029\"]",
	"member names":         "{\"\u2028\":1,\"a\\u2029\":{\"b\u2029\":\"\\u2028\"}}",
	"backslashes":          "\"\\\\u2028 \\\\\u2028 \\\\\\u2029 \\\"\u2029\"",
	"many raw separators":  `"` + strings.Repeat("\u2028\u2029", 100) + `"`,
	"runs of separators":   `"` + strings.Repeat(`\u2028`, 40) + strings.Repeat("\u2028", 40) + strings.Repeat(`\u2029`, 40) + `"`,
	"separators in text":   "a\u2028b\\u2028c\u2029",
	"key \u2028\u2029<>&":  "[\"\u2028\"]",
	"key \xff":             "1",
	"html":                 `{"<a>":"<>& \u003c\u003E\u0026"}`,
	"html in text":         "<a> & \x00\b\f\x7f",
	"escapes":              `"\/\u00e9é\u00E9\ud83d\ude00\u0000\b"`,
	"invalid UTF-8":        "\"\xff\xe2\x80\"",
	"lone surrogates":      "[\"\\ud800\",\"\\udc00\u2028\"]",
	"duplicate names":      "{\"a\":1,\"a\":\"\u2028\"}",
	"whitespace":           " {\"a\": [1,\t\"\u2028\"]}\r\n",
	"whitespace in string": `{" a ":" \" b \\","c":[{},[]]}`,
	"numbers":              "[123456789012345678901234567890,1.0e+400,-0,0.10,1E2]",
	"null":                 "null",
}

func TestDir_ReadsGoldenEntries(t *testing.T) {
	for _, root := range []string{"testdata/v1-go1.26", "testdata/v1-go1.27"} {
		t.Run(filepath.Base(root), func(t *testing.T) {
			for key, value := range goldenEntries {
				storetest.AssertValue(t, store.Dir(root), key, value)
			}
		})
	}
}

func TestDir_WritesGoldenEntries(t *testing.T) {
	root := t.TempDir()
	for key, value := range goldenEntries {
		require.NoError(t, store.Dir(root).Put(t.Context(), key, []byte(value)))
	}
	assert.Equal(t, readEntryFiles(t, "testdata/v1-go1.26"), readEntryFiles(t, root))
}
