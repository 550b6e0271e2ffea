// Package anthropic calls Claude through github.com/anthropics/anthropic-sdk-go/v2.
//
//	model := anthropic.New("claude-sonnet-5-5")
//
// Unless a base URL is set in code, the API key is read from ANTHROPIC_API_KEY and
// the base URL from ANTHROPIC_BASE_URL. The SDK's other environment variables and
// its profiles are ignored.
//
// The package supports text, images, PDFs, streaming, tools, response schemas and
// thinking. The API has no seed parameter and requires max_tokens, which
// [llms.WithMaxTokens] sets. The default is 32,000, or 4,096 before Claude 3.7.
//
// Thinking blocks are stored in the response's Message.Payload and resent with that message.
// From Claude 5.1 on, the API rejects a thinking block whose request prefix (tools, system
// text and earlier messages) has changed, so the provider omits such a block.
package anthropic

import (
	"context"
	"slices"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

const providerName = "anthropic"

// New returns the Claude model whose name is model, configured by opts. New performs no I/O,
// so a missing API key is reported by the first model call.
func New(model string, opts ...llms.Option) *llms.Model {
	return llms.NewModel(model, provider{model, inferTraits(model)}, opts...)
}

const (
	budgetOption = "WithThinkingBudget"
	betasOption  = "WithBetas"
)

// WithThinkingBudget limits a model up to Claude 4.6 to maxTokens thinking tokens;
// maxTokens must be at least 1,024. Later models require [llms.WithReasoningEffort],
// which earlier models also accept.
func WithThinkingBudget(maxTokens int) llms.Option {
	return llms.ProviderOption(providerName, budgetOption, maxTokens)
}

// WithBetas enables the API's beta features that are listed in names.
func WithBetas(names ...string) llms.Option {
	return llms.ProviderOption(providerName, betasOption, slices.Clone(names))
}

// WithExtraBody merges fields, such as "cache_control", into each request body. Objects
// merge recursively, nil deletes a key, and any other value overwrites the existing value.
func WithExtraBody(fields map[string]any) llms.Option {
	return apiclient.WithExtraBody(providerName, fields)
}

type provider struct {
	model string
	traits
}

func (provider) Service() llms.Service {
	return llms.Service{
		Name:       providerName,
		BaseURL:    "https://api.anthropic.com",
		BaseURLEnv: []string{"ANTHROPIC_BASE_URL"},
		KeyEnv:     []string{"ANTHROPIC_API_KEY"},
	}
}

var dialects = []llms.Dialect{llms.DialectAnthropic, llms.DialectJSONSchema}

func (p provider) Capabilities(conn llms.Connection) llms.Capabilities {
	capabilities := llms.Capabilities{Function: dialects[1:], RejectsRequiredToolChoice: func(settings llms.Settings) bool {
		thinkingConfig, _ := p.buildThinkingConfig(settings.ReasoningEffort, conn.Options) // Generate reports an invalid thinking configuration
		return p.rejectsRequiredToolChoice || thinkingConfig.OfEnabled != nil
	}}
	if p.supportsSchemas {
		capabilities.Native, capabilities.Function, capabilities.NativeWithTools = dialects[:1], dialects, true
	}
	return capabilities
}

func (p provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	conn := llms.ConnectionFrom(ctx)
	sdkRequest, err := p.buildRequest(req, conn.Options)
	if err != nil {
		return nil, err
	}
	httpRequest, err := sdkRequest.encode(ctx, conn, emit != nil)
	if err != nil {
		return nil, err
	}
	return apiclient.Send(ctx, conn, httpRequest, &decoder{req: req, prefixDigest: sdkRequest.prefix.computeDigest(), emit: emit})
}
