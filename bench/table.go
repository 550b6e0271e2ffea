package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchmath"
)

type measurementKey struct{ name, unit string }

// medians holds the median of each measurement, computed as benchstat does.
type medians map[measurementKey]float64

func readMedians(rawResults []byte) (medians, error) {
	samples := map[measurementKey][]float64{}
	reader := benchfmt.NewReader(bytes.NewReader(rawResults), "results")
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return nil, record
		case *benchfmt.Result:
			for _, v := range record.Values {
				key := measurementKey{record.Name.String(), v.Unit}
				samples[key] = append(samples[key], v.Value)
			}
		}
	}
	m := medians{}
	for key, values := range samples {
		m[key] = benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), 0.95).Center
	}
	return m, reader.Err()
}

// getValue returns the median of lib in row r, or NaN if lib was not measured.
func (m medians) getValue(r row, lib string) float64 {
	if v, ok := m[measurementKey{formatResultName(r.bench, lib), r.unit}]; ok {
		return v
	}
	return math.NaN()
}

// findBest returns the library in libs with the lowest median in row r, and that median. The median
// is NaN if no library in libs was measured.
func (m medians) findBest(r row, libs []string) (string, float64) {
	name, lowestMedian := "", math.NaN()
	for _, lib := range libs {
		if v := m.getValue(r, lib); v < lowestMedian || math.IsNaN(lowestMedian) {
			name, lowestMedian = lib, v
		}
	}
	return name, lowestMedian
}

// printTable writes a table of the medians in m to out, with one line for each target in rows.
func printTable(out io.Writer, rows []row, m medians) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "Workload\tCatena\tBest peer\tBaseline\tPeer/Catena\tTarget\tActual\tMet")
	for _, r := range rows {
		peer, peerValue := m.findBest(r, r.peers)
		var baselines []string
		for _, lib := range r.baselines {
			baselines = append(baselines, formatLibraryValue(lib, m.getValue(r, lib), r.unit))
		}
		cells := fmt.Sprintf("%s\t%s\t%s\t%s\t%s", r.title, formatValue(m.getValue(r, catenaLibrary), r.unit),
			formatLibraryValue(peer, peerValue, r.unit), strings.Join(baselines, ", "), formatRatio(peerValue/m.getValue(r, catenaLibrary)))
		if len(r.targets) == 0 {
			fmt.Fprintf(w, "%s\t\t\t\n", cells)
		}
		for _, t := range r.targets {
			actual, isMet := t.check(r, m)
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cells, t.description, t.formatActual(actual, r), formatStatus(actual, isMet))
			cells = "\t\t\t\t"
		}
	}
	return w.Flush()
}

func (t target) formatActual(actual float64, r row) string {
	if t.isAbsolute {
		return formatValue(actual, r.unit)
	}
	return formatRatio(actual)
}

func formatStatus(actual float64, isMet bool) string {
	switch {
	case math.IsNaN(actual):
		return "not run"
	case isMet:
		return "yes"
	}
	return "NO"
}

func formatLibraryValue(lib string, v float64, unit string) string {
	if math.IsNaN(v) {
		return "-"
	}
	return lib + " " + formatValue(v, unit)
}

func formatValue(v float64, unit string) string {
	switch {
	case unit == "binary-B":
		return formatNumber(v/1e6) + " MB"
	case !strings.Contains(unit, "sec/"):
		return fmt.Sprintf("%.0f", v)
	case v < 1e-3:
		return formatNumber(v*1e6) + " µs"
	case v < 1:
		return formatNumber(v*1e3) + " ms"
	}
	return formatNumber(v) + " s"
}

func formatRatio(ratio float64) string {
	if math.IsNaN(ratio) {
		return "-"
	}
	return formatNumber(ratio) + "x"
}

// formatNumber formats v with three significant digits, or as an integer if v is at least 100.
func formatNumber(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}
