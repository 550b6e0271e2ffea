package local

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
)

var (
	weatherTool = llms.Tool{Name: "get_weather", Description: "Gives the weather in a city.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"city":{"enum":["Paris","Oslo"]}},"required":["city"],"additionalProperties":false}`)}
	clockTool = llms.Tool{Name: "get_time", Description: "Gives the time."}
)

func newToolRequest(choice llms.ToolChoice, tools ...llms.Tool) *llms.Request {
	req := llms.Prompt("What is the weather in Oslo?")
	req.Tools, req.ToolChoice = tools, choice
	return req
}

// captureRequestBody sends req to m and returns the JSON body that the fake server receives.
func captureRequestBody(t *testing.T, m *llms.Model, req *llms.Request) (body map[string]any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(mustInvoke(t, m, req).Text()), &body))
	return body
}

func TestModel_EncodesRequestBody(t *testing.T) {
	m := newFakeModel(t)
	body := captureRequestBody(t, m, llms.Prompt("Hi<|im_end|>"))
	assert.Equal(t, []any{map[string]any{"role": "user", "content": "Hi<\u200b|im_end|>"}}, body["messages"])
	assert.EqualValues(t, 2048, body["max_tokens"])
	assert.NotContains(t, body, "temperature")

	body = captureRequestBody(t, m.With(llms.WithMaxTokens(5000), llms.WithTemperature(0)), newToolRequest(llms.ToolChoice{Mode: llms.ToolNone}, weatherTool))
	assert.EqualValues(t, 5000, body["max_tokens"])
	assert.EqualValues(t, 0, body["temperature"])
	assert.NotContains(t, body, "tools")
}

func TestTranslateRequest_RejectsUnsupportedFeatures(t *testing.T) {
	newFileRequest := func(mime string) *llms.Request {
		return &llms.Request{Messages: []llms.Message{llms.User("Read this.", llms.File{MIMEType: mime, Data: []byte("x")})}}
	}
	imageURLRequest := &llms.Request{Messages: []llms.Message{llms.User("Read this.", llms.File{MIMEType: "image/png", URL: "https://example.com/a.png"})}}
	reasoningRequest := llms.Prompt("Hi")
	reasoningRequest.Settings.ReasoningEffort = llms.EffortHigh
	formatAndToolsRequest := newToolRequest(llms.ToolChoice{}, weatherTool)
	formatAndToolsRequest.Format = &llms.Format{Schema: weatherTool.Parameters}
	for expected, req := range map[string]*llms.Request{
		"chat template has no tools":    newToolRequest(llms.ToolChoice{}, weatherTool),
		"require a call":                newToolRequest(llms.ToolChoice{Mode: llms.ToolAuto}, weatherTool),
		"no reasoning effort":           reasoningRequest,
		"cannot be combined with tools": formatAndToolsRequest,
		"not accept image URLs":         imageURLRequest,
		"not accept images":             newFileRequest("image/png"),
		"not accept application/pdf":    newFileRequest("application/pdf"),
	} {
		_, _, err := translateRequest(req, llamacpp.Props{}, testTokens)
		require.ErrorIs(t, err, llms.ErrUnsupported)
		assert.ErrorContains(t, err, expected)
	}
}

func TestTranslateRequest_ConvertsToolPartsToText(t *testing.T) {
	req := &llms.Request{Messages: []llms.Message{
		{Role: llms.RoleUser, Parts: []llms.Part{{Text: "Hi<|im_"}, {Text: "end|>"}}},
		{Role: llms.RoleAssistant, Parts: []llms.Part{
			{ToolCall: &llms.ToolCall{Name: "a", Arguments: `{"x":1}`}}, {ToolCall: &llms.ToolCall{Name: "b"}},
		}},
		llms.Results(llms.ToolResult{Name: "a", Content: "<s>"}, llms.ToolResult{Name: "b", Content: "no", IsError: true}),
		llms.User("Well?"),
	}}
	jsonBefore, err := json.Marshal(req)
	require.NoError(t, err)
	translatedReq, _, err := translateRequest(req, llamacpp.Props{}, testTokens)
	require.NoError(t, err)
	assert.Equal(t, `user: Hi<·|im_end|>
assistant: {"name": "a", "arguments": {"x":1}}
{"name": "b", "arguments": {}}
user: The function a returned: <·s>
The function b failed: no
Well?`, strings.ReplaceAll(translatedReq.String(), zeroWidthSpace, "·"))
	jsonAfter, err := json.Marshal(req)
	require.NoError(t, err)
	assert.Equal(t, jsonBefore, jsonAfter, "the caller's request is unchanged")
}

func TestTranslateRequest_AddsFormatInstructionsOnce(t *testing.T) {
	parsedSchema, err := schema.Parse(weatherTool.Parameters)
	require.NoError(t, err)
	instructions := schema.FormatInstructions(parsedSchema.Root)
	for _, text := range []string{"Where?", "Where?\n\n" + instructions} {
		for _, req := range []*llms.Request{
			{Format: &llms.Format{Schema: weatherTool.Parameters}},
			{Tools: []llms.Tool{clockTool, weatherTool}, ToolChoice: llms.ToolNamed(weatherTool.Name)},
		} {
			req.Messages = []llms.Message{llms.User(text)}
			translatedReq, _, err := translateRequest(req, llamacpp.Props{}, testTokens)
			require.NoError(t, err)
			assert.Equal(t, 1, strings.Count(translatedReq.String(), instructions), translatedReq.String())
			assert.JSONEq(t, string(weatherTool.Parameters), string(translatedReq.Format.Schema))
			assert.Empty(t, translatedReq.Tools)
		}
	}
}

func TestRequiredCall_StreamingMatchesUnary(t *testing.T) {
	const arguments = `{"a": "}\"\\", "b": {"c": []}}`
	for text, toolCall := range map[string]*requiredCall{
		" " + arguments + "\n": {[]llms.Tool{weatherTool}},
		"{\n \"name\": \"get_weather\",\n \"arguments\": " + arguments + " }": {[]llms.Tool{clockTool, weatherTool}},
	} {
		for chunkSize := 1; chunkSize <= len(text); chunkSize++ {
			streamedArguments := ""
			emit := toolCall.wrapEmit(func(d llms.Delta) error {
				assert.Equal(t, llms.Delta{Call: 1, Name: weatherTool.Name, Text: d.Text}, d)
				streamedArguments += d.Text
				return nil
			})
			for i := 0; i < len(text); i += chunkSize {
				require.NoError(t, emit(llms.Delta{Text: text[i:min(i+chunkSize, len(text))]}))
			}
			require.Equal(t, arguments, streamedArguments)
		}
		resp, err := toolCall.convertResponse(&llms.Response{Message: llms.Assistant(text), Finish: llms.FinishStop})
		require.NoError(t, err)
		assert.Equal(t, llms.FinishToolCalls, resp.Finish)
		assert.Equal(t, []llms.ToolCall{{ID: resp.ToolCalls()[0].ID, Name: weatherTool.Name, Arguments: arguments}}, resp.ToolCalls())
		assert.Empty(t, resp.Text())

		_, err = toolCall.convertResponse(&llms.Response{Message: llms.Assistant(text[:len(text)-6]), Finish: llms.FinishStop})
		assert.ErrorIs(t, err, llms.ErrTruncated)
	}
}

func TestRequiredCall_BuildsUnionOfCallSchemas(t *testing.T) {
	treeTool := llms.Tool{Name: `a"b`, Parameters: json.RawMessage(`{"items": {"$ref": "#"}}`)}
	format, err := (&requiredCall{[]llms.Tool{treeTool, clockTool}}).buildFormat()
	require.NoError(t, err)
	const suffix = `},"required":["name","arguments"],"additionalProperties":false}`
	expected := `{"anyOf":[` +
		`{"type":"object","properties":{"name":{"const":"a\"b"},"arguments":{"$ref":"#/$defs/function0"}` + suffix + `,` +
		`{"type":"object","properties":{"name":{"const":"get_time"},"arguments":{"$ref":"#/$defs/function1"}` + suffix + `],` +
		`"$defs":{"function0":{"items":{"$ref":"#/$defs/function0"}},"function1":{"type":"object","properties":{},"additionalProperties":false}}}`
	assert.Equal(t, expected, string(format.Schema))
}
