// Package textutil provides string helpers that several packages share.
package textutil

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// TrimPartialRune removes an incomplete UTF-8 sequence from the end of s.
func TrimPartialRune(s string) string {
	for i := len(s) - 1; i >= 0 && i > len(s)-utf8.UTFMax; i-- {
		if utf8.RuneStart(s[i]) {
			if !utf8.FullRuneInString(s[i:]) {
				return s[:i]
			}
			break
		}
	}
	return s
}

// FoldName normalizes the name s for comparison by folding case and removing whitespace,
// underscores and hyphens. A leading or trailing hyphen is preserved, and a separator between
// digits becomes a space, so "-1" differs from "1", "A-" from "A", and "1-2" from "12".
func FoldName(s string) string {
	s = strings.TrimSpace(s)
	var b strings.Builder
	b.Grow(len(s))
	var previousRune rune // the last rune written
	afterSeparator := false
	for i, r := range s {
		if unicode.IsSpace(r) || r == '_' || (r == '-' && i > 0 && i < len(s)-1) {
			afterSeparator = true
			continue
		}
		if afterSeparator && unicode.IsDigit(previousRune) && unicode.IsDigit(r) {
			b.WriteByte(' ')
		}
		previousRune, afterSeparator = r, false
		b.WriteRune(unicode.ToLower(unicode.ToUpper(r)))
	}
	return b.String()
}

// Truncate returns s if len(s) is at most maxBytes. Otherwise Truncate returns the
// complete runes in the first maxBytes bytes, followed by an ellipsis.
func Truncate(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	return TrimPartialRune(s[:maxBytes]) + "…"
}
