package schema

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/catena/catena/internal/jsontree"
)

// A mergeState holds the temporary data that mergeNode needs for one Node.
type mergeState struct {
	id               int
	conjuncts        []*Node // the schemas in $ref and allOf
	delegatedSchemas []*Node // subschemas of delegated in-place applicators
	nullable         bool    // OpenAPI's nullable keyword
	isIntersection   bool    // intersectSchemas created the node

	isMerging       bool
	evaluationCount int // number of schemas evaluated per value; 0 until mergeNode has merged the node
}

// mergeNode merges the $ref and allOf schemas of n into n. If two schemas have the same keyword, n can
// be less strict than the document, so the validator library also checks each value.
func (p *parser) mergeNode(n *Node) {
	state := p.mergeStates[n]
	if state.isMerging {
		p.setError("the schema refers to itself without an enclosing object or array")
	}
	if p.err != nil || state.evaluationCount > 0 {
		return
	}
	state.isMerging = true
	evaluationCount := 1
	for _, subschema := range slices.Concat(state.conjuncts, n.AnyOf, state.delegatedSchemas) {
		p.mergeNode(subschema)
		evaluationCount = min(evaluationCount+p.mergeStates[subschema].evaluationCount, maxEvaluations+1)
	}
	if state.isMerging, state.evaluationCount = false, evaluationCount; p.err != nil {
		return
	}
	p.evaluationCount = max(p.evaluationCount, evaluationCount)

	hasOnlyAnnotations := !slices.ContainsFunc(n.Keywords, func(k jsontree.Value) bool { return annotationTemplates[k.Key] == "" })
	if len(state.conjuncts) == 1 && n.Types == Any && !n.hasStructure() && hasOnlyAnnotations {
		if n.Ref = state.conjuncts[0]; n.Ref.Ref != nil { // point n.Ref directly at the final target
			n.Description, n.Ref = cmp.Or(n.Description, n.Ref.Description), n.Ref.Ref
		}
	} else if len(state.conjuncts) > 0 {
		p.mergeConjuncts(n, state.conjuncts)
	}
	if state.nullable {
		*n = *n.makeNullable()
	}
}

func (p *parser) mergeConjuncts(n *Node, conjuncts []*Node) {
	p.needsFullValidator, p.isLossy = true, true
	ownProperties := &Node{Types: Any, Props: n.Props}
	n.Props = nil
	indexByName := map[string]int{}
	for _, conjunct := range append(slices.Clip(conjuncts), ownProperties) {
		n.Description = cmp.Or(n.Description, conjunct.resolveDescription())
		if conjunct = conjunct.Target(); !p.addMergeCost(1 + len(conjunct.Props)) {
			return
		}
		p.mergeInto(n, conjunct, indexByName)
	}
	if n.AnyOf != nil && (n.hasStructure() || n.HasOpenKeywords) {
		n.AnyOf, n.HasOpenKeywords = nil, true
	}
	if n.Props != nil && n.AdditionalProps == nil && !n.Closed && !slices.ContainsFunc(n.Props, func(p Prop) bool { return p.Node != anySchema }) {
		n.AdditionalProps = anySchema // the conjuncts require properties but declare none
	}
}

// addMergeCost adds cost to p.mergeCost, which can grow superlinearly with the document size,
// and reports whether p.err is nil. Exceeding maxMergedProperties sets p.err.
func (p *parser) addMergeCost(cost int) bool {
	if p.mergeCost += cost; p.mergeCost > maxMergedProperties {
		p.setError("the schema is too complex: its allOf and $ref keywords combine more than %d keys", maxMergedProperties)
	}
	return p.err == nil
}

// mergeInto adds the constraints of source to n. indexByName maps each property name
// to its index in n.Props.
func (p *parser) mergeInto(n, source *Node, indexByName map[string]int) {
	n.Types &= source.Types
	n.Items = p.intersectSchemas(n.Items, source.Items)
	if source.AdditionalProps != anySchema {
		n.AdditionalProps = p.intersectSchemas(n.AdditionalProps, source.AdditionalProps)
	}
	n.Closed, n.HasOpenKeywords = n.Closed || source.Closed, n.HasOpenKeywords || source.HasOpenKeywords || (n.AnyOf != nil && source.AnyOf != nil)
	for _, k := range source.Keywords {
		if n.findKeyword(k.Key) == nil {
			n.Keywords = append(n.Keywords, k)
		}
	}
	if n.Enum == nil || (source.Enum != nil && len(source.Enum) < len(n.Enum)) {
		n.Enum = source.Enum
	}
	if n.AnyOf == nil {
		n.AnyOf = source.AnyOf
	}
	for _, prop := range source.Props {
		if i, ok := indexByName[prop.Name]; ok {
			n.Props[i].Node = p.intersectSchemas(n.Props[i].Node, prop.Node)
			n.Props[i].Required = n.Props[i].Required || prop.Required
		} else {
			indexByName[prop.Name], n.Props = len(n.Props), append(n.Props, prop)
		}
	}
}

// intersectSchemas returns an unmerged node for the values that match both a and b, either of which
// may be nil. Nodes are memoized per set of schemas, so that merging recursive schemas terminates.
func (p *parser) intersectSchemas(a, b *Node) *Node {
	if a == nil || a == anySchema {
		return cmp.Or(b, a)
	}
	if b == nil || b == anySchema || a == b {
		return a
	}
	var conjuncts []*Node
	for _, n := range []*Node{a, b} {
		if state := p.mergeStates[n]; state.isIntersection {
			conjuncts = append(conjuncts, state.conjuncts...)
		} else {
			conjuncts = append(conjuncts, n)
		}
	}
	if !p.addMergeCost(len(conjuncts)) {
		return a
	}
	slices.SortFunc(conjuncts, func(x, y *Node) int { return p.mergeStates[x].id - p.mergeStates[y].id })
	conjuncts = slices.Compact(conjuncts)
	key := fmt.Sprint(conjuncts) // Sprint formats each *Node as its address
	n := p.intersections[key]
	if n == nil {
		n = p.newNode()
		p.intersections[key], p.mergeStates[n].conjuncts, p.mergeStates[n].isIntersection = n, conjuncts, true
	}
	return n
}
