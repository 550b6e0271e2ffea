package journal

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// A Transaction defers the decision to cache or journal a model's responses until
// the step that requested them has tried to parse them. Request and Response are
// the types of package llms, which imports this package.
//
// The step calls BeginCall before and EndCall after each call of its model, and every
// llms.Model that runs between the two adds an entry.
type Transaction[Request, Response any] struct {
	mu                    sync.Mutex
	inCall                bool
	entries               []PendingEntry[Request, Response]
	firstEntry            [1]PendingEntry[Request, Response] // the initial backing array of entries, so that a step with one call does not allocate
	callCount             int
	firstParsedCallNumber int // the number of the first call whose response was passed to the parser, or 0
}

// A PendingEntry is one response whose storage depends on its step's outcome. Resolve
// and Rollback may be nil.
type PendingEntry[Request, Response any] struct {
	Request  Request
	Response Response
	CacheKey string // empty if the model has no cache

	// Incomplete marks a truncated or refused response. The step always owns such an entry,
	// because otherwise the response would stay in the journal and fail every resumed run.
	Incomplete bool

	// Resolve is called exactly once, and writes the response to the cache if commit is set.
	Resolve func(commit bool) error

	// Rollback deletes the response from the journal and the cache.
	Rollback func() error

	callNumber, rank int
}

func (e *PendingEntry[Request, Response]) resolve(commit bool) error {
	if e.Resolve == nil {
		return nil
	}
	return e.Resolve(commit)
}

type transactionKey struct{}

// TransactionFromContext returns the transaction of the step that makes the call in ctx, or nil.
func TransactionFromContext[Request, Response any](ctx context.Context) *Transaction[Request, Response] {
	t, _ := ctx.Value(transactionKey{}).(*Transaction[Request, Response])
	return t
}

// BeginCall returns the context for the step's next call of its model.
func (t *Transaction[Request, Response]) BeginCall(ctx context.Context) context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.callCount++; t.callCount == 1 {
		t.entries = t.firstEntry[:0]
	}
	t.inCall = true
	return context.WithValue(ctx, transactionKey{}, t)
}

// Add adds entry to the current call. If t is nil or no call is in progress, no step
// will parse the response, so Add commits entry immediately.
func (t *Transaction[Request, Response]) Add(entry PendingEntry[Request, Response]) error {
	if t != nil {
		t.mu.Lock()
		if t.inCall {
			defer t.mu.Unlock()
			entry.callNumber = t.callCount
			t.entries = append(t.entries, entry)
			return nil
		}
		t.mu.Unlock()
	}
	return entry.resolve(true)
}

// EndCall ends the current call. computeRank estimates how likely an entry is to be
// the source of the response that the step received, with 0 for unrelated. The step
// owns the entries with the highest positive rank, and those that would be cached
// under the same key, such as the other attempt of a Hedge. All other entries are
// auxiliary calls of middleware, so EndCall commits them.
func (t *Transaction[Request, Response]) EndCall(computeRank func(Request, Response) int) (err error) {
	t.mu.Lock()
	t.inCall = false
	t.mu.Unlock()
	firstIndex := len(t.entries)
	for firstIndex > 0 && t.entries[firstIndex-1].callNumber == t.callCount {
		firstIndex--
	}
	ownedEntries, addedEntries := t.entries[:firstIndex], t.entries[firstIndex:]
	if !slices.ContainsFunc(addedEntries, func(e PendingEntry[Request, Response]) bool { return e.Resolve != nil || e.Rollback != nil }) {
		clear(addedEntries)      // a stopped timer's context may retain t
		t.entries = ownedEntries // no response is stored, so computeRank is unnecessary
		return nil
	}
	highestRank := 1
	for i, e := range addedEntries {
		addedEntries[i].rank = computeRank(e.Request, e.Response)
		highestRank = max(highestRank, addedEntries[i].rank)
	}
	// Sort by rank, so that the highest-ranked entry for a CacheKey is committed last.
	slices.SortStableFunc(addedEntries, func(a, b PendingEntry[Request, Response]) int { return a.rank - b.rank })
	for i, e := range addedEntries {
		sharesKey := e.CacheKey != "" && slices.ContainsFunc(addedEntries[i:], func(otherEntry PendingEntry[Request, Response]) bool {
			return otherEntry.rank == highestRank && otherEntry.CacheKey == e.CacheKey
		})
		if e.Incomplete || e.rank == highestRank || sharesKey {
			ownedEntries = append(ownedEntries, e)
		} else {
			err = errors.Join(err, e.resolve(true))
		}
	}
	t.entries = ownedEntries
	return err
}

// MarkParsed records that the responses of the latest call and of all later calls are
// passed to the parser. Earlier responses were tool calls.
func (t *Transaction[Request, Response]) MarkParsed() {
	if t.firstParsedCallNumber == 0 {
		t.firstParsedCallNumber = t.callCount
	}
}

// An Outcome classifies the result of a step.
type Outcome uint8

// The outcomes, with their effect on the entries that the step owns.
const (
	OutcomeAborted            Outcome = iota // the step failed for a reason other than its responses: no entry is cached or rolled back
	OutcomeParsed                            // the last response was parsed: that response and the tool calls are cached
	OutcomeRejected                          // no response was parsed successfully: all entries except the tool calls are rolled back
	OutcomeToolRoundsExceeded                // the tool loop exceeded its maximum rounds: every entry is rolled back
)

// Close resolves every pending entry according to outcome. A second Close does nothing.
func (t *Transaction[Request, Response]) Close(outcome Outcome) (err error) {
	t.mu.Lock()
	entries := t.entries
	t.entries, t.inCall = nil, false
	t.mu.Unlock()
	for i := range entries {
		e := &entries[i]
		isToolCall := e.callNumber < t.firstParsedCallNumber
		err = errors.Join(err, e.resolve(outcome == OutcomeParsed && (isToolCall || e.callNumber == t.callCount)))
		if e.Rollback != nil && (outcome == OutcomeToolRoundsExceeded || (outcome == OutcomeRejected && !isToolCall)) {
			err = errors.Join(err, e.Rollback())
		}
	}
	return err
}
