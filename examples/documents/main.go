// Documents answers a question from text files, using a langchaingo text splitter
// and retriever.
//
//	go run ./examples/documents "How long is the warranty on kettles?" examples/documents/handbook.txt
package main

import (
	"context"
	"flag"
	"fmt"
	"io"

	"github.com/tmc/langchaingo/schema"
	"github.com/tmc/langchaingo/textsplitter"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/examples/internal/tutorial"
	"github.com/catena/catena/langchain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// A Retrieval is a question (In) and the passages retrieved for the question (Out).
type Retrieval = chain.Carried[string, []schema.Document]

var questionPrompt = prompt.MustGo[Retrieval](
	"{{range .Out}}Passage: {{.PageContent}}\n\n{{end}}Question: {{.In}}",
	prompt.System("Answer briefly, from the passages alone. If they do not hold the answer, say so."),
)

// splitFiles splits files into passages by character count, because langchaingo's
// token splitter would download its encoding tables.
func splitFiles(files []string) ([]schema.Document, error) {
	var documents []schema.Document
	for _, file := range files {
		text, err := tutorial.ReadText(file)
		if err != nil {
			return nil, err
		}
		documents = append(documents, schema.Document{PageContent: text, Metadata: map[string]any{"file": file}})
	}
	splitter := textsplitter.NewRecursiveCharacter(textsplitter.WithChunkSize(400), textsplitter.WithChunkOverlap(50))
	return textsplitter.SplitDocuments(splitter, documents)
}

func run(ctx context.Context, model llms.LLM, out io.Writer, query string, files []string) error {
	passages, err := splitFiles(files)
	if err != nil {
		return err
	}
	retrieve := langchain.FromRetriever(newIndex(passages)) // or vectorstores.ToRetriever(yourStore, 3)
	generate := chain.New(questionPrompt, model, outputparser.Text())

	// Carry(retrieve) passes query to questionPrompt. Carry(generate) retains the passages for printing.
	result, err := chain.Pipe(chain.Carry(retrieve), chain.Carry(generate)).Invoke(ctx, query)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n\nThe model was shown:\n", result.Out)
	for _, passage := range result.In.Out {
		fmt.Fprintf(out, "  %s: %.50q…\n", passage.Metadata["file"], passage.PageContent)
	}
	return nil
}

func main() {
	tutorial.Main("QUESTION FILE...", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(models.SmallModelSampling), out, flag.Arg(0), flag.Args()[1:])
	})
}
