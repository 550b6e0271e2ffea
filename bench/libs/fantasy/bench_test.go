package main

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"testing"

	"charm.land/fantasy"
	"charm.land/fantasy/object"
	"charm.land/fantasy/providers/openai"
	"charm.land/fantasy/schema"

	"github.com/catena/catena/bench/internal/work"
)

var (
	ctx          = context.Background()
	reviewSchema = schema.Generate(reflect.TypeFor[work.Review]())
)

// stubModel has a fixed response, and generates objects as Fantasy's providers do in text mode.
type stubModel struct {
	response string
	chunks   []string
}

func (stubModel) Provider() string { return "stub" }
func (stubModel) Model() string    { return "stub" }

func (c stubModel) Generate(context.Context, fantasy.Call) (*fantasy.Response, error) {
	return &fantasy.Response{Content: fantasy.ResponseContent{fantasy.TextContent{Text: c.response}}, FinishReason: fantasy.FinishReasonStop}, nil
}

func (c stubModel) Stream(context.Context, fantasy.Call) (fantasy.StreamResponse, error) {
	return func(yield func(fantasy.StreamPart) bool) {
		for _, chunk := range c.chunks {
			if !yield(fantasy.StreamPart{Type: fantasy.StreamPartTypeTextDelta, Delta: chunk}) {
				return
			}
		}
		yield(fantasy.StreamPart{Type: fantasy.StreamPartTypeFinish, FinishReason: fantasy.FinishReasonStop})
	}, nil
}

func (c stubModel) GenerateObject(ctx context.Context, call fantasy.ObjectCall) (*fantasy.ObjectResponse, error) {
	return object.GenerateWithText(ctx, c, call)
}

func (c stubModel) StreamObject(ctx context.Context, call fantasy.ObjectCall) (fantasy.ObjectStreamResponse, error) {
	return object.StreamWithText(ctx, c, call)
}

// buildRequest builds the prompt for c by concatenation, because Fantasy has no templates.
func buildRequest(c work.Change) fantasy.ObjectCall {
	system, user := c.ConcatenatePrompt()
	return fantasy.ObjectCall{Prompt: fantasy.Prompt{fantasy.NewSystemMessage(system), fantasy.NewUserMessage(user)}}
}

// decodeReview repeats the steps that object.Generate applies to a response.
func decodeReview(response string) (v work.Review, _ error) {
	parsedValue, err := schema.ParseAndValidate(response, reviewSchema)
	if err != nil {
		return v, err
	}
	doc, err := json.Marshal(parsedValue)
	if err != nil {
		return v, err
	}
	err = json.Unmarshal(doc, &v)
	return v, err
}

func BenchmarkChain(b *testing.B) {
	work.MeasureChain(b, work.Validated, func(response string) func(work.Change) (work.Review, error) {
		return func(in work.Change) (work.Review, error) {
			result, err := object.Generate[work.Review](ctx, stubModel{response: response}, buildRequest(in))
			if err != nil {
				return work.Review{}, err
			}
			return result.Object, nil
		}
	})
}

func BenchmarkDecode(b *testing.B) { work.MeasureDecode(b, work.Validated, decodeReview) }

func BenchmarkRepair(b *testing.B) { work.MeasureRepair(b, decodeReview) }

func BenchmarkStream(b *testing.B) {
	work.MeasureStream(b, func(chunks []string) func(func(work.Review)) (work.Review, error) {
		return func(emit func(work.Review)) (lastValue work.Review, _ error) {
			stream, err := object.Stream[work.Review](ctx, stubModel{chunks: chunks}, buildRequest(work.Change{}))
			if err != nil {
				return lastValue, err
			}
			for lastValue = range stream.PartialObjectStream() {
				emit(lastValue)
			}
			return lastValue, nil
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	work.MeasureHTTP(b, func(url, name string, pool *http.Client) work.Client {
		var opts []openai.Option
		if pool != nil {
			opts = append(opts, openai.WithHTTPClient(pool))
		}
		model := work.Must(newModel(url, name, opts...))
		newCall := func() fantasy.Call {
			return fantasy.Call{Prompt: fantasy.Prompt{fantasy.NewUserMessage(work.Question)}}
		}
		return work.Client{
			Call: func() (string, error) {
				resp, err := model.Generate(ctx, newCall())
				if err != nil {
					return "", err
				}
				return resp.Content.Text(), nil
			},
			Stream: func(emit func(string)) error {
				stream, err := model.Stream(ctx, newCall())
				if err != nil {
					return err
				}
				for part := range stream {
					if part.Error != nil {
						return part.Error
					}
					emit(part.Delta)
				}
				return nil
			},
		}
	})
}
