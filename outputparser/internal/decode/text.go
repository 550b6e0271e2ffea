package decode

import (
	"regexp"
	"strings"

	"github.com/catena/catena/outputparser/internal/scan"
)

const bom = "\uFEFF"

func startsLine(s string, i int) bool {
	prefix := strings.TrimRight(s[:i], scan.Blank)
	return prefix == "" || prefix == bom || prefix[len(prefix)-1] == '\n'
}

func isBlank(s string) bool { return strings.TrimRight(s, scan.Space) == "" }

// StartsContainer reports whether s starts with "[" or "{" after optional whitespace.
func StartsContainer(s string) bool {
	s = strings.TrimLeft(s, scan.Space)
	return s != "" && (s[0] == '{' || s[0] == '[')
}

// IsEllipsis reports whether s is "..." or "…".
func IsEllipsis(s string) bool { return s == "..." || s == "…" }

// refusalPattern matches a refusal or a request for clarification.
var refusalPattern = regexp.MustCompile(`(?i)\b(as an ai|(unable|not able) to|i (can ?not|can['’]t|won['’]t|couldn['’]t|could not|don['’]t|do not)|` +
	`(please|(can|could) you) (provide|clarify|specify|share))\b`)

// IsRefusal reports whether the first 200 bytes of text contain a refusal.
func IsRefusal(text string) bool { return refusalPattern.MatchString(text[:min(len(text), 200)]) }

var endTokenPattern = regexp.MustCompile(`^<([|｜][^<>\s]*[|｜]|/s|eos|end_of_turn)>$`)

// TrimEndTokens returns s without trailing whitespace and end-of-sequence tokens.
func TrimEndTokens(s string) string {
	s = strings.TrimRight(s, scan.Space)
	for strings.HasSuffix(s, ">") {
		i := strings.LastIndexByte(s, '<')
		if i < 0 || !endTokenPattern.MatchString(s[i:]) {
			break
		}
		s = strings.TrimRight(s[:i], scan.Space)
	}
	return s
}
