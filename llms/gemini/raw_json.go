package gemini

import "encoding/json"

// A rawJSONTable stores JSON schemas and tool arguments outside the SDK, which would
// sort their keys and round their numbers. The SDK receives a placeholder for each
// document, and restoreDocuments replaces the placeholders in the request body. No
// other object in the body has caller-defined keys, so placeholders are unambiguous.
type rawJSONTable []json.RawMessage

const placeholderKey = "rawJSONIndex"

// addDocument stores document and returns its placeholder.
func (t *rawJSONTable) addDocument(document []byte) map[string]any {
	*t = append(*t, document)
	return map[string]any{placeholderKey: float64(len(*t) - 1)}
}

func (t *rawJSONTable) restoreDocuments(body map[string]any) map[string]any {
	for key, value := range body {
		switch value := value.(type) {
		case map[string]any:
			if index, ok := value[placeholderKey].(float64); ok {
				body[key] = (*t)[int(index)]
			} else {
				t.restoreDocuments(value)
			}
		case []map[string]any:
			for _, item := range value {
				t.restoreDocuments(item)
			}
		case []any:
			for _, item := range value {
				object, _ := item.(map[string]any)
				t.restoreDocuments(object)
			}
		}
	}
	return body
}
