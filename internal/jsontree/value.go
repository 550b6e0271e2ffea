// Package jsontree represents JSON as a tree that preserves key order and the exact
// text of numbers.
package jsontree

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A Kind is the JSON type of a Value.
type Kind uint8

// Values of Kind.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
	BareText // unquoted text in a value position; always invalid
)

// A Value is a JSON value.
type Value struct {
	Kind  Kind
	Key   string  // the member name, if the parent is an object
	Text  string  // the decoded string, or the source text of another scalar
	Items []Value // array elements or object members
}

// NewString returns s as a JSON string.
func NewString(s string) Value { return Value{Kind: String, Text: s} }

// NewInt returns n as a JSON number.
func NewInt(n int) Value { return Value{Kind: Number, Text: strconv.Itoa(n)} }

// NewBool returns b as a JSON boolean.
func NewBool(b bool) Value { return Value{Kind: Bool, Text: strconv.FormatBool(b)} }

// NewArray returns a JSON array of items.
func NewArray(items ...Value) Value { return Value{Kind: Array, Items: items} }

// Quote returns s as a JSON string literal.
func Quote(s string) string { return string(new(NewString(s)).JSON()) }

// Get returns the member of v with the given key, or nil if key is absent or v is not an object.
func (v *Value) Get(key string) *Value {
	if v.Kind == Object {
		for i := range v.Items {
			if v.Items[i].Key == key {
				return &v.Items[i]
			}
		}
	}
	return nil
}

// Add appends member with the given key and sets v.Kind to Object.
func (v *Value) Add(key string, member Value) {
	member.Key = key
	v.Kind, v.Items = Object, append(v.Items, member)
}

// IsContainer reports whether v is an array or an object.
func (v *Value) IsContainer() bool { return v.Kind == Array || v.Kind == Object }

// Parse parses doc as strict JSON, ignoring a leading byte order mark.
func Parse(doc []byte) (Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(doc, []byte("\uFEFF"))))
	v, err := parseValue(dec)
	if errors.Is(err, io.EOF) {
		return v, errors.New("the document is empty")
	} else if err != nil {
		return v, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return v, errors.New("unexpected text after the JSON value")
	}
	return v, nil
}

var kindByToken = map[jsontext.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '[': Array, '{': Object}

func parseValue(dec *jsontext.Decoder) (Value, error) {
	tok, err := dec.ReadToken()
	if err != nil {
		return Value{}, err
	}
	v := Value{Kind: kindByToken[tok.Kind()]}
	if !v.IsContainer() {
		v.Text = tok.String()
		return v, nil
	}
	for dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		var key Value
		if v.Kind == Object {
			if key, err = parseValue(dec); err != nil {
				return v, err
			}
		}
		item, err := parseValue(dec)
		if err != nil {
			return v, err
		}
		item.Key = key.Text
		v.Items = append(v.Items, item)
	}
	_, err = dec.ReadToken()
	return v, err
}

// JSON returns v as compact JSON.
func (v *Value) JSON() []byte { return v.appendTo(nil, false) }

// Canonical returns a serialization of v that is independent of key order and number
// formatting: a.Canonical() == b.Canonical() if and only if Equal(a, b).
func (v *Value) Canonical() string { return string(v.appendTo(nil, true)) }

// Equal reports whether a and b are equal, ignoring key order and number formatting.
func Equal(a, b *Value) bool {
	switch {
	case a.Kind != b.Kind || len(a.Items) != len(b.Items):
		return false
	case a.IsContainer():
		return a.Canonical() == b.Canonical()
	case a.Kind == Number:
		return a.Text == b.Text || ParseDecimal(a.Text).Compare(ParseDecimal(b.Text)) == 0
	}
	return a.Kind == Null || a.Text == b.Text
}

func (v *Value) appendTo(b []byte, canonical bool) []byte {
	switch {
	case v.Kind == Null:
		return append(b, "null"...)
	case v.Kind == String:
		b, _ = jsontext.AppendQuote(b, v.Text) // AppendQuote returns an error only after replacing invalid UTF-8
		return b
	case v.Kind == Number && canonical:
		return ParseDecimal(v.Text).appendTo(b)
	case !v.IsContainer():
		return append(b, v.Text...)
	}
	items, brackets := v.Items, "[]"
	if v.Kind == Object {
		brackets = "{}"
		if canonical {
			items = slices.Clone(items)
			slices.SortStableFunc(items, func(x, y Value) int { return strings.Compare(x.Key, y.Key) })
		}
	}
	b = append(b, brackets[0])
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		if v.Kind == Object {
			b, _ = jsontext.AppendQuote(b, items[i].Key)
			b = append(b, ':')
		}
		b = items[i].appendTo(b, canonical)
	}
	return append(b, brackets[1])
}

// Any returns v as nil, bool, [json.Number], string, []any or map[string]any.
func (v *Value) Any() any {
	switch v.Kind {
	case Null:
		return nil
	case Bool:
		return v.Text == "true"
	case Number:
		return json.Number(v.Text)
	case Array:
		list := make([]any, len(v.Items))
		for i := range v.Items {
			list[i] = v.Items[i].Any()
		}
		return list
	case Object:
		members := make(map[string]any, len(v.Items))
		for i := range v.Items {
			members[v.Items[i].Key] = v.Items[i].Any()
		}
		return members
	}
	return v.Text
}
