package trace

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// String formats t for a terminal. Model output and error messages are escaped, so they
// can neither inject control sequences nor be mistaken for a span's line.
func (t *Tree) String() string {
	var b strings.Builder
	writeChildren(&b, t.Root(), "", true)
	return strings.TrimSuffix(b.String(), "\n")
}

func writeChildren(b *strings.Builder, n Node, indent string, isRoot bool) {
	writeLine := func(isLast bool, text string) (childIndent string) {
		connector, continuation := "├─ ", "│  "
		if isRoot {
			connector, continuation = "", ""
		} else if isLast {
			connector, continuation = "└─ ", "   "
		}
		fmt.Fprintln(b, indent+connector+escapeControlChars(text))
		return indent + continuation
	}
	for i, c := range n.Children {
		childIndent := writeLine(i == len(n.Children)-1 && n.Omitted == 0, c.formatSummary())
		writeContent(b, c, childIndent)
		writeChildren(b, c, childIndent, false)
	}
	if n.Omitted > 0 {
		writeLine(true, "… and "+formatCount(n.Omitted, "more span"))
	}
}

func writeContent(b *strings.Builder, n Node, indent string) {
	if len(n.Children) > 0 {
		indent += "│ "
	}
	for _, section := range [][2]string{{"in", n.Input}, {"out", n.Output}, {"error", n.Error}} {
		for text := range strings.Lines(section[1]) {
			fmt.Fprintf(b, "%s%5s | %s\n", indent, section[0], escapeControlChars(strings.TrimSuffix(text, "\n")))
			section[0] = ""
		}
	}
}

func (n Node) formatSummary() string {
	name, precision := n.Name, time.Millisecond
	if n.Kind != KindStep {
		name = string(n.Kind) + " " + name
	}
	if n.Duration < 10*time.Millisecond {
		precision = time.Microsecond
	}
	parts := []string{name, n.Duration.Round(precision).String()}
	if n.Running {
		parts = append(parts, "running")
	}
	if n.Usage != (Usage{}) {
		parts = append(parts, n.Usage.format())
	}
	if n.Attempts > 1 && n.Kind == KindModel {
		parts = append(parts, fmt.Sprint("attempt ", n.Attempts))
	} else if n.Attempts > 1 {
		parts = append(parts, formatCount(n.Attempts, "attempt"))
	}
	if len(n.Repairs) > 0 {
		parts = append(parts, "repairs: "+strings.Join(formatRepairs(n.Repairs), ", "))
	}
	if n.ErrorKind != "" {
		parts = append(parts, "failed: "+n.ErrorKind)
	}
	return strings.Join(parts, "  ")
}

// formatRepairs returns the string form of each distinct element of repairs, in order of first occurrence.
func formatRepairs(repairs []Repair) []string {
	var descriptions []string
	seenRepairs := map[Repair]bool{}
	for _, r := range repairs {
		if !seenRepairs[r] {
			seenRepairs[r], descriptions = true, append(descriptions, r.String())
		}
	}
	return descriptions
}

// escapeControlChars returns s as one line that is safe to print to a terminal: control
// characters, bidirectional marks and invalid UTF-8 become Go escape sequences.
func escapeControlChars(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			quotedRune := strconv.Quote(s[:n])
			b.WriteString(quotedRune[1 : len(quotedRune)-1])
		}
		s = s[n:]
	}
	return b.String()
}

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
