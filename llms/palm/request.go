package palm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"

	"github.com/google/generative-ai-go/genai"
	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	"google.golang.org/api/transport/grpc"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// encodeRequest returns the SDK's unauthenticated request for req and modelName. It streams if streaming is true.
func encodeRequest(ctx context.Context, modelName string, req *llms.Request, streaming bool) (*apiclient.Request, error) {
	return apiclient.CaptureRequest(func(interceptor *apiclient.Interceptor) error {
		// The SDK also creates a gRPC client for cached content, which would load default
		// credentials, dial immediately and never close. An empty connection pool prevents
		// these side effects, but the SDK accepts WithConnPool together with WithHTTPClient
		// only if SkipDialSettingsValidation is set.
		client, err := genai.NewClient(ctx,
			option.WithHTTPClient(&http.Client{Transport: interceptor}),
			option.WithEndpoint(strings.TrimSuffix(llms.ConnectionFrom(ctx).BaseURL, "/v1beta")), // the SDK appends "/v1beta"
			grpc.WithConnPool(struct{ grpc.ConnPool }{}),
			internaloption.SkipDialSettingsValidation(),
		)
		if err != nil {
			return err
		}
		model := client.GenerativeModel(modelName)
		turns, err := convertRequest(req, model)
		if err != nil {
			return err
		}
		history, lastTurn := turns[:len(turns)-1], turns[len(turns)-1]
		if !streaming && len(history) == 0 { // the SDK always streams a request with history
			_, err = model.GenerateContent(ctx, lastTurn.Parts...)
			return err
		}
		chat := model.StartChat()
		chat.History = history
		_, err = chat.SendMessageStream(ctx, lastTurn.Parts...).Next()
		return err
	})
}

// convertRequest sets the settings, tools and system messages of req on model, and
// returns the non-system messages as a non-empty slice whose last turn has the role "user".
func convertRequest(req *llms.Request, model *genai.GenerativeModel) ([]*genai.Content, error) {
	settings := req.Settings
	if settings.Seed != nil {
		return nil, fmt.Errorf("%w: generative-ai-go cannot encode a seed: use llms/gemini", llms.ErrUnsupported)
	}
	if settings.ReasoningEffort != "" {
		return nil, fmt.Errorf("%w: generative-ai-go cannot encode a reasoning effort: use llms/gemini", llms.ErrUnsupported)
	}
	if settings.Temperature != nil {
		model.SetTemperature(float32(*settings.Temperature))
	}
	if settings.TopP != nil {
		model.SetTopP(float32(*settings.TopP))
	}
	if settings.MaxTokens > 0 {
		model.SetMaxOutputTokens(int32(min(settings.MaxTokens, math.MaxInt32)))
	}
	model.StopSequences = settings.Stop
	if req.Format != nil {
		schema, err := parseSchema(req.Format.Schema)
		if err != nil {
			return nil, fmt.Errorf("Request.Format: %w", err)
		}
		schema.Description = cmp.Or(schema.Description, req.Format.Description)
		model.ResponseMIMEType, model.ResponseSchema = "application/json", schema
	}
	if err := convertTools(req, model); err != nil {
		return nil, err
	}
	return convertMessages(req.Messages, model)
}

var toolModes = map[llms.ToolMode]genai.FunctionCallingMode{
	llms.ToolAuto:     genai.FunctionCallingAuto,
	llms.ToolNone:     genai.FunctionCallingNone,
	llms.ToolRequired: genai.FunctionCallingAny,
}

func convertTools(req *llms.Request, model *genai.GenerativeModel) error {
	if len(req.Tools) == 0 {
		return nil
	}
	functions := make([]*genai.FunctionDeclaration, len(req.Tools))
	for i, tool := range req.Tools {
		functions[i] = &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description}
		if len(tool.Parameters) == 0 {
			continue
		}
		schema, err := parseSchema(tool.Parameters)
		if err != nil {
			return fmt.Errorf("tool %s: %w", tool.Name, err)
		}
		if len(schema.Properties) > 0 || schema.Type != genai.TypeObject { // the API rejects an object without properties
			functions[i].Parameters = schema
		}
	}
	model.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	if choice := req.ToolChoice; choice.Mode != "" {
		config := &genai.FunctionCallingConfig{Mode: toolModes[choice.Mode]}
		if choice.Name != "" {
			config.AllowedFunctionNames = []string{choice.Name}
		}
		model.ToolConfig = &genai.ToolConfig{FunctionCallingConfig: config}
	}
	return nil
}

// convertMessages moves system messages to model.SystemInstruction, merges
// consecutive messages with the same role, and omits empty text, which the API rejects.
func convertMessages(messages []llms.Message, model *genai.GenerativeModel) ([]*genai.Content, error) {
	var turns []*genai.Content
	systemContent := &genai.Content{}
	for i, message := range messages {
		parts, err := convertParts(message)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		role := "user"
		if message.Role == llms.RoleAssistant {
			role = "model"
		}
		switch lastIndex := len(turns) - 1; {
		case len(parts) == 0:
		case message.Role == llms.RoleSystem:
			systemContent.Parts = appendParts(systemContent.Parts, parts)
			model.SystemInstruction = systemContent
		case lastIndex >= 0 && turns[lastIndex].Role == role:
			turns[lastIndex].Parts = appendParts(turns[lastIndex].Parts, parts)
		default:
			turns = append(turns, &genai.Content{Role: role, Parts: parts})
		}
	}
	if len(turns) == 0 || turns[len(turns)-1].Role != "user" {
		return nil, fmt.Errorf("%w: the conversation must end with a non-empty user message", llms.ErrUnsupported)
	}
	return turns, nil
}

// appendParts appends nextParts to parts. It inserts a blank line before leading
// text, because the API concatenates adjacent text parts without a separator.
func appendParts(parts, nextParts []genai.Part) []genai.Part {
	if text, ok := nextParts[0].(genai.Text); ok && len(parts) > 0 {
		nextParts[0] = "\n\n" + text
	}
	return append(parts, nextParts...)
}

func convertParts(message llms.Message) ([]genai.Part, error) {
	var parts []genai.Part
	for _, part := range message.Parts {
		switch file := part.File; {
		case part.ToolCall != nil || part.ToolResult != nil:
			return nil, fmt.Errorf("%w: tool calls in the history require thought signatures, which generative-ai-go cannot encode: use llms/gemini", llms.ErrUnsupported)
		case file != nil && message.Role == llms.RoleSystem:
			return nil, fmt.Errorf("%w: a file in a system message: put it in a user message", llms.ErrUnsupported)
		case file != nil && file.URL != "":
			parts = append(parts, genai.FileData{MIMEType: file.MIMEType, URI: file.URL})
		case file != nil:
			parts = append(parts, genai.Blob{MIMEType: file.MIMEType, Data: file.Data})
		case part.Text != "":
			parts = append(parts, genai.Text(strings.ToValidUTF8(part.Text, "\uFFFD"))) // the SDK rejects invalid UTF-8
		}
	}
	return parts, nil
}
