package langchain

import (
	"errors"
	"net"
	"net/http"
	"regexp"
	"strconv"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

// errorMappings pairs Catena's sentinel errors with langchaingo's error codes.
var errorMappings = []struct {
	kind error
	code lc.ErrorCode
}{
	{llms.ErrAuth, lc.ErrCodeAuthentication},
	{llms.ErrQuota, lc.ErrCodeQuotaExceeded},
	{llms.ErrRateLimited, lc.ErrCodeRateLimit},
	{llms.ErrContextLength, lc.ErrCodeTokenLimit},
	{llms.ErrTruncated, lc.ErrCodeTokenLimit},
	{llms.ErrRefused, lc.ErrCodeContentFilter},
	{llms.ErrUnsupported, lc.ErrCodeNotImplemented},
}

// toLangChainError wraps err so that both [errors.Is] and langchaingo's error predicates match the result.
func toLangChainError(err error) error {
	for _, mapping := range errorMappings {
		if errors.Is(err, mapping.kind) {
			return lc.NewError(mapping.code, "", err.Error()).WithCause(err)
		}
	}
	return err
}

// These patterns match error messages, because most langchaingo clients return no structured error fields.
var (
	statusPattern        = regexp.MustCompile(`(?:status code:|googleapi: Error|StatusCode:) (\d{3})`)
	quotaPattern         = regexp.MustCompile(`(?:status code: 429|streaming response): You exceeded your current quota|insufficient_quota|credit balance is too low`)
	blockedPattern       = regexp.MustCompile(`\bblocked: (candidate|prompt)`)
	transientPattern     = regexp.MustCompile(`network error: |request timeout: network|unexpected EOF|connection reset|API returned an error in streaming response|received error event: .*type:(overloaded|api)_error`)
	emptyResponsePattern = regexp.MustCompile(`^(no|empty) response$`)
	apiKeyPattern        = regexp.MustCompile(`([?&]key=|API key provided: )[^&"\s]+|\b(?:sk-|gsk_|hf_|AIza)[\w-]{16,}`) // matches key formats, because a client has no getter for its API key
)

// fromLangChainError converts err, from a langchaingo client, to an [*llms.APIError] with API keys redacted. An
// unrecognized err that contains no API key is returned unchanged. An empty response is retryable only if isStreaming
// is true.
func fromLangChainError(err error, isStreaming bool) error {
	message, status := apiKeyPattern.ReplaceAllString(err.Error(), "${1}[key]"), 0
	if match := statusPattern.FindStringSubmatch(message); match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	apiErr := llms.NewAPIError(status, http.Header{}, "", message)
	codedErr, _ := errors.AsType[*lc.Error](err)
	switch {
	case quotaPattern.MatchString(message):
		apiErr.Kind, apiErr.Retryable = llms.ErrQuota, false
	case errors.Is(apiErr.Kind, llms.ErrContextLength):
	case blockedPattern.MatchString(message):
		apiErr.Kind = llms.ErrRefused
	case emptyResponsePattern.MatchString(message):
		apiErr.Message += ": langchaingo reports this for both an interrupted stream and a response with no content"
		apiErr.Retryable = isStreaming
	case status != 0:
	case codedErr != nil:
		for _, mapping := range errorMappings {
			if mapping.code == codedErr.Code && apiErr.Kind == nil {
				apiErr.Kind = mapping.kind
			}
		}
		apiErr.Retryable = codedErr.Code == lc.ErrCodeRateLimit || codedErr.Code == lc.ErrCodeProviderUnavailable
	case errors.As(err, new(*net.OpError)) || transientPattern.MatchString(message):
		apiErr.Retryable = true
	case message == err.Error():
		return err
	}
	if message != err.Error() {
		return apiErr // omit err, whose message contains the API key
	}
	return &clientError{apiErr, err}
}

// A clientError has the message of apiErr, and unwraps to both apiErr and cause.
type clientError struct {
	apiErr *llms.APIError
	cause  error
}

func (e *clientError) Error() string   { return e.apiErr.Error() }
func (e *clientError) Unwrap() []error { return []error{e.apiErr, e.cause} }
