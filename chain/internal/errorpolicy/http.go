package errorpolicy

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
)

// An HTTPError is the HTTP response for a kind of error. Message is constant, because
// the error's text may contain model output, an API key or a network address.
type HTTPError struct {
	Status         int
	Code, Message  string
	SendRetryAfter bool // whether to forward the provider's Retry-After header
}

var (
	httpInternal    = &HTTPError{Status: http.StatusInternalServerError, Code: "internal", Message: "internal server error"}
	httpBudget      = &HTTPError{Status: http.StatusTooManyRequests, Code: "budget", Message: "the request exceeds its budget"}
	httpRefused     = &HTTPError{Status: http.StatusUnprocessableEntity, Code: "refused", Message: "the model refused the request"}
	httpTooLarge    = &HTTPError{Status: http.StatusRequestEntityTooLarge, Code: "too_large", Message: "the input exceeds the model's context window"}
	httpUnavailable = &HTTPError{Status: http.StatusServiceUnavailable, Code: "unavailable", Message: "the model is unavailable", SendRetryAfter: true}
	httpTimeout     = &HTTPError{Status: http.StatusGatewayTimeout, Code: "timeout", Message: "the request timed out"}
	httpCanceled    = &HTTPError{Status: http.StatusServiceUnavailable, Code: "canceled", Message: "the request was canceled"}
	httpBadResponse = &HTTPError{Status: http.StatusBadGateway, Code: "bad_reply", Message: "the model returned no valid output"}
	httpUpstream    = &HTTPError{Status: http.StatusBadGateway, Code: "upstream", Message: "an upstream service failed"}
)

// httpErrorsByPriority orders the responses, highest priority first, for an error that matches several kinds.
var httpErrorsByPriority = []*HTTPError{
	httpInternal, httpBudget, httpRefused, httpTooLarge, httpUnavailable, httpTimeout, httpCanceled, httpBadResponse, httpUpstream,
}

// SelectHTTPError returns the highest-priority response among the kinds in err's tree,
// which includes every error of a [FallbackError]. If no kind has a response, the
// status is 502 if err wraps a [*url.Error], and 500 otherwise.
func SelectHTTPError(err error) HTTPError {
	for _, httpError := range httpErrorsByPriority {
		if slices.ContainsFunc(Table, func(p Policy) bool { return p.httpError == httpError && errors.Is(err, p.Err) }) {
			return *httpError
		}
	}
	if errors.As(err, new(*url.Error)) {
		return *httpUpstream
	}
	return *httpInternal
}
