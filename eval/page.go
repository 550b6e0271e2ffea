package eval

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"time"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"getCSS":        func() template.CSS { return template.CSS(pageCSS) },
	"formatPercent": formatPercent, "formatInterval": formatInterval, "formatNumber": formatNumber,
	"formatDuration": formatDuration, "formatCounts": formatCounts, "summarizeTrials": summarizeTrials,
	"formatWidth": func(from, to float64) string { return fmt.Sprintf("%.2f%%", 100*(to-from)) },
	"increment":   func(i int) int { return i + 1 },
}).Parse(pageHTML))

// WriteHTML writes the report to w as one HTML page, with charts and the details of each
// trial that failed, scored below 1, or needed a repair or a retry. The page has no script
// or external resource, and all model output is escaped.
func (r *Report) WriteHTML(w io.Writer) error {
	page := pageData{Report: r, Scope: r.formatScope(), WinnerSummary: r.formatComparisonSummary(), CaseCountByTag: map[string]int{}}
	maxP95 := time.Nanosecond
	for _, s := range r.Variants {
		maxP95 = max(maxP95, s.P95)
	}
	_, trialsByVariant := r.groupTrialsByVariant()
	for _, s := range r.Variants {
		row := newVariantRow(s, r.formatGap(s), maxP95, trialsByVariant[s.Name])
		page.Rows = append(page.Rows, row)
		for tag, trials := range row.TrialsByTag {
			page.CaseCountByTag[tag] = len(trials)
		}
	}
	// Sorting by case count places tags with equal counts, typically those of one category, in adjacent rows.
	page.Tags = slices.SortedFunc(maps.Keys(page.CaseCountByTag), func(a, b string) int {
		return cmp.Or(page.CaseCountByTag[a]-page.CaseCountByTag[b], cmp.Compare(a, b))
	})
	return pageTemplate.Execute(w, page)
}

type pageData struct {
	*Report
	Scope, WinnerSummary string
	Rows                 []variantRow
	Tags                 []string
	CaseCountByTag       map[string]int
}

// A variantRow is the template data of one variant.
type variantRow struct {
	Summary
	Gap                           string
	P50Fraction, P95Fraction      float64 // P50 and P95 divided by the highest P95 of all variants
	Repairs                       map[string]int
	Failed, Mismatched, Recovered []*Trial
	TrialsByTag                   map[string][]*Trial
}

func newVariantRow(s Summary, gap string, maxP95 time.Duration, trials []*Trial) variantRow {
	r := variantRow{Summary: s, Gap: gap, Repairs: map[string]int{}, TrialsByTag: map[string][]*Trial{}}
	r.P50Fraction, r.P95Fraction = s.P50.Seconds()/maxP95.Seconds(), s.P95.Seconds()/maxP95.Seconds()
	for _, t := range trials {
		for _, tag := range slices.Compact(slices.Sorted(slices.Values(t.Tags))) {
			r.TrialsByTag[tag] = append(r.TrialsByTag[tag], t)
		}
		for _, repair := range t.Repairs {
			r.Repairs[repair.Kind]++
		}
		switch {
		case t.Outcome == Failed:
			r.Failed = append(r.Failed, t)
		case t.Score < 1:
			r.Mismatched = append(r.Mismatched, t)
		case t.Outcome != ValidUnrepaired:
			r.Recovered = append(r.Recovered, t)
		}
	}
	return r
}
