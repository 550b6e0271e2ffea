package openaiwire

import (
	"encoding/json"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

const (
	itemTypeMessage   = "message"
	itemTypeCall      = "function_call"
	itemTypeReasoning = "reasoning"

	// phaseCommentary marks a message in which the model describes its next action.
	// The decoder stores such text in Response.Reasoning, separately from the output text.
	phaseCommentary = "commentary"
)

// responsesDecoder implements [apiclient.Decoder] for the Responses API.
type responsesDecoder struct {
	baseDecoder
	event responsesEvent // decode target, reused to avoid an allocation per chunk
	resp  *llms.Response // nil until the final event or a non-streaming body is decoded

	commentaryIndexes []int // the output indexes of commentary messages
	completedItems    []json.RawMessage

	hasTypedEvent, hasUntypedEvent bool
}

// An outputItem is one element of a response's output array.
type outputItem struct {
	Type, ID, Phase, Status string
	CallID                  string `json:"call_id"`
	Name, Arguments         string
	Content, Summary        []struct{ Type, Text, Refusal string }
	EncryptedContent        string `json:"encrypted_content"`

	rawJSON json.RawMessage
}

func parseOutputItem(rawItem json.RawMessage) (outputItem, error) {
	item := outputItem{rawJSON: rawItem}
	err := json.Unmarshal(rawItem, &item)
	// Ignore err for other item types: hosted tool items reuse the JSON keys with different value types.
	if err != nil && slices.Contains([]string{"", itemTypeMessage, itemTypeCall, itemTypeReasoning}, item.Type) {
		return item, apiclient.NewMalformedResponseError(err.Error(), rawItem)
	}
	return item, nil
}

func (item *outputItem) isOutputMessage() bool {
	return item.Type == itemTypeMessage && item.Phase != phaseCommentary
}

func (item *outputItem) joinContent() (text string, isRefused bool) {
	for _, part := range item.Content {
		text, isRefused = text+part.Text+part.Refusal, isRefused || part.Type == "refusal"
	}
	return text, isRefused
}

// A responsesBody is a non-streaming body, or the response in a stream's final event.
type responsesBody struct {
	Error             jsontext.Value                 `json:"error"`
	Model             string                         `json:"model"`
	Status            sdk.ResponseStatus             `json:"status"`
	IncompleteDetails *sdk.ResponseIncompleteDetails `json:"incomplete_details"`
	Output            []json.RawMessage              `json:"output"`
	Usage             *sdk.ResponseUsage             `json:"usage"`
}

func (d *responsesDecoder) DecodeChunk(data []byte, streamed bool) (info apiclient.ChunkInfo, err error) {
	if streamed {
		info.IsTerminator, err = d.decodeEvent(data)
		return info, err
	}
	var body responsesBody
	if err := apiclient.UnmarshalChunk(data, &body); err != nil {
		return info, err
	}
	return info, d.setResponse(&body)
}

func (d *responsesDecoder) DecodeError(status int, header http.Header, body []byte) error {
	return parseError(body).toAPIError(status, header, d.req)
}

func newWrongAPIError() error {
	return &llms.APIError{Status: http.StatusOK, Message: "the response is not from the Responses API: check the base URL, or use WithResponses(false)"}
}

// setResponse converts body to d.resp, and emits any content that no event contained.
func (d *responsesDecoder) setResponse(body *responsesBody) (err error) {
	if err := checkErrorField(body.Error); err != nil {
		return err
	}
	items := make([]outputItem, len(body.Output))
	for i, rawItem := range body.Output {
		if items[i], err = parseOutputItem(rawItem); err != nil {
			return err
		}
	}
	resp := convertOutputItems(items)
	resp.Model, resp.Usage, resp.RawFinish = body.Model, convertResponsesUsage(body.Usage), string(body.Status)
	if details := body.IncompleteDetails; details != nil && details.Reason != "" {
		resp.RawFinish = details.Reason
	}
	switch {
	case resp.Finish == llms.FinishRefused || resp.RawFinish == "content_filter":
		resp.Finish = llms.FinishRefused
	case resp.RawFinish == "max_output_tokens" || resp.RawFinish == "max_tokens":
		resp.Finish = llms.FinishLength
	case body.Status == sdk.ResponseStatusIncomplete:
		return &llms.APIError{Kind: llms.ErrTruncated, Code: resp.RawFinish, Message: "the response is incomplete"}
	case body.Status == sdk.ResponseStatusFailed || body.Status == sdk.ResponseStatusCancelled:
		return apiclient.NewAbortedError(resp.RawFinish)
	case body.Status == "" && len(items) == 0:
		return newWrongAPIError()
	case body.Status != sdk.ResponseStatusCompleted:
		resp.Finish = llms.FinishReason(body.Status)
	case !d.endpoint.Traits.IsOpenAI && d.req.Settings.MaxTokens > 0 && resp.Usage.Output >= d.req.Settings.MaxTokens:
		resp.Finish = llms.FinishLength // llama.cpp reports a truncated response as completed
	case len(items) == 0:
		return apiclient.NewEmptyResponseError("output", nil)
	}
	if payloadItems := selectPayloadItems(items); payloadItems != nil {
		resp.Message.Payload = d.endpoint.encodePayload(payload{Items: payloadItems})
	}
	if d.resp = resp; d.emit == nil || resp.Finish == llms.FinishRefused {
		return nil
	}
	return d.emitRemainder(resp.Message)
}

// convertOutputItems returns the response for items, with the finish reason derived from items.
func convertOutputItems(items []outputItem) *llms.Response {
	resp := &llms.Response{Message: llms.Message{Role: llms.RoleAssistant}, Finish: llms.FinishStop}
	var reasoning []string
	var isTruncated, isRefused bool
	for _, item := range items {
		text, hasRefusal := item.joinContent()
		switch isRefused = isRefused || hasRefusal; {
		case item.Type == itemTypeCall:
			resp.Finish, isTruncated = llms.FinishToolCalls, isTruncated || item.Status == "incomplete"
			resp.Message.Parts = append(resp.Message.Parts, llms.Part{ToolCall: &llms.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments}})
		case item.isOutputMessage():
			if isTruncated = isTruncated || item.Status == "incomplete"; text != "" {
				resp.Message.Parts = append(resp.Message.Parts, llms.Part{Text: text})
			}
		case text != "":
			reasoning = append(reasoning, text)
		default:
			for _, summary := range item.Summary {
				reasoning = append(reasoning, summary.Text)
			}
		}
	}
	resp.Reasoning = strings.Join(reasoning, "\n\n")
	if isRefused {
		resp.Finish = llms.FinishRefused
	} else if isTruncated {
		resp.Finish = llms.FinishLength
	}
	return resp
}

// selectPayloadItems returns the elements of items to store in a payload. It returns nil if
// items has only output messages and calls, or if a reasoning item has no EncryptedContent.
func selectPayloadItems(items []outputItem) (payloadItems []json.RawMessage) {
	for len(items) > 0 && items[len(items)-1].Type == itemTypeReasoning {
		items = items[:len(items)-1] // the API rejects reasoning without a following item
	}
	hasOpaqueItem := false
	for _, item := range items {
		switch {
		case item.Type == itemTypeReasoning && item.EncryptedContent == "":
			return nil // item.ID cannot be resent, because server-side storage is disabled
		case item.Type == itemTypeCall || item.isOutputMessage():
			text, _ := item.joinContent()
			rawItem, _ := json.Marshal(itemPlaceholder{Type: item.Type, ID: item.ID, CallID: item.CallID, Phase: item.Phase, TextLength: len(text)})
			payloadItems = append(payloadItems, rawItem)
		default:
			payloadItems, hasOpaqueItem = append(payloadItems, item.rawJSON), true
		}
	}
	if !hasOpaqueItem {
		return nil
	}
	return payloadItems
}

func (d *responsesDecoder) BuildResponse(bool) (*llms.Response, error) {
	switch {
	case d.resp != nil:
		return d.resp, nil
	case d.hasUntypedEvent && !d.hasTypedEvent:
		return nil, newWrongAPIError()
	}
	partialResponse := &llms.Response{Message: llms.Assistant(d.text.String())} // the stream has no final event
	d.appendCallParts(&partialResponse.Message)
	return partialResponse, nil
}

func convertResponsesUsage(sdkUsage *sdk.ResponseUsage) llms.Usage {
	if sdkUsage == nil {
		return llms.Usage{}
	}
	usage := llms.Usage{Input: sdkUsage.InputTokens, Output: sdkUsage.OutputTokens}
	if details := sdkUsage.InputTokensDetails; details != nil {
		usage.Cached = details.CachedTokens
	}
	if details := sdkUsage.OutputTokensDetails; details != nil {
		usage.Reasoning = details.ReasoningTokens
	}
	return usage
}

// A responsesEvent is one event of a stream. The final event repeats the content of all earlier events.
type responsesEvent struct {
	Error    jsontext.Value              `json:"error"`
	Type     sdk.ResponseStreamEventType `json:"type"`
	Index    int                         `json:"output_index"`
	Delta    string                      `json:"delta"`
	Item     json.RawMessage             `json:"item"`
	Response responsesBody               `json:"response"`
}

func (d *responsesDecoder) decodeEvent(data []byte) (isFinal bool, err error) {
	event := &d.event
	if err := apiclient.UnmarshalChunk(data, event); err != nil {
		return false, err
	}
	if event.Type == "error" {
		event.Error = data // the error fields are at the top level or under "error"
	}
	if err := checkErrorField(event.Error); err != nil {
		return false, err
	}
	d.hasTypedEvent, d.hasUntypedEvent = d.hasTypedEvent || event.Type != "", d.hasUntypedEvent || event.Type == ""
	switch event.Type {
	case sdk.ResponseStreamEventOutputTextDelta:
		if !slices.Contains(d.commentaryIndexes, event.Index) {
			return false, d.appendText(event.Delta)
		}
	case sdk.ResponseStreamEventFunctionArgumentsDelta:
		if callIndex := slices.IndexFunc(d.calls, func(call *callBuffer) bool { return *call.index == event.Index }); callIndex >= 0 {
			return false, d.appendArguments(callIndex, event.Delta)
		}
	case sdk.ResponseStreamEventOutputItemAdded:
		switch item, err := parseOutputItem(event.Item); {
		case err != nil:
			return false, err
		case item.Phase == phaseCommentary:
			d.commentaryIndexes = append(d.commentaryIndexes, event.Index)
		case item.Type == itemTypeCall:
			d.calls = append(d.calls, &callBuffer{index: new(event.Index), id: item.CallID, name: item.Name})
			return false, d.appendArguments(len(d.calls)-1, item.Arguments)
		}
	case sdk.ResponseStreamEventOutputItemDone:
		d.completedItems = append(d.completedItems, event.Item)
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		if len(event.Response.Output) == 0 { // some gateways omit the output from the final event
			event.Response.Output = d.completedItems
		}
		return true, d.setResponse(&event.Response)
	}
	return false, nil
}

// emitRemainder emits the text and tool call arguments of message that no stream event contained.
func (d *responsesDecoder) emitRemainder(message llms.Message) error {
	if remainder, ok := strings.CutPrefix(message.Text(), d.text.String()); ok && remainder != "" {
		if err := d.appendText(remainder); err != nil {
			return err
		}
	}
	for i, call := range message.ToolCalls() {
		if i == len(d.calls) {
			d.calls = append(d.calls, &callBuffer{id: call.ID, name: call.Name})
		}
		if remainder, ok := strings.CutPrefix(call.Arguments, d.calls[i].arguments.String()); ok {
			if err := d.appendArguments(i, remainder); err != nil {
				return err
			}
		}
	}
	return nil
}
