package prompt

import (
	"context"
	"errors"
	"reflect"

	"github.com/catena/catena/llms"
)

// A PromptTemplate is a chain that converts an input of type I to a request. A
// PromptTemplate is immutable and safe for concurrent use.
type PromptTemplate[I any] struct { //nolint:revive // matches LangChain's name
	renderers []renderer
}

// A renderer appends text, parts or messages to out for the input in.
type renderer func(out *output, in reflect.Value) error

// New parses text, whose variables are written as {name} or {a.b}, as the template of
// one user message. Messages in opts precede the user message.
//
// I is a struct or a pointer to one, a map with string keys, or a string, which is
// the value of the template's only variable. New returns an [*Error] for a variable
// that I does not have.
func New[I any](text string, opts ...Option) (*PromptTemplate[I], error) {
	return buildTemplate[I](compileBraceTemplate, []entry{{role: llms.RoleUser, source: source{text: text}}}, opts)
}

// Must is like [New] but panics if text or opts is invalid. Use Must when text is a string literal.
func Must[I any](text string, opts ...Option) *PromptTemplate[I] {
	return must(New[I](text, opts...))
}

// NewChat returns a template for a conversation: the [System], [User], [Assistant],
// [History] and [Example] items, in order. The variable syntax and the allowed types for
// I are the same as for [New].
func NewChat[I any](items ...Option) (*PromptTemplate[I], error) {
	return buildTemplate[I](compileBraceTemplate, nil, items)
}

// MustChat is like [NewChat] but panics if items do not form a valid template.
func MustChat[I any](items ...Option) *PromptTemplate[I] {
	return must(NewChat[I](items...))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Invoke renders the request for in. The caller may modify the request without affecting
// t or other requests; only the parts of [History] messages share memory with in.
func (t *PromptTemplate[I]) Invoke(ctx context.Context, in I) (*llms.Request, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return t.buildRequest(in)
}

// Format returns the request for in, formatted by [llms.Request.String]. Format uses no
// parser, so {format_instructions} is empty unless in or a [Partial] sets that variable.
func (t *PromptTemplate[I]) Format(in I) (string, error) {
	req, err := t.buildRequest(in)
	if err != nil {
		return "", err
	}
	return req.String(), nil
}

func (t *PromptTemplate[I]) buildRequest(in I) (*llms.Request, error) {
	out := newOutput(len(t.renderers))
	defer out.release()
	input := reflect.ValueOf(&in).Elem()
	for _, render := range t.renderers {
		if err := render(out, input); err != nil {
			return nil, err
		}
	}
	if len(out.messages) == 0 {
		return nil, &Error{Err: errors.New("the input produces no messages")}
	}
	return &llms.Request{Messages: out.messages, HasInstructions: out.hasInstructions}, nil
}
