package langchain

import (
	"encoding/json"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

// A thinkingBlock is the payload format of a thinking part. langchaingo's JSON
// encoding of a message does not round-trip thinking parts.
type thinkingBlock struct {
	Text         string `json:"text,omitzero"`
	Signature    string `json:"signature,omitzero"`
	RedactedData string `json:"redacted,omitzero"`
}

// saveThinking stores the signed thinking blocks of choices in m.Payload if m has tool
// calls, because the provider requires the blocks in the request that has the tool results.
func (p *provider) saveThinking(m *llms.Message, choices []*lc.ContentChoice) error {
	var blocks []thinkingBlock
	for _, choice := range choices {
		for _, part := range choice.Parts {
			switch part := part.(type) {
			case lc.ThinkingContent:
				blocks = append(blocks, thinkingBlock{Text: part.Thinking, Signature: part.Signature})
			case lc.RedactedThinkingContent:
				blocks = append(blocks, thinkingBlock{RedactedData: part.Data})
			}
		}
	}
	if len(blocks) == 0 || len(m.ToolCalls()) == 0 {
		return nil
	}
	data, err := json.Marshal(blocks)
	m.Payload = &llms.Payload{Provider: p.payloadOwner, Data: data}
	return err
}

// loadThinking returns the parts that saveThinking stored in m.Payload, or nil if p stored no payload.
func (p *provider) loadThinking(m llms.Message) (parts []lc.ContentPart, err error) {
	if m.Payload == nil || m.Payload.Provider != p.payloadOwner {
		return nil, nil
	}
	var blocks []thinkingBlock
	err = json.Unmarshal(m.Payload.Data, &blocks)
	for _, block := range blocks {
		if block.RedactedData != "" {
			parts = append(parts, lc.RedactedThinkingContent{Data: block.RedactedData})
		} else {
			parts = append(parts, lc.ThinkingContent{Thinking: block.Text, Signature: block.Signature})
		}
	}
	return parts, err
}
