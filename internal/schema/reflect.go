package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"reflect"
	"strings"
	"time"
	"uuid"

	"github.com/catena/catena/internal/jsontree"
)

// Reflect returns the schema of the Go type t.
func Reflect(t reflect.Type) (*Document, error) {
	r := reflector{nodes: map[reflect.Type]*Node{}, inProgress: map[reflect.Type]bool{}}
	root, err := r.reflectType(t)
	if err != nil {
		return nil, err
	}
	return &Document{Root: root, JSON: newWriter(losslessDialect, root).writeDocument(), NeedsFullValidator: r.needsFullValidator}, nil
}

type reflector struct {
	nodes              map[reflect.Type]*Node
	inProgress         map[reflect.Type]bool
	needsFullValidator bool
}

// IsTextUnmarshaler reports whether *t implements encoding.TextUnmarshaler.
func IsTextUnmarshaler(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func newParsedString(format string) Node {
	return Node{Types: String, ParsedByType: true, Keywords: []jsontree.Value{newKeyword("format", jsontree.NewString(format))}}
}

var builtinSchemas = map[reflect.Type]Node{
	reflect.TypeFor[time.Time]():       newParsedString("date-time"),
	reflect.TypeFor[uuid.UUID]():       newParsedString("uuid"),
	reflect.TypeFor[url.URL]():         {Types: String, Keywords: []jsontree.Value{newKeyword("format", jsontree.NewString("uri"))}},
	reflect.TypeFor[json.RawMessage](): {Types: Any},
	reflect.TypeFor[json.Number]():     {Types: Number},
	reflect.TypeFor[big.Int]():         {Types: Integer},

	// time.Duration maps to a string, because a model would not interpret an integer as nanoseconds.
	reflect.TypeFor[time.Duration](): {Types: String, Keywords: []jsontree.Value{newKeyword("examples", jsontree.NewArray(jsontree.NewString("1h30m"), jsontree.NewString("45s")))}},
}

func (r *reflector) reflectType(t reflect.Type) (*Node, error) {
	for pointerDepth := 0; t.Kind() == reflect.Pointer; pointerDepth++ {
		if t = t.Elem(); pointerDepth > 8 {
			return nil, fmt.Errorf("the pointer type %v is recursive or too deeply nested", t)
		}
	}
	if n, ok := builtinSchemas[t]; ok {
		return &n, nil
	}
	n := r.nodes[t]
	if n == nil {
		n = &Node{}
		n.Name, _, _ = strings.Cut(t.Name(), "[")
		r.nodes[t], r.inProgress[t] = n, true
		if err := r.buildSchema(t, n); err != nil {
			return nil, err
		}
		delete(r.inProgress, t)
	}
	if r.inProgress[t] || n.Props != nil {
		return &Node{Ref: n}, nil
	}
	clone := *n // n is copied so that only structs and recursive types become $defs entries
	return &clone, nil
}

// reflectKind sets the fields of n according to t.Kind().
func (r *reflector) reflectKind(t reflect.Type, n *Node) (err error) {
	switch zero := reflect.Zero(t); {
	case IsTextUnmarshaler(t) || t.Kind() == reflect.String:
		n.Types = String
	case t.Kind() == reflect.Bool:
		n.Types = Boolean
	case zero.CanInt():
		n.Types = Integer
	case zero.CanUint():
		n.Types = Integer
		n.setKeyword("minimum", jsontree.NewInt(0))
	case zero.CanFloat():
		n.Types = Number
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		n.Types = Any
	case IsBytes(t):
		n.Types = String
		n.setKeyword("contentEncoding", jsontree.NewString("base64"))
	case t.Kind() == reflect.Array:
		n.setKeyword("minItems", jsontree.NewInt(t.Len()))
		n.setKeyword("maxItems", jsontree.NewInt(t.Len()))
		fallthrough
	case t.Kind() == reflect.Slice:
		n.Types = Array
		n.Items, err = r.reflectType(t.Elem())
	case t.Kind() == reflect.Map:
		if err := r.constrainMapKeys(t, n); err != nil {
			return err
		}
		n.Types = Object
		n.AdditionalProps, err = r.reflectType(t.Elem())
	case t.Kind() == reflect.Struct:
		return r.reflectStruct(t, n)
	default:
		return fmt.Errorf("%v cannot be a schema", t)
	}
	return err
}

// IsBytes reports whether t is a byte slice, which JSON encodes as a base64 string.
func IsBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

func (r *reflector) reflectStruct(t reflect.Type, n *Node) error {
	fields, err := ListFields(t)
	if err != nil {
		return err
	}
	if len(fields) == 0 && t.NumField() > 0 {
		return fmt.Errorf("%v has no exported fields: export a field or add a JSONSchema method", t)
	}
	n.Types, n.Closed = Object, true
	for _, f := range fields {
		p, err := r.buildProperty(f)
		if err != nil {
			return fmt.Errorf("%v.%s: %w", t, f.Name, err)
		}
		n.Props = append(n.Props, p)
	}
	return nil
}

const integerPattern = "^-?[0-9]+$"

// constrainMapKeys adds to n the propertyNames keyword for the keys of map type t.
func (r *reflector) constrainMapKeys(t reflect.Type, n *Node) error {
	zero := reflect.Zero(t.Key())
	isText := zero.Kind() == reflect.String || IsTextUnmarshaler(t.Key())
	if !isText && !zero.CanInt() && !zero.CanUint() {
		return fmt.Errorf("%v cannot be a schema: a JSON key cannot be a %v", t, t.Key())
	}
	keySchema, err := r.reflectType(t.Key())
	if err != nil {
		return err
	}
	if values := keySchema.Target().Enum; values != nil {
		texts := make([]jsontree.Value, len(values))
		for i, v := range values {
			texts[i] = jsontree.NewString(v.Text)
		}
		n.setKeyword("propertyNames", newObject("enum", jsontree.NewArray(texts...)))
		r.needsFullValidator = true
	} else if !isText { // the decoder validates integer keys, so the validator library is not needed
		n.setKeyword("propertyNames", newObject("pattern", jsontree.NewString(integerPattern)))
	}
	return nil
}
