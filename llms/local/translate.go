package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
)

// translateRequest returns a copy of req with only the features that llama-server supports according
// to props, and with the control tokens in tokens neutralized. An unsupported feature is an error,
// because the server would silently ignore the feature. If req requires a tool call, translatedReq
// requests JSON instead, and toolCall converts the response to a tool call.
func translateRequest(req *llms.Request, props llamacpp.Props, tokens *controlTokens) (translatedReq *llms.Request, toolCall *requiredCall, err error) {
	if err := checkFiles(req.Messages, props); err != nil {
		return nil, nil, err
	}
	if req.Settings.ReasoningEffort != "" {
		return nil, nil, fmt.Errorf("%w: a local model has no reasoning effort: to disable reasoning, use local.WithArgs(\"--reasoning-budget\", \"0\")",
			llms.ErrUnsupported)
	}
	translatedReq = &llms.Request{Messages: req.Messages, Settings: req.Settings}
	translatedReq.Settings.MaxTokens = cmp.Or(req.Settings.MaxTokens, defaultMaxTokens)
	if !props.Template.ToolCalls {
		translatedReq.Messages = convertToolPartsToText(req.Messages)
	}
	instructions := ""
	switch hasTools := len(req.Tools) > 0 && req.ToolChoice.Mode != llms.ToolNone; {
	case hasTools && req.Format != nil:
		return nil, nil, &llms.APIError{Kind: llms.ErrUnsupported, Rejected: llms.MethodNative,
			Message: "a response format cannot be combined with tools: use outputparser.FunctionCall or Auto"}
	case req.Format != nil:
		format := *req.Format
		if format.Schema, err = removeRootRefs(format.Schema); err != nil {
			return nil, nil, fmt.Errorf("Format.Schema: %w", err)
		}
		translatedReq.Format, instructions = &format, buildFormatInstructions(req, req.Format.Schema)
	case req.ToolChoice.Mode == llms.ToolRequired:
		toolCall = newRequiredCall(req)
		if translatedReq.Format, err = toolCall.buildFormat(); err != nil {
			return nil, nil, err
		}
		instructions = toolCall.buildInstructions(req)
	case hasTools && !props.Template.Tools:
		return nil, nil, fmt.Errorf("%w: this model's chat template has no tools, so it cannot choose whether to call one: require a call with llms.ToolRequired or llms.ToolNamed, or use a model such as %s",
			llms.ErrUnsupported, Default)
	case hasTools:
		if translatedReq.Tools, err = sanitizeTools(req.Tools, tokens); err != nil {
			return nil, nil, err
		}
	}
	translatedReq.Messages = sanitizeMessages(appendInstructions(translatedReq.Messages, instructions), tokens)
	return translatedReq, toolCall, nil
}

func checkFiles(messages []llms.Message, props llamacpp.Props) error {
	for _, m := range messages {
		for _, p := range m.Parts {
			switch {
			case p.File == nil:
			case !strings.HasPrefix(p.File.MIMEType, "image/"):
				return fmt.Errorf("%w: a local model does not accept %s files: send the text instead", llms.ErrUnsupported, p.File.MIMEType)
			case p.File.URL != "" && !strings.HasPrefix(p.File.URL, "data:"):
				// llama-server would fetch the URL with access to this machine's private network.
				return fmt.Errorf("%w: a local model does not accept image URLs: set File.Data instead", llms.ErrUnsupported)
			case !props.Modalities.Vision:
				return fmt.Errorf("%w: this model does not accept images: use a vision model, and for a GGUF file set its encoder with local.WithArgs(\"--mmproj\", path)",
					llms.ErrUnsupported)
			}
		}
	}
	return nil
}

// convertToolPartsToText returns messages with tool calls and results rewritten as text, for
// a chat template without tool call support. Many such templates also require alternating
// roles, so tool results are merged with the next user message.
func convertToolPartsToText(messages []llms.Message) []llms.Message {
	var out []llms.Message
	followsToolResults := false
	for _, m := range messages {
		turn := llms.Message{Role: m.Role}
		if m.Role == llms.RoleTool {
			turn.Role = llms.RoleUser
		}
		if followsToolResults && turn.Role == llms.RoleUser {
			turn, out = out[len(out)-1], out[:len(out)-1]
			turn.Parts = append(turn.Parts, llms.Part{Text: "\n"})
		}
		for i, p := range m.Parts {
			if line := formatToolPart(p); line != "" {
				if p = (llms.Part{Text: line}); i > 0 {
					p.Text = "\n" + line
				}
			}
			turn.Parts = append(turn.Parts, p)
		}
		out, followsToolResults = append(out, turn), m.Role == llms.RoleTool
	}
	return out
}

// formatToolPart returns p as text if p is a tool call or result, and "" otherwise. The text
// is sent to the model, so the format strings must not change.
func formatToolPart(p llms.Part) string {
	switch {
	case p.ToolCall != nil:
		return fmt.Sprintf(`{"name": %s, "arguments": %s}`, jsontree.Quote(p.ToolCall.Name), cmp.Or(p.ToolCall.Arguments, "{}"))
	case p.ToolResult == nil:
		return ""
	case p.ToolResult.IsError:
		return fmt.Sprintf("The function %s failed: %s", p.ToolResult.Name, p.ToolResult.Content)
	}
	return fmt.Sprintf("The function %s returned: %s", p.ToolResult.Name, p.ToolResult.Content)
}

// appendInstructions returns messages with instructions appended to the last user
// message.
func appendInstructions(messages []llms.Message, instructions string) []llms.Message {
	if instructions == "" {
		return messages
	}
	messages = slices.Clone(messages)
	for i, m := range slices.Backward(messages) {
		if m.Role == llms.RoleUser {
			messages[i].Parts = append(slices.Clip(m.Parts), llms.Part{Text: "\n\n" + instructions})
			return messages
		}
	}
	return append(messages, llms.User(instructions))
}

// sanitizeMessages returns a copy of messages in which every control token in tokens is neutralized.
func sanitizeMessages(messages []llms.Message, tokens *controlTokens) []llms.Message {
	out := make([]llms.Message, len(messages))
	for i, m := range messages {
		out[i] = llms.Message{Role: m.Role, Parts: mergeTextParts(m.Parts)}
		for j := range out[i].Parts {
			p := &out[i].Parts[j]
			p.Text = tokens.neutralizeText(p.Text)
			if c := p.ToolCall; c != nil {
				p.ToolCall = &llms.ToolCall{
					ID: tokens.neutralizeText(c.ID), Name: tokens.neutralizeText(c.Name), Arguments: tokens.neutralizeJSON(ensureValidJSON(c.Arguments)),
				}
			}
			if r := p.ToolResult; r != nil {
				p.ToolResult = &llms.ToolResult{
					CallID: tokens.neutralizeText(r.CallID), Name: tokens.neutralizeText(r.Name), Content: tokens.neutralizeJSON(r.Content), IsError: r.IsError,
				}
			}
		}
	}
	return out
}

// mergeTextParts returns a copy of parts in which text parts with no file part in between are
// concatenated, as in the rendered prompt. Otherwise a control token split across two parts
// would not be neutralized.
func mergeTextParts(parts []llms.Part) []llms.Part {
	var out []llms.Part
	textIndex := -1 // index in out of the part to which text is appended, or -1
	for _, p := range parts {
		switch {
		case p == llms.Part{}:
			continue
		case p.Text != "" && textIndex >= 0:
			out[textIndex].Text += p.Text
			continue
		case p.Text != "":
			textIndex = len(out)
		case p.File != nil:
			textIndex = -1
		}
		out = append(out, p)
	}
	return out
}

// ensureValidJSON wraps arguments in a JSON object if arguments is not valid JSON.
// llama-server rejects a request whose history has invalid arguments, so the tool result that
// reports the malformed call could not otherwise be sent.
func ensureValidJSON(arguments string) string {
	if arguments == "" || json.Valid([]byte(arguments)) {
		return arguments
	}
	return `{"invalid_json":` + jsontree.Quote(arguments) + `}`
}

func sanitizeTools(tools []llms.Tool, tokens *controlTokens) ([]llms.Tool, error) {
	out := make([]llms.Tool, len(tools))
	for i, t := range tools {
		parameters, err := removeRootRefs(getParameters(t))
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", t.Name, err)
		}
		out[i] = llms.Tool{
			Name:        tokens.neutralizeText(t.Name),
			Description: tokens.neutralizeText(t.Description),
			Parameters:  json.RawMessage(tokens.neutralizeJSON(string(parameters))),
		}
	}
	return out, nil
}
