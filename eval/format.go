package eval

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"
)

const missingValue = "-"

// String formats the metrics and the winner as a text table. Names with control
// characters are quoted, so that a name cannot inject escape sequences or table rows.
func (r *Report) String() string {
	var b strings.Builder
	if r.Title != "" {
		fmt.Fprintln(&b, quoteIfUnprintable(r.Title))
	}
	fmt.Fprintf(&b, "%s\n\n", r.formatScope())

	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	writeRow := func(cells ...string) { fmt.Fprintln(w, strings.Join(cells, "\t")) }
	writeRow("variant", "valid as sent", "after repair", "after re-asking", "all right", "score")
	for _, s := range r.Variants {
		writeRow(quoteIfUnprintable(s.Name), formatEstimate(s.ValidUnrepaired), formatEstimate(s.AfterRepair), formatEstimate(s.Valid), formatEstimate(s.ExactMatch), formatEstimate(s.Score))
	}
	writeRow()
	writeRow("variant", "calls/valid", "tokens/valid", "p50", "p95", "points behind", "failures")
	for _, s := range r.Variants {
		writeRow(quoteIfUnprintable(s.Name), formatNumber(s.CallsPerValidOutput, 2), formatNumber(s.TokensPerValidOutput, 0), formatDuration(s.P50), formatDuration(s.P95), r.formatGap(s), quoteIfUnprintable(formatCounts(s.Failures)))
	}
	w.Flush()
	if winnerSummary := r.formatComparisonSummary(); winnerSummary != "" {
		fmt.Fprintf(&b, "\n%s\n", quoteIfUnprintable(winnerSummary))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func formatEstimate(e Estimate) string {
	return fmt.Sprintf("%4s (%s)", formatPercent(e.Value), formatInterval(e))
}

func (r *Report) formatScope() string {
	noun := "cases"
	if r.Cases == 1 {
		noun = "case"
	}
	return fmt.Sprintf("%d %s, %d at a time. Ranges are 95%% confidence intervals.", r.Cases, noun, r.Concurrency)
}

func (r *Report) formatComparisonSummary() string {
	switch {
	case len(r.Variants) < 2:
		return ""
	case r.Winner != "":
		return fmt.Sprintf("Winner: %s. Its lead in score over every other variant is more than noise.", r.Winner)
	}
	tiedNames, lowerScoringNames := r.partitionByGap()
	winnerSummary := fmt.Sprintf("No clear winner: %s cannot be told apart from %s.", r.BestVariant, strings.Join(tiedNames, ", "))
	if lowerScoringNames != nil {
		winnerSummary += fmt.Sprintf(" It beats %s.", strings.Join(lowerScoringNames, ", "))
	}
	return winnerSummary
}

// formatGap formats s.ScoreGap in percentage points.
func (r *Report) formatGap(s Summary) string {
	if s.Name == r.BestVariant {
		return "leader"
	}
	return fmt.Sprintf("%d (%d to %d)", toPercentPoints(s.ScoreGap.Value), toPercentPoints(s.ScoreGap.Low), toPercentPoints(s.ScoreGap.High))
}

// toPercentPoints rounds fraction to a percentage, but returns 0 only for a fraction of 0, and 100 only for 1.
func toPercentPoints(fraction float64) int {
	switch percent := int(math.Round(100 * fraction)); {
	case percent == 100 && fraction < 1-roundingTolerance:
		return 99
	case percent == 0 && fraction > roundingTolerance:
		return 1
	default:
		return percent
	}
}

func formatPercent(fraction float64) string { return fmt.Sprint(toPercentPoints(fraction), "%") }

func formatInterval(e Estimate) string {
	return fmt.Sprintf("%d-%d", toPercentPoints(e.Low), toPercentPoints(e.High))
}

// formatNumber formats x with decimalPlaces digits after the point. An x of 0 means unknown and yields missingValue.
func formatNumber(x float64, decimalPlaces int) string {
	if x == 0 {
		return missingValue
	}
	return strconv.FormatFloat(x, 'f', decimalPlaces, 64)
}

func formatDuration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= time.Millisecond:
		return fmt.Sprint(d.Milliseconds(), " ms")
	}
	return "<1 ms"
}

// formatCounts formats counts as "3 invalid, 1 timeout", in descending order of count.
func formatCounts(counts map[string]int) string {
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprint(counts[kind], " ", kind)
	}
	return cmp.Or(strings.Join(kinds, ", "), missingValue)
}

// quoteIfUnprintable quotes and escapes s if it has invalid UTF-8 or a non-graphic rune.
func quoteIfUnprintable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return s
	}
	return strconv.QuoteToGraphic(s)
}
