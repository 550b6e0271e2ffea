package scan

import (
	"encoding/binary"
	"math/bits"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/catena/catena/internal/textutil"
)

// A stringState is the state of the string being scanned. The scanned content is
// Scanner.decodeBuffer from bufferStart (if isBuffered), followed by S[runStart:runEnd].
type stringState struct {
	isValue          bool
	start            int
	isBuffered       bool // the content differs from the source text
	bufferStart      int
	runStart, runEnd int

	quote             byte // ASCII equivalent of the opening quote
	isNonASCIIQuote   bool
	isTripleQuoted    bool
	hasOpenInnerQuote bool // the first quote of an inner pair has been scanned

	hasLiteralBackslash  bool // the backslash of an invalid escape was preserved
	hasAmbiguousEscape   bool // a decoded escape has another meaning if backslashes are literal
	hasLaTeXOrPathEscape bool // a decoded escape may be LaTeX or a path, as in \frac or C:\new
}

// GetPartialString returns the decoded prefix of the string value being scanned, without a trailing
// partial rune. The second result is false outside a string value.
func (s *Scanner) GetPartialString() (string, bool) {
	if !s.currentString.isValue {
		return "", false
	}
	return textutil.TrimPartialRune(s.buildStringContent()), true
}

func (s *Scanner) buildStringContent() string {
	state := &s.currentString
	if !state.isBuffered {
		return s.S[state.runStart:state.runEnd]
	}
	s.decodeBuffer.WriteString(s.S[state.runStart:state.runEnd])
	state.runStart = state.runEnd
	return s.decodeBuffer.String()[state.bufferStart:]
}

// replaceBytes consumes width bytes of input and appends replacement to the current string.
func (s *Scanner) replaceBytes(width int, replacement string) {
	state := &s.currentString
	if !state.isBuffered {
		if requiredCapacity := state.runEnd - state.runStart + 128; s.decodeBuffer.Cap()-s.decodeBuffer.Len() < requiredCapacity {
			bufferCapacity := max(requiredCapacity, min(2*s.decodeBuffer.Cap(), 8<<10), 512)
			s.decodeBuffer.Reset()
			s.decodeBuffer.Grow(bufferCapacity)
		}
		state.isBuffered, state.bufferStart = true, s.decodeBuffer.Len()
	}
	s.decodeBuffer.WriteString(s.S[state.runStart:state.runEnd])
	s.decodeBuffer.WriteString(replacement)
	state.runEnd += width
	state.runStart = state.runEnd
}

// findLiteralRunEnd returns the offset of the first quote, leadByte, backslash or control character in s
// at or after offset i, or len(s) if there is none. The first loop tests 8 bytes per iteration.
func findLiteralRunEnd(s string, i int, quote, leadByte byte) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	for quoteMask, leadByteMask := lowBits*uint64(quote), lowBits*uint64(leadByte); i+8 <= len(s); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(s[i : i+8])) // the conversion does not copy
		x, y, z := word^quoteMask, word^leadByteMask, word^(lowBits*'\\')
		if matchMask := ((x-lowBits)&^x | (y-lowBits)&^y | (z-lowBits)&^z | (word-lowBits*' ')&^word) & highBits; matchMask != 0 {
			return i + bits.TrailingZeros64(matchMask)/8
		}
	}
	for i < len(s) && s[i] != quote && s[i] != leadByte && s[i] != '\\' && s[i] >= ' ' {
		i++
	}
	return i
}

// scanString decodes the string that opens with quote at s.Pos. isKey is true if the string is an object key.
func (s *Scanner) scanString(quote byte, isKey bool) (string, bool) {
	s.IsJSON = true
	start := s.Pos + s.tokenWidth
	if quote != '"' || s.tokenWidth > 1 {
		s.pendingRepairs |= repairQuoteStyle
	}
	// Fast path: no escapes, and a terminator directly follows the next quote.
	if i := findLiteralRunEnd(s.S, start, quote, quote); s.tokenWidth == 1 && i+1 < len(s.S) && s.S[i] == quote {
		if c := s.S[i+1]; isItemTerminator(c) || (c == ':' && isKey) {
			s.Pos = i + 1
			return s.S[start:i], true
		}
	}
	state := &s.currentString
	*state = stringState{quote: quote, isNonASCIIQuote: s.tokenWidth > 1}
	if state.isTripleQuoted = !state.isNonASCIIQuote && !isKey && s.At(start) == quote && s.At(start+1) == quote; state.isTripleQuoted {
		start += 2
		s.pendingRepairs |= repairQuoteStyle
	}
	state.isValue, state.start, state.runStart, state.runEnd = !isKey, start, start, start
	if !s.scanStringContent(isKey) {
		return "", false
	}
	text := s.buildStringContent()
	s.checkEscapes(text)
	if state.isTripleQuoted && strings.IndexAny(text, ",]}") == 0 {
		s.addValueError("quotes inside a string to be escaped", "three quotes in a row", true)
	}
	*state = stringState{}
	return text, true
}

// scanStringContent advances s.Pos past the closing quote. If isKey is true, inner quotes and newlines are invalid.
func (s *Scanner) scanStringContent(isKey bool) bool {
	state := &s.currentString
	leadByte := s.S[s.Pos] // the opening and closing quotes have the same first UTF-8 byte
	for {
		if state.runEnd = findLiteralRunEnd(s.S, state.runEnd, state.quote, leadByte); state.runEnd == len(s.S) {
			if s.Pos = state.runEnd; !s.Has(state.runEnd) {
				return s.failExpecting("a closing quote")
			}
			continue
		}
		if s.S[state.runEnd] == '\\' {
			s.scanEscape()
			continue
		}
		switch c, width := s.decodeToken(state.runEnd); {
		case c == state.quote:
			role := closingQuote
			if !isKey && (state.hasOpenInnerQuote || state.isTripleQuoted || !isItemTerminator(s.At(state.runEnd+width))) {
				role, width = s.classifyQuote(state.runEnd, width)
			}
			if s.Pos = state.runEnd + width; role == closingQuote {
				return true
			} else if role == ambiguousQuote {
				return s.failExpecting("quotes inside a string to be escaped, and every string to be closed")
			}
			state.runEnd += width
		case s.S[state.runEnd] >= ' ':
			state.runEnd += width
		case c == '\n' && (isKey || len(s.Frames) == 0) && !state.isTripleQuoted:
			s.Pos = state.runEnd
			return s.failExpecting("a closing quote")
		default:
			s.pendingRepairs |= repairRawControl
			state.runEnd++
		}
	}
}

// checkEscapes records an error if the decoded string text has ambiguous backslashes. An invalid escape implies
// that the model did not escape backslashes, so "\n" may be either a newline or two characters.
func (s *Scanner) checkEscapes(text string) {
	state := &s.currentString
	if (state.hasLiteralBackslash && state.hasAmbiguousEscape) || (state.hasLaTeXOrPathEscape && s.pendingRepairs&repairRawControl != 0 && strings.ContainsAny(text, "\b\f")) {
		s.addValueError(`each backslash written as \\`, "a string in which some backslashes are escapes and some are not", true)
	} else if (state.hasLiteralBackslash && s.hasPriorLaTeXOrPathEscape) || (state.hasLaTeXOrPathEscape && s.hasPriorLiteralBackslash) {
		s.addValueError(`each backslash written as \\`, "strings in which some backslashes are escapes and some are not", true)
	}
	s.hasPriorLiteralBackslash, s.hasPriorLaTeXOrPathEscape = s.hasPriorLiteralBackslash || state.hasLiteralBackslash, s.hasPriorLaTeXOrPathEscape || state.hasLaTeXOrPathEscape
}

var windowsPathPattern = regexp.MustCompile(`^([A-Za-z]:|\\\\[\w.-]+)\\`)

// isWindowsPath reports whether the current string starts with a drive letter or a UNC host name.
func (s *Scanner) isWindowsPath() bool {
	start := s.currentString.start
	if s.At(start+1) != ':' && s.At(start+1) != '\\' {
		return false
	}
	s.Has(start + 64)
	return windowsPathPattern.MatchString(s.S[start:min(start+64, len(s.S))])
}

func (s *Scanner) scanEscape() {
	state := &s.currentString
	c := s.At(state.runEnd + 1)
	if i := strings.IndexByte(`"/\bfnrt`, c); i >= 0 {
		s.replaceBytes(2, "\"/\\\b\f\n\r\t"[i:i+1])
		switch c {
		case '"', '/':
		case '\\': // \\ may mean two backslashes in a UNC prefix, or unless a letter, bracket or dot follows
			nextByte := s.At(state.runEnd)
			isSingleBackslash := (IsAlnum(nextByte) && !IsDigit(nextByte)) || strings.IndexByte("()[]{}.", nextByte) >= 0
			state.hasAmbiguousEscape = state.hasAmbiguousEscape || !isSingleBackslash || (state.runEnd == state.start+2 && s.isWindowsPath())
		default:
			state.hasAmbiguousEscape, state.hasLaTeXOrPathEscape = true, state.hasLaTeXOrPathEscape || c == 'b' || c == 'f' || s.isWindowsPath()
		}
		return
	}
	if r, ok := s.parseHexEscape(state.runEnd); ok {
		state.hasAmbiguousEscape = state.hasAmbiguousEscape || (state.hasLiteralBackslash && s.isWindowsPath())
		s.decodeUnicodeEscape(r)
		return
	}
	s.pendingRepairs |= repairEscape
	switch token, width := s.decodeToken(state.runEnd + 1); {
	case c == '\'' || c == '_' || (state.isNonASCIIQuote && token == state.quote):
		s.replaceBytes(1+width, s.S[state.runEnd+1:state.runEnd+1+width])
		state.hasAmbiguousEscape = state.hasAmbiguousEscape || c == '_'
	case c == '\n' || c == '\r':
		s.addValueError("no backslash at the end of a line", "one that may join two lines or be part of the text", true)
		state.runEnd++
	default:
		state.hasLiteralBackslash = true
		state.runEnd++
	}
}

func (s *Scanner) parseHexEscape(i int) (rune, bool) {
	if s.At(i) != '\\' || s.At(i+1) != 'u' {
		return 0, false
	}
	var r rune
	for j := i + 2; j < i+6; j++ {
		switch c := s.At(j); {
		case IsDigit(c):
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

func (s *Scanner) decodeUnicodeEscape(r rune) {
	start := s.currentString.runEnd
	if !utf16.IsSurrogate(r) {
		s.replaceBytes(6, string(r))
		return
	}
	lowSurrogate, _ := s.parseHexEscape(start + 6)
	if r = utf16.DecodeRune(r, lowSurrogate); r > 0xFFFF {
		s.replaceBytes(12, string(r))
		return
	}
	s.addValueError("whole characters", "half of a surrogate pair, "+s.S[start:start+6], false)
	s.replaceBytes(6, "")
}
