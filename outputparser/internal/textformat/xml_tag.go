package textformat

import (
	"html"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/scan"
)

// This parser does not use encoding/xml, because models leave < and & unescaped, and only the
// schema distinguishes such text from markup.

// A tag is an opening or closing XML tag.
type tag struct {
	name                     string
	attrs                    [][2]string
	isClosing, isSelfClosing bool
	endOffset                int
}

// measureName returns the length in bytes of the XML name that starts s.
func measureName(s string) int {
	for i, r := range s {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || (!unicode.IsDigit(r) && !unicode.IsMark(r) && r != '-' && r != '.' && r != ':')) {
			return i
		}
	}
	return len(s)
}

func skipSpace(s string, i int) int { return len(s) - len(strings.TrimLeft(s[i:], scan.Space)) }

// parseTag parses the tag at s[i], and never reads past the next "<".
func parseTag(s string, i int) (t tag, ok bool) {
	rest, ok := strings.CutPrefix(s[i:], "<")
	if !ok {
		return t, false
	}
	rest, t.isClosing = strings.CutPrefix(rest, "/")
	n := measureName(rest)
	for t.name, rest = rest[:n], rest[n:]; n > 0; {
		rest = strings.TrimLeft(rest, scan.Space)
		if t.isSelfClosing = strings.HasPrefix(rest, "/>"); t.isSelfClosing || strings.HasPrefix(rest, ">") {
			t.endOffset = len(s) - len(rest) + strings.IndexByte(rest, '>') + 1
			return t, true
		}
		n = measureName(rest)
		value, hasEqualsSign := strings.CutPrefix(strings.TrimLeft(rest[n:], " "), "=")
		if value = strings.TrimLeft(value, " "); !hasEqualsSign || value == "" || (value[0] != '"' && value[0] != '\'') {
			break
		}
		end := 1 + strings.IndexAny(value[1:], value[:1]+"<")
		if end == 0 || value[end] == '<' {
			break
		}
		t.attrs, rest = append(t.attrs, [2]string{rest[:n], value[1:end]}), value[end+1:]
	}
	return t, false
}

const cdataOpen, cdataClose = "<![CDATA[", "]]>"

// readContent returns the raw text between t and its closing tag, and moves x.pos past both tags.
func (x *xmlParser) readContent(t tag) string {
	if x.pos = t.endOffset; t.isSelfClosing {
		return ""
	}
	for i, depth := t.endOffset, 1; ; i++ {
		n := strings.IndexByte(x.text[i:], '<')
		if n < 0 {
			break
		}
		if i += n; strings.HasPrefix(x.text[i:], cdataOpen) {
			if n = strings.Index(x.text[i:], cdataClose); n < 0 {
				break
			}
			i += n
		} else if innerTag, ok := parseTag(x.text, i); ok && !innerTag.isSelfClosing && strings.EqualFold(innerTag.name, t.name) {
			if !innerTag.isClosing {
				depth++
			} else if depth--; depth == 0 {
				x.pos = innerTag.endOffset
				return x.text[t.endOffset:i]
			}
		}
	}
	x.recordFailure(decode.Truncated, "the closing tag of "+quoteExcerpt(t.name), "the end of the reply")
	return ""
}

// unescapeText decodes the entities and CDATA sections in rawText. Entities together with an unescaped
// & or < are ambiguous, because the entities may then be literal text.
func (x *xmlParser) unescapeText(rawText string) string {
	if !strings.ContainsAny(rawText, "&<") {
		return rawText
	}
	var b strings.Builder
	hasEntity, hasUnescapedText := false, false
	rest := rawText
	for i := strings.IndexAny(rest, "&<"); i >= 0; i = strings.IndexAny(rest, "&<") {
		b.WriteString(rest[:i])
		rest = rest[i:]
		if cdataText, ok := strings.CutPrefix(rest, cdataOpen); ok {
			cdataText, rest, _ = strings.Cut(cdataText, cdataClose)
			b.WriteString(cdataText)
		} else if text, n := parseEntity(rest); n > 0 {
			b.WriteString(text)
			rest, hasEntity = rest[n:], true
		} else if strings.HasPrefix(rest, "<!--") {
			x.recordFailure(decode.Ambiguous, "text without comments, or in a CDATA section", quoteExcerpt(rawText))
			break
		} else {
			b.WriteByte(rest[0])
			rest, hasUnescapedText = rest[1:], true
		}
	}
	b.WriteString(rest)
	if hasEntity && hasUnescapedText {
		x.recordFailure(decode.Ambiguous, "every & and < escaped, or the text in a CDATA section", quoteExcerpt(rawText))
	} else if hasUnescapedText {
		x.recordRepair("unescaped_text")
	}
	return b.String()
}

// parseEntity returns the decoded text and byte length of the entity at the start of s, or "", 0.
func parseEntity(s string) (string, int) {
	end := strings.IndexByte(s[:min(len(s), 34)], ';')
	if s[0] != '&' || end < 2 {
		return "", 0
	}
	if digits, ok := strings.CutPrefix(s[1:end], "#"); ok {
		base := 10
		if hex, ok := strings.CutPrefix(strings.ToLower(digits), "x"); ok {
			digits, base = hex, 16
		}
		if code, err := strconv.ParseUint(digits, base, 21); err == nil && code > 0 && utf8.ValidRune(rune(code)) {
			return string(rune(code)), end + 1
		}
		return "", 0
	}
	// html.UnescapeString also decodes a prefix of a longer name, as in "&copy=1;".
	if text := html.UnescapeString(s[:end+1]); measureName(s[1:]) == end-1 && !strings.HasSuffix(text, ";") {
		return text, end + 1
	}
	return "", 0
}
