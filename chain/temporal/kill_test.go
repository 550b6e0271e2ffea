package temporal

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/worker"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/servertest"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store/redisstore"
)

var itemCount = flag.Int("items", 300, "number of items in TestRemote_RecoversAfterWorkerKilled")

const workerConcurrency = 16 // the maximum number of concurrent activities per worker

// runWorkerProcess runs a worker for the Temporal server at temporalAddress until standard input is closed. The
// worker's two model steps post their prompts to modelURL, and are journaled in the Redis server at redisAddress.
func runWorkerProcess(t *testing.T, temporalAddress, redisAddress, modelURL string) {
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		resp, err := http.Post(modelURL, "text/plain", strings.NewReader(req.Messages[0].Text()))
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		responseBody, err := io.ReadAll(resp.Body)
		return llmtest.Text(string(responseBody)), err
	})
	newStep := func(template string) chain.Chain[string, string] {
		return chain.New(prompt.Must[string](template), model, outputparser.Text())
	}
	w := worker.New(dialTemporal(t, temporalAddress, "default"), "shared", worker.Options{MaxConcurrentActivityExecutionSize: workerConcurrency})
	Register(w, "two-steps", chain.Pipe(newStep("first {x}"), newStep("second {x}")), redisstore.New(redis.NewClient(&redis.Options{Addr: redisAddress})))
	require.NoError(t, w.Start())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestRemote_RecoversAfterWorkerKilled(t *testing.T) {
	if args := strings.Fields(os.Getenv("CATENA_TEST_WORKER")); len(args) > 0 {
		runWorkerProcess(t, args[0], args[1], args[2])
		return
	}
	redisAddress, temporalAddress := servertest.StartRedis(t), servertest.StartTemporal(t)

	// After *itemCount distinct prompts, the server kills one worker during the second model call of an item.
	var (
		mu                sync.Mutex
		callCounts        = map[string]int{}
		interruptedPrompt string
		processToKill     atomic.Pointer[os.Process]
	)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		callCounts[string(body)]++
		if r.URL.Path == "/killed" && interruptedPrompt == "" && len(callCounts) > *itemCount && strings.HasPrefix(string(body), "second") {
			interruptedPrompt = string(body)
			assert.NoError(t, processToKill.Load().Kill())
		}
		fmt.Fprintf(w, "(%s)", body)
	}))
	defer model.Close()
	for _, path := range []string{"/surviving", "/killed"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "CATENA_TEST_WORKER="+temporalAddress+" "+redisAddress+" "+model.URL+path)
		cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
		_, err := cmd.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		processToKill.Store(cmd.Process)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	inputs := make([]string, *itemCount)
	for i := range inputs {
		inputs[i] = strconv.Itoa(i)
	}
	c, start, resultCount := dialTemporal(t, temporalAddress, "default"), time.Now(), 0
	remoteChain := Remote[string, string](c, "shared", "two-steps", Heartbeat(5*time.Second))
	for r := range chain.Batch(ctx, remoteChain, slices.Values(inputs), chain.Concurrency(2*workerConcurrency)) {
		require.Equal(t, chain.Result[string, string]{Index: resultCount, In: inputs[resultCount], Out: fmt.Sprintf("(second (first %d))", resultCount)}, r)
		resultCount++
	}
	require.Equal(t, *itemCount, resultCount)

	mu.Lock()
	defer mu.Unlock()
	require.NotEmpty(t, interruptedPrompt)
	assert.Equal(t, 2, callCounts[interruptedPrompt])
	assert.Equal(t, 1, callCounts[strings.Trim(strings.TrimPrefix(interruptedPrompt, "second"), " ()")], "the first call of the interrupted item is not repeated")
	repeatedCallCount := -2 * resultCount
	for _, callCount := range callCounts {
		repeatedCallCount += callCount
	}
	assert.LessOrEqual(t, repeatedCallCount, workerConcurrency, "only calls in flight are repeated")
	t.Logf("%d items in %v; %d calls repeated", resultCount, time.Since(start), repeatedCallCount)

	closedWorkflows, err := c.ListClosedWorkflow(ctx, &workflowservice.ListClosedWorkflowExecutionsRequest{})
	require.NoError(t, err)
	require.NotEmpty(t, closedWorkflows.Executions)
	for _, w := range closedWorkflows.Executions {
		assert.Less(t, w.HistoryLength, int64(30))
	}
}
