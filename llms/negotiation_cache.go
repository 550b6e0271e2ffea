package llms

import (
	"fmt"
	"slices"
	"sync"

	"github.com/catena/catena/internal/schema"
)

// maxCachedSchemas is the maximum size of entriesBySchema, which bounds memory if each call has a new schema.
const maxCachedSchemas = 512

// A negotiationCache stores each schema's rewrites, and the requests that servers rejected.
type negotiationCache struct {
	mu                  sync.Mutex
	entriesBySchema     map[string]*schemaEntry
	rejectedToolChoices map[toolChoiceKey]bool
}

type schemaEntry struct {
	rewrites   map[candidate]rewriteResult
	rejections map[rejectionKey]bool
}

type rewriteResult struct {
	rewrittenSchema *schema.RewriteResult
	err             error
}

// A rejectionKey identifies a candidate that a server rejected for a schema.
type rejectionKey struct {
	endpoint string
	candidate
	withTools bool
}

// A toolChoiceKey identifies the endpoint and effort for which ToolRequired was
// rejected. Some models reject ToolRequired only while reasoning is enabled.
type toolChoiceKey struct {
	endpoint string
	effort   Effort
}

// getEntry returns the entry for schemaJSON, and creates the entry if it is missing. The caller holds c.mu.
func (c *negotiationCache) getEntry(schemaJSON []byte) *schemaEntry {
	entry := c.entriesBySchema[string(schemaJSON)]
	if entry == nil {
		if c.entriesBySchema == nil || len(c.entriesBySchema) >= maxCachedSchemas {
			c.entriesBySchema = map[string]*schemaEntry{}
		}
		entry = &schemaEntry{map[candidate]rewriteResult{}, map[rejectionKey]bool{}}
		c.entriesBySchema[string(schemaJSON)] = entry
	}
	return entry
}

func (c *negotiationCache) recordRejection(schemaJSON []byte, key rejectionKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.getEntry(schemaJSON).rejections[key] = true
}

func (c *negotiationCache) isRejected(schemaJSON []byte, key rejectionKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.getEntry(schemaJSON).rejections[key]
}

func (c *negotiationCache) recordToolChoiceRejection(key toolChoiceKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rejectedToolChoices == nil || len(c.rejectedToolChoices) >= maxCachedSchemas {
		c.rejectedToolChoices = map[toolChoiceKey]bool{}
	}
	c.rejectedToolChoices[key] = true
}

func (c *negotiationCache) isToolChoiceRejected(key toolChoiceKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rejectedToolChoices[key]
}

// rewriteSchema returns schemaJSON rewritten for target.dialect, or [ErrUnsupported] if
// target.dialect is empty or cannot express schemaJSON.
func (c *negotiationCache) rewriteSchema(schemaJSON []byte, target candidate) (*schema.RewriteResult, error) {
	if target.dialect == "" {
		return nil, fmt.Errorf("%w: the %s method: the model does not support it", ErrUnsupported, target.method)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	rewrites := c.getEntry(schemaJSON).rewrites
	result, ok := rewrites[target]
	if !ok {
		result.rewrittenSchema, result.err = schema.Rewrite(schemaJSON, string(target.dialect), target.method == MethodFunction)
		if schema.IsInexpressible(result.err) {
			result.err = fmt.Errorf("%w: the %s method: %w", ErrUnsupported, target.method, result.err)
		}
		rewrites[target] = result
	}
	return result.rewrittenSchema, result.err
}

// rewriteTools returns a copy of tools with non-strict Parameters in the last dialect of capabilities.Function.
func (c *negotiationCache) rewriteTools(tools []Tool, capabilities Capabilities) ([]Tool, error) {
	dialects := capabilities.Function
	if len(tools) > 0 && len(dialects) == 0 {
		return nil, fmt.Errorf("%w: the model cannot call functions", ErrUnsupported)
	}
	tools = slices.Clone(tools)
	for i, t := range tools {
		if t.Strict || len(t.Parameters) == 0 {
			continue
		}
		rewrittenSchema, err := c.rewriteSchema(t.Parameters, candidate{MethodFunction, dialects[len(dialects)-1]})
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", t.Name, err)
		}
		if rewrittenSchema.Wrapper != "" {
			return nil, fmt.Errorf("tool %s: its parameters must be a schema for an object", t.Name)
		}
		tools[i].Parameters = rewrittenSchema.JSON
	}
	return tools, nil
}
