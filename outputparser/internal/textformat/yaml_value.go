package textformat

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
)

// A yamlParser converts YAML nodes to values. It ignores the tags that the yaml package resolves,
// which would convert 012 to the integer 10 (octal).
type yamlParser struct {
	treeBuilder
	rootSchema      *decode.CompiledSchema
	source          yamlSource
	expansionBudget int // remaining bytes that alias expansion may produce
}

const expectedQuotes = "the whole text in quotes"

// convertNode converts n to a value for nodeSchema. nodeSchema is nil if the decoder will discard the value.
func (y *yamlParser) convertNode(n *yaml.Node, nodeSchema *decode.CompiledSchema) jsontree.Value {
	if y.expansionBudget -= len(n.Value) + 4; y.expansionBudget < 0 && y.failure == nil {
		y.recordFailure(decode.Invalid, "values written out", "aliases that expand to many times the reply")
		y.failure.OverLimit = true
	}
	if y.failure != nil {
		return jsontree.Value{}
	}
	if ambiguity, ok := y.source.ambiguities[n]; ok && nodeSchema != nil && (ambiguity.isUnconditional || nodeSchema.AcceptsFreeText() || (n.Value == "" && !ambiguity.spaceAfterHash)) {
		return y.recordFailure(decode.Ambiguous, ambiguity.expected, ambiguity.actual)
	}
	if n.Anchor != "" && n.Kind == yaml.ScalarNode && !y.source.aliasedNodes[n] {
		return y.recordFailure(decode.Ambiguous, expectedQuotes, "text that starts with "+quoteExcerpt("&"+n.Anchor))
	}
	nodeSchema = cmp.Or(nodeSchema, decode.AnySchema)
	switch n.Kind {
	case yaml.AliasNode:
		return y.convertNode(n.Alias, nodeSchema)
	case yaml.MappingNode:
		return y.convertMapping(n, nodeSchema)
	case yaml.SequenceNode:
		return y.convertSequence(n, nodeSchema)
	}
	return y.convertScalar(n, nodeSchema)
}

func (y *yamlParser) convertMapping(n *yaml.Node, nodeSchema *decode.CompiledSchema) jsontree.Value {
	object := jsontree.Value{Kind: jsontree.Object, Items: make([]jsontree.Value, 0, len(n.Content)/2)}
	y.enterContainer()
	defer y.path.Pop()
	for i := 0; i < len(n.Content) && y.failure == nil; i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		y.path.SetKey(key.Value)
		y.expansionBudget -= len(key.Value)
		memberSchema := nodeSchema.FindMember(key.Value)
		switch _, isAmbiguous := y.source.ambiguities[key]; {
		case key.Kind != yaml.ScalarNode || key.Anchor != "" || isAmbiguous:
			y.recordFailure(decode.Invalid, "plain text for a key", "other YAML")
		case key.Value == "<<" && key.Style == 0:
			y.recordFailure(decode.Invalid, "each key written out", "a merge key")
		case n.Style&yaml.FlowStyle != 0 && isEmptyScalar(value): // as in {name: Smith, John}, where John parses as a key
			y.recordFailure(decode.Ambiguous, "quotes around text that holds a comma", "a key without a value")
		case memberSchema == nil && value.Kind != yaml.ScalarNode && (len(n.Content) == 2 || y.path.Depth() == 1):
			memberSchema = nodeSchema // key may be a wrapper that the decoder removes, so convert value with nodeSchema
		}
		object.Add(key.Value, y.convertNode(value, memberSchema))
	}
	return object
}

func isEmptyScalar(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == ""
}

func (y *yamlParser) convertSequence(n *yaml.Node, nodeSchema *decode.CompiledSchema) jsontree.Value {
	if n.Style&yaml.FlowStyle != 0 && nodeSchema.AcceptsOnly(schema.String) && nodeSchema.AcceptsFreeText() {
		return y.recordFailure(decode.Ambiguous, expectedQuotes, "text in square brackets")
	}
	items, itemSchema := make([]jsontree.Value, len(n.Content)), nodeSchema.FindItem()
	y.enterContainer()
	defer y.path.Pop()
	for i, item := range n.Content {
		if y.path.SetIndex(i); item.Kind == yaml.SequenceNode && itemSchema.AcceptsOnly(schema.String) {
			return y.recordFailure(decode.Ambiguous, expectedQuotes, "a list within the list")
		}
		items[i] = y.convertNode(item, itemSchema)
	}
	return jsontree.NewArray(items...)
}

func (y *yamlParser) convertScalar(n *yaml.Node, nodeSchema *decode.CompiledSchema) jsontree.Value {
	text := n.Value
	if nodeSchema.AcceptsOnly(schema.Array) {
		y.checkSingleItem(text)
		nodeSchema = nodeSchema.FindItem()
	}
	if n.Style&yaml.DoubleQuotedStyle != 0 && strings.ContainsAny(text, "\x00\a\b\v\f\x1b\u0085\u2028\u2029") {
		return y.recordFailure(decode.Ambiguous, "single quotes around text that holds a backslash", quoteExcerpt(text))
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && isBlank(text) {
		return y.recordFailure(decode.Ambiguous, expectedQuotes, `a "|" or ">" with no text under it`)
	}
	if n.Style != 0 {
		return jsontree.NewString(text)
	}
	switch text {
	case "", "~", "null", "Null", "NULL":
		return jsontree.Value{}
	}
	if b, ok := parseBool(text); ok && nodeSchema.Accepts(schema.Boolean) {
		return b
	}
	if jsontree.IsNumber(text) && nodeSchema.Accepts(schema.Number) {
		return jsontree.Value{Kind: jsontree.Number, Text: text}
	}
	if b, ok := ParseYesNo(text); ok && nodeSchema.AcceptsOnly(schema.Boolean) {
		y.recordRepair("yes_no")
		return jsontree.NewBool(b)
	}
	// Exclude a number with a leading zero, which is octal in YAML 1.1 and decimal in YAML 1.2.
	digits := strings.TrimLeft(text, "+-")
	if number, ok := parseDecimal(text); ok && nodeSchema.AcceptsOnly(schema.Number) && (digits[0] != '0' || strings.HasPrefix(digits, "0.")) {
		return number
	}
	return jsontree.NewString(text)
}
