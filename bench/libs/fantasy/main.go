// Command fantasy requests a typed value from a loopback server with Fantasy.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"charm.land/fantasy"
	"charm.land/fantasy/object"
	"charm.land/fantasy/providers/openai"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	model, err := newModel("http://127.0.0.1:"+os.Args[1]+"/v1", "json")
	if err != nil {
		log.Fatal(err)
	}
	result, err := object.Generate[capitalOutput](context.Background(), model, fantasy.ObjectCall{
		Prompt: fantasy.Prompt{fantasy.NewUserMessage("What is the capital of Peru?")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Object.City)
}

func newModel(url, name string, opts ...openai.Option) (fantasy.LanguageModel, error) {
	provider, err := openai.New(append(opts, openai.WithBaseURL(url), openai.WithAPIKey("none"))...)
	if err != nil {
		return nil, err
	}
	return provider.LanguageModel(context.Background(), name)
}
