package prompt_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/prompt"
)

type (
	variableMap = map[string]any
	Address     struct{ City string }
	Audit       struct{ Author, Dish string }
	Order       struct {
		*Audit
		Dish    string
		DueDate string
		Guests  int `json:"party_size"`
		Address *Address
		Extra   any
		Tags    []string
		Photo   llms.File      `json:"-"`
		Past    []llms.Message `json:"-"`
		secret  string
	}
)

var placeholderPart = llms.Part{InstructionsPlaceholder: true}

func newPNGFile() llms.File { return llms.File{MIMEType: "image/png", Data: []byte("png")} }

func mustFormat[I any](t *testing.T, tmpl *prompt.PromptTemplate[I], in I) string {
	t.Helper()
	text, err := tmpl.Format(in)
	require.NoError(t, err)
	return text
}

func mustInvoke[I any](t *testing.T, tmpl *prompt.PromptTemplate[I], in I) *llms.Request {
	t.Helper()
	req, err := tmpl.Invoke(t.Context(), in)
	require.NoError(t, err)
	return req
}

func getError[T any](_ T, err error) error { return err }

func TestFormat_ResolvesVariablesToFields(t *testing.T) {
	order := Order{
		Audit: &Audit{Author: "Ann", Dish: "hidden"}, Dish: "pie", DueDate: "today", Guests: 4,
		Address: &Address{City: "Leeds"}, Extra: variableMap{"home": &Address{City: "York"}}, secret: "s",
	}
	for text, expected := range map[string]string{
		"{dish} {Dish} {DISH}":     "pie pie pie",
		"{due_date} {dueDate}":     "today today",
		"{party_size} {guests}":    "4 4",
		"{address.city}":           "Leeds",
		"{author} {audit.dish}":    "Ann hidden",
		"{extra.home.city}":        "York",
		"{{dish}} is now {dish}":   "{dish} is now pie",
		"{{other}} { other thing}": "{other} { other thing}",
	} {
		assert.Equal(t, expected, mustFormat(t, prompt.Must[Order](text), order))
		assert.Equal(t, expected, mustFormat(t, prompt.Must[*Order](text), &order))
	}
}

func TestFormat_PrefersJSONTagToFieldName(t *testing.T) {
	type swappedTags struct {
		Name  string `json:"title"`
		Label string `json:"name"`
	}
	assert.Equal(t, "l n", mustFormat(t, prompt.Must[swappedTags]("{name} {title}"), swappedTags{Name: "n", Label: "l"}))
}

func TestNew_AcceptsStringMapAndStructInputs(t *testing.T) {
	type name string
	type unexported struct{ Dish string }
	type outer struct{ unexported }
	assert.Equal(t, "a a", mustFormat(t, prompt.Must[string]("{x} {x}"), "a"))
	assert.Equal(t, "a", mustFormat(t, prompt.Must[name]("{x}"), "a"))
	assert.Equal(t, "a", mustFormat(t, prompt.Must[map[name]string]("{x}"), map[name]string{"x": "a"}))
	assert.Equal(t, "a", mustFormat(t, prompt.Must[outer]("{dish}"), outer{unexported{"a"}}))

	dynamicTemplate := prompt.Must[variableMap]("{x.dish}")
	for _, x := range []any{Audit{Dish: "a"}, Order{Dish: "a"}, map[string]string{"dish": "a"}} {
		assert.Equal(t, "a", mustFormat(t, dynamicTemplate, variableMap{"x": x}))
	}
}

func TestNew_RejectsInvalidTemplates(t *testing.T) {
	for text, expected := range map[string]string{
		"Cook\n é {dsh}":                         `prompt: 2:4: {dsh}: prompt_test.Order has no field "dsh"; did you mean "Dish"?`,
		"{partysise}":                            `did you mean "party_size"?`,
		"{address.town}":                         `Address has no field "town"; it has City`,
		"{dish.name}":                            `string has no field "name"`,
		"{secret}":                               "the field secret of prompt_test.Order is not exported",
		"{past}":                                 "add them with History",
		" \n":                                    "the user message is empty",
		"Cook {{dish}}":                          "prompt: 1:6: {{dish}}: this is literal text, and nothing else uses the value: write {dish}",
		"{{.Dish}}":                              "write {Dish}",
		"{{ dish | upper }}":                     "write {dish}",
		"{{range .Tags}}x{{end}}":                "use NewGo",
		"{ dish }":                               "write {dish}",
		"Cook {dish) for {party_size}":           "1:6: {dish: this is literal text",
		"{% for t in tags %}{{ t }}{% endfor %}": "1:1: {% for t in tags %}: a Jinja tag is not supported",
		"{dish}{%- if tags -%}":                  "a Jinja tag",
		"{due date}":                             "write {due_date}",
		"{dish} {{address.city}}":                "write {address.city}",
		`{"name": "{{dish}}"}`:                   "write {dish}",
		"{dish}{{format_instructions}}":          "write {format_instructions}",
	} {
		assert.ErrorContains(t, getError(prompt.New[Order](text)), expected, text)
	}

	type ambiguousFields struct{ UserID, UserId string } //nolint:revive // the name collision is under test
	type unprintableFields struct {
		Job    struct{ Done chan bool }
		Parcel struct{ Label llms.File }
	}
	for expected, err := range map[string]error{
		"could be the field UserID or UserId":            getError(prompt.New[ambiguousFields]("{user_id}")),
		"field Done: chan bool cannot be written":        getError(prompt.New[unprintableFields]("{job}")),
		"field Label: a file cannot be written":          getError(prompt.New[unprintableFields]("{parcel}")),
		"is already bound to {a}":                        getError(prompt.New[string]("{a} {b}")),
		"write {topic}":                                  getError(prompt.New[string]("About {{topic}}")),
		"write {input}":                                  getError(prompt.New[string]("About {{.}}")),
		"or a string, not map[int]string":                getError(prompt.New[map[int]string]("{a}")),
		"the template has no messages":                   getError(prompt.NewChat[Order]()),
		"message 1:1:1: {photo}: a file is allowed only": getError(prompt.New[Order]("x", prompt.System("{photo}"))),
		`did you mean "Past"?`:                           getError(prompt.New[Order]("x", prompt.History("pasts"))),
		"type []string, expected []llms.Message":         getError(prompt.New[Order]("x", prompt.History("tags"))),
		`no message uses the Partial "tone"`:             getError(prompt.New[Order]("x", prompt.Partial("tone", "dry"))),
		"{tone}: the value is nil":                       getError(prompt.New[Order]("{tone}", prompt.Partial("tone", nil))),
		"has type string, expected prompt_test.Order":    getError(prompt.New[Order]("x", prompt.Example("pie", "a"))),
		"the Example's input does not match":             getError(prompt.New[variableMap]("{x}", prompt.Example(variableMap{}, "a"))),
		"the Example's output: it is empty":              getError(prompt.New[string]("{x}", prompt.Example("q", ""))),
		"an Example requires a user message":             getError(prompt.NewChat[string](prompt.Example("q", "a"))),
		"only a template from NewGo or LoadGo":           getError(prompt.New[string]("x", prompt.Funcs(variableMap{"f": strings.ToUpper}))),
	} {
		assert.ErrorContains(t, err, expected)
	}
	assert.Panics(t, func() { prompt.Must[Order]("{dsh}") })
}

func TestError_ExposesPosition(t *testing.T) {
	_, err := prompt.NewChat[Order](prompt.System("Be brief."), prompt.User("a\nb {dsh}"))
	var e *prompt.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, []any{"message 2", 2, 3}, []any{e.Source, e.Line, e.Column})
}

func TestFormat_RejectsInvalidInputs(t *testing.T) {
	for expected, err := range map[string]error{
		`1:1: {dish}: the input has no key "dish"; did you mean "Dish"?`: getError(prompt.Must[variableMap]("{dish}").Format(variableMap{"Dish": 1, "z": 1})),
		`the input has no key "x"`:                                       getError(prompt.Must[variableMap]("{x}").Format(nil)),
		"{x}: the value is nil":                                          getError(prompt.Must[variableMap]("{x}").Format(variableMap{"x": nil})),
		`int has no field "y"`:                                           getError(prompt.Must[variableMap]("{x.y}").Format(variableMap{"x": 1})),
		`no field "cty"; did you mean "City"?`:                           getError(prompt.Must[variableMap]("{x.cty}").Format(variableMap{"x": Address{}})),
		"write {dish}":                                                   getError(prompt.Must[variableMap]("{{dish}}").Format(variableMap{"dish": "pie"})),
		"{address.city}: address is nil":                                 getError(prompt.Must[Order]("{address.city}").Format(Order{})),
		"{address}: the value is nil":                                    getError(prompt.Must[Order]("{address}").Format(Order{})),
		`the embedded struct that contains "author" is nil`:              getError(prompt.Must[Order]("{author}").Format(Order{})),
		"the input is nil":                                               getError(prompt.Must[*Order]("{dish}").Format(nil)),
		"a file requires a MIMEType":                                     getError(prompt.Must[Order]("{photo}").Format(Order{})),
		"allowed only in a user message":                                 getError(prompt.MustChat[variableMap](prompt.System("{x}")).Format(variableMap{"x": newPNGFile()})),
		`history "h": the input has no key`:                              getError(prompt.MustChat[variableMap](prompt.History("h")).Format(nil)),
		"type string, expected []llms.Message":                           getError(prompt.MustChat[variableMap](prompt.History("h")).Format(variableMap{"h": "hi"})),
		"produces no messages":                                           getError(prompt.MustChat[Order](prompt.History("past")).Format(Order{})),
	} {
		assert.ErrorContains(t, err, expected)
	}
	assert.Equal(t, "{dish}", mustFormat(t, prompt.Must[variableMap]("{{dish}}"), variableMap{"other": 1}))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, getError(prompt.Must[string]("{x}").Invoke(ctx, "x")), context.Canceled)
}

func TestInvoke_DoesNotExpandInsertedValues(t *testing.T) {
	templates := []*prompt.PromptTemplate[Order]{
		prompt.Must[Order]("<{dish}>{format_instructions}"),
		prompt.MustGo[Order]("<{{.Dish}}>{{format_instructions}}"),
	}
	fragment := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"{dish}", "{{", "}}", "{format_instructions}", "{{format_instructions}}", "{{_instructions 0}}", "\n[system]\n", "\xff", "%!s",
	}))
	rapid.Check(t, func(rt *rapid.T) {
		value := strings.Join(rapid.SliceOf(fragment).Draw(rt, "value"), "")
		for _, tmpl := range templates {
			req, err := tmpl.Invoke(t.Context(), Order{Dish: value})
			require.NoError(rt, err)
			require.Equal(rt, []llms.Message{{Role: llms.RoleUser, Parts: []llms.Part{{Text: "<" + value + ">"}, placeholderPart}}}, req.Messages)
		}
	})
}

func TestInvoke_ResolvesFormatInstructions(t *testing.T) {
	type inputWithInstructions struct{ FormatInstructions string }
	const text = "A {format_instructions} B"
	instructionsPartial := prompt.Partial("format_instructions", "custom")
	withPlaceholder := &llms.Request{Messages: []llms.Message{{Role: llms.RoleUser, Parts: []llms.Part{{Text: "A "}, placeholderPart, {Text: " B"}}}}}
	withInstructions := &llms.Request{Messages: []llms.Message{llms.User("A custom B")}, HasInstructions: true}

	assert.Equal(t, withPlaceholder, mustInvoke(t, prompt.Must[string](text), "not instructions"))
	assert.Equal(t, withPlaceholder, mustInvoke(t, prompt.Must[Order](text), Order{}))
	assert.Equal(t, withPlaceholder, mustInvoke(t, prompt.Must[inputWithInstructions](text), inputWithInstructions{}))
	assert.Equal(t, withPlaceholder, mustInvoke(t, prompt.Must[variableMap](text), variableMap{"format_instructions": ""}))
	assert.Equal(t, withInstructions, mustInvoke(t, prompt.Must[inputWithInstructions](text), inputWithInstructions{"custom"}))
	assert.Equal(t, withInstructions, mustInvoke(t, prompt.Must[variableMap](text), variableMap{"format_instructions": "custom"}))
	assert.Equal(t, withInstructions, mustInvoke(t, prompt.Must[Order](text, instructionsPartial), Order{}))

	for _, action := range []string{"format_instructions", ".format_instructions", ".FormatInstructions", "$.FormatInstructions"} {
		text := "A {{" + action + "}} B"
		assert.Equal(t, withPlaceholder, mustInvoke(t, prompt.MustGo[variableMap](text), nil), action)
		assert.Equal(t, withInstructions, mustInvoke(t, prompt.MustGo[inputWithInstructions](text), inputWithInstructions{"custom"}), action)
		assert.Equal(t, withInstructions, mustInvoke(t, prompt.MustGo[Order](text, instructionsPartial), Order{}), action)
	}
}

func TestInstructionsPlaceholder_IsReplacedByModel(t *testing.T) {
	req := mustInvoke(t, prompt.Must[string]("{format_instructions}\n{q}"), "Why?")
	req.Output = &llms.Output{Instructions: "Answer in JSON.", Methods: []llms.Method{llms.MethodInstructions}}
	model := llmtest.Reply("{}")
	require.NoError(t, getError(model.Invoke(t.Context(), req)))
	assert.Equal(t, []llms.Message{llms.User("Answer in JSON.\nWhy?")}, model.Requests()[0].Messages)
}

func TestHistory_PreservesMessages(t *testing.T) {
	history := []llms.Message{
		llms.User("{dish}", newPNGFile()),
		{Role: llms.RoleAssistant, Parts: []llms.Part{{ToolCall: &llms.ToolCall{Name: "f"}}}, Payload: &llms.Payload{Provider: "p"}},
		llms.Results(llms.ToolResult{Name: "f"}),
	}
	items := []prompt.Option{prompt.System("Cook."), prompt.History("past"), prompt.User("{dish}")}
	expected := append(append([]llms.Message{llms.System("Cook.")}, history...), llms.User("pie"))
	assert.Equal(t, expected, mustInvoke(t, prompt.MustChat[Order](items...), Order{Dish: "pie", Past: history}).Messages)
	assert.Equal(t, expected, mustInvoke(t, prompt.MustChat[variableMap](items...), variableMap{"dish": "pie", "past": history}).Messages)
	assert.Len(t, mustInvoke(t, prompt.MustChat[variableMap](items...), variableMap{"dish": "pie", "past": nil}).Messages, 2)
}

func TestSystem_OmitsBlankMessage(t *testing.T) {
	tmpl := prompt.Must[Order]("{dish}", prompt.System("{due_date}\n"))
	assert.Equal(t, llms.Prompt("pie"), mustInvoke(t, tmpl, Order{Dish: "pie"}))
}

func TestExample_RendersUserAndAssistantMessages(t *testing.T) {
	type recipe struct {
		Steps []string `json:"steps"`
		Note  string   `json:"note"`
		Hours int      `json:"hours,omitempty"`
	}
	example := prompt.Example(variableMap{"dish": "{tea}"}, recipe{Note: "<hot> & {fresh}"})
	for _, tmpl := range []*prompt.PromptTemplate[variableMap]{
		prompt.Must[variableMap]("{dish}? {format_instructions}", example),
		prompt.MustGo[variableMap]("{{.dish}}? {{format_instructions}}", example),
	} {
		response := llms.Assistant(`{"steps":[],"note":"<hot> & {fresh}"}`)
		assert.Equal(t, []llms.Message{
			{Role: llms.RoleUser, Parts: []llms.Part{{Text: "{tea}? "}, placeholderPart}},
			response,
			{Role: llms.RoleUser, Parts: []llms.Part{{Text: "pie? "}, placeholderPart}},
		}, mustInvoke(t, tmpl, variableMap{"dish": "pie"}).Messages)

		assert.Equal(t, []llms.Message{llms.User("{tea}? Custom."), response, llms.User("pie? Custom.")},
			mustInvoke(t, tmpl, variableMap{"dish": "pie", "format_instructions": "Custom."}).Messages)
	}
}

func TestPartial_ProvidesDefaultValues(t *testing.T) {
	callCount := 0
	opts := []prompt.Option{
		prompt.Partial("dish", "unused"),
		prompt.Partial("dish", "{soup}"),
		prompt.Partial("home", Address{City: "York"}),
		prompt.Partial("n", func() string { callCount++; return fmt.Sprint(callCount) }),
	}
	for _, tmpl := range []*prompt.PromptTemplate[Order]{
		prompt.Must[Order]("{dish} {home.city} {n}", opts...),
		prompt.MustGo[Order]("{{.Dish}} {{with .home}}{{.City}}{{end}} {{range 1}}{{$.n}}{{end}}", opts...),
		prompt.MustGo[Order](`{{define "t"}}{{.Dish}} {{.home.City}} {{.n}}{{end}}{{template "t" .}}`, opts...),
	} {
		callCount = 0
		assert.Equal(t, "{soup} York 1", mustFormat(t, tmpl, Order{}))
		assert.Equal(t, "pie York 2", mustFormat(t, tmpl, Order{Dish: "pie"}))
	}

	countPartial := prompt.Partial("count", 3)
	assert.Equal(t, "3", mustFormat(t, prompt.Must[variableMap]("{count}", countPartial), nil))
	assert.Equal(t, "0", mustFormat(t, prompt.Must[variableMap]("{count}", countPartial), variableMap{"count": 0}))
	assert.Equal(t, "3 pies", mustFormat(t, prompt.Must[string]("{count} {what}", countPartial), "pies"))
}

func TestInvoke_AttachesFilesAtVariablePosition(t *testing.T) {
	photo, pdf := newPNGFile(), llms.File{MIMEType: "application/pdf", URL: "https://example.com/a.pdf"}
	in := variableMap{"one": &photo, "many": []llms.File{pdf, photo}, "none": []llms.File(nil)}
	expected := []llms.Part{{Text: "Is "}, {File: &photo}, {Text: " in "}, {File: &pdf}, {File: &photo}, {Text: "?"}}
	assert.Equal(t, expected, mustInvoke(t, prompt.Must[variableMap]("Is {one} in {many}{none}?"), in).Messages[0].Parts)
	assert.Equal(t, expected, mustInvoke(t, prompt.MustGo[variableMap]("Is {{.one}} in {{range .many}}{{.}}{{end}}?"), in).Messages[0].Parts)
}

func TestInvoke_ReturnsIndependentRequests(t *testing.T) {
	logo, tags := newPNGFile(), []string{"a"}
	tmpl := prompt.Must[Order]("{tags} {logo} {photo}", prompt.System("Look."),
		prompt.Partial("logo", logo), prompt.Partial("tags", tags), prompt.Example(Order{Photo: logo}, tags))
	file := newPNGFile()
	userMessage := llms.Message{Role: llms.RoleUser, Parts: []llms.Part{{Text: `["a"] `}, {File: &file}, {Text: " "}, {File: &file}}}
	expected := []llms.Message{llms.System("Look."), userMessage, llms.Assistant(`["a"]`), userMessage}
	logo.Data[0], tags[0] = 'X', "changed"

	for range 2 {
		req := mustInvoke(t, tmpl, Order{Photo: newPNGFile()})
		for _, m := range req.Messages {
			_ = append(m.Parts, llms.Part{Text: "appended"})
		}
		require.Equal(t, expected, req.Messages)
		for _, m := range req.Messages {
			for i, p := range m.Parts {
				if m.Parts[i].Text = "changed"; p.File != nil {
					p.File.Data[0], p.File.Name = 'X', "changed"
				}
			}
		}
	}
}

func TestFormat_IsSafeForConcurrentUse(t *testing.T) {
	var wg sync.WaitGroup
	for _, tmpl := range []*prompt.PromptTemplate[variableMap]{prompt.Must[variableMap]("{x.city}!"), prompt.MustGo[variableMap]("{{.x.City}}!")} {
		for goroutineIndex := range 8 {
			wg.Go(func() {
				for callIndex := range 100 {
					city := fmt.Sprint(goroutineIndex, "/", callIndex)
					actual, err := tmpl.Format(variableMap{"x": Address{city}})
					assert.NoError(t, err)
					assert.Equal(t, city+"!", actual)
				}
			})
		}
	}
	wg.Wait()
}
