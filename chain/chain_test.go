package chain_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type Recipe struct {
	Minutes int `json:"minutes"`
}

var (
	questionPrompt = prompt.Must[string]("{question}")
	recipeSchema   = outputparser.For[Recipe]()
	errBoom        = errors.New("boom")
)

// newTextStep returns a step called name, with a text parser and a model that returns responses in order.
func newTextStep(name string, responses ...string) chain.Chain[string, string] {
	return chain.New(questionPrompt, llmtest.Reply(responses...), outputparser.Text(), chain.Name(name))
}

func newFailingStep[O any](name string, err error) chain.Chain[string, O] {
	return chain.Func(name, func(context.Context, string) (zero O, _ error) { return zero, err })
}

// sleep blocks for d, or returns ctx.Err() if ctx is done first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newDelayedStep returns a step that appends name to its input after d.
func newDelayedStep(name string, d time.Duration) chain.Chain[string, string] {
	return chain.Func(name, func(ctx context.Context, in string) (string, error) { return in + name, sleep(ctx, d) })
}

// externalChain implements only Invoke, like a chain defined outside this module.
type externalChain[I, O any] func(context.Context, I) (O, error)

func (f externalChain[I, O]) Invoke(ctx context.Context, in I) (O, error) { return f(ctx, in) }

func ExampleNew() {
	type Order struct{ Dish string }
	type Recipe struct {
		Ingredients []string `json:"ingredients"`
	}
	model := llmtest.Reply(`{"ingredients": ["cod", "potatoes"]}`)
	recipeChain := chain.New(prompt.Must[Order]("What is in {dish}?"), model, outputparser.Auto(outputparser.For[Recipe]()))
	fmt.Println(recipeChain.Invoke(context.Background(), Order{Dish: "fish and chips"}))
	// Output: {[cod potatoes]} <nil>
}

func TestNew_RetriesParseErrorWithTextMessages(t *testing.T) {
	model := llmtest.Reply(`{"minutes": "about 5"}`, "", `{"minutes": 5}`)
	actual, err := chain.New(questionPrompt, model, outputparser.FunctionCall(recipeSchema)).Invoke(t.Context(), "Eggs?")
	require.NoError(t, err)
	require.Equal(t, Recipe{5}, actual)

	requests := model.Requests()
	require.Len(t, requests, 3)
	require.Len(t, requests[0].Messages, 1)
	retryMessages := requests[1].Messages
	require.Equal(t, llms.Assistant(`{"minutes": "about 5"}`), retryMessages[1])
	require.Contains(t, retryMessages[2].Text(), `/minutes: want an integer, got "about 5"`)
	require.NotEmpty(t, requests[2].Messages[3].Text(), "providers reject an empty message")
	require.Equal(t, llms.ToolNamed("Recipe"), requests[2].ToolChoice)
}

func TestNew_ReturnsLastParseErrorAfterRetries(t *testing.T) {
	for retryCount, opts := range map[int][]chain.Option{2: nil, 0: {chain.Reasks(0)}} {
		model := llmtest.Reply(`{"minutes": "about 5"}`)
		_, err := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema), opts...).Invoke(t.Context(), "Eggs?")
		require.EqualError(t, err, `recipe > parse: /minutes: want an integer, got "about 5"`)
		require.ErrorIs(t, err, outputparser.ErrInvalid)
		stepErr, _ := errors.AsType[*chain.Error](err)
		require.Equal(t, "recipe > parse", stepErr.Step)
		require.Len(t, model.Requests(), retryCount+1)
	}
}

func TestNew_SendsCheckErrorToModel(t *testing.T) {
	model := llmtest.Reply(`{"minutes": 0}`, `{"minutes": 3}`)
	checkedSchema := recipeSchema.Check(func(r Recipe) error {
		if r.Minutes == 0 {
			return errors.New("minutes must be positive")
		}
		return nil
	})
	_, err := chain.New(questionPrompt, model, outputparser.Native(checkedSchema)).Invoke(t.Context(), "Eggs?")
	require.NoError(t, err)
	require.Contains(t, model.Requests()[1].String(), "minutes must be positive")
}

func TestNew_DoesNotRetryPermanentErrors(t *testing.T) {
	for expectedErr, finishReason := range map[error]llms.FinishReason{llms.ErrTruncated: llms.FinishLength, llms.ErrRefused: llms.FinishRefused, outputparser.ErrTooLarge: llms.FinishStop} {
		callCount := 0
		model := externalChain[*llms.Request, *llms.Response](func(context.Context, *llms.Request) (*llms.Response, error) {
			callCount++
			return &llms.Response{Message: llms.Assistant(`{"minutes": 5}`), Finish: finishReason}, nil
		})
		_, err := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema.With(outputparser.MaxBytes(5)))).Invoke(t.Context(), "Eggs?")
		require.ErrorIs(t, err, expectedErr)
		require.Equal(t, 1, callCount)
	}
}

func TestNew_ReturnsParseErrorWhenRetryExceedsContextLength(t *testing.T) {
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if len(req.Messages) > 1 {
			return nil, llms.ErrContextLength
		}
		return llmtest.Text("Sorry."), nil
	})
	_, err := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema)).Invoke(t.Context(), "Eggs?")
	require.ErrorIs(t, err, outputparser.ErrNoValue)
}

func TestNew_DoesNotMutateRequest(t *testing.T) {
	req := &llms.Request{Messages: append(make([]llms.Message, 0, 9), llms.User("Eggs?"))}
	constantPrompt := chain.Func("fixed", func(context.Context, string) (*llms.Request, error) { return req, nil })
	_, err := chain.New(constantPrompt, llmtest.Reply("no", `{"minutes": 5}`), outputparser.Structured(recipeSchema)).Invoke(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, llms.Prompt("Eggs?"), req)
	require.Zero(t, req.Messages[:2][1])
}

func TestError_IncludesStepPath(t *testing.T) {
	innerChain := chain.Map(chain.Pipe(newDelayedStep("a", 0), newFailingStep[int]("b", errBoom)))
	outerStep := chain.Func("outer", func(ctx context.Context, in string) ([]int, error) { return innerChain.Invoke(ctx, []string{in}) })
	_, err := outerStep.Invoke(t.Context(), "")
	require.EqualError(t, err, "outer > [0] > b: boom")
	require.ErrorIs(t, err, errBoom)
}

func TestFunc_ReturnsZeroValueOnError(t *testing.T) {
	actual, err := chain.Func("partial", func(context.Context, string) (string, error) { return "partial", errBoom }).Invoke(t.Context(), "")
	require.Error(t, err)
	require.Empty(t, actual)
}

// wrapInCombinators returns c wrapped in each combinator, keyed by the combinator's name.
func wrapInCombinators(c chain.Chain[string, string]) map[string]chain.Chain[string, string] {
	listStep := chain.New(questionPrompt, llmtest.Reply(`["a", "b"]`), outputparser.Structured(outputparser.For[[]string]()))
	joinStep := chain.Func("join", func(_ context.Context, in []string) (string, error) { return strings.Join(in, ""), nil })
	return map[string]chain.Chain[string, string]{
		"Pipe":       chain.Pipe4(newDelayedStep("", 0), newDelayedStep("", 0), newDelayedStep("", 0), c),
		"Parallel":   chain.Parallel(chain.Into(c, func(out *string, v string) { *out = v })),
		"Map":        chain.Pipe3(listStep, chain.Map(c), joinStep),
		"Each":       chain.Pipe(chain.Each(listStep, c), joinStep),
		"Route":      chain.Route(newTextStep("choose", "x"), map[string]chain.Chain[string, string]{"x": c}),
		"Loop":       chain.Loop(c, func(string) bool { return true }, 1),
		"Retry":      chain.Retry(c, 1),
		"Fallback":   chain.Fallback(c),
		"Timeout":    chain.Timeout(c, time.Hour),
		"Hedge":      chain.Hedge(c, time.Hour),
		"StreamFunc": newPassThrough("log", c),
		"Assign":     chain.Assign(c, func(state *string, v string) { *state = v }),
		"Tail":       chain.Func("tail", func(ctx context.Context, in string) (string, error) { return chain.Tail(ctx, c, in) }),
	}
}

func TestCombinators_ConvertPanicToError(t *testing.T) {
	for name, c := range wrapInCombinators(externalChain[string, string](func(context.Context, string) (string, error) { panic(errBoom) })) {
		_, err := c.Invoke(t.Context(), "go")
		panicErr, ok := errors.AsType[*chain.PanicError](err)
		require.True(t, ok, name)
		require.Contains(t, string(panicErr.Stack), "TestCombinators_ConvertPanicToError", name)
		require.ErrorIs(t, err, errBoom, name)
	}
}

func TestCombinators_ConvertGoexitToError(t *testing.T) {
	for name, c := range wrapInCombinators(chain.Func("exit", func(context.Context, string) (string, error) { runtime.Goexit(); return "", nil })) {
		_, err := collectUpdates(t.Context(), c, "go")
		require.Error(t, err, name)
	}
}

func TestCombinators_SkipStepsWhenContextIsCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range wrapInCombinators(externalChain[string, string](func(context.Context, string) (string, error) { panic("unexpected invocation") })) {
		_, err := c.Invoke(ctx, "go")
		require.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestPipe_TypeMismatchDoesNotCompile(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "vet", "./testdata/mismatch").CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `main.go:\d+:\d+: .*type chain.Chain\[string, int\] of length does not match`, string(out))
}
