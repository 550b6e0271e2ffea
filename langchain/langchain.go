// Package langchain adapts between Catena and github.com/tmc/langchaingo in both
// directions, so that a program can migrate one step at a time.
//
// [FromModel], [FromRetriever], [FromTool], [FromParser] and [FromChain] wrap
// langchaingo components for use in Catena chains. [ToModel] and [ToChain] wrap
// Catena components for use in a langchaingo program.
package langchain

import (
	"context"
	"fmt"
	"regexp"

	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/schema"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/tool"
)

// FromRetriever returns a step that retrieves the documents for a query from r.
func FromRetriever(r schema.Retriever) chain.Chain[string, []schema.Document] {
	return chain.Func("retrieve", r.GetRelevantDocuments)
}

// FromChain returns a step that calls c with opts through chains.Call, which applies c's memory and callbacks.
func FromChain(c chains.Chain, opts ...chains.ChainCallOption) chain.Chain[map[string]any, map[string]any] {
	return chain.Func("langchain", func(ctx context.Context, in map[string]any) (map[string]any, error) {
		return chains.Call(ctx, c, in, opts...)
	})
}

// A Tool is a langchaingo tools.Tool. The interface is redeclared because importing
// package tools links a Starlark interpreter into the binary.
type Tool interface {
	Name() string
	Description() string
	Call(ctx context.Context, input string) (string, error)
}

var (
	invalidNameCharacters = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)
	invalidNameStart      = regexp.MustCompile(`^[0-9-]|^$`)
)

// FromTool returns t as a tool with one string parameter, "input". The name is
// sanitized to meet provider requirements: "Web Search" becomes "Web_Search".
func FromTool(t Tool) tool.Tool {
	name := invalidNameStart.ReplaceAllString(invalidNameCharacters.ReplaceAllString(t.Name(), "_"), "_$0")
	return tool.New(name[:min(len(name), 64)], t.Description(), t.Call)
}

// FromParser returns p as an output parser that sends p's format instructions. An
// error or a panic in p becomes [outputparser.ErrInvalid], so the chain retries. Only
// p validates the parsed value.
func FromParser[T any](p schema.OutputParser[T]) outputparser.OutputParser[T] {
	return parserAdapter[T]{p, outputparser.Text()}
}

type parserAdapter[T any] struct {
	inner      schema.OutputParser[T]
	textParser outputparser.OutputParser[string]
}

func (p parserAdapter[T]) Prepare(req *llms.Request) error {
	req.Output = &llms.Output{Instructions: p.inner.GetFormatInstructions(), Methods: []llms.Method{llms.MethodInstructions}}
	return nil
}

func (p parserAdapter[T]) Parse(resp *llms.Response) (zero T, err error) {
	text, err := p.textParser.Parse(resp)
	if err != nil {
		return zero, err
	}
	value, err := p.parseWithRecover(text)
	if err != nil {
		return zero, &outputparser.Error{Kind: outputparser.ErrInvalid, Problems: []outputparser.Problem{{Err: err}}, Reply: resp.Text()}
	}
	return value, nil
}

// parseWithRecover converts a panic in p.inner.Parse to an error, because langchaingo's
// Defined parser panics on text shorter than a code fence. The error message must not
// change, because the retry prompt includes the message and is part of cache keys.
func (p parserAdapter[T]) parseWithRecover(text string) (_ T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it does not follow the format instructions (the parser panicked: %v)", cause)
		}
	}()
	return p.inner.Parse(text)
}
