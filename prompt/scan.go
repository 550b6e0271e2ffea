package prompt

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// A braceTemplate is a message template split into literal text and variables.
type braceTemplate struct {
	literals           []string // the text before each variable, and after the last variable
	variables          []token
	suspectedVariables []token // literal text that resembles a variable
}

// A token is a dotted name and its byte range in the source.
type token struct {
	name       string
	start, end int
}

// A braceKind is the kind of an unclosed opening brace.
type braceKind byte

const (
	noBrace      braceKind = iota
	doubledBrace           // an escaped brace "{{", closed by "}}"
	singleBrace            // a "{" that does not start a variable, closed by "}"
	jsonBrace              // a "{" followed by a quoted JSON key
)

// A scanner splits a template into text and variables.
//
// Whether }} is one escaped brace or the end of two JSON objects depends on the stack
// openBraces. A template that LangChain accepts has no unpaired single brace, so the
// scanner produces the same result as LangChain. Lookahead stops at the second brace, so
// scanning takes linear time.
type scanner struct {
	source
	braceTemplate
	pos            int
	openBraces     []braceKind
	inString       bool   // pos is inside a raw JSON string, where braces are not nested or escaped
	pendingLiteral []byte // the literal text scanned since the last variable
}

func scanTemplate(src source) (braceTemplate, error) {
	s := scanner{source: src}
	for s.pos < len(s.text) {
		switch remainingText := s.text[s.pos:]; {
		case remainingText[0] == '{':
			if err := s.scanOpeningBrace(remainingText); err != nil {
				return braceTemplate{}, err
			}
		case remainingText[0] == '}' && !s.inString:
			s.scanClosingBrace(remainingText)
		case s.inString && (strings.HasPrefix(remainingText, `\"`) || strings.HasPrefix(remainingText, `\\`)):
			s.consumeLiteral(2)
		default:
			if remainingText[0] == '"' && s.peekBrace() == jsonBrace {
				s.inString = !s.inString
			} else if remainingText[0] == '\n' {
				s.inString = false // an unbalanced quote affects at most one line
			}
			s.consumeLiteral(1)
		}
	}
	s.literals = append(s.literals, string(s.pendingLiteral))
	return s.braceTemplate, nil
}

func (s *scanner) consumeLiteral(n int) {
	s.pendingLiteral = append(s.pendingLiteral, s.text[s.pos:s.pos+n]...)
	s.pos += n
}

func (s *scanner) peekBrace() braceKind {
	if len(s.openBraces) == 0 {
		return noBrace
	}
	return s.openBraces[len(s.openBraces)-1]
}

func (s *scanner) scanOpeningBrace(remainingText string) error {
	if strings.HasPrefix(remainingText, "{{") {
		if innerText, ok := cutAtBrace(remainingText[2:], "}}"); ok {
			s.recordSuspectedVariable(innerText, len(innerText)+4)
		}
		if s.inString {
			s.consumeLiteral(2)
			return nil
		}
		s.openBraces = append(s.openBraces, doubledBrace)
		s.consumeLiteral(1)
		s.pos++
		return nil
	}

	innerText, isClosed := cutAtBrace(remainingText[1:], "}")
	name := parseLeadingName(innerText)
	if isClosed && name != "" && name == innerText {
		end := s.pos + len(name) + 2
		s.literals = append(s.literals, string(s.pendingLiteral))
		s.variables = append(s.variables, token{name, s.pos, end})
		s.pos, s.pendingLiteral = end, s.pendingLiteral[:0]
		return nil
	}
	if name != "" {
		if suffix, err := checkPythonSyntax(remainingText[1+len(name):]); err != nil {
			return s.newError(s.pos, "{"+name+suffix, err)
		}
	}
	if isClosed && jinjaTagPattern.MatchString(innerText) {
		return s.newError(s.pos, "{"+innerText+"}", errJinja)
	}
	if isClosed {
		s.recordSuspectedVariable(innerText, len(innerText)+2)
	} else if name != "" && !strings.HasPrefix(innerText[len(name):], ":") { // the closing brace is missing
		s.recordSuspectedVariable(name, len(name)+1)
	}
	switch {
	case s.inString:
	case strings.HasPrefix(strings.TrimSpace(innerText), `"`):
		s.openBraces = append(s.openBraces, jsonBrace)
	default:
		s.openBraces = append(s.openBraces, singleBrace)
	}
	s.consumeLiteral(1)
	return nil
}

func (s *scanner) scanClosingBrace(remainingText string) {
	s.consumeLiteral(1)
	if s.peekBrace() <= doubledBrace && strings.HasPrefix(remainingText, "}}") {
		s.pos++
	}
	if len(s.openBraces) > 0 {
		s.openBraces = s.openBraces[:len(s.openBraces)-1]
	}
}

// cutAtBrace returns the text of s before the first brace, and whether closingDelimiter starts at that brace.
func cutAtBrace(s, closingDelimiter string) (innerText string, isClosed bool) {
	i := strings.IndexAny(s, "{}")
	if i < 0 {
		return s, false
	}
	return s[:i], strings.HasPrefix(s[i:], closingDelimiter)
}

// parseLeadingName returns the dotted name at the start of s, or "". A name must
// contain a letter, so that {3} and {1.5} are literal text.
func parseLeadingName(s string) string {
	end, hasLetter := len(s), false
	afterSeparator := true // a dot or hyphen may only follow a word
	for i, r := range s {
		isLetter := r == '_' || unicode.IsLetter(r)
		isSeparator := r == '.' || r == '-'
		if (isSeparator && afterSeparator) || (!isSeparator && !isLetter && !unicode.IsDigit(r) && !unicode.IsMark(r)) {
			end = i
			break
		}
		afterSeparator, hasLetter = isSeparator, hasLetter || isLetter
	}
	if !hasLetter {
		return ""
	}
	return strings.TrimRight(s[:end], ".-")
}

// pythonPatterns match the suffixes that str.format allows after a name. A format spec
// must follow Python's grammar, so that {name: string} and {color:red} are literal text.
var pythonPatterns = []struct {
	pattern     *regexp.Regexp
	description string
}{
	{regexp.MustCompile(`^![rsa](:[^{}]*)?}`), "a conversion such as !r"},
	{regexp.MustCompile(`^\[[^{}\]\n]+\]([.\[!:][^{}\n]*)?}`), "an index"},
	{regexp.MustCompile(`^:(([^{}]?[<>=^])?[-+]?z?#?(\d*|\{\w+\})[,_]?(\.(\d+|\{\w+\}))?[bcdeEfFgGnosxX%]?| \d*[,_]?\.\d+[eEfFgG%]|%[^{}\n]+)}`), "a format spec"},
}

// jinjaTagPattern matches the text between the braces of a Jinja "for" or "if" tag.
var (
	jinjaTagPattern = regexp.MustCompile(`(?s)^%[-+]?\s*(if|for)\s.*%$`)
	errJinja        = errors.New("a Jinja tag is not supported: use NewGo for loops and conditions, or double the braces to keep them as text")
)

// checkPythonSyntax returns the matched prefix of s and an error if an element of pythonPatterns matches s.
func checkPythonSyntax(s string) (string, error) {
	if s == "" || !strings.ContainsAny(s[:1], "![:") {
		return "", nil
	}
	for _, p := range pythonPatterns {
		if match := p.pattern.FindString(s); match != "" {
			return match, errors.New(p.description + " is not supported: prepare the value in Go or use NewGo, or double the braces to keep them as text")
		}
	}
	return "", nil
}

// recordSuspectedVariable appends a token of byteCount bytes at s.pos to s.suspectedVariables if innerText is a
// variable in Go template, Jinja or Mustache syntax, or a name with spaces.
func (s *scanner) recordSuspectedVariable(innerText string, byteCount int) {
	name, _, _ := strings.Cut(innerText, "|")
	name = strings.Trim(name, " \t-#")
	for _, keyword := range [...]string{"range .", "if .", "with ."} {
		if strings.HasPrefix(name, keyword) {
			name = name[len(keyword)-1:]
		}
	}
	if name != "." {
		name = strings.TrimPrefix(name, ".")
		if identifier := strings.ReplaceAll(name, " ", "_"); name == "" || parseLeadingName(identifier) != identifier {
			return
		}
	}
	s.suspectedVariables = append(s.suspectedVariables, token{name, s.pos, s.pos + byteCount})
}
