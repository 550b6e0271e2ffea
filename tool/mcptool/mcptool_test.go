package mcptool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/tool"
	"github.com/catena/catena/tool/mcptool"
)

const anyObjectSchema = `{"type":"object"}`

func newServer() *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "server"}, &mcp.ServerOptions{PageSize: 2})
}

func connectInMemory(t testing.TB, server *mcp.Server) *mcp.ClientSession {
	clientTransport, serverTransport := mcp.NewInMemoryTransports()
	_, err := server.Connect(t.Context(), serverTransport, nil)
	require.NoError(t, err)
	return connectClient(t, clientTransport)
}

func connectClient(t testing.TB, transport mcp.Transport) *mcp.ClientSession {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func newTextResult(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

// addEchoTool adds to server a tool with name and inputSchema. The tool returns name and its raw arguments.
func addEchoTool(server *mcp.Server, name, inputSchema string) *mcp.Server {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(inputSchema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return newTextResult(r.Params.Name + " " + string(r.Params.Arguments)), nil
	})
	return server
}

func newSingleToolServer(handler mcp.ToolHandler) *mcp.Server {
	server := newServer()
	server.AddTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(anyObjectSchema)}, handler)
	return server
}

func mustListTools(t testing.TB, session *mcp.ClientSession, opts ...mcptool.Option) []tool.Tool {
	tools, err := mcptool.Tools(t.Context(), session, opts...)
	require.NoError(t, err)
	return tools
}

// callThroughModel runs a chain with tools, whose mock model calls the tool name with arguments, and returns the tool
// result sent to the model.
func callThroughModel(t *testing.T, tools []tool.Tool, name, arguments string) (result llms.ToolResult) {
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if toolResult := req.Messages[len(req.Messages)-1].Parts[0].ToolResult; toolResult != nil {
			result = *toolResult
			return llmtest.Text("done"), nil
		}
		return llmtest.Calls(llms.ToolCall{ID: "1", Name: name, Arguments: arguments}), nil
	})
	_, err := chain.New(prompt.Must[string]("{x}"), model, outputparser.Text(), chain.WithTools(tools...)).Invoke(t.Context(), "go")
	require.NoError(t, err)
	return result
}

func TestTools_PaginatesAndSanitizesNames(t *testing.T) {
	longName := strings.Repeat("n", 100)
	names := []string{"files.read", "a.b", "a/b", "a_b", "9lives", "-x", "天気", "時間", longName + "1", longName + "2", "plain"}
	server := newServer()
	for _, name := range names {
		addEchoTool(server, name, anyObjectSchema)
	}
	tools, exposedNames := mustListTools(t, connectInMemory(t, server)), map[string]string{}
	for _, tool := range tools {
		name := tool.Definition().Name
		exposedNames[strings.TrimSuffix(callThroughModel(t, tools, name, "").Content, " {}")] = name
	}
	require.Len(t, exposedNames, len(names))
	assert.Subset(t, exposedNames, map[string]string{"files.read": "files_read", "a_b": "a_b", "9lives": "_9lives", "plain": "plain"})
	assert.Regexp(t, `^a_b_[0-9a-f]{8}$`, exposedNames["a.b"])

	tools = mustListTools(t, connectInMemory(t, server), mcptool.Prefix("fs_"), mcptool.Filter(func(t *mcp.Tool) bool { return t.Name == "files.read" }))
	require.Len(t, tools, 1)
	assert.Equal(t, "files.read {}", callThroughModel(t, tools, "fs_files_read", "{}").Content)
}

func TestTools_RejectsInvalidToolList(t *testing.T) {
	duplicateTool := &mcp.Tool{Name: "duplicate"}
	for expected, page := range map[string]*mcp.ListToolsResult{
		"exceeds 1000 pages":          {Tools: []*mcp.Tool{}, NextCursor: "next"},
		`two tools named "duplicate"`: {Tools: []*mcp.Tool{duplicateTool, duplicateTool}},
		`the schema of "external"`:    {Tools: []*mcp.Tool{{Name: "external", InputSchema: json.RawMessage(`{"properties":{"a":{"$ref":"other.json"}}}`)}}},
		`the schema of "flag"`:        {Tools: []*mcp.Tool{{Name: "flag", InputSchema: "yes"}}},
		"listing the tools":           nil,
	} {
		server := addEchoTool(newServer(), "t", anyObjectSchema)
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
				if method != "tools/list" {
					return next(ctx, method, r)
				} else if page == nil {
					return nil, errors.New("internal error")
				}
				return page, nil
			}
		})
		_, err := mcptool.Tools(t.Context(), connectInMemory(t, server))
		assert.ErrorContains(t, err, expected)
	}
}

func TestCall_ForwardsArgumentsUnmodifiedOrRejectsThem(t *testing.T) {
	const (
		idKeywords      = `"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]`
		nestedSchema    = `{"type":"object","properties":{"o":{` + idKeywords + `}}}`
		lookaheadSchema = `{"type":"object","properties":{"pattern":{"type":"string","pattern":"^a"},"to":{"description":"Who.","type":"string","pattern":"^(?!\\.)"},"cc":{"type":"array","items":{"pattern":"(?=a)"}}}}`
	)
	for _, testCase := range []struct{ schema, arguments, expectedError string }{
		{anyObjectSchema, `{}`, ""},
		{anyObjectSchema, `{"a":[1,{"b":null}]}`, ""},
		{`{"type":"object","properties":{}}`, `{"a":1}`, ""},
		{`{"type":"object","properties":null}`, `{"a":1}`, ""},
		{`{` + idKeywords + `}`, `{"id":12345678901234567890123}`, ""},
		{`{` + idKeywords + `}`, `{"dry_run":true,"id":9007199254740993}`, ""},
		{`{"type":"object","properties":{"id":{"enum":[9007199254740993]}}}`, `{"id":9007199254740993}`, ""},
		{`{"type":"object","properties":{"enum":{"maximum":9007199254740993}}}`, `{"enum":9007199254740993}`, ""},
		{`{"type":"object","properties":{"id":{"enum":[1,2]}}}`, `{"id":3}`, "/id"},
		{nestedSchema, `{"o":{"id":1,"x":0.1000000000000000000001}}`, ""},
		{`{` + idKeywords + `,"additionalProperties":{"type":"string"}}`, `{"id":1,"x":"y"}`, ""},
		{lookaheadSchema, `{"cc":["a"],"pattern":"a","to":"b"}`, ""},
		{lookaheadSchema, `{"pattern":"b"}`, "/pattern"},
		{`{` + idKeywords + `,"additionalProperties":{"type":"string"}}`, `{"id":1,"x":2}`, "/x"},
		{`{` + idKeywords + `,"additionalProperties":false}`, `{"dry_run":true,"id":1}`, "/dry_run"},
		{`{"type":"object","additionalProperties":false}`, `{"a":1}`, "/a"},
		{`{` + idKeywords + `}`, `{}`, "/id"},
		{`{` + idKeywords + `}`, `{"id":12`, "cut off"},
	} {
		result := callThroughModel(t, mustListTools(t, connectInMemory(t, addEchoTool(newServer(), "t", testCase.schema))), "t", testCase.arguments)
		if testCase.expectedError == "" {
			assert.Equal(t, "t "+testCase.arguments, result.Content)
		} else {
			assert.Regexp(t, "did not run.*"+testCase.expectedError, result.Content)
		}
		assert.Equal(t, testCase.expectedError != "", result.IsError, testCase.arguments)
	}
	definition := mustListTools(t, connectInMemory(t, addEchoTool(newServer(), "t", lookaheadSchema)))[0].Definition()
	assert.Contains(t, string(definition.Parameters), `Who. Must match the pattern ^(?!`)
}

// A dialectProvider is a mock provider that declares support for one tool schema dialect.
type dialectProvider string

func (dialectProvider) Service() llms.Service { return llms.Service{} }

func (d dialectProvider) Capabilities(llms.Connection) llms.Capabilities {
	return llms.Capabilities{Function: []llms.Dialect{llms.Dialect(d)}}
}

func (dialectProvider) Generate(_ context.Context, req *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	return llmtest.Text(string(req.Tools[0].Parameters)), nil
}

func TestTools_EmptySchemaIsValidInEveryDialect(t *testing.T) {
	for _, inputSchema := range []string{anyObjectSchema, `{"type":"object","properties":{}}`, `{"type":"object","additionalProperties":false}`} {
		req := llms.Prompt("go")
		req.Tools = []llms.Tool{mustListTools(t, connectInMemory(t, addEchoTool(newServer(), "t", inputSchema)))[0].Definition()}
		assert.Contains(t, string(req.Tools[0].Parameters), `"properties":{}`)
		for _, d := range []dialectProvider{schema.Plain, schema.GeminiOpenAPI, schema.LlamaCpp} {
			_, err := llms.NewModel("m", d).Invoke(t.Context(), req)
			assert.NoError(t, err, "%s in %s", inputSchema, d)
		}
	}
}

func TestCall_FormatsResults(t *testing.T) {
	const largeIDJSON = `{"id":9007199254740993,"ok":true}`
	newResult := func(content ...mcp.Content) mcp.CallToolResult { return mcp.CallToolResult{Content: content} }
	for expected, result := range map[string]mcp.CallToolResult{
		"(no content)":                         {},
		"a\nb":                                 newResult(&mcp.TextContent{Text: "a"}, &mcp.TextContent{Text: "b"}),
		largeIDJSON:                            {StructuredContent: json.RawMessage(largeIDJSON)},
		"Done.\n" + largeIDJSON:                {StructuredContent: json.RawMessage(largeIDJSON), Content: newTextResult("Done.").Content},
		`{"ok": true, "id": 9007199254740993}`: {StructuredContent: json.RawMessage(largeIDJSON), Content: newTextResult(`{"ok": true, "id": 9007199254740993}`).Content},
		"no such file\n" + largeIDJSON:         {IsError: true, StructuredContent: json.RawMessage(largeIDJSON), Content: newTextResult("no such file").Content},
		"the tool failed, and did not say why": {IsError: true},

		`{"type":"image","mimeType":"image/png","note":"3 bytes that cannot be shown to you"}`: newResult(&mcp.ImageContent{MIMEType: "image/png", Data: []byte("png")}),
		`{"type":"audio","mimeType":"audio/wav","note":"3 bytes that cannot be shown to you"}`: newResult(&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("wav")}),
		`{"type":"resource","uri":"file:///a","note":"3 bytes that cannot be shown to you"}`:   newResult(&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///a", Blob: []byte("bin")}}),
		`{"type":"resource","resource":{"uri":"file:///a","text":"words"}}`:                    newResult(&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///a", Text: "words"}}),
		`{"type":"resource_link","uri":"file:///a","name":"a"}`:                                newResult(&mcp.ResourceLink{URI: "file:///a", Name: "a"}),
	} {
		var observedResult *mcp.CallToolResult
		session := connectInMemory(t, newSingleToolServer(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return &result, nil }))
		tools := mustListTools(t, session, mcptool.OnResult(func(_ context.Context, _ string, r *mcp.CallToolResult, _ error) { observedResult = r }))
		toolResult := callThroughModel(t, tools, "t", "{}")
		assert.Equal(t, expected, toolResult.Content)
		assert.Equal(t, result.IsError, toolResult.IsError)
		assert.ElementsMatch(t, result.Content, observedResult.Content)
	}
}

func TestCall_OmitsURLFromTransportError(t *testing.T) {
	server := newSingleToolServer(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, errors.New("handler failed")
	})
	addEchoTool(server, "echo", anyObjectSchema)
	httpServer := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	defer httpServer.Close()
	var observedErr error
	session := connectClient(t, &mcp.StreamableClientTransport{Endpoint: httpServer.URL + "?key=SECRET", MaxRetries: -1})
	tools := mustListTools(t, session, mcptool.OnResult(func(_ context.Context, _ string, _ *mcp.CallToolResult, err error) { observedErr = err }))
	assert.Equal(t, `echo {"n":9007199254740993}`, callThroughModel(t, tools, "echo", `{"n":9007199254740993}`).Content)
	assert.Equal(t, "the call failed: handler failed", callThroughModel(t, tools, "t", "{}").Content)

	httpServer.Close()
	result := callThroughModel(t, tools, "t", "{}")
	assert.True(t, result.IsError)
	assert.NotContains(t, result.Content, "SECRET")
	assert.ErrorContains(t, observedErr, "SECRET")
}

func TestCall_PropagatesCancellationToServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		canceledSignal := make(chan struct{})
		call, err := mustListTools(t, connectInMemory(t, newSingleToolServer(func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			<-ctx.Done()
			close(canceledSignal)
			return nil, ctx.Err()
		})))[0].ParseArguments("{}")
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = call.Run(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		<-canceledSignal
	})
}

func BenchmarkCall(b *testing.B) {
	echoTool := mustListTools(b, connectInMemory(b, addEchoTool(newServer(), "t", anyObjectSchema)))[0]
	b.ReportAllocs()
	for b.Loop() {
		call, err := echoTool.ParseArguments(`{"city":"Leeds"}`)
		require.NoError(b, err)
		_, err = call.Run(b.Context())
		require.NoError(b, err)
	}
}

func ExampleTools() {
	ctx := context.Background()
	type Location struct {
		City string `json:"city"`
	}
	type Forecast struct {
		Sky string `json:"sky"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "weather"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "weather.today"}, func(_ context.Context, _ *mcp.CallToolRequest, p Location) (*mcp.CallToolResult, Forecast, error) {
		return nil, Forecast{Sky: "rain in " + p.City}, nil
	})
	transport, serverTransport := mcp.NewInMemoryTransports() // production code uses mcp.CommandTransport or mcp.StreamableClientTransport
	go func() { _ = server.Run(ctx, serverTransport) }()

	session, err := mcp.NewClient(&mcp.Implementation{Name: "assistant"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		panic(err)
	}
	defer session.Close()
	tools, err := mcptool.Tools(ctx, session)
	if err != nil {
		panic(err)
	}

	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if result := req.Messages[len(req.Messages)-1].Parts[0].ToolResult; result != nil {
			return llmtest.Text("Tool result: " + result.Content), nil
		}
		return llmtest.Calls(llms.ToolCall{Name: "weather_today", Arguments: `{"city": "Leeds"}`}), nil
	})
	assistant := chain.New(prompt.Must[string]("{question}"), model, outputparser.Text(), chain.WithTools(tools...))
	fmt.Println(assistant.Invoke(ctx, "Do I need a coat in Leeds?"))
	// Output: Tool result: {"sky":"rain in Leeds"} <nil>
}
