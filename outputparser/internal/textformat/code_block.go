package textformat

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/fence"
)

// A codeBlock is a fenced Markdown code block.
type codeBlock struct {
	precedingProse string // the prose between the previous block and this block
	language       string // the result of normalizeLanguage
	body           string
}

// splitCodeBlocks returns the code blocks of text, and the prose after the last block.
func splitCodeBlocks(text string) (blocks []codeBlock, trailingProse string, failure *decode.Failure) {
	for rest := text; rest != ""; {
		lineStart := len(text) - len(rest)
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if openingFence, ok := fence.FindOpening(line, getMarkedText); ok {
			body, afterBlock, closed := openingFence.CutBody(rest)
			if !closed {
				return nil, "", decode.NewFailure(decode.Truncated, "a fence that closes the code block", "the end of the reply")
			}
			blocks = append(blocks, codeBlock{text[:lineStart+openingFence.Offset], normalizeLanguage(openingFence.Info), dedent(body, openingFence.Indent)})
			text, rest = afterBlock, afterBlock
		}
	}
	return blocks, text, nil
}

// dedent removes the indentation that all non-blank lines of text share, up to indentBytes bytes.
func dedent(text string, indentBytes int) string {
	for line := range strings.Lines(text) {
		if indentBytes > 0 && !isBlank(line) {
			indentBytes = min(indentBytes, measureIndent(line))
		}
	}
	if indentBytes == 0 {
		return text
	}
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(line[min(indentBytes, measureIndent(line)):])
	}
	return b.String()
}

var languageAliases = map[string]string{
	"golang": "go", "py": "python", "python3": "python", "js": "javascript", "ts": "typescript", "yml": "yaml",
	"sh": "bash", "shell": "bash", "c++": "cpp", "cs": "csharp", "c#": "csharp", "rs": "rust", "rb": "ruby",
	"kt": "kotlin", "md": "markdown", "txt": "text", "plaintext": "text",
}

// normalizeLanguage returns the canonical name of the language in info, the info string of a fence.
func normalizeLanguage(info string) string {
	if end := strings.IndexAny(info, " \t:,{"); end > 0 {
		info = info[:end]
	}
	info = strings.ToLower(info)
	return cmp.Or(languageAliases[info], info)
}

func hasProse(blocks []codeBlock, trailingProse string) bool {
	return len(blocks) > 1 || !isBlank(blocks[0].precedingProse) || !isBlank(trailingProse)
}

var outputHeadingPattern = regexp.MustCompile(`(?i)\b(outputs?|prints|run (it|this)( with)?)\W*:\W*$`)

// ParseCodeBlock returns the only code block in text that is unmarked or marked with language. "" matches any language.
func ParseCodeBlock(text, language string) (code string, result Result, failure *decode.Failure) {
	blocks, trailingProse, failure := splitCodeBlocks(text)
	if failure != nil {
		return "", result, failure
	}
	expected := strings.TrimSpace(language + " code in a fenced block")
	language = normalizeLanguage(language)
	otherLanguage := ""
	for _, b := range blocks {
		switch {
		// An empty block after code may be the closing fences of a nested and an outer block.
		case (isBlank(b.body) && code == "") || decode.IsEllipsis(strings.TrimSpace(b.body)):
		case language != "" && b.language != "" && b.language != language:
			otherLanguage = b.language
		case b.language == "" && code != "" && language != "markdown" && outputHeadingPattern.MatchString(b.precedingProse):
		case code == "":
			code = b.body
		case b.body == code:
			result.recordRepairOnce("repeated_value")
		default:
			return "", result, decode.NewFailure(decode.Ambiguous, "one code block, with a longer fence than any inside it", "two different ones, "+quoteExcerpt(code)+" and "+quoteExcerpt(b.body))
		}
	}
	switch {
	case code == "" && otherLanguage != "":
		return "", result, decode.NewFailure(decode.Invalid, expected, "a block marked "+quoteExcerpt(otherLanguage))
	case code == "":
		return "", result, decode.NewFailure(decode.NoValue, expected, "none")
	case hasProse(blocks, trailingProse):
		result.recordRepairOnce("prose")
	}
	return code, result, nil
}
