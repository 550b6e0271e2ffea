package fakeapi

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

// A Recording is a response from a real API and the result expected from decoding the response.
type Recording struct {
	File, Format string
	Status       int
	ContentType  string `json:"content_type"`
	Body         string
	Expect       struct {
		Text, Refusal, Reasoning string
		FinishReason             string `json:"finish_reason"`
		BlockReason              string `json:"block_reason"`
		Usage                    llms.Usage
		Signatures               []struct{ On, Value string }
		Calls                    []struct {
			ID, Name  string
			Arguments json.RawMessage
		} `json:"tool_calls"`
		Error *struct {
			Class, Message string
			Retryable      bool
			RetryAfterMS   int `json:"retry_after_ms"`
		}
	}
}

// LoadRecordings returns the recordings whose Format is format, such as "gemini".
// Recordings are third-party files, which are stored outside the repository, in
// ../shared/wire. The test is skipped if index.json is missing from that directory.
func LoadRecordings(t *testing.T, format string) []Recording {
	t.Helper()
	root, err := os.Getwd()
	require.NoError(t, err)
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	dir := os.DirFS(filepath.Join(root, "..", "shared", "wire"))
	data, err := fs.ReadFile(dir, "index.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the recorded responses are missing from ../shared/wire")
	}
	require.NoError(t, err)
	var index struct{ Fixtures []Recording }
	require.NoError(t, json.Unmarshal(data, &index))
	var recordings []Recording
	for _, r := range index.Fixtures {
		if r.Format == format {
			body, err := fs.ReadFile(dir, r.File)
			require.NoError(t, err)
			r.Body = string(body)
			recordings = append(recordings, r)
		}
	}
	require.NotEmpty(t, recordings)
	return recordings
}

// IsStreamed reports whether r is a stream of server-sent events.
func (r Recording) IsStreamed() bool { return strings.HasSuffix(r.File, ".sse") }

// ToResponse converts r to a scripted Response.
func (r Recording) ToResponse() Response {
	return Response{Status: r.Status, Header: http.Header{"Content-Type": {r.ContentType}}, Body: r.Body}
}

var errorKinds = map[string]error{"auth": llms.ErrAuth, "quota": llms.ErrQuota, "rate_limit": llms.ErrRateLimited}

// Check asserts that resp and err, a model's result for r, match r.Expect.
func (r Recording) Check(t *testing.T, resp *llms.Response, err error) {
	t.Helper()
	expected := r.Expect
	if expected.Error != nil {
		var apiErr *llms.APIError
		require.ErrorAs(t, err, &apiErr)
		assert.Equal(t, errorKinds[expected.Error.Class], apiErr.Kind)
		assert.Contains(t, apiErr.Message, expected.Error.Message)
		assert.Equal(t, expected.Error.Retryable || expected.Error.Class == "invalid_model_output", apiErr.Retryable)
		assert.Equal(t, time.Duration(expected.Error.RetryAfterMS)*time.Millisecond, apiErr.RetryAfter)
		return
	}
	var expectedErr error
	switch {
	case expected.FinishReason == "length" || expected.FinishReason == "max_output_tokens" || strings.EqualFold(expected.FinishReason, "max_tokens"):
		expectedErr = llms.ErrTruncated
	case expected.FinishReason == "SAFETY" || expected.FinishReason == "refusal" || expected.Refusal != "" || expected.BlockReason != "":
		expectedErr = llms.ErrRefused
	}
	require.ErrorIs(t, err, expectedErr)
	if responseErr, ok := errors.AsType[*llms.ReplyError](err); ok {
		resp = responseErr.Response
	}
	assert.Equal(t, expected.Text+expected.Refusal, resp.Text())
	assert.Equal(t, expected.Reasoning, resp.Reasoning)
	assert.Equal(t, expected.Usage, resp.Usage)
	assert.Contains(t, resp.RawFinish, expected.FinishReason+expected.BlockReason)
	require.Len(t, resp.ToolCalls(), len(expected.Calls))
	for i, actual := range resp.ToolCalls() {
		assert.Equal(t, []string{expected.Calls[i].ID, expected.Calls[i].Name}, []string{actual.ID, actual.Name})
		assert.JSONEq(t, string(expected.Calls[i].Arguments), actual.Arguments)
	}
}
