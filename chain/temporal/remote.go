package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/journal"
)

// An Option configures [Remote].
type Option func(*workflowInput)

// Attempts sets the maximum number of attempts per invocation to n, 5 by default. Only
// transient failures, including a worker crash, are retried. Attempts panics if n < 1.
func Attempts(n int) Option {
	if n < 1 {
		panic(fmt.Sprintf("temporal.Attempts: n is %d, expected at least 1", n))
	}
	return func(input *workflowInput) { input.MaxAttempts = int32(min(n, math.MaxInt32)) }
}

// Heartbeat sets the heartbeat timeout to d, 20 seconds by default. An activity that
// sends no heartbeat for d is retried on another worker. Workers continue to send
// heartbeats during a model call. Heartbeat panics if d is less than one second.
func Heartbeat(d time.Duration) Option {
	if d < time.Second {
		panic(fmt.Sprintf("temporal.Heartbeat: d is %v, expected at least 1s", d))
	}
	return func(input *workflowInput) { input.HeartbeatTimeout = d }
}

// Remote returns the chain that workers on taskQueue have registered under name. Invoke starts a
// workflow through c, blocks until the workflow ends, and terminates the workflow if ctx is done first.
//
// Under [chain.Resume], a resumed run attaches to the workflows that are still
// running, and the workers replay closed workflows from the shared store. No other
// value in ctx is sent to the workers. An unavailable Temporal server or an
// unregistered name yields an error that stops a batch.
//
// Remote panics if I or O cannot be serialized as JSON without loss.
func Remote[I, O any](c client.Client, taskQueue, name string, opts ...Option) chain.Chain[I, O] {
	mustBeSerializable[I, O]("Remote")
	r := remoteInvoker{c, taskQueue, workflowInput{Chain: name, MaxAttempts: 5, HeartbeatTimeout: 20 * time.Second}}
	for _, opt := range opts {
		opt(&r.input)
	}
	return chain.Func(name, func(ctx context.Context, in I) (out O, err error) {
		data, err := encodeValue("input", in)
		if err != nil {
			return out, err
		}
		if data, err = r.executeWorkflow(ctx, data); err != nil {
			return out, err
		}
		return decodeValue[O]("output", data)
	})
}

type remoteInvoker struct {
	client    client.Client
	taskQueue string
	input     workflowInput
}

func (r remoteInvoker) executeWorkflow(ctx context.Context, in []byte) ([]byte, error) {
	id, err := r.resolveWorkflowID(ctx, in)
	if err != nil {
		return nil, err
	}
	r.input.In = in
	var result workflowResult
	run, err := r.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                       id,
		TaskQueue:                r.taskQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowTaskTimeout:      min(r.input.HeartbeatTimeout, time.Minute),
	}, workflowName, r.input)
	if err == nil {
		err = run.Get(ctx, &result)
	}
	if err != nil {
		if result, err = r.decodeWorkflowError(ctx, id, err); err != nil {
			return nil, err
		}
	}
	if err := reportCalls(ctx, result.Calls); err != nil {
		return nil, err
	}
	if result.Error != nil {
		return nil, result.Error.toError()
	}
	return result.Out, nil
}

// resolveWorkflowID returns the workflow ID that an earlier run journaled for in, or a new random ID.
//
// The client journals only the ID, not the output: the registered chain may have
// changed, and only a worker can determine which journaled model calls are still valid.
func (r remoteInvoker) resolveWorkflowID(ctx context.Context, in []byte) (string, error) {
	if journal.IsReplaying(ctx) {
		return "", fmt.Errorf("%w: a remote chain cannot be replayed; record the chain on the worker", chain.ErrNotRecorded)
	}
	call := journal.Call{Identity: journal.Hash("workflow", r.taskQueue, r.input.Chain, string(in)), DiffText: "a workflow for " + r.input.Chain}
	id, _, err := journal.Do(ctx, call, func() (string, error) { return r.input.Chain + "/" + rand.Text(), nil })
	return id, err
}

// decodeWorkflowError returns the workflowResult that a worker attached to err, or otherwise an error for
// the cancellation or infrastructure failure. If ctx is done, the workflow with the given id is terminated.
func (r remoteInvoker) decodeWorkflowError(ctx context.Context, id string, err error) (result workflowResult, _ error) {
	isWorkflowError := errors.As(err, new(*sdk.WorkflowExecutionError))
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < time.Second && !isWorkflowError {
		<-ctx.Done() // a gRPC call can time out less than 1 s before ctx.Err is set
	}
	appErr, _ := errors.AsType[*sdk.ApplicationError](err)
	switch {
	case ctx.Err() != nil:
		// Terminate the workflow, ignoring errors. A canceled workflow stays open until a worker
		// processes the cancellation, so a resumed run could attach to the workflow and fail.
		terminateCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = r.client.TerminateWorkflow(terminateCtx, id, "", "the caller's context is done")
		return result, ctx.Err()
	case !isWorkflowError:
		return result, fmt.Errorf("%w: Temporal: %w", chain.ErrStopped, err)
	case appErr != nil && appErr.Type() == "ActivityNotRegisteredError":
		return result, fmt.Errorf("%w: the workers on %q have not registered %q", chain.ErrStopped, r.taskQueue, r.input.Chain)
	case appErr != nil && appErr.Type() == errorType && appErr.Details(&result) == nil && result.Error != nil:
		return result, nil
	}
	return result, err
}
