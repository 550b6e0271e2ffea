package gemini

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/genai"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
)

// A request holds the SDK arguments for one call.
type request struct {
	contents []*genai.Content
	config   genai.GenerateContentConfig
	rawJSON  rawJSONTable
}

func (p *provider) buildRequest(req *llms.Request, conn llms.Connection) (*request, error) {
	r := new(request)
	err := r.setSettings(req.Settings)
	if err != nil {
		return nil, err
	}
	if r.config.ThinkingConfig, err = p.buildThinkingConfig(req.Settings.ReasoningEffort, conn.Options); err != nil {
		return nil, err
	}
	if format := req.Format; format != nil {
		document, err := schema.PrependDescription(format.Schema, format.Description)
		if err != nil {
			return nil, err
		}
		r.config.ResponseMIMEType, r.config.ResponseJsonSchema = "application/json", r.rawJSON.addDocument(document)
	}
	if err := r.setTools(req.Tools, req.ToolChoice); err != nil {
		return nil, err
	}
	return r, r.setMessages(req.Messages, p.isLegacy)
}

func (r *request) setSettings(settings llms.Settings) error {
	if settings.Temperature != nil {
		r.config.Temperature = new(float32(*settings.Temperature))
	}
	if settings.TopP != nil {
		r.config.TopP = new(float32(*settings.TopP))
	}
	if settings.Seed != nil {
		if r.config.Seed = new(int32(*settings.Seed)); int64(*r.config.Seed) != *settings.Seed {
			return fmt.Errorf("%w: the seed is %d, expected a value that fits in 32 bits", llms.ErrUnsupported, *settings.Seed)
		}
	}
	r.config.MaxOutputTokens, r.config.StopSequences = int32(min(settings.MaxTokens, math.MaxInt32)), settings.Stop
	return nil
}

var (
	levelByEffort = map[llms.Effort]genai.ThinkingLevel{
		llms.EffortMinimal: genai.ThinkingLevelMinimal, llms.EffortLow: genai.ThinkingLevelLow,
		llms.EffortMedium: genai.ThinkingLevelMedium, llms.EffortHigh: genai.ThinkingLevelHigh, llms.EffortXHigh: genai.ThinkingLevelXhigh,
	}
	budgetByEffort = map[llms.Effort]int32{
		llms.EffortNone: 0, llms.EffortMinimal: 512, llms.EffortLow: 1024, llms.EffortMedium: 8192, llms.EffortHigh: 24576,
	}
)

func (p *provider) buildThinkingConfig(effort llms.Effort, options map[string]any) (*genai.ThinkingConfig, error) {
	config := genai.ThinkingConfig{IncludeThoughts: options[thoughtsOption] != nil}
	budget, ok := options[budgetOption].(int32)
	switch {
	case effort != "" && ok:
		return nil, errors.New("WithReasoningEffort and WithThinkingBudget are both set, expected at most one")
	case ok:
		config.ThinkingBudget = &budget
	case effort == "" && !config.IncludeThoughts:
		return nil, nil
	case p.isLegacy && effort != "":
		budget, ok = budgetByEffort[effort]
		config.ThinkingBudget = &budget
	default:
		config.ThinkingLevel, ok = levelByEffort[effort]
	}
	if effort != "" && !ok {
		return nil, fmt.Errorf("%w: the reasoning effort is %q, expected low, medium or high", llms.ErrUnsupported, effort)
	}
	return &config, nil
}

var toolModes = map[llms.ToolMode]genai.FunctionCallingConfigMode{
	llms.ToolAuto:     genai.FunctionCallingConfigModeAuto,
	llms.ToolNone:     genai.FunctionCallingConfigModeNone,
	llms.ToolRequired: genai.FunctionCallingConfigModeAny,
}

func (r *request) setTools(tools []llms.Tool, choice llms.ToolChoice) error {
	if len(tools) == 0 {
		return nil
	}
	functions := make([]*genai.FunctionDeclaration, len(tools))
	for i, tool := range tools {
		functions[i] = &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description}
		if len(tool.Parameters) > 0 {
			if !json.Valid(tool.Parameters) {
				return fmt.Errorf("tool %s: Parameters is not valid JSON", tool.Name)
			}
			functions[i].ParametersJsonSchema = r.rawJSON.addDocument(tool.Parameters)
		}
	}
	r.config.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	config := &genai.FunctionCallingConfig{Mode: toolModes[choice.Mode]}
	if choice.Name != "" {
		config.AllowedFunctionNames = []string{choice.Name}
	}
	if (choice.Mode == "" || choice.Mode == llms.ToolAuto) && slices.ContainsFunc(tools, func(tool llms.Tool) bool { return tool.Strict }) {
		config.Mode = genai.FunctionCallingConfigModeValidated // mode ANY already validates arguments
	}
	if config.Mode != "" {
		r.config.ToolConfig = &genai.ToolConfig{FunctionCallingConfig: config}
	}
	return nil
}
