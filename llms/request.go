package llms

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Request is one call to a model. It round-trips through JSON. No step modifies a
// request that it receives.
type Request struct {
	Messages   []Message  `json:"messages"`
	Tools      []Tool     `json:"tools,omitzero"`
	ToolChoice ToolChoice `json:"tool_choice,omitzero"`

	// Settings override the model's settings for this call.
	Settings Settings `json:"settings,omitzero"`

	// Output is the output format that a parser requires. A [Model] converts it to
	// instructions, a tool or a Format, so a provider never receives it.
	Output *Output `json:"output,omitzero"`

	// Format enables the provider's JSON Schema mode.
	Format *Format `json:"format,omitzero"`

	// HasInstructions reports that the messages already contain the caller's own format
	// instructions, so Output.Instructions is not appended.
	HasInstructions bool `json:"has_instructions,omitzero"`
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Parameters  json.RawMessage `json:"parameters,omitzero"` // a JSON Schema for an object

	// Strict makes the provider enforce Parameters, which are then sent
	// unchanged. Otherwise a [Model] rewrites them for its provider.
	Strict bool `json:"strict,omitzero"`
}

// A ToolChoice specifies whether the model must call a tool. The zero value uses
// the provider's default, which is [ToolAuto].
type ToolChoice struct {
	Mode ToolMode `json:"mode,omitzero"`
	Name string   `json:"name,omitzero"` // with ToolRequired, the one tool to call
}

// A ToolMode is the kind of a [ToolChoice].
type ToolMode string

// The tool modes.
const (
	ToolAuto     ToolMode = "auto"     // the model may call a tool or respond with text
	ToolNone     ToolMode = "none"     // the model responds with text
	ToolRequired ToolMode = "required" // the model must call a tool
)

// ToolNamed returns the tool choice that requires a call of the tool whose Name is name.
func ToolNamed(name string) ToolChoice { return ToolChoice{Mode: ToolRequired, Name: name} }

// A Format is a JSON Schema for the response, sent to the provider unchanged.
type Format struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Schema      json.RawMessage `json:"schema"`
	Strict      bool            `json:"strict,omitzero"`
}

// Settings are the generation parameters. An unset field is not sent.
type Settings struct {
	Temperature *float64 `json:"temperature,omitzero"`
	TopP        *float64 `json:"top_p,omitzero"`
	MaxTokens   int      `json:"max_tokens,omitzero"`
	Stop        []string `json:"stop,omitzero"`
	Seed        *int64   `json:"seed,omitzero"`

	ReasoningEffort Effort `json:"reasoning_effort,omitzero"`
}

// An Effort is the level of reasoning that a model performs before it responds.
type Effort string

// The reasoning efforts, in ascending order. Every reasoning model supports low,
// medium and high.
const (
	EffortNone    Effort = "none"
	EffortMinimal Effort = "minimal"
	EffortLow     Effort = "low"
	EffortMedium  Effort = "medium"
	EffortHigh    Effort = "high"
	EffortXHigh   Effort = "xhigh"
	EffortMax     Effort = "max"
)

var efforts = []Effort{EffortNone, EffortMinimal, EffortLow, EffortMedium, EffortHigh, EffortXHigh, EffortMax}

// Prompt returns a request with one user message that contains text.
func Prompt(text string) *Request { return &Request{Messages: []Message{User(text)}} }

// String formats the messages as readable text: a single user message as its
// text, and otherwise each message after its role.
func (r *Request) String() string {
	instructions := ""
	if r.Output != nil {
		instructions = r.Output.Instructions
	}
	var b strings.Builder
	for i, m := range r.Messages {
		if i > 0 {
			b.WriteString("\n")
		}
		if len(r.Messages) > 1 || m.Role != RoleUser {
			b.WriteString(string(m.Role) + ": ")
		}
		for _, p := range m.Parts {
			b.WriteString(p.formatForDisplay(instructions))
		}
	}
	return b.String()
}

// validate returns an error if r has a message, tool or tool choice that every provider would reject or ignore.
func (r *Request) validate() error {
	if r == nil || len(r.Messages) == 0 {
		return errors.New("the request has no messages")
	}
	for i, m := range r.Messages {
		if err := m.validate(); err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	for i, t := range r.Tools {
		if t.Name == "" || hasTool(r.Tools[:i], t.Name) {
			return fmt.Errorf("tool %d has the name %q, expected a unique, non-empty name", i+1, t.Name)
		}
	}
	switch c := r.ToolChoice; {
	case !slices.Contains([]ToolMode{"", ToolAuto, ToolNone, ToolRequired}, c.Mode):
		return fmt.Errorf("unknown tool mode %q", c.Mode)
	case c.Name != "" && c.Mode != ToolRequired:
		return fmt.Errorf("the tool choice names %q but does not require it: use llms.ToolNamed", c.Name)
	case c.Name != "" && !hasTool(r.Tools, c.Name):
		return fmt.Errorf("the tool choice names %q, which is not among the tools", c.Name)
	case c.Mode == ToolRequired && len(r.Tools) == 0:
		return errors.New("the tool choice requires a call, but there are no tools")
	}
	return nil
}

func hasTool(tools []Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == name })
}

func (m Message) validate() error {
	if !slices.Contains([]Role{RoleSystem, RoleUser, RoleAssistant, RoleTool}, m.Role) {
		return fmt.Errorf("unknown role %q", m.Role)
	}
	for _, p := range m.Parts {
		setFieldCount := 0
		for _, isSet := range [...]bool{p.Text != "", p.File != nil, p.ToolCall != nil, p.ToolResult != nil, p.InstructionsPlaceholder} {
			if isSet {
				setFieldCount++
			}
		}
		switch {
		case setFieldCount > 1:
			return errors.New("a part has several fields set: use a separate part for each")
		case p.ToolCall != nil && m.Role != RoleAssistant:
			return errors.New("a tool call belongs in an assistant message")
		case (p.ToolResult != nil) != (m.Role == RoleTool):
			return errors.New("tool results, and nothing else, belong in a tool message")
		case p.File != nil && (p.File.MIMEType == "" || (len(p.File.Data) == 0) == (p.File.URL == "")):
			return errors.New("a file needs a MIME type, and either data or a URL")
		}
	}
	return nil
}
