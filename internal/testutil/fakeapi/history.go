package fakeapi

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

// AppendFollowUp returns a copy of req with resp appended, followed by a result
// for each tool call in resp, or by a user message if resp has no tool calls. The copy is
// round-tripped through indented JSON.
func AppendFollowUp(t *testing.T, req *llms.Request, resp *llms.Response) *llms.Request {
	t.Helper()
	nextRequest, followUp := *req, llms.User("Go on.")
	var toolResults []llms.ToolResult
	for _, c := range resp.ToolCalls() {
		toolResults = append(toolResults, llms.ToolResult{CallID: c.ID, Name: c.Name, Content: "the result of " + c.Name})
	}
	if toolResults != nil {
		followUp = llms.Results(toolResults...)
	}
	nextRequest.Messages = append(slices.Clip(req.Messages), resp.Message, followUp)
	data, err := json.MarshalIndent(nextRequest, "", " ")
	require.NoError(t, err)
	var decodedRequest llms.Request
	require.NoError(t, json.Unmarshal(data, &decodedRequest))
	return &decodedRequest
}
