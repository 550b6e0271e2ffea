package openaiwire

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
)

// A chatChunk is a complete body or one stream event, from OpenAI or a compatible server.
type chatChunk struct {
	Error   jsontext.Value `json:"error"`
	Model   string         `json:"model"`
	Usage   *sdk.Usage     `json:"usage"`
	Choices []struct {
		Error        jsontext.Value `json:"error"`
		Delta        *chatDelta     `json:"delta"`
		Message      *chatDelta     `json:"message"`
		FinishReason string         `json:"finish_reason"`
	} `json:"choices"`
}

// A chatDelta is a complete message or a streamed message delta.
type chatDelta struct {
	Content          chatContent   `json:"content"`
	Refusal          string        `json:"refusal"`
	Reasoning        any           `json:"reasoning"` // reasoning text if the value is a string; otherwise ignored
	ReasoningContent string        `json:"reasoning_content"`
	ToolCalls        []callDelta   `json:"tool_calls"`
	FunctionCall     functionDelta `json:"function_call"`
}

func (d *chatDelta) hasContent() bool {
	return d.Content != chatContent{} || d.Refusal != "" || len(d.ToolCalls) > 0 || d.FunctionCall != functionDelta{}
}

type callDelta struct {
	Index    *int          `json:"index"`
	ID       string        `json:"id"`
	Function functionDelta `json:"function"`
}

type functionDelta struct {
	Name      string       `json:"name"`
	Arguments argumentText `json:"arguments"`
}

// argumentText decodes from a string that contains JSON, or from a JSON object or array.
type argumentText string

func (a *argumentText) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind != '{' && kind != '[' {
		return json.UnmarshalDecode(decoder, (*string)(a))
	}
	value, err := decoder.ReadValue()
	*a = argumentText(value)
	return err
}

// chatContent decodes from a string or an array of parts.
type chatContent struct{ text, refusal string }

func (c *chatContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, &c.text)
	}
	var parts []struct {
		Type    string `json:"type"`
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	}
	err := json.UnmarshalDecode(decoder, &parts)
	var text, refusal strings.Builder
	for _, part := range parts {
		if refusal.WriteString(part.Refusal); !strings.Contains(part.Type, "thinking") && !strings.Contains(part.Type, "reasoning") {
			text.WriteString(part.Text)
		}
	}
	*c = chatContent{text.String(), refusal.String()}
	return err
}

func convertChatUsage(sdkUsage *sdk.Usage) llms.Usage {
	usage := llms.Usage{Input: sdkUsage.PromptTokens, Output: sdkUsage.CompletionTokens}
	if details := sdkUsage.PromptTokensDetails; details != nil {
		usage.Cached = details.CachedTokens
	}
	if details := sdkUsage.CompletionTokensDetails; details != nil {
		usage.Reasoning = details.ReasoningTokens
	}
	return usage
}
