// Package steppath normalizes step names and paths for aggregation.
package steppath

import "regexp"

var indexPattern = regexp.MustCompile(`\[\d+\]`)

// NormalizeIndexes replaces each list index in path with "[*]", so that all the
// items of a list have the same path.
func NormalizeIndexes(path string) string { return indexPattern.ReplaceAllLiteralString(path, "[*]") }
