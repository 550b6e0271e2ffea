package temporal

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/servertest"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
	"github.com/catena/catena/trace"
)

func dialTemporal(t *testing.T, address, namespace string) client.Client {
	c, err := client.Dial(client.Options{HostPort: address, Namespace: namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// deployChain uses c to start a worker for localChain on the task queue t.Name(), and
// returns the Remote chain that invokes localChain.
func deployChain[I, O any](t *testing.T, c client.Client, localChain chain.Chain[I, O], opts ...Option) chain.Chain[I, O] {
	w := worker.New(c, t.Name(), worker.Options{})
	Register(w, "target", localChain, store.Memory(1<<20))
	Register(w, "another", localChain, store.Memory(1<<20))
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
	return Remote[I, O](c, t.Name(), "target", opts...)
}

func newEchoStep[T any]() chain.Chain[T, T] {
	return chain.Func("echo", func(_ context.Context, v T) (T, error) { return v, nil })
}

// newUppercaseStep returns a step whose model responds with the prompt in upper case.
// Each model call reports 10 tokens and increments callCount.
func newUppercaseStep(callCount *atomic.Int64) chain.Chain[string, string] {
	return chain.New(prompt.Must[string]("{x}"), llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		callCount.Add(1)
		resp := llmtest.Text(strings.ToUpper(req.Messages[0].Text()))
		resp.Usage = trace.Usage{Input: 9, Output: 1}
		return resp, nil
	}), outputparser.Text())
}

func TestRemote_RunsChainsOnTemporalServer(t *testing.T) {
	address := servertest.StartTemporal(t)
	c := dialTemporal(t, address, "default")
	for name, test := range map[string]func(*testing.T, client.Client){
		"value round trip":      testValueRoundTrip,
		"parse error":           testParseErrorIsNotRetried,
		"retry":                 testRetryRepeatsNoModelCall,
		"batch stop":            testFatalErrorStopsBatch,
		"resume":                testClientResumes,
		"cancellation":          testCancellationReachesWorker,
		"join running workflow": testClientJoinsRunningWorkflow,
		"worker budget":         testWorkerBudgetStopsBatch,
		"client budget":         testClientBudgetStopsBatch,
		"unknown namespace": func(t *testing.T, _ client.Client) {
			testUnknownNamespaceStopsBatch(t, dialTemporal(t, address, "missing"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func testValueRoundTrip(t *testing.T, c client.Client) {
	remoteChain := deployChain(t, c, newEchoStep[edgeCaseValues]())
	for _, expected := range []edgeCaseValues{newEdgeCaseValues(), {Number: "0", Text: strings.Repeat("x", maxValueBytes-1000)}} {
		actual, err := remoteChain.Invoke(t.Context(), expected)
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
	_, err := Remote[string, string](c, t.Name(), "target").Invoke(t.Context(), "not a struct")
	assert.ErrorContains(t, err, "target: the input cannot be serialized for Temporal: do client and worker have the same type?")
}

func testParseErrorIsNotRetried(t *testing.T, c client.Client) {
	model := llmtest.Reply(`{"Promoted": []}`)
	localChain := chain.New(prompt.Must[string]("{x}"), model, outputparser.Auto(outputparser.For[embeddedStruct]()), chain.Name("read"))
	_, expectedErr := localChain.Invoke(t.Context(), "x")
	requestCount := len(model.Requests())

	_, err := deployChain(t, c, localChain).Invoke(t.Context(), "x")
	assert.EqualError(t, err, "target > "+expectedErr.Error())
	assert.ErrorIs(t, err, outputparser.ErrInvalid)
	var parseErr *outputparser.Error
	require.ErrorAs(t, err, &parseErr)
	assert.Equal(t, `{"Promoted": []}`, parseErr.Reply)
	assert.Len(t, model.Requests(), 2*requestCount, "Temporal does not retry a parse error")
}

func testRetryRepeatsNoModelCall(t *testing.T, c client.Client) {
	var callCount, attemptCount atomic.Int64
	flakyStep := chain.Func("save", func(_ context.Context, s string) (string, error) {
		if attemptCount.Add(1) == 1 || s == "NEVER" {
			return "", errors.New("the database is down")
		}
		return s, nil
	})
	remoteChain, meter := deployChain(t, c, chain.Pipe(newUppercaseStep(&callCount), flakyStep), Attempts(2)), trace.NewMeter(nil)
	actual, err := remoteChain.Invoke(trace.With(t.Context(), meter), "hi")
	require.NoError(t, err)
	assert.Equal(t, "HI", actual)
	assert.EqualValues(t, 1, callCount.Load())
	assert.Equal(t, 10, meter.Report().Total.Usage.Total(), "the first attempt's call is counted")

	_, err = remoteChain.Invoke(t.Context(), "never")
	assert.EqualError(t, err, "target > save: the database is down")
	assert.EqualValues(t, 4, attemptCount.Load())
}

func runBatchForLastError(t *testing.T, c chain.Chain[string, string], in string) error {
	actual := slices.Collect(chain.Batch(t.Context(), c, slices.Values([]string{in, in, in}), chain.Concurrency(1)))
	return actual[len(actual)-1].Err
}

func testFatalErrorStopsBatch(t *testing.T, c client.Client) {
	errs := map[string]error{"quota": llms.ErrQuota, "refusal": llms.ErrRefused}
	authFailureStep := chain.Func("first", func(context.Context, string) (string, error) { return "", llms.ErrAuth })
	secondStep := chain.Func("second", func(_ context.Context, s string) (string, error) { return "", errs[s] })
	remoteChain := deployChain(t, c, chain.Fallback(authFailureStep, secondStep))

	err := runBatchForLastError(t, remoteChain, "quota")
	assert.ErrorIs(t, err, chain.ErrStopped)
	assert.ErrorIs(t, err, llms.ErrQuota)

	err = runBatchForLastError(t, remoteChain, "refusal")
	assert.NotErrorIs(t, err, chain.ErrStopped)
	assert.ErrorIs(t, err, llms.ErrAuth)

	err = runBatchForLastError(t, Remote[string, string](c, t.Name(), "unregistered", Attempts(1)), "")
	assert.ErrorIs(t, err, chain.ErrStopped)
	assert.ErrorContains(t, err, `have not registered "unregistered"`)
}

func testUnknownNamespaceStopsBatch(t *testing.T, c client.Client) {
	err := runBatchForLastError(t, Remote[string, string](c, "q", "target"), "")
	assert.ErrorIs(t, err, chain.ErrStopped)
	assert.ErrorContains(t, err, "missing")
}

func testClientResumes(t *testing.T, c client.Client) {
	var callCount atomic.Int64
	remoteChain, s := deployChain(t, c, newUppercaseStep(&callCount)), store.Memory(1<<20)
	for range 2 {
		ctx := chain.Resume(t.Context(), s, "run")
		for range 2 {
			actual, err := remoteChain.Invoke(ctx, "hi")
			require.NoError(t, err)
			assert.Equal(t, "HI", actual)
		}
		assert.EqualValues(t, 2, callCount.Load(), "one model call per invocation of the first run")
	}
	_, err := remoteChain.Invoke(chain.Resume(t.Context(), store.Memory(1<<20), "run"), "hi")
	require.NoError(t, err)
	assert.EqualValues(t, 3, callCount.Load(), "the same run ID in another store is a separate run")

	_, err = remoteChain.Invoke(chain.Replay(t.Context(), s, "run"), "hi")
	assert.ErrorIs(t, err, chain.ErrNotRecorded)
}

func testCancellationReachesWorker(t *testing.T, c client.Client) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	canceledWorkflowIDs := make(chan string, 5)
	remoteChain := deployChain(t, c, chain.Func("wait", func(ctx context.Context, _ string) (string, error) {
		cancel()
		<-ctx.Done()
		canceledWorkflowIDs <- activity.GetInfo(ctx).WorkflowExecution.ID
		return "", ctx.Err()
	}), Heartbeat(2*time.Second))

	_, err := remoteChain.Invoke(ctx, "")
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorAs(t, c.GetWorkflow(t.Context(), <-canceledWorkflowIDs, "").Get(t.Context(), nil), new(*sdk.TerminatedError))

	_, err = chain.Timeout(Remote[string, string](c, "no workers", "target"), 300*time.Millisecond).Invoke(t.Context(), "")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorIs(t, err, chain.ErrStopped)
}

func testClientBudgetStopsBatch(t *testing.T, c client.Client) {
	var callCount atomic.Int64
	ctx := trace.With(t.Context(), trace.NewMeter(nil, trace.MaxTokens(20)))
	actual := slices.Collect(chain.Batch(ctx, deployChain(t, c, newUppercaseStep(&callCount)), slices.Values(slices.Repeat([]string{"x"}, 10)), chain.Concurrency(1)))
	require.Len(t, actual, 3)
	assert.ErrorIs(t, actual[2].Err, trace.ErrBudget)
	assert.EqualValues(t, 3, callCount.Load(), "the client's meter counts a call only after it ends")
}

func testWorkerBudgetStopsBatch(t *testing.T, c client.Client) {
	var callCount atomic.Int64
	w := worker.New(c, t.Name(), worker.Options{BackgroundActivityContext: trace.With(t.Context(), trace.NewMeter(nil, trace.MaxCalls(1)))})
	Register(w, "target", newUppercaseStep(&callCount), store.Memory(1<<20))
	require.NoError(t, w.Start())
	defer w.Stop()
	assert.ErrorIs(t, runBatchForLastError(t, Remote[string, string](c, t.Name(), "target"), "x"), trace.ErrBudget)
	assert.EqualValues(t, 1, callCount.Load())
}

// recordingClient sends to runIDs the run ID of each workflow that ExecuteWorkflow starts or attaches to.
type recordingClient struct {
	client.Client
	runIDs chan string
}

func (c recordingClient) ExecuteWorkflow(ctx context.Context, opts client.StartWorkflowOptions, workflow any, args ...any) (client.WorkflowRun, error) {
	run, err := c.Client.ExecuteWorkflow(ctx, opts, workflow, args...)
	if err != nil {
		close(c.runIDs)
		return nil, err
	}
	c.runIDs <- run.GetRunID()
	return run, nil
}

func testClientJoinsRunningWorkflow(t *testing.T, c client.Client) {
	recorder, s := recordingClient{c, make(chan string)}, store.Memory(1<<20)
	var wg sync.WaitGroup
	var runIDs []string
	for range 2 { // the first iteration simulates a client that crashed
		wg.Go(func() {
			actual, err := Remote[int, int](recorder, t.Name(), "target").Invoke(chain.Resume(t.Context(), s, "run"), 7)
			assert.NoError(t, err)
			assert.Equal(t, 7, actual)
		})
		runIDs = append(runIDs, <-recorder.runIDs)
	}
	deployChain(t, c, newEchoStep[int]())
	wg.Wait()
	assert.Equal(t, runIDs[0], runIDs[1])
}
