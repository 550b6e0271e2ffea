package trace_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fakeProvider returns the elements of responses in order, and then repeats the last
// element. Each element is a string, an *llms.Response or an error.
type fakeProvider struct {
	responses []any
	usage     trace.Usage
	delay     time.Duration
	callCount atomic.Int64
}

func (f *fakeProvider) Generate(ctx context.Context, _ *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	callNumber := int(f.callCount.Add(1))
	if f.delay > 0 {
		select {
		case <-time.After(f.delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	resp := *llmtest.Text("ok")
	if len(f.responses) > 0 {
		switch r := f.responses[min(callNumber, len(f.responses))-1].(type) {
		case error:
			return nil, r
		case string:
			resp = *llmtest.Text(r)
		case *llms.Response:
			resp = *r
		}
	}
	resp.Usage = f.usage
	return &resp, nil
}

func (f *fakeProvider) newModel(name string) *llms.Model { return llms.NewModel(name, f) }

var (
	defaultUsage = trace.Usage{Input: 100, Output: 10}
	prices       = trace.Prices{"small": {Input: 1000, Output: 10_000}} // USD per million tokens: 0.2 USD per call with defaultUsage
	echoPrompt   = prompt.Must[string]("{x}")
)

func newTextStep(name string, m llms.LLM) chain.Chain[string, string] {
	return chain.New(echoPrompt, m, outputparser.Text(), chain.Name(name))
}

func newCountStep(m llms.LLM, opts ...chain.Option) chain.Chain[string, map[string]int] {
	return chain.New(echoPrompt, m, outputparser.Structured(outputparser.For[map[string]int]()), append(opts, chain.Name("count"))...)
}

func invokeModel(ctx context.Context, m llms.LLM) error {
	_, err := m.Invoke(ctx, llms.Prompt("hi"))
	return err
}
