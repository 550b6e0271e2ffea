package local

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
)

// getParameters returns t.Parameters, or the schema of an empty object if t.Parameters is empty.
func getParameters(t llms.Tool) json.RawMessage {
	if len(t.Parameters) == 0 {
		return json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`)
	}
	return t.Parameters
}

// removeRootRefs rewrites each {"$ref": "#"} in schemaJSON, which llama-server cannot
// resolve, to refer to a copy of the root in $defs.
func removeRootRefs(schemaJSON json.RawMessage) (json.RawMessage, error) {
	root, err := jsontree.Parse(schemaJSON)
	if err != nil {
		return nil, err
	}
	if !rebaseRefs(&root, "#/$defs/root") {
		return schemaJSON, nil
	}
	var defs jsontree.Value
	defs.Add("root", root)
	root.Items = slices.DeleteFunc(slices.Clone(root.Items), func(member jsontree.Value) bool { return member.Key == "$defs" })
	root.Add("$defs", defs)
	return root.JSON(), nil
}

// rebaseRefs replaces the "#" prefix of each $ref in schema with pointer, the location at which schema
// is embedded in another schema. isRecursive reports whether any $ref was exactly "#".
func rebaseRefs(schema *jsontree.Value, pointer string) (isRecursive bool) {
	for i := range schema.Items {
		switch member := &schema.Items[i]; member.Key {
		case "$ref":
			if fragment, ok := strings.CutPrefix(member.Text, "#"); ok {
				member.Text, isRecursive = pointer+fragment, isRecursive || fragment == ""
			}
		case "const", "enum", "default", "examples": // these keywords contain JSON data, not schemas
		case "properties", "$defs", "definitions": // the keys of member are names, not keywords
			for j := range member.Items {
				isRecursive = rebaseRefs(&member.Items[j], pointer) || isRecursive
			}
		default:
			isRecursive = rebaseRefs(member, pointer) || isRecursive
		}
	}
	return isRecursive
}
