package outputparser

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
)

// A Function is a function that a model may call, with arguments that decode to a value of type I.
// [As] creates a Function for [OneOf] and [Calls].
type Function[I any] struct {
	tool                 llms.Tool
	argumentsDescription string
	opts                 decode.Options
	decode               func(arguments string) (I, []Repair, *decode.Failure)
}

// As returns a function whose arguments are decoded as a T and returned as an I, which is usually
// an interface: As[Action](For[Search]()). If only *T implements I, the value is a *T.
// [Schema.Named] sets the function's name and description.
//
// As panics if neither T nor *T is assignable to I, or if s does not describe an object.
func As[I, T any](s *Schema[T]) Function[I] {
	t, targetType := reflect.TypeFor[T](), reflect.TypeFor[I]()
	isAssignable := func(t reflect.Type) bool {
		return t == targetType || (targetType.Kind() == reflect.Interface && t.Implements(targetType))
	}
	byValue := isAssignable(t)
	if !byValue && !isAssignable(reflect.PointerTo(t)) {
		panic(fmt.Sprintf("outputparser.As: neither %v nor a pointer to it is a %v", t, targetType))
	}
	root := s.parseRoot()
	if root.Target().Types != schema.Object {
		panic(fmt.Sprintf("outputparser.As: the schema of %v is not an object, which function arguments require", t))
	}
	return Function[I]{
		tool:                 llms.Tool{Name: s.opts.Name, Description: s.description, Parameters: s.schemaJSON},
		argumentsDescription: schema.Describe(root),
		opts:                 s.opts,
		decode: func(arguments string) (I, []Repair, *decode.Failure) {
			v, repairs, failure := s.decode(arguments, &s.opts)
			if byValue {
				value, _ := any(v).(I) // the assertion fails only if v is a nil interface
				return value, repairs, failure
			}
			return any(&v).(I), repairs, failure
		},
	}
}

// A functionSet contains the functions that a CallParser declares in a request.
type functionSet struct {
	tools        []llms.Tool
	functionOpts []decode.Options
	opts         decode.Options // options for the entire response; each limit is the maximum in functionOpts
	expectedCall string
}

func newFunctionSet[I any](caller string, functions []Function[I], preamble string) *functionSet {
	if len(functions) == 0 {
		panic("outputparser." + caller + ": functions is empty")
	}
	set := &functionSet{}
	instructions := preamble + " These are the functions."
	var names []string
	for _, f := range functions {
		if f.decode == nil {
			panic("outputparser." + caller + ": zero Function, expected a result of As")
		}
		if set.findFunction(f.tool.Name) >= 0 {
			panic(fmt.Sprintf("outputparser.%s: duplicate function name %q; rename one with Schema.Named", caller, f.tool.Name))
		}
		set.tools, set.functionOpts, names = append(set.tools, f.tool), append(set.functionOpts, f.opts), append(names, strconv.Quote(f.tool.Name))
		// The array of calls and the call object add two levels of nesting.
		set.opts.MaxBytes, set.opts.MaxDepth = max(set.opts.MaxBytes, f.opts.MaxBytes), max(set.opts.MaxDepth, f.opts.MaxDepth+2)
		instructions += "\n\nFunction " + strconv.Quote(f.tool.Name)
		if f.tool.Description != "" {
			instructions += ": " + f.tool.Description
		}
		instructions += "\nIts arguments have this shape:\n" + f.argumentsDescription
	}
	set.opts.Instructions, set.expectedCall = instructions, textutil.Truncate("a call of "+strings.Join(names, " or "), 2000)
	return set
}

// findFunction returns the index of name in set.tools, or -1. It prefers exact to folded matches.
func (set *functionSet) findFunction(name string) int {
	if index := slices.IndexFunc(set.tools, func(t llms.Tool) bool { return t.Name == name }); index >= 0 {
		return index
	}
	foldedName := textutil.FoldName(strings.TrimPrefix(name, "functions."))
	return slices.IndexFunc(set.tools, func(t llms.Tool) bool { return textutil.FoldName(t.Name) == foldedName })
}
