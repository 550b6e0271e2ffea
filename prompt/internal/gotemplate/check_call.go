package gotemplate

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/catena/catena/prompt/internal/variable"
)

var (
	boolType   = reflect.TypeFor[bool]()
	intType    = reflect.TypeFor[int]()
	stringType = reflect.TypeFor[string]()
)

// A kindClass is a set of reflect.Kind values that text/template treats as mutually comparable.
type kindClass int

const (
	otherClass kindClass = iota
	boolClass
	intClass
	floatClass
	stringClass
)

func classifyKind(t reflect.Type) kindClass {
	switch k := t.Kind(); {
	case k == reflect.Bool:
		return boolClass
	case k >= reflect.Int && k <= reflect.Uintptr:
		return intClass
	case k == reflect.Float32 || k == reflect.Float64:
		return floatClass
	case k == reflect.String:
		return stringClass
	}
	return otherClass
}

// checkFunctionCall returns the result type of the function name, or an error if the function rejects argTypes.
func (c *checker) checkFunctionCall(name string, argTypes []staticType) (staticType, error) {
	if name == variable.InstructionsName {
		return staticType{}, errors.New("it must be the entire action, as in {{format_instructions}}: its text is not available until the model call")
	}
	if name == "join" && c.config.Funcs[name] == nil && len(argTypes) > 0 {
		if err := checkKind(argTypes[0].typ, "is not a list", reflect.Slice, reflect.Array); err != nil {
			return staticType{}, err
		}
	}
	if f, ok := c.funcs[name]; ok {
		return checkCall(reflect.TypeOf(f), argTypes)
	}
	minArgCount, maxArgCount := 1, len(argTypes)
	switch name {
	case "not", "len":
		maxArgCount = 1
	case "eq":
		minArgCount = 2
	case "ne", "lt", "le", "gt", "ge":
		minArgCount, maxArgCount = 2, 2
	}
	if len(argTypes) < minArgCount || len(argTypes) > maxArgCount {
		return staticType{}, fmt.Errorf("wrong number of arguments: %d, expected %d", len(argTypes), minArgCount)
	}

	t := argTypes[0].typ
	switch name {
	case "not":
		return staticType{typ: boolType}, nil
	case "and", "or":
		if slices.ContainsFunc(argTypes, func(a staticType) bool { return a.typ != t }) {
			return staticType{}, nil
		}
		return staticType{typ: t}, nil
	case "len":
		return staticType{typ: intType}, checkKind(t, "has no length", reflect.Array, reflect.Chan, reflect.Map, reflect.Slice, reflect.String)
	case "slice":
		if t != nil && variable.Deref(t).Kind() == reflect.Array {
			t = reflect.SliceOf(variable.Deref(t).Elem())
		}
		return staticType{typ: t}, checkKind(t, "cannot be sliced", reflect.Slice, reflect.String)
	case "index":
		return checkIndex(argTypes[0], argTypes[1:])
	case "call":
		if err := checkKind(t, "cannot be called", reflect.Func); err != nil || t == nil {
			return staticType{}, err
		}
		return checkCall(variable.Deref(t), make([]staticType, len(argTypes)-1))
	}
	return staticType{typ: boolType}, checkComparison(name != "eq" && name != "ne", argTypes)
}

func checkKind(t reflect.Type, message string, kinds ...reflect.Kind) error {
	if t == nil || slices.Contains(kinds, variable.Deref(t).Kind()) {
		return nil
	}
	return fmt.Errorf("%v %s", t, message)
}

func checkIndex(containerType staticType, keyTypes []staticType) (staticType, error) {
	for _, keyType := range keyTypes {
		if containerType.typ == nil {
			return staticType{}, nil
		}
		t := variable.Deref(containerType.typ)
		if _, err := resolveKeyType(t, keyType.typ); err != nil {
			return staticType{}, err
		}
		if t.Kind() == reflect.String {
			t = reflect.TypeFor[[]byte]()
		}
		containerType = newStaticType(t.Elem())
	}
	return containerType, nil
}

// resolveKeyType returns the key or index type of t, or an error if a non-nil keyType cannot index t.
func resolveKeyType(t, keyType reflect.Type) (reflect.Type, error) {
	if err := checkKind(t, "cannot be indexed", reflect.Array, reflect.Map, reflect.Slice, reflect.String); err != nil {
		return nil, err
	}
	expectedType := intType
	if t.Kind() == reflect.Map {
		expectedType = t.Key()
	}
	if keyType != nil && !keyType.AssignableTo(expectedType) && (classifyKind(keyType) != intClass || classifyKind(expectedType) != intClass) {
		return nil, fmt.Errorf("%v cannot be indexed by %v", t, keyType)
	}
	return expectedType, nil
}

func checkComparison(isOrdered bool, argTypes []staticType) error {
	firstType := argTypes[0].typ
	for _, a := range argTypes {
		switch {
		case a.typ == nil:
		case isOrdered && classifyKind(a.typ) <= boolClass:
			return fmt.Errorf("%v is not an ordered type", a.typ)
		case firstType != nil && classifyKind(a.typ) != classifyKind(firstType):
			return fmt.Errorf("cannot compare %v with %v", firstType, a.typ)
		}
	}
	return nil
}

// checkCall returns the result type of funcType, or an error if a template cannot call funcType with argTypes.
func checkCall(funcType reflect.Type, argTypes []staticType) (staticType, error) {
	if n := funcType.NumOut(); n != 1 && (n != 2 || funcType.Out(1) != reflect.TypeFor[error]()) {
		return staticType{}, errors.New("it must return one value, or a value and an error")
	}
	fixedArgCount := funcType.NumIn()
	if funcType.IsVariadic() {
		fixedArgCount--
	}
	if len(argTypes) < fixedArgCount || (len(argTypes) > fixedArgCount && !funcType.IsVariadic()) {
		return staticType{}, fmt.Errorf("wrong number of arguments: %d, expected %d", len(argTypes), fixedArgCount)
	}
	for i, argType := range argTypes {
		expectedType := funcType.In(min(i, funcType.NumIn()-1))
		if i >= fixedArgCount {
			expectedType = expectedType.Elem()
		}
		if !argType.isAssignableTo(expectedType) {
			return staticType{}, fmt.Errorf("argument %d has type %v, expected %v", i+1, argType.typ, expectedType)
		}
	}
	return newStaticType(funcType.Out(0)), nil
}

// isAssignableTo reports whether text/template accepts s for a parameter of type expectedType.
func (s staticType) isAssignableTo(expectedType reflect.Type) bool {
	switch {
	case s.typ == nil, expectedType == reflect.TypeFor[reflect.Value](), s.typ.AssignableTo(expectedType):
		return true
	case s.isConstant:
		isNumeric := func(t reflect.Type) bool { return classifyKind(t) == intClass || classifyKind(t) == floatClass }
		return classifyKind(s.typ) == classifyKind(expectedType) || (isNumeric(s.typ) && isNumeric(expectedType))
	}
	return reflect.PointerTo(s.typ).AssignableTo(expectedType) || (s.typ.Kind() == reflect.Pointer && s.typ.Elem().AssignableTo(expectedType))
}
