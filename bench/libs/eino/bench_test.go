package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/prompt"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/catena/catena/bench/internal/work"
)

var (
	ctx        = context.Background()
	chatPrompt = prompt.FromMessages(schema.FString, schema.SystemMessage(work.System), schema.UserMessage(work.User))
	parser     = schema.NewMessageJSONParser[work.Review](nil)
)

type stubModel string

func (c stubModel) Generate(context.Context, []*schema.Message, ...model.Option) (*schema.Message, error) {
	return schema.AssistantMessage(string(c), nil), nil
}

func (c stubModel) Stream(context.Context, []*schema.Message, ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	return nil, errors.ErrUnsupported
}

func BenchmarkRender(b *testing.B) {
	work.MeasureRender(b,
		func(c work.Change) ([]*schema.Message, error) { return chatPrompt.Format(ctx, c.ToMap()) },
		func(m []*schema.Message) []string { return []string{m[0].Content, m[1].Content} })
}

func BenchmarkChain(b *testing.B) {
	// Eino writes no format instructions, and its parser does not accept a code fence.
	parse := func(ctx context.Context, m *schema.Message) (work.Review, error) {
		m.Content = strings.TrimSuffix(strings.TrimPrefix(m.Content, "```json"), "```")
		return parser.Parse(ctx, m)
	}
	work.MeasureChain(b, work.Unvalidated, func(response string) func(work.Change) (work.Review, error) {
		c := work.Must(compose.NewChain[map[string]any, work.Review]().
			AppendChatTemplate(chatPrompt).
			AppendChatModel(stubModel(response)).
			AppendLambda(compose.InvokableLambda(parse)).
			Compile(ctx))
		return func(in work.Change) (work.Review, error) { return c.Invoke(ctx, in.ToMap()) }
	})
}

func BenchmarkSteps(b *testing.B) {
	steps := compose.NewChain[int, int]()
	for range work.StepCount {
		steps.AppendLambda(compose.InvokableLambda(func(_ context.Context, n int) (int, error) { return n + 1, nil }))
	}
	c := work.Must(steps.Compile(ctx))
	work.MeasureSteps(b, func(n int) (int, error) { return c.Invoke(ctx, n) })
}

func BenchmarkDecode(b *testing.B) {
	message := &schema.Message{}
	work.MeasureDecode(b, work.Unvalidated, func(response string) (work.Review, error) {
		message.Content = response
		return parser.Parse(ctx, message)
	})
}

func BenchmarkHTTP(b *testing.B) {
	work.MeasureHTTP(b, func(url, name string, pool *http.Client) work.Client {
		clientConfig := newConfig(url, name)
		clientConfig.HTTPClient = pool
		m := work.Must(openai.NewChatModel(ctx, clientConfig))
		return work.Client{
			Call: func() (string, error) {
				response, err := m.Generate(ctx, []*schema.Message{schema.UserMessage(work.Question)})
				if err != nil {
					return "", err
				}
				return response.Content, nil
			},
			Stream: func(emit func(string)) error {
				stream, err := m.Stream(ctx, []*schema.Message{schema.UserMessage(work.Question)})
				if err != nil {
					return err
				}
				defer stream.Close()
				for {
					chunk, err := stream.Recv()
					if errors.Is(err, io.EOF) {
						return nil
					}
					if err != nil {
						return err
					}
					emit(chunk.Content)
				}
			},
		}
	})
}
