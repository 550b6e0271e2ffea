package textformat_test

import (
	"testing"
	"time"
	_ "time/tzdata" // for systems without a zone database

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

// newTimeParser returns a parseFunc that calls parse and formats the time as an RFC 3339 string.
func newTimeParser(parse func(string) (time.Time, *decode.Failure)) parseFunc {
	return func(text string) (textformat.Result, *decode.Failure) {
		instant, failure := parse(text)
		return textformat.Result{Values: []jsontree.Value{jsontree.NewString(instant.Format(time.RFC3339Nano))}}, failure
	}
}

func newDateTimeParser(location *time.Location) parseFunc {
	return newTimeParser(func(text string) (time.Time, *decode.Failure) { return textformat.ParseDateTime(text, location) })
}

func TestParseDate_AcceptsUnambiguousFormats(t *testing.T) {
	const expected = `"2024-04-13T00:00:00Z"`
	runSuccessCases(t, newTimeParser(textformat.ParseDate), []successCase{
		{"ISO 8601", "2024-04-13", expected, ""},
		{"CJK", "2024年4月13日", expected, ""},
		{"weekday and month name", "Saturday, April 13th, 2024", expected, ""},
		{"abbreviated month", "13 Apr 2024", expected, ""},
		{"day first", "13/04/2024", expected, ""},
		{"month first", "04/13/2024", expected, ""},
	})
}

func TestParseDate_RejectsInvalidText(t *testing.T) {
	runFailureCases(t, newTimeParser(textformat.ParseDate), []failureCase{
		{"no digits", "tomorrow", decode.NoValue, "YYYY-MM-DD"},
		{"nonexistent day", "2023-02-29", decode.Invalid, "a day that exists"},
		{"time of day", "2024-04-13T10:00:00Z", decode.Invalid, "and nothing else"},
		{"day and month order", "03/04/2024", decode.Ambiguous, "either way round"},
		{"wrong weekday", "Monday, 13 April 2024", decode.Ambiguous, "which is a Saturday"},
	})
}

func TestParseDateTime_RequiresOffsetWithoutLocation(t *testing.T) {
	runSuccessCases(t, newDateTimeParser(nil), []successCase{
		{"nanoseconds", "2024-04-13T10:00:00.000000001Z", `"2024-04-13T10:00:00.000000001Z"`, ""},
		{"12-hour clock", "13 April 2024 at 12:30 am UTC-05:30", `"2024-04-13T00:30:00-05:30"`, ""},
	})
	runFailureCases(t, newDateTimeParser(nil), []failureCase{
		{"no zone", "2024-04-13T10:00:00", decode.Invalid, "has no zone"},
		{"sub-nanosecond digits", "2024-04-13T10:00:00.0000000001Z", decode.Invalid, "YYYY-MM-DDThh:mm:ss"},
		{"zone abbreviation", "2024-04-13 10:00 CST", decode.Ambiguous, `"CST"`},
		{"one-digit hour", "2024-04-13 3:00Z", decode.Ambiguous, "before or after noon"},
		{"time range", "2024-04-13 10:00-11:00", decode.Ambiguous, "a span of time"},
	})
}

func TestParseDateTime_ResolvesLocalTimeInLocation(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	runSuccessCases(t, newDateTimeParser(berlin), []successCase{
		{"local time", "2024-07-01T10:00:00", `"2024-07-01T10:00:00+02:00"`, ""},
		{"explicit offset", "2024-07-01T10:00:00-04:00", `"2024-07-01T10:00:00-04:00"`, ""},
	})
	runFailureCases(t, newDateTimeParser(berlin), []failureCase{
		{"skipped by DST", "2024-03-31T02:30:00", decode.Invalid, "clocks skip"},
		{"repeated by DST", "2024-10-27T02:30:00", decode.Ambiguous, "show twice"},
	})
}
