package main

import (
	"context"
	"net/http"
	"testing"

	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/openai"
	"github.com/tmc/langchaingo/outputparser"
	"github.com/tmc/langchaingo/prompts"

	"github.com/catena/catena/bench/internal/work"
)

var ctx = context.Background()

// newChatPrompt returns the chat prompt, with instructions appended to the user message if not
// empty. The prompt uses f-strings, which langchaingo renders faster than its default Go templates.
func newChatPrompt(instructions string) prompts.ChatPromptTemplate {
	system := prompts.PromptTemplate{Template: work.System, InputVariables: []string{"language", "team"}, TemplateFormat: prompts.TemplateFormatFString}
	user := prompts.PromptTemplate{Template: work.User, InputVariables: []string{"change"}, TemplateFormat: prompts.TemplateFormatFString}
	if instructions != "" {
		user.Template += "\n{format}"
		user.PartialVariables = map[string]any{"format": instructions}
	}
	return prompts.NewChatPromptTemplate([]prompts.MessageFormatter{
		prompts.SystemMessagePromptTemplate{Prompt: system},
		prompts.HumanMessagePromptTemplate{Prompt: user},
	})
}

type stubModel string

func (c stubModel) GenerateContent(context.Context, []llms.MessageContent, ...llms.CallOption) (*llms.ContentResponse, error) {
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{{Content: string(c), StopReason: "stop"}}}, nil
}

func (c stubModel) Call(context.Context, string, ...llms.CallOption) (string, error) {
	return string(c), nil
}

func BenchmarkRender(b *testing.B) {
	template := newChatPrompt("")
	work.MeasureRender(b,
		func(c work.Change) ([]llms.ChatMessage, error) { return template.FormatMessages(c.ToMap()) },
		func(m []llms.ChatMessage) []string { return []string{m[0].GetContent(), m[1].GetContent()} })
}

func BenchmarkChain(b *testing.B) {
	parser := work.Must(outputparser.NewDefined(work.Review{}))
	work.MeasureChain(b, work.Unvalidated, func(response string) func(work.Change) (work.Review, error) {
		c := chains.NewLLMChain(stubModel(response), newChatPrompt(parser.GetFormatInstructions()))
		return func(in work.Change) (work.Review, error) {
			text, err := chains.Predict(ctx, c, in.ToMap())
			if err != nil {
				return work.Review{}, err
			}
			return parser.Parse(text)
		}
	})
}

func BenchmarkSteps(b *testing.B) {
	// SequentialChain requires a distinct output key for each step.
	formatKey := func(i int) string { return string(rune('a' + i)) }
	var steps []chains.Chain
	for i := range work.StepCount {
		inputKey, outputKey := formatKey(i), formatKey(i+1)
		steps = append(steps, chains.NewTransform(func(_ context.Context, in map[string]any, _ ...chains.ChainCallOption) (map[string]any, error) {
			return map[string]any{outputKey: in[inputKey].(int) + 1}, nil
		}, []string{inputKey}, []string{outputKey}))
	}
	firstKey, lastKey := formatKey(0), formatKey(work.StepCount)
	c := work.Must(chains.NewSequentialChain(steps, []string{firstKey}, []string{lastKey}))
	work.MeasureSteps(b, func(n int) (int, error) {
		out, err := chains.Call(ctx, c, map[string]any{firstKey: n})
		if err != nil {
			return 0, err
		}
		return out[lastKey].(int), nil
	})
}

func BenchmarkHTTP(b *testing.B) {
	work.MeasureHTTP(b, func(url, name string, pool *http.Client) work.Client {
		opts := buildOptions(url, name)
		if pool != nil {
			opts = append(opts, openai.WithHTTPClient(pool))
		}
		model := work.Must(openai.New(opts...))
		return work.Client{
			Call: func() (string, error) { return llms.GenerateFromSinglePrompt(ctx, model, work.Question) },
			Stream: func(emit func(string)) error {
				_, err := llms.GenerateFromSinglePrompt(ctx, model, work.Question, llms.WithStreamingFunc(func(_ context.Context, chunk []byte) error {
					emit(string(chunk))
					return nil
				}))
				return err
			},
		}
	})
}
