package decode

import (
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/fence"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// isStandalone reports whether only line boundaries, code fences or tags surround c.
func (f *candidateFinder) isStandalone(c *candidate) bool {
	textBefore := strings.TrimRight(f.S[:c.start], scan.Blank)
	nextOffset := f.Skip(c.end, scan.Blank)
	return (startsLine(f.S, c.start) || fence.HasJSONSuffix(textBefore) || strings.HasSuffix(textBefore, ">")) &&
		(!f.Has(nextOffset) || f.S[nextOffset] == '\n' || f.S[nextOffset] == '<' || fence.HasPrefix(f.S[nextOffset:]))
}

// isProse reports whether c is part of a sentence: an index, a link, a checkbox, a footnote, an
// interval, or a substring of st.opts.Instructions.
func (st *decodeState) isProse(c *candidate) bool {
	if c.status != scan.Complete {
		return false
	}
	if !c.value.IsContainer() { // a quoted refusal must not become a one-item list
		return st.decoder.schema.getPossibleTypes()&schema.String == 0 && !StartsContainer(c.value.Text) && IsRefusal(c.value.Text)
	}
	if start := c.start - 8; start >= 0 && st.opts.Instructions != "" && !startsLine(st.S, c.start) &&
		strings.Contains(st.opts.Instructions, st.S[start:c.end]) {
		return true
	}
	isStandalone, valueSchema := st.isStandalone(c), st.decoder.schema.nonNull()
	if c.hasBareText && !c.isJSON {
		return !isStandalone || (valueSchema.types == schema.Object && valueSchema.findSingleArrayProperty() == nil && !st.isFormatCopy(c))
	}
	if isStandalone {
		return false
	}
	if c.value.Kind == jsontree.Object {
		return len(c.value.Items) == 0 && scan.IsAlnum(st.At(c.start-1)) // c is part of a type name, as in interface{}
	}
	byteBefore, byteAfter := st.At(c.start-1), st.At(c.end)
	if len(c.value.Items) == 0 {
		return scan.IsAlnum(byteBefore) || scan.IsAlnum(byteAfter) || c.end-c.start > len("[]")
	}
	if len(c.value.Items) > 1 && c.value.Items[0].Kind == jsontree.Number {
		return (len(c.value.Items) == 2 && intervalPattern.MatchString(st.getShortPrefix(c))) || (isCitation(&c.value) && citationPattern.MatchString(st.getShortPrefix(c)))
	}
	if len(c.value.Items) > 1 || c.value.Items[0].IsContainer() {
		return false
	}
	return byteAfter == '(' || (scan.IsAlnum(byteBefore) && !strings.HasSuffix(st.S[:c.start], "json")) ||
		(startsLine(st.S, c.start) && isCitation(&c.value) && scan.IsAlnum(st.At(st.Skip(c.end, " :"))))
}

// isUnclosedProseBracket reports whether the unclosed candidate c is a bracket in a sentence, rather than a
// truncated correction of an earlier match.
func (f *candidateFinder) isUnclosedProseBracket(c *candidate) bool {
	return !c.isJSON && (c.hasBareText || (f.At(c.start+1) == ' ' && scan.IsAlnum(f.At(c.start+2)) && f.isMidSentence(c)))
}

// isInlineCitation reports whether c is a citation or an empty bracket pair in a sentence. Such a
// candidate is common in prose, so it has the lowest precedence.
func (f *candidateFinder) isInlineCitation(c *candidate) bool {
	return c.status == scan.Complete && c.value.IsContainer() && (len(c.value.Items) == 0 || isCitation(&c.value)) && !f.isStandalone(c)
}

// isCitation reports whether v is an array of positive numbers of at most two characters each, or
// of a single positive number of any length, such as a year.
func isCitation(v *jsontree.Value) bool {
	return v.Kind == jsontree.Array && !slices.ContainsFunc(v.Items, func(item jsontree.Value) bool {
		return item.Kind != jsontree.Number || (len(item.Text) > 2 && len(v.Items) > 1) || item.Text[0] == '-' || item.Text == "0"
	})
}

// These patterns match the text directly before a candidate.
var (
	valuePrefixPattern = regexp.MustCompile(`(?i)([:=：]|\b(is|are))[\s*` + "`" + `]*$`)
	intervalPattern    = regexp.MustCompile(`(?i)(\b(in|within|interval|(range|scale)( of)?)|∈) $`)
	citationPattern    = regexp.MustCompile(`(?i)\b(see|sources|references|refs|passages|documents) $`)
	alternativePattern = regexp.MustCompile(`(?i)\b(or|either|maybe|perhaps|actually|rather|instead|mean),? $`)
)

func (f *candidateFinder) getShortPrefix(c *candidate) string { return f.S[max(0, c.start-12):c.start] }

// isOutputCandidate reports whether the citation c is likely to be the output: c has more than 2 items, follows
// valuePrefixPattern, or starts a response that has no later opening bracket.
func (f *candidateFinder) isOutputCandidate(c *candidate) bool {
	if len(c.value.Items) == 0 && strings.HasSuffix(strings.TrimSpace(f.getShortPrefix(c)), "=") {
		return false // c initializes a variable in source code, as in x = []
	}
	if len(c.value.Items) > 2 || valuePrefixPattern.MatchString(f.getShortPrefix(c)) {
		return true
	}
	return strings.Trim(f.S[:c.start], scan.Space+"`*") == "" && !strings.ContainsAny(f.S[c.end:], "[{")
}

// isMidSentence reports whether c follows a word other than "is", "are" or a code fence's language tag.
func (f *candidateFinder) isMidSentence(c *candidate) bool {
	textBefore := strings.TrimRight(f.getShortPrefix(c), " `*")
	return textBefore != "" && scan.IsAlnum(textBefore[len(textBefore)-1]) && !fence.HasJSONSuffix(textBefore) && !valuePrefixPattern.MatchString(textBefore)
}

// getPrecedingText returns up to maxBytes bytes before c, excluding reasoning.
func (f *candidateFinder) getPrecedingText(c *candidate, maxBytes int) string {
	return f.S[max(min(f.nonReasoningStart, c.start), c.start-maxBytes):c.start]
}

func getLastSentence(s string) string { return s[strings.LastIndexAny(s, ".!?\n")+1:] }

// isExample reports whether the sentence before c contains the word "example".
func (f *candidateFinder) isExample(c *candidate) bool {
	prefix := strings.TrimRight(f.getPrecedingText(c, 100), scan.Space+fence.JSONCutset+".")
	return strings.Contains(getLastSentence(prefix), "xample")
}

// isRefusalOrInlineScalar reports whether m is part of a refusal, or is a bracketed scalar in a sentence.
func (f *candidateFinder) isRefusalOrInlineScalar(m *match) bool {
	c := m.candidate
	switch {
	case f.isExample(c):
		return refusalPattern.MatchString(f.getPrecedingText(c, 500))
	case !f.isMidSentence(c):
		return false
	case c.value.Kind == jsontree.Array && !m.value.IsContainer():
		return true
	}
	return refusalPattern.MatchString(getLastSentence(f.getPrecedingText(c, 200)))
}

// isAlternativeOutput reports whether citation, whose value differs from bestMatch, may also be the output.
func (f *candidateFinder) isAlternativeOutput(citation, bestMatch *match) bool {
	switch isStandalone := f.isStandalone(bestMatch.candidate); {
	case isStandalone && citation.index < bestMatch.index:
		return false
	case (isStandalone && len(citation.candidate.value.Items) != 1) || len(citation.candidate.value.Items) > 1 || (!isStandalone && len(bestMatch.candidate.value.Items) < 2):
		return true
	}
	return f.isOutputCandidate(citation.candidate) || alternativePattern.MatchString(f.getShortPrefix(citation.candidate)) || f.Match(citation.end, " or ")
}

// listContextRepairs returns one repair for each kind of text around c, such as a code fence or reasoning.
func (f *candidateFinder) listContextRepairs(c *candidate) []trace.Repair {
	textBefore, textAfter := f.S[:c.start], f.S[c.end:]
	var repairs []trace.Repair
	if rest, ok := strings.CutPrefix(textBefore, bom); ok {
		repairs, textBefore = append(repairs, trace.Repair{Kind: "bom"}), rest
	}
	if f.hasReasoning {
		repairs = append(repairs, trace.Repair{Kind: "think"})
		if f.nonReasoningStart <= c.start {
			textBefore = strings.Join(f.pendingText, "") + f.S[f.nonReasoningStart:c.start]
		}
	}
	textBefore, textAfter = strings.TrimSpace(textBefore), strings.TrimSpace(textAfter)
	if rest := TrimEndTokens(textAfter); rest != textAfter {
		repairs, textAfter = append(repairs, trace.Repair{Kind: "end_token"}), rest
	}
	if restBefore, restAfter, ok := fence.CutAround(textBefore, textAfter); ok {
		repairs, textBefore, textAfter = append(repairs, trace.Repair{Kind: "fence"}), restBefore, restAfter
	}
	if rest, ok := strings.CutSuffix(textBefore, "<tool_call>"); ok {
		repairs, textBefore, textAfter = append(repairs, trace.Repair{Kind: "tool_call_tags"}), rest, strings.TrimPrefix(textAfter, "</tool_call>")
	}
	if textBefore != "" || textAfter != "" {
		repairs = append(repairs, trace.Repair{Kind: "prose"})
	}
	return repairs
}
