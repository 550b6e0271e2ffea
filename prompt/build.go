package prompt

import (
	"errors"
	"fmt"
	"reflect"
	"text/template"

	"github.com/catena/catena/llms"
)

// A compileFunc compiles the text of one message in one template syntax.
type compileFunc func(*builder, entry) (renderer, error)

// A builder holds the state that the messages of a template share during compilation.
type builder struct {
	inputType reflect.Type
	entries   []entry
	partials  map[string]*partial // keyed by textutil.FoldName of the variable name
	funcs     template.FuncMap

	stringVariableName string   // the name of the variable bound to a string input
	renderInstructions renderer // nil unless a message contains {format_instructions}
	usedPaths          pathTrie
	suspectedVariables []suspectedVariable
}

// buildTemplate returns a template of entries and the messages in opts, and calls compile for each message.
func buildTemplate[I any](compile compileFunc, entries []entry, opts []Option) (*PromptTemplate[I], error) {
	b := &builder{
		inputType: reflect.TypeFor[I](),
		partials:  map[string]*partial{},
		funcs:     template.FuncMap{},
		usedPaths: pathTrie{},
	}
	b.applyOptions(entries, opts)
	renderers, err := b.compileEntries(compile)
	if err != nil {
		return nil, err
	}
	return &PromptTemplate[I]{renderers: renderers}, nil
}

// applyOptions sets b.entries to entries and applies opts. The entries that opts add are
// inserted after the leading system messages of entries.
func (b *builder) applyOptions(entries []entry, opts []Option) {
	for len(entries) > 0 && entries[0].role == llms.RoleSystem {
		b.entries, entries = append(b.entries, entries[0]), entries[1:]
	}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(b)
		}
	}
	b.entries = append(b.entries, entries...)
	for i, e := range b.entries {
		if e.name == "" && len(b.entries) > 1 {
			b.entries[i].name = fmt.Sprint("message ", i+1)
		}
	}
}

func (b *builder) compileEntries(compile compileFunc) ([]renderer, error) {
	if len(b.entries) == 0 {
		return nil, &Error{Err: errors.New("the template has no messages")}
	}
	renderers := make([]renderer, len(b.entries))
	var renderLastUserMessage renderer
	for i, e := range b.entries {
		var err error
		switch {
		case e.role != "":
			renderers[i], err = b.compileMessage(compile, e)
		case e.example == nil:
			renderers[i], err = b.compileHistory(e.source)
		}
		if err != nil {
			return nil, err
		}
		if e.role == llms.RoleUser {
			renderLastUserMessage = renderers[i]
		}
	}
	runtimeChecks, err := b.checkSuspectedVariables()
	if err != nil {
		return nil, err
	}
	if err := b.checkPartials(); err != nil {
		return nil, err
	}
	for i, e := range b.entries {
		if e.example == nil {
			continue
		}
		if renderers[i], err = b.compileExample(e, renderLastUserMessage); err != nil {
			return nil, err
		}
	}
	return append(runtimeChecks, renderers...), nil
}
