package fakeapi

import (
	"cmp"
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
	generateRequest struct {
		beforeGemini3 bool

		Model             string
		SafetySettings    []jsonObject
		Contents          []geminiContent
		SystemInstruction *geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description    string
				Parameters           *openAPISchema
				ParametersJSONSchema jsonObject
			}
		}
		ToolConfig struct {
			FunctionCallingConfig struct {
				Mode                 any
				AllowedFunctionNames []string
			}
		}
		GenerationConfig struct {
			CandidateCount, MaxOutputTokens, Seed int32
			Temperature, TopP                     float64
			StopSequences                         []string
			ResponseMIMEType                      string
			ResponseSchema                        *openAPISchema
			ResponseJSONSchema                    jsonObject
			ThinkingConfig                        struct {
				IncludeThoughts bool
				ThinkingLevel   string
				ThinkingBudget  *int32
			}
		}
	}
	geminiContent struct {
		Role  string
		Parts []struct {
			Text, ThoughtSignature                               string
			InlineData, FileData, FunctionCall, FunctionResponse jsonObject
		}
	}
	openAPISchema struct {
		Type                                any
		Format, Title, Description, Pattern string
		Nullable                            bool
		Enum, Required, PropertyOrdering    []string
		Items                               *openAPISchema
		Properties                          map[string]*openAPISchema
		Minimum, Maximum                    float64
		MinItems, MaxItems                  any
	}
)

// matchesEnum reports whether value, an enum encoded as a string or a number,
// equals name or number.
func matchesEnum(value any, name string, number float64) bool {
	text, _ := value.(string)
	return strings.EqualFold(text, name) || value == number
}

func (req *generateRequest) checkContents() *Response {
	if len(req.Contents) == 0 {
		return newGoogleBadRequest("contents is not specified")
	}
	contents := req.Contents
	if req.SystemInstruction != nil {
		contents = append(slices.Clip(contents), *req.SystemInstruction)
	}
	for i, c := range contents {
		if !slices.Contains([]string{"", "user", "model"}, c.Role) || len(c.Parts) == 0 {
			return newGoogleBadRequest("contents[%d] needs parts, and the role user or model", i)
		}
		hasEarlierCall := false
		for j, p := range c.Parts {
			if p.Text == "" && len(p.InlineData)+len(p.FileData)+len(p.FunctionCall)+len(p.FunctionResponse) == 0 {
				return newGoogleBadRequest("contents[%d].parts[%d] must have one initialized field", i, j)
			}
			if !slices.Contains([]string{"", GeminiSignature, skipSignature}, p.ThoughtSignature) {
				return newGoogleBadRequest("Corrupted thought signature.")
			}
			if p.FunctionCall != nil && !hasEarlierCall && p.ThoughtSignature == "" && !req.beforeGemini3 {
				return newGoogleBadRequest("Function call is missing a thought_signature.")
			}
			hasEarlierCall = hasEarlierCall || p.FunctionCall != nil
		}
	}
	if g := req.GenerationConfig; g.Temperature > 2 || g.MaxOutputTokens < 0 || len(g.StopSequences) > 5 {
		return newGoogleBadRequest("generation_config has a value out of range")
	}
	return nil
}

var skipSignature = base64.StdEncoding.EncodeToString([]byte("skip_thought_signature_validator"))

// checkResponses checks that each turn's function responses match the previous
// turn's calls.
func (req *generateRequest) checkResponses() *Response {
	var calls []string
	for i, c := range append(slices.Clip(req.Contents), geminiContent{}) {
		var responses, nextCalls []string
		for _, p := range c.Parts {
			if f := p.FunctionResponse; f != nil {
				responses = append(responses, fmt.Sprint(f["id"], f["name"]))
			}
			if f := p.FunctionCall; f != nil {
				if _, ok := f["args"].(jsonObject); !ok {
					return newGoogleBadRequest("Invalid value at contents[%d]: args must be a Struct.", i)
				}
				nextCalls = append(nextCalls, fmt.Sprint(f["id"], f["name"]))
			}
		}
		if !slices.Equal(calls, responses) {
			return newGoogleBadRequest("contents[%d] must have one function response for each function call before it.", i)
		}
		if calls = nextCalls; calls != nil && req.beforeGemini3 && req.GenerationConfig.ResponseMIMEType != "" {
			return newGoogleBadRequest(jsonWithToolsMessage)
		}
	}
	return nil
}

const jsonWithToolsMessage = "Function calling with a response mime type: 'application/json' is unsupported"

func (req *generateRequest) checkThinking() *Response {
	switch c := req.GenerationConfig.ThinkingConfig; {
	case c.ThinkingLevel == "":
	case req.beforeGemini3 || c.ThinkingBudget != nil || !slices.Contains([]string{"LOW", "MEDIUM", "HIGH"}, c.ThinkingLevel):
		return newGoogleBadRequest("Thinking level %s is not supported for this model.", c.ThinkingLevel)
	}
	return nil
}

var (
	geminiNamePattern      = regexp.MustCompile(`^[a-zA-Z_][\w.:-]{0,127}$`)
	geminiParameterPattern = regexp.MustCompile(`^[a-zA-Z_]\w{0,63}$`)
)

func (req *generateRequest) requiresToolCall() bool {
	return matchesEnum(req.ToolConfig.FunctionCallingConfig.Mode, "ANY", 2)
}

func (req *generateRequest) getRequiredTool() string {
	if !req.requiresToolCall() {
		return ""
	}
	return cmp.Or(cmp.Or(req.ToolConfig.FunctionCallingConfig.AllowedFunctionNames...), req.Tools[0].FunctionDeclarations[0].Name)
}

func (req *generateRequest) checkTools() *Response {
	var names []string
	for _, t := range req.Tools {
		for i, f := range t.FunctionDeclarations {
			names = append(names, f.Name)
			if !geminiNamePattern.MatchString(f.Name) {
				return newGoogleBadRequest("function_declarations[%d].name: Invalid function name.", i)
			}
			if s := f.ParametersJSONSchema; s != nil && (f.Parameters != nil || s["type"] != "object") {
				return newGoogleBadRequest("function_declarations[%d].parameters_json_schema must be an object, and excludes parameters.", i)
			}
			if f.Parameters == nil {
				continue
			}
			err := f.Parameters.validate()
			if !matchesEnum(f.Parameters.Type, "OBJECT", 6) {
				err = errors.New("the type must be OBJECT")
			}
			for name := range f.Parameters.Properties {
				if !geminiParameterPattern.MatchString(name) {
					err = fmt.Errorf("invalid name %q", name)
				}
			}
			if err != nil {
				return newGoogleBadRequest("function_declarations[%d].parameters: %v", i, err)
			}
		}
	}
	config := req.ToolConfig.FunctionCallingConfig
	if config.Mode != nil && names == nil {
		return newGoogleBadRequest("Function calling config is set without function_declarations.")
	}
	for _, name := range config.AllowedFunctionNames {
		if !req.requiresToolCall() || !slices.Contains(names, name) {
			return newGoogleBadRequest("allowed_function_names needs the mode ANY, and must be among the function_declarations.")
		}
	}
	return nil
}

func (req *generateRequest) checkFormat() *Response {
	switch g := req.GenerationConfig; {
	case g.ResponseSchema == nil && g.ResponseJSONSchema == nil:
	case g.ResponseMIMEType != "application/json":
		return newGoogleBadRequest("response_schema needs the response mime type application/json.")
	case req.requiresToolCall():
		return newGoogleBadRequest("Forced function calling with a response mime type 'application/json' is unsupported.")
	case req.beforeGemini3 && len(req.Tools) > 0:
		return newGoogleBadRequest(jsonWithToolsMessage)
	case g.ResponseSchema == nil:
	case g.ResponseJSONSchema != nil:
		return newGoogleBadRequest("response_schema excludes response_json_schema.")
	case g.ResponseSchema.validate() != nil:
		return newGoogleBadRequest("generation_config.response_schema: %v", g.ResponseSchema.validate())
	}
	return nil
}

func (s *openAPISchema) validate() error {
	_, hasTypeList := s.Type.([]any)
	switch {
	case s.Type == nil || hasTypeList:
		return errors.New("type: one must be specified")
	case matchesEnum(s.Type, "OBJECT", 6) && len(s.Properties) == 0:
		return errors.New("properties: should be non-empty for OBJECT type")
	case matchesEnum(s.Type, "ARRAY", 5) && s.Items == nil:
		return errors.New("items: missing field")
	case s.Enum != nil && !matchesEnum(s.Type, "STRING", 1):
		return errors.New("enum: only allowed for STRING type")
	case matchesEnum(s.Type, "STRING", 1) && !slices.Contains([]string{"", "enum", "date-time"}, s.Format):
		return errors.New("format: only 'enum' and 'date-time' are supported for STRING type")
	case s.Items != nil:
		return s.Items.validate()
	}
	for _, name := range s.Required {
		if s.Properties[name] == nil {
			return fmt.Errorf("required: property %q is not defined", name)
		}
	}
	for _, p := range s.Properties {
		if err := p.validate(); err != nil {
			return err
		}
	}
	return nil
}
