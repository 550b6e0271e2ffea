package llms_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

var acmeService = llms.Service{Name: "acme", BaseURL: "https://acme.test", BaseURLEnv: []string{"ACME_URL"}, KeyEnv: []string{"ACME_KEY", "ACME_TOKEN"}}

func TestSettings_RequestOverridesContextAndModel(t *testing.T) {
	s := new(stubProvider)
	baseModel := llms.NewModel("m", s)
	model := baseModel.With(llms.WithTemperature(1), llms.WithTemperature(0.5), llms.WithTopP(0.5), llms.WithMaxTokens(10), llms.WithSeed(1), llms.WithStop("END"))
	ctx := llms.ContextWith(llms.ContextWith(t.Context(), llms.WithTopP(0.1), llms.WithMaxTokens(20)), llms.WithMaxTokens(30))
	req := llms.Prompt("Hi")
	req.Settings = llms.Settings{TopP: new(0.0), Stop: []string{}}
	_, err := model.Invoke(ctx, req)
	require.NoError(t, err)
	assert.Equal(t, llms.Settings{Temperature: new(0.5), TopP: new(0.0), MaxTokens: 30, Seed: new(int64(1)), Stop: []string{}}, s.req.Settings)

	require.NoError(t, invokeModel(t.Context(), model))
	assert.Equal(t, 10, s.req.Settings.MaxTokens, "ContextWith does not modify the model")
	require.NoError(t, invokeModel(t.Context(), baseModel))
	assert.Zero(t, s.req.Settings, "With does not modify its receiver")
}

func TestOptions_InvalidValueFailsCall(t *testing.T) {
	for expected, option := range map[string]llms.Option{
		"temperature is NaN":    llms.WithTemperature(math.NaN()),
		"temperature is -1":     llms.WithTemperature(-1),
		"top-p is 2":            llms.WithTopP(2),
		"token limit is -1":     llms.WithMaxTokens(-1),
		"WithRetries(-1)":       llms.WithRetries(-1),
		"WithTimeout(0s)":       llms.WithTimeout(0),
		"starts with http://":   llms.WithBaseURL("localhost:8080"),
		"must be a URL":         llms.WithBaseURL(""),
		"cannot have a query":   llms.WithBaseURL("https://host.test/v1?api-version=1"),
		"contains a line break": llms.WithAPIKey("one\ntwo"),
		"for another provider":  llms.ProviderOption("other", "WithX", 1),
	} {
		s := new(stubProvider)
		assert.ErrorContains(t, invokeModel(t.Context(), llms.NewModel("m", s, option)), expected)
		assert.Zero(t, s.callCount)
	}
}

func TestConnection_ResolvesURLAndKey(t *testing.T) {
	const otherURL = "http://other.test"
	scopeToAcme := func(opts ...llms.Option) []llms.Option { return []llms.Option{llms.ForProvider("acme", opts...)} }
	for name, c := range map[string]struct {
		env                                   map[string]string
		modelOptions, contextOptions          []llms.Option
		expectedURL, expectedKey, expectedErr string
	}{
		"no key":                          {expectedErr: "set ACME_KEY or ACME_TOKEN"},
		"key in the second variable":      {env: map[string]string{"ACME_TOKEN": " env\r\n"}, expectedURL: acmeService.BaseURL, expectedKey: "env"},
		"key with BOM and CRLF":           {modelOptions: []llms.Option{llms.WithAPIKey("\uFEFFcode\r\n")}, expectedURL: acmeService.BaseURL, expectedKey: "code"},
		"empty key":                       {env: map[string]string{"ACME_KEY": "env"}, contextOptions: scopeToAcme(llms.WithAPIKey("")), expectedErr: "is empty"},
		"URL variable without a key":      {env: map[string]string{"ACME_URL": otherURL + "/"}, expectedURL: otherURL},
		"invalid URL variable":            {env: map[string]string{"ACME_URL": "other"}, expectedErr: "ACME_URL: the base URL"},
		"custom URL option":               {env: map[string]string{"ACME_KEY": "env", "ACME_URL": otherURL}, modelOptions: []llms.Option{llms.WithBaseURL(otherURL)}, expectedURL: otherURL},
		"default URL as an option":        {env: map[string]string{"ACME_KEY": "env"}, modelOptions: []llms.Option{llms.WithBaseURL(acmeService.BaseURL)}, expectedErr: "not sent to a base URL set in code"},
		"context key without ForProvider": {contextOptions: []llms.Option{llms.WithAPIKey("tenant")}, expectedErr: "llms.ForProvider"},
		"context URL without ForProvider": {contextOptions: append(scopeToAcme(), llms.WithBaseURL(otherURL)), expectedErr: "llms.ForProvider"},
		"tenant URL":                      {modelOptions: []llms.Option{llms.WithAPIKey("code")}, contextOptions: scopeToAcme(llms.WithBaseURL(otherURL)), expectedURL: otherURL},
		"tenant URL and key":              {contextOptions: scopeToAcme(llms.WithAPIKey("tenant"), llms.WithBaseURL(otherURL)), expectedURL: otherURL, expectedKey: "tenant"},
		"key for another provider":        {contextOptions: []llms.Option{llms.ForProvider("other", llms.WithAPIKey("tenant"))}, expectedErr: "no API key"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range []string{"ACME_KEY", "ACME_TOKEN", "ACME_URL"} {
				t.Setenv(variable, c.env[variable])
			}
			s := &stubProvider{service: acmeService}
			err := invokeModel(llms.ContextWith(t.Context(), c.contextOptions...), llms.NewModel("m", s, c.modelOptions...))
			if c.expectedErr != "" {
				assert.ErrorContains(t, err, c.expectedErr)
			} else {
				assert.NoError(t, err)
			}
			assert.Equal(t, []string{c.expectedURL, c.expectedKey}, []string{s.conn.BaseURL, s.conn.APIKey})
		})
	}
}

func TestProviderOption_MergesModelAndContext(t *testing.T) {
	s := &stubProvider{service: llms.Service{Name: "acme"}}
	model := llms.NewModel("m", s, llms.ProviderOption("acme", "a", 1))
	require.NoError(t, invokeModel(llms.ContextWith(t.Context(), llms.ProviderOption("acme", "b", 2)), model))
	assert.Equal(t, map[string]any{"a": 1, "b": 2}, s.conn.Options)
	require.NoError(t, invokeModel(t.Context(), model))
	assert.Equal(t, map[string]any{"a": 1}, s.conn.Options)
	assert.ErrorIs(t, invokeModel(t.Context(), model.With(llms.ProviderOption("other", "a", 1))), llms.ErrUnsupported)
	assert.Zero(t, llms.ConnectionFrom(context.Background()))
}
