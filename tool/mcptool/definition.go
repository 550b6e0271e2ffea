package mcptool

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser"
)

// buildParameterSchema converts a tool's inputSchema to the schema of its arguments.
func buildParameterSchema(inputSchema any) (*outputparser.Schema[map[string]any], error) {
	text, err := gotype.MarshalJSON(inputSchema)
	if err != nil {
		return nil, err
	}
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	if root.Kind != jsontree.Object && root.Kind != jsontree.Null {
		return nil, errors.New("expected an object schema")
	}
	if root.Get("type") == nil {
		root.Add("type", jsontree.NewString("object"))
	}
	// OpenAI rejects a schema without "properties", and Go MCP servers send "properties": null.
	if properties := root.Get("properties"); properties != nil && properties.Kind == jsontree.Null {
		properties.Kind = jsontree.Object
	} else if properties == nil && root.Get("$ref") == nil {
		root.Add("properties", jsontree.Value{Kind: jsontree.Object})
	}
	removeUncheckableKeywords(&root)
	return outputparser.FromJSONSchema[map[string]any](root.JSON(), outputparser.NoRepairs())
}

// removeUncheckableKeywords recursively removes from schema the constraints that only
// the server can validate.
func removeUncheckableKeywords(schema *jsontree.Value) {
	for i := range schema.Items {
		switch keyword := &schema.Items[i]; keyword.Key {
		case "properties", "patternProperties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems":
			for j := range keyword.Items {
				removeUncheckableKeywords(&keyword.Items[j])
			}
		case "items", "additionalProperties", "propertyNames":
			removeUncheckableKeywords(keyword)
		}
	}
	schema.Items = slices.DeleteFunc(schema.Items, func(keyword jsontree.Value) bool {
		return slices.Contains(numericKeywords, keyword.Key) && mayBeRounded(keyword)
	})
	moveUnsupportedPattern(schema)
}

var numericKeywords = []string{"enum", "const", "default", "examples", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}

// mayBeRounded reports whether v contains a number of magnitude at least 2^53, which the MCP
// SDK may have rounded to float64. A rounded enum would send incorrect IDs to the model.
func mayBeRounded(v jsontree.Value) bool {
	if v.Kind == jsontree.Number {
		n, _ := strconv.ParseFloat(v.Text, 64) // n is ±Inf on overflow
		return math.Abs(n) >= 1<<53
	}
	return slices.ContainsFunc(v.Items, mayBeRounded)
}

// moveUnsupportedPattern moves a pattern that package regexp cannot compile, such as a
// pattern with a lookahead, into the description of schema.
func moveUnsupportedPattern(schema *jsontree.Value) {
	pattern := schema.Get("pattern")
	if pattern == nil || pattern.Kind != jsontree.String {
		return
	}
	if _, err := regexp.Compile(pattern.Text); err == nil {
		return
	}
	patternHint := "Must match the pattern " + pattern.Text
	if description := schema.Get("description"); description != nil {
		description.Text = strings.TrimSpace(description.Text + " " + patternHint)
		*pattern = schema.Items[len(schema.Items)-1]
		schema.Items = schema.Items[:len(schema.Items)-1]
	} else {
		pattern.Key, pattern.Text = "description", patternHint
	}
}

const maxNameLength = 64

var invalidNameChars = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// buildPortableNames returns prefix plus the name of each of tools, sanitized so that every provider accepts the name.
// A name that is already valid is unchanged, and no name depends on the order of tools.
func buildPortableNames(prefix string, tools []*mcp.Tool) ([]string, error) {
	names, nameCounts := make([]string, len(tools)), map[string]int{}
	for i, t := range tools {
		name := invalidNameChars.ReplaceAllLiteralString(prefix+t.Name, "_")
		if name == "" || name[0] == '-' || ('0' <= name[0] && name[0] <= '9') {
			name = "_" + name
		}
		names[i] = name
		nameCounts[name]++
	}
	assignedNames := map[string]bool{}
	for i, t := range tools {
		if name := names[i]; len(name) > maxNameLength || (nameCounts[name] > 1 && name != prefix+t.Name) {
			sum := sha256.Sum256([]byte(prefix + t.Name))
			suffix := fmt.Sprintf("_%x", sum[:4])
			names[i] = name[:min(len(name), maxNameLength-len(suffix))] + suffix
		}
		if assignedNames[names[i]] {
			return nil, fmt.Errorf("the server has two tools named %.100q", t.Name)
		}
		assignedNames[names[i]] = true
	}
	return names, nil
}
