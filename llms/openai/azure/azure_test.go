package azure_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai/azure"
)

const resourceURL = "https://resource.test"

// A spyTransport records the last request and returns a fixed response, without network I/O.
type spyTransport struct{ fakeapi.Request }

func (s *spyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	requestBody, _ := io.ReadAll(req.Body)
	s.Request = fakeapi.Request{URL: req.URL, Header: req.Header, Body: string(requestBody)}
	body := `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`
	if strings.HasSuffix(req.URL.Path, "/responses") {
		body, _, _ = fakeapi.FormatResponsesBody("m", fakeapi.Response{}, []string{"ok"}, "")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func captureRequest(t *testing.T, deployment string, opts ...llms.Option) fakeapi.Request {
	var transport spyTransport
	resp, err := azure.New(deployment, opts...).With(llms.WithHTTPClient(&http.Client{Transport: &transport})).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, "ok", resp.Text())
	return transport.Request
}

func setEnv(t *testing.T, endpoint, key string) {
	fakeapi.SetEnv(t, "AZURE_OPENAI_ENDPOINT", endpoint, "AZURE_OPENAI_API_KEY", key, "OPENAI_API_KEY", "openai", "OPENAI_ORG_ID", "org")
}

func TestRequest_BuildsURLForAPIVersion(t *testing.T) {
	datedVersion := azure.WithAPIVersion("2024-10-21")
	for _, suffix := range []string{"/", "/openai", "/openai/v1/"} {
		setEnv(t, resourceURL+suffix, "azure")
		for expected, requests := range map[string][]fakeapi.Request{
			"/openai/v1/chat/completions": {captureRequest(t, "prod"), captureRequest(t, "gpt-4o"), captureRequest(t, "gpt-6-luna", azure.WithResponses(false))},
			"/openai/v1/responses":        {captureRequest(t, "gpt-6-luna"), captureRequest(t, "prod", azure.WithModel("gpt-6-luna"))},
			"/openai/deployments/gpt-5.6-sol/chat/completions?api-version=2024-10-21": {captureRequest(t, "gpt-5.6-sol", datedVersion)},
			"/openai/deployments/a%2F..%3Fb/chat/completions?api-version=2024-10-21":  {captureRequest(t, "a/..?b", datedVersion)},
			"/openai/responses?api-version=2024-10-21":                                {captureRequest(t, "prod", datedVersion, azure.WithResponses(true))},
		} {
			for _, req := range requests {
				assert.Equal(t, resourceURL+expected, req.URL.String())
			}
		}
	}
}

func TestRequest_UsesOnlyAzureKey(t *testing.T) {
	setEnv(t, resourceURL, "azure")
	datedVersion := azure.WithAPIVersion("2024-10-21")
	header := captureRequest(t, "prod", llms.ForProvider("openai", llms.WithAPIKey("tenant"))).Header
	assert.Equal(t, "Bearer azure", header.Get("Authorization"))
	assert.Empty(t, header.Get("OpenAI-Organization"))
	assert.Equal(t, "azure", captureRequest(t, "prod", datedVersion).Header.Get("Api-Key"))

	header = captureRequest(t, "prod", datedVersion, llms.WithBaseURL("https://other.test")).Header
	assert.NotContains(t, header, "Api-Key")
	assert.NotContains(t, header, "Authorization")
}

func TestModel_ReportsMissingConfiguration(t *testing.T) {
	setEnv(t, "", "azure")
	_, err := azure.New("prod").Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "AZURE_OPENAI_ENDPOINT")

	server := fakeapi.StartOpenAI(t)
	setEnv(t, server.URL, "")
	_, err = azure.New("prod").Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "AZURE_OPENAI_API_KEY")
	assert.Empty(t, server.Requests())
}

func TestWithModel_SelectsRequestParameters(t *testing.T) {
	setEnv(t, resourceURL, "azure")
	req := captureRequest(t, "prod", azure.WithModel("gpt-6-luna"), llms.WithTemperature(0), azure.WithExtraBody(map[string]any{"user": "u1"}))
	assert.Equal(t, []string{`"prod"`, "0", `"none"`, `"u1"`}, []string{req.LookupJSON("model"), req.LookupJSON("temperature"), req.LookupJSON("reasoning.effort"), req.LookupJSON("user")})
	assert.Equal(t, "50", captureRequest(t, "prod", llms.WithMaxTokens(50)).LookupJSON("max_completion_tokens"))
	assert.Equal(t, "50", captureRequest(t, "prod", llms.WithMaxTokens(50), azure.WithModel("DeepSeek-V3")).LookupJSON("max_tokens"))
}
