package chain_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/backoff"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/trace"
)

// These tests run in synctest bubbles, which fail if a goroutine leaks.

// newIntSequence yields 0 to n-1 and counts the yielded values in readCount, which may be nil.
func newIntSequence(n int, readCount *atomic.Int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n; i++ {
			if readCount != nil {
				readCount.Add(1)
			}
			if !yield(i) {
				return
			}
		}
	}
}

// newDoublingStep returns a step that doubles its input. getDelayAndError returns the
// delay and the error for each input.
func newDoublingStep(getDelayAndError func(int) (time.Duration, error)) chain.Chain[int, int] {
	return chain.Func("double", func(ctx context.Context, i int) (int, error) {
		d, err := getDelayAndError(i)
		if sleepErr := backoff.Sleep(ctx, d); sleepErr != nil {
			return 0, sleepErr
		}
		return 2 * i, err
	})
}

var slowDoublingStep = newDoublingStep(func(int) (time.Duration, error) { return time.Second, nil })

func TestBatch_PreservesOrderAndContinuesAfterErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errBadRow := errors.New("bad row")
		c := newDoublingStep(func(i int) (time.Duration, error) {
			switch i {
			case 3:
				return 1, errBadRow
			case 4:
				panic("boom")
			case 5:
				runtime.Goexit()
			case 6:
				return 1, context.Canceled
			}
			return time.Duration(1+i*7919%13) * time.Second, nil
		})
		results := chain.Batch(t.Context(), c, newIntSequence(100, nil))
		for range 2 {
			actual := slices.Collect(results)
			require.Len(t, actual, 100)
			for i, r := range actual {
				if i < 3 || i > 6 {
					assert.Equal(t, chain.Result[int, int]{Index: i, In: i, Out: 2 * i}, r)
					continue
				}
				assert.Equal(t, chain.Result[int, int]{Index: i, In: i, Err: r.Err}, r)
				assert.Error(t, r.Err)
				assert.NotErrorIs(t, r.Err, chain.ErrStopped)
			}
			assert.ErrorIs(t, actual[3].Err, errBadRow)
			assert.EqualError(t, actual[3].Err, "[3] > double: bad row")
			assert.ErrorAs(t, actual[4].Err, new(*chain.PanicError))
		}
		assert.Empty(t, slices.Collect(chain.Batch(t.Context(), c, newIntSequence(0, nil))))
	})
}

func TestBatch_LimitsConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		assert.Len(t, slices.Collect(chain.Batch(t.Context(), slowDoublingStep, newIntSequence(100, nil), chain.Concurrency(5))), 100)
		assert.Equal(t, 20*time.Second, time.Since(start))
	})
}

func TestBatch_BoundsReadAhead(t *testing.T) {
	for name, test := range map[string]struct {
		firstItemDelay    time.Duration
		expectedReadCount int64
	}{
		"slow consumer":   {time.Second, 1 + 2*4},
		"slow first item": {time.Hour, 32 * 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var readCount atomic.Int64
				c := newDoublingStep(func(i int) (time.Duration, error) {
					if i == 0 {
						return test.firstItemDelay, nil
					}
					return time.Second, nil
				})
				results := chain.Batch(t.Context(), c, newIntSequence(1e6, &readCount), chain.Concurrency(4))
				synctest.Wait()
				assert.Zero(t, readCount.Load())
				for range results {
					time.Sleep(time.Hour)
					break
				}
				assert.Equal(t, test.expectedReadCount, readCount.Load())
			})
		})
	}
}

func TestBatch_YieldsWhileInputBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := make(chan int, 1)
		queue <- 1
		in := func(yield func(int) bool) {
			for i := range queue {
				if !yield(i) {
					return
				}
			}
		}
		var actual []int
		for r := range chain.Batch(t.Context(), slowDoublingStep, in) {
			if actual = append(actual, r.Out); r.Out == 8 {
				close(queue)
			} else {
				queue <- r.Out
			}
		}
		assert.Equal(t, []int{2, 4, 8}, actual)
	})
}

func TestBatch_StopsGoroutinesOnBreakOrPanic(t *testing.T) {
	for _, shouldPanic := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var activeCount atomic.Int64
			in := func(yield func(int) bool) {
				activeCount.Add(1)
				defer activeCount.Add(-1)
				newIntSequence(1e6, nil)(yield)
			}
			c := chain.Func("wait", func(ctx context.Context, i int) (int, error) {
				activeCount.Add(1)
				defer activeCount.Add(-1)
				if i > 0 {
					<-ctx.Done()
				}
				time.Sleep(time.Second)
				return i, nil
			})
			consumeBatch := func() {
				for range chain.Batch(t.Context(), c, in) {
					if shouldPanic {
						panic("in the loop")
					}
					break
				}
			}
			if shouldPanic {
				assert.PanicsWithValue(t, "in the loop", consumeBatch)
			} else {
				consumeBatch()
			}
			assert.Zero(t, activeCount.Load())
		})
	}
}

// assertStopped asserts that actual holds n successful results followed by one result
// whose error matches chain.ErrStopped and cause.
func assertStopped(t *testing.T, actual []chain.Result[int, int], n int, cause error) {
	t.Helper()
	require.Len(t, actual, n+1)
	for i, r := range actual[:n] {
		assert.Equal(t, chain.Result[int, int]{Index: i, In: i, Out: 2 * i}, r)
	}
	assert.Equal(t, n, actual[n].Index)
	assert.ErrorIs(t, actual[n].Err, chain.ErrStopped)
	assert.ErrorIs(t, actual[n].Err, cause)
}

func TestBatch_StopsImmediatelyOnFatalError(t *testing.T) {
	for _, cause := range []error{llms.ErrAuth, llms.ErrQuota, trace.ErrBudget, fmt.Errorf("%w: no database", chain.ErrStopped)} {
		synctest.Test(t, func(t *testing.T) {
			c := newDoublingStep(func(i int) (time.Duration, error) {
				switch {
				case i < 3:
					return time.Second, nil
				case i == 5:
					return 2 * time.Second, cause
				}
				return time.Hour, nil
			})
			var readCount atomic.Int64
			start := time.Now()
			actual := slices.Collect(chain.Batch(t.Context(), c, newIntSequence(1e6, &readCount)))
			assertStopped(t, actual, 3, cause)
			assert.Equal(t, 3, actual[3].In)
			assert.ErrorContains(t, actual[3].Err, "[5] > double: ")
			assert.NotErrorIs(t, actual[3].Err, context.Canceled)
			assert.Equal(t, 2*time.Second, time.Since(start))
			assert.EqualValues(t, 8+3, readCount.Load())
		})
	}
}

func TestBatch_StopsWhenContextIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("maintenance window")
		ctx, cancel := context.WithTimeoutCause(t.Context(), 2500*time.Millisecond, cause)
		defer cancel()
		actual := slices.Collect(chain.Batch(ctx, slowDoublingStep, newIntSequence(100, nil)))
		assertStopped(t, actual, 16, cause)
		assert.ErrorIs(t, actual[16].Err, context.DeadlineExceeded)

		var readCount atomic.Int64
		assertStopped(t, slices.Collect(chain.Batch(ctx, slowDoublingStep, newIntSequence(100, &readCount))), 0, cause)
		assert.Zero(t, readCount.Load())

		// An input sequence that returns because ctx is done counts as incomplete.
		ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		in := func(yield func(int) bool) {
			yield(0)
			<-ctx.Done()
		}
		assertStopped(t, slices.Collect(chain.Batch(ctx, slowDoublingStep, in)), 1, context.DeadlineExceeded)

		// Cancellation after the last result does not add an error.
		ctx, cancel = context.WithCancel(t.Context())
		defer cancel()
		for r := range chain.Batch(ctx, slowDoublingStep, newIntSequence(1, nil)) {
			cancel()
			assert.NoError(t, r.Err)
		}
	})
}

func TestBatch_ReportsInputPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(yield func(int) bool) {
			newIntSequence(3, nil)(yield)
			panic(errBoom)
		}
		assertStopped(t, slices.Collect(chain.Batch(t.Context(), slowDoublingStep, in)), 3, errBoom)

		actual := slices.Collect(chain.Batch(t.Context(), slowDoublingStep, func(func(int) bool) { runtime.Goexit() }))
		assertStopped(t, actual, 0, chain.ErrStopped)
	})
}

func TestBatch_StopsOnlyIfEveryFallbackErrorIsFatal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newFailingDoublingStep := func(err error) chain.Chain[int, int] {
			return newDoublingStep(func(int) (time.Duration, error) { return 1, err })
		}
		actual := slices.Collect(chain.Batch(t.Context(), chain.Fallback(newFailingDoublingStep(llms.ErrAuth), newFailingDoublingStep(llms.ErrRefused)), newIntSequence(20, nil)))
		require.Len(t, actual, 20)
		assert.NotErrorIs(t, actual[19].Err, chain.ErrStopped)

		actual = slices.Collect(chain.Batch(t.Context(), chain.Fallback(newFailingDoublingStep(llms.ErrAuth), newFailingDoublingStep(llms.ErrQuota)), newIntSequence(20, nil)))
		assertStopped(t, actual, 0, llms.ErrQuota)
	})
}

func TestBatch_NestedBatchTimeoutFailsOnlyItsItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		innerStep := chain.Func("inner", func(ctx context.Context, n int) (int, error) {
			for r := range chain.Batch(ctx, slowDoublingStep, newIntSequence(n, nil), chain.Concurrency(1)) {
				if r.Err != nil {
					return 0, r.Err
				}
			}
			return n, nil
		})
		var lastProgress chain.Progress
		ctx := chain.OnProgress(t.Context(), func(p chain.Progress) {
			assert.LessOrEqual(t, p.Done, 3)
			lastProgress = p
		})
		actual := slices.Collect(chain.Batch(ctx, chain.Timeout(innerStep, time.Minute), slices.Values([]int{5, 100, 5})))
		require.Len(t, actual, 3)
		assert.ErrorIs(t, actual[1].Err, context.DeadlineExceeded)
		assert.ErrorAs(t, actual[1].Err, new(*chain.Error))
		assert.NotErrorIs(t, actual[1].Err, chain.ErrStopped)
		assert.Equal(t, chain.Progress{Done: 3, Failed: 1}, lastProgress)
	})
}
