package prompt

import (
	"errors"
	"maps"
	"reflect"
	"text/template"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/gotemplate"
)

// NewGo is like [New], but parses text in the syntax of [text/template], which has loops and conditions. Messages in
// opts also use that syntax, and I may be any type.
//
// Fields, methods and calls with statically known types are checked against I in every
// branch. Values are formatted as in New, a missing map key is an error, and
// {{format_instructions}} is the placeholder for the format instructions. A [Partial] is
// accessed as a field of the input; a map, slice or pointer passed to Partial must not
// be modified after the call.
//
// NewGo adds two template functions: join, as in {{join .Tags ", "}}, and json, which
// formats any value, including a string, as JSON. For an optional map key, use index in
// a condition, as in {{with index .Notes "diet"}}: index fails on a missing key only if
// the action prints the result.
func NewGo[I any](text string, opts ...Option) (*PromptTemplate[I], error) {
	return buildTemplate[I](compileGoTemplate, []entry{{role: llms.RoleUser, source: source{text: text}}}, opts)
}

// MustGo is like [NewGo] but panics if text or opts is invalid.
func MustGo[I any](text string, opts ...Option) *PromptTemplate[I] {
	return must(NewGo[I](text, opts...))
}

// Funcs adds funcs to the functions that a template from [NewGo] or [LoadGo] can call.
func Funcs(funcs template.FuncMap) Option {
	funcs = maps.Clone(funcs)
	return Option{func(b *builder) { maps.Copy(b.funcs, funcs) }}
}

// compileGoTemplate returns a renderer for e.text, which is in text/template syntax with input type b.inputType.
func compileGoTemplate(b *builder, e entry) (renderer, error) {
	program, err := gotemplate.Compile(e.text, gotemplate.Config{
		InputType:       b.inputType,
		Funcs:           b.funcs,
		NewError:        e.newError,
		ResolvePartial:  b.resolveGoPartial,
		CheckInsertable: func(t reflect.Type) error { return checkInsertable(t, e.role) },
		CompileInstructions: func() (gotemplate.Renderer, error) {
			render, err := b.compileInstructions(e.role)
			return func(out gotemplate.Output, in reflect.Value) error { return render(out.(*output), in) }, err
		},
	})
	if err != nil {
		return nil, e.convertGoError(err)
	}
	return func(out *output, in reflect.Value) error {
		if err := program.Execute(out, in); err != nil {
			return e.convertGoError(err)
		}
		return nil
	}, nil
}

// resolveGoPartial implements [gotemplate.Config.ResolvePartial].
func (b *builder) resolveGoPartial(name string) *gotemplate.Partial {
	p := b.partials[textutil.FoldName(name)]
	if p == nil {
		return nil
	}
	p.isUsed = true
	findInput, isInputVariable := b.compileOptionalLookup(name)
	valueFunc, _ := p.value.(func() string)
	valueType := reflect.TypeOf(p.value)
	if isInputVariable {
		valueType = nil
	} else if valueFunc != nil {
		valueType = stringType
	}
	return &gotemplate.Partial{Name: p.name, Type: valueType, Get: func(in reflect.Value) any {
		if v := findInput(in); v.IsValid() {
			return v.Interface()
		}
		if valueFunc != nil {
			return valueFunc()
		}
		return p.value
	}}
}

// convertGoError converts err, from compiling or executing s.text, to an [*Error].
func (s source) convertGoError(err error) *Error {
	if promptErr, ok := errors.AsType[*Error](err); ok {
		return promptErr
	}
	if line, cause := gotemplate.SplitError(err); line > 0 {
		return &Error{Source: s.name, Line: s.lineOffset + line, Err: cause}
	}
	return &Error{Source: s.name, Err: err}
}
