// Package variable resolves template variables in an input and formats their values.
package variable

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/internal/textutil"
)

// InstructionsName is the name of the variable for a parser's format instructions.
const InstructionsName = "format_instructions"

// IsInstructions reports whether name is [InstructionsName], ignoring case and separators.
func IsInstructions(name string) bool { return textutil.FoldName(name) == "formatinstructions" }

// A Path selects a nested value through struct fields and map keys.
type Path struct {
	Type           reflect.Type // the selected value's type; an interface type if known only at run time
	CanonicalNames []string     // the Go field name or map key of each segment
	IsStatic       bool         // true if every segment is a statically known struct field

	segments []segment
}

type segment struct {
	name       string
	index      []int     // the field index, if the struct type is known statically
	indexCache *sync.Map // the field index for each dynamic struct type, if index is nil
}

// NewPath resolves names against t. Names after an interface type are resolved at run time.
func NewPath(t reflect.Type, names []string) (*Path, error) {
	p := &Path{Type: t, CanonicalNames: slices.Clone(names), IsStatic: true, segments: make([]segment, len(names))}
	for i, name := range names {
		p.segments[i].name = name
		switch t := Deref(p.Type); {
		case t.Kind() == reflect.Struct:
			f, err := findField(t, name)
			if err != nil {
				return nil, err
			}
			p.Type, p.CanonicalNames[i], p.segments[i].index = f.Type, f.Name, f.Index
		case IsStructOrStringMap(t):
			p.Type, p.IsStatic = t.Elem(), false
		case t.Kind() == reflect.Interface:
			p.Type, p.IsStatic, p.segments[i].indexCache = t, false, new(sync.Map)
		default:
			return nil, NewFieldError(t, name, nil)
		}
	}
	return p, nil
}

// Find returns the value that p selects in v. Unlike Get, Find returns false, not an error, for a missing value.
func (p *Path) Find(v reflect.Value) (reflect.Value, bool) {
	v, resolvedCount := p.resolvePrefix(v)
	return v, resolvedCount == len(p.segments)
}

// Get returns the value that p selects in v, which may be a nil pointer or interface.
func (p *Path) Get(v reflect.Value) (reflect.Value, error) {
	v, resolvedCount := p.resolvePrefix(v)
	if resolvedCount == len(p.segments) {
		return v, nil
	}
	parentName, name := "the input", p.segments[resolvedCount].name
	if resolvedCount > 0 {
		parentName = Truncate(p.segments[resolvedCount-1].name)
	}
	switch v = Indirect(v); {
	case !v.IsValid():
		return v, fmt.Errorf("%s is nil", parentName)
	case v.Kind() == reflect.Struct:
		if _, err := findField(v.Type(), name); err != nil {
			return v, err
		}
		return v, fmt.Errorf("the embedded struct that contains %q is nil", name)
	case IsStructOrStringMap(v.Type()):
		var keys []string
		for key := range v.Seq() {
			keys = append(keys, key.String())
		}
		return v, fmt.Errorf("%s has no key %q%s", parentName, Truncate(name), Suggest(name, keys))
	}
	return v, NewFieldError(v.Type(), name, nil)
}

// resolvePrefix applies p.segments to v until a segment fails, and returns the last
// resolved value and the number of segments applied.
func (p *Path) resolvePrefix(v reflect.Value) (_ reflect.Value, resolvedCount int) {
	for i := range p.segments {
		nextValue := p.segments[i].selectFrom(Indirect(v))
		if !nextValue.IsValid() {
			return v, i
		}
		v = nextValue
	}
	return v, len(p.segments)
}

// selectFrom returns the field or map element s.name of v, or the zero Value if v lacks s.name.
func (s *segment) selectFrom(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Struct:
		if index := s.getFieldIndex(v.Type()); index != nil {
			f, _ := v.FieldByIndexErr(index)
			return f
		}
	case reflect.Map:
		if m, ok := v.Interface().(map[string]any); ok { // fast path that avoids the allocations of MapIndex
			if x := m[s.name]; x != nil {
				return reflect.ValueOf(x)
			}
		}
		if key := v.Type().Key(); key.Kind() == reflect.String {
			return v.MapIndex(reflect.ValueOf(&s.name).Elem().Convert(key))
		}
	}
	return reflect.Value{}
}

func (s *segment) getFieldIndex(t reflect.Type) []int {
	if s.index != nil {
		return s.index
	}
	index, ok := s.indexCache.Load(t)
	if !ok {
		f, _ := findField(t, s.name)
		index, _ = s.indexCache.LoadOrStore(t, f.Index)
	}
	return index.([]int)
}

// findField calls [gotype.FindField], and returns [NewFieldError] if no field of t matches name.
func findField(t reflect.Type, name string) (reflect.StructField, error) {
	f, err := gotype.FindField(t, name)
	if err == nil && f.Index == nil {
		err = NewFieldError(t, name, gotype.ListFieldNames(t))
	}
	return f, err
}

// NewFieldError returns an error reporting that name is not a field of t, with suggestions from names.
func NewFieldError(t reflect.Type, name string, names []string) error {
	if t.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(t) {
			if !f.IsExported() && textutil.FoldName(f.Name) == textutil.FoldName(name) {
				return fmt.Errorf("the field %s of %v is not exported", f.Name, t)
			}
		}
	}
	return fmt.Errorf("%v has no field %q%s", t, Truncate(name), Suggest(name, names))
}

// IsStructOrStringMap reports whether t is a struct or a string-keyed map, or points to one.
func IsStructOrStringMap(t reflect.Type) bool {
	t = Deref(t)
	return t.Kind() == reflect.Struct || (t.Kind() == reflect.Map && t.Key().Kind() == reflect.String)
}

// Deref returns t without its pointer indirections.
func Deref(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// Indirect dereferences the pointers and interfaces in v, and returns the zero Value if any is nil.
func Indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}
