package openaiwire

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/catena/catena/llms"
)

// Traits holds the model properties that are inferred from the model name. Traits apply
// at any base URL, because gateways expose OpenAI's models under their original names.
//
// azure.WithModel stores Traits as an option value, so its JSON form is part of
// cache and journal keys and must not change.
type Traits struct {
	IsOpenAI         bool `json:"Own"`
	IsReasoningModel bool `json:"Reasons"` // false for models that are not OpenAI's

	// UsesMaxCompletionTokens selects max_completion_tokens instead of max_tokens. Reasoning
	// models reject max_tokens, and some compatible servers ignore max_completion_tokens.
	UsesMaxCompletionTokens bool `json:"CompletionTokens"`

	// ReasonsByDefault means that the model rejects temperature and top_p unless the
	// reasoning effort is "none". RequiresReasoning means that the model rejects the effort "none".
	ReasonsByDefault  bool `json:"ReasonsByDefault"`
	RequiresReasoning bool `json:"-"`

	RejectsChatTools bool `json:"-"`             // the model rejects tools on Chat Completions, even with the effort "none"
	LegacyKeyFlag    bool `json:"AlwaysReasons"` // the first release's value of RequiresReasoning; used only in cache and journal keys
}

var (
	gptModelPattern          = regexp.MustCompile(`^(?:chat)?gpt-(\d)(?:\.(\d+))?`)
	oSeriesModelPattern      = regexp.MustCompile(`^o[134](?:-mini|-pro|-preview)?(?:-\d{4}-\d\d-\d\d)?(?::|$)`)
	requiredReasoningPattern = regexp.MustCompile(`^gpt-(?:6-astra|6\.1-sol|6\.2-astra|6\.2-sol)`)
)

// InferTraits returns the traits that the model name in model implies.
func InferTraits(model string) Traits {
	model = strings.TrimPrefix(model, "ft:")
	match := gptModelPattern.FindStringSubmatch(model)
	if match == nil {
		isOSeries := oSeriesModelPattern.MatchString(model)
		return Traits{IsOpenAI: isOSeries, IsReasoningModel: isOSeries, UsesMaxCompletionTokens: isOSeries}
	}
	majorVersion, _ := strconv.Atoi(match[1])
	minorVersion, _ := strconv.Atoi(match[2])
	return Traits{
		IsOpenAI:                true,
		IsReasoningModel:        majorVersion >= 5 && !strings.Contains(model, "-chat") && !strings.Contains(model, "-search"),
		UsesMaxCompletionTokens: majorVersion >= 5,
		ReasonsByDefault:        majorVersion > 5 || (majorVersion == 5 && minorVersion >= 6),
		RequiresReasoning:       requiredReasoningPattern.MatchString(model),
		RejectsChatTools:        strings.HasPrefix(model, "gpt-6.1-terra"),
		LegacyKeyFlag:           strings.HasPrefix(model, "gpt-6-astra") || strings.HasPrefix(model, "gpt-6.1-sol"),
	}
}

var (
	nativeDialects   = []llms.Dialect{llms.DialectOpenAIStrict}
	functionDialects = []llms.Dialect{llms.DialectOpenAIStrict, llms.DialectJSONSchema}
)

// Capabilities returns the structured output methods of a model with traits t.
func (t Traits) Capabilities() llms.Capabilities {
	return llms.Capabilities{Native: nativeDialects, Function: functionDialects, NeedsSchemaInPrompt: !t.IsOpenAI, NativeWithTools: t.IsOpenAI}
}

// resolveEffort returns settings.ReasoningEffort, or "none" if the model would
// otherwise reject the temperature or top_p.
func (e *Endpoint) resolveEffort(settings llms.Settings) (llms.Effort, error) {
	isNonDefault := func(setting *float64) bool { return setting != nil && *setting != 1 }
	switch {
	case !e.Traits.ReasonsByDefault || (!isNonDefault(settings.Temperature) && !isNonDefault(settings.TopP)):
		return settings.ReasoningEffort, nil
	case e.Traits.RequiresReasoning:
		return "", fmt.Errorf("%w: %s requires reasoning, so it accepts no temperature or top-p", llms.ErrUnsupported, e.Model)
	case settings.ReasoningEffort != "" && settings.ReasoningEffort != llms.EffortNone:
		return "", fmt.Errorf("%w: %s accepts no temperature or top-p with reasoning enabled: omit them or the reasoning effort", llms.ErrUnsupported, e.Model)
	}
	return llms.EffortNone, nil
}
