package llms

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A Role identifies the author of a message.
type Role string

// The message roles.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool" // contains the results of the tool calls in the previous message
)

// A Message is one turn of a conversation.
type Message struct {
	Role    Role     `json:"role"`
	Parts   []Part   `json:"parts"`
	Payload *Payload `json:"payload,omitzero"`
}

// A Part is one element of a message. At most one of its fields is set.
type Part struct {
	Text       string      `json:"text,omitzero"`
	File       *File       `json:"file,omitzero"`
	ToolCall   *ToolCall   `json:"tool_call,omitzero"`
	ToolResult *ToolResult `json:"tool_result,omitzero"`

	// InstructionsPlaceholder marks the position of the format instructions. A [Model]
	// replaces or removes it, so a provider never receives a placeholder.
	InstructionsPlaceholder bool `json:"slot,omitzero"`
}

// A File is an image or a PDF, given by its bytes or by a URL that the
// provider fetches.
type File struct {
	MIMEType string `json:"mime_type"`
	Data     []byte `json:"data,omitzero"`
	URL      string `json:"url,omitzero"`
	Name     string `json:"name,omitzero"`
}

// A ToolCall is a model's request to run a function.
type ToolCall struct {
	ID        string `json:"id,omitzero"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // raw model output, which may be invalid JSON
}

// A ToolResult is the result of a [ToolCall].
type ToolResult struct {
	CallID  string `json:"call_id,omitzero"`
	Name    string `json:"name"`
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitzero"`
}

// A Payload is provider-specific data, such as a signature, that must be sent back
// with its message. Providers other than Provider ignore Data.
type Payload struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

// System returns a system message that contains text.
func System(text string) Message { return newTextMessage(RoleSystem, text) }

// User returns a user message that contains text followed by files.
func User(text string, files ...File) Message {
	m := newTextMessage(RoleUser, text)
	for _, f := range files {
		m.Parts = append(m.Parts, Part{File: &f})
	}
	return m
}

// Assistant returns an assistant message that contains text.
func Assistant(text string) Message { return newTextMessage(RoleAssistant, text) }

// Results returns a tool message with one part for each element of results.
func Results(results ...ToolResult) Message {
	m := Message{Role: RoleTool}
	for _, r := range results {
		m.Parts = append(m.Parts, Part{ToolResult: &r})
	}
	return m
}

func newTextMessage(role Role, text string) Message {
	return Message{Role: role, Parts: []Part{{Text: text}}}
}

// Text returns the message's text parts, joined.
func (m Message) Text() string {
	if len(m.Parts) == 1 {
		return m.Parts[0].Text
	}
	var b strings.Builder
	for _, p := range m.Parts {
		b.WriteString(p.Text)
	}
	return b.String()
}

// ToolCalls returns the calls in the message, in order.
func (m Message) ToolCalls() []ToolCall {
	var calls []ToolCall
	for _, p := range m.Parts {
		if p.ToolCall != nil {
			calls = append(calls, *p.ToolCall)
		}
	}
	return calls
}

func (p Part) isText() bool {
	return p.File == nil && p.ToolCall == nil && p.ToolResult == nil && !p.InstructionsPlaceholder
}

// formatForDisplay returns p as readable text, or instructions if p is a placeholder.
func (p Part) formatForDisplay(instructions string) string {
	switch {
	case p.File != nil:
		return fmt.Sprintf("[%s]", strings.TrimSpace(p.File.MIMEType+" "+p.File.Name))
	case p.ToolCall != nil:
		return fmt.Sprintf("[call %s %s]", p.ToolCall.Name, p.ToolCall.Arguments)
	case p.ToolResult != nil:
		return fmt.Sprintf("[result of %s: %s]", p.ToolResult.Name, p.ToolResult.Content)
	case p.InstructionsPlaceholder:
		return instructions
	}
	return p.Text
}
