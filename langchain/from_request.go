package langchain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

func newUnsupportedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", llms.ErrUnsupported, fmt.Sprintf(format, args...))
}

// buildCallOptions returns userOptions followed by the settings and tools of req. It
// returns llms.ErrUnsupported for a setting that the client would ignore.
func (traits clientTraits) buildCallOptions(req *llms.Request, userOptions []lc.CallOption) (opts []lc.CallOption, err error) {
	s := req.Settings
	switch {
	case req.Format != nil:
		return nil, newUnsupportedError("langchaingo has no JSON Schema mode")
	case s.ReasoningEffort != "":
		return nil, newUnsupportedError("most langchaingo clients ignore the reasoning effort: pass langchaingo's WithThinkingEffort to langchain.WithCallOptions")
	case s.Seed != nil && *s.Seed == 0, s.TopP != nil && *s.TopP == 0:
		return nil, newUnsupportedError("langchaingo treats a seed or top-p of 0 as unset")
	case (s.TopP != nil || s.Temperature != nil && *s.Temperature != 1) && traits.isSamplingIgnored(userOptions): // a temperature of 1 is the default
		return nil, newUnsupportedError("this langchaingo client would ignore the temperature or top-p for this model or thinking mode: use llms/openai or llms/anthropic")
	}
	opts = slices.Clone(userOptions)
	addSetting := func(name string, opt lc.CallOption) {
		if opts = append(opts, opt); slices.Contains(traits.ignoredSettings, name) {
			err = newUnsupportedError("this langchaingo client would ignore the %s", name)
		}
	}
	if s.Temperature != nil {
		addSetting(settingTemperature, lc.WithTemperature(*s.Temperature))
	}
	if s.TopP != nil {
		addSetting(settingTopP, lc.WithTopP(*s.TopP))
	}
	if s.MaxTokens != 0 {
		addSetting(settingMaxTokens, lc.WithMaxTokens(s.MaxTokens))
	}
	if len(s.Stop) > 0 {
		addSetting(settingStop, lc.WithStopWords(s.Stop))
	}
	if s.Seed != nil {
		addSetting(settingSeed, lc.WithSeed(int(*s.Seed)))
	}
	if err != nil || len(req.Tools) == 0 {
		return opts, err
	}
	tools, err := traits.convertTools(req)
	opts = append(opts, lc.WithTools(tools))
	if mode := req.ToolChoice.Mode; mode != "" && traits.sendsToolChoice && (mode != llms.ToolRequired || !traits.rejectsRequiredTool) {
		opts = append(opts, lc.WithToolChoice(string(mode)))
	}
	return opts, err
}

// convertTools converts req.Tools. If req.ToolChoice.Name is set, only the named tool
// is returned, so that the client needs no support for a named tool choice.
func (traits clientTraits) convertTools(req *llms.Request) (tools []lc.Tool, err error) {
	for _, t := range req.Tools {
		if name := req.ToolChoice.Name; name != "" && t.Name != name {
			continue
		}
		f := &lc.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Parameters, Strict: t.Strict}
		if len(t.Parameters) == 0 {
			f.Parameters = map[string]any{"type": "object", "properties": map[string]any{}}
		} else if !traits.acceptsRawSchema {
			f.Parameters = nil
			if err := json.Unmarshal(t.Parameters, &f.Parameters); err != nil {
				return nil, fmt.Errorf("tool %s: %w", t.Name, err)
			}
		}
		tools = append(tools, lc.Tool{Type: "function", Function: f})
	}
	return tools, nil
}

var langChainRoles = map[llms.Role]lc.ChatMessageType{
	llms.RoleSystem: lc.ChatMessageTypeSystem, llms.RoleUser: lc.ChatMessageTypeHuman,
	llms.RoleAssistant: lc.ChatMessageTypeAI, llms.RoleTool: lc.ChatMessageTypeTool,
}

func (p *provider) convertMessages(messages []llms.Message) (langChainMessages []lc.MessageContent, err error) {
	for i, m := range messages {
		parts, err := p.traits.convertParts(m)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		thinkingParts, err := p.loadThinking(m)
		if err != nil {
			return nil, fmt.Errorf("message %d: invalid payload: %w", i+1, err)
		}
		parts = append(thinkingParts, parts...)
		groupSize := len(parts)
		if m.Role == llms.RoleTool && !p.traits.joinsToolResults {
			groupSize = 1
		}
		for group := range slices.Chunk(parts, groupSize) {
			langChainMessages = append(langChainMessages, lc.MessageContent{Role: langChainRoles[m.Role], Parts: group})
		}
	}
	if p.traits.readsSinglePrompt {
		langChainMessages = []lc.MessageContent{lc.TextParts(lc.ChatMessageTypeHuman, (&llms.Request{Messages: messages}).String())}
	}
	return langChainMessages, nil
}

// convertParts converts m.Parts to at least one langchaingo part, and concatenates adjacent text parts.
func (traits clientTraits) convertParts(m llms.Message) (parts []lc.ContentPart, err error) {
	var text strings.Builder
	appendPart := func(part lc.ContentPart) {
		if text.Len() > 0 {
			parts = append(parts, lc.TextPart(text.String()))
			text.Reset()
		}
		parts = append(parts, part)
	}
	for _, p := range m.Parts {
		switch {
		case p.ToolCall != nil:
			appendPart(toLangChainToolCall(*p.ToolCall))
		case p.ToolResult != nil:
			result := lc.ToolCallResponse{ToolCallID: p.ToolResult.CallID, Name: p.ToolResult.Name, Content: p.ToolResult.Content}
			if p.ToolResult.IsError {
				result.Content = "Error: " + result.Content
			}
			appendPart(result)
		case p.File != nil:
			file, err := traits.convertFile(p.File)
			if err != nil {
				return nil, err
			}
			appendPart(file)
		default:
			text.WriteString(p.Text)
		}
	}
	if text.Len() > 0 || parts == nil {
		parts = append(parts, lc.TextPart(text.String()))
	}
	return parts, nil
}

func toLangChainToolCall(c llms.ToolCall) lc.ToolCall {
	return lc.ToolCall{ID: c.ID, Type: "function", FunctionCall: &lc.FunctionCall{Name: c.Name, Arguments: cmp.Or(c.Arguments, "{}")}}
}

func (traits clientTraits) convertFile(f *llms.File) (lc.ContentPart, error) {
	isImage, data := strings.HasPrefix(f.MIMEType, "image/"), lc.BinaryPart(f.MIMEType, f.Data)
	switch {
	case traits.readsSinglePrompt, !isImage && (traits.requiresImageURLs || f.URL != ""):
		return nil, newUnsupportedError("this langchaingo client cannot send this file of type %s", f.MIMEType)
	case f.URL != "" && traits.toolDialect == llms.DialectGeminiOpenAPI:
		// The client would download f.URL from this host, which can reach private network addresses.
		return nil, newUnsupportedError("this langchaingo client does not accept an image URL: set File.Data")
	case f.URL != "":
		return lc.ImageURLPart(f.URL), nil
	case traits.requiresImageURLs:
		return lc.ImageURLPart(data.String()), nil
	}
	return data, nil
}
