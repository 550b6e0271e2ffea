package prompt_test

import (
	"fmt"
	"testing/fstest"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt"
)

func ExampleMust() {
	type Order struct {
		Dish  string
		Avoid []string
	}
	recipe := prompt.Must[Order](`Cook {dish} without {avoid}. Reply like {"steps": {"1": "..."}}`)
	fmt.Println(recipe.Format(Order{Dish: "pesto", Avoid: []string{"nuts", "milk"}}))
	// Output: Cook pesto without ["nuts","milk"]. Reply like {"steps": {"1": "..."}} <nil>
}

func ExampleNew() {
	type Order struct{ Dish string }
	_, err := prompt.New[Order]("What is the recipe for {dsh}?")
	fmt.Println(err)
	// Output: prompt: 1:24: {dsh}: prompt_test.Order has no field "dsh"; did you mean "Dish"?
}

func ExampleMustChat() {
	type Turn struct {
		Past     []llms.Message
		Question string
		Photo    llms.File
	}
	chat := prompt.MustChat[Turn](
		prompt.System("You are a {tone} chef."),
		prompt.History("past"),
		prompt.User("{question} {photo}"),
		prompt.Partial("tone", "patient"),
	)
	text, _ := chat.Format(Turn{
		Past:     []llms.Message{llms.User("Hello."), llms.Assistant("What are we cooking?")},
		Question: "Is this done?",
		Photo:    llms.File{MIMEType: "image/jpeg", URL: "https://example.com/pie.jpg"},
	})
	fmt.Println(text)
	// Output:
	// system: You are a patient chef.
	// user: Hello.
	// assistant: What are we cooking?
	// user: Is this done? [image/jpeg]
}

func ExampleExample() {
	type Recipe struct {
		Steps []string `json:"steps"`
	}
	recipe := prompt.Must[string]("How do I make {dish}?",
		prompt.Example("tea", Recipe{Steps: []string{"Boil water.", "Steep."}}))
	text, _ := recipe.Format("toast")
	fmt.Println(text)
	// Output:
	// user: How do I make tea?
	// assistant: {"steps":["Boil water.","Steep."]}
	// user: How do I make toast?
}

func ExampleMustGo() {
	type Pantry struct {
		Items []string
		Vegan bool
	}
	suggestionTemplate := prompt.MustGo[Pantry](`Suggest a{{if .Vegan}} vegan{{end}} dish from:
{{- range .Items}}
- {{.}}
{{- end}}`)
	text, _ := suggestionTemplate.Format(Pantry{Items: []string{"rice", "beans"}, Vegan: true})
	fmt.Println(text)
	// Output:
	// Suggest a vegan dish from:
	// - rice
	// - beans
}

func ExampleLoad() {
	files := fstest.MapFS{"recipe.txt": {Data: []byte("[system]\nYou are a chef.\n\n[user]\nHow do I make {dish}?\n")}}
	recipe, err := prompt.Load[string](files, "recipe.txt")
	if err != nil {
		panic(err)
	}
	text, _ := recipe.Format("toast")
	fmt.Println(text)
	// Output:
	// system: You are a chef.
	// user: How do I make toast?
}
