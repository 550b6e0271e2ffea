package openaiwire

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/messages"
)

// generateResponses sends req once to endpoint's Responses API, and streams to emit if emit is non-nil. Server-side
// storage is disabled, so the API returns encrypted reasoning, which the decoder stores in Message.Payload.
func generateResponses(ctx context.Context, endpoint *Endpoint, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	settings := req.Settings
	if settings.Seed != nil || len(settings.Stop) > 0 {
		return nil, fmt.Errorf("%w: the Responses API accepts no seed and no stop sequences: use WithResponses(false)", llms.ErrUnsupported)
	}
	effort, err := endpoint.resolveEffort(settings)
	if err != nil {
		return nil, err
	}
	sdkRequest := sdk.CreateResponseRequest{Store: new(false), MaxOutputTokens: settings.MaxTokens}
	if effort != "" {
		sdkRequest.Reasoning = &sdk.ResponseReasoning{Effort: string(effort)}
	}
	if endpoint.Traits.IsReasoningModel || effort != "" { // non-reasoning models reject this Include value
		sdkRequest.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
	}
	if format := req.Format; format != nil {
		sdkRequest.Text = &sdk.ResponseTextConfig{Format: &sdk.ResponseTextFormat{
			Type: "json_schema", Name: cmp.Or(format.Name, defaultFormatName), Description: format.Description, Schema: format.Schema, Strict: format.Strict,
		}}
	}
	for _, tool := range req.Tools {
		sdkTool := sdk.NewResponseFunctionTool(sdk.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: messages.GetParameters(tool)})
		sdkTool.Parameters["strict"] = tool.Strict // if "strict" is omitted, the API enables strict mode for compatible schemas
		sdkRequest.Tools = append(sdkRequest.Tools, sdkTool)
	}
	switch choice := req.ToolChoice; {
	case choice.Name != "":
		sdkRequest.ToolChoice = map[string]string{"type": "function", "name": choice.Name}
	case choice.Mode != "" && len(req.Tools) > 0:
		sdkRequest.ToolChoice = choice.Mode
	}
	if sdkRequest.Input, err = convertHistory(req.Messages, newResultItem, endpoint.appendInputItems); err != nil {
		return nil, err
	}

	decoder := &responsesDecoder{endpoint: endpoint, req: req, emit: emit}
	return endpoint.send(ctx, endpoint.buildOverrides(req), decoder, func(client *sdk.Client) (err error) {
		if emit == nil {
			_, err = client.CreateResponse(ctx, sdkRequest)
		} else {
			_, err = client.CreateResponseStream(ctx, sdkRequest)
		}
		return err
	})
}

func newResultItem(callID, content string) any {
	return sdk.ResponseFunctionCallOutput{Type: "function_call_output", CallID: callID, Output: content}
}

func (e *Endpoint) appendInputItems(items []any, message llms.Message, calls []llms.ToolCall) ([]any, error) {
	role, text := string(message.Role), message.Text()
	switch hasFiles, err := validateFiles(message); {
	case err != nil:
		return nil, err
	case hasFiles:
		return append(items, sdk.ResponseInputMessage{Role: role, Content: convertInputParts(message.Parts)}), nil
	case message.Role != llms.RoleAssistant:
		return append(items, sdk.ResponseInputMessage{Role: role, Content: text}), nil
	}
	if restoredItems := restoreItems(text, calls, e.decodePayload(message).Items); restoredItems != nil {
		return append(items, restoredItems...), nil
	}
	if text != "" || len(calls) == 0 {
		items = append(items, sdk.ResponseInputMessage{Type: itemTypeMessage, Role: role, Content: text}) // llama.cpp requires Type
	}
	for _, call := range calls {
		items = append(items, newCallItem("", call))
	}
	return items, nil
}

func convertInputParts(parts []llms.Part) (content []any) {
	for _, part := range parts {
		switch file := part.File; {
		case file == nil && part.Text == "":
		case file == nil:
			content = append(content, sdk.ResponseInputText{Type: "input_text", Text: part.Text})
		case strings.HasPrefix(file.MIMEType, "image/"):
			content = append(content, sdk.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: formatFileURL(file)})
		case file.URL != "":
			content = append(content, sdk.ResponseInputFile{Type: "input_file", FileURL: file.URL})
		default:
			content = append(content, sdk.ResponseInputFile{Type: "input_file", Filename: getFileName(file), FileData: formatFileURL(file)})
		}
	}
	return content
}

// An itemPlaceholder is the payload entry for an output item whose content is in Message.Parts. The
// entry omits the content, so that an edited or redacted history retains no copy of the original.
type itemPlaceholder struct {
	Type       string `json:"type"`
	ID         string `json:"id,omitempty"`
	CallID     string `json:"call_id,omitempty"`
	Phase      string `json:"phase,omitempty"`
	TextLength int    `json:"bytes,omitempty"` // length of the item's text in bytes
}

// restoreItems rebuilds the original output items from payloadItems, text and calls. It returns nil if text or calls do
// not match payloadItems, because the API rejects a reasoning item without the item that originally followed it.
func restoreItems(text string, calls []llms.ToolCall, payloadItems []json.RawMessage) (items []any) {
	for _, rawItem := range payloadItems {
		var placeholder itemPlaceholder
		if json.Unmarshal(rawItem, &placeholder) != nil {
			return nil
		}
		switch {
		case placeholder.Type == itemTypeCall:
			if len(calls) == 0 || calls[0].ID != placeholder.CallID {
				return nil
			}
			items, calls = append(items, newCallItem(placeholder.ID, calls[0])), calls[1:]
		case placeholder.Type == itemTypeMessage && placeholder.Phase != phaseCommentary:
			if placeholder.TextLength < 0 || placeholder.TextLength > len(text) {
				return nil
			}
			items, text = append(items, newMessageItem(placeholder, text[:placeholder.TextLength])), text[placeholder.TextLength:]
		default:
			items = append(items, rawItem)
		}
	}
	if text != "" || len(calls) > 0 {
		return nil
	}
	return items
}

func newCallItem(id string, call llms.ToolCall) sdk.ResponseOutputItem {
	return sdk.ResponseOutputItem{Type: itemTypeCall, ID: id, CallID: call.ID, Name: call.Name, Arguments: call.Arguments}
}

// newMessageItem returns a message item with text and with the ID and Phase of placeholder. The item
// is a map, because the SDK's type omits empty text and annotations, which the API requires.
func newMessageItem(placeholder itemPlaceholder, text string) map[string]any {
	item := map[string]any{
		"type": itemTypeMessage, "id": placeholder.ID, "role": llms.RoleAssistant, "status": "completed",
		"content": []any{map[string]any{"type": "output_text", "text": text, "annotations": []any{}}},
	}
	if placeholder.Phase != "" {
		item["phase"] = placeholder.Phase
	}
	return item
}
