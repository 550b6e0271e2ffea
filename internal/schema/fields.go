package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Field is a struct field that has a JSON key.
type Field struct {
	reflect.StructField // Index is relative to the outermost struct

	Key      string
	Optional bool
	rank     int // 2 × embedding depth, plus 1 if the json tag has no key; a lower rank shadows a higher rank
}

// ListFields returns the fields of struct t in declaration order, following the embedding rules of
// encoding/json. ListFields returns an error if encoding/json would silently omit a field.
func ListFields(t reflect.Type) ([]Field, error) {
	fields, err := collectFields(t, nil, []reflect.Type{t})
	if err != nil {
		return nil, err
	}
	var unshadowedFields []Field
	for _, f := range fields {
		if slices.ContainsFunc(fields, func(otherField Field) bool { return otherField.Key == f.Key && otherField.rank < f.rank }) {
			continue
		}
		if i := slices.IndexFunc(unshadowedFields, func(otherField Field) bool { return otherField.Key == f.Key }); i >= 0 {
			return nil, fmt.Errorf("%v: fields %s and %s both have the key %q", t, unshadowedFields[i].Name, f.Name, f.Key)
		}
		unshadowedFields = append(unshadowedFields, f)
	}
	return unshadowedFields, nil
}

func collectFields(t reflect.Type, index []int, enclosingTypes []reflect.Type) ([]Field, error) {
	var fields []Field
	for f := range t.Fields() {
		f.Index = slices.Concat(index, f.Index)
		if err := checkTagSyntax(f.Tag); err != nil {
			return nil, fmt.Errorf("%v.%s: %w", t, f.Name, err)
		}
		tag := f.Tag.Get("json")
		if tag == "-" || f.Tag.Get("jsonschema") == "-" {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		elemType := f.Type
		if elemType.Kind() == reflect.Pointer {
			elemType = elemType.Elem()
		}
		switch isEmbedded := f.Anonymous && key == "" && elemType.Kind() == reflect.Struct; {
		case isEmbedded && f.Tag.Get("jsonschema")+f.Tag.Get("jsonschema_description") != "":
			return nil, fmt.Errorf("%v: the embedded %v cannot have a jsonschema tag, because its fields are promoted", t, elemType)
		case isEmbedded && slices.Contains(enclosingTypes, elemType):
		case isEmbedded && !f.IsExported() && elemType != f.Type:
			return nil, fmt.Errorf("%v: an embedded pointer to the unexported %v cannot be set", t, elemType)
		case isEmbedded:
			promotedFields, err := collectFields(elemType, f.Index, append(slices.Clip(enclosingTypes), elemType))
			if err != nil {
				return nil, err
			}
			fields = append(fields, promotedFields...)
		case !f.IsExported() && strings.Contains(string(f.Tag), "json"):
			return nil, fmt.Errorf("%v.%s has a json or jsonschema tag but is not exported", t, f.Name)
		case f.IsExported():
			field := Field{StructField: f, Key: cmp.Or(key, f.Name), Optional: elemType != f.Type, rank: 2 * len(f.Index)}
			if key == "" {
				field.rank++
			}
			for option := range strings.SplitSeq(options, ",") {
				if option == "omitempty" || option == "omitzero" {
					field.Optional = true
				} else if option != "" && option != "string" {
					return nil, fmt.Errorf("%v.%s: unsupported json option %q", t, f.Name, option)
				}
			}
			fields = append(fields, field)
		}
	}
	return fields, nil
}
