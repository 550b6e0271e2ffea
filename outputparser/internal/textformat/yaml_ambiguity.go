package textformat

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/catena/catena/internal/jsontree"
)

// A yamlSource compares nodes with their source text, to detect valid YAML syntax that discards or
// reinterprets part of the text, such as an unquoted "#".
type yamlSource struct {
	text              string
	pos, line, column int

	ambiguities  map[*yaml.Node]yamlAmbiguity
	aliasedNodes map[*yaml.Node]bool
}

// A yamlAmbiguity is a second interpretation of a node. If isUnconditional is false, the cause is a
// trailing comment, which is a failure only for a free-text schema or an empty value before "#text".
type yamlAmbiguity struct {
	expected, actual string
	isUnconditional  bool
	spaceAfterHash   bool // true for "# note", false for "#ff0000"
}

// seekNode advances s.pos to the byte offset of n and returns it. Calls must be in document order.
func (s *yamlSource) seekNode(n *yaml.Node) int {
	for s.pos < len(s.text) && (s.line < n.Line || (s.line == n.Line && s.column < n.Column)) {
		r, runeLength := utf8.DecodeRuneInString(s.text[s.pos:])
		if s.pos, s.column = s.pos+runeLength, s.column+1; r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			s.line, s.column = s.line+1, 1
		}
	}
	return s.pos
}

// inspectNode records the ambiguities in n, and returns the end offset of a plain scalar, or 0.
func (s *yamlSource) inspectNode(n *yaml.Node) (end int) {
	switch n.Kind {
	case yaml.AliasNode:
		s.aliasedNodes[n.Alias] = true
		return 0
	case yaml.ScalarNode:
		return s.inspectScalar(n)
	}
	hasThousandsSeparator, hasItemSeparator := false, false
	for _, child := range n.Content {
		if end := s.inspectNode(child); n.Kind == yaml.SequenceNode && n.Style&yaml.FlowStyle != 0 && end > 0 {
			hasThousandsSeparator = hasThousandsSeparator || isThousandsSeparator(s.text, end)
			hasItemSeparator = hasItemSeparator || strings.HasPrefix(s.text[end:], ", ") || !jsontree.IsNumber(child.Value)
		}
	}
	switch {
	case hasThousandsSeparator && hasItemSeparator:
		s.ambiguities[n] = yamlAmbiguity{expected: "one item a line", actual: "a comma that may be part of a number", isUnconditional: true}
	case n.Style&yaml.TaggedStyle != 0:
		s.ambiguities[n] = yamlAmbiguity{expected: "no tags", actual: quoteExcerpt(n.Tag), isUnconditional: true}
	}
	return 0
}

func (s *yamlSource) inspectScalar(n *yaml.Node) (end int) {
	rest := s.text[s.seekNode(n):]
	if n.Anchor != "" {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, "&"+n.Anchor), " \t")
	}
	if after, ok := strings.CutPrefix(rest, "!!str "); ok {
		rest = after
	} else if strings.HasPrefix(rest, "!") {
		s.ambiguities[n] = yamlAmbiguity{expected: expectedQuotes, actual: `text that starts with "!"`, isUnconditional: true}
		return 0
	}
	if n.Style&^yaml.TaggedStyle != 0 {
		return 0
	}
	// A plain scalar differs from its source text only in whitespace.
	textFromScalar := rest
	for _, r := range n.Value {
		if !unicode.IsSpace(r) {
			rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
			rest = rest[min(utf8.RuneLen(r), len(rest)):]
		}
	}
	sourceText := textFromScalar[:len(textFromScalar)-len(rest)]
	if comment, ok := strings.CutPrefix(strings.TrimLeftFunc(rest, isInlineSpace), "#"); ok {
		comment, _, _ = strings.Cut(getPrefix(comment), "\n")
		s.ambiguities[n] = yamlAmbiguity{expected: expectedQuotes + ", and no comment", actual: quoteExcerpt(n.Value) + " and then " + quoteExcerpt("#"+comment), spaceAfterHash: measureIndent(comment) > 0}
	} else if i := strings.LastIndexByte(sourceText, '\n'); i >= 0 && isElision(strings.TrimSpace(sourceText[i:])) {
		s.ambiguities[n] = yamlAmbiguity{expected: "everything written out", actual: quoteExcerpt(sourceText), isUnconditional: true}
	} else if i >= 0 && hasMarker(sourceText[i:]) {
		s.ambiguities[n] = yamlAmbiguity{expected: "list items that are all indented alike", actual: quoteExcerpt(sourceText), isUnconditional: true}
	}
	return len(s.text) - len(rest)
}

func isInlineSpace(r rune) bool { return r != '\n' && unicode.IsSpace(r) }
