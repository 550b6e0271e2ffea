package langchain

import (
	"encoding/json/v2"
	"fmt"
	"reflect"

	"github.com/catena/catena/internal/gotype"
)

// buildInput converts the values under c.inputKeys to the chain's input type.
func (c *Chain[I, O]) buildInput(values map[string]any) (in I, err error) {
	target := reflect.ValueOf(&in).Elem()
	if isStructOrMap(target.Type()) {
		ensureAllocated(target) // the input must be non-nil even if c.inputKeys is empty
	}
	for _, key := range c.inputKeys {
		switch value, ok := values[key]; {
		case !ok:
			return in, fmt.Errorf("missing input key %q", key)
		case len(c.inputKeys) == 1 && isCompleteInput(target.Type(), value):
			err = assignValue(target, value)
		default:
			err = assignKey(target, key, value)
		}
		if err != nil {
			return in, fmt.Errorf("%s: %w", key, err)
		}
	}
	return in, nil
}

func isStructOrMap(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
}

// isCompleteInput reports whether value is the entire input rather than one field of
// inputType, for example the output of a preceding Chain.
func isCompleteInput(inputType reflect.Type, value any) bool {
	return !isStructOrMap(inputType) || (reflect.TypeOf(value) == inputType && inputType != reflect.TypeFor[map[string]any]())
}

// assignKey sets the struct field or map entry of v named key to value.
func assignKey(v reflect.Value, key string, value any) error {
	if v = ensureAllocated(v); v.Kind() == reflect.Map {
		k, entry := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := assignValue(k, key); err != nil {
			return err
		}
		err := assignValue(entry, value)
		v.SetMapIndex(k, entry)
		return err
	}
	f, err := gotype.FindField(v.Type(), key)
	if err != nil {
		return err
	} else if f.Index == nil {
		return fmt.Errorf("%v has no such field", v.Type())
	}
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer && !v.CanSet() {
			return fmt.Errorf("the embedded %v is not exported", v.Type())
		}
		v = ensureAllocated(v).Field(i)
	}
	return assignValue(v, value)
}

// ensureAllocated dereferences v if v is a pointer, and returns the struct or map. A
// nil pointer or nil map is allocated first.
func ensureAllocated(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	if v.Kind() == reflect.Map && v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	return v
}

// assignValue sets v to value. It converts through JSON only if value is not
// assignable, because JSON rounds numbers, omits unexported fields and encodes
// bytes as base64.
func assignValue(v reflect.Value, value any) error {
	source := reflect.ValueOf(value)
	_, isBytes := value.([]byte)
	_, isString := value.(string)
	switch {
	case source.IsValid() && source.Type().AssignableTo(v.Type()):
		v.Set(source)
	case isBytes && v.Kind() == reflect.String, isString && v.Type() == reflect.TypeFor[[]byte]():
		v.Set(source.Convert(v.Type()))
	default:
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, v.Addr().Interface(), json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true))
	}
	return nil
}
