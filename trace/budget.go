package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrBudget is wrapped by the error of a model call that a [Limit] rejected.
var ErrBudget = NewError("budget", "the budget does not allow the call")

// A Limit is a maximum that a [Meter] enforces. After the maximum is reached, model calls
// fail with [ErrBudget] without being sent. A maximum of 0 or less rejects every call.
type Limit struct {
	// check returns an error if m rejects a call to model. The caller holds m.mu.
	check func(m *Meter, model string) error
}

// MaxCalls allows exactly n model calls, at any concurrency. Each retry, including a
// retry after a parse error, counts as a call.
func MaxCalls(n int) Limit {
	return Limit{func(m *Meter, _ string) error {
		if m.total.Calls < n {
			return nil
		}
		return fmt.Errorf("%w: %d of %d calls are made", ErrBudget, m.total.Calls, n)
	}}
}

// MaxTokens allows calls until the sum of input and output tokens reaches n.
//
// Usage is known only when a call ends, so the total can exceed n by the usage of the
// running calls (one call, if calls are sequential). A canceled or interrupted call
// usually reports no usage, so only [MaxCalls] limits such calls. After a model returns
// a response with no usage, later calls to that model are rejected.
func MaxTokens(n int) Limit {
	return Limit{func(m *Meter, model string) error {
		if usedTokenCount := m.total.Usage.Total(); usedTokenCount >= n {
			return fmt.Errorf("%w: %d of %d tokens are used", ErrBudget, usedTokenCount, n)
		}
		return m.checkUsageReported(model)
	}}
}

// MaxCost allows calls until their total cost reaches amount, in the currency of the
// meter's prices. The cost can exceed amount as described for [MaxTokens]. Calls to a
// model with no price are rejected: use the zero [Price] for a free model.
func MaxCost(amount float64) Limit {
	if math.IsNaN(amount) {
		panic("trace.MaxCost: amount is NaN, expected a number")
	}
	const roundingTolerance = 1 + 1e-9 // in float64, ten additions of 0.1 sum to 0.9999999999999999
	return Limit{func(m *Meter, model string) error {
		price, hasPrice := m.prices[model]
		switch {
		case m.total.KnownCost*roundingTolerance >= amount:
			return fmt.Errorf("%w: %s of %s is spent", ErrBudget, formatCost(m.total.KnownCost), formatCost(amount))
		case !hasPrice:
			return fmt.Errorf("%w: it limits cost, and trace.Prices has no price for %q", ErrBudget, model)
		case price == Price{}:
			return nil
		}
		return m.checkUsageReported(model)
	}}
}

func (m *Meter) checkUsageReported(model string) error {
	if m.unreportedModels[model] {
		return fmt.Errorf("%w: %q responded without reporting its usage, so only trace.MaxCalls can limit it", ErrBudget, model)
	}
	return nil
}

// admitCall counts the model call s on every meter in s.meters, or sets s.Refusal if ctx is done or a limit is reached.
// All meters are locked before any is updated, because a count that is later rolled back could cause a meter to reject
// a concurrent call that is within its limits.
func (s *Span) admitCall(ctx context.Context) {
	if len(s.meters) == 0 {
		return
	}
	slices.SortFunc(s.meters, func(a, b *Meter) int { return cmp.Compare(a.lockOrder, b.lockOrder) })
	s.meters = slices.Compact(s.meters)
	s.Refusal = cmp.Or(s.Refusal, ctx.Err())
	for _, m := range s.meters {
		m.mu.Lock()
		for _, limit := range m.limits {
			if s.Refusal == nil {
				s.Refusal = limit.check(m, s.Name)
			}
		}
	}
	for _, m := range s.meters {
		switch {
		case s.Refusal == nil:
			m.addStats(s, CallStats{Calls: 1, Running: 1})
		case errors.Is(s.Refusal, ErrBudget):
			m.addStats(s, CallStats{Denied: 1})
		}
		m.mu.Unlock()
	}
	if s.Refusal != nil {
		s.meters = nil
	}
}
