package textformat

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/scan"
)

// A Pattern converts the groups of a regular expression match to a value.
type Pattern struct {
	re                *regexp.Regexp
	returnsAllMatches bool                   // whether the output is the list of all matches
	schema            *decode.CompiledSchema // the schema of one match
	keys              []string               // the key of each group; empty if the group is ignored
}

// NewPattern compiles expr and checks that its capture groups correspond to outputSchema.
func NewPattern(expr string, outputSchema *decode.CompiledSchema) (*Pattern, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	p := &Pattern{re: re, schema: outputSchema, keys: slices.Clone(re.SubexpNames())}
	root, _ := outputSchema.Node().NonNull()
	if p.schema.AcceptsOnly(schema.Array) && root.Items != nil {
		p.returnsAllMatches, p.schema = true, outputSchema.FindItem()
		root, _ = root.Items.NonNull()
	}
	namedGroupCount := len(slices.DeleteFunc(slices.Clone(p.keys), func(key string) bool { return key == "" }))
	switch {
	case p.schema.IsScalar() && namedGroupCount == 0 && re.NumSubexp() == 1:
		p.keys[1] = "value"
	case p.schema.IsScalar() && namedGroupCount != 1:
		return nil, errors.New("a scalar schema requires exactly one group or one named group")
	case namedGroupCount == 0:
		return nil, errors.New("the pattern has no named group, such as (?P<name>.+)")
	case !p.schema.IsScalar():
		return p, p.resolveKeys(root)
	}
	return p, nil
}

// resolveKeys replaces each group name with the name of the matching property of root.
func (p *Pattern) resolveKeys(root *schema.Node) error {
	for i, name := range p.keys {
		if name == "" {
			continue
		}
		if p.schema.FindMember(name) == nil {
			return fmt.Errorf("the schema has no key for the group %q", name)
		}
		for _, prop := range root.Props {
			if p.schema.FindExact(name) == nil && textutil.FoldName(prop.Name) == textutil.FoldName(name) {
				p.keys[i] = prop.Name
			}
		}
	}
	for _, prop := range root.Props {
		if prop.Required && !slices.Contains(p.keys, prop.Name) {
			return fmt.Errorf("the pattern has no group for the required key %q", prop.Name)
		}
	}
	return nil
}

// Parse returns the values of the matches in text, ignoring any literal copy of the pattern.
func (p *Pattern) Parse(text string) (Result, *decode.Failure) {
	var builder treeBuilder
	if strings.Contains(text, p.re.String()) {
		builder.recordRepairOnce("prose")
		text = strings.ReplaceAll(text, p.re.String(), "")
	}
	text = strings.TrimSpace(text)
	matchEnd := 0
	for _, bounds := range p.re.FindAllStringSubmatchIndex(text, -1) {
		if bounds[0] == bounds[1] || builder.failure != nil {
			continue
		}
		if !isBlank(text[matchEnd:bounds[0]]) {
			builder.recordRepairOnce("prose")
		}
		matchEnd, builder.Values = bounds[1], append(builder.Values, p.convertMatch(&builder, text, bounds))
	}
	switch {
	case builder.Values == nil:
		builder.recordFailure(decode.NoValue, "text that matches "+p.re.String(), "none")
	case p.returnsAllMatches:
		builder.Values = []jsontree.Value{jsontree.NewArray(builder.Values...)}
	}
	if matchEnd < len(text) {
		builder.recordRepairOnce("prose")
	}
	return builder.Result, builder.failure
}

func (p *Pattern) convertMatch(builder *treeBuilder, text string, bounds []int) jsontree.Value {
	object := jsontree.Value{Kind: jsontree.Object}
	for i, key := range p.keys {
		start, end := bounds[2*i], bounds[2*i+1]
		if key == "" || start < 0 {
			continue
		}
		groupSchema := p.schema
		if !groupSchema.IsScalar() {
			groupSchema = groupSchema.FindMember(key)
		}
		// A group must not split a word or number. Check each group boundary that is also a match boundary,
		// or where a wildcard may have consumed part of a number.
		if start < end && (((start == bounds[0] || p.isWildcardNumberByte(text[start-1], groupSchema)) && splitsToken(text, start, groupSchema)) ||
			((end == bounds[1] || p.isWildcardNumberByte(text[end], groupSchema)) && splitsToken(text, end, groupSchema))) {
			return builder.recordFailure(decode.Invalid, "a whole value for "+key+" that matches "+p.re.String(),
				quoteExcerpt(text[start:end])+" as part of "+quoteExcerpt(strings.ToValidUTF8(text[max(0, start-10):min(len(text), end+10)], "")))
		}
		if groupSchema.AcceptsOnly(schema.Array) {
			builder.checkSingleItem(text[start:end])
		}
		v := parseScalar(groupSchema, text[start:end])
		if p.schema.IsScalar() {
			return v
		}
		object.Add(key, v)
	}
	return object
}

// isWildcardNumberByte reports whether groupSchema is numeric and c is a '.', ',' or '-' that is not a literal in p.re.
func (p *Pattern) isWildcardNumberByte(c byte, groupSchema *decode.CompiledSchema) bool {
	expr := p.re.String()
	return groupSchema.AcceptsOnly(schema.Number) && (c == '.' || c == ',' || c == '-') &&
		!strings.Contains(expr, regexp.QuoteMeta(string(c))) && !strings.Contains(expr, "[.")
}

// splitsToken reports whether offset i of s is inside a word or number, including its sign if groupSchema is numeric.
func splitsToken(s string, i int, groupSchema *decode.CompiledSchema) bool {
	text := scan.Text{S: s}
	isSeparator := func(c byte) bool { return c == '.' || c == ',' }
	previousRune, _ := utf8.DecodeLastRuneInString(s[:i])
	nextRune, _ := utf8.DecodeRuneInString(s[i:])
	if (isWordRune(previousRune) && isWordRune(nextRune)) || (scan.IsDigit(text.At(i-1)) && isSeparator(text.At(i)) && scan.IsDigit(text.At(i+1)) && (text.At(i) == '.' || groupSchema.AcceptsOnly(schema.Number))) {
		return true
	}
	if !groupSchema.AcceptsOnly(schema.Number) {
		return false
	}
	hasNumberPrefix := previousRune == '-' || previousRune == '−' || (previousRune == '.' && !isWordRune(rune(text.At(i-2))))
	return (scan.IsDigit(text.At(i)) && (hasNumberPrefix || (isSeparator(text.At(i-1)) && scan.IsDigit(text.At(i-2))))) ||
		(scan.IsDigit(text.At(i-1)) && (nextRune == '-' || nextRune == '–') && scan.IsDigit(text.At(i+utf8.RuneLen(nextRune))))
}

// isWordRune reports whether r is a digit, or a letter of a script with space-separated words.
func isWordRune(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}
