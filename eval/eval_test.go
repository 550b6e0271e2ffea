package eval_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/store"
	"github.com/catena/catena/trace"
)

func TestRun_ComputesMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report := runEval(t.Context(), t, scriptedCases, newVariants(newScriptedModel(time.Second, nil)))

		s := report.Variants[0]
		assert.Equal(t, []float64{0.4, 0.6, 0.8, 0.6, 0.7}, []float64{s.ValidUnrepaired.Value, s.AfterRepair.Value, s.Valid.Value, s.ExactMatch.Value, s.Score.Value})
		assert.Equal(t, 2.0, s.CallsPerValidOutput, "8 calls for 4 valid outputs")
		assert.Equal(t, 30.0, s.TokensPerValidOutput)
		assert.Equal(t, time.Second, s.P50)
		assert.Equal(t, 3*time.Second, s.P95)
		assert.Equal(t, map[string]int{"no_value": 1}, s.Failures)
		assert.Empty(t, report.Winner, "a single variant has no winner")

		for i, expected := range []eval.Outcome{eval.ValidUnrepaired, eval.Repaired, eval.Retried, eval.ValidUnrepaired, eval.Failed} {
			assert.Equal(t, expected, report.Trials[i].Outcome)
			assert.Equal(t, responsesByInput[report.Trials[i].Case], report.Trials[i].Responses)
		}
		assert.NotEmpty(t, report.Trials[1].Repairs)
		assert.Equal(t, []string{"/age: expected 36, actual 63"}, report.Trials[3].Mismatches)
		assert.Empty(t, report.Trials[4].Actual)
	})
}

func TestRun_ClassifiesOutcomesOfComposedChains(t *testing.T) {
	newChain := func(responses ...string) chain.Chain[string, Person] {
		return newVariants(llmtest.Reply(responses...), chain.Reasks(0))[0].Chain
	}
	nameStep := chain.Func("name", func(_ context.Context, p Person) (string, error) { return p.Name, nil })
	truncatedModel := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return &llms.Response{Message: llms.Assistant(`{"na`), Finish: llms.FinishLength}, nil
	})
	thirdPartyModel := chain.Func("third-party", func(context.Context, *llms.Request) (*llms.Response, error) { return llmtest.Text("No."), nil })
	report := runEval(t.Context(), t, newCases("x"), []personVariant{
		{"fallback", chain.Fallback(newChain("No."), newChain(adaJSON))},
		{"two steps", chain.Pipe3(newChain(responsesByInput["fenced"]...), nameStep, newChain(adaJSON))},
		{"truncated", newVariants(truncatedModel)[0].Chain},
		{"third-party", newVariants(thirdPartyModel)[0].Chain},
		{"panics", chain.Func("bug", func(context.Context, string) (Person, error) { panic("oops") })},
	})
	var actual []string
	for _, trial := range report.Trials {
		actual = append(actual, fmt.Sprint(trial.Outcome, " ", trial.ErrorKind, " ", trial.Calls, " ", len(trial.Responses)))
	}
	assert.Equal(t, []string{"reasked  2 2", "repaired  2 2", "failed truncated 1 1", "failed no_value 0 1", "failed panic 0 0"}, actual)
}

func TestRun_BypassesCache(t *testing.T) {
	variants := newVariants(newScriptedModel(0, nil).With(llms.WithCache(store.Memory(1 << 20))))
	for range 2 {
		trial := runEval(t.Context(), t, newCases("retried"), variants).Trials[0]
		assert.Equal(t, eval.Retried, trial.Outcome)
		assert.Equal(t, 2, trial.Calls)
	}
}

func TestMethods_BuildsFourVariantsPerModel(t *testing.T) {
	listNames := func(models ...llms.LLM) (names []string) {
		for _, v := range eval.Methods(textPrompt, personSchema, models...) {
			names = append(names, v.Name)
		}
		return names
	}
	model := llmtest.Reply(adaJSON)
	assert.Equal(t, []string{"instructions", "function", "native", "auto"}, listNames(model))
	multiModelNames := listNames(model, model.With(llms.WithTemperature(1)))
	assert.Equal(t, []string{model.String() + " auto", model.String() + " #2 instructions"}, multiModelNames[3:5])

	_, err := eval.Run(t.Context(), newCases("x"), eval.Methods(textPrompt, personSchema, model), &personOptions{Concurrency: 1})
	require.NoError(t, err)
	var requestMethods [][2]bool
	for _, req := range model.Requests() {
		requestMethods = append(requestMethods, [2]bool{len(req.Tools) > 0, req.Format != nil})
	}
	assert.Equal(t, [][2]bool{{false, false}, {true, false}, {false, true}, {false, true}}, requestMethods)
}

func TestRun_ExcludesScorerFromMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scoringModel := newScriptedModel(time.Hour, nil)
		report, err := eval.Run(t.Context(), scriptedCases, newVariants(newScriptedModel(time.Second, nil)), &personOptions{
			Score: func(ctx context.Context, _ personCase, actual Person) (float64, error) {
				_, err := scoringModel.Invoke(ctx, llms.Prompt("clean"))
				return float64(actual.Age) / 100, err
			},
		})
		require.NoError(t, err)
		assert.Len(t, scoringModel.Requests(), 4, "a failed trial has nothing to score")
		assert.InDelta(t, (3*0.36+0.63)/5, report.Variants[0].Score.Value, 1e-9)
		assert.Equal(t, 2.0, report.Variants[0].CallsPerValidOutput)
		assert.Equal(t, 3*time.Second, report.Variants[0].P95)
	})
}

func TestRun_StopsOnScorerError(t *testing.T) {
	newConstantScorer := func(score float64, err error) func() (float64, error) {
		return func() (float64, error) { return score, err }
	}
	for expected, score := range map[string]func() (float64, error){
		"returned 7, expected a value from 0 to 1":   newConstantScorer(7, nil),
		"returned NaN, expected a value from 0 to 1": newConstantScorer(math.NaN(), nil),
		"no judge":    newConstantScorer(0, errors.New("no judge")),
		"panic: oops": func() (float64, error) { panic("oops") },
	} {
		report, err := eval.Run(t.Context(), scriptedCases, newVariants(newScriptedModel(0, nil)), &personOptions{
			Score: func(context.Context, personCase, Person) (float64, error) { return score() },
		})
		assert.ErrorContains(t, err, expected)
		assert.Nil(t, report)
	}
}

func TestRun_ValidatesArgumentsBeforeAnyCall(t *testing.T) {
	model := newScriptedModel(0, nil)
	v := newVariants(model)[0]
	for _, c := range []struct {
		expected string
		cases    []personCase
		variants []personVariant
		opts     *personOptions
	}{
		{"no cases", nil, []personVariant{v}, nil},
		{"no variants", scriptedCases, nil, nil},
		{`two cases are named "a"`, newCases("a", "a"), []personVariant{v}, nil},
		{`two variants are named "v"`, scriptedCases, []personVariant{v, v}, nil},
		{"variant 2 has no name", scriptedCases, []personVariant{v, {Chain: v.Chain}}, nil},
		{`"w" has no chain`, scriptedCases, []personVariant{v, {Name: "w"}}, nil},
		{"Options.Concurrency is -1", scriptedCases, []personVariant{v}, &personOptions{Concurrency: -1}},
	} {
		_, err := eval.Run(t.Context(), c.cases, c.variants, c.opts)
		assert.ErrorContains(t, err, c.expected)
	}
	assert.Empty(t, model.Requests())

	type opaque struct{ n int }
	_, err := eval.Run(t.Context(), []eval.Case[int, opaque]{{Want: opaque{1}}}, nil, nil)
	assert.ErrorContains(t, err, "set Options.Score")
}

func TestRun_FailsWithoutAnyResponse(t *testing.T) {
	errUnavailable := errors.New("server unavailable")
	report, err := eval.Run(t.Context(), scriptedCases, newVariants(newScriptedModel(0, func(string, int) error { return errUnavailable })), nil)
	assert.ErrorIs(t, err, errUnavailable)
	assert.Nil(t, report)
}

func TestRun_ReportsCompletedCasesAfterStop(t *testing.T) {
	ctx := trace.With(t.Context(), trace.NewMeter(nil, trace.MaxCalls(6)))
	report, err := eval.Run(ctx, newCases("a", "b", "c"), eval.Methods(textPrompt, personSchema, llmtest.Reply(adaJSON)), &personOptions{Concurrency: 1})
	assert.ErrorIs(t, err, trace.ErrBudget)
	require.NotNil(t, report)
	assert.Equal(t, 1, report.Cases)
	assert.Len(t, report.Trials, 4)
}

func TestRun_LimitsConcurrencyAndReportsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runningCount atomic.Int32
		slowVariant := newPredicateVariant("slow", func(int) bool {
			defer runningCount.Add(-1)
			isWithinLimit := runningCount.Add(1) <= 2
			time.Sleep(time.Second)
			return isWithinLimit
		})
		var progressOutput strings.Builder
		start := time.Now()
		report, err := eval.Run(t.Context(), newNumberedCases(10), []eval.Variant[int, bool]{slowVariant}, &eval.Options[int, bool]{Concurrency: 2, Progress: &progressOutput})
		require.NoError(t, err)
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.Equal(t, 1.0, report.Variants[0].ExactMatch.Value)
		assert.Equal(t, time.Second, report.Variants[0].P95, "latency excludes time in the queue")
		assert.Contains(t, progressOutput.String(), "10")
	})
}

func BenchmarkRun(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			cases := make([]personCase, n)
			for b.Loop() {
				runEval(b.Context(), b, cases, eval.Methods(textPrompt, personSchema, llmtest.Reply(adaJSON)))
			}
		})
	}
}
