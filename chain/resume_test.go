package chain_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
	"github.com/catena/catena/tool"
)

// newSamplingModel returns a model that responds "sample1", "sample2" and so on.
func newSamplingModel() *llmtest.Model {
	var callCount atomic.Int32
	return llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return llmtest.Text(fmt.Sprint("sample", callCount.Add(1))), nil
	})
}

func newModelStep(m llms.LLM, opts ...chain.Option) chain.Chain[string, string] {
	return chain.New(questionPrompt, m, outputparser.Text(), opts...)
}

// invokeResumable invokes c under chain.Resume with store s and the run ID "run".
func invokeResumable[O any](t *testing.T, s store.Store, c chain.Chain[string, O]) (O, error) {
	return c.Invoke(chain.Resume(t.Context(), s, "run"), "go")
}

func TestResume_RepeatsNoCall(t *testing.T) {
	model := newSamplingModel()
	modelStep := newModelStep(model)
	appendOutput := func(out *string, v string) { *out += v }
	repeatingStep := chain.Func("twice", func(ctx context.Context, in string) (string, error) {
		a, _ := modelStep.Invoke(ctx, in)
		b, err := model.Invoke(ctx, llms.Prompt(in))
		c, _ := modelStep.Invoke(ctx, in)
		require.NotEqual(t, a, c, "a repeated request is a separate call")
		return a + b.Text() + c, err
	})
	batchStep := chain.Func("batches", func(ctx context.Context, _ string) (outputs string, _ error) {
		for range 2 {
			for r := range chain.Batch(ctx, repeatingStep, slices.Values([]string{"a", "a", "b"})) {
				require.NotContains(t, outputs, r.Out)
				outputs += r.Out + ","
			}
		}
		return outputs, nil
	})
	programs := wrapInCombinators(chain.Pipe(repeatingStep, modelStep))
	programs["same branches"] = chain.Parallel(chain.Into(chain.Pipe(modelStep, modelStep), appendOutput), chain.Into(chain.Pipe(modelStep, modelStep), appendOutput))
	programs["batches"] = batchStep
	for name, c := range programs {
		s := store.Memory(1 << 20)
		firstOutput, err := invokeResumable(t, s, c)
		require.NoError(t, err, name)
		callCount := len(model.Requests())
		resumedOutput, err := invokeResumable(t, s, c)
		require.NoError(t, err, name)
		require.Equal(t, firstOutput, resumedOutput, name)
		require.Len(t, model.Requests(), callCount, name)

		otherRunOutput, err := c.Invoke(chain.Resume(t.Context(), s, "another run"), "go")
		require.NoError(t, err, name)
		require.NotEqual(t, firstOutput, otherRunOutput, name)
	}
}

func TestResume_RerunsOnlyCallsAffectedByPromptChange(t *testing.T) {
	s, model := store.Memory(1<<20), newSamplingModel()
	newProgram := func(secondTemplate string) chain.Chain[string, string] {
		return chain.Pipe3(newModelStep(model), chain.New(prompt.Must[string](secondTemplate), model, outputparser.Text()), newModelStep(model))
	}
	_, err := invokeResumable(t, s, newProgram("Shorten {it}"))
	require.NoError(t, err)
	_, err = invokeResumable(t, s, newProgram("Expand {it}"))
	require.NoError(t, err)
	require.Equal(t, "[Expand sample1 sample4]", fmt.Sprint(model.Requests()[3:]))
}

func TestResume_RetainsRejectedResponsesUntilStepFails(t *testing.T) {
	s, recorder := store.Memory(1<<20), new(toolRecorder)
	truncatedResp := llmtest.Text("{")
	truncatedResp.Finish = llms.FinishLength
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Hm.", errBoom, "Er.", "Um.", truncatedResp, `{"minutes": 3}`))
	c := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema), recorder.newToolOption())
	for _, run := range []struct {
		expectedErr       error
		expectedCallCount int
	}{{errBoom, 3}, {outputparser.ErrNoValue, 5}, {llms.ErrTruncated, 6}, {nil, 7}, {nil, 7}} {
		_, err := invokeResumable(t, s, c)
		require.ErrorIs(t, err, run.expectedErr)
		require.Len(t, model.Requests(), run.expectedCallCount)
	}
	require.Equal(t, []string{"egg"}, recorder.nameArguments)
}

func TestResume_NeverRollsBackToolResults(t *testing.T) {
	s, recorder, approvalCount := store.Memory(1<<20), new(toolRecorder), 0
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), newTimeToolCalls(`{"name": "rice"}`), newTimeToolCalls(`{ "name":"egg" }`), "Done."))
	c := newModelStep(model, recorder.newToolOption(), chain.MaxToolRounds(1), chain.Approve(func(context.Context, tool.Call) error { approvalCount++; return nil }))
	_, err := invokeResumable(t, s, c)
	require.ErrorIs(t, err, chain.ErrLimit)
	_, err = invokeResumable(t, s, c)
	require.NoError(t, err)
	require.Equal(t, []string{"egg"}, recorder.nameArguments)
	require.Equal(t, 1, approvalCount)
}

func TestResume_ReplaysSuccessfulAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		truncatedResp := llmtest.Text("Ha")
		truncatedResp.Finish = llms.FinishLength
		listParser := outputparser.Structured(outputparser.For[[]string]())
		joinStep := chain.Func("join", func(_ context.Context, in []string) (string, error) { return strings.Join(in, ""), nil })
		// A model call after the last script blocks, which synctest reports as a deadlock.
		for name, c := range map[string]chain.Chain[string, string]{
			"Hedge":    chain.Hedge(newModelStep(newSlowModel(slices.Repeat([]any{"a"}, 9), []any{"b"})), time.Second),
			"Retry":    chain.Retry(newModelStep(newSlowModel([]any{errBoom}, []any{" "}, []any{"a"}), chain.Reasks(0)), 3),
			"Fallback": newModelStep(chain.Fallback[*llms.Request, *llms.Response](llmtest.Func(newResponseScript(truncatedResp, "again")), newSamplingModel())),
			"Each":     chain.Pipe(chain.Each(chain.New(questionPrompt, newSlowModel([]any{`["a",`, `{}]`}, []any{`["a",`, `"b"]`}), listParser), newModelStep(newSamplingModel())), joinStep),
		} {
			s := store.Memory(1 << 20)
			firstOutput, err := invokeResumable(t, s, c)
			require.NoError(t, err, name)
			start := time.Now()
			resumedOutput, err := invokeResumable(t, s, c)
			require.NoError(t, err, name)
			require.Equal(t, firstOutput, resumedOutput, name)
			require.Zero(t, time.Since(start), name)
		}
	})
}

func TestResume_DoesNotDuplicateHistoryTurns(t *testing.T) {
	s, model := store.Memory(1<<20), newSamplingModel()
	chatStep := newModelStep(model, chain.WithHistory(s))
	sendMessages(chain.Resume(t.Context(), s, "run"), t, chatStep, "a", "1", "2")
	sendMessages(chain.Resume(t.Context(), s, "run"), t, chatStep, "a", "1", "2", "3")
	require.Equal(t, "user: 1\nassistant: sample1\nuser: 2\nassistant: sample2\nuser: 3\nassistant: sample3", formatHistory(t, s, "a"))
}

func TestCache_StreamsCachedResponse(t *testing.T) {
	s := store.Memory(1 << 20)
	c := chain.New(questionPrompt, llmtest.Reply(`{"minutes": 5}`, "other").With(llms.WithCache(s)), outputparser.FunctionCall(recipeSchema))
	require.Equal(t, `{"minutes": 5}`, collectTranscript(t, c))
	require.Equal(t, `{"minutes": 5}`, collectTranscript(t, c))
}

func TestReplay_ReturnsRecordingOrPromptDiff(t *testing.T) {
	s, recorder := store.Memory(1<<20), new(toolRecorder)
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Three.", errBoom))
	newProgram := func(system string) chain.Chain[string, string] {
		return chain.New(prompt.Must[string]("Hello.\n"+system+"\n{q}"), model, outputparser.Text(), recorder.newToolOption())
	}
	_, err := invokeResumable(t, s, newProgram("Be brief."))
	require.NoError(t, err)

	actual, err := newProgram("Be brief.").Invoke(chain.Replay(t.Context(), s, "run"), "go")
	require.NoError(t, err)
	require.Equal(t, "Three.", actual)
	_, err = newProgram("Be kind.").Invoke(chain.Replay(t.Context(), s, "run"), "go")
	require.ErrorIs(t, err, chain.ErrNotRecorded)
	require.True(t, strings.HasSuffix(err.Error(), "\n- Be brief.\n+ Be kind."), err)
	require.Len(t, model.Requests(), 2)
	require.Len(t, recorder.nameArguments, 1)
}

// testdata/run-v1 is in journal format version 1, which every later release must replay.
func TestReplay_ReadsFormatVersion1(t *testing.T) {
	ctx := chain.Replay(t.Context(), store.Dir("testdata/run-v1"), "run")
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Three."))
	actual, err := chain.Map(chain.Fallback(newModelStep(model), newModelStep(model, new(toolRecorder).newToolOption()))).Invoke(ctx, []string{"Eggs?"})
	require.NoError(t, err)
	require.Equal(t, []string{"Three."}, actual)
	require.Empty(t, model.Requests())
}

func TestResume_StoresNoCredentials(t *testing.T) {
	directory := t.TempDir()
	model := newSamplingModel().With(llms.WithAPIKey("sk-secret"), llms.WithBaseURL("http://me:secret@llm.example"), llms.WithCache(store.Dir(directory)))
	_, err := invokeResumable(t, store.Dir(directory), newModelStep(model))
	require.NoError(t, err)
	fileCount := 0
	require.NoError(t, filepath.WalkDir(directory, func(path string, d os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && !d.IsDir() {
			fileCount++
			require.NotContains(t, path+string(data), "secret")
		}
		return err
	}))
	require.Equal(t, 3, fileCount)
}

type failingStore struct{ store.Store }

func (failingStore) Put(context.Context, string, []byte) error { return errors.New("disk full") }

func TestStoreFailure_ReturnsErrStore(t *testing.T) {
	s := failingStore{store.Memory(1 << 20)}
	_, err := invokeResumable(t, s, newModelStep(newSamplingModel()))
	require.ErrorIs(t, err, chain.ErrStore)
	_, err = newModelStep(newSamplingModel().With(llms.WithCache(s))).Invoke(t.Context(), "go")
	require.ErrorIs(t, err, chain.ErrStore)
}

func TestCache_KeyIncludesSettingsAndConnection(t *testing.T) {
	scriptedModel := newSamplingModel()
	model := scriptedModel.With(llms.WithCache(store.Memory(1 << 20)))
	for range 2 {
		for _, m := range []llms.LLM{model, model.With(llms.WithTemperature(0)), model.With(llms.WithAPIKey("tenant")), model.With(llms.WithBaseURL("http://llm.example"))} {
			for _, question := range []string{"a", "b"} {
				_, err := newModelStep(m).Invoke(t.Context(), question)
				require.NoError(t, err)
			}
		}
		require.Len(t, scriptedModel.Requests(), 8)
	}
}

func TestCache_StoresOnlyParsedResponses(t *testing.T) {
	scriptedModel := llmtest.Reply("Hm.", "Er.", `{"minutes": 5}`, `{"minutes": 5}`, `{"minutes": 6}`)
	model := scriptedModel.With(llms.WithCache(store.Memory(1 << 20)))
	_, err := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema), chain.Reasks(0)).Invoke(t.Context(), "Eggs?")
	require.Error(t, err)
	rejectFiveSchema := recipeSchema.Check(func(r Recipe) error { return map[int]error{5: errBoom}[r.Minutes] })
	for _, run := range []struct {
		schema                             *outputparser.Schema[Recipe]
		expectedMinutes, expectedCallCount int
	}{{recipeSchema, 5, 3}, {recipeSchema, 5, 4}, {recipeSchema, 5, 4}, {rejectFiveSchema, 6, 5}, {rejectFiveSchema, 6, 5}} {
		actual, err := chain.New(questionPrompt, model, outputparser.Structured(run.schema)).Invoke(t.Context(), "Eggs?")
		require.NoError(t, err)
		require.Equal(t, Recipe{run.expectedMinutes}, actual)
		require.Len(t, scriptedModel.Requests(), run.expectedCallCount)
	}
}

func TestCache_DeduplicatesConcurrentRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newModelStep(newSlowModel([]any{"never", "mind"}, []any{"shared"}).With(llms.WithCache(store.Memory(1 << 20))))
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := chain.Timeout(c, time.Second/2).Invoke(t.Context(), "go")
			assert.Error(t, err, "the first caller's timeout does not fail the other callers")
		})
		synctest.Wait()
		actual, err := chain.Map(c).Invoke(t.Context(), slices.Repeat([]string{"go"}, 20))
		require.NoError(t, err)
		require.Equal(t, slices.Repeat([]string{"shared"}, 20), actual)
		wg.Wait()
	})
}

func TestCache_IsBypassedByRetryAndHedge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rejectFirstSample := chain.Func("validate", func(_ context.Context, in string) (string, error) {
			return in, map[string]error{"sample1": errBoom}[in]
		})
		actual, err := chain.Retry(chain.Pipe(newModelStep(newSamplingModel().With(llms.WithCache(store.Memory(1<<20)))), rejectFirstSample), 2).Invoke(t.Context(), "go")
		require.NoError(t, err)
		require.Equal(t, "sample2", actual)

		model := newSlowModel(slices.Repeat([]any{"a"}, 9), []any{"b"}).With(llms.WithCache(store.Memory(1 << 20)))
		actual, err = chain.Hedge(newModelStep(model), time.Second).Invoke(t.Context(), "go")
		require.NoError(t, err)
		require.Equal(t, "b", actual)
	})
}

func TestResume_SkipsFailedAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failingModel, flakyModel := llmtest.Func(newResponseScript(errBoom, "recovered")), llmtest.Func(newResponseScript(errBoom, "recovered", errBoom))
		for name, c := range map[string]chain.Chain[string, string]{
			"Fallback": chain.Fallback(newModelStep(failingModel), newModelStep(newSamplingModel())),
			"Retry":    chain.Retry(chain.Pipe(newModelStep(newSamplingModel()), newModelStep(flakyModel)), 2),
		} {
			s := store.Memory(1 << 20)
			firstOutput, err := invokeResumable(t, s, c)
			require.NoError(t, err, name)
			for _, withJournal := range []func(context.Context, store.Store, string) context.Context{chain.Resume, chain.Replay} {
				resumedOutput, err := c.Invoke(withJournal(t.Context(), s, "run"), "go")
				require.NoError(t, err, name)
				require.Equal(t, firstOutput, resumedOutput, name)
			}
		}
		require.Len(t, failingModel.Requests(), 1)
		require.Len(t, flakyModel.Requests(), 2)
	})
}

func TestReplay_FallbackPropagatesErrNotRecorded(t *testing.T) {
	s, c := store.Memory(1<<20), chain.Fallback(newModelStep(newSamplingModel()), newDelayedStep("default", 0))
	_, err := invokeResumable(t, s, c)
	require.NoError(t, err)
	_, err = c.Invoke(chain.Replay(t.Context(), s, "run"), "changed")
	require.ErrorIs(t, err, chain.ErrNotRecorded)
}

func TestResume_KeysToolResultByModelCall(t *testing.T) {
	type userKey struct{}
	var runCount atomic.Int32
	lookupTool := tool.New("time", "", func(ctx context.Context, _ struct{}) (string, error) {
		return fmt.Sprint(ctx.Value(userKey{}), runCount.Add(1), "é"[:1]), nil
	})
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if toolResults := collectToolResults(req); toolResults != nil {
			return llmtest.Text(fmt.Sprint(toolResults)), nil
		}
		return newTimeToolCalls("{}", "{}", "{}"), nil
	})
	s, c := store.Memory(1<<20), newModelStep(model, chain.WithTools(lookupTool))
	invokeAsUsers := func(names ...string) (actual string) {
		ctx := chain.Resume(t.Context(), s, "run")
		for _, name := range names {
			var err error
			actual, err = c.Invoke(context.WithValue(ctx, userKey{}, name), name)
			require.NoError(t, err)
		}
		return actual
	}
	expected := invokeAsUsers("first", "second")
	for range 20 {
		require.Equal(t, expected, invokeAsUsers("second"))
	}
	require.Len(t, model.Requests(), 4)
}

func TestCache_DoesNotDeduplicateAcrossHTTPClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := newSlowModel([]any{"one"}, []any{"two"})
		newTenantPart := func() chain.Part[string, []string] {
			tenantModel := model.With(llms.WithHTTPClient(new(http.Client)), llms.WithCache(store.Memory(1<<20)))
			return chain.Into(newModelStep(tenantModel), func(out *[]string, v string) { *out = append(*out, v) })
		}
		actual, err := chain.Parallel(newTenantPart(), newTenantPart()).Invoke(t.Context(), "go")
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"one", "two"}, actual)
	})
}
