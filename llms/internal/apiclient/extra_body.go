package apiclient

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
)

const extraBodyOption = "WithExtraBody"

// WithExtraBody implements the WithExtraBody option for provider, a provider name. The option stores
// fields as JSON, which [Send] applies to the request body with [ApplyMergePatch].
func WithExtraBody(provider string, fields map[string]any) llms.Option {
	patch, err := json.Marshal(fields)
	if err != nil {
		return llms.ProviderOption(provider, extraBodyOption, err)
	}
	return llms.ProviderOption(provider, extraBodyOption, json.RawMessage(patch))
}

// GetExtraBody returns the fields of conn's [WithExtraBody] option, or nil if the option is unset.
func GetExtraBody(conn llms.Connection) json.RawMessage {
	patch, _ := conn.Options[extraBodyOption].(json.RawMessage)
	return patch
}

func mergeExtraBody(conn llms.Connection, body []byte) ([]byte, error) {
	err, _ := conn.Options[extraBodyOption].(error)
	if patch := GetExtraBody(conn); patch != nil {
		body, err = ApplyMergePatch(body, patch)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", extraBodyOption, err)
	}
	return body, nil
}

// ApplyMergePatch applies patch to the JSON object document (RFC 7396): objects merge
// recursively, null deletes a key, and any other value overwrites the existing value. Key
// order and number literals are preserved. If patch has no members, the result is document.
func ApplyMergePatch(document, patch []byte) ([]byte, error) {
	fields, err := jsontree.Parse(patch)
	if err != nil {
		return nil, err
	}
	if len(fields.Items) == 0 {
		return document, nil
	}
	target, err := jsontree.Parse(document)
	if err != nil {
		return nil, fmt.Errorf("parsing the document to patch: %w", err)
	}
	mergeObjects(&target, &fields)
	return target.JSON(), nil
}

func mergeObjects(target, patch *jsontree.Value) {
	for _, field := range patch.Items {
		switch existingValue := target.Get(field.Key); {
		case field.Kind == jsontree.Null:
			target.Items = slices.DeleteFunc(target.Items, func(item jsontree.Value) bool { return item.Key == field.Key })
		case existingValue == nil:
			target.Add(field.Key, field)
		case existingValue.Kind == jsontree.Object && field.Kind == jsontree.Object:
			mergeObjects(existingValue, &field)
		default:
			*existingValue = field
		}
	}
}
