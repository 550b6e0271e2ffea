package prompt

import (
	"reflect"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
)

// An Option adds a message, a default value or template functions to a template. Every
// constructor accepts every Option.
type Option struct{ apply func(*builder) }

func newEntryOption(e entry) Option {
	return Option{func(b *builder) { b.entries = append(b.entries, e) }}
}

// System adds a system message whose template is text. The message is omitted if it renders as only whitespace.
func System(text string) Option { return newMessageOption(llms.RoleSystem, text) }

// User adds a user message whose template is text.
func User(text string) Option { return newMessageOption(llms.RoleUser, text) }

// Assistant adds an assistant message whose template is text.
func Assistant(text string) Option { return newMessageOption(llms.RoleAssistant, text) }

func newMessageOption(role llms.Role, text string) Option {
	return newEntryOption(entry{role: role, source: source{text: text}})
}

// History adds the []llms.Message in the input variable name, unmodified. An empty slice adds no messages.
func History(name string) Option {
	return newEntryOption(entry{source: source{text: name}})
}

// Example adds a few-shot example of two messages: the template's last user message
// rendered from in, which must have the template's input type, and then output as the
// assistant's response. A string output is used verbatim; an output of any other type is
// formatted as compact JSON.
//
// Both messages are rendered when the template is built, except for {format_instructions},
// which in each request has the same value as in the last user message.
func Example[I, O any](in I, output O) Option {
	return newEntryOption(entry{example: &example{in: reflect.ValueOf(&in).Elem(), output: output}})
}

// Partial sets value as the default for the variable name, so the input may omit name. A
// non-zero field or non-nil map element of the input takes precedence. A value of type
// func() string is called each time the variable is rendered.
//
// A Partial that no message uses is an error. The last Partial with a given name takes precedence.
func Partial(name string, value any) Option {
	return Option{func(b *builder) { b.partials[textutil.FoldName(name)] = &partial{name: name, value: value} }}
}
