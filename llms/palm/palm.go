// Package palm calls Google's models through github.com/google/generative-ai-go.
//
//	model := palm.New("gemini-3.8-flash")
//
// The PaLM service was shut down in August 2024, and this SDK calls Gemini. A PaLM
// model name, such as "text-bison-001", causes an error that suggests a Gemini model.
//
// Unless a base URL is set in code, the API key is read from GEMINI_API_KEY or
// GOOGLE_API_KEY and the base URL from GOOGLE_GEMINI_BASE_URL. The key is sent in
// a header, never in the URL. Google's default credentials are never used.
//
// The package supports text, images, PDFs, streaming, function calls and response
// schemas. Calls return [llms.ErrUnsupported] for input that the SDK cannot encode: a seed,
// a reasoning effort, a schema with maps, unions or recursion, a conversation that
// does not end with a user message, and tool calls or results in the history. The
// SDK sorts schema keys alphabetically, so the model may output fields in alphabetical order.
// Package llms/gemini supports all of these inputs except recursive schemas.
package palm

import (
	"context"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/geminiwire"
)

const providerName = "palm"

// New returns the Gemini model whose name is model, configured by opts. New performs no I/O,
// so a missing API key is reported by the first model call.
func New(model string, opts ...llms.Option) *llms.Model {
	return llms.NewModel(model, provider{model, geminiwire.ValidateModelName(model)}, opts...)
}

// WithExtraBody merges fields, such as "safetySettings", into each request body. Objects
// merge recursively, nil deletes a key, and any other value overwrites the existing value.
func WithExtraBody(fields map[string]any) llms.Option {
	return apiclient.WithExtraBody(providerName, fields)
}

type provider struct {
	model     string
	configErr error // if non-nil, Generate always returns configErr
}

func (p provider) Service() llms.Service {
	service := geminiwire.NewService(providerName)
	if p.configErr != nil {
		service.KeyEnv = nil // report configErr rather than a missing API key
	}
	return service
}

var dialects = []llms.Dialect{llms.DialectGeminiOpenAPI}

func (provider) Capabilities(llms.Connection) llms.Capabilities {
	return llms.Capabilities{Native: dialects, Function: dialects}
}

func (p provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	if p.configErr != nil {
		return nil, p.configErr
	}
	httpRequest, err := encodeRequest(ctx, p.model, req, emit != nil)
	if err != nil {
		return nil, err
	}
	return geminiwire.Send(ctx, llms.ConnectionFrom(ctx), httpRequest, req, emit)
}
