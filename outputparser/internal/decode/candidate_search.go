package decode

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// A candidate is a range of the response that may be the output.
type candidate struct {
	value         jsontree.Value // contains only the completed items unless status is scan.Complete
	start, end    int
	status        scan.Status
	isJSON        bool // false if the candidate may be a bracket in prose
	hasBareText   bool // value contains unquoted text
	hasQuoteError bool // the scan failed at or after an unescaped quote in a string
	repairs       []trace.Repair
	syntaxErrors  []scan.SyntaxError
}

// A candidateFinder scans every candidate outside the reasoning, in one pass.
type candidateFinder struct {
	scan.Scanner
	reasoningFilter
	candidates []candidate
	isScanning bool // a candidate that begins at scanStart is being scanned
	scanStart  int

	openBracketCount    int  // count of unclosed brackets in prose
	hasSkippedMalformed bool // skipMalformedValue was called, so a candidate's end offset is an estimate

	lastUnmatchedBracketEnd int // offset after the last unmatched closing bracket
}

func (f *candidateFinder) reset() {
	f.Reset()
	f.candidates = scan.ResetSlice(f.candidates)
	f.reasoningFilter, f.openBracketCount, f.hasSkippedMalformed, f.lastUnmatchedBracketEnd = reasoningFilter{}, 0, false, 0
}

const fullWidthLeadByte = 0xEF // the first UTF-8 byte of every full-width bracket

var isDelimiterByte = [256]bool{'{': true, '[': true, '}': true, ']': true, '<': true, '"': true, fullWidthLeadByte: true}

func (f *candidateFinder) findCandidates() {
	for i := 0; f.Has(i); {
		if !isDelimiterByte[f.S[i]] {
			i++
			continue
		}
		switch c, width := f.readDelimiter(i); c {
		case '{', '[':
			i = f.scanContainerCandidate(i)
		case '}', ']':
			f.matchClosingBracket(i, c)
			i += width
		case '"':
			i = f.scanStringCandidate(i)
		case '<':
			i = f.filterReasoningAtTag(i)
		default:
			i += width
		}
	}
}

// readDelimiter returns the byte at i, with a full-width character mapped to ASCII, and its width.
func (f *candidateFinder) readDelimiter(i int) (byte, int) {
	if f.S[i] != fullWidthLeadByte {
		return f.S[i], 1
	}
	r, width := f.Rune(i)
	return scan.ToASCII(r), width
}

// filterReasoningAtTag filters out reasoning if a think tag is at offset i, and returns the next offset to scan.
func (f *candidateFinder) filterReasoningAtTag(i int) int {
	switch end, isClosing := f.matchTag(&f.Text, i); {
	case end == 0:
		return i + 1
	case (f.At(i-1) == '`' && f.At(end) == '`') || (f.At(i-1) == ' ' && (f.Match(end, " tag") || f.Match(end, " block"))):
		f.isBuffering = false
		return end
	case isClosing:
		return f.discardUntaggedReasoning(end)
	}
	return f.skipThinkBlock(&f.Text, i)
}

func (f *candidateFinder) discardUntaggedReasoning(end int) int {
	f.candidates, f.openBracketCount, f.hasSkippedMalformed = f.candidates[:0], 0, false
	return f.skipUntaggedReasoning(&f.Text, end)
}

func (f *candidateFinder) scanCandidate(i int) candidate {
	repairCount, errorCount := len(f.Repairs), len(f.Errors)
	f.isScanning, f.scanStart = true, i
	v := f.ScanValue(i)
	f.isScanning = false
	return candidate{
		value: v, start: i, end: f.Pos, status: f.Status, isJSON: f.IsJSON, hasBareText: f.HasBareText,
		repairs: f.Repairs[repairCount:], syntaxErrors: f.Errors[errorCount:len(f.Errors):len(f.Errors)],
	}
}

func (f *candidateFinder) addCandidate(c candidate) {
	if n := len(f.candidates); n == cap(f.candidates) {
		f.candidates = slices.Grow(f.candidates, n) // doubles the capacity; append grows large slices by only 25%
	}
	f.candidates = append(f.candidates, c)
}

// scanStringCandidate returns the next offset to scan after the quote at offset i. It skips a string that is alone on
// its line, and adds that string as a candidate if the string contains JSON or is the entire response.
func (f *candidateFinder) scanStringCandidate(i int) int {
	if !startsLine(f.S, i) {
		return i + 1
	}
	c := f.scanCandidate(i)
	if c.status != scan.Complete || f.ReadUntil(f.Skip(c.end, scan.Blank), '\n', 1) != "" {
		if f.Match(i, `"""`) { // a triple-quoted string can span lines, so rescanning would take quadratic time
			return max(i+1, c.end)
		}
		return i + 1
	}
	if StartsContainer(c.value.Text) || (isBlank(f.S[:i]) && !f.Has(f.Skip(c.end, scan.Space))) {
		f.addCandidate(c)
	}
	return c.end
}

// scanContainerCandidate scans the array or object at offset i, and returns the next offset to scan.
func (f *candidateFinder) scanContainerCandidate(i int) int {
	if quote := f.At(i - 1); (quote == '"' || quote == '\'') && f.At(i+1) == quote && strings.IndexByte(" ,.)", f.At(i+2)) >= 0 {
		return i + 1 // a quoted bracket in prose, such as "{"
	}
	c := f.scanCandidate(i)
	isProse := c.status == scan.Malformed && !c.isJSON && (!scan.IsDigit(f.At(i+1)) || !startsLine(f.S, i) || halfOpenIntervalPattern.MatchString(f.S[i:c.end]))
	if c.status == scan.Malformed && !isProse {
		actual := textutil.Truncate(f.ReadUntil(c.end, '\n', 40), 36)
		c.syntaxErrors = append(c.syntaxErrors, scan.SyntaxError{Path: f.Path.Path(), Expected: f.Expected, Actual: strconv.Quote(actual)})
		c.isJSON, c.hasQuoteError = true, f.HasUnescapedQuotes
		f.skipMalformedValue(&c)
	}
	if c.status != scan.Complete || f.HasUnescapedQuotes || c.hasBareText {
		if end := f.findUntaggedReasoningEnd(c); end > 0 {
			return f.discardUntaggedReasoning(end)
		}
	}
	if isProse {
		f.openBracketCount += len(f.Frames)
		return max(c.end, i+1)
	}
	f.addCandidate(c) // add c first, so that a Stream can emit c while isFragment waits for input
	if c.status == scan.Complete && f.isFragment(c) {
		f.invalidateCandidate(&f.candidates[len(f.candidates)-1], c.end)
	}
	if c.status == scan.TooDeep {
		f.Has(math.MaxInt) // consume the remaining input, which cannot be parsed reliably
		return len(f.S)
	}
	return c.end
}

var halfOpenIntervalPattern = regexp.MustCompile(`^\[[\d.]+, ?[^\s,\]]+\)`) // matches an interval such as [0, 1)

// findUntaggedReasoningEnd returns the end offset of the last unmatched closing think tag inside c, or 0. The
// text before the tag is untagged reasoning, which may end at any offset, including inside a string.
func (f *candidateFinder) findUntaggedReasoningEnd(c candidate) (reasoningEnd int) {
	inBlock := false
	for i := c.start; ; i++ {
		n := strings.IndexByte(f.S[i:c.end], '<')
		if n < 0 {
			return reasoningEnd
		}
		i += n
		if end, isClosing := matchThinkTag(&f.Text, i); end > 0 {
			if isClosing && !inBlock && !isTagMention(&f.Text, i, end) && !f.isTagInString(c, end) {
				reasoningEnd = end
			}
			inBlock = !isClosing
		}
	}
}

// isTagInString reports whether the tag that ends at i is part of a string in c: either the string
// is closed correctly, or c is truncated and has no syntax error.
func (f *candidateFinder) isTagInString(c candidate, i int) bool {
	if c.status == scan.Truncated && len(c.syntaxErrors) == 0 && !f.HasUnescapedQuotes && f.At(f.Skip(i, scan.Blank)) != '\n' {
		return true
	}
	return f.closesString(i, c.end)
}

// closesString reports whether the first quote between i and end is a valid string terminator.
func (f *candidateFinder) closesString(i, end int) bool {
	for ; i < end; i++ {
		switch quote := f.S[i]; {
		case quote == '\\':
			i++
		case quote == '<' && f.Match(i, "</think"):
			return true // findUntaggedReasoningEnd or skipMalformedValue classifies the next closing tag separately
		case quote == '"' || (quote == '\'' && !scan.IsAlnum(f.At(i+1))):
			return strings.IndexByte(",}]", f.At(f.Skip(i+1, scan.Space))) >= 0
		}
	}
	return false
}
