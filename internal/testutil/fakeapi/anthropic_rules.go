package fakeapi

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// These types list the fields that the API accepts, so that decodeStrictJSON rejects
// unknown fields.
type (
	messagesRequest struct {
		Model         string
		MaxTokens     int `json:"max_tokens"`
		Stream        bool
		Temperature   *float64
		TopP          *float64 `json:"top_p"`
		StopSequences []string `json:"stop_sequences"`
		Metadata      jsonObject
		System        []contentBlock
		Messages      []struct {
			Role    string
			Content []contentBlock
		}
		Thinking struct {
			Type         string
			BudgetTokens int `json:"budget_tokens"`
		}
		Tools []struct {
			Name, Description string
			Strict            bool
			Schema            jsonObject `json:"input_schema"`
		}
		ToolChoice   struct{ Type, Name string } `json:"tool_choice"`
		OutputConfig struct {
			Effort string
			Format *struct {
				Type   string
				Schema jsonObject
			}
		} `json:"output_config"`
	}
	contentBlock struct {
		Type, Text, ID, Name, Thinking, Signature, Data, Title string
		Input, Source                                          jsonObject
		CallID                                                 string `json:"tool_use_id"`
		IsError                                                bool   `json:"is_error"`
		Content                                                []contentBlock
	}
)

func (req *messagesRequest) isGeneration55() bool { return strings.HasSuffix(req.Model, "-5-5") }

func (req *messagesRequest) requiresToolCall() bool {
	return req.ToolChoice.Type == "any" || req.ToolChoice.Type == "tool"
}

// getRequestedTool returns the tool that tool_choice or the prompt requires the
// model to call, or "".
func (req *messagesRequest) getRequestedTool() string {
	for _, t := range slices.Backward(req.Tools) {
		isRequestedByPrompt := strings.Contains(mustMarshal(req.Messages), fmt.Sprintf(`calling the function \"%s\"`, t.Name))
		if isRequestedByPrompt || req.ToolChoice.Type == "any" || req.ToolChoice.Name == t.Name {
			return t.Name
		}
	}
	return ""
}

// computeSignature returns the signature of a thinking block that follows the
// first messageCount messages.
func (req *messagesRequest) computeSignature(messageCount int) string {
	if !req.isGeneration55() {
		return "dW5ib3VuZA=="
	}
	sum := sha256.Sum256([]byte(mustMarshal([]any{req.System, req.Tools, req.Messages[:messageCount]})))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (req *messagesRequest) checkSettings() *Response {
	switch thinkingType := req.Thinking.Type; {
	case req.MaxTokens <= req.Thinking.BudgetTokens:
		return newAnthropicBadRequest("max_tokens is required, and must be greater than thinking.budget_tokens")
	case req.isGeneration55() && (req.Temperature != nil || req.TopP != nil):
		return newAnthropicBadRequest("`temperature` and `top_p` are deprecated for this model.")
	case req.isGeneration55() && (thinkingType == "enabled" || thinkingType == "disabled"):
		return newAnthropicBadRequest(`"thinking.type.%s" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort".`, thinkingType)
	case req.requiresToolCall() && req.isGeneration55():
		return newAnthropicBadRequest(`tool_choice: type "tool" and "any" are not supported for this model.`)
	case req.requiresToolCall() && thinkingType == "enabled":
		return newAnthropicBadRequest("Thinking may not be enabled when tool_choice forces tool use.")
	}
	if f := req.OutputConfig.Format; f != nil {
		if err := checkAnthropicSchema(f.Schema); err != nil || f.Type != "json_schema" {
			return newAnthropicBadRequest("output_config.format.schema: %v", err)
		}
	}
	return nil
}

var anthropicNamePattern = regexp.MustCompile(`^[\w-]{1,128}$`)

func (req *messagesRequest) checkTools() *Response {
	if req.ToolChoice.Type != "" && len(req.Tools) == 0 {
		return newAnthropicBadRequest("tool_choice may only be given with tools")
	}
	for i, t := range req.Tools {
		if !anthropicNamePattern.MatchString(t.Name) || t.Schema["type"] != "object" {
			return newAnthropicBadRequest("tools.%d.custom: a tool needs a valid name, and an input_schema of type object", i)
		}
		if err := checkAnthropicSchema(t.Schema); t.Strict && err != nil {
			return newAnthropicBadRequest("tools.%d.custom: %v", i, err)
		}
	}
	return nil
}

var anthropicKeywords = strings.Fields("type description enum const anyOf $ref $defs default pattern format minItems items properties required additionalProperties")

func checkAnthropicSchema(s jsonObject) error {
	_, hasTypeList := s["type"].([]any)
	switch minItems, _ := s["minItems"].(float64); {
	case strings.Contains(fmt.Sprint(s["type"]), "object") && s["additionalProperties"] != false:
		return errors.New("for 'object' type, 'additionalProperties' must be explicitly set to false")
	case s["anyOf"] != nil && s["type"] != nil, s["enum"] != nil && hasTypeList, s["$ref"] == "#", minItems > 1:
		return fmt.Errorf("not supported: %s", mustMarshal(s))
	}
	subschemas, _ := s["anyOf"].([]any)
	for key, value := range s {
		if !slices.Contains(anthropicKeywords, key) {
			return fmt.Errorf("the keyword %s is not supported", key)
		}
		if schemasByName, _ := value.(jsonObject); key == "properties" || key == "$defs" {
			for _, subschema := range schemasByName {
				subschemas = append(subschemas, subschema)
			}
		}
	}
	for _, subschema := range append(subschemas, s["items"]) {
		if subschema, ok := subschema.(jsonObject); ok {
			if err := checkAnthropicSchema(subschema); err != nil {
				return err
			}
		}
	}
	return nil
}

func (req *messagesRequest) checkMessages() *Response {
	var callIDs []string
	usedIDs := map[string]bool{}
	for i, m := range req.Messages {
		var resultIDs, nextCallIDs []string
		for j, b := range m.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "", b.Type == "tool_result" && len(b.Content) > 0 && b.Content[0].Text == "":
				return newAnthropicBadRequest("messages.%d: text content blocks must contain non-whitespace text", i)
			case b.Type == "thinking" && b.Signature != req.computeSignature(i) && req.isGeneration55():
				return newAnthropicBadRequest("messages.%d.content.%d: Invalid `signature`. The block is bound to a different conversation.", i, j)
			case b.Type == "tool_use" && (!anthropicNamePattern.MatchString(b.ID) || usedIDs[b.ID] || b.Input == nil):
				return newAnthropicBadRequest("messages.%d.content.%d: tool_use needs a valid and unique id, and an input", i, j)
			case b.Type == "tool_use" && len(req.Tools) == 0:
				return newAnthropicBadRequest("Requests which include `tool_use` or `tool_result` blocks must define `tools`.")
			case b.Type == "tool_use":
				usedIDs[b.ID], nextCallIDs = true, append(nextCallIDs, b.ID)
			case b.Type == "tool_result" && j == len(resultIDs):
				resultIDs = append(resultIDs, b.CallID)
			}
		}
		if len(m.Content) == 0 || (m.Role != "user" && m.Role != "assistant") || !slices.Equal(callIDs, resultIDs) {
			return newAnthropicBadRequest("messages.%d needs a role and content, and must start with a `tool_result` for each `tool_use` before it", i)
		}
		callIDs = nextCallIDs
	}
	if n := len(req.Messages); n == 0 || (req.isGeneration55() && req.Messages[n-1].Role != "user") {
		return newAnthropicBadRequest("This model does not support assistant message prefill. The conversation must end with a user message.")
	}
	return nil
}
