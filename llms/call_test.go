package llms_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/stream"
)

func newStatusError(code int, header ...string) *llms.APIError {
	h := http.Header{}
	if header != nil {
		h.Set(header[0], header[1])
	}
	return llms.NewAPIError(code, h, "", "sorry")
}

func TestRetry_DerivesAttemptsAndDelayFromStatusAndHeaders(t *testing.T) {
	const ms = time.Millisecond
	unavailableErr := newStatusError(503)
	for name, c := range map[string]struct {
		errs                   []error
		option                 llms.Option
		expectedCallCount      int
		minElapsed, maxElapsed time.Duration
		expectedErr            string
	}{
		"succeeds on retry":       {errs: []error{unavailableErr, newStatusError(429)}, expectedCallCount: 3, minElapsed: 750 * ms, maxElapsed: 1500 * ms},
		"retries exhausted":       {errs: []error{unavailableErr, unavailableErr, unavailableErr}, expectedCallCount: 3, maxElapsed: 1500 * ms, expectedErr: "m: after 3 attempts: HTTP 503: sorry"},
		"retries disabled":        {errs: []error{unavailableErr}, option: llms.WithRetries(0), expectedCallCount: 1, expectedErr: "m: HTTP 503: sorry"},
		"status 400":              {errs: []error{newStatusError(400)}, expectedCallCount: 1, expectedErr: "m: HTTP 400: sorry"},
		"non-API error":           {errs: []error{errors.New("bug")}, expectedCallCount: 1, expectedErr: "m: bug"},
		"X-Should-Retry is false": {errs: []error{newStatusError(500, "X-Should-Retry", "false")}, expectedCallCount: 1, expectedErr: "m: HTTP 500: sorry"},
		"Retry-After":             {errs: []error{newStatusError(429, "Retry-After", "20")}, expectedCallCount: 2, minElapsed: 20000 * ms, maxElapsed: 22000 * ms},
		"Retry-After-Ms":          {errs: []error{newStatusError(429, "Retry-After-Ms", "50")}, expectedCallCount: 2, minElapsed: 50 * ms, maxElapsed: 55 * ms},
		"Retry-After too long":    {errs: []error{newStatusError(429, "Retry-After", "7200")}, expectedCallCount: 1, expectedErr: "m: rate limited: HTTP 429: sorry"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, start := newFailingProvider(c.errs...), time.Now()
				if err := invokeModel(t.Context(), llms.NewModel("m", s, c.option)); c.expectedErr != "" {
					assert.EqualError(t, err, c.expectedErr)
				} else {
					assert.NoError(t, err)
				}
				assert.Equal(t, c.expectedCallCount, s.callCount)
				assert.WithinRange(t, time.Now(), start.Add(c.minElapsed), start.Add(c.maxElapsed))
			})
		})
	}
}

func TestNewAPIError_ParsesRetryAfterDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, time.Minute, newStatusError(429, "Retry-After", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)).RetryAfter)
		assert.Zero(t, newStatusError(429, "Retry-After", "soon").RetryAfter)
	})
}

func TestRetry_RetriesOnlyMissingFinishReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for finishReason, expectedCallCount := range map[llms.FinishReason]int{"": 3, llms.FinishLength: 1, llms.FinishRefused: 1} {
			s := &stubProvider{generate: func(context.Context, *llms.Request, emitFunc) (*llms.Response, error) {
				return &llms.Response{Message: llms.Assistant("Take"), Finish: finishReason}, nil
			}}
			var responseErr *llms.ReplyError
			require.ErrorAs(t, invokeModel(t.Context(), llms.NewModel("m", s)), &responseErr)
			assert.Equal(t, "Take", responseErr.Text)
			assert.Equal(t, expectedCallCount, s.callCount)
		}
	})
}

func TestRetry_ContextInterruptsBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rateLimitErr, start := newStatusError(429, "Retry-After", "30"), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		assert.ErrorIs(t, invokeModel(ctx, llms.NewModel("m", newFailingProvider(rateLimitErr))), llms.ErrRateLimited, "a backoff that would exceed the deadline is skipped")
		assert.Zero(t, time.Since(start))

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		assert.ErrorIs(t, invokeModel(ctx, llms.NewModel("m", newFailingProvider(rateLimitErr))), context.Canceled)
		assert.Equal(t, time.Second, time.Since(start))

		s := new(stubProvider)
		assert.ErrorIs(t, invokeModel(ctx, llms.NewModel("m", s)), context.Canceled)
		assert.Zero(t, s.callCount)
	})
}

// newStreamingProvider returns a provider that emits texts in order and sleeps for delay before each.
func newStreamingProvider(delay time.Duration, texts ...string) *stubProvider {
	return &stubProvider{generate: func(ctx context.Context, _ *llms.Request, emit emitFunc) (*llms.Response, error) {
		for _, text := range texts {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			if err := emit(llms.Delta{Text: text}); err != nil {
				return nil, err
			}
		}
		return llmtest.Text("ok"), nil
	}}
}

type event = stream.Event[*llms.Response]

func collectEvents(t *testing.T, m llms.LLM, delay time.Duration) (events []event, err error) {
	_, err = stream.Invoke(t.Context(), m, llms.Prompt("Hi"), func(e *event) error {
		e.Value()
		events = append(events, *e)
		time.Sleep(delay)
		return nil
	})
	return events, err
}

type slowStartProvider struct{ *stubProvider }

func (slowStartProvider) Start(context.Context) error {
	time.Sleep(time.Hour)
	return nil
}

func TestIdleTimeout_CountsOnlyProviderIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, start := []llms.Option{llms.WithTimeout(time.Minute), llms.WithRetries(0)}, time.Now()
		_, err := collectEvents(t, llms.NewModel("m", newStreamingProvider(time.Hour, "a"), opts...), 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "no data from the provider for 1m0s")
		assert.Equal(t, time.Minute, time.Since(start))

		periodicProvider := newStreamingProvider(50*time.Second, "a", "b", "c")
		_, err = collectEvents(t, llms.NewModel("m", periodicProvider, opts...), 0)
		assert.NoError(t, err, "total duration exceeds the idle timeout")
		_, err = collectEvents(t, llms.NewModel("m", periodicProvider, opts...), time.Hour)
		assert.NoError(t, err, "slow consumer")
		_, err = collectEvents(t, llms.NewModel("m", slowStartProvider{periodicProvider}, opts...), 0)
		assert.NoError(t, err, "slow provider startup")
	})
}

func TestStream_BuffersIncompleteUTF8(t *testing.T) {
	events, err := collectEvents(t, llms.NewModel("m", newStreamingProvider(0, "caf\xc3", "\xa9 \xf0\x9f", "\x8d", "\xae")), 0)
	require.NoError(t, err)
	var actual []string
	for _, e := range events {
		actual = append(actual, e.Text, e.Value().Text())
	}
	assert.Equal(t, []string{"caf", "caf", "é ", "café ", "🍮", "café 🍮"}, actual)
}

func TestStream_RestartsOnRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(stubProvider)
		s.generate = func(_ context.Context, _ *llms.Request, emit emitFunc) (*llms.Response, error) {
			if s.callCount == 1 {
				return nil, errors.Join(emit(llms.Delta{Text: "draft"}), newStatusError(500))
			}
			return llmtest.Text("ok"), emit(llms.Delta{Text: "ok"})
		}
		events, err := collectEvents(t, llms.NewModel("m", s), 0)
		require.NoError(t, err)
		require.Len(t, events, 3)
		assert.True(t, events[1].Restart)
		assert.Equal(t, "ok", events[2].Value().Text())
	})
}
