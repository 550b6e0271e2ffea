package decode

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
)

// A constraint is a compiled validation keyword, which applies only to values of the given types.
type constraint struct {
	types        schema.Type
	expected     string
	isSatisfied  func(*jsontree.Value) bool
	formatActual func(*jsontree.Value) string
}

func (s *CompiledSchema) compileConstraints() error {
	for i := range s.node.Keywords {
		keyword := &s.node.Keywords[i]
		types := schema.GetConstraintType(keyword)
		if types == 0 {
			continue
		}
		c := constraint{types: types, expected: schema.DescribeKeyword(keyword), formatActual: formatValue}
		switch keyword.Key {
		case "pattern":
			re, err := compilePattern(keyword.Text)
			if err != nil {
				return fmt.Errorf("pattern: %w", err)
			}
			s.hasFormat, c.expected = true, "a string "+c.expected
			c.isSatisfied = func(v *jsontree.Value) bool { return re.MatchString(v.Text) }
		case "format":
			if !slices.Contains(schema.Formats, keyword.Text) {
				continue
			}
			if s.hasFormat, c.expected = true, "a string "+c.expected; s.node.ParsedByType && keyword.Text == "date-time" {
				continue
			}
			c.isSatisfied = newFormatCheck(keyword.Text)
		case "uniqueItems":
			c.isSatisfied = hasUniqueItems
		default:
			if keyword.Kind != jsontree.Number {
				return fmt.Errorf("%s is %s, expected a number", keyword.Key, keyword.JSON())
			}
			if c.isSatisfied = newBoundCheck(keyword); types != schema.Number {
				c.formatActual = func(v *jsontree.Value) string { return strconv.Itoa(measureLength(v)) }
			}
		}
		s.constraints = append(s.constraints, c)
	}
	return nil
}

func measureLength(v *jsontree.Value) int {
	if v.Kind == jsontree.String {
		return utf8.RuneCountInString(v.Text)
	}
	return len(v.Items)
}

// allowedComparisons maps each numeric bound keyword to the valid results of value.Compare(bound).
var allowedComparisons = map[string][]int{"minimum": {0, 1}, "maximum": {0, -1}, "exclusiveMinimum": {1}, "exclusiveMaximum": {-1}}

func newBoundCheck(keyword *jsontree.Value) func(*jsontree.Value) bool {
	bound := jsontree.ParseDecimal(keyword.Text)
	lengthBound, _ := strconv.ParseFloat(keyword.Text, 64)
	switch allowedResults := allowedComparisons[keyword.Key]; {
	case allowedResults != nil:
		return func(v *jsontree.Value) bool {
			return slices.Contains(allowedResults, jsontree.ParseDecimal(v.Text).Compare(bound))
		}
	case keyword.Key == "multipleOf":
		return func(v *jsontree.Value) bool {
			return bound.IsZero() || jsontree.ParseDecimal(v.Text).IsMultipleOf(bound)
		}
	case strings.HasPrefix(keyword.Key, "min"):
		return func(v *jsontree.Value) bool { return float64(measureLength(v)) >= lengthBound }
	}
	return func(v *jsontree.Value) bool { return float64(measureLength(v)) <= lengthBound }
}

func hasUniqueItems(v *jsontree.Value) bool {
	uniqueItems := make(map[string]bool, len(v.Items))
	for i := range v.Items {
		uniqueItems[v.Items[i].Canonical()] = true
	}
	return len(uniqueItems) == len(v.Items)
}

// validateValue checks v against the enum and constraints of valueSchema, and returns v or the matching enum member.
func (a *aligner) validateValue(valueSchema *CompiledSchema, v *jsontree.Value) *jsontree.Value {
	if valueSchema.enum != nil && !valueSchema.isEnumMember(v) {
		text, ok := valueSchema.enumByFoldedName[textutil.FoldName(v.Text)]
		if !ok || v.Kind != jsontree.String || a.opts.Strict {
			return a.reportMismatch(valueSchema, v)
		}
		a.recordRepair("enum_spelling")
		v = a.newValue(jsontree.NewString(text))
	}
	for i := range valueSchema.constraints {
		if c := &valueSchema.constraints[i]; c.types == kindTypes[v.Kind] && !c.isSatisfied(v) && a.countFailure() {
			a.addProblem(c.expected, c.formatActual(v))
		}
	}
	return v
}

// A pattern is a regular expression in Go's syntax, with two extensions that Pydantic and Zod
// generate: \uXXXX, and lookaheads directly after a leading ^. Each lookahead is a separate
// anchored match, so matching takes linear time.
type pattern struct {
	source string
	parts  []patternPart
}

type patternPart struct {
	re        *regexp.Regexp
	mustMatch bool
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(s string) bool {
	return !slices.ContainsFunc(p.parts, func(part patternPart) bool { return part.re.MatchString(s) != part.mustMatch })
}

var (
	escapePattern = regexp.MustCompile(`\\(u[[:xdigit:]]{4}|.)`)
	tokenPattern  = regexp.MustCompile(`\\.|\[\^?\]?(\[:\^?\w+:\]|\\.|[^\]])*\]|[()|]`)
)

func compilePattern(source string) (jsonschema.Regexp, error) {
	expr := escapePattern.ReplaceAllStringFunc(source, func(escape string) string {
		if len(escape) == len(`\uXXXX`) {
			return `\x{` + escape[2:] + `}`
		}
		return escape
	})
	p := &pattern{source: source}
	for strings.HasPrefix(expr, "^(?!") || strings.HasPrefix(expr, "^(?=") {
		rest := expr[len("^(?!"):]
		end := indexTopLevel(rest, ")")
		if end < 0 || indexTopLevel(rest[end+1:], "|") >= 0 || strings.IndexAny(rest[end+1:], "?*+{") == 0 {
			return nil, errors.New("a lookahead must be closed, and apply to the whole pattern")
		}
		re, err := regexp.Compile("^(?:" + rest[:end] + ")")
		if err != nil {
			return nil, err
		}
		p.parts, expr = append(p.parts, patternPart{re, expr[3] == '='}), "^"+rest[end+1:]
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	p.parts = append(p.parts, patternPart{re, true})
	return p, nil
}

// indexTopLevel returns the index of the first delimiter outside groups and classes in expr, or -1.
func indexTopLevel(expr, delimiter string) int {
	depth := 0
	for _, bounds := range tokenPattern.FindAllStringIndex(expr, -1) {
		switch token := expr[bounds[0]:bounds[1]]; {
		case token == delimiter && depth == 0:
			return bounds[0]
		case token == "(":
			depth++
		case token == ")":
			depth--
		}
	}
	return -1
}
