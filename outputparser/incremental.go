package outputparser

import (
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/stream"
)

// An incrementalParser converts response events to output events. It decodes the response text
// until an output function call starts, and then decodes the call's arguments. An event from
// middleware may have a nil response, or a ToolCall index that is not in Message.Parts.
type incrementalParser[T any] struct {
	sink             stream.Sink[T]
	decoder          *decode.Decoder // nil if events carry text without partial values
	opts             *decode.Options
	isOutputFunction func(name string) bool // nil if the parser never decodes tool calls

	decodeStream *decode.Stream
	callIndex    int // part index of the tool call being decoded, or 0 for the response text
	value        T
	getItem      func(int) (T, bool)
	event        stream.Event[T] // reused for every chunk, and reset each time because sink may modify it
}

func startStream[T any](sink stream.Sink[T], decoder *decode.Decoder, opts *decode.Options, isOutputFunction func(string) bool) (stream.Sink[*llms.Response], func()) {
	p := &incrementalParser[T]{sink: sink, decoder: decoder, opts: opts, isOutputFunction: isOutputFunction}
	return p.convertEvent, p.finish
}

func (p *incrementalParser[T]) convertEvent(e *stream.Event[*llms.Response]) error {
	if e.Restart {
		return p.restart(0)
	}
	if e.ToolCall != p.callIndex {
		if p.callIndex != 0 || !p.isOutputCall(e) {
			return nil
		}
		if err := p.restart(e.ToolCall); err != nil {
			return err
		}
	}
	if p.decodeStream == nil {
		opts := applyOutputEncoding(*p.opts, e.Value())
		if p.decodeStream = decode.NewStream(p.decoder, &opts); p.decoder != nil {
			p.getItem = newItemGetter[T](p.decodeStream)
		}
	}
	update, failure := p.decodeStream.Add(e.Text)
	if failure != nil {
		return newError(failure, p.decodeStream.ReceivedText())
	}
	if update.Restart {
		p.value = *new(T)
		if err := p.sink(&stream.Event[T]{Restart: true}); err != nil {
			return err
		}
	}
	if update.Value.IsValid() {
		p.value, _ = update.Value.Interface().(T) // the assertion fails only for a nil interface
	} else if update.Text == "" {
		return nil
	}
	p.event = stream.Event[T]{Text: update.Text}
	p.event.SetValue(p.value)
	p.event.Item = p.getItem
	return p.sink(&p.event)
}

// isOutputCall reports whether e identifies a call of an output function.
func (p *incrementalParser[T]) isOutputCall(e *stream.Event[*llms.Response]) bool {
	if p.isOutputFunction == nil || e.ToolCall < 0 || e.Value() == nil {
		return false
	}
	parts := e.Value().Message.Parts
	return e.ToolCall < len(parts) && parts[e.ToolCall].ToolCall != nil && p.isOutputFunction(parts[e.ToolCall].ToolCall.Name)
}

// newItemGetter returns a stream.Event.Item function that reads list items from s.
func newItemGetter[T any](s *decode.Stream) func(int) (T, bool) {
	return func(index int) (list T, isComplete bool) {
		v, isComplete := s.Item(index)
		if v.IsValid() {
			list, _ = v.Interface().(T)
		}
		return list, isComplete
	}
}

func (p *incrementalParser[T]) restart(callIndex int) error {
	p.closeInput()
	p.callIndex, p.value = callIndex, *new(T)
	return p.sink(&stream.Event[T]{Restart: true})
}

func (p *incrementalParser[T]) closeInput() (bufferedText string) {
	if p.decodeStream != nil {
		bufferedText, p.decodeStream = p.decodeStream.Close(), nil
	}
	return bufferedText
}

// finish closes p.decodeStream and emits its buffered text to p.sink.
func (p *incrementalParser[T]) finish() {
	if bufferedText := p.closeInput(); bufferedText != "" {
		_ = p.sink(stream.NewEvent(p.value, bufferedText)) // a sink that returns an error has already canceled the call
	}
}
