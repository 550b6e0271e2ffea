package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// A writer serializes a schema in a dialect.
type writer struct {
	*dialect
	root                 *Node
	isFunctionParameters bool // root describes function parameters and may have no properties
	isWrapped            bool // root's only property is wrapperKey, which the paths in unenforced omit
	useCounts            map[*Node]int
	refs                 map[*Node]string
	defs                 jsontree.Value
	defNames             map[string]bool
	ancestors            map[*Node]bool
	path                 []string
	unsupportedFeature   string // the first feature that the dialect cannot express
	unenforced           []UnenforcedConstraint

	propCount, enumCount, charCount int
	optionalCount, unionCount       int
	byteCount, maxBytes             int
}

func newWriter(d *dialect, root *Node) *writer {
	w := &writer{dialect: d, root: root, useCounts: countUses(root), ancestors: map[*Node]bool{}, refs: map[*Node]string{}, defNames: map[string]bool{}}
	if !d.requiresNamedRoot {
		w.refs[root.Target()] = "#"
	}
	return w
}

func (w *writer) reportUnsupported(format string, args ...any) {
	if w.unsupportedFeature == "" {
		if w.unsupportedFeature = fmt.Sprintf(format, args...); len(w.path) > 0 {
			w.unsupportedFeature += ", at /" + strings.Join(w.path, "/")
		}
	}
}

// recordUnenforced records that constraint is not enforced at the current path, and
// returns constraint.
func (w *writer) recordUnenforced(constraint string) string {
	path := w.path
	if w.isWrapped {
		path = path[1:]
	}
	w.unenforced = append(w.unenforced, UnenforcedConstraint{Path: "/" + strings.Join(path, "/"), Constraint: constraint})
	return constraint
}

func (w *writer) checkLimit(limit, count int, unit string) {
	if limit > 0 && count > limit {
		w.reportUnsupported("more than %d %s", limit, unit)
	}
}

func (w *writer) writeDocument() []byte {
	doc := w.writeInline(w.root)
	if w.defs.Items != nil {
		doc.Add("$defs", w.defs)
	}
	return doc.JSON()
}

// writeUse serializes one use of n, either inline or as a $ref.
func (w *writer) writeUse(n *Node) jsontree.Value {
	target := n.Target()
	if w.rejectsRecursion && w.ancestors[target] {
		w.reportUnsupported("a recursive type")
	}
	if w.isOpenAPI || w.useCounts[target] < 2 || (w.refs[target] == "" && target.isSmall()) {
		return w.writeInline(n)
	}
	ref := newObject("$ref", jsontree.NewString(w.addDefinition(target)))
	if n.resolveDescription() == target.Description {
		return ref
	}
	refWithDescription := newObject("anyOf", jsontree.NewArray(ref)) // some dialects reject siblings of $ref
	refWithDescription.Add("description", jsontree.NewString(n.resolveDescription()))
	return refWithDescription
}

// isSmall reports whether n has no subschemas, at most 20 enum values and an estimated size under 1,000 bytes.
func (n *Node) isSmall() bool {
	isLeaf := n.Props == nil && n.Items == nil && n.AdditionalProps == nil && n.AnyOf == nil
	return isLeaf && len(n.Enum) <= 20 && n.estimateSize() < 1000
}

// estimateSize returns the approximate size of n in bytes, excluding its properties and subschemas.
func (n *Node) estimateSize() int {
	values := jsontree.NewArray(slices.Concat(n.Enum, n.Keywords)...)
	return len(n.Description) + len(values.JSON())
}

var nonWordPattern = regexp.MustCompile(`\W+`)

func (w *writer) addDefinition(n *Node) string {
	if w.refs[n] == "" {
		name := cmp.Or(nonWordPattern.ReplaceAllString(n.Name, "_"), "Item")
		for w.defNames[name] {
			name += fmt.Sprint(len(w.defs.Items))
		}
		w.refs[n], w.defNames[name] = "#/$defs/"+name, true
		w.charCount += len(name)
		i := len(w.defs.Items)
		w.defs.Add(name, jsontree.Value{})
		body := newKeyword(name, w.writeInline(n))
		w.defs.Items[i] = body
	}
	return w.refs[n]
}

// writeInline serializes useNode.Target() with the description of useNode.
func (w *writer) writeInline(useNode *Node) jsontree.Value {
	schemaObject := jsontree.Value{Kind: jsontree.Object}
	n, description, nullable := useNode.Target(), useNode.resolveDescription(), false
	if w.isOpenAPI {
		n, nullable = n.NonNull()
		description = cmp.Or(description, n.Description)
	}
	if w.requiresTypedEnums {
		n = n.splitEnumByType()
	}
	if w.checkSupported(n); w.unsupportedFeature != "" {
		return schemaObject
	}
	w.byteCount += n.estimateSize()
	w.checkLimit(w.maxBytes, w.byteCount, "bytes")
	w.ancestors[n] = true
	defer delete(w.ancestors, n)

	w.writeType(&schemaObject, n, nullable)
	notes := w.writeEnum(&schemaObject, n)
	if n.AnyOf != nil {
		var branches []jsontree.Value
		for _, branch := range n.AnyOf {
			branches = append(branches, w.writeUse(branch))
		}
		name := "anyOf"
		if n.OneOf && w.supportsAllStructure {
			name = "oneOf"
		} else if _, nullable := n.NonNull(); n.OneOf && !nullable {
			w.recordUnenforced("exactly one oneOf branch matches")
		}
		schemaObject.Add(name, jsontree.NewArray(branches...))
	} else if n.Types != Any || n.hasStructure() {
		w.writeObject(&schemaObject, n)
		if n.Types&Array != 0 && (n.Items != nil || !w.supportsAllStructure) {
			schemaObject.Add("items", w.writeChild("*", cmp.Or(n.Items, anySchema)))
		}
	}
	for i := range n.Keywords {
		switch k := &n.Keywords[i]; {
		case w.supportsKeyword(k):
			schemaObject.Add(k.Key, *k)
		case annotationTemplates[k.Key] != "":
			notes = append(notes, DescribeKeyword(k))
		default:
			notes = append(notes, w.recordUnenforced(DescribeKeyword(k)))
		}
	}
	if description = appendNotes(description, notes); description != "" {
		schemaObject.Add("description", jsontree.NewString(description))
	}
	return schemaObject
}

func (w *writer) checkSupported(n *Node) {
	switch {
	case w.supportsAllStructure:
	case n.HasOpenKeywords:
		w.reportUnsupported("conditionals, tuples or pattern properties")
	case n.Types == 0:
		w.reportUnsupported("a schema that matches no value")
	case n.Types == Any && n.AnyOf == nil && !w.supportsMaps:
		w.reportUnsupported("a value of any type")
	case w.isOpenAPI && w.ancestors[n]:
		w.reportUnsupported("a recursive type")
	case w.isOpenAPI && (n.AnyOf != nil || len((n.Types&^Null).listNames()) != 1):
		w.reportUnsupported("a union of types")
	}
}

func (w *writer) writeType(schemaObject *jsontree.Value, n *Node, nullable bool) {
	types := n.Types
	if w.isOpenAPI {
		types &^= Null
	}
	var names []jsontree.Value
	for _, name := range types.listNames() {
		names = append(names, jsontree.NewString(name))
	}
	switch {
	case types == 0:
		schemaObject.Add("not", jsontree.Value{Kind: jsontree.Object})
	case (n.AnyOf != nil && !w.supportsAllStructure) || (types == Any && !w.requiresExplicitTypes):
	case len(names) == 1:
		schemaObject.Add("type", names[0])
	default:
		schemaObject.Add("type", jsontree.NewArray(names...))
	}
	if nullable {
		schemaObject.Add("nullable", jsontree.NewBool(true))
	}
}

func (w *writer) writeEnum(schemaObject *jsontree.Value, n *Node) (notes []string) {
	values := n.Enum
	isEmptyString := func(v jsontree.Value) bool { return v.Kind == jsontree.String && v.Text == "" }
	switch {
	case values == nil:
		return nil
	case w.isOpenAPI && (n.Types&^Null != String || slices.ContainsFunc(values, isEmptyString)),
		w.requiresTypedEnums && n.Types&(String|Number) == 0:
		return []string{w.recordUnenforced(DescribeType(n))}
	case w.isOpenAPI:
		values = slices.DeleteFunc(slices.Clone(values), func(v jsontree.Value) bool { return v.Kind != jsontree.String })
	}
	charCount := 0
	for _, v := range values {
		charCount += len([]rune(v.Text))
		if w.requiresAllProperties && (v.IsContainer() || strings.ContainsAny(v.Text, "\"\n")) {
			w.reportUnsupported("the enum value %.60s", v.JSON())
		}
	}
	w.enumCount, w.charCount = w.enumCount+len(values), w.charCount+charCount
	w.checkLimit(w.maxEnumValues, w.enumCount, "enum values")
	w.checkLimit(w.maxChars, w.charCount, "characters of names and values")
	if w.requiresAllProperties && len(values) > 250 {
		w.checkLimit(15_000, charCount, "characters in a long enum")
	}
	schemaObject.Add("enum", jsontree.NewArray(values...))
	return nil
}

func (w *writer) writeObject(schemaObject *jsontree.Value, n *Node) {
	switch hasNoParameters := w.isFunctionParameters && n == w.root.Target() && len(n.Props) == 0 && n.AdditionalProps == nil; {
	case n.Types&Object == 0:
		return
	case w.isOpenAPI && hasNoParameters:
	case n.RetainsExtraKeys() && !w.supportsMaps:
		w.reportUnsupported("a map")
	case w.isOpenAPI && len(n.Props) == 0:
		w.reportUnsupported("an object with no keys")
	}
	props := jsontree.Value{Kind: jsontree.Object}
	var requiredNames, propertyOrder []jsontree.Value
	for i, p := range n.Props {
		w.countProperty(p, n.Props[i+1:])
		propertyOrder = append(propertyOrder, jsontree.NewString(p.Name))
		if w.unsupportedFeature != "" {
			return
		}
		node := p.Node
		if w.requiresAllProperties && !p.Required {
			node = node.makeNullable()
		}
		props.Add(p.Name, w.writeChild(p.Name, node))
		if p.Required || w.requiresAllProperties {
			requiredNames = append(requiredNames, jsontree.NewString(p.Name))
		}
	}
	if len(n.Props) > 0 || !n.RetainsExtraKeys() {
		schemaObject.Add("properties", props)
	}
	if requiredNames != nil || w.requiresAllProperties {
		schemaObject.Add("required", jsontree.NewArray(requiredNames...))
	}
	if w.usesPropertyOrdering && !w.isFunctionParameters && len(propertyOrder) > 1 {
		schemaObject.Add("propertyOrdering", jsontree.NewArray(propertyOrder...))
	}
	switch {
	case w.isOpenAPI:
	case n.AdditionalProps != nil && !n.AdditionalProps.IsAny():
		schemaObject.Add("additionalProperties", w.writeChild("*", n.AdditionalProps))
	case !w.supportsAllStructure || n.Closed || n.AdditionalProps != nil:
		schemaObject.Add("additionalProperties", jsontree.NewBool(n.RetainsExtraKeys()))
	}
}

// countProperty counts p toward the dialect's limits. laterProps are the properties declared after p.
func (w *writer) countProperty(p Prop, laterProps []Prop) {
	w.propCount, w.charCount, w.byteCount = w.propCount+1, w.charCount+len([]rune(p.Name)), w.byteCount+len(p.Name)
	if t := p.Node.Target(); t.AnyOf != nil || len(t.Types.listNames()) > 1 {
		w.unionCount++
	}
	if !p.Required {
		if w.optionalCount++; w.maxOptionalProps > 0 && slices.ContainsFunc(laterProps, func(laterProp Prop) bool { return laterProp.Required }) {
			w.recordUnenforced(fmt.Sprintf("the optional key %q is generated in declaration order, not after the required keys", p.Name))
		}
	}
	w.checkLimit(w.maxProps, w.propCount, "keys")
	w.checkLimit(w.maxChars, w.charCount, "characters of names and values")
	w.checkLimit(w.maxOptionalProps, w.optionalCount, "optional keys")
	w.checkLimit(w.maxUnionProps, w.unionCount, "keys with a union of types")
}

func (w *writer) writeChild(segment string, n *Node) jsontree.Value {
	w.path = append(w.path, segment)
	defer func() { w.path = w.path[:len(w.path)-1] }()
	w.checkLimit(w.maxDepth, len(w.path), "levels")
	return w.writeUse(n)
}
