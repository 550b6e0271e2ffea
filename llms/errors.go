package llms

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/catena/catena/trace"
)

// Sentinel errors of a model call, for [errors.Is].
var (
	// ErrTruncated reports a response that is incomplete because the token limit was
	// reached or the connection closed. The error text must not change: it is sent to the
	// model in a retry prompt, and so is part of cache and journal keys.
	ErrTruncated = trace.NewError("truncated", "the reply was cut off")

	// ErrRefused reports a refusal by the model or by the provider's content filter.
	ErrRefused = trace.NewError("refused", "the model refused")

	// ErrAuth reports a missing, invalid or unauthorized API key.
	ErrAuth = trace.NewError("auth", "not authorized")

	// ErrQuota reports that the account's credit or quota is exhausted.
	ErrQuota = trace.NewError("quota", "quota exhausted")

	// ErrRateLimited reports that the provider rejected every attempt at the call
	// because of a rate limit.
	ErrRateLimited = trace.NewError("rate_limited", "rate limited")

	// ErrContextLength reports a request that exceeds the model's context window.
	ErrContextLength = trace.NewError("context_length", "the prompt is too long for the model")

	// ErrUnsupported reports a request with a schema, file type, setting or other feature
	// that the provider or model does not support.
	ErrUnsupported = trace.NewError("unsupported", "not supported")
)

// errProvider matches every [APIError].
var errProvider = trace.NewError("provider", "provider error")

// A ReplyError reports a response that was received but is truncated or a refusal.
type ReplyError struct {
	Kind     error     // ErrTruncated or ErrRefused
	Text     string    // the partial output, or the text of the refusal
	Response *Response // the unmodified response, including its token usage
}

func (e *ReplyError) Error() string {
	reason := ""
	if e.Response != nil && e.Response.RawFinish != "" {
		reason = " (" + e.Response.RawFinish + ")"
	}
	switch {
	case e.Response != nil && e.Response.Finish == "":
		return fmt.Sprintf("%v after %d bytes: the response has no finish reason", e.Kind, len(e.Text))
	case errors.Is(e.Kind, ErrTruncated):
		return fmt.Sprintf("%v by the token limit after %d bytes%s: increase llms.WithMaxTokens, or request a shorter output", e.Kind, len(e.Text), reason)
	case e.Text == "":
		return fmt.Sprintf("%v%s", e.Kind, reason)
	}
	return fmt.Sprintf("%v%s: %.200q", e.Kind, reason, e.Text)
}

// Unwrap returns e.Kind.
func (e *ReplyError) Unwrap() error { return e.Kind }

// An APIError is an error that a provider reported, or a response that violates
// the provider's protocol.
type APIError struct {
	Kind       error  // a sentinel error of this package, or nil
	Status     int    // the HTTP status, or 0
	Code       string // the provider's error code
	Message    string
	Retryable  bool
	RetryAfter time.Duration // the retry delay that the provider requested

	// Rejected is the output method that the server does not support for this request. If
	// Rejected is set, Kind is ErrUnsupported and a Model falls back to the next method.
	Rejected Method
}

// contextLengthPattern matches the error codes and messages with which providers
// report that a request exceeds the context window.
var contextLengthPattern = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size_error|` +
	`maximum context length|context size has been exceeded|exceeds? (the )?(available )?context (size|window|length|limit)|` +
	`prompt is too long|exceeds the maximum number of tokens allowed`)

// NewAPIError returns an error whose Kind, Retryable and RetryAfter are derived
// from status and header. The caller may overwrite these fields using the response body.
//
// If code or message matches a context length error of OpenAI, Anthropic, Gemini,
// llama.cpp or vLLM, Kind is [ErrContextLength] and Retryable is false, unless status
// is 401, 402, 403 or 429.
func NewAPIError(status int, header http.Header, code, message string) *APIError {
	e := &APIError{Status: status, Code: code, Message: message, RetryAfter: parseRetryAfter(header)}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		e.Kind = ErrAuth
	case http.StatusPaymentRequired:
		e.Kind = ErrQuota
	case http.StatusTooManyRequests:
		e.Kind, e.Retryable = ErrRateLimited, true
	case http.StatusRequestTimeout, http.StatusConflict:
		e.Retryable = true
	default:
		e.Retryable = status >= 500
	}
	if shouldRetry, err := strconv.ParseBool(header.Get("X-Should-Retry")); err == nil {
		e.Retryable = shouldRetry
	}
	if e.Kind == nil && (contextLengthPattern.MatchString(code) || contextLengthPattern.MatchString(message)) {
		e.Kind, e.Retryable = ErrContextLength, false
	}
	return e
}

func parseRetryAfter(header http.Header) time.Duration {
	for _, text := range []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"} {
		if delay, err := time.ParseDuration(text); err == nil {
			return max(delay, 0)
		}
	}
	if retryTime, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(retryTime), 0)
	}
	return 0
}

func (e *APIError) Error() string {
	var parts []string
	if e.Kind != nil {
		parts = append(parts, e.Kind.Error())
	}
	if e.Status != 0 {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, e.Code)))
	} else if e.Code != "" {
		parts = append(parts, e.Code)
	}
	if e.Message != "" {
		parts = append(parts, fmt.Sprintf("%.1000s", e.Message))
	}
	return cmp.Or(strings.Join(parts, ": "), "provider error")
}

// Unwrap returns e.Kind.
func (e *APIError) Unwrap() error { return e.Kind }

// Is reports whether target is errProvider, so that [trace.ErrorKind] returns "provider" if Kind is nil.
func (*APIError) Is(target error) bool { return errors.Is(errProvider, target) }
