package prompt_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt"
)

type spiceLevel int

func (s spiceLevel) String() string { return [...]string{"mild", "hot"}[s] }

type price float64

type listNode struct{ Next *listNode }

type (
	embeddedRaw        struct{ json.RawMessage }
	embeddedRawPointer struct{ *json.RawMessage }
	rawWithString      struct{ json.RawMessage }
	rawWithPtrString   struct{ json.RawMessage }
)

func (r rawWithString) String() string     { return string(r.RawMessage) }
func (r *rawWithPtrString) String() string { return string(r.RawMessage) }

func TestFormat_SelectsTextFormatByValueType(t *testing.T) {
	timestamp := time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)
	for _, testCase := range []struct {
		value            any
		topLevel, nested string
	}{
		{"a <b> & \"c\"", `a <b> & "c"`, `"a <b> & \"c\""`},
		{new("pointed"), "pointed", `"pointed"`},
		{true, "true", "true"},
		{int64(math.MinInt64), "-9223372036854775808", "-9223372036854775808"},
		{uint64(math.MaxUint64), "18446744073709551615", "18446744073709551615"},
		{1e21, "1000000000000000000000", "1000000000000000000000"},
		{1e-7, "0.0000001", "0.0000001"},
		{float32(0.1), "0.1", "0.1"},
		{price(2500000), "2500000", "2500000"},
		{json.Number("1.50"), "1.50", "1.50"},
		{big.NewInt(7), "7", "7"},
		{timestamp, "2026-05-04T12:00:00Z", `"2026-05-04T12:00:00Z"`},
		{90 * time.Second, "1m30s", `"1m30s"`},
		{spiceLevel(1), "hot", `"hot"`},
		{url.URL{Scheme: "https", Host: "example.com"}, "https://example.com", `"https://example.com"`},
		{netip.MustParseAddr("192.0.2.1"), "192.0.2.1", `"192.0.2.1"`},
		{errors.New("burnt"), "burnt", `"burnt"`},
		{[]byte("bytes"), "bytes", `"bytes"`},
		{json.RawMessage(`{"a": 1}`), `{"a":1}`, `{"a":1}`},
		{json.RawMessage(nil), "null", "null"},
		{new(json.RawMessage(` "\u00e9<" `)), `"é<"`, `"é<"`},
		{embeddedRaw{[]byte("[1, 2]")}, "[1,2]", "[1,2]"},
		{embeddedRawPointer{new(json.RawMessage("[1, 2]"))}, "[1,2]", "[1,2]"},
		{rawWithString{[]byte("[1, 2]")}, "[1, 2]", "[1,2]"},
		{rawWithPtrString{[]byte("[1, 2]")}, "[1, 2]", "[1,2]"},
		{struct{ json.Number }{"1.50"}, "1.50", `"1.50"`},
		{[]string(nil), "[]", "[]"},
		{map[string]int(nil), "{}", "{}"},
		{[]spiceLevel{0, 1}, `["mild","hot"]`, `["mild","hot"]`},
		{map[spiceLevel]int{1: 2}, `{"hot":2}`, `{"hot":2}`},
		{map[float64]int{1.5: 2}, `{"1.5":2}`, `{"1.5":2}`},
		{variableMap{"b": nil, "a": 1e21}, `{"a":1000000000000000000000,"b":null}`, `{"a":1000000000000000000000,"b":null}`},
		{&Address{"Leeds"}, `{"City":"Leeds"}`, `{"City":"Leeds"}`},
		{struct{ Err error }{}, `{"Err":null}`, `{"Err":null}`},
		{struct{ Err error }{errors.New("burnt")}, `{"Err":"burnt"}`, `{"Err":"burnt"}`},
	} {
		in := variableMap{"x": testCase.value, "list": []any{testCase.value}}
		expected := testCase.topLevel + " [" + testCase.nested + "]"
		for _, tmpl := range []*prompt.PromptTemplate[variableMap]{
			prompt.Must[variableMap]("{x} {list}"),
			prompt.MustGo[variableMap]("{{.x}} {{.list}}"),
			prompt.MustGo[variableMap](`{{print .x}} [{{json .x}}]`),
			prompt.MustGo[variableMap](`{{printf "%v %s" .x .list}}`),
		} {
			actual, err := tmpl.Format(in)
			assert.NoError(t, err, "%T", testCase.value)
			assert.Equal(t, expected, actual, "%T", testCase.value)
		}
	}
}

func TestFormat_CompactsRawMessageAtEveryPosition(t *testing.T) {
	type input struct {
		Field   json.RawMessage
		Pointer *json.RawMessage
		List    []json.RawMessage
		Map     map[string]json.RawMessage
		Any     any
	}
	const expected = `{"a":[1.0,2]}`
	rawJSON := json.RawMessage(" {\"a\": [1.0,\n2]} ")
	in := input{rawJSON, &rawJSON, []json.RawMessage{rawJSON}, map[string]json.RawMessage{"k": rawJSON}, rawJSON}
	for _, text := range []string{"{field}", "{pointer}", "{map.k}", "{any}"} {
		assert.Equal(t, expected, mustFormat(t, prompt.Must[input](text), in), text)
	}
	for _, text := range []string{
		"{{.Field}}", "{{.Pointer}}", "{{.Map.k}}", "{{.Any}}", "{{range .List}}{{.}}{{end}}",
		`{{join .List ","}}`, "{{.Field | print}}", `{{.Pointer | printf "%s"}}`, "{{.Any | json}}",
	} {
		assert.Equal(t, expected, mustFormat(t, prompt.MustGo[input](text), in), text)
	}
	assert.Equal(t, expected, mustFormat(t, prompt.MustGo[json.RawMessage]("{{.}}"), rawJSON))
	assert.Equal(t, expected, mustFormat(t, prompt.Must[input]("{x}", prompt.Partial("x", rawJSON)), in))
}

func TestFormat_RejectsNonTextValues(t *testing.T) {
	cyclicList := &listNode{}
	cyclicList.Next = cyclicList
	for expected, value := range map[string]any{
		"use an llms.File":               []byte{0xff, 0xd8},
		"the value is nil":               (*url.URL)(nil),
		"unexpected EOF":                 json.RawMessage{},
		"invalid character":              json.RawMessage("text"),
		"func()":                         func() {},
		"NaN is not a valid JSON number": []float64{math.NaN()},
		"cycle":                          cyclicList,
		"no exported fields":             struct{ unexported int }{1},
		"as a separate variable":         variableMap{"photo": newPNGFile()},
		"add them with History":          []llms.Message{llms.User("hi")},
		"either Data or a URL":           []llms.File{newPNGFile(), {}},
		"messages cannot be written":     llms.User("hi"),
	} {
		assert.ErrorContains(t, getError(prompt.Must[variableMap]("{x}").Format(variableMap{"x": value})), expected)
		assert.ErrorContains(t, getError(prompt.MustGo[variableMap]("{{.x}}").Format(variableMap{"x": value})), expected)
	}
}

func TestExample_FormatsOutputAsParserJSON(t *testing.T) {
	exampleOutput := struct {
		Heat spiceLevel
		Data []byte
		Wait time.Duration
		Link *url.URL
	}{1, []byte("hi"), time.Minute, &url.URL{Scheme: "https", Host: "example.com"}}
	req := mustInvoke(t, prompt.Must[string]("{q}", prompt.Example("a", exampleOutput), prompt.Example("b", `plain "text"`)), "c")
	assert.Equal(t, `{"Heat":1,"Data":"aGk=","Wait":"1m0s","Link":"https://example.com"}`, req.Messages[1].Text())
	assert.Equal(t, `plain "text"`, req.Messages[3].Text())
}
