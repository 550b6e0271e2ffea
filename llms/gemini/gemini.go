// Package gemini calls Google's models through google.golang.org/genai, on the
// Gemini API or on Vertex AI.
//
//	model := gemini.New("gemini-3.8-flash")
//	vertexModel := gemini.NewVertex("gemini-3.8-flash", "my-project", "europe-west4")
//
// Unless a base URL is set in code, New reads the API key from GEMINI_API_KEY or
// GOOGLE_API_KEY and the base URL from GOOGLE_GEMINI_BASE_URL. New ignores the
// SDK's other environment variables and never uses default credentials.
//
// The package supports text, files, streaming, tools, response schemas and
// thinking. Thought signatures are stored in the response's Message.Payload and
// resent with that message.
package gemini

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/geminiwire"
)

const providerName = "gemini"

// New returns the Gemini API model whose name is model, configured by opts. New performs no
// I/O, so a missing API key is reported by the first model call.
func New(model string, opts ...llms.Option) *llms.Model {
	return llms.NewModel(model, newProvider(model), opts...)
}

const (
	budgetOption   = "WithThinkingBudget"
	thoughtsOption = "WithThoughts"
)

// WithThinkingBudget limits a Gemini 2.5 model to maxTokens thinking tokens: 0
// disables thinking, and -1 selects a dynamic budget. Later models require
// [llms.WithReasoningEffort], which Gemini 2.5 also accepts.
func WithThinkingBudget(maxTokens int32) llms.Option {
	return llms.ProviderOption(providerName, budgetOption, maxTokens)
}

// WithThoughts requests a summary of the model's reasoning in Response.Reasoning.
func WithThoughts() llms.Option { return llms.ProviderOption(providerName, thoughtsOption, true) }

// WithExtraBody merges fields, such as "safetySettings", into each request body. Objects
// merge recursively, nil deletes a key, and any other value overwrites the existing value.
func WithExtraBody(fields map[string]any) llms.Option {
	return apiclient.WithExtraBody(providerName, fields)
}

type provider struct {
	model     string
	vertex    *vertexBackend // nil for the Gemini API
	configErr error          // if non-nil, Generate always returns configErr

	// isLegacy is true for a model older than Gemini 3: thinking is configured by a token
	// budget, tool calls have no IDs, and a response schema cannot be combined with tools.
	isLegacy bool
}

var majorVersionPattern = regexp.MustCompile(`\bgemini-(\d+)`)

// newProvider returns the provider for model. isLegacy is false if model has no version, as in gemini-flash-latest.
func newProvider(model string) *provider {
	p := &provider{model: model, configErr: geminiwire.ValidateModelName(model)}
	if match := majorVersionPattern.FindStringSubmatch(model); match != nil {
		majorVersion, _ := strconv.Atoi(match[1])
		p.isLegacy = majorVersion < 3
	}
	return p
}

func (p *provider) Service() llms.Service {
	service := geminiwire.NewService(providerName)
	if p.vertex != nil {
		service = p.vertex.buildService()
	}
	if p.configErr != nil {
		service.KeyEnv = nil // report configErr rather than a missing API key
	}
	return service
}

var (
	nativeDialects   = []llms.Dialect{llms.DialectGeminiJSON}
	functionDialects = []llms.Dialect{llms.DialectGeminiJSON, llms.DialectJSONSchema}
)

func (p *provider) Capabilities(llms.Connection) llms.Capabilities {
	return llms.Capabilities{Native: nativeDialects, Function: functionDialects, NativeWithTools: !p.isLegacy}
}

func (p *provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	if p.configErr != nil {
		return nil, p.configErr
	}
	conn := llms.ConnectionFrom(ctx)
	sdkRequest, err := p.buildRequest(req, conn)
	if err != nil {
		return nil, err
	}
	httpRequest, err := p.encodeRequest(ctx, sdkRequest, conn.BaseURL, emit != nil)
	if err != nil {
		return nil, err
	}
	accessToken, err := p.vertex.setAccessToken(ctx, &conn, httpRequest.Header)
	if err != nil {
		return nil, err
	}
	resp, err := geminiwire.Send(ctx, conn, httpRequest, req, emit)
	if apiErr, ok := errors.AsType[*llms.APIError](err); ok && accessToken != "" {
		apiErr.Message = strings.ReplaceAll(apiErr.Message, accessToken, "[token]") // a Model redacts only the API key
	}
	return resp, err
}
