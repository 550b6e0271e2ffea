package outputparser_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/outputparser"
)

func TestRegex_BindsCaptureGroups(t *testing.T) {
	const pattern = `Name: (?P<name>.+?)(?:, age (?P<age>\d+)|$)`
	checkResponses(t, outputparser.Regex(outputparser.For[Owner](), "(?m)"+pattern), responseCases{
		"Name: 007, age 07":                     `{"name":"007","age":7}`,
		"Sure.\nName: Al\nBye.":                 `{"name":"Al"}`,
		"Name: Al\nName: Al":                    `{"name":"Al"}`,
		"<think>Name: Bo</think>Name: Al":       `{"name":"Al"}`,
		"Name: <your name>\nName: Al":           `{"name":"Al"}`,
		"Name: Al, age 3.":                      `{"name":"Al","age":3}`,
		"Name: Al\nName: Bo":                    "ambiguous",
		"Name: Al, age 3.5":                     "invalid",
		"Name: Al, age 1,000":                   "invalid",
		"Name: Al, age 30-40":                   "invalid",
		"Name: Al, age 99999999999999999999999": "invalid",
		"I don't know.":                         "no_value",
		"(?m)" + pattern:                        "no_value",
	})
	checkResponses(t, outputparser.Regex(outputparser.For[int](), `(\d+)`), responseCases{
		"It is 42.": "42", "-42": "invalid", ".5": "invalid", "42k": "invalid", "3 or 4": "ambiguous",
	})
	checkResponses(t, outputparser.Regex(outputparser.For[int](), `Score.*?(\d+).*`), responseCases{
		"Score is 3. Good": "3", "Score: -3": "invalid", "Score: 3.7 of 5": "invalid",
	})
	checkResponses(t, outputparser.Regex(outputparser.For[int](), `v(\d+)\.\d+`), responseCases{"v3.7": "3"})
	checkResponses(t, outputparser.Regex(outputparser.For[map[string]string](), `City: (?P<city>\w+)`), responseCases{
		"City: Rome": `{"city":"Rome"}`, "City: Bogotá": "invalid",
	})
	checkResponses(t, outputparser.Regex(outputparser.For[[]Owner](), `(?P<Name>\w+)=(?P<age>\d+)`), responseCases{
		"a=1 b=2": `[{"name":"a","age":1},{"name":"b","age":2}]`, "a=1 b=2.5": "invalid",
	})
	for _, invalidPattern := range []string{`(`, `(.+)`, `(?P<name>.)(?P<size>.)`, `(?P<age>\d)`} {
		assert.Panics(t, func() { outputparser.Regex(outputparser.For[Owner](), invalidPattern) }, invalidPattern)
	}
}
