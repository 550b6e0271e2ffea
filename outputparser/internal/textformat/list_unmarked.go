package textformat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/scan"
)

// These patterns distinguish a list without markers from a sentence.
var (
	introductionPattern  = regexp.MustCompile(`(?i)^(((sure|okay|ok|certainly|of course)[,.!]? )?(here (is|are)|here['’]s)\b[^:]*|[^:,]* (is|are|includes?)|\**(final )?(answer|list|items|output|result)\**):\**\s+`)
	greetingPattern      = regexp.MustCompile(`(?i)^(sure|okay|ok|certainly|of course|absolutely|here (you go|it is|they are))\b.*[.!]$`)
	negationPattern      = regexp.MustCompile(`(?i)^(no|not|none|nothing) `)
	interjectionPattern  = regexp.MustCompile(`^(Yes|Okay|Ok|Well|Certainly|Absolutely|Of course|However|For example|As requested)$`)
	letteredItemPattern  = regexp.MustCompile(`^\(?[a-zA-Z][.)] `)
	bracketedListPattern = regexp.MustCompile(`^\[(\pL[^][{}"']*,[^][{}"']*)\]$`)
	monthDayPattern      = regexp.MustCompile(`(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d{1,2}(st|nd|rd|th)?$`)
	abbreviationPattern  = regexp.MustCompile(`(?i)(\.\pL|\b(inc|ltd|co|corp|jr|sr|st|bros|etc)|\.)\.$`)

	sentenceWords = newWordSet("i i'm i’m i'd i've you we is are was were isn't aren't cannot can't can’t don't don’t doesn't there please sorry sure unfortunately include includes unable here's")
)

func newWordSet(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

// parseUnmarkedList parses text as a comma-separated or line-separated list. It returns nil, nil if text is JSON.
func (p *listParser) parseUnmarkedList(text string) ([]string, *decode.Failure) {
	lines, failure := p.extractListLines(text)
	if failure != nil {
		return nil, failure
	}
	if m := bracketedListPattern.FindStringSubmatch(strings.TrimSpace(text)); m != nil && !json.Valid([]byte(m[0])) {
		p.recordRepairOnce("item_markup")
		return p.parseCommaList(m[1])
	}
	if startsJSON(lines[0]) {
		return nil, nil
	}
	if !slices.ContainsFunc(lines[:len(lines)-1], func(line string) bool { return !strings.HasSuffix(line, ",") }) {
		return p.parseCommaList(strings.Join(lines, " "))
	}
	if (letteredItemPattern.MatchString(lines[0]) && letteredItemPattern.MatchString(lines[1])) ||
		(startsLikeTitle(lines[0]) && !slices.ContainsFunc(lines[1:], func(line string) bool { return !startsLower(line) })) {
		return nil, decode.NewFailure(decode.Ambiguous, expectedList, "several lines, among them "+quoteExcerpt(lines[0]))
	}
	items := make([]string, len(lines))
	for i, line := range lines {
		fields, failure := splitFields(line)
		switch {
		case failure != nil:
			return nil, failure
		case len(fields) > 1 || (line[0] == '-' && len(line) > 1 && !scan.IsDigit(line[1])) || strings.ContainsAny(line[:1], "#|") || strings.HasSuffix(line, ":"):
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, "several lines, among them "+quoteExcerpt(line))
		case !fields[0].isQuoted && (isSentence(line) || (endsSentence(line) && !abbreviationPattern.MatchString(line))):
			return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(line))
		}
		items[i] = p.getItemText(fields[0])
	}
	return items, nil
}

// extractListLines returns the lines of text without the prose before and after the list.
func (p *listParser) extractListLines(text string) (lines []string, failure *decode.Failure) {
	hasHeading, afterBlankLine, afterProse := false, false, false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			afterBlankLine = lines != nil
			continue
		}
		if lines == nil {
			if !startsJSON(line) && line[0] != '"' && isRefusal(line) {
				return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(line))
			}
			isHeading := strings.HasSuffix(strings.TrimRight(line, "*"), ":")
			if (isHeading && !hasHeading) || (len(line) < 200 && greetingPattern.MatchString(line) && !strings.Contains(line, ":")) {
				hasHeading = hasHeading || isHeading
				p.recordRepairOnce("prose")
				continue
			}
			if n := len(introductionPattern.FindString(getPrefix(line))); n > 0 && n < len(line) && !startsJSON(line) && line[0] != '"' {
				p.recordRepairOnce("prose")
				line = line[n:]
			}
			if startsJSON(line) {
				return []string{line}, nil
			}
		}
		switch {
		case lines != nil && (isClosingRemark(line) || (afterBlankLine && endsSentence(line) && isSentence(line) && isRemark(line) && !strings.ContainsAny(line, ",:"))):
			p.recordRepairOnce("prose")
			afterProse = true
		case line == "[]" && len(lines) == 1 && endsSentence(lines[0]) && isSentence(lines[0]):
			return []string{line}, nil
		case (afterBlankLine || afterProse) && isSentence(lines[0]):
			return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(lines[0]))
		case afterBlankLine || afterProse:
			return nil, decode.NewFailure(decode.Ambiguous, "one list and nothing else", "more after it: "+quoteExcerpt(line))
		default:
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return nil, decode.NewFailure(decode.NoValue, expectedList, "none")
	}
	return lines, nil
}

// isSentence reports whether text has more than 7 words, a word in sentenceWords, or punctuation such as a final "?".
func isSentence(text string) bool {
	wordCount := 0
	for word := range strings.FieldsSeq(text) {
		isNumeral := len(word) <= 2 && strings.HasSuffix(text, word) // as in "Elizabeth I"
		if wordCount++; wordCount > 7 || (sentenceWords[strings.ToLower(strings.TrimRight(word, ".,!?"))] && !isNumeral) {
			return true
		}
	}
	return strings.HasSuffix(text, "?") || strings.ContainsAny(text, "。？！") || strings.Contains(text, "! ")
}

// isName reports whether text is one word or a proper name, such as "New York". Other text that is
// the only item of a list may be a status message, such as "Access denied".
func isName(text string) bool {
	_, rest, _ := strings.Cut(text, " ")
	return !startsLower(rest) && !negationPattern.MatchString(getPrefix(text)) && !strings.Contains(text, ": ") && !strings.Contains(text, "</")
}

func startsLikeTitle(s string) bool {
	firstRune, _ := utf8.DecodeRuneInString(s)
	return unicode.IsUpper(firstRune) || firstRune == '*'
}

func startsLower(s string) bool {
	firstRune, _ := utf8.DecodeRuneInString(s)
	return unicode.IsLower(firstRune)
}

// isPreamble reports whether firstField has a label such as "Note: ", or is an interjection and secondField isn't "no".
func isPreamble(firstField, secondField string) bool {
	return strings.Contains(firstField, ": ") || strings.Contains(firstField, ":*") ||
		(interjectionPattern.MatchString(getPrefix(firstField)) && !strings.EqualFold(secondField, "no"))
}

func (p *listParser) parseCommaList(line string) ([]string, *decode.Failure) {
	fields, failure := splitFields(line)
	if failure != nil {
		return nil, failure
	}
	fieldCount := len(fields)
	lastField := &fields[fieldCount-1]
	if isElision(lastField.text) || trailingElisionPattern.MatchString(lastField.text[max(0, len(lastField.text)-20):]) {
		return nil, decode.NewFailure(decode.Invalid, "every item written out", "a list that trails off")
	}
	hasEndPunctuation := !lastField.isQuoted && endsSentence(lastField.text) && !abbreviationPattern.MatchString(lastField.text)
	items := make([]string, fieldCount)
	for i, f := range fields {
		switch spaceCount := strings.Count(f.text, " "); {
		case f.isQuoted:
		case isSentence(f.text) || ((hasEndPunctuation || fieldCount == 1) && spaceCount > 2) || (hasEndPunctuation && fieldCount < 3) || (fieldCount == 1 && !isName(f.text)):
			return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(line))
		case f.text == "" && i == fieldCount-1:
			return nil, decode.NewFailure(decode.Truncated, "an item after the last comma", "the end of the list")
		case f.text == "":
			return nil, decode.NewFailure(decode.Invalid, "text in every item", "an empty one")
		case strings.Contains(f.text, ";") || (i == 0 && fieldCount > 1 && isPreamble(f.text, fields[1].text)) ||
			(i < fieldCount-1 && len(fields[i+1].text) >= 4 && scan.IsDigit(fields[i+1].text[3]) && monthDayPattern.MatchString(f.text)):
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, "items with unclear bounds, at "+quoteExcerpt(f.text))
		}
		items[i] = p.getItemText(f)
	}
	if hasEndPunctuation {
		var ok bool
		if lastField.text, ok = strings.CutSuffix(lastField.text, "."); !ok {
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, "a mark that may belong to the last item, "+quoteExcerpt(lastField.text))
		}
		p.recordRepairOnce("prose")
	}
	if !lastField.isQuoted {
		word, rest, _ := strings.Cut(lastField.text, " ")
		if fieldCount > 1 && rest != "" && (word == "and" || word == "or" || word == "&") {
			lastField.text, lastField.hasConjunction = rest, true
		} else if strings.Contains(lastField.text, " and ") || strings.Contains(lastField.text, " or ") {
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, "what may be one item or two, "+quoteExcerpt(lastField.text))
		}
	}
	if items[fieldCount-1] = p.getItemText(*lastField); lastField.hasConjunction {
		p.recordRepairOnce("conjunction")
	}
	return items, nil
}

// A field is one comma-separated part of a line.
type field struct {
	text           string
	isQuoted       bool
	hasConjunction bool // whether a conjunction such as "and" precedes text
}

func (p *listParser) getItemText(f field) string {
	if f.isQuoted {
		return f.text
	}
	return p.trimMarkup(f.text)
}

// splitFields splits line at the commas outside quotes, brackets and numbers.
func splitFields(line string) (fields []field, failure *decode.Failure) {
	spaceAfterComma := strings.Contains(line, ", ")
	for rest, hasNextField := line, true; hasNextField; {
		var f field
		rest = strings.TrimSpace(rest)
		if after, ok := strings.CutPrefix(rest, "and "); ok && fields != nil && getClosingQuote(after) != "" {
			rest, f.hasConjunction = after, true
		}
		if closingQuote := getClosingQuote(rest); closingQuote != "" {
			f.isQuoted = true
			f.text, rest, failure = cutQuoted(rest, closingQuote)
		} else {
			f.text, rest, failure = cutUnquoted(rest, spaceAfterComma)
		}
		if failure != nil {
			return nil, failure
		}
		_, commaLength := utf8.DecodeRuneInString(rest)
		fields, rest, hasNextField = append(fields, f), rest[commaLength:], commaLength > 0
	}
	return fields, nil
}

func isComma(r rune) bool { return r == ',' || r == '，' || r == '、' }

// getClosingQuote returns the closing quote for the opening quote at the start of s, or "".
func getClosingQuote(s string) string {
	switch firstRune, _ := utf8.DecodeRuneInString(s); firstRune {
	case '"', '\'', '`':
		return s[:1]
	case '“':
		return "”"
	}
	return ""
}

// cutQuoted returns the item that starts s and ends at closingQuote, and the suffix of s from the next comma.
func cutQuoted(s, closingQuote string) (text, rest string, failure *decode.Failure) {
	var b strings.Builder
	for rest = s[len(closingQuote):]; ; {
		part, after, closed := strings.Cut(rest, closingQuote)
		if !closed {
			return "", "", decode.NewFailure(decode.Truncated, "a closing quote", "none after "+quoteExcerpt(s))
		}
		rest = strings.TrimLeft(after, " \t")
		nextRune, _ := utf8.DecodeRuneInString(rest)
		switch {
		case strings.HasPrefix(after, closingQuote): // a doubled quote is an escaped quote, as in CSV
			rest = after[len(closingQuote):]
		case strings.HasSuffix(part, `\`):
			part, rest = part[:len(part)-1], after
		case rest == "" || rest == "." || isComma(nextRune):
			return b.String() + part, strings.TrimPrefix(rest, "."), nil
		case closingQuote == "'" && len(rest) == len(after): // the quote is an apostrophe inside the item
		default:
			return "", "", decode.NewFailure(decode.Ambiguous, expectedList, "more after a closing quote, at "+quoteExcerpt(s))
		}
		b.WriteString(part)
		b.WriteString(closingQuote)
	}
}

// cutUnquoted splits s at the comma after its first item. spaceAfterComma is true if the line contains ", ".
func cutUnquoted(s string, spaceAfterComma bool) (text, rest string, failure *decode.Failure) {
	depth, inQuotes := 0, false
	for i, r := range s {
		switch {
		case r == '“' || r == '”' || (r == '"' && (inQuotes || i == 0 || !scan.IsDigit(s[i-1]))): // a " after a digit is the inch symbol
			inQuotes = !inQuotes
		case inQuotes:
		case r == '(' || r == '[' || r == '{' || r == '（':
			depth++
		case r == ')' || r == ']' || r == '}' || r == '）':
			depth = max(depth-1, 0)
		case depth > 0 || !isComma(r):
		case spaceAfterComma && isThousandsSeparator(s, i):
		case isThousandsSeparator(s, i) || (spaceAfterComma && r == ',' && i > 0 && i+1 < len(s) && scan.IsDigit(s[i-1]) && scan.IsDigit(s[i+1])):
			return "", "", decode.NewFailure(decode.Ambiguous, expectedList, "a comma that may be part of a number, at "+quoteExcerpt(s))
		default:
			return strings.TrimSpace(s[:i]), s[i:], nil
		}
	}
	if depth > 0 || inQuotes {
		return "", "", decode.NewFailure(decode.Truncated, "a closing bracket or quote", "none in "+quoteExcerpt(s))
	}
	return s, "", nil
}

// isThousandsSeparator reports whether s[i] is a comma between a digit and exactly 3 digits.
func isThousandsSeparator(s string, i int) bool {
	return i > 0 && i+3 < len(s) && s[i] == ',' && scan.IsDigit(s[i-1]) && scan.IsDigit(s[i+1]) && scan.IsDigit(s[i+2]) && scan.IsDigit(s[i+3]) &&
		(i+4 == len(s) || !scan.IsDigit(s[i+4]))
}
