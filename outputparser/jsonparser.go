package outputparser

import (
	"reflect"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/stream"
)

// A StructuredOutputParser requests JSON through format instructions in the prompt.
type StructuredOutputParser[T any] struct {
	*jsonParser[T]
}

// Structured returns a parser for s that supports any model. The format instructions replace
// {format_instructions} in the template, or else are appended to the last user message.
func Structured[T any](s *Schema[T]) *StructuredOutputParser[T] {
	p := &StructuredOutputParser[T]{newJSONParser(s, llms.MethodInstructions)}
	p.Parser = stream.NewParser(p, p.startStream)
	return p
}

// FormatInstructions returns the format instructions, for use in a manually built prompt.
func (p *StructuredOutputParser[T]) FormatInstructions() string { return p.schema.opts.Instructions }

// ParseText parses text, the text of a response, as a T.
func (p *StructuredOutputParser[T]) ParseText(text string) (T, error) {
	v, _, err := p.schema.Decode(text)
	return v, err
}

// A FunctionCallParser requests JSON as the arguments of a required function call.
type FunctionCallParser[T any] struct {
	*jsonParser[T]
}

// FunctionCall returns a parser that sets the tool choice to a function whose parameter schema is
// s. If the response has text and no tool call, the parser decodes the text.
func FunctionCall[T any](s *Schema[T]) *FunctionCallParser[T] {
	p := &FunctionCallParser[T]{newJSONParser(s, llms.MethodFunction)}
	p.Parser = stream.NewParser(p, p.startStream)
	return p
}

// Tool returns the function definition, for use in a manually built request. In such a request,
// providers require the schema of T to describe an object.
func (p *FunctionCallParser[T]) Tool() llms.Tool {
	return llms.Tool{Name: p.schema.opts.Name, Description: p.schema.description, Parameters: p.schema.JSON()}
}

// Native returns a parser that uses the provider's JSON Schema mode.
func Native[T any](s *Schema[T]) OutputParser[T] {
	return newJSONParser(s, llms.MethodNative)
}

// Auto returns a parser that uses the first of [Native], [FunctionCall] and [Structured] that the
// model supports for s.
func Auto[T any](s *Schema[T]) OutputParser[T] {
	return newJSONParser(s, llms.MethodNative, llms.MethodFunction, llms.MethodInstructions)
}

// A jsonParser implements Structured, FunctionCall, Native and Auto, which differ only in methods.
type jsonParser[T any] struct {
	stream.Parser[*llms.Response, T]
	schema  *Schema[T]
	methods []llms.Method
}

func newJSONParser[T any](s *Schema[T], methods ...llms.Method) *jsonParser[T] {
	p := &jsonParser[T]{schema: s, methods: methods}
	p.Parser = stream.NewParser(p, p.startStream)
	return p
}

// Prepare sets req.Output to the schema and p.methods.
func (p *jsonParser[T]) Prepare(req *llms.Request) error {
	s := p.schema
	req.Output = &llms.Output{Name: s.opts.Name, Description: s.description, Schema: s.schemaJSON, Instructions: s.opts.Instructions, Methods: p.methods}
	return nil
}

// Parse parses the arguments of the output function, or the text if resp has no tool calls.
func (p *jsonParser[T]) Parse(resp *llms.Response) (T, error) {
	var output, zero T
	if err := checkFinished(resp); err != nil {
		return zero, err
	}
	texts, calls := make([]string, 0, 1), resp.ToolCalls()
	for _, call := range calls {
		if p.isOutputFunction(call.Name) {
			texts = append(texts, getArguments(call))
		}
	}
	if len(calls) == 0 {
		texts = append(texts, resp.Text())
	} else if len(texts) == 0 {
		return zero, newUnexpectedCallError("the answer", calls[0])
	}
	opts := applyOutputEncoding(p.schema.opts, resp)
	var repairs []Repair
	for i, text := range texts {
		v, textRepairs, failure := p.schema.decode(text, &opts)
		switch {
		case failure != nil:
			return zero, newError(failure, text)
		case i == 0:
			output, repairs = v, textRepairs
		case !reflect.DeepEqual(v, output):
			return zero, newError(decode.NewFailure(decode.Ambiguous, "one call of "+p.schema.opts.Name, "several that differ"), strings.Join(texts, "\n"))
		case i == 1:
			repairs = append(repairs, Repair{Kind: "repeated_value"})
		}
	}
	resp.Repairs = repairs
	return output, nil
}

func (p *jsonParser[T]) startStream(sink stream.Sink[T]) (stream.Sink[*llms.Response], func()) {
	return startStream(sink, p.schema.decoder, &p.schema.opts, p.isOutputFunction)
}

// isOutputFunction reports whether calledName is the schema's function. The comparison is
// case-sensitive, because a type Weather often accompanies a tool named weather.
func (p *jsonParser[T]) isOutputFunction(calledName string) bool {
	return strings.TrimPrefix(calledName, "functions.") == p.schema.opts.Name
}
