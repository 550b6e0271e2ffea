package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// decoder implements [apiclient.Decoder] for the Messages API.
type decoder struct {
	req          *llms.Request
	prefixDigest string // digest of req's prefix, stored in the response's payload
	emit         apiclient.EmitFunc
	event        event // decode target, reused to avoid an allocation per chunk

	blocks    []*blockBuffer
	callCount int

	model, stopReason, stopExplanation string
	usage                              usage

	hasTypedEvent    bool
	lastUntypedEvent []byte // nil once hasTypedEvent is set
}

// A blockBuffer accumulates a content block. The exported fields are decoded from initialJSON.
type blockBuffer struct {
	Type, ID, Name, Text, Thinking, Signature string
	Input                                     json.RawMessage

	initialJSON []byte
	callNumber  int             // 1-based tool call number; 0 unless Type is "tool_use"
	content     strings.Builder // accumulated text, thinking text or tool input JSON
}

func (d *decoder) DecodeChunk(data []byte, streamed bool) (info apiclient.ChunkInfo, err error) {
	e := &d.event
	if err := parseEvent(data, e); err != nil {
		return info, err
	}
	switch {
	case e.Error != nil && (e.Type == "" || !streamed), e.Type == "error":
		return info, apiclient.NewInBandError(data)
	case e.Content != nil && (!streamed || (d.blocks == nil && cmp.Or(e.Type, "message") == "message")):
		d.lastUntypedEvent = nil
		return apiclient.ChunkInfo{IsTerminator: true}, d.addMessage(&e.message)
	case !streamed, e.Type == "" && !d.hasTypedEvent:
		d.lastUntypedEvent = bytes.Clone(data)
		return info, nil
	}
	d.hasTypedEvent, d.lastUntypedEvent = true, nil
	hasStopReason := e.Type == "message_delta" && e.Delta.StopReason != ""
	return apiclient.ChunkInfo{
		HasContent:      e.Type == "content_block_start" || e.Type == "content_block_delta",
		HasFinishReason: hasStopReason,
		HasFinalUsage:   hasStopReason,
		IsTerminator:    e.Type == "message_stop",
	}, d.addEvent(e)
}

func (d *decoder) addMessage(m *message) error {
	d.model, d.stopReason, d.stopExplanation = m.Model, m.StopReason, m.StopDetails.Explanation
	d.usage.updateCounts(m.Usage)
	for _, blockJSON := range m.Content {
		block, err := d.startBlock(blockJSON)
		if err != nil {
			return err
		}
		if err := d.stopBlock(block); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) addEvent(e *event) error {
	switch e.Type {
	case "message_start":
		if d.blocks != nil {
			return newOutOfOrderError(e)
		}
		return d.addMessage(&e.Message)
	case "message_delta":
		d.stopReason = cmp.Or(e.Delta.StopReason, d.stopReason)
		d.stopExplanation = cmp.Or(e.Delta.StopDetails.Explanation, d.stopExplanation)
		d.usage.updateCounts(e.Usage)
	case "content_block_start":
		if e.Index != len(d.blocks) {
			return newOutOfOrderError(e)
		}
		_, err := d.startBlock(e.ContentBlock)
		return err
	case "content_block_delta", "content_block_stop":
		if e.Index < 0 || e.Index >= len(d.blocks) {
			return newOutOfOrderError(e)
		}
		block := d.blocks[e.Index]
		if e.Type == "content_block_stop" {
			return d.stopBlock(block)
		}
		block.Signature += e.Delta.Signature
		return d.appendContent(block, cmp.Or(e.Delta.Text, e.Delta.PartialJSON, e.Delta.Thinking))
	}
	return nil
}

// newOutOfOrderError returns a retryable error for an out-of-order event e, which may indicate lost content.
func newOutOfOrderError(e *event) error {
	return &llms.APIError{Message: fmt.Sprintf("out-of-order event %s for block %d", e.Type, e.Index), Retryable: true}
}

func (d *decoder) startBlock(blockJSON []byte) (*blockBuffer, error) {
	block := &blockBuffer{initialJSON: blockJSON}
	if err := json.Unmarshal(blockJSON, block); err != nil {
		return nil, apiclient.NewMalformedResponseError("invalid content block: "+err.Error(), blockJSON)
	}
	if d.blocks = append(d.blocks, block); block.Type == "tool_use" {
		d.callCount++
		block.callNumber = d.callCount
	}
	return block, d.appendContent(block, cmp.Or(block.Text, block.Thinking))
}

// stopBlock uses block.Input as the arguments of a tool call that had no deltas.
func (d *decoder) stopBlock(block *blockBuffer) error {
	if block.callNumber == 0 || block.content.Len() > 0 {
		return nil
	}
	var input bytes.Buffer
	_ = json.Compact(&input, block.Input) // fails only if block.Input is empty
	return d.appendContent(block, cmp.Or(input.String(), "{}"))
}

func (d *decoder) appendContent(block *blockBuffer, text string) error {
	block.content.WriteString(text)
	if block.callNumber == 0 && (block.Type != "text" || text == "") {
		return nil
	}
	return d.emit.Emit(llms.Delta{Call: block.callNumber, Name: block.Name, Text: text})
}

// encodeForPayload returns the complete JSON of a block that is neither text nor a tool call.
func (b *blockBuffer) encodeForPayload() ([]byte, error) {
	var streamedFields map[string]any
	switch {
	case b.Type == "thinking":
		streamedFields = map[string]any{"thinking": b.content.String(), "signature": b.Signature}
	case b.Input != nil && b.content.Len() > 0: // b is a server-side tool call with streamed input
		streamedFields = map[string]any{"input": json.RawMessage(b.content.String())}
	}
	patch, err := json.Marshal(streamedFields)
	if err != nil {
		return nil, err
	}
	return apiclient.ApplyMergePatch(b.initialJSON, patch)
}

func (d *decoder) BuildResponse(bool) (*llms.Response, error) {
	if d.lastUntypedEvent != nil {
		return nil, apiclient.NewMalformedResponseError("expected a message", d.lastUntypedEvent)
	}
	finishReason, err := d.convertStopReason()
	if err != nil {
		return nil, err
	}
	resp := &llms.Response{Finish: finishReason, RawFinish: d.stopReason, Model: d.model, Usage: d.usage.toUsage()}
	if d.stopExplanation != "" {
		resp.RawFinish += ": " + d.stopExplanation
	}
	var opaqueBlocks []opaqueBlock
	var reasoning []string
	for _, block := range d.blocks {
		parts, text := &resp.Message.Parts, block.content.String()
		if block.Type == "thinking" && text != "" {
			reasoning = append(reasoning, text)
		}
		switch {
		case block.callNumber > 0:
			*parts = append(*parts, llms.Part{ToolCall: &llms.ToolCall{ID: block.ID, Name: block.Name, Arguments: text}})
		case block.Type == "text":
			*parts = append(*parts, llms.Part{Text: text})
		case finishReason == llms.FinishStop || finishReason == llms.FinishToolCalls:
			blockJSON, err := block.encodeForPayload()
			if err != nil {
				return nil, fmt.Errorf("encoding a %s block: %w", block.Type, err)
			}
			opaqueBlocks = append(opaqueBlocks, opaqueBlock{len(*parts), blockJSON})
		}
	}
	resp.Reasoning = strings.Join(reasoning, "\n\n")
	if opaqueBlocks != nil {
		resp.Message.Payload = &llms.Payload{Provider: providerName}
		resp.Message.Payload.Data, err = json.Marshal(payload{d.prefixDigest, opaqueBlocks})
	}
	return resp, err
}

func (d *decoder) convertStopReason() (llms.FinishReason, error) {
	switch d.stopReason {
	case "":
		return "", nil
	case "end_turn", "stop_sequence", "tool_use":
		if d.callCount > 0 {
			return llms.FinishToolCalls, nil
		}
		if d.stopReason == "tool_use" {
			return "", apiclient.NewMissingToolCallsError()
		}
		return llms.FinishStop, nil
	case "max_tokens", "model_context_window_exceeded":
		return llms.FinishLength, nil
	case "refusal":
		return llms.FinishRefused, nil
	}
	return "", apiclient.NewIncompleteError(d.stopReason, "")
}
