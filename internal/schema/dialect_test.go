package schema_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
)

var dialects = []string{schema.Plain, schema.OpenAIStrict, schema.GeminiOpenAPI, schema.GeminiJSON, schema.Anthropic, schema.LlamaCpp}

func mustRewrite(t *testing.T, doc, dialect string, isFunction bool) *schema.RewriteResult {
	t.Helper()
	r, err := schema.Rewrite([]byte(doc), dialect, isFunction)
	require.NoError(t, err, "%s: %s", dialect, doc)
	return r
}

func TestRewrite_ConvertsStructToEachDialect(t *testing.T) {
	type order struct {
		Tags  []string `json:"tags" jsonschema:"minItems=1,maxItems=3" jsonschema_description:"Short."`
		Code  string   `json:"code" jsonschema:"pattern=^\\d+$"`
		Color *Color   `json:"color"`
		Level Level    `json:"level,omitempty"`
	}
	doc := string(mustReflect(t, reflect.TypeFor[order]()).JSON)
	const tagsProperty = `"tags":{"type":"array","items":{"type":"string"},"minItems":1,"description":"Short. (at most 3 items)"},`
	const colorProperty = `"color":{"type":["string","null"],"enum":["red","green",null]},`
	const codeWithPattern, codeWithDescription = `"code":{"type":"string","pattern":"^\\d+$"},`, `"code":{"type":"string","description":"(matching ^\\d+$)"},`
	const colorUnion = `"color":{"anyOf":[{"type":"string","enum":["red","green"]},{"type":"null"}]},`
	for dialect, expected := range map[string]string{
		schema.Anthropic:    buildObjectSchema(tagsProperty+codeWithPattern+colorUnion+`"level":{"type":"integer","enum":[1,2]}`, `"tags","code"`),
		schema.GeminiJSON:   buildObjectSchema(tagsProperty+codeWithDescription+colorUnion+`"level":{"type":"integer","enum":[1,2]}`, `"tags","code"`),
		schema.Plain:        buildObjectSchema(tagsProperty+codeWithPattern+colorProperty+`"level":{"type":"integer","enum":[1,2]}`, `"tags","code"`),
		schema.OpenAIStrict: buildObjectSchema(tagsProperty+codeWithPattern+colorProperty+`"level":{"type":["integer","null"],"enum":[1,2,null]}`, `"tags","code","color","level"`),
		schema.LlamaCpp:     buildObjectSchema(tagsProperty+codeWithDescription+colorProperty+`"level":{"type":"integer","enum":[1,2]}`, `"tags","code"`),
		schema.GeminiOpenAPI: `{"type":"object","properties":{` +
			`"tags":{"type":"array","items":{"type":"string"},"description":"Short. (at least 1 item; at most 3 items)"},` + codeWithDescription +
			`"color":{"type":"string","nullable":true,"enum":["red","green"]},` +
			`"level":{"type":"integer","description":"(one of 1, 2)"}},"required":["tags","code"]}`,
	} {
		r := mustRewrite(t, doc, dialect, true)
		assert.Equal(t, expected, string(r.JSON), dialect)
		assert.Equal(t, dialect == schema.OpenAIStrict, r.Strict && r.NullForAbsent, dialect)
	}
}

func TestRewrite_WrapsNonObjectRoot(t *testing.T) {
	for _, doc := range []string{`{"type":"array","items":{"type":"string"}}`, `{"enum":["a"]}`, `{"type":["object","null"],"properties":{"a":{"type":"string"}}}`} {
		for _, dialect := range dialects {
			assert.Equal(t, "value", mustRewrite(t, doc, dialect, true).Wrapper, dialect)
			assert.Equal(t, dialect == schema.OpenAIStrict || dialect == schema.Anthropic, mustRewrite(t, doc, dialect, false).Wrapper != "", dialect)
			assert.Empty(t, mustRewrite(t, locationJSON, dialect, true).Wrapper, dialect)
		}
	}
}

func TestRewrite_PreservesReferencesWhenWrapping(t *testing.T) {
	for _, doc := range []string{
		`{"type":"array","items":{"$ref":"#"}}`,
		`{"type":"array","items":{"type":"array","items":{"$ref":"#/items"}}}`,
		`{"type":"array","items":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#"}}}`,
		`{"$id":"https://example.com/s","type":"array","items":{"$ref":"https://example.com/s"}}`,
		`{"$anchor":"a","type":"array","items":{"$ref":"#a"}}`,
		`{"type":"array","items":{"$id":"https://example.com/s","type":"array","items":{"$ref":"#"}}}`,
	} {
		for _, dialect := range []string{schema.Plain, schema.OpenAIStrict, schema.LlamaCpp} {
			isValid := compileValidator(t, mustRewrite(t, doc, dialect, true).JSON)
			assert.True(t, isValid(`{"value":[[[],[[]]]]}`), "%s: %s", dialect, doc)
			assert.False(t, isValid(`{"value":[[{"value":[]}]]}`), "%s: %s", dialect, doc)
		}
	}
	isValid := compileValidator(t, mustRewrite(t, `{"enum":[1,{"$ref":"#"}]}`, schema.Plain, true).JSON)
	assert.True(t, isValid(`{"value":{"$ref":"#"}}`), "a $ref key in an enum value must not be rewritten")
}

func TestRewrite_PlainDialectInlinesRootReference(t *testing.T) {
	assert.Equal(t, locationJSON, string(mustRewrite(t, `{"$ref":"#/$defs/a","$defs":{"a":`+locationJSON+`}}`, schema.Plain, true).JSON))
	assert.JSONEq(t, `{"type":"object","properties":{"maxItems":{}}}`, string(mustRewrite(t, `{"properties":{"maxItems":{}}}`, schema.Plain, true).JSON))
}

func TestRewrite_GeminiAddsPropertyOrdering(t *testing.T) {
	doc := buildObjectSchema(`"z":{"type":"string"},"a":{"type":"string"}`, "")
	assert.Contains(t, string(mustRewrite(t, doc, schema.GeminiJSON, false).JSON), `"propertyOrdering":["z","a"]`)
}

func TestRewrite_ReportsUnenforcedConstraints(t *testing.T) {
	doc := `{"type":"array","maxItems":3,"items":` + buildObjectSchema(
		`"why":{"type":"string","pattern":"\\bso\\b","default":"so"},"n":{"type":"integer","minimum":1},"sure":{"const":true},`+
			`"id":{"oneOf":[{"type":"string"},{"type":"integer"}]}`, `"n","sure","id"`) + "}"
	const boundConstraint, patternConstraint, oneOfConstraint = "/: at most 3 items", `/*/why: matching \bso\b`, "/*/id: exactly one oneOf branch matches"
	for dialect, expected := range map[string][]string{
		schema.Plain:        {boundConstraint},
		schema.OpenAIStrict: {oneOfConstraint, boundConstraint},
		schema.GeminiJSON:   {patternConstraint, "/*/sure: exactly true", oneOfConstraint, boundConstraint},
		schema.Anthropic: {`/*: the optional key "why" is generated in declaration order, not after the required keys`,
			patternConstraint, "/*/n: at least 1", "/*/sure: exactly true", oneOfConstraint, boundConstraint},
	} {
		var actualConstraints []string
		for _, constraint := range mustRewrite(t, doc, dialect, true).Unenforced {
			actualConstraints = append(actualConstraints, constraint.Path+": "+constraint.Constraint)
		}
		assert.Equal(t, expected, actualConstraints, dialect)
	}
}

func TestPrependDescription_MergesWithExistingDescription(t *testing.T) {
	for doc, expected := range map[string]string{
		`{"z":1}`: `{"z":1,"description":"A dish."}`, `{"description":"Hot."}`: `{"description":"A dish.\nHot."}`,
		`{"description":"A dish."}`: `{"description":"A dish."}`,
	} {
		actual, err := schema.PrependDescription([]byte(doc), "A dish.")
		require.NoError(t, err)
		assert.Equal(t, expected, string(actual))
	}
}

func TestRewrite_GeminiInlinesSharedType(t *testing.T) {
	const locationFields = `"properties":{"city":{"type":"string"}},"required":["city"]`
	r := mustRewrite(t, string(mustReflect(t, reflect.TypeFor[Trip]()).JSON), schema.GeminiOpenAPI, false)
	assert.JSONEq(t, `{"type":"object","required":["from"],"properties":{
		"from":{"type":"object",`+locationFields+`,"description":"Start."},
		"to":{"type":"object","nullable":true,`+locationFields+`,"description":"End."}}}`, string(r.JSON))
}

func TestRewrite_GeminiMovesEnumContainingEmptyStringToDescription(t *testing.T) {
	assert.JSONEq(t, `{"type":"string","description":"(one of \"\", \"a\")"}`, string(mustRewrite(t, `{"enum":["","a"]}`, schema.GeminiOpenAPI, false).JSON))
}

func TestRewrite_LlamaCppMovesRecursiveRootToDefs(t *testing.T) {
	r := mustRewrite(t, string(mustReflect(t, reflect.TypeFor[Tree]()).JSON), schema.LlamaCpp, false)
	assert.NotContains(t, string(r.JSON), `"#"`)
	isValid := compileValidator(t, r.JSON)
	assert.True(t, isValid(`{"name":"a","kids":[{"name":"b","kids":[{"name":"c","kids":[]}]}]}`))
	assert.False(t, isValid(`{"name":"a","kids":[{"name":"b","kids":[{}]}]}`))
}

func TestRewrite_RejectsInexpressibleSchemas(t *testing.T) {
	const strictDialect, geminiOpenAPIDialect, llamaCppDialect = schema.OpenAIStrict, schema.GeminiOpenAPI, schema.LlamaCpp
	const geminiJSONDialect, anthropicDialect = schema.GeminiJSON, schema.Anthropic
	wrapInProperty := func(doc string) string { return buildObjectSchema(`"x":`+doc, `"x"`) }
	for _, c := range []struct {
		doc, expected       string
		unsupportedDialects []string
	}{
		{wrapInProperty(`{"type":"object","additionalProperties":{"type":"integer"}}`), "a map, at /x", []string{strictDialect, geminiOpenAPIDialect, anthropicDialect}},
		{wrapInProperty(`{"type":"array"}`), "a value of any type, at /x/*", []string{strictDialect, geminiOpenAPIDialect, anthropicDialect}},
		{wrapInProperty(`{"type":"array","prefixItems":[{"type":"string"}]}`), "conditionals, tuples or pattern properties", []string{strictDialect, geminiOpenAPIDialect, geminiJSONDialect, anthropicDialect, llamaCppDialect}},
		{wrapInProperty(`false`), "a schema that matches no value", []string{strictDialect, geminiOpenAPIDialect, geminiJSONDialect, anthropicDialect, llamaCppDialect}},
		{wrapInProperty(`{"type":"array","items":{"$ref":"#"}}`), "a recursive type", []string{geminiOpenAPIDialect, geminiJSONDialect, anthropicDialect}},
		{`{"properties":{"x":{"$ref":"#/$defs/a"}},"$defs":{"a":{"properties":{"b":{"$ref":"#/$defs/a"}}}}}`, "a recursive type, at /x/b", []string{geminiOpenAPIDialect, geminiJSONDialect, anthropicDialect}},
		{buildObjectSchema(joinCopies(24, `"k#":{"type":"string"}`), ""), "", nil},
		{buildObjectSchema(joinCopies(25, `"k#":{"type":"string"}`), ""), "more than 24 optional keys", []string{anthropicDialect}},
		{buildObjectSchema(joinCopies(16, `"k#":{"type":["string","null"]}`), ""), "", nil},
		{buildObjectSchema(joinCopies(17, `"k#":{"type":["string","null"]}`), ""), "more than 16 keys with a union", []string{anthropicDialect}},
		{wrapInProperty(`{"type":["string","integer"]}`), "a union of types", []string{geminiOpenAPIDialect}},
		{wrapInProperty(buildObjectSchema("", "")), "an object with no keys", []string{geminiOpenAPIDialect}},
		{buildObjectSchema(`"a-b":{"type":"string"}`, ""), `the parameter name "a-b"`, []string{geminiOpenAPIDialect}},
		{wrapInProperty(`{"enum":["a\nb"]}`), "the enum value", []string{strictDialect}},
		{wrapInProperty(`{"enum":[` + joinCopies(1001, `"#"`) + `]}`), "more than 1000 enum values", []string{strictDialect}},
		{wrapInProperty(`{"enum":[` + joinCopies(251, `"#`+strings.Repeat("x", 60)+`"`) + `]}`), "characters in a long enum", []string{strictDialect}},
		{buildObjectSchema(joinCopies(5001, `"k#":{"type":"string"}`), joinCopies(5001, `"k#"`)), "more than 5000 keys", []string{strictDialect, geminiOpenAPIDialect}},
		{strings.Repeat(`{"properties":{"x":`, 11) + `{"type":"string"}` + strings.Repeat("}}", 11), "more than 10 levels", []string{strictDialect}},
	} {
		var unsupportedDialects []string
		for _, dialect := range dialects {
			if _, err := schema.Rewrite([]byte(c.doc), dialect, true); err != nil {
				unsupportedDialects = append(unsupportedDialects, dialect)
				assert.True(t, schema.IsInexpressible(err), err)
				assert.ErrorContains(t, err, c.expected)
			}
		}
		assert.Equal(t, c.unsupportedDialects, unsupportedDialects, c.expected)
	}

	_, err := schema.Rewrite([]byte(`{"type":"text"}`), strictDialect, true)
	require.Error(t, err)
	assert.False(t, schema.IsInexpressible(err), "an invalid schema is not a dialect limitation")
}
