package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A Report is a snapshot of a [Meter]. The values of ByModel and of ByStep each sum to
// Total. Each map aggregates all keys after the first 1,000 under "(other)".
type Report struct {
	Total   CallStats            `json:"total"`
	ByModel map[string]CallStats `json:"by_model"`

	// ByStep is keyed by the path of the step that made the call, with each item index
	// replaced by "[*]". A call outside any step has the key "".
	ByStep map[string]CallStats `json:"by_step"`
}

// A CallStats holds the counts, token usage and cost of a set of model calls.
type CallStats struct {
	Calls   int   `json:"calls"` // the number of calls sent, including running and failed calls
	Running int   `json:"running,omitzero"`
	Failed  int   `json:"failed,omitzero"`
	Denied  int   `json:"denied,omitzero"` // the number of calls that a budget rejected; not included in Calls
	Usage   Usage `json:"usage"`

	// KnownCost is the total cost, excluding the calls counted in Running, Unpriced or Unreported.
	KnownCost  float64 `json:"known_cost"`
	Unpriced   int     `json:"unpriced,omitzero"`   // the number of calls to a model with no entry in Prices
	Unreported int     `json:"unreported,omitzero"` // the number of calls that ended with zero usage, including most failed calls
}

// Cost returns s.KnownCost as amount. complete reports whether amount includes every call.
func (s CallStats) Cost() (amount float64, complete bool) {
	return s.KnownCost, s.Running+s.Unpriced+s.Unreported == 0
}

func (s *CallStats) add(other CallStats) {
	s.Calls += other.Calls
	s.Running += other.Running
	s.Failed += other.Failed
	s.Denied += other.Denied
	s.Usage.add(other.Usage)
	s.KnownCost += other.KnownCost
	s.Unpriced += other.Unpriced
	s.Unreported += other.Unreported
}

// String formats s on one line. An incomplete cost is prefixed with "at least" or is "unknown".
func (s CallStats) String() string { return strings.Join(s.formatCells(), "; ") }

func (s CallStats) formatCells() []string {
	cost := "cost unknown"
	if amount, complete := s.Cost(); complete {
		cost = "cost " + formatCost(amount)
	} else if amount > 0 {
		cost = "cost at least " + formatCost(amount)
	}
	cells := []string{formatCount(s.Calls, "call"), s.Usage.format(), cost}
	var details []string
	addDetail := func(n int, label string) {
		if n > 0 {
			details = append(details, fmt.Sprint(n, " ", label))
		}
	}
	addDetail(s.Running, "running")
	addDetail(s.Failed, "failed")
	addDetail(s.Unpriced, "unpriced")
	addDetail(s.Unreported, "with no usage")
	addDetail(s.Denied, "denied")
	if details != nil {
		cells = append(cells, strings.Join(details, ", "))
	}
	return cells
}

// String returns the report as a table for a terminal.
func (r Report) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	writeRow := func(name string, s CallStats) {
		fmt.Fprintf(w, "%s\t%s\n", escapeControlChars(name), strings.Join(s.formatCells(), "\t"))
	}
	writeRow("total", r.Total)
	for _, model := range slices.Sorted(maps.Keys(r.ByModel)) {
		writeRow("model "+model, r.ByModel[model])
	}
	for _, path := range slices.Sorted(maps.Keys(r.ByStep)) {
		writeRow("step "+cmp.Or(path, "(none)"), r.ByStep[path])
	}
	_ = w.Flush() // writes to a strings.Builder never fail
	return strings.TrimSuffix(b.String(), "\n")
}

// formatCost formats amount with six significant digits, so that an amount such as 1e-8
// is not rounded to zero.
func formatCost(amount float64) string {
	roundedAmount, _ := strconv.ParseFloat(strconv.FormatFloat(amount, 'g', 6, 64), 64)
	return strconv.FormatFloat(roundedAmount, 'f', -1, 64)
}
