package chain_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// invokeTimed invokes c on in, and returns the output, the elapsed time and the error.
func invokeTimed[I, O any](t *testing.T, c chain.Chain[I, O], in I) (O, time.Duration, error) {
	start := time.Now()
	out, err := c.Invoke(t.Context(), in)
	return out, time.Since(start), err
}

func TestParallel_OrdersOutputsAndCancelsOnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		appendOutput := func(out *[]string, v string) { *out = append(*out, v) }
		actual, elapsed, err := invokeTimed(t, chain.Parallel(chain.Into(newDelayedStep("a", 2*time.Second), appendOutput), chain.Into(newDelayedStep("b", time.Second), appendOutput)), "")
		require.NoError(t, err)
		require.Equal(t, []string{"a", "b"}, actual)
		require.Equal(t, 2*time.Second, elapsed)

		actual, elapsed, err = invokeTimed(t, chain.Parallel(chain.Into(newDelayedStep("a", time.Hour), appendOutput), chain.Into(newFailingStep[string]("b", errBoom), appendOutput)), "")
		require.EqualError(t, err, "b: boom")
		require.Nil(t, actual)
		require.Zero(t, elapsed)
	})
}

func TestMap_LimitsConcurrencyAndStopsOnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var startCount atomic.Int32
		squareMapStep := chain.Map(chain.Func("wait", func(ctx context.Context, n int) (int, error) {
			if startCount.Add(1); n < 0 {
				return 0, errBoom
			}
			return n * n, sleep(ctx, time.Duration(n)*time.Second)
		}), chain.Concurrency(2))
		actual, elapsed, err := invokeTimed(t, squareMapStep, []int{3, 1, 1, 2})
		require.NoError(t, err)
		require.Equal(t, []int{9, 1, 1, 4}, actual)
		require.Equal(t, 4*time.Second, elapsed)

		startCount.Store(0)
		_, elapsed, err = invokeTimed(t, squareMapStep, []int{100, 1, -1, 5, 5})
		require.EqualError(t, err, "[2] > wait: boom")
		require.Equal(t, time.Second, elapsed)
		require.EqualValues(t, 3, startCount.Load())

		actual, err = squareMapStep.Invoke(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, []int{}, actual)
	})
}

type Task struct {
	Name string `json:"name"`
}

func (t Task) Validate() error {
	if t.Name == "bad" {
		return errors.New("invalid task name")
	}
	return nil
}

// taskWorker sleeps for one second per task and records each start as "name@seconds".
type taskWorker struct {
	mu     sync.Mutex
	start  time.Time
	starts []string
}

func (w *taskWorker) Invoke(ctx context.Context, task Task) (string, error) {
	w.mu.Lock()
	w.starts = append(w.starts, fmt.Sprint(task.Name, "@", time.Since(w.start).Seconds()))
	w.mu.Unlock()
	if task.Name == "fails" {
		return "", errBoom
	}
	return strings.ToUpper(task.Name), sleep(ctx, time.Second)
}

func TestEach_StartsValidItemsWhileStreaming(t *testing.T) {
	for name, c := range map[string]struct {
		responses                      [][]any
		expectedStarts, expectedOutput string
	}{
		"items start as they are parsed": {[][]any{{`[{"name": "a"}`, `, {"name": "b`, `"}, `, `{"name": "c"}]`}}, "a@1 b@3 c@4", "A B C"},
		"list wrapped in an object":      {[][]any{{`{"tasks": [{"name": "a"}`, `]}`}}, "a@1", "A"},
		"empty list":                     {[][]any{{`[]`}}, "", ""},
		"an invalid item never starts": {
			[][]any{{`[{"name": "a"},`, `{"name": "bad"},`, `{"name": "c"},`, `]`}, {`[{"name": "d"}`, `]`}}, "a@1 d@5", "D"},
		"an item with a missing field never starts": {[][]any{{`[{"nom": "a"},`, `]`}, {`[{"name": "d"}]`}}, "d@3", "D"},
		"item errors of a rejected response are discarded": {
			[][]any{{`[{"name": "fails"},`, `{"name": `}, {`[{"name": "d"}]`}}, "fails@1 d@3", "D"},
		"a list inside reasoning is discarded": {[][]any{{`[{"name": "a"}`, "]\n</think>\n", `[{"name": "b"}`, `]`}}, "a@1 b@3", "B"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &taskWorker{start: time.Now()}
				planStep := chain.New(questionPrompt, newSlowModel(c.responses...), outputparser.Structured(outputparser.For[[]Task]()))
				actual, err := chain.Each(planStep, w).Invoke(t.Context(), "Plan.")
				require.NoError(t, err)
				require.Equal(t, c.expectedOutput, strings.Join(actual, " "))
				require.Equal(t, c.expectedStarts, strings.Join(w.starts, " "))
			})
		})
	}
}

func TestEachWith_MapsFinalList(t *testing.T) {
	schema := outputparser.For[[]Task]()
	const response = `[{"name": "a"}, {"name": "b"}, {"name": "c"}]`
	planStep := chain.New(questionPrompt, llmtest.Reply(response), outputparser.FunctionCall(schema))
	reorderedPlanStep := chain.Func("reversed", func(ctx context.Context, in string) ([]Task, error) {
		tasks, err := chain.Tail(ctx, planStep, in)
		return []Task{tasks[2], tasks[0]}, err
	})
	joinName := func(in string, task Task) string { return in + task.Name }
	for expected, listStep := range map[string]chain.Chain[string, []Task]{"[-a! -b! -c!]": planStep, "[-c! -a!]": reorderedPlanStep} {
		actual, err := chain.EachWith(listStep, joinName, newDelayedStep("!", 0)).Invoke(t.Context(), "-")
		require.NoError(t, err)
		require.Equal(t, expected, fmt.Sprint(actual))
	}
	_, err := chain.EachWith(planStep, joinName, newFailingStep[int]("write", errBoom), chain.Concurrency(1)).Invoke(t.Context(), "-")
	require.EqualError(t, err, "[0] > write: boom")
}

func TestRoute_SelectsChainByKey(t *testing.T) {
	router := chain.Route(newDelayedStep("!", 0), map[string]chain.Chain[string, string]{"a!": newDelayedStep("1", 0), "b!": newDelayedStep("2", 0)})
	actual, err := router.Invoke(t.Context(), "b")
	require.NoError(t, err)
	require.Equal(t, "b2", actual)
	_, err = router.Invoke(t.Context(), "c")
	require.EqualError(t, err, `route: there is no route for "c!"`)
}

func TestLoop_RepeatsUntilDoneOrLimit(t *testing.T) {
	isLongEnough := func(s string) bool { return len(s) >= 3 }
	actual, err := chain.Loop(newDelayedStep("x", 0), isLongEnough, 3).Invoke(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, "xxx", actual)

	_, err = chain.Loop(newDelayedStep("x", 0), isLongEnough, 2).Invoke(t.Context(), "")
	require.ErrorIs(t, err, chain.ErrLimit)
	loopErr, _ := errors.AsType[*chain.LoopError[string]](err)
	require.Equal(t, "xx", loopErr.Last)
}

func ExampleCarry() {
	writeStep := chain.New(prompt.Must[string]("Answer: {question}"), llmtest.Reply("Paris"), outputparser.Text())
	reviewPrompt := prompt.Must[chain.Carried[string, string]]("Is {out} the answer to {in}")
	fmt.Println(chain.Pipe(chain.Carry(writeStep), reviewPrompt).Invoke(context.Background(), "What is France's capital?"))
	// Output: Is Paris the answer to What is France's capital? <nil>
}

// scriptedChain is a chain whose invocation n (from 0) sleeps for delays[n] and
// returns n+1 and errs[n].
type scriptedChain struct {
	runCount atomic.Int32
	delays   []time.Duration
	errs     []error
}

func (step *scriptedChain) Invoke(ctx context.Context, _ string) (int, error) {
	n := int(step.runCount.Add(1))
	if n <= len(step.delays) {
		if err := sleep(ctx, step.delays[n-1]); err != nil {
			return 0, err
		}
	}
	if n <= len(step.errs) {
		return n, step.errs[n-1]
	}
	return n, nil
}

func TestRetry_RetriesOnlyRetryableErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		actual, elapsed, err := invokeTimed(t, chain.Retry[string, int](&scriptedChain{errs: []error{errBoom, errBoom}}, 3), "")
		require.NoError(t, err)
		require.Equal(t, 3, actual)
		require.GreaterOrEqual(t, elapsed, 750*time.Millisecond)

		for cause, expectedRunCount := range map[error]int{errBoom: 2, llms.ErrAuth: 1, llms.ErrQuota: 1, context.Canceled: 1} {
			step := &scriptedChain{errs: []error{cause, cause}}
			_, err = chain.Retry[string, int](step, 2).Invoke(t.Context(), "")
			require.ErrorIs(t, err, cause)
			require.EqualValues(t, expectedRunCount, step.runCount.Load(), cause)
		}

		actual, err = chain.Retry(chain.Fallback[string, int](newFailingStep[int]("a", llms.ErrAuth), &scriptedChain{errs: []error{errBoom}}), 2).Invoke(t.Context(), "")
		require.NoError(t, err, "only one of the two errors is permanent")
		require.Equal(t, 2, actual)
	})
}

func TestFallback_ErrorMatchesEveryCause(t *testing.T) {
	_, err := chain.Fallback(newFailingStep[int]("a", llms.ErrAuth), newFailingStep[int]("b", errBoom)).Invoke(t.Context(), "")
	require.EqualError(t, err, "every fallback failed: (1) a: not authorized; (2) b: boom")
	require.ErrorIs(t, err, llms.ErrAuth)
	require.ErrorIs(t, err, errBoom)
}

func TestRetry_StopsAtCallerDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		step := &scriptedChain{delays: []time.Duration{time.Hour}}
		_, err := chain.Retry(chain.Fallback[string, int](step, step), 5).Invoke(ctx, "")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualValues(t, 1, step.runCount.Load())
	})
}

func TestTimeout_CancelsSlowStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowStep := chain.Timeout(newDelayedStep("slow", time.Hour), time.Second)
		_, elapsed, err := invokeTimed(t, slowStep, "")
		require.EqualError(t, err, "slow: timed out after 1s: context deadline exceeded")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, time.Second, elapsed)

		actual, err := chain.Fallback(slowStep, newDelayedStep("fast", 0)).Invoke(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, "fast", actual)
	})
}

func TestHedge_ReturnsFirstSuccess(t *testing.T) {
	for name, c := range map[string]struct {
		*scriptedChain
		expectedAttempt, expectedRunCount int
		expectedElapsed                   time.Duration
	}{
		"first attempt ends before the delay":    {&scriptedChain{delays: []time.Duration{time.Second}}, 1, 1, time.Second},
		"second attempt succeeds first":          {&scriptedChain{delays: []time.Duration{time.Hour, time.Second}}, 2, 2, 3 * time.Second},
		"first attempt succeeds after the delay": {&scriptedChain{delays: []time.Duration{3 * time.Second, time.Hour}}, 1, 2, 3 * time.Second},
		"second attempt fails":                   {&scriptedChain{delays: []time.Duration{5 * time.Second}, errs: []error{nil, errBoom}}, 1, 2, 5 * time.Second},
		"first attempt fails before the delay":   {&scriptedChain{errs: []error{errBoom}}, 0, 1, 0},
		"both attempts fail":                     {&scriptedChain{delays: []time.Duration{5 * time.Second}, errs: []error{errBoom, errBoom}}, 0, 2, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			actual, elapsed, err := invokeTimed(t, chain.Hedge[string, int](c.scriptedChain, 2*time.Second), "")
			require.Equal(t, []any{c.expectedAttempt, c.expectedRunCount, c.expectedElapsed, c.expectedAttempt == 0}, []any{actual, int(c.runCount.Load()), elapsed, err != nil}, name)
		})
	}
}

func TestHedge_StreamsFirstAttemptToEmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		streamHedged := func(scripts ...[]any) string {
			return collectTranscript(t, chain.Hedge(chain.New(questionPrompt, newSlowModel(scripts...), outputparser.Text()), 1500*time.Millisecond))
		}
		require.Equal(t, "a b c", streamHedged([]any{"a", " b", " c"}, []any{"x", " y", " z"}))
		require.Equal(t, "x y z", streamHedged([]any{"", "", "a", "b", "c"}, []any{"x", " y", " z"}))
		require.Equal(t, "a|x y", streamHedged([]any{"a", "", "", "", ""}, []any{"x", " y"}), "the streaming attempt emits no further chunk")
		require.Equal(t, "a|x y z", streamHedged([]any{"a", "", errBoom}, []any{"x", " y", " z"}), "the streaming attempt fails")
	})
}

// capabilityProvider is a scripted provider with configurable capabilities.
type capabilityProvider struct {
	capabilities llms.Capabilities
	generate     func(*llms.Request) (*llms.Response, error)
}

func (capabilityProvider) Service() llms.Service                            { return llms.Service{} }
func (p capabilityProvider) Capabilities(llms.Connection) llms.Capabilities { return p.capabilities }

func (p capabilityProvider) Generate(_ context.Context, req *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	return p.generate(req)
}

var jsonSchemaDialects = []llms.Dialect{llms.DialectJSONSchema}

func newModelWithCapabilities(capabilities llms.Capabilities, generate func(*llms.Request) (*llms.Response, error)) llms.LLM {
	return llms.NewModel("scripted", capabilityProvider{capabilities, generate})
}

func TestAuto_NegotiatesMethodPerFallbackModel(t *testing.T) {
	var requestSummaries []string
	recordRequest := func(req *llms.Request) (*llms.Response, error) {
		requestSummaries = append(requestSummaries, fmt.Sprint(req.Format != nil, len(req.Tools), strings.Contains(req.String(), "minutes")))
		if len(requestSummaries) < 3 {
			return nil, errBoom
		}
		return llmtest.Text(`{"minutes": 5}`), nil
	}
	models := []llms.LLM{newModelWithCapabilities(llms.Capabilities{Function: jsonSchemaDialects}, recordRequest), newModelWithCapabilities(llms.Capabilities{}, recordRequest)}
	actual, err := chain.New(questionPrompt, chain.Fallback(newModelWithCapabilities(llms.Capabilities{Native: jsonSchemaDialects}, recordRequest), models...), outputparser.Auto(recipeSchema)).Invoke(t.Context(), "Eggs?")
	require.NoError(t, err)
	require.Equal(t, Recipe{5}, actual)
	require.Equal(t, []string{"true 0 false", "false 1 false", "false 0 true"}, requestSummaries)
}

func TestParallel_RejectsZeroPart(t *testing.T) {
	require.PanicsWithValue(t, "chain.Parallel: a Part is the zero value, expected one from Into", func() { chain.Parallel(chain.Part[int, int]{}) })
}
