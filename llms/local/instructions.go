package local

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/llms"
)

// The strings in this file are sent to the model, so their text must not change.

// buildFormatInstructions returns the format instructions for schemaJSON, because a grammar does not
// add the schema to the prompt. The result is "" if req already contains the instructions, as
// a request from a parser does.
func buildFormatInstructions(req *llms.Request, schemaJSON json.RawMessage) string {
	if req.HasInstructions {
		return ""
	}
	parsedSchema, err := schema.Parse(schemaJSON)
	if err != nil {
		return "Reply with only JSON that fits this JSON Schema: " + string(schemaJSON)
	}
	hasInstructions := func(m llms.Message) bool {
		text := m.Text()
		isMissing := func(p schema.Prop) bool { return !strings.Contains(text, jsontree.Quote(p.Name)) }
		return strings.Contains(text, schema.InstructionsPrefix) && !slices.ContainsFunc(parsedSchema.Root.Target().Props, isMissing)
	}
	if slices.ContainsFunc(req.Messages, hasInstructions) {
		return ""
	}
	return schema.FormatInstructions(parsedSchema.Root)
}

// buildInstructions returns the prompt text that describes r.tools. For one tool, it omits a schema already in req.
func (r *requiredCall) buildInstructions(req *llms.Request) string {
	if len(r.tools) == 1 {
		t := r.tools[0]
		instructions := buildFormatInstructions(req, getParameters(t))
		if instructions == "" && t.Description == "" {
			return ""
		}
		return strings.TrimSpace(fmt.Sprintf("Your reply is passed to the function %s\n%s", describeTool(t), instructions))
	}
	var b strings.Builder
	b.WriteString("Functions:")
	for _, t := range r.tools {
		description := string(getParameters(t))
		if parsedSchema, err := schema.Parse(getParameters(t)); err == nil {
			description = schema.Describe(parsedSchema.Root)
		}
		fmt.Fprintf(&b, "\n\n%s\nArguments: %s", describeTool(t), description)
	}
	b.WriteString("\n\nCall one of these functions. Reply with only a JSON object that has its \"name\" and its \"arguments\".")
	return b.String()
}

func describeTool(t llms.Tool) string {
	if t.Description == "" {
		return t.Name
	}
	return t.Name + ": " + t.Description
}
