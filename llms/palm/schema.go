package palm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/generative-ai-go/genai"

	"github.com/catena/catena/llms"
)

// An openAPISchema is a schema in [llms.DialectGeminiOpenAPI]. Its fields
// shadow the [genai.Schema] fields that cannot be decoded directly.
type openAPISchema struct {
	genai.Schema
	Type       string
	Items      *openAPISchema
	Properties map[string]openAPISchema
}

var sdkTypes = map[string]genai.Type{
	"string": genai.TypeString, "number": genai.TypeNumber, "integer": genai.TypeInteger,
	"boolean": genai.TypeBoolean, "array": genai.TypeArray, "object": genai.TypeObject,
}

// parseSchema converts document to the SDK's type. [llms.Model] has already rewritten
// document for the dialect, unless the caller requested the schema verbatim.
func parseSchema(document []byte) (*genai.Schema, error) {
	var schema openAPISchema
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&schema); err != nil {
		return nil, fmt.Errorf("%w: generative-ai-go cannot encode the schema: %w", llms.ErrUnsupported, err)
	}
	return schema.toSDKSchema()
}

func (s *openAPISchema) toSDKSchema() (*genai.Schema, error) {
	sdkType, ok := sdkTypes[strings.ToLower(s.Type)]
	if !ok {
		return nil, fmt.Errorf("%w: generative-ai-go cannot encode a schema whose type is %q", llms.ErrUnsupported, s.Type)
	}
	sdkSchema := s.Schema
	sdkSchema.Type, sdkSchema.Properties = sdkType, make(map[string]*genai.Schema, len(s.Properties))
	var err error
	for name, property := range s.Properties {
		if sdkSchema.Properties[name], err = property.toSDKSchema(); err != nil {
			return nil, err
		}
	}
	if s.Items != nil {
		sdkSchema.Items, err = s.Items.toSDKSchema()
	}
	return &sdkSchema, err
}
