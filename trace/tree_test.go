package trace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/tool"
	"github.com/catena/catena/trace"
)

func TestTree_FormatsRunningAndEndedSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clockTool := tool.New("clock", "", func(context.Context, struct{}) (string, error) { return "noon", nil })
		provider := &fakeProvider{usage: defaultUsage, delay: time.Second, responses: []any{
			llmtest.Calls(llms.ToolCall{Name: "clock"}), "no JSON", `{"a":1,}`,
		}}
		tree := trace.NewTree()
		app := chain.Func("app", newCountStep(provider.newModel("small"), chain.WithTools(clockTool)).Invoke)
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := app.Invoke(trace.With(t.Context(), tree, tree), "go")
			assert.NoError(t, err)
		})
		synctest.Sleep(500 * time.Millisecond)
		assert.Equal(t, "app  500ms  running\n└─ count  500ms  running\n   └─ model small  500ms  running", tree.String())
		wg.Wait()
		assert.Equal(t, `app  3s  300 in, 30 out
└─ count  3s  300 in, 30 out  2 attempts  repairs: trailing_comma
   ├─ model small  1s  100 in, 10 out
   ├─ tool clock  0s
   ├─ model small  1s  100 in, 10 out
   └─ model small  1s  100 in, 10 out`, tree.String())
	})
}

func TestTree_LimitsNodesAndSumsAllUsage(t *testing.T) {
	tree := trace.NewTree()
	rootStep := chain.Func("all", chain.Map(newTextStep("s", (&fakeProvider{usage: defaultUsage}).newModel("small"))).Invoke)
	var wg sync.WaitGroup
	wg.Go(func() { _ = tree.String() })
	_, err := rootStep.Invoke(trace.With(t.Context(), tree), make([]string, 3500))
	require.NoError(t, err)
	wg.Wait()
	var storedCount, omittedCount int
	var countNodes func(trace.Node)
	countNodes = func(n trace.Node) {
		storedCount, omittedCount = storedCount+len(n.Children), omittedCount+n.Omitted
		for _, c := range n.Children {
			countNodes(c)
		}
	}
	countNodes(tree.Root())
	assert.Equal(t, []int{10_000, 501}, []int{storedCount, omittedCount})
	assert.Equal(t, 350_000, tree.Root().Children[0].Usage.Input)
	assert.Regexp(t, `└─ … and \d+ more spans$`, tree.String())
}

func TestString_EscapesControlCharacters(t *testing.T) {
	const controlText = "\x1b]0;title\a\x1b[2J\u009b1m\x9b\r\b\u202e\u2028\tx\nforged  1s é"
	tree, meter := trace.NewTree(trace.WithContent()), trace.NewMeter(nil)
	ctx := trace.With(t.Context(), tree, meter)
	c := newTextStep(controlText, (&fakeProvider{responses: []any{controlText, errors.New(controlText)}}).newModel(controlText))
	_, _ = c.Invoke(ctx, controlText)
	_, _ = c.Invoke(ctx, controlText)
	for _, text := range []string{tree.String(), meter.Report().String()} {
		assert.True(t, utf8.ValidString(text))
		assert.Equal(t, -1, strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
		assert.NotRegexp(t, `(?m)^[ │]*forged`, text)
		assert.Contains(t, text, `\x1b[2J\u009b1m\x9b`)
		assert.Contains(t, text, "é")
	}
}

// runChainsWithSecrets runs chains with "SECRET" in every kind of content that a span can record.
func runChainsWithSecrets(ctx context.Context) {
	secretTool := tool.New("secret_tool", "", func(_ context.Context, in string) (string, error) {
		if in == "SECRET-bad" {
			return "", errors.New("SECRET-tool-error")
		}
		return "SECRET-result", nil
	})
	for _, responses := range [][]any{
		{`{"SECRET-key":"1"}`},
		{`{"a":"SECRET-value"}`},
		{`{"a":"SECRET-value"}`, errors.New("SECRET-provider")},
		{&llms.Response{Message: llms.Assistant("SECRET-refusal"), Finish: llms.FinishRefused}},
		{llmtest.Calls(llms.ToolCall{Name: "secret_tool", Arguments: `{"input":"SECRET-args"}`}, llms.ToolCall{Name: "secret_tool", Arguments: `{"input":"SECRET-bad"}`}), "{}"},
	} {
		_, _ = newCountStep((&fakeProvider{responses: responses}).newModel("m"), chain.WithTools(secretTool)).Invoke(ctx, "SECRET-prompt")
	}
}

func TestObservers_RecordContentOnlyWithOption(t *testing.T) {
	collectOutputs := func(opts ...trace.Option) []string {
		var logBuffer bytes.Buffer
		tree := trace.NewTree(opts...)
		runChainsWithSecrets(trace.With(t.Context(), tree, trace.Log(slog.New(slog.NewJSONHandler(&logBuffer, &slog.HandlerOptions{Level: slog.LevelDebug})), opts...)))
		return []string{tree.String(), fmt.Sprint(tree.Root()), logBuffer.String()}
	}
	for _, text := range collectOutputs() {
		assert.NotContains(t, text, "SECRET")
		assert.Contains(t, text, "refused")
	}
	for _, text := range collectOutputs(trace.WithContent()) {
		for _, contentKind := range []string{"prompt", "key", "value", "provider", "refusal", "args", "result", "tool-error"} {
			assert.Contains(t, text, "SECRET-"+contentKind)
		}
	}
}

func TestLog_WritesLevelsAndAttributes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logBuffer bytes.Buffer
		ctx := trace.With(t.Context(), trace.Log(slog.New(slog.NewTextHandler(&logBuffer, nil))))
		provider := &fakeProvider{usage: trace.Usage{Input: 9, Output: 5, Cached: 2, Reasoning: 1}, delay: time.Second, responses: []any{llms.NewAPIError(429, nil, "", "slow down"), `{"a":1,}`}}
		_, err := newCountStep(provider.newModel("small")).Invoke(ctx, "go")
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = newCountStep(provider.newModel("small")).Invoke(ctx, "go")
		lines := strings.Split(strings.TrimSpace(logBuffer.String()), "\n")
		require.Len(t, lines, 4)
		assert.Contains(t, lines[0], `level=WARN msg="model failed" name=small step=count duration=1s attempt=1 error_kind=rate_limited`)
		assert.Contains(t, lines[1], `level=INFO msg="model done" name=small step=count duration=1s attempt=2 model=small finish=stop input_tokens=9 output_tokens=5 cached_tokens=2 reasoning_tokens=1`)
		assert.Regexp(t, `level=INFO msg="step done" name=count .* attempts=1 repairs=\[trailing_comma\]`, lines[2])
		assert.Contains(t, lines[3], `level=INFO msg="step canceled"`)
	})
}

func TestStart_DoesNotAllocateWithoutObservers(t *testing.T) {
	ctx := t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, span := trace.Start(ctx, trace.KindStep, "step")
		span.End(nil)
	}))
}
