package outputparser

import (
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/stream"
)

// A TextParser requests a non-JSON format through format instructions, so it supports any model. It
// streams text chunks, and the value after the last chunk. It is safe for concurrent use.
type TextParser[T any] struct {
	stream.Parser[*llms.Response, T]
	opts  decode.Options
	parse func(text string) (T, []Repair, *decode.Failure)
}

func newTextParser[T any](opts decode.Options, instructions string, parse func(string) (T, []Repair, *decode.Failure)) *TextParser[T] {
	p := &TextParser[T]{opts: opts, parse: parse}
	p.opts.Instructions = instructions
	p.Parser = stream.NewParser(p, func(sink stream.Sink[T]) (stream.Sink[*llms.Response], func()) {
		return startStream(sink, nil, &p.opts, nil)
	})
	return p
}

// FormatInstructions returns the format instructions, for use in a manually built prompt.
func (p *TextParser[T]) FormatInstructions() string { return p.opts.Instructions }

// Prepare adds the format instructions to req.
func (p *TextParser[T]) Prepare(req *llms.Request) error {
	req.Output = &llms.Output{Name: p.opts.Name, Instructions: p.opts.Instructions, Methods: []llms.Method{llms.MethodInstructions}}
	return nil
}

// Parse parses the text of resp.
func (p *TextParser[T]) Parse(resp *llms.Response) (v T, err error) {
	response, err := getResponseText(resp)
	if err == nil {
		v, resp.Repairs, err = p.Decode(response)
	}
	return v, err
}

// ParseText parses text, the text of a response, as a T.
func (p *TextParser[T]) ParseText(text string) (T, error) {
	v, _, err := p.Decode(text)
	return v, err
}

// Decode parses response as [TextParser.ParseText] does, and also returns the applied repairs. On
// failure, Decode returns the zero T and an [*Error].
func (p *TextParser[T]) Decode(response string) (T, []Repair, error) {
	text, repairs, failure := normalizeResponse(response, &p.opts)
	if failure != nil {
		return *new(T), nil, newError(failure, response)
	}
	v, formatRepairs, failure := p.parse(text)
	if failure == nil {
		repairs = mergeRepairs(repairs, formatRepairs)
		failure = rejectRepairs(&p.opts, repairs)
	}
	if failure != nil {
		return *new(T), nil, newError(failure, response)
	}
	return v, repairs, nil
}

// Text returns a parser for plain text. The parser removes reasoning in <think> tags and returns
// the remaining text unchanged. A blank response causes [ErrNoValue].
func Text(opts ...Option) OutputParser[string] {
	p := &plainTextParser{opts: applyOptions(defaultOptions, opts)}
	p.Parser = stream.NewParser(p, p.startStream)
	return p
}

type plainTextParser struct {
	stream.Parser[*llms.Response, string]
	opts decode.Options
}

func (*plainTextParser) Prepare(*llms.Request) error { return nil }

func (p *plainTextParser) Parse(resp *llms.Response) (string, error) {
	response, err := getResponseText(resp)
	if err != nil {
		return "", err
	}
	text, repairs, failure := stripReasoning(response, p.opts.MaxBytes)
	if resp.Repairs = repairs; failure != nil {
		return "", newError(failure, response)
	}
	return text, nil
}

func (p *plainTextParser) startStream(sink stream.Sink[string]) (stream.Sink[*llms.Response], func()) {
	var text strings.Builder
	appendText := func(e *stream.Event[string]) error {
		if e.Restart {
			text.Reset()
		}
		text.WriteString(e.Text)
		e.SetValue(text.String())
		return sink(e)
	}
	return startStream(appendText, nil, &p.opts, nil)
}
