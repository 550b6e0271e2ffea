// Package decode converts a model's response to a Go value in five stages: find the candidates,
// scan them, align each with the schema, validate each, and bind the matching candidate.
//
// The decoder repairs a response only if there is exactly one interpretation, and never invents,
// rounds or truncates data.
//
// The Expected and Actual strings of a [Problem] are sent to the model in the retry prompt, which
// is part of cache and journal keys. Their wording must not change.
package decode

import (
	"reflect"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/trace"
)

// Options configure the decoding of one response.
type Options struct {
	MaxBytes, MaxDepth int
	Strict             bool // reject a response that needs any repair

	Name         string // the output's name, which a model may use as a label or wrapper key
	Instructions string // the format instructions; a candidate copied from Instructions is not treated as output

	// Wrapper and NullForAbsent describe a provider's schema rewrite. Reversing the rewrite records no repair.
	Wrapper       string
	NullForAbsent bool
}

// A Decoder decodes responses for one schema into one Go type. It is safe for concurrent use.
type Decoder struct {
	schema        *CompiledSchema
	binder        *binder
	fullValidator *jsonschema.Schema // nil if CompiledSchema implements every keyword in the document
}

// New returns a decoder from doc to type t. If isExternal is set, doc was not generated from t, and
// New checks that doc is a valid JSON Schema and that t can store its values.
func New(doc *schema.Document, t reflect.Type, isExternal bool) (*Decoder, error) {
	d := &Decoder{}
	var err error
	if isExternal || doc.NeedsFullValidator {
		if d.fullValidator, err = newFullValidator(doc.JSON); err != nil {
			return nil, err
		}
		if !doc.NeedsFullValidator {
			d.fullValidator = nil
		}
	}
	compiler := schemaCompiler{schemaByNode: map[*schema.Node]*CompiledSchema{}, hasFullValidator: doc.NeedsFullValidator}
	if d.schema = compiler.compileNode(doc.Root, ""); compiler.err != nil {
		return nil, compiler.err
	}
	if d.binder, err = newBinder(t, map[reflect.Type]*binder{}); err != nil {
		return nil, err
	}
	if isExternal {
		err = checkAssignable(d.binder, d.schema, "", map[assignment]bool{})
	}
	return d, err
}

// Schema returns the compiled schema that d aligns responses with.
func (d *Decoder) Schema() *CompiledSchema { return d.schema }

// A decodeState is the pooled working memory for one response.
type decodeState struct {
	candidateFinder
	aligner
	decoder *Decoder
}

var statePool = sync.Pool{New: func() any { return new(decodeState) }}

func acquireState(d *Decoder, opts *Options) *decodeState {
	state := statePool.Get().(*decodeState)
	state.decoder, state.opts, state.MaxDepth = d, *opts, opts.MaxDepth
	return state
}

func (st *decodeState) release() {
	st.candidateFinder.reset()
	st.aligner.reset()
	statePool.Put(st)
}

// Decode decodes response into dst according to opts. dst must be a zero value of the decoder's type.
func (d *Decoder) Decode(response string, opts *Options, dst reflect.Value) ([]trace.Repair, *Failure) {
	if failure := CheckSize(response, opts.MaxBytes); failure != nil {
		return nil, failure
	}
	state := acquireState(d, opts)
	defer state.release()
	state.S = response
	state.findCandidates()
	bestMatch, failure := state.selectCandidate()
	if failure != nil {
		return nil, failure
	}
	return bestMatch.repairs, state.bindRoot(bestMatch.value, dst)
}

// DecodeValue is like [Decoder.Decode], but decodes the parsed value v into dst instead of response text.
func (d *Decoder) DecodeValue(v *jsontree.Value, opts *Options, dst reflect.Value) ([]trace.Repair, *Failure) {
	state := acquireState(d, opts)
	defer state.release()
	alignedValue, failure := state.alignRoot(v)
	if failure != nil {
		return nil, failure
	}
	return append([]trace.Repair(nil), state.repairs...), state.bindRoot(alignedValue, dst)
}

// alignRoot aligns and validates the root value v, and records the repairs in st.repairs.
func (st *decodeState) alignRoot(v *jsontree.Value) (*jsontree.Value, *Failure) {
	st.clearResults()
	if key := st.opts.Wrapper; key != "" && len(v.Items) == 1 && v.Get(key) != nil {
		v = &v.Items[0]
	}
	v = st.alignValue(st.decoder.schema, v, false)
	if st.problems == nil && st.decoder.fullValidator != nil {
		st.problems = runFullValidator(st.decoder.fullValidator, v)
	}
	return v, st.getFailure()
}

func (st *decodeState) bindRoot(v *jsontree.Value, dst reflect.Value) *Failure {
	st.clearResults()
	st.bindValue(st.decoder.binder, v, dst, true)
	return st.getFailure()
}
