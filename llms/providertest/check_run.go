package providertest

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

const (
	apiKey       = "sk-providertest-5ecre7"
	errorMessage = "injected test error" // the message of every injected error
)

// textResponse is the successful response of most checks. Its chunks contain
// multibyte characters and text that resembles an error object or SSE framing.
var textResponse = Reply{
	Text:   []string{"Crème ", `"error": {`, "\ndata: [DONE]\n", " 🍮"},
	Finish: llms.FinishStop,
	Usage:  llms.Usage{Input: 20, Cached: 4, Output: 12, Reasoning: 2},
}

// A checkRun is one run of a check, with either unary or streaming calls.
type checkRun struct {
	*testing.T
	adapter     Adapter
	isStreaming bool
}

// newModel returns a model that calls s. Retries are disabled unless opts includes llms.WithRetries.
func (t *checkRun) newModel(s *server, opts ...llms.Option) *llms.Model {
	m := t.adapter.New(append([]llms.Option{llms.WithBaseURL(s.url), llms.WithAPIKey(apiKey), llms.WithRetries(0)}, opts...)...)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

// invokePrompt sends a text prompt to a new model for s.
func (t *checkRun) invokePrompt(s *server, opts ...llms.Option) (*llms.Response, error) {
	t.Helper()
	return t.invoke(t.Context(), t.newModel(s, opts...), llms.Prompt("Name a dessert."))
}

// invoke sends req to m, and asserts that req is not modified and that the streamed chunks
// concatenate to the response.
func (t *checkRun) invoke(ctx context.Context, m *llms.Model, req *llms.Request) (*llms.Response, error) {
	t.Helper()
	requestJSON := t.marshalJSON(req)
	textByToolCall := map[int]string{}
	var sink stream.Sink[*llms.Response]
	if t.isStreaming {
		sink = func(e *stream.Event[*llms.Response]) error {
			if e.Restart {
				clear(textByToolCall)
			}
			textByToolCall[e.ToolCall] += e.Text
			return nil
		}
	}
	resp, err := stream.Invoke(ctx, m, req, sink)
	assert.Equal(t, string(requestJSON), string(t.marshalJSON(req)), "the adapter modified the request")
	if err == nil && t.isStreaming {
		assert.Equal(t, resp.Text(), textByToolCall[0], "the streamed text")
		for i, c := range resp.ToolCalls() {
			assert.Equal(t, c.Arguments, textByToolCall[i+1], "the streamed arguments of %s", c.Name)
		}
	}
	return resp, err
}

func (t *checkRun) marshalJSON(v any) []byte {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return data
}

// requireTextResponse asserts that a call to s returns textResponse after one request
// for each responder of s.
func (t *checkRun) requireTextResponse(s *server, opts ...llms.Option) *llms.Response {
	t.Helper()
	resp, err := t.invokePrompt(s, append(opts, llms.WithRetries(s.responderCount-1))...)
	require.NoError(t, err)
	assert.Equal(t, strings.Join(textResponse.Text, ""), resp.Text())
	assert.Equal(t, llms.FinishStop, resp.Finish)
	assert.Len(t, s.getRequests(), s.responderCount, "requests")
	return resp
}
