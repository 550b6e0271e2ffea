// Command goopenai requests a typed value from a loopback server with go-openai alone.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/sashabaranov/go-openai"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	client := openai.NewClientWithConfig(newConfig("http://127.0.0.1:" + os.Args[1] + "/v1"))
	resp, err := client.CreateChatCompletion(context.Background(), newRequest("json", "What is the capital of Peru? Give JSON with the key city."))
	if err != nil {
		log.Fatal(err)
	}
	var output capitalOutput
	if err := json.Unmarshal([]byte(resp.Choices[0].Message.Content), &output); err != nil {
		log.Fatal(err)
	}
	fmt.Println(output.City)
}

func newConfig(url string) openai.ClientConfig {
	c := openai.DefaultConfig("none")
	c.BaseURL = url
	return c
}

func newRequest(model, text string) openai.ChatCompletionRequest {
	return openai.ChatCompletionRequest{Model: model, Messages: []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleUser, Content: text}}}
}
