package oteltrace_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	api "go.opentelemetry.io/otel/trace"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/tool"
	"github.com/catena/catena/trace"
	"github.com/catena/catena/trace/oteltrace"
)

func newInMemoryProvider() (*sdk.TracerProvider, *tracetest.InMemoryExporter) {
	exporter := tracetest.NewInMemoryExporter()
	return sdk.NewTracerProvider(sdk.WithSyncer(exporter)), exporter
}

func getAttributes(s tracetest.SpanStub) map[string]any {
	valuesByKey := map[string]any{}
	for _, a := range s.Attributes {
		valuesByKey[string(a.Key)] = a.Value.AsInterface()
	}
	return valuesByKey
}

// newToolChain returns a chain whose model calls lookup and then returns responseText.
func newToolChain(responseText string, lookup func(context.Context, string) (string, error)) chain.Chain[string, map[string]int] {
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		resp := llmtest.Text(responseText)
		if len(req.Messages) == 1 {
			resp = llmtest.Calls(llms.ToolCall{Name: "lookup", Arguments: `{"input":"SECRET-args"}`})
		}
		resp.Model, resp.Usage = "scripted-1", llms.Usage{Input: 90, Output: 20, Cached: 50, Reasoning: 5}
		return resp, nil
	})
	return chain.New(prompt.Must[string]("{x}"), model, outputparser.Structured(outputparser.For[map[string]int]()),
		chain.Name("extract"), chain.Reasks(0), chain.WithTools(tool.New("lookup", "", lookup)))
}

func TestObserver_FollowsSemanticConventions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, exporter := newInMemoryProvider()
		ctx, requestSpan := provider.Tracer("app").Start(t.Context(), "request")
		c := newToolChain(`{"a":1,}`, func(ctx context.Context, _ string) (string, error) {
			_, querySpan := provider.Tracer("app").Start(ctx, "query")
			synctest.Sleep(time.Second)
			querySpan.End()
			return "found", nil
		})
		_, err := chain.Map(c).Invoke(trace.With(ctx, oteltrace.New(provider)), []string{"hi"})
		require.NoError(t, err)
		requestSpan.End()

		spans, names := exporter.GetSpans(), map[api.SpanID]string{}
		for _, s := range spans {
			names[s.SpanContext.SpanID()] = s.Name
		}
		var spanSummaries []string
		for _, s := range spans {
			spanSummaries = append(spanSummaries, fmt.Sprint(names[s.Parent.SpanID()], " / ", s.Name, " / ", s.SpanKind, " ", s.EndTime.Sub(s.StartTime)))
			assert.Equal(t, codes.Unset, s.Status.Code)
		}
		require.Equal(t, []string{
			"extract / chat scripted / client 0s", "execute_tool lookup / query / internal 1s", "extract / execute_tool lookup / internal 1s",
			"extract / chat scripted / client 0s", "[*] / extract / internal 1s", "request / [*] / internal 1s", " / request / internal 1s",
		}, spanSummaries)
		assert.Equal(t, map[string]any{
			"gen_ai.operation.name": "chat", "gen_ai.provider.name": "llmtest", "gen_ai.request.model": "scripted",
			"gen_ai.response.model": "scripted-1", "gen_ai.response.finish_reasons": []string{"tool_call"},
			"gen_ai.usage.input_tokens": int64(90), "gen_ai.usage.output_tokens": int64(20),
			"gen_ai.usage.cache_read.input_tokens": int64(50), "gen_ai.usage.reasoning.output_tokens": int64(5),
			"catena.step": "[0] > extract", "catena.attempt": int64(1),
		}, getAttributes(spans[0]))
		assert.Equal(t, map[string]any{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup", "gen_ai.tool.type": "function", "catena.step": "[0] > extract > lookup",
		}, getAttributes(spans[2]))
		assert.Equal(t, map[string]any{"catena.step": "[0] > extract", "catena.attempts": int64(1), "catena.repairs": []string{"trailing_comma"}}, getAttributes(spans[4]))
	})
}

func TestObserver_RecordsContentOnlyWithOption(t *testing.T) {
	// Two observers share one run; each must end only the spans that it started.
	defaultProvider, defaultExporter := newInMemoryProvider()
	contentProvider, contentExporter := newInMemoryProvider()
	ctx := trace.With(t.Context(), oteltrace.New(defaultProvider), oteltrace.New(contentProvider, oteltrace.WithContent()))
	_, err := newToolChain(`{"SECRET-key":"1"}`, func(context.Context, string) (string, error) { return "SECRET-result\xff", nil }).Invoke(ctx, "SECRET-prompt")
	require.NoError(t, err)
	_, err = newToolChain(`{"a":"SECRET-value"}`, func(context.Context, string) (string, error) { return "", errors.New("SECRET-error\xff") }).Invoke(ctx, "hi")
	require.ErrorIs(t, err, outputparser.ErrInvalid)

	spans := defaultExporter.GetSpans()
	require.Len(t, spans, 8)
	for _, s := range spans {
		assert.NotContains(t, fmt.Sprint(s.Name, getAttributes(s), s.Status, s.Events), "SECRET")
	}
	assert.Equal(t, sdk.Status{Code: codes.Error, Description: "invalid"}, spans[7].Status)
	assert.Equal(t, "invalid", getAttributes(spans[7])["error.type"])

	spans = contentExporter.GetSpans()
	require.Len(t, spans, 8)
	for _, s := range spans {
		assert.True(t, utf8.ValidString(fmt.Sprint(getAttributes(s), s.Status)))
	}
	assert.Regexp(t, `^\[\{"role":"user","parts":\[\{"type":"text","content":".*SECRET-prompt`, getAttributes(spans[0])["gen_ai.input.messages"])
	assert.Equal(t, `[{"role":"assistant","parts":[{"type":"text","content":"{\"SECRET-key\":\"1\"}"}],"finish_reason":"stop"}]`, getAttributes(spans[2])["gen_ai.output.messages"])
	assert.Equal(t, `{"input":"SECRET-args"}`, getAttributes(spans[1])["gen_ai.tool.call.arguments"])
	assert.Equal(t, "SECRET-result\uFFFD", getAttributes(spans[1])["gen_ai.tool.call.result"])
	assert.Contains(t, spans[7].Status.Description, "SECRET-value")
}

func TestObserver_OmitsUsageOfRejectedCall(t *testing.T) {
	provider, exporter := newInMemoryProvider()
	ctx := trace.With(t.Context(), oteltrace.New(provider), oteltrace.New(nil), trace.NewMeter(nil, trace.MaxCalls(0)))
	_, err := llmtest.Reply("hi").Invoke(ctx, llms.Prompt("hi"))
	require.ErrorIs(t, err, trace.ErrBudget)
	attrs := getAttributes(exporter.GetSpans()[0])
	assert.Equal(t, "budget", attrs["error.type"])
	assert.NotContains(t, attrs, "gen_ai.usage.input_tokens")
}

func BenchmarkStep(b *testing.B) {
	c := chain.New(prompt.Must[string]("{x}"), llmtest.Reply("ok"), outputparser.Text())
	ctx := trace.With(b.Context(), oteltrace.New(sdk.NewTracerProvider(sdk.WithSyncer(tracetest.NewNoopExporter()))))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.Invoke(ctx, "hi"); err != nil {
			b.Fatal(err)
		}
	}
}

func ExampleNew() {
	exporter := tracetest.NewInMemoryExporter() // production code uses an OTLP exporter
	provider := sdk.NewTracerProvider(sdk.WithSyncer(exporter))

	greetingChain := chain.New(prompt.Must[string]("Greet {name}."), llmtest.Reply("Hello!"), outputparser.Text(), chain.Name("greet"))
	_, _ = greetingChain.Invoke(trace.With(context.Background(), oteltrace.New(provider)), "the cook")
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// chat scripted
	// greet
}
