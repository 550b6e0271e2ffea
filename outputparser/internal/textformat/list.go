package textformat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser/internal/decode"
)

const expectedList = `a list with each item on a line that starts with "- "`

// ParseList parses the list in text and converts its items for listSchema. If text is JSON, the Result has no Values.
func ParseList(text string, listSchema *decode.CompiledSchema) (Result, *decode.Failure) {
	var p listParser
	items, failure := p.parseItems(text)
	if failure != nil || items == nil {
		return Result{}, failure
	}
	if len(items) == 1 && items[0] == "[]" { // "- []" denotes an empty list
		p.recordRepairOnce("item_markup")
		items = nil
	} else if failure := checkItems(items); failure != nil {
		return Result{}, failure
	}
	values, itemSchema := make([]jsontree.Value, len(items)), listSchema.FindItem()
	for i, item := range items {
		values[i] = parseScalar(itemSchema, item)
	}
	p.Values = []jsontree.Value{jsontree.NewArray(values...)}
	return p.Result, nil
}

type listParser struct{ Result }

func (p *listParser) parseItems(text string) ([]string, *decode.Failure) {
	blocks, trailingProse, failure := splitCodeBlocks(text)
	if failure != nil {
		return nil, failure
	}
	if len(blocks) > 0 {
		if len(blocks) > 1 || hasMarker(blocks[0].precedingProse) || hasMarker(trailingProse) {
			return nil, decode.NewFailure(decode.Ambiguous, "one list without code blocks", "several parts")
		}
		if p.recordRepairOnce("fence"); hasProse(blocks, trailingProse) {
			p.recordRepairOnce("prose")
		}
		if text = blocks[0].body; isRefusal(blocks[0].precedingProse) {
			return nil, decode.NewFailure(decode.NoValue, expectedList, quoteExcerpt(blocks[0].precedingProse))
		}
	}
	if hasMarker(text) {
		return p.parseMarkedList(text)
	}
	return p.parseUnmarkedList(text)
}

var (
	apologyPattern = regexp.MustCompile(`(?i)\b(sorry|apologi[sz]e|apologies|unfortunately)\b`)
	noValuePattern = regexp.MustCompile(`(?i)^[\s*_("']*((none|null|nil|n/a|nothing|empty|unknown|no|error|sorry)(\W*$|[,:.]| \()|` +
		`(no|not|none|nothing)\b.*\b(found|available|provided|mentioned|applicable|listed|given|specified|identified|items|results|matches|data|sure)\b)`)
	correctionPattern      = regexp.MustCompile(`(?i)\b(actually|rather|correction|instead|oops|wait|forgot|i meant?|also|additionally|plus|remove|scratch that|others|omitted|not shown|goes on|continues|partial)\b`)
	elisionPattern         = regexp.MustCompile(`(?i)^[(\[]?(\.{3,}|…|((\.{3}|…) ?)?(etc\.?|et cetera|(and )?so (on|forth)|and (many |\d+ )?(more|others)|(many|\d+) more)[.!…]*)[)\]]?$`)
	trailingElisionPattern = regexp.MustCompile(`(?i)(\.\.\.|…|\betc\.?|\band so on\.?|\band (many )?more[.!]?)$`)
)

func isRefusal(text string) bool {
	return apologyPattern.MatchString(getPrefix(text)) || decode.IsRefusal(text)
}

// checkItems returns a failure if items has an elision such as "etc.", or its only item means no value, such as "None".
func checkItems(items []string) *decode.Failure {
	lastItem := items[len(items)-1]
	if len(items) == 1 && noValuePattern.MatchString(getPrefix(lastItem)) {
		return decode.NewFailure(decode.NoValue, expectedList+", or [] if there are no items", quoteExcerpt(lastItem))
	}
	if slices.ContainsFunc(items, isElision) || trailingElisionPattern.MatchString(lastItem[max(0, len(lastItem)-20):]) {
		return decode.NewFailure(decode.Invalid, "every item written out", "a list that trails off")
	}
	return nil
}

func isElision(s string) bool {
	return s != "" && len(s) < 30 && strings.IndexByte("([.\xe2eEaAsSmM0123456789", s[0]) >= 0 && elisionPattern.MatchString(s)
}

// isRemark reports whether line, which follows a list, is prose that does not modify the list.
func isRemark(line string) bool {
	return isClosingRemark(line) || strings.Trim(line, "-*_ ") == "" ||
		((endsSentence(line) || strings.Count(line, " ") > 3) && !correctionPattern.MatchString(getPrefix(line)))
}

// trimMarkup returns item without enclosing quotes or emphasis.
func (p *listParser) trimMarkup(item string) string {
	for _, delimiters := range [...][2]string{{"**", "**"}, {"`", "`"}, {`"`, `"`}, {"“", "”"}} {
		rest, hasOpening := strings.CutPrefix(item, delimiters[0])
		if innerText, hasClosing := strings.CutSuffix(rest, delimiters[1]); hasOpening && hasClosing && innerText != "" && !strings.Contains(innerText, delimiters[1]) {
			p.recordRepairOnce("item_markup")
			item = innerText
		}
	}
	return item
}
