package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// InstructionsPrefix is the first sentence of all format instructions.
const InstructionsPrefix = "Reply with only JSON, filled in:"

// FormatInstructions returns the prompt text that requests a value of the schema root. The
// text contains no valid value, because a small model would copy the value and the decoder
// would accept the copy.
//
// Type names are placeholders in angle brackets, because small models copy unbracketed names verbatim.
func FormatInstructions(root *Node) string {
	outline := renderOutline(root, "<%s>")
	if outline[0] == '{' || outline[0] == '[' {
		return InstructionsPrefix + "\n" + outline
	}
	// On a separate line, the decoder could parse a type name as the value, or <string> as a tag.
	return InstructionsPrefix + " " + Describe(root)
}

// Describe returns an outline of the schema root, with type names instead of values:
//
//	{"name": string (As written), "pets": [{"kind": one of ("cat", "dog")}] (optional)}
//
// Small models follow the outline more accurately than prose, comments or a legend. The
// outline omits "..." and "[string]", which small models copy into the response. Unlike
// [FormatInstructions], Describe emits no angle brackets, which denote tags in an XML prompt.
func Describe(root *Node) string { return renderOutline(root, "%s") }

// maxOutlineBytes is the outline size above which renderOutline names shared nullable schemas.
// Nested repetition grows exponentially, and 16 MiB exceeds every model's context window.
const maxOutlineBytes = 16 << 20

// renderOutline returns the outline of root, formatting type names with placeholderFormat. It repeats a shared nullable
// schema at each use, as stored cache keys require, unless the outline would be infinite or exceed maxOutlineBytes.
func renderOutline(root *Node, placeholderFormat string) string {
	w := newOutlineWriter(placeholderFormat, countUses(root))
	if w.writeValue(root, false); w.hasOverflowed {
		w = newOutlineWriter(placeholderFormat, w.useCounts)
		w.namesNullableSchemas = true
		w.writeValue(root, false)
	}
	return w.String()
}

type outlineWriter struct {
	strings.Builder
	placeholderFormat    string // fmt format for a type name
	useCounts            map[*Node]int
	names                map[*Node]string // names of the shared schemas that are already written
	ancestors            map[*Node]int    // len(names) at the start of each enclosing schema
	namesNullableSchemas bool             // the non-null branch of a shared nullable union also counts as shared
	hasOverflowed        bool             // the outline is infinite or exceeds maxOutlineBytes
}

func newOutlineWriter(placeholderFormat string, useCounts map[*Node]int) *outlineWriter {
	return &outlineWriter{placeholderFormat: placeholderFormat, useCounts: useCounts, names: map[*Node]string{}, ancestors: map[*Node]int{}}
}

// writeValue writes the outline of node and then its notes in parentheses, starting with "optional" if optional is set.
func (w *outlineWriter) writeValue(node *Node, optional bool) {
	n, nullable := node.NonNull()
	var notes []string
	if optional {
		notes = append(notes, "optional")
	} else if nullable && !slices.ContainsFunc(n.Enum, isNull) && n.Types != Any && n.Types != Null {
		notes = append(notes, "or null")
	}
	if text := strings.TrimSpace(cmp.Or(node.resolveDescription(), n.Description)); text != "" {
		notes = append(notes, strings.TrimSuffix(text, "."))
	}
	if name := w.names[n]; name != "" {
		w.WriteString(appendNotes(name, notes))
		return
	}
	isShared := w.useCounts[n] > 1 || (w.namesNullableSchemas && w.useCounts[node.Target()] > 1)
	if isShared && !hasShortOutline(n) {
		w.names[n] = fmt.Sprint("Type", len(w.names)+1)
		w.WriteString(w.names[n] + " = ")
	}
	// If w.names has not grown since the previous visit to n, the recursion would not terminate.
	nameCount, isAncestor := w.ancestors[n]
	if !w.namesNullableSchemas && (w.hasOverflowed || w.Len() > maxOutlineBytes || (isAncestor && nameCount == len(w.names))) {
		w.hasOverflowed = true
		return
	}
	w.ancestors[n] = len(w.names)
	defer delete(w.ancestors, n)

	for i := range n.Keywords {
		notes = append(notes, describeKeywordWithoutJSON(&n.Keywords[i]))
	}
	elementLabel, element := w.writeStructure(n)
	if element != nil {
		w.WriteString(" (" + strings.Join(append(notes, elementLabel), "; "))
		w.writeValue(element, false)
		w.WriteString(")")
	} else if len(notes) > 0 {
		w.WriteString(" (" + strings.Join(notes, "; ") + ")")
	}
}

// maxInlineOutlineBytes is the maximum size of an outline that is repeated at each use.
const maxInlineOutlineBytes = 64

// hasShortOutline reports whether n is a leaf, or has only leaf children and an outline of at most
// maxInlineOutlineBytes. Such an outline is repeated, because small models copy names such as Type1.
func hasShortOutline(n *Node) bool {
	children := n.listChildren()
	if slices.ContainsFunc(children, func(c *Node) bool { return len(c.Target().listChildren()) > 0 }) {
		return false
	}
	w := newOutlineWriter("%s", nil)
	if len(children) > 0 {
		w.writeValue(n, false)
	}
	return w.Len() <= maxInlineOutlineBytes
}

// writeStructure writes n without its notes. If n is an array or map whose element schema is not
// written, writeStructure returns element and elementLabel for the caller to add to the notes.
func (w *outlineWriter) writeStructure(n *Node) (elementLabel string, element *Node) {
	switch types := n.Types &^ Null; {
	case len(n.Enum) == 1:
		w.WriteString("exactly " + formatValue(&n.Enum[0]))
	case len(n.Enum) > 1:
		// Without the parentheses, small models interpret the values as additional keys.
		w.WriteString("one of (" + formatItems(&jsontree.Value{Kind: jsontree.Array, Items: n.Enum}) + ")")
	case n.AnyOf != nil:
		separator := "either " // a union has at least two branches
		for _, branch := range n.AnyOf {
			w.WriteString(separator)
			w.writeValue(branch, false)
			separator = " or "
		}
	case types&Object != 0 && len(n.Props) > 0:
		w.writeObject(n)
		w.writeOtherTypes(n, Object)
	case types&Object != 0 && n.AdditionalProps != nil:
		w.WriteString("object with any keys")
		w.writeOtherTypes(n, Object)
		return "each value: ", n.AdditionalProps
	case types&Array != 0 && n.Items != nil:
		defer w.writeOtherTypes(n, Array)
		return w.writeArray(n.Items)
	case types == Object && n.Closed && !n.HasOpenKeywords:
		w.WriteString("empty object")
	case n.Types == Null:
		w.WriteString("exactly null")
	case n.Types == Any || types == 0:
		w.WriteString(DescribeType(n))
	default:
		fmt.Fprintf(w, w.placeholderFormat, strings.Join(types.listNames(), " or "))
	}
	return "", nil
}

// writeOtherTypes writes the types that n allows other than writtenType and null.
func (w *outlineWriter) writeOtherTypes(n *Node, writtenType Type) {
	if otherTypes := n.Types &^ (writtenType | Null); otherTypes != 0 && n.Types != Any {
		w.WriteString(" or " + strings.Join(otherTypes.listNames(), " or "))
	}
}

func (w *outlineWriter) writeObject(n *Node) {
	w.WriteString("{")
	for i, p := range n.Props {
		if i > 0 {
			w.WriteString(", ")
		}
		w.WriteString(jsontree.Quote(p.Name) + ": ")
		w.writeValue(p.Node, !p.Required)
	}
	if n.AdditionalProps != nil {
		w.WriteString(", any other key: ")
		w.writeValue(n.AdditionalProps, false)
	}
	w.WriteString("}")
}

var pluralTypeNames = map[Type]string{String: "strings", Integer: "integers", Number: "numbers", Boolean: "booleans"}

func (w *outlineWriter) writeArray(items *Node) (elementLabel string, element *Node) {
	switch n := items.Target(); {
	case len(n.Props) > 0 && w.names[n] == "":
		w.WriteString("[")
		w.writeValue(items, false)
		w.WriteString("]")
	case pluralTypeNames[n.Types] != "" && n.Enum == nil && n.AnyOf == nil && len(n.Keywords) == 0 && items.resolveDescription() == "":
		w.WriteString("list of " + pluralTypeNames[n.Types])
	default:
		w.WriteString("list")
		return "each item: ", items
	}
	return "", nil
}

// describeKeywordWithoutJSON describes keyword k as [DescribeKeyword] does, but does not format
// arrays and objects as JSON.
func describeKeywordWithoutJSON(k *jsontree.Value) string {
	switch {
	case !k.IsContainer():
		return DescribeKeyword(k)
	case k.Key == "examples":
		return fmt.Sprintf(annotationTemplates[k.Key], formatItems(k))
	case annotationTemplates[k.Key] != "":
		return fmt.Sprintf(annotationTemplates[k.Key], formatValue(k))
	}
	return fmt.Sprintf("JSON Schema %s: %s", k.Key, formatValue(k))
}

// formatValue formats v without brackets, so that the decoder cannot parse a copy of the
// formatted text as the output.
func formatValue(v *jsontree.Value) string {
	if !v.IsContainer() {
		return string(v.JSON())
	}
	kind := "list"
	if v.Kind == jsontree.Object {
		kind = "object"
	}
	if len(v.Items) == 0 {
		return "an empty " + kind
	}
	return "the " + kind + " (" + formatItems(v) + ")"
}

func formatItems(v *jsontree.Value) string {
	texts := make([]string, len(v.Items))
	for i := range v.Items {
		if texts[i] = formatValue(&v.Items[i]); v.Kind == jsontree.Object {
			texts[i] = jsontree.Quote(v.Items[i].Key) + ": " + texts[i]
		}
	}
	return strings.Join(texts, ", ")
}
