package llms_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type emitFunc = func(llms.Delta) error

// stubProvider counts its calls and records the last request and connection. It
// responds "ok" if generate is nil.
type stubProvider struct {
	service      llms.Service
	capabilities llms.Capabilities
	generate     func(ctx context.Context, req *llms.Request, emit emitFunc) (*llms.Response, error)

	mu        sync.Mutex
	callCount int
	req       *llms.Request
	conn      llms.Connection
}

func (s *stubProvider) Service() llms.Service                          { return s.service }
func (s *stubProvider) Capabilities(llms.Connection) llms.Capabilities { return s.capabilities }

func (s *stubProvider) Generate(ctx context.Context, req *llms.Request, emit emitFunc) (*llms.Response, error) {
	s.mu.Lock()
	s.callCount, s.req, s.conn = s.callCount+1, req, llms.ConnectionFrom(ctx)
	s.mu.Unlock()
	if s.generate == nil {
		return llmtest.Text("ok"), nil
	}
	return s.generate(ctx, req, emit)
}

// newFailingProvider returns a provider that returns errs in order and then responds "ok".
func newFailingProvider(errs ...error) *stubProvider {
	s := new(stubProvider)
	s.generate = func(context.Context, *llms.Request, emitFunc) (*llms.Response, error) {
		if s.callCount <= len(errs) {
			return nil, errs[s.callCount-1]
		}
		return llmtest.Text("ok"), nil
	}
	return s
}

func invokeModel(ctx context.Context, m llms.LLM) error {
	_, err := m.Invoke(ctx, llms.Prompt("Hi"))
	return err
}

func marshalJSON(t *testing.T, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

var (
	objectSchema    = json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}},"required":["z"]}`)
	toolCallMessage = llms.Message{
		Role:    llms.RoleAssistant,
		Parts:   []llms.Part{{Text: "Looking."}, {ToolCall: &llms.ToolCall{ID: "1", Name: "find", Arguments: `{"z": oops`}}},
		Payload: &llms.Payload{Provider: "p", Data: json.RawMessage(`{"signature":"x"}`)},
	}
)

func newFullRequest() *llms.Request {
	return &llms.Request{
		Messages: []llms.Message{
			{Role: llms.RoleSystem, Parts: []llms.Part{{Text: "Be brief. "}, {InstructionsPlaceholder: true}}},
			llms.User("What is this?", llms.File{MIMEType: "image/png", Data: []byte{0, 255}, Name: "a.png"}),
			toolCallMessage,
			llms.Results(llms.ToolResult{CallID: "1", Name: "find", Content: "none", IsError: true}),
		},
		Tools:      []llms.Tool{{Name: "find", Description: "Finds.", Parameters: objectSchema}},
		ToolChoice: llms.ToolNamed("find"),
		Settings:   llms.Settings{Temperature: new(0.0), Seed: new(int64(1<<62 + 1)), Stop: []string{}, MaxTokens: 9},
		Output:     &llms.Output{Name: "answer", Schema: objectSchema, Instructions: "Write JSON.", Methods: allMethods},
	}
}

func TestRequestAndResponse_RoundTripThroughJSON(t *testing.T) {
	req := newFullRequest()
	req.Format, req.HasInstructions = &llms.Format{Name: "f", Schema: objectSchema, Strict: true}, true
	var decodedReq *llms.Request
	require.NoError(t, json.Unmarshal([]byte(marshalJSON(t, req)), &decodedReq))
	assert.Equal(t, req, decodedReq)

	resp := &llms.Response{
		Message: toolCallMessage, Reasoning: "Hmm.", Finish: llms.FinishToolCalls, RawFinish: "STOP", Model: "m",
		Usage:  llms.Usage{Input: 4, Output: 3, Cached: 2, Reasoning: 1},
		Output: llms.OutputEncoding{Method: llms.MethodFunction, Dialect: llms.DialectOpenAIStrict, Wrapper: "value", NullForAbsent: true},
	}
	var decodedResp *llms.Response
	require.NoError(t, json.Unmarshal([]byte(marshalJSON(t, resp)), &decodedResp))
	assert.Equal(t, resp, decodedResp)
}

func TestRequest_StringFormatsAllParts(t *testing.T) {
	assert.Equal(t, "Hi", llms.Prompt("Hi").String())
	assert.Equal(t, `system: Be brief. Write JSON.
user: What is this?[image/png a.png]
assistant: Looking.[call find {"z": oops]
tool: [result of find: none]`, newFullRequest().String())
}

func TestModel_DoesNotMutateRequest(t *testing.T) {
	for _, method := range allMethods {
		for firstIndex := range 2 { // firstIndex 1 omits the message with the instructions placeholder
			req := newFullRequest()
			req.Messages, req.Output.Methods = req.Messages[firstIndex:], []llms.Method{method}
			backingArray := make([]llms.Tool, 2)
			req.Tools = append(backingArray[:0], req.Tools...)
			originalJSON := marshalJSON(t, []any{req, backingArray})
			model := llms.NewModel("m", &stubProvider{capabilities: llms.Capabilities{Native: strictDialects, Function: strictDialects, NeedsSchemaInPrompt: true}}, llms.WithTopP(0.5))
			var wg sync.WaitGroup
			for range 4 {
				wg.Go(func() {
					_, err := model.Invoke(t.Context(), req)
					assert.NoError(t, err)
				})
			}
			wg.Wait()
			assert.Equal(t, originalJSON, marshalJSON(t, []any{req, backingArray}))
		}
	}
}

func TestModel_RejectsInvalidRequests(t *testing.T) {
	messages, tools := []llms.Message{llms.User("Hi")}, []llms.Tool{{Name: "find"}}
	newSinglePartRequest := func(role llms.Role, p llms.Part) *llms.Request {
		return &llms.Request{Messages: []llms.Message{{Role: role, Parts: []llms.Part{p}}}}
	}
	for expected, req := range map[string]*llms.Request{
		"has no messages":                   nil,
		`unknown role "human"`:              newSinglePartRequest("human", llms.Part{Text: "Hi"}),
		"several fields":                    newSinglePartRequest(llms.RoleUser, llms.Part{Text: "Hi", InstructionsPlaceholder: true}),
		"belongs in an assistant":           newSinglePartRequest(llms.RoleUser, llms.Part{ToolCall: &llms.ToolCall{}}),
		"belong in a tool":                  newSinglePartRequest(llms.RoleTool, llms.Part{Text: "42"}),
		"either data or a URL":              newSinglePartRequest(llms.RoleUser, llms.Part{File: &llms.File{MIMEType: "image/png"}}),
		"expected a unique, non-empty name": {Messages: messages, Tools: []llms.Tool{tools[0], tools[0]}},
		"unknown tool mode":                 {Messages: messages, Tools: tools, ToolChoice: llms.ToolChoice{Mode: "any"}},
		"use llms.ToolNamed":                {Messages: messages, Tools: tools, ToolChoice: llms.ToolChoice{Name: "find"}},
		"not among the tools":               {Messages: messages, Tools: tools, ToolChoice: llms.ToolNamed("seek")},
		"there are no tools":                {Messages: messages, ToolChoice: llms.ToolChoice{Mode: llms.ToolRequired}},
		"a schema for an object":            {Messages: messages, Tools: []llms.Tool{{Name: "f", Parameters: json.RawMessage(`{"type":"string"}`)}}},
		"Methods is empty":                  {Messages: messages, Output: &llms.Output{}},
		"unknown method":                    {Messages: messages, Output: &llms.Output{Methods: []llms.Method{"magic"}}},
		`both named "find"`:                 {Messages: messages, Tools: tools, Output: &llms.Output{Name: "find", Schema: objectSchema, Methods: allMethods[1:]}},
	} {
		model := llmtest.Reply("ok")
		_, err := model.Invoke(t.Context(), req)
		assert.ErrorContains(t, err, expected)
		assert.Empty(t, model.Requests())
	}
}

func TestModel_ConvertsFinishReasonToError(t *testing.T) {
	for finishReason, expected := range map[llms.FinishReason]string{
		llms.FinishLength:  "m: the reply was cut off by the token limit after 8 bytes: increase llms.WithMaxTokens, or request a shorter output",
		llms.FinishRefused: `m: the model refused: "Take two"`,
		"":                 "m: the reply was cut off after 8 bytes: the response has no finish reason",
		"novel":            `m: unknown finish reason "novel"`,
	} {
		s := &stubProvider{generate: func(context.Context, *llms.Request, emitFunc) (*llms.Response, error) {
			return &llms.Response{Message: llms.Assistant("Take two"), Finish: finishReason}, nil
		}}
		resp, err := llms.NewModel("m", s, llms.WithRetries(0)).Invoke(t.Context(), llms.Prompt("Hi"))
		assert.Nil(t, resp)
		assert.EqualError(t, err, expected)
	}
	nilResponseModel := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return nil, nil })
	assert.ErrorContains(t, invokeModel(t.Context(), nilResponseModel), "neither a response nor an error")
}

func TestModel_RedactsAPIKey(t *testing.T) {
	const key = "sk-secret-key"
	cause := errors.New("cause")
	for _, errWithKey := range []error{
		&llms.APIError{Kind: cause, Message: "bad key " + key},
		fmt.Errorf("GET /?key=%s: %w", key, cause),
		fmt.Errorf("%s: %w", key, &llms.APIError{Kind: cause}),
	} {
		s := newFailingProvider(errWithKey)
		model := llms.NewModel("m", s, llms.WithAPIKey(key), llms.WithBaseURL("http://user:"+key+"@host.test"))
		err := invokeModel(t.Context(), model)
		assert.ErrorIs(t, err, cause)
		conn := s.conn
		s.conn = llms.Connection{} // a real provider does not retain the connection
		values := []any{model, *model, struct{ m *llms.Model }{model}, conn, &conn, llms.ContextWith(t.Context(), llms.WithAPIKey(key))}
		for ; err != nil; err = errors.Unwrap(err) {
			values = append(values, err)
		}
		for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
			for _, v := range values {
				assert.NotContains(t, fmt.Sprintf(verb, v), key)
			}
		}
	}
}

func TestModel_RedactsURLPassword(t *testing.T) {
	provider := newFailingProvider(&llms.APIError{Kind: llms.ErrAuth, Message: "got Basic Ym9iOnNlc0BtZQ==, that is ses@me"})
	err := invokeModel(t.Context(), llms.NewModel("m", provider, llms.WithAPIKey("x"), llms.WithBaseURL("http://bob:ses%40me@host.test")))
	assert.ErrorIs(t, err, llms.ErrAuth)
	assert.ErrorContains(t, err, "got Basic [key], that is [key]")
}

type closableProvider struct {
	stubProvider
	err error
}

func (c *closableProvider) Close() error { return c.err }

func TestModel_CloseClosesProvider(t *testing.T) {
	assert.NoError(t, llms.NewModel("m", new(stubProvider)).Close())
	closeErr := errors.New("close failed")
	assert.Equal(t, closeErr, llms.NewModel("m", &closableProvider{err: closeErr}).With().Close())
}
