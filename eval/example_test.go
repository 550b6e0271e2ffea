package eval_test

import (
	"context"
	"fmt"
	"log"

	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

func ExampleRun() {
	type Person struct {
		Name string `json:"name"`
		Age  int    `json:"age"`
	}
	cases := []eval.Case[string, Person]{
		{In: "Ada is 36.", Want: Person{"Ada", 36}},
		{In: "Ada turned 37.", Want: Person{"Ada", 37}},
	}
	model := llmtest.Reply(`{"name": "Ada", "age": 36,}`)
	variants := eval.Methods(prompt.Must[string]("Who is this about? {text}"), outputparser.For[Person](), model)

	report, err := eval.Run(context.Background(), cases, variants, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range report.Variants {
		fmt.Println(s.Name, s.ValidUnrepaired.Value, s.AfterRepair.Value, s.Score.Value)
	}
	fmt.Printf("winner: %q\n", report.Winner)
	// Output:
	// instructions 0 1 0.75
	// function 0 1 0.75
	// native 0 1 0.75
	// auto 0 1 0.75
	// winner: ""
}
