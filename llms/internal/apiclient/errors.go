package apiclient

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
)

// NewInBandError wraps body, an error payload in a response with a 2xx status. [Send]
// passes a copy of body to [Decoder.DecodeError] for classification.
func NewInBandError(body []byte) error { return inBandError(bytes.Clone(body)) }

type inBandError []byte

func (e inBandError) Error() string { return httpclient.FormatExcerpt(e) }

var statusByErrorCode = map[string]int{
	"authentication_error": http.StatusUnauthorized,
	"invalid_api_key":      http.StatusUnauthorized,
	"billing_error":        http.StatusPaymentRequired,
	"permission_error":     http.StatusForbidden,
	"not_found_error":      http.StatusNotFound,
	"request_too_large":    http.StatusRequestEntityTooLarge,
	"rate_limit_error":     http.StatusTooManyRequests,
	"rate_limit_exceeded":  http.StatusTooManyRequests,
	"slow_down":            http.StatusTooManyRequests,
}

// InferStatus returns status unless status is 200, which denotes an in-band error. In that
// case it returns the HTTP status that corresponds to codes, or 500 if no code is recognized.
func InferStatus(status int, codes ...string) int {
	if status != http.StatusOK {
		return status
	}
	for _, code := range codes {
		if numericCode, _ := strconv.Atoi(code); numericCode >= 400 && numericCode < 600 {
			return numericCode
		} else if inferredStatus, ok := statusByErrorCode[code]; ok {
			return inferredStatus
		}
	}
	if slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(code, "invalid_") }) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// MarkPermanent makes err a non-retryable error of the given kind.
func MarkPermanent(err *llms.APIError, kind error) { err.Kind, err.Retryable = kind, false }

// MarkMethodRejected sets err.Kind to [llms.ErrUnsupported] and err.Rejected to method, so
// that the model falls back to the next method.
func MarkMethodRejected(err *llms.APIError, method llms.Method) {
	err.Kind, err.Rejected, err.Retryable = llms.ErrUnsupported, method, false
}

func newTruncatedError() error {
	return &llms.APIError{Kind: llms.ErrTruncated, Message: "unexpected end of the response body", Retryable: true}
}

// NewMalformedResponseError returns an error that quotes body and states reason, why body is not in the API's format.
func NewMalformedResponseError(reason string, body []byte) error {
	message := fmt.Sprintf("malformed response (%s): check the base URL; body: %s", reason, httpclient.FormatExcerpt(body))
	return &llms.APIError{Status: http.StatusOK, Message: message}
}

// NewEmptyResponseError returns the error for a response that lacks missingField,
// such as "choices". lastChunk may be nil.
func NewEmptyResponseError(missingField string, lastChunk []byte) error {
	message := "the response has no " + missingField
	if len(lastChunk) > 0 {
		message += "; last chunk: " + httpclient.FormatExcerpt(lastChunk)
	}
	return &llms.APIError{Status: http.StatusOK, Message: message, Retryable: true}
}

// NewMissingToolCallsError returns the error for a response whose finish reason
// indicates tool calls that it does not contain.
func NewMissingToolCallsError() error {
	return &llms.APIError{Message: "the finish reason indicates tool calls, but the response has none", Retryable: true}
}

// NewAbortedError returns a retryable error for finishReason, which indicates a server failure.
func NewAbortedError(finishReason string) error {
	return &llms.APIError{Code: finishReason, Message: "the server aborted the response", Retryable: true}
}

// NewIncompleteError returns the error for a finishReason with no [llms.FinishReason] equivalent.
// detail is the server's description of finishReason, and may be empty.
func NewIncompleteError(finishReason, detail string) error {
	return &llms.APIError{Code: finishReason, Message: cmp.Or(detail, "the model stopped before the response was complete")}
}
