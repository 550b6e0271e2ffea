package outputparser

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/stream"
)

// A CallParser parses calls of functions that the model selects. For a model without function
// calling, the parser uses format instructions and parses the text. It is safe for concurrent use.
type CallParser[T any] struct {
	stream.Parser[*llms.Response, T]
	functions     *functionSet
	parallelCalls bool
	convertCalls  func([]llms.ToolCall) (T, []Repair, *decode.Failure)
}

// OneOf returns a parser for exactly one call of any element of functions. Calls that differ cause
// [ErrAmbiguous]. OneOf panics if functions is empty or has a duplicate name.
func OneOf[I any](functions ...Function[I]) *CallParser[I] {
	functions = slices.Clone(functions)
	set := newFunctionSet("OneOf", functions, `Reply with only JSON: one object that has the name of a function under "name", and its arguments under "arguments".`)
	return newCallParser(set, func(calls []llms.ToolCall) (zero I, _ []Repair, _ *decode.Failure) {
		values, repairs, failure := decodeCalls(set, functions, calls, false)
		if failure != nil {
			return zero, nil, failure
		}
		for i, v := range values[1:] {
			if set.findFunction(calls[i+1].Name) != set.findFunction(calls[0].Name) || !reflect.DeepEqual(v, values[0]) {
				return zero, nil, decode.NewFailure(decode.Ambiguous, "one call", "several that differ")
			}
		}
		if len(values) > 1 {
			repairs = append(repairs, Repair{Kind: "repeated_value"})
		}
		return values[0], repairs, nil
	})
}

// Calls returns a parser for all the calls in a response, in order. Parsing fails if there is no
// call or any call is invalid. Calls panics if functions is empty or has a duplicate name.
func Calls[I any](functions ...Function[I]) *CallParser[[]I] {
	functions = slices.Clone(functions)
	set := newFunctionSet("Calls", functions, `Reply with only JSON: a list with an object for each call, which has the name of a function under "name", and its arguments under "arguments".`)
	p := newCallParser(set, func(calls []llms.ToolCall) ([]I, []Repair, *decode.Failure) {
		return decodeCalls(set, functions, calls, true)
	})
	p.parallelCalls = true
	return p
}

func newCallParser[T any](set *functionSet, convertCalls func([]llms.ToolCall) (T, []Repair, *decode.Failure)) *CallParser[T] {
	p := &CallParser[T]{functions: set, convertCalls: convertCalls}
	p.Parser = stream.NewParser(p, func(sink stream.Sink[T]) (stream.Sink[*llms.Response], func()) {
		return startStream(sink, nil, &set.opts, func(name string) bool { return set.findFunction(name) >= 0 })
	})
	return p
}

// FormatInstructions returns the format instructions, for use in a manually built prompt.
func (p *CallParser[T]) FormatInstructions() string { return p.functions.opts.Instructions }

// Prepare sets req.Output to the parser's functions and format instructions.
func (p *CallParser[T]) Prepare(req *llms.Request) error {
	req.Output = &llms.Output{
		Functions: slices.Clone(p.functions.tools), ParallelCalls: p.parallelCalls, Instructions: p.functions.opts.Instructions,
		Methods: []llms.Method{llms.MethodFunction, llms.MethodInstructions},
	}
	return nil
}

// Parse parses the tool calls of resp, or resp.Text if there are no calls. The path of a problem or
// repair starts with the function name; for [Calls], the call's index precedes the name.
func (p *CallParser[T]) Parse(resp *llms.Response) (v T, err error) {
	if err := checkFinished(resp); err != nil {
		return v, err
	}
	if calls := resp.ToolCalls(); len(calls) > 0 {
		arguments := make([]string, len(calls))
		for i, call := range calls {
			arguments[i] = call.Arguments
		}
		v, resp.Repairs, err = p.decode(strings.Join(arguments, "\n"), calls)
	} else {
		v, resp.Repairs, err = p.decode(resp.Text(), nil)
	}
	return v, err
}

// ParseText parses calls from the text of a response.
func (p *CallParser[T]) ParseText(text string) (T, error) {
	v, _, err := p.decode(text, nil)
	return v, err
}

// decode converts calls to a T. If calls is nil, decode first parses the calls from response.
func (p *CallParser[T]) decode(response string, calls []llms.ToolCall) (zero T, repairs []Repair, err error) {
	failure := decode.CheckSize(response, p.functions.opts.MaxBytes)
	if failure == nil && calls == nil {
		calls, repairs, failure = p.functions.parseCalls(response)
	}
	if failure != nil {
		return zero, nil, newError(failure, response)
	}
	v, callRepairs, failure := p.convertCalls(calls)
	if failure != nil {
		return zero, nil, newError(failure, response)
	}
	repairs = append(repairs, callRepairs...)
	for _, call := range calls {
		if failure := rejectRepairs(&p.functions.functionOpts[p.functions.findFunction(call.Name)], repairs); failure != nil {
			return zero, nil, newError(failure, response)
		}
	}
	return v, repairs, nil
}

// decodeCalls decodes the arguments of each element of calls with the element of functions that set finds by name, and
// combines all problems in one failure. If includeIndex is set, each path starts with the call's index.
func decodeCalls[I any](set *functionSet, functions []Function[I], calls []llms.ToolCall, includeIndex bool) (values []I, repairs []Repair, combinedFailure *decode.Failure) {
	values = make([]I, len(calls))
	for i, call := range calls {
		var path string
		if includeIndex {
			path = "/" + strconv.Itoa(i)
		}
		var callRepairs []Repair
		var failure *decode.Failure
		if index := set.findFunction(call.Name); index < 0 {
			failure = decode.NewFailure(decode.Invalid, set.expectedCall, fmt.Sprintf("a call of %.80q", call.Name))
		} else {
			if path += "/" + set.tools[index].Name; call.Name != set.tools[index].Name {
				repairs = append(repairs, Repair{Path: path, Kind: "name_spelling"})
			}
			values[i], callRepairs, failure = functions[index].decode(getArguments(call))
		}
		for _, r := range callRepairs {
			repairs = append(repairs, Repair{Path: path + r.Path, Kind: r.Kind})
		}
		if failure != nil {
			combinedFailure = cmp.Or(combinedFailure, &decode.Failure{Kind: failure.Kind})
			combinedFailure.OverLimit = combinedFailure.OverLimit || failure.OverLimit
			for _, problem := range failure.Problems {
				problem.Path = path + problem.Path
				combinedFailure.Problems = append(combinedFailure.Problems, problem)
			}
		}
	}
	return values, repairs, combinedFailure
}
