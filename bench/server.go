package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/catena/catena/bench/internal/work"
)

// expectedCity is the output that each library's program must print.
const expectedCity = "Lima"

const (
	envelopeFields = `{"id":"chatcmpl-7Qx2bench","created":1800000000,"model":"bench","system_fingerprint":"fp_0a1b2c",`
	usage          = `"usage":{"prompt_tokens":20,"completion_tokens":250,"total_tokens":270}}`
)

var (
	completions = map[string]string{
		work.FastModel: formatCompletion(work.GenerateText(work.ResponseBytes)),
		work.SlowModel: formatCompletion(work.GenerateText(work.ResponseBytes)),
		"json":         formatCompletion(`{"city": "` + expectedCity + `"}`),
		"fenced":       formatCompletion("```json\n" + `{"city": "` + expectedCity + `"}` + "\n```"),
	}
	events = formatStreamEvents(work.GenerateText(work.StreamBytes))
)

// A server implements OpenAI's chat completions API on loopback, and counts connections.
type server struct {
	*httptest.Server
	connectionCount atomic.Int64
}

func startServer() *server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", serveCompletion)
	s := &server{Server: httptest.NewUnstartedServer(mux)}
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connectionCount.Add(1)
		}
	}
	s.Start()
	return s
}

func (s *server) port() string { return strconv.Itoa(s.Listener.Addr().(*net.TCPAddr).Port) }

func serveCompletion(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Model  string
		Stream bool
	}
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if req.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
		}
		return
	}
	if req.Model == work.SlowModel {
		time.Sleep(5 * time.Millisecond)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, completions[req.Model])
}

func formatCompletion(text string) string {
	return fmt.Sprintf(envelopeFields+`"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}],`+usage, quoteJSON(text))
}

func formatStreamEvents(text string) []string {
	const start = "data: " + envelopeFields + `"object":"chat.completion.chunk","choices":[`
	formatEvent := func(delta, finishReason string) string {
		return start + `{"index":0,"delta":{` + delta + `},"finish_reason":` + finishReason + "}]}\n\n"
	}
	stream := []string{formatEvent(`"role":"assistant","content":""`, "null")}
	for _, chunk := range work.SplitChunks(text) {
		stream = append(stream, formatEvent(`"content":`+quoteJSON(chunk), "null"))
	}
	return append(stream, formatEvent("", `"stop"`), start+"],"+usage+"\n\n", "data: [DONE]\n\n")
}

func quoteJSON(text string) string { return string(work.Must(json.Marshal(text))) }
