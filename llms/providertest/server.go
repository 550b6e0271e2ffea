package providertest

import (
	"cmp"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// disconnectTimeout is the maximum time that waitForDisconnect waits for the client to close a request.
const disconnectTimeout = 20 * time.Second

// A responder handles one request.
type responder func(*httpExchange)

// A server records requests. Request i uses responder i, or the last responder if i >= responderCount.
type server struct {
	url            string
	responderCount int

	mu       sync.Mutex
	requests []recordedRequest
}

type recordedRequest struct {
	url    string
	header http.Header
	body   string
}

func (t *checkRun) startServer(responders ...responder) *server {
	s := &server{responderCount: len(responders)}
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		respond := responders[min(len(s.requests), len(responders)-1)]
		s.requests = append(s.requests, recordedRequest{r.URL.String(), r.Header, string(body)})
		s.mu.Unlock()
		respond(&httpExchange{run: t, w: w, r: r, isStreaming: t.adapter.Streams(r, body)})
	}))
	t.Cleanup(httpServer.Close)
	s.url = httpServer.URL
	return s
}

func (s *server) getRequests() []recordedRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// An httpExchange is one HTTP request and its response writer. isStreaming comes from the
// request and not from run.isStreaming, because an adapter may stream for a unary call.
type httpExchange struct {
	run         *checkRun
	w           http.ResponseWriter
	r           *http.Request
	isStreaming bool
}

// formatResponse sets the Content-Type header and returns r in the adapter's wire format.
func (x *httpExchange) formatResponse(r Reply) (events []string, end string) {
	if x.isStreaming {
		x.w.Header().Set("Content-Type", cmp.Or(x.run.adapter.StreamType, "text/event-stream"))
		return x.run.adapter.Stream(r)
	}
	x.w.Header().Set("Content-Type", "application/json")
	body := x.run.adapter.Whole(r)
	return []string{body[:len(body)/2]}, body[len(body)/2:]
}

func (x *httpExchange) writeChunks(chunks ...string) {
	for _, chunk := range chunks {
		_, _ = io.WriteString(x.w, chunk) // the client may have disconnected
		_ = http.NewResponseController(x.w).Flush()
	}
}

// waitForDisconnect blocks until the client closes the request, and fails the test
// after disconnectTimeout.
func (x *httpExchange) waitForDisconnect() {
	select {
	case <-x.r.Context().Done():
	case <-time.After(disconnectTimeout):
		x.run.Errorf("the client did not close its request within %v", disconnectTimeout)
	}
}

func (x *httpExchange) resetConnection() {
	conn, _, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		x.run.Errorf("resetting the connection: %v", err)
		return
	}
	if tcpConn, ok := conn.(*net.TCPConn); ok {
		_ = tcpConn.SetLinger(0)
	}
	conn.Close()
}

func respondWith(r Reply) responder {
	return func(x *httpExchange) {
		events, end := x.formatResponse(r)
		x.writeChunks(append(events, end)...)
	}
}

func respondWithBody(status int, header http.Header, body string) responder {
	return func(x *httpExchange) {
		x.w.Header().Set("Content-Type", "application/json")
		maps.Copy(x.w.Header(), header)
		x.w.WriteHeader(status)
		x.writeChunks(body)
	}
}

func respondWithError(f Fault, message string, header http.Header) responder {
	return func(x *httpExchange) {
		status, body := x.run.adapter.Error(f, message)
		respondWithBody(status, header, body)(x)
	}
}
