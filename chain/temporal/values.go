package temporal

import (
	"encoding"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/internal/gotype"
)

// maxValueBytes limits an encoded input or output, leaving about 100 KB of Temporal's 2 MB payload for metadata.
const maxValueBytes = 1_900_000

// valueOptions select the format of encoding/json v1, with overrides where v1 loses data.
//
// The json.Number marshaler and unmarshaler ignore the ",string" tag option. This behavior
// is part of the wire format, which clients and workers of different releases share.
var valueOptions = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.CallMethodsWithLegacySemantics(false), // calls pointer methods of map values, such as big.Int
	jsontext.AllowInvalidUTF8(false),
	json.RejectUnknownMembers(true),
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(gotype.MarshalNumber),
		json.MarshalToFunc(func(enc *jsontext.Encoder, u url.URL) error { return enc.WriteToken(jsontext.String(u.String())) }),
	)),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(data []byte, n *jsonv1.Number) error { return jsonv1.Unmarshal(data, n) }),
		json.UnmarshalFromFunc(decodeNumber),
		json.UnmarshalFunc(decodeURL),
	)),
)

func decodeURL(data []byte, u *url.URL) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	return u.UnmarshalBinary([]byte(text))
}

// decodeNumber stores the next value of dec, if it is a number, in v as a json.Number, to preserve every digit.
func decodeNumber(dec *jsontext.Decoder, v *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	digits, err := dec.ReadValue()
	*v = jsonv1.Number(digits)
	return err
}

// encodeValue returns v as JSON. label names v in an error: "input" or "output".
func encodeValue[T any](label string, v T) ([]byte, error) {
	data, err := json.Marshal(&v, valueOptions)
	if err == nil && len(data) > maxValueBytes {
		err = fmt.Errorf("the JSON encoding is %d bytes, expected at most %d; pass a reference instead", len(data), maxValueBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s %w: %w", label, errorpolicy.ErrNotSerializable, err)
	}
	return data, nil
}

func decodeValue[T any](label string, data []byte) (v T, err error) {
	if err := json.Unmarshal(data, &v, valueOptions); err != nil {
		return *new(T), fmt.Errorf("the %s %w: do client and worker have the same type? %w", label, errorpolicy.ErrNotSerializable, err)
	}
	return v, nil
}

func mustBeSerializable[I, O any](caller string) {
	for _, t := range []reflect.Type{reflect.TypeFor[I](), reflect.TypeFor[O]()} {
		if err := checkSerializable(t, map[reflect.Type]bool{}); err != nil {
			panic(fmt.Sprintf("temporal.%s: %v is not serializable as JSON: %v", caller, t, err))
		}
	}
}

var unmarshalerTypes = []reflect.Type{
	reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom](), reflect.TypeFor[encoding.TextUnmarshaler](),
}

// checkSerializable returns an error that names the field or type in t that does not round-trip through JSON. Types in
// visitedTypes are skipped.
func checkSerializable(t reflect.Type, visitedTypes map[reflect.Type]bool) error {
	if visitedTypes[t] || t == reflect.TypeFor[url.URL]() || slices.ContainsFunc(unmarshalerTypes, reflect.PointerTo(t).Implements) {
		return nil
	}
	visitedTypes[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkSerializable(t.Elem(), visitedTypes)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("json") == "-" || f.Name == "_" {
				continue
			}
			if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
				return fmt.Errorf("field %s is not exported: export it, or tag it `json:\"-\"` to omit it", f.Name)
			}
			if err := checkSerializable(f.Type, visitedTypes); err != nil {
				return fmt.Errorf("in %s: %w", f.Name, err)
			}
		}
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("%v is an interface", t)
		}
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%v has no JSON representation", t)
	}
	return nil
}
