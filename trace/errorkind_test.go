package trace_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/trace"
)

func TestErrorKind_ClassifiesBuiltInErrors(t *testing.T) {
	for kind, err := range map[string]error{
		"budget": trace.ErrBudget, "canceled": context.Canceled, "timeout": context.DeadlineExceeded, "limit": chain.ErrLimit,
		"auth": llms.ErrAuth, "quota": llms.ErrQuota, "context_length": llms.ErrContextLength, "unsupported": llms.ErrUnsupported,
		"truncated": llms.ErrTruncated, "no_value": outputparser.ErrNoValue, "ambiguous": outputparser.ErrAmbiguous,
		"refused":      &llms.ReplyError{Kind: llms.ErrRefused},
		"invalid":      &outputparser.Error{Kind: outputparser.ErrInvalid},
		"rate_limited": llms.NewAPIError(429, nil, "", ""),
		"provider":     llms.NewAPIError(500, nil, "", ""),
		"panic":        &chain.PanicError{Value: llms.ErrAuth},
		"other":        errors.New("anything"),
	} {
		assert.Equal(t, kind, trace.ErrorKind(err))
		assert.Equal(t, kind, trace.ErrorKind(&chain.Error{Step: "s", Err: errors.Join(errors.New("and"), fmt.Errorf("m: %w", err))}))
	}
	assert.Empty(t, trace.ErrorKind(nil))
}

func TestErrorKind_SelectsHighestPriority(t *testing.T) {
	kinds := strings.Fields(`panic budget canceled timeout limit store not_recorded
		auth quota rate_limited context_length unsupported
		truncated refused no_value ambiguous invalid too_large provider custom`)
	for i, expected := range kinds {
		for _, lowerKind := range kinds[i+1:] {
			higherPriorityErr, lowerPriorityErr := trace.NewError(expected, "a"), trace.NewError(lowerKind, "b")
			assert.Equal(t, expected, trace.ErrorKind(errors.Join(higherPriorityErr, lowerPriorityErr)))
			assert.Equal(t, expected, trace.ErrorKind(errors.Join(lowerPriorityErr, higherPriorityErr)))
		}
	}
	assert.Equal(t, "canceled", trace.ErrorKind(errors.Join(llms.ErrAuth, context.DeadlineExceeded, context.Canceled)))
}

func TestErrorKind_ReturnsCustomKind(t *testing.T) {
	err := fmt.Errorf("step: %w", errors.Join(errors.New("no kind"), trace.NewError("custom", "message")))
	assert.Equal(t, "custom", trace.ErrorKind(err))
}

func TestNewError_MatchesByKind(t *testing.T) {
	err := trace.NewError("budget", "message")
	assert.EqualError(t, err, "message")
	assert.ErrorIs(t, fmt.Errorf("step: %w", err), trace.ErrBudget)
	assert.ErrorIs(t, trace.ErrBudget, err)
	assert.NotErrorIs(t, err, trace.NewError("limit", "message"))
	assert.NotErrorIs(t, err, errors.New("message"))
}
