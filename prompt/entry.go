package prompt

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/variable"
)

// An entry is one item of a conversation: a message if role is set, an example if example is set, and otherwise a
// history placeholder whose text is the variable name.
type entry struct {
	source
	role    llms.Role
	example *example
}

// An example is a few-shot example: a template input and the expected model output.
type example struct {
	in     reflect.Value
	output any
}

func (b *builder) compileMessage(compile compileFunc, e entry) (renderer, error) {
	if strings.TrimSpace(e.text) == "" {
		return nil, e.newError(0, "", fmt.Errorf("the %s message is empty", e.role))
	}
	renderBody, err := compile(b, e)
	if err != nil {
		return nil, err
	}
	return newMessageRenderer(e.role, renderBody), nil
}

func newMessageRenderer(role llms.Role, renderBody renderer) renderer {
	return func(out *output, in reflect.Value) error {
		out.role = role
		if err := renderBody(out, in); err != nil {
			return err
		}
		out.endMessage()
		return nil
	}
}

var messagesType = reflect.TypeFor[[]llms.Message]()

// compileHistory returns a renderer that appends the messages in the variable src.text.
func (b *builder) compileHistory(src source) (renderer, error) {
	wrapError := func(err error) error {
		return &Error{Source: src.name, Line: src.lineOffset + 1, Err: fmt.Errorf("history %q: %w", variable.Truncate(src.text), err)}
	}
	checkType := func(t reflect.Type) error {
		if t.Kind() != reflect.Slice || !t.ConvertibleTo(messagesType) {
			return wrapError(fmt.Errorf("the value has type %v, expected []llms.Message", t))
		}
		return nil
	}
	p, err := variable.NewPath(b.inputType, strings.Split(src.text, "."))
	if err != nil {
		return nil, wrapError(err)
	}
	if t := variable.Deref(p.Type); t.Kind() != reflect.Interface {
		if err := checkType(t); err != nil {
			return nil, err
		}
	}
	b.usedPaths.add(p)
	return func(out *output, in reflect.Value) error {
		v, err := p.Get(in)
		if err != nil {
			return wrapError(err)
		}
		if v = variable.Indirect(v); !v.IsValid() {
			return nil
		}
		if err := checkType(v.Type()); err != nil {
			return err
		}
		out.messages = append(out.messages, v.Convert(messagesType).Interface().([]llms.Message)...)
		return nil
	}, nil
}

// compileExample renders e.example.in with renderLastUserMessage, and returns a renderer that appends the resulting
// user message and an assistant message with e.example.output.
func (b *builder) compileExample(e entry, renderLastUserMessage renderer) (renderer, error) {
	wrapError := func(err error) (renderer, error) { return nil, &Error{Source: e.name, Err: err} }
	if renderLastUserMessage == nil {
		return wrapError(errors.New("an Example requires a user message"))
	}
	if t := e.example.in.Type(); !t.AssignableTo(b.inputType) {
		return wrapError(fmt.Errorf("the Example's input has type %v, expected %v", t, b.inputType))
	}
	in := reflect.New(b.inputType).Elem()
	in.Set(e.example.in)
	out := output{keepPlaceholder: true}
	if err := renderLastUserMessage(&out, in); err != nil {
		return wrapError(fmt.Errorf("the Example's input does not match the template: %w", err))
	}
	outputText, err := formatExampleOutput(e.example.output)
	if err != nil {
		return wrapError(fmt.Errorf("the Example's output: %w", err))
	}
	renderInput := newMessageRenderer(llms.RoleUser, newPartsRenderer(out.messages[0].Parts, b.renderInstructions))
	return func(out *output, in reflect.Value) error {
		if err := renderInput(out, in); err != nil {
			return err
		}
		out.messages = append(out.messages, llms.Assistant(outputText))
		return nil
	}, nil
}

func formatExampleOutput(exampleOutput any) (string, error) {
	if !variable.Indirect(reflect.ValueOf(exampleOutput)).IsValid() || exampleOutput == "" {
		return "", errors.New("it is empty")
	}
	if text, ok := exampleOutput.(string); ok {
		return text, nil
	}
	text, err := gotype.MarshalJSON(exampleOutput)
	return string(text), err
}
