package gemini_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	"cloud.google.com/go/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/gemini"
)

type staticTokenProvider string

func (t staticTokenProvider) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}

type failingTokenProvider struct{ err error }

func (t failingTokenProvider) Token(context.Context) (*auth.Token, error) { return nil, t.err }

func newVertexModel(opts ...llms.Option) *llms.Model {
	return gemini.NewVertex(currentModel, "kitchen", "europe-west4", opts...).With(llms.WithRetries(0))
}

func TestVertex_AuthorizesAndEncodesRequest(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		server := fakeapi.StartGemini(t, fakeapi.Response{Calls: toolCalls}, fakeapi.NewRawResponse(401, "the token "+fakeapi.APIKey+" has expired"))
		model := newVertexModel(llms.WithBaseURL(server.URL), gemini.WithCredentials(auth.NewCredentials(&auth.CredentialsOptions{
			TokenProvider:          staticTokenProvider(fakeapi.APIKey),
			QuotaProjectIDProvider: auth.CredentialsPropertyFunc(func(context.Context) (string, error) { return "payer", nil }),
		})))
		req := &llms.Request{Messages: userGreeting, Tools: tools, Format: &llms.Format{Schema: []byte(findSchema)}}
		resp, err := invoke(t, model, req)
		require.NoError(t, err)
		assert.Equal(t, toolCalls, resp.ToolCalls())

		_, err = invoke(t, model, fakeapi.AppendFollowUp(t, req, resp))
		assert.ErrorIs(t, err, llms.ErrAuth)
		assert.ErrorContains(t, err, "the token [token] has expired")
		sentRequest := server.LastRequest()
		assert.Contains(t, sentRequest.URL.Path, "/v1beta1/projects/kitchen/locations/europe-west4/publishers/google/models/"+currentModel+":")
		assert.Equal(t, []string{"Bearer " + fakeapi.APIKey, "payer", ""},
			[]string{sentRequest.Header.Get("Authorization"), sentRequest.Header.Get("X-Goog-User-Project"), sentRequest.Header.Get("X-Goog-Api-Key")})
		assert.Equal(t, findSchema, sentRequest.LookupJSON("generationConfig.responseJsonSchema"))
		assert.Equal(t, findSchema, sentRequest.LookupJSON("tools.0.functionDeclarations.0.parametersJsonSchema"))
		assert.Equal(t, toolCalls[0].Arguments, sentRequest.LookupJSON("contents.1.parts.0.functionCall.args"))
		assert.Equal(t, fakeapi.GeminiSignature, sentRequest.LookupText("contents.1.parts.0.thoughtSignature"))
	})
	model := newVertexModel(gemini.WithCredentials(staticTokenProvider(fakeapi.APIKey)))
	assert.NotContains(t, fmt.Sprintf("%+v %#v", *model, *model), fakeapi.APIKey)
}

func TestVertex_CachesAndScopesDefaultCredentials(t *testing.T) {
	server := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok"))
	fakeapi.SetEnv(t, "GOOGLE_VERTEX_BASE_URL", server.URL, "GEMINI_API_KEY", "for-another-service")
	model := newVertexModel()
	_, err := model.Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "WithCredentials")

	lookupCount, originalDetect := 0, *gemini.DetectDefaultCredentials
	t.Cleanup(func() { *gemini.DetectDefaultCredentials = originalDetect })
	*gemini.DetectDefaultCredentials = func() (auth.TokenProvider, error) { lookupCount++; return staticTokenProvider(fakeapi.APIKey), nil }
	for range 2 {
		_, err = model.Invoke(t.Context(), llms.Prompt("Hi"))
		require.NoError(t, err)
	}
	assert.Equal(t, 1, lookupCount)

	for _, opt := range []llms.Option{llms.WithBaseURL(server.URL), gemini.WithCredentials(nil)} {
		_, err = model.With(opt).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrAuth)
	}
	_, err = model.Invoke(llms.ContextWith(t.Context(), llms.ForProvider("gemini", llms.WithAPIKey(""))), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth, "a tenant without a key must not use the application's credentials")
	assert.Len(t, server.Requests(), 2)
}

func TestVertex_ScopesCredentialsToBaseURL(t *testing.T) {
	appServer, tenantServer := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok")), fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok"))
	model := newVertexModel(llms.WithBaseURL(appServer.URL), gemini.WithCredentials(staticTokenProvider(fakeapi.APIKey)))
	ctx := llms.ContextWith(t.Context(), llms.ForProvider("gemini", llms.WithBaseURL(tenantServer.URL)))
	_, err := model.Invoke(ctx, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.NotContains(t, fmt.Sprint(tenantServer.Requests()), fakeapi.APIKey)

	_, err = model.Invoke(llms.ContextWith(ctx, llms.ForProvider("gemini", gemini.WithCredentials(staticTokenProvider(fakeapi.APIKey)))), llms.Prompt("Hi"))
	assert.NoError(t, err)

	_, err = model.Invoke(llms.ContextWith(t.Context(), llms.ForProvider("gemini", llms.WithAPIKey(""))), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth, "a tenant without a key must not use the application's credentials")
	assert.Empty(t, appServer.Requests())

	_, err = model.With(llms.WithAPIKey("the-programs-key")).Invoke(
		llms.ContextWith(t.Context(), llms.ForProvider("gemini", gemini.WithCredentials(staticTokenProvider(fakeapi.APIKey)))), llms.Prompt("Hi"))
	assert.NoError(t, err, "the last credentials option takes precedence")
}

func TestVertex_ClassifiesTokenErrors(t *testing.T) {
	server := fakeapi.StartGemini(t)
	_, err := newVertexModel(llms.WithBaseURL(server.URL), gemini.WithCredentials(failingTokenProvider{errors.New("invalid_grant")})).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "invalid_grant")

	_, err = newVertexModel(llms.WithBaseURL(server.URL), gemini.WithCredentials(failingTokenProvider{&net.DNSError{}})).Invoke(t.Context(), llms.Prompt("Hi"))
	var apiErr *llms.APIError
	require.ErrorAs(t, err, &apiErr)
	assert.True(t, apiErr.Retryable)
	assert.Empty(t, server.Requests())
}

func TestVertex_DerivesHostFromLocation(t *testing.T) {
	fakeapi.SetEnv(t)
	offlineClient := llms.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("offline") })})
	for location, expected := range map[string]string{
		"global": "https://aiplatform.googleapis.com/", "eu": "https://aiplatform.eu.rep.googleapis.com/",
		"us-east1": "https://us-east1-aiplatform.googleapis.com/", "example.com/": "expected a project ID and a location", "": "expected a project ID",
	} {
		_, err := gemini.NewVertex(currentModel, "kitchen", location, offlineClient, gemini.WithCredentials(staticTokenProvider("t")), llms.WithRetries(0)).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.ErrorContains(t, err, expected)
	}
}
