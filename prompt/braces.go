package prompt

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/variable"
)

// compileBraceTemplate returns a renderer for e.text, whose variables are written as {name} and resolved by b.
func compileBraceTemplate(b *builder, e entry) (renderer, error) {
	if len(b.funcs) > 0 {
		return nil, &Error{Err: errors.New("only a template from NewGo or LoadGo can call Funcs")}
	}
	if b.inputType.Kind() != reflect.String && !variable.IsStructOrStringMap(b.inputType) {
		return nil, &Error{Err: fmt.Errorf("the input type must be a struct, a map with string keys or a string, not %v", b.inputType)}
	}
	scannedTemplate, err := scanTemplate(e.source)
	if err != nil {
		return nil, err
	}
	for _, t := range scannedTemplate.suspectedVariables {
		b.suspectedVariables = append(b.suspectedVariables, suspectedVariable{e.source, t})
	}
	renderers := make([]renderer, len(scannedTemplate.variables))
	for i, t := range scannedTemplate.variables {
		if renderers[i], err = b.compileVariable(t.name, e.role); err != nil {
			return nil, e.newTokenError(t, err)
		}
	}
	return func(out *output, in reflect.Value) error {
		for i, render := range renderers {
			out.text = append(out.text, scannedTemplate.literals[i]...)
			if err := render(out, in); err != nil {
				return e.newTokenError(scannedTemplate.variables[i], err)
			}
		}
		out.text = append(out.text, scannedTemplate.literals[len(renderers)]...)
		return nil
	}, nil
}

func (s source) newTokenError(t token, err error) error {
	return s.newError(t.start, s.text[t.start:t.end], err)
}

func (b *builder) compileVariable(name string, role llms.Role) (renderer, error) {
	if variable.IsInstructions(name) {
		return b.compileInstructions(role)
	}
	names := strings.Split(name, ".")
	p := b.partials[textutil.FoldName(names[0])]
	if p == nil {
		return b.compileInputVariable(names, role)
	}
	renderPartial, err := p.compileRenderer(names[1:], role)
	if err != nil {
		return nil, err
	}
	findInput, isInputVariable := b.compileOptionalLookup(names[0])
	if !isInputVariable {
		return renderPartial, nil
	}
	renderInput, err := b.compileInputVariable(names, role)
	if err != nil {
		return nil, err
	}
	return func(out *output, in reflect.Value) error {
		if findInput(in).IsValid() {
			return renderInput(out, in)
		}
		return renderPartial(out, in)
	}, nil
}

func (b *builder) compileInputVariable(names []string, role llms.Role) (renderer, error) {
	if b.inputType.Kind() == reflect.String {
		if b.stringVariableName != "" && textutil.FoldName(b.stringVariableName) != textutil.FoldName(names[0]) {
			return nil, fmt.Errorf("a string input is already bound to {%s}: use a struct or a map for more variables", variable.Truncate(b.stringVariableName))
		}
		b.stringVariableName, names = names[0], names[1:]
	}
	p, err := variable.NewPath(b.inputType, names)
	if err != nil {
		return nil, err
	}
	b.usedPaths.add(p)
	if err := checkInsertable(p.Type, role); err != nil {
		return nil, err
	}
	return func(out *output, in reflect.Value) error {
		v, err := p.Get(in)
		if err != nil {
			return err
		}
		return out.Insert(v)
	}, nil
}
