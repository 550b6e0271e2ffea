// Package geminiwire holds the parts of the Gemini API that are independent of
// the SDK: its endpoint, model names, response decoding and error classification.
package geminiwire

import (
	"context"
	"fmt"
	"regexp"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// suggestedModel is the example model name in the errors of ValidateModelName.
const suggestedModel = "gemini-3.8-flash"

// NewService returns a Service named providerName with the Gemini base URL and environment variables.
func NewService(providerName string) llms.Service {
	return llms.Service{
		Name:       providerName,
		BaseURL:    "https://generativelanguage.googleapis.com",
		BaseURLEnv: []string{"GOOGLE_GEMINI_BASE_URL"},
		KeyEnv:     []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	}
}

var (
	palmModelPattern = regexp.MustCompile(`(?i)\b(bison|unicorn|gecko|palm2?)\b`)
	modelNamePattern = regexp.MustCompile(`^((models|tunedModels|endpoints)/)?\w[\w@-]*(\.[\w@-]+)*$`)
)

// ValidateModelName returns an error if model is the name of a PaLM model or is unsafe in a URL path.
func ValidateModelName(model string) error {
	switch {
	case palmModelPattern.MatchString(model):
		return fmt.Errorf("%w: the PaLM service is shut down: use a Gemini model, such as %q", llms.ErrUnsupported, suggestedModel)
	case !modelNamePattern.MatchString(model):
		return fmt.Errorf("invalid model name %q, expected one such as %q", model, suggestedModel)
	}
	return nil
}

// Send sends httpRequest, the SDK's encoding of req, decodes the response and passes its
// deltas to emit. Send sets a non-empty conn.APIKey as a header. The SDKs never receive
// conn.APIKey, because generative-ai-go would add the key to the URL.
func Send(ctx context.Context, conn llms.Connection, httpRequest *apiclient.Request, req *llms.Request, emit apiclient.EmitFunc) (*llms.Response, error) {
	if httpRequest.Header.Del("X-Goog-Api-Key"); conn.APIKey != "" {
		httpRequest.Header.Set("X-Goog-Api-Key", conn.APIKey)
	}
	return apiclient.Send(ctx, conn, httpRequest, &decoder{req: req, emit: emit})
}

// PayloadProvider is the Payload.Provider of both llms/gemini and llms/palm,
// because a thought signature is valid with either SDK.
const PayloadProvider = "gemini"

// Signatures is a message payload: the base64 thought signature of each text part
// and each tool call, in order. The element for a part without a signature is "".
type Signatures struct {
	Texts []string `json:"texts,omitempty"`
	Calls []string `json:"calls,omitempty"`
}
