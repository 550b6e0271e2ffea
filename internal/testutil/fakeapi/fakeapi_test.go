package fakeapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
)

// assertRejected asserts that posting body to url returns HTTP 400 with expected
// in its message. A fake that accepted invalid requests would hide adapter bugs.
func assertRejected(t *testing.T, url, expected, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+fakeapi.APIKey)
	req.Header.Set("X-Goog-Api-Key", fakeapi.APIKey)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	actual, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusBadRequest, resp.StatusCode, expected)
	assert.Contains(t, string(actual), expected)
}

func TestOpenAI_RejectsInvalidRequests(t *testing.T) {
	url := fakeapi.StartOpenAI(t, fakeapi.NewTextResponse("ok")).URL + "/chat/completions"
	buildStrictFormat := func(schema string) string {
		return `"response_format":{"type":"json_schema","json_schema":{"name":"a","strict":true,"schema":` + schema + `}}`
	}
	buildFormatWithProperty := func(property string) string {
		return buildStrictFormat(`{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":` + property + `}}`)
	}
	for expected, fields := range map[string]string{
		"unknown field":          `"colour":1`,
		"max_tokens":             `"max_tokens":5`,
		"temperature":            `"temperature":0`,
		"'stream' is enabled":    `"stream_options":{"include_usage":true}`,
		"'tools' are specified":  `"tool_choice":"auto"`,
		"Function tools with":    `"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}]`,
		"name must match":        `"tools":[{"type":"function","function":{"name":"a b"}}]`,
		"must be of type object": buildStrictFormat(`{"type":"array"}`),
		"missing 'a'":            buildStrictFormat(`{"type":"object","additionalProperties":false,"properties":{"a":{"type":"string"}}}`),
		"to be false":            buildFormatWithProperty(`{"type":"object","additionalProperties":{"type":"string"}}`),
		"'allOf' is not":         buildFormatWithProperty(`{"allOf":[]}`),
		"'uri' is not":           buildFormatWithProperty(`{"anyOf":[{"type":"string","format":"uri"}]}`),
		"needs one result":       `"messages":[{"role":"tool","tool_call_id":"a","content":""}]`,
	} {
		assertRejected(t, url, expected, `{"model":"gpt-6-luna","messages":[{"role":"user","content":"Hi"}],`+fields+`}`)
	}
}

func TestGemini_RejectsInvalidRequests(t *testing.T) {
	url := fakeapi.StartGemini(t, fakeapi.NewTextResponse("ok")).URL + "/v1beta/models/gemini-3.8-flash:generateContent"
	buildFormat := func(schema string) string {
		return `"generationConfig":{"responseMimeType":"application/json","responseSchema":` + schema + `}`
	}
	for expected, fields := range map[string]string{
		"additionalProperties":   buildFormat(`{"type":"object","additionalProperties":false}`),
		"$ref":                   buildFormat(`{"type":"array","items":{"$ref":"#"}}`),
		"one must be specified":  buildFormat(`{"type":["string","null"]}`),
		"should be non-empty":    buildFormat(`{"type":6}`),
		"items: missing":         buildFormat(`{"type":"ARRAY"}`),
		"only allowed for":       buildFormat(`{"type":3,"enum":["1"]}`),
		"response mime type":     `"generationConfig":{"responseSchema":{"type":1}}`,
		"must be OBJECT":         `"tools":[{"functionDeclarations":[{"name":"f","parameters":{"type":1}}]}]`,
		"without function_decl":  `"toolConfig":{"functionCallingConfig":{"mode":"ANY"}}`,
		"one initialized field":  `"systemInstruction":{"parts":[{"text":""}]}`,
		"missing a thought_sign": `"contents":[{"role":"model","parts":[{"functionCall":{"name":"f"}}]}]`,
	} {
		assertRejected(t, url, expected, `{"contents":[{"role":"user","parts":[{"text":"Hi"}]}],`+fields+`}`)
	}
}
