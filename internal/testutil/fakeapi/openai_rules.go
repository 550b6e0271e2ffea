package fakeapi

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
)

type chatRequest struct {
	Model    string
	Messages []struct {
		Role       string
		Content    any
		Reasoning  string `json:"reasoning_content"`
		ToolCallID string `json:"tool_call_id"`
		ToolCalls  []struct {
			ID, Type string
			Function struct {
				Name      string
				Arguments *string
			}
		} `json:"tool_calls"`
	}
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        jsonObject
			Strict            bool
		}
	}
	ToolChoice any `json:"tool_choice"`
	Format     *struct {
		Type   string
		Schema struct {
			Name, Description string
			Schema            jsonObject
			Strict            bool
		} `json:"json_schema"`
	} `json:"response_format"`

	Temperature         *float64
	TopP                *float64 `json:"top_p"`
	Seed                *int64
	Stop                []string
	MaxTokens           *int   `json:"max_tokens"`
	MaxCompletionTokens *int   `json:"max_completion_tokens"`
	Effort              string `json:"reasoning_effort"`
	Stream              bool
	StreamOptions       map[string]bool `json:"stream_options"`
}

var (
	openAINamePattern        = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	openAIModelPattern       = regexp.MustCompile(`^(gpt-\d|o[134](-mini)?$)`)
	reasoningModelPattern    = regexp.MustCompile(`^(gpt-[56]|o[134](-mini)?$)`)
	defaultReasoningPattern  = regexp.MustCompile(`^gpt-(5\.6|6)`)
	requiredReasoningPattern = regexp.MustCompile(`^gpt-6(-astra|\.1-sol|\.2-astra|\.2-sol)`)
)

func (req *chatRequest) checkMessages() *Response {
	if req.Model == "" || len(req.Messages) == 0 {
		return newOpenAIBadRequest("", "A model and at least one message are required.")
	}
	var pendingCallIDs []string // IDs of tool calls without a tool message
	for i, m := range req.Messages {
		param := fmt.Sprintf("messages[%d]", i)
		switch callIndex := slices.Index(pendingCallIDs, m.ToolCallID); {
		case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role):
			return newOpenAIBadRequest(param, "Invalid role %q.", m.Role)
		case m.Content == nil && m.ToolCalls == nil:
			return newOpenAIBadRequest(param, "The content is missing.")
		case m.Reasoning != "" && openAIModelPattern.MatchString(req.Model):
			return newOpenAIBadRequest(param, "Unknown parameter reasoning_content.")
		case m.Role == "tool" && callIndex >= 0:
			pendingCallIDs = slices.Delete(pendingCallIDs, callIndex, callIndex+1)
		case m.Role == "tool" || len(pendingCallIDs) > 0:
			return newOpenAIBadRequest(param, "Each call needs one result, straight after it.")
		}
		for _, c := range m.ToolCalls {
			if c.ID == "" || c.Type != "function" || c.Function.Arguments == nil {
				return newOpenAIBadRequest(param, "A call needs an id, a type and arguments.")
			}
			pendingCallIDs = append(pendingCallIDs, c.ID)
		}
	}
	if len(pendingCallIDs) > 0 {
		return newOpenAIBadRequest("messages", "The calls %q have no results.", pendingCallIDs)
	}
	return nil
}

func (req *chatRequest) getNamedTool() string {
	choice, _ := req.ToolChoice.(jsonObject)
	function, _ := choice["function"].(jsonObject)
	name, _ := function["name"].(string)
	return name
}

func (req *chatRequest) getRequiredTool() string {
	if mode, _ := req.ToolChoice.(string); mode == "required" {
		return req.Tools[0].Function.Name
	}
	return req.getNamedTool()
}

func (req *chatRequest) checkTools() *Response {
	if req.ToolChoice != nil && len(req.Tools) == 0 {
		return newOpenAIBadRequest("tool_choice", "'tool_choice' is only allowed when 'tools' are specified.")
	}
	hasNamedTool := req.getNamedTool() == ""
	for i, t := range req.Tools {
		f, param := t.Function, fmt.Sprintf("tools[%d].function", i)
		if t.Type != "function" || !openAINamePattern.MatchString(f.Name) {
			return newOpenAIBadRequest(param+".name", "The name must match %v.", openAINamePattern)
		}
		if err := checkRootSchema(f.Parameters, f.Strict); err != nil {
			return newOpenAIError(http.StatusBadRequest, param+".parameters", "invalid_function_parameters", "Invalid schema for function '%s': %v.", f.Name, err)
		}
		hasNamedTool = hasNamedTool || f.Name == req.getNamedTool()
	}
	if !hasNamedTool {
		return newOpenAIBadRequest("tool_choice", "There is no function named %q.", req.getNamedTool())
	}
	if len(req.Tools) > 0 && defaultReasoningPattern.MatchString(req.Model) && req.Effort != "none" {
		return newOpenAIBadRequest("reasoning_effort", "Function tools with reasoning_effort are not supported for %s in /v1/chat/completions.", req.Model)
	}
	return nil
}

func (req *chatRequest) checkFormat() *Response {
	f := req.Format
	if f == nil {
		return nil
	}
	if f.Type != "json_schema" || !openAINamePattern.MatchString(f.Schema.Name) {
		return newOpenAIBadRequest("response_format.json_schema.name", "The name must match %v.", openAINamePattern)
	}
	if err := checkRootSchema(f.Schema.Schema, f.Schema.Strict); err != nil {
		return newOpenAIBadRequest("response_format", "Invalid schema for response_format '%s': %v.", f.Schema.Name, err)
	}
	return nil
}

func (req *chatRequest) checkSettings() *Response {
	newUnsupportedError := func(param, code string) *Response {
		return newOpenAIError(http.StatusBadRequest, param, code, "'%s' is not supported with this model.", param)
	}
	isNonDefault := func(setting *float64) bool { return setting != nil && *setting != 1 && req.Effort != "none" }
	switch {
	case req.StreamOptions != nil && !req.Stream:
		return newOpenAIBadRequest("stream_options", "'stream_options' is only allowed when 'stream' is enabled.")
	case !reasoningModelPattern.MatchString(req.Model) && req.Effort != "":
		return newUnsupportedError("reasoning_effort", "unsupported_parameter")
	case !reasoningModelPattern.MatchString(req.Model):
	case req.Effort == "none" && requiredReasoningPattern.MatchString(req.Model):
		return newUnsupportedError("reasoning_effort", "unsupported_value")
	case req.MaxTokens != nil:
		return newUnsupportedError("max_tokens", "unsupported_parameter")
	case req.Stop != nil:
		return newUnsupportedError("stop", "unsupported_parameter")
	case isNonDefault(req.Temperature):
		return newUnsupportedError("temperature", "unsupported_value")
	case isNonDefault(req.TopP):
		return newUnsupportedError("top_p", "unsupported_parameter")
	}
	return nil
}

func checkRootSchema(schema jsonObject, strict bool) error {
	if schema["type"] != "object" || schema["anyOf"] != nil {
		return errors.New("the root must be of type object")
	}
	if !strict {
		return nil
	}
	return checkStrictSchema(schema, 0)
}

var (
	strictKeywords = []string{
		"type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "properties", "required", "additionalProperties",
		"items", "minItems", "maxItems", "pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	}
	strictFormats = []any{nil, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)

func checkStrictSchema(value any, depth int) error {
	schema, _ := value.(jsonObject)
	for keyword := range schema {
		if !slices.Contains(strictKeywords, keyword) {
			return fmt.Errorf("'%s' is not permitted", keyword)
		}
	}
	types, _ := schema["type"].([]any)
	isObject := schema["type"] == "object" || slices.Contains(types, "object")
	properties, _ := schema["properties"].(jsonObject)
	requiredKeys, _ := schema["required"].([]any)
	switch {
	case depth > 10:
		return errors.New("more than 10 levels of nesting")
	case schema["type"] == nil && schema["anyOf"] == nil && schema["$ref"] == nil:
		return errors.New("schema must have a 'type' key")
	case schema["$ref"] != nil && len(schema) > 1:
		return errors.New("$ref cannot have other keywords")
	case !slices.Contains(strictFormats, schema["format"]):
		return fmt.Errorf("'%v' is not a valid format", schema["format"])
	case isObject && schema["additionalProperties"] != false:
		return errors.New("'additionalProperties' is required to be supplied and to be false")
	case schema["type"] == "array" && schema["items"] == nil:
		return errors.New("array schema missing items")
	}
	var errs []error
	for name, property := range properties {
		if !slices.Contains(requiredKeys, any(name)) {
			return fmt.Errorf("'required' must include every key in properties: missing '%s'", name)
		}
		errs = append(errs, checkStrictSchema(property, depth+1))
	}
	if items := schema["items"]; items != nil {
		errs = append(errs, checkStrictSchema(items, depth+1))
	}
	branches, _ := schema["anyOf"].([]any)
	defs, _ := schema["$defs"].(jsonObject)
	for _, subschema := range slices.AppendSeq(branches, maps.Values(defs)) {
		errs = append(errs, checkStrictSchema(subschema, depth))
	}
	return errors.Join(errs...)
}
