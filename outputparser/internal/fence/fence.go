// Package fence recognizes Markdown code fences for every output parser.
//
// Model output deviates from CommonMark: a fence may also follow a sentence, precede content on the
// same line, or end the last content line.
package fence

import (
	"strings"

	"github.com/catena/catena/outputparser/internal/scan"
)

const (
	backticks, tildes = "```", "~~~"
	markerBytes       = "`~"
	maxInfoLength     = 16 // maximum length in bytes of a language name in CutAround

	// JSONPattern is a regular expression for a fence around JSON.
	JSONPattern = backticks + "(?:json)?"

	// JSONCutset contains the bytes of a fence around JSON, for strings.TrimRight.
	JSONCutset = "`jsonJSON"
)

// A Fence is a run of three or more backticks or tildes that delimits a code block.
type Fence struct {
	Offset int    // byte offset of the marker in its line
	Indent int    // indentation of the block, in bytes
	Info   string // the text after the marker, such as a language name
	marker string
}

// IsMarkerByte reports whether c is a backtick or a tilde.
func IsMarkerByte(c byte) bool { return c == '`' || c == '~' }

// Parse parses line as a fence. The second result is false unless line contains only a fence.
func Parse(line string) (Fence, bool) {
	text := strings.TrimLeft(line, " \t")
	if !strings.HasPrefix(text, backticks) && !strings.HasPrefix(text, tildes) {
		return Fence{}, false
	}
	indent, info := len(line)-len(text), strings.TrimLeft(text, text[:1])
	f := Fence{Offset: indent, Indent: indent, Info: strings.TrimSpace(info), marker: text[:len(text)-len(info)]}
	return f, !strings.Contains(f.Info, f.marker[:3])
}

// FindOpening is like [Parse], and also accepts backticks after a sentence or a list marker.
// getItemText must return the text after the list marker of line, or "" if line has no marker.
func FindOpening(line string, getItemText func(line string) string) (Fence, bool) {
	offset := strings.Index(line, backticks)
	if f, ok := Parse(line); ok || offset < 0 {
		return f, ok
	}
	f, ok := Parse(line[offset:])
	if f.Offset, f.Indent = offset, offset; getItemText(line) == strings.TrimSpace(line[offset:]) {
		return f, ok
	}
	f.Indent = len(line) - len(strings.TrimLeft(line, " \t"))
	return f, ok && offset > 0 && strings.IndexByte(" :.", line[offset-1]) >= 0 && !strings.ContainsAny(f.Info, " `") &&
		!strings.HasSuffix(f.Info, ".") && (f.Info != "" || strings.HasSuffix(strings.TrimSpace(line[:offset]), ":"))
}

// CutBody splits text, the lines after the opening fence f, at the closing fence. A fence that is
// shorter or indented further than f is content. A fence with an info string opens a nested block.
func (f Fence) CutBody(text string) (body, rest string, closed bool) {
	offset, depth := 0, 1
	for line := range strings.Lines(text) {
		if innerFence, ok := Parse(line); ok && innerFence.Indent <= f.Indent+1 && strings.HasPrefix(innerFence.marker, f.marker) {
			if innerFence.Info != "" {
				depth++
			} else if depth--; depth == 0 {
				return strings.TrimSuffix(text[:offset], "\n"), text[offset+len(line):], true
			}
		}
		offset += len(line)
	}
	body, closed = strings.CutSuffix(text, f.marker)
	return strings.TrimRight(body, " \t\n"), "", closed && depth == 1 && !strings.Contains(body, f.marker)
}

// FindBody returns the byte offsets of the block's body if text starts with an opening backtick
// fence. The closing fence is optional.
func FindBody(text string) (start, end int, ok bool) {
	if !HasPrefix(text) {
		return 0, 0, false
	}
	start = strings.IndexByte(text, '\n')
	return start, len(strings.TrimSuffix(text, backticks)), start >= 0
}

// FindOnlyBlock returns the byte offsets of the block in text, including its fences. ok is false
// unless text has exactly two backtick fences.
func FindOnlyBlock(text string) (start, end int, ok bool) {
	if strings.Count(text, backticks) != 2 {
		return 0, 0, false
	}
	return strings.Index(text, backticks), strings.LastIndex(text, backticks) + len(backticks), true
}

// HasPrefix reports whether s starts with a backtick fence.
func HasPrefix(s string) bool { return strings.HasPrefix(s, backticks) }

// HasJSONSuffix reports whether s ends in a backtick fence that is unmarked or marked json.
func HasJSONSuffix(s string) bool {
	if n := len(s) - len("json"); n >= 0 && strings.EqualFold(s[n:], "json") {
		s = s[:n]
	}
	return strings.HasSuffix(s, backticks)
}

// CutAround removes an opening fence from the end of before, and any closing fence from the start
// of after. found reports whether before ends in an opening fence.
func CutAround(before, after string) (restBefore, restAfter string, found bool) {
	end := len(before)
	for end > 0 && len(before)-end < maxInfoLength && scan.IsAlnum(before[end-1]) {
		end--
	}
	if !strings.HasSuffix(before[:end], backticks) && !strings.HasSuffix(before[:end], tildes) {
		return before, after, false
	}
	return strings.TrimSpace(strings.TrimRight(before[:end], markerBytes)), strings.TrimLeft(after, markerBytes), true
}

// A Tracker tracks the open code block of a streamed text without lookahead.
type Tracker struct {
	marker    string // opening marker of the current block, or "" outside a block
	lineStart int    // byte offset of the line that contains marker
}

// InBlock reports whether a code block is open.
func (t *Tracker) InBlock() bool { return t.marker != "" }

// AddRun processes run, a sequence of equal marker bytes in the line at offset lineStart. run
// closes a block only if startsLine is set or run is on the line of the opening fence.
func (t *Tracker) AddRun(run string, lineStart int, startsLine bool) {
	if !t.InBlock() && len(run) >= len(backticks) {
		t.marker, t.lineStart = run, lineStart
	} else if strings.HasPrefix(run, t.marker) && (startsLine || lineStart == t.lineStart) {
		t.marker = ""
	}
}
