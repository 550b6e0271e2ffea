// Package openai calls OpenAI's models, and any server that implements its APIs,
// through github.com/sashabaranov/go-openai. For Azure, see the azure subpackage.
//
//	model := openai.New("gpt-6-luna")
//	llama := openai.New("llama3.2", llms.WithBaseURL("http://localhost:11434/v1"))
//
// The API key is read from OPENAI_API_KEY, the base URL from OPENAI_BASE_URL or
// OPENAI_API_BASE, the organization from OPENAI_ORG_ID or OPENAI_ORGANIZATION, and
// the project from OPENAI_PROJECT_ID. None of these values is sent to a base URL set in
// code, or together with a key from [llms.ContextWith].
//
// From gpt-5.6 on, OpenAI's models accept a temperature or top-p, and tools on Chat
// Completions, only with reasoning disabled. Such a request is sent with the
// reasoning effort "none". If another effort is set, or the model requires
// reasoning, the call fails with [llms.ErrUnsupported]. gpt-6.1-terra accepts tools
// only on the Responses API.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/openaiwire"
)

const providerName = "openai"

// New returns the model whose name is model, configured by opts. New performs no I/O, so a
// missing API key is reported by the first model call.
func New(model string, opts ...llms.Option) *llms.Model {
	return llms.NewModel(model, &provider{model, openaiwire.InferTraits(model)}, opts...)
}

// WithResponses selects the Responses API if enabled is true, and Chat Completions otherwise.
//
// The default is Responses for OpenAI's reasoning models (gpt-5 and later, and the
// o series) at OpenAI's base URL, unless the request has a seed or stop sequences,
// which Responses does not support. Every other call uses Chat Completions.
func WithResponses(enabled bool) llms.Option {
	return llms.ProviderOption(providerName, openaiwire.ResponsesOption, enabled)
}

// WithExtraBody merges fields into each request body. Objects merge recursively, nil
// deletes a key, and any other value overwrites the existing value. Some field names
// differ between Chat Completions and Responses, so select the API with [WithResponses].
func WithExtraBody(fields map[string]any) llms.Option {
	return apiclient.WithExtraBody(providerName, fields)
}

type provider struct {
	model  string
	traits openaiwire.Traits
}

func (*provider) Service() llms.Service {
	return llms.Service{
		Name:       providerName,
		BaseURL:    "https://api.openai.com/v1",
		BaseURLEnv: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
		KeyEnv:     []string{"OPENAI_API_KEY"},
	}
}

// isOpenAIHost reports whether the host of conn.BaseURL is api.openai.com or a regional subdomain.
func isOpenAIHost(conn llms.Connection) bool {
	host, _, _ := strings.Cut(strings.TrimPrefix(conn.BaseURL, "https://"), "/")
	return host == "api.openai.com" || strings.HasSuffix(host, ".api.openai.com")
}

func (p *provider) resolveTraits(conn llms.Connection) openaiwire.Traits {
	traits := p.traits
	if isOpenAIHost(conn) {
		traits.IsOpenAI, traits.UsesMaxCompletionTokens = true, true
	}
	return traits
}

func (p *provider) Capabilities(conn llms.Connection) llms.Capabilities {
	return p.resolveTraits(conn).Capabilities()
}

func (p *provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	conn := llms.ConnectionFrom(ctx)
	endpoint := &openaiwire.Endpoint{Provider: providerName, Model: p.model, Traits: p.resolveTraits(conn), Conn: conn}
	if conn.FromEnv {
		endpoint.Header = buildAccountHeader()
	}
	return openaiwire.Generate(ctx, endpoint, isOpenAIHost(conn), req, emit)
}

// buildAccountHeader returns the organization and project headers from the environment.
func buildAccountHeader() http.Header {
	header, getEnv := http.Header{}, func(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
	if org := cmp.Or(getEnv("OPENAI_ORG_ID"), getEnv("OPENAI_ORGANIZATION")); org != "" {
		header.Set("OpenAI-Organization", org)
	}
	if project := getEnv("OPENAI_PROJECT_ID"); project != "" {
		header.Set("OpenAI-Project", project)
	}
	return header
}
