package gemini

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/geminiwire"
	"github.com/catena/catena/llms/internal/messages"
)

// dummySignature is the signature that the API accepts on another model's tool call.
const dummySignature = "skip_thought_signature_validator"

// setMessages converts history to r.contents, merging consecutive messages with the same role and
// omitting empty text, which the API rejects. If isLegacy is true, tool call IDs are omitted.
func (r *request) setMessages(history []llms.Message, isLegacy bool) error {
	var mapID func(string) string
	if isLegacy {
		mapID = func(string) string { return "" }
	}
	systemTexts, history, err := messages.Normalize(history, mapID)
	if err != nil {
		return err
	}
	if systemTexts != nil {
		r.config.SystemInstruction = genai.NewContentFromText(strings.Join(systemTexts, "\n\n"), genai.RoleUser)
	}
	for _, message := range history {
		// A legacy model rejects JSON mode even if tool calls occur only in the history.
		if isLegacy && r.config.ResponseJsonSchema != nil && r.config.Tools == nil {
			message = convertCallsToText(message)
		}
		parts, err := r.convertParts(message)
		if err != nil {
			return err
		}
		if len(parts) > 0 {
			r.appendContent(message.Role, parts)
		}
	}
	if len(r.contents) == 0 {
		return fmt.Errorf("%w: the conversation has no non-empty user message", llms.ErrUnsupported)
	}
	return nil
}

func (r *request) appendContent(sourceRole llms.Role, parts []*genai.Part) {
	role := genai.RoleUser
	if sourceRole == llms.RoleAssistant {
		role = genai.RoleModel
	}
	if n := len(r.contents); n > 0 && r.contents[n-1].Role == role && r.contents[n-1].Parts[0].FunctionResponse == nil {
		if firstPart := parts[0]; firstPart.Text != "" && firstPart.ThoughtSignature == nil {
			firstPart.Text = "\n\n" + firstPart.Text // the API concatenates adjacent text parts without a separator
		}
		r.contents[n-1].Parts = append(r.contents[n-1].Parts, parts...)
		return
	}
	r.contents = append(r.contents, &genai.Content{Role: role, Parts: parts})
}

func (r *request) convertParts(message llms.Message) ([]*genai.Part, error) {
	signatures, err := messages.DecodePayload[geminiwire.Signatures](message, geminiwire.PayloadProvider)
	if err != nil {
		return nil, err
	}
	var parts []*genai.Part
	hasCall := false
	for _, part := range message.Parts {
		sdkPart := new(genai.Part)
		switch {
		case part.ToolCall != nil:
			sdkPart.FunctionCall = &genai.FunctionCall{ID: part.ToolCall.ID, Name: part.ToolCall.Name, Args: r.rawJSON.addDocument(messages.EncodeArguments(part.ToolCall))}
			if sdkPart.ThoughtSignature, err = popSignature(&signatures.Calls); sdkPart.ThoughtSignature == nil && !hasCall {
				sdkPart.ThoughtSignature = []byte(dummySignature) // only the first tool call in a message requires a signature
			}
			hasCall = true
		case part.ToolResult != nil:
			sdkPart.FunctionResponse = &genai.FunctionResponse{ID: part.ToolResult.CallID, Name: part.ToolResult.Name, Response: convertToolResult(part.ToolResult)}
		case part.File != nil && part.File.URL != "":
			sdkPart.FileData = &genai.FileData{MIMEType: part.File.MIMEType, FileURI: part.File.URL}
		case part.File != nil:
			sdkPart.InlineData = &genai.Blob{MIMEType: part.File.MIMEType, Data: part.File.Data}
		case part.Text != "":
			sdkPart.Text = part.Text
			sdkPart.ThoughtSignature, err = popSignature(&signatures.Texts)
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("corrupt thought signature in Message.Payload: %w", err)
		}
		parts = append(parts, sdkPart)
	}
	return parts, nil
}

// popSignature removes and decodes (*signatures)[0]. It returns nil if that element is missing or empty.
func popSignature(signatures *[]string) (signature []byte, err error) {
	if len(*signatures) > 0 {
		if encodedSignature := (*signatures)[0]; encodedSignature != "" {
			signature, err = base64.StdEncoding.DecodeString(encodedSignature)
		}
		*signatures = (*signatures)[1:]
	}
	return signature, err
}

func convertToolResult(result *llms.ToolResult) map[string]any {
	if result.IsError {
		return map[string]any{"error": result.Content}
	}
	return map[string]any{"output": result.Content}
}

// convertCallsToText returns message with its tool calls and results as text parts.
func convertCallsToText(message llms.Message) llms.Message {
	message.Parts = slices.Clone(message.Parts)
	for i, part := range message.Parts {
		switch call, result := part.ToolCall, part.ToolResult; {
		case call != nil:
			message.Parts[i], message.Payload = llms.Part{Text: fmt.Sprintf("\n[called %q with %s]", call.Name, messages.EncodeArguments(call))}, nil
		case result != nil && result.IsError:
			message.Parts[i] = llms.Part{Text: fmt.Sprintf("[%q failed with %q]\n", result.Name, result.Content)}
		case result != nil:
			message.Parts[i] = llms.Part{Text: fmt.Sprintf("[%q returned %q]\n", result.Name, result.Content)}
		}
	}
	return message
}
