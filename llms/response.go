package llms

import (
	"errors"
	"fmt"
	"slices"

	"github.com/catena/catena/trace"
)

// Usage counts the tokens of a call.
type Usage = trace.Usage

// A Response is a model's output for one request. It round-trips through JSON.
type Response struct {
	Message   Message      `json:"message"`
	Reasoning string       `json:"reasoning,omitzero"` // reasoning that the provider sent separately from the text
	Finish    FinishReason `json:"finish"`
	RawFinish string       `json:"raw_finish,omitzero"` // the finish reason as the provider sent it
	Usage     Usage        `json:"usage,omitzero"`
	Model     string       `json:"model,omitzero"` // the model that generated the response

	// Output records how the request's Output was encoded for the provider.
	Output OutputEncoding `json:"output,omitzero"`

	// Repairs is set by a parser to the changes that it made to parse the response.
	Repairs []trace.Repair `json:"repairs,omitzero"`
}

// A FinishReason is the reason why the model stopped generating.
type FinishReason string

// The finish reasons. A [Model] returns FinishLength and FinishRefused as errors.
const (
	FinishStop      FinishReason = "stop"
	FinishToolCalls FinishReason = "tool_calls"
	FinishLength    FinishReason = "length"
	FinishRefused   FinishReason = "refused"
)

// Text returns the concatenated text parts of the response.
func (r *Response) Text() string { return r.Message.Text() }

// ToolCalls returns the tool calls in the response, in order.
func (r *Response) ToolCalls() []ToolCall { return r.Message.ToolCalls() }

// Err returns a [*ReplyError] if the response reached the token limit or is a
// refusal. A [Model] never returns such a response, but another [LLM] may.
func (r *Response) Err() error {
	switch r.Finish {
	case FinishLength:
		return &ReplyError{Kind: ErrTruncated, Text: r.formatRawOutput(), Response: r}
	case FinishRefused:
		return &ReplyError{Kind: ErrRefused, Text: r.formatRawOutput(), Response: r}
	}
	return nil
}

// checkFinishReason is like Err, but also rejects a missing or unknown finish reason.
func (r *Response) checkFinishReason() error {
	switch r.Finish {
	case FinishStop, FinishToolCalls, FinishLength, FinishRefused:
		return r.Err()
	case "":
		return &ReplyError{Kind: ErrTruncated, Text: r.formatRawOutput(), Response: r}
	}
	return &APIError{Message: fmt.Sprintf("unknown finish reason %q", r.Finish)}
}

// getIncompleteResponse returns the truncated or refused response in err, or nil.
func getIncompleteResponse(err error) *Response {
	if responseErr, ok := errors.AsType[*ReplyError](err); ok {
		return responseErr.Response
	}
	return nil
}

// formatRawOutput returns r.Text(), followed by the arguments of each tool call on a new line.
func (r *Response) formatRawOutput() string {
	text := r.Text()
	for _, c := range r.ToolCalls() {
		if text != "" {
			text += "\n"
		}
		text += c.Arguments
	}
	return text
}

// clone returns a copy of r that shares no parts or tool calls with r.
func (r *Response) clone() *Response {
	clone := *r
	clone.Message.Parts = slices.Clone(r.Message.Parts)
	for i, p := range clone.Message.Parts {
		if p.ToolCall != nil {
			clone.Message.Parts[i].ToolCall = new(*p.ToolCall)
		}
	}
	return &clone
}
