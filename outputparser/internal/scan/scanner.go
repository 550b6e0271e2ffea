// Package scan is a tolerant scanner for one JSON value in a complete or streaming model response.
//
// The scanner repairs a syntax error only if the repair is unambiguous, and reports each repair.
// Valid JSON is never altered. Time and memory are linear in the input size.
package scan

import (
	"math/bits"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/trace"
)

// A Status is the result of scanning one value.
type Status uint8

// Values of Status.
const (
	Complete  Status = iota // the value was scanned to its end
	Truncated               // the input ends inside the value
	Malformed               // the input at Pos is malformed and has no unambiguous repair
	TooDeep                 // the nesting depth exceeds MaxDepth
)

// A SyntaxError is an error in the value at Path that does not stop the scan.
type SyntaxError struct {
	Path, Expected, Actual string
	Ambiguous              bool
}

// A Frame is an array or object whose closing bracket has not been scanned yet.
type Frame struct {
	Kind      jsontree.Kind
	Start     int // offset of the opening bracket; identifies the frame
	stackBase int // index in Scanner.stack of the frame's first item
}

// A Scanner scans JSON values from a Text. The returned values are valid until Reset is called.
type Scanner struct {
	Text
	Pos      int
	MaxDepth int

	// Repairs and Errors accumulate across calls to ScanValue until Reset is called.
	Repairs []trace.Repair
	Errors  []SyntaxError // any error makes the scanned value invalid, even if Status is Complete

	// State of the most recent call to ScanValue.
	Status             Status
	Expected           string // the syntax expected at Pos, if Status is Malformed
	IsJSON             bool   // the input has JSON-specific syntax, such as a string or a key, so it is not prose
	HasBareText        bool   // a value has kind jsontree.BareText
	HasUnescapedQuotes bool   // a string contains unescaped quotes
	Frames             []Frame
	Path               jsontree.PathStack

	stack          []jsontree.Value // completed items of all open frames
	maxStackLength int              // maximum length of stack since Reset
	slab           Slab             // backing array for the items of closed containers
	tokenWidth     int              // byte length of the token that peekToken returned
	pendingRepairs repairSet        // repairs applied since the last flushRepairs
	currentString  stringState
	decodeBuffer   strings.Builder // contents of the strings that differ from their source text

	// These flags are true if an earlier string of the current value set the corresponding stringState flag.
	hasPriorLiteralBackslash, hasPriorLaTeXOrPathEscape bool
}

// A repairSet is a bit set in which bit i represents repairKinds[i].
type repairSet uint16

const (
	repairRawControl repairSet = 1 << iota
	repairInnerQuote
	repairQuoteStyle
	repairEscape
	repairPunctuation
	repairPythonLiteral
	repairBareKey
	repairTrailingComma
	repairMissingComma
	repairComment
	repairDoubledBraces
)

var repairKinds = [...]string{
	"raw_control", "inner_quote", "quote_style", "escape", "punctuation", "python_literal",
	"bare_key", "trailing_comma", "missing_comma", "comment", "doubled_braces",
}

// Reset releases the input and all scanned values, and retains small buffers for reuse.
func (s *Scanner) Reset() {
	s.Path.Reset()
	s.decodeBuffer.Reset()
	s.stack, s.slab, s.Repairs = ResetSlice(s.stack[:s.maxStackLength]), ResetSlice(s.slab), ResetSlice(s.Repairs)
	s.Text, s.Errors, s.currentString, s.maxStackLength = Text{}, nil, stringState{}, 0
}

// ScanValue scans the value at offset pos, and sets Pos to its end or to the offset of the error.
// If Status is not Complete, the result contains only the completed items of the root container.
func (s *Scanner) ScanValue(pos int) jsontree.Value {
	s.Pos, s.Status, s.IsJSON, s.HasBareText, s.HasUnescapedQuotes, s.pendingRepairs = pos, Complete, false, false, false, 0
	s.stack, s.Frames = s.stack[:0], s.Frames[:0]
	s.hasPriorLiteralBackslash, s.hasPriorLaTeXOrPathEscape = false, false
	s.Path.Rewind()
	if s.scanItem("", s.peekToken()) {
		s.flushRepairs()
		return s.stack[0]
	}
	s.currentString = stringState{}
	if len(s.Frames) == 0 {
		return jsontree.Value{Kind: jsontree.String}
	}
	return jsontree.Value{Kind: s.Frames[0].Kind, Items: s.slab.clone(s.Items(0))}
}

// Items returns the completed items of Frames[level].
func (s *Scanner) Items(level int) []jsontree.Value {
	if level+1 < len(s.Frames) {
		return s.stack[s.Frames[level].stackBase:s.Frames[level+1].stackBase]
	}
	return s.stack[s.Frames[level].stackBase:]
}

// failExpecting stores expected in s.Expected, sets s.Status to Malformed (Truncated at EOF) and returns false.
// Error strings here and in addValueError must not change: retry prompts are part of cache and journal keys.
func (s *Scanner) failExpecting(expected string) bool {
	if s.Status, s.Expected = Malformed, expected; !s.Has(s.Pos) {
		s.Status = Truncated
	}
	return false
}

func (s *Scanner) addValueError(expected, actual string, ambiguous bool) {
	s.Errors = append(s.Errors, SyntaxError{s.Path.Path(), expected, actual, ambiguous})
}

// flushRepairs moves s.pendingRepairs to s.Repairs. The loop is a separate function so that flushRepairs is inlined.
func (s *Scanner) flushRepairs() {
	if s.pendingRepairs != 0 {
		s.appendPendingRepairs()
	}
}

func (s *Scanner) appendPendingRepairs() {
	for ; s.pendingRepairs != 0; s.pendingRepairs &= s.pendingRepairs - 1 {
		kind := repairKinds[bits.TrailingZeros16(uint16(s.pendingRepairs))]
		s.Repairs = append(s.Repairs, trace.Repair{Path: s.Path.Path(), Kind: kind})
	}
}

func (s *Scanner) pushValue(kind jsontree.Kind, key, text string) {
	if len(s.stack) == cap(s.stack) { // double the capacity; append grows large slices by only 25%
		s.stack = append(make([]jsontree.Value, 0, 2*len(s.stack)+16), s.stack...)
	}
	s.stack = s.stack[:len(s.stack)+1]
	s.maxStackLength = max(s.maxStackLength, len(s.stack))
	v := &s.stack[len(s.stack)-1]
	if v.Kind, v.Key, v.Text = kind, key, text; v.Items != nil {
		v.Items = nil
	}
}

// maxBufferCapacity is the element count above which a Slab stops doubling and ResetSlice discards a buffer.
const maxBufferCapacity = 1 << 16

// ResetSlice returns s cleared and with length 0, or nil if cap(s) exceeds maxBufferCapacity.
func ResetSlice[S ~[]E, E any](s S) S {
	if cap(s) > maxBufferCapacity {
		return nil
	}
	clear(s)
	return s[:0]
}

// A Slab allocates slices of values from a shared backing array.
type Slab []jsontree.Value

// Allocate returns n zero values.
func (s *Slab) Allocate(n int) []jsontree.Value {
	if n > cap(*s)-len(*s) {
		*s = make(Slab, 0, max(n, min(2*cap(*s), maxBufferCapacity), 16))
	}
	start := len(*s)
	*s = (*s)[:start+n]
	return (*s)[start : start+n : start+n]
}

func (s *Slab) clone(items []jsontree.Value) []jsontree.Value {
	return append(s.Allocate(len(items))[:0], items...)
}
