// Recipe requests a recipe from a model as a Go value: once with a required function
// call, and once with format instructions.
//
//	go run ./examples/recipe -dish "pad thai" -model openai:gpt-6-luna
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// An Order is the input of the prompt.
type Order struct{ Dish string }

// A Recipe is the model's output.
type Recipe struct {
	Dish        string   `json:"dish"` // generated first, so that a small model conditions the later fields on the dish name
	Ingredients []string `json:"ingredients" jsonschema:"minItems=1"`
	Steps       []string `json:"steps" jsonschema:"minItems=1"`
}

// recipePrompt has two few-shot examples, because a small model copies a single example verbatim.
var recipePrompt = prompt.MustChat[Order](
	prompt.Example(Order{Dish: "lemonade"}, Recipe{
		Dish:        "lemonade",
		Ingredients: []string{"4 lemons", "100 g sugar", "1 litre water", "a handful of ice"},
		Steps:       []string{"Squeeze the lemons.", "Stir in the sugar and water.", "Serve over ice."},
	}),
	prompt.Example(Order{Dish: "popcorn"}, Recipe{
		Dish:        "popcorn",
		Ingredients: []string{"1/2 cup corn kernels", "2 tbsp oil", "1 tbsp butter", "1 tsp salt"},
		Steps:       []string{"Heat the oil in a large pot.", "Add the kernels, cover, and shake until the popping stops.", "Toss with the butter and salt."},
	}),
	prompt.User("What is the recipe for {dish}?\n\n{format_instructions}"),
)

var recipeSchema = outputparser.For[Recipe]()

// methods maps each -method flag value to its title and output parser.
var methods = []struct {
	flag, title string
	parser      outputparser.OutputParser[Recipe]
}{
	{"function", "function call", outputparser.FunctionCall(recipeSchema)},
	{"instructions", "format instructions", outputparser.Structured(recipeSchema)},
}

func main() {
	model := flag.String("model", "local", models.SpecFormats)
	method := flag.String("method", "both", "function, instructions or both")
	dish := flag.String("dish", "fish and chips", "the dish to request a recipe for")
	tutorial.ParseFlags("")
	if err := run(context.Background(), tutorial.StripControlCharacters(os.Stdout), *model, *method, *dish); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, spec, method, dish string) error {
	if method != "function" && method != "instructions" && method != "both" {
		return fmt.Errorf("unknown method %q, expected function, instructions or both", method)
	}
	model, err := models.New(ctx, spec)
	if err != nil {
		return err
	}
	defer model.Close()

	for _, m := range methods {
		if method != m.flag && method != "both" {
			continue
		}
		// A small model often repeats the invalid output in a retry prompt, so chain.Retry restarts from recipePrompt.
		recipeChain := chain.Retry(chain.New(recipePrompt, model.With(models.SmallModelSampling), m.parser), 3)
		recipe, err := recipeChain.Invoke(ctx, Order{Dish: dish})
		if err != nil {
			return fmt.Errorf("by %s: %w", m.title, err)
		}

		fmt.Fprintf(out, "\n== %s, by %s ==\n\nIngredients\n", dish, m.title)
		for _, ingredient := range recipe.Ingredients {
			fmt.Fprintf(out, "  - %s\n", ingredient)
		}
		fmt.Fprintln(out, "\nSteps")
		for i, step := range recipe.Steps {
			fmt.Fprintf(out, "  %d. %s\n", i+1, step)
		}
	}
	return nil
}
