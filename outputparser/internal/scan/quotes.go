package scan

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A quoteRole is the interpretation of an unescaped quote in a string.
type quoteRole uint8

const (
	closingQuote quoteRole = iota
	innerQuote
	ambiguousQuote
)

// classifyQuote returns the role and byte length of the quote at offset i, whose token is width bytes long.
//
// An inner quote is an apostrophe, an inch mark, or part of a quote pair whose content has no leading
// or trailing whitespace. The default is closingQuote: a misclassified closingQuote causes a syntax
// error, whereas a misclassified innerQuote would silently merge the following members into the string.
func (s *Scanner) classifyQuote(i, width int) (quoteRole, int) {
	state := &s.currentString
	if state.isTripleQuoted {
		if s.At(i+1) == state.quote && s.At(i+2) == state.quote && s.At(i+3) != state.quote {
			return closingQuote, 3
		}
		return innerQuote, 1
	}
	quoteEnd := i + width
	previousRune, _ := utf8.DecodeLastRuneInString(s.S[:i])
	nextRune, _ := s.Rune(quoteEnd)
	switch {
	case len(s.Frames) == 0:
		return closingQuote, width
	case state.quote == '\'' && isLetterOrDigit(previousRune) && unicode.IsLetter(nextRune): // apostrophe, as in it's
	case state.hasOpenInnerQuote:
		if state.hasOpenInnerQuote = false; unicode.IsSpace(previousRune) || s.canFollowString(quoteEnd) {
			return ambiguousQuote, width
		}
	case s.isUnpairedQuote(previousRune, quoteEnd):
	case (previousRune >= utf8.RuneSelf || !IsAlnum(byte(previousRune))) && s.canOpenQuotePair(previousRune, quoteEnd):
		state.hasOpenInnerQuote = true
	default:
		return closingQuote, width
	}
	s.pendingRepairs |= repairInnerQuote
	s.HasUnescapedQuotes = true
	return innerQuote, width
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// isUnpairedQuote reports whether the quote that ends at offset i is an inch mark, as in
// `48" top`, or a plural possessive apostrophe. previousRune is the rune before the quote.
func (s *Scanner) isUnpairedQuote(previousRune rune, i int) bool {
	if !unicode.IsDigit(previousRune) && (s.currentString.quote != '\'' || !unicode.IsLetter(previousRune)) {
		return false
	}
	if c, width := s.decodeToken(i); c == s.currentString.quote { // an inch mark directly before the closing quote, as in "48""
		return isItemTerminator(s.getToken(s.Skip(i+width, Blank)))
	}
	j := s.Skip(i, " ")
	r, _ := s.Rune(j)
	if r == ')' {
		return strings.Contains(s.S[max(s.currentString.start, i-80):i], "(")
	}
	return (unicode.IsLetter(r) || r == '×' || r == '(') && !s.isBareKey(j) && !s.isValueStart(j)
}

// canOpenQuotePair reports whether the quote between previousRune and offset i can open a pair of inner quotes.
func (s *Scanner) canOpenQuotePair(previousRune rune, i int) bool {
	c, width := s.decodeToken(i)
	if c == s.currentString.quote && previousRune == '=' { // an empty attribute value, as in <img alt="">
		return strings.IndexByte(" />", s.At(i+width)) >= 0
	}
	if c <= ' ' || c == s.currentString.quote || strings.IndexByte(",:}]", c) >= 0 {
		return false
	}
	return previousRune == ' ' || (!s.Match(i, "// ") && !s.Match(i, "/* ") && !s.Match(i, "# "))
}

// canFollowString reports whether the text at offset i is also valid after a string value or key.
func (s *Scanner) canFollowString(i int) bool {
	if j := s.Skip(i, Space); s.getToken(j) == ':' {
		return s.hasValueAfterColon(j)
	}
	j, hasComma, hasSeparator := i, false, false
	for {
		c, width := s.decodeToken(j)
		if c == tokenEOF || strings.IndexByte(Space+",[]{}", c) < 0 {
			break
		}
		hasComma, hasSeparator = hasComma || c == ',' || c == '\n', hasSeparator || (c != ']' && c != '}')
		j += width
	}
	if s.isBareKey(j) && hasComma && s.hasValueAfterColon(s.findBareKeyEnd(j, false)) {
		return true
	}
	if !s.isInArray() {
		return false // in an object, a misclassified quote causes a syntax error at the next key
	}
	return (hasSeparator && isQuote(s.getToken(j))) || (hasComma && (s.isValueStart(j) || s.isComment(j)))
}

// hasValueAfterColon reports whether a value or a comment follows the colon at offset i.
func (s *Scanner) hasValueAfterColon(i int) bool {
	_, width := s.decodeToken(i)
	i = s.Skip(i+width, Space)
	return s.isValueStart(i) || s.isComment(i)
}
