package outputparser

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/fence"
	"github.com/catena/catena/outputparser/internal/scan"
)

// getCallSchema returns a schema that accepts any JSON object or array of objects.
var getCallSchema = sync.OnceValue(func() *Schema[json.RawMessage] {
	return must(FromJSONSchema[json.RawMessage]([]byte(`{"type": ["object", "array"], "items": {"type": "object"}}`)))
})

// parseCalls returns the calls in the text of response, or a failure if response has no call.
func (set *functionSet) parseCalls(response string) ([]llms.ToolCall, []Repair, *decode.Failure) {
	segments, repairs, failure := set.splitCallSequence(response)
	if failure != nil {
		return nil, nil, failure
	}
	if segments == nil {
		segments = []llms.ToolCall{{Arguments: response}}
	}
	var calls []llms.ToolCall
	for _, segment := range segments {
		if segment.Name != "" {
			calls = append(calls, segment)
			continue
		}
		doc, segmentRepairs, failure := getCallSchema().decode(segment.Arguments, &set.opts)
		if failure != nil && failure.Kind == decode.NoValue {
			break
		} else if failure != nil {
			return nil, nil, failure
		}
		v, err := jsontree.Parse(doc)
		if err != nil {
			return nil, nil, decode.NewFailure(decode.Invalid, set.expectedCall, textutil.Truncate(err.Error(), 200))
		}
		repairs = append(repairs, segmentRepairs...)
		for _, item := range set.listCalls(v) {
			call, ok := set.parseCall(&item)
			if !ok {
				return nil, nil, decode.NewFailure(decode.Invalid, set.expectedCall+`, as an object with only "name" and "arguments"`, fmt.Sprintf("%.80s", item.JSON()))
			}
			calls = append(calls, call)
		}
	}
	if calls == nil {
		return nil, nil, decode.NewFailure(decode.NoValue, set.expectedCall, "none")
	}
	return calls, repairs, nil
}

var (
	// callNamePattern matches the function name in "search({" and "Action: search\nAction Input: {".
	callNamePattern = regexp.MustCompile(`(?i)(?:^|\n)[ \t]*(?:(?:action|function|tool|name): *)?([\w.-]+)(?:(\()|:?\s*(?:(?:action input|arguments): *)?)\s*$`)

	// callSeparatorPattern matches the tags, fences and punctuation between calls.
	callSeparatorPattern = regexp.MustCompile("</?tool_calls?>|" + fence.JSONPattern + "|[,;)]")

	partialCallPattern   = regexp.MustCompile(`[}\]]|\w\(|^\s*["<]`)
	truncatedCallFailure = decode.NewFailure(decode.Truncated, "whole calls", "part of one after the last")
)

// splitCallSequence splits a response that has consecutive calls with no prose between them, or
// arguments after a function name. A segment without a Name is the unparsed JSON of a call. For any
// other response, segments is nil and the caller decodes response as one JSON value.
func (set *functionSet) splitCallSequence(response string) (segments []llms.ToolCall, repairs []Repair, failure *decode.Failure) {
	text, repairs, failure := normalizeResponse(response, &set.opts)
	if failure != nil {
		return nil, nil, failure
	}
	s := scan.Scanner{Text: scan.Text{S: text}, MaxDepth: set.opts.MaxDepth}
	pos := 0
	for {
		n := strings.IndexAny(text[pos:], "{[")
		if n < 0 {
			break
		}
		separatorText := callSeparatorPattern.ReplaceAllString(text[pos:pos+n], "")
		var segment llms.ToolCall
		if match := callNamePattern.FindStringSubmatchIndex(separatorText); match != nil && (match[4] >= 0 || set.findFunction(separatorText[match[2]:match[3]]) >= 0) {
			segment.Name, separatorText = separatorText[match[2]:match[3]], separatorText[:match[0]]
		}
		if s.ScanValue(pos + n); segments != nil && strings.TrimSpace(separatorText) != "" {
			return nil, nil, nil
		}
		if s.Status == scan.Truncated && segments != nil {
			return nil, nil, truncatedCallFailure
		} else if s.Status != scan.Complete {
			return nil, nil, nil
		}
		segment.Arguments, pos = text[pos+n:s.Pos], s.Pos
		segments = append(segments, segment)
	}
	if strings.HasSuffix(text, "<tool_call>") {
		return nil, nil, truncatedCallFailure
	}
	if len(segments) == 0 || (len(segments) == 1 && segments[0].Name == "") {
		return nil, nil, nil
	}
	// Text after the last segment may be a truncated call or the end of the last call.
	if rest := callSeparatorPattern.ReplaceAllString(text[pos:], ""); partialCallPattern.MatchString(rest) || set.findFunction(strings.TrimSpace(rest)) >= 0 {
		return nil, nil, truncatedCallFailure
	}
	return segments, append(repairs, Repair{Kind: "call_syntax"}), nil
}

// listCalls returns the calls in v: a call object, an array, or an array under a "*calls" key.
func (set *functionSet) listCalls(v jsontree.Value) []jsontree.Value {
	if v.Kind == jsontree.Object && len(v.Items) == 1 && v.Items[0].Kind == jsontree.Array && strings.HasSuffix(v.Items[0].Key, "calls") {
		if items := v.Items[0].Items; len(set.tools) > 1 || (len(items) > 0 && findArguments(&items[0]) != nil) {
			return items
		}
	}
	if v.Kind == jsontree.Array {
		return v.Items
	}
	return []jsontree.Value{v}
}

var (
	nameKeys     = []string{"name", "function", "tool", "action"}
	argumentKeys = []string{"arguments", "parameters", "args", "input", "action_input"}
)

func findArguments(v *jsontree.Value) *jsontree.Value {
	if i := slices.IndexFunc(v.Items, func(item jsontree.Value) bool { return slices.Contains(argumentKeys, item.Key) }); i >= 0 {
		return &v.Items[i]
	}
	return nil
}

// parseCall parses the call object v. ok is false if v has an unknown key, which may be a misplaced argument.
func (set *functionSet) parseCall(v *jsontree.Value) (call llms.ToolCall, ok bool) {
	arguments, unknownKeyCount := findArguments(v), 0
	var nestedCall *jsontree.Value
	for i := range v.Items {
		switch item := &v.Items[i]; {
		case item == arguments || (item.Key == "type" && item.Text == "function") || (item.Key == "id" && arguments != nil):
		case slices.Contains(nameKeys, item.Key) && item.Kind == jsontree.String && call.Name == "":
			call.Name = item.Text
		case (item.Key == "function" || item.Key == "function_call") && item.Get("name") != nil && nestedCall == nil:
			nestedCall = item
		default:
			unknownKeyCount++
		}
	}
	switch {
	case nestedCall != nil && call.Name == "" && arguments == nil && (unknownKeyCount == 0 || (unknownKeyCount == 1 && v.Get("id") != nil)):
		return set.parseCall(nestedCall)
	case call.Name != "" && arguments != nil:
		if arguments.Kind == jsontree.String {
			call.Arguments = arguments.Text
		} else if arguments.Kind != jsontree.Null {
			call.Arguments = string(arguments.JSON())
		}
		return call, unknownKeyCount == 0 && nestedCall == nil
	case call.Name != "" && set.findFunction(call.Name) >= 0:
		return call, unknownKeyCount == 0 && nestedCall == nil
	case len(v.Items) == 1 && v.Items[0].Kind == jsontree.Object && set.findFunction(v.Items[0].Key) >= 0:
		return llms.ToolCall{Name: v.Items[0].Key, Arguments: string(v.Items[0].JSON())}, true
	}
	// With exactly one function in set, v may be the arguments without a function name.
	return llms.ToolCall{Name: set.tools[0].Name, Arguments: string(v.JSON())}, len(set.tools) == 1
}
