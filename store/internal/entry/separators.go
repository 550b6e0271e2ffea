package entry

import "regexp"

// maxSearchBytes limits the total size of the candidates that restoreSeparators
// checks, because the candidate count is exponential in the escape count.
const maxSearchBytes = 1 << 28

// escapePattern matches the escapes of U+2028 and U+2029. The pattern also matches an escaped backslash, so that
// `\\u2028` does not match as a separator.
var (
	escapePattern = regexp.MustCompile(`\\(\\|u202[89])`)
	rawSeparators = map[string]string{`\u2028`: "\u2028", `\u2029`: "\u2029"}
)

// restoreSeparators unescapes a subset of the \u2028 and \u2029 escapes in value, and
// returns the first candidate that satisfies matchesChecksum, or nil if no candidate does.
//
// The first release, if built with Go 1.27, escapes U+2028 and U+2029 in entry.JSON after
// computing the checksum, so only the checksum records which separators were raw. Candidates
// are checked in ascending order of runCount, the number of all-raw or all-escaped runs, so
// the candidate with no escapes is checked first for a value of any size.
func restoreSeparators(value []byte, matchesChecksum func([]byte) bool) []byte {
	var escapes, segments []string // segments[i] precedes escapes[i]
	segmentStart := 0
	for _, match := range escapePattern.FindAllIndex(value, -1) {
		if escape := string(value[match[0]:match[1]]); rawSeparators[escape] != "" {
			escapes, segments = append(escapes, escape), append(segments, string(value[segmentStart:match[0]]))
			segmentStart = match[1]
		}
	}
	remainingBytes := maxSearchBytes

	// searchPartitions appends escapes[firstIndex:] to prefix in every partition into runCount
	// runs, which alternate between raw and escaped. The first run is raw if isRaw is true.
	var searchPartitions func(prefix []byte, firstIndex, runCount int, isRaw bool) []byte
	searchPartitions = func(prefix []byte, firstIndex, runCount int, isRaw bool) []byte {
		for i := firstIndex; i <= len(escapes)-runCount && remainingBytes > 0; i++ {
			separator := escapes[i]
			if isRaw {
				separator = rawSeparators[separator]
			}
			prefix = append(append(prefix, segments[i]...), separator...)
			if runCount > 1 {
				if originalValue := searchPartitions(prefix, i+1, runCount-1, !isRaw); originalValue != nil {
					return originalValue
				}
			} else if i == len(escapes)-1 {
				remainingBytes -= len(value)
				if candidate := append(prefix, value[segmentStart:]...); matchesChecksum(candidate) { //nolint:gocritic // candidates share one buffer
					return candidate
				}
			}
		}
		return nil
	}
	buffer := make([]byte, 0, len(value))
	for runCount := 1; runCount <= len(escapes); runCount++ {
		for _, isRaw := range []bool{true, false} {
			if originalValue := searchPartitions(buffer, 0, runCount, isRaw); originalValue != nil {
				return originalValue
			}
		}
	}
	return nil
}
