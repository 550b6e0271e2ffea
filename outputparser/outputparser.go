// Package outputparser requests an output format from a model and parses the response into a Go
// value.
//
// A [Schema] defines the output format and all options. A parser adds only the request method, so
// switching methods changes one line:
//
//	schema := outputparser.For[Recipe]()
//	outputparser.Structured(schema)   // format instructions, for any model
//	outputparser.FunctionCall(schema) // a required function call
//	outputparser.Native(schema)       // the provider's JSON Schema mode
//	outputparser.Auto(schema)         // the most reliable method that the model supports
//
// A nil error means a complete, valid value. A response is repaired only if it has exactly one
// interpretation, and never by adding, rounding or truncating data. Otherwise parsing returns an [*Error].
//
// Parsers stream through their embedded stream.Parser. A type that embeds a parser from this
// package does not inherit streaming, so no chunk bypasses the embedding type's Parse method.
package outputparser

import (
	"github.com/catena/catena/llms"
	"github.com/catena/catena/trace"
)

// An OutputParser prepares a request and parses the response. It is an argument of chain.New and
// not a chain, because Prepare runs before the model call and Parse runs after the call.
type OutputParser[T any] interface {
	// Prepare declares the expected output format in req.
	Prepare(req *llms.Request) error

	// Parse returns the output in resp, and records any repairs in resp.Repairs.
	Parse(resp *llms.Response) (T, error)
}

// A Repair is one change that was needed to parse a response.
type Repair = trace.Repair
