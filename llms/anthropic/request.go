package anthropic

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/messages"
)

// A request holds the SDK arguments for one call.
type request struct {
	params  sdk.MessageNewParams
	options []option.RequestOption
	prefix  prefixHash
}

func (p provider) buildRequest(req *llms.Request, options map[string]any) (*request, error) {
	r := &request{params: sdk.MessageNewParams{Model: p.model}, prefix: prefixHash{sha256.New()}}
	if err := r.setSettings(p.traits, req.Settings, options); err != nil {
		return nil, err
	}
	if format := req.Format; format != nil {
		document, err := schema.PrependDescription(format.Schema, format.Description)
		if err != nil {
			return nil, err
		}
		// The SDK's Schema field is a map, which would sort the keys.
		r.params.OutputConfig.Format = param.Override[sdk.JSONOutputFormatParam](map[string]any{"type": "json_schema", "schema": json.RawMessage(document)})
	}
	tools, choice := req.Tools, req.ToolChoice
	if len(tools) == 0 {
		tools, choice = listCalledTools(req.Messages), llms.ToolChoice{Mode: llms.ToolNone}
	}
	if err := r.setTools(tools, choice); err != nil {
		return nil, err
	}
	return r, r.setMessages(req.Messages, p.validatesPrefix)
}

func (r *request) setSettings(modelTraits traits, settings llms.Settings, options map[string]any) (err error) {
	if settings.Seed != nil {
		return fmt.Errorf("%w: the API has no seed parameter", llms.ErrUnsupported)
	}
	// The SDK has no temperature or top_p field, but older models accept both parameters.
	if settings.Temperature != nil {
		r.options = append(r.options, option.WithJSONSet("temperature", *settings.Temperature))
	}
	if settings.TopP != nil {
		r.options = append(r.options, option.WithJSONSet("top_p", *settings.TopP))
	}
	if len(settings.Stop) > 0 {
		r.params.StopSequences = settings.Stop
	}
	if r.params.Thinking, err = modelTraits.buildThinkingConfig(settings.ReasoningEffort, options); err != nil {
		return err
	}
	if r.params.Thinking.OfAdaptive != nil {
		r.params.OutputConfig.Effort = sdk.OutputConfigEffort(settings.ReasoningEffort)
	}
	r.params.MaxTokens = int64(cmp.Or(settings.MaxTokens, modelTraits.defaultMaxTokens))
	if enabledConfig := r.params.Thinking.OfEnabled; enabledConfig != nil && enabledConfig.BudgetTokens >= r.params.MaxTokens {
		return fmt.Errorf("the thinking budget is %d, expected less than the token limit of %d: increase llms.WithMaxTokens",
			enabledConfig.BudgetTokens, r.params.MaxTokens)
	}
	return nil
}

// listCalledTools returns a declaration for each tool that history calls, because
// the API may reject tool calls and results in a request without tools.
func listCalledTools(history []llms.Message) []llms.Tool {
	var tools []llms.Tool
	for _, message := range history {
		for _, call := range message.ToolCalls() {
			if !slices.ContainsFunc(tools, func(tool llms.Tool) bool { return tool.Name == call.Name }) {
				tools = append(tools, llms.Tool{Name: call.Name})
			}
		}
	}
	return tools
}

func (r *request) setTools(tools []llms.Tool, choice llms.ToolChoice) error {
	for _, tool := range tools {
		parameters := messages.GetParameters(tool)
		if !json.Valid(parameters) {
			return fmt.Errorf("tool %s: Parameters is not valid JSON", tool.Name)
		}
		toolParam := &sdk.ToolParam{Name: tool.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](parameters)}
		if tool.Description != "" {
			toolParam.Description = sdk.String(tool.Description)
		}
		if tool.Strict {
			toolParam.Strict = sdk.Bool(true)
		}
		r.params.Tools = append(r.params.Tools, sdk.ToolUnionParam{OfTool: toolParam})
		if err := r.prefix.addJSON("tool", toolParam); err != nil {
			return err
		}
	}
	switch choiceParam := &r.params.ToolChoice; {
	case len(tools) == 0:
	case choice.Name != "":
		choiceParam.OfTool = &sdk.ToolChoiceToolParam{Name: choice.Name}
	case choice.Mode == llms.ToolRequired:
		choiceParam.OfAny = new(sdk.ToolChoiceAnyParam)
	case choice.Mode == llms.ToolAuto:
		choiceParam.OfAuto = new(sdk.ToolChoiceAutoParam)
	case choice.Mode == llms.ToolNone:
		choiceParam.OfNone = new(sdk.NewToolChoiceNoneParam())
	}
	return nil
}

// encode returns the HTTP request that the SDK builds for r and conn. It requests a stream if streaming is true.
func (r *request) encode(ctx context.Context, conn llms.Connection, streaming bool) (*apiclient.Request, error) {
	opts := []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(conn.BaseURL, "/v1")), // the SDK appends "/v1"
		option.WithMaxRetries(0),
		option.WithoutOpenTelemetry(),
		option.WithRequestTimeout(24 * time.Hour), // without a timeout, the SDK may reject a non-streaming request because of its max_tokens
	}
	if conn.APIKey != "" {
		opts = append(opts, option.WithAPIKey(conn.APIKey))
	}
	if betas, _ := conn.Options[betasOption].([]string); len(betas) > 0 {
		opts = append(opts, option.WithHeader("Anthropic-Beta", strings.Join(betas, ",")))
	}
	return apiclient.CaptureRequest(func(interceptor *apiclient.Interceptor) error {
		service := sdk.NewMessageService(append(opts, option.WithHTTPClient(interceptor))...) // sdk.NewClient would read environment variables
		if streaming {
			return service.NewStreaming(ctx, r.params, r.options...).Err()
		}
		_, err := service.New(ctx, r.params, r.options...)
		return err
	})
}
