package temporal

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/backoff"
	"github.com/catena/catena/store"
	"github.com/catena/catena/trace"
)

// Register makes w run c for the [Remote] chains with the given name. c runs under
// [chain.Resume] with store s, so an attempt repeats no call that an earlier
// attempt completed, provided that all workers share s.
//
// Register panics if name is already registered on w, if s is nil, or if I or O cannot
// be serialized as JSON without loss.
func Register[I, O any](w worker.Registry, name string, c chain.Chain[I, O], s store.Store) {
	mustBeSerializable[I, O]("Register")
	if s == nil {
		panic("temporal.Register: the store is nil")
	}
	w.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName, DisableAlreadyRegisteredCheck: true})
	w.RegisterActivityWithOptions(func(ctx context.Context, in json.RawMessage) (workflowResult, error) {
		calls := new(callLog)
		if activity.HasHeartbeatDetails(ctx) {
			_ = activity.GetHeartbeatDetails(ctx, &calls.calls) // a decoding error only undercounts the model calls
		}
		defer startHeartbeats(ctx, calls)()

		out, err := invokeJSON(trace.With(chain.Resume(ctx, s, activity.GetInfo(ctx).WorkflowExecution.ID), calls), c, in)
		switch {
		case err == nil:
			return workflowResult{Out: out, Calls: calls.snapshot()}, nil
		case ctx.Err() != nil: // the worker is stopping, or the workflow has ended
			return workflowResult{}, ctx.Err()
		}
		activity.RecordHeartbeat(ctx, calls.snapshot())
		return workflowResult{}, newApplicationError(err, calls.snapshot())
	}, activity.RegisterOptions{Name: formatActivityName(name)})
}

func invokeJSON[I, O any](ctx context.Context, c chain.Chain[I, O], data []byte) (json.RawMessage, error) {
	in, err := decodeValue[I]("input", data)
	if err != nil {
		return nil, err
	}
	out, err := chain.Tail(ctx, c, in) // unlike c.Invoke, Tail recovers a panic in a third-party chain
	if err != nil {
		return nil, err
	}
	return encodeValue("output", out)
}

// startHeartbeats sends heartbeats until stop is called. A heartbeat also cancels ctx
// if the workflow was terminated, and passes a snapshot of calls to the next attempt.
func startHeartbeats(ctx context.Context, calls *callLog) (stop func()) {
	interval := max(activity.GetInfo(ctx).HeartbeatTimeout, time.Second) / 4
	loopCtx, cancel := context.WithCancel(context.Background()) // heartbeats continue after ctx is done
	var wg sync.WaitGroup
	wg.Go(func() {
		for backoff.Sleep(loopCtx, interval) == nil {
			activity.RecordHeartbeat(ctx, calls.snapshot())
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}
