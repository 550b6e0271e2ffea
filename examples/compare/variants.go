package main

import (
	"context"
	"fmt"
	"reflect"

	langchaingo "github.com/tmc/langchaingo/outputparser"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// extractionPrompt is shared by all variants. Each variant's parser supplies format_instructions.
var extractionPrompt = prompt.Must[Task]("Extract the data from this text.\n\nText: {text}\n\n{format_instructions}")

// An extractor is a chain whose output type depends on the task.
type extractor func(context.Context, Task) (any, error)

func (e extractor) Invoke(ctx context.Context, t Task) (any, error) { return e(ctx, t) }

// A variantFactory returns the variants for one output type, always in the same order.
type variantFactory func(model llms.LLM) ([]eval.Variant[Task, any], error)

// newVariants returns one variant per parsing method, each calling model for a T. Peer is langchaingo's type for T.
func newVariants[T, Peer any](model llms.LLM) ([]eval.Variant[Task, any], error) {
	definedParser, err := langchaingo.NewDefined(*new(Peer))
	if err != nil {
		return nil, err
	}
	typedVariants := append(eval.Methods(extractionPrompt, outputparser.For[T](), model), eval.Variant[Task, T]{
		Name:  "langchaingo",
		Chain: chain.New(extractionPrompt, model, peerParser[T, Peer]{definedParser}, chain.Reasks(0)), // langchaingo does not retry after a parse error
	})
	variants := make([]eval.Variant[Task, any], len(typedVariants))
	for i, v := range typedVariants {
		variants[i].Name = v.Name
		variants[i].Chain = extractor(func(ctx context.Context, t Task) (any, error) { return v.Chain.Invoke(ctx, t) })
	}
	return variants, nil
}

// newDispatchVariants returns variants that each call model through the chain for Task.Schema.
func newDispatchVariants(model llms.LLM) (variants []eval.Variant[Task, any], err error) {
	variantsBySchema := map[string][]eval.Variant[Task, any]{}
	for name, factory := range variantFactories {
		if variantsBySchema[name], err = factory(model); err != nil {
			return nil, err
		}
	}
	for i, v := range variantsBySchema["person"] {
		v.Chain = extractor(func(ctx context.Context, t Task) (any, error) {
			return variantsBySchema[t.Schema][i].Chain.Invoke(ctx, t)
		})
		variants = append(variants, v)
	}
	return variants, nil
}

// A peerParser uses langchaingo's format instructions and parser. Any response that
// definedParser accepts is scored as valid, even if keys are missing.
type peerParser[T, Peer any] struct{ definedParser langchaingo.Defined[Peer] }

func (p peerParser[T, Peer]) Prepare(req *llms.Request) error {
	req.Output = &llms.Output{Instructions: p.definedParser.GetFormatInstructions(), Methods: []llms.Method{llms.MethodInstructions}}
	return nil
}

func (p peerParser[T, Peer]) Parse(resp *llms.Response) (value T, err error) {
	peerValue, err := p.definedParser.Parse(resp.Text())
	if err != nil {
		return value, fmt.Errorf("%w: %w", outputparser.ErrInvalid, err)
	}
	return reflect.ValueOf(peerValue).Convert(reflect.TypeFor[T]()).Interface().(T), nil
}
