// Assistant responds to a customer by calling Go functions as tools, and prompts for
// approval before any call that modifies data.
//
//	go run ./examples/assistant "Cancel my order for the kettle."
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/tool"
)

// An Answer is the final output of the tool loop. The type name and struct tags are sent to the model.
type Answer struct {
	Message string `json:"reply" jsonschema:"minLength=1" jsonschema_description:"What to tell the customer."`
}

func run(ctx context.Context, model llms.LLM, in io.Reader, out io.Writer, request string) error {
	s := newShop(out)
	inputScanner := bufio.NewScanner(tutorial.NewUTF8Reader(in))
	approve := func(_ context.Context, call tool.Call) error {
		if call.Name == "list_orders" { // only this read-only tool is exempt from approval
			return nil
		}
		fmt.Fprintf(out, "Allow %s %+v? [y/N] ", call.Name, call.Args)
		if inputScanner.Scan() {
			if confirmation := strings.ToLower(strings.TrimSpace(inputScanner.Text())); confirmation == "y" || confirmation == "yes" {
				return nil
			}
		}
		return errors.New("the customer did not allow it")
	}

	assistant := chain.New(
		prompt.MustChat[string](prompt.System("You help a shop's customer. Look orders up; never guess."), prompt.User("{request}")),
		model,
		outputparser.FunctionCall(outputparser.For[Answer]()),
		chain.WithTools(
			tool.New("list_orders", "List the customer's orders.", s.listOrders),
			tool.New("cancel_order", "Cancel an order that has not been shipped.", s.cancelOrder),
		),
		chain.Approve(approve),
		chain.MaxToolRounds(5),
	)
	output, err := assistant.Invoke(ctx, request)
	if err == nil {
		fmt.Fprintln(out, "Reply:", output.Message)
	}
	fmt.Fprintln(out, "The orders are now:") // print s.orders, because output.Message may be inaccurate
	for _, o := range s.orders {
		fmt.Fprintf(out, "  %d %s: %s\n", o.ID, o.Item, o.Status)
	}
	return err
}

func main() {
	tutorial.Main("REQUEST", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(models.SmallModelSampling), os.Stdin, out, flag.Arg(0))
	})
}
