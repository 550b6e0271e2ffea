package eval_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
)

// newResumeFunc returns a function that creates chain.Resume contexts with the same store and run ID.
func newResumeFunc(t *testing.T) func() context.Context {
	s := store.Memory(1 << 20)
	return func() context.Context { return chain.Resume(t.Context(), s, "run") }
}

func TestResume_MatchesUninterruptedRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cases := newCases("unparsable", "fenced", "retried", "clean", "mismatch")
		opts := &personOptions{Concurrency: 1}
		uninterruptedReport, err := eval.Run(t.Context(), cases, newVariants(newScriptedModel(time.Second, nil)), opts)
		require.NoError(t, err)

		newResumeContext := newResumeFunc(t)
		_, err = eval.Run(newResumeContext(), cases, newVariants(newScriptedModel(time.Second, newOneTimeErrorInjector("retried", 1, llms.ErrQuota))), opts)
		require.ErrorIs(t, err, llms.ErrQuota)

		for _, expectedCallCount := range []int{4, 0} { // the interrupted trial is rerun from the start
			model := newScriptedModel(time.Second, nil)
			resumedReport, err := eval.Run(newResumeContext(), cases, newVariants(model), opts)
			require.NoError(t, err)
			assert.Equal(t, uninterruptedReport, resumedReport)
			assert.Len(t, model.Requests(), expectedCallCount)
		}
	})
}

func TestResume_CancellationPreservesStoredTrials(t *testing.T) {
	newResumeContext := newResumeFunc(t)
	firstReport := runEval(newResumeContext(), t, scriptedCases, newVariants(newScriptedModel(0, nil)))

	ctx, cancel := context.WithCancel(newResumeContext())
	defer cancel()
	v := newVariants(newScriptedModel(0, nil))[0]
	cancelingChain := chain.Func("interrupted", func(ctx context.Context, in string) (Person, error) {
		cancel()
		return v.Chain.Invoke(ctx, in)
	})
	_, err := eval.Run(ctx, scriptedCases, []personVariant{{v.Name, cancelingChain}}, nil)
	require.ErrorIs(t, err, context.Canceled)

	model := newScriptedModel(0, nil)
	assert.Equal(t, firstReport, runEval(newResumeContext(), t, scriptedCases, newVariants(model)))
	assert.Empty(t, model.Requests())
}

func TestResume_RerunsChangedTrials(t *testing.T) {
	type changeFunc = func(*llmtest.Model) ([]personCase, []personVariant)
	for name, c := range map[string]struct {
		expectedCallCount int
		applyChange       changeFunc
	}{
		"the prompt": {8, func(m *llmtest.Model) ([]personCase, []personVariant) {
			return scriptedCases, []personVariant{{"v", chain.New(prompt.Must[string]("{text} please"), m, outputparser.Structured(personSchema))}}
		}},
		"a setting": {8, func(m *llmtest.Model) ([]personCase, []personVariant) {
			return scriptedCases, newVariants(m.With(llms.WithTemperature(1)))
		}},
		"the endpoint": {8, func(m *llmtest.Model) ([]personCase, []personVariant) {
			return scriptedCases, newVariants(m.With(llms.WithBaseURL("http://scripted.invalid")))
		}},
		"fewer parse retries": {2, func(m *llmtest.Model) ([]personCase, []personVariant) {
			return scriptedCases, newVariants(m, chain.Reasks(1))
		}},
		"an input": {1, func(m *llmtest.Model) ([]personCase, []personVariant) {
			cases := slices.Clone(scriptedCases)
			cases[0].In = "mismatch"
			return cases, newVariants(m)
		}},
		"an expected value": {0, func(m *llmtest.Model) ([]personCase, []personVariant) {
			cases := slices.Clone(scriptedCases)
			cases[3].Want.Age = 63
			return cases, newVariants(m)
		}},
		"the order, and a new variant": {8, func(m *llmtest.Model) ([]personCase, []personVariant) {
			cases := slices.Clone(scriptedCases)
			slices.Reverse(cases)
			return cases, append([]personVariant{{"new", newVariants(m)[0].Chain}}, newVariants(m)...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				newResumeContext := newResumeFunc(t)
				runEval(newResumeContext(), t, scriptedCases, newVariants(newScriptedModel(time.Second, nil)))
				cases, variants := c.applyChange(newScriptedModel(time.Second, nil))
				expected := runEval(t.Context(), t, cases, variants)

				for _, expectedCallCount := range []int{c.expectedCallCount, 0} {
					model := newScriptedModel(time.Second, nil)
					cases, variants = c.applyChange(model)
					assert.Equal(t, expected, runEval(newResumeContext(), t, cases, variants))
					assert.Len(t, model.Requests(), expectedCallCount)
				}
			})
		})
	}
}

func TestResume_StoresEveryRetryAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newResumeContext := newResumeFunc(t)
		newRetryVariants := func(m llms.LLM) []personVariant {
			return []personVariant{{"v", chain.Retry(newVariants(m, chain.Reasks(0))[0].Chain, 3)}}
		}
		firstReport := runEval(newResumeContext(), t, newCases("x"), newRetryVariants(llmtest.Reply("No.", adaJSON)))
		assert.Equal(t, eval.Retried, firstReport.Trials[0].Outcome)

		model := llmtest.Reply(adaJSON)
		assert.Equal(t, firstReport, runEval(newResumeContext(), t, newCases("x"), newRetryVariants(model)))
		assert.Empty(t, model.Requests())
	})
}

func TestResume_RerunsChainWithoutModelCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newResumeContext := newResumeFunc(t)
		for _, delay := range []time.Duration{time.Second, time.Minute} {
			slowVariant := newPredicateVariant("slow", func(int) bool { time.Sleep(delay); return true })
			assert.Equal(t, delay, runEval(newResumeContext(), t, newNumberedCases(1), []eval.Variant[int, bool]{slowVariant}).Variants[0].P50)
		}
	})
}

func TestReplay_ReproducesReportWithoutCalls(t *testing.T) {
	s := store.Dir(t.TempDir())
	recordedReport := runEval(chain.Resume(t.Context(), s, "run"), t, scriptedCases, newVariants(newScriptedModel(0, newOneTimeErrorInjector("mismatch", 0, errors.New("down")))))
	require.Contains(t, recordedReport.Trials[3].Error, "down")

	model := newScriptedModel(0, nil)
	_, err := eval.Run(chain.Replay(t.Context(), s, "run"), scriptedCases, newVariants(model.With(llms.WithSeed(1))), nil)
	assert.ErrorIs(t, err, chain.ErrNotRecorded)
	_, err = eval.Run(chain.Replay(t.Context(), s, "run"), newCases("new"), newVariants(model), nil)
	assert.ErrorIs(t, err, chain.ErrNotRecorded)
	assert.Equal(t, recordedReport, runEval(chain.Replay(t.Context(), s, "run"), t, scriptedCases, newVariants(model)))
	assert.Empty(t, model.Requests())
}
