package llms

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/schema"
)

// A providerRequest is a Request whose Output has been converted to format
// instructions, tools or a Format.
type providerRequest struct {
	Request
	encoding        OutputEncoding
	schema          *schema.RewriteResult // nil if no schema is sent
	instructions    string
	outputTools     []Tool // the functions whose arguments are the output
	addedToolChoice bool   // the output method, and not the caller, set ToolRequired
}

// buildPlainRequest returns a copy of n.req without its Output, and records encoding in the copy.
func (n *methodNegotiator) buildPlainRequest(encoding OutputEncoding) *providerRequest {
	r := &providerRequest{Request: *n.req, encoding: encoding}
	r.Output, r.Messages = nil, insertInstructions(r.Messages, "", false)
	return r
}

// buildRequest returns a copy of n.req whose Output is converted for c.method and c.dialect.
func (n *methodNegotiator) buildRequest(c candidate) (r *providerRequest, err error) {
	output := n.req.Output
	r = &providerRequest{Request: *n.req, encoding: OutputEncoding{Method: c.method}}
	r.Output = nil
	switch {
	case c.method == MethodInstructions:
	case c.method == MethodFunction && output.ParallelCalls && n.capabilities.SingleRequiredToolCall:
		return nil, fmt.Errorf("%w: the function method: the model would stop after one call", ErrUnsupported)
	case c.method == MethodFunction && len(output.Functions) > 0:
		if r.outputTools, err = n.cache.rewriteTools(output.Functions, n.capabilities); err != nil {
			return nil, err
		}
	case c.method == MethodFunction, c.method == MethodNative:
		if r.schema, err = n.cache.rewriteSchema(output.Schema, c); err != nil {
			return nil, err
		}
		r.encoding.Dialect, r.encoding.Wrapper, r.encoding.NullForAbsent = c.dialect, r.schema.Wrapper, r.schema.NullForAbsent
		if c.method == MethodNative {
			r.Format = &Format{Name: output.Name, Description: output.Description, Schema: r.schema.JSON, Strict: r.schema.Strict}
		} else {
			r.outputTools = []Tool{{Name: output.Name, Description: output.Description, Parameters: r.schema.JSON, Strict: r.schema.Strict}}
		}
	default:
		return nil, fmt.Errorf("unknown method %q", c.method)
	}
	if c.method == MethodInstructions || n.capabilities.NeedsSchemaInPrompt {
		r.instructions = output.Instructions
		if r.encoding.Wrapper != "" {
			r.instructions += fmt.Sprintf("\nWrap that in a JSON object, as the value of its one key, %q.", r.encoding.Wrapper)
		}
	}
	r.Messages = insertInstructions(r.Messages, r.instructions, !r.HasInstructions)
	return r, r.addOutputTools()
}

// addOutputTools appends outputTools to Tools, and requires a tool call.
func (r *providerRequest) addOutputTools() error {
	if len(r.outputTools) == 0 {
		return nil
	}
	for _, t := range r.outputTools {
		if hasTool(r.Tools, t.Name) {
			return fmt.Errorf("a tool and the output function are both named %q", t.Name)
		}
	}
	if r.ToolChoice.Mode == ToolNone {
		r.Tools = nil // the required call must not select a tool that the caller disabled
	}
	r.Tools = slices.Concat(r.Tools, r.outputTools)
	if r.addedToolChoice = r.ToolChoice.Mode != ToolRequired; r.addedToolChoice {
		r.ToolChoice = ToolChoice{Mode: ToolRequired}
	}
	if len(r.Tools) == 1 {
		r.ToolChoice.Name = r.Tools[0].Name
	}
	return nil
}

// relaxToolChoice returns a copy of r with ToolAuto and an instruction in the
// prompt instead of ToolRequired.
func (r *providerRequest) relaxToolChoice() *providerRequest {
	names := make([]string, len(r.outputTools))
	for i, t := range r.outputTools {
		names[i] = fmt.Sprintf("%q", t.Name)
	}
	instruction := "Give your answer by calling the function " + strings.Join(names, " or ") + ", not as text."
	relaxedReq := *r
	relaxedReq.ToolChoice, relaxedReq.encoding.ToolChoiceRelaxed = ToolChoice{Mode: ToolAuto}, true
	relaxedReq.Messages = insertInstructions(r.Messages, instruction, true)
	relaxedReq.instructions = strings.TrimSpace(r.instructions + "\n\n" + instruction)
	return &relaxedReq
}
