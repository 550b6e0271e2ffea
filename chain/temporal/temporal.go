// Package temporal runs chains on Temporal workers.
//
// Workers [Register] a chain:
//
//	w := worker.New(temporalClient, "invoices", worker.Options{})
//	temporal.Register(w, "extract", extract, sharedStore)
//
// A client invokes the [Remote] chain like a local chain, so [chain.Batch] distributes items over all workers:
//
//	extract := temporal.Remote[Doc, Invoice](temporalClient, "invoices", "extract")
//	for r := range chain.Batch(ctx, extract, docs, chain.Concurrency(200)) {
//		…
//	}
//
// Each invocation is a workflow with one activity, so history size does not depend on batch size.
package temporal

import (
	"encoding/json"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// workflowName is the single workflow type of all chains, so that an unregistered
// chain name fails as an activity. Temporal retries an unknown workflow indefinitely.
const workflowName = "catena.Invoke"

// noTimeout is the StartToCloseTimeout, which Temporal requires. The heartbeat timeout detects a crash instead.
const noTimeout = 365 * 24 * time.Hour

type workflowInput struct {
	Chain            string          `json:"chain"`
	In               json.RawMessage `json:"in"`
	MaxAttempts      int32           `json:"attempts"`
	HeartbeatTimeout time.Duration   `json:"heartbeat"`
}

// A workflowResult is the output of the workflow, or the details of the workflow's application error.
type workflowResult struct {
	Out   json.RawMessage `json:"out,omitzero"`
	Error *wireError      `json:"fault,omitzero"`
	Calls []modelCall     `json:"calls,omitzero"`
}

func formatActivityName(chain string) string { return "catena/" + chain }

// runWorkflow executes the activity for input.Chain on input.In. Temporal replays
// runWorkflow for open workflows, so a change to its behavior requires a new workflowName.
func runWorkflow(ctx workflow.Context, input workflowInput) (result workflowResult, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: noTimeout,
		HeartbeatTimeout:    input.HeartbeatTimeout,
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: input.MaxAttempts},
	})
	err = workflow.ExecuteActivity(ctx, formatActivityName(input.Chain), input.In).Get(ctx, &result)
	return result, err
}
