package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// Size limits of a document. maxSchemas and maxNestingDepth bound the validator library's
// compile time, which is quadratic.
const (
	maxSchemas          = 10_000
	maxNestingDepth     = 256     // depth of lexically nested schemas
	maxReferenceDepth   = 1000    // depth of nested schemas, following references
	maxMergedProperties = 200_000 // properties copied while merging allOf and $ref
	maxEvaluations      = 100_000 // schemas that the validator library evaluates per value
)

// A Document is a schema graph and its JSON serialization.
type Document struct {
	Root *Node
	JSON []byte

	// NeedsFullValidator reports that Root does not capture every constraint in JSON, so
	// a value must also be checked by the validator library.
	NeedsFullValidator bool

	isLossy bool // serializing Root would not produce an equivalent schema
}

// Parse parses the JSON Schema doc. A $ref whose target is outside doc is an error.
func Parse(doc []byte) (*Document, error) {
	tree, err := jsontree.Parse(doc)
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	refs, err := newRefIndex(&tree)
	if err != nil {
		return nil, err
	}
	p := parser{refIndex: refs, nodes: map[*jsontree.Value]*Node{}, mergeStates: map[*Node]*mergeState{}, intersections: map[string]*Node{}}
	root := p.parseSchema(&tree)
	for i := 0; i < len(p.nodeOrder) && p.err == nil; i++ { // mergeNode can append to p.nodeOrder
		p.mergeNode(p.nodeOrder[i])
	}
	if p.needsFullValidator && p.evaluationCount > maxEvaluations {
		p.setError("the schema is too complex: validating one value would evaluate more than %d schemas", maxEvaluations)
	}
	if p.err == nil && p.unknownRootKey != "" && root.IsAny() {
		p.setError("this is not a JSON Schema: %q is not a keyword, and the document has no constraints", p.unknownRootKey)
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Document{Root: root, JSON: tree.JSON(), NeedsFullValidator: p.needsFullValidator, isLossy: p.isLossy}, nil
}

type parser struct {
	*refIndex
	nodes         map[*jsontree.Value]*Node
	nodeOrder     []*Node
	mergeStates   map[*Node]*mergeState
	intersections map[string]*Node

	path                        []string // keys from the root to the current keyword
	depth                       int
	delegationDepth             int // number of delegated keywords in path
	mergeCost, evaluationCount  int
	unknownRootKey              string // first key of the root that is not a keyword
	needsFullValidator, isLossy bool
	err                         error
}

func (p *parser) setError(format string, args ...any) {
	if p.err != nil {
		return
	}
	if p.err = fmt.Errorf(format, args...); len(p.path) > 0 {
		p.err = fmt.Errorf("%s: %w", strings.Join(p.path[max(0, len(p.path)-8):], "/"), p.err)
	}
}

// pushPath appends segment to p.path and returns a function that removes segment.
func (p *parser) pushPath(segment string) func() {
	p.path = append(p.path, segment)
	return func() { p.path = p.path[:len(p.path)-1] }
}

func (p *parser) newNode() *Node {
	n := &Node{Types: Any}
	p.mergeStates[n], p.nodeOrder = &mergeState{id: len(p.nodeOrder)}, append(p.nodeOrder, n)
	return n
}

func (p *parser) parseSchema(v *jsontree.Value) *Node {
	if n := p.nodes[v]; n != nil {
		return n
	}
	n := p.newNode()
	p.nodes[v] = n
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.err != nil:
	case p.depth > maxReferenceDepth:
		p.err = fmt.Errorf("the schema's references are nested more than %d levels deep", maxReferenceDepth)
	case len(p.nodes) > maxSchemas:
		p.err = fmt.Errorf("the document has more than %d schemas", maxSchemas)
	case v.Kind == jsontree.Bool:
		if v.Text == "false" {
			n.Types = 0
		}
	case v.Kind != jsontree.Object:
		p.setError("the schema is %.60s, expected an object", v.JSON())
	default:
		ignoreSiblings := p.draftVersion != 0 && v.Get("$ref") != nil // drafts 4 to 7 ignore the siblings of $ref
		for i := range v.Items {
			if k := &v.Items[i]; !ignoreSiblings || k.Key == "$ref" || k.Key == "description" {
				p.parseKeyword(n, k)
			}
		}
		if !ignoreSiblings && p.err == nil {
			p.parseDependentKeywords(n, v)
		}
	}
	return n
}

func (p *parser) parseSchemaList(k *jsontree.Value) []*Node {
	nodes := make([]*Node, len(k.Items))
	for i := range k.Items {
		popPath := p.pushPath(cmp.Or(k.Items[i].Key, fmt.Sprint(i)))
		nodes[i] = p.parseSchema(&k.Items[i])
		popPath()
	}
	return nodes
}

func (p *parser) parseKeyword(n *Node, k *jsontree.Value) {
	defer p.pushPath(k.Key)()
	if expected := checkKeywordValue(k); expected != "" {
		p.setError("the value is %.60s, expected %s", k.JSON(), expected)
		return
	}
	state := p.mergeStates[n]
	switch k.Key {
	case "description":
		n.Description = k.Text
	case "title":
		n.Name = k.Text
	case "nullable":
		state.nullable = k.Text == "true"
	case "type":
		n.Types = parseTypeName(k.Text)
		for _, name := range k.Items {
			n.Types |= parseTypeName(name.Text)
		}
	case "enum", "const":
		p.needsFullValidator, p.isLossy = p.needsFullValidator || n.Enum != nil, p.isLossy || n.Enum != nil
		if n.Enum = append([]jsontree.Value{}, k.Items...); k.Key == "const" {
			n.Enum = []jsontree.Value{*k}
		}
	case "properties":
		for i, node := range p.parseSchemaList(k) {
			n.Props = append(n.Props, Prop{Name: k.Items[i].Key, Node: node})
		}
	case "additionalProperties":
		if n.Closed = k.Kind == jsontree.Bool && k.Text == "false"; !n.Closed {
			n.AdditionalProps = p.parseSchema(k)
		}
	case "items":
		if k.Kind == jsontree.Array {
			p.delegateKeyword(n, k, true)
		} else {
			n.Items = p.parseSchema(k)
		}
	case "allOf", "anyOf", "oneOf":
		if k.Key == "allOf" || len(k.Items) == 1 { // parseDependentKeywords parses unions of 2 or more branches
			state.conjuncts = append(state.conjuncts, p.parseSchemaList(k)...)
		}
	case "$ref":
		p.isLossy = p.isLossy || p.delegationDepth > 0
		targetValue, name, err := p.resolveRef(k)
		if err != nil {
			p.setError("%w", err)
			return
		}
		target := p.parseSchema(targetValue)
		target.Name, state.conjuncts = cmp.Or(target.Name, name), append(state.conjuncts, target)
	case "unevaluatedProperties":
		p.delegateKeyword(n, k, k.Text != "false")
	default:
		switch isOpen, isDelegated := delegatedKeywords[k.Key]; {
		case isDelegated || (GetConstraintType(k) == 0 && constraints[k.Key].types != 0):
			p.delegateKeyword(n, k, isOpen)
		case annotationTemplates[k.Key] != "" || (GetConstraintType(k) != 0 && (k.Kind != jsontree.Bool || k.Text == "true")):
			n.Keywords = append(n.Keywords, *k)
		case p.depth == 1 && !isNonConstraining(k.Key):
			p.unknownRootKey = cmp.Or(p.unknownRootKey, k.Key)
		}
	}
}

// delegateKeyword adds keyword k to n for the validator library to check. The subschemas of k are
// parsed only to detect errors and to count evaluations. isOpen is true if k may allow undeclared
// properties or items.
func (p *parser) delegateKeyword(n *Node, k *jsontree.Value, isOpen bool) {
	p.needsFullValidator, n.HasOpenKeywords, n.Keywords = true, n.HasOpenKeywords || isOpen, append(n.Keywords, *k)
	p.delegationDepth++
	for _, subschema := range listSubschemas(k) {
		if node := p.parseSchema(subschema); slices.Contains(inPlaceApplicators, k.Key) {
			p.mergeStates[n].delegatedSchemas = append(p.mergeStates[n].delegatedSchemas, node)
		}
	}
	p.delegationDepth--
}

// parseDependentKeywords parses into n the keywords of v whose meaning depends on sibling keywords.
func (p *parser) parseDependentKeywords(n *Node, v *jsontree.Value) {
	if v.Get("type") == nil {
		switch {
		case n.Props != nil && n.Items == nil:
			n.Types = Object
		case n.Items != nil && n.Props == nil:
			n.Types = Array
		case n.Enum != nil:
			n.Types = collectTypes(n.Enum)
		}
	}
	if v.Get("patternProperties") != nil && (n.AdditionalProps != nil || n.Closed) {
		n.AdditionalProps, n.Closed, p.isLossy = nil, false, true
	}
	if v.Get("prefixItems") != nil && n.Items != nil {
		n.Items, p.isLossy = nil, true
	}
	if required := v.Get("required"); required != nil {
		p.markRequired(n, required.Items)
	}
	for _, name := range []string{"anyOf", "oneOf"} {
		k := v.Get(name)
		if k == nil || len(k.Items) == 1 {
			continue
		}
		popPath := p.pushPath(name)
		if n.hasStructure() || n.AnyOf != nil || p.mergeStates[n].conjuncts != nil {
			p.delegateKeyword(n, k, true)
		} else {
			n.AnyOf, n.OneOf = p.parseSchemaList(k), name == "oneOf"
		}
		popPath()
	}
}

func collectTypes(values []jsontree.Value) (types Type) {
	for i := range values {
		types |= TypeOf(&values[i])
	}
	return types
}

var anySchema = &Node{Types: Any}

func (p *parser) markRequired(n *Node, names []jsontree.Value) {
	indexByName := make(map[string]int, len(n.Props))
	for i, prop := range n.Props {
		indexByName[prop.Name] = i
	}
	for _, name := range names {
		if i, ok := indexByName[name.Text]; ok {
			n.Props[i].Required = true
			continue
		}
		if n.Closed {
			p.setError("the key %q is required, but is not among the properties", name.Text)
		}
		if len(n.Props) == 0 && n.AdditionalProps == nil && p.mergeStates[n].conjuncts == nil {
			n.AdditionalProps = anySchema // "required" without "properties" allows undeclared properties
		}
		indexByName[name.Text] = len(n.Props)
		n.Props = append(n.Props, Prop{Name: name.Text, Node: cmp.Or(n.AdditionalProps, anySchema), Required: true})
	}
}
