package chain_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/store"
)

func collectUpdates[I, O any](ctx context.Context, c chain.Chain[I, O], in I) (updates []chain.Update[O], err error) {
	for u, err := range chain.Stream(ctx, c, in) {
		if err != nil {
			return updates, err
		}
		updates = append(updates, u)
	}
	return updates, nil
}

// collectTranscript streams c and returns the concatenated text, with "|" for each restart.
func collectTranscript[O any](t *testing.T, c chain.Chain[string, O]) string {
	t.Helper()
	updates, err := collectUpdates(t.Context(), c, "go")
	require.NoError(t, err)
	var b strings.Builder
	for i, u := range updates {
		require.Equal(t, i == len(updates)-1, u.Done)
		if u.Restart {
			b.WriteString("|")
		}
		b.WriteString(u.Text)
	}
	return b.String()
}

// slowProvider consumes one script per call and emits one of its chunks per second.
// A chunk of type error fails the call with that error.
type slowProvider struct{ scripts chan []any }

func newSlowModel(scripts ...[]any) *llms.Model {
	p := slowProvider{make(chan []any, len(scripts))}
	for _, s := range scripts {
		p.scripts <- s
	}
	return llms.NewModel("slow", p)
}

func (p slowProvider) Generate(ctx context.Context, _ *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	text := ""
	for _, chunk := range <-p.scripts {
		if err := sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if err, ok := chunk.(error); ok {
			return nil, err
		}
		if text += chunk.(string); emit != nil {
			if err := emit(llms.Delta{Text: chunk.(string)}); err != nil {
				return nil, err
			}
		}
	}
	return llmtest.Text(text), nil
}

func ExampleStream() {
	namesStep := chain.New(questionPrompt, llmtest.Reply(`["cod","hake"]`), outputparser.Auto(outputparser.For[[]string]()))
	for u, err := range chain.Stream(context.Background(), namesStep, "Two fish?") {
		fmt.Println(u.Value, u.Done, err)
	}
	// Output:
	// [co] false <nil>
	// [cod] false <nil>
	// [cod hake] false <nil>
	// [cod hake] false <nil>
	// [cod hake] true <nil>
}

func TestStream_EmitsOnlyFinalStepText(t *testing.T) {
	nonStreamingNames := []string{"Parallel", "Map", "Each", "Loop"}
	for name, c := range wrapInCombinators(newTextStep("writer", "final text")) {
		expected := "final text"
		if slices.Contains(nonStreamingNames, name) {
			expected = ""
		}
		require.Equal(t, expected, collectTranscript(t, chain.Pipe(newTextStep("draft", "secret"), c)), name)
	}
	require.Equal(t, "carried", collectTranscript(t, chain.Carry(newTextStep("a", "carried"))))
}

type redactingModel struct{ *llmtest.Model }

func (r redactingModel) Invoke(ctx context.Context, req *llms.Request) (*llms.Response, error) {
	_, err := r.Model.Invoke(ctx, req)
	return llmtest.Text("[redacted]"), err
}

func TestStream_DoesNotBypassWrappers(t *testing.T) {
	tailStep := chain.Func("inner", func(ctx context.Context, in string) (string, error) {
		return chain.Tail(ctx, newTextStep("draft", "secret"), in)
	})
	redact := func(ctx context.Context, in string) (string, error) {
		_, err := tailStep.Invoke(ctx, in)
		return "[redacted]", err
	}
	externalTail := externalChain[string, string](func(ctx context.Context, in string) (string, error) {
		return chain.Tail(ctx, newTextStep("draft", "secret"), in)
	})
	for _, c := range []chain.Chain[string, string]{
		chain.Func("outer", chain.Pipe(externalTail, newTextStep("redact", "[redacted]")).Invoke),
		chain.Func("redact", redact), externalChain[string, string](redact), chain.New(questionPrompt, redactingModel{llmtest.Reply("secret")}, outputparser.Text()),
	} {
		updates, err := collectUpdates(t.Context(), c, "go")
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprint(updates), "secret")
		require.Equal(t, "[redacted]", updates[len(updates)-1].Value)
	}
}

func TestStream_NonStreamingChainYieldsOneUpdate(t *testing.T) {
	updates, err := collectUpdates(t.Context(), newDelayedStep("plain", 0), "a ")
	require.NoError(t, err)
	require.Equal(t, []chain.Update[string]{{Value: "a plain", Step: "plain", Done: true}}, updates)
}

func TestStream_EmitsUpdateAtStepStart(t *testing.T) {
	outerStep := chain.Func("outer", newDelayedStep("inner", 0).Invoke)
	updates, err := collectUpdates(t.Context(), chain.Pipe(outerStep, newTextStep("write", "hi")), "go")
	require.NoError(t, err)
	require.Equal(t, []chain.Update[string]{
		{Step: "outer"}, {Step: "outer > inner"}, {Step: "write"}, {Step: "write", Value: "hi", Text: "hi"}, {Step: "write", Value: "hi", Done: true},
	}, updates)
}

func TestStream_EmitsRestartPerAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newInterruptedStep := func(err error) chain.Chain[string, string] {
			return chain.New(questionPrompt, newSlowModel([]any{"one", err}, []any{"two"}), outputparser.Text())
		}
		require.Equal(t, "one|two", collectTranscript(t, newInterruptedStep(&llms.APIError{Retryable: true})))
		require.Equal(t, "one|two", collectTranscript(t, chain.Retry(newInterruptedStep(errBoom), 2)))
		require.Equal(t, "one|other", collectTranscript(t, chain.Fallback(newInterruptedStep(errBoom), newTextStep("b", "other"))))
		require.Equal(t, "other", collectTranscript(t, chain.Fallback(newFailingStep[string]("a", errBoom), newTextStep("b", "other"))))
		require.Equal(t, `Hm.|{"minutes":5}`, collectTranscript(t, chain.New(questionPrompt, llmtest.Reply("Hm.", `{"minutes":5}`), outputparser.FunctionCall(recipeSchema))))
		require.Equal(t, "one|two", collectTranscript(t, chain.Func("twice", func(ctx context.Context, in string) (string, error) {
			_, _ = chain.Tail(ctx, newTextStep("a", "one"), in)
			return chain.Tail(ctx, newTextStep("b", "two"), in)
		})))
	})
}

// synctest fails this test if a goroutine leaks.
func TestStream_BreakCancelsChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name := range wrapInCombinators(newDelayedStep("", 0)) {
			start := time.Now()
			longScript := slices.Repeat([]any{"word "}, 100)
			c := wrapInCombinators(chain.New(questionPrompt, newSlowModel(longScript, longScript), outputparser.Text(), chain.Name("long")))[name]
			for u, err := range chain.Stream(t.Context(), c, "go") {
				require.NoError(t, err, name)
				if strings.HasSuffix(u.Step, "long") {
					break
				}
			}
			require.Less(t, time.Since(start), 2*time.Second, name)
		}
	})
}

func TestStream_BreakPreventsLaterSideEffects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, nextInvoked := store.Memory(1<<20), false
		nextStep := chain.Func("next", func(context.Context, string) (string, error) { nextInvoked = true; return "", nil })
		chatStep := chain.New(questionPrompt, llmtest.Reply("A short reply."), outputparser.Text(), chain.WithHistory(s))
		twoStepChain := chain.Func("both", func(ctx context.Context, in string) (string, error) {
			_, _ = chain.Tail(ctx, chatStep, in)
			return nextStep.Invoke(ctx, in)
		})
		for u, err := range chain.Stream(chain.InConversation(t.Context(), "a"), twoStepChain, "go") {
			require.NoError(t, err)
			if u.Text != "" {
				synctest.Wait() // returns when the chain's goroutine blocks
				break
			}
		}
		require.False(t, nextInvoked)
		require.Empty(t, formatHistory(t, s, "a"))
	})
}

func TestStream_EmitsNoUpdateAfterCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var errs []error
		for _, err := range chain.Stream(ctx, newTextStep("a", "A short reply."), "go") {
			synctest.Wait()
			cancel()
			errs = append(errs, err)
		}
		require.Equal(t, []error{nil, context.Canceled}, errs)
	})
}

func TestStream_PropagatesConsumerPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.PanicsWithValue(t, "consumer panic", func() {
			for _, err := range chain.Stream(t.Context(), newTextStep("a", "some words"), "go") {
				require.NoError(t, err)
				panic("consumer panic")
			}
		})
	})
}

func TestStream_ModelEmitsPartialResponses(t *testing.T) {
	updates, err := collectUpdates(t.Context(), llmtest.Func(newResponseScript(newTimeToolCalls(`{"a":1}`))), llms.Prompt("Go."))
	require.NoError(t, err)
	var arguments []string
	for _, u := range updates {
		require.Empty(t, u.Text, "tool arguments are not response text")
		arguments = append(arguments, u.Value.ToolCalls()[0].Arguments)
	}
	require.Equal(t, []string{`{"a"`, `{"a":1}`, `{"a":1}`}, arguments)
}

func collectStepPaths[O any](t *testing.T, c chain.Chain[string, O]) (paths []string) {
	t.Helper()
	updates, err := collectUpdates(t.Context(), c, "go")
	require.NoError(t, err)
	for _, u := range updates {
		paths = append(paths, u.Step)
	}
	return paths
}

func TestStream_ReportsRootOfNestedStream(t *testing.T) {
	outerStep := chain.Func("outer", func(ctx context.Context, in string) (string, error) {
		_, err := collectUpdates(ctx, newTextStep("inner", "hi"), in)
		return "", err
	})
	require.Equal(t, []string{"outer > inner", "outer > inner"}, collectStepPaths(t, outerStep))
}

func TestStream_ReportsStartOfFuncUsedAsModel(t *testing.T) {
	step := newModelStep(chain.Func("lookup", llmtest.Reply("hi").Invoke))
	require.Equal(t, []string{"llm > lookup", "llm > lookup"}, collectStepPaths(t, step))
}

func TestStream_RestartRetainsInput(t *testing.T) {
	newRetriedStep := func() chain.Chain[string, Recipe] {
		return chain.New(questionPrompt, llmtest.Reply(`{"minutes": "x"}`, `{"minutes": 5}`), outputparser.Structured(recipeSchema))
	}
	carryUpdates, err := collectUpdates(t.Context(), chain.Carry(newRetriedStep()), "go")
	require.NoError(t, err)
	require.Contains(t, carryUpdates, chain.Update[chain.Carried[string, Recipe]]{Value: chain.Carried[string, Recipe]{In: "go"}, Step: "recipe", Restart: true})

	assignUpdates, err := collectUpdates(t.Context(), chain.Assign(newRetriedStep(), func(s *string, r Recipe) { *s += fmt.Sprint(r) }), "go")
	require.NoError(t, err)
	require.Contains(t, assignUpdates, chain.Update[string]{Value: "go", Step: "recipe", Restart: true})
}

func TestTail_BreakPreventsLaterModelCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := llmtest.Reply("A short response.")
		twoCallStep := chain.Func("both", func(ctx context.Context, req *llms.Request) (*llms.Response, error) {
			_, _ = chain.Tail(ctx, model, req)
			return model.Invoke(ctx, req)
		})
		for _, err := range chain.Stream(t.Context(), twoCallStep, llms.Prompt("Go.")) {
			require.NoError(t, err)
			synctest.Wait() // returns when the chain's goroutine blocks
			break
		}
		require.Len(t, model.Requests(), 1)
	})
}
