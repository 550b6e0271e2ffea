package prompt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/variable"
)

// Load reads a template in the syntax of [New] from the file name in fsys, such as
// an embed.FS. The file is one user message, or a conversation if it has headers:
//
//	[system]
//	You are a {cuisine} chef.
//
//	[history past_turns]
//
//	[user]
//	What is the recipe for {dish}?
//
// [assistant] starts an assistant message. A backslash before a header escapes the
// header. Messages in opts are inserted after the file's leading system messages.
//
// The file is UTF-8, or UTF-16 with a byte order mark. Line endings are normalized
// to \n. Each message's leading blank lines and trailing whitespace are removed.
func Load[I any](fsys fs.FS, name string, opts ...Option) (*PromptTemplate[I], error) {
	return loadTemplate[I](compileBraceTemplate, fsys, name, opts)
}

// LoadGo is like [Load], but parses the file name in fsys in the syntax of [NewGo].
func LoadGo[I any](fsys fs.FS, name string, opts ...Option) (*PromptTemplate[I], error) {
	return loadTemplate[I](compileGoTemplate, fsys, name, opts)
}

func loadTemplate[I any](compile compileFunc, fsys fs.FS, name string, opts []Option) (*PromptTemplate[I], error) {
	file, err := readText(fsys, name)
	if err != nil {
		return nil, err
	}
	entries, err := splitMessages(file)
	if err != nil {
		return nil, err
	}
	return buildTemplate[I](compile, entries, opts)
}

var lineEndingReplacer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(fsys fs.FS, name string) (source, error) {
	if !fs.ValidPath(name) { // fs.ReadFile would report only "invalid argument"
		return source{}, &Error{Source: name, Err: errors.New(`expected a path within the file system, with no leading "/", "./" or "../"`)}
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return source{}, &Error{Err: err}
	}
	// If data is not valid UTF-8, text is the prefix before the first invalid byte.
	text, _, err := transform.Bytes(transform.Chain(textunicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	text, _, hasNUL := bytes.Cut(text, []byte{0})
	file := source{name: name, text: lineEndingReplacer.Replace(string(text))}
	if err != nil || hasNUL {
		return source{}, file.newError(len(file.text), "", errors.New("this is not UTF-8 text: save the file as UTF-8"))
	}
	return file, nil
}

const historyHeader = "history"

// headerRoles maps each header keyword, including LangChain's "human" and "ai", to a role.
var headerRoles = map[string]llms.Role{
	"system":    llms.RoleSystem,
	"user":      llms.RoleUser,
	"human":     llms.RoleUser,
	"assistant": llms.RoleAssistant,
	"ai":        llms.RoleAssistant,
}

// headerPattern matches a trimmed line that starts with a bracketed keyword. The pattern
// accepts Unicode spaces, because pasted text often contains U+00A0.
var headerPattern = regexp.MustCompile(`^\\*\[[\s\p{Zs}]*(\pL+)(?:[\s\p{Zs}]+([^\s\p{Zs}\]]+))?[\s\p{Zs}]*\](.*)`)

// parseHeader parses line into an entry with no message text. isHeader is also true for
// an escaped header, and for a malformed or misspelled header, which returns an error.
func parseHeader(line string) (_ entry, isHeader bool, _ error) {
	const escapeHint = "or put a backslash before it to keep it as text"
	match := headerPattern.FindStringSubmatch(strings.TrimSpace(line))
	if match == nil {
		return entry{}, false, nil
	}
	keyword, argument, trailingText := strings.ToLower(match[1]), match[2], match[3]
	switch role := headerRoles[keyword]; {
	case keyword == historyHeader:
		return entry{source: source{text: cmp.Or(argument, historyHeader)}}, trailingText == "", nil
	case role != "" && argument == "" && trailingText == "":
		return entry{role: role}, true, nil
	case role != "" && argument == "" && trailingText[0] != '(': // "(" would start a Markdown link target
		return entry{}, true, fmt.Errorf("[%s] must be on a separate line, %s", keyword, escapeHint)
	case trailingText == "" && (isTypo(keyword, historyHeader) || (argument == "" && isTypo(keyword, "system", "user", "assistant"))):
		return entry{}, true, fmt.Errorf("[%s] is not a header: write [system], [user], [assistant] or [history], %s", keyword, escapeHint)
	}
	return entry{}, false, nil
}

// isTypo reports whether word differs from one of keywords by one edit or one transposition.
func isTypo(word string, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		for i := 1; i < len(keyword); i++ {
			if word == keyword[:i-1]+keyword[i:i+1]+keyword[i-1:i]+keyword[i+1:] {
				return true
			}
		}
		return variable.ComputeDistance(word, keyword) == 1
	})
}

// splitMessages splits file at its headers. A file with no header is one user message.
func splitMessages(file source) ([]entry, error) {
	var (
		entries      []entry
		currentEntry = entry{role: llms.RoleUser, source: source{name: file.name}}
		hasHeader    bool
		body         strings.Builder
		lineNumber   int
	)
	newLineError := func(err error) error { return &Error{Source: file.name, Line: lineNumber, Err: err} }
	flushEntry := func() {
		if currentEntry.role != "" {
			currentEntry.text = strings.TrimRightFunc(body.String(), unicode.IsSpace)
		}
		entries = append(entries, currentEntry)
		body.Reset()
	}
	for line := range strings.Lines(file.text) {
		lineNumber++
		nextEntry, isHeader, err := parseHeader(line)
		if isHeader && strings.TrimSpace(line)[0] == '\\' {
			line = strings.Replace(line, `\`, "", 1)
		} else if isHeader {
			if err != nil {
				return nil, newLineError(err)
			}
			if hasHeader {
				flushEntry()
			} else if body.Len() > 0 {
				return nil, newLineError(errors.New("the text above this first header is outside any message: add a header before it"))
			}
			// lineOffset refers to the header line until the message's first non-blank line is read.
			nextEntry.name, nextEntry.lineOffset = file.name, lineNumber-1
			currentEntry, hasHeader = nextEntry, true
			continue
		}
		if body.Len() == 0 {
			if strings.TrimSpace(line) == "" {
				continue
			}
			if currentEntry.role == "" {
				return nil, newLineError(errors.New("text after [history] requires a message header"))
			}
			currentEntry.lineOffset = lineNumber - 1
		}
		body.WriteString(line)
	}
	flushEntry()
	return entries, nil
}
