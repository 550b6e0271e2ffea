package variable

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/catena/catena/internal/textutil"
)

// Truncate truncates s to 60 bytes, for quoting in an error message.
func Truncate(s string) string { return textutil.Truncate(s, 60) }

// ComputeDistance returns the edit distance of a and b, ignoring case and separators.
func ComputeDistance(a, b string) int {
	return levenshtein.ComputeDistance(textutil.FoldName(Truncate(a)), textutil.FoldName(Truncate(b)))
}

// Suggest returns an error message suffix for the unknown name. The suffix suggests the element of names with the
// smallest edit distance to name if that distance is at most max(2, len(name)/3). Otherwise the suffix lists up to 8
// elements of names in ascending order of edit distance.
func Suggest(name string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	sortedNames, distances := make([]string, len(names)), map[string]int{}
	for i, candidate := range names {
		sortedNames[i] = Truncate(candidate)
		distances[sortedNames[i]] = ComputeDistance(name, candidate)
	}
	slices.SortFunc(sortedNames, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	if distances[sortedNames[0]] <= max(2, len(name)/3) {
		return fmt.Sprintf("; did you mean %q?", sortedNames[0])
	}
	const maxSuggestions = 8
	if len(names) > maxSuggestions {
		sortedNames = append(sortedNames[:maxSuggestions], "…")
	}
	return "; it has " + strings.Join(sortedNames, ", ")
}
