package trace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/catena/catena/trace/internal/steppath"
)

// A Price is the cost of one million tokens, in any single currency. Reasoning tokens
// are priced as Output.
type Price struct {
	Input, Output float64
	Cached        float64 // the price of input tokens read from the prompt cache; 0 defaults to Input
}

// Prices maps a model name, as passed to the provider package's New function, to a [Price].
type Prices map[string]Price

func (p Price) computeCost(u Usage) float64 {
	cachedTokenCount := min(u.Cached, u.Input)
	return (float64(u.Input-cachedTokenCount)*p.Input + float64(cachedTokenCount)*cmp.Or(p.Cached, p.Input) + float64(u.Output)*p.Output) / 1e6
}

// A Meter counts the model calls in every context that it observes. If a context has several
// meters, each meter counts the call, and the call is sent only if every meter's limits allow
// it. A Meter is safe for concurrent use, and its memory use is independent of the call count.
type Meter struct {
	prices    Prices
	limits    []Limit
	lockOrder uint64 // admitCall locks meters in ascending lockOrder, to prevent deadlock

	mu               sync.Mutex
	total            CallStats
	byModel          map[string]CallStats
	byStep           map[string]CallStats
	unreportedModels map[string]bool // the names of the models that returned a response with zero usage
}

var nextLockOrder atomic.Uint64

// NewMeter returns a meter that computes costs from prices, which may be nil, and rejects model calls after any of
// limits is reached. Pass the meter to [With]. NewMeter panics if a price is negative or not finite.
func NewMeter(prices Prices, limits ...Limit) *Meter {
	for model, p := range prices {
		if !(min(p.Input, p.Output, p.Cached) >= 0) || math.IsInf(max(p.Input, p.Output, p.Cached), 0) {
			panic(fmt.Sprintf("trace.NewMeter: the price of %q is %+v, expected finite values of at least 0", model, p))
		}
	}
	return &Meter{
		prices: maps.Clone(prices), lockOrder: nextLockOrder.Add(1),
		limits:  slices.DeleteFunc(slices.Clone(limits), func(l Limit) bool { return l.check == nil }),
		byModel: map[string]CallStats{}, byStep: map[string]CallStats{}, unreportedModels: map[string]bool{},
	}
}

// Report returns a snapshot of m's counters.
func (m *Meter) Report() Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Report{m.total, maps.Clone(m.byModel), maps.Clone(m.byStep)}
}

// Start implements [Observer].
func (m *Meter) Start(ctx context.Context, s *Span) context.Context {
	if s.Kind == KindModel {
		s.meters = append(s.meters, m) // Span.admitCall checks the limits and counts the call
	}
	return ctx
}

// End implements [Observer].
func (m *Meter) End(_ context.Context, s *Span) {
	i := slices.Index(s.meters, m)
	if i < 0 {
		return
	}
	s.meters = slices.Delete(s.meters, i, i+1)

	u := s.Usage
	delta := CallStats{Running: -1, Usage: Usage{max(u.Input, 0), max(u.Output, 0), max(u.Cached, 0), max(u.Reasoning, 0)}}
	if s.Err != nil {
		delta.Failed = 1
	}
	if delta.Usage.Total() == 0 {
		delta.Unreported = 1
	}
	if price, ok := m.prices[s.Name]; ok {
		delta.KnownCost = price.computeCost(delta.Usage)
	} else {
		delta.Unpriced = 1
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addStats(s, delta)
	if hasResponse := s.Err == nil || s.Finish != ""; hasResponse && delta.Unreported > 0 && len(m.limits) > 0 {
		m.unreportedModels[s.Name] = true
	}
}

func (m *Meter) addStats(s *Span, delta CallStats) {
	m.total.add(delta)
	addToRow(m.byModel, s.Name, delta)
	addToRow(m.byStep, steppath.NormalizeIndexes(s.Path), delta)
}

// maxRowCount bounds the size of byModel and byStep if a program generates a name per item.
const maxRowCount = 1000

func addToRow(statsByKey map[string]CallStats, key string, delta CallStats) {
	stats, ok := statsByKey[key]
	if !ok && len(statsByKey) >= maxRowCount {
		key = "(other)"
		stats = statsByKey[key]
	}
	stats.add(delta)
	statsByKey[key] = stats
}
