package apiclient

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInferStatus_UsesCodesOnlyForInBandErrors(t *testing.T) {
	for _, tc := range []struct {
		status   int
		codes    []string
		expected int
	}{
		{503, []string{"rate_limit_error"}, 503},
		{200, []string{"429", "invalid_request_error"}, 429},
		{200, []string{"billing_error"}, 402},
		{200, []string{"invalid_request_error", "authentication_error"}, 401},
		{200, []string{"invalid_value", ""}, 400},
		{200, []string{"0"}, 500},
		{200, []string{"overloaded_error"}, 500},
	} {
		assert.Equal(t, tc.expected, InferStatus(tc.status, tc.codes...), "status %d, codes %q", tc.status, tc.codes)
	}
}
