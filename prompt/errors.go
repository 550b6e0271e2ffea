package prompt

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/prompt/internal/variable"
)

// An Error reports an invalid template, or an input that does not match the template.
type Error struct {
	Source string // a file name, a label such as "message 2", or "" for a single-message template
	Line   int    // 1-based line number; 0 if the error has no position
	Column int    // 1-based column number, in runes; 0 if unknown
	Err    error
}

func (e *Error) Error() string {
	var location []string
	if e.Source != "" {
		location = append(location, e.Source)
	}
	for _, n := range []int{e.Line, e.Column} {
		if n > 0 {
			location = append(location, fmt.Sprint(n))
		}
	}
	if len(location) == 0 {
		return fmt.Sprint("prompt: ", e.Err)
	}
	return fmt.Sprintf("prompt: %s: %v", strings.Join(location, ":"), e.Err)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// A source is a template's text, with the name and line offset that errors report.
type source struct {
	name       string
	text       string
	lineOffset int // number of lines in the file before text
}

// newError wraps err in an [*Error] with the line and column of the byte at offset in
// s.text. The message quotes fragment, the text at offset, unless fragment is empty.
func (s source) newError(offset int, fragment string, err error) error {
	if fragment != "" {
		err = fmt.Errorf("%s: %w", variable.Truncate(fragment), err)
	}
	precedingText := s.text[:offset]
	line := precedingText[strings.LastIndexByte(precedingText, '\n')+1:]
	return &Error{
		Source: s.name,
		Line:   s.lineOffset + strings.Count(precedingText, "\n") + 1,
		Column: utf8.RuneCountInString(line) + 1,
		Err:    err,
	}
}
