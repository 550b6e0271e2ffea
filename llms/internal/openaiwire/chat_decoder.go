package openaiwire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// chatDecoder implements [apiclient.Decoder] for Chat Completions.
type chatDecoder struct {
	baseDecoder
	chunk chatChunk // decode target, reused to avoid an allocation per chunk

	hasResult      bool   // true once a choice has a message, a delta or a finish reason other than "stop"
	lastEmptyChunk []byte // the last chunk decoded while hasResult was false

	hasDeltaContent, hasMessageContent bool // true once a choice has content in "delta" or "message", respectively

	refusal strings.Builder

	// Servers send reasoning text in "reasoning", in "reasoning_content", or duplicated in both fields.
	reasoning, reasoningContent strings.Builder

	finishReason string
	model        string
	usage        llms.Usage
}

func (d *chatDecoder) DecodeChunk(data []byte, streamed bool) (info apiclient.ChunkInfo, err error) {
	chunk := &d.chunk
	if err := apiclient.UnmarshalChunk(data, chunk); err != nil {
		return info, err
	}
	if err := checkErrorField(chunk.Error); err != nil {
		return info, err
	}
	if d.model = cmp.Or(chunk.Model, d.model); chunk.Usage != nil {
		d.usage = convertChatUsage(chunk.Usage)
	}
	if len(chunk.Choices) > 0 {
		choice := &chunk.Choices[0]
		if err := checkErrorField(choice.Error); err != nil {
			return info, err
		}
		delta, ok := d.selectDelta(choice.Delta, choice.Message, streamed)
		if !ok {
			return info, apiclient.NewMalformedResponseError("content follows a complete message", data)
		}
		finishReason := choice.FinishReason
		info.HasContent, info.HasFinishReason = delta.hasContent(), finishReason != "" && finishReason != "null"
		d.hasResult = d.hasResult || choice.Delta != nil || choice.Message != nil || (info.HasFinishReason && finishReason != "stop")
		if info.HasFinishReason && (d.finishReason == "" || finishReason != "stop") { // a final "stop" must not overwrite "length"
			d.finishReason = finishReason
		}
		if err := d.addDelta(delta); err != nil {
			return info, err
		}
	}
	if !d.hasResult {
		d.lastEmptyChunk = bytes.Clone(data)
	}
	info.HasFinalUsage = chunk.Usage != nil && !info.HasContent
	return info, nil
}

// selectDelta returns delta or message, whichever holds a choice's new content. A gateway may send a
// complete message as an event, or the accumulated message with each delta, so a delta with content
// takes precedence if streamed is true. ok is false if content follows a complete message.
func (d *chatDecoder) selectDelta(delta, message *chatDelta, streamed bool) (_ *chatDelta, ok bool) {
	deltaHasContent := delta != nil && delta.hasContent()
	switch {
	case message == nil || d.hasDeltaContent || (deltaHasContent && streamed) || (delta != nil && !message.hasContent()):
		d.hasDeltaContent = d.hasDeltaContent || deltaHasContent
		return cmp.Or(delta, new(chatDelta)), !deltaHasContent || !d.hasMessageContent
	case d.hasMessageContent:
		return message, !message.hasContent()
	}
	for i := range message.ToolCalls {
		message.ToolCalls[i].Index = &i
	}
	d.hasMessageContent = message.hasContent()
	return message, true
}

func (d *chatDecoder) addDelta(delta *chatDelta) error {
	reasoning, _ := delta.Reasoning.(string)
	d.reasoning.WriteString(reasoning)
	d.reasoningContent.WriteString(delta.ReasoningContent)
	d.refusal.WriteString(delta.Refusal + delta.Content.refusal)
	if text := delta.Content.text; text != "" {
		if err := d.appendText(text); err != nil {
			return err
		}
	}
	if delta.FunctionCall != (functionDelta{}) && len(delta.ToolCalls) == 0 {
		return d.addCallDelta(callDelta{Function: delta.FunctionCall})
	}
	for _, call := range delta.ToolCalls {
		if err := d.addCallDelta(call); err != nil {
			return err
		}
	}
	return nil
}

func (d *chatDecoder) addCallDelta(delta callDelta) error {
	index := d.findCall(delta)
	if index < 0 {
		index, d.calls = len(d.calls), append(d.calls, &callBuffer{index: delta.Index})
	}
	call := d.calls[index]
	call.id, call.name = cmp.Or(call.id, delta.ID), cmp.Or(call.name, delta.Function.Name)
	return d.appendArguments(index, string(delta.Function.Arguments))
}

// findCall returns the index in d.calls of the call to which delta appends arguments, or -1
// if delta starts a new call. delta.Index alone does not identify the call: some servers
// omit it, and some send 0 for every call.
func (d *chatDecoder) findCall(delta callDelta) int {
	hasName, latestIndex := delta.Function.Name != "", -1
	for i, call := range slices.Backward(d.calls) {
		if delta.Index != nil && (call.index == nil || *call.index != *delta.Index) {
			continue
		}
		if delta.ID != "" && delta.ID == call.id {
			return i
		}
		latestIndex = max(latestIndex, i)
	}
	if latestIndex >= 0 && hasName && d.calls[latestIndex].name != "" && (delta.ID != "" || delta.Index == nil || startsNewCall(delta, d.calls[latestIndex])) {
		return -1
	}
	return latestIndex
}

// startsNewCall reports whether delta, which has a function name but no ID, starts a new call: the name
// differs from previousCall.name, or delta opens a JSON object after previousCall's complete arguments.
func startsNewCall(delta callDelta, previousCall *callBuffer) bool {
	opensObject := strings.HasPrefix(string(delta.Function.Arguments), "{")
	return delta.Function.Name != previousCall.name || (opensObject && json.Valid([]byte(previousCall.arguments.String())))
}

// DecodeError classifies an error by status, header and body. For tool_use_failed, Groq's code for an invalid tool
// call, it uses the rejected output as the response, so that a parser can repair the output or trigger a retry.
func (d *chatDecoder) DecodeError(status int, header http.Header, body []byte) error {
	wireErr := parseError(body)
	if !wireErr.hasCode("tool_use_failed") || wireErr.failedGeneration == "" || len(d.calls) > 0 {
		return wireErr.toAPIError(status, header, d.req)
	}
	var call struct {
		Name      string
		Arguments json.RawMessage
	}
	var delta chatDelta
	switch err := json.Unmarshal([]byte(wireErr.failedGeneration), &call); {
	case err == nil && call.Name != "" && call.Arguments != nil && d.req.ToolChoice.Mode != llms.ToolNone:
		delta.FunctionCall = functionDelta{call.Name, argumentText(call.Arguments)}
		_ = json.Unmarshal(call.Arguments, (*string)(&delta.FunctionCall.Arguments)) // unquotes call.Arguments if it is a JSON string; otherwise has no effect
	case d.req.ToolChoice.Mode != llms.ToolRequired:
		return wireErr.toAPIError(status, header, d.req) // a malformed call must not be returned as text
	case d.text.Len() == 0:
		delta.Content.text = wireErr.failedGeneration
	}
	d.finishReason, d.hasResult = "tool_use_failed", true
	return d.addDelta(&delta)
}

func (d *chatDecoder) BuildResponse(terminated bool) (*llms.Response, error) {
	if !d.hasResult && (terminated || d.finishReason != "") {
		return nil, apiclient.NewEmptyResponseError("choices with a message", d.lastEmptyChunk)
	}
	finishReason, err := d.convertFinishReason()
	if err != nil {
		return nil, err
	}
	resp := &llms.Response{
		Message:   llms.Message{Role: llms.RoleAssistant},
		Reasoning: cmp.Or(d.reasoningContent.String(), d.reasoning.String()),
		Finish:    finishReason,
		RawFinish: d.finishReason,
		Usage:     d.usage,
		Model:     d.model,
	}
	if text := d.text.String() + d.refusal.String(); text != "" {
		resp.Message.Parts = append(resp.Message.Parts, llms.Part{Text: text})
	}
	d.appendCallParts(&resp.Message)
	if len(d.calls) > 0 && d.reasoningContent.Len() > 0 {
		resp.Message.Payload = d.endpoint.encodePayload(payload{Reasoning: resp.Reasoning})
	}
	return resp, nil
}

// convertFinishReason converts d.finishReason. It returns an error if d.finishReason indicates a server failure,
// if d.calls is non-empty with ToolNone, or if d.finishReason is "tool_calls" and the response contains no call.
func (d *chatDecoder) convertFinishReason() (llms.FinishReason, error) {
	finishReason := llms.FinishReason(d.finishReason)
	switch d.finishReason {
	case "stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "function_call", "tool_use_failed":
		finishReason = llms.FinishStop
	case "length", "max_tokens", "model_length":
		finishReason = llms.FinishLength
	case "content_filter":
		finishReason = llms.FinishRefused
	case "error", "abort", "insufficient_system_resource":
		return "", apiclient.NewAbortedError(d.finishReason)
	}
	switch mode := d.req.ToolChoice.Mode; {
	case d.refusal.Len() > 0:
		return llms.FinishRefused, nil
	case finishReason != llms.FinishStop:
	case len(d.calls) > 0 && mode == llms.ToolNone:
		return "", &llms.APIError{Kind: llms.ErrUnsupported, Message: `the server ignored tool_choice "none" and called ` + d.calls[0].name + ": omit Request.Tools"}
	case len(d.calls) > 0:
		return llms.FinishToolCalls, nil
	case d.finishReason == "tool_calls" && (d.text.Len() == 0 || mode != llms.ToolRequired):
		// The tool call is missing: d.text can contain the call only if mode is ToolRequired.
		return "", apiclient.NewMissingToolCallsError()
	}
	return finishReason, nil
}
