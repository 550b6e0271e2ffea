package outputparser

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/stream"
)

// A Schema describes a model's output and decodes it into a T. It is immutable and safe for
// concurrent use. It is also an [OutputParser], equivalent to [Auto].
type Schema[T any] struct {
	stream.Parser[*llms.Response, T]
	schemaJSON   []byte
	decoder      *decode.Decoder
	opts         decode.Options
	description  string
	checks       []func(T) error
	scalarParser *scalarParser[T] // set for a scalar that also has non-JSON formats
}

// For returns the schema of T; see docs/schemas.md. A field is required unless it is a pointer or
// has omitempty or omitzero. Validation calls the method Validate() error of T and its nested
// types.
//
// For panics if a type or struct tag cannot be converted to a schema.
func For[T any](opts ...Option) *Schema[T] {
	doc, err := schema.Reflect(reflect.TypeFor[T]())
	var s *Schema[T]
	if err == nil {
		s, err = newSchema[T](doc, false, opts)
	}
	if err != nil {
		panic(fmt.Errorf("outputparser.For[%v]: %w", reflect.TypeFor[T](), err))
	}
	return s
}

// FromJSONSchema returns the schema for the JSON Schema document doc. T must be able to store every
// property that doc declares. A $ref to a file or a URL is an error.
func FromJSONSchema[T any](doc []byte, opts ...Option) (*Schema[T], error) {
	parsedSchema, err := schema.Parse(doc)
	var s *Schema[T]
	if err == nil {
		s, err = newSchema[T](parsedSchema, true, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("outputparser.FromJSONSchema: %w", err)
	}
	return s, nil
}

func newSchema[T any](doc *schema.Document, isExternal bool, opts []Option) (*Schema[T], error) {
	decoder, err := decode.New(doc, reflect.TypeFor[T](), isExternal)
	if err != nil {
		return nil, err
	}
	s := &Schema[T]{schemaJSON: doc.JSON, decoder: decoder, opts: applyOptions(defaultOptions, opts), description: doc.Root.Description}
	s.opts.Name, s.opts.Instructions = getDefaultName(reflect.TypeFor[T]()), schema.FormatInstructions(doc.Root)
	return s.initStreaming(), nil
}

// functionNamePattern matches the function names that every provider accepts.
var functionNamePattern = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)

func getDefaultName(t reflect.Type) string {
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	if t.PkgPath() == "" || strings.HasPrefix(t.PkgPath(), "encoding/") || !functionNamePattern.MatchString(name) {
		return "answer"
	}
	return name
}

// With returns a copy of s with opts applied.
func (s *Schema[T]) With(opts ...Option) *Schema[T] {
	clone := *s
	clone.opts = applyOptions(s.opts, opts)
	return clone.initStreaming()
}

// Named returns a copy of s with the given function name and description. The default name is T's
// type name, or "answer". Named panics unless name matches ^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$.
func (s *Schema[T]) Named(name, description string) *Schema[T] {
	if !functionNamePattern.MatchString(name) {
		panic(fmt.Sprintf("outputparser.Schema.Named: name is %q, expected a match of %v", name, functionNamePattern))
	}
	clone := *s
	clone.opts.Name, clone.description = name, description
	return clone.initStreaming()
}

// Check returns a copy of s that also calls check on each valid value. An error from check makes
// the response invalid, and the error text is sent to the model on a retry.
func (s *Schema[T]) Check(check func(T) error) *Schema[T] {
	clone := *s
	clone.checks = append(slices.Clip(s.checks), check)
	return clone.initStreaming()
}

// JSON returns the JSON Schema, before it is rewritten for any provider.
func (s *Schema[T]) JSON() []byte { return slices.Clone(s.schemaJSON) }

// Prepare implements [OutputParser] as [Auto] does.
func (s *Schema[T]) Prepare(req *llms.Request) error { return Auto(s).Prepare(req) }

// Parse implements [OutputParser] as [Auto] does.
func (s *Schema[T]) Parse(resp *llms.Response) (T, error) { return Auto(s).Parse(resp) }

// initStreaming binds s.Parser to s and returns s. It must be called on every copy of a Schema.
func (s *Schema[T]) initStreaming() *Schema[T] {
	s.Parser = stream.NewParser(s, func(sink stream.Sink[T]) (stream.Sink[*llms.Response], func()) {
		return stream.StartParser[*llms.Response](Auto(s), sink)
	})
	return s
}

func (s *Schema[T]) parseRoot() *schema.Node { return must(schema.Parse(s.schemaJSON)).Root }

// must returns v, or panics if err is not nil. Use it only for schemas that this package generates.
func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("outputparser: %w", err))
	}
	return v
}
