package openaiwire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// defaultFormatName is sent to the model, so it must not change.
const defaultFormatName = "answer"

// buildOverrides returns e.Model and req's temperature and top_p as body fields that bypass
// the SDK. The SDK validates requests by model name, which incorrectly rejects "o3-local" or
// "ada" on a compatible server, and the SDK omits a temperature or top_p of 0.
func (e *Endpoint) buildOverrides(req *llms.Request) map[string]any {
	overrides := map[string]any{"model": e.Model}
	if temperature := req.Settings.Temperature; temperature != nil {
		overrides["temperature"] = *temperature
	}
	if topP := req.Settings.TopP; topP != nil {
		overrides["top_p"] = *topP
	}
	return overrides
}

var jsonDecoderPool = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// overrideFields returns object with the members of overrides set; overrides must not be empty.
// All other members of object are copied verbatim, which preserves the key order of a schema.
func overrideFields(object []byte, overrides map[string]any) ([]byte, error) {
	result, err := json.Marshal(overrides)
	if err != nil {
		return nil, err
	}
	result = result[:len(result)-1]
	decoder := jsonDecoderPool.Get().(*jsontext.Decoder)
	defer jsonDecoderPool.Put(decoder)
	defer decoder.Reset(http.NoBody)
	decoder.Reset(bytes.NewBuffer(object), apiclient.LenientJSON)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() == '"' {
		key, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		keyOffset := decoder.InputOffset() - int64(len(key))
		_, isOverridden := overrides[string(key[1:len(key)-1])]
		if _, err := decoder.ReadValue(); err != nil {
			return nil, err
		}
		if !isOverridden {
			result = append(append(result, ','), object[keyOffset:decoder.InputOffset()]...)
		}
	}
	return append(result, '}'), nil
}

// convertHistory converts history to wire-format items, calling newResult for each
// tool result and appendMessage for each message whose role is not RoleTool.
//
// Each tool call passed to appendMessage has a non-empty Arguments and ID. If a provider
// left the ID empty, convertHistory generates one ID for both the call and its result.
func convertHistory[T any](
	history []llms.Message,
	newResult func(callID, content string) T,
	appendMessage func([]T, llms.Message, []llms.ToolCall) ([]T, error),
) (items []T, err error) {
	items = make([]T, 0, len(history))
	var pendingCalls []llms.ToolCall // calls with a generated ID and no result yet
	for i, message := range history {
		if message.Role == llms.RoleTool {
			for _, part := range message.Parts {
				result := *part.ToolResult
				if result.IsError {
					result.Content = "Error: " + result.Content // Chat Completions and Responses have no field for IsError
				}
				if result.CallID == "" {
					index := slices.IndexFunc(pendingCalls, func(call llms.ToolCall) bool { return call.Name == result.Name })
					if index < 0 {
						return nil, fmt.Errorf("message %d: the result of %q has no CallID and matches no tool call", i+1, result.Name)
					}
					result.CallID = pendingCalls[index].ID
					pendingCalls = slices.Delete(pendingCalls, index, index+1)
				}
				items = append(items, newResult(result.CallID, result.Content))
			}
			continue
		}
		calls := message.ToolCalls()
		for j := range calls {
			call := &calls[j]
			if call.Arguments = cmp.Or(call.Arguments, "{}"); call.ID == "" {
				call.ID = fmt.Sprintf("call_%d_%d", i+1, j+1)
				pendingCalls = append(pendingCalls, *call)
			}
		}
		if items, err = appendMessage(items, message, calls); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return items, nil
}

// validateFiles reports whether message has files. It returns an error if a file is
// neither an image nor a PDF, or if message has a file and message.Role is not RoleUser.
func validateFiles(message llms.Message) (hasFiles bool, err error) {
	for _, part := range message.Parts {
		switch file := part.File; {
		case file == nil:
		case message.Role != llms.RoleUser:
			return false, fmt.Errorf("%w: a file in a %s message: put it in a user message", llms.ErrUnsupported, message.Role)
		case !strings.HasPrefix(file.MIMEType, "image/") && file.MIMEType != "application/pdf":
			return false, fmt.Errorf("%w: the file type is %s, expected an image or PDF", llms.ErrUnsupported, file.MIMEType)
		default:
			hasFiles = true
		}
	}
	return hasFiles, nil
}

// formatFileURL returns file.URL, or file.Data as a data URL.
func formatFileURL(file *llms.File) string {
	if file.URL != "" {
		return file.URL
	}
	return "data:" + file.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
}

// getFileName returns file.Name or "document.pdf", because OpenAI requires a file name for a PDF.
func getFileName(file *llms.File) string { return cmp.Or(file.Name, "document.pdf") }
