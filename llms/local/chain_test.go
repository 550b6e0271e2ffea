package local

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type person struct {
	Name string `json:"name"`
	Age  int    `json:"age"`
	City string `json:"city"`
}

const inputText = "Maria is 34 years old and lives in Lisbon."

var extractionPrompt = prompt.Must[string]("Extract the person from this text: {text}")

func TestModel_SupportsEveryParser(t *testing.T) {
	personSchema := outputparser.For[person]()
	for name, parser := range map[string]outputparser.OutputParser[person]{
		"Structured": outputparser.Structured(personSchema), "FunctionCall": outputparser.FunctionCall(personSchema),
		"Native": outputparser.Native(personSchema), "Auto": outputparser.Auto(personSchema),
	} {
		t.Run(name, func(t *testing.T) {
			var lastUpdate chain.Update[person]
			partialCount := 0
			for update, err := range chain.Stream(t.Context(), chain.New(extractionPrompt, getRealModel(t).With(llms.WithMaxTokens(100)), parser), inputText) {
				require.NoError(t, err)
				if lastUpdate = update; update.Value.Name != "" && update.Value.City == "" {
					partialCount++
				}
			}
			assert.True(t, lastUpdate.Done)
			assert.Regexp(t, `Maria.* 34 .*Lisbon`, fmt.Sprint(lastUpdate.Value))
			assert.Positive(t, partialCount, "partial values while streaming")
		})
	}
}

func TestModel_StreamsText(t *testing.T) {
	greetingChain := chain.New(prompt.Must[string]("Say {what}."), getRealModel(t), outputparser.Text())
	var chunks []string
	var lastUpdate chain.Update[string]
	for update, err := range chain.Stream(t.Context(), greetingChain, "hello") {
		require.NoError(t, err)
		if lastUpdate = update; update.Text != "" {
			chunks = append(chunks, update.Text)
		}
	}
	assert.Greater(t, len(chunks), 1)
	assert.Equal(t, lastUpdate.Value, strings.TrimSpace(strings.Join(chunks, "")))
}

func TestModel_SupportsNonObjectRootSchema(t *testing.T) {
	moodSchema, err := outputparser.FromJSONSchema[string]([]byte(`{"enum": ["happy", "sad"]}`))
	require.NoError(t, err)
	for _, parser := range []outputparser.OutputParser[string]{outputparser.FunctionCall(moodSchema), outputparser.Native(moodSchema)} {
		actual, err := chain.New(prompt.Must[string]("What is the mood of: {text}"), getRealModel(t), parser, chain.Reasks(0)).Invoke(t.Context(), "I won!")
		require.NoError(t, err)
		assert.Contains(t, []string{"happy", "sad"}, actual)
	}
}

// llama-server rejects the pattern of Age, and would truncate Name at maxLength=2 and report
// llms.FinishStop.
func TestModel_ValidatesPatternsAndUpperBoundsClientSide(t *testing.T) {
	type constrainedPerson struct {
		Name string `json:"name" jsonschema:"maxLength=2"`
		Age  string `json:"age" jsonschema:"pattern=\\d+"`
	}
	fewShotPrompt := prompt.MustChat[string](
		prompt.Example("Jonathan is 5.", `{"name": "Jonathan", "age": "5"}`),
		prompt.User("Extract the person from this text: {text}"))
	_, err := chain.New(fewShotPrompt, getRealModel(t), outputparser.Native(outputparser.For[constrainedPerson]()), chain.Reasks(0)).Invoke(t.Context(), inputText)
	require.ErrorIs(t, err, outputparser.ErrInvalid)
	assert.ErrorContains(t, err, "/name")
}
