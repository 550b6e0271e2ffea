package textformat

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/catena/catena/outputparser/internal/decode"
)

// This file does not use time.Parse, which invents an offset for an unknown zone, ignores the
// weekday, and drops fractional digits after the ninth.

const (
	weekdayExpr = `(?i)^(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? )?`
	dayExpr     = `(?P<day>\d{1,2})(?:st|nd|rd|th)?`
)

var (
	datePatterns = []*regexp.Regexp{
		regexp.MustCompile(weekdayExpr + `(?P<year>\d{4})[-/.年](?P<month>\d{1,2})[-/.月](?P<day>\d{1,2})日?`),
		regexp.MustCompile(weekdayExpr + `(?P<month>[a-z]{3,9})\.? ` + dayExpr + `,? (?P<year>\d{4})`),
		regexp.MustCompile(weekdayExpr + dayExpr + `(?: of |[ -])(?P<month>[a-z]{3,9})\.?,?[ -](?P<year>\d{4})`),
		regexp.MustCompile(weekdayExpr + `(?P<dayOrMonth>\d{1,2})[-/.](?P<month>\d{1,2})[-/.](?P<year>\d{4})`),
	}
	timeRangePattern = regexp.MustCompile(`(?i) \d+(:\d\d)?( ?[ap]m)?-\d+(:\d\d)?$`)
	timePattern      = regexp.MustCompile(`(?i)^(?:t|,? at |,? )(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?` +
		`(?: ?(?P<meridiem>[ap])\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<offsetHours>\d{1,2}?)(?::?(?P<offsetMinutes>\d\d))?)?|(?P<zone>[a-z]{2,5}))$`)
)

// namedGroups maps each capture group name to the matched text.
type namedGroups map[string]string

func matchGroups(re *regexp.Regexp, s string) (groups namedGroups, rest string) {
	m := re.FindStringSubmatch(s)
	if m == nil {
		return nil, s
	}
	groups = namedGroups{}
	for i, name := range re.SubexpNames() {
		groups[name] = m[i]
	}
	return groups, s[len(m[0]):]
}

func (groups namedGroups) getInt(name string) int {
	n, _ := strconv.Atoi(groups[name]) // the patterns match at most 4 digits; an empty group yields 0
	return n
}

const (
	expectedDate     = "a date as YYYY-MM-DD"
	expectedDateTime = "a date and time as YYYY-MM-DDThh:mm:ss"
)

// ParseDate parses text as a date and returns midnight of that date in UTC.
func ParseDate(text string) (time.Time, *decode.Failure) {
	day, rest, failure := cutDate(text, expectedDate)
	if failure == nil && rest != "" && rest != "T00:00:00Z" {
		failure = decode.NewFailure(decode.Invalid, expectedDate+" and nothing else", quoteExcerpt(text))
	}
	return day, failure
}

// cutDate parses the date at the start of text. expected is the format description in a failure.
func cutDate(text, expected string) (day time.Time, rest string, failure *decode.Failure) {
	var groups namedGroups
	for i := 0; groups == nil && i < len(datePatterns) && len(text) < 100; i++ {
		groups, rest = matchGroups(datePatterns[i], text)
	}
	if groups == nil {
		if strings.ContainsAny(text, "0123456789") {
			return day, "", decode.NewFailure(decode.Invalid, expected, quoteExcerpt(text))
		}
		return day, "", decode.NewFailure(decode.NoValue, expected, quoteExcerpt(text))
	}
	month, dayOfMonth := groups.getInt("month"), groups.getInt("day")+groups.getInt("dayOrMonth")
	for m := time.January; m <= time.December; m++ {
		if isAbbreviation(groups["month"], m.String()) {
			month = int(m)
		}
	}
	switch {
	case groups["dayOrMonth"] == "":
	case month > 12:
		month, dayOfMonth = dayOfMonth, month
	case dayOfMonth <= 12 && dayOfMonth != month:
		return day, "", decode.NewFailure(decode.Ambiguous, expected, quoteExcerpt(text)+", where day and month could be either way round")
	}
	day = time.Date(groups.getInt("year"), time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	switch {
	case int(day.Month()) != month || day.Day() != dayOfMonth || day.Year() == 0:
		failure = decode.NewFailure(decode.Invalid, "a day that exists", quoteExcerpt(text))
	case groups["weekday"] != "" && !isAbbreviation(groups["weekday"], day.Weekday().String()):
		failure = decode.NewFailure(decode.Ambiguous, "a weekday that fits the date", quoteExcerpt(text)+", which is a "+day.Weekday().String())
	}
	return day, rest, failure
}

func isAbbreviation(abbreviation, name string) bool {
	return len(abbreviation) >= 3 && len(abbreviation) <= len(name) && strings.EqualFold(abbreviation, name[:len(abbreviation)])
}

// ParseDateTime parses text as a date and time. If text has no zone, location is used and must be non-nil.
func ParseDateTime(text string, location *time.Location) (time.Time, *decode.Failure) {
	expected := expectedDateTime
	if location == nil {
		expected += " with Z or a UTC offset"
	}
	day, rest, failure := cutDate(text, expected)
	if failure != nil {
		return day, failure
	}
	groups, _ := matchGroups(timePattern, rest)
	timeOfDay, ok := groups.parseTimeOfDay()
	switch {
	case !ok || groups.getInt("offsetHours") > 14 || groups.getInt("offsetMinutes") > 59 || len(groups["offsetHours"]) == 1 && len(groups["offsetMinutes"]) > 0 && !strings.HasSuffix(rest, ":"+groups["offsetMinutes"]):
		return day, decode.NewFailure(decode.Invalid, expected, quoteExcerpt(text))
	case len(groups["hour"]) == 1 && groups["hour"] != "0" && groups["meridiem"] == "":
		return day, decode.NewFailure(decode.Ambiguous, expected, quoteExcerpt(text)+", which may be before or after noon")
	case timeRangePattern.MatchString(rest):
		return day, decode.NewFailure(decode.Ambiguous, expected, quoteExcerpt(text)+", which may be a span of time")
	case groups["zone"] != "":
		return day, decode.NewFailure(decode.Ambiguous, "Z or a UTC offset", "the abbreviation "+quoteExcerpt(groups["zone"]))
	case groups["sign"] != "" || groups["utc"] != "":
		offset := groups.getInt("offsetHours")*3600 + groups.getInt("offsetMinutes")*60
		if groups["sign"] == "-" {
			offset = -offset
		}
		if offset == 0 {
			return day.Add(timeOfDay), nil
		}
		return day.Add(timeOfDay - time.Duration(offset)*time.Second).In(time.FixedZone("", offset)), nil
	case location == nil:
		return day, decode.NewFailure(decode.Invalid, expected, quoteExcerpt(text)+", which has no zone")
	}
	return resolveLocalTime(day.Add(timeOfDay), location, text)
}

// parseTimeOfDay returns the duration since midnight, and whether the time is valid.
func (groups namedGroups) parseTimeOfDay() (time.Duration, bool) {
	hour, minute, second := groups.getInt("hour"), groups.getInt("minute"), groups.getInt("second")
	fraction := strings.TrimRight(groups["fraction"], "0")
	ok := (groups["minute"] != "" || groups["meridiem"] != "") && hour < 24 && minute < 60 && second < 60 && len(fraction) <= 9
	if groups["meridiem"] != "" {
		ok = ok && hour >= 1 && hour <= 12
		if hour %= 12; strings.EqualFold(groups["meridiem"], "p") {
			hour += 12
		}
	}
	nanoseconds, _ := strconv.Atoi((fraction + "000000000")[:9]) // nine digits cannot overflow
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanoseconds), ok
}

// resolveLocalTime interprets wallTime in location. If that time is skipped or repeated, the failure quotes text.
func resolveLocalTime(wallTime time.Time, location *time.Location, text string) (instant time.Time, failure *decode.Failure) {
	failure = decode.NewFailure(decode.Invalid, "a time that exists in "+location.String(), quoteExcerpt(text)+", which the clocks skip")
	for _, shift := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wallTime.Add(shift).In(location).Zone()
		t := wallTime.Add(-time.Duration(offset) * time.Second).In(location)
		if _, actualOffset := t.Zone(); actualOffset != offset {
			continue
		}
		if failure == nil && !t.Equal(instant) {
			return instant, decode.NewFailure(decode.Ambiguous, "a time with its UTC offset", quoteExcerpt(text)+", which the clocks show twice")
		}
		instant, failure = t, nil
	}
	return instant, failure
}
