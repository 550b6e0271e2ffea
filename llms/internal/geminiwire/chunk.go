package geminiwire

import (
	"encoding/json/jsontext"
	"strconv"
	"strings"

	"github.com/catena/catena/llms"
)

// A responseChunk is a GenerateContentResponse: a complete body or one element of a stream.
type responseChunk struct {
	Error      *jsontext.Value `json:"error"`
	Candidates []struct {
		Index   int `json:"index"`
		Content struct {
			Parts []chunkPart `json:"parts"`
		} `json:"content"`
		FinishReason  any    `json:"finishReason"` // an enum name or number
		FinishMessage string `json:"finishMessage"`
	} `json:"candidates"`
	PromptFeedback struct {
		BlockReason any `json:"blockReason"` // an enum name or number
	} `json:"promptFeedback"`
	UsageMetadata usageMetadata `json:"usageMetadata"`
	ModelVersion  string        `json:"modelVersion"`
}

type chunkPart struct {
	Text             string `json:"text"`
	Thought          bool   `json:"thought"`
	ThoughtSignature string `json:"thoughtSignature"`
	FunctionCall     *struct {
		ID   string         `json:"id"`
		Name string         `json:"name"`
		Args jsontext.Value `json:"args"` // raw JSON, to preserve key order and integers above 2^53
	} `json:"functionCall"`
	InlineData *struct {
		MIMEType string `json:"mimeType"`
	} `json:"inlineData"`
}

// usageMetadata holds token counts, which are cumulative in a stream.
type usageMetadata struct {
	PromptTokenCount     int `json:"promptTokenCount"`
	ToolPromptTokenCount int `json:"toolUsePromptTokenCount"`
	CachedTokenCount     int `json:"cachedContentTokenCount"`
	CandidateTokenCount  int `json:"candidatesTokenCount"`
	ThoughtTokenCount    int `json:"thoughtsTokenCount"` // not included in CandidateTokenCount
}

func (u usageMetadata) toUsage() llms.Usage {
	return llms.Usage{Input: u.PromptTokenCount + u.ToolPromptTokenCount, Cached: u.CachedTokenCount, Output: u.CandidateTokenCount + u.ThoughtTokenCount, Reasoning: u.ThoughtTokenCount}
}

// Enum names, indexed by enum value. generative-ai-go requests enums in numeric form.
var (
	finishReasonNames = []string{
		1: "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII",
		"MALFORMED_FUNCTION_CALL", "IMAGE_SAFETY", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS",
		"IMAGE_PROHIBITED_CONTENT", "IMAGE_OTHER", "NO_IMAGE", "IMAGE_RECITATION",
	}
	blockReasonNames = []string{1: "SAFETY", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT", "IMAGE_SAFETY"}
)

// getEnumName returns names[value] for a numeric value, value itself for a string, and "" for an unspecified enum.
func getEnumName(value any, names []string) string {
	if number, ok := value.(float64); ok {
		if number >= 0 && number < float64(len(names)) {
			return names[int(number)]
		}
		return "reason " + strconv.Itoa(int(number))
	}
	name, _ := value.(string)
	if strings.HasSuffix(name, "_UNSPECIFIED") {
		return ""
	}
	return name
}
