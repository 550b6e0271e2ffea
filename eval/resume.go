package eval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/journal"
)

// A trialRecord is a finished trial in the journal.
//
// Journaling each call separately would bias the report: a replayed call has zero
// latency and token usage, and a failed step rolls back its responses, so each resumed
// run would understate latency and token counts, and overstate accuracy.
type trialRecord struct {
	Responses  []string          `json:"replies"`
	CallCount  int               `json:"calls"`
	TokenCount int               `json:"tokens"`
	Latency    time.Duration     `json:"latency_ns"`
	Recording  journal.Recording `json:"takes"`
	Error      string            `json:"error,omitzero"`
	ErrorKind  string            `json:"error_kind,omitzero"`
}

// loadOrMeasure returns the result of v on c, from the journal if the journal has a
// valid trialRecord. Records are keyed under runCtx, the context outside the batch, so
// that adding a case or a variant changes no existing key.
func loadOrMeasure[I, O any](ctx, runCtx context.Context, v Variant[I, O], c Case[I, O]) (trialResult[O], error) {
	if !journal.IsEnabled(runCtx) {
		return measureTrial(ctx, v, c.In), nil
	}
	call := journal.Call{Identity: journal.Hash("eval", v.Name, c.Name), DiffText: fmt.Sprintf("eval: %q on %q\n", v.Name, c.Name)}
	for {
		var measuredResult *trialResult[O]
		storedRecord, rollback, err := journal.Do(runCtx, call, func() (trialRecord, error) {
			recordingCtx, recording := journal.Record(ctx)
			measuredResult = new(measureTrial(recordingCtx, v, c.In))
			t := measuredResult.Trial
			record := trialRecord{Responses: t.Responses, CallCount: t.Calls, TokenCount: t.Tokens, Latency: t.Latency, Recording: recording, Error: t.Error, ErrorKind: t.ErrorKind}
			if measuredResult.err == nil {
				return record, nil
			}
			return record, ctx.Err()
		})
		switch {
		case err != nil:
			return trialResult[O]{}, err
		case measuredResult != nil:
			return *measuredResult, nil
		}
		result, isValid := replayTrial(ctx, v, c.In, storedRecord)
		switch {
		case ctx.Err() != nil: // cancellation does not invalidate the record
			return result, ctx.Err()
		case isValid:
			return result, nil
		case journal.IsReplaying(runCtx):
			return result, fmt.Errorf("%w: the trial now makes other calls", chain.ErrNotRecorded)
		}
		if err := rollback(); err != nil {
			return result, err
		}
	}
}

// replayTrial invokes v on the responses in record without calling a model, so that the
// current parser is applied. isValid reports whether v made exactly the recorded calls.
func replayTrial[I, O any](ctx context.Context, v Variant[I, O], in I, record trialRecord) (result trialResult[O], isValid bool) {
	if !journal.IsReplaying(ctx) && !record.Recording.IsComplete() {
		return result, false
	}
	ctx, replayer := journal.ReplayRecording(ctx, record.Recording)
	result = measureTrial(ctx, v, in)
	result.Responses, result.Calls, result.Tokens, result.Latency = record.Responses, record.CallCount, record.TokenCount, record.Latency
	if errors.Is(result.err, journal.ErrNoResult) {
		result.err, result.Error, result.ErrorKind = errors.New(record.Error), record.Error, record.ErrorKind
	}
	return result, replayer.IsExhausted()
}
