package outputparser

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

// Enum returns a schema that accepts one of values, ignoring case. A sentence that contains a value
// is rejected: "Not approved" does not match "approved". Enum panics if values is empty or has a
// duplicate.
func Enum[T ~string](values ...T) *Schema[T] {
	if len(values) == 0 {
		panic("outputparser.Enum: values is empty")
	}
	enumValues, seenValues := jsontree.NewArray(), map[T]bool{}
	for _, v := range values {
		if seenValues[v] {
			panic(fmt.Sprintf("outputparser.Enum: duplicate value %q", string(v)))
		}
		seenValues[v], enumValues.Items = true, append(enumValues.Items, jsontree.NewString(string(v)))
	}
	return newStringSchema[T]("enum", enumValues, nil)
}

// Boolean returns the schema of a bool. Unlike For[bool], it also accepts "yes" and "no".
func Boolean(opts ...Option) *Schema[bool] {
	s := For[bool](opts...)
	s.scalarParser = &scalarParser[bool]{isFallback: true, parse: func(text string) (bool, string, *decode.Failure) {
		if yes, ok := textformat.ParseYesNo(text); ok {
			return yes, "yes_no", nil
		}
		return false, "", decode.NewFailure(decode.Invalid, "true or false", "other text")
	}}
	return s
}

// Number returns the schema of one number in the range of T. The number is never extracted from a
// sentence, rounded, or separated from a unit.
func Number[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64](opts ...Option) *Schema[T] {
	return For[T](opts...)
}

// Date returns the schema of a date, which is decoded as midnight in UTC. It requests YYYY-MM-DD
// and accepts other unambiguous formats: "4 March 2027" and "13/04/2027", but not "03/04/2027".
func Date(opts ...Option) *Schema[time.Time] {
	return newTimeSchema("format", "date", opts, textformat.ParseDate, time.DateOnly)
}

// DateTime returns the schema of a date and time. It rejects a time without a UTC offset, and a
// zone abbreviation such as CST, which several zones share.
func DateTime(opts ...Option) *Schema[time.Time] {
	parse := func(text string) (time.Time, *decode.Failure) { return textformat.ParseDateTime(text, nil) }
	return newTimeSchema("format", "date-time", opts, parse, time.RFC3339)
}

// DateTimeIn is like [DateTime] for a local time in loc, so that the model need not compute an
// offset. An explicit offset is preserved. A time that a zone transition skips or repeats is
// rejected. DateTimeIn panics if loc is nil.
func DateTimeIn(loc *time.Location, opts ...Option) *Schema[time.Time] {
	if loc == nil {
		panic("outputparser.DateTimeIn: loc is nil")
	}
	description := "The local date and time as YYYY-MM-DDThh:mm:ss"
	if name := loc.String(); name != "" && loc != time.Local {
		description += ", in " + name
	}
	parse := func(text string) (time.Time, *decode.Failure) { return textformat.ParseDateTime(text, loc) }
	return newTimeSchema("description", description+".", opts, parse, time.RFC3339, "2006-01-02T15:04:05")
}

// newTimeSchema returns a string schema with keyword set to value, decoded by parse. Only layouts need no repair.
func newTimeSchema(keyword, value string, opts []Option, parse func(string) (time.Time, *decode.Failure), layouts ...string) *Schema[time.Time] {
	s := newStringSchema[time.Time](keyword, jsontree.NewString(value), opts)
	s.scalarParser = &scalarParser[time.Time]{parse: func(text string) (time.Time, string, *decode.Failure) {
		t, failure := parse(text)
		if slices.ContainsFunc(layouts, func(layout string) bool { _, err := time.Parse(layout, text); return err == nil }) {
			return t, "", failure
		}
		return t, "date_format", failure
	}}
	return s
}

// newStringSchema returns the schema of a string with keyword set to value.
func newStringSchema[T any](keyword string, value jsontree.Value, opts []Option) *Schema[T] {
	var tree jsontree.Value
	tree.Add("type", jsontree.NewString("string"))
	tree.Add(keyword, value)
	doc := must(schema.Parse(tree.JSON()))
	s := must(newSchema[T](doc, false, opts))
	if s.opts.Name == "Time" {
		s.opts.Name = "date"
	}
	return s
}

// A scalarParser parses a scalar from a response that consists of one string or bare text.
type scalarParser[T any] struct {
	isFallback bool // run parse only if JSON decoding fails
	parse      func(text string) (v T, repairKind string, failure *decode.Failure)
}

var getStringDecoder = sync.OnceValue(func() *decode.Decoder { return For[string]().decoder })

func (s *Schema[T]) decodeScalar(response string, opts *decode.Options, dst *T) (repairs []Repair, jsonFailure *decode.Failure) {
	if s.scalarParser.isFallback {
		if repairs, jsonFailure = s.decoder.Decode(response, opts, reflect.ValueOf(dst).Elem()); jsonFailure == nil || opts.Strict {
			return repairs, jsonFailure
		}
	}
	text, repairs, failure := extractScalarText(response, opts)
	if failure == nil {
		var repairKind string
		if *dst, repairKind, failure = s.scalarParser.parse(strings.TrimSpace(text)); repairKind != "" {
			repairs = append(repairs, Repair{Kind: repairKind})
		}
	}
	if failure != nil {
		return nil, cmp.Or(jsonFailure, failure)
	}
	return repairs, rejectRepairs(opts, repairs)
}

// extractScalarText returns the JSON string in response, or else its bare text.
func extractScalarText(response string, opts *decode.Options) (text string, repairs []Repair, failure *decode.Failure) {
	repairs, failure = getStringDecoder().Decode(response, opts, reflect.ValueOf(&text).Elem())
	if failure == nil || failure.Kind != decode.NoValue {
		return text, repairs, failure
	}
	if text, failure = decode.StripReasoning(response); len(text) != len(response) {
		repairs = append(repairs, Repair{Kind: "think"})
	}
	return getStringDecoder().ExtractBareText(text, opts), append(repairs, Repair{Kind: "bare_text"}), failure
}
