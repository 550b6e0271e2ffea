package langchain

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"mime"
	"net/url"
	"path"
	"strings"
	"sync"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

var catenaRoles = map[lc.ChatMessageType]llms.Role{
	lc.ChatMessageTypeSystem: llms.RoleSystem, lc.ChatMessageTypeHuman: llms.RoleUser, lc.ChatMessageTypeGeneric: llms.RoleUser,
	lc.ChatMessageTypeAI: llms.RoleAssistant, lc.ChatMessageTypeTool: llms.RoleTool, lc.ChatMessageTypeFunction: llms.RoleTool,
}

func fromLangChainMessages(messages []lc.MessageContent) (catenaMessages []llms.Message, err error) {
	namesByCallID := map[string]string{} // langchaingo agents omit the function name from tool results
	for i, message := range messages {
		m := llms.Message{Role: cmp.Or(catenaRoles[message.Role], llms.Role(message.Role))}
		for _, part := range message.Parts {
			p, err := fromLangChainPart(part)
			if err != nil {
				return nil, fmt.Errorf("message %d: %w", i+1, err)
			}
			if c := p.ToolCall; c != nil {
				namesByCallID[c.ID] = c.Name
			} else if r := p.ToolResult; r != nil {
				r.Name = cmp.Or(r.Name, namesByCallID[r.CallID])
			}
			m.Parts = append(m.Parts, p)
		}
		if lastIndex := len(catenaMessages) - 1; lastIndex >= 0 && m.Role == llms.RoleTool && catenaMessages[lastIndex].Role == llms.RoleTool {
			catenaMessages[lastIndex].Parts = append(catenaMessages[lastIndex].Parts, m.Parts...)
		} else {
			catenaMessages = append(catenaMessages, m)
		}
	}
	return catenaMessages, nil
}

func fromLangChainPart(part lc.ContentPart) (llms.Part, error) {
	switch p := part.(type) {
	case lc.TextContent:
		return llms.Part{Text: p.Text}, nil
	case lc.CachedContent: // a caching hint, which does not affect the response
		return fromLangChainPart(p.ContentPart)
	case lc.BinaryContent:
		return llms.Part{File: &llms.File{MIMEType: p.MIMEType, Data: p.Data}}, nil
	case lc.ImageURLContent:
		file, err := parseImageURL(p.URL)
		return llms.Part{File: file}, err
	case lc.ToolCall:
		return llms.Part{ToolCall: fromLangChainToolCall(p)}, nil
	case lc.ToolCallResponse:
		return llms.Part{ToolResult: &llms.ToolResult{CallID: p.ToolCallID, Name: p.Name, Content: p.Content}}, nil
	case lc.ThinkingContent, lc.RedactedThinkingContent:
		return llms.Part{}, newUnsupportedError("a %T part is valid only for the langchaingo client that returned it: remove it from the history", part)
	}
	return llms.Part{}, newUnsupportedError("message part of type %T", part)
}

// parseImageURL converts imageURL, a data URL or a remote URL, to a file. The MIME type
// of a remote image is derived from the file extension, and defaults to image/jpeg.
func parseImageURL(imageURL string) (*llms.File, error) {
	if mimeType, base64Data, ok := strings.Cut(imageURL, ";base64,"); ok && strings.HasPrefix(mimeType, "data:") {
		data, err := base64.StdEncoding.DecodeString(base64Data)
		if err != nil {
			return nil, fmt.Errorf("invalid image data URL: %w", err)
		}
		return &llms.File{MIMEType: strings.TrimPrefix(mimeType, "data:"), Data: data}, nil
	}
	u, err := url.Parse(imageURL)
	if err != nil {
		return nil, fmt.Errorf("invalid image URL: %w", err)
	}
	mimeType := mime.TypeByExtension(path.Ext(u.Path))
	if !strings.HasPrefix(mimeType, "image/") {
		mimeType = "image/jpeg"
	}
	return &llms.File{MIMEType: mimeType, URL: imageURL}, nil
}

// maxPayloadCount is the maximum entry count of a payloadCache. Each tool loop turn adds at most one entry.
const maxPayloadCount = 1024

// A payloadCache stores tool call signatures, because lc.ToolCall has no signature
// field. The first tool call of a response is assigned a random ID as the cache key,
// because provider IDs may repeat across conversations.
type payloadCache struct {
	mu             sync.Mutex
	entriesByID    map[string]payloadEntry
	insertionOrder []string
}

type payloadEntry struct {
	originalID string // the provider's ID for the first call
	callCount  int
	payload    *llms.Payload
}

// register caches m.Payload, and returns the tool calls of m, each with a non-empty ID.
func (p *payloadCache) register(m llms.Message) []llms.ToolCall {
	calls := m.ToolCalls()
	for i, c := range calls {
		hasPayload := i == 0 && m.Payload != nil
		if hasPayload || c.ID == "" {
			calls[i].ID = "call_" + rand.Text()
		}
		if hasPayload {
			p.add(calls[i].ID, payloadEntry{c.ID, len(calls), m.Payload})
		}
	}
	return calls
}

// add stores entry under id, and evicts the oldest entry if the cache is full.
func (p *payloadCache) add(id string, entry payloadEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.insertionOrder) == maxPayloadCount {
		delete(p.entriesByID, p.insertionOrder[0])
		p.insertionOrder = p.insertionOrder[1:]
	}
	p.entriesByID[id], p.insertionOrder = entry, append(p.insertionOrder, id)
}

// restore sets the cached payload and the original call ID on each element of messages
// whose tool call count equals the cached callCount.
func (p *payloadCache) restore(messages []llms.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	originalIDs := map[string]string{}
	for i, m := range messages {
		if calls := m.ToolCalls(); len(calls) > 0 {
			if entry := p.entriesByID[calls[0].ID]; entry.callCount == len(calls) {
				messages[i].Payload, originalIDs[calls[0].ID] = entry.payload, cmp.Or(entry.originalID, calls[0].ID)
			}
		}
		for _, part := range m.Parts {
			if c := part.ToolCall; c != nil {
				c.ID = cmp.Or(originalIDs[c.ID], c.ID)
			} else if r := part.ToolResult; r != nil {
				r.CallID = cmp.Or(originalIDs[r.CallID], r.CallID)
			}
		}
	}
}
