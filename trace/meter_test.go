package trace_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/tool"
	"github.com/catena/catena/trace"
)

func TestMeter_CountsRetriesBranchesAndTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		smallModel := (&fakeProvider{usage: defaultUsage}).newModel("small")
		lookupTool := tool.New("lookup", "", newTextStep("search", smallModel).Invoke)
		bigProvider := &fakeProvider{usage: defaultUsage, responses: []any{
			&llms.APIError{Status: 500, Retryable: true},
			llmtest.Calls(llms.ToolCall{ID: "1", Name: "lookup", Arguments: `{"input":"x"}`}),
			"no JSON here", `{"a":1}`,
		}}
		meter := trace.NewMeter(trace.Prices{"small": prices["small"], "big": {Input: 10_000}})
		ctx := trace.With(t.Context(), meter)
		_, err := newCountStep(bigProvider.newModel("big"), chain.WithTools(lookupTool)).Invoke(ctx, "go")
		require.NoError(t, err)
		_, err = chain.Map(newTextStep("summarize", smallModel)).Invoke(ctx, []string{"a", "b", "c"})
		require.NoError(t, err)

		report := meter.Report()
		assert.Equal(t, "8 calls; 700 in, 70 out; cost at least 3.8; 1 failed, 1 with no usage", report.Total.String())
		assert.Equal(t, map[string]int{"big": 4, "small": 4}, getCallCounts(report.ByModel))
		assert.Equal(t, map[string]int{"count": 4, "count > lookup > search": 1, "[*] > summarize": 3}, getCallCounts(report.ByStep))
	})
}

func getCallCounts(rows map[string]trace.CallStats) map[string]int {
	callCounts := map[string]int{}
	for key, row := range rows {
		callCounts[key] = row.Calls
	}
	return callCounts
}

func TestCallStats_ComputesCost(t *testing.T) {
	detailedUsage := trace.Usage{Input: 1_000_000, Cached: 400_000, Output: 500_000, Reasoning: 100_000}
	for name, testCase := range map[string]struct {
		prices           trace.Prices
		usage            trace.Usage
		expectedAmount   float64
		expectedComplete bool
		expectedText     string
	}{
		"cached input uses the cached price":       {trace.Prices{"m": {Input: 1, Cached: 0.5, Output: 4}}, detailedUsage, 2.8, true, "1000000 in (400000 cached), 500000 out (100000 reasoning); cost 2.8"},
		"cached input defaults to the input price": {trace.Prices{"m": {Input: 1, Output: 4}}, detailedUsage, 3, true, "cost 3"},
		"small cost is not rounded to zero":        {trace.Prices{"m": {Input: 0.01}}, trace.Usage{Input: 1}, 1e-8, true, "cost 0.00000001"},
		"free":                                     {trace.Prices{"m": {}}, detailedUsage, 0, true, "cost 0"},
		"unpriced":                                 {nil, detailedUsage, 0, false, "cost unknown; 1 unpriced"},
		"unreported":                               {trace.Prices{"m": {Input: 1}}, trace.Usage{}, 0, false, "cost unknown; 1 with no usage"},
		"negative usage":                           {trace.Prices{"m": {Input: 1}}, trace.Usage{Input: -5}, 0, false, "0 in, 0 out; cost unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			meter := trace.NewMeter(testCase.prices)
			require.NoError(t, invokeModel(trace.With(t.Context(), meter), (&fakeProvider{usage: testCase.usage}).newModel("m")))
			amount, complete := meter.Report().Total.Cost()
			assert.InDelta(t, testCase.expectedAmount, amount, 1e-12)
			assert.Equal(t, testCase.expectedComplete, complete)
			assert.Contains(t, meter.Report().Total.String(), testCase.expectedText)
		})
	}
}

func TestConstructors_PanicOnInvalidArguments(t *testing.T) {
	for _, p := range []trace.Price{{Input: -1}, {Output: math.NaN()}, {Cached: math.Inf(1)}} {
		assert.Panics(t, func() { trace.NewMeter(trace.Prices{"m": p}) })
	}
	assert.Panics(t, func() { trace.MaxCost(math.NaN()) })
	assert.Panics(t, func() { trace.With(t.Context(), nil) })
}

func TestMeter_ReportsRunningAndFailedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		truncatedResponse := &llms.Response{Message: llms.Assistant("and th"), Finish: llms.FinishLength}
		model := (&fakeProvider{usage: defaultUsage, delay: time.Second, responses: []any{truncatedResponse}}).newModel("small")
		meter := trace.NewMeter(prices)
		var wg sync.WaitGroup
		wg.Go(func() { assert.ErrorIs(t, invokeModel(trace.With(t.Context(), meter), model), llms.ErrTruncated) })
		synctest.Wait()
		reportDuringRun := meter.Report()
		wg.Wait()
		assert.Equal(t, "1 call; 0 in, 0 out; cost unknown; 1 running", reportDuringRun.ByModel["small"].String())
		assert.Equal(t, "1 call; 100 in, 10 out; cost 0.2; 1 failed", meter.Report().Total.String())
	})
}

func TestMeter_CountsEachCallOnceInEveryNestedMeter(t *testing.T) {
	model := (&fakeProvider{usage: defaultUsage}).newModel("small")
	outerMeter, innerMeter := trace.NewMeter(nil), trace.NewMeter(nil)
	ctx := trace.With(t.Context(), outerMeter)
	require.NoError(t, invokeModel(ctx, model))
	require.NoError(t, invokeModel(trace.With(ctx, innerMeter, outerMeter, struct{ *trace.Meter }{innerMeter}), model))
	assert.Equal(t, trace.CallStats{Calls: 2, Usage: trace.Usage{Input: 200, Output: 20}, Unpriced: 2}, outerMeter.Report().Total)
	assert.Equal(t, trace.CallStats{Calls: 1, Usage: defaultUsage, Unpriced: 1}, innerMeter.Report().Total)
}

func TestMeter_UsesConstantMemory(t *testing.T) {
	meter := trace.NewMeter(prices, trace.MaxCost(math.Inf(1)))
	ctx := trace.With(t.Context(), meter)
	runAndMeasureHeap := func(start, end int) int64 {
		for i := start; i < end; i++ {
			ctx, step := trace.Start(ctx, trace.KindStep, "["+strconv.Itoa(i)+"]")
			_, span := trace.Start(ctx, trace.KindModel, "small")
			span.Usage = defaultUsage
			span.End(nil)
			step.End(nil)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	initialHeapBytes := runAndMeasureHeap(0, 100)
	assert.Less(t, runAndMeasureHeap(100, 30_000)-initialHeapBytes, int64(100<<10))
	assert.Equal(t, map[string]int{"[*]": 30_000}, getCallCounts(meter.Report().ByStep))
}

func TestMeter_LimitsRowCount(t *testing.T) {
	meter, model := trace.NewMeter(nil), (&fakeProvider{usage: defaultUsage}).newModel("small")
	for i := range 1200 {
		_, err := newTextStep(fmt.Sprint("user-", i), model).Invoke(trace.With(t.Context(), meter), "hi")
		require.NoError(t, err)
	}
	rows := meter.Report().ByStep
	assert.Len(t, rows, 1001)
	assert.Equal(t, trace.CallStats{Calls: 200, Usage: trace.Usage{Input: 20_000, Output: 2000}, Unpriced: 200}, rows["(other)"])
}

func TestMaxCalls_IsExactUnderConcurrency(t *testing.T) {
	provider := &fakeProvider{usage: defaultUsage}
	model := provider.newModel("small")
	sharedBudget, smallBudget, largeBudget := trace.NewMeter(nil, trace.MaxCalls(300)), trace.NewMeter(nil, trace.MaxCalls(5)), trace.NewMeter(nil, trace.MaxCalls(295))
	// Calls that smallBudget rejects must not count toward sharedBudget's limit of 300, in any meter order.
	contexts := []context.Context{
		trace.With(t.Context(), sharedBudget, smallBudget), trace.With(t.Context(), smallBudget, sharedBudget), trace.With(t.Context(), sharedBudget, largeBudget),
	}
	var wg sync.WaitGroup
	for i := range 3 * 295 {
		wg.Go(func() {
			if err := invokeModel(contexts[i%3], model); err != nil {
				assert.ErrorIs(t, err, trace.ErrBudget)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 300, provider.callCount.Load())
	assert.Equal(t, 295, largeBudget.Report().Total.Calls)
	assert.Equal(t, trace.CallStats{Calls: 300, Denied: 585, Usage: trace.Usage{Input: 30_000, Output: 3000}, Unpriced: 300}, sharedBudget.Report().Total)
}

func TestLimit_RejectsCallsAfterMaximumIsReached(t *testing.T) {
	for name, testCase := range map[string]struct {
		prices            trace.Prices
		limit             trace.Limit
		usage             trace.Usage
		expectedCallCount int
		expectedText      string
	}{
		"calls":             {nil, trace.MaxCalls(3), trace.Usage{}, 3, "3 of 3 calls"},
		"no calls":          {nil, trace.MaxCalls(0), defaultUsage, 0, "0 of 0 calls"},
		"tokens":            {nil, trace.MaxTokens(250), defaultUsage, 3, "330 of 250 tokens"},
		"cost":              {prices, trace.MaxCost(2), defaultUsage, 10, "2 of 2 is spent"},
		"negative limit":    {prices, trace.MaxCost(-0.5), defaultUsage, 0, "0 of -0.5 is spent"},
		"unpriced":          {trace.Prices{"other": {}}, trace.MaxCost(9), defaultUsage, 0, `no price for "small"`},
		"unreported cost":   {prices, trace.MaxCost(9), trace.Usage{}, 1, "without reporting its usage"},
		"unreported tokens": {nil, trace.MaxTokens(999), trace.Usage{}, 1, "without reporting its usage"},
	} {
		t.Run(name, func(t *testing.T) {
			provider, budget := &fakeProvider{usage: testCase.usage}, trace.NewMeter(testCase.prices, testCase.limit)
			var err error
			for range 20 {
				err = invokeModel(trace.With(t.Context(), budget), provider.newModel("small"))
			}
			require.ErrorIs(t, err, trace.ErrBudget)
			assert.ErrorContains(t, err, testCase.expectedText)
			assert.EqualValues(t, testCase.expectedCallCount, provider.callCount.Load())
			assert.Equal(t, testCase.expectedCallCount, budget.Report().Total.Calls)
			assert.Equal(t, 20-testCase.expectedCallCount, budget.Report().Total.Denied)
		})
	}
}

func TestMaxCost_AllowsFreeModelAndCallsAfterError(t *testing.T) {
	ctx := trace.With(t.Context(), trace.NewMeter(trace.Prices{"free": {}, "small": {Input: 1}}, trace.MaxCost(1)))
	freeModel, flakyModel := new(fakeProvider).newModel("free"), (&fakeProvider{usage: defaultUsage, responses: []any{errors.New("unavailable"), "ok"}}).newModel("small")
	require.EqualError(t, invokeModel(ctx, flakyModel), "small: unavailable")
	require.NoError(t, errors.Join(invokeModel(ctx, freeModel), invokeModel(ctx, freeModel), invokeModel(ctx, flakyModel)))
}

func TestMaxTokens_IsExceededOnlyByRunningCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := trace.NewMeter(nil, trace.MaxTokens(1))
		mapStep := chain.Map(newTextStep("s", (&fakeProvider{usage: defaultUsage, delay: time.Second}).newModel("small")), chain.Concurrency(4))
		_, err := mapStep.Invoke(trace.With(t.Context(), budget), make([]string, 100))
		require.ErrorIs(t, err, trace.ErrBudget)
		assert.Equal(t, 4, budget.Report().Total.Calls)
	})
}

func TestBudget_StopsRetriesAndToolLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		innerTool := tool.New("inner", "", newTextStep("inner", new(fakeProvider).newModel("small")).Invoke)
		for name, response := range map[string]any{
			"retries":       &llms.APIError{Retryable: true},
			"parse retries": "no JSON",
			"tools":         llmtest.Calls(llms.ToolCall{Name: "inner", Arguments: `{"input":"x"}`}),
		} {
			provider := &fakeProvider{responses: []any{response}}
			c := chain.Retry(newCountStep(provider.newModel("big"), chain.WithTools(innerTool)), 50)
			budget := trace.NewMeter(nil, trace.MaxCalls(1))
			_, err := c.Invoke(trace.With(t.Context(), budget), "go")
			assert.ErrorIs(t, err, trace.ErrBudget, name)
			assert.EqualValues(t, 1, provider.callCount.Load(), name)
			assert.Equal(t, 1, budget.Report().Total.Denied, name)
		}
	})
}

type rejectingObserver struct{ trace.Observer }

func (rejectingObserver) Start(ctx context.Context, s *trace.Span) context.Context {
	s.Refusal = errors.New("rejected")
	return ctx
}

func TestMeter_IgnoresRejectedAndCanceledCalls(t *testing.T) {
	provider, meter := new(fakeProvider), trace.NewMeter(nil)
	ctx := trace.With(t.Context(), meter)
	require.EqualError(t, invokeModel(trace.With(ctx, rejectingObserver{trace.NewTree()}), provider.newModel("m")), "m: rejected")
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, invokeModel(ctx, provider.newModel("m")), context.Canceled)
	assert.Zero(t, provider.callCount.Load())
	assert.Zero(t, meter.Report().Total)
}
