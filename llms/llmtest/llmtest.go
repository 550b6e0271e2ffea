// Package llmtest provides scripted models for tests that use no API key and no network.
package llmtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

// chunkBytes is the size of a streamed chunk in bytes. A 4-byte chunk can split
// numbers, escape sequences and UTF-8 sequences.
const chunkBytes = 4

// maxRecordedRequests is the number of requests that a Model retains, to bound memory use.
const maxRecordedRequests = 1000

type streamer = stream.Streamer[*llms.Request, *llms.Response]

// A Model is a scripted model that records its requests. A Model supports every parsing
// method, streams 4 bytes at a time, and does not retry.
type Model struct {
	*llms.Model
	streamer
	provider *scriptedProvider
}

// Reply returns a model that responds with texts in order, then repeats the last text.
// If the request requires a tool call, the text becomes the arguments of a call to the
// tool named by ToolChoice.Name, or else to the last element of Request.Tools.
func Reply(texts ...string) *Model {
	texts = slices.Clone(texts)
	var callCount atomic.Int64
	return Func(func(req *llms.Request) (*llms.Response, error) {
		if len(texts) == 0 {
			return nil, errors.New("llmtest.Reply was called with no texts, expected at least 1")
		}
		callNumber := callCount.Add(1)
		text := texts[min(callNumber, int64(len(texts)))-1]
		if req.ToolChoice.Mode == llms.ToolRequired {
			name := cmp.Or(req.ToolChoice.Name, req.Tools[len(req.Tools)-1].Name) // a parser appends its function after the other tools
			return Calls(llms.ToolCall{ID: fmt.Sprint("call_", callNumber), Name: name, Arguments: text}), nil
		}
		return Text(text), nil
	})
}

// Func returns a model that responds by calling f, which must be safe for concurrent use
// if the model is called concurrently. An empty finish reason becomes [llms.FinishStop].
func Func(f func(*llms.Request) (*llms.Response, error)) *Model {
	return newModel(func(req *llms.Request) (*llms.Response, error) {
		resp, err := f(req)
		if resp != nil && resp.Finish == "" {
			responseCopy := *resp
			responseCopy.Finish = llms.FinishStop
			resp = &responseCopy
		}
		return resp, err
	})
}

func newModel(respond func(*llms.Request) (*llms.Response, error)) *Model {
	m := &Model{provider: &scriptedProvider{respond: respond}}
	m.Model = llms.NewModel("scripted", m.provider, llms.WithRetries(0))
	m.streamer = stream.NewStreamer(m, func(ctx context.Context, req *llms.Request, sink stream.Sink[*llms.Response]) (*llms.Response, error) {
		return stream.Invoke(ctx, m.Model, req, sink)
	})
	return m
}

// Text returns a complete response that contains text.
func Text(text string) *llms.Response {
	return &llms.Response{Message: llms.Assistant(text), Finish: llms.FinishStop}
}

// Calls returns a complete response that contains the tool calls.
func Calls(calls ...llms.ToolCall) *llms.Response {
	resp := &llms.Response{Message: llms.Message{Role: llms.RoleAssistant}, Finish: llms.FinishToolCalls}
	for _, c := range calls {
		resp.Message.Parts = append(resp.Message.Parts, llms.Part{ToolCall: &c})
	}
	return resp
}

// Requests returns the last 1,000 requests, oldest first, as a provider receives them:
// with the settings resolved and the parser's instructions, tool or output format added.
func (m *Model) Requests() []*llms.Request {
	s := m.provider
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A scriptedProvider is the [llms.Provider] of a Model.
type scriptedProvider struct {
	respond  func(*llms.Request) (*llms.Response, error)
	mu       sync.Mutex
	requests []*llms.Request
}

var jsonSchemaDialects = []llms.Dialect{llms.DialectJSONSchema}

func (*scriptedProvider) Service() llms.Service { return llms.Service{Name: "llmtest"} }

func (*scriptedProvider) Capabilities(llms.Connection) llms.Capabilities {
	return llms.Capabilities{Native: jsonSchemaDialects, Function: jsonSchemaDialects, NativeWithTools: true}
}

func (s *scriptedProvider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	s.mu.Lock()
	if len(s.requests) == maxRecordedRequests {
		s.requests = s.requests[1:]
	}
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	resp, err := s.respond(req)
	if err != nil || resp == nil {
		return nil, err
	}
	if emit != nil {
		err = emitChunks(ctx, resp, emit)
	}
	return resp, err
}

func emitChunks(ctx context.Context, resp *llms.Response, emit func(llms.Delta) error) error {
	deltas := []llms.Delta{{Text: resp.Text()}}
	for i, c := range resp.ToolCalls() {
		deltas = append(deltas, llms.Delta{Call: i + 1, Name: c.Name}, llms.Delta{Call: i + 1, Text: c.Arguments})
	}
	for _, delta := range deltas {
		for remainingText, isFirst := delta.Text, true; isFirst || remainingText != ""; isFirst = false {
			n := min(chunkBytes, len(remainingText))
			delta.Text, remainingText = remainingText[:n], remainingText[n:]
			if err := errors.Join(ctx.Err(), emit(delta)); err != nil {
				return err
			}
		}
	}
	return nil
}
