// Invoice extracts an invoice into a Go value, and checks its totals and dates.
//
//	go run ./examples/invoice examples/invoice/invoice.txt
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"

	"golang.org/x/text/currency"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// An Invoice is the model's output. Every response is validated against the jsonschema tags.
type Invoice struct {
	Seller   string  `json:"seller" jsonschema:"minLength=1"`
	Number   string  `json:"number" jsonschema:"minLength=1"`
	Issued   string  `json:"issued" jsonschema:"format=date"`
	Due      string  `json:"due,omitempty" jsonschema:"format=date"`
	Lines    []Line  `json:"lines" jsonschema:"minItems=1"`
	Tax      float64 `json:"tax" jsonschema_description:"The amount added to the lines, or 0."`
	Total    float64 `json:"total"`
	Currency string  `json:"currency" jsonschema_description:"Its ISO 4217 code."`
}

// A Line is one line item of an invoice.
type Line struct {
	Description string  `json:"description"`
	Amount      float64 `json:"amount"`
}

// Validate checks that inv.Currency is an ISO 4217 code. The error is sent to the model in the retry prompt.
func (inv Invoice) Validate() error {
	if _, err := currency.ParseISO(inv.Currency); err != nil {
		return fmt.Errorf("the currency %q is no ISO 4217 code, such as EUR", inv.Currency)
	}
	return nil
}

// auditInvoice checks inv.Total and inv.Due, which may be incorrect in the source document. The check is
// not in Validate, because a model that receives a sum error may alter an amount to pass validation.
func auditInvoice(_ context.Context, inv Invoice) (Invoice, error) {
	var auditErr error
	sum, amounts := inv.Tax, []float64{}
	for _, line := range inv.Lines {
		sum, amounts = sum+line.Amount, append(amounts, line.Amount)
	}
	if math.Abs(sum-inv.Total) > 0.0001 {
		auditErr = fmt.Errorf("the extracted lines %.2f and tax %.2f sum to %.2f, but the extracted total is %.2f", amounts, inv.Tax, sum, inv.Total)
	}
	if inv.Due != "" && inv.Due < inv.Issued {
		auditErr = errors.Join(auditErr, fmt.Errorf("the due date %s is before the issue date %s", inv.Due, inv.Issued))
	}
	return inv, auditErr
}

// The few-shot example shows a small model where the line items end. The format instructions precede the
// invoice text, because the model would otherwise extract the instructions as line items.
var extractionPrompt = prompt.MustChat[string](
	prompt.System("Extract the invoice. Copy its figures as they are, even if they look wrong.\n\n{format_instructions}"),
	prompt.Example("Quay Print\nInvoice 77\nIssued: 9 May 2026\nDue: 8 June 2026\nPosters 30.00\nFlyers 20.00\nVAT 5.00\nTotal (EUR) 55.00", Invoice{
		Seller: "Quay Print", Number: "77", Issued: "2026-05-09", Due: "2026-06-08",
		Lines: []Line{{"Posters", 30}, {"Flyers", 20}}, Tax: 5, Total: 55, Currency: "EUR",
	}),
	prompt.User("{text}"),
)

func run(ctx context.Context, model llms.LLM, out io.Writer, file string) error {
	extract := chain.New(extractionPrompt, model, outputparser.Auto(outputparser.For[Invoice]()))
	invoiceChain := chain.Pipe(extract, chain.Func("audit", auditInvoice))

	text, err := tutorial.ReadText(file)
	if err != nil {
		return err
	}
	invoice, err := invoiceChain.Invoke(ctx, text)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(invoice)
}

func main() {
	tutorial.Main("FILE", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(llms.ForProvider("local", llms.WithTemperature(0))), out, flag.Arg(0))
	})
}
