package prompt

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/variable"
)

// A partial is a variable's default value, set by [Partial].
type partial struct {
	name   string
	value  any
	isUsed bool
}

// compileRenderer returns a renderer for the value that names selects in p.value. A file is an error unless role is
// llms.RoleUser. The value is formatted immediately, so later mutations do not affect the template.
func (p *partial) compileRenderer(names []string, role llms.Role) (renderer, error) {
	p.isUsed = true
	if f, ok := p.value.(func() string); ok && f != nil && len(names) == 0 {
		return func(out *output, _ reflect.Value) error {
			out.text = append(out.text, f()...)
			return nil
		}, nil
	}
	rootValue := reflect.ValueOf(&p.value).Elem()
	valuePath, _ := variable.NewPath(rootValue.Type(), names) // NewPath never fails for an interface type
	v, err := valuePath.Get(rootValue)
	if err != nil {
		return nil, err
	}
	out := output{role: role}
	if err := out.Insert(v); err != nil {
		return nil, err
	}
	out.flushText()
	return newPartsRenderer(out.parts, nil), nil
}

// newPartsRenderer returns a renderer for pre-rendered parts, which calls
// renderInstructions for each instructions placeholder.
func newPartsRenderer(parts []llms.Part, renderInstructions renderer) renderer {
	return func(out *output, in reflect.Value) (err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			switch p := &parts[i]; {
			case p.InstructionsPlaceholder:
				err = renderInstructions(out, in)
			case p.File != nil:
				err = out.addFile(*p.File)
			default:
				out.text = append(out.text, p.Text...)
			}
		}
		return err
	}
}

// checkPartials returns an error for an unused partial, which usually indicates a misspelled name.
func (b *builder) checkPartials() error {
	for _, key := range slices.Sorted(maps.Keys(b.partials)) {
		if p := b.partials[key]; !p.isUsed {
			return &Error{Err: fmt.Errorf("no message uses the Partial %q", p.name)}
		}
	}
	return nil
}

// compileOptionalLookup returns findInput, which returns the input's value for name (overriding
// a partial), or the zero Value if name is unset. ok is false if b.inputType cannot contain name.
func (b *builder) compileOptionalLookup(name string) (findInput func(in reflect.Value) reflect.Value, ok bool) {
	p, err := variable.NewPath(b.inputType, []string{name})
	if err != nil {
		return func(reflect.Value) reflect.Value { return reflect.Value{} }, false
	}
	isMap := variable.Deref(b.inputType).Kind() == reflect.Map
	return func(in reflect.Value) reflect.Value {
		v, ok := p.Find(in)
		if !ok || !variable.Indirect(v).IsValid() || (!isMap && v.IsZero()) {
			return reflect.Value{}
		}
		return v
	}, true
}

// compileInstructions sets and returns b.renderInstructions, the renderer for {format_instructions} in a message with
// the given role. In order of precedence, b.renderInstructions renders the input's non-empty value, a Partial's value,
// or a placeholder part that llms.Model replaces.
func (b *builder) compileInstructions(role llms.Role) (_ renderer, err error) {
	findInput, _ := b.compileOptionalLookup(variable.InstructionsName)
	var renderPartial renderer
	if p := b.partials[textutil.FoldName(variable.InstructionsName)]; p != nil {
		if renderPartial, err = p.compileRenderer(nil, role); err != nil {
			return nil, err
		}
	}
	b.renderInstructions = func(out *output, in reflect.Value) error {
		v := variable.Indirect(findInput(in))
		hasInput := v.IsValid() && !v.IsZero()
		if out.keepPlaceholder || (!hasInput && renderPartial == nil) {
			out.addPart(llms.Part{InstructionsPlaceholder: true})
			return nil
		}
		out.hasInstructions = true
		if hasInput {
			return out.Insert(v)
		}
		return renderPartial(out, in)
	}
	return b.renderInstructions, nil
}
