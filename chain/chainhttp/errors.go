package chainhttp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"strconv"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/trace"
)

// An Error specifies the status, code and message of the response to the client.
// Return an *Error, optionally wrapped, from a chain.Func.
type Error struct {
	Status  int    // the HTTP status, from 400 to 599; a value outside this range is sent as 500
	Code    string // a machine-readable error code; defaults to "error"
	Message string
}

func (e *Error) Error() string { return e.Message }

// An errorResponse is the JSON form of an error that is sent to a client.
type errorResponse struct {
	Status     int       `json:"status"`
	Code       string    `json:"code"`
	Message    string    `json:"message"`
	Problems   []problem `json:"problems,omitzero"`
	RetryAfter int       `json:"retry_after,omitzero"` // the retry delay in seconds
}

type problem struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

func newErrorResponse(status int, code, message string) *errorResponse {
	return &errorResponse{Status: status, Code: code, Message: message}
}

func (e *errorResponse) marshalBody() []byte {
	body, _ := marshalJSON(map[string]*errorResponse{"error": e}) // cannot fail for strings and numbers
	return body
}

func (e *errorResponse) write(w http.ResponseWriter) {
	if e.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(e.RetryAfter))
	}
	writeJSON(w, e.Status, e.marshalBody())
}

// reportError returns the response for err, and calls c.onError(r, err) unless err is the
// cancellation caused by a disconnect of r's client.
func (c *config) reportError(r *http.Request, err error) *errorResponse {
	if isDisconnected := errors.Is(r.Context().Err(), context.Canceled); !isDisconnected || trace.ErrorKind(err) != "canceled" {
		c.onError(r, err)
	}
	return toErrorResponse(err)
}

// toErrorResponse returns the response for err. Unless err wraps an [Error], the
// message is a constant. An Error that was passed to panic is not sent.
func toErrorResponse(err error) *errorResponse {
	if e, ok := errors.AsType[*Error](err); ok && !errors.As(err, new(*chain.PanicError)) {
		resp := newErrorResponse(e.Status, cmp.Or(e.Code, "error"), e.Message)
		if resp.Status < 400 || resp.Status > 599 {
			resp.Status = http.StatusInternalServerError
		}
		return resp
	}
	httpError := errorpolicy.SelectHTTPError(err)
	resp := newErrorResponse(httpError.Status, httpError.Code, httpError.Message)
	if apiErr, ok := errors.AsType[*llms.APIError](err); ok && httpError.SendRetryAfter {
		resp.RetryAfter = int(math.Ceil(apiErr.RetryAfter.Seconds()))
	}
	return resp
}

func logError(r *http.Request, err error) {
	attrs := []slog.Attr{slog.String("path", r.URL.Path), slog.String("error_kind", trace.ErrorKind(err))}
	if e, ok := errors.AsType[*chain.Error](err); ok {
		attrs = append(attrs, slog.String("step", e.Step))
	}
	level := slog.LevelError
	if toErrorResponse(err).Status < 500 {
		level = slog.LevelWarn
	}
	slog.LogAttrs(r.Context(), level, "chain failed", append(attrs, slog.Any("causes", listRootCauses(err)))...)
}

// listRootCauses returns the messages of the leaves of err's tree. A message that
// quotes a model response is replaced by the error kind. The messages of wrapper errors
// are omitted, because the error of a failed retry quotes the preceding parse error.
func listRootCauses(err error) (messages []string) {
	switch e := err.(type) { //nolint:errorlint // this function traverses the tree itself
	case nil:
	case *outputparser.Error, *llms.ReplyError:
		messages = []string{trace.ErrorKind(e)}
	case *chain.PanicError, *llms.APIError:
		messages = []string{e.Error()}
	case interface{ Unwrap() error }:
		if messages = listRootCauses(e.Unwrap()); messages == nil {
			messages = []string{err.Error()}
		}
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			messages = append(messages, listRootCauses(cause)...)
		}
	default:
		messages = []string{e.Error()}
	}
	return messages
}
