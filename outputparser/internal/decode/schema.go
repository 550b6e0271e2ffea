package decode

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
)

// A CompiledSchema is a schema node with lookup tables and constraints, safe for concurrent use.
type CompiledSchema struct {
	node           *schema.Node
	types          schema.Type
	uncheckedKinds uint8 // bit set of the scalar kinds that are always valid

	nonNullSchema *CompiledSchema // if non-nil, a value must be null or match nonNullSchema; other keywords are ignored
	anyOf         []*CompiledSchema
	oneOf         bool // at most one branch of anyOf may match

	properties    []property
	propertyIndex map[string]int // index in properties by name
	foldedIndex   map[string]int // index in properties by folded name; ^i if several names collide and i is the last index
	requiredCount int
	extraSchema   *CompiledSchema
	retainsExtra  bool
	itemSchema    *CompiledSchema

	enum             map[string]bool   // enum members in canonical form
	enumStrings      map[string]bool   // enum members of type string
	enumByFoldedName map[string]string // string enum members by folded name, excluding collisions
	constraints      []constraint
	hasFormat        bool // the node has a format or pattern keyword

	// valueTypes is types narrowed by enum. For a union, valueTypes excludes the types of the branches.
	valueTypes schema.Type

	lookupOnce     sync.Once // initializes branches, branchTypes and optionalSchema in getBranches
	branches       []*CompiledSchema
	branchTypes    schema.Type     // the union of the branches' valueTypes
	optionalSchema *CompiledSchema // the nullable variant of this schema

	descriptionOnce sync.Once
	description     string
}

type property struct {
	name     string
	schema   *CompiledSchema
	required bool
}

// AnySchema matches every value.
var AnySchema = &CompiledSchema{node: &schema.Node{Types: schema.Any}, types: schema.Any, valueTypes: schema.Any, retainsExtra: true}

func init() { AnySchema.extraSchema = AnySchema }

type schemaCompiler struct {
	schemaByNode     map[*schema.Node]*CompiledSchema
	hasFullValidator bool  // Decoder.fullValidator runs after alignment, so a CompiledSchema may omit checks
	err              error // the first error from compileConstraints
}

// compileNode compiles n, which may be nil. errorPrefix lists the properties that lead to n.
func (c *schemaCompiler) compileNode(n *schema.Node, errorPrefix string) *CompiledSchema {
	if n == nil {
		return AnySchema
	}
	if n = n.Target(); c.schemaByNode[n] != nil {
		return c.schemaByNode[n]
	}
	valueSchema := &CompiledSchema{node: n, types: n.Types, oneOf: n.OneOf && !c.hasFullValidator, retainsExtra: n.RetainsExtraKeys()}
	c.schemaByNode[n] = valueSchema
	if nonNullNode, _ := n.NonNull(); nonNullNode != n {
		valueSchema.valueTypes = schema.Null
		valueSchema.nonNullSchema = c.compileNode(nonNullNode, errorPrefix)
		return valueSchema
	}
	if n.Items != nil {
		valueSchema.itemSchema = c.compileNode(n.Items, errorPrefix)
	}
	valueSchema.extraSchema = c.compileNode(n.AdditionalProps, errorPrefix)
	for _, branch := range n.AnyOf {
		valueSchema.anyOf = append(valueSchema.anyOf, c.compileNode(branch, errorPrefix))
	}
	for _, p := range n.Props {
		valueSchema.addProperty(property{p.Name, c.compileNode(p.Node, errorPrefix+p.Name+": "), p.Required})
	}
	valueSchema.valueTypes = valueSchema.types
	if valueSchema.compileEnum(); len(valueSchema.anyOf) > 0 {
		valueSchema.valueTypes = 0
	}
	if err := valueSchema.compileConstraints(); err != nil && c.err == nil {
		c.err = fmt.Errorf("%s%w", errorPrefix, err)
	}
	if valueSchema.enum == nil && valueSchema.constraints == nil && len(valueSchema.anyOf) == 0 {
		for kind, types := range kindTypes[:jsontree.Array] {
			if valueSchema.types&types != 0 {
				valueSchema.uncheckedKinds |= 1 << kind
			}
		}
	}
	return valueSchema
}

// acceptsUnchecked reports whether v is a scalar that is valid without further checks.
func (s *CompiledSchema) acceptsUnchecked(v *jsontree.Value) bool {
	return s.uncheckedKinds>>v.Kind&1 != 0 && (v.Kind != jsontree.Number || s.types&schema.Fraction != 0 || jsontree.IsDigits(v.Text))
}

func (s *CompiledSchema) addProperty(p property) {
	i, foldedName := len(s.properties), textutil.FoldName(p.name)
	if i == 0 {
		s.propertyIndex, s.foldedIndex = map[string]int{}, map[string]int{}
	}
	if s.properties, s.propertyIndex[p.name] = append(s.properties, p), i; p.required {
		s.requiredCount++
	}
	if _, hasCollision := s.foldedIndex[foldedName]; hasCollision {
		i = ^i
	}
	s.foldedIndex[foldedName] = i
}

func (s *CompiledSchema) compileEnum() {
	if s.node.Enum == nil {
		return
	}
	s.enum, s.enumStrings, s.enumByFoldedName = map[string]bool{}, map[string]bool{}, map[string]string{}
	seenNames := map[string]bool{"": true}
	s.valueTypes = 0
	for _, v := range s.node.Enum {
		s.valueTypes |= schema.TypeOf(&v)
		if s.enum[v.Canonical()] = true; v.Kind != jsontree.String || s.enumStrings[v.Text] {
			continue
		}
		s.enumStrings[v.Text] = true
		if foldedName := textutil.FoldName(v.Text); seenNames[foldedName] {
			delete(s.enumByFoldedName, foldedName)
		} else {
			seenNames[foldedName], s.enumByFoldedName[foldedName] = true, v.Text
		}
	}
}

func (s *CompiledSchema) isEnumMember(v *jsontree.Value) bool {
	if v.Kind == jsontree.String && len(s.node.Enum) <= 6 { // a linear search of up to 6 members is faster than a map lookup
		for i := range s.node.Enum {
			if e := &s.node.Enum[i]; e.Text == v.Text && e.Kind == jsontree.String {
				return true
			}
		}
		return false
	}
	if v.Kind == jsontree.String {
		return s.enumStrings[v.Text]
	}
	return s.enum[v.Canonical()]
}

// nonNull returns the schema that applies to the non-null values of s.
func (s *CompiledSchema) nonNull() *CompiledSchema {
	for s.nonNullSchema != nil {
		s = s.nonNullSchema
	}
	return s
}

// describeType returns the expected type for error messages. The result is cached, because an enum may be long.
func (s *CompiledSchema) describeType() string {
	s.descriptionOnce.Do(func() { s.description = textutil.Truncate(schema.DescribeType(s.node), 2000) })
	return s.description
}

// getPossibleTypes returns the types that s or its branches declare, ignoring enums.
func (s *CompiledSchema) getPossibleTypes() (types schema.Type) {
	if s.nonNullSchema == nil && len(s.anyOf) == 0 {
		return s.types
	}
	for _, branch := range s.getBranches() {
		if branch.nonNullSchema != nil {
			types |= schema.Null
		} else if len(branch.anyOf) == 0 {
			types |= branch.types
		}
	}
	return types
}

// findPropertyIndex returns the index of the property named key, or else of the only folded match for key, or -1.
func (s *CompiledSchema) findPropertyIndex(key string) int {
	if i, ok := s.propertyIndex[key]; ok {
		return i
	}
	if i, ok := s.lookUpFoldedKey(key); ok && i >= 0 {
		return i
	}
	return -1
}

func (s *CompiledSchema) lookUpFoldedKey(key string) (i int, ok bool) {
	if len(s.properties) > 0 {
		i, ok = s.foldedIndex[textutil.FoldName(key)]
	}
	return i, ok
}

func (s *CompiledSchema) declaresKey(key string) bool { return s.findPropertyIndex(key) >= 0 }

// declaresAnyKey reports whether v is an object with a key that s declares.
func (s *CompiledSchema) declaresAnyKey(v *jsontree.Value) bool {
	return v.Kind == jsontree.Object && slices.ContainsFunc(v.Items, func(member jsontree.Value) bool { return s.declaresKey(member.Key) })
}

// getChild returns the item schema if kind is Array, and otherwise the schema of the member named key.
func (s *CompiledSchema) getChild(kind jsontree.Kind, key string) *CompiledSchema {
	s = s.nonNull()
	if kind == jsontree.Array {
		return cmp.Or(s.itemSchema, AnySchema)
	}
	if i := s.findPropertyIndex(key); i >= 0 {
		return s.properties[i].schema
	}
	return s.extraSchema
}

// findLeaf returns the first scalar in v for which predicate(leaf schema, leaf) is true, or nil.
func (s *CompiledSchema) findLeaf(v *jsontree.Value, predicate func(*CompiledSchema, *jsontree.Value) bool) *jsontree.Value {
	if !v.IsContainer() && predicate(s.nonNull(), v) {
		return v
	}
	for i := range v.Items {
		if leaf := s.getChild(v.Kind, v.Items[i].Key).findLeaf(&v.Items[i], predicate); leaf != nil {
			return leaf
		}
	}
	return nil
}

func (s *CompiledSchema) acceptsNull() bool {
	return s.nonNullSchema != nil || (s.getPossibleTypes()&s.types&schema.Null != 0 && (s.enum == nil || s.enum["null"]))
}
