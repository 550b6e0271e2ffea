package llamatest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
)

// Prompts that inject a failure into the fake server.
const (
	Crash = "crash" // the process exits in the middle of the response
	Hang  = "hang"  // the response stalls until the client disconnects
)

// ServeIfLlamaServer runs a fake llama-server if the test binary was started with
// llama-server's flags, and otherwise returns. The fake responds to each
// completion request with the request's body. Call ServeIfLlamaServer from TestMain.
func ServeIfLlamaServer() {
	if !slices.Contains(os.Args, "--no-ui") {
		return
	}
	getFlag := func(name string) string { return os.Args[slices.Index(os.Args, name)+1] }
	network, address := "unix", getFlag("--host")
	if slices.Contains(os.Args, "--port") {
		network, address = "tcp", net.JoinHostPort(address, getFlag("--port"))
	}
	var wasPolled atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if !wasPolled.Swap(true) || slices.Contains(os.Args, "--never-load") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("/props", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"total_slots": %s, "model_path": %q}`, getFlag("--parallel"), getFlag("-m"))
	})
	mux.HandleFunc("/v1/chat/completions", echoRequest)
	listener, err := net.Listen(network, address)
	if err == nil {
		err = http.Serve(listener, mux)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	content, _ := json.Marshal(string(body))
	hasMessage := func(text string) bool { return strings.Contains(string(body), `"content":"`+text+`"`) }
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {\"content\": %s}}]}\n\n", content)
	_ = http.NewResponseController(w).Flush()
	switch {
	case hasMessage(Crash):
		fmt.Fprintln(os.Stderr, "GGML_ASSERT(fake) failed")
		os.Exit(134)
	case hasMessage(Hang):
		<-r.Context().Done()
	default:
		fmt.Fprint(w, "data: {\"choices\": [{\"delta\": {}, \"finish_reason\": \"stop\"}]}\n\ndata: [DONE]\n\n")
	}
}
