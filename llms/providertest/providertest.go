// Package providertest is the conformance suite for adapters of HTTP APIs.
//
// An [Adapter] describes how an API encodes a response, a stream and an error.
// [Run] serves complete, truncated, stalled and malformed responses from loopback
// servers, and checks that every call returns the expected value or an error that
// identifies the cause.
package providertest

import (
	"net/http"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/catena/catena/llms"
)

// An Adapter is a provider under test, and the wire format of its API. [Run] calls the
// function fields concurrently.
type Adapter struct {
	// New returns a model configured with opts, which include the server's URL and
	// an API key.
	New func(opts ...llms.Option) *llms.Model

	// Streams reports whether r is a streaming request.
	Streams func(r *http.Request, body []byte) bool

	// Whole returns the JSON body of a non-streaming response.
	Whole func(Reply) string

	// Stream returns the body of a streaming response, including its framing. events
	// contains all text and tool calls but no finish reason; end is the remainder of
	// the body.
	Stream func(Reply) (events []string, end string)

	// StreamType is the content type of a stream; by default, text/event-stream.
	StreamType string

	// Error returns the HTTP status and the JSON body for f. The body must contain message.
	Error func(f Fault, message string) (status int, body string)

	// Lingering lists functions, named as in a stack trace, whose goroutines the
	// adapter's SDK cannot stop. The leak check ignores them.
	Lingering []string
}

// A Reply is a model response, independent of any wire format.
type Reply struct {
	Text  []string        // one element for each streamed chunk
	Calls []llms.ToolCall // each call has an ID, and its Arguments is a JSON object
	Usage llms.Usage      // Input includes Cached, and Output includes Reasoning

	// Signature is a base64 value that accompanies Calls. If the API has a field for a signature
	// or encrypted reasoning, encode Signature in that field; the adapter must then include
	// Signature in the next request.
	Signature string

	// Finish is the finish reason, or "" for a stream that closes normally without a finish
	// reason.
	Finish llms.FinishReason

	// Error, if set, is the message of a server error that ends a stream.
	Error string

	// Empty selects a successful response with no choices or candidates.
	Empty bool
}

// A Fault is an API error that the suite injects instead of a response.
type Fault string

// The errors that [Adapter].Error must encode.
const (
	RateLimited   Fault = "rate limited" // transient; the suite adds Retry-After headers
	Quota         Fault = "quota"        // permanent; the account's quota is exhausted
	InvalidAPIKey Fault = "bad key"
	BadRequest    Fault = "bad request"
	ContextLength Fault = "context length"
	ServerError   Fault = "server error"
)

// Run checks the adapter a with unary and streaming calls, which takes about 1 s. Run then
// checks for leaked goroutines, so t must not run in parallel with other tests.
func Run(t *testing.T, a Adapter) {
	if a.New == nil || a.Streams == nil || a.Whole == nil || a.Stream == nil || a.Error == nil {
		t.Fatal("providertest: Adapter.New, Streams, Whole, Stream and Error must all be non-nil")
	}
	leakOptions := []goleak.Option{goleak.IgnoreCurrent()}
	for _, name := range a.Lingering {
		leakOptions = append(leakOptions, goleak.IgnoreAnyFunction(name))
	}
	// The checks are I/O-bound, so they run concurrently regardless of the -parallel flag.
	var wg sync.WaitGroup
	for _, c := range checks {
		for mode, isStreaming := range map[string]bool{"unary": false, "streaming": true} {
			if isStreaming || !c.streamOnly {
				wg.Go(func() {
					t.Run(c.name+"/"+mode, func(t *testing.T) { c.run(&checkRun{t, a, isStreaming}) })
				})
			}
		}
	}
	wg.Wait()
	if err := goleak.Find(leakOptions...); err != nil {
		t.Errorf("providertest: %v", err)
	}
}

var checks = []struct {
	name       string
	run        func(*checkRun)
	streamOnly bool
}{
	{name: "text and usage", run: checkText},
	{name: "tool calls", run: checkToolCalls},
	{name: "token limit", run: checkTokenLimit},
	{name: "refusal", run: checkRefusal},
	{name: "no choices", run: checkEmptyResponse},
	{name: "200 with HTML", run: checkHTMLBody},
	{name: "200 with an error body", run: checkErrorBody},

	{name: "429 then success", run: checkRateLimit},
	{name: "500 then success", run: checkServerError},
	{name: "exhausted quota", run: newPermanentErrorCheck(Quota, llms.ErrQuota)},
	{name: "invalid API key", run: newPermanentErrorCheck(InvalidAPIKey, llms.ErrAuth)},
	{name: "bad request", run: newPermanentErrorCheck(BadRequest, nil)},
	{name: "context too long", run: newPermanentErrorCheck(ContextLength, llms.ErrContextLength)},
	{name: "no retries in the adapter", run: checkNoAdapterRetries},

	{name: "connection reset", run: checkConnectionReset},
	{name: "truncation at any offset", run: checkTruncation},
	{name: "no finish reason", run: checkMissingFinishReason, streamOnly: true},
	{name: "error event", run: checkErrorEvent, streamOnly: true},
	{name: "keep-alives", run: checkKeepAlives, streamOnly: true},
	{name: "idle timeout", run: checkIdleTimeout},
	{name: "cancellation at any stage", run: checkCancellation},
	{name: "sink error", run: checkSinkError, streamOnly: true},

	{name: "API key redaction", run: checkAPIKeyRedaction},
	{name: "redirect", run: checkRedirect},
	{name: "HTTP client", run: checkHTTPClient},
}
