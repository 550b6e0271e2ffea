package gotype

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/catena/catena/internal/textutil"
)

// FindField returns the exported field of struct t that matches name. FindField compares name
// with the json tag, then the field name, then both as normalized by textutil.FoldName. As in
// Go, a field shadows more deeply embedded fields. If no field matches, the result has a nil
// Index; if several fields match at the same depth, FindField returns an error.
func FindField(t reflect.Type, name string) (reflect.StructField, error) {
	fields := ListExportedFields(t)
	nameKey := textutil.FoldName(name)
	for _, matchesName := range []func(reflect.StructField) bool{
		func(f reflect.StructField) bool { return name != "" && getJSONName(f) == name },
		func(f reflect.StructField) bool { return f.Name == name },
		func(f reflect.StructField) bool { return textutil.FoldName(f.Name) == nameKey },
		func(f reflect.StructField) bool { return nameKey != "" && textutil.FoldName(getJSONName(f)) == nameKey },
	} {
		i := slices.IndexFunc(fields, matchesName)
		if i < 0 {
			continue
		}
		for _, otherField := range fields[i+1:] {
			if len(otherField.Index) == len(fields[i].Index) && matchesName(otherField) {
				return reflect.StructField{}, fmt.Errorf("%q could be the field %s or %s of %v", name, fields[i].Name, otherField.Name, t)
			}
		}
		return fields[i], nil
	}
	return reflect.StructField{}, nil
}

// ListFieldNames returns the JSON name, or else the Go name, of each exported field of struct t.
func ListFieldNames(t reflect.Type) (names []string) {
	for _, f := range ListExportedFields(t) {
		names = append(names, cmp.Or(getJSONName(f), f.Name))
	}
	return names
}

// ListExportedFields returns the declared and promoted exported fields of t, in
// order of increasing embedding depth.
func ListExportedFields(t reflect.Type) []reflect.StructField {
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return !f.IsExported() })
	slices.SortStableFunc(fields, func(a, b reflect.StructField) int { return len(a.Index) - len(b.Index) })
	return fields
}

func getJSONName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	if name == "-" {
		return ""
	}
	return name
}
