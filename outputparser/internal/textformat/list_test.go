package textformat_test

import (
	"testing"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

func newListParser(t *testing.T, schemaJSON string) parseFunc {
	compiledSchema := compileSchema(t, schemaJSON)
	return func(text string) (textformat.Result, *decode.Failure) {
		return textformat.ParseList(text, compiledSchema)
	}
}

func TestParseList_ReturnsItems(t *testing.T) {
	runSuccessCases(t, newListParser(t, stringListSchema), []successCase{
		{"bullets", "- a\n- b, c", `["a","b, c"]`, ""},
		{"numbers with prose", "Items:\n1. a\n2) b\n\nHope this helps!", `["a","b"]`, "prose"},
		{"continuation line", "- a\n  b\n- c", `["a b","c"]`, "wrapped_item"},
		{"emphasis", "* **a**\n* `b`", `["a","b"]`, "item_markup"},
		{"trailing commas", "- a,\n- b", `["a","b"]`, "trailing_comma"},
		{"code block", "```\n- a\n```", `["a"]`, "fence"},
		{"empty-list marker", "- []", `[]`, "item_markup"},
		{"commas with conjunction", "a, b, and c", `["a","b","c"]`, "conjunction"},
		{"commas inside items", `"a, b", f(x, y), 1,000`, `["a, b","f(x, y)","1,000"]`, ""},
		{"one item per line", "New York\nParis", `["New York","Paris"]`, ""},
		{"no values for JSON", `["a"]`, "", ""},
	})
}

func TestParseList_ConvertsItemsToSchemaType(t *testing.T) {
	runSuccessCases(t, newListParser(t, `{"type":"array","items":{"type":"number"}}`), []successCase{
		{"numbers", "- +5\n- .5\n- 07\n- x", `[5,0.5,7,"x"]`, ""},
	})
}

func TestParseList_RejectsInvalidText(t *testing.T) {
	runFailureCases(t, newListParser(t, stringListSchema), []failureCase{
		{"refusal", "Sorry, I cannot help.", decode.NoValue, "Sorry"},
		{"sentence", "There are many, as you know", decode.NoValue, "There are many"},
		{"none as only item", "- None", decode.NoValue, "or [] if there are no items"},
		{"empty last bullet", "- a\n-", decode.Truncated, "after the last bullet"},
		{"trailing comma", "a, b,", decode.Truncated, "after the last comma"},
		{"unclosed quote", `"a, b`, decode.Truncated, "a closing quote"},
		{"elision", "a, b, etc.", decode.Invalid, "trails off"},
		{"skipped number", "1. a\n3. b", decode.Invalid, "item 2, item 3"},
		{"nested list", "- a\n  - b", decode.Ambiguous, "one flat list"},
		{"two lists", "1. a\n2. b\n1. c", decode.Ambiguous, "numbers that start again"},
		{"possible thousands separator", "1,000,2", decode.Ambiguous, "part of a number"},
		{"conjunction without comma", "a, b and c", decode.Ambiguous, "one item or two"},
	})
}
