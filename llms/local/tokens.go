package local

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/llamacpp"
)

const zeroWidthSpace = "\u200b"

// controlTokens is the set of strings that delimit the turns of a conversation. llama-server
// renders a request to one string before tokenization, so control tokens in message text are
// indistinguishable from the chat template's control tokens.
type controlTokens struct {
	texts              map[string]bool
	lengthsByFirstByte [256][]int // distinct lengths of texts, indexed by first byte
}

// tagPattern matches a tag such as <tool_call> or [INST]. pipeTagPattern matches a tag such as
// <|user|>.
var (
	tagPattern     = regexp.MustCompile(`^(<.*\pL.*>|\[/?[A-Z_]{2,}\])$`)
	pipeTagPattern = regexp.MustCompile(`<[|｜][^\s<>'"]+[|｜]>`)
)

// newControlTokens selects the tokens that vocabulary marks as control tokens and
// the tags that template emits, which many models leave unmarked. Other added
// tokens, such as <table>, are ordinary text.
func newControlTokens(vocabulary []llamacpp.Token, template string) *controlTokens {
	c := &controlTokens{texts: map[string]bool{}}
	for _, t := range vocabulary {
		if t.Control || (tagPattern.MatchString(t.Text) && (pipeTagPattern.MatchString(t.Text) || strings.Contains(template, t.Text))) {
			c.addToken(t.Text)
		}
	}
	for _, text := range pipeTagPattern.FindAllString(template, -1) {
		c.addToken(text) // some templates delimit turns with multi-token strings
	}
	return c
}

func (c *controlTokens) addToken(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	c.texts[text] = true
	if tokenLengths := &c.lengthsByFirstByte[text[0]]; !slices.Contains(*tokenLengths, len(text)) {
		*tokenLengths = append(*tokenLengths, len(text))
	}
}

// neutralizeText returns text with a zero-width space after the first character of each control
// token. A single-character token cannot be split, so U+FFFD replaces the token.
func (c *controlTokens) neutralizeText(text string) string {
	var b strings.Builder
	copyOffset := 0
	for i := range len(text) {
		if i < copyOffset || len(c.lengthsByFirstByte[text[i]]) == 0 {
			continue
		}
		_, runeSize := utf8.DecodeRuneInString(text[i:])
		switch hasTokenOfLength := func(n int) bool { return i+n <= len(text) && c.texts[text[i:i+n]] }; {
		case hasTokenOfLength(runeSize):
			b.WriteString(text[copyOffset:i] + "\uFFFD")
		case slices.ContainsFunc(c.lengthsByFirstByte[text[i]], hasTokenOfLength):
			b.WriteString(text[copyOffset:i+runeSize] + zeroWidthSpace)
		default:
			continue
		}
		copyOffset = i + runeSize
	}
	if copyOffset == 0 {
		return text
	}
	return b.String() + text[copyOffset:]
}

const stringLiteralSyntax = `"(?:[^"\\]|\\.)*"`

var stringLiteralPattern = regexp.MustCompile(stringLiteralSyntax)

// neutralizeJSON is neutralizeText for text that llama-server may parse as JSON and
// serialize again, which would decode \u003c to "<".
func (c *controlTokens) neutralizeJSON(text string) string {
	return c.neutralizeText(stringLiteralPattern.ReplaceAllStringFunc(text, func(literal string) string {
		var s string
		if json.Unmarshal([]byte(literal), &s) != nil {
			return literal
		}
		if neutralizedText := c.neutralizeText(s); neutralizedText != s {
			return jsontree.Quote(neutralizedText)
		}
		return literal
	}))
}
