package journal_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/store"
	"github.com/catena/catena/trace"
)

// A callCounter executes calls whose result is their 1-based execution number.
type callCounter struct {
	t     *testing.T
	store store.Store
	count int
}

func newCallCounter(t *testing.T) *callCounter {
	return &callCounter{t: t, store: store.Memory(1 << 20)}
}

func (c *callCounter) openRun() context.Context {
	return journal.Open(c.t.Context(), c.store, "run", false)
}

func (c *callCounter) execute() (int, error) { c.count++; return c.count, nil }

func (c *callCounter) makeCalls(ctx context.Context, identities ...string) (results []int) {
	for _, identity := range identities {
		result, _, err := journal.Do(ctx, journal.Call{Identity: identity, DiffText: identity + "\n"}, c.execute)
		require.NoError(c.t, err)
		results = append(results, result)
	}
	return results
}

var errUnavailable = errors.New("unavailable")

func makeFailingCall(ctx context.Context, identity string) error {
	_, _, err := journal.Do(ctx, journal.Call{Identity: identity}, func() (int, error) { return 0, errUnavailable })
	return err
}

func TestDo_IdentifiesCallsByScopeIdentityAndSlotIndex(t *testing.T) {
	c := newCallCounter(t)
	require.Equal(t, []int{1, 2, 3}, c.makeCalls(c.openRun(), "a", "b", "a"))
	require.Equal(t, []int{2, 1, 3, 4}, c.makeCalls(c.openRun(), "b", "a", "a", "a"))
	require.Equal(t, []int{5}, c.makeCalls(journal.WithStep(c.openRun(), "step"), "a"))
	require.Equal(t, []int{6}, c.makeCalls(journal.Open(t.Context(), c.store, "other run", false), "a"))
	require.Equal(t, []int{7, 8}, c.makeCalls(t.Context(), "a", "a"))
}

func TestDo_FailedCallDoesNotShiftSlotIndexes(t *testing.T) {
	c := newCallCounter(t)
	ctx := c.openRun()
	require.ErrorIs(t, makeFailingCall(ctx, "a"), errUnavailable)
	require.Equal(t, []int{1}, c.makeCalls(ctx, "a"))
	require.Equal(t, []int{1}, c.makeCalls(c.openRun(), "a"))
}

func TestDo_RollbackDeletesResult(t *testing.T) {
	c := newCallCounter(t)
	_, rollback, err := journal.Do(c.openRun(), journal.Call{Identity: "a"}, c.execute)
	require.NoError(t, err)
	require.NoError(t, rollback())
	require.Equal(t, []int{2}, c.makeCalls(c.openRun(), "a"))
}

func TestDo_OnlyReplayAcceptsAnotherEndpoint(t *testing.T) {
	c := newCallCounter(t)
	c.makeCalls(c.openRun(), "a")
	otherEndpointCall := journal.Call{Identity: "a", Endpoint: "other"}
	replayedResult, _, err := journal.Do(journal.Open(t.Context(), c.store, "run", true), otherEndpointCall, c.execute)
	require.NoError(t, err)
	resumedResult, _, err := journal.Do(c.openRun(), otherEndpointCall, c.execute)
	require.NoError(t, err)
	require.Equal(t, []int{1, 2}, []int{replayedResult, resumedResult})
}

func TestDo_ReplayReportsDiff(t *testing.T) {
	c := newCallCounter(t)
	c.makeCalls(c.openRun(), "same\nbefore")
	_, _, err := journal.Do(journal.Open(t.Context(), c.store, "run", true), journal.Call{Identity: "new", DiffText: "same\nafter\n"}, c.execute)
	require.EqualError(t, err, "the call is not in the recording of run \"run\" (- recorded, + now):\n- before\n+ after")
	require.Equal(t, "not_recorded", trace.ErrorKind(err))
	require.Equal(t, 1, c.count)
}

func TestLoad_RejectsNewerFormatVersion(t *testing.T) {
	s := store.Memory(1 << 20)
	require.NoError(t, s.Put(t.Context(), "key", []byte(`{"version":2,"value":1}`)))
	_, _, found, err := journal.Load[int](t.Context(), s, []string{"key"})
	require.False(t, found)
	require.ErrorContains(t, err, "format version 2")
	require.Equal(t, "store", trace.ErrorKind(err))
}

func TestHash_DependsOnArgumentBoundaries(t *testing.T) {
	require.NotEqual(t, journal.Hash("ab", "c"), journal.Hash("a", "bc"))
}

func TestHashValue_MatchesBothGoEncodingsOfInvalidUTF8(t *testing.T) {
	type namedString string
	require.Equal(t, []string{journal.Hash(`["\u003c` + "\ufffd" + `"]`)}, journal.ExpandHashes(journal.HashValue([]string{"<\ufffd"})))

	value := map[string]any{"text": namedString("<\xe2\x80\ufffd"), "list": []any{nil, new("\xff"), 1.5}}
	go126JSON := `{"list":[null,"\ufffd",1.5],"text":"\u003c\ufffd\ufffd` + "\ufffd" + `"}`
	go127JSON := strings.ReplaceAll(go126JSON, `\ufffd`, "\ufffd")
	require.Equal(t, []string{journal.Hash(go126JSON), journal.Hash(go127JSON)}, journal.ExpandHashes(journal.HashValue(value)))
}

func TestWithBatch_SeparatesSequentialBatches(t *testing.T) {
	c := newCallCounter(t)
	for range 2 {
		ctx := c.openRun()
		require.Equal(t, []int{1}, c.makeCalls(journal.WithStep(journal.WithBatch(ctx), "[0]"), "a"))
		require.Equal(t, []int{2}, c.makeCalls(journal.WithStep(journal.WithBatch(ctx), "[0]"), "a"))
	}
}

func TestAttemptGroup_SharesSlots(t *testing.T) {
	c := newCallCounter(t)
	ctx := c.openRun()
	group := journal.NewAttemptGroup(ctx)
	require.Equal(t, []int{1}, c.makeCalls(group.WithAttempt(ctx), "a"))
	require.Equal(t, []int{1, 2}, c.makeCalls(group.WithAttempt(ctx), "a", "b"))
	group.Close()
	require.Equal(t, []int{3}, c.makeCalls(ctx, "a"))
	require.Equal(t, []int{1, 2, 3}, c.makeCalls(c.openRun(), "a", "b", "a"))
}

func TestAttemptLog_FindsSuccessfulAttempt(t *testing.T) {
	c := newCallCounter(t)
	ctx := c.openRun()
	log, err := journal.NewAttemptLog(ctx, "input")
	require.NoError(t, err)
	require.Error(t, makeFailingCall(log.WithAttempt(ctx, 0), "a"))
	c.makeCalls(log.WithAttempt(ctx, 1), "a")
	require.NoError(t, log.RecordSuccess(ctx, 1))
	log.Close()

	ctx = c.openRun()
	log, err = journal.NewAttemptLog(ctx, "input")
	require.NoError(t, err)
	defer log.Close()
	replayCtx, index := log.FindSuccess(ctx)
	require.Equal(t, 1, index)
	require.Equal(t, []int{1}, c.makeCalls(replayCtx, "a"))
	require.Equal(t, "not_recorded", trace.ErrorKind(makeFailingCall(replayCtx, "b")))
}

func TestReplayRecording_ReproducesFailuresAndRollbacks(t *testing.T) {
	c := newCallCounter(t)
	runCalls := func(ctx context.Context) (results []int, err error) {
		err = makeFailingCall(ctx, "a")
		rolledBackResult, rollback, _ := journal.Do(ctx, journal.Call{Identity: "a"}, c.execute)
		require.NoError(t, rollback())
		return append([]int{rolledBackResult}, c.makeCalls(ctx, "a")...), err
	}
	ctx, recording := journal.Record(t.Context())
	expected, err := runCalls(ctx)
	require.ErrorIs(t, err, errUnavailable)
	require.False(t, recording.IsComplete())

	ctx, replayer := journal.ReplayRecording(t.Context(), recording)
	require.False(t, replayer.IsExhausted())
	actual, err := runCalls(ctx)
	require.ErrorIs(t, err, journal.ErrNoResult)
	require.Equal(t, expected, actual)
	require.True(t, replayer.IsExhausted())

	_, _, err = journal.Do(ctx, journal.Call{Identity: "new"}, c.execute)
	require.ErrorIs(t, err, journal.ErrNoResult)
	require.False(t, replayer.IsExhausted())
	require.Equal(t, 2, c.count)
}

// An entryLog records the Resolve and Rollback calls of a transaction's entries.
type entryLog []string

func (l *entryLog) addEntry(ctx context.Context, name string, rank int) {
	_ = journal.TransactionFromContext[string, int](ctx).Add(journal.PendingEntry[string, int]{
		Response: rank, Incomplete: name == "truncated",
		Resolve:  func(commit bool) error { *l = append(*l, fmt.Sprint(name, " commit=", commit)); return nil },
		Rollback: func() error { *l = append(*l, name+" rollback"); return nil },
	})
}

func getResponseRank(_ string, rank int) int { return rank }

func TestTransaction_ResolvesEntriesByOutcome(t *testing.T) {
	for outcome, expected := range map[journal.Outcome]entryLog{
		journal.OutcomeAborted:            {"tools commit=false", "invalid commit=false", "last commit=false"},
		journal.OutcomeParsed:             {"tools commit=true", "invalid commit=false", "last commit=true"},
		journal.OutcomeRejected:           {"tools commit=false", "invalid commit=false", "invalid rollback", "last commit=false", "last rollback"},
		journal.OutcomeToolRoundsExceeded: {"tools commit=false", "tools rollback", "invalid commit=false", "invalid rollback", "last commit=false", "last rollback"},
	} {
		var transaction journal.Transaction[string, int]
		var actual entryLog
		for _, name := range []string{"tools", "invalid", "last"} {
			actual.addEntry(transaction.BeginCall(t.Context()), name, 1)
			require.NoError(t, transaction.EndCall(getResponseRank))
			if name != "tools" {
				transaction.MarkParsed()
			}
		}
		require.NoError(t, errors.Join(transaction.Close(outcome), transaction.Close(outcome)))
		require.Equal(t, expected, actual)
	}
}

func TestTransaction_CommitsEntriesNotOwnedByStep(t *testing.T) {
	var transaction journal.Transaction[string, int]
	var actual entryLog
	actual.addEntry(t.Context(), "outside", 1)
	ctx := transaction.BeginCall(t.Context())
	actual.addEntry(ctx, "related", 1)
	actual.addEntry(ctx, "truncated", 0)
	actual.addEntry(ctx, "source", 2)
	require.NoError(t, transaction.EndCall(getResponseRank))
	actual.addEntry(ctx, "late", 2)
	transaction.MarkParsed()
	require.NoError(t, transaction.Close(journal.OutcomeRejected))
	require.Equal(t, entryLog{
		"outside commit=true", "related commit=true", "late commit=true",
		"truncated commit=false", "truncated rollback", "source commit=false", "source rollback",
	}, actual)
}
