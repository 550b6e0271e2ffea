package langchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/stream"
)

// ToModel returns m as a langchaingo model. A truncated or refused response, or an
// option that [llms.Request] cannot express, such as top-k, yields an error that both
// [errors.Is] and langchaingo's error predicates match. In JSON mode, the model
// returns a valid JSON object or an error, and streams the object as one chunk.
//
// A streaming function cannot retract text, so a call that would restart after the
// first streamed chunk fails with [llms.ErrTruncated].
func ToModel(m llms.LLM) lc.Model {
	return &modelAdapter{m, payloadCache{entriesByID: map[string]payloadEntry{}}}
}

type modelAdapter struct {
	inner    llms.LLM
	payloads payloadCache
}

func (m *modelAdapter) Call(ctx context.Context, prompt string, opts ...lc.CallOption) (string, error) {
	return lc.GenerateFromSinglePrompt(ctx, m, prompt, opts...)
}

func (m *modelAdapter) GenerateContent(ctx context.Context, messages []lc.MessageContent, opts ...lc.CallOption) (*lc.ContentResponse, error) {
	choice, err := m.generateChoice(ctx, messages, applyCallOptions(opts))
	if err != nil {
		return nil, toLangChainError(err)
	}
	return &lc.ContentResponse{Choices: []*lc.ContentChoice{choice}}, nil
}

var getJSONObjectSchema = sync.OnceValue(func() *outputparser.Schema[json.RawMessage] {
	schema, _ := outputparser.FromJSONSchema[json.RawMessage]([]byte(`{"type":"object"}`)) // cannot fail, because the schema is a valid constant
	return schema
})

func (m *modelAdapter) generateChoice(ctx context.Context, messages []lc.MessageContent, o callOptions) (_ *lc.ContentChoice, err error) {
	req := new(llms.Request)
	if req.Settings, err = o.convertSettings(); err != nil {
		return nil, err
	}
	if req.Tools, req.ToolChoice, err = o.convertTools(); err != nil {
		return nil, err
	}
	if req.Messages, err = fromLangChainMessages(messages); err != nil {
		return nil, err
	}
	m.payloads.restore(req.Messages)
	forwarder := newTextForwarder(ctx, o)
	sink := forwarder.newSink[*llms.Response]()
	if o.isJSONMode() {
		// The text of Instructions must not change, because cache keys include the text.
		req.Output = &llms.Output{Instructions: "Answer with one JSON object, and nothing else.", Methods: []llms.Method{llms.MethodInstructions}}
		sink = nil // Decode may repair the JSON, and streamed text cannot be retracted
	}
	resp, err := stream.Invoke(ctx, m.inner, req, sink)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, errors.New("the model returned no response")
	case resp.Err() != nil:
		return nil, resp.Err()
	}
	choice := m.buildChoice(resp)
	if o.isJSONMode() && choice.FuncCall == nil {
		object, _, err := getJSONObjectSchema().Decode(choice.Content)
		if err != nil {
			return nil, fmt.Errorf("JSON mode: %w", err)
		}
		choice.Content = string(object)
	}
	return choice, forwarder.emitIfNotStreamed(choice.Content)
}

func (m *modelAdapter) buildChoice(resp *llms.Response) *lc.ContentChoice {
	u := resp.Usage
	choice := &lc.ContentChoice{Content: resp.Text(), ReasoningContent: resp.Reasoning, StopReason: string(resp.Finish), GenerationInfo: map[string]any{
		"PromptTokens": u.Input, "CompletionTokens": u.Output, "TotalTokens": u.Total(), "PromptCachedTokens": u.Cached, "ReasoningTokens": u.Reasoning,
	}}
	for _, c := range m.payloads.register(resp.Message) {
		choice.ToolCalls = append(choice.ToolCalls, toLangChainToolCall(c))
		choice.FuncCall = choice.ToolCalls[0].FunctionCall
	}
	return choice
}

// A textForwarder passes text to a langchaingo streaming function.
type textForwarder struct {
	ctx        context.Context
	callback   func(context.Context, []byte) error // nil if the caller is not streaming
	hasEmitted bool
}

func newTextForwarder(ctx context.Context, o callOptions) *textForwarder {
	f := &textForwarder{ctx: ctx, callback: o.StreamingFunc}
	if emit := o.StreamingReasoningFunc; f.callback == nil && emit != nil {
		f.callback = func(ctx context.Context, chunk []byte) error { return emit(ctx, nil, chunk) }
	}
	return f
}

// newSink returns a sink that forwards response text, or nil if f.callback is nil. The
// sink never reads Event.Value, which middleware may leave unset.
func (f *textForwarder) newSink[O any]() stream.Sink[O] {
	if f.callback == nil {
		return nil
	}
	return func(e *stream.Event[O]) error {
		if e.Restart && f.hasEmitted {
			return fmt.Errorf("%w: the stream restarted after text had been sent to the streaming function", llms.ErrTruncated)
		}
		if e.Text == "" || e.ToolCall != 0 {
			return nil
		}
		f.hasEmitted = true
		return f.callback(f.ctx, []byte(e.Text))
	}
}

// emitIfNotStreamed passes text to f.callback as one chunk if no chunk has been emitted.
func (f *textForwarder) emitIfNotStreamed(text string) error {
	if f.callback == nil || f.hasEmitted || text == "" {
		return nil
	}
	return f.callback(f.ctx, []byte(text))
}
