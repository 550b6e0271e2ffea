package langchain

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/llms"
)

// convertResponse converts the first choice of content, the response to req. The Anthropic
// client returns one choice per content block, so all choices from that client are concatenated.
func (p *provider) convertResponse(content *lc.ContentResponse, req *llms.Request) (*llms.Response, error) {
	if content == nil || len(content.Choices) == 0 || slices.Contains(content.Choices, nil) {
		return nil, &llms.APIError{Message: "the response has no choices", Retryable: true}
	}
	choices, generationInfo := content.Choices, content.Choices[0].GenerationInfo
	_, isAnthropic := generationInfo["CacheCreationInputTokens"] // this key identifies the Anthropic client even if it is wrapped
	if _, hasAlternatives := generationInfo["CompletionTokens"]; hasAlternatives && !isAnthropic {
		choices = choices[:1]
	}
	resp := &llms.Response{Message: llms.Message{Role: llms.RoleAssistant}, Usage: parseUsage(generationInfo)}
	for _, c := range choices {
		thinkingText, _ := c.GenerationInfo["ThinkingContent"].(string)
		resp.Reasoning += cmp.Or(c.ReasoningContent, thinkingText)
		resp.RawFinish = cmp.Or(c.StopReason, resp.RawFinish)
		if c.Content != "" {
			resp.Message.Parts = append(resp.Message.Parts, llms.Part{Text: c.Content})
		}
		calls := c.ToolCalls
		if len(calls) == 0 && c.FuncCall != nil {
			calls = []lc.ToolCall{{FunctionCall: c.FuncCall}}
		}
		for _, call := range calls {
			resp.Message.Parts = append(resp.Message.Parts, llms.Part{ToolCall: fromLangChainToolCall(call)})
		}
	}
	if err := p.saveThinking(&resp.Message, choices); err != nil {
		return nil, err
	}
	if _, isOpenAI := generationInfo["CompletionAcceptedPredictionTokens"]; resp.RawFinish != "" || isAnthropic || isOpenAI {
		p.reportsStopReason.Store(true)
	}
	return resp, p.setFinishReason(resp, req)
}

func fromLangChainToolCall(c lc.ToolCall) *llms.ToolCall {
	f := cmp.Or(c.FunctionCall, new(lc.FunctionCall))
	return &llms.ToolCall{ID: c.ID, Name: f.Name, Arguments: f.Arguments}
}

// setFinishReason sets resp.Finish from resp.RawFinish, or infers resp.Finish if RawFinish is
// empty. It returns an error if the tool calls are inconsistent with RawFinish or req.ToolChoice.
func (p *provider) setFinishReason(resp *llms.Response, req *llms.Request) error {
	switch resp.Finish = parseFinishReason(resp.RawFinish); {
	case resp.Finish != "" || p.reportsStopReason.Load():
	case len(resp.Message.Parts) == 0 && resp.Usage.Output == 0: // the Ollama client returns an empty response for a truncated stream
	case req.Settings.MaxTokens > 0 && resp.Usage.Output >= req.Settings.MaxTokens:
		resp.Finish = llms.FinishLength
	default:
		resp.Finish = llms.FinishStop
	}
	switch calls := resp.ToolCalls(); {
	case resp.Finish != llms.FinishStop:
	case len(calls) > 0 && req.ToolChoice.Mode == llms.ToolNone:
		return newUnsupportedError("the model ignored the tool choice none and called %s: remove the tools from the request", calls[0].Name)
	case len(calls) > 0:
		resp.Finish = llms.FinishToolCalls
	case (resp.RawFinish == "tool_calls" || resp.RawFinish == "tool_use") && req.ToolChoice.Mode != llms.ToolRequired:
		return &llms.APIError{Message: "the stop reason indicates tool calls, but the response has none", Retryable: true}
	case len(resp.Message.Parts) == 0:
		resp.Finish, resp.RawFinish = llms.FinishRefused, "an empty response, which is how langchaingo reports a refusal"
	}
	return nil
}

// parseFinishReason converts reason, a provider-specific stop reason, to an llms.FinishReason.
func parseFinishReason(reason string) llms.FinishReason {
	switch strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(reason, "FinishReason"), "_", "")) {
	case "", "null", "unspecified":
		return ""
	case "stop", "endturn", "stopsequence", "toolcalls", "tooluse", "functioncall", "complete", "finish", "endoftext", "eos", "eostoken", "stopcriteriamet":
		return llms.FinishStop
	case "length", "maxtokens", "modellength", "modelcontextwindowexceeded":
		return llms.FinishLength
	case "contentfilter", "contentfiltered", "refusal", "safety", "recitation", "blocklist", "prohibitedcontent", "spii", "errortoxic", "guardrailintervened":
		return llms.FinishRefused
	}
	return llms.FinishReason(reason)
}

// parseUsage reads token counts from generationInfo, whose keys and integer types vary by client.
func parseUsage(generationInfo map[string]any) llms.Usage {
	getCount := func(keys ...string) int {
		for _, key := range keys {
			if v := reflect.ValueOf(generationInfo[key]); v.CanInt() {
				return int(v.Int())
			} else if v.CanFloat() { // a JSON round trip through a cache converts integers to float64
				return int(v.Float())
			}
		}
		return 0
	}
	usage := llms.Usage{
		Input:     getCount("PromptTokens", "InputTokens", "input_tokens"),
		Output:    getCount("CompletionTokens", "OutputTokens", "output_tokens"),
		Cached:    getCount("PromptCachedTokens", "CacheReadInputTokens"),
		Reasoning: getCount("ReasoningTokens"),
	}
	if _, excludesCached := generationInfo["CacheCreationInputTokens"]; excludesCached {
		usage.Input += usage.Cached + getCount("CacheCreationInputTokens")
	}
	return usage
}
