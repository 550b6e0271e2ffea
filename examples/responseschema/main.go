// Responseschema gets a recipe through format instructions, using the low-level
// API: one prompt is sent to two models, and one parser parses both responses.
// chain.New with outputparser.Structured is the high-level equivalent.
//
//	go run ./examples/responseschema -first openai:gpt-6-luna -second palm:gemini-3.8-flash
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// parser expects string values for "ingredients" and "steps". If a value is a list, parser joins its items.
var parser = outputparser.Structured(outputparser.FromResponseSchemas(
	outputparser.ResponseSchema{Name: "ingredients", Description: "The ingredients, with amounts."},
	outputparser.ResponseSchema{Name: "steps", Description: "The steps, in order."},
))

var recipePrompt = prompt.Must[map[string]string]("What is the recipe for {dish}?\n\n{format_instructions}")

func main() {
	firstSpec := flag.String("first", models.SelectOpenAISpec(), models.SpecFormats)
	secondSpec := flag.String("second", models.SelectGoogleSpec(), models.SpecFormats)
	dish := flag.String("dish", "fish and chips", "the dish to request a recipe for")
	tutorial.ParseFlags("")
	if err := run(context.Background(), tutorial.StripControlCharacters(os.Stdout), *dish, *firstSpec, *secondSpec); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dish string, specs ...string) error {
	instructions := parser.FormatInstructions()
	fmt.Fprintf(out, "== The format instructions ==\n\n%s\n", instructions)

	req, err := recipePrompt.Invoke(ctx, map[string]string{"dish": dish, "format_instructions": instructions})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n== The prompt ==\n\n%v\n", req)

	var joinedErr error
	for _, spec := range specs {
		fmt.Fprintf(out, "\n== The response of %s ==\n\n", spec)
		if err := invokeAndPrint(ctx, out, spec, req); models.IsRecoverableError(err) {
			fmt.Fprintln(out, "The model cannot do this step:", err)
		} else {
			joinedErr = errors.Join(joinedErr, err) // continue with the remaining specs
		}
	}
	return joinedErr
}

func invokeAndPrint(ctx context.Context, out io.Writer, spec string, req *llms.Request) error {
	model, err := models.New(ctx, spec)
	if err != nil {
		return err
	}
	defer model.Close()

	resp, err := model.With(models.SmallModelSampling).Invoke(ctx, req)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n\n", resp.Text())

	recipe, err := parser.ParseText(resp.Text())
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Ingredients\n%s\n\nSteps\n%s\n", recipe["ingredients"], recipe["steps"])
	return nil
}
