package decode

import (
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
)

const typeNameExpr = `(string|str|text|integer|int|number|float|double|boolean|bool|array|list|object|dict|any)`

var (
	typeNamePattern = regexp.MustCompile(`(?i)^` + typeNameExpr + `(\[\])?;?$`)

	// typeSyntaxPattern matches a type name in a value position of malformed JSON.
	typeSyntaxPattern = regexp.MustCompile(`(?i)[:\[]\s*(` + typeNameExpr + `\b|<\w|one of \(|exactly ")|"\s*\|\s*"`)

	// typeHintPattern matches a type or alternatives, such as "int (0-5)", "true/false" or "low|high".
	typeHintPattern = regexp.MustCompile(`(?i)^` + typeNameExpr + ` ?($|\()|^true ?(/|or) ?false$|\w ?\| ?\w`)
)

func isAngleBracketed(s string) bool {
	return len(s) > 2 && s[0] == '<' && strings.IndexByte(s, '>') == len(s)-1 && !strings.Contains(s, "=")
}

func isText(v *jsontree.Value) bool { return v.Kind == jsontree.String || v.Kind == jsontree.BareText }

// isPlaceholder reports whether v may be a placeholder for a value of valueSchema.
func isPlaceholder(valueSchema *CompiledSchema, v *jsontree.Value) bool {
	s := v.Text
	return isText(v) && (isUnambiguousPlaceholder(v) || isAngleBracketed(s) || (len(s) < 11 && typeNamePattern.MatchString(s)) || (s != "" && s == valueSchema.node.Description))
}

var placeholderTextPattern = regexp.MustCompile(`(?i)^((your|insert|put|enter)[ _][\w -]+[ _]here\.?|\[(string|(your|insert) [\w -]+)\])$`)

// isUnambiguousPlaceholder reports whether v is an unambiguous placeholder, such as "your name here".
func isUnambiguousPlaceholder(v *jsontree.Value) bool {
	s := v.Text
	if len(s) < 3 || len(s) > 80 {
		return false
	}
	switch s[0] {
	case '_':
		return strings.Trim(s, "_") == ""
	case '[', '{':
		return (v.Key != "" && textutil.FoldName(strings.Trim(s, "[]{}")) == textutil.FoldName(v.Key)) || placeholderTextPattern.MatchString(s)
	}
	return IsEllipsis(s) || ((strings.Contains(s, "here") || strings.Contains(s, "HERE")) && placeholderTextPattern.MatchString(s))
}

// isTemplate reports whether v has a string that is not an enum member, and each such string is a placeholder
// for its schema in valueSchema.
func isTemplate(valueSchema *CompiledSchema, v *jsontree.Value) bool {
	hasFreeText := false
	return valueSchema.findLeaf(v, func(valueSchema *CompiledSchema, leaf *jsontree.Value) bool {
		isFreeText := isText(leaf) && (valueSchema.enum == nil || !valueSchema.isEnumMember(leaf))
		hasFreeText = hasFreeText || isFreeText
		return isFreeText && !isPlaceholder(valueSchema, leaf)
	}) == nil && hasFreeText
}

// isUnambiguousTemplate reports whether the template v cannot be literal data. For example, the result
// is false for {"tag": "<b>"}, {"type": "string"} and ["int", "float"].
func isUnambiguousTemplate(v *jsontree.Value) bool {
	list := v
	if len(v.Items) == 1 {
		list = &v.Items[0]
	}
	if items := list.Items; list.Kind == jsontree.Array && len(items) > 1 && items[0].Text != items[1].Text &&
		!slices.ContainsFunc(items, func(item jsontree.Value) bool { return !typeNamePattern.MatchString(item.Text) }) {
		return false
	}
	leaf := AnySchema.findLeaf(v, isPlaceholder)
	isOtherPlaceholder := func(s *CompiledSchema, node *jsontree.Value) bool { return node != leaf && isPlaceholder(s, node) }
	if leaf == nil || AnySchema.findLeaf(v, isOtherPlaceholder) != nil {
		return true // v may be literal data only if v has exactly one placeholder
	}
	name, key := textutil.FoldName(strings.Trim(leaf.Text, "<>")), textutil.FoldName(leaf.Key)
	return isUnambiguousPlaceholder(leaf) || (leaf.Text == "string" && !strings.Contains(key, "type")) ||
		(isAngleBracketed(leaf.Text) && (strings.Contains(leaf.Text, " ") || typeNamePattern.MatchString(name) || name == key))
}

// isSchemaCopy reports whether v is a JSON Schema document although valueSchema does not describe one.
func isSchemaCopy(valueSchema *CompiledSchema, v *jsontree.Value) bool {
	valueSchema = valueSchema.nonNull()
	properties, items := v.Get("properties"), v.Get("items")
	switch {
	case properties != nil && !valueSchema.declaresKey("properties") && (!valueSchema.retainsExtra || len(valueSchema.properties) > 0):
		return properties.Kind == jsontree.Object && containsOnlySchemas(properties)
	case items != nil && valueSchema.itemSchema != nil:
		return isSchema(v) && isSchema(items)
	}
	return false
}

// containsOnlySchemas reports whether v has at least one item and every item is a JSON Schema.
func containsOnlySchemas(v *jsontree.Value) bool {
	return len(v.Items) > 0 && !slices.ContainsFunc(v.Items, func(item jsontree.Value) bool { return !isSchema(&item) })
}

func isSchema(v *jsontree.Value) bool {
	if t := v.Get("type"); t != nil {
		return typeNamePattern.MatchString(t.Text) || (len(t.Items) > 0 && typeNamePattern.MatchString(t.Items[0].Text))
	}
	return v.Get("$ref") != nil || v.Get("anyOf") != nil || v.Get("enum") != nil
}

// isFormatCopy reports whether c is a copy of the schema or output format rather than data.
func (st *decodeState) isFormatCopy(c *candidate) bool {
	if (c.status != scan.Complete || c.hasBareText) && typeSyntaxPattern.MatchString(st.S[c.start:c.end]) {
		return true
	}
	valueSchema, v := st.decoder.schema, &c.value
	return isSchemaCopy(valueSchema, v) || isTemplate(valueSchema, v) || valueSchema.findLeaf(v, isTypeHint) != nil || containsOnlySchemas(v)
}

// isTypeHint reports whether v describes a type and is not a valid value of valueSchema.
func isTypeHint(valueSchema *CompiledSchema, v *jsontree.Value) bool {
	acceptsText := valueSchema.getPossibleTypes()&schema.String != 0 && (valueSchema.enum == nil || valueSchema.isEnumMember(v))
	return !acceptsText && len(v.Text) <= 200 && isText(v) && typeHintPattern.MatchString(v.Text)
}

// IsTemplate reports whether v contains placeholders instead of data.
func (d *Decoder) IsTemplate(v *jsontree.Value) bool {
	return isTemplate(d.schema, v) && isUnambiguousTemplate(v)
}

// CheckElision returns a failure if an array in v has "..." among its last two items.
func CheckElision(v *jsontree.Value) *Failure {
	var state decodeState
	state.checkElision(v)
	return state.getFailure()
}

// checkElision records a problem for each "..." among the last two items of an array in v, except at index 0.
func (st *decodeState) checkElision(v *jsontree.Value) {
	st.path.PushContainer(v)
	for i := range v.Items {
		item := &v.Items[i]
		if item.IsContainer() {
			st.path.SetItem(i)
			st.checkElision(item)
		} else if v.Kind == jsontree.Array && i > 0 && i >= len(v.Items)-2 && IsEllipsis(item.Text) {
			st.path.SetItem(i)
			st.reportValue("every item written out", item)
		}
	}
	st.path.Pop()
}
