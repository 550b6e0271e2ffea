// Command eino requests a typed value from a loopback server with Eino.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/prompt"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	ctx := context.Background()
	model, err := openai.NewChatModel(ctx, newConfig("http://127.0.0.1:"+os.Args[1]+"/v1", "json"))
	if err != nil {
		log.Fatal(err)
	}
	capital, err := compose.NewChain[map[string]any, capitalOutput]().
		AppendChatTemplate(prompt.FromMessages(schema.FString, schema.UserMessage("What is the capital of {country}? Give JSON with the key city."))).
		AppendChatModel(model).
		AppendLambda(compose.MessageParser(schema.NewMessageJSONParser[capitalOutput](nil))).
		Compile(ctx)
	if err != nil {
		log.Fatal(err)
	}
	output, err := capital.Invoke(ctx, map[string]any{"country": "Peru"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(output.City)
}

func newConfig(url, name string) *openai.ChatModelConfig {
	return &openai.ChatModelConfig{BaseURL: url, Model: name, APIKey: "none"}
}
