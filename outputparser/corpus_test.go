package outputparser_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
)

// A corpusCase is one line of a JSONL file in testdata. A model generated the Expected and Error
// labels of every case.
type corpusCase struct {
	ID       string          `json:"id"`
	Schema   json.RawMessage `json:"schema"`
	Response string          `json:"reply"`
	Expected json.RawMessage `json:"want"`
	Error    string          `json:"error"`
}

var errorKinds = map[string]error{
	"truncated": llms.ErrTruncated, "no_value": outputparser.ErrNoValue,
	"ambiguous": outputparser.ErrAmbiguous, "invalid": outputparser.ErrInvalid,
}

func loadCorpus(t testing.TB) (cases []corpusCase) {
	files, err := filepath.Glob("testdata/*.jsonl")
	require.NoError(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range bytes.Lines(data) {
			var c corpusCase
			require.NoError(t, json.Unmarshal(line, &c), file)
			cases = append(cases, c)
		}
	}
	require.NotEmpty(t, cases)
	return cases
}

// toCanonicalJSON returns the canonical JSON of v, so that numbers are compared
// exactly and not as floats.
func toCanonicalJSON(t require.TestingT, v any) string {
	doc, err := json.Marshal(v)
	require.NoError(t, err)
	parsedValue, err := jsontree.Parse(doc)
	require.NoError(t, err)
	return parsedValue.Canonical()
}

func TestDecode_MatchesCorpusLabels(t *testing.T) {
	for _, c := range loadCorpus(t) {
		t.Run(c.ID, func(t *testing.T) {
			s, err := outputparser.FromJSONSchema[any](c.Schema)
			require.NoError(t, err)
			actual, _, err := s.Decode(c.Response)
			if c.Error == "" {
				require.NoError(t, err, c.Response)
				require.Equal(t, toCanonicalJSON(t, c.Expected), toCanonicalJSON(t, actual), c.Response)
				return
			}
			require.ErrorIs(t, err, errorKinds[c.Error], "%s\ndecoded to %v", c.Response, actual)
			require.Nil(t, actual)
			var parseErr *outputparser.Error
			require.ErrorAs(t, err, &parseErr)
			require.Equal(t, c.Response, parseErr.Reply)
			require.NotEmpty(t, parseErr.Problems)
		})
	}
}
