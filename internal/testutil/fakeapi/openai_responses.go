package fakeapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/catena/catena/llms"
)

// EncryptedReasoning is the encrypted reasoning that the Responses server returns
// and expects in later requests.
const EncryptedReasoning = "gAAAAAloopback=="

type responsesRequest struct {
	Model string
	Input []struct {
		Type, ID, Role, Status, Phase, Name string
		Content, Summary                    any
		CallID                              string `json:"call_id"`
		Arguments, Output                   *string
		EncryptedContent                    string `json:"encrypted_content"`
	}
	Tools []struct {
		Type, Name, Description string
		Parameters              jsonObject
		Strict                  *bool
	}
	ToolChoice any `json:"tool_choice"`
	Text       struct {
		Verbosity string
		Format    *struct {
			Type, Name, Description string
			Schema                  jsonObject
			Strict                  bool
		}
	}
	Reasoning struct{ Effort, Summary string }
	Include   []string

	Temperature   *float64
	TopP          *float64 `json:"top_p"`
	MaxTokens     int      `json:"max_output_tokens"`
	Store, Stream bool
}

func parseResponsesRequest(r Request) (*Response, func(Response) encodedResponse) {
	var req responsesRequest
	if err := decodeStrictJSON(r.Body, &req); err != nil {
		return newOpenAIBadRequest("", "Unrecognized request: %v", err), nil
	}
	return cmp.Or(req.checkInput(), req.checkSchemas(), req.checkSettings()), req.encodeResponse
}

func (req *responsesRequest) checkInput() *Response {
	var pendingCallIDs []string // IDs of function_call items without a function_call_output
	for i, item := range req.Input {
		param := fmt.Sprintf("input[%d]", i)
		switch callIndex := slices.Index(pendingCallIDs, item.CallID); {
		case item.Type == "reasoning" && (item.EncryptedContent != EncryptedReasoning || item.Summary == nil):
			return newOpenAIBadRequest(param, "Item %q was not found: items are not stored.", item.ID)
		case item.Type == "reasoning" && (i+1 == len(req.Input) || req.Input[i+1].ID == ""):
			return newOpenAIBadRequest(param, "Reasoning came without the item that followed it.")
		case item.Type == "reasoning":
		case item.ID != "" && (i == 0 || req.Input[i-1].ID == ""):
			return newOpenAIBadRequest(param, "Item %q came without its reasoning.", item.ID)
		case item.Type == "function_call" && item.CallID != "" && item.Arguments != nil:
			pendingCallIDs = append(pendingCallIDs, item.CallID)
		case item.Type == "function_call_output" && callIndex >= 0 && item.Output != nil:
			pendingCallIDs = slices.Delete(pendingCallIDs, callIndex, callIndex+1)
		case item.Content == nil || !slices.Contains([]string{"system", "developer", "user", "assistant"}, item.Role):
			return newOpenAIBadRequest(param, "Invalid item.")
		}
	}
	if len(pendingCallIDs) > 0 {
		return newOpenAIBadRequest("input", "The calls %q have no output.", pendingCallIDs)
	}
	return nil
}

func (req *responsesRequest) checkSchemas() *Response {
	for i, t := range req.Tools {
		if err := checkRootSchema(t.Parameters, t.Strict == nil || *t.Strict); err != nil || !openAINamePattern.MatchString(t.Name) {
			return newOpenAIBadRequest(fmt.Sprintf("tools[%d].parameters", i), "Invalid schema for function '%s': %v.", t.Name, err)
		}
	}
	if f := req.Text.Format; f != nil {
		if err := checkRootSchema(f.Schema, f.Strict); err != nil || !openAINamePattern.MatchString(f.Name) {
			return newOpenAIBadRequest("text.format.schema", "Invalid schema for response_format '%s': %v.", f.Name, err)
		}
	}
	return nil
}

func (req *responsesRequest) checkSettings() *Response {
	effort, isReasoningModel := req.Reasoning.Effort, reasoningModelPattern.MatchString(req.Model)
	param := ""
	switch {
	case (!isReasoningModel && effort != "") || (effort == "none" && requiredReasoningPattern.MatchString(req.Model)):
		param = "reasoning.effort"
	case !isReasoningModel && req.Include != nil:
		param = "include"
	case isReasoningModel && effort != "none" && req.Temperature != nil && *req.Temperature != 1:
		param = "temperature"
	default:
		return nil
	}
	return newOpenAIError(http.StatusBadRequest, param, "unsupported_parameter", "'%s' is not supported with this model.", param)
}

func (req *responsesRequest) getRequiredTool() string {
	if mode, _ := req.ToolChoice.(string); mode == "required" {
		return req.Tools[0].Name
	}
	choice, _ := req.ToolChoice.(jsonObject)
	name, _ := choice["name"].(string)
	return name
}

func (req *responsesRequest) encodeResponse(r Response) encodedResponse {
	r = r.withRequiredCall(req.getRequiredTool())
	encryptedReasoning := ""
	if slices.Contains(req.Include, "reasoning.encrypted_content") && req.Reasoning.Effort != "none" {
		encryptedReasoning = EncryptedReasoning
	}
	body, events, end := FormatResponsesBody(req.Model, r, splitIntoChunks(r.Text), encryptedReasoning)
	if !req.Stream {
		return encodedResponse{contentType: "application/json", end: body}
	}
	return encodedResponse{contentType: "text/event-stream", chunks: events, end: end}
}

// FormatResponsesBody encodes r as a Responses API response from model, both as a non-streaming
// body and as stream events. textChunks replaces r.Text. If encryptedReasoning is not empty, the
// output starts with a reasoning item.
func FormatResponsesBody(model string, r Response, textChunks []string, encryptedReasoning string) (body string, events []string, end string) {
	output := []jsonObject{}
	addItem := func(item, finalFields jsonObject, deltaKind string, deltas []string) {
		index := len(output)
		item["id"] = fmt.Sprint("item_", index)
		events = append(events, formatTypedEvent("response.output_item.added", jsonObject{"output_index": index, "item": item}))
		for _, delta := range deltas {
			events = append(events, formatTypedEvent("response."+deltaKind+".delta", jsonObject{"output_index": index, "delta": delta}))
		}
		maps.Copy(item, finalFields)
		events, output = append(events, formatTypedEvent("response.output_item.done", jsonObject{"output_index": index, "item": item})), append(output, item)
	}
	if encryptedReasoning != "" {
		addItem(jsonObject{"type": "reasoning", "summary": []jsonObject{}}, jsonObject{"encrypted_content": encryptedReasoning}, "", nil)
	}
	contentType, textField := "output_text", "text"
	if r.Finish == llms.FinishRefused {
		contentType, textField = "refusal", "refusal"
	}
	if len(textChunks) > 0 || r.Finish == llms.FinishRefused {
		content := []jsonObject{{"type": contentType, textField: strings.Join(textChunks, "")}}
		addItem(jsonObject{"type": "message", "role": "assistant", "phase": "final_answer"}, jsonObject{"content": content}, contentType, textChunks)
	}
	for _, c := range r.Calls {
		addItem(jsonObject{"type": "function_call", "call_id": c.ID, "name": c.Name}, jsonObject{"arguments": c.Arguments}, "function_call_arguments", splitIntoChunks(c.Arguments))
	}
	status, details := "completed", jsonObject(nil)
	if r.Finish == llms.FinishLength {
		status, details = "incomplete", jsonObject{"reason": "max_output_tokens"}
	}
	response := jsonObject{"model": model, "status": status, "incomplete_details": details, "error": nil, "output": output, "usage": jsonObject{
		"input_tokens": Usage.Input, "input_tokens_details": jsonObject{"cached_tokens": Usage.Cached},
		"output_tokens": Usage.Output, "output_tokens_details": jsonObject{"reasoning_tokens": Usage.Reasoning},
	}}
	return mustMarshal(response), events, formatTypedEvent("response."+status, jsonObject{"response": response})
}
