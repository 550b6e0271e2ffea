// Command catena requests a typed value from a loopback server with Catena.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	capital := chain.New(
		prompt.Must[string]("What is the capital of {country}?"),
		newModel("http://127.0.0.1:"+os.Args[1]+"/v1", "json"),
		outputparser.Auto(outputparser.For[capitalOutput]()),
	)
	output, err := capital.Invoke(context.Background(), "Peru")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(output.City)
}

func newModel(url, name string) *llms.Model {
	return openai.New(name, llms.WithBaseURL(url), llms.WithAPIKey("none"))
}
