package errorpolicy_test

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/trace"
)

var errOther = errors.New("other")

func TestTable_HasRowForEveryDocumentedKind(t *testing.T) {
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, "../../../trace/errorkind.go", nil, parser.ParseComments)
	require.NoError(t, err)
	pkg, err := doc.NewFromFiles(fileSet, []*ast.File{file}, "trace")
	require.NoError(t, err)
	index := slices.IndexFunc(pkg.Funcs, func(f *doc.Func) bool { return f.Name == "ErrorKind" })
	require.NotEqual(t, -1, index)

	// The doc comment of trace.ErrorKind lists the kinds in an indented block.
	documentedKinds := strings.Fields(strings.Join(regexp.MustCompile(`(?m)^\t.*`).FindAllString(pkg.Funcs[index].Doc, -1), " "))
	require.Contains(t, documentedKinds, "auth")
	rowCounts := map[string]int{}
	for _, policy := range errorpolicy.Table {
		rowCounts[policy.Kind]++
	}
	for _, kind := range documentedKinds {
		assert.Equal(t, 1, rowCounts[kind], kind)
	}
}

// The expected values are specified in docs/chains.md, docs/batch.md, docs/temporal.md and docs/http.md.
func TestTable_MatchesDocumentation(t *testing.T) {
	httpDoc, err := os.ReadFile("../../../docs/http.md")
	require.NoError(t, err)
	for _, test := range []struct {
		kind                                       string
		err                                        error
		isRetried, stopsBatch, isRetriedByTemporal bool
		status                                     int
		code                                       string
	}{
		{"auth", llms.ErrAuth, false, true, false, 502, "upstream"},
		{"quota", llms.ErrQuota, false, true, false, 503, "unavailable"},
		{"budget", trace.ErrBudget, false, true, false, 429, "budget"},
		{"context_length", llms.ErrContextLength, false, false, false, 413, "too_large"},
		{"unsupported", llms.ErrUnsupported, false, false, false, 500, "internal"},
		{"refused", llms.ErrRefused, true, false, false, 422, "refused"},
		{"truncated", llms.ErrTruncated, true, false, false, 502, "bad_reply"},
		{"no_value", &outputparser.Error{Kind: outputparser.ErrNoValue}, true, false, false, 502, "bad_reply"},
		{"ambiguous", &outputparser.Error{Kind: outputparser.ErrAmbiguous}, true, false, false, 502, "bad_reply"},
		{"invalid", &outputparser.Error{Kind: outputparser.ErrInvalid}, true, false, false, 502, "bad_reply"},
		{"too_large", &outputparser.Error{Kind: outputparser.ErrTooLarge}, true, false, false, 502, "bad_reply"},
		{"no_value", outputparser.ErrNoValue, true, false, false, 502, "bad_reply"},
		{"ambiguous", outputparser.ErrAmbiguous, true, false, false, 502, "bad_reply"},
		{"invalid", outputparser.ErrInvalid, true, false, false, 502, "bad_reply"},
		{"limit", chain.ErrLimit, true, false, false, 502, "bad_reply"},
		{"stopped", chain.ErrStopped, true, true, false, 500, "internal"},
		{"rate_limited", llms.ErrRateLimited, true, false, true, 503, "unavailable"},
		{"timeout", context.DeadlineExceeded, true, false, true, 504, "timeout"},
		{"store", chain.ErrStore, true, true, true, 500, "internal"},
		{"canceled", context.Canceled, false, false, true, 503, "canceled"},
		{"not_recorded", chain.ErrNotRecorded, false, false, true, 500, "internal"},
		{"panic", &chain.PanicError{Value: "boom"}, true, false, false, 500, "internal"},
		{"provider", llms.NewAPIError(500, nil, "", ""), true, false, true, 502, "upstream"},
		{"other", &url.Error{Err: errOther}, true, false, true, 502, "upstream"},
		{"other", errOther, true, false, true, 500, "internal"},
		{"custom", trace.NewError("custom", "custom"), true, false, true, 500, "internal"},
	} {
		t.Run(test.kind, func(t *testing.T) {
			err := &chain.Error{Step: "step", Err: test.err}
			require.Equal(t, test.kind, trace.ErrorKind(err))
			assert.Equal(t, test.isRetried, errorpolicy.IsRetryable(err), "IsRetryable")
			assert.Equal(t, test.stopsBatch, errorpolicy.StopsBatch(err), "StopsBatch")
			assert.Equal(t, test.kind == "budget" || test.kind == "store", errorpolicy.AbortsToolLoop(err), "AbortsToolLoop")
			assert.Equal(t, !test.isRetriedByTemporal, slices.ContainsFunc(errorpolicy.Table, func(p errorpolicy.Policy) bool {
				return p.HasFlag(errorpolicy.NoTemporalRetry) && errors.Is(err, p.Err)
			}), "NoTemporalRetry")

			httpError := errorpolicy.SelectHTTPError(err)
			assert.Equal(t, test.status, httpError.Status)
			assert.Equal(t, test.code, httpError.Code)
			assert.Regexp(t, fmt.Sprintf("(?m)^\\|[^|]*%d[^|]*\\|[^|]*`%s`", test.status, test.code), string(httpDoc))
		})
	}
}

// The names and order of the Serialized kinds are a wire format that different releases share.
func TestTable_SerializedKindsAreStable(t *testing.T) {
	var actual []string
	for _, policy := range errorpolicy.Table {
		if policy.HasFlag(errorpolicy.Serialized) {
			actual = append(actual, policy.Kind)
		}
	}
	assert.Equal(t, strings.Fields(`auth quota budget context_length unsupported refused truncated no_value ambiguous
		invalid too_large limit stopped batch_ended value rate_limited timeout store`), actual)
}

func TestFallbackError_MatchesOnlyIfEveryErrorMatches(t *testing.T) {
	allFatalErr := fmt.Errorf("wrapped: %w", errorpolicy.FallbackError{llms.ErrAuth, errorpolicy.FallbackError{llms.ErrQuota, trace.ErrBudget}})
	assert.False(t, errorpolicy.IsRetryable(allFatalErr))
	assert.True(t, errorpolicy.StopsBatch(allFatalErr))
	assert.False(t, errorpolicy.AbortsToolLoop(allFatalErr))

	partlyFatalErr := errorpolicy.FallbackError{llms.ErrAuth, errorpolicy.FallbackError{llms.ErrQuota, errOther}}
	assert.True(t, errorpolicy.IsRetryable(partlyFatalErr))
	assert.False(t, errorpolicy.StopsBatch(partlyFatalErr))

	joinedErr := errors.Join(llms.ErrAuth, errOther)
	assert.False(t, errorpolicy.IsRetryable(joinedErr), "one match suffices outside a FallbackError")
	assert.True(t, errorpolicy.StopsBatch(joinedErr))
}

func TestStopsBatch_ClassifiesNestedBatchErrorByCause(t *testing.T) {
	assert.False(t, errorpolicy.StopsBatch(nil))
	assert.False(t, errorpolicy.StopsBatch(errors.Join(chain.ErrStopped, errorpolicy.ErrBatchEnded, context.DeadlineExceeded)))
	assert.True(t, errorpolicy.StopsBatch(errors.Join(chain.ErrStopped, errorpolicy.ErrBatchEnded, llms.ErrQuota)))
}

func TestSelectHTTPError_SelectsHighestPriorityKind(t *testing.T) {
	errorsByPriority := []error{
		&chain.PanicError{Value: "boom"}, trace.ErrBudget, llms.ErrRefused, llms.ErrContextLength, llms.ErrQuota,
		context.DeadlineExceeded, context.Canceled, chain.ErrLimit, llms.ErrAuth, chain.ErrStore,
	}
	for i, higherPriorityErr := range errorsByPriority {
		for _, lowerPriorityErr := range errorsByPriority[i+1:] {
			assert.Equal(t, errorpolicy.SelectHTTPError(higherPriorityErr), errorpolicy.SelectHTTPError(errorpolicy.FallbackError{lowerPriorityErr, higherPriorityErr}), "%v before %v", higherPriorityErr, lowerPriorityErr)
		}
	}
}
