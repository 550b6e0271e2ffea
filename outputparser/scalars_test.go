package outputparser_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser"
)

func TestEnum_MatchesExactlyOneValue(t *testing.T) {
	checkResponses(t, outputparser.Enum("approved", "needs work"), responseCases{
		"approved":                          `"approved"`,
		"**Approved.**":                     `"approved"`,
		"Answer: NEEDS_WORK":                `"needs work"`,
		"<think>needs work</think>approved": `"approved"`,
		"Not approved":                      "any_error",
		"approved or needs work":            "any_error",
		"unapproved":                        "invalid",
	})
	assert.Panics(t, func() { outputparser.Enum[string]() })
	assert.Panics(t, func() { outputparser.Enum("a", "a") })
}

func TestBoolean_ParsesTrueFalseAndYesNo(t *testing.T) {
	checkResponses(t, outputparser.Boolean(), responseCases{
		"true": "true", "False.": "false", "YES": "true", "No.": "false", `"yes"`: "true", "Answer: **no**": "false",
		"<think>yes</think>\nno": "false", `{"answer": "yes"}`: "true",
		"not true": "any_error", "No idea": "any_error", "yes and no": "any_error", "1": "invalid", "<think>yes": "truncated", "": "no_value",
	})
	assert.Contains(t, collectRepairs(t, outputparser.Boolean(), "yes"), "yes_no")
	checkResponses(t, outputparser.Boolean(outputparser.NoRepairs()), responseCases{"true": "true", `"yes"`: "invalid"})
}

func TestNumber_ParsesOnlyExactValues(t *testing.T) {
	checkResponses(t, outputparser.Number[int8](), responseCases{
		"42": "42", "Answer: -7.": "-7", "42.0": "42", "3.7": "invalid", "300": "invalid",
		"between 3 and 4": "any_error", "1,234": "any_error", "5 million": "any_error",
	})
	checkResponses(t, outputparser.Number[float64](), responseCases{"0.25": "0.25", "25%": "any_error", "1/4": "any_error"})
}

func TestDate_ParsesUnambiguousFormats(t *testing.T) {
	const expectedDate = `"2027-03-04T00:00:00Z"`
	checkResponses(t, outputparser.Date(), responseCases{
		`"2027-03-04"`: expectedDate, "2027-03-04": expectedDate, "2027/3/4": expectedDate, "March 4, 2027.": expectedDate, "Thursday, 4th of March 2027": expectedDate,
		"04-Mar-2027": expectedDate, "Date: **2027-03-04**": expectedDate, "2027年3月4日": expectedDate, `{"date": "Mar. 4 2027"}`: expectedDate,
		"´´´\n2027-03-04\n´´´": expectedDate, "<think>2026-01-01</think>2027-03-04": expectedDate,
		"13/04/2027": `"2027-04-13T00:00:00Z"`, "04/13/2027": `"2027-04-13T00:00:00Z"`, "4.4.2027": `"2027-04-04T00:00:00Z"`,

		"03/04/2027": "ambiguous", "3.4.2027": "ambiguous", "Monday, March 4, 2027": "ambiguous",
		"2027-02-29": "invalid", "13/13/2027": "invalid", "March 4": "invalid", "March 2027": "invalid", "13/04/27": "invalid",
		"2027-03-04T23:00:00-05:00": "invalid", "not before 2027-03-04": "invalid", "2027-03-04 or 2027-03-05": "invalid",
		"2027-03-041": "invalid", "Smarch 4, 2027": "invalid", "0000-01-01": "invalid",
		"tomorrow": "no_value", "YYYY-MM-DD": "no_value", `"2027-03-0`: "truncated",
	})
	assert.Empty(t, collectRepairs(t, outputparser.Date(), `"2027-03-04"`))
	checkResponses(t, outputparser.Date(outputparser.NoRepairs()), responseCases{`"2027-03-04"`: expectedDate, `"4 March 2027"`: "invalid"})
}

func TestDateTime_RequiresUnambiguousTimeAndZone(t *testing.T) {
	checkResponses(t, outputparser.DateTime(), responseCases{
		"2027-03-04T15:30:00Z":             `"2027-03-04T15:30:00Z"`,
		"2027-03-04 15:30:00.25 +0530":     `"2027-03-04T15:30:00.25+05:30"`,
		"March 4, 2027 at 3:30 p.m. UTC-5": `"2027-03-04T15:30:00-05:00"`,
		"Thu, 04 Mar 2027 12:00 AM GMT":    `"2027-03-04T00:00:00Z"`,
		"2027-03-04T15:30+10":              `"2027-03-04T15:30:00+10:00"`,
		"2027-03-04T15:30:00":              "invalid",
		"2027-03-04":                       "invalid",
		"2027-03-04T24:30:00Z":             "invalid",
		"2027-03-04T15:30:00.1234567891Z":  "invalid",
		"2027-03-04 15:30 PM UTC":          "invalid",
		"2027-03-04 15:30-16:30":           "invalid",
		"2027-03-04 09:00-10:00":           "ambiguous",
		"2027-03-04 15:30 CST":             "ambiguous",
		"March 4, 2027 at 3:30 UTC":        "ambiguous",
	})
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	checkResponses(t, outputparser.DateTimeIn(berlin), responseCases{
		"2027-07-04T15:30:00":  `"2027-07-04T15:30:00+02:00"`,
		"4 March 2027, 9am":    `"2027-03-04T09:00:00+01:00"`,
		"2027-03-04T15:30:00Z": `"2027-03-04T15:30:00Z"`,
		"2027-03-28T02:30:00":  "invalid",
		"2027-10-31T02:30:00":  "ambiguous",
	})
}
