package main

import (
	"fmt"
	"slices"
	"strings"
)

// catenaLibrary is the subdirectory of libs with Catena's benchmarks.
const catenaLibrary = "catena"

// The benchmarks whose round count planJobs may reduce below the -rounds flag.
const (
	connectionsBenchmark = "HTTP/Connections"
	longStreamBenchmark  = "Stream/100KB"
	programBenchmark     = "Program" // measures the binary built from a library's main.go
)

// A row is one line of the result table. peers and baselines name subdirectories of libs.
type row struct {
	group, title     string
	bench, unit      string
	peers, baselines []string
	targets          []target
}

// A target is a limit on Catena's result in a row.
type target struct {
	description string
	dependency  string // another Catena benchmark that check reads
	isAbsolute  bool   // check returns Catena's value, not a ratio

	// check returns the compared value and whether that value meets the target. The value
	// is NaN if a measurement is missing.
	check func(r row, m medians) (float64, bool)
}

var (
	peerClients     = []string{"langchaingo", "eino", "genkit", "fantasy"}
	baselineClients = []string{"goopenai"}
	standardLibrary = []string{"stdlib"}
)

var rows = []row{
	{"render", "Render a chat prompt", "Render", "sec/op", []string{"langchaingo", "eino", "genkit"}, standardLibrary, []target{newPeerSpeedupTarget(3)}},
	{"chain", "Complete chain, 1 KB", "Chain", "sec/op", peerClients, nil, []target{newPeerSpeedupTarget(2)}},
	{"steps", "Ten no-op steps", "Steps", "sec/op", []string{"langchaingo", "eino", "genkit"}, standardLibrary, []target{newPeerSpeedupTarget(10)}},
	newDecodeRow("1"),
	newDecodeRow("100"),
	newRepairRow("1"),
	newRepairRow("100"),
	{"stream", "Typed stream, 10 KB", "Stream/10KB", "sec/op", []string{"genkit", "fantasy"}, standardLibrary, nil},
	// To check for linear scaling, the 100 KB stream may take at most 15 times as long as the 10 KB stream.
	{"stream", "Typed stream, 100 KB", longStreamBenchmark, "sec/op", []string{"genkit"}, standardLibrary, []target{newPeerSpeedupTarget(1000), newScalingTarget(15, "Stream/10KB", "10 KB time")}},
	{"call", "CPU per HTTP call", "HTTP/Call", "cpu-sec/call", peerClients, baselineClients, []target{newOverheadTarget(1.15)}},
	{"chunk", "CPU per streamed chunk", "HTTP/Chunk", "cpu-sec/chunk", peerClients, baselineClients, []target{newOverheadTarget(1.15)}},
	{"connections", "New connections", connectionsBenchmark, "connections", peerClients, baselineClients, []target{newLimitTarget(399, "under 400")}},
	{"size", "Modules linked", programBenchmark, "modules", peerClients, baselineClients, []target{newLimitTarget(12, "at most 12")}},
	{"size", "Stripped binary", programBenchmark, "binary-B", peerClients, baselineClients, []target{newLimitTarget(12.5e6, "about 12 MB (at most 12.5)")}},
}

func newDecodeRow(kilobytes string) row {
	return row{
		"decode", "Decode and validate, " + kilobytes + " KB", "Decode/" + kilobytes + "KB", "sec/op",
		[]string{"genkit", "fantasy"}, []string{"stdlib", "jsonv2", "eino"},
		[]target{newPeerSpeedupTarget(10), newSpeedupTarget(2, "encoding/json", func(row) []string { return standardLibrary })},
	}
}

func newRepairRow(kilobytes string) row {
	return row{
		"messy", "Malformed response, " + kilobytes + " KB", "Repair/" + kilobytes + "KB", "sec/op",
		[]string{"jsonrepair", "fantasy"}, nil,
		[]target{newScalingTarget(3, "Decode/"+kilobytes+"KB", "clean time")},
	}
}

func newPeerSpeedupTarget(factor float64) target {
	return newSpeedupTarget(factor, "the best peer", func(r row) []string { return r.peers })
}

func newSpeedupTarget(factor float64, name string, libs func(row) []string) target {
	return target{description: fmt.Sprintf("%gx as fast as %s", factor, name), check: func(r row, m medians) (float64, bool) {
		_, peerValue := m.findBest(r, libs(r))
		ratio := peerValue / m.getValue(r, catenaLibrary)
		return ratio, ratio >= factor
	}}
}

func newScalingTarget(factor float64, bench, name string) target {
	return target{description: fmt.Sprintf("at most %gx Catena's %s", factor, name), dependency: bench, check: func(r row, m medians) (float64, bool) {
		ratio := m.getValue(r, catenaLibrary) / m.getValue(row{bench: bench, unit: r.unit}, catenaLibrary)
		return ratio, ratio <= factor
	}}
}

func newOverheadTarget(factor float64) target {
	return target{description: fmt.Sprintf("at most %gx the baseline", factor), check: func(r row, m medians) (float64, bool) {
		_, baseline := m.findBest(r, r.baselines)
		ratio := m.getValue(r, catenaLibrary) / baseline
		return ratio, ratio <= factor
	}}
}

func newLimitTarget(limit float64, description string) target {
	return target{description: description, isAbsolute: true, check: func(r row, m medians) (float64, bool) {
		return m.getValue(r, catenaLibrary), m.getValue(r, catenaLibrary) <= limit
	}}
}

func listGroups() []string {
	var names []string
	for _, r := range rows {
		names = append(names, r.group)
	}
	return slices.Compact(names)
}

func selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.Contains(listGroups(), name) {
			return nil, fmt.Errorf("unknown row %q, expected one of %s", name, strings.Join(listGroups(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(names, r.group) }), nil
}
