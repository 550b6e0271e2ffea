// Web serves a page that renders a story incrementally from a streamed model response.
//
//	go run ./examples/web -port 8080
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/chainhttp"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// A StoryRequest is the POST body. chainhttp.Handler validates the body against the jsonschema tags.
type StoryRequest struct {
	Subject string `json:"subject" jsonschema:"minLength=1,maxLength=200"`
}

// A Story is streamed to the page as partial values.
type Story struct {
	Title      string   `json:"title"`
	Paragraphs []string `json:"paragraphs" jsonschema:"minItems=1"`
}

//go:embed index.html app.js style.css
var staticFiles embed.FS

func newHandler(model llms.LLM) http.Handler {
	storyChain := chain.New(
		prompt.Must[StoryRequest]("Tell a story in three short paragraphs about {subject}."),
		model,
		outputparser.Auto(outputparser.For[Story]()),
	)

	// Matching the Host header prevents DNS rebinding.
	mux := http.NewServeMux()
	for _, host := range []string{"127.0.0.1", "localhost"} {
		mux.Handle("POST "+host+"/stories", chainhttp.Handler(storyChain))
		mux.Handle("GET "+host+"/", http.FileServerFS(staticFiles))
	}
	return mux
}

func main() {
	port := flag.Int("port", 8080, "the port to listen on; 0 selects an unused port")
	tutorial.Main("", func(_ context.Context, model *llms.Model, out io.Writer) error {
		// Listen on loopback only, because every request is billed to your API key.
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Open http://%s\n", listener.Addr())
		server := &http.Server{Handler: newHandler(model.With(models.SmallModelSampling)), ReadTimeout: time.Minute}
		return server.Serve(listener)
	})
}
