package trace_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

func ExampleNewMeter() {
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return &llms.Response{Message: llms.Assistant("In short."), Usage: llms.Usage{Input: 1200, Output: 80}}, nil
	})
	summaryChain := chain.New(prompt.Must[string]("Summarize: {text}"), model, outputparser.Text(), chain.Name("summarize"))

	meter := trace.NewMeter(trace.Prices{"scripted": {Input: 0.25, Output: 2}})
	_, _ = chain.Map(summaryChain).Invoke(trace.With(context.Background(), meter), []string{"a", "b", "c"})
	fmt.Println(meter.Report())
	// Output:
	// total                 3 calls  3600 in, 240 out  cost 0.00138
	// model scripted        3 calls  3600 in, 240 out  cost 0.00138
	// step [*] > summarize  3 calls  3600 in, 240 out  cost 0.00138
}

func ExampleMaxCalls() {
	numberChain := chain.New(prompt.Must[string]("What is {x}?"), llmtest.Reply("Hard to say."), outputparser.For[int]())

	budget := trace.NewMeter(nil, trace.MaxCalls(2))
	_, err := numberChain.Invoke(trace.With(context.Background(), budget), "6 times 7")
	fmt.Println(errors.Is(err, trace.ErrBudget), budget.Report().Total.Calls)
	// Output: true 2
}

func ExampleTree() {
	model := llmtest.Reply("Let me think.", `["cod", "hake",]`)
	fishChain := chain.New(prompt.Must[string]("List {x}."), model, outputparser.Structured(outputparser.For[[]string]()), chain.Name("fish"))

	tree := trace.NewTree()
	_, _ = fishChain.Invoke(trace.With(context.Background(), tree), "two fish")
	step := tree.Root().Children[0] // fmt.Println(tree) would print the entire tree
	fmt.Println(step.Name, step.Attempts, step.Repairs)
	// Output: fish 2 [trailing_comma]
}

func ExampleLog() {
	removeTimeAttrs := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "time" || a.Key == "duration" {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: removeTimeAttrs}))

	greetingChain := chain.New(prompt.Must[string]("Greet {name}."), llmtest.Reply("Hello!"), outputparser.Text(), chain.Name("greet"))
	_, _ = greetingChain.Invoke(trace.With(context.Background(), trace.Log(logger)), "the cook")
	// Output:
	// level=INFO msg="model done" name=scripted step=greet attempt=1 provider=llmtest model=scripted finish=stop
	// level=INFO msg="step done" name=greet step=greet attempts=1
}
