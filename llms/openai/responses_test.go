package openai_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
)

func newResponsesModel(t *testing.T, model string, responses ...fakeapi.Response) (*llms.Model, *fakeapi.Server) {
	testModel, server := newTestModel(t, model, responses...)
	return testModel.With(openai.WithResponses(true)), server
}

func formatResponse(status string, items ...string) string {
	return fmt.Sprintf(`{"status":%q,"output":[%s]}`, status, strings.Join(items, ","))
}

func formatMessageItem(text string) string {
	return fmt.Sprintf(`{"type":"message","id":"msg_1","content":[{"type":"output_text","text":%q}]}`, text)
}

const reasoningItem = `{"encrypted_content":"` + fakeapi.EncryptedReasoning + `","id":"rs_1","summary":[],"type":"reasoning"}`

func TestModel_SelectsAPIByModelAndOptions(t *testing.T) {
	const chatPath, responsesPath = "chat/completions", "responses"
	fakeapi.SetEnv(t)
	for _, tc := range []struct {
		model    string
		option   llms.Option
		expected string
	}{
		{modelName, nil, responsesPath}, {"gpt-6.2-astra", nil, responsesPath}, {"gpt-5", nil, responsesPath}, {"o3", nil, responsesPath},
		{modelName, llms.WithBaseURL("https://eu.api.openai.com/v1"), responsesPath},
		{"gpt-4o", nil, chatPath}, {"gpt-5-search-api", nil, chatPath},
		{modelName, llms.WithSeed(1), chatPath}, {modelName, llms.WithStop("END"), chatPath},
		{modelName, llms.WithBaseURL("http://127.0.0.1:1/v1"), chatPath},
		{modelName, llms.WithBaseURL("https://api.openai.com.test/v1"), chatPath},
		{modelName, openai.WithResponses(false), chatPath}, {"gpt-4o", openai.WithResponses(true), responsesPath},
	} {
		var transport spyTransport
		_, err := openai.New(tc.model, llms.WithAPIKey("k"), llms.WithHTTPClient(&http.Client{Transport: &transport}), tc.option).Invoke(t.Context(), llms.Prompt("Hi"))
		require.NoError(t, err)
		assert.Equal(t, "/v1/"+tc.expected, transport.lastRequest.URL.Path, "%s at %s", tc.model, transport.lastRequest.URL.Host)
	}
}

func TestResponses_MatchesRecordings(t *testing.T) {
	for _, recording := range fakeapi.LoadRecordings(t, "openai-responses") {
		t.Run(recording.File, func(t *testing.T) {
			invoke := fakeapi.InvokeUnary
			if recording.IsStreamed() {
				invoke = fakeapi.InvokeStreaming
			}
			model, server := newResponsesModel(t, modelName, recording.ToResponse())
			req := newToolRequest(llms.ToolChoice{})
			resp, err := invoke(t, model, req)
			recording.Check(t, resp, err)
			if err != nil || !strings.Contains(recording.Body, "encrypted_content") {
				return
			}
			req.Messages = append(req.Messages, resp.Message, llms.Results(llms.ToolResult{CallID: resp.ToolCalls()[0].ID}))
			_, _ = invoke(t, model, req) // fails, because the fake server accepts only its own reasoning items
			assert.JSONEq(t, fakeapi.Request{Body: recording.Body}.LookupJSON("output.0"), server.LastRequest().LookupJSON("input.1"))
		})
	}
}

func TestResponses_EncodesSettings(t *testing.T) {
	const includeField = `"include":["reasoning.encrypted_content"]`
	for _, tc := range []struct {
		model    string
		options  []llms.Option
		expected string
	}{
		{modelName, nil, includeField},
		{"gpt-4o", []llms.Option{llms.WithTemperature(0), llms.WithMaxTokens(50)}, `"temperature":0,"max_output_tokens":50`},
		{modelName, []llms.Option{llms.WithTemperature(0), llms.WithTopP(0.1)}, includeField + `,"temperature":0,"top_p":0.1,"reasoning":{"effort":"none"}`},
		{modelName, []llms.Option{llms.WithReasoningEffort(llms.EffortHigh), openai.WithExtraBody(jsonObject{"reasoning": jsonObject{"summary": "auto"}, "include": nil})},
			`"reasoning":{"effort":"high","summary":"auto"}`},
	} {
		model, server := newResponsesModel(t, tc.model, fakeapi.NewTextResponse("ok"))
		_, err := model.With(tc.options...).Invoke(t.Context(), &llms.Request{Messages: []llms.Message{llms.System("Be brief."), llms.User("Hi")}})
		require.NoError(t, err)
		assert.JSONEq(t, fmt.Sprintf(`{"model":%q,"store":false,"input":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}],%s}`, tc.model, tc.expected), server.LastRequest().Body)
	}
}

func TestResponses_RejectsUnsupportedSettings(t *testing.T) {
	highEffort := llms.WithReasoningEffort(llms.EffortHigh)
	for model, options := range map[string][]llms.Option{
		modelName: {llms.WithSeed(1)}, "gpt-5": {llms.WithStop("END")}, "gpt-6-sol": {highEffort, llms.WithTemperature(0)},
		"gpt-6-astra": {llms.WithTemperature(0)}, "gpt-4o": {highEffort},
	} {
		testModel, server := newResponsesModel(t, model)
		req := newStructuredRequest()
		req.Output.Methods = req.Output.Methods[1:]
		_, err := testModel.With(options...).Invoke(t.Context(), req)
		assert.ErrorIs(t, err, llms.ErrUnsupported, model)
		assert.LessOrEqual(t, len(server.Requests()), 1, "there must be no fallback to another method")
	}
}

func TestChat_EncodesEffortAndExtraBody(t *testing.T) {
	model, server := newTestModel(t, modelName, fakeapi.NewTextResponse("{}"))
	model = model.With(llms.WithReasoningEffort(llms.EffortLow), openai.WithExtraBody(jsonObject{"seed": 9007199254740993}))
	_, err := model.Invoke(t.Context(), newStructuredRequest())
	require.NoError(t, err)
	assert.Equal(t, "low", server.LastRequest().LookupText("reasoning_effort"))
	assert.Equal(t, "9007199254740993", server.LastRequest().LookupJSON("seed"))
	assert.Regexp(t, `"z".*"a"`, server.LastRequest().LookupJSON("response_format.json_schema.schema.properties"))

	_, err = model.Invoke(t.Context(), newToolRequest(llms.ToolChoice{}))
	assert.ErrorIs(t, err, llms.ErrUnsupported, "an explicit effort must not be lowered for tools")

	_, err = model.With(openai.WithExtraBody(jsonObject{"n": 2})).Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, llms.ErrUnsupported, "streamed choices would be interleaved")
}

func TestResponses_SupportsNativeAndFunctionMethods(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for i, schemaPath := range []string{"text.format.schema", "tools.0.parameters"} {
			model, server := newResponsesModel(t, "gpt-6-astra", fakeapi.NewTextResponse("{}"))
			req := newStructuredRequest()
			req.Output.Methods = req.Output.Methods[i:]
			resp, err := invoke(t, model, req)
			require.NoError(t, err)
			assert.Equal(t, req.Output.Methods[0], resp.Output.Method)
			assert.Len(t, resp.ToolCalls(), i)
			assert.Regexp(t, `"z".*"a"`, server.LastRequest().LookupJSON(schemaPath+".properties"))
			assert.Empty(t, server.LastRequest().LookupJSON("reasoning"), "tools must not disable reasoning")
		}

		model, _ := newResponsesModel(t, modelName, fakeapi.NewRawResponse(400, `{"error":{"message":"Too deep.","param":"text.format.schema"}}`), fakeapi.NewTextResponse("{}"))
		resp, err := invoke(t, model, newStructuredRequest())
		require.NoError(t, err)
		assert.Equal(t, llms.MethodFunction, resp.Output.Method)
	})
}

func TestResponses_ReplaysReasoningOnlyIfUnmodified(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		calls := []llms.ToolCall{{ID: "a", Name: "find", Arguments: `{"z":"secret"}`}, {ID: "b", Name: "now", Arguments: "{}"}}
		model, server := newResponsesModel(t, modelName, fakeapi.Response{Text: "A secret.", Calls: calls}, fakeapi.NewTextResponse("Done."))
		resp, err := invoke(t, model, newToolRequest(llms.ToolChoice{}))
		require.NoError(t, err)
		assert.Equal(t, "false", server.LastRequest().LookupJSON("tools.0.strict"))
		assert.NotContains(t, string(resp.Message.Payload.Data), "secret", "a redacted history must retain no copy")

		// sendsReasoning sends a copy of resp.Message, modified by editMessage, to testModel and
		// reports whether the request body contains the encrypted reasoning.
		sendsReasoning := func(testModel *llms.Model, editMessage func(*llms.Message)) bool {
			var storedMessage llms.Message
			require.NoError(t, json.Unmarshal([]byte(marshalJSON(resp.Message)), &storedMessage))
			editMessage(&storedMessage)
			var toolResults []llms.ToolResult
			for _, toolCall := range storedMessage.ToolCalls() {
				toolResults = append(toolResults, llms.ToolResult{CallID: toolCall.ID, Name: toolCall.Name})
			}
			req := newToolRequest(llms.ToolChoice{})
			req.Messages = append(req.Messages, storedMessage, llms.Results(toolResults...))
			_, err := invoke(t, testModel, req)
			require.NoError(t, err)
			return strings.Contains(server.LastRequest().Body, fakeapi.EncryptedReasoning)
		}
		noopMutator := func(*llms.Message) {}
		assert.True(t, sendsReasoning(model, noopMutator))
		assert.JSONEq(t, `{"type":"message","id":"item_1","role":"assistant","status":"completed","phase":"final_answer",
			"content":[{"type":"output_text","text":"A secret.","annotations":[]}]}`, server.LastRequest().LookupJSON("input.2"))
		assert.JSONEq(t, `{"type":"function_call","id":"item_3","call_id":"b","name":"now","arguments":"{}"}`, server.LastRequest().LookupJSON("input.4"))

		assert.False(t, sendsReasoning(model, func(message *llms.Message) { message.Parts[0].Text = "A [redacted]." }))
		assert.JSONEq(t, `{"type":"message","role":"assistant","content":"A [redacted]."}`, server.LastRequest().LookupJSON("input.1"))
		assert.False(t, sendsReasoning(model, func(message *llms.Message) { message.Parts = message.Parts[:2] }))
		assert.False(t, sendsReasoning(model, func(message *llms.Message) { message.Payload.Provider, message.Parts[1].ToolCall.ID = "gemini", "" }))
		assert.False(t, sendsReasoning(model.With(openai.WithResponses(false)), noopMutator))
		assert.False(t, sendsReasoning(openai.New("gpt-6-sol", server.Options(openai.WithResponses(true))...), noopMutator))
	})
}

func TestResponses_StoresReplayableItemsInPayload(t *testing.T) {
	const commentaryItem = `{"content":[{"text":"I will look.","type":"output_text"}],"id":"msg_0","phase":"commentary","type":"message"}`
	const hostedToolItem = `{"arguments":{"q":1},"error":"no hits","id":"ws_1","type":"hosted_call"}`
	const placeholderItem = `{"type":"message","id":"msg_1","bytes":2}`
	for expected, items := range map[string][]string{
		"":                                    {`{"type":"reasoning","id":"rs_1"}`, formatMessageItem("ok")},
		reasoningItem + "," + placeholderItem: {reasoningItem, formatMessageItem("ok"), reasoningItem},
		commentaryItem + "," + hostedToolItem + "," + placeholderItem: {commentaryItem, hostedToolItem, formatMessageItem("ok")},
	} {
		model, _ := newResponsesModel(t, modelName, fakeapi.NewRawResponse(200, formatResponse("completed", items...)))
		resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		require.NoError(t, err)
		assert.Equal(t, "ok", resp.Text())
		if expected == "" {
			assert.Nil(t, resp.Message.Payload)
		} else {
			assert.JSONEq(t, `{"model":"`+modelName+`","items":[`+expected+`]}`, string(resp.Message.Payload.Data))
		}
	}
}

func TestResponses_EncodesFiles(t *testing.T) {
	model, server := newResponsesModel(t, modelName, fakeapi.NewTextResponse("ok"))
	_, err := model.Invoke(t.Context(), &llms.Request{Messages: []llms.Message{llms.User("Look.", llms.File{MIMEType: "image/png", Data: []byte("png")},
		llms.File{MIMEType: "application/pdf", Data: []byte("pdf")}, llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"})}})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"type":"input_text","text":"Look."},
		{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,cG5n"},
		{"type":"input_file","filename":"document.pdf","file_data":"data:application/pdf;base64,cGRm"},
		{"type":"input_file","file_url":"https://example.com/a.pdf"}]`, server.LastRequest().LookupJSON("input.0.content"))
}

func TestResponses_MapsStatusToErrors(t *testing.T) {
	formatIncomplete := func(reason string) string {
		return `{"status":"incomplete","incomplete_details":{"reason":"` + reason + `"},"output":[` + formatMessageItem("Take") + `]}`
	}
	for body, expected := range map[string]string{
		formatIncomplete("content_filter"): "refused",
		formatIncomplete("novel"):          "cut off: novel",
		formatResponse("completed", `{"type":"function_call","status":"incomplete","name":"f","arguments":"{"}`): "cut off",
		formatResponse("queued"):                                                       `"queued"`,
		formatResponse("cancelled", formatMessageItem("Take")):                         "aborted",
		formatResponse("", formatMessageItem("Take")):                                  "no finish reason",
		formatResponse("completed", `{"type":"message","content":"Take"}`):             "malformed",
		formatCompletion(`"content":"Take"`, "stop"):                                   "WithResponses(false)",
		`{"status":"failed","error":{"code":"rate_limit_exceeded","message":"sorry"}}`: "rate limited",
	} {
		for _, rawBody := range []string{body, `data: {"type":"response.completed","response":` + body + "}\n\n"} {
			model, _ := newResponsesModel(t, modelName, fakeapi.NewRawResponse(200, rawBody))
			_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
			assert.ErrorContains(t, err, expected, rawBody)
		}
	}
	for _, errorEvent := range []string{
		`{"type":"error","code":"insufficient_quota","message":"sorry"}`,
		`{"code":"insufficient_quota","message":"sorry","type":"error"}`,
		`{"type":"error","error":{"code":"insufficient_quota","message":"sorry"}}`,
	} {
		model, _ := newResponsesModel(t, modelName, fakeapi.NewRawResponse(200, "data: "+errorEvent+"\n\n"))
		_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
		assert.ErrorIs(t, err, llms.ErrQuota, errorEvent)
	}
}

func TestResponses_DetectsTruncationReportedAsCompleted(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		model, _ := newResponsesModel(t, "llama", fakeapi.NewTextResponse("Take two"))
		for maxTokens, expectedKind := range map[int]error{fakeapi.Usage.Output: llms.ErrTruncated, fakeapi.Usage.Output + 1: nil} {
			_, err := invoke(t, model.With(llms.WithMaxTokens(maxTokens)), llms.Prompt("Hi"))
			assert.ErrorIs(t, err, expectedKind)
		}
	})
}

func TestResponses_TreatsCommentaryAsReasoning(t *testing.T) {
	commentaryItem := json.RawMessage(`{"type":"message","phase":"commentary","content":[{"text":"Hmm."}]}`)
	model, server := newResponsesModel(t, modelName, fakeapi.Response{Status: 200, Hang: true, Body: formatSSEData(jsonObject{"type": "response.output_item.added", "item": commentaryItem}) +
		formatSSEData(jsonObject{"type": "response.output_text.delta", "delta": "Hmm."}) +
		formatSSEData(jsonObject{"type": "response.output_item.done", "item": commentaryItem}) +
		formatSSEData(jsonObject{"type": "response.output_text.delta", "output_index": 1, "delta": "o"}) +
		formatSSEData(jsonObject{"type": "response.output_item.done", "item": json.RawMessage(formatMessageItem("ok"))}) +
		formatSSEData(jsonObject{"type": "response.completed", "response": jsonObject{"status": "completed"}})})
	resp, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, []string{"Hmm.", "ok"}, []string{resp.Reasoning, resp.Text()})
	<-server.Disconnected
}
