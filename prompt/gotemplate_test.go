package prompt_test

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/prompt"
)

type Course struct {
	Name  string
	Price float64
	Sides []Course
}

func (c Course) Times(n float64) float64 { return c.Price * n }
func (c *Course) Upper() string          { return strings.ToUpper(c.Name) }

type Menu struct {
	Address
	Title   string
	Guests  int
	Courses []Course
	Special *Course
	ByDay   map[string]Course
	Extra   any
	Hook    func(int) Course
}

func (m Menu) All() iter.Seq2[int, Course] { return slices.All(m.Courses) }
func (Menu) Fail() (string, error)         { return "", io.ErrUnexpectedEOF }

var sampleMenu = Menu{
	Address: Address{"Leeds"}, Title: "Lunch", Guests: 2,
	Courses: []Course{{Name: "soup", Price: 4.5, Sides: []Course{{Name: "bread"}}}, {Name: "pie", Price: 9}},
	ByDay:   map[string]Course{"mon": {Name: "stew"}},
	Extra:   Address{"York"},
	Hook:    func(int) Course { return Course{Name: "hooked"} },
}

func TestNewGo_MatchesTextTemplateOnScalars(t *testing.T) {
	funcs := template.FuncMap{"upper": strings.ToUpper, "first": func(c []Course) *Course { return &c[0] }}
	for _, text := range []string{
		`{{.Title}} in {{.City}}, {{.Address.City}} and {{.Extra.City}}`,
		`{{range $i, $c := .Courses}}{{if $i}}, {{end}}{{$c.Name}} {{.Upper}} {{$.Title}}{{else}}{{.Title}}{{end}}`,
		`{{range $day, $c := .ByDay}}{{$day}} {{$c.Name}}{{end}} {{.ByDay.mon.Name}}`,
		`{{range $i, $c := .All}}{{$c.Name}}{{break}}{{end}}{{range .All}}{{.}}{{end}}{{range .Guests}}{{.}}{{end}}`,
		`{{with .Special}}{{.Name}}{{else with .Courses}}{{len .}}{{else}}{{.Title}}{{end}}`,
		`{{$x := .Title}}{{if .Guests}}{{$x = index .Courses 0}}{{end}}{{$x.Name}}`,
		`{{$x := .Address}}{{if true}}{{$x := .Title}}{{$x}}{{end}}{{$x.City}}`,
		`{{define "c"}}{{.Name}}({{range .Sides}}{{template "c" .}}{{end}}){{end}}{{range .Courses}}{{template "c" .}}{{end}}`,
		`{{define "n"}}{{.}}{{end}}{{template "n" .Title}}{{template "n" .Guests}}{{block "b" .Address}}{{$.City}}{{end}}`,
		`{{(index .Courses 1).Times 2}} {{(first .Courses).Name | upper}} {{(call .Hook 1).Name}} {{slice .Title 1 3}}`,
		`{{and (gt .Guests 1) (eq .Title "Tea" "Lunch") (not .Special)}} {{or "" .Title}} {{lt (index .Courses 0).Price 5.0}} {{eq .Special nil}}`,
		`{{printf "%5.2f|%03d|%q|%-6s|%t|100%%!" 1.5 .Guests .Title .Title true}} {{.Guests | printf "%d"}}`,
		`{{(index .ByDay "mon").Name | len}}{{index .Title 0}}{{(index .Courses 0).Upper}}{{if (index .ByDay "sun").Name}}x{{end}}{{or (index .ByDay "sun").Name "none"}}`,
		`{{"{title}"}} \frac{a}{b}`,
		`{{print 1 2 "a" 3}}{{println "a" 1}}{{html "<"}}{{js "'"}}{{urlquery "a b"}}`,
		"a {{- /* note */ -}} \n b {\"c\": {\"d\": {{.Guests}}}}",
	} {
		var expected strings.Builder
		require.NoError(t, template.Must(template.New("").Funcs(funcs).Parse(text)).Execute(&expected, sampleMenu), text)
		tmpl, err := prompt.NewGo[Menu](text, prompt.Funcs(funcs))
		if assert.NoError(t, err, text) {
			assert.Equal(t, expected.String(), mustFormat(t, tmpl, sampleMenu), text)
		}
	}
}

func TestNewGo_TypeChecksEveryBranch(t *testing.T) {
	for text, expected := range map[string]string{
		"a\n{{if false}}{{.Titel}}{{end}}":               `prompt: 2:15: .Titel: prompt_test.Menu has no field "Titel"; did you mean "Title"?`,
		"é{{.Special.Nme}}":                              `1:4: .Special.Nme: prompt_test.Course has no field "Nme"; did you mean "Name"?`,
		"{{.title}}":                                     `did you mean "Title"?`,
		"{{.Special.Uper}}":                              `did you mean "Upper"?`,
		"{{if .Title}}{{else if .Gests}}{{end}}":         `no field "Gests"`,
		"{{range .Courses}}{{.Title}}{{end}}":            `Course has no field "Title"`,
		"{{range .Courses}}{{else}}{{.Name}}{{end}}":     `Menu has no field "Name"`,
		"{{range $i, $c := .Courses}}{{$i.Name}}{{end}}": `1:31: $i.Name: int has no field`,
		"{{range $i, $c := .All}}{{$c.Nme}}{{end}}":      `no field "Nme"`,
		"{{range .ByDay}}{{$.Name}}{{end}}":              `Menu has no field "Name"`,
		"{{with $s := .Special}}{{$s.Nme}}{{end}}":       `no field "Nme"`,
		"{{(index .Courses 0).Nme}}":                     `no field "Nme"`,
		"{{.ByDay.mon.Nme}}":                             `no field "Nme"`,
		"{{len (slice .Courss 1)}}":                      `no field "Courss"`,
		`{{define "c"}}{{.City}}{{end}}{{template "c" .}}{{template "c" .Special}}`: `Course has no field "City"`,
		`{{define "c"}}{{.City}}{{end}}{{template "c"}}`:                            "called without a value",
		`{{define "course"}}x{{end}}{{template "corse"}}`:                           `no template "corse"; did you mean "course"?`,
		`{{define "unused"}}{{len 1}}{{end}}x`:                                      "has no length",
		`{{define "c"}}x{{end}}`:                                                    "only definitions and comments",
		"{{range .Title}}x{{end}}":                                                  "cannot range over string",
		"{{range $i, $n := .Guests}}x{{end}}":                                       "has one variable",
		"{{if gt .Special.Price 10}}x{{end}}":                                       "cannot compare float64 with int",
		"{{lt .Courses 1}}":                                                         "is not an ordered type",
		"{{eq .Title}}":                                                             "wrong number of arguments: 1, expected 2",
		`{{index .Courses "a"}}`:                                                    "cannot be indexed by",
		"{{.Special.Times}}":                                                        "wrong number of arguments: 0, expected 1",
		"{{.Special.Times .Title}}":                                                 "argument 1 has type string, expected float64",
		"{{.Title 1}}":                                                              "not a function or a method",
		"{{.Hook}}":                                                                 "cannot be written as text",
		`{{join .Title ","}}`:                                                       "is not a list",
		`{{printf "%s %s" .Title}}`:                                                 "does not match",
		`{{printf "%T" .Title}}`:                                                    "%T cannot print",
		`{{format_instructions | html}}`:                                            "must be the entire action",
		"a {format_instructions}":                                                   "1:3: {format_instructions}: this is literal text",
		"{{if .Guests}}for {guests}{{end}}":                                         `1:19: {guests}: this is literal text in text/template syntax: write {{.Guests}} for the value, or {{"{guests}"}} for the text`,
		"{{range .Courses}}{.Name}{{end}}":                                          "write {{.Name}}",
		"{{range .Courses}}{title}{{end}}":                                          "write {{$.Title}}",
		"a\n{{dish}}":                                                               `prompt: 2: function "dish" not defined`,
		"{{if .Title}}":                                                             "unexpected EOF",
	} {
		assert.ErrorContains(t, getError(prompt.NewGo[Menu](text)), expected, text)
	}
	assert.ErrorContains(t, getError(prompt.NewGo[Menu]("x", prompt.Funcs(variableMap{"f": 1}))), "not a function")
	assert.ErrorContains(t, getError(prompt.NewGo[string]("{{.}}", prompt.System("Be {tone}."), prompt.Partial("tone", "dry"))), "write {{$.tone}}")
}

func TestNewGo_ReportsExecutionErrors(t *testing.T) {
	for text, expected := range map[string]string{
		"a\n{{.ByDay.sun}}":             `prompt: 2: .ByDay.sun: map has no entry for key "sun"`,
		"a\n {{.Special}}":              "prompt: 2:4: .Special: the value is nil",
		"{{.Special.Name}}":             "nil pointer",
		"{{print .Special}}":            "the value is nil",
		`{{printf "%d" .Title}}`:        "%d cannot print",
		`{{printf .Title .Guests}}`:     "does not match",
		`{{join .Extra ","}}`:           "expected a list",
		`{{printf "%d" .Special}}`:      "the value is nil",
		`{{printf "%x" .Courses}}`:      "%x cannot print",
		`{{(index .ByDay "sun").Name}}`: `the map has no key "sun"`,
		`{{index .Extra 1}}`:            "cannot be indexed",
		`{{index .Courses .Guests}}`:    "out of range",
	} {
		assert.ErrorContains(t, getError(prompt.MustGo[Menu](text).Format(sampleMenu)), expected, text)
	}
	assert.ErrorContains(t, getError(prompt.MustGo[variableMap](`{{index . "x"}}`).Format(nil)), `prompt: 1: index . "x": the map has no key "x"`)

	_, err := prompt.MustGo[Menu]("{{.Fail}}").Format(sampleMenu)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	_, isPromptError := errors.AsType[*prompt.Error](err)
	assert.True(t, isPromptError)
}

func TestNewGo_AcceptsAnyInputTypeInEveryMessage(t *testing.T) {
	tmpl := prompt.MustGo[[]spiceLevel](`{{join . " or "}}?`, prompt.System("{{if gt (len .) 1}}Choose.{{end}}"))
	assert.Equal(t, "system: Choose.\nuser: mild or hot?", mustFormat(t, tmpl, []spiceLevel{0, 1}))
	assert.Equal(t, "hot?", mustFormat(t, tmpl, []spiceLevel{1}))
}

// A nestedTemplateValue has a MarshalText method that returns another template's *prompt.Error.
type nestedTemplateValue struct{}

func (nestedTemplateValue) MarshalText() ([]byte, error) {
	return nil, getError(prompt.Must[variableMap]("{missing}").Format(nil))
}

func TestNewGo_ReportsOuterPositionOfNestedTemplateError(t *testing.T) {
	_, err := prompt.MustGo[nestedTemplateValue]("a\n{{.}}").Format(nestedTemplateValue{})
	assert.EqualError(t, err, `prompt: 2:3: .: prompt: 1:1: {missing}: the input has no key "missing"`)
}
