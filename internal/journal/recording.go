package journal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/catena/catena/store"
)

// recordingRunID is part of every key in a stored Recording.
const recordingRunID = "trial"

// A Recording is an in-memory journal that also retains failed attempts and
// rolled-back results, so that ReplayRecording reproduces a run exactly. It maps a key
// to the result of each call with that key, with "" for a call that failed.
type Recording map[string][]string

// IsComplete reports whether r has at least one call and no failed call.
func (r Recording) IsComplete() bool {
	for _, results := range r {
		if slices.Contains(results, "") {
			return false
		}
	}
	return len(r) > 0
}

// Record returns a context whose calls are added to the returned Recording, which the
// caller may read after all the calls have ended.
func Record(ctx context.Context) (context.Context, Recording) {
	r := &recorder{currentValues: map[string]string{}, recording: Recording{}}
	return run{store: r, id: recordingRunID, repeatAttempts: true}.attachTo(ctx), r.recording
}

// A recorder is the store of a recorded run. A Get of a missing key records a call,
// and the next Put of that key records the call's result.
type recorder struct {
	mu            sync.Mutex
	currentValues map[string]string
	recording     Recording
}

func (r *recorder) Get(_ context.Context, key string) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok := r.currentValues[key]; ok {
		return []byte(value), nil
	}
	r.recording[key] = append(r.recording[key], "")
	return nil, store.ErrNotFound
}

func (r *recorder) Put(_ context.Context, key string, value []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.currentValues[key] = string(value)
	if results := r.recording[key]; len(results) > 0 {
		results[len(results)-1] = r.currentValues[key]
	}
	return nil
}

func (r *recorder) Delete(_ context.Context, key string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.currentValues, key)
	return nil
}

// ErrNoResult is the error, under ReplayRecording, of a call that failed when it was
// recorded or that was not recorded.
var ErrNoResult = errors.New("the recording has no result for this call")

// A RecordingReplayer is the store of a run that replays a Recording. Each result is returned once.
type RecordingReplayer struct {
	mu                sync.Mutex
	remainingResults  Recording
	hasUnrecordedCall bool // a call was not in the recording
}

// ReplayRecording returns a context whose calls get their results from recording, and remove
// them from recording. No call is executed. The returned context inherits IsReplaying(ctx).
func ReplayRecording(ctx context.Context, recording Recording) (context.Context, *RecordingReplayer) {
	r, isReplay := &RecordingReplayer{remainingResults: recording}, IsReplaying(ctx)
	return run{store: r, id: recordingRunID, isReplay: isReplay, readOnly: isReplay, repeatAttempts: true, replayer: r}.attachTo(ctx), r
}

// Get removes and returns the next result for key.
func (r *RecordingReplayer) Get(_ context.Context, key string) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	results := r.remainingResults[key]
	if len(results) == 0 {
		return nil, store.ErrNotFound
	}
	if r.remainingResults[key] = results[1:]; len(results) == 1 {
		delete(r.remainingResults, key)
	}
	if results[0] == "" {
		return nil, ErrNoResult
	}
	return []byte(results[0]), nil
}

// Put is a no-op that implements store.Store.
func (r *RecordingReplayer) Put(context.Context, string, []byte) error { return nil }

// Delete is a no-op that implements store.Store.
func (r *RecordingReplayer) Delete(context.Context, string) error { return nil }

func (r *RecordingReplayer) reportMismatch() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasUnrecordedCall = true
	return ErrNoResult
}

// IsExhausted reports whether the run made all the recorded calls and no other call.
func (r *RecordingReplayer) IsExhausted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.hasUnrecordedCall && len(r.remainingResults) == 0
}
