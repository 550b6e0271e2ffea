// Routing classifies a support ticket, and runs the chain of the selected team.
//
//	go run ./examples/routing "I was charged twice for my order."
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
)

// A Response is the output of every route.
type Response struct{ Team, Draft string }

// newTeamRoute returns a chain in which model writes team's response, with instructions in the system message.
func newTeamRoute(model llms.LLM, team, instructions string) chain.Chain[string, Response] {
	draftChain := chain.New(
		prompt.MustChat[string](prompt.System("Answer the customer in two sentences. "+instructions), prompt.User("{ticket}")),
		model, outputparser.Text(), chain.Name(team),
	)
	return chain.Pipe(draftChain, chain.Func("sign", func(_ context.Context, text string) (Response, error) {
		return Response{Team: team, Draft: text}, nil
	}))
}

// escalateToHuman is a route that calls no model.
func escalateToHuman(context.Context, string) (Response, error) {
	return Response{Team: "front desk", Draft: "Thank you. A person will read your message and answer."}, nil
}

func run(ctx context.Context, model llms.LLM, out io.Writer, ticket string) error {
	classify := chain.New(
		prompt.MustChat[string](
			prompt.System("Sort the support ticket: billing is about payments, technical is about faults, and the rest is other."),
			prompt.User("{ticket}"),
		),
		model, outputparser.Enum("billing", "technical", "other"), chain.Name("classify"),
	)
	supportChain := chain.Route(classify, map[string]chain.Chain[string, Response]{
		"billing":   newTeamRoute(model, "billing", "Ask for the invoice number, and promise no refund."),
		"technical": newTeamRoute(model, "technical", "Suggest one thing to try, and ask for any error message."),
		"other":     chain.Func("escalate", escalateToHuman),
	})

	response, err := supportChain.Invoke(ctx, ticket)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Team: %s\nDraft: %s\n", response.Team, response.Draft)
	return nil
}

func main() {
	tutorial.Main("TICKET", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(models.SmallModelSampling), out, flag.Arg(0))
	})
}
