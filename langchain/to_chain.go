package langchain

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/memory"
	"github.com/tmc/langchaingo/schema"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

// A Chain adapts a Catena chain to langchaingo's chains.Chain.
type Chain[I, O any] struct {
	// Memory is loaded and saved by chains.Call. If Memory is nil, no history is stored.
	Memory schema.Memory

	inner     chain.Chain[I, O]
	outputKey string
	inputKeys []string
}

// ToChain returns c as a langchaingo chain that stores c's output under outputKey.
//
// The values under inputKeys form the input. If I is a struct, each key sets the field
// whose json tag or name equals the key, ignoring case and underscores. If I is a map,
// each key sets a map entry. For any other I, ToChain panics unless len(inputKeys)
// is 1. Call options apply to every model in c, as with [ToModel], and a streaming
// function receives the text that c streams.
func ToChain[I, O any](c chain.Chain[I, O], outputKey string, inputKeys ...string) *Chain[I, O] {
	if t := reflect.TypeFor[I](); !isStructOrMap(t) && len(inputKeys) != 1 {
		panic(fmt.Sprintf("langchain.ToChain: len(inputKeys) is %d, expected 1 for input type %v", len(inputKeys), t))
	}
	return &Chain[I, O]{inner: c, outputKey: outputKey, inputKeys: slices.Clone(inputKeys)}
}

// GetInputKeys returns the inputKeys passed to [ToChain].
func (c *Chain[I, O]) GetInputKeys() []string { return slices.Clone(c.inputKeys) }

// GetOutputKeys returns the outputKey passed to [ToChain].
func (c *Chain[I, O]) GetOutputKeys() []string { return []string{c.outputKey} }

// GetMemory returns c.Memory, or a no-op memory if c.Memory is nil.
func (c *Chain[I, O]) GetMemory() schema.Memory {
	if c.Memory == nil {
		return memory.NewSimple()
	}
	return c.Memory
}

// Call runs the chain on values. Use chains.Call, chains.Run or chains.Predict instead of calling Call directly.
func (c *Chain[I, O]) Call(ctx context.Context, values map[string]any, opts ...chains.ChainCallOption) (map[string]any, error) {
	in, err := c.buildInput(values)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", chains.ErrInvalidInputValues, err)
	}
	o := applyCallOptions(chains.GetLLMCallOptions(opts...))
	settings, err := o.convertSettings()
	if err != nil {
		return nil, toLangChainError(err)
	}
	forwarder := newTextForwarder(ctx, o)
	out, err := stream.Invoke(llms.ContextWith(ctx, convertSettingsToOptions(settings)...), c.inner, in, forwarder.newSink[O]())
	if text, ok := any(out).(string); ok && err == nil {
		err = forwarder.emitIfNotStreamed(text)
	}
	if err != nil {
		return nil, toLangChainError(err)
	}
	return map[string]any{c.outputKey: out}, nil
}

// convertSettingsToOptions returns an option for each field of s that is set and has a chains.ChainCallOption.
func convertSettingsToOptions(s llms.Settings) (opts []llms.Option) {
	if s.Temperature != nil {
		opts = append(opts, llms.WithTemperature(*s.Temperature))
	}
	if s.TopP != nil {
		opts = append(opts, llms.WithTopP(*s.TopP))
	}
	if s.MaxTokens != 0 {
		opts = append(opts, llms.WithMaxTokens(s.MaxTokens))
	}
	if s.Stop != nil {
		opts = append(opts, llms.WithStop(s.Stop...))
	}
	if s.Seed != nil {
		opts = append(opts, llms.WithSeed(*s.Seed))
	}
	return opts
}
