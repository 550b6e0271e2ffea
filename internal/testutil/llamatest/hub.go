package llamatest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A Hub is a fake Hugging Face Hub.
type Hub struct {
	*httptest.Server
	Downloads     atomic.Int64 // number of GET requests for the model file
	DenyDownloads atomic.Bool  // if true, the hub lists the model but responds to file requests with HTTP 403
}

// NewHub starts a hub that serves the file at path as the model called name (owner/repo:quant), and
// returns HTTP 404 for other models. NewHub sets the environment so that llama-server uses this hub
// and an empty cache.
func NewHub(t testing.TB, name, path string) *Hub {
	repo, quant, _ := strings.Cut(name, ":")
	commit, file := strings.Repeat("c", 40), "model-"+quant+".gguf"
	h, mux := new(Hub), http.NewServeMux()
	mux.HandleFunc("/api/models/"+repo+"/refs", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"branches": [{"name": "main", "targetCommit": %q}]}`, commit)
	})
	mux.HandleFunc("/api/models/"+repo+"/tree/"+commit, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"type": "file", "path": %q, "lfs": {"oid": %q}}]`, file, strings.Repeat("d", 64))
	})
	mux.HandleFunc("/"+repo+"/resolve/"+commit+"/"+file, func(w http.ResponseWriter, r *http.Request) {
		if h.DenyDownloads.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if r.Method == http.MethodGet {
			h.Downloads.Add(1)
		}
		http.ServeFile(w, r, path)
	})
	h.Server = httptest.NewServer(mux)
	t.Cleanup(h.Close)
	t.Setenv("MODEL_ENDPOINT", h.URL)
	t.Setenv("HF_TOKEN", "")
	t.Setenv("LLAMA_OFFLINE", "0")
	t.Setenv("LLAMA_CACHE", t.TempDir())
	return h
}
