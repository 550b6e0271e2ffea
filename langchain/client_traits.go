package langchain

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

// clientTraits lists the settings that one langchaingo client silently ignores, and
// the message format that the client requires, as of langchaingo v0.1.23.
type clientTraits struct {
	toolDialect       llms.Dialect // empty if the client ignores tools
	ignoredSettings   []string
	reportsStopReason bool // every complete response has a stop reason

	// ignoresSampling, if not nil, reports whether the client omits the temperature and
	// top-p from a call with model and options.
	ignoresSampling func(model string, options *lc.CallOptions) bool
	defaultModel    string // the model name passed to the client's constructor

	readsSinglePrompt   bool // the client reads only the first part of the first message
	joinsToolResults    bool // the client requires the results of parallel tool calls in one message
	requiresImageURLs   bool // the client supports only image files, and only as URLs
	acceptsRawSchema    bool // the client accepts a schema as raw JSON, which preserves key order
	sendsToolChoice     bool
	rejectsRequiredTool bool // some models of the provider reject the tool choice "required"
}

// The setting names used in clientTraits.ignoredSettings and in error messages.
const (
	settingTemperature = "temperature"
	settingTopP        = "top-p"
	settingMaxTokens   = "token limit"
	settingStop        = "stop sequences"
	settingSeed        = "seed"
)

var googleTraits = clientTraits{
	toolDialect: llms.DialectGeminiOpenAPI, ignoredSettings: []string{settingSeed},
	reportsStopReason: true, joinsToolResults: true,
}

// traitsByPackage is keyed by package path instead of by type, because importing the
// client packages would link every provider SDK into the binary.
var traitsByPackage = map[string]clientTraits{
	"openai": {
		toolDialect: llms.DialectJSONSchema, ignoredSettings: []string{settingTopP}, ignoresSampling: isSamplingIgnoredByOpenAI,
		reportsStopReason: true, requiresImageURLs: true, acceptsRawSchema: true, sendsToolChoice: true,
	},
	"anthropic": {
		toolDialect: llms.DialectJSONSchema, ignoredSettings: []string{settingSeed}, ignoresSampling: isSamplingIgnoredByAnthropic,
		reportsStopReason: true, joinsToolResults: true, acceptsRawSchema: true, sendsToolChoice: true, rejectsRequiredTool: true,
	},
	"googleai":        googleTraits,
	"googleai/vertex": googleTraits,
	"mistral":         {toolDialect: llms.DialectJSONSchema, ignoredSettings: []string{settingStop}, reportsStopReason: true},
	"bedrock":         {toolDialect: llms.DialectJSONSchema, ignoredSettings: []string{settingSeed}, sendsToolChoice: true},
	"ollama":          {},
	"llamafile":       {},
	"cloudflare":      {ignoredSettings: []string{settingTemperature, settingTopP, settingMaxTokens, settingStop, settingSeed}},
	"maritaca":        {ignoredSettings: []string{settingTemperature, settingSeed}},
	"watsonx":         {readsSinglePrompt: true},
	"googleai/palm":   {readsSinglePrompt: true, ignoredSettings: []string{settingTopP, settingSeed}},
	"huggingface":     {readsSinglePrompt: true, ignoredSettings: []string{settingMaxTokens, settingStop}},
	"local":           {readsSinglePrompt: true, ignoredSettings: []string{settingMaxTokens, settingStop}},
	"ernie":           {readsSinglePrompt: true, ignoredSettings: []string{settingMaxTokens, settingStop, settingSeed}},
	"cohere":          {readsSinglePrompt: true, ignoredSettings: []string{settingTemperature, settingTopP, settingMaxTokens, settingStop, settingSeed}},
}

// lookupClientTraits returns the traits of m. A type whose package is not in traitsByPackage,
// including a wrapper around a listed client, is assumed to support every setting.
func lookupClientTraits(m lc.Model) clientTraits {
	t := reflect.TypeOf(m)
	if t == nil {
		panic("langchain.FromModel: the model must not be nil")
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, isLangChain := strings.CutPrefix(t.PkgPath(), "github.com/tmc/langchaingo/llms/")
	traits, ok := traitsByPackage[name]
	if !ok || !isLangChain {
		return clientTraits{toolDialect: llms.DialectJSONSchema, sendsToolChoice: true}
	}
	if client := reflect.Indirect(reflect.ValueOf(m)); traits.ignoresSampling != nil && client.IsValid() {
		traits.defaultModel = client.FieldByName("model").String() // the clients have no getter for the model name
	}
	return traits
}

// isSamplingIgnored reports whether the client omits the temperature and top-p from a call with opts.
func (traits clientTraits) isSamplingIgnored(opts []lc.CallOption) bool {
	options := applyCallOptions(opts).CallOptions
	return traits.ignoresSampling != nil && traits.ignoresSampling(cmp.Or(options.Model, traits.defaultModel), &options)
}

var (
	openAIFixedTemperatureModels = regexp.MustCompile(`^(o1-|o3$|o3-|gpt-5)|-search-preview`)

	// claudeSamplingModels matches Claude up to Opus 4.6, Sonnet 4.6 and Haiku 4.5.
	claudeSamplingModels = regexp.MustCompile(`claude-(instant|[234]|(opus|sonnet)-4-6\b|(opus|sonnet|haiku)-4($|[^-]|-[0-5]\b|-\d{3}|-\D))`)
)

func isSamplingIgnoredByOpenAI(model string, _ *lc.CallOptions) bool {
	return openAIFixedTemperatureModels.MatchString(model)
}

// isSamplingIgnoredByAnthropic reports whether options enable thinking, or model is a
// Claude model that accepts no sampling settings.
func isSamplingIgnoredByAnthropic(model string, options *lc.CallOptions) bool {
	if thinkingConfig := lc.GetThinkingConfig(options); thinkingConfig != nil && (thinkingConfig.BudgetTokens > 0 || thinkingConfig.Mode != lc.ThinkingModeNone) {
		return true
	}
	model = strings.ToLower(model)
	return strings.Contains(model, "claude") && !claudeSamplingModels.MatchString(model)
}
