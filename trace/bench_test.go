package trace_test

import (
	"io"
	"log/slog"
	"runtime"
	"strconv"
	"testing"

	"github.com/catena/catena/trace"
)

func BenchmarkSpanWithNoObserver(b *testing.B) {
	ctx := b.Context()
	b.ReportAllocs()
	for b.Loop() {
		_, span := trace.Start(ctx, trace.KindStep, "step")
		span.End(nil)
	}
}

// BenchmarkStep measures a complete step: a prompt, a zero-latency model and a parser.
func BenchmarkStep(b *testing.B) {
	c := newTextStep("step", (&fakeProvider{usage: defaultUsage}).newModel("small"))
	budget := trace.NewMeter(prices, trace.MaxCalls(1<<30), trace.MaxCost(1e18))
	logObserver := trace.Log(slog.New(slog.NewJSONHandler(io.Discard, nil)))
	for _, configuration := range []struct {
		name         string
		newObservers func() []trace.Observer
	}{
		{"none", func() []trace.Observer { return nil }},
		{"budget", func() []trace.Observer { return []trace.Observer{budget} }},
		{"tree", func() []trace.Observer { return []trace.Observer{trace.NewTree()} }},
		{"log", func() []trace.Observer { return []trace.Observer{logObserver} }},
	} {
		b.Run(configuration.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := c.Invoke(trace.With(b.Context(), configuration.newObservers()...), "hi"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkMeterOverAMillionItems(b *testing.B) {
	c := newTextStep("summarize", (&fakeProvider{usage: defaultUsage}).newModel("small"))
	measureHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		meter, initialHeapBytes := trace.NewMeter(prices), measureHeap()
		ctx := trace.With(b.Context(), meter)
		for i := range 1_000_000 {
			ctx, itemSpan := trace.Start(ctx, trace.KindStep, "["+strconv.Itoa(i)+"]")
			_, err := c.Invoke(ctx, "hi")
			itemSpan.End(err)
		}
		b.ReportMetric(measureHeap()-initialHeapBytes, "B-retained")
		b.ReportMetric(float64(len(meter.Report().ByStep)), "rows")
	}
}
