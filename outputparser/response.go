package outputparser

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser/internal/decode"
)

// checkFinished returns an error if resp is nil, truncated or a refusal. An llms.Model never
// returns such a response, but other implementations of llms.LLM may.
func checkFinished(resp *llms.Response) error {
	if resp == nil {
		return errors.New("outputparser: resp is nil")
	}
	return resp.Err()
}

// getResponseText returns the text of resp. It fails if checkFinished fails or resp has a tool
// call, because text that accompanies a tool call is not the final output.
func getResponseText(resp *llms.Response) (string, error) {
	if err := checkFinished(resp); err != nil {
		return "", err
	}
	if calls := resp.ToolCalls(); len(calls) > 0 {
		return "", newUnexpectedCallError("text", calls[0])
	}
	return resp.Text(), nil
}

func newUnexpectedCallError(expected string, call llms.ToolCall) error {
	return newError(decode.NewFailure(decode.NoValue, expected, fmt.Sprintf("a call of the function %.80q", call.Name)), call.Arguments)
}

// normalizeResponse converts the line endings of response to "\n", and removes a byte order mark,
// reasoning, end tokens and an echo of the instructions.
func normalizeResponse(response string, opts *decode.Options) (string, []Repair, *decode.Failure) {
	if failure := decode.CheckSize(response, opts.MaxBytes); failure != nil {
		return "", nil, failure
	}
	text, hasBOM := strings.CutPrefix(response, "\uFEFF")
	text, repairs, failure := stripReasoning(strings.ReplaceAll(text, "\r\n", "\n"), opts.MaxBytes)
	if failure != nil {
		return "", nil, failure
	}
	if !utf8.ValidString(text) {
		return "", nil, decode.NewFailure(decode.Invalid, "UTF-8 text", "bytes that are not")
	}
	if hasBOM {
		repairs = append(repairs, Repair{Kind: "bom"})
	}
	if before, after, ok := strings.Cut(text, opts.Instructions); ok && (before == "" || strings.HasSuffix(before, "\n")) {
		text, repairs = before+after, append(repairs, Repair{Kind: "prose"})
	}
	trimmedText := decode.TrimEndTokens(text)
	if strings.TrimSpace(text[len(trimmedText):]) != "" {
		repairs = append(repairs, Repair{Kind: "end_token"})
	}
	return trimmedText, repairs, nil
}

// stripReasoning removes reasoning from response. It fails if response exceeds maxBytes or the remaining text is blank.
func stripReasoning(response string, maxBytes int) (string, []Repair, *decode.Failure) {
	if failure := decode.CheckSize(response, maxBytes); failure != nil {
		return "", nil, failure
	}
	switch text, failure := decode.StripReasoning(response); {
	case failure != nil:
		return "", nil, failure
	case strings.TrimSpace(text) == "":
		return "", nil, decode.NewFailure(decode.NoValue, "some text", "none")
	case len(text) != len(response):
		return text, []Repair{{Kind: "think"}}, nil
	}
	return response, nil, nil
}

// getArguments returns call.Arguments, or "{}" if call.Arguments is blank. Providers send "" for an empty object.
func getArguments(call llms.ToolCall) string {
	if strings.TrimSpace(call.Arguments) == "" {
		return "{}"
	}
	return call.Arguments
}

// applyOutputEncoding returns opts with the output encoding of resp, which may be nil.
func applyOutputEncoding(opts decode.Options, resp *llms.Response) decode.Options {
	if resp != nil {
		opts.Wrapper, opts.NullForAbsent = resp.Output.Wrapper, resp.Output.NullForAbsent
	}
	return opts
}
