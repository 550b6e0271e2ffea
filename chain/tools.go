package chain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/tool"
)

// WithTools lets the model call tools until it produces the output. The calls of one
// response run concurrently. Invalid arguments and a tool's error are sent back to
// the model; a panic, a canceled context or an exceeded budget fails the step.
// Neither a retry of the model call nor a retry after a parse error runs a tool twice.
func WithTools(tools ...tool.Tool) Option {
	return func(c *config) {
		for _, t := range tools {
			if name := t.Definition().Name; name == "" || c.toolSet.findTool(name) != nil {
				panic(fmt.Sprintf("chain.WithTools: a tool has the name %q, expected a unique, non-empty name", name))
			}
			c.toolSet.tools = append(c.toolSet.tools, t)
		}
	}
}

// MaxToolRounds sets the maximum number of responses with tool calls to n, 10 by default. A
// further response with tool calls fails the step with [ErrLimit], and its calls do not run.
func MaxToolRounds(n int) Option {
	mustBeAtLeast("MaxToolRounds", 1, n)
	return func(c *config) { c.toolSet.maxRounds = n }
}

// Approve makes the step pass to approve each valid tool call, sequentially, before any
// call of that response runs. An error from approve rejects the call, and the error's text
// is sent to the model. To fail the step instead, cancel the context.
func Approve(approve func(context.Context, tool.Call) error) Option {
	return func(c *config) { c.toolSet.approve = approve }
}

type toolSet struct {
	tools     []tool.Tool
	maxRounds int
	approve   func(context.Context, tool.Call) error
}

func (s *toolSet) findTool(name string) *tool.Tool {
	for i := range s.tools {
		if s.tools[i].Definition().Name == name {
			return &s.tools[i]
		}
	}
	return nil
}

// runToolLoop appends the model's tool calls and their results to req, and returns
// the first response that calls no tool.
func (r *modelStepRun[O]) runToolLoop(ctx context.Context, req *llms.Request) (*llms.Response, error) {
	definitions := slices.Clip(req.Tools)
	for _, t := range r.toolSet.tools {
		if name := t.Definition().Name; isOutputFunction(req.Output, name) {
			return nil, wrapStepError("tools", fmt.Errorf("a tool and the output function are both named %q: rename the tool, or use Schema.Named", name))
		}
		definitions = append(definitions, t.Definition())
	}
	toolCtx := ctx
	if journal.IsEnabled(ctx) { // an identical tool call in another conversation is a different call
		toolCtx = journal.WithScope(ctx, journal.HashValue(req.Messages))
	}
	for round := 0; ; round++ {
		reqWithTools := *req
		reqWithTools.Tools = definitions
		resp, err := r.callModel(ctx, &reqWithTools)
		if err != nil {
			return nil, r.wrapCallError(err, nil)
		}
		req.ToolChoice = llms.ToolChoice{} // a required tool choice from the prompt would prevent the loop from ending
		calls := resp.ToolCalls()
		if !slices.ContainsFunc(calls, func(c llms.ToolCall) bool { return !isOutputFunction(req.Output, c.Name) }) {
			return resp, nil
		}
		if round == r.toolSet.maxRounds {
			r.outcome = journal.OutcomeToolRoundsExceeded
			return nil, wrapStepError("tools", fmt.Errorf("%w of %d rounds of tool calls: increase chain.MaxToolRounds", ErrLimit, round))
		}
		if err := emitRestart(r.sink); err != nil {
			return nil, err
		}
		toolResults, err := r.toolSet.runCalls(toolCtx, req.Output, calls)
		if err != nil {
			return nil, err
		}
		message := resp.Message
		message.Role = llms.RoleAssistant
		req.Messages = append(slices.Clip(req.Messages), message, llms.Results(toolResults...))
	}
}

// isOutputFunction reports whether the parser treats a call of name as the output.
func isOutputFunction(output *llms.Output, name string) bool {
	name = strings.TrimPrefix(name, "functions.")
	return output != nil && ((name != "" && name == output.Name) ||
		slices.ContainsFunc(output.Functions, func(f llms.Tool) bool { return textutil.FoldName(f.Name) == textutil.FoldName(name) }))
}
