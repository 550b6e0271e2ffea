package chain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
	"github.com/catena/catena/tool"
	"github.com/catena/catena/trace"
)

// A toolRequest is a tool call from the model, with its parsed arguments.
type toolRequest struct {
	llms.ToolCall
	parsedCall       tool.Call
	journalName      string // the call's journal scope, which does not depend on execution order
	rejectionMessage string // if not empty, the error message that is sent to the model instead of running the call
}

// A toolOutput is the result of a tool call or an approval, as stored in the journal.
type toolOutput struct {
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitzero"`
}

// runCalls runs calls, and returns their results in order. A call of a function that output declares is rejected.
func (s *toolSet) runCalls(ctx context.Context, output *llms.Output, calls []llms.ToolCall) ([]llms.ToolResult, error) {
	requests := make([]toolRequest, len(calls))
	occurrenceCounts := map[string]int{}
	for i, c := range calls {
		r := &requests[i]
		if r.ToolCall = c; journal.IsEnabled(ctx) {
			arguments := c.Arguments
			if v, err := jsontree.Parse([]byte(arguments)); err == nil {
				arguments = string(v.JSON())
			}
			hash := journal.Hash(c.Name, arguments)
			occurrenceCounts[hash]++
			r.journalName = fmt.Sprint(hash, " ", occurrenceCounts[hash])
		}
		var err error
		if r.parsedCall, err = s.parseCall(output, c); err != nil {
			r.rejectionMessage = err.Error()
		} else if s.approve != nil {
			if err := s.requestApproval(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	pool := newWorkerPool(ctx, defaultConcurrency, runToolRequest)
	pool.submitJobs(requests...)
	return pool.waitForOutputs()
}

// parseCall parses the arguments of c, and fails if c names a function that output declares or an unknown
// tool. The error messages are sent to the model, and are therefore part of cache and journal keys.
func (s *toolSet) parseCall(output *llms.Output, c llms.ToolCall) (tool.Call, error) {
	if t := s.findTool(c.Name); t != nil {
		call, err := t.ParseArguments(c.Arguments)
		if err != nil {
			err = fmt.Errorf("the tool did not run, because of its arguments: %w", err)
		}
		return call, err
	}
	if isOutputFunction(output, c.Name) {
		return tool.Call{}, errors.New("too early: read the results of the other calls, then answer")
	}
	names := make([]string, len(s.tools))
	for i, t := range s.tools {
		names[i] = t.Definition().Name
	}
	return tool.Call{}, fmt.Errorf("there is no such tool; there are: %s", strings.Join(names, ", "))
}

// requestApproval calls the Approve hook for r, unless the journal has a decision for r.
func (s *toolSet) requestApproval(ctx context.Context, r *toolRequest) error {
	decision, _, err := journal.Do(journal.WithScope(ctx, r.journalName), r.buildJournalCall("approve"), func() (decision toolOutput, _ error) {
		if err := s.approve(ctx, r.parsedCall); err != nil {
			decision = toolOutput{"the call was declined: " + err.Error(), true}
		}
		return decision, ctx.Err()
	})
	r.rejectionMessage = decision.Content
	return err
}

func (r *toolRequest) buildJournalCall(operation string) journal.Call {
	return journal.Call{Identity: operation, DiffText: operation + " " + r.Name + " " + r.Arguments + "\n"}
}

func runToolRequest(ctx context.Context, _ int, r toolRequest) (llms.ToolResult, error) {
	if r.rejectionMessage != "" {
		return llms.ToolResult{CallID: r.ID, Name: r.Name, Content: r.rejectionMessage, IsError: true}, nil
	}
	ctx = journal.WithScope(ctx, r.journalName)
	output, _, err := journal.Do(ctx, r.buildJournalCall("run"), func() (toolOutput, error) { return r.executeTool(ctx) })
	return llms.ToolResult{CallID: r.ID, Name: r.Name, Content: output.Content, IsError: output.IsError}, err
}

// executeTool runs the tool. err is non-nil only for an error that fails the step; any
// other error is returned in output.
func (r *toolRequest) executeTool(ctx context.Context) (output toolOutput, err error) {
	step := Step[tool.Call, string]{name: r.Name, kind: trace.KindTool, run: func(ctx context.Context, call tool.Call, _ stream.Sink[string]) (_ string, err error) {
		if span := trace.SpanFromContext(ctx); span != nil {
			span.Repairs, span.Content = call.Repairs, func() (string, string) { return r.Arguments, output.Content }
		}
		if output.Content, err = call.Run(ctx); err != nil {
			output = toolOutput{err.Error(), true}
		}
		output.Content = strings.ToValidUTF8(output.Content, "\uFFFD") // matches the journal's JSON encoding, so that a resumed run sends the same text
		return "", err
	}}
	_, err = step.invoke(ctx, r.parsedCall, nil)
	if errors.As(err, new(*PanicError)) || ctx.Err() != nil || errorpolicy.AbortsToolLoop(err) {
		return output, err
	}
	return output, nil
}
