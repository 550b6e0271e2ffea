package messages_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/messages"
)

func newCallMessage(ids ...string) llms.Message {
	message := llms.Message{Role: llms.RoleAssistant}
	for _, id := range ids {
		message.Parts = append(message.Parts, llms.Part{ToolCall: &llms.ToolCall{ID: id, Name: "f"}})
	}
	return message
}

func TestNormalize_OrdersResultsByCall(t *testing.T) {
	history := []llms.Message{
		newCallMessage("a", "b", ""),
		llms.Results(llms.ToolResult{CallID: "b", Content: "2"}), llms.System("Be brief."),
		llms.Results(llms.ToolResult{CallID: "a", Content: "1"}, llms.ToolResult{Name: "f", Content: "3"}),
		llms.User("Thanks."),
	}
	systemTexts, turns, err := messages.Normalize(history, strings.ToUpper)
	require.NoError(t, err)
	assert.Equal(t, []string{"Be brief."}, systemTexts)
	assert.Equal(t, []llms.Message{
		newCallMessage("A", "B", ""),
		llms.Results(llms.ToolResult{CallID: "A", Name: "f", Content: "1"}, llms.ToolResult{CallID: "B", Name: "f", Content: "2"}, llms.ToolResult{Name: "f", Content: "3"}),
		llms.User("Thanks."),
	}, turns)
	assert.Equal(t, newCallMessage("a", "b", ""), history[0], "the input must not be modified")
}

func TestNormalize_RejectsUnpairedCallsAndResults(t *testing.T) {
	result := llms.Results(llms.ToolResult{CallID: "a", Name: "f"})
	for expected, history := range map[string][]llms.Message{
		`message 2: the result of "f" matches no tool call`: {llms.User("Hi"), result},
		`message 3: the result of "f" matches no tool call`: {newCallMessage("a"), result, result},
		`message 1: the call of "f" has no result`:          {newCallMessage("a", "b"), result, llms.User("Hi")},
		`message 2: the call of "f" has no result`:          {llms.User("Hi"), newCallMessage("a")},
	} {
		_, _, err := messages.Normalize(history, nil)
		assert.ErrorContains(t, err, expected)
	}
}
