package scan

import (
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// scanItem scans the value whose first token is c, and pushes the value onto s.stack under key.
func (s *Scanner) scanItem(key string, c byte) bool {
	switch c {
	case '{':
		return s.scanObject(key)
	case '[':
		return s.scanArray(key)
	case '"', '\'':
		text, ok := s.scanString(c, false)
		if ok {
			s.pushValue(jsontree.String, key, text)
		}
		return ok
	case tokenEOF, ',', ':', '}', ']':
		return s.failExpecting("a value")
	}
	return s.scanUnquotedValue(key)
}

func (s *Scanner) openContainer(kind jsontree.Kind) bool {
	if len(s.Frames) >= s.MaxDepth {
		s.Status = TooDeep
		return false
	}
	s.flushRepairs()
	s.Frames = append(s.Frames, Frame{Kind: kind, Start: s.Pos, stackBase: len(s.stack)})
	s.Path.Push()
	s.consumeToken()
	return true
}

func (s *Scanner) closeContainer(key string) bool {
	s.consumeToken()
	frame := s.Frames[len(s.Frames)-1]
	items := s.slab.clone(s.stack[frame.stackBase:])
	s.stack, s.Frames = s.stack[:frame.stackBase], s.Frames[:len(s.Frames)-1]
	s.Path.Pop()
	s.pushValue(frame.Kind, key, "")
	s.stack[frame.stackBase].Items = items
	return true
}

func (s *Scanner) scanObject(key string) bool {
	if !s.openContainer(jsontree.Object) {
		return false
	}
	hasDoubledBraces := s.At(s.Pos) == '{'
	if hasDoubledBraces {
		s.Pos++
	}
	for c := s.peekToken(); c != '}'; {
		name, ok := s.scanKey(c)
		if !ok {
			return false
		}
		s.Path.SetKey(name)
		hasKeySyntax := s.IsJSON || !strings.Contains(name, " ")
		if s.At(s.Pos) == ':' {
			s.Pos++
		} else if c = s.peekToken(); c == ':' {
			s.consumeToken()
		} else {
			s.IsJSON = s.IsJSON || (c == '=' && hasKeySyntax && s.isValueStart(s.Skip(s.Pos+1, Blank)))
			return s.failExpecting(`":" after the key`)
		}
		c = s.peekToken()
		s.IsJSON = s.IsJSON || hasKeySyntax || s.isValueStart(s.Pos) // s.IsJSON stays false for prose such as "{ and then: so on"
		if !s.scanItem(name, c) {
			return false
		}
		s.flushRepairs()
		if c, ok = s.scanSeparator('}'); !ok {
			return false
		}
	}
	if hasDoubledBraces {
		s.consumeToken()
		if s.peekToken() != '}' {
			return s.failExpecting(`"}}" to match "{{"`)
		}
		s.pendingRepairs |= repairDoubledBraces
	}
	return s.closeContainer(key)
}

func (s *Scanner) scanArray(key string) bool {
	if !s.openContainer(jsontree.Array) {
		return false
	}
	for i, c := 0, s.peekToken(); c != ']'; i++ {
		s.Path.SetIndex(i)
		if !s.scanItem("", c) {
			return false
		}
		s.flushRepairs()
		s.IsJSON = s.IsJSON || c == '[' || c == '{'
		var ok bool
		if c, ok = s.scanSeparator(']'); !ok {
			return false
		}
	}
	return s.closeContainer(key)
}

var isItemStart = [256]bool{'"': true, '{': true, '[': true, '-': true, '0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true}

// scanSeparator consumes the comma after an item and returns the next token, which may be closingBracket.
func (s *Scanner) scanSeparator(closingBracket byte) (byte, bool) {
	itemEnd := s.Pos
	if rest := s.S[itemEnd:]; len(rest) > 1 && rest[0] == ',' && isItemStart[rest[1]] { // fast path for compact JSON
		s.Pos, s.tokenWidth = itemEnd+1, 1
		return rest[1], true
	}
	c := s.peekToken()
	switch c {
	case closingBracket:
		return c, true
	case ',':
		s.consumeToken()
		if c = s.peekToken(); c == closingBracket {
			s.pendingRepairs |= repairTrailingComma
		}
		return c, true
	}
	if !s.isMissingComma(s.S[itemEnd:s.Pos], c) {
		return c, s.failExpecting(`"," or "` + string(closingBracket) + `"`)
	}
	s.pendingRepairs |= repairMissingComma
	return c, true
}

// isMissingComma reports whether token c starts a new item. separatorText is the text between the last item and c.
func (s *Scanner) isMissingComma(separatorText string, c byte) bool {
	previousItem := &s.stack[len(s.stack)-1]
	switch {
	case c == tokenEOF || c == '}' || c == ']' || c == ':':
		return false
	case previousItem.Kind == jsontree.BareText && !s.IsJSON:
		return false // the input is prose with an unclosed bracket
	case s.Frames[len(s.Frames)-1].Kind == jsontree.Object:
		return true // scanObject fails unless a key and a colon follow
	case previousItem.IsContainer() || strings.Contains(separatorText, "\n"):
		return true
	case previousItem.Kind == jsontree.Number && (c == '-' || s.Skip(s.Pos, "0123456789")-s.Pos == 3):
		return false // "5 -3" may be a range, and "1 250" a single number
	}
	return separatorText != ""
}
