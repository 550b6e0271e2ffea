package outputparser

import (
	"errors"
	"fmt"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// A ResponseSchema describes one key of the output, as in LangChain.
type ResponseSchema struct {
	Name, Description string

	// Type is "string" (the default), "integer", "number", "boolean", "object", "array" or "any", or an
	// alias: "int", "float", "bool", "dict", "list" or "str". A typed list is written "[]string",
	// "string[]" or "List[string]".
	Type string

	Optional bool
}

// FromResponseSchemas returns the schema of an object with the given fields, in order.
// [Schema.Decode] lists the Go types of the values. FromResponseSchemas panics if fields is empty,
// a Name is empty or duplicated, or a Type is unknown.
func FromResponseSchemas(fields ...ResponseSchema) *Schema[map[string]any] {
	if len(fields) == 0 {
		panic(errors.New("outputparser.FromResponseSchemas: fields is empty"))
	}
	var doc, props jsontree.Value
	requiredNames := jsontree.NewArray()
	for i, f := range fields {
		if f.Name == "" || props.Get(f.Name) != nil {
			panic(fmt.Errorf("outputparser.FromResponseSchemas: field %d has the empty or duplicate name %q", i+1, f.Name))
		}
		prop, ok := buildTypeSchema(strings.ToLower(strings.TrimSpace(f.Type)))
		if !ok {
			panic(fmt.Errorf(`outputparser.FromResponseSchemas: field %q has the unknown type %q, expected a type such as "string", "integer", "number", "boolean" or "[]string"`, f.Name, f.Type))
		}
		if f.Description != "" {
			prop.Add("description", jsontree.NewString(f.Description))
		}
		if props.Add(f.Name, prop); !f.Optional {
			requiredNames.Items = append(requiredNames.Items, jsontree.NewString(f.Name))
		}
	}
	doc.Add("type", jsontree.NewString("object"))
	doc.Add("properties", props)
	doc.Add("required", requiredNames)
	return must(FromJSONSchema[map[string]any](doc.JSON()))
}

var jsonTypes = map[string]string{
	"": "string", "string": "string", "str": "string", "integer": "integer", "int": "integer",
	"number": "number", "float": "number", "float64": "number", "boolean": "boolean", "bool": "boolean",
	"object": "object", "dict": "object", "array": "array", "list": "array",
}

var listTypeAffixes = [][2]string{{"[]", ""}, {"", "[]"}, {"list[", "]"}, {"array[", "]"}, {"array<", ">"}}

func buildTypeSchema(name string) (jsontree.Value, bool) {
	s := jsontree.Value{Kind: jsontree.Object}
	if t, ok := jsonTypes[name]; ok {
		s.Add("type", jsontree.NewString(t))
		return s, true
	}
	for _, affixes := range listTypeAffixes {
		rest, hasPrefix := strings.CutPrefix(name, affixes[0])
		if itemTypeName, hasSuffix := strings.CutSuffix(rest, affixes[1]); hasPrefix && hasSuffix && itemTypeName != "" {
			itemSchema, ok := buildTypeSchema(itemTypeName)
			s.Add("type", jsontree.NewString("array"))
			s.Add("items", itemSchema)
			return s, ok
		}
	}
	return s, name == "any"
}
