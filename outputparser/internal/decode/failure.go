package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// A FailureKind classifies a [Failure].
type FailureKind uint8

// The failure kinds, which correspond to the sentinel errors of package outputparser.
const (
	Invalid FailureKind = iota
	NoValue
	Ambiguous
	Truncated
)

// A Failure describes why a response could not be decoded.
type Failure struct {
	Kind      FailureKind
	Problems  []Problem
	OverLimit bool
}

// A Problem is one error in a response, at the JSON Pointer Path.
type Problem struct {
	Path             string
	Expected, Actual string
	Err              error // a validator's error; replaces Expected and Actual
}

// NewFailure returns a failure of the given kind with one problem at the root, built from expected and actual.
func NewFailure(kind FailureKind, expected, actual string) *Failure {
	return &Failure{Kind: kind, Problems: []Problem{{Expected: expected, Actual: cmp.Or(actual, "nothing")}}}
}

// CheckSize returns a failure if response is longer than maxBytes.
func CheckSize(response string, maxBytes int) *Failure {
	if len(response) <= maxBytes {
		return nil
	}
	return newLimitFailure(fmt.Sprintf("at most %d bytes (the limit that outputparser.MaxBytes sets)", maxBytes), fmt.Sprint(len(response)))
}

func newLimitFailure(expected, actual string) *Failure {
	failure := NewFailure(Invalid, expected, actual)
	failure.OverLimit = true
	return failure
}

// NewDepthFailure returns the failure for a response whose nesting depth exceeds maxDepth.
func NewDepthFailure(maxDepth int) *Failure {
	return newLimitFailure(fmt.Sprintf("at most %d levels of nesting (the limit that outputparser.MaxDepth sets)", maxDepth), "more")
}

// formatValue returns a short representation of v for an error message.
func formatValue(v *jsontree.Value) string {
	switch {
	case v.Kind == jsontree.BareText:
		return "the unquoted text " + textutil.Truncate(v.Text, 60)
	case v.Kind == jsontree.String:
		return strconv.Quote(textutil.Truncate(v.Text, 60))
	case !v.IsContainer():
		return textutil.Truncate(string(v.JSON()), 60)
	case len(v.Items) <= 6 && !slices.ContainsFunc(v.Items, func(item jsontree.Value) bool { return len(item.Items) > 0 || len(item.Key)+len(item.Text) > 60 }):
		return string(v.JSON())
	case v.Kind == jsontree.Array:
		return fmt.Sprintf("a list of %d", len(v.Items))
	}
	return "an object with the key " + strconv.Quote(textutil.Truncate(v.Items[0].Key, 60))
}

// NewRepairFailure returns the strict-mode failure: one problem per element of repairs, with Expected set to expected.
func NewRepairFailure(repairs []trace.Repair, expected string) *Failure {
	failure := &Failure{}
	for _, r := range repairs {
		failure.Problems = append(failure.Problems, Problem{Path: r.Path, Expected: expected, Actual: strings.ReplaceAll(r.Kind, "_", " ")})
	}
	return failure
}

func newConflictFailure(firstMatch, secondMatch *match) *Failure {
	return NewFailure(Ambiguous, "one answer", "two different ones, "+formatValue(firstMatch.value)+" and "+formatValue(secondMatch.value))
}

func newSyntaxFailure(syntaxErrors []scan.SyntaxError) *Failure {
	failure := &Failure{}
	for _, syntaxError := range syntaxErrors {
		if failure.Problems = append(failure.Problems, Problem{Path: syntaxError.Path, Expected: syntaxError.Expected, Actual: syntaxError.Actual}); syntaxError.Ambiguous {
			failure.Kind = Ambiguous
		}
	}
	return failure
}
