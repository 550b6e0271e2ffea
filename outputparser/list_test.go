package outputparser_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/outputparser"
)

func TestList_ParsesMarkedItems(t *testing.T) {
	const applePearJSON = `["apple","pear"]`
	checkResponses(t, outputparser.List(), responseCases{
		"- apple\n- pear":         applePearJSON,
		"* apple\n\n* pear\n":     applePearJSON,
		"•apple\n•pear":           applePearJSON,
		"1. apple\n2. pear":       applePearJSON,
		"(1) apple\n(2) pear":     applePearJSON,
		"1.apple\n2.pear":         applePearJSON,
		"1. apple\n1. pear":       applePearJSON,
		"  - apple\n  - pear":     applePearJSON,
		"- apple,\n- pear":        applePearJSON,
		"- **apple**\n- \"pear\"": applePearJSON,
		"Here you go:\n\n- apple\n- pear\n\nBoth are sweet.": applePearJSON,
		"- apple\n- pear\nLet me know if you need more.":     applePearJSON,
		"´´´\n- apple\n- pear\n´´´":                          applePearJSON,
		"<think>- plum</think>\n- apple\n- pear<|im_end|>":   applePearJSON,
		"- plum\n</think>\n- apple\n- pear":                  applePearJSON,
		"\uFEFF- apple\n- pear":                              applePearJSON,

		"- 1,000 grams\n- salt, to taste":                          `["1,000 grams","salt, to taste"]`,
		"- -5\n- 1.5 cups":                                         `["-5","1.5 cups"]`,
		"- int\n- string":                                          `["int","string"]`,
		"- no\n- yes":                                              `["no","yes"]`,
		"- No Country for Old Men":                                 `["No Country for Old Men"]`,
		"1. Mix the flour\n   and eggs.\n2. Bake.":                 `["Mix the flour and eggs.","Bake."]`,
		"- Put all of the flour in a\nlarge bowl\n- Bake":          `["Put all of the flour in a large bowl","Bake"]`,
		"1. Mix.\n\n   Then rest.\n2. Bake.":                       `["Mix.\n\nThen rest.","Bake."]`,
		"I'm sorry, I can't help. You could:\n- ask\n- look it up": "no_value",
		"Could you clarify:\n- Which country?\n- Which year?":      "no_value",
		"There are no fruits.\n\n[]":                               "[]",
		"- []":                                                     "[]",
		"- None":                                                   "no_value",

		"- apple\n\n(and 20 others that are not shown)": "ambiguous",
		"apple\n- pear":                           "ambiguous",
		"- apple\n\npear":                         "ambiguous",
		"- apple\n\nOops, I forgot the pear.":     "ambiguous",
		"- apple\npear":                           "ambiguous",
		"- apple\n-pear":                          "ambiguous",
		"1. apple\n\n**2.** pear":                 "ambiguous",
		"- fruit\n  - apple":                      "ambiguous",
		"- apple\n\nOr rather:\n- pear":           "ambiguous",
		"- apple\n\nOr rather: pear, plum":        "ambiguous",
		"1. apple\n2. pear\n\n1. plum\n2. fig":    "ambiguous",
		"1. apple 2. pear":                        "ambiguous",
		"1. Run:\n   ´´´\n   ls\n   ´´´\n2. Done": "ambiguous",
		"1. apple\n3. pear":                       "invalid",
		"2. apple\n3. pear":                       "invalid",
		"- apple\n- ...":                          "invalid",
		"- apple\n- pear\n\n...":                  "invalid",
		"- apple\n- etc.":                         "invalid",
		"- apple\n- pear\n\nand many more":        "invalid",
		"- apple\n-\n- pear":                      "invalid",
		"1. apple\n2.":                            "truncated",
		"´´´\n- apple\n- pear":                    "truncated",
		"<think>- apple":                          "truncated",
	})
}

func TestList_ParsesDelimitedItems(t *testing.T) {
	const colorsJSON = `["red","green","blue"]`
	checkResponses(t, outputparser.List(), responseCases{
		"red, green, blue":                           colorsJSON,
		"red,green,blue":                             colorsJSON,
		"red, green, blue.":                          colorsJSON,
		"red, green, and blue":                       colorsJSON,
		"red、green，blue":                             colorsJSON,
		"red,\ngreen,\nblue":                         colorsJSON,
		"red\ngreen\nblue":                           colorsJSON,
		`"red", 'green', and “blue”.`:                colorsJSON,
		`["red", "green", "blue"]`:                   colorsJSON,
		"´´´json\n[\"red\",\"green\",\"blue\"]\n´´´": colorsJSON,
		"Here are three: red, green, blue":           colorsJSON,
		"Sure!\nThe colours:\nred, green, blue\n\nThese are the primary ones.": colorsJSON,

		"[]":                              `[]`,
		"A, B, C.":                        `["A","B","C"]`,
		"[red, green, blue]":              colorsJSON,
		"[red, green, ...]":               "invalid",
		"Yes, No":                         `["Yes","No"]`,
		"New York":                        `["New York"]`,
		"Access denied":                   "no_value",
		"Okay, red, green":                "ambiguous",
		"**Colours:** red, green":         "ambiguous",
		"Colours\nred\ngreen":             "ambiguous",
		"a) red\nb) green":                "ambiguous",
		"red;green":                       "ambiguous",
		"Paris":                           `["Paris"]`,
		`"Paris, France", Rome`:           `["Paris, France","Rome"]`,
		`"say ""hi"", Bo", 12" pizza`:     `["say \"hi\", Bo","12\" pizza"]`,
		"1,000 grams, 2 eggs":             `["1,000 grams","2 eggs"]`,
		"1,2,3":                           `["1","2","3"]`,
		"nuts (almond, pecan), figs":      `["nuts (almond, pecan)","figs"]`,
		"fish and chips, pie":             `["fish and chips","pie"]`,
		"Sony, IBM, Apple Inc.":           `["Sony","IBM","Apple Inc."]`,
		"Elizabeth I, Henry VIII, O'Neil": `["Elizabeth I","Henry VIII","O'Neil"]`,
		"Sony, IBM, Node.js.":             `["Sony","IBM","Node.js"]`,

		"1,000 grams":                      "ambiguous",
		"1,5 kg, 2 eggs":                   "ambiguous",
		"red, green and blue":              "ambiguous",
		"March 4, 2027, May 5, 2027":       "ambiguous",
		"Paris, France; Rome, Italy":       "ambiguous",
		"Colours: red, green":              "ambiguous",
		"red, green\nblue, black":          "ambiguous",
		"Warm:\nred\nCold:\nblue":          "ambiguous",
		"red, green\n\nActually: red, tan": "ambiguous",
		"red, green, ...":                  "invalid",
		"red, green...":                    "invalid",
		"red, green, etc.":                 "invalid",
		"red, green, and so on":            "invalid",
		"red, , green":                     "invalid",
		"red, green,":                      "truncated",
		`red, "green`:                      "truncated",
		`["red", "green"`:                  "truncated",

		"":                                    "no_value",
		"N/A":                                 "no_value",
		"No results found":                    "no_value",
		"I'm sorry, but I can't do that.":     "no_value",
		"Sorry, no":                           "no_value",
		"Which colours do you mean?":          "no_value",
		"There are none":                      "no_value",
		"Lo siento, no puedo ayudar con eso.": "no_value",
		"抱歉，我无法回答。":                           "no_value",
		"Here is the list:":                   "no_value",
	})
}

func TestListOf_ParsesTypedItems(t *testing.T) {
	intParser := outputparser.ListOf(outputparser.For[[]int](outputparser.NoRepairs()))
	checkResponses(t, intParser, responseCases{"1, 20, -3": `[1,20,-3]`, "- 7\n- 8": `[7,8]`, "1, 2.5": "invalid", "1,000, 2": "invalid", "100,200": "ambiguous"})
	assert.Contains(t, intParser.FormatInstructions(), "integers")
	assert.Panics(t, func() { outputparser.ListOf(outputparser.For[[]struct{ A int }]()) })
}

func TestList_ReportsRepairs(t *testing.T) {
	assert.Empty(t, collectRepairs(t, outputparser.List(), "- a\n- b\n"))
	assert.Equal(t, []string{"think", "prose", "conjunction"}, collectRepairs(t, outputparser.List(), "<think>hm</think>Here they are:\na, b, and c"))
}
