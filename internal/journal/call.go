package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/trace"
)

// A Call identifies a request within a scope.
type Call struct {
	Identity string // a hash of all the inputs that affect the result
	DiffText string // the request as text for a replay's diff; DiffText is stored, so it must contain no secret

	// Endpoint is a hash of the server's address. A result from another
	// endpoint is used only in a replay.
	Endpoint string
}

// Do returns the result that the journal in ctx has for call. If there is no result,
// Do calls execute, and stores the result unless execute fails. rollback deletes the
// result from the journal, and is nil if ctx has no journal.
func Do[V any](ctx context.Context, call Call, execute func() (V, error)) (result V, rollback func() error, err error) {
	s := scopeFromContext(ctx)
	if s == nil {
		result, err = execute()
		return result, nil, err
	}
	// A changed call has a different resultSlot, so a replay looks up the recorded
	// DiffText by sequenceSlot, the call's sequence number in the scope.
	resultSlot, releaseResult := s.slots.acquire(s.path + "/" + call.Identity)
	sequenceSlot, releaseSequence := s.slots.acquire(s.path + "/turn")
	resultKeys, diffKeys := s.buildKeys("result", resultSlot), s.buildKeys("asked", sequenceSlot)
	defer func() {
		if err != nil {
			releaseResult()
			releaseSequence()
		}
	}()
	rollback = func() error {
		defer releaseResult()
		defer releaseSequence()
		resultSlot.mu.Lock()
		defer resultSlot.mu.Unlock()
		resultSlot.isStored.Store(false)
		if sequenceSlot.isStored.Store(false); s.readOnly {
			return nil
		}
		return Delete(ctx, s.store, slices.Concat(resultKeys, diffKeys))
	}

	result, endpoint, found, err := Load[V](ctx, s.store, resultKeys)
	if found = found && (endpoint == call.Endpoint || s.isReplay); err == nil && !found {
		switch {
		case s.replayer != nil:
			err = wrapStoreError(ctx, "read", resultKeys[0], s.replayer.reportMismatch())
		case s.readOnly:
			err = s.newNotRecordedError(ctx, diffKeys, call)
		default:
			result, err = execute()
		}
	}
	if err != nil {
		return result, nil, err
	}

	resultSlot.mu.Lock()
	defer resultSlot.mu.Unlock()
	switch {
	case found:
	case resultSlot.isStored.Load(): // a concurrent attempt finished first, and later calls may depend on its result
		result, _, _, err = Load[V](ctx, s.store, resultKeys)
	default:
		if err = Save(ctx, s.store, resultKeys[0], call.Endpoint, result); err == nil {
			err = Save(ctx, s.store, diffKeys[0], "", call.DiffText)
		}
	}
	resultSlot.isStored.Store(err == nil)
	sequenceSlot.isStored.Store(err == nil)
	return result, rollback, err
}

// buildKeys returns the keys under which the entry of the given kind for s may be stored.
// A new entry uses the first key.
func (r *run) buildKeys(kind string, s *slot) []string {
	keys := ExpandHashes(s.name)
	if _, isRecording := r.store.(*recorder); isRecording { // a recorder counts every lookup as a call
		keys = keys[:1]
	}
	for i, name := range keys {
		keys[i] = fmt.Sprintf("run/%s/%s/%s", kind, Hash(name), r.id)
	}
	return keys
}

// newNotRecordedError returns an error that matches chain.ErrNotRecorded, with a
// diff between call and the text stored under diffKeys.
func (r *run) newNotRecordedError(ctx context.Context, diffKeys []string, call Call) error {
	recordedText, _, found, err := Load[string](ctx, r.store, diffKeys)
	detail := " (- recorded, + now):\n" + diffLines(recordedText, call.DiffText)
	switch {
	case err != nil:
		return err
	case !found:
		detail = ", which has no finished call at this point:\n" + diffLines("", call.DiffText)
	case recordedText == call.DiffText:
		detail = ": it differs in a file or in a provider's own options"
	}
	return trace.NewError("not_recorded", fmt.Sprintf("the call is not in the recording of run %q%s", r.id, detail))
}

// diffLines returns the lines of recordedText and currentText without their common prefix
// and suffix, at most 40 lines from each text.
func diffLines(recordedText, currentText string) string {
	a, b := slices.Collect(strings.Lines(recordedText)), slices.Collect(strings.Lines(currentText))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	var out []string
	for i, lines := range [][]string{a, b} {
		for _, line := range lines[:min(len(lines), 40)] {
			out = append(out, "-+"[i:i+1]+" "+textutil.Truncate(strings.TrimSuffix(line, "\n"), 2000))
		}
	}
	return strings.Join(out, "\n")
}
