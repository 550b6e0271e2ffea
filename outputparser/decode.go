package outputparser

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

// Decode decodes the single value in response and also returns the applied repairs; see
// docs/repairs.md. On failure, Decode returns the zero T and an [*Error].
//
// An interface in T receives nil, bool, json.Number, string, []any or map[string]any, so numbers
// lose no precision. Decoded strings share memory with response.
func (s *Schema[T]) Decode(response string) (T, []Repair, error) {
	v, repairs, failure := s.decode(response, &s.opts)
	if failure != nil {
		return *new(T), nil, newError(failure, response)
	}
	return v, repairs, nil
}

func (s *Schema[T]) decode(response string, opts *decode.Options) (v T, repairs []Repair, failure *decode.Failure) {
	if s.scalarParser != nil {
		repairs, failure = s.decodeScalar(response, opts, &v)
	} else {
		repairs, failure = s.decoder.Decode(response, opts, reflect.ValueOf(&v).Elem())
	}
	return v, repairs, s.runChecks(v, failure)
}

// runChecks returns failure if it is non-nil, and otherwise the errors of s.checks for v, or nil.
func (s *Schema[T]) runChecks(v T, failure *decode.Failure) *decode.Failure {
	if failure != nil {
		return failure
	}
	var problems []decode.Problem
	for _, check := range s.checks {
		if err := check(v); err != nil {
			problems = append(problems, decode.Problem{Err: err})
		}
	}
	if problems == nil {
		return nil
	}
	return &decode.Failure{Problems: problems}
}

// decodeValue validates value, which was parsed from a non-JSON format, and converts it to a T.
func (s *Schema[T]) decodeValue(value *jsontree.Value) (T, []Repair, *decode.Failure) {
	if s.scalarParser != nil {
		return s.decode(string(value.JSON()), &s.opts)
	}
	var v T
	repairs, failure := s.decoder.DecodeValue(value, &s.opts, reflect.ValueOf(&v).Elem())
	if failure == nil {
		failure = decode.CheckElision(value)
	}
	return v, repairs, s.runChecks(v, failure)
}

// decodeResult returns failure if it is non-nil, and otherwise decodes result.Values to one output. All values except
// placeholder templates must be valid and equal, because each value is a candidate for the output.
func (s *Schema[T]) decodeResult(result textformat.Result, failure *decode.Failure) (output T, repairs []Repair, _ *decode.Failure) {
	if failure != nil {
		return output, nil, failure
	}
	var firstValue *jsontree.Value
	var selectionRepairs []Repair
	for i := range result.Values {
		value := &result.Values[i]
		if s.decoder.IsTemplate(value) {
			selectionRepairs = mergeRepairs(selectionRepairs, []Repair{{Kind: "prose"}})
			continue
		}
		v, valueRepairs, failure := s.decodeValue(value)
		switch {
		case failure != nil:
			return output, nil, failure
		case firstValue == nil:
			firstValue, output, repairs = value, v, valueRepairs
		case !reflect.DeepEqual(v, output):
			return output, nil, decode.NewFailure(decode.Ambiguous, "one answer", fmt.Sprintf("two different ones, %.80s and %.80s", firstValue.JSON(), value.JSON()))
		default:
			selectionRepairs = mergeRepairs(selectionRepairs, []Repair{{Kind: "repeated_value"}})
		}
	}
	if firstValue == nil {
		return output, nil, decode.NewFailure(decode.Invalid, "real values", "a template with placeholders")
	}
	return output, append(mergeRepairs(selectionRepairs, result.Repairs), repairs...), nil
}

// mergeRepairs appends to base each element of additionalRepairs that is not in base, using a linear search.
func mergeRepairs(base, additionalRepairs []Repair) []Repair {
	return append(base, slices.DeleteFunc(additionalRepairs, func(r Repair) bool { return slices.Contains(base, r) })...)
}

// rejectRepairs returns a failure if repairs is non-empty and opts.Strict ([NoRepairs]) is set.
func rejectRepairs(opts *decode.Options, repairs []Repair) *decode.Failure {
	if !opts.Strict || len(repairs) == 0 {
		return nil
	}
	return decode.NewRepairFailure(repairs, "exactly the format asked for")
}

// Unmarshal decodes and validates data, a program-generated JSON document such as a request body.
// Unlike [Schema.Decode], Unmarshal does not search surrounding text for a value and applies no
// repair. A null optional field is treated as absent.
//
// The error is an [*Error] if data exceeds [MaxBytes], or its value violates the schema or a Check.
// Any other error means that data is not valid JSON or is nested deeper than [MaxDepth], and does
// not match [ErrTooLarge].
func (s *Schema[T]) Unmarshal(data []byte) (T, error) {
	var value, zero T
	text := string(data)
	if failure := decode.CheckSize(text, s.opts.MaxBytes); failure != nil {
		return zero, newError(failure, text)
	}
	tree, err := jsontree.Parse(data)
	if err == nil && exceedsDepth(tree, s.opts.MaxDepth) {
		err = fmt.Errorf("more than %d levels of nesting", s.opts.MaxDepth)
	}
	if err != nil {
		return zero, fmt.Errorf("invalid JSON: %s", textutil.Truncate(err.Error(), 500))
	}
	opts := decode.Options{MaxDepth: s.opts.MaxDepth, Strict: true, NullForAbsent: true}
	_, failure := s.decoder.DecodeValue(&tree, &opts, reflect.ValueOf(&value).Elem())
	if failure = s.runChecks(value, failure); failure != nil {
		return zero, newError(failure, text)
	}
	return value, nil
}

func exceedsDepth(v jsontree.Value, maxDepth int) bool {
	if maxDepth == 0 {
		return v.IsContainer()
	}
	return slices.ContainsFunc(v.Items, func(item jsontree.Value) bool { return exceedsDepth(item, maxDepth-1) })
}
