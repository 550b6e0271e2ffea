// Package schema represents a JSON Schema as a graph of nodes. It builds the graph from a Go
// type or a JSON document, and serializes it in a provider's dialect or as format instructions.
//
// Serialized schemas and the text of the Describe and Format functions are sent to models and
// are part of cache and journal keys, so the text must not change.
package schema

import (
	"slices"

	"github.com/catena/catena/internal/jsontree"
)

// A Type is a set of JSON types.
type Type uint8

// The JSON types. Number includes Integer.
const (
	Object Type = 1 << iota
	Array
	String
	Fraction // a number that is not an integer
	Integer
	Boolean
	Null

	Number = Fraction | Integer
	Any    = Object | Array | String | Number | Boolean | Null
)

// namedTypes lists the JSON Schema types. Number precedes Integer because Number includes Integer.
var namedTypes = []struct {
	Type
	name string
}{{Object, "object"}, {Array, "array"}, {String, "string"}, {Number, "number"}, {Integer, "integer"}, {Boolean, "boolean"}, {Null, "null"}}

// listNames returns the JSON Schema names of the types in t.
func (t Type) listNames() []string {
	var names []string
	for _, n := range namedTypes {
		if t&n.Type == n.Type {
			names = append(names, n.name)
			t &^= n.Type
		}
	}
	return names
}

func parseTypeName(name string) Type {
	for _, n := range namedTypes {
		if n.name == name {
			return n.Type
		}
	}
	return 0
}

// TypeOf returns the types that a schema must allow for v to be valid.
func TypeOf(v *jsontree.Value) Type {
	if v.Kind == jsontree.Number && (jsontree.IsDigits(v.Text) || jsontree.ParseDecimal(v.Text).IsInteger()) {
		return Integer
	}
	return [...]Type{
		jsontree.Null: Null, jsontree.Bool: Boolean, jsontree.Number: Number, jsontree.String: String,
		jsontree.Array: Array, jsontree.Object: Object, jsontree.BareText: 0,
	}[v.Kind]
}

// A Node is one schema in the graph. A Node is immutable after construction.
type Node struct {
	Name        string // name of the Go type or definition, or ""
	Description string

	// Ref is the referenced schema, or nil. If Ref is not nil, only Ref and Description are used.
	Ref *Node

	Types Type
	Enum  []jsontree.Value // nil if the schema has no enum
	AnyOf []*Node
	OneOf bool // exactly one element of AnyOf must match

	Props           []Prop
	AdditionalProps *Node // the schema of undeclared properties, or nil
	Closed          bool  // additionalProperties is false
	Items           *Node

	// Keywords holds the keywords that have no field in Node, with the keyword name in Key:
	// bounds, patterns, annotations and keywords that are delegated to the validator library.
	Keywords []jsontree.Value

	// HasOpenKeywords reports that a delegated keyword may allow properties or items that Props
	// and Items do not declare.
	HasOpenKeywords bool

	// ParsedByType reports that a Go type such as time.Time parses the string, so no tag can change "format".
	ParsedByType bool
}

// A Prop is a declared property of an object.
type Prop struct {
	Name     string
	Node     *Node
	Required bool
}

// Target returns the node at the end of n's chain of references.
func (n *Node) Target() *Node {
	for n.Ref != nil {
		n = n.Ref
	}
	return n
}

// NonNull resolves n's references and reports whether n allows null. If n is a two-branch
// union with null, node is the non-null branch; otherwise node is n.Target().
func (n *Node) NonNull() (node *Node, nullable bool) {
	n = n.Target()
	if len(n.AnyOf) == 2 && n.Types == Any && len(n.Keywords) == 0 {
		for i, branch := range n.AnyOf {
			if otherBranch := n.AnyOf[1-i].Target(); branch.Target().Types == Null && (!n.OneOf || otherBranch.Types&Null == 0) {
				return otherBranch, true
			}
		}
	}
	return n, n.Types&Null != 0 && n.AnyOf == nil && (n.Enum == nil || slices.ContainsFunc(n.Enum, isNull))
}

func isNull(v jsontree.Value) bool { return v.Kind == jsontree.Null }

// RetainsExtraKeys reports whether decoding retains undeclared properties. Decoding discards such
// properties if n is Closed or has Props, unless AdditionalProps or HasOpenKeywords is set.
func (n *Node) RetainsExtraKeys() bool {
	return n.AdditionalProps != nil || n.HasOpenKeywords || (!n.Closed && len(n.Props) == 0)
}

// IsAny reports whether n accepts every value.
func (n *Node) IsAny() bool {
	n = n.Target()
	return n.Types == Any && !n.hasStructure() && n.AnyOf == nil && len(n.Keywords) == 0
}

func (n *Node) hasStructure() bool {
	return n.Enum != nil || n.Props != nil || n.AdditionalProps != nil || n.Closed || n.Items != nil
}

// resolveDescription returns the first non-empty description in n's reference chain.
func (n *Node) resolveDescription() string {
	for n.Description == "" && n.Ref != nil {
		n = n.Ref
	}
	return n.Description
}

var nullSchema = &Node{Types: Null}

// makeNullable returns a schema that accepts null and the values of n.
func (n *Node) makeNullable() *Node {
	if _, nullable := n.NonNull(); nullable {
		return n
	}
	clone := *n
	switch {
	case n.Ref != nil, slices.ContainsFunc(n.Keywords, func(k jsontree.Value) bool { return slices.Contains(inPlaceApplicators, k.Key) }):
		clone.Description = ""
		return &Node{Description: n.Description, Types: Any, AnyOf: []*Node{&clone, nullSchema}}
	case n.AnyOf != nil:
		if !slices.ContainsFunc(n.AnyOf, func(branch *Node) bool { _, nullable := branch.NonNull(); return nullable }) {
			clone.AnyOf = append(slices.Clip(n.AnyOf), nullSchema)
		}
	case n.Enum != nil:
		clone.Enum = append(slices.Clip(n.Enum), jsontree.Value{})
	}
	clone.Types |= Null
	return &clone
}

// splitEnumByType converts an enum of mixed types to a union of single-type enums. If n has no
// enum or only one type, splitEnumByType returns n.
func (n *Node) splitEnumByType() *Node {
	if n.Enum == nil || len(n.Types.listNames()) < 2 {
		return n
	}
	union := &Node{Types: Any}
	for _, t := range []Type{Object, Array, String, Number, Boolean, Null} {
		branch := *n
		branch.Description, branch.Types = "", n.Types&t
		branch.Enum = slices.DeleteFunc(slices.Clone(n.Enum), func(v jsontree.Value) bool { return TypeOf(&v)&t == 0 })
		switch {
		case len(branch.Enum) == 0:
		case t == Null:
			union.AnyOf = append(union.AnyOf, nullSchema)
		default:
			union.AnyOf = append(union.AnyOf, &branch)
		}
	}
	return union
}

// listChildren returns the direct subschemas of n.
func (n *Node) listChildren() []*Node {
	children := append([]*Node{n.Items, n.AdditionalProps}, n.AnyOf...)
	for _, p := range n.Props {
		children = append(children, p.Node)
	}
	return slices.DeleteFunc(children, func(c *Node) bool { return c == nil })
}

// countUses returns the number of uses of each schema that is reachable from root.
// The root itself counts as one use.
func countUses(root *Node) map[*Node]int {
	useCounts := map[*Node]int{}
	root.traverseGraph(useCounts, (*Node).listChildren)
	return useCounts
}

// traverseGraph calls visit once for n.Target(), and recursively for the nodes that visit
// returns. Each use of a target increments useCounts[target].
func (n *Node) traverseGraph(useCounts map[*Node]int, visit func(*Node) []*Node) {
	n = n.Target()
	if useCounts[n]++; useCounts[n] == 1 {
		for _, child := range visit(n) {
			child.traverseGraph(useCounts, visit)
		}
	}
}

// findKeyword returns the element of n.Keywords with the given name, or nil.
func (n *Node) findKeyword(name string) *jsontree.Value {
	return (&jsontree.Value{Kind: jsontree.Object, Items: n.Keywords}).Get(name)
}

func newKeyword(name string, v jsontree.Value) jsontree.Value {
	v.Key = name
	return v
}

// newObject returns an object whose only member has the name key and the value v.
func newObject(key string, v jsontree.Value) jsontree.Value {
	return jsontree.Value{Kind: jsontree.Object, Items: []jsontree.Value{newKeyword(key, v)}}
}
