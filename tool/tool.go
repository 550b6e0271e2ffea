// Package tool exposes Go functions to a model as tools, which chain.WithTools runs.
//
//	type Location struct {
//		City string `json:"city"`
//	}
//	weather := tool.New("weather", "Today's weather in a city.",
//		func(ctx context.Context, l Location) (Forecast, error) { … })
//
// Arguments are parsed and validated by package outputparser, so a tool never runs on
// truncated, ambiguous or invalid arguments.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
)

// A Tool is a function that a model may call. A Tool is safe for concurrent use if the
// wrapped function is safe for concurrent use.
type Tool struct {
	definition     llms.Tool
	parseArguments func(arguments string) (Call, error)
}

// A Call is a tool call with validated arguments, which [Call.Run] executes.
type Call struct {
	Name    string
	Args    any // the parsed arguments, with the argument type of the tool's function
	Repairs []outputparser.Repair

	run func(context.Context) (string, error)
}

// New returns a tool with the given name and description that calls f. A string result is sent to the model verbatim,
// and any other result as JSON. The message of an error from f is also sent, so the message must not contain secrets.
//
// The parameter schema is the schema of A, from [outputparser.For]. If A is not a struct
// or a map, A is the type of a single parameter named "input". New panics if A has no
// schema, or if name is not a tool name that providers accept.
func New[A, R any](name, description string, f func(context.Context, A) (R, error), opts ...outputparser.Option) Tool {
	if schema := outputparser.For[A](opts...); isObjectSchema(schema.JSON()) {
		return FromSchema(schema.Named(name, description), f)
	}
	type inputWrapper struct {
		Input A `json:"input"`
	}
	return newTool(outputparser.For[inputWrapper](opts...).Named(name, description), func(w inputWrapper) A { return w.Input }, f)
}

func isObjectSchema(schema []byte) bool {
	var root struct{ Type any }
	return json.Unmarshal(schema, &root) == nil && root.Type == "object"
}

// FromSchema returns a tool that parses its arguments with schema and calls f, as in [New]. Set the tool's name with
// [outputparser.Schema.Named]. FromSchema panics unless schema has type "object".
func FromSchema[A, R any](schema *outputparser.Schema[A], f func(context.Context, A) (R, error)) Tool {
	if !isObjectSchema(schema.JSON()) {
		panic("tool.FromSchema: schema must have type \"object\"")
	}
	return newTool(schema, func(args A) A { return args }, f)
}

func newTool[S, A, R any](schema *outputparser.Schema[S], unwrap func(S) A, f func(context.Context, A) (R, error)) Tool {
	definition := outputparser.FunctionCall(schema).Tool()
	return Tool{definition, func(arguments string) (Call, error) {
		// Providers send an empty string for an empty object.
		v, repairs, err := schema.Decode(cmp.Or(strings.TrimSpace(arguments), "{}"))
		if err != nil {
			return Call{}, err
		}
		args := unwrap(v)
		return Call{definition.Name, args, repairs, func(ctx context.Context) (string, error) {
			result, err := f(ctx, args)
			if err != nil {
				return "", err
			}
			return formatResult(result)
		}}, nil
	}}
}

// formatResult converts result to the text sent to the model. The error message is also
// sent to the model, so the message is part of cache keys and must not change.
func formatResult(result any) (string, error) {
	if v := reflect.ValueOf(result); v.Kind() == reflect.String {
		return v.String(), nil
	}
	text, err := gotype.MarshalJSON(result)
	if err != nil {
		return "", fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
	}
	return string(text), nil
}

// Definition returns the tool's declaration for [llms.Request.Tools].
func (t Tool) Definition() llms.Tool { return t.definition }

// ParseArguments parses and validates arguments, the JSON text of a model's tool call. A non-nil error is an
// [*outputparser.Error].
func (t Tool) ParseArguments(arguments string) (Call, error) { return t.parseArguments(arguments) }

// Run calls the tool's function and returns the result text to send to the model.
func (c Call) Run(ctx context.Context) (string, error) { return c.run(ctx) }
