package textformat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catena/catena/outputparser/internal/decode"
)

// A listMarker is the bullet or number that starts an item.
type listMarker struct {
	indent int
	bullet rune // 0 if the marker is a number
	number int
	text   string // the item text after the marker
}

func parseMarker(line string) (listMarker, bool) {
	m := listMarker{indent: measureIndent(line)}
	text := strings.TrimSpace(line)
	firstRune, runeLength := utf8.DecodeRuneInString(text)
	rest := text[runeLength:]
	spaceOptional := firstRune == '•'
	if strings.ContainsRune("-*+•–—‣◦·●▪", firstRune) {
		m.bullet = firstRune
	} else {
		digits := strings.TrimPrefix(text, "(")
		rest = strings.TrimLeft(digits, "0123456789")
		digitCount := len(digits) - len(rest)
		if digitCount == 0 || digitCount > 7 || rest == "" || (rest[0] != '.' && rest[0] != ')') {
			return m, false
		}
		m.number, _ = strconv.Atoi(digits[:digitCount]) // cannot fail, because n is at most 7
		rest = rest[1:]
		nextRune, _ := utf8.DecodeRuneInString(rest)
		spaceOptional = unicode.IsLetter(nextRune) && !strings.ContainsAny(rest, ".,")
	}
	m.text = strings.TrimSpace(rest)
	isHorizontalRule := m.bullet != 0 && len(text) > 4 && strings.Trim(text, "-* ") == ""
	return m, !isHorizontalRule && (spaceOptional || rest == "" || measureIndent(rest) > 0)
}

// getMarkedText returns the text after the list marker of line, or "" if it has none.
func getMarkedText(line string) string {
	if m, ok := parseMarker(line); ok {
		return m.text
	}
	return ""
}

func hasMarker(text string) bool {
	for line := range strings.Lines(text) {
		if _, ok := parseMarker(line); ok {
			return true
		}
	}
	return false
}

func (p *listParser) parseMarkedList(text string) ([]string, *decode.Failure) {
	var (
		items                      []string
		itemParts                  []string // the lines of the current item
		firstMarker, lastMarker    listMarker
		introduction               string // the last line before the list
		afterBlankLine, afterProse bool   // whether a blank line or prose follows the last item
	)
	for line := range strings.Lines(text) {
		m, isItem := parseMarker(line)
		trimmedLine := strings.TrimSpace(line)
		switch {
		case trimmedLine == "":
			afterBlankLine = true
			continue
		case isItem && itemParts == nil:
			if firstMarker = m; m.number > 1 {
				return nil, decode.NewFailure(decode.Invalid, "a list that is numbered from 1", quoteExcerpt(line))
			}
			if introduction != "" && !afterBlankLine && m.bullet != 0 && !isIntroduction(introduction) {
				return nil, decode.NewFailure(decode.Ambiguous, expectedList, "a line that may be a title or an item: "+quoteExcerpt(introduction))
			}
			lastMarker, itemParts = m, []string{m.text}
		case isItem:
			if failure := m.checkSequence(firstMarker, lastMarker, len(items)+1, afterProse); failure != nil {
				return nil, failure
			}
			items = append(items, strings.Join(itemParts, ""))
			lastMarker, itemParts = m, append(itemParts[:0], m.text)
		case itemParts == nil && isRefusal(trimmedLine):
			return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(line))
		case isElision(trimmedLine) || strings.HasPrefix(trimmedLine, "..."):
			return nil, decode.NewFailure(decode.Invalid, "every item written out", quoteExcerpt(line))
		case hasMalformedMarker(trimmedLine, firstMarker, itemParts != nil):
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, quoteExcerpt(line))
		case itemParts == nil:
			p.recordRepairOnce("prose")
			introduction = trimmedLine
		case afterProse && isRemark(trimmedLine):
		case afterProse:
			return nil, decode.NewFailure(decode.Ambiguous, "one list and nothing else", "more after it: "+quoteExcerpt(line))
		case measureIndent(line) > lastMarker.indent && afterBlankLine:
			itemParts = append(itemParts, "\n\n", trimmedLine)
		case measureIndent(line) > lastMarker.indent || (!afterBlankLine && isContinuation(itemParts[len(itemParts)-1], trimmedLine)):
			p.recordRepairOnce("wrapped_item")
			itemParts = append(itemParts, " ", trimmedLine)
		case (afterBlankLine && isRemark(trimmedLine) && !strings.HasSuffix(itemParts[len(itemParts)-1], ":")) || isClosingRemark(trimmedLine):
			p.recordRepairOnce("prose")
			afterProse = true
		default:
			return nil, decode.NewFailure(decode.Ambiguous, expectedList, "a line that may be an item, part of one or a remark: "+quoteExcerpt(line))
		}
		afterBlankLine = false
	}
	return p.finalizeItems(append(items, strings.Join(itemParts, "")), lastMarker)
}

// isIntroduction reports whether line, which precedes a list, is a sentence or a heading.
func isIntroduction(line string) bool {
	return endsSentence(line) || line[0] == '#' || strings.ContainsAny(line[len(line)-1:], ":*") || strings.HasSuffix(line, "：")
}

// hasMalformedMarker reports whether line starts like "-apple", or like "**2.**" if inList and firstMarker is a number.
func hasMalformedMarker(line string, firstMarker listMarker, inList bool) bool {
	if inList && firstMarker.bullet == 0 {
		rest := strings.TrimLeft(line, "*#0123456789 ")
		return strings.ContainsAny(line[:len(line)-len(rest)], "0123456789") && (strings.HasPrefix(rest, ". ") || strings.HasPrefix(rest, ".*"))
	}
	return len(line) > 1 && line[0] == '-' && line[1] != '-'
}

// checkSequence returns a failure unless m is the next marker of a list of itemCount items with markers firstMarker to
// lastMarker. It always fails if afterProse is true.
func (m listMarker) checkSequence(firstMarker, lastMarker listMarker, itemCount int, afterProse bool) *decode.Failure {
	// Numbers may be right-aligned, so a number above 9 may be indented less than lastMarker.
	isAligned := m.indent == lastMarker.indent || (m.bullet == 0 && m.number > 9 && m.indent < lastMarker.indent)
	switch {
	case afterProse:
		return decode.NewFailure(decode.Ambiguous, "one list", "more items after other text")
	case !isAligned || m.bullet != firstMarker.bullet:
		return decode.NewFailure(decode.Ambiguous, "one flat list", "another list within or after it, at "+quoteExcerpt(m.text))
	case m.bullet != 0 || m.number == firstMarker.number+itemCount || (m.number == 1 && lastMarker.number == 1 && firstMarker.number == 1):
		return nil
	case m.number <= lastMarker.number:
		return decode.NewFailure(decode.Ambiguous, "one list", "numbers that start again")
	}
	return decode.NewFailure(decode.Invalid, fmt.Sprintf("item %d", firstMarker.number+itemCount), fmt.Sprintf("item %d", m.number))
}

// isContinuation reports whether line is the next part of an unterminated sentence in item. If item
// has fewer than 5 words, the result is false, because line may be an item without a bullet.
func isContinuation(item, line string) bool {
	return startsLower(line) && strings.Count(item, " ") >= 4 && !endsSentence(item) && !isClosingRemark(line)
}

func endsSentence(s string) bool {
	lastRune, _ := utf8.DecodeLastRuneInString(s)
	return strings.ContainsRune(".!?。！？", lastRune)
}

func (p *listParser) finalizeItems(items []string, lastMarker listMarker) ([]string, *decode.Failure) {
	itemCount := len(items)
	switch {
	case items[itemCount-1] == "" && itemCount == 1:
		return nil, decode.NewFailure(decode.NoValue, expectedList, "an empty item")
	case items[itemCount-1] == "":
		return nil, decode.NewFailure(decode.Truncated, "an item after the last bullet", "the end of the list")
	case slices.Contains(items, ""):
		return nil, decode.NewFailure(decode.Invalid, "text in every item", "an empty one")
	case itemCount == 1 && containsSecondMarker(items[0], lastMarker):
		return nil, decode.NewFailure(decode.Ambiguous, expectedList, "what may be several items on one line")
	case itemCount == 1 && isRefusal(items[0]):
		return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(items[0]))
	}
	hasTrailingCommas := itemCount > 1 && !slices.ContainsFunc(items[:itemCount-1], func(item string) bool { return !strings.HasSuffix(item, ",") })
	for i := range items {
		if hasTrailingCommas {
			p.recordRepairOnce("trailing_comma")
			items[i] = strings.TrimSuffix(items[i], ",")
		}
		items[i] = p.trimMarkup(items[i])
	}
	return items, nil
}

// containsSecondMarker reports whether item, which follows m, contains the next item's marker.
func containsSecondMarker(item string, m listMarker) bool {
	if m.bullet != 0 {
		return strings.Contains(item, " "+string(m.bullet)+" ")
	}
	return strings.Contains(item, "2. ") || strings.Contains(item, "2) ")
}
