package schema_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"testing"
	"time"
	"uuid"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
)

type (
	Color           string
	Level           uint8
	Day             int
	Size            string
	MarshalOnlyEnum int
	EmptyEnum       string
	Tags            []string
	RecursiveList   []RecursiveList

	Location struct {
		City string `json:"city"`
	}
	Trip struct {
		From Location  `json:"from" jsonschema_description:"Start."`
		To   *Location `json:"to" jsonschema_description:"End."`
	}
	Tree struct {
		Name     string `json:"name"`
		Children []Tree `json:"kids"`
	}
	Page[T any] struct {
		Items []T `json:"items"`
	}

	Money      struct{ cents int } //nolint:unused // only the schema is tested
	AliasHook  struct{}
	SelfAlias  struct{}
	AllOfHook  struct{}
	NotZero    int
	ExtendHook struct {
		Note *string `json:"note"`
	}
	EmbedsTime struct {
		time.Time
		Name string
	}
	EmbedsMoney struct {
		Money
		Name string
	}
	SchemaOverride struct {
		Money
		Name string
	}
	GenericOverride[T any] struct {
		Money
		Value T
	}
	EmbedsRawMessage struct {
		json.RawMessage
		Name string
	}
	EmbedsAliasHook struct {
		AliasHook
		Name string
	}
)

func (Color) Enum() []Color                          { return []Color{"red", "green"} }
func (Level) Enum() []Level                          { return []Level{1, 2} }
func (Size) Enum() []any                             { return []any{"S", "L"} }
func (EmptyEnum) Enum() []EmptyEnum                  { return nil }
func (*Day) Enum() []Day                             { return []Day{0, 1} }
func (d Day) MarshalText() ([]byte, error)           { return []byte([]string{"mon", "tue"}[d]), nil }
func (*Day) UnmarshalText([]byte) error              { return nil }
func (MarshalOnlyEnum) Enum() []MarshalOnlyEnum      { return []MarshalOnlyEnum{0} }
func (MarshalOnlyEnum) MarshalText() ([]byte, error) { return []byte("zero"), nil }
func (AliasHook) JSONSchemaAlias() any               { return Location{} }
func (SelfAlias) JSONSchemaAlias() any               { return &SelfAlias{} }

func (Money) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Pattern: `^\d+$`}
}
func (SchemaOverride) JSONSchema() *jsonschema.Schema     { return &jsonschema.Schema{Type: "boolean"} }
func (GenericOverride[T]) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "boolean"} }

func (NotZero) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "integer", Not: &jsonschema.Schema{Enum: []any{0, nil}}}
}

func (AllOfHook) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{AllOf: []*jsonschema.Schema{{Pattern: "a"}, {Pattern: "b"}}}
}

func (ExtendHook) JSONSchemaExtend(s *jsonschema.Schema) { s.Description = "More." }

func mustReflect(t *testing.T, typ reflect.Type) *schema.Document {
	t.Helper()
	doc, err := schema.Reflect(typ)
	require.NoError(t, err, typ)
	return doc
}

// newTaggedStruct returns a struct type with one field, X, that has the type of zeroValue
// and the given tag.
func newTaggedStruct(zeroValue any, tag string) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "X", Type: reflect.TypeOf(zeroValue), Tag: reflect.StructTag(tag)}})
}

func buildObjectSchema(properties, required string) string {
	if required != "" {
		required = `"required":[` + required + `],`
	}
	return `{"type":"object","properties":{` + properties + `},` + required + `"additionalProperties":false}`
}

var locationJSON = buildObjectSchema(`"city":{"type":"string"}`, `"city"`)

func TestReflect_MapsGoTypesToSchemas(t *testing.T) {
	for _, c := range []struct {
		zeroValue any
		expected  string
	}{
		{"", `{"type":"string"}`},
		{new(new(true)), `{"type":"boolean"}`},
		{int8(0), `{"type":"integer"}`},
		{uint(0), `{"type":"integer","minimum":0}`},
		{float32(0), `{"type":"number"}`},
		{new(any), `{}`},
		{json.RawMessage{}, `{}`},
		{json.Number(""), `{"type":"number"}`},
		{big.Int{}, `{"type":"integer"}`},
		{time.Time{}, `{"type":"string","format":"date-time"}`},
		{time.Second, `{"type":"string","examples":["1h30m","45s"]}`},
		{url.URL{}, `{"type":"string","format":"uri"}`},
		{uuid.UUID{}, `{"type":"string","format":"uuid"}`},
		{netip.Addr{}, `{"type":"string"}`},
		{struct{ time.Time }{}, `{"type":"string"}`},
		{[]byte{}, `{"type":"string","contentEncoding":"base64"}`},
		{[]*int{}, `{"type":"array","items":{"type":"integer"}}`},
		{[2]bool{}, `{"type":"array","items":{"type":"boolean"},"minItems":2,"maxItems":2}`},
		{map[string]any{}, `{"type":"object","additionalProperties":true}`},
		{map[string]Location{}, `{"type":"object","additionalProperties":` + locationJSON + `}`},
		{map[int]any{}, `{"type":"object","additionalProperties":true,"propertyNames":{"pattern":"^-?[0-9]+$"}}`},
		{map[Level]any{}, `{"type":"object","additionalProperties":true,"propertyNames":{"enum":["1","2"]}}`},
		{Color(""), `{"type":"string","enum":["red","green"]}`},
		{Size(""), `{"type":"string","enum":["S","L"]}`},
		{Day(0), `{"type":"string","enum":["mon","tue"]}`},
		{[]Level{}, `{"type":"array","items":{"type":"integer","enum":[1,2]}}`},
		{struct{}{}, buildObjectSchema("", "")},
		{Tree{}, buildObjectSchema(`"name":{"type":"string"},"kids":{"type":"array","items":{"$ref":"#"}}`, `"name","kids"`)},
		{Page[Location]{}, buildObjectSchema(`"items":{"type":"array","items":`+locationJSON+`}`, `"items"`)},
		{Money{}, `{"type":"string","pattern":"^\\d+$"}`},
		{SchemaOverride{}, `{"type":"boolean"}`},
		{GenericOverride[int]{}, `{"type":"boolean"}`},
		{AliasHook{}, locationJSON},
		{ExtendHook{}, `{"type":"object","properties":{"note":{"anyOf":[{"type":"string"},{"type":"null"}]}},"additionalProperties":false,"description":"More."}`},
	} {
		assert.Equal(t, c.expected, string(mustReflect(t, reflect.TypeOf(c.zeroValue)).JSON), "%T", c.zeroValue)
	}
}

func TestReflect_PreservesFieldOrderAndRequiresFieldsByDefault(t *testing.T) {
	type Base struct {
		ID           int `json:"id"`
		ShadowedZulu int `json:"zulu"`
	}
	type allFieldKinds struct {
		Zulu string `json:"zulu"`
		Base
		*Location
		Untagged        bool
		OptionalPointer *bool  `json:"pointer"`
		OmitEmpty       bool   `json:"empty,omitempty"`
		OmitZero        bool   `json:",omitzero"`
		RequiredPointer *bool  `json:"required_pointer" jsonschema:"required"`
		IgnoredByJSON   func() `json:"-"`
		IgnoredBySchema bool   `jsonschema:"-"`
		unexportedField bool   //nolint:unused // Reflect must skip unexported fields
	}
	const booleanJSON = `{"type":"boolean"}`
	expected := buildObjectSchema(`"zulu":{"type":"string"},"id":{"type":"integer"},"city":{"type":"string"},"Untagged":`+booleanJSON+
		`,"pointer":{"type":["boolean","null"]},"empty":`+booleanJSON+`,"OmitZero":`+booleanJSON+`,"required_pointer":`+booleanJSON,
		`"zulu","id","city","Untagged","required_pointer"`)
	assert.Equal(t, expected, string(mustReflect(t, reflect.TypeFor[allFieldKinds]()).JSON))
}

func TestReflect_AppliesTags(t *testing.T) {
	for _, c := range []struct {
		zeroValue     any
		tag, expected string
	}{
		{0, `jsonschema:"minimum=1,exclusiveMaximum=9,multipleOf=2"`, `{"type":"integer","minimum":1,"exclusiveMaximum":9,"multipleOf":2}`},
		{0, `jsonschema:"enum=1,enum=2,default=1"`, `{"type":"integer","enum":[1,2],"default":1}`},
		{"", `jsonschema:"enum=1,enum=a\\,b,example=1"`, `{"type":"string","enum":["1","a,b"],"examples":["1"]}`},
		{"", `jsonschema:"pattern=^\\d{1\\,3}=$, format=email"`, `{"type":"string","pattern":"^\\d{1,3}=$","format":"email"}`},
		{"", `jsonschema:"nullable,enum=a"`, `{"type":["string","null"],"enum":["a",null]}`},
		{"", `jsonschema_description:"One, two." db:"x" validate:"required"`, `{"type":"string","description":"One, two."}`},
		{"", `jsonschema:"description=Short."`, `{"type":"string","description":"Short."}`},
		{"", `description:"Ported."`, `{"type":"string","description":"Ported."}`},
		{Color(""), `jsonschema:"enum=red"`, `{"type":"string","enum":["red"]}`},
		{Tags{}, `jsonschema:"minItems=1,uniqueItems,maxLength=5"`, `{"type":"array","items":{"type":"string","maxLength":5},"minItems":1,"uniqueItems":true}`},
		{map[string][]int{}, `jsonschema:"maxProperties=2,maximum=5"`, `{"type":"object","additionalProperties":{"type":"array","items":{"type":"integer","maximum":5}},"maxProperties":2}`},
	} {
		assert.Equal(t, buildObjectSchema(`"X":`+c.expected, `"X"`), string(mustReflect(t, newTaggedStruct(c.zeroValue, c.tag)).JSON), c.tag)
	}
}

func TestReflect_TagAffectsOnlyItsField(t *testing.T) {
	type colorListPair struct {
		A []Color `jsonschema:"enum=red,minItems=1"`
		B []Color
	}
	isValid := compileValidator(t, mustReflect(t, reflect.TypeFor[colorListPair]()).JSON)
	assert.True(t, isValid(`{"A":["red"],"B":["green"]}`))
	assert.True(t, isValid(`{"A":["red"],"B":[]}`))
	assert.False(t, isValid(`{"A":["green"],"B":[]}`))
}

func TestReflect_SchemaValidatesValuesOfType(t *testing.T) {
	type outerLocation = Location
	type Location struct{ Zip int }
	type sameNamedTypes struct {
		A, B outerLocation
		C, D Location
		E, F Page[int]
		G, H Page[string]
	}
	const valueTemplate = `{"A":{"city":""},"B":{"city":""},"C":{"Zip":1},"D":%s,"E":{"items":[1]},"F":{"items":[]},"G":{"items":["a"]},"H":{"items":[%s]}}`
	for _, c := range []struct {
		typ                      reflect.Type
		validValue, invalidValue string
	}{
		{reflect.TypeFor[sameNamedTypes](), fmt.Sprintf(valueTemplate, `{"Zip":2}`, `"b"`), fmt.Sprintf(valueTemplate, `{"city":""}`, `"b"`)},
		{reflect.TypeFor[sameNamedTypes](), fmt.Sprintf(valueTemplate, `{"Zip":2}`, ``), fmt.Sprintf(valueTemplate, `{"Zip":2}`, `1`)},
		{reflect.TypeFor[RecursiveList](), `[[],[[]]]`, `[[[1]]]`},
		{reflect.TypeFor[[]Tree](), `[{"name":"a","kids":[{"name":"b","kids":[]}]}]`, `[{"name":"a","kids":[{"name":"b"}]}]`},
		{reflect.TypeFor[Trip](), `{"from":{"city":"a"},"to":null}`, `{"from":null}`},
		{reflect.TypeFor[map[Color]int](), `{"red":1}`, `{"blue":1}`},
		{newTaggedStruct(new(NotZero(0)), ""), `{"X":null}`, `{"X":0}`},
	} {
		isValid := compileValidator(t, mustReflect(t, c.typ).JSON)
		assert.True(t, isValid(c.validValue), c.validValue)
		assert.False(t, isValid(c.invalidValue), c.invalidValue)
	}
	assert.True(t, mustReflect(t, reflect.TypeFor[map[Color]int]()).NeedsFullValidator)
	assert.True(t, mustReflect(t, reflect.TypeFor[[]NotZero]()).NeedsFullValidator)
	assert.False(t, mustReflect(t, reflect.TypeFor[sameNamedTypes]()).NeedsFullValidator)
}

func TestReflect_RejectsInvalidTags(t *testing.T) {
	for _, c := range []struct {
		zeroValue     any
		tag, expected string
	}{
		{"", `jsonschema:"minlength=1"`, `X: the jsonschema tag "minlength=1": unknown keyword`},
		{"", `jsonschema:"description=One, two"`, `escape a comma in a value as \\,`},
		{"", `jsonschema:"minimum=1"`, "does not apply to a string"},
		{Location{}, `jsonschema:"minItems=1"`, "does not apply to an object"},
		{"", `jsonschema:"minLength"`, "missing value"},
		{"", `jsonschema:"minLength=-1"`, "expected a non-negative integer"},
		{"", `jsonschema:"minLength=3,maxLength=2"`, "contradictory bounds: at least 3 characters and at most 2"},
		{uint(0), `jsonschema:"maximum=-1"`, "contradictory bounds"},
		{0, `jsonschema:"minimum=one"`, "expected a number"},
		{0, `jsonschema:"enum=1.5"`, "expected an integer"},
		{0, `jsonschema:"multipleOf=0"`, "expected a positive number"},
		{"", `jsonschema:"format=phone"`, "expected one of the formats"},
		{time.Time{}, `jsonschema:"format=date"`, "supports only the format date-time"},
		{"", `jsonschema:"pattern=(?=a)"`, "error parsing regexp"},
		{"", `jsonschema:"pattern=\d"`, "escape each backslash"},
		{"", `json: "x"`, `is not a list of key:"value" pairs`},
		{"", `json:"x",jsonschema:"minLength=1"`, `is not a list of key:"value" pairs`},
		{"", `json:"x,omitEmpty"`, `unsupported json option "omitEmpty"`},
		{"", `jsonschema_extras:"a=b"`, "unknown tag jsonschema_extras,"},
		{"", `jsonshema:"minLength=1"`, "unknown tag jsonshema,"},
		{"", `json_schema:"minLength=1"`, "unknown tag json_schema,"},
		{"", `JSON:"x"`, "unknown tag JSON,"},
		{"", `enum:"a,b"`, `use jsonschema:"enum=a,enum=b"`},
	} {
		_, err := schema.Reflect(newTaggedStruct(c.zeroValue, c.tag))
		assert.ErrorContains(t, err, c.expected, c.tag)
	}
}

// A struct that embeds json.Number has the promoted method UnmarshalJSONFrom.
func TestReflect_RejectsEmbeddedNumber(t *testing.T) {
	type numberWithUnit struct {
		json.Number
		Unit string
	}
	for _, zeroValue := range []any{numberWithUnit{}, struct{ json.Number }{}} {
		_, err := schema.Reflect(reflect.TypeOf(zeroValue))
		assert.ErrorContains(t, err, "gets UnmarshalJSONFrom from the embedded json.Number")
	}
}

func TestReflect_RejectsUnsupportedTypes(t *testing.T) {
	type (
		recursivePointer *recursivePointer
		unexportedStruct struct{ X int }
		Left             struct{ ID int }
		Right            struct{ ID int }
	)
	for expected, zeroValue := range map[string]any{
		"Job: chan int cannot be a schema":  struct{ Job chan int }{},
		"io.Reader cannot be a schema":      []io.Reader{},
		"a JSON key cannot be a float64":    map[float64]int{},
		"is recursive or too deeply nested": recursivePointer(nil),
		"has no exported fields":            struct{ x int }{},
		"cannot be set":                     struct{ *unexportedStruct }{},
		"Enum returns no values":            EmptyEnum(""),
		"both MarshalText and Unmarshal":    MarshalOnlyEnum(0),
		"a value of another type":           SelfAlias{},
		"use FromJSONSchema":                AllOfHook{},
		"gets UnmarshalText from":           EmbedsTime{},
		"gets JSONSchema from":              EmbedsMoney{},
		"gets JSONSchemaAlias from":         EmbedsAliasHook{},
		"gets UnmarshalJSON from":           EmbedsRawMessage{},
		`both have the key "ID"`: struct {
			Left
			Right
		}{},
		"is not exported": struct {
			x int `jsonschema:"minimum=1"`
		}{},
		"cannot have a jsonschema tag": struct {
			Location `jsonschema_description:"Where."`
		}{},
	} {
		_, err := schema.Reflect(reflect.TypeOf(zeroValue))
		assert.ErrorContains(t, err, expected)
	}
}
