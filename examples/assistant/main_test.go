package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

// newCancellingModel returns a model that calls list_orders, then cancel_order with
// arguments, and then returns an Answer.
func newCancellingModel(arguments string) *llmtest.Model {
	calls := []llms.ToolCall{
		{ID: "1", Name: "list_orders", Arguments: "{}"},
		{ID: "2", Name: "cancel_order", Arguments: arguments},
	}
	return llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if len(calls) == 0 { // the parser's function is the last tool
			return llmtest.Calls(llms.ToolCall{ID: "3", Name: req.Tools[2].Name, Arguments: `{"reply": "That is all."}`}), nil
		}
		call := calls[0]
		calls = calls[1:]
		return llmtest.Calls(call), nil
	})
}

func getLastToolResult(req *llms.Request) string {
	return req.Messages[len(req.Messages)-1].Parts[0].ToolResult.Content
}

func TestRun_CancelsOrderOnlyAfterApproval(t *testing.T) {
	const approvalPrompt = "Allow cancel_order {ID:1042}? [y/N] "
	for name, c := range map[string]struct{ arguments, input, expectedOutput, expectedResult, expectedStatus string }{
		"allowed":           {`{"id": 1042}`, "\ufeffYes \r\n", approvalPrompt + "[order 1042 was cancelled]\n", "cancelled", "cancelled"},
		"declined":          {`{"id": 1042}`, "n\n", approvalPrompt, "did not allow", "packing"},
		"end of input":      {`{"id": 1042}`, "", approvalPrompt, "did not allow", "packing"},
		"shipped":           {`{"id": 1041}`, "y\n", "Allow cancel_order {ID:1041}? [y/N] [order 1041 has been shipped]\n", "has been shipped", "packing"},
		"no such order":     {`{"id": 7}`, "y\n", "Allow cancel_order {ID:7}? [y/N] [there is no order 7]\n", "no order 7", "packing"},
		"invalid arguments": {`{"id": "kettle"}`, "y\n", "", "want an integer", "packing"},
	} {
		t.Run(name, func(t *testing.T) {
			model := newCancellingModel(c.arguments)
			var out strings.Builder
			require.NoError(t, run(t.Context(), model, strings.NewReader(c.input), &out, "Cancel it."))
			assert.Equal(t, "[2 orders were listed]\n"+c.expectedOutput+"Reply: That is all.\n"+
				"The orders are now:\n  1041 teapot: shipped\n  1042 kettle: "+c.expectedStatus+"\n", out.String())

			requests := model.Requests()
			require.Len(t, requests, 3)
			assert.Contains(t, getLastToolResult(requests[1]), `{"id":1042,"item":"kettle","status":"packing"}`)
			assert.Contains(t, getLastToolResult(requests[2]), c.expectedResult)
		})
	}
}

func TestRun_StopsAtToolRoundLimit(t *testing.T) {
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return llmtest.Calls(llms.ToolCall{ID: "1", Name: "list_orders", Arguments: "{}"}), nil
	})
	assert.ErrorIs(t, run(t.Context(), model, strings.NewReader(""), io.Discard, "Hello"), chain.ErrLimit)
}
