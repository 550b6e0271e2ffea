package langchain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

// callOptions holds the resolved options of one langchaingo call. An unset Temperature is NaN.
type callOptions struct{ lc.CallOptions }

// unsetSeed is the sentinel for a seed that no option has set.
const unsetSeed = math.MinInt

// applyCallOptions initializes Temperature and Seed to sentinel values and then applies opts,
// to distinguish a Temperature of 0 from an unset Temperature. Only lc.WithOptions overwrites
// both sentinels at once, and a Temperature of 0 from that option is treated as unset.
func applyCallOptions(opts []lc.CallOption) callOptions {
	o := callOptions{lc.CallOptions{Temperature: math.NaN(), Seed: unsetSeed}}
	for _, opt := range opts {
		wereSentinelsUnset := math.IsNaN(o.Temperature) && o.Seed == unsetSeed
		opt(&o.CallOptions)
		if wereSentinelsUnset && !math.IsNaN(o.Temperature) && o.Seed != unsetSeed && o.Temperature == 0 {
			o.Temperature = math.NaN()
		}
	}
	if o.Seed == unsetSeed {
		o.Seed = 0
	}
	return o
}

func (o callOptions) isJSONMode() bool { return o.JSONMode || o.ResponseMIMEType == "application/json" }

func (o callOptions) convertSettings() (s llms.Settings, err error) {
	thinkingConfig := lc.GetThinkingConfig(&o.CallOptions)
	for _, c := range []struct {
		name  string
		isSet bool
	}{
		{"WithModel", o.Model != ""},
		{"WithN or WithCandidateCount", o.N > 1 || o.CandidateCount > 1},
		{"WithTopK", o.TopK != 0},
		{"WithMinLength or WithMaxLength", o.MinLength != 0 || o.MaxLength != 0},
		{"WithRepetitionPenalty, WithFrequencyPenalty or WithPresencePenalty", o.RepetitionPenalty != 0 || o.FrequencyPenalty != 0 || o.PresencePenalty != 0},
		{"WithResponseMIMEType", !slices.Contains([]string{"", "text/plain", "application/json"}, o.ResponseMIMEType)},
		{"WithThinkingBudget", thinkingConfig != nil && thinkingConfig.BudgetTokens != 0},
		{"WithThinkingDisplay", thinkingConfig != nil && thinkingConfig.Display != ""},
		{"WithWebSearch", o.WebSearchOptions != nil},
		{"WithMetadata or a client-specific option", len(o.Metadata) > 1 || (len(o.Metadata) == 1 && thinkingConfig == nil)},
	} {
		if c.isSet {
			return s, newUnsupportedError("a Catena request cannot express %s: set it on the model, for example with the provider's WithExtraBody", c.name)
		}
	}
	s.MaxTokens, s.Stop = o.MaxTokens, o.StopWords
	if !math.IsNaN(o.Temperature) {
		s.Temperature = &o.Temperature
	}
	if o.TopP != 0 {
		s.TopP = &o.TopP
	}
	if o.Seed != 0 {
		s.Seed = new(int64(o.Seed))
	}
	if thinkingConfig != nil && thinkingConfig.Effort != "" {
		s.ReasoningEffort = llms.Effort(thinkingConfig.Effort)
	} else if thinkingConfig != nil && thinkingConfig.Mode != lc.ThinkingModeAuto {
		s.ReasoningEffort = llms.Effort(thinkingConfig.Mode)
	}
	return s, nil
}

func (o callOptions) convertTools() (tools []llms.Tool, choice llms.ToolChoice, err error) {
	functions := slices.Clone(o.Functions)
	for _, t := range o.Tools {
		if t.Function == nil {
			return nil, choice, newUnsupportedError("a tool of type %q has no Function", t.Type)
		}
		functions = append(functions, *t.Function)
	}
	for _, f := range functions {
		t := llms.Tool{Name: f.Name, Description: f.Description, Strict: f.Strict}
		if f.Parameters != nil {
			if t.Parameters, err = json.Marshal(f.Parameters); err != nil {
				return nil, choice, fmt.Errorf("tool %s: %w", f.Name, err)
			}
		}
		tools = append(tools, t)
	}
	choice, err = parseToolChoice(cmp.Or[any](o.ToolChoice, o.FunctionCallBehavior))
	return tools, choice, err
}

// parseToolChoice converts rawChoice through JSON, because rawChoice may be a string, a struct or a map.
func parseToolChoice(rawChoice any) (llms.ToolChoice, error) {
	data, _ := json.Marshal(rawChoice)
	var choiceFields struct {
		Type     llms.ToolMode
		Name     string
		Function struct{ Name string }
	}
	switch {
	case json.Unmarshal(data, &choiceFields.Type) != nil && json.Unmarshal(data, &choiceFields) != nil:
		return llms.ToolChoice{}, fmt.Errorf("the tool choice has type %T, expected a string or an llms.ToolChoice", rawChoice)
	case choiceFields.Function.Name+choiceFields.Name != "":
		return llms.ToolNamed(choiceFields.Function.Name + choiceFields.Name), nil
	case choiceFields.Type == "any":
		return llms.ToolChoice{Mode: llms.ToolRequired}, nil
	}
	return llms.ToolChoice{Mode: choiceFields.Type}, nil
}
