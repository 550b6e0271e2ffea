package decode

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
)

// A binder is the precomputed reflection data for storing JSON values in one Go type.
type binder struct {
	typ         reflect.Type
	kind        reflect.Kind
	jsonTypes   schema.Type // the JSON types that typ can store
	elem        *binder     // binder of the element type of a pointer, slice, array or map
	key         *binder     // binder of the key type of a map
	fields      []field
	fieldIndex  map[string]int
	foldedIndex map[string]int

	// unmarshal, if non-nil, decodes the complete value v into dst; typ then has no partial values.
	unmarshal      func(v *jsontree.Value, dst reflect.Value) error
	expectedFormat string

	hasValidate bool
}

type field struct {
	key    string
	index  []int
	binder *binder
}

type validator interface{ Validate() error }

func newBinder(t reflect.Type, cache map[reflect.Type]*binder) (b *binder, err error) {
	if cache[t] != nil {
		return cache[t], nil
	}
	b = &binder{typ: t, kind: t.Kind(), hasValidate: reflect.PointerTo(t).Implements(reflect.TypeFor[validator]())}
	if cache[t] = b; b.initUnmarshal() {
		return b, nil
	}
	switch zeroValue := reflect.Zero(t); {
	case b.kind == reflect.String:
		b.jsonTypes = schema.String
	case b.kind == reflect.Bool:
		b.jsonTypes = schema.Boolean
	case zeroValue.CanInt() || zeroValue.CanUint() || zeroValue.CanFloat():
		b.jsonTypes = schema.Number
	case b.kind == reflect.Interface && t.NumMethod() == 0:
		b.jsonTypes = schema.Any
	case b.kind == reflect.Pointer:
		b.jsonTypes = schema.Any
		b.elem, err = newBinder(t.Elem(), cache)
	case b.kind == reflect.Slice || b.kind == reflect.Array:
		b.jsonTypes = schema.Array
		b.elem, err = newBinder(t.Elem(), cache)
	case b.kind == reflect.Map:
		if b.key, err = newBinder(t.Key(), cache); err == nil {
			b.jsonTypes = schema.Object
			b.elem, err = newBinder(t.Elem(), cache)
		}
	case b.kind == reflect.Struct:
		b.jsonTypes = schema.Object
		err = b.addFields(cache)
	default:
		err = fmt.Errorf("%v cannot hold a JSON value", t)
	}
	return b, err
}

func (b *binder) addFields(cache map[reflect.Type]*binder) error {
	fields, err := schema.ListFields(b.typ)
	if err != nil {
		return err
	}
	b.fieldIndex, b.foldedIndex = map[string]int{}, map[string]int{}
	for i, f := range fields {
		childBinder, err := newBinder(f.Type, cache)
		if err != nil {
			return err
		}
		b.fields = append(b.fields, field{f.Key, f.Index, childBinder})
		b.fieldIndex[f.Key], b.foldedIndex[textutil.FoldName(f.Key)] = i, i
	}
	return nil
}

// addFieldAlias returns the field index for key. If key matches only after FoldName, key is added to b.fieldIndex.
func (b *binder) addFieldAlias(key string) (int, bool) {
	i, ok := b.fieldIndex[key]
	if !ok {
		if i, ok = b.foldedIndex[textutil.FoldName(key)]; ok {
			b.fieldIndex[key] = i
		}
	}
	return i, ok
}

var subNanosecondPattern = regexp.MustCompile(`^\d{9}0*[1-9]`)

// initUnmarshal sets b.unmarshal and returns true if b.typ requires custom unmarshaling.
func (b *binder) initUnmarshal() bool {
	b.jsonTypes, b.expectedFormat = schema.String, "a valid "+b.typ.String()
	switch pointerType := reflect.PointerTo(b.typ); {
	case b.typ == reflect.TypeFor[json.Number]():
		b.jsonTypes = schema.Number
		b.unmarshal = func(v *jsontree.Value, dst reflect.Value) error { dst.SetString(v.Text); return nil }
	case b.typ == reflect.TypeFor[time.Time]():
		b.expectedFormat, b.unmarshal = "a date and time as YYYY-MM-DDThh:mm:ssZ or with a UTC offset", func(v *jsontree.Value, dst reflect.Value) error {
			if _, fraction, _ := strings.Cut(v.Text, "."); len(fraction) > 9 && subNanosecondPattern.MatchString(fraction) {
				return errors.New("it is finer than a nanosecond")
			}
			return unmarshalText(v, dst)
		}
	case b.typ == reflect.TypeFor[time.Duration]():
		b.expectedFormat = `a duration such as "1h30m"`
		b.unmarshal = func(v *jsontree.Value, dst reflect.Value) error {
			d, err := time.ParseDuration(v.Text)
			dst.SetInt(int64(d))
			return err
		}
	case b.typ == reflect.TypeFor[url.URL]():
		b.unmarshal = func(v *jsontree.Value, dst reflect.Value) error {
			return dst.Addr().Interface().(*url.URL).UnmarshalBinary([]byte(v.Text))
		}
	case pointerType.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointerType.Implements(reflect.TypeFor[jsonv2.UnmarshalerFrom]()) ||
		(schema.IsBytes(b.typ) && !schema.IsTextUnmarshaler(b.typ)):
		b.jsonTypes = schema.Any
		b.unmarshal = func(v *jsontree.Value, dst reflect.Value) error {
			return jsonv2.Unmarshal(v.JSON(), dst.Addr().Interface())
		}
	case schema.IsTextUnmarshaler(b.typ):
		b.unmarshal = unmarshalText
	}
	return b.unmarshal != nil
}

func unmarshalText(v *jsontree.Value, dst reflect.Value) error {
	return dst.Addr().Interface().(interface{ UnmarshalText([]byte) error }).UnmarshalText([]byte(v.Text))
}

type assignment struct {
	binder *binder
	schema *CompiledSchema
}

// checkAssignable returns an error, with the suffix location, if b.typ cannot store every value that
// valueSchema declares. It skips the pairs in visitedAssignments, so that recursive types terminate.
func checkAssignable(b *binder, valueSchema *CompiledSchema, location string, visitedAssignments map[assignment]bool) error {
	if b, valueSchema = b.dereference(), valueSchema.nonNull(); visitedAssignments[assignment{b, valueSchema}] || b.jsonTypes == schema.Any {
		return nil
	}
	visitedAssignments[assignment{b, valueSchema}] = true
	if types := valueSchema.getPossibleTypes(); len(valueSchema.anyOf) == 0 && types != schema.Any && types&^(b.jsonTypes|schema.Null) != 0 {
		return fmt.Errorf("%v cannot hold %s%s", b.typ, valueSchema.describeType(), location)
	}
	for _, branch := range valueSchema.anyOf {
		if err := checkAssignable(b, branch, location, visitedAssignments); err != nil {
			return err
		}
	}
	childLocation, keyByField := cmp.Or(location, ", at "), map[int]string{}
	for _, p := range valueSchema.properties {
		childBinder := b.elem
		if b.kind == reflect.Struct {
			i, ok := b.addFieldAlias(p.name)
			if !ok {
				return fmt.Errorf("%v has no field for the key %q%s", b.typ, p.name, location)
			}
			if otherKey, ok := keyByField[i]; ok {
				return fmt.Errorf("%v has one field for the keys %q and %q%s", b.typ, otherKey, p.name, location)
			}
			childBinder, keyByField[i] = b.fields[i].binder, p.name
		}
		if b.jsonTypes != schema.Object {
			break
		}
		if err := checkAssignable(childBinder, p.schema, childLocation+"/"+p.name, visitedAssignments); err != nil {
			return err
		}
	}
	switch {
	case b.jsonTypes == schema.Array && valueSchema.itemSchema != nil:
		return checkAssignable(b.elem, valueSchema.itemSchema, childLocation+"/*", visitedAssignments)
	case b.kind == reflect.Map && valueSchema.extraSchema != nil:
		return checkAssignable(b.elem, valueSchema.extraSchema, childLocation+"/*", visitedAssignments)
	}
	return nil
}
