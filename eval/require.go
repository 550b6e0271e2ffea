package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/textutil"
)

// A Floor holds minimum values for the metrics of a [Summary]. A field that is 0 is
// not checked.
type Floor struct {
	Variant string // the name of the variant to check; if empty, every variant is checked

	ValidUnrepaired, AfterRepair, Valid, ExactMatch, Score float64
}

// T is the subset of *testing.T that [Report.Require] uses.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Require calls t.Fatal if a metric is below floor, or if floor sets no threshold. If a metric is
// below floor, the message lists the report table and up to 5 trials per variant that scored below 1.
func (r *Report) Require(t T, floor Floor) {
	t.Helper()
	if message := r.checkFloor(floor); message != "" {
		t.Fatal("eval: " + message)
	}
}

// checkFloor returns a failure message, or "" if r meets every threshold in f.
func (r *Report) checkFloor(f Floor) string {
	switch {
	case r == nil || len(r.Variants) == 0:
		return "there is no report"
	case f == Floor{Variant: f.Variant}:
		return "the floor sets no threshold"
	case f.Variant != "" && !slices.ContainsFunc(r.Variants, func(s Summary) bool { return s.Name == f.Variant }):
		return fmt.Sprintf("the report has no variant %q", f.Variant)
	}
	var lines []string
	for _, s := range r.Variants {
		if f.Variant != "" && f.Variant != s.Name {
			continue
		}
		previousLineCount := len(lines)
		for _, c := range []struct {
			name            string
			actual, minimum float64
		}{
			{"ValidUnrepaired", s.ValidUnrepaired.Value, f.ValidUnrepaired},
			{"AfterRepair", s.AfterRepair.Value, f.AfterRepair},
			{"Valid", s.Valid.Value, f.Valid},
			{"ExactMatch", s.ExactMatch.Value, f.ExactMatch},
			{"Score", s.Score.Value, f.Score},
		} {
			if !isFraction(c.minimum) {
				return fmt.Sprintf("Floor.%s is %v, expected a value from 0 to 1", c.name, c.minimum)
			}
			if c.actual < c.minimum-roundingTolerance {
				lines = append(lines, fmt.Sprintf("%s: %s is %.4g, below the floor of %v", quoteIfUnprintable(s.Name), c.name, c.actual, c.minimum))
			}
		}
		if len(lines) > previousLineCount {
			lines = append(lines, r.describeFirstFailures(s.Name)...)
		}
	}
	if lines == nil {
		return ""
	}
	return strings.Join(lines, "\n") + "\n\n" + r.String()
}

// roundingTolerance is the allowed floating-point error, so that ten scores of 0.1 meet a Floor.Score of 0.1.
const roundingTolerance = 1e-9

func (r *Report) describeFirstFailures(variant string) (lines []string) {
	for _, t := range r.Trials {
		if t.Variant == variant && t.Score < 1 && len(lines) < 5 {
			reason := cmp.Or(t.Error, strings.Join(t.Mismatches, "; "), fmt.Sprintf("scored %.2f for %s", t.Score, t.Actual))
			lines = append(lines, "  "+quoteIfUnprintable(textutil.Truncate(t.Case+": "+reason, 200)))
		}
	}
	return lines
}
