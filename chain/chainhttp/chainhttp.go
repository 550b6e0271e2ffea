// Package chainhttp serves a chain over HTTP:
//
//	http.Handle("/recipes", chainhttp.Handler(recipes))
//
// A client posts the chain's input as JSON, and receives the output as JSON or, if the
// Accept header lists text/event-stream, as server-sent events. A response never contains
// the text of a provider error, a panic or a model response that failed to parse.
package chainhttp

import (
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/outputparser"
)

// An Option configures [Handler] or [Stream].
type Option func(*config)

type config struct {
	maxBodyBytes int64
	onError      func(*http.Request, error)
	stepsOnly    bool
}

func newConfig(opts []Option) *config {
	c := &config{maxBodyBytes: 1 << 20, onError: logError}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// MaxBody sets the maximum request body size of a [Handler] in bytes, 1 MiB by default.
// It panics unless n is positive.
func MaxBody(n int64) Option {
	if n < 1 {
		panic(fmt.Sprintf("chainhttp.MaxBody: n is %d, expected at least 1", n))
	}
	return func(c *config) { c.maxBodyBytes = n }
}

// OnError sets the function that receives the complete error of a failed run. f is
// not called for invalid input, or for a run canceled by a client disconnect.
//
// By default, the step path and the root causes are logged to [log/slog.Default]. For
// an error that quotes a model response, only the error kind is logged.
func OnError(f func(*http.Request, error)) Option {
	return func(c *config) {
		if f != nil {
			c.onError = f
		}
	}
}

// StepsOnly omits partial values from a stream. Partial values are sent before
// validation, so use StepsOnly if a client must receive only validated output.
func StepsOnly() Option { return func(c *config) { c.stepsOnly = true } }

// Handler returns a handler that runs c once for each POST, with the request's
// context, so that the run is canceled if the client disconnects.
//
// The request body must match the schema that outputparser.For derives from I, and is never
// repaired. Content-Type must be application/json, which a cross-origin page can send only
// after a successful CORS preflight. Handler panics if c is nil or I has no schema.
func Handler[I, O any](c chain.Chain[I, O], opts ...Option) http.Handler {
	if c == nil {
		panic("chainhttp.Handler: the chain is nil")
	}
	cfg, schema := newConfig(opts), outputparser.For[I](outputparser.MaxBytes(math.MaxInt)) // cfg.maxBodyBytes limits the body size instead
	recoveringChain := chain.Retry(c, 1)                                                    // a single attempt; Retry converts a panic in a third-party chain to an error
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in, errResp := readInput(w, r, schema, cfg.maxBodyBytes)
		if errResp != nil {
			errResp.write(w)
			return
		}
		if acceptsEventStream(r) {
			writeEventStream(w, r, chain.Stream(r.Context(), c, in), cfg)
			return
		}
		out, err := recoveringChain.Invoke(r.Context(), in)
		var body []byte
		if err == nil {
			body, err = marshalJSON(out)
		}
		if err != nil {
			cfg.reportError(r, err).write(w)
			return
		}
		writeJSON(w, http.StatusOK, body)
	})
}

const maxProblemCount = 50

// readInput decodes at most maxBytes of r.Body, and validates the value against schema. If r.Method is not POST,
// readInput sets the Allow header on w.
func readInput[I any](w http.ResponseWriter, r *http.Request, schema *outputparser.Schema[I], maxBytes int64) (in I, _ *errorResponse) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return in, newErrorResponse(http.StatusMethodNotAllowed, "method_not_allowed", "use POST")
	}
	// Reject a malformed Content-Type: a browser may treat "application/json;a=b, text/plain" as text/plain.
	if mediaType, _, err := mime.ParseMediaType(r.Header.Get("Content-Type")); err != nil || mediaType != "application/json" {
		return in, newErrorResponse(http.StatusUnsupportedMediaType, "unsupported_media_type", "send Content-Type: application/json")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if sizeErr, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return in, newErrorResponse(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is longer than %d bytes", sizeErr.Limit))
	} else if err != nil {
		return in, newErrorResponse(http.StatusBadRequest, "invalid_json", "the body could not be read completely")
	}
	in, err = schema.Unmarshal(body)
	if parseErr, ok := errors.AsType[*outputparser.Error](err); ok {
		return in, newInvalidInputResponse(parseErr.Problems)
	} else if err != nil {
		return in, newErrorResponse(http.StatusBadRequest, "invalid_json", err.Error())
	}
	return in, nil
}

func newInvalidInputResponse(problems []outputparser.Problem) *errorResponse {
	resp := newErrorResponse(http.StatusBadRequest, "invalid_input", "the input is not valid")
	if len(problems) > maxProblemCount {
		resp.Message += fmt.Sprintf("; only the first %d problems are listed", maxProblemCount)
		problems = problems[:maxProblemCount]
	}
	for _, p := range problems {
		path := p.Path
		p.Path = "" // so that p.String omits the path
		resp.Problems = append(resp.Problems, problem{path, p.String()})
	}
	return resp
}

func acceptsEventStream(r *http.Request) bool {
	for mediaRange := range strings.SplitSeq(strings.Join(r.Header.Values("Accept"), ","), ",") {
		if mediaType, params, _ := mime.ParseMediaType(mediaRange); mediaType == eventStreamType {
			quality, err := strconv.ParseFloat(params["q"], 64)
			return err != nil || quality > 0
		}
	}
	return false
}

// marshalJSON encodes v. A panic in a MarshalJSON method, which a partial value can cause, becomes an error.
func marshalJSON(v any) (data []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("marshaling the output: panic: %v", p)
		}
	}()
	return gotype.MarshalJSON(v)
}

func setContentHeaders(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	setContentHeaders(w, "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // fails only if the client has disconnected
}
