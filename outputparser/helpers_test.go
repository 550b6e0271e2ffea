package outputparser_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
)

// responseCases maps a response to the expected value in JSON, to a key of
// errorKinds, or to "any_error". The character ´ represents a backtick.
type responseCases map[string]string

func checkResponses[T any](t *testing.T, p outputparser.OutputParser[T], cases responseCases) {
	t.Helper()
	for input, expected := range cases {
		input = strings.ReplaceAll(input, "´", "`")
		for _, response := range []string{input, strings.ReplaceAll(input, "\n", "\r\n")} {
			v, err := p.Parse(llmtest.Text(response))
			if kind := errorKinds[expected]; kind != nil || expected == "any_error" {
				var parseErr *outputparser.Error
				if assert.ErrorAs(t, err, &parseErr, "%q parsed to %+v", response, v) {
					assert.Equal(t, cmp.Or(kind, parseErr.Kind), parseErr.Kind, "%q: %v", response, err)
					assert.Equal(t, response, parseErr.Reply)
					assert.Zero(t, v)
				}
			} else if assert.NoError(t, err, "%q", response) {
				var actual strings.Builder
				enc := json.NewEncoder(&actual)
				enc.SetEscapeHTML(false)
				require.NoError(t, enc.Encode(v))
				assert.Equal(t, strings.ReplaceAll(expected, "´", "`"), strings.TrimSpace(actual.String()), "%q", response)
			}
		}
	}
}

// collectRepairs returns the repairs that p applies to parse response.
func collectRepairs[T any](t *testing.T, p outputparser.OutputParser[T], response string) (repairs []string) {
	t.Helper()
	resp := llmtest.Text(response)
	_, err := p.Parse(resp)
	require.NoError(t, err)
	for _, r := range resp.Repairs {
		repairs = append(repairs, r.String())
	}
	return repairs
}
