// Package textformat parses responses that are not JSON: lists, YAML, XML, code blocks, dates and
// regular expression matches. Package decode then aligns, validates and binds the values. In both
// packages, a text with two interpretations is a failure.
//
// Every input must be valid UTF-8 with "\n" line endings and no reasoning. As in package decode,
// the wording of failures is sent to the model and must not change.
package textformat

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// A Result contains the values that were parsed from one response.
type Result struct {
	Values        []jsontree.Value // candidates for the complete output
	Repairs       []trace.Repair
	recordedKinds []string
}

// recordRepairOnce records a repair with an empty path, unless kind is already recorded.
func (r *Result) recordRepairOnce(kind string) {
	if !slices.Contains(r.recordedKinds, kind) {
		r.recordedKinds, r.Repairs = append(r.recordedKinds, kind), append(r.Repairs, trace.Repair{Kind: kind})
	}
}

// A treeBuilder tracks the current path and the first failure while a parser builds values.
type treeBuilder struct {
	Result
	path     jsontree.PathStack
	maxDepth int
	failure  *decode.Failure
}

func (b *treeBuilder) recordFailure(kind decode.FailureKind, expected, actual string) jsontree.Value {
	if b.failure == nil {
		b.failure = decode.NewFailure(kind, expected, actual)
		b.failure.Problems[0].Path = b.path.Path()
	}
	return jsontree.Value{}
}

func (b *treeBuilder) recordRepair(kind string) {
	b.Repairs = append(b.Repairs, trace.Repair{Path: b.path.Path(), Kind: kind})
}

// enterContainer pushes a level on b.path and enforces b.maxDepth. The caller must call b.path.Pop.
func (b *treeBuilder) enterContainer() {
	if b.path.Push(); b.path.Depth() > b.maxDepth && b.failure == nil {
		b.failure = decode.NewDepthFailure(b.maxDepth)
	}
}

// checkSingleItem records a failure if text, the value for a list, may contain several items.
func (b *treeBuilder) checkSingleItem(text string) {
	if strings.ContainsAny(strings.TrimSpace(text), ",;\n") && !startsJSON(text) {
		b.recordFailure(decode.Ambiguous, "a list with each item on its own", quoteExcerpt(text))
	}
}

// quoteExcerpt returns text truncated to 60 bytes and quoted, for an error message.
func quoteExcerpt(text string) string {
	return strconv.Quote(textutil.Truncate(strings.TrimSpace(text), 60))
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func measureIndent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func startsJSON(s string) bool { return decode.StartsContainer(strings.TrimSpace(s)) }

// getPrefix returns at most the first 200 bytes of s, to bound the cost of a pattern match.
func getPrefix(s string) string { return textutil.TrimPartialRune(s[:min(len(s), 200)]) }

var closingRemarkPattern = regexp.MustCompile(`(?i)^((i )?hope (this|that|these) helps?|(please )?let me know if you|feel free to ask|would you like (me|more)|is there anything else)`)

// isClosingRemark reports whether line is a phrase such as "Hope this helps".
func isClosingRemark(line string) bool { return closingRemarkPattern.MatchString(getPrefix(line)) }

// parseScalar converts unquoted text to a type that valueSchema accepts, or else returns text as a string.
func parseScalar(valueSchema *decode.CompiledSchema, text string) jsontree.Value {
	if valueSchema.Accepts(schema.String) {
		if text == "" && !valueSchema.AcceptsFreeText() && valueSchema.Accepts(schema.Null) {
			return jsontree.Value{}
		}
		return jsontree.NewString(text)
	}
	trimmedText := strings.TrimSpace(text)
	if number, ok := parseDecimal(trimmedText); ok && valueSchema.Accepts(schema.Number) {
		return number
	}
	if b, ok := parseBool(trimmedText); ok && valueSchema.Accepts(schema.Boolean) {
		return b
	}
	if trimmedText == "" || trimmedText == "null" {
		return jsontree.Value{}
	}
	return jsontree.NewString(text)
}

func parseBool(text string) (jsontree.Value, bool) {
	isTrue := strings.EqualFold(text, "true")
	return jsontree.NewBool(isTrue), isTrue || strings.EqualFold(text, "false")
}

// parseDecimal parses text as a JSON number, and also accepts the forms +5, .5 and 07.
func parseDecimal(text string) (jsontree.Value, bool) {
	if !jsontree.IsNumber(text) {
		digits, isNegative := strings.CutPrefix(text, "-")
		if !isNegative {
			digits = strings.TrimPrefix(text, "+")
		}
		if digits == "" || (!scan.IsDigit(digits[0]) && digits[0] != '.') {
			return jsontree.Value{}, false
		}
		if text = strings.TrimLeft(digits, "0"); text == "" || !scan.IsDigit(text[0]) {
			text = "0" + text
		}
		if isNegative {
			text = "-" + text
		}
	}
	return jsontree.Value{Kind: jsontree.Number, Text: text}, jsontree.IsNumber(text)
}

// ParseYesNo parses text as "yes" or "no", ignoring case. ok is false for any other text.
func ParseYesNo(text string) (yes, ok bool) {
	yes = strings.EqualFold(text, "yes")
	return yes, yes || strings.EqualFold(text, "no")
}
