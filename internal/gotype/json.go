// Package gotype inspects and encodes users' Go values. The package finds struct fields by
// name, and marshals values as JSON that an output parser can decode.
package gotype

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/url"
	"time"
)

// JSONOptions are the json/v2 options for values that are sent to a model. Map keys are sorted and
// omitempty works as in encoding/json. Unlike in encoding/json, a nil slice is [], HTML characters
// are not escaped, and time.Duration and url.URL are strings, as their schemas require.
var JSONOptions = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(MarshalNumber),
		json.MarshalToFunc(func(enc *jsontext.Encoder, d time.Duration) error { return enc.WriteToken(jsontext.String(d.String())) }),
		json.MarshalToFunc(func(enc *jsontext.Encoder, u url.URL) error { return enc.WriteToken(jsontext.String(u.String())) }),
	)),
)

// MarshalJSON encodes v with [JSONOptions].
func MarshalJSON(v any) ([]byte, error) { return json.Marshal(v, JSONOptions) }

// MarshalNumber writes n to enc as an unquoted number. json.Number's default encoding would quote n in a field with the
// "string" tag option, which would change prompts and therefore cache and journal keys.
func MarshalNumber(enc *jsontext.Encoder, n jsonv1.Number) error {
	return enc.WriteValue(jsontext.Value(cmp.Or(n, "0")))
}
