// Package mcptool exposes the tools of an MCP server to a model:
//
//	session, err := mcp.NewClient(…).Connect(ctx, transport, nil)
//	tools, err := mcptool.Tools(ctx, session)
//	assistant := chain.New(prompt, model, parser, chain.WithTools(tools...))
//
// The server's tool descriptions and results become part of the prompt, so connect
// only to trusted servers.
package mcptool

import (
	"cmp"
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/catena/catena/tool"
)

// An Option configures [Tools].
type Option func(*config)

type config struct {
	prefix   string
	filter   func(*mcp.Tool) bool
	onResult func(context.Context, string, *mcp.CallToolResult, error)
}

// Prefix prepends prefix to each tool name that is sent to the model, to avoid
// collisions between servers.
func Prefix(prefix string) Option { return func(c *config) { c.prefix = prefix } }

// Filter exposes only the tools for which filter returns true.
func Filter(filter func(*mcp.Tool) bool) Option { return func(c *config) { c.filter = filter } }

// OnResult sets f as a callback that receives the server's tool name and the result or
// error of each call. Use f to access images, audio and other binary content, for which
// the model receives only a placeholder. f may be called concurrently.
func OnResult(f func(ctx context.Context, name string, result *mcp.CallToolResult, err error)) Option {
	return func(c *config) { c.onResult = f }
}

// Tools returns the tools that the server of session currently lists, from all pages, as configured by opts. The tools
// are valid while session is open.
//
// A name that providers reject, such as "files.read", is sanitized for the model, to
// "files_read". Arguments are a map[string]any with json.Number for numbers. They are
// never repaired, because a repair may remove a key that the server uses: either the
// server receives the model's arguments, or the model receives a validation error.
func Tools(ctx context.Context, session *mcp.ClientSession, opts ...Option) ([]tool.Tool, error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	serverTools, err := c.listTools(ctx, session)
	if err != nil {
		return nil, fmt.Errorf("mcptool: listing the tools: %w", err)
	}
	names, err := buildPortableNames(c.prefix, serverTools)
	if err != nil {
		return nil, fmt.Errorf("mcptool: %w", err)
	}
	tools := make([]tool.Tool, len(serverTools))
	for i, t := range serverTools {
		schema, err := buildParameterSchema(t.InputSchema)
		if err != nil {
			return nil, fmt.Errorf("mcptool: the schema of %.100q, which mcptool.Filter can exclude: %w", t.Name, err)
		}
		name := t.Name
		tools[i] = tool.FromSchema(schema.Named(names[i], cmp.Or(t.Description, t.Title)), func(ctx context.Context, args map[string]any) (string, error) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
			if c.onResult != nil {
				c.onResult(ctx, name, result, err)
			}
			if err != nil {
				return "", callError{err}
			}
			return formatResult(result)
		})
	}
	return tools, nil
}

// maxPageCount limits pagination, for a server that never returns an empty NextCursor.
const maxPageCount = 1000

func (c *config) listTools(ctx context.Context, session *mcp.ClientSession) ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	cursor := ""
	for range maxPageCount {
		page, err := session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			if t != nil && (c.filter == nil || c.filter(t)) {
				tools = append(tools, t)
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the list exceeds %d pages", maxPageCount)
}
