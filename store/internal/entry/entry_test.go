package entry

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errCorrupt = errors.New("corrupt")

func requireRoundTrip(t *testing.T, key string, value []byte) {
	t.Helper()
	for _, indent := range []string{"", "  "} {
		data, err := Encode(key, value, indent)
		require.NoError(t, err)
		actual, err := Decode(key, data, errCorrupt)
		require.NoError(t, err, "value %q", value)
		require.Equal(t, string(value), string(actual))
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, value := range []string{"", "null", `{"a":[1e2,"\u00e9\/<"],"b":{}}`, "[1, 2]", "\xff", `{"version":1}`, "\"\u2028\\u2029\"", "1,2", "{}{}"} {
		f.Add("key", []byte(value))
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		requireRoundTrip(t, key, value)
		for _, indent := range []string{"", "  "} {
			data, err := Encode(key, value, indent)
			require.NoError(t, err)
			_, err = Decode(key+"2", data, errCorrupt)
			require.ErrorIs(t, err, errCorrupt)
		}
	})
}

// stringFragments are substrings that are valid inside a JSON string literal.
var stringFragments = []string{"\u2028", "\u2029", `\u2028`, `\u2029`, `\\`, `\"`, "u2028", " ", "0", "<&>", `\u003C`, `\/`, "é", `\ud83d\ude00`}

func generateString(rng *rand.Rand) string {
	var b strings.Builder
	for range rng.IntN(6) {
		b.WriteString(stringFragments[rng.IntN(len(stringFragments))])
	}
	return `"` + b.String() + `"`
}

// generateJSON returns random compact JSON, generated from rng, with at most depth nesting levels.
func generateJSON(rng *rand.Rand, depth int) string {
	switch kind := rng.IntN(5); {
	case kind == 0:
		return []string{"null", "0", "-0.10", "1E+400", "12345678901234567890123", "{}", "[]"}[rng.IntN(7)]
	case kind == 1 || depth == 0:
		return generateString(rng)
	case kind == 2:
		return "{" + generateString(rng) + ":" + generateJSON(rng, depth-1) + "}"
	}
	return "[" + generateJSON(rng, depth-1) + "," + generateJSON(rng, depth-1) + "]"
}

func TestEncode_RoundTripsRandomValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	insertions := []string{" ", "\r\n", "\xff", "\x00", `\ud800`, `"`, `\`, ",", `"":1,"":1,`, "\uFEFF"}
	for range 2000 {
		key, value := generateString(rng), generateJSON(rng, 4)
		requireRoundTrip(t, key, []byte(value))
		offset := rng.IntN(len(value) + 1)
		requireRoundTrip(t, key, []byte(value[:offset]+insertions[rng.IntN(len(insertions))]+value[offset:]))
	}
}

func TestEncode_DoesNotIndentDeepJSON(t *testing.T) {
	value := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	data, err := Encode("k", []byte(value), "  ")
	require.NoError(t, err)
	assert.Less(t, len(data), 2*len(value))
}

// encodeWithEscapedSeparators encodes value with U+2028 and U+2029 escaped, like the first release on Go 1.27.
func encodeWithEscapedSeparators(t *testing.T, value string) []byte {
	data, err := Encode("k", []byte(value), "  ")
	require.NoError(t, err)
	return []byte(strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`).Replace(string(data)))
}

func TestDecode_RestoresEscapedSeparators(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		value := generateJSON(rng, 2)
		data := encodeWithEscapedSeparators(t, value)
		actual, err := Decode("k", data, errCorrupt)
		require.NoError(t, err, "value %q", value)
		require.Equal(t, value, string(actual))
	}
}

func TestDecode_RejectsModifiedValueWithSeparators(t *testing.T) {
	// With a separatorCount of 100, the search reaches maxSearchBytes.
	for _, separatorCount := range []int{3, 100} {
		data := encodeWithEscapedSeparators(t, `["old","`+strings.Repeat(strings.Repeat("x", 1000)+"\u2028", separatorCount)+`"]`)
		for originalText, replacementText := range map[string]string{"old": "new", `\u2028"`: `\u2029"`} {
			_, err := Decode("k", bytes.Replace(data, []byte(originalText), []byte(replacementText), 1), errCorrupt)
			assert.ErrorIs(t, err, errCorrupt)
		}
	}
}

func TestDecode_RestoresEveryCombinationOfSeparatorForms(t *testing.T) {
	const separatorCount = 7
	for mask := range 1 << separatorCount {
		separators := make([]string, separatorCount)
		for i := range separators {
			separators[i] = []string{"\u2028", `\u2028`}[mask>>i&1]
		}
		value := `"` + strings.Join(separators, `\\`) + `"`
		actual, err := Decode("k", encodeWithEscapedSeparators(t, value), errCorrupt)
		require.NoError(t, err, "value %q", value)
		require.Equal(t, value, string(actual))
	}
}
