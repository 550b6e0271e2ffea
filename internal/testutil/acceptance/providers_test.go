package acceptance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/llms/palm"
	"github.com/catena/catena/outputparser"
)

// A providerFixture is a hosted model, its fake server, and the JSON paths of
// fields in its requests.
type providerFixture struct {
	name, model               string
	newModel                  func(string, ...llms.Option) *llms.Model
	newServer                 func(testing.TB, ...fakeapi.Response) *fakeapi.Server
	isStreaming               func(fakeapi.Request) bool
	unchunkedToolCalls        bool // a stream sends each tool call in a single chunk
	rejectsRequiredToolChoice bool

	promptPath, temperaturePath, formatPath, parametersPath, toolChoicePath string
}

var providerFixtures = []providerFixture{{
	name: "openai", model: "gpt-6-luna", newModel: openai.New, newServer: fakeapi.StartOpenAI,
	isStreaming:     func(r fakeapi.Request) bool { return r.LookupJSON("stream") == "true" },
	promptPath:      "messages.0.content",
	temperaturePath: "temperature",
	formatPath:      "response_format.json_schema.schema",
	parametersPath:  "tools.0.function.parameters",
	toolChoicePath:  "tool_choice.function.name",
}, {
	name: "palm", model: "gemini-3.8-flash", newModel: palm.New, newServer: fakeapi.StartGemini,
	isStreaming:        func(r fakeapi.Request) bool { return strings.HasSuffix(r.URL.Path, ":streamGenerateContent") },
	unchunkedToolCalls: true,
	promptPath:         "contents.0.parts.0.text",
	temperaturePath:    "generationConfig.temperature",
	formatPath:         "generationConfig.responseSchema",
	parametersPath:     "tools.0.functionDeclarations.0.parameters",
	toolChoicePath:     "toolConfig.functionCallingConfig.allowedFunctionNames.0",
}, {
	name: "gemini", model: "gemini-3.8-flash", newModel: gemini.New, newServer: fakeapi.StartGemini,
	isStreaming:        func(r fakeapi.Request) bool { return strings.HasSuffix(r.URL.Path, ":streamGenerateContent") },
	unchunkedToolCalls: true,
	promptPath:         "contents.0.parts.0.text",
	temperaturePath:    "generationConfig.temperature",
	formatPath:         "generationConfig.responseJsonSchema",
	parametersPath:     "tools.0.functionDeclarations.0.parametersJsonSchema",
	toolChoicePath:     "toolConfig.functionCallingConfig.allowedFunctionNames.0",
}, {
	name: "anthropic", model: "claude-haiku-4-5", newModel: anthropic.New, newServer: fakeapi.StartAnthropic,
	isStreaming:     func(r fakeapi.Request) bool { return r.LookupJSON("stream") == "true" },
	promptPath:      "messages.0.content.0.text",
	temperaturePath: "temperature",
	formatPath:      "output_config.format.schema",
	parametersPath:  "tools.0.input_schema",
	toolChoicePath:  "tool_choice.name",
}, {
	name: "anthropic", model: "claude-sonnet-5-5", newModel: anthropic.New, newServer: fakeapi.StartAnthropic,
	isStreaming:               func(r fakeapi.Request) bool { return r.LookupJSON("stream") == "true" },
	rejectsRequiredToolChoice: true,
	promptPath:                "messages.0.content.0.text",
	formatPath:                "output_config.format.schema",
	parametersPath:            "tools.0.input_schema",
}}

func (p providerFixture) startModel(t *testing.T, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	server := p.newServer(t, responses...)
	model := p.newModel(p.model, server.Options()...)
	if p.temperaturePath != "" {
		model = model.With(llms.WithTemperature(0))
	}
	return model, server
}

func TestChain_RetriesOrRejectsInvalidResponsesOnEveryProvider(t *testing.T) {
	for caseName, c := range map[string]struct {
		responses            []fakeapi.Response
		expectedErr          error
		expectedRequestCount int
	}{
		"text instead of a required call": {[]fakeapi.Response{{Text: "Here:\n```json\n" + validRecipeJSON + "\n```", IgnoreTools: true}}, nil, 1},
		"invalid once":                    {[]fakeapi.Response{{Text: invalidRecipeJSON}, {Text: validRecipeJSON}}, nil, 2},
		"empty once":                      {[]fakeapi.Response{{IgnoreTools: true}, {Text: validRecipeJSON}}, nil, 2},
		"always invalid":                  {[]fakeapi.Response{{Text: invalidRecipeJSON}}, outputparser.ErrInvalid, 3},
		"truncated but valid JSON":        {[]fakeapi.Response{{Text: validRecipeJSON, Finish: llms.FinishLength}}, llms.ErrTruncated, 1},
		"refused":                         {[]fakeapi.Response{{Finish: llms.FinishRefused, Text: "No."}}, llms.ErrRefused, 1},
		"rate limited":                    {[]fakeapi.Response{fakeapi.NewRawResponse(429, "slow down")}, llms.ErrRateLimited, 1},
	} {
		for _, provider := range providerFixtures {
			for name, parser := range newParsers(outputparser.For[flatRecipe]()) {
				t.Run(caseName+"/"+provider.name+"/"+provider.model+"/"+name, func(t *testing.T) {
					var expected flatRecipe
					if c.expectedErr == nil {
						expected = expectedRecipe
					}
					model, server := provider.startModel(t, c.responses...)
					actual, err := chain.New(dishPrompt, model, parser).Invoke(t.Context(), "fish and chips")
					require.ErrorIs(t, err, c.expectedErr)
					assert.Equal(t, expected, actual)
					assert.Len(t, server.Requests(), c.expectedRequestCount)

					model, _ = provider.startModel(t, c.responses...)
					updates, err := collectUpdates(t, chain.New(dishPrompt, model, parser))
					require.ErrorIs(t, err, c.expectedErr)
					if err == nil {
						assert.Equal(t, expected, updates[len(updates)-1].Value)
					}
				})
			}
		}
	}
}
