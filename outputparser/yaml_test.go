package outputparser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/outputparser"
)

type Release struct {
	Name   string   `json:"name"`
	Count  int      `json:"count,omitempty"`
	Stable bool     `json:"stable,omitempty"`
	Note   string   `json:"note,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	Owners []Owner  `json:"owners,omitempty"`
}

type Owner struct {
	Name string `json:"name"`
	Age  int    `json:"age,omitempty"`
}

func TestYAML_ParsesScalarsBySchemaType(t *testing.T) {
	cases := responseCases{
		"name: a\ncount: 9007199254740993":           `{"name":"a","count":9007199254740993}`,
		"name: a\ncount: 3 # of builds\nstable: yes": `{"name":"a","count":3,"stable":true}`,
		"name: 'Issue #42' # quoted":                 `{"name":"Issue #42"}`,
		"name: C#\nnote: ~":                          `{"name":"C#"}`,
		"name: é ü\ntags: [é, no, 1.10]":             `{"name":"é ü","tags":["é","no","1.10"]}`,
		"name: |\n  a # b\n  ´´´\n  c\n  ´´´":        `{"name":"a # b\n´´´\nc\n´´´\n"}`,
		"name: &n a\nnote: *n":                       `{"name":"a","note":"a"}`,
		"name: a\ntags: one":                         `{"name":"a","tags":["one"]}`,
		"name: a\ntags: # mine\n- b":                 `{"name":"a","tags":["b"]}`,
		"name: !!str 5":                              `{"name":"5"}`,
		"name: Issue #42 is fixed":                   "ambiguous",
		"name: é\nnote: ü\n  ö # 4":                  "ambiguous",
		"name: a\nnote: #ff0000":                     "ambiguous",
		"name: a\ntags: #go #yaml":                   "ambiguous",
		"name: a\ntags:\n- #go\n- b":                 "ambiguous",
		"name: &co rocks":                            "ambiguous",
		"name: !important do it":                     "ambiguous",
		"name: ! do it":                              "ambiguous",
		"name: a\nnote: >":                           "ambiguous",
		"name: a\ntags:\n- - b":                      "ambiguous",
		"name: [Draft]":                              "ambiguous",
		"{name: Smith, John}":                        "ambiguous",
		"name: a\ntags: b, c":                        "ambiguous",
		"name: a\ntags: [1,000 grams, salt]":         "ambiguous",
		"name: a\ntags:\n- b\n  - c":                 "ambiguous",
		`name: "\alpha"`:                             "ambiguous",
		"name: a\nname: b":                           "ambiguous",
		"name: a\ncount: 012":                        "invalid",
		"name: a\ncount: 1.5":                        "invalid",
		"name: a\ncount: .inf":                       "invalid",
		"name: a\ntags:\n- Step 1: mix":              "invalid",
		"name: Part 1: the start":                    "invalid",
		"name: a\n<<: {count: 1}":                    "invalid",
		"name: a\ntags:\n- b\n- ...":                 "invalid",
		"name: a\ntags:\n- b\n# ... and the rest":    "invalid",
		"name: a\ntags:\n- b\n...":                   "invalid",
		"name:":                                      "invalid",
		"name: <your name>":                          "invalid",
		"name: \"a":                                  "truncated",
		"name: a\ntags: [b, c":                       "truncated",
	}
	for _, text := range []string{"no", "on", "true", "012", "1.10", "1e3", "0x1F", "2027-03-04", "12:30", "None"} {
		cases["name: "+text] = fmt.Sprintf(`{"name":%q}`, text)
	}
	checkResponses(t, outputparser.YAML(outputparser.For[Release]()), cases)
}

func TestYAML_LocatesDocumentInResponse(t *testing.T) {
	const nameOnlyJSON = `{"name":"a"}`
	checkResponses(t, outputparser.YAML(outputparser.For[Release]()), responseCases{
		"´´´yaml\nname: a\n´´´":                                nameOnlyJSON,
		"Sure: here it is.\n´´´yml\nname: a\n´´´\nEnjoy.":      nameOnlyJSON,
		"Here is the YAML:\nname: a\n\nHope this helps!":       nameOnlyJSON,
		"<think>name: b</think>\n---\nname: a\n...":            nameOnlyJSON,
		"name: a\n---\nname: a":                                nameOnlyJSON,
		"release:\n  name: a":                                  nameOnlyJSON,
		"´´´json\n{\"name\": \"a\"}\n´´´":                      nameOnlyJSON,
		"´´´yaml\nname: ...\n´´´\n´´´yaml\nname: a\n´´´":       nameOnlyJSON,
		"´´´yaml\nname: a\n´´´\n´´´bash\nls\n´´´":              nameOnlyJSON,
		"´´´yaml\nname: |-\n  ´´´\n  x\n  ´´´\n´´´":            `{"name":"´´´\nx\n´´´"}`,
		"name: a\ncount: 1\n\nThat is all there is.":           `{"name":"a","count":1}`,
		"name: a\n---\nname: b":                                "ambiguous",
		"´´´yaml\nname: a\n´´´\nFixed:\n´´´yaml\nname: b\n´´´": "ambiguous",
		"´´´yaml\nname: a\n´´´\nOr rather\nname: b":            "ambiguous",
		"count:3\nname: a":                                     "invalid",
		"name: a\n---\ncount: 2":                               "invalid",
		"name: Dear Bo,\n\nThanks for the fish.":               "invalid",
		"´´´yaml\nname: a":                                     "truncated",
		"I cannot help with that.":                             "no_value",
		"Sorry: there is no such release.":                     "no_value",
	})
	checkResponses(t, outputparser.YAML(outputparser.For[map[string]any]()), responseCases{
		"a: 1.10\nb: no\nc: 012\nd: [true, null]": `{"a":1.10,"b":"no","c":"012","d":[true,null]}`,
		"´´´yaml\nFrance: Paris\n´´´":             `{"France":"Paris"}`,
		"Note: that cannot be done":               "no_value",
		"New York:\n  size: 1":                    "no_value",
		"a: 1\n\nNote: I guessed":                 "no_value",
	})
	checkResponses(t, outputparser.YAML(outputparser.For[[]string]()), responseCases{
		"- no\n- 1.0": `["no","1.0"]`, "[]": `[]`, "I'm sorry, you could:\n- ask": "no_value", "Unknown": "no_value",
	})
	assert.Panics(t, func() { outputparser.YAML(outputparser.For[int]()) })
}

func TestYAML_LimitsAliasExpansion(t *testing.T) {
	exponentialAliases := "a0: &a0 [x, x]\n"
	for i := range 60 {
		exponentialAliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	repeatedAliases := "a: &a " + strings.Repeat("x", 1e4) + "\nb: [" + strings.Repeat("*a, ", 1e4) + "]"
	for _, response := range []string{exponentialAliases, repeatedAliases, "a: &a [*a]"} {
		_, err := outputparser.YAML(outputparser.For[map[string]any]()).ParseText(response)
		assert.ErrorIs(t, err, outputparser.ErrTooLarge)
	}
}

func TestYAML_ReportsRepairs(t *testing.T) {
	p := outputparser.YAML(outputparser.For[Release]())
	assert.Empty(t, collectRepairs(t, p, "```yaml\nname: 1.10\ncount: 2\n```"))
	assert.Equal(t, []string{"/stable: yes_no", "/name: key_spelling"}, collectRepairs(t, p, "Name: a\nstable: no"))
}
