// Package fakeapi provides loopback servers that emulate the hosted model APIs in
// tests. The servers reject the requests that the real APIs are documented to reject,
// respond from a script, support streaming, and record every request.
package fakeapi

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/catena/catena/llms"
)

// APIKey is the only API key that the servers accept.
const APIKey = "sk-loopback-0123456789"

// Usage is the token usage that the servers report for every response.
var Usage = llms.Usage{Input: 20, Cached: 4, Output: 12, Reasoning: 2}

// A Response is one scripted response.
type Response struct {
	// Text is the model's output. If the request requires a tool call, Text becomes
	// the call's arguments unless IgnoreTools is set.
	Text        string
	IgnoreTools bool
	Calls       []llms.ToolCall
	Finish      llms.FinishReason // empty for a normal finish

	// If Status is not 0, the server sends Status, Header and Body and ignores Text,
	// IgnoreTools, Calls and Finish.
	Status int
	Header http.Header
	Body   string

	// Hang blocks until the client disconnects, and Disconnect aborts the
	// connection. Both flags take effect after Body, or before a stream's last chunk.
	Hang, Disconnect bool
}

// NewTextResponse returns a successful Response with the given text.
func NewTextResponse(text string) Response { return Response{Text: text} }

// NewRawResponse returns a Response whose status and body are sent verbatim.
func NewRawResponse(status int, body string) Response { return Response{Status: status, Body: body} }

// A Request is an HTTP request that a Server received.
type Request struct {
	URL    *url.URL
	Header http.Header
	Body   string
}

// LookupJSON returns the raw JSON at path in the body, such as "messages.0.role", or ""
// if path does not exist.
func (r Request) LookupJSON(path string) string {
	value := json.RawMessage(r.Body)
	for segment := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		var list []json.RawMessage
		if i, err := strconv.Atoi(segment); err == nil && json.Unmarshal(value, &list) == nil && i < len(list) {
			value = list[i]
		} else {
			_ = json.Unmarshal(value, &members) // a non-object leaves members empty
			value = members[segment]
		}
	}
	return string(value)
}

// LookupText returns the JSON string at path in r.Body, or "" if path does not exist or is not a string.
func (r Request) LookupText(path string) string {
	var text string
	_ = json.Unmarshal([]byte(r.LookupJSON(path)), &text)
	return text
}

// A Server sends its responses in order, then repeats the last response. A rejected request
// does not advance the script.
type Server struct {
	URL string // base URL for llms.WithBaseURL

	// Disconnected receives a value each time a client disconnects from a response
	// with Hang set.
	Disconnected chan struct{}

	mu        sync.Mutex
	responses []Response
	requests  []Request
}

// A requestParser validates a request for one API, and returns an error response if
// the request is invalid, and otherwise an encoder for the scripted response.
type requestParser func(Request) (rejection *Response, encode func(Response) encodedResponse)

// An encodedResponse is a successful response in an API's wire format.
type encodedResponse struct {
	contentType string
	chunks      []string
	end         string // the body text after chunks; omitted on Hang or Disconnect
}

func startServer(t testing.TB, path string, parse requestParser, responses []Response) *Server {
	s := &Server{responses: responses, Disconnected: make(chan struct{}, 64)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		req := Request{URL: r.URL, Header: r.Header, Body: string(body)}
		rejection, encode := parse(req)
		response := s.selectResponse(req, rejection)
		wireResponse := encodedResponse{chunks: []string{response.Body}}
		if response.Status != 0 {
			maps.Copy(w.Header(), response.Header)
			w.WriteHeader(response.Status)
		} else {
			wireResponse = encode(response)
			w.Header().Set("Content-Type", wireResponse.contentType)
		}
		for _, chunk := range wireResponse.chunks {
			_, _ = io.WriteString(w, chunk)
			_ = http.NewResponseController(w).Flush()
		}
		if response.Disconnect {
			panic(http.ErrAbortHandler)
		}
		if response.Hang {
			select {
			case <-r.Context().Done():
				s.Disconnected <- struct{}{}
			case <-t.Context().Done():
			}
			return
		}
		_, _ = io.WriteString(w, wireResponse.end)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL + path
	return s
}

// selectResponse records req and returns rejection, or else the next scripted response.
func (s *Server) selectResponse(req Request, rejection *Response) Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	switch {
	case rejection != nil:
		return *rejection
	case len(s.responses) == 0:
		return NewRawResponse(http.StatusTeapot, "the test scripted no response")
	}
	response := s.responses[0]
	if len(s.responses) > 1 {
		s.responses = s.responses[1:]
	}
	return response
}

// Options returns the options that direct a model to s and disable retries,
// followed by extraOptions.
func (s *Server) Options(extraOptions ...llms.Option) []llms.Option {
	return append([]llms.Option{llms.WithBaseURL(s.URL), llms.WithAPIKey(APIKey), llms.WithRetries(0)}, extraOptions...)
}

// Requests returns all requests that s received, including rejected ones, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the latest request, or the zero Request if s received no request.
func (s *Server) LastRequest() Request {
	if requests := s.Requests(); len(requests) > 0 {
		return requests[len(requests)-1]
	}
	return Request{}
}

// withRequiredCall returns r with r.Text converted to the arguments of a call to the tool called name. It
// returns r unchanged if name is empty, or if r has Calls, sets IgnoreTools or is a refusal.
func (r Response) withRequiredCall(name string) Response {
	if name != "" && r.Calls == nil && !r.IgnoreTools && r.Finish != llms.FinishRefused {
		r.Calls, r.Text = []llms.ToolCall{{ID: "call_1", Name: name, Arguments: r.Text}}, ""
	}
	return r
}

type jsonObject = map[string]any

func mustMarshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // a test scripted tool arguments that are not valid JSON
	}
	return string(data)
}

func formatTypedEvent(eventType string, data jsonObject) string {
	data["type"] = eventType
	return "event: " + eventType + "\ndata: " + mustMarshal(data) + "\n\n"
}

// splitIntoChunks splits text into chunks of 5 runes, to simulate tokens.
func splitIntoChunks(text string) []string {
	var chunks []string
	for runes := range slices.Chunk([]rune(text), 5) {
		chunks = append(chunks, string(runes))
	}
	return chunks
}

func decodeStrictJSON(body string, v any) error {
	dec := json.NewDecoder(strings.NewReader(body))
	dec.DisallowUnknownFields()
	return dec.Decode(v)
}
