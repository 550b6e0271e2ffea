package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

// roundTripError serializes err with newApplicationError. It returns the application
// error that Temporal receives, and the error that the client decodes from the details.
func roundTripError(t *testing.T, err error) (*sdk.ApplicationError, error) {
	converter := sdk.GetDefaultFailureConverter()
	var appErr *sdk.ApplicationError
	require.ErrorAs(t, converter.FailureToError(converter.ErrorToFailure(newApplicationError(err, nil))), &appErr)
	var result workflowResult
	require.NoError(t, appErr.Details(&result))
	data, _ := json.Marshal(result)
	require.Less(t, len(data), maxValueBytes)
	return appErr, result.Error.toError()
}

func TestWireError_PreservesKindsAndRetryability(t *testing.T) {
	newAPIError := func(status int) error { return llms.NewAPIError(status, nil, "code", "message") }
	retryableByError := map[error]bool{
		errors.New("the database is down"):              true,
		newAPIError(503):                                true,
		newAPIError(429):                                true,
		newAPIError(400):                                false,
		newAPIError(401):                                false,
		&prompt.Error{Err: errors.New("no such field")}: false,
		&chain.PanicError{Value: "boom"}:                false,
		sdk.NewNonRetryableApplicationError("no such customer", "custom", nil):                                        false,
		&llms.ReplyError{Kind: llms.ErrTruncated, Response: &llms.Response{}}:                                         true,
		&llms.ReplyError{Kind: llms.ErrRefused, Response: llmtest.Text("No.")}:                                        false,
		&chain.Error{Step: "a", Err: errorpolicy.FallbackError{newAPIError(401), newAPIError(503)}}:                   true,
		fmt.Errorf("both: %w", errorpolicy.FallbackError{newAPIError(401), errorpolicy.FallbackError{llms.ErrQuota}}): false,
	}
	serializedKinds := slices.DeleteFunc(slices.Clone(errorpolicy.Table), func(p errorpolicy.Policy) bool { return !p.HasFlag(errorpolicy.Serialized) })
	for _, policy := range serializedKinds {
		retryableByError[policy.Err] = !policy.HasFlag(errorpolicy.NoTemporalRetry)
	}
	for cause, expected := range retryableByError {
		err := &chain.Error{Step: "plan > write", Err: cause}
		appErr, actual := roundTripError(t, err)
		assert.Equal(t, expected, !appErr.NonRetryable(), cause)
		assert.EqualError(t, actual, err.Error())
		assert.Equal(t, trace.ErrorKind(err), trace.ErrorKind(actual), cause)
		for _, policy := range serializedKinds {
			assert.Equal(t, errors.Is(err, policy.Err), errors.Is(actual, policy.Err), "%v is %s", cause, policy.Kind)
		}
	}
}

func TestWireError_WorkerBatchDoesNotStopClientBatch(t *testing.T) {
	remoteChain := chain.Func("remote", func(ctx context.Context, n int) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		identityStep := chain.Func("identity", func(_ context.Context, n int) (int, error) { return n, nil })
		_, err := roundTripError(t, slices.Collect(chain.Batch(ctx, identityStep, slices.Values([]int{n})))[0].Err)
		return 0, err
	})
	results := slices.Collect(chain.Batch(t.Context(), remoteChain, slices.Values([]int{1, 2, 3})))
	require.Len(t, results, 3)
	for _, r := range results {
		assert.ErrorIs(t, r.Err, context.DeadlineExceeded)
		assert.NotErrorIs(t, r.Err, chain.ErrStopped)
	}
}

func assertRoundTrip[E error](t *testing.T, expected E) {
	_, err := roundTripError(t, expected)
	actual, _ := errors.AsType[E](err)
	assert.Equal(t, expected, actual)
}

func TestWireError_PreservesTypedErrors(t *testing.T) {
	rateLimitErr := llms.NewAPIError(429, http.Header{"Retry-After": {"30"}}, "rate_limit", "slow down")
	assertRoundTrip(t, rateLimitErr)
	assertRoundTrip(t, &llms.ReplyError{Kind: llms.ErrRefused, Text: "No.", Response: llmtest.Text("No.")})
	assertRoundTrip(t, &chain.PanicError{Value: "boom", Stack: []byte("main.go:1")})
	assertRoundTrip(t, &outputparser.Error{Kind: outputparser.ErrInvalid, Reply: "secret", Problems: []outputparser.Problem{
		{Path: "/a", Expected: "an integer", Actual: "secret"}, {Err: errors.New("secret")},
	}})

	appErr, _ := roundTripError(t, rateLimitErr)
	assert.Equal(t, 30*time.Second, appErr.NextRetryDelay())
	assert.Equal(t, "the chain failed: rate_limited", appErr.Message(), "the unencrypted message has only the kind")

	_, actual := roundTripError(t, &outputparser.Error{Kind: outputparser.ErrNoValue, Reply: strings.Repeat("x", 3e6)})
	assert.ErrorIs(t, actual, outputparser.ErrNoValue)

	_, actual = roundTripError(t, context.Canceled)
	assert.NotErrorIs(t, actual, context.Canceled, "the client's context is not canceled")
}

func TestWireError_PreservesUnlistedKinds(t *testing.T) {
	errOutOfStock := trace.NewError("out_of_stock", "the item is out of stock")
	for expectedKind, err := range map[string]error{
		"out_of_stock": &chain.Error{Step: "order", Err: fmt.Errorf("%w: %w", errOutOfStock, chain.ErrStopped)},
		"not_recorded": chain.ErrNotRecorded,
		"canceled":     context.Canceled,
		"other":        errors.New("the database is down"),
	} {
		_, actual := roundTripError(t, err)
		assert.Equal(t, expectedKind, trace.ErrorKind(actual))
	}

	appErr, actual := roundTripError(t, errorpolicy.FallbackError{errOutOfStock, llms.ErrAuth})
	assert.ErrorIs(t, actual, errOutOfStock)
	assert.False(t, appErr.NonRetryable())
}

func TestWireError_BatchItemErrorDoesNotMatchErrStopped(t *testing.T) {
	timedOutBatch := chain.Func("batch", func(ctx context.Context, n int) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		return 0, slices.Collect(chain.Batch(ctx, newEchoStep[int](), slices.Values([]int{n})))[0].Err
	})
	itemErr := slices.Collect(chain.Batch(t.Context(), timedOutBatch, slices.Values([]int{1})))[0].Err
	require.NotErrorIs(t, itemErr, chain.ErrStopped)

	_, actual := roundTripError(t, itemErr)
	assert.ErrorIs(t, actual, context.DeadlineExceeded)
	assert.NotErrorIs(t, actual, chain.ErrStopped)
}

// The expected JSON must not change, because clients and workers of different releases share this wire format.
func TestWireError_JSONFormatIsStable(t *testing.T) {
	err := &chain.Error{Step: "plan", Err: errorpolicy.FallbackError{
		&llms.APIError{Kind: llms.ErrRateLimited, Status: 429, Code: "code", Message: "message", Retryable: true, RetryAfter: time.Second},
		&llms.ReplyError{Kind: llms.ErrRefused, Text: "No."},
		&outputparser.Error{Kind: outputparser.ErrInvalid, Reply: "x", Problems: []outputparser.Problem{{Path: "/a", Expected: "1", Actual: "x"}}},
		&chain.PanicError{Value: "boom", Stack: []byte("main")},
	}}
	w := newWireError(err)
	w.Message = "" // the text of a message is not part of the format
	for _, attempt := range w.Fallback {
		attempt.Message = ""
	}
	actual, marshalErr := json.Marshal(workflowResult{Error: w})
	require.NoError(t, marshalErr)
	assert.JSONEq(t, `{"fault": {"step": "plan", "message": "", "fallback": [
		{"message": "", "kinds": ["rate_limited"],
			"api": {"Kind": null, "Status": 429, "Code": "code", "Message": "message", "Retryable": true, "RetryAfter": 1000000000, "Rejected": ""}},
		{"message": "", "kinds": ["refused"], "reply": {"Kind": null, "Text": "No.", "Response": null}},
		{"message": "", "kinds": ["invalid"], "problems": [""],
			"parse": {"Kind": null, "Reply": "x", "Problems": [{"Path": "/a", "Want": "1", "Got": "x", "Err": null}]}},
		{"message": "", "panic": {"Value": "boom", "Stack": "bWFpbg=="}}
	]}}`, string(actual))
}
