package scan

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
)

// A token is represented by its ASCII character, or by one of these constants.
const (
	tokenEOF   = 0
	tokenOther = 0xFF // NUL, or a character with no ASCII equivalent
)

// ToASCII returns the ASCII equivalent of the non-ASCII punctuation or space character r, or 0.
func ToASCII(r rune) byte {
	switch r {
	case '：', '，', '｛', '｝', '［', '］', '＂':
		return byte(r - '！' + '!')
	case '、':
		return ','
	case '“', '”', '„':
		return '"'
	case '‘', '’':
		return '\''
	case '\u00A0', '\u3000', '\uFEFF', '\u200B':
		return ' '
	}
	return 0
}

// decodeToken returns the token at offset i and its length in bytes.
func (s *Scanner) decodeToken(i int) (byte, int) {
	r, width := s.Rune(i)
	switch {
	case width == 0:
		return tokenEOF, 0
	case r > 0 && r < utf8.RuneSelf:
		return byte(r), 1
	case ToASCII(r) != 0:
		return ToASCII(r), width
	}
	return tokenOther, width
}

func (s *Scanner) getToken(i int) byte {
	c, _ := s.decodeToken(i)
	return c
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// peekToken skips whitespace and comments, and returns the token at Pos without advancing past it.
func (s *Scanner) peekToken() byte {
	for src, i := s.S, s.Pos; i < len(src); i++ {
		c := src[i]
		if c == ' ' || c == '\n' || c == '\t' || c == '\r' {
			continue
		}
		if s.Pos = i; int8(c) > 0 && c != '/' && c != '#' {
			s.tokenWidth = 1
			return c
		}
		break
	}
	return s.peekTokenSlow()
}

func (s *Scanner) peekTokenSlow() byte {
	for {
		s.Pos = s.Skip(s.Pos, Space)
		var c byte
		switch c, s.tokenWidth = s.decodeToken(s.Pos); {
		case c == ' ':
			s.consumeToken()
		case s.isComment(s.Pos):
			s.skipComment()
		default:
			return c
		}
	}
}

func (s *Scanner) consumeToken() {
	if s.Pos += s.tokenWidth; s.tokenWidth > 1 {
		s.pendingRepairs |= repairPunctuation
	}
}

func (s *Scanner) isInArray() bool {
	return len(s.Frames) > 0 && s.Frames[len(s.Frames)-1].Kind == jsontree.Array
}

// isComment reports whether a comment starts at offset i. In an array, "#fff" may be an item.
func (s *Scanner) isComment(i int) bool {
	switch s.At(i) {
	case '/':
		return s.At(i+1) == '*' || (s.At(i+1) == '/' && (!s.isInArray() || s.IsJSON || s.At(i+2) <= ' ' || s.At(i-1) == ' '))
	case '#':
		return s.At(i+1) <= ' ' || (!s.isInArray() && (s.IsJSON || s.findPreviousNonBlank(i) == '\n'))
	}
	return false
}

// findPreviousNonBlank returns the last byte before offset i that is not in Blank, or 0.
func (s *Scanner) findPreviousNonBlank(i int) byte {
	return s.At(len(strings.TrimRight(s.S[:i], Blank)) - 1)
}

var (
	leadingEllipsisPattern = regexp.MustCompile(`^[\s/*#]*(\.\.\.|…)`)
	omissionPattern        = regexp.MustCompile(`(?i)\.\.\.|…|\b(so on|etc|omitted|truncated|remaining|rest of|more (items|entries|rows|results)|\d+ more|add more)\b`)

	// placeholderItemPattern matches a comment that replaces the last items of an array.
	placeholderItemPattern = regexp.MustCompile(`(?i)^\W*(\d+ )?((and|add) )?(more|additional|others?|further|continued?|repeat|the rest)\b`)
)

func (s *Scanner) skipComment() {
	start := s.Pos
	s.pendingRepairs |= repairComment
	if s.Match(start, "/*") {
		i := s.Index(start+3, '/')
		for i >= 0 && s.S[i-1] != '*' {
			i = s.Index(i+1, '/')
		}
		s.Pos = i + 1
	} else {
		s.Pos = s.Index(start, '\n')
	}
	if s.Pos <= 0 {
		s.Pos = len(s.S)
		return
	}
	text := strings.TrimSpace(s.S[start:s.Pos])
	trimmedText := strings.TrimRight(text, ",]} ")
	switch {
	case strings.HasSuffix(trimmedText, `"`) && strings.Count(text, `"`)%2 == 1 && s.findPreviousNonBlank(start) == '"',
		s.At(start-1) == '"' && strings.Contains(text, `"`):
		s.addValueError("quotes inside a string to be escaped", "what may be a comment or the rest of the string: "+textutil.Truncate(text, 60), true)
	case s.isOmissionComment(text, s.findPreviousNonBlank(start)):
		s.addValueError("every item written out", "the comment "+textutil.Truncate(text, 60), false)
	}
}

// isOmissionComment reports whether the comment text, which ends at Pos, states that
// items are omitted. previousByte is the last non-blank byte before the comment.
func (s *Scanner) isOmissionComment(text string, previousByte byte) bool {
	if strings.ContainsAny(text, ".…") && leadingEllipsisPattern.MatchString(text) {
		return true
	}
	switch s.At(s.Skip(s.Pos, Space)) {
	case ']':
		return omissionPattern.MatchString(text) || ((previousByte == ',' || previousByte == '\n') && placeholderItemPattern.MatchString(text))
	case '}':
		return previousByte == '\n' && omissionPattern.MatchString(text)
	}
	return false
}

func isScalarByte(c byte) bool { return IsAlnum(c) || c == '.' || c == '-' || c == '+' }

func isItemTerminator(c byte) bool { return c == ',' || c == '}' || c == ']' || c == '\n' }

// scanUnquotedValue scans a number, a literal or other unquoted text, and pushes the value under key. Other
// unquoted text is invalid, but is pushed as jsontree.BareText so that the error can include its path.
func (s *Scanner) scanUnquotedValue(key string) bool {
	// Fast path: a number directly followed by a terminator.
	if rest := s.S[s.Pos:]; rest[0] <= '9' {
		if length := jsontree.NumberLen(rest); length > 0 && length < len(rest) && isItemTerminator(rest[length]) {
			s.Pos += length
			s.pushValue(jsontree.Number, key, rest[:length])
			return true
		}
	}
	start, i := s.Pos, s.Pos
	for s.Has(i) && isScalarByte(s.S[i]) {
		i++
	}
	kind, text, repairs := classifyLiteral(s.S[start:i])
	if kind != jsontree.BareText && s.isScalarEnd(i) {
		if s.Pos = i; len(s.Frames) > 0 && !s.Has(i) {
			return s.failExpecting("more") // the scalar may be truncated
		}
		s.pendingRepairs |= repairs
		s.pushValue(kind, key, text)
		return true
	}
	s.HasBareText = true
	for {
		c, width := s.decodeToken(i)
		if s.Pos = i; c == tokenEOF || c == '{' || c == '[' || c == '"' {
			return s.failExpecting("a value")
		}
		if isItemTerminator(c) || (c == ' ' && s.isComment(i+1)) {
			s.pushValue(jsontree.BareText, key, strings.TrimSpace(s.S[start:i]))
			return true
		}
		i += width
	}
}

func classifyLiteral(text string) (jsontree.Kind, string, repairSet) {
	switch text {
	case "true", "false":
		return jsontree.Bool, text, 0
	case "null":
		return jsontree.Null, text, 0
	case "True", "TRUE":
		return jsontree.Bool, "true", repairPythonLiteral
	case "False", "FALSE":
		return jsontree.Bool, "false", repairPythonLiteral
	case "None", "NULL":
		return jsontree.Null, "null", repairPythonLiteral
	}
	if jsontree.IsNumber(text) {
		return jsontree.Number, text, 0
	}
	return jsontree.BareText, text, 0
}

// isScalarEnd reports whether a number or literal can end at offset i. For example, 5 cannot end before " kg".
func (s *Scanner) isScalarEnd(i int) bool {
	if isItemTerminator(s.At(i)) {
		return true
	}
	j := s.Skip(i, Blank)
	switch c := s.getToken(j); c {
	case tokenEOF, ',', '}', ']', '\n', ' ':
		return true
	case '/', '#':
		return s.isComment(j) && (c == '#' || !IsDigit(s.At(s.Skip(j+2, Blank))) || j-i > 1) // excludes Python's floor division, 7 // 2
	}
	if j == i {
		return false
	}
	if s.isInArray() {
		return s.isValueStart(j)
	}
	return isQuote(s.getToken(j)) || s.isBareKey(j)
}

// isValueStart reports whether a JSON value appears to start at offset i.
func (s *Scanner) isValueStart(i int) bool {
	c := s.At(i)
	if c == '{' || c == '[' || IsDigit(c) || (c == '-' && IsDigit(s.At(i+1))) || isQuote(s.getToken(i)) {
		return true
	}
	for _, literal := range [...]string{"true", "false", "null", "none"} {
		if s.Match(i, literal) && !IsAlnum(s.At(i+len(literal))) {
			return true
		}
	}
	return false
}

const maxBareKeyLength = 80

// findBareKeyEnd returns the end of the unquoted key at offset i, or i. A space ends the key unless allowSpaces is set.
func (s *Scanner) findBareKeyEnd(i int, allowSpaces bool) int {
	end := i
	for j := i; j-i < maxBareKeyLength; {
		r, width := s.Rune(j)
		if j += width; r == '_' || r == '$' || isLetterOrDigit(r) || (end > i && (r == '-' || r == '.' || unicode.IsMark(r))) {
			end = j
		} else if r != ' ' || !allowSpaces {
			break
		}
	}
	return end
}

// isBareKey reports whether a single unquoted word followed by a colon starts at offset i.
func (s *Scanner) isBareKey(i int) bool {
	j := s.findBareKeyEnd(i, false)
	return s.getToken(j) == ':' && j > i
}

func (s *Scanner) scanKey(c byte) (string, bool) {
	if isQuote(c) {
		wasJSON := s.IsJSON
		name, ok := s.scanString(c, true)
		if !ok && s.Status == Malformed && s.At(s.Frames[0].Start-1) > ' ' {
			s.IsJSON = wasJSON // the brace and quote are not JSON, as in \text{'s}
		}
		return name, ok
	}
	// After a missing comma, reject spaces in the key: the leading words may be part of the previous value.
	start := s.Pos
	if s.Pos = s.findBareKeyEnd(start, s.pendingRepairs&repairMissingComma == 0); s.Pos == start {
		s.IsJSON = s.IsJSON || s.Match(start, `\"`)
		return "", s.failExpecting("a key")
	}
	if IsDigit(s.S[start]) && s.S[start-1] == ',' && IsDigit(s.S[start-2]) && jsontree.NumberLen(s.S[start:s.Pos]) < s.Pos-start {
		s.Pos = start // the comma is a thousands separator, as in {a: 1,234 b: 2}
		return "", s.failExpecting("a number without separators")
	}
	s.pendingRepairs |= repairBareKey
	return s.S[start:s.Pos], true
}
