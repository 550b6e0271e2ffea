package openaiwire

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/messages"
)

// GenerateChat sends req once to endpoint's Chat Completions API, and streams the response to emit if emit is non-nil.
func GenerateChat(ctx context.Context, endpoint *Endpoint, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	history, err := convertHistory(req.Messages, newChatResult, endpoint.appendChatMessage)
	if err != nil {
		return nil, err
	}
	settings, overrides := req.Settings, endpoint.buildOverrides(req)
	overrides["messages"] = history
	if settings.Seed != nil {
		overrides["seed"] = *settings.Seed
	}
	sdkRequest := sdk.ChatCompletionRequest{Stop: settings.Stop}
	if endpoint.Traits.UsesMaxCompletionTokens {
		sdkRequest.MaxCompletionTokens = settings.MaxTokens
	} else {
		sdkRequest.MaxTokens = settings.MaxTokens //nolint:staticcheck // some compatible servers accept only max_tokens
	}
	if format := req.Format; format != nil {
		sdkRequest.ResponseFormat = &sdk.ChatCompletionResponseFormat{
			Type: sdk.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &sdk.ChatCompletionResponseFormatJSONSchema{
				Name: cmp.Or(format.Name, defaultFormatName), Description: format.Description, Schema: format.Schema, Strict: format.Strict,
			},
		}
	}
	sdkRequest.Tools, sdkRequest.ToolChoice = convertChatTools(req, endpoint.Traits)
	if sdkRequest.ReasoningEffort, err = resolveChatEffort(endpoint, req); err != nil {
		return nil, err
	}

	decoder := &chatDecoder{endpoint: endpoint, req: req, emit: emit}
	return endpoint.send(ctx, overrides, decoder, func(client *sdk.Client) (err error) {
		if emit == nil {
			_, err = client.CreateChatCompletion(ctx, sdkRequest)
		} else {
			sdkRequest.StreamOptions = &sdk.StreamOptions{IncludeUsage: true}
			_, err = client.CreateChatCompletionStream(ctx, sdkRequest)
		}
		return err
	})
}

// resolveChatEffort returns the reasoning effort to send for req. If endpoint.Traits.ReasonsByDefault is true, Chat
// Completions accepts req.Tools only with the effort "none". If RejectsChatTools is also true, it accepts no tools.
func resolveChatEffort(endpoint *Endpoint, req *llms.Request) (string, error) {
	effort, err := endpoint.resolveEffort(req.Settings)
	feature := "tools with reasoning"
	switch traits := endpoint.Traits; {
	case err != nil || len(req.Tools) == 0 || !traits.ReasonsByDefault:
		return string(effort), err
	case traits.RejectsChatTools:
		feature = "tools"
	case effort == llms.EffortNone || (effort == "" && !traits.RequiresReasoning):
		return string(llms.EffortNone), nil
	}
	return "", &llms.APIError{
		Kind:     llms.ErrUnsupported,
		Rejected: llms.MethodFunction,
		Message: endpoint.Model + " does not support " + feature + " on Chat Completions: " +
			"use WithResponses(true) if the server has that API, or outputparser.Native or Auto",
	}
}

func convertChatTools(req *llms.Request, traits Traits) (tools []sdk.Tool, choice any) {
	// Some compatible servers treat a named tool choice as "auto", so send the equivalent
	// request: declare only the named tool, with the tool choice "required".
	declaresOnlyNamedTool := req.ToolChoice.Name != "" && !traits.IsOpenAI
	for _, tool := range req.Tools {
		if declaresOnlyNamedTool && tool.Name != req.ToolChoice.Name {
			continue
		}
		function := &sdk.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: messages.GetParameters(tool), Strict: tool.Strict}
		tools = append(tools, sdk.Tool{Type: sdk.ToolTypeFunction, Function: function})
	}
	switch requestedChoice := req.ToolChoice; {
	case tools == nil || requestedChoice.Mode == "":
		return tools, nil
	case requestedChoice.Name != "" && traits.IsOpenAI:
		return tools, sdk.ToolChoice{Type: sdk.ToolTypeFunction, Function: sdk.ToolFunction{Name: requestedChoice.Name}}
	default:
		return tools, string(requestedChoice.Mode)
	}
}

// chatMessage replaces the SDK's message type, which has no PDF part and omits
// an empty "content" field, which the API requires.
type chatMessage struct {
	Role       llms.Role      `json:"role"`
	Content    any            `json:"content"` // a string or []chatPart
	Reasoning  string         `json:"reasoning_content,omitempty"`
	ToolCalls  []sdk.ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string         `json:"tool_call_id,omitempty"`
}

type chatPart struct {
	sdk.ChatMessagePart
	File *chatFile `json:"file,omitempty"`
}

type chatFile struct {
	Name string `json:"filename"`
	Data string `json:"file_data"`
}

func newChatResult(callID, content string) chatMessage {
	return chatMessage{Role: llms.RoleTool, Content: content, ToolCallID: callID}
}

func (e *Endpoint) appendChatMessage(items []chatMessage, message llms.Message, calls []llms.ToolCall) ([]chatMessage, error) {
	content, err := convertChatContent(message)
	item := chatMessage{Role: message.Role, Content: content, Reasoning: e.decodePayload(message).Reasoning}
	for _, call := range calls {
		function := sdk.FunctionCall{Name: call.Name, Arguments: call.Arguments}
		item.ToolCalls = append(item.ToolCalls, sdk.ToolCall{ID: call.ID, Type: sdk.ToolTypeFunction, Function: function})
	}
	return append(items, item), err
}

// convertChatContent returns a string unless message has files, because some servers
// accept only strings.
func convertChatContent(message llms.Message) (any, error) {
	if hasFiles, err := validateFiles(message); err != nil || !hasFiles {
		return message.Text(), err
	}
	parts := make([]chatPart, 0, len(message.Parts))
	for _, part := range message.Parts {
		var wirePart chatPart
		switch file := part.File; {
		case file == nil && part.Text == "":
			continue
		case file == nil:
			wirePart.Type, wirePart.Text = sdk.ChatMessagePartTypeText, part.Text
		case strings.HasPrefix(file.MIMEType, "image/"):
			wirePart.Type, wirePart.ImageURL = sdk.ChatMessagePartTypeImageURL, &sdk.ChatMessageImageURL{URL: formatFileURL(file)}
		case file.URL != "":
			return nil, fmt.Errorf("%w: Chat Completions accepts no PDF by URL: set File.Data", llms.ErrUnsupported)
		default:
			wirePart.Type, wirePart.File = "file", &chatFile{Name: getFileName(file), Data: formatFileURL(file)}
		}
		parts = append(parts, wirePart)
	}
	return parts, nil
}
