// Functioncall gets a recipe through a function call, using the low-level API.
// chain.New with outputparser.FunctionCall is the high-level equivalent of step 4.
//
//	go run ./examples/functioncall -model openai:gpt-6-luna
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
)

// A Recipe holds the arguments of the return_recipe function.
type Recipe struct {
	Ingredients []string `json:"ingredients" jsonschema_description:"The ingredients, with amounts."`
	Steps       []string `json:"steps" jsonschema_description:"The steps, in order."`
}

var parser = outputparser.FunctionCall(outputparser.For[Recipe]().Named("return_recipe", "Return the recipe that was asked for."))

func main() {
	model := flag.String("model", models.SelectOpenAISpec(), models.SpecFormats)
	dish := flag.String("dish", "fish and chips", "the dish to request a recipe for")
	tutorial.ParseFlags("")
	if err := run(context.Background(), tutorial.StripControlCharacters(os.Stdout), *model, *dish); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, spec, dish string) error {
	model, err := models.New(ctx, spec)
	if err != nil {
		return err
	}
	defer model.Close()

	tools := []llms.Tool{parser.Tool()}
	for i, step := range []struct {
		title  string
		tools  []llms.Tool
		choice llms.ToolChoice
	}{
		{"A plain call: text that a program would find hard to parse", nil, llms.ToolChoice{}},
		{"Tool choice auto: the model decides whether to call return_recipe", tools, llms.ToolChoice{Mode: llms.ToolAuto}},
		{"Tool choice none: it must answer in text", tools, llms.ToolChoice{Mode: llms.ToolNone}},
		{"Tool choice return_recipe: it must call the function", tools, llms.ToolNamed("return_recipe")},
	} {
		fmt.Fprintf(out, "\n== %d. %s ==\n\n", i+1, step.title)
		req := llms.Prompt("What is the recipe for " + dish + "? Give the ingredients and the steps.")
		req.Tools, req.ToolChoice = step.tools, step.choice

		if err := invokeAndPrint(ctx, out, model.With(models.SmallModelSampling), req); models.IsRecoverableError(err) {
			fmt.Fprintln(out, "The model cannot do this step:", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func invokeAndPrint(ctx context.Context, out io.Writer, model llms.LLM, req *llms.Request) error {
	resp, err := model.Invoke(ctx, req)
	if err != nil {
		return err
	}
	calls := resp.ToolCalls()
	if len(calls) == 0 {
		fmt.Fprintf(out, "The model answered in text:\n%s\n", resp.Text())
		return nil
	}
	fmt.Fprintf(out, "The model called %s with:\n%s\n", calls[0].Name, calls[0].Arguments)

	recipe, err := parser.Parse(resp)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\nIngredients")
	for _, ingredient := range recipe.Ingredients {
		fmt.Fprintf(out, "  - %s\n", ingredient)
	}
	fmt.Fprintln(out, "\nSteps")
	for _, step := range recipe.Steps {
		fmt.Fprintf(out, "  - %s\n", step)
	}
	return nil
}
