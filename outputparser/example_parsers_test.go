package outputparser_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

func ExampleList() {
	model := llmtest.Reply("You will need:\n1. 1,000 g of potatoes\n2. Salt, to taste")
	ingredientsChain := chain.New(prompt.Must[string]("What goes into {dish}?"), model, outputparser.List())
	items, err := ingredientsChain.Invoke(context.Background(), "chips")
	fmt.Printf("%q %v\n", items, err)
	// Output: ["1,000 g of potatoes" "Salt, to taste"] <nil>
}

func ExampleListOf() {
	fmt.Println(outputparser.ListOf(outputparser.For[[]int]()).ParseText("2, 3, 5, and 7"))
	// Output: [2 3 5 7] <nil>
}

func ExampleEnum() {
	model := llmtest.Reply("Not approved", "Rejected.") // the first response is invalid and causes a retry
	reviewChain := chain.New(prompt.Must[string]("Review: {text}"), model, outputparser.Enum("approved", "rejected"))
	fmt.Println(reviewChain.Invoke(context.Background(), "Buy now!!!"))
	// Output: rejected <nil>
}

func ExampleBoolean() {
	fmt.Println(outputparser.Structured(outputparser.Boolean()).ParseText("**Yes.**"))
	// Output: true <nil>
}

func ExampleNumber() {
	countChain := chain.New(prompt.Must[string]("How many legs has {animal}?"), llmtest.Reply("8"), outputparser.Number[int]())
	fmt.Println(countChain.Invoke(context.Background(), "a spider"))
	// Output: 8 <nil>
}

func ExampleDate() {
	date, _, _ := outputparser.Date().Decode("March 4th, 2027")
	fmt.Println(date.Format(time.DateOnly))
	_, _, err := outputparser.Date().Decode("03/04/2027")
	fmt.Println(errors.Is(err, outputparser.ErrAmbiguous))
	// Output:
	// 2027-03-04
	// true
}

func ExampleDateTime() {
	_, _, err := outputparser.DateTime().Decode("2027-03-04 15:30")
	fmt.Println(err)
	// Output: want a date and time as YYYY-MM-DDThh:mm:ss with Z or a UTC offset, got "2027-03-04 15:30", which has no zone
}

func ExampleDateTimeIn() {
	timestamp, _, err := outputparser.DateTimeIn(time.FixedZone("Office", 3600)).Decode("4 March 2027 at 3:30 pm")
	fmt.Println(timestamp.Format(time.RFC3339), err)
	// Output: 2027-03-04T15:30:00+01:00 <nil>
}

func ExampleRegex() {
	type Grade struct {
		Score  int
		Reason string
	}
	parser := outputparser.Regex(outputparser.For[Grade](), `Score: (?P<score>\d+)\nReason: (?P<reason>.+)`)
	fmt.Println(parser.ParseText("Score: 8\nReason: Clear and short."))
	// Output: {8 Clear and short.} <nil>
}

func ExampleXML() {
	type Film struct {
		Title string   `json:"title"`
		Cast  []string `json:"cast"`
	}
	parser := outputparser.XML(outputparser.For[Film]())
	fmt.Println(parser.ParseText("<Film><title>Tom & Jerry</title><cast><item>Tom</item><item>Jerry</item></cast></Film>"))
	// Output: {Tom & Jerry [Tom Jerry]} <nil>
}

func ExampleYAML() {
	type Office struct {
		Country string `json:"country"`
		Version string `json:"version"`
		Desks   int    `json:"desks"`
	}
	fmt.Println(outputparser.YAML(outputparser.For[Office]()).ParseText("country: NO\nversion: 1.10\ndesks: 12"))
	// Output: {NO 1.10 12} <nil>
}

func ExampleCodeBlock() {
	fmt.Println(outputparser.CodeBlock("sql").ParseText("Try this:\n```sql\nSELECT 1;\n```"))
	// Output: SELECT 1; <nil>
}

func ExampleOneOf() {
	// Search and *Finish implement the interface Action.
	parser := outputparser.OneOf(
		outputparser.As[Action](outputparser.For[Search]().Named("search", "Look something up.")),
		outputparser.As[Action](outputparser.For[Finish]().Named("finish", "Stop here.")),
	)
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return llmtest.Calls(llms.ToolCall{Name: "search", Arguments: `{"query": "cod"}`}), nil
	})
	action, err := chain.New(prompt.Must[string]("{task}"), model, parser).Invoke(context.Background(), "Find a fish.")
	switch a := action.(type) {
	case Search:
		fmt.Println("searching for", a.Query)
	case *Finish:
		fmt.Println("done:", a.Reason)
	default:
		fmt.Println(err)
	}
	// Output: searching for cod
}

func ExampleCalls() {
	parser := outputparser.Calls(outputparser.As[Search](outputparser.For[Search]()))
	fmt.Println(parser.ParseText(`Search({"query": "cod"})` + "\n" + `Search({"query": "hake"})`))
	// Output: [{cod} {hake}] <nil>
}
