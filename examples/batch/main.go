// Batch classifies the support tickets in a JSON Lines file, and prints the results as JSON Lines.
//
//	go run ./examples/batch -model openai:gpt-6-luna examples/batch/tickets.jsonl > sorted.jsonl
//
// After Ctrl-C or a crash, the same command rewrites the complete output, and
// calls the model only for unfinished tickets.
//
// To distribute the work across machines, start any number of workers and one client:
//
//	go run ./examples/batch -temporal HOST:7233 -worker -store redis://HOST -model openai:gpt-6-luna
//	go run ./examples/batch -temporal HOST:7233 -concurrency 200 tickets.jsonl > sorted.jsonl
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/progress"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
)

// A Ticket is a line of the input.
type Ticket struct {
	ID   json.RawMessage `json:"id,omitzero"` // any JSON value; copied to the output
	Text string          `json:"text"`
}

// A Triage is the model's output for one ticket.
type Triage struct {
	Topic  string `json:"topic" jsonschema:"enum=billing,enum=delivery,enum=product,enum=other"`
	Urgent bool   `json:"urgent"`
}

// An outputRow is a line of the output.
type outputRow struct {
	Line   int             `json:"line"`
	ID     json.RawMessage `json:"id,omitzero"`
	Triage *Triage         `json:"triage,omitzero"`
	Error  string          `json:"error,omitzero"`
}

func newTriage(model llms.LLM) chain.Chain[Ticket, Triage] {
	return chain.New(
		prompt.MustChat[Ticket](prompt.System("Sort the customer's support ticket."), prompt.User("{text}")),
		model,
		outputparser.Auto(outputparser.For[Triage]()),
	)
}

type options struct {
	modelSpec, storeLocation, temporalAddress string
	concurrency                               int
	isWorker                                  bool
	files                                     []string
}

func main() {
	var o options
	flag.StringVar(&o.modelSpec, "model", "local", models.SpecFormats)
	flag.StringVar(&o.storeLocation, "store", ".catena", "the store for completed calls: a directory or a redis:// URL")
	flag.IntVar(&o.concurrency, "concurrency", 8, "the maximum number of tickets in progress")
	flag.StringVar(&o.temporalAddress, "temporal", "", "the `HOST:PORT` of a Temporal server, whose workers then call the model")
	flag.BoolVar(&o.isWorker, "worker", false, "run as a Temporal worker")
	flag.Parse()
	o.files = flag.Args()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C exits immediately
	if err := run(ctx, o, os.Stdout, os.Stderr); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, out, stderr io.Writer) error {
	switch {
	case o.concurrency < 1:
		return errors.New("-concurrency must be at least 1")
	case o.isWorker && (o.temporalAddress == "" || len(o.files) > 0):
		return errors.New("-worker needs -temporal, and takes no file")
	case !o.isWorker && len(o.files) != 1:
		return errors.New(`after any flags, name one file with lines like {"id": 1, "text": "Where is my order?"}`)
	}
	s, closeStore, err := openStore(o.storeLocation)
	if err != nil {
		return err
	}
	defer closeStore()
	var triage chain.Chain[Ticket, Triage]
	if o.temporalAddress == "" || o.isWorker {
		model, err := models.New(ctx, o.modelSpec)
		if err != nil {
			return err
		}
		defer model.Close()
		triage = newTriage(model)
	}
	if o.temporalAddress != "" {
		c, err := dialTemporal(ctx, o.temporalAddress, stderr)
		if err != nil {
			return err
		}
		defer c.Close()
		if o.isWorker {
			return runWorker(ctx, c, triage, s, o.concurrency)
		}
		triage = newRemoteTriage(c)
	}
	return classifyFile(ctx, o, makeResumable(triage, s), out, stderr)
}

// makeResumable runs triage with one run ID per ticket in s, so that input lines can be added, removed or
// reordered between runs. A single chain.Resume for the batch would identify tickets by index.
func makeResumable(triage chain.Chain[Ticket, Triage], s store.Store) chain.Chain[inputLine, Triage] {
	return chain.Func("ticket", func(ctx context.Context, l inputLine) (Triage, error) {
		if l.err != nil {
			return Triage{}, l.err
		}
		return triage.Invoke(chain.Resume(ctx, s, "ticket "+string(l.ticket.ID)), l.ticket)
	})
}

func classifyFile(ctx context.Context, o options, triage chain.Chain[inputLine, Triage], out, stderr io.Writer) error {
	in, err := openInput(o.files[0])
	if err != nil {
		return err
	}
	defer in.file.Close()
	bar := progress.New(stderr, in.lineCount)
	defer bar.Close()
	if isTerminal(out) && isTerminal(stderr) {
		out = bar
	}

	encoder, writtenCount, failedCount := json.NewEncoder(out), 0, 0
	encoder.SetEscapeHTML(false)
	for r := range chain.Batch(chain.OnProgress(ctx, bar.Update), triage, in.yieldLines, chain.Concurrency(o.concurrency)) {
		row := outputRow{Line: r.In.lineNumber, ID: r.In.ticket.ID}
		switch {
		case errors.Is(r.Err, chain.ErrStopped):
			return fmt.Errorf("%w\nThe output is not complete. Run the same command again to resume", r.Err)
		case r.Err != nil:
			failedCount++
			row.Error = errors.Unwrap(r.Err).Error() // omits the step path
			fmt.Fprintf(bar, "%s:%d: %s\n", in.file.Name(), row.Line, row.Error)
		default:
			row.Triage = &r.Out
		}
		if err := encoder.Encode(row); err != nil {
			return err
		}
		writtenCount++
	}
	switch {
	case in.err != nil:
		return in.err
	case writtenCount == 0:
		return fmt.Errorf("%s has no tickets", in.file.Name())
	case failedCount > 0:
		return fmt.Errorf("%d of the lines failed; the next run retries only those", failedCount)
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
