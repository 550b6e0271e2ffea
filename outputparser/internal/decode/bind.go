package decode

import (
	jsonv2 "encoding/json/v2"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
)

var kindTypes = [...]schema.Type{
	jsontree.Bool: schema.Boolean, jsontree.Number: schema.Number, jsontree.String: schema.String,
	jsontree.Array: schema.Array, jsontree.Object: schema.Object, jsontree.BareText: 0,
}

// bindValue uses b to store the aligned value v in the zero value dst. If callValidate is true, bindValue also
// calls the Validate method of each value whose children have no problems.
func (a *aligner) bindValue(b *binder, v *jsontree.Value, dst reflect.Value, callValidate bool) {
	failureCount := a.failureCount
	switch {
	case v.Kind == jsontree.Null && (b.unmarshal == nil || b.jsonTypes != schema.Any):
		return
	case v.Kind != jsontree.Null && b.jsonTypes&kindTypes[v.Kind] == 0:
		a.reportValue(schema.DescribeType(&schema.Node{Types: b.jsonTypes}), v)
	case b.unmarshal != nil:
		if err := b.unmarshal(v, dst); err != nil && a.countFailure() {
			a.addProblem(b.expectedFormat, formatValue(v)+" ("+textutil.Truncate(formatUnmarshalError(err), 200)+")")
		}
	case b.kind == reflect.String:
		dst.SetString(v.Text)
	case b.kind == reflect.Struct:
		a.bindStruct(b, v, dst, callValidate)
	case b.kind == reflect.Bool:
		dst.SetBool(v.Text == "true")
	case b.kind == reflect.Slice || b.kind == reflect.Array:
		a.bindList(b, v, dst, callValidate)
	case b.kind == reflect.Pointer:
		dst.Set(reflect.New(b.elem.typ))
		a.bindValue(b.elem, v, dst.Elem(), callValidate)
	case b.kind == reflect.Interface:
		dst.Set(reflect.ValueOf(v.Any()))
	case b.kind == reflect.Map:
		a.bindMap(b, v, dst, callValidate)
	case !bindNumber(v.Text, dst):
		a.reportValue(describeRange(dst), v)
	}
	if callValidate && b.hasValidate && a.failureCount == failureCount {
		if err := dst.Addr().Interface().(validator).Validate(); err != nil && a.countFailure() {
			a.problems = append(a.problems, Problem{Path: a.path.Path(), Err: err})
		}
	}
}

// formatUnmarshalError returns the text of err, which is sent to the model and so must be stable.
// encoding/json/v2 chooses between "cannot" and "unable to" at random in each process.
func formatUnmarshalError(err error) string {
	text := err.Error()
	for pendingErrors := []error{err}; len(pendingErrors) > 0; pendingErrors = pendingErrors[1:] {
		switch e := pendingErrors[0].(type) { //nolint:errorlint // the loop visits every wrapped error
		case *jsonv2.SemanticError:
			text = strings.Replace(text, e.Error(), unstablePrefixPattern.ReplaceAllString(e.Error(), "json: cannot"), 1)
			pendingErrors = append(pendingErrors, e.Err)
		case interface{ Unwrap() error }:
			pendingErrors = append(pendingErrors, e.Unwrap())
		case interface{ Unwrap() []error }:
			pendingErrors = append(pendingErrors, e.Unwrap()...)
		}
	}
	return text
}

var unstablePrefixPattern = regexp.MustCompile(`^json: unable to`)

// setScalar is the fast path that stores a scalar v in dst. It returns false if v requires bindValue.
func (b *binder) setScalar(v *jsontree.Value, dst reflect.Value) bool {
	switch {
	case b.unmarshal != nil || b.hasValidate:
		return false
	case b.kind == reflect.String && v.Kind == jsontree.String:
		dst.SetString(v.Text)
	case b.kind == reflect.Bool && v.Kind == jsontree.Bool:
		dst.SetBool(v.Text == "true")
	case v.Kind != jsontree.Number:
		return false
	case b.kind == reflect.Int || b.kind == reflect.Int64:
		n, err := strconv.Atoi(v.Text)
		dst.SetInt(int64(n))
		return err == nil
	case b.kind == reflect.Float64 && len(v.Text) <= 15:
		f, err := strconv.ParseFloat(v.Text, 64)
		dst.SetFloat(f)
		return err == nil && f != 0
	default:
		return false
	}
	return true
}

func (a *aligner) bindStruct(b *binder, v *jsontree.Value, dst reflect.Value, callValidate bool) {
	a.path.PushContainer(v)
	fieldIndex := 0
	for i := range v.Items {
		item := &v.Items[i]
		if fieldIndex >= len(b.fields) || b.fields[fieldIndex].key != item.Key {
			index, ok := b.fieldIndex[item.Key]
			if !ok {
				continue // the schema allows item.Key, but the struct has no matching field
			}
			fieldIndex = index
		}
		f := &b.fields[fieldIndex]
		fieldIndex++
		field := dst.Field(f.index[0])
		if len(f.index) > 1 {
			field = f.resolveField(dst)
		}
		if !f.binder.setScalar(item, field) {
			a.path.SetItem(i)
			a.bindValue(f.binder, item, field, callValidate)
		}
	}
	a.path.Pop()
}

// resolveField returns the field f of structValue. Each embedded struct pointer along f.index is
// cloned, so that earlier copies of structValue do not change.
func (f *field) resolveField(structValue reflect.Value) reflect.Value {
	for _, i := range f.index {
		if structValue.Kind() == reflect.Pointer {
			clone := reflect.New(structValue.Type().Elem())
			if !structValue.IsNil() {
				clone.Elem().Set(structValue.Elem())
			}
			structValue.Set(clone)
			structValue = clone.Elem()
		}
		structValue = structValue.Field(i)
	}
	return structValue
}

func (a *aligner) bindList(b *binder, v *jsontree.Value, dst reflect.Value, callValidate bool) {
	switch n := len(v.Items); {
	case b.kind == reflect.Array && n != dst.Len():
		a.reportValue(fmt.Sprintf("a list of %d", dst.Len()), v)
		return
	case b.kind == reflect.Slice && n == 0:
		dst.Set(reflect.MakeSlice(b.typ, 0, 0))
	case b.kind == reflect.Slice:
		dst.Grow(n)
		dst.SetLen(n)
	}
	a.path.Push()
	for i := range v.Items {
		if item := dst.Index(i); !b.elem.setScalar(&v.Items[i], item) {
			a.path.SetIndex(i)
			a.bindValue(b.elem, &v.Items[i], item, callValidate)
		}
	}
	a.path.Pop()
}

func (a *aligner) bindMap(b *binder, v *jsontree.Value, dst reflect.Value, callValidate bool) {
	dst.Set(reflect.MakeMapWithSize(b.typ, len(v.Items)))
	key, elem := reflect.New(b.key.typ).Elem(), reflect.New(b.elem.typ).Elem()
	failureCount := a.failureCount
	a.path.PushContainer(v)
	for i := range v.Items {
		a.path.SetItem(i)
		a.bindKey(b.key, v.Items[i].Key, key, callValidate)
		if !b.elem.setScalar(&v.Items[i], elem) {
			elem.SetZero()
			a.bindValue(b.elem, &v.Items[i], elem, callValidate)
		}
		if dst.SetMapIndex(key, elem); dst.Len() <= i && a.failureCount == failureCount && a.countFailure() {
			a.failureKind = Ambiguous
			a.addProblem("each key once", "another spelling of an earlier key")
		}
	}
	a.path.Pop()
}

func (a *aligner) bindKey(b *binder, text string, dst reflect.Value, callValidate bool) {
	key := jsontree.NewString(text)
	if b.setScalar(&key, dst) {
		return
	}
	if b.jsonTypes == schema.Number && jsontree.IsNumber(text) {
		key.Kind = jsontree.Number
	}
	dst.SetZero()
	a.bindValue(b, a.newValue(key), dst, callValidate)
}

// bindNumber stores the JSON number text in dst, and returns false on overflow, underflow or data
// loss. A decimal fraction is rounded to the precision of dst, but an integer must round-trip.
func bindNumber(text string, dst reflect.Value) bool {
	if dst.CanFloat() {
		bitSize := dst.Type().Bits()
		f, err := strconv.ParseFloat(text, bitSize)
		dst.SetFloat(f)
		if f == 0 {
			return jsontree.ParseDecimal(text).IsZero()
		}
		if integerPart, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" {
			text = integerPart
		}
		return err == nil && (len(text) <= 7 || !jsontree.IsDigits(text) ||
			strconv.FormatFloat(f, 'f', -1, bitSize) == text || strconv.FormatFloat(f, 'f', 0, bitSize) == text)
	}
	if !jsontree.IsDigits(text) || text == "-0" {
		text, _ = jsontree.ParseDecimal(text).Integer()
	}
	if dst.CanUint() {
		n, err := strconv.ParseUint(text, 10, 64)
		dst.SetUint(n)
		return err == nil && !dst.OverflowUint(n)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	dst.SetInt(n)
	return err == nil && !dst.OverflowInt(n)
}

func describeRange(dst reflect.Value) string {
	bitSize := dst.Type().Bits()
	switch maxUnsigned := ^uint64(0) >> (64 - bitSize); {
	case dst.CanUint():
		return fmt.Sprintf("an integer from 0 to %d", maxUnsigned)
	case dst.CanInt():
		return fmt.Sprintf("an integer from -%d to %d", maxUnsigned/2+1, maxUnsigned/2)
	}
	return fmt.Sprintf("a number that a %d-bit float can hold", bitSize)
}
