package llms_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

func ExampleModel_Invoke() {
	model := llmtest.Reply("Cod.") // a scripted replacement for openai.New("gpt-6-luna")
	resp, err := model.Invoke(context.Background(), llms.Prompt("Name a fish."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resp.Text())
	// Output: Cod.
}

func ExampleToolNamed() {
	req := llms.Prompt("Is it raining in Oslo?")
	req.Tools = []llms.Tool{{Name: "weather", Parameters: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}}}`)}}
	req.ToolChoice = llms.ToolNamed("weather")

	resp, err := llmtest.Reply(`{"city":"Oslo"}`).Invoke(context.Background(), req)
	if err != nil {
		log.Fatal(err)
	}
	for _, call := range resp.ToolCalls() {
		fmt.Println(call.Name, call.Arguments)
	}
	// Output: weather {"city":"Oslo"}
}

func ExampleContextWith() {
	model := llmtest.Reply("Cod.")
	ctx := llms.ContextWith(context.Background(),
		llms.WithMaxTokens(100),
		llms.ForProvider("openai", llms.WithAPIKey("a tenant's key")), // the key is not sent to other providers
	)
	if _, err := model.Invoke(ctx, llms.Prompt("Name a fish.")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Requests()[0].Settings.MaxTokens)
	// Output: 100
}

func ExampleReplyError() {
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return &llms.Response{Message: llms.Assistant("Cod, haddock, hal"), Finish: llms.FinishLength}, nil
	})
	_, err := model.Invoke(context.Background(), llms.Prompt("Name every fish."))
	if responseErr, ok := errors.AsType[*llms.ReplyError](err); ok {
		fmt.Println(errors.Is(err, llms.ErrTruncated), responseErr.Text)
	}
	// Output: true Cod, haddock, hal
}

type uppercaseProvider struct{}

func (uppercaseProvider) Generate(_ context.Context, req *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	return &llms.Response{Message: llms.Assistant(strings.ToUpper(req.String())), Finish: llms.FinishStop}, nil
}

func ExampleNewModel() {
	resp, err := llms.NewModel("uppercase", uppercaseProvider{}).Invoke(context.Background(), llms.Prompt("hello"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resp.Model, resp.Text())
	// Output: uppercase HELLO
}
