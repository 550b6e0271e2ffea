package local

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/llms"
)

// A requiredCall implements a required tool choice by constraining the output with a grammar.
// llama-server's tool_choice parameter ignores a named tool, allows text before the call, and
// requires a model that was trained for tools.
//
// If len(tools) is 1, the model generates only the arguments. Otherwise the model generates
// {"name": …, "arguments": …}.
type requiredCall struct {
	tools []llms.Tool
}

func newRequiredCall(req *llms.Request) *requiredCall {
	if i := slices.IndexFunc(req.Tools, func(t llms.Tool) bool { return t.Name == req.ToolChoice.Name }); i >= 0 {
		return &requiredCall{req.Tools[i : i+1]}
	}
	return &requiredCall{req.Tools}
}

// callSchemaTemplate is the schema of one call, given the tool's quoted name and the
// name of its parameter schema in $defs.
const callSchemaTemplate = `{"type":"object","properties":{"name":{"const":%s},"arguments":{"$ref":"#/$defs/%s"}},"required":["name","arguments"],"additionalProperties":false}`

// buildFormat returns the schema that constrains the model's output.
func (r *requiredCall) buildFormat() (*llms.Format, error) {
	if t := r.tools[0]; len(r.tools) == 1 {
		schemaJSON, err := removeRootRefs(getParameters(t))
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", t.Name, err)
		}
		return &llms.Format{Name: "arguments", Schema: schemaJSON}, nil
	}
	var defs jsontree.Value
	var callSchemas []string
	for i, t := range r.tools {
		parameters, err := jsontree.Parse(getParameters(t))
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", t.Name, err)
		}
		key := fmt.Sprint("function", i)
		rebaseRefs(&parameters, "#/$defs/"+key)
		defs.Add(key, parameters)
		callSchemas = append(callSchemas, fmt.Sprintf(callSchemaTemplate, jsontree.Quote(t.Name), key))
	}
	schemaJSON := fmt.Appendf(nil, `{"anyOf":[%s],"$defs":%s}`, strings.Join(callSchemas, ","), defs.JSON())
	return &llms.Format{Name: "call", Schema: schemaJSON}, nil
}

var callPrefixPattern = regexp.MustCompile(`^\s*\{\s*"name"\s*:\s*(` + stringLiteralSyntax + `)\s*,\s*"arguments"\s*:\s*\{`)

// findArguments returns the tool's name and the offset of its arguments in text.
// ok is false until text includes the arguments' opening brace.
func (r *requiredCall) findArguments(text string) (name string, startOffset int, ok bool) {
	if len(r.tools) == 1 {
		startOffset = strings.IndexByte(text, '{')
		return r.tools[0].Name, startOffset, startOffset >= 0
	}
	match := callPrefixPattern.FindStringSubmatch(text)
	if match == nil || json.Unmarshal([]byte(match[1]), &name) != nil {
		return "", 0, false
	}
	return name, len(match[0]) - 1, true
}

// wrapEmit returns a function that extracts the tool arguments from text deltas and passes the
// arguments to emit as tool call deltas.
func (r *requiredCall) wrapEmit(emit func(llms.Delta) error) func(llms.Delta) error {
	var prefix, name string
	var inArguments bool
	var scanner objectScanner
	return func(d llms.Delta) error {
		text := d.Text
		if !inArguments {
			prefix += text
			var startOffset int
			if name, startOffset, inArguments = r.findArguments(prefix); !inArguments {
				return nil
			}
			text = prefix[startOffset:]
		}
		if text = scanner.scanChunk(text); text == "" {
			return nil
		}
		return emit(llms.Delta{Call: 1, Name: name, Text: text})
	}
}

// convertResponse replaces the text of resp with the tool call that the text encodes.
func (r *requiredCall) convertResponse(resp *llms.Response) (*llms.Response, error) {
	text := resp.Text()
	var scanner objectScanner
	if name, startOffset, ok := r.findArguments(text); ok {
		call := llms.ToolCall{ID: "call_" + rand.Text(), Name: name, Arguments: scanner.scanChunk(text[startOffset:])}
		resp.Message.Parts = []llms.Part{{ToolCall: &call}}
	}
	if resp.Finish != llms.FinishStop {
		return resp, nil
	}
	if !scanner.isClosed {
		return nil, &llms.APIError{Kind: llms.ErrTruncated, Message: fmt.Sprintf("the output ended inside a function call, possibly at a stop sequence: %.200q", text)}
	}
	resp.Finish = llms.FinishToolCalls
	return resp, nil
}

// An objectScanner finds the end of a JSON object that arrives in chunks.
type objectScanner struct {
	depth                         int
	inString, isEscaped, isClosed bool
}

// scanChunk returns chunk without the bytes that follow the object's closing brace.
func (s *objectScanner) scanChunk(chunk string) string {
	for i := range len(chunk) {
		switch c := chunk[i]; {
		case s.isClosed:
			return chunk[:i]
		case s.isEscaped:
			s.isEscaped = false
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.isEscaped = c == '\\'
		case c == '{':
			s.depth++
		case c == '}':
			s.depth--
			s.isClosed = s.depth == 0
		}
	}
	return chunk
}
