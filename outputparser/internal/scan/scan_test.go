package scan

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/trace"
)

// A scanResult holds the outputs of Scanner.ScanValue.
type scanResult struct {
	JSON        string
	Status      Status
	Pos         int
	HasBareText bool
	Repairs     []trace.Repair
	Errors      []SyntaxError
}

// scanInChunks scans text in chunks of chunkSize bytes, or as a complete input if chunkSize is 0.
func scanInChunks(text string, chunkSize int) scanResult {
	s := Scanner{Text: Text{S: text}, MaxDepth: 10_001}
	if chunkSize > 0 {
		s.S, s.More = "", func() bool {
			previousLength := len(s.S)
			s.S = text[:min(previousLength+chunkSize, len(text))]
			s.GetPartialString()
			return len(s.S) > previousLength
		}
	}
	v := s.ScanValue(0)
	return scanResult{string(v.JSON()), s.Status, s.Pos, s.HasBareText, s.Repairs, s.Errors}
}

func TestScanner_ReportsCompleteTruncatedOrMalformedStatus(t *testing.T) {
	for text, expected := range map[string]Status{
		`{"a": [1]} and more`: Complete, `[1, 2`: Truncated, `{"a": "b`: Truncated, `{"a": 1 /* note`: Truncated, `["\u00`: Truncated, `{"a": tru`: Truncated,
		`{"a" 1}`: Malformed, `[1,,2]`: Malformed, `[1}`: Malformed, `{{"a": 1}, 2}`: Malformed, `[1 250]`: Malformed,
	} {
		require.Equal(t, expected, scanInChunks(text, 0).Status, text)
	}
}

// FuzzScanner checks that the scanner does not alter valid JSON, that a complete value
// serializes to valid JSON, and that the result is independent of the chunk size.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, true, null], "b": "é\n\ud83d\ude42"}`, `{a: 'it's', "b": """x""", c：None，}`, "[1 // one\n 2 /* two */ # three\n]",
		`{{"a": "say "hi", ok"}}`, `[“a”, ‘b’, "48" top", "C:\dir"]`, `["a", ..., 5 kg]`,
	} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, chunkSize uint8) {
		actual := scanInChunks(text, 0)
		require.LessOrEqual(t, actual.Pos, len(text))
		require.Equal(t, actual, scanInChunks(text, int(chunkSize%7)+1), "chunked scan")
		if actual.Status == Complete && !actual.HasBareText && utf8.ValidString(text) {
			require.True(t, json.Valid([]byte(actual.JSON)), actual.JSON)
		}
		if expected, err := jsontree.Parse([]byte(text)); err == nil && !strings.HasPrefix(text, "\uFEFF") {
			require.Equal(t, scanResult{JSON: string(expected.JSON()), Pos: actual.Pos}, actual)
		}
	})
}
