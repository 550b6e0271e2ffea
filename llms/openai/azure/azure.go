// Package azure calls the models of an Azure OpenAI resource.
//
//	model := azure.New("my-deployment", azure.WithModel("gpt-6-luna"))
//
// Unless a base URL is set in code, the URL is read from AZURE_OPENAI_ENDPOINT, such as
// https://my-resource.openai.azure.com, and the API key from AZURE_OPENAI_API_KEY.
// For Microsoft Entra ID, set no key and pass [llms.WithHTTPClient] a client that
// adds the token.
//
// The provider name is "azure", so an API key set for "openai" is never sent to Azure.
// Requests and responses are otherwise processed as in package openai.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/openaiwire"
)

const (
	providerName  = "azure"
	modelOption   = "WithModel"
	versionOption = "WithAPIVersion"
)

// New returns the model whose Azure deployment name is deployment, configured by opts. New
// performs no I/O, so a missing base URL or API key is reported by the first model call.
func New(deployment string, opts ...llms.Option) *llms.Model {
	return llms.NewModel(deployment, &provider{deployment, openaiwire.InferTraits(deployment)}, opts...)
}

// WithModel specifies the deployed model, such as "gpt-6-luna", which determines the
// request parameters. WithModel is required unless the deployment name starts with model.
func WithModel(model string) llms.Option {
	return llms.ProviderOption(providerName, modelOption, openaiwire.InferTraits(model))
}

// WithAPIVersion selects version, a dated API version such as "2024-10-21", instead of v1.
func WithAPIVersion(version string) llms.Option {
	return llms.ProviderOption(providerName, versionOption, version)
}

// WithResponses selects the Responses API if enabled is true, and Chat Completions
// otherwise. The default is Responses for OpenAI's reasoning models on v1, unless
// the request has a seed or stop sequences.
func WithResponses(enabled bool) llms.Option {
	return llms.ProviderOption(providerName, openaiwire.ResponsesOption, enabled)
}

// WithExtraBody merges fields into each request body. Objects merge recursively, nil
// deletes a key, and any other value overwrites the existing value.
func WithExtraBody(fields map[string]any) llms.Option {
	return apiclient.WithExtraBody(providerName, fields)
}

type provider struct {
	deployment string
	traits     openaiwire.Traits
}

func (*provider) Service() llms.Service {
	return llms.Service{Name: providerName, BaseURLEnv: []string{"AZURE_OPENAI_ENDPOINT"}, KeyEnv: []string{"AZURE_OPENAI_API_KEY"}}
}

func (p *provider) resolveTraits(conn llms.Connection) openaiwire.Traits {
	if traits, ok := conn.Options[modelOption].(openaiwire.Traits); ok {
		return traits
	}
	traits := p.traits
	traits.UsesMaxCompletionTokens = traits.UsesMaxCompletionTokens || !traits.IsOpenAI // assume gpt-5 or later for an unrecognized deployment name
	return traits
}

func (p *provider) Capabilities(conn llms.Connection) llms.Capabilities {
	return p.resolveTraits(conn).Capabilities()
}

func (p *provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	conn := llms.ConnectionFrom(ctx)
	switch {
	case conn.BaseURL == "":
		return nil, errors.New("no base URL: set AZURE_OPENAI_ENDPOINT, or pass llms.WithBaseURL")
	case conn.APIKey == "" && httpclient.IsDefault(conn.HTTPClient):
		return nil, fmt.Errorf("%w: no API key: pass llms.WithAPIKey, or set both AZURE_OPENAI_API_KEY and AZURE_OPENAI_ENDPOINT", llms.ErrAuth)
	}
	resourceURL := strings.TrimSuffix(strings.TrimSuffix(conn.BaseURL, "/openai/v1"), "/openai")
	version, _ := conn.Options[versionOption].(string)
	endpoint := &openaiwire.Endpoint{Provider: providerName, Model: p.deployment, Traits: p.resolveTraits(conn), Conn: conn}
	endpoint.ConfigureSDK = func(config *sdk.ClientConfig) {
		if version == "" {
			config.BaseURL = resourceURL + "/openai/v1"
			return
		}
		config.BaseURL, config.APIVersion, config.APIType = resourceURL, version, sdk.APITypeAzure
		config.AzureModelMapperFunc = func(string) string { return url.PathEscape(p.deployment) }
		if conn.APIKey == "" {
			config.APIType = sdk.APITypeAzureAD // otherwise the SDK sends an empty Api-Key header
		}
	}
	return openaiwire.Generate(ctx, endpoint, version == "", req, emit)
}
