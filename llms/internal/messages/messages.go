// Package messages converts a conversation, from any provider, to the form that
// the Gemini and Anthropic APIs require: separate system text, two roles, and
// tool results directly after their calls. The package also has the message and tool
// conversions that all hosted providers share.
package messages

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
)

// Normalize splits messages into systemTexts and turns, the non-system messages.
//
// The tool results for each assistant message are merged into one message that follows the
// assistant message, in call order, each with the name and ID of its call. If mapID is not
// nil, each call ID is replaced with mapID(ID). Normalize does not modify messages.
func Normalize(messages []llms.Message, mapID func(string) string) (systemTexts []string, turns []llms.Message, err error) {
	var round toolRound
	for i, message := range messages {
		if message.Role == llms.RoleUser || message.Role == llms.RoleAssistant {
			if turns, err = round.appendResults(turns); err != nil {
				return nil, nil, err
			}
		}
		switch message.Role {
		case llms.RoleSystem:
			if slices.ContainsFunc(message.Parts, func(part llms.Part) bool { return part.File != nil }) {
				return nil, nil, fmt.Errorf("message %d: %w: a file in a system message: put it in a user message", i+1, llms.ErrUnsupported)
			}
			if text := message.Text(); strings.TrimSpace(text) != "" {
				systemTexts = append(systemTexts, text)
			}
		case llms.RoleTool:
			for _, part := range message.Parts {
				if !round.addResult(*part.ToolResult) {
					return nil, nil, fmt.Errorf("message %d: the result of %q matches no tool call in the preceding message", i+1, part.ToolResult.Name)
				}
			}
		default:
			round = newToolRound(i+1, &message, mapID)
			turns = append(turns, message)
		}
	}
	turns, err = round.appendResults(turns)
	return systemTexts, turns, err
}

// A toolRound pairs the tool calls of one message with their results.
type toolRound struct {
	messageNumber  int // 1-based position of the message, used in error messages
	calls          []*llms.ToolCall
	results        []llms.Part       // results[i] is the result of calls[i]
	pendingIndexes map[callKey][]int // for each key, the indexes in calls that a result may match
}

// A callKey holds a call ID or, for a result with an empty CallID, a function name.
type callKey struct{ id, name string }

// newToolRound returns the toolRound for message, whose 1-based position is messageNumber. If message has tool
// calls, newToolRound replaces message.Parts with a copy whose call IDs are converted by mapID.
func newToolRound(messageNumber int, message *llms.Message, mapID func(string) string) toolRound {
	if !slices.ContainsFunc(message.Parts, func(part llms.Part) bool { return part.ToolCall != nil }) {
		return toolRound{}
	}
	r := toolRound{messageNumber: messageNumber, pendingIndexes: map[callKey][]int{}}
	message.Parts = slices.Clone(message.Parts)
	for i, part := range message.Parts {
		if part.ToolCall == nil {
			continue
		}
		call := *part.ToolCall
		for _, key := range []callKey{{id: call.ID}, {name: call.Name}} {
			r.pendingIndexes[key] = append(r.pendingIndexes[key], len(r.calls))
		}
		if mapID != nil {
			call.ID = mapID(call.ID)
		}
		message.Parts[i].ToolCall, r.calls = &call, append(r.calls, &call)
	}
	r.results = make([]llms.Part, len(r.calls))
	return r
}

// addResult assigns result to the first matching call without a result, and reports
// whether such a call exists.
func (r *toolRound) addResult(result llms.ToolResult) bool {
	key := callKey{id: result.CallID}
	if result.CallID == "" {
		key.name = result.Name
	}
	for i, callIndex := range r.pendingIndexes[key] {
		if r.results[callIndex].ToolResult == nil {
			result.CallID, result.Name = r.calls[callIndex].ID, r.calls[callIndex].Name
			r.results[callIndex].ToolResult, r.pendingIndexes[key] = &result, r.pendingIndexes[key][i+1:]
			return true
		}
	}
	return false
}

// appendResults appends r.results to turns as one message, or returns an error if a call has no result.
func (r *toolRound) appendResults(turns []llms.Message) ([]llms.Message, error) {
	if r.calls == nil {
		return turns, nil
	}
	for i, part := range r.results {
		if part.ToolResult == nil {
			return nil, fmt.Errorf("message %d: the call of %q has no result: add llms.Results after it", r.messageNumber, r.calls[i].Name)
		}
	}
	return append(turns, llms.Message{Role: llms.RoleTool, Parts: r.results}), nil
}

// EncodeArguments returns call.Arguments as a JSON object, which the Gemini and Anthropic APIs
// require. Non-blank text that is not a JSON object becomes the string value of "invalid_arguments".
func EncodeArguments(call *llms.ToolCall) json.RawMessage {
	if strings.TrimSpace(call.Arguments) == "" {
		return json.RawMessage("{}")
	}
	value, err := jsontree.Parse([]byte(call.Arguments))
	if err != nil || value.Kind != jsontree.Object {
		value = jsontree.Value{}
		value.Add("invalid_arguments", jsontree.NewString(call.Arguments))
	}
	return value.JSON()
}

var emptyParameters = json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`)

// GetParameters returns tool.Parameters, or an empty object schema if tool.Parameters is empty.
func GetParameters(tool llms.Tool) json.RawMessage {
	if len(tool.Parameters) == 0 {
		return emptyParameters
	}
	return tool.Parameters
}

// DecodePayload decodes message.Payload.Data into a T. It returns the zero T if
// message.Payload is nil or its Provider differs from provider.
func DecodePayload[T any](message llms.Message, provider string) (T, error) {
	if message.Payload == nil || message.Payload.Provider != provider {
		return *new(T), nil
	}
	var payload T
	if err := json.Unmarshal(message.Payload.Data, &payload); err != nil {
		return *new(T), fmt.Errorf("corrupt Message.Payload: %w", err)
	}
	return payload, nil
}
