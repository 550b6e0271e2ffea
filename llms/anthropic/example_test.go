package anthropic_test

import (
	"fmt"

	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/outputparser"
)

// Explain reports the output method and schema dialect for a parser, without network I/O or an API key.
func ExampleNew_explain() {
	type Menu struct {
		Dishes []string           `json:"dishes" jsonschema:"minItems=1,maxItems=5"`
		Prices map[string]float64 `json:"prices"`
	}
	plan, err := anthropic.New("claude-sonnet-5-5").Explain(outputparser.Auto(outputparser.For[Menu]()))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(plan)
	// Output:
	// function in json_schema, unforced
	// passed over: the native method: the anthropic dialect cannot express a map, at /prices
	// passed over: the function method: the anthropic dialect cannot express a map, at /prices
	// not enforced: /dishes: at most 5 items
}
