package mcptool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/internal/jsontree"
)

// formatResult returns the text of result for the model: each content block, and
// then the structured content unless a block contains equal JSON.
//
// The messages in this file are sent to the model, and so are part of cache keys and
// must not change.
func formatResult(result *mcp.CallToolResult) (string, error) {
	if result.NeedsInput() {
		return "", errors.New("the tool did not finish: it needs input that this client cannot give")
	}
	var blocks []string
	for _, content := range result.Content {
		block, err := formatBlock(content)
		if err != nil {
			return "", fmt.Errorf("the tool ran, but its result cannot be read: %w", err)
		}
		blocks = append(blocks, block)
	}
	if result.StructuredContent != nil {
		structuredJSON, err := gotype.MarshalJSON(result.StructuredContent)
		if err != nil {
			return "", fmt.Errorf("the tool ran, but its result cannot be read: %w", err)
		}
		if !slices.ContainsFunc(blocks, newJSONMatcher(structuredJSON)) {
			blocks = append(blocks, string(structuredJSON))
		}
	}
	text := strings.Join(blocks, "\n")
	if result.IsError {
		return "", errors.New(cmp.Or(text, "the tool failed, and did not say why"))
	}
	return cmp.Or(text, "(no content)"), nil
}

func newJSONMatcher(text []byte) func(string) bool {
	expected, expectedErr := jsontree.Parse(text)
	return func(block string) bool {
		actual, err := jsontree.Parse([]byte(block))
		return err == nil && expectedErr == nil && jsontree.Equal(&expected, &actual)
	}
}

// formatBlock returns text content verbatim, and any other content as JSON.
func formatBlock(content mcp.Content) (string, error) {
	var block any = content
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text, nil
	case *mcp.ImageContent:
		block = newBinaryPlaceholder("image", c.MIMEType, "", c.Data)
	case *mcp.AudioContent:
		block = newBinaryPlaceholder("audio", c.MIMEType, "", c.Data)
	case *mcp.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			block = newBinaryPlaceholder("resource", r.MIMEType, r.URI, r.Blob)
		}
	}
	text, err := gotype.MarshalJSON(block)
	return string(text), err
}

// newBinaryPlaceholder returns kind, mimeType, uri and len(data) to replace data, since a tool result is text-only.
func newBinaryPlaceholder(kind, mimeType, uri string, data []byte) any {
	return struct {
		Type     string `json:"type"`
		MIMEType string `json:"mimeType,omitzero"`
		URI      string `json:"uri,omitzero"`
		Note     string `json:"note"`
	}{kind, mimeType, uri, fmt.Sprintf("%d bytes that cannot be shown to you", len(data))}
}

// A callError reports a tool call that returned no result. The message is sent to the model,
// so Error omits a transport error's text, which may contain a URL with an API key.
type callError struct{ err error }

func (e callError) Error() string {
	if rpcErr, ok := errors.AsType[*jsonrpc.Error](e.err); ok {
		return "the call failed: " + rpcErr.Message
	}
	return "the call failed: the server did not answer, and the tool may or may not have run"
}

func (e callError) Unwrap() error { return e.err }
