package chain

import (
	"context"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/store"
)

// Resume returns a context that stores every finished model call and tool call in s.
// Running the same program again with the same runID repeats no stored call, and a
// changed prompt reruns only the affected calls. Two identical requests remain two
// calls. A step that fails because of invalid responses deletes them from s, so that
// the next run samples new responses.
//
// Call Resume once for each run of the program. All other Go code runs again and must
// be deterministic: a timestamp or a random number in a prompt causes a new call.
func Resume(ctx context.Context, s store.Store, runID string) context.Context {
	return journal.Open(ctx, s, runID, false)
}

// Replay returns a context that serves every model call and tool call from the run that [Resume]
// stored in s under runID. A replay needs no API key or network, and does not modify s. A call
// that is not stored fails with [ErrNotRecorded] and a diff against the recorded call.
func Replay(ctx context.Context, s store.Store, runID string) context.Context {
	return journal.Open(ctx, s, runID, true)
}
