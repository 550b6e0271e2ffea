// Compare runs 72 extraction tasks through Catena's four parsing methods and through
// langchaingo's instructions and parser, on one model, and reports their scores.
//
//	go run ./examples/compare -model openai:gpt-6-luna -html report.html
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/store"
)

type config struct {
	taskSet, resumeDirectory, htmlPath, jsonPath string
	maxTokens, concurrency                       int
	progress                                     io.Writer
}

func main() {
	c := config{progress: os.Stderr}
	spec := flag.String("model", "local", models.SpecFormats)
	flag.StringVar(&c.taskSet, "set", "all", "the tasks to run: all, tuning or held-out")
	flag.StringVar(&c.resumeDirectory, "resume", "", "a `directory` that stores completed trials, so that a later run skips them")
	flag.StringVar(&c.htmlPath, "html", "", "write the report to this `file` as HTML")
	flag.StringVar(&c.jsonPath, "json", "", "write the report to this `file` as JSON")
	flag.IntVar(&c.maxTokens, "max-tokens", 160, "the output token limit; a reasoning model needs more")
	flag.IntVar(&c.concurrency, "concurrency", 1, "the maximum number of trials in progress")
	tutorial.ParseFlags("")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	model, err := models.New(ctx, *spec)
	if err != nil {
		log.Fatal(err)
	}
	err = errors.Join(run(ctx, os.Stdout, model, c), model.Close())
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, model *llms.Model, c config) error {
	cases, err := loadCases(c.taskSet)
	if err != nil {
		return err
	}
	variants, err := newDispatchVariants(model.With(llms.WithTemperature(0), llms.WithMaxTokens(c.maxTokens)))
	if err != nil {
		return err
	}
	// A warm-up call excludes a local model's load time from trial latencies.
	if _, err := model.With(llms.WithMaxTokens(16)).Invoke(ctx, llms.Prompt("Say hello.")); err != nil && !errors.Is(err, llms.ErrTruncated) {
		return err
	}
	if c.resumeDirectory != "" {
		ctx = chain.Resume(ctx, store.Dir(c.resumeDirectory), "compare")
	}

	title := "Parsing methods on " + strings.TrimSuffix(filepath.Base(model.String()), ".gguf")
	report, err := eval.Run(ctx, cases, variants, &eval.Options[Task, any]{Title: title, Concurrency: c.concurrency, Progress: c.progress})
	if report == nil {
		return err
	}
	for _, set := range []string{tuningSet, heldOutSet} {
		if subset := report.Tagged(set); subset != nil && subset.Cases < report.Cases {
			fmt.Fprintf(out, "%v\n\n", subset)
		}
	}
	fmt.Fprintln(out, report)
	return errors.Join(err, saveReport(c.htmlPath, report.WriteHTML), saveReport(c.jsonPath, report.WriteJSON))
}

func saveReport(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var b bytes.Buffer
	if err := write(&b); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o644)
}
