// Chat streams a conversation, and persists its history between runs.
// Type /forget to delete the history, and Ctrl-C to exit.
//
//	go run ./examples/chat -id holiday
package main

import (
	"bufio"
	"context"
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
	"github.com/catena/catena/store"
)

func run(ctx context.Context, model llms.LLM, historyStore store.Store, id string, in io.Reader, out io.Writer) error {
	chatChain := chain.New(
		prompt.MustChat[string](prompt.System("You are a friendly assistant. Be brief."), prompt.User("{line}")),
		model, outputparser.Text(),
		chain.WithHistory(historyStore, chain.LastTokens(4000, nil)), // stores all turns, and sends the latest turns that fit in 4,000 tokens
	)
	ctx = chain.InConversation(ctx, id)

	lineScanner := bufio.NewScanner(tutorial.NewUTF8Reader(in))
	for fmt.Fprint(out, "> "); lineScanner.Scan(); fmt.Fprint(out, "> ") {
		var err error
		switch line := strings.TrimSpace(lineScanner.Text()); line {
		case "":
		case "/forget":
			err = chain.Forget(ctx, historyStore, id)
		default:
			err = streamResponse(ctx, chatChain, line, out)
		}
		if models.IsRecoverableError(err) { // a failed turn is not stored, so the conversation continues from the previous turn
			fmt.Fprintln(out, "That turn failed:", err)
		} else if err != nil {
			return err
		}
	}
	fmt.Fprintln(out)
	return lineScanner.Err()
}

// streamResponse writes chatChain's response to line to out, as each chunk arrives.
func streamResponse(ctx context.Context, chatChain chain.Chain[string, string], line string, out io.Writer) error {
	defer fmt.Fprintln(out)
	for update, err := range chain.Stream(ctx, chatChain, line) {
		if err != nil {
			return err
		}
		if update.Restart {
			fmt.Fprintln(out, " [starting again]")
		}
		fmt.Fprint(out, update.Text)
	}
	return nil
}

func main() {
	id := flag.String("id", "default", "the ID of the conversation to continue")
	dir := flag.String("store", ".catena", "the directory that stores conversations")
	tutorial.Main("", func(ctx context.Context, model *llms.Model, out io.Writer) error {
		return run(ctx, model.With(models.SmallModelSampling), store.Dir(*dir), *id, os.Stdin, out)
	})
}
