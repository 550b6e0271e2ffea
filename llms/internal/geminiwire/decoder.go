package geminiwire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// decoder implements [apiclient.Decoder] for generateContent and streamGenerateContent.
type decoder struct {
	req   *llms.Request
	emit  apiclient.EmitFunc
	chunk responseChunk // decode target, reused to avoid an allocation per chunk

	parts            []*partBuffer
	callCount        int
	pendingSignature string // signature of a thought or empty part, assigned to the next element of parts
	reasoning        strings.Builder

	finishReason, finishMessage, blockReason string
	model                                    string
	usage                                    usageMetadata

	hasResult      bool   // true once a chunk contains a candidate or a block reason
	lastEmptyChunk []byte // the last chunk decoded while hasResult was false
}

// A partBuffer holds one tool call, or consecutive text parts up to the first thought signature.
type partBuffer struct {
	text      strings.Builder
	call      *llms.ToolCall
	signature string
}

func (d *decoder) DecodeChunk(data []byte, _ bool) (info apiclient.ChunkInfo, err error) {
	chunk := &d.chunk
	if err := apiclient.UnmarshalChunk(data, chunk); err != nil {
		return info, err
	}
	if chunk.Error != nil {
		return info, apiclient.NewInBandError(data)
	}
	d.model = cmp.Or(chunk.ModelVersion, d.model)
	d.usage = cmp.Or(chunk.UsageMetadata, d.usage)
	d.blockReason = cmp.Or(d.blockReason, getEnumName(chunk.PromptFeedback.BlockReason, blockReasonNames))
	if d.hasResult = d.hasResult || len(chunk.Candidates) > 0 || d.blockReason != ""; !d.hasResult {
		d.lastEmptyChunk = bytes.Clone(data)
	}
	var finishReason string
	for _, candidate := range chunk.Candidates {
		if len(chunk.Candidates) > 1 || candidate.Index > 0 {
			return info, fmt.Errorf("%w: the response has several candidates, expected one", llms.ErrUnsupported)
		}
		finishReason = getEnumName(candidate.FinishReason, finishReasonNames)
		if d.finishReason == "" || d.finishReason == "STOP" { // a final STOP must not overwrite another finish reason
			d.finishReason, d.finishMessage = cmp.Or(finishReason, d.finishReason), candidate.FinishMessage
		}
		for _, part := range candidate.Content.Parts {
			info.HasContent = info.HasContent || (!part.Thought && (part.Text != "" || part.FunctionCall != nil))
			if err := d.addPart(part); err != nil {
				return info, err
			}
		}
	}
	info.HasFinishReason = finishReason != "" || d.blockReason != ""
	info.HasFinalUsage = info.HasFinishReason // the chunk with the finish reason also contains the final usage
	return info, nil
}

func (d *decoder) addPart(part chunkPart) error {
	switch call, unsignedText := part.FunctionCall, d.getUnsignedText(); {
	case part.Thought:
		d.reasoning.WriteString(part.Text)
	case call != nil:
		var compactArgs bytes.Buffer
		if string(call.Args) != "null" {
			_ = json.Compact(&compactArgs, call.Args) // fails only if call.Args is empty
		}
		arguments := cmp.Or(compactArgs.String(), "{}")
		d.parts = append(d.parts, &partBuffer{call: &llms.ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments}})
		d.signLastPart(part.ThoughtSignature)
		d.callCount++
		return d.emit.Emit(llms.Delta{Call: d.callCount, Name: call.Name, Text: arguments})
	case part.InlineData != nil:
		return fmt.Errorf("%w: the response has a file of type %s, expected text or tool calls", llms.ErrUnsupported, part.InlineData.MIMEType)
	case part.Text != "":
		if unsignedText == nil {
			unsignedText = new(partBuffer)
			d.parts = append(d.parts, unsignedText)
		}
		unsignedText.text.WriteString(part.Text)
		d.signLastPart(part.ThoughtSignature)
		return d.emit.Emit(llms.Delta{Text: part.Text})
	case unsignedText != nil: // in a stream, the signature of unsignedText is in a final empty part
		unsignedText.signature = part.ThoughtSignature
		return nil
	}
	d.pendingSignature = cmp.Or(part.ThoughtSignature, d.pendingSignature)
	return nil
}

// getUnsignedText returns the last element of d.parts if that is text without a signature, or else nil.
func (d *decoder) getUnsignedText() *partBuffer {
	if n := len(d.parts); n > 0 && d.parts[n-1].call == nil && d.parts[n-1].signature == "" {
		return d.parts[n-1]
	}
	return nil
}

func (d *decoder) signLastPart(signature string) {
	d.parts[len(d.parts)-1].signature, d.pendingSignature = cmp.Or(signature, d.pendingSignature), ""
}

func (d *decoder) BuildResponse(terminated bool) (*llms.Response, error) {
	if !d.hasResult && (terminated || d.lastEmptyChunk != nil) {
		return nil, apiclient.NewEmptyResponseError("candidates", d.lastEmptyChunk)
	}
	resp := &llms.Response{Reasoning: d.reasoning.String(), RawFinish: d.finishReason, Usage: d.usage.toUsage(), Model: d.model}
	var signatures Signatures
	for _, part := range d.parts {
		resp.Message.Parts = append(resp.Message.Parts, llms.Part{Text: part.text.String(), ToolCall: part.call})
		if part.call != nil {
			signatures.Calls = append(signatures.Calls, part.signature)
		} else {
			signatures.Texts = append(signatures.Texts, part.signature)
		}
	}
	if slices.ContainsFunc(d.parts, func(part *partBuffer) bool { return part.signature != "" }) {
		data, _ := json.Marshal(signatures) // marshaling strings cannot fail
		resp.Message.Payload = &llms.Payload{Provider: PayloadProvider, Data: data}
	}
	if d.blockReason != "" {
		resp.Finish, resp.RawFinish = llms.FinishRefused, "prompt blocked: "+d.blockReason
		return resp, nil
	}
	switch d.finishReason {
	case "":
	case "STOP":
		if resp.Finish = llms.FinishStop; d.callCount > 0 {
			resp.Finish = llms.FinishToolCalls
		}
	case "MAX_TOKENS", "CONTINUATION":
		resp.Finish = llms.FinishLength
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR",
		"ESCALATION", "PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		resp.Finish = llms.FinishRefused
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS":
		// The model output is invalid but the request is valid, so a retry may succeed.
		return nil, &llms.APIError{Code: d.finishReason, Message: cmp.Or(d.finishMessage, "the server discarded the model's output"), Retryable: true}
	default:
		return nil, apiclient.NewIncompleteError(d.finishReason, d.finishMessage)
	}
	return resp, nil
}
