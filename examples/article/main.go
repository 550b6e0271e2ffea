// Article generates an outline, and starts writing each section while the model is
// still generating later headings. The program then prints the trace and the token usage.
//
//	go run ./examples/article "how tides work"
package main

import (
	"context"
	"flag"
	"fmt"
	"io"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

// A SectionInput is the input of the step that writes one section.
type SectionInput struct{ Topic, Heading string }

// outlinePrompt has two few-shot examples, because a small model copies a single example verbatim.
var outlinePrompt = prompt.MustChat[string](
	prompt.Example("keeping bees", []string{"Choosing a hive", "The first year", "Taking the honey"}),
	prompt.Example("the printing press", []string{"Books before print", "Movable type", "What print changed"}),
	prompt.User("Give three section headings for an article on {topic}.\n\n{format_instructions}"),
)

var headingsSchema = outputparser.For[[]string]().Check(func(headings []string) error {
	if len(headings) < 2 || len(headings) > 6 {
		// This error message is sent to the model in the retry prompt.
		return fmt.Errorf("the heading count is %d, expected 2 to 6", len(headings))
	}
	return nil
})

var sectionPrompt = prompt.Must[SectionInput]("Write one short paragraph on {heading}, for an article on {topic}.")

func run(ctx context.Context, model llms.LLM, out io.Writer, topic string) error {
	plan := chain.New(outlinePrompt, model, outputparser.Auto(headingsSchema), chain.Name("plan"))
	write := chain.New(sectionPrompt, model, outputparser.Text(), chain.Name("write"))
	newSectionInput := func(topic, heading string) SectionInput { return SectionInput{Topic: topic, Heading: heading} }

	// Carry pairs each SectionInput with the text that write generates.
	articleChain := chain.EachWith(plan, newSectionInput, chain.Carry(write), chain.Concurrency(3))

	// Sections start before headingsSchema checks the heading count, so budget limits the model calls to 20.
	tree, budget := trace.NewTree(), trace.NewMeter(nil, trace.MaxCalls(20))
	sections, err := articleChain.Invoke(trace.With(ctx, tree, budget), topic)
	for _, s := range sections {
		fmt.Fprintf(out, "## %s\n\n%s\n\n", s.In.Heading, s.Out)
	}
	fmt.Fprintf(out, "%v\n\n%v\n", tree, budget.Report()) // printed even if err is not nil
	return err
}

func main() {
	tutorial.Main("TOPIC", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(models.SmallModelSampling), out, flag.Arg(0))
	})
}
