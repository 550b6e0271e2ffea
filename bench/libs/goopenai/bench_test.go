package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/catena/catena/bench/internal/work"
)

func BenchmarkHTTP(b *testing.B) {
	ctx := context.Background()
	// go-openai is the baseline, so its client always uses work.NewPooledClient.
	work.MeasureHTTP(b, func(url, name string, _ *http.Client) work.Client {
		clientConfig := newConfig(url)
		clientConfig.HTTPClient = work.NewPooledClient()
		client := openai.NewClientWithConfig(clientConfig)
		return work.Client{
			Call: func() (string, error) {
				resp, err := client.CreateChatCompletion(ctx, newRequest(name, work.Question))
				if err != nil {
					return "", err
				}
				return resp.Choices[0].Message.Content, nil
			},
			Stream: func(emit func(string)) error {
				stream, err := client.CreateChatCompletionStream(ctx, newRequest(name, work.Question))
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
					for _, choice := range chunk.Choices {
						emit(choice.Delta.Content)
					}
				}
			},
		}
	})
}
