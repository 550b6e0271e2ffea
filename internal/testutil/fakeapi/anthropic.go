package fakeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/catena/catena/llms"
)

// StartAnthropic starts a Messages API server that sends responses in order until the test ends.
// For a model named *-5-5, the server always returns a thinking block, and rejects a required tool
// choice, sampling settings, and a thinking block whose preceding conversation has changed.
func StartAnthropic(t testing.TB, responses ...Response) *Server {
	return startServer(t, "", parseMessagesRequest, responses)
}

func parseMessagesRequest(r Request) (*Response, func(Response) encodedResponse) {
	var req messagesRequest
	switch err := decodeStrictJSON(r.Body, &req); {
	case r.URL.Path != "/v1/messages":
		return new(NewAnthropicError(http.StatusNotFound, "not_found_error", "Not found")), nil
	case r.Header.Get("X-Api-Key") != APIKey && r.Header.Get("Authorization") != "Bearer "+APIKey:
		return new(NewAnthropicError(http.StatusUnauthorized, "authentication_error", "invalid x-api-key")), nil
	case r.Header.Get("Anthropic-Version") == "":
		return newAnthropicBadRequest("anthropic-version: header is required"), nil
	case err != nil:
		return newAnthropicBadRequest("Extra inputs are not permitted: %v", err), nil
	}
	return cmp.Or(req.checkSettings(), req.checkTools(), req.checkMessages()), req.encodeResponse
}

// NewAnthropicError returns a Messages API error response with the HTTP status, errorType and message.
func NewAnthropicError(status int, errorType, message string) Response {
	return NewRawResponse(status, mustMarshal(jsonObject{"type": "error", "error": jsonObject{"type": errorType, "message": message}}))
}

func newAnthropicBadRequest(format string, args ...any) *Response {
	return new(NewAnthropicError(http.StatusBadRequest, "invalid_request_error", fmt.Sprintf(format, args...)))
}

func (req *messagesRequest) encodeResponse(r Response) encodedResponse {
	m := AnthropicResponse{Model: req.Model, Usage: Usage, Finish: cmp.Or(r.Finish, llms.FinishStop)}
	r = r.withRequiredCall(req.getRequestedTool())
	m.Text, m.Calls = splitIntoChunks(r.Text), r.Calls
	if req.isGeneration55() || req.Thinking.Type == "enabled" {
		m.Signature = req.computeSignature(len(req.Messages))
	}
	if !req.Stream {
		return encodedResponse{contentType: "application/json", end: m.FormatBody()}
	}
	events, end := m.FormatEvents()
	return encodedResponse{contentType: "text/event-stream", chunks: events, end: end}
}

// An AnthropicResponse is a successful Messages API response.
type AnthropicResponse struct {
	Model     string
	Signature string // if not empty, the response has a thinking block with this signature
	Text      []string
	Calls     []llms.ToolCall
	Finish    llms.FinishReason // empty for a stream that ends without a stop reason
	Usage     llms.Usage
}

// An anthropicBlock is a content block in its complete form and as a start event
// with deltas.
type anthropicBlock struct {
	completeBlock, startBlock jsonObject
	deltas                    []jsonObject
}

func (m AnthropicResponse) buildBlocks() []anthropicBlock {
	var blocks []anthropicBlock
	if m.Signature != "" {
		blocks = append(blocks, anthropicBlock{
			jsonObject{"type": "thinking", "thinking": "Let me see.", "signature": m.Signature},
			jsonObject{"type": "thinking", "thinking": "", "signature": ""},
			[]jsonObject{{"type": "thinking_delta", "thinking": "Let me "}, {"type": "thinking_delta", "thinking": "see."}, {"type": "signature_delta", "signature": m.Signature}},
		})
	}
	if len(m.Text) > 0 {
		b, fullText := anthropicBlock{startBlock: jsonObject{"type": "text", "text": ""}}, ""
		for _, text := range m.Text {
			b.deltas, fullText = append(b.deltas, jsonObject{"type": "text_delta", "text": text}), fullText+text
		}
		b.completeBlock = jsonObject{"type": "text", "text": fullText}
		blocks = append(blocks, b)
	}
	for _, c := range m.Calls {
		b := anthropicBlock{
			completeBlock: jsonObject{"type": "tool_use", "id": c.ID, "name": c.Name, "input": json.RawMessage(c.Arguments)},
			startBlock:    jsonObject{"type": "tool_use", "id": c.ID, "name": c.Name, "input": jsonObject{}},
		}
		for _, text := range splitIntoChunks(c.Arguments) {
			if c.Arguments == "{}" {
				text = ""
			}
			b.deltas = append(b.deltas, jsonObject{"type": "input_json_delta", "partial_json": text})
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func (m AnthropicResponse) getStopReason() any {
	if m.Finish == llms.FinishStop && len(m.Calls) > 0 {
		return "tool_use"
	}
	return nullIfEmpty(map[llms.FinishReason]string{
		llms.FinishStop: "end_turn", llms.FinishToolCalls: "tool_use", llms.FinishLength: "max_tokens", llms.FinishRefused: "refusal",
	}[m.Finish])
}

func (m AnthropicResponse) buildMessage(content []jsonObject, stopReason any, usage jsonObject) jsonObject {
	cacheWriteTokens := min(3, m.Usage.Input)
	usage["input_tokens"], usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"] = m.Usage.Input-m.Usage.Cached-cacheWriteTokens, cacheWriteTokens, m.Usage.Cached
	return jsonObject{"type": "message", "id": "msg_1", "role": "assistant", "model": m.Model, "content": content, "stop_reason": stopReason, "usage": usage}
}

func (m AnthropicResponse) buildOutputUsage() jsonObject {
	return jsonObject{"output_tokens": m.Usage.Output, "output_tokens_details": jsonObject{"thinking_tokens": m.Usage.Reasoning}}
}

// FormatBody returns m as one JSON body.
func (m AnthropicResponse) FormatBody() string {
	content := []jsonObject{}
	for _, b := range m.buildBlocks() {
		content = append(content, b.completeBlock)
	}
	return mustMarshal(m.buildMessage(content, m.getStopReason(), m.buildOutputUsage()))
}

// FormatEvents returns m as server-sent events: the content events, and the
// closing events in end.
func (m AnthropicResponse) FormatEvents() (events []string, end string) {
	events = []string{formatTypedEvent("message_start", jsonObject{"message": m.buildMessage([]jsonObject{}, nil, jsonObject{"output_tokens": 1})}), formatTypedEvent("ping", jsonObject{})}
	for i, b := range m.buildBlocks() {
		events = append(events, formatTypedEvent("content_block_start", jsonObject{"index": i, "content_block": b.startBlock}))
		for _, delta := range b.deltas {
			events = append(events, formatTypedEvent("content_block_delta", jsonObject{"index": i, "delta": delta}))
		}
		events = append(events, formatTypedEvent("content_block_stop", jsonObject{"index": i}))
	}
	return events, formatTypedEvent("message_delta", jsonObject{"delta": jsonObject{"stop_reason": m.getStopReason()}, "usage": m.buildOutputUsage()}) + formatTypedEvent("message_stop", jsonObject{})
}
