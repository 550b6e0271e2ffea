package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/genkit"
	"github.com/openai/openai-go/option"

	"github.com/catena/catena/bench/internal/work"
)

var ctx = context.Background()

// startWithStubModel starts Genkit with a default model that streams chunks and then returns response.
func startWithStubModel(response string, chunks []string) *genkit.Genkit {
	g := startGenkit(genkit.WithDefaultModel("bench/stub"))
	opts := &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, SystemRole: true}}
	genkit.DefineModel(g, "bench/stub", opts, func(ctx context.Context, req *ai.ModelRequest, send ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		for _, chunk := range chunks {
			if err := send(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(chunk)}}); err != nil {
				return nil, err
			}
		}
		return &ai.ModelResponse{Request: req, Message: ai.NewModelTextMessage(response), FinishReason: ai.FinishReasonStop}, nil
	})
	return g
}

// buildRequest builds the prompt for c by concatenation, which is faster than a Dotprompt template.
func buildRequest(c work.Change) ai.GenerateOption {
	system, user := c.ConcatenatePrompt()
	return ai.WithMessages(ai.NewSystemTextMessage(system), ai.NewUserTextMessage(user))
}

func BenchmarkRender(b *testing.B) {
	toHandlebars := strings.NewReplacer("{", "{{", "}", "}}").Replace
	chatPrompt := genkit.DefinePrompt(startWithStubModel("", nil), "review",
		ai.WithSystem(toHandlebars(work.System)), ai.WithPrompt(toHandlebars(work.User)), ai.WithInputType(work.Change{}))
	work.MeasureRender(b,
		func(c work.Change) (*ai.GenerateActionOptions, error) { return chatPrompt.Render(ctx, c) },
		func(r *ai.GenerateActionOptions) []string {
			return []string{r.Messages[0].Text(), r.Messages[1].Text()}
		})
}

func BenchmarkChain(b *testing.B) {
	work.MeasureChain(b, work.Validated, func(response string) func(work.Change) (work.Review, error) {
		g := startWithStubModel(response, nil)
		return func(in work.Change) (work.Review, error) {
			v, _, err := genkit.GenerateData[work.Review](ctx, g, buildRequest(in))
			if err != nil {
				return work.Review{}, err
			}
			return *v, nil
		}
	})
}

func BenchmarkSteps(b *testing.B) {
	flow := genkit.DefineFlow(startGenkit(), "steps", func(ctx context.Context, n int) (_ int, err error) {
		for range work.StepCount {
			if n, err = genkit.Run(ctx, "step", func() (int, error) { return n + 1, nil }); err != nil {
				return 0, err
			}
		}
		return n, nil
	})
	work.MeasureSteps(b, func(n int) (int, error) { return flow.Run(ctx, n) })
}

// BenchmarkDecode calls Genkit's JSON format handler directly, without genkit.Generate.
func BenchmarkDecode(b *testing.B) {
	i := slices.IndexFunc(ai.DEFAULT_FORMATS, func(f ai.Formatter) bool { return f.Name() == ai.OutputFormatJSON })
	handler := work.Must(ai.DEFAULT_FORMATS[i].Handler(core.InferSchemaMap(work.Review{})))
	work.MeasureDecode(b, work.Validated, func(response string) (v work.Review, _ error) {
		m, err := handler.ParseMessage(ai.NewModelTextMessage(response))
		if err != nil {
			return v, err
		}
		err = json.Unmarshal([]byte(m.Text()), &v)
		return v, err
	})
}

func BenchmarkStream(b *testing.B) {
	work.MeasureStream(b, func(chunks []string) func(func(work.Review)) (work.Review, error) {
		g := startWithStubModel(strings.Join(chunks, ""), chunks)
		return func(emit func(work.Review)) (lastValue work.Review, _ error) {
			for u, err := range genkit.GenerateDataStream[work.Review](ctx, g, buildRequest(work.Change{})) {
				if err != nil {
					return lastValue, err
				}
				emit(u.Chunk)
				lastValue = u.Output
			}
			return lastValue, nil
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	work.MeasureHTTP(b, func(url, name string, pool *http.Client) work.Client {
		var opts []option.RequestOption
		if pool != nil {
			opts = append(opts, option.WithHTTPClient(pool))
		}
		g := startWithOpenAIPlugin(url, name, opts...)
		return work.Client{
			Call: func() (string, error) { return genkit.GenerateText(ctx, g, ai.WithPrompt(work.Question)) },
			Stream: func(emit func(string)) error {
				_, err := genkit.Generate(ctx, g, ai.WithPrompt(work.Question), ai.WithStreaming(func(_ context.Context, chunk *ai.ModelResponseChunk) error {
					emit(chunk.Text())
					return nil
				}))
				return err
			},
		}
	})
}
