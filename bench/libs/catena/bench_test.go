package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/catena/catena/bench/internal/work"
	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

var (
	ctx        = context.Background()
	chatPrompt = prompt.MustChat[work.Change](prompt.System(work.System), prompt.User(work.User))
	schema     = outputparser.For[work.Review]()
)

// stubModel is a provider with a fixed response. Like the peers' stubs, and unlike
// llmtest's model, stubModel records no requests.
type stubModel struct {
	response string
	chunks   []string
}

func (c stubModel) Generate(_ context.Context, _ *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	for _, chunk := range c.chunks {
		if err := emit(llms.Delta{Text: chunk}); err != nil {
			return nil, err
		}
	}
	return &llms.Response{Message: llms.Assistant(c.response), Finish: llms.FinishStop}, nil
}

func newReviewChain(c stubModel) chain.Chain[work.Change, work.Review] {
	return chain.New(chatPrompt, llms.NewModel("stub", c), outputparser.Structured(schema))
}

func decodeReview(response string) (work.Review, error) {
	v, _, err := schema.Decode(response)
	return v, err
}

func BenchmarkRender(b *testing.B) {
	work.MeasureRender(b,
		func(c work.Change) (*llms.Request, error) { return chatPrompt.Invoke(ctx, c) },
		func(r *llms.Request) []string { return []string{r.Messages[0].Text(), r.Messages[1].Text()} })
}

func BenchmarkChain(b *testing.B) {
	work.MeasureChain(b, work.Validated, func(response string) func(work.Change) (work.Review, error) {
		c := newReviewChain(stubModel{response: response})
		return func(in work.Change) (work.Review, error) { return c.Invoke(ctx, in) }
	})
}

func BenchmarkSteps(b *testing.B) {
	step := chain.Func("step", func(_ context.Context, n int) (int, error) { return n + 1, nil })
	steps := step
	for range work.StepCount - 1 {
		steps = chain.Pipe(steps, step)
	}
	work.MeasureSteps(b, func(n int) (int, error) { return steps.Invoke(ctx, n) })
}

func BenchmarkDecode(b *testing.B) { work.MeasureDecode(b, work.Validated, decodeReview) }

func BenchmarkRepair(b *testing.B) { work.MeasureRepair(b, decodeReview) }

func BenchmarkStream(b *testing.B) {
	work.MeasureStream(b, func(chunks []string) func(func(work.Review)) (work.Review, error) {
		c := newReviewChain(stubModel{strings.Join(chunks, ""), chunks})
		return func(emit func(work.Review)) (lastValue work.Review, _ error) {
			for u, err := range chain.Stream(ctx, c, work.Change{}) {
				if err != nil {
					return lastValue, err
				}
				lastValue = u.Value
				emit(lastValue)
			}
			return lastValue, nil
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	// Catena always uses its default connection pool.
	work.MeasureHTTP(b, func(url, name string, _ *http.Client) work.Client {
		model := newModel(url, name)
		return work.Client{
			Call: func() (string, error) {
				resp, err := model.Invoke(ctx, llms.Prompt(work.Question))
				if err != nil {
					return "", err
				}
				return resp.Text(), nil
			},
			Stream: func(emit func(string)) error {
				for u, err := range chain.Stream(ctx, model, llms.Prompt(work.Question)) {
					if err != nil {
						return err
					}
					emit(u.Text)
				}
				return nil
			},
		}
	})
}
