package chain_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

func ExampleFrom() {
	multiplyStep := chain.New(prompt.Must[string]("What is {x}?"), llmtest.Reply("42"), outputparser.Text())
	halveChain := chain.From(multiplyStep).
		ThenFunc("atoi", func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }).
		ThenFunc("halve", func(_ context.Context, n int) (int, error) { return n / 2, nil }).
		Timeout(time.Minute).
		Retry(3)
	fmt.Println(halveChain.Invoke(context.Background(), "6 times 7"))
	// Output: 21 <nil>
}

func TestStep_MethodsApplyToPrecedingChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var firstStepRunCount atomic.Int32
		errUnavailable := errors.New("unavailable")
		firstStep := chain.From(externalChain[string, string](func(_ context.Context, in string) (string, error) { firstStepRunCount.Add(1); return in, nil }))
		failingChain := firstStep.Then(newFailingStep[int]("second", errUnavailable))

		_, err := failingChain.Retry(3).Invoke(t.Context(), "in")
		require.EqualError(t, err, "second: unavailable")
		require.EqualValues(t, 3, firstStepRunCount.Load())

		lengthChain := firstStep.ThenFunc("length", func(_ context.Context, in string) (int, error) { return len(in), nil })
		out, err := failingChain.Fallback(failingChain, lengthChain).Invoke(t.Context(), "four")
		require.NoError(t, err)
		require.Equal(t, 4, out)

		slowChain := firstStep.Then(newDelayedStep("slow", time.Minute))
		_, err = slowChain.Timeout(time.Second).Invoke(t.Context(), "in")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		firstStepRunCount.Store(0)
		_, err = slowChain.Hedge(time.Second).Invoke(t.Context(), "in")
		require.NoError(t, err)
		require.EqualValues(t, 2, firstStepRunCount.Load())
	})
}

func TestStep_MethodsEmitSameUpdatesAsCombinatorFunctions(t *testing.T) {
	a, b := newTextStep("a", "draft"), newTextStep("b", "fish and chips")
	expected, err := collectUpdates(t.Context(), chain.Retry(chain.Pipe(a, b), 2), "in")
	require.NoError(t, err)
	actual, err := collectUpdates(t.Context(), chain.From(a).Then(b).Retry(2), "in")
	require.NoError(t, err)
	require.Len(t, actual, 7)
	require.Equal(t, expected, actual)
}

func TestFrom_RejectsNil(t *testing.T) {
	require.PanicsWithValue(t, "chain.From: a chain is nil", func() { chain.From[int, int](nil) })
}
