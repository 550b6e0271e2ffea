// Command langchaingo requests a typed value from a loopback server with langchaingo.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/llms/openai"
	"github.com/tmc/langchaingo/outputparser"
	"github.com/tmc/langchaingo/prompts"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	model, err := openai.New(buildOptions("http://127.0.0.1:"+os.Args[1]+"/v1", "fenced")...)
	if err != nil {
		log.Fatal(err)
	}
	parser, err := outputparser.NewDefined(capitalOutput{})
	if err != nil {
		log.Fatal(err)
	}
	template := prompts.NewPromptTemplate("What is the capital of {{.country}}?\n"+parser.GetFormatInstructions(), []string{"country"})
	response, err := chains.Run(context.Background(), chains.NewLLMChain(model, template), "Peru")
	if err != nil {
		log.Fatal(err)
	}
	output, err := parser.Parse(response)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(output.City)
}

func buildOptions(url, name string) []openai.Option {
	return []openai.Option{openai.WithBaseURL(url), openai.WithModel(name), openai.WithToken("none")}
}
