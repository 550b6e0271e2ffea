package scan

import (
	"strings"
	"unicode/utf8"
)

// A Text is a model response that may still be streaming. Its methods block until the requested
// bytes are available, so the results are independent of chunk boundaries.
type Text struct {
	S string // the received prefix of the input; More extends S

	// More blocks until S grows, or returns false at the end of the input. More is nil if S is complete.
	More func() bool
}

// Has reports whether the input has a byte at offset i.
func (t *Text) Has(i int) bool { return i < len(t.S) || t.waitForIndex(i) }

func (t *Text) waitForIndex(i int) bool {
	for t.More != nil && t.More() {
		if i < len(t.S) {
			return true
		}
	}
	return false
}

// At returns the byte at offset i, or 0 if i is out of range.
func (t *Text) At(i int) byte {
	if uint(i) < uint(len(t.S)) {
		return t.S[i]
	}
	return t.waitForByte(i)
}

func (t *Text) waitForByte(i int) byte {
	if i >= 0 && t.waitForIndex(i) {
		return t.S[i]
	}
	return 0
}

// Rune returns the rune at offset i and its length in bytes, which is 0 at the end of the input.
func (t *Text) Rune(i int) (rune, int) {
	if !t.Has(i) {
		return 0, 0
	}
	for !utf8.FullRuneInString(t.S[i:]) {
		if !t.waitForIndex(len(t.S)) {
			break
		}
	}
	return utf8.DecodeRuneInString(t.S[i:])
}

// Match reports whether the input at offset i, in ASCII lowercase, starts with lowerPrefix.
func (t *Text) Match(i int, lowerPrefix string) bool {
	for j := range len(lowerPrefix) {
		if c := t.At(i + j); c != lowerPrefix[j] && (c-'A' >= 26 || c|0x20 != lowerPrefix[j]) {
			return false
		}
	}
	return true
}

// Index returns the offset of the first byte c at or after offset i, or -1.
func (t *Text) Index(i int, c byte) int {
	for t.Has(i) {
		if n := strings.IndexByte(t.S[i:], c); n >= 0 {
			return i + n
		}
		i = len(t.S)
	}
	return -1
}

// Skip returns the offset of the first byte at or after offset i that is not in set.
func (t *Text) Skip(i int, set string) int {
	for t.Has(i) && strings.IndexByte(set, t.S[i]) >= 0 {
		i++
	}
	return i
}

// ReadUntil returns up to maxBytes bytes from offset i, ending before the first stop byte or newline.
func (t *Text) ReadUntil(i int, stop byte, maxBytes int) string {
	end := i
	for end-i < maxBytes && t.Has(end) && t.S[end] != stop && t.S[end] != '\n' {
		end++
	}
	return t.S[i:end]
}

// Space is the set of JSON whitespace characters. Blank is Space without the newline.
const (
	Space = " \t\r\n"
	Blank = " \t\r"
)

// IsAlnum reports whether c is an ASCII letter or digit.
func IsAlnum(c byte) bool { return (c|0x20)-'a' < 26 || IsDigit(c) }

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' < 10 }
