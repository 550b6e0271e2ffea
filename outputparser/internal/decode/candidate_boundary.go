package decode

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
)

// skipMalformedValue advances c.end until the brackets balance, so that no value nested in c becomes a candidate.
func (f *candidateFinder) skipMalformedValue(c *candidate) {
	f.hasSkippedMalformed = true
	depth, inString := len(f.Frames), false
	for _, frame := range f.Frames {
		if f.Match(frame.Start, "{{") {
			depth++
		}
	}
	i := c.end
	for depth > 0 && f.Has(i) {
		delimiter, width := f.readDelimiter(i)
		switch {
		case delimiter == '\\':
			width++
		case delimiter == '\n':
			inString = false
		case delimiter == '"':
			inString = !inString && !scan.IsAlnum(f.At(i-1)) && strings.IndexByte(",}]", f.At(i+1)) < 0
		case delimiter == '<':
			if end, isClosing := matchThinkTag(&f.Text, i); isClosing && !f.closesString(end, end+len(f.ReadUntil(end, '\n', 200))) {
				c.end, c.status = end, scan.Truncated
				return
			}
		case inString:
		case delimiter == '{' || delimiter == '[':
			depth++
		case delimiter == '}' || delimiter == ']':
			depth--
		}
		i += width
	}
	if c.end = min(i, len(f.S)); depth > 0 {
		c.status = scan.Truncated
	}
}

// isFragment reports whether c appears to be part of a larger value with unbalanced brackets.
func (f *candidateFinder) isFragment(c candidate) bool {
	if !c.isJSON && c.value.Kind == jsontree.Object {
		return false
	}
	if quote := f.At(c.end); (quote == '"' || quote == '\'') && f.At(c.start-1) != quote {
		return c.isJSON
	}
	if f.precedesUnpairedQuote(c) || (followsKey(f.S, c.start) && nextMemberPattern.MatchString(f.S[max(0, c.start-100):c.start])) {
		return true
	}
	i := f.Skip(c.end, scan.Space)
	if f.At(i) == '}' || f.At(i) == ']' {
		return followsKey(f.S, c.start) || (f.At(f.Skip(i, scan.Space+"}]")) == ',' && f.openBracketCount == 0)
	}
	hasComma := f.At(i) == ','
	if hasComma {
		i = f.Skip(i+1, scan.Space)
	}
	quote := f.At(i)
	if quote != '"' && quote != '\'' {
		return hasComma && (f.Match(i, "...") || f.Match(i, "…") || (quote == '{' && c.value.Kind == jsontree.Array))
	}
	end := i + 1 + len(f.ReadUntil(i+1, quote, 199))
	nextByte := f.At(f.Skip(end+1, scan.Blank))
	return (nextByte == ':' && (hasComma || c.value.Kind == jsontree.Object)) || (hasComma && (nextByte == ',' || nextByte == 0))
}

// precedesUnpairedQuote reports whether c ends in a string and an unpaired quote follows c on the
// same line. The unpaired quote may be the intended terminator of the string.
func (f *candidateFinder) precedesUnpairedQuote(c candidate) bool {
	if !strings.HasSuffix(strings.TrimRight(f.S[c.start:c.end], "}] "), `"`) {
		return false
	}
	quoteCount := 0
	for i := c.end; f.Has(i) && strings.IndexByte("\n{[", f.S[i]) < 0; i++ {
		if f.S[i] == '"' {
			quoteCount++
		}
	}
	return quoteCount%2 == 1 && !strings.Contains(f.S[max(0, c.start-80):c.start], `"`)
}

// nextMemberPattern matches the end of one object member followed by the key of the next member.
var nextMemberPattern = regexp.MustCompile(`(["\d\]}]|true|false|null)\s*,\s*"[^"]*":\s*$`)

// followsKey reports whether a quoted key and a colon precede s[i].
func followsKey(s string, i int) bool {
	prefix, ok := strings.CutSuffix(strings.TrimRight(s[:i], scan.Space), ":")
	return ok && (strings.HasSuffix(prefix, `"`) || strings.HasSuffix(prefix, "'"))
}

// matchClosingBracket matches the closing bracket c at offset i with an opening bracket in prose. If there is none
// and c may be the actual end of the last candidate, that candidate is marked as malformed.
func (f *candidateFinder) matchClosingBracket(i int, c byte) {
	if f.openBracketCount > 0 {
		f.openBracketCount--
		return
	}
	if len(f.candidates) == 0 || f.candidates[len(f.candidates)-1].status != scan.Complete {
		return
	}
	lastCandidate := &f.candidates[len(f.candidates)-1]
	separatorText := strings.TrimSpace(f.S[max(lastCandidate.end, f.lastUnmatchedBracketEnd):i])
	f.lastUnmatchedBracketEnd = i + 1
	matchesKind := (c == '}') == (lastCandidate.value.Kind == jsontree.Object)
	hasItemSyntax := (strings.ContainsAny(separatorText, `":”`) && !strings.HasSuffix(separatorText, ":")) || strings.HasSuffix(separatorText, "'")
	if f.hasSkippedMalformed || strings.HasPrefix(separatorText, ",") || (matchesKind && hasItemSyntax) {
		f.invalidateCandidate(lastCandidate, i)
	}
}

// invalidateCandidate marks c as malformed because of the text between c.end and end.
func (f *candidateFinder) invalidateCandidate(c *candidate, end int) {
	c.status, c.isJSON = scan.Malformed, true
	actual := "more after its closing bracket: " + strconv.Quote(textutil.Truncate(strings.TrimSpace(f.S[c.end:min(end+20, c.end+80, len(f.S))]), 60))
	c.syntaxErrors = append(c.syntaxErrors, scan.SyntaxError{Expected: "one value with balanced brackets and escaped quotes", Actual: actual})
}
