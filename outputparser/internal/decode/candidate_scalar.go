package decode

import (
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/fence"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// addScalarCandidate adds a scalar, which findCandidates cannot find, to st.candidates. The scalar
// must be the entire response, be the only code block, or follow a label. Sentences are not
// searched: "not approved" contains "approved", and "between 3 and 4" contains two numbers.
func (st *decodeState) addScalarCandidate() *Failure {
	types := st.decoder.schema.getPossibleTypes()
	if types == schema.Object || !isBlank(strings.Join(st.pendingText, "")) {
		return nil
	}
	fullSpan := trimSpan(st.S, span{st.nonReasoningStart, st.nonReasoningStart + len(TrimEndTokens(st.S[st.nonReasoningStart:]))})
	c, isEntireResponse := st.parseScalar(st.trimMarkup(fullSpan), types)
	if !isEntireResponse {
		var ok bool
		if c, ok = st.parseScalar(st.trimMarkup(st.findDelimitedSpan(fullSpan)), types); !ok {
			return nil
		}
	}
	if c.status == scan.Truncated && len(st.candidates) == 0 {
		return NewFailure(Truncated, "a complete string", "one that is never closed")
	}
	if c.status != scan.Complete || (types&^(schema.Array|schema.Object|schema.Null) == 0 && (!isEntireResponse || len(st.candidates) > 0)) {
		return nil
	}
	st.candidates = slices.DeleteFunc(st.candidates, func(x candidate) bool { return x.start >= c.start && x.start < c.end })
	index, _ := slices.BinarySearchFunc(st.candidates, c, func(a, b candidate) int { return a.start - b.start })
	st.candidates = slices.Insert(st.candidates, index, c)
	return nil
}

type span struct{ start, end int }

func trimSpan(s string, bounds span) span {
	text := strings.TrimLeft(s[bounds.start:bounds.end], scan.Space+bom)
	start := bounds.end - len(text)
	return span{start, start + len(strings.TrimRight(text, scan.Space))}
}

var resultPrefixPattern = regexp.MustCompile(`(?i)^(the )?(final |correct )?(answer|result) is:?\s+`)

// trimMarkup returns bounds without the enclosing code fence, label and emphasis.
func (st *decodeState) trimMarkup(bounds span) span {
	if start, end, ok := fence.FindBody(st.S[bounds.start:bounds.end]); ok {
		bounds = trimSpan(st.S, span{bounds.start + start, bounds.start + end})
	}
	text := st.S[bounds.start:bounds.end]
	if i := strings.IndexByte(text[:min(len(text), 80)], ':'); i > 0 && st.isLabel(strings.Trim(text[:i], "*")) {
		bounds = trimSpan(st.S, span{bounds.start + i + 1, bounds.end})
	} else {
		bounds.start += len(resultPrefixPattern.FindString(text[:min(len(text), 40)]))
	}
	text = strings.TrimLeft(st.S[bounds.start:bounds.end], "*` ")
	bounds.start = bounds.end - len(text)
	if rest, ok := strings.CutSuffix(strings.TrimRight(text, "*`"), "."); ok && !strings.HasSuffix(rest, ".") && !st.decoder.schema.nonNull().enumStrings[rest+"."] {
		text = rest
	}
	bounds.end = bounds.start + len(strings.TrimRight(text, "*`"))
	return bounds
}

// isLabel reports whether key is a generic name for the output, such as "result", or equals a.opts.Name.
func (a *aligner) isLabel(key string) bool {
	key = textutil.FoldName(key)
	return slices.Contains([]string{"value", "answer", "finalanswer", "result", "output", "response"}, key) ||
		(key != "" && key == textutil.FoldName(a.opts.Name))
}

// negationPattern matches a word that may negate the following value.
var negationPattern = regexp.MustCompile(`(?i)(^|[^\pL])(not|no|never|neither|except|but|cannot|excluded?|rejected|wrong|example)($|[^\pL])|n['’]t\b`)

// findDelimitedSpan returns the span of the only code block in bounds. Without such a block, it returns the last
// line if one line ending in a colon precedes that line. Otherwise, or if line 1 has a negation, the span is empty.
func (st *decodeState) findDelimitedSpan(bounds span) span {
	text := st.S[bounds.start:bounds.end]
	if prefix, _, _ := strings.Cut(text[:min(len(text), 200)], "\n"); negationPattern.MatchString(prefix) {
		return span{bounds.end, bounds.end}
	}
	if start, end, ok := fence.FindOnlyBlock(text); ok {
		return span{bounds.start + start, bounds.start + end}
	}
	if i := strings.LastIndexByte(text, '\n'); i > 0 && strings.HasSuffix(strings.TrimRight(text[:i], scan.Space), ":") &&
		!strings.Contains(strings.TrimRight(text[:i], scan.Space), "\n") {
		return trimSpan(st.S, span{bounds.start + i, bounds.end})
	}
	return span{bounds.end, bounds.end}
}

// parseScalar parses the text in bounds as one scalar for a schema that accepts types.
func (st *decodeState) parseScalar(bounds span, types schema.Type) (candidate, bool) {
	text := st.S[bounds.start:bounds.end]
	c := candidate{start: bounds.start, end: bounds.end, isJSON: true}
	if text == "" || StartsContainer(text) {
		return c, false
	}
	// Scan text as an array item, so that a string may contain newlines and unescaped quotes.
	s := scan.Scanner{Text: scan.Text{S: "[" + text + "]"}, MaxDepth: 1}
	list := s.ScanValue(0)
	if s.Status == scan.Complete && s.Pos == len(s.S) && len(list.Items) == 1 && !s.HasBareText &&
		!slices.ContainsFunc(s.Repairs, func(r trace.Repair) bool { return r.Kind == "comment" || r.Kind == "trailing_comma" }) {
		c.value, c.syntaxErrors = list.Items[0], s.Errors
		for _, r := range s.Repairs {
			c.repairs = append(c.repairs, trace.Repair{Kind: r.Kind})
		}
		return c, c.value.Kind != jsontree.Null || types&schema.Null != 0
	}
	if text[0] == '"' && s.Status == scan.Truncated && !s.HasUnescapedQuotes && len(list.Items) == 0 {
		c.status = scan.Truncated
		return c, true
	}
	// Accept unquoted text only if an enum, format or non-string type distinguishes text from a refusal.
	valueSchema := st.decoder.schema.nonNull()
	c.value, c.repairs = jsontree.NewString(text), []trace.Repair{{Kind: "bare_text"}}
	if strings.Contains(text, "\n") || strings.HasSuffix(text, "?") {
		return c, false
	}
	spaceCount := strings.Count(text, " ")
	if valueSchema.enum != nil || types&^schema.Null == schema.Boolean {
		return c, spaceCount < 3 || valueSchema.enumByFoldedName[textutil.FoldName(text)] != "" || valueSchema.enumStrings[text]
	}
	return c, spaceCount == 0 && (valueSchema.hasFormat || types&^(schema.Null|schema.Number) == 0)
}

// ExtractBareText returns text without its code fence, label and emphasis.
func (d *Decoder) ExtractBareText(text string, opts *Options) string {
	state := acquireState(d, opts)
	defer state.release()
	state.S = TrimEndTokens(text)
	fullSpan := trimSpan(state.S, span{0, len(state.S)})
	valueSpan := state.trimMarkup(fullSpan)
	if strings.Contains(state.S[valueSpan.start:valueSpan.end], "\n") {
		valueSpan = state.trimMarkup(state.findDelimitedSpan(fullSpan))
	}
	return state.S[valueSpan.start:valueSpan.end]
}
