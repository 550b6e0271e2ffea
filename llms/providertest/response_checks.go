package providertest

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

func checkText(t *checkRun) {
	s := t.startServer(respondWith(textResponse))
	actual, expected := t.requireTextResponse(s).Usage, textResponse.Usage
	assert.Contains(t, s.getRequests()[0].body, "Name a dessert.")
	assert.Equal(t, expected.Input, actual.Input, "input tokens")
	assert.Equal(t, expected.Output, actual.Output, "output tokens")
	assert.Contains(t, []int{0, expected.Cached}, actual.Cached, "cached tokens, if the API counts them")
	assert.Contains(t, []int{0, expected.Reasoning}, actual.Reasoning, "reasoning tokens, if the API counts them")

	t.requireTextResponse(t.startServer(func(x *httpExchange) { // 7-byte chunks split lines and UTF-8 sequences
		events, end := x.formatResponse(textResponse)
		for chunk := range slices.Chunk([]byte(strings.Join(events, "")+end), 7) {
			x.writeChunks(string(chunk))
		}
	}))
}

func checkToolCalls(t *checkRun) {
	toolResponse := Reply{
		Calls:     []llms.ToolCall{{ID: "call_a", Name: "weigh", Arguments: `{"item":"œuf"}`}, {ID: "call_b", Name: "weigh", Arguments: `{"item":"flour"}`}},
		Signature: "c2lnbmVkIGJ5IHRoZSBtb2RlbCAx",
		Finish:    llms.FinishToolCalls,
	}
	s := t.startServer(respondWith(toolResponse), respondWith(textResponse))
	m, req := t.newModel(s), llms.Prompt("Weigh the ingredients.")
	req.Tools = []llms.Tool{{
		Name: "weigh", Description: "Gives a weight.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"item":{"type":"string"}},"required":["item"]}`),
	}}
	resp, err := t.invoke(t.Context(), m, req)
	if errors.Is(err, llms.ErrUnsupported) && len(s.getRequests()) == 0 {
		t.Skipf("the adapter does not support tools: %v", err)
	}
	require.NoError(t, err)
	assert.Contains(t, s.getRequests()[0].body, "Gives a weight.")
	assert.Equal(t, llms.FinishToolCalls, resp.Finish)
	require.Len(t, resp.ToolCalls(), len(toolResponse.Calls))
	var toolResults []llms.ToolResult
	for i, c := range resp.ToolCalls() {
		assert.Equal(t, toolResponse.Calls[i].Name, c.Name)
		assert.JSONEq(t, toolResponse.Calls[i].Arguments, c.Arguments)
		toolResults = append(toolResults, llms.ToolResult{CallID: c.ID, Name: c.Name, Content: "grams for " + toolResponse.Calls[i].ID})
	}

	req.Messages = append(req.Messages, resp.Message, llms.Results(toolResults...))
	var roundTrippedReq llms.Request
	require.NoError(t, json.Unmarshal(t.marshalJSON(req), &roundTrippedReq))
	_, err = t.invoke(t.Context(), m, &roundTrippedReq)
	if errors.Is(err, llms.ErrUnsupported) && len(s.getRequests()) == 1 {
		t.Logf("the adapter does not support tool results: %v", err)
		return
	}
	require.NoError(t, err)
	requestBody := s.getRequests()[1].body
	assert.Regexp(t, `(?s)flour.*grams for call_a.*grams for call_b`, requestBody, "the calls and their results, in order")
	if strings.Contains(t.adapter.Whole(toolResponse), toolResponse.Signature) {
		assert.Contains(t, requestBody, toolResponse.Signature, "the signature must be sent back")
	}
}

// requireResponseError asserts that r produces a ReplyError that matches kind and
// that the call is not retried.
func (t *checkRun) requireResponseError(r Reply, kind error) *llms.ReplyError {
	t.Helper()
	s := t.startServer(respondWith(r))
	_, err := t.invokePrompt(s, llms.WithRetries(1))
	require.ErrorIs(t, err, kind)
	assert.Len(t, s.getRequests(), 1, "requests")
	var responseErr *llms.ReplyError
	require.ErrorAs(t, err, &responseErr)
	return responseErr
}

func checkTokenLimit(t *checkRun) {
	for _, text := range [][]string{{"Take ", "two"}, nil} { // text is nil if reasoning tokens exhaust the token limit
		responseErr := t.requireResponseError(Reply{Text: text, Finish: llms.FinishLength, Usage: textResponse.Usage}, llms.ErrTruncated)
		assert.Equal(t, strings.Join(text, ""), responseErr.Text)
		assert.Equal(t, textResponse.Usage.Output, responseErr.Response.Usage.Output, "a truncated response must report its usage")
	}
}

func checkRefusal(t *checkRun) {
	for _, text := range [][]string{{"I would ", "rather not."}, nil} {
		_ = t.requireResponseError(Reply{Text: text, Finish: llms.FinishRefused}, llms.ErrRefused)
	}
}

func checkEmptyResponse(t *checkRun) {
	_, err := t.invokePrompt(t.startServer(respondWith(Reply{Empty: true})))
	_, isAPIError := errors.AsType[*llms.APIError](err)
	assert.True(t, isAPIError || errors.Is(err, llms.ErrTruncated), "error is %v, expected an *llms.APIError or llms.ErrTruncated", err)
}

func checkHTMLBody(t *checkRun) {
	_, err := t.invokePrompt(t.startServer(respondWithBody(http.StatusOK, http.Header{"Content-Type": {"text/html"}}, "<html>\n<h1>Sign in to the guest network</h1>\n</html>\n")))
	assert.ErrorContains(t, err, "Sign in to the guest network", "the error must quote the response body")
}

func checkErrorBody(t *checkRun) {
	_, body := t.adapter.Error(ServerError, errorMessage)
	_, err := t.invokePrompt(t.startServer(respondWithBody(http.StatusOK, nil, body)))
	assert.ErrorContains(t, err, errorMessage)
}

// shortRetryHeader shortens the delay before a retry to 1 ms.
var shortRetryHeader = http.Header{"Retry-After-Ms": {"1"}}

func (t *checkRun) requireAPIError(s *server, opts ...llms.Option) *llms.APIError {
	t.Helper()
	_, err := t.invokePrompt(s, opts...)
	var apiErr *llms.APIError
	require.ErrorAs(t, err, &apiErr)
	assert.ErrorContains(t, err, errorMessage)
	assert.Len(t, s.getRequests(), 1, "requests")
	return apiErr
}

func checkRateLimit(t *checkRun) {
	t.requireTextResponse(t.startServer(respondWithError(RateLimited, errorMessage, shortRetryHeader), respondWith(textResponse)))

	apiErr := t.requireAPIError(t.startServer(respondWithError(RateLimited, errorMessage, http.Header{"Retry-After": {"7"}})))
	assert.ErrorIs(t, apiErr, llms.ErrRateLimited)
	assert.Equal(t, 7*time.Second, apiErr.RetryAfter)
}

func checkServerError(t *checkRun) {
	t.requireTextResponse(t.startServer(respondWithError(ServerError, errorMessage, shortRetryHeader), respondWith(textResponse)))
	t.requireTextResponse(t.startServer(respondWithBody(http.StatusBadGateway, shortRetryHeader, "<html>Bad Gateway</html>"), respondWith(textResponse)))
}

// newPermanentErrorCheck returns a check that f produces an APIError whose Kind is
// kind and that the call is not retried.
func newPermanentErrorCheck(f Fault, kind error) func(*checkRun) {
	return func(t *checkRun) {
		apiErr := t.requireAPIError(t.startServer(respondWithError(f, errorMessage, shortRetryHeader), respondWith(textResponse)), llms.WithRetries(1))
		assert.Equal(t, kind, apiErr.Kind)
	}
}

func checkNoAdapterRetries(t *checkRun) {
	_, body := t.adapter.Error(ServerError, errorMessage)
	for _, status := range []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		apiErr := t.requireAPIError(t.startServer(respondWithBody(status, shortRetryHeader, body), respondWith(textResponse)))
		assert.Equal(t, status, apiErr.Status)
		assert.True(t, apiErr.Retryable, "HTTP %d must be retryable", status)
	}
}
