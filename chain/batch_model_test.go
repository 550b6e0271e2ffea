package chain_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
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
	"github.com/catena/catena/trace"
)

func ExampleBatch() {
	capitalStep := chain.New(prompt.Must[string]("What is the capital of {country}?"), llmtest.Reply("Paris", "Lima"), outputparser.Text())
	for r := range chain.Batch(context.Background(), capitalStep, slices.Values([]string{"France", "Peru"}), chain.Concurrency(1)) {
		fmt.Println(r.Index, r.In, r.Out, r.Err)
	}
	// Output:
	// 0 France Paris <nil>
	// 1 Peru Lima <nil>
}

func TestBatch_ReportsProgressWhileFirstItemRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
			resp := llmtest.Text("ok")
			resp.Usage = trace.Usage{Input: 10, Output: 2}
			switch req.Messages[0].Text() {
			case "slow":
				time.Sleep(time.Hour)
			case "long":
				resp.Finish = llms.FinishLength
			}
			return resp, nil
		})
		var progressReports []chain.Progress
		ctx := chain.OnProgress(t.Context(), func(p chain.Progress) { progressReports = append(progressReports, p) })
		c := chain.New(prompt.Must[string]("{x}"), model, outputparser.Text())
		require.Len(t, slices.Collect(chain.Batch(ctx, c, slices.Values([]string{"slow", "long", "fine"}))), 3)
		assert.Contains(t, progressReports, chain.Progress{Done: 2, Failed: 1, Usage: trace.Usage{Input: 20, Output: 4}})
		assert.Equal(t, chain.Progress{Done: 3, Failed: 1, Usage: trace.Usage{Input: 30, Output: 6}}, progressReports[len(progressReports)-1])
	})
}

func TestBatch_ResumesFromJournal(t *testing.T) {
	var callCount atomic.Int64
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return llmtest.Text(fmt.Sprint(callCount.Add(1))), nil })
	c, s := chain.New(prompt.Must[string]("{x}"), model, outputparser.Text()), store.Memory(1<<20)
	runBatchTwice := func() []chain.Result[string, string] {
		ctx := chain.Resume(t.Context(), s, "run")
		results := chain.Batch(ctx, c, slices.Values(slices.Repeat([]string{"same"}, 50)))
		return append(slices.Collect(results), slices.Collect(results)...)
	}
	assert.Equal(t, runBatchTwice(), runBatchTwice())
	assert.EqualValues(t, 100, callCount.Load(), "equal inputs and a second iteration each make their own calls")
}

// emptyStore returns store.ErrNotFound from every Get and err from every Put.
type emptyStore struct {
	store.Store
	err error
}

func (emptyStore) Get(context.Context, string) ([]byte, error) { return nil, store.ErrNotFound }
func (s emptyStore) Put(context.Context, string, []byte) error { return s.err }

func TestBatch_StopsOnStoreError(t *testing.T) {
	errDiskFull := errors.New("no space left")
	c := chain.New(prompt.Must[string]("{x}"), llmtest.Reply("ok"), outputparser.Text())
	actual := slices.Collect(chain.Batch(chain.Resume(t.Context(), emptyStore{err: errDiskFull}, "run"), c, slices.Values(slices.Repeat([]string{"x"}, 100))))
	require.Len(t, actual, 1)
	assert.ErrorIs(t, actual[0].Err, chain.ErrStopped)
	assert.ErrorIs(t, actual[0].Err, errDiskFull)
}

// measureBatchHeap runs n items through a scripted model and returns the live heap
// size in MB after every n/10 items.
func measureBatchHeap(ctx context.Context, t testing.TB, n int) (heapMegabytes []float64) {
	type row struct{ N int }
	c := chain.New(prompt.Must[row]("Row {n}"), llmtest.Reply(`{"N": 7}`), outputparser.Auto(outputparser.For[row]()))
	rows := func(yield func(row) bool) {
		for i := 0; i < n && yield(row{i}); {
			i++
		}
	}
	for r := range chain.Batch(chain.OnProgress(ctx, func(chain.Progress) {}), c, rows, chain.Concurrency(64)) {
		if r.Err != nil || r.In.N != r.Index || r.Out.N != 7 {
			t.Fatalf("unexpected result: %+v", r)
		}
		if (r.Index+1)%(n/10) == 0 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			heapMegabytes = append(heapMegabytes, float64(m.HeapAlloc)/1e6)
		}
	}
	require.Len(t, heapMegabytes, 10)
	return heapMegabytes
}

func TestBatch_UsesConstantMemory(t *testing.T) {
	heapMegabytes := measureBatchHeap(chain.Resume(t.Context(), emptyStore{}, "run"), t, 20_000)
	assert.Less(t, slices.Min(heapMegabytes[7:]), slices.Max(heapMegabytes[:3])+2, "MB")
}

func BenchmarkBatchMillion(b *testing.B) {
	for b.Loop() {
		heapMegabytes := measureBatchHeap(b.Context(), b, 1e6)
		b.ReportMetric(heapMegabytes[0], "first-MB")
		b.ReportMetric(heapMegabytes[9], "last-MB")
	}
}
