package stdlib

import (
	"strconv"

	"github.com/catena/catena/bench/internal/work"
)

// A scanner fills a review from JSON chunks. Its run time is a lower bound for typed
// streaming: scanner supports one type, validates nothing, emits only complete
// strings, and mutates previously emitted values.
type scanner struct {
	review            work.Review
	token             []byte // the string or literal being scanned
	key               string
	inString, escaped bool
}

func (s *scanner) write(chunk string) {
	for _, c := range []byte(chunk) {
		switch {
		case s.inString:
			s.token = append(s.token, c)
			s.inString = s.escaped || c != '"'
			s.escaped = !s.escaped && c == '\\'
		case c == ':':
			s.key, s.token = string(s.token[1:len(s.token)-1]), s.token[:0]
		case c == '{' && s.key != "" && s.key != "place":
			s.review.Findings = append(s.review.Findings, work.Finding{})
		case c == ',' || c == '}' || c == ']':
			if len(s.token) > 0 {
				s.setField(string(s.token))
				s.token = s.token[:0]
			}
		case c > ' ' && c != '{' && c != '[':
			s.token, s.inString = append(s.token, c), c == '"'
		}
	}
}

func (s *scanner) setField(value string) {
	if value[0] == '"' {
		value = work.Must(strconv.Unquote(value))
	}
	var f *work.Finding
	if n := len(s.review.Findings); n > 0 {
		f = &s.review.Findings[n-1]
	}
	switch s.key {
	case "summary":
		s.review.Summary = value
	case "verdict":
		s.review.Verdict = value
	case "file":
		f.Location.File = value
	case "line":
		f.Location.Line = work.Must(strconv.Atoi(value))
	case "severity":
		f.Severity = value
	case "confidence":
		f.Confidence = work.Must(strconv.ParseFloat(value, 64))
	case "blocking":
		f.Blocking = value == "true"
	case "comment":
		f.Comment = value
	case "rules":
		f.Rules = append(f.Rules, value)
	}
}
