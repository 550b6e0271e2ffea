package acceptance

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

const renderedPrompt = "What is the recipe for fish and chips?"

var dishPrompt = prompt.Must[string]("What is the recipe for {dish}?")

type flatRecipe struct {
	Steps       []string `json:"steps" jsonschema:"minItems=1"`
	Ingredients []string `json:"ingredients" jsonschema_description:"With amounts."`
}

type ingredient struct {
	Name  string `json:"name"`
	Grams *int   `json:"grams"`
}

type nestedRecipe struct {
	Ingredients []ingredient `json:"ingredients"`
	Note        string       `json:"note,omitempty"`
}

type recipeWithMap struct {
	nestedRecipe
	Nutrition map[string]float64 `json:"nutrition"`
}

// A schemaEncoding is the method and schema with which a request specifies its output.
type schemaEncoding struct {
	method llms.Method // empty if the provider does not support the schema
	schema string
	strict bool
}

// An encodingTable holds the expected encoding by provider name and parser name.
type encodingTable map[string]map[string]schemaEncoding

var instructionsEncoding = schemaEncoding{method: llms.MethodInstructions}

// newEncodings returns the expected encodings by parser name: nativeSchema for Native and Auto, and
// functionSchema for FunctionCall. strict is the expected strict flag of those three encodings.
func newEncodings(nativeSchema, functionSchema string, strict bool) map[string]schemaEncoding {
	return map[string]schemaEncoding{
		"Structured":   instructionsEncoding,
		"FunctionCall": {llms.MethodFunction, functionSchema, strict},
		"Native":       {llms.MethodNative, nativeSchema, strict},
		"Auto":         {llms.MethodNative, nativeSchema, strict},
	}
}

// addPropertyOrdering returns the object schema with Gemini's propertyOrdering keyword set to keys,
// a comma-separated list of JSON strings.
func addPropertyOrdering(schema, keys string) string {
	return `{"propertyOrdering":[` + keys + `],` + schema[1:]
}

func TestParsers_EncodeSchemaForEveryProvider(t *testing.T) {
	t.Run("flat", func(t *testing.T) {
		const (
			openAISchema = `{"type":"object","additionalProperties":false,"required":["steps","ingredients"],"properties":{
				"steps":{"type":"array","items":{"type":"string"},"minItems":1},
				"ingredients":{"type":"array","items":{"type":"string"},"description":"With amounts."}}}`
			geminiSchema = `{"type":6,"required":["steps","ingredients"],"properties":{
				"steps":{"type":5,"items":{"type":1},"description":"(at least 1 item)"},
				"ingredients":{"type":5,"items":{"type":1},"description":"With amounts."}}}`
		)
		testSchema(t, flatRecipe{Steps: []string{"Batter the fish.", "Fry it."}, Ingredients: []string{"1 cod", "2 potatoes"}},
			func(schemaEncoding) string {
				return `{"steps":["Batter the fish.","Fry it."],"ingredients":["1 cod","2 potatoes"]}`
			},
			encodingTable{
				"openai": newEncodings(openAISchema, openAISchema, true), "palm": newEncodings(geminiSchema, geminiSchema, false),
				"anthropic": newEncodings(openAISchema, openAISchema, true), "gemini": newEncodings(addPropertyOrdering(openAISchema, `"steps","ingredients"`), openAISchema, false),
			})
	})

	expectedNestedRecipe := nestedRecipe{Ingredients: []ingredient{{"cod", new(300)}, {"salt", nil}}}
	const itemSchema = `{"type":"object","additionalProperties":false,"required":["name"],"properties":{"name":{"type":"string"},"grams":{"type":["integer","null"]}}}`
	buildRecipeSchema := func(itemSchema, extraRequired, extraProperties string) string {
		return `{"type":"object","additionalProperties":false,"required":["ingredients"` + extraRequired + `],
			"properties":{"ingredients":{"type":"array","items":` + itemSchema + `},"note":{"type":"string"}` + extraProperties + `}}`
	}
	orderedItemSchema := addPropertyOrdering(itemSchema, `"name","grams"`)
	t.Run("nested and optional", func(t *testing.T) {
		const (
			openAISchema = `{"type":"object","additionalProperties":false,"required":["ingredients","note"],"properties":{
				"ingredients":{"type":"array","items":{"type":"object","additionalProperties":false,"required":["name","grams"],
					"properties":{"name":{"type":"string"},"grams":{"type":["integer","null"]}}}},
				"note":{"type":["string","null"]}}}`
			geminiSchema = `{"type":6,"required":["ingredients"],"properties":{
				"ingredients":{"type":5,"items":{"type":6,"required":["name"],"properties":{"name":{"type":1},"grams":{"type":3,"nullable":true}}}},
				"note":{"type":1}}}`
		)
		testSchema(t, expectedNestedRecipe, func(enc schemaEncoding) string {
			if enc.schema == openAISchema {
				return `{"ingredients":[{"name":"cod","grams":300},{"name":"salt","grams":null}],"note":null}`
			}
			return `{"ingredients":[{"name":"cod","grams":300},{"name":"salt"}]}`
		}, encodingTable{
			"openai": newEncodings(openAISchema, openAISchema, true), "palm": newEncodings(geminiSchema, geminiSchema, false),
			"anthropic": newEncodings(buildRecipeSchema(itemSchema, "", ""), buildRecipeSchema(itemSchema, "", ""), true),
			"gemini":    newEncodings(addPropertyOrdering(buildRecipeSchema(orderedItemSchema, "", ""), `"ingredients","note"`), buildRecipeSchema(itemSchema, "", ""), false),
		})
	})

	t.Run("nested, optional and a map", func(t *testing.T) {
		const extraRequired, nutritionProperty = `,"nutrition"`, `,"nutrition":{"type":"object","additionalProperties":{"type":"number"}}`
		nonStrictEncoding := schemaEncoding{method: llms.MethodFunction, schema: string(outputparser.For[recipeWithMap]().JSON())}
		testSchema(t, recipeWithMap{expectedNestedRecipe, map[string]float64{"fat": 31.5, "salt": 2}},
			func(schemaEncoding) string {
				return `{"ingredients":[{"name":"cod","grams":300},{"name":"salt"}],"nutrition":{"fat":31.5,"salt":2}}`
			},
			encodingTable{
				"openai":    {"Structured": instructionsEncoding, "FunctionCall": nonStrictEncoding, "Native": {}, "Auto": nonStrictEncoding},
				"palm":      {"Structured": instructionsEncoding, "FunctionCall": {}, "Native": {}, "Auto": instructionsEncoding},
				"anthropic": {"Structured": instructionsEncoding, "FunctionCall": nonStrictEncoding, "Native": {}, "Auto": nonStrictEncoding},
				"gemini":    newEncodings(addPropertyOrdering(buildRecipeSchema(orderedItemSchema, extraRequired, nutritionProperty), `"ingredients","note","nutrition"`), buildRecipeSchema(itemSchema, extraRequired, nutritionProperty), false),
			})
	})

	t.Run("a list", func(t *testing.T) {
		const (
			openAISchema = `{"type":"object","additionalProperties":false,"required":["value"],"properties":{"value":{"type":"array","items":{"type":"string"}}}}`
			geminiSchema = `{"type":5,"items":{"type":1}}`
		)
		testSchema(t, []string{"a fillet of cod", "two potatoes"}, func(enc schemaEncoding) string {
			if strings.Contains(enc.schema, `"value"`) {
				return `{"value":["a fillet of cod","two potatoes"]}`
			}
			return `["a fillet of cod","two potatoes"]`
		}, encodingTable{
			"openai":    newEncodings(openAISchema, openAISchema, true),
			"anthropic": newEncodings(openAISchema, openAISchema, true),
			"gemini":    newEncodings(`{"type":"array","items":{"type":"string"}}`, openAISchema, false),
			"palm":      newEncodings(geminiSchema, `{"type":6,"required":["value"],"properties":{"value":`+geminiSchema+`}}`, false),
		})
	})
}

func newParsers[T any](s *outputparser.Schema[T]) map[string]outputparser.OutputParser[T] {
	return map[string]outputparser.OutputParser[T]{
		"Structured": outputparser.Structured(s), "FunctionCall": outputparser.FunctionCall(s),
		"Native": outputparser.Native(s), "Auto": outputparser.Auto(s),
	}
}

// A methodCase is one combination of a provider and a parser.
type methodCase[T any] struct {
	providerFixture
	parser   outputparser.OutputParser[T]
	encoding schemaEncoding
	response string
	expected T
	prompt   string
}

func testSchema[T any](t *testing.T, expected T, buildResponse func(schemaEncoding) string, encodings encodingTable) {
	schema := outputparser.For[T](outputparser.NoRepairs()).Named("return_recipe", "")
	for _, provider := range providerFixtures {
		for name, parser := range newParsers(schema) {
			enc, ok := encodings[provider.name][name]
			require.True(t, ok)
			c := methodCase[T]{providerFixture: provider, parser: parser, encoding: enc, response: buildResponse(enc), expected: expected, prompt: renderedPrompt}
			if enc == instructionsEncoding {
				c.prompt += "\n\n" + outputparser.Structured(schema).FormatInstructions()
			}
			if enc.method == llms.MethodFunction && provider.rejectsRequiredToolChoice {
				c.prompt += "\n\nGive your answer by calling the function \"return_recipe\", not as text."
			}
			t.Run(provider.name+"/"+provider.model+"/"+name, func(t *testing.T) {
				if enc.method == "" {
					c.testUnsupported(t)
					return
				}
				t.Run("Explain", c.testExplain)
				t.Run("Invoke", c.testInvoke)
				t.Run("Stream", c.testStream)
				t.Run("early break", c.testBreakCancelsRequest)
			})
		}
	}
}

func (c methodCase[T]) startChain(t *testing.T, responses ...fakeapi.Response) (chain.Chain[string, T], *fakeapi.Server) {
	model, server := c.startModel(t, responses...)
	return chain.New(dishPrompt, model, c.parser), server
}

func (c methodCase[T]) isUnchunked() bool {
	return c.encoding.method == llms.MethodFunction && c.unchunkedToolCalls
}

func (c methodCase[T]) testUnsupported(t *testing.T) {
	recipeChain, server := c.startChain(t)
	actual, err := recipeChain.Invoke(t.Context(), "fish and chips")
	assert.Zero(t, actual)
	assert.ErrorIs(t, err, llms.ErrUnsupported)
	assert.ErrorContains(t, err, "a map, at /nutrition")
	_, err = collectUpdates(t, recipeChain)
	assert.ErrorIs(t, err, llms.ErrUnsupported)
	_, err = c.newModel(c.model).Explain(c.parser)
	assert.ErrorIs(t, err, llms.ErrUnsupported)
	assert.Empty(t, server.Requests())
}

func (c methodCase[T]) testExplain(t *testing.T) {
	fakeapi.SetEnv(t)
	plan, err := c.newModel(c.model).Explain(c.parser)
	require.NoError(t, err)
	assert.Equal(t, c.encoding.method, plan.Method)
	assert.Equal(t, c.prompt, strings.TrimSpace(renderedPrompt+"\n\n"+plan.Instructions))
	if c.encoding.schema != "" && c.name != "palm" { // the palm SDK encodes types as numbers
		assert.JSONEq(t, c.encoding.schema, string(plan.Schema))
	}
}

func (c methodCase[T]) testInvoke(t *testing.T) {
	recipeChain, server := c.startChain(t, fakeapi.NewTextResponse(c.response))
	actual, err := recipeChain.Invoke(t.Context(), "fish and chips")
	require.NoError(t, err)
	assert.Equal(t, c.expected, actual)
	c.checkRequest(t, server, false)
}

func (c methodCase[T]) testStream(t *testing.T) {
	recipeChain, server := c.startChain(t, fakeapi.NewTextResponse(c.response))
	updates, err := collectUpdates(t, recipeChain)
	require.NoError(t, err)
	lastUpdate := updates[len(updates)-1]
	assert.True(t, lastUpdate.Done)
	assert.Equal(t, c.expected, lastUpdate.Value)

	partialValues := map[string]bool{}
	for _, u := range updates[:len(updates)-1] {
		assert.False(t, u.Done)
		if !isZero(u.Value) {
			data, err := json.Marshal(u.Value)
			require.NoError(t, err)
			partialValues[string(data)] = true
		}
	}
	if c.isUnchunked() {
		assert.LessOrEqual(t, len(partialValues), 1)
	} else {
		assert.Greater(t, len(partialValues), 2, "distinct partial values")
	}
	c.checkRequest(t, server, true)
}

func (c methodCase[T]) testBreakCancelsRequest(t *testing.T) {
	existingGoroutines := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, existingGoroutines) }) // runs after the server's cleanup
	response := fakeapi.Response{Text: c.response, Hang: true}
	if c.isUnchunked() { // an unchunked tool call has no partial value, so the loop breaks at the first text chunk
		response.Text, response.Calls = "One moment.", []llms.ToolCall{{Name: "return_recipe", Arguments: c.response}}
	}
	recipeChain, server := c.startChain(t, response)
	for u, err := range chain.Stream(t.Context(), recipeChain, "fish and chips") {
		require.NoError(t, err)
		require.False(t, u.Done)
		if !isZero(u.Value) || (c.isUnchunked() && u.Text != "") {
			break
		}
	}
	<-server.Disconnected
	assert.Len(t, server.Requests(), 1)
}

func (c methodCase[T]) checkRequest(t *testing.T, server *fakeapi.Server, expectStreaming bool) {
	require.Len(t, server.Requests(), 1)
	request := server.LastRequest()
	assert.Equal(t, expectStreaming, c.isStreaming(request))
	assert.Equal(t, c.prompt, request.LookupText(c.promptPath))
	if c.temperaturePath != "" {
		assert.Equal(t, "0", request.LookupJSON(c.temperaturePath))
	}
	for method, path := range map[llms.Method]string{llms.MethodNative: c.formatPath, llms.MethodFunction: c.parametersPath} {
		if method == c.encoding.method {
			assert.JSONEq(t, c.encoding.schema, request.LookupJSON(path))
		} else {
			assert.Empty(t, request.LookupJSON(path))
		}
	}
	if c.name != "anthropic" || c.encoding.method != llms.MethodNative { // Anthropic's native format has no strict flag
		assert.Equal(t, c.encoding.strict, strings.Contains(request.Body, `"strict":true`))
	}
	if c.encoding.method == llms.MethodFunction && !c.rejectsRequiredToolChoice {
		assert.Equal(t, "return_recipe", request.LookupText(c.toolChoicePath))
	}
}

func collectUpdates[T any](t *testing.T, c chain.Chain[string, T]) (updates []chain.Update[T], err error) {
	for u, err := range chain.Stream(t.Context(), c, "fish and chips") {
		if err != nil {
			return updates, err
		}
		updates = append(updates, u)
	}
	return updates, nil
}

func isZero[T any](v T) bool { return assert.ObjectsAreEqual(*new(T), v) }
