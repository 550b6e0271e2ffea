package gemini

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/genai"

	"github.com/catena/catena/llms/internal/apiclient"
)

// The SDK reads each empty ClientConfig field from the environment, and may log the
// value. Each backend therefore has one shared client with placeholder values in those
// fields. The base URL, credentials and HTTP client are set per call.
var (
	getGeminiClient = newLazyClient(genai.ClientConfig{Backend: genai.BackendGeminiAPI})
	getVertexClient = newLazyClient(genai.ClientConfig{Backend: genai.BackendVertexAI, Project: placeholderValue, Location: placeholderValue})
)

const placeholderValue = "unused"

func newLazyClient(config genai.ClientConfig) func() (*genai.Client, error) {
	return sync.OnceValues(func() (*genai.Client, error) {
		config.APIKey, config.HTTPClient = placeholderValue, &http.Client{Transport: contextTransport{}}
		config.HTTPOptions = genai.HTTPOptions{BaseURL: "http://unused.invalid", APIVersion: placeholderValue}
		return genai.NewClient(context.Background(), &config)
	})
}

type interceptorKey struct{}

// contextTransport passes each request to the interceptor in its context.
type contextTransport struct{}

func (contextTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return req.Context().Value(interceptorKey{}).(*apiclient.Interceptor).RoundTrip(req)
}

// encodeRequest returns the SDK's unauthenticated request for r at baseURL, which streams if streaming is true.
func (p *provider) encodeRequest(ctx context.Context, r *request, baseURL string, streaming bool) (*apiclient.Request, error) {
	getClient, model, apiVersion := getGeminiClient, p.model, "v1beta" // API version v1 has no model aliases or preview models
	if p.vertex != nil {
		getClient, model, apiVersion = getVertexClient, p.vertex.formatResourceName(p.model), "v1beta1"
	}
	client, err := getClient()
	if err != nil {
		return nil, err
	}
	r.config.HTTPOptions = &genai.HTTPOptions{
		BaseURL: strings.TrimSuffix(baseURL, "/"+apiVersion), APIVersion: apiVersion, ExtrasRequestProvider: r.rawJSON.restoreDocuments,
	}
	return apiclient.CaptureRequest(func(interceptor *apiclient.Interceptor) (err error) {
		ctx := context.WithValue(ctx, interceptorKey{}, interceptor)
		if !streaming {
			_, err = client.Models.GenerateContent(ctx, model, r.contents, &r.config)
			return err
		}
		for _, err = range client.Models.GenerateContentStream(ctx, model, r.contents, &r.config) {
			break // the first iteration sends the request
		}
		return err
	})
}
