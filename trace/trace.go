// Package trace observes a run and enforces budgets on its model calls.
//
// Observers are propagated in the context, so they receive every step, model call and tool
// call that uses the context, including in branches, retries and plain Go functions:
//
//	tree, meter := trace.NewTree(), trace.NewMeter(prices, trace.MaxCalls(20))
//	out, err := app.Invoke(trace.With(ctx, tree, meter), in)
//	fmt.Println(tree)
//	fmt.Println(meter.Report())
//
// A [Meter] counts calls, tokens and cost, and enforces each [Limit]. A [Tree] stores
// the spans, [Log] writes spans to slog, and trace/oteltrace exports spans to
// OpenTelemetry. These observers record prompts and responses only with [WithContent].
package trace

import "fmt"

// Usage counts the tokens of one or more model calls. A field is also 0 if the provider
// did not report the count.
type Usage struct {
	Input     int `json:"input,omitzero"`     // input tokens, including Cached
	Output    int `json:"output,omitzero"`    // output tokens, including Reasoning
	Cached    int `json:"cached,omitzero"`    // input tokens read from the provider's prompt cache
	Reasoning int `json:"reasoning,omitzero"` // output tokens used for reasoning
}

// Total returns the sum of Input and Output.
func (u Usage) Total() int { return u.Input + u.Output }

func (u *Usage) add(v Usage) {
	u.Input += v.Input
	u.Output += v.Output
	u.Cached += v.Cached
	u.Reasoning += v.Reasoning
}

// format returns u's token counts as text for a report or a tree, such as "3600 in, 240 out".
func (u Usage) format() string {
	formatDetail := func(n int, label string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(" (%d %s)", n, label)
	}
	return fmt.Sprintf("%d in%s, %d out%s", u.Input, formatDetail(u.Cached, "cached"), u.Output, formatDetail(u.Reasoning, "reasoning"))
}

// A Repair is one correction that the parser applied to a response.
type Repair struct {
	Path string `json:"path"` // the JSON Pointer of the repaired value; empty for the entire response
	Kind string `json:"kind"` // the repair kind, such as "trailing_comma"; see docs/repairs.md
}

// String returns "Path: Kind", or only Kind if Path is empty.
func (r Repair) String() string {
	if r.Path == "" {
		return r.Kind
	}
	return r.Path + ": " + r.Kind
}
