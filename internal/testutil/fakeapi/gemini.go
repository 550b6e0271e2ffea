package fakeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/catena/catena/llms"
)

// StartGemini starts a Gemini API (v1beta) and Vertex AI server that sends responses in order until
// the test ends. Like the real API, the server streams each function call as one chunk and puts the
// thought signature on the first call or, if there is no call, in a separate final part.
func StartGemini(t testing.TB, responses ...Response) *Server {
	return startServer(t, "", parseGenerateRequest, responses)
}

// GeminiSignature is the base64 thought signature of every response.
const GeminiSignature = "c2lnbmVk+/8="

var generatePathPattern = regexp.MustCompile(`^/(?:v1beta|v1beta1/projects/[\w-]+/locations/[\w-]+/publishers/google)/models/(gemini-[\w.-]+):(generateContent|streamGenerateContent)$`)

func parseGenerateRequest(r Request) (*Response, func(Response) encodedResponse) {
	query := r.URL.Query()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if key := cmp.Or(r.Header.Get("X-Goog-Api-Key"), query.Get("key"), token); key == "" {
		return newGoogleError(http.StatusForbidden, "PERMISSION_DENIED", "The caller has no identity: use an API key."), nil
	} else if key != APIKey {
		return newGoogleError(http.StatusBadRequest, "INVALID_ARGUMENT", "API key not valid.",
			jsonObject{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}), nil
	}
	match := generatePathPattern.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return newGoogleError(http.StatusNotFound, "NOT_FOUND", r.URL.Path+" is not found for API version v1beta."), nil
	}
	var req generateRequest
	if err := decodeStrictJSON(r.Body, &req); err != nil {
		return newGoogleBadRequest("Invalid JSON payload received: %v", err), nil
	}
	req.beforeGemini3 = strings.HasPrefix(match[1], "gemini-2")
	enc := generateEncoder{model: match[1], stream: match[2] != "generateContent", useSSE: query.Get("alt") == "sse", numericEnums: strings.Contains(query.Get("$alt"), "enum-encoding=int")}
	return cmp.Or(req.checkContents(), req.checkResponses(), req.checkThinking(), req.checkTools(), req.checkFormat()), func(r Response) encodedResponse { return enc.encodeResponse(r.withRequiredCall(req.getRequiredTool())) }
}

func newGoogleError(code int, status, message string, details ...jsonObject) *Response {
	return new(NewRawResponse(code, mustMarshal(jsonObject{"error": jsonObject{"code": code, "status": status, "message": message, "details": details}})))
}

func newGoogleBadRequest(format string, args ...any) *Response {
	return newGoogleError(http.StatusBadRequest, "INVALID_ARGUMENT", fmt.Sprintf(format, args...))
}

type generateEncoder struct {
	model                        string
	stream, useSSE, numericEnums bool
}

func (enc generateEncoder) encodeResponse(r Response) encodedResponse {
	name, number := "STOP", 1
	switch r.Finish {
	case llms.FinishLength:
		name, number = "MAX_TOKENS", 2
	case llms.FinishRefused:
		name, number = "SAFETY", 3
	}
	var finishReason any = name
	if enc.numericEnums {
		finishReason = number
	}
	var parts []jsonObject
	for _, text := range splitIntoChunks(r.Text) {
		parts = append(parts, jsonObject{"text": text})
	}
	signature := jsonObject{"thoughtSignature": GeminiSignature}
	for i, c := range r.Calls {
		call := jsonObject{"id": c.ID, "name": c.Name, "args": json.RawMessage(c.Arguments)}
		if strings.HasPrefix(enc.model, "gemini-2") {
			delete(call, "id")
		}
		if parts = append(parts, jsonObject{"functionCall": call}); i == 0 {
			parts[len(parts)-1]["thoughtSignature"], signature = GeminiSignature, jsonObject{"text": ""}
		}
	}
	if !enc.stream {
		return encodedResponse{contentType: "application/json", end: enc.formatChunk(finishReason, append(parts, signature)...)}
	}
	wireResponse := encodedResponse{contentType: "application/json", chunks: []string{"["}, end: enc.formatChunk(finishReason, signature) + "\n]"}
	prefix, suffix := "", "\n,\r\n"
	if enc.useSSE {
		prefix, suffix = "data: ", "\r\n\r\n"
		wireResponse = encodedResponse{contentType: "text/event-stream", end: prefix + enc.formatChunk(finishReason, signature) + suffix}
	}
	for _, p := range parts {
		wireResponse.chunks = append(wireResponse.chunks, prefix+enc.formatChunk(nil, p)+suffix)
	}
	return wireResponse
}

func (enc generateEncoder) formatChunk(finishReason any, parts ...jsonObject) string {
	candidate := jsonObject{"index": 0, "content": jsonObject{"role": "model", "parts": parts}}
	usage := jsonObject{"promptTokenCount": Usage.Input}
	if finishReason != nil {
		candidate["finishReason"] = finishReason
		usage["cachedContentTokenCount"], usage["thoughtsTokenCount"] = Usage.Cached, Usage.Reasoning
		usage["candidatesTokenCount"] = Usage.Output - Usage.Reasoning
	}
	return mustMarshal(jsonObject{"candidates": []jsonObject{candidate}, "usageMetadata": usage, "modelVersion": enc.model})
}
