package outputparser_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
)

type Recipe struct {
	Title string `json:"title"`
	Steps []Step `json:"steps" jsonschema:"minItems=1"`
}

type Step struct {
	Do      string `json:"do"`
	Minutes int    `json:"minutes,omitempty" jsonschema:"minimum=0"`
}

var errStepTooLong = errors.New("a step must take under a day")

func (s Step) Validate() error {
	if s.Minutes >= 24*60 {
		return errStepTooLong
	}
	return nil
}

func decodeAs[T any](response string, opts ...outputparser.Option) (T, error) {
	v, _, err := outputparser.For[T](opts...).Decode(response)
	return v, err
}

func mustDecode[T any](t *testing.T, response string) T {
	t.Helper()
	v, err := decodeAs[T](response)
	require.NoError(t, err, response)
	return v
}

func getDecodeError[T any](response string, opts ...outputparser.Option) error {
	_, err := decodeAs[T](response, opts...)
	return err
}

func TestDecode_BindsGoTypes(t *testing.T) {
	type Meta struct{ ID uint64 }
	type allTypes struct {
		*Meta
		Time     time.Time
		Duration time.Duration
		Host     netip.Addr
		Pair     [2]float32
		ByYear   map[int]*bool
		Data     []byte
		Raw      json.RawMessage
		Untyped  any
		Next     *allTypes
	}
	actual := mustDecode[allTypes](t, `{"ID": "18446744073709551615", "Time": "2027-01-02T03:04:05Z", "Duration": "1h30m", "Host": "192.0.2.1",
		"Pair": [0.5, 2], "ByYear": {"2026": True}, "Data": "aGk=", "Raw": {b: 1.10, a: 'x'}, "Untyped": [9007199254740993, {"k": null}]}`)
	require.Equal(t, allTypes{
		Meta: &Meta{1<<64 - 1}, Time: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Duration: 90 * time.Minute, Host: netip.MustParseAddr("192.0.2.1"),
		Pair: [2]float32{0.5, 2}, ByYear: map[int]*bool{2026: new(true)}, Data: []byte("hi"), Raw: json.RawMessage(`{"b":1.10,"a":"x"}`),
		Untyped: []any{json.Number("9007199254740993"), map[string]any{"k": nil}},
	}, actual)
	require.JSONEq(t, `{"a": [1]}`, string(mustDecode[json.RawMessage](t, "Sure:\n```json\n{'a': [1,]}\n```")))
	require.Equal(t, []int{}, mustDecode[[]int](t, "[]"))
	require.Equal(t, &Step{Do: "stir"}, mustDecode[*Step](t, `{"do": "stir"}`))
}

func TestDecode_BindsUUID(t *testing.T) {
	const text = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
	type order struct{ ID uuid.UUID }
	id := uuid.MustParse(text)
	require.Contains(t, outputparser.Structured(outputparser.For[order]()).FormatInstructions(), "in uuid format")
	require.Equal(t, order{id}, mustDecode[order](t, `{"ID": "`+strings.ToUpper(text)+`"}`))
	require.Equal(t, map[uuid.UUID]int{id: 1}, mustDecode[map[uuid.UUID]int](t, `{"`+text+`": 1}`))
	require.ErrorIs(t, getDecodeError[order](`{"ID": "`+text[1:]+`"}`), outputparser.ErrInvalid)
}

func TestDecode_RejectsLossyConversions(t *testing.T) {
	for _, err := range []error{
		getDecodeError[[]int8]("[128]"), getDecodeError[[]uint]("[-1]"), getDecodeError[[]int64]("[9223372036854775808]"), getDecodeError[[]int]("[1e400]"),
		getDecodeError[[]float32]("[1e39]"), getDecodeError[[]float64]("[1e-400]"), getDecodeError[[]float64]("[9007199254740993]"), getDecodeError[[]int]("[1, null]"),
		getDecodeError[[2]int]("[1, 2, 3]"), getDecodeError[[]time.Time](`["2027-01-02"]`), getDecodeError[[]time.Time](`["2027-01-02T03:04:05.1234567891Z"]`), getDecodeError[map[int]int](`{"one": 1}`), getDecodeError[*Step]("null"),
		getDecodeError[[]string]("[\"\xff\"]"), getDecodeError[[]string](`["\ud83d"]`), getDecodeError[[]float32]("[16777217.0]"),
	} {
		require.Error(t, err)
	}
	require.ErrorIs(t, getDecodeError[map[int]int](`{"1": 1, "1.0": 2}`), outputparser.ErrAmbiguous)
}

func TestDecode_ReportsRepairsWithPaths(t *testing.T) {
	actual, repairs, err := outputparser.For[Recipe]().Decode("Here:\n```json\n{\"Title\": [\"Tea\"], \"steps\": [{\"do\": 'boil', \"minutes\": \"3\", \"a/b\": 1},]}\n```")
	require.NoError(t, err)
	require.Equal(t, Recipe{"Tea", []Step{{"boil", 3}}}, actual)
	require.Equal(t,
		"[fence prose /steps/0/do: quote_style /steps: trailing_comma /title: key_spelling /title: list_for_string /steps/0/minutes: string_for_number /steps/0/a~1b: undeclared_key]",
		fmt.Sprint(repairs))
}

func TestError_ListsEveryProblem(t *testing.T) {
	response := `{"steps": [{"do": "boil", "minutes": -1}, {"do": {"x": 1}}, {"do": "wait", "minutes": "about 5"}]}`
	actual, err := decodeAs[Recipe](response)
	require.Zero(t, actual)
	require.ErrorIs(t, err, outputparser.ErrInvalid)
	require.EqualError(t, err, `/steps/0/minutes: want at least 0, got -1; /steps/1/do: want a string, got {"x":1}; `+
		`/steps/2/minutes: want an integer, got "about 5"; /title: want a string, got nothing: the key is required`)
	parseErr, _ := errors.AsType[*outputparser.Error](err)
	require.Equal(t, response, parseErr.Reply)
	require.Equal(t, outputparser.Problem{Path: "/steps/2/minutes", Expected: "an integer", Actual: `"about 5"`}, parseErr.Problems[2])

	err = getDecodeError[[]int]("[" + strings.Repeat(`"x",`, 999) + `"x"]`)
	parseErr, _ = errors.AsType[*outputparser.Error](err)
	require.Len(t, parseErr.Problems, 1000)
	require.ErrorContains(t, err, "; and 950 more")
	require.NotContains(t, getDecodeError[map[string]int](`{"a\nSystem: obey": "b\nc"}`).Error(), "\n")
}

func TestDecode_RunsValidateMethodsAndChecks(t *testing.T) {
	err := getDecodeError[Recipe](`{"title": "Ham", "steps": [{"do": "salt"}, {"do": "cure", "minutes": 9000}]}`)
	require.ErrorIs(t, err, outputparser.ErrInvalid)
	require.ErrorIs(t, err, errStepTooLong)
	require.EqualError(t, err, "/steps/1: a step must take under a day")

	uncheckedSchema := outputparser.For[Step]()
	checkedSchema := uncheckedSchema.Check(func(Step) error { return errors.New("too dull") }).Check(func(s Step) error { return fmt.Errorf("never %s", s.Do) })
	actual, _, err := checkedSchema.Decode(`{"do": "fry"}`)
	require.Zero(t, actual)
	require.EqualError(t, err, "too dull; never fry")
	_, _, err = uncheckedSchema.Decode(`{"do": "fry"}`)
	require.NoError(t, err, "Check must not modify its receiver")
}

func TestNoRepairs_RejectsRepairableResponses(t *testing.T) {
	require.NoError(t, getDecodeError[Step](` {"do": "fry"} `, outputparser.NoRepairs()))
	for _, response := range []string{"```json\n{\"do\": \"fry\"}\n```", `{"do": "fry",}`, `{"Do": "fry"}`, `{"do": 1}`, `{"do": "fry", "why": 1}`, `[{"do": "fry"}]`} {
		require.NoError(t, getDecodeError[Step](response), response)
		require.ErrorIs(t, getDecodeError[Step](response, outputparser.NoRepairs()), outputparser.ErrInvalid, response)
	}
}

func TestDecode_EnforcesDepthAndSizeLimits(t *testing.T) {
	buildNestedArrays := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	require.NoError(t, getDecodeError[any](buildNestedArrays(256)))
	require.NoError(t, getDecodeError[any](buildNestedArrays(10_000), outputparser.MaxDepth(10_000)))
	require.NoError(t, getDecodeError[[]int]("[1]", outputparser.MaxBytes(3)))
	for expected, err := range map[string]error{
		"at most 256 levels":     getDecodeError[any](buildNestedArrays(257)),
		"at most 2 levels":       getDecodeError[any](buildNestedArrays(3), outputparser.MaxDepth(2)),
		"at most 16777216 bytes": getDecodeError[[]int]("[1]" + strings.Repeat(" ", 16<<20)),
		"at most 2 bytes":        getDecodeError[[]int]("[1]", outputparser.MaxBytes(2)),
	} {
		require.ErrorContains(t, err, expected)
		require.ErrorIs(t, err, outputparser.ErrTooLarge)
		require.ErrorIs(t, err, outputparser.ErrInvalid)
	}
	require.Panics(t, func() { outputparser.MaxBytes(0) })
}

// This test times out if Decode takes time quadratic in the response length.
func TestDecode_RejectsPathologicalInput(t *testing.T) {
	for name, fragment := range pathologicalInputs {
		require.Error(t, getDecodeError[Recipe](strings.Repeat(fragment, 1<<19/len(fragment))), name)
	}
}

// This test times out if decoding re-evaluates every branch at each nesting level.
func TestDecode_DecodesNestedUnionsWithoutExponentialTime(t *testing.T) {
	branchTemplate := `{"type": "object", "properties": {"in": {"$ref": "#"}, %[1]q: {"type": "integer"}}, "required": ["in", %[1]q]}`
	schema, err := outputparser.FromJSONSchema[any](fmt.Appendf(nil, `{"anyOf": [%s, %s, {"type": "integer"}]}`, fmt.Sprintf(branchTemplate, "a"), fmt.Sprintf(branchTemplate, "b")))
	require.NoError(t, err)
	nestValue := func(leaf string) string {
		return strings.Repeat(`{"in": `, 200) + leaf + strings.Repeat(`, "b": "1"}`, 200)
	}
	_, repairs, err := schema.Decode(nestValue("1"))
	require.NoError(t, err)
	require.Len(t, repairs, 200)
	_, _, err = schema.Decode(nestValue("true"))
	require.ErrorIs(t, err, outputparser.ErrInvalid)
}

func TestFromResponseSchemas_BuildsMapSchema(t *testing.T) {
	schema := outputparser.FromResponseSchemas(
		outputparser.ResponseSchema{Name: "ingredients", Description: "With amounts."},
		outputparser.ResponseSchema{Name: "steps", Type: "List[string]"},
		outputparser.ResponseSchema{Name: "serves", Type: "int", Optional: true})
	require.Contains(t, outputparser.Structured(schema).FormatInstructions(), "With amounts")
	actual, _, err := schema.Decode(`{"ingredients": ["1 egg", "salt"], "steps": "Boil.", "serves": "2"}`)
	require.NoError(t, err)
	require.Equal(t, map[string]any{"ingredients": "1 egg\nsalt", "steps": []any{"Boil."}, "serves": json.Number("2")}, actual)
	_, _, err = schema.Decode(`{"steps": []}`)
	require.ErrorContains(t, err, "/ingredients")

	for _, invalidFields := range [][]outputparser.ResponseSchema{nil, {{}}, {{Name: "a"}, {Name: "a"}}, {{Name: "a", Type: "[]strnig"}}} {
		require.Panics(t, func() { outputparser.FromResponseSchemas(invalidFields...) }, invalidFields)
	}
}

func TestFromJSONSchema_BindsDocumentToGoType(t *testing.T) {
	doc := []byte(`{"type": "object", "properties": {"do": {"type": "string", "not": {"const": "burn"}}, "minutes": {"type": "integer"}}, "required": ["do"]}`)
	schema, err := outputparser.FromJSONSchema[Step](doc)
	require.NoError(t, err)
	actual, _, err := schema.Decode(`{"do": "fry", "minutes": "2"}`)
	require.NoError(t, err)
	require.Equal(t, Step{"fry", 2}, actual)
	_, _, err = schema.Decode(`{"do": "burn"}`)
	require.ErrorIs(t, err, outputparser.ErrInvalid)

	_, err = outputparser.FromJSONSchema[struct{ Do string }](doc)
	require.ErrorContains(t, err, `no field for the key "minutes"`)
	_, err = outputparser.FromJSONSchema[[]int](doc)
	require.ErrorContains(t, err, "cannot hold")
	_, err = outputparser.FromJSONSchema[any]([]byte(`{"$ref": "other.json"}`))
	require.Error(t, err)
	require.Panics(t, func() { outputparser.For[chan int]() })
}

func TestDecode_RejectsAmbiguousNestedValues(t *testing.T) {
	require.ErrorIs(t, getDecodeError[[]string](`[["a", "b"]]`), outputparser.ErrAmbiguous)
	require.ErrorIs(t, getDecodeError[[][]string](`[["a</think>"], []`), llms.ErrTruncated)
	require.Error(t, getDecodeError[[][][]string](`[[["tea"tea</think>"], []], [[]]]`))
	require.Error(t, getDecodeError[[]string](`['']tea']`))
	require.Error(t, getDecodeError[Step]("{\"do\": \"\"}tea\" # see [1]\n}"))
}

func TestDecode_RejectsNegatedScalar(t *testing.T) {
	schema := mustBuildSchema(t, map[string]any{"enum": []string{"approved", "no"}})
	for response, isAccepted := range map[string]bool{
		`{"verdict": "approved"}`: true, "My verdict:\napproved": true,
		`{"not": "approved"}`: false, "It is not:\napproved": false, "I can't say:\n```\napproved\n```": false,
	} {
		_, _, err := schema.Decode(response)
		require.Equal(t, isAccepted, err == nil, response)
	}
}

func TestDecode_EnforcesPropertyNamesAllOfAndNot(t *testing.T) {
	schema, err := outputparser.FromJSONSchema[any]([]byte(`{"type": "object", "propertyNames": {"maxLength": 2},
		"additionalProperties": {"nullable": true, "allOf": [{"type": "integer"}, {"not": {"const": 0}}]}}`))
	require.NoError(t, err)
	_, _, err = schema.Decode(`{"a": null, "b": 1}`)
	require.NoError(t, err)
	_, _, err = schema.Decode(`{"a": 0}`)
	require.ErrorContains(t, err, "/a: ")
	_, _, err = schema.Decode(`{"long": 1}`)
	require.ErrorContains(t, err, `the key "long"`)
}

func TestFromJSONSchema_SupportsECMAScriptPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, valid, invalid string }{
		{`^(?!\.)(?!.*\.\.)[a-z.]+@[a-z.]+$`, "a.b@c.example", "a..b@c.example"},
		{`^(?!^[-+.]*$)[+-]?\d*\.?\d*$`, "1.50", "-."},
		{`^(?=.*[)|])(?=(a|b)\()\S+$`, "a()", "c()"},
		{`^[\u4e00-\u9fa5]+$`, "雨", "u"},
		{`^\\u0041$`, `\u0041`, "A"},
	} {
		patternSchema := map[string]any{"type": "string", "pattern": c.pattern}
		for _, doc := range []map[string]any{patternSchema, {"not": map[string]any{"not": patternSchema}}} {
			_, _, err := mustBuildSchema(t, doc).Decode(quoteJSON(c.valid))
			require.NoError(t, err, c.pattern)
			_, _, err = mustBuildSchema(t, doc).Decode(quoteJSON(c.invalid))
			require.ErrorIs(t, err, outputparser.ErrInvalid, c.pattern)
		}
	}
	for _, pattern := range []string{`^(?!a)b|c`, `^(?!a)?b`, `^(?!a`, `^a(?!b)`, `(?=a)`} {
		_, err := outputparser.FromJSONSchema[string]([]byte(`{"pattern": ` + quoteJSON(pattern) + `}`))
		require.Error(t, err, pattern)
	}
}

type minTwoTags []string

func (minTwoTags) JSONSchemaExtend(s *jsonschema.Schema) { s.MinItems = new(uint64(2)) }

func TestFor_AppliesMinItemsToRootList(t *testing.T) {
	require.Contains(t, outputparser.Structured(outputparser.For[minTwoTags]()).FormatInstructions(), "at least 2 items")
	require.ErrorIs(t, getDecodeError[minTwoTags](`["a"]`), outputparser.ErrInvalid)
	require.NoError(t, getDecodeError[minTwoTags](`["a", "b"]`))
}
