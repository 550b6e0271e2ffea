package outputparser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// A chunkedProvider streams text in chunks whose sizes cycle through chunkSizes.
type chunkedProvider struct {
	text       string
	chunkSizes []int
}

func (c chunkedProvider) Generate(_ context.Context, _ *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	for i, rest := 0, c.text; emit != nil && rest != ""; i++ {
		n := min(len(rest), c.chunkSizes[i%len(c.chunkSizes)])
		if err := emit(llms.Delta{Text: rest[:n]}); err != nil {
			return nil, err
		}
		rest = rest[n:]
	}
	return llmtest.Text(c.text), nil
}

// collectUpdates streams one response from m through parser and returns the updates. It checks that
// no update is mutated after it is yielded.
func collectUpdates[T any](t require.TestingT, m llms.LLM, parser outputparser.OutputParser[T]) (updates []chain.Update[T], err error) {
	var snapshots []string
	for u, streamErr := range chain.Stream(context.Background(), chain.New(prompt.Must[string]("{q}"), m, parser, chain.Reasks(0)), "?") {
		if err = streamErr; err == nil {
			updates, snapshots = append(updates, u), append(snapshots, mustMarshalJSON(u.Value))
		}
	}
	for i, u := range updates {
		require.Equal(t, snapshots[i], mustMarshalJSON(u.Value), "update %d was mutated", i)
	}
	return updates, err
}

func mustMarshalJSON(v any) string {
	doc, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(doc)
}

// collectPartialValues streams response one byte at a time and returns the distinct
// non-zero values.
func collectPartialValues[T any](t *testing.T, response string) []string {
	updates, err := collectUpdates(t, llms.NewModel("m", chunkedProvider{response, []int{1}}), outputparser.Structured(outputparser.For[T]()))
	require.NoError(t, err)
	var values []string
	for _, u := range updates {
		if u.Restart {
			values = append(values, "restart")
		} else if zero := mustMarshalJSON(*new(T)); mustMarshalJSON(u.Value) != zero {
			values = append(values, mustMarshalJSON(u.Value))
		}
	}
	return slices.Compact(values)
}

func joinStreamedText[T any](updates []chain.Update[T]) (text string) {
	for _, u := range updates {
		if u.Restart {
			text = ""
		}
		text += u.Text
	}
	return text
}

func checkStreamMatchesDecode(t require.TestingT, schema *outputparser.Schema[any], response string, chunkSizes []int) {
	expected, _, expectedErr := schema.Decode(response)
	updates, err := collectUpdates(t, llms.NewModel("m", chunkedProvider{response, chunkSizes}), outputparser.Structured(schema))
	if expectedErr != nil {
		require.ErrorContains(t, err, expectedErr.Error(), response)
		return
	}
	require.NoError(t, err, response)
	lastUpdate := updates[len(updates)-1]
	require.True(t, lastUpdate.Done)
	require.Equal(t, expected, lastUpdate.Value, response)
}

func TestStream_MatchesDecodeForAnyChunking(t *testing.T) {
	for _, c := range loadCorpus(t) {
		schema, err := outputparser.FromJSONSchema[any](c.Schema)
		require.NoError(t, err)
		checkStreamMatchesDecode(t, schema, c.Response, []int{1, 3})
	}
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 0)
		v := s.drawValue(t)
		response := newMutator(t).renderResponse(s, &v)
		if rapid.IntRange(0, 4).Draw(t, "truncate") == 4 {
			response = response[:rapid.IntRange(0, len(response)).Draw(t, "length")]
		}
		checkStreamMatchesDecode(t, mustBuildSchema(t, s.buildDocument()), response, rapid.SliceOfN(rapid.IntRange(1, 20), 1, 5).Draw(t, "sizes"))
	})
}

// isPartialValueOf reports whether each string, list and object in partialValue is a prefix or subset of
// the corresponding value in completeValue.
func isPartialValueOf(partialValue, completeValue any) bool {
	switch partial := partialValue.(type) {
	case nil:
		return true
	case string:
		text, ok := completeValue.(string)
		return ok && utf8.ValidString(partial) && strings.HasPrefix(text, partial) && (partial == text || !slices.Contains(enumValues, text))
	case []any:
		list, _ := completeValue.([]any)
		return len(partial) <= len(list) && slices.EqualFunc(partial, list[:len(partial)], isPartialValueOf)
	case map[string]any:
		members, _ := completeValue.(map[string]any)
		for key, member := range partial {
			if !isPartialValueOf(member, members[key]) {
				return false
			}
		}
		return true
	}
	return partialValue == completeValue
}

func TestStream_EmitsOnlyPrefixesOfFinalValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 0)
		v := s.drawValue(t)
		response := strings.NewReplacer("é", `\u00e9`, "🙂", `\ud83d\ude42`).Replace(string(v.JSON()))
		model := llms.NewModel("m", chunkedProvider{response, rapid.SliceOfN(rapid.IntRange(1, 9), 1, 3).Draw(t, "sizes")})
		updates, err := collectUpdates(t, model, outputparser.Structured(mustBuildSchema(t, s.buildDocument())))
		require.NoError(t, err)
		require.Equal(t, response, joinStreamedText(updates))
		for _, u := range updates {
			require.False(t, u.Restart, response)
			require.True(t, isPartialValueOf(u.Value, v.Any()), "%s emitted %s", response, mustMarshalJSON(u.Value))
		}
	})
}

func TestStream_EmitsPartialValues(t *testing.T) {
	type task struct {
		Do    string `json:"do,omitempty"`
		Hours int    `json:"hours,omitempty"`
		State string `json:"state,omitempty" jsonschema:"enum=open,enum=opened"`
	}
	require.Equal(t,
		[]string{`{"do":"é"}`, `{"do":"é\n"}`, `{"do":"é\n雨"}`, `{"do":"é\n雨","hours":120}`, `{"do":"é\n雨","hours":120,"state":"opened"}`},
		collectPartialValues[task](t, `{"do": "\u00e9\n雨", "hours": 120, "state": "opened"}`))
	require.Equal(t,
		[]string{`[{"do":"a"}]`, `[{"do":"ab"}]`, `[{"do":"ab"},{"hours":2}]`},
		collectPartialValues[[]task](t, "See [1]:\n```json\n[{'do': 'ab'}, {hours: \"2\"},]\n```"))
	require.Equal(t, []string{`{"hours":2}`}, collectPartialValues[task](t, `<think>{"hours": 1}</think>{"hours": 2}`))
	require.Equal(t, []string{`{"hours":1}`, "restart", `{"hours":2}`}, collectPartialValues[task](t, "Say {\"hours\": 1}?\n</think>\n{\"hours\": 2}"))
	require.Equal(t, []string{`{"a":1}`, `{"a":1,"b":22}`}, collectPartialValues[map[string]int](t, `{"a": 1, "b": 22}`))
}

func TestStream_DoesNotMutateEmittedCollections(t *testing.T) {
	type report struct {
		Rows   [][]string     `json:"rows"`
		Counts map[string]int `json:"counts"`
	}
	expected := report{Counts: map[string]int{}}
	for i := range 100 {
		expected.Rows, expected.Counts[fmt.Sprint("key", i)] = append(expected.Rows, []string{"row", fmt.Sprint(i)}), i
	}
	values := collectPartialValues[report](t, mustMarshalJSON(expected))
	require.Greater(t, len(values), 130)
	require.Equal(t, mustMarshalJSON(expected), values[len(values)-1])
}

func TestStream_SupportsEveryOutputMethod(t *testing.T) {
	schema := outputparser.For[[]string]()
	for name, parser := range map[string]outputparser.OutputParser[[]string]{
		"structured": outputparser.Structured(schema), "function": outputparser.FunctionCall(schema),
		"native": outputparser.Native(schema), "auto": outputparser.Auto(schema),
	} {
		for _, response := range []string{`["salt", "vinegar"]`, `{"value": ["salt", "vinegar"]}`} {
			updates, err := collectUpdates(t, llmtest.Reply(response), parser)
			require.NoError(t, err, name)
			require.Equal(t, response, joinStreamedText(updates), name)
			require.Equal(t, []string{"salt", "vinegar"}, updates[len(updates)-1].Value, name)
			if name == "function" || response[0] == '[' {
				require.True(t, slices.ContainsFunc(updates, func(u chain.Update[[]string]) bool { return len(u.Value) == 1 }), name+response)
			}
		}
	}
}

func TestText_StreamOmitsReasoning(t *testing.T) {
	for response, expected := range map[string]string{
		"<think>secret</think>\n\n1 < 2, é <": "1 < 2, é <",
		" <thinking>secret</thinking>Yes":     "Yes",
		"a draft\n</think>\nYes":              "Yes",
		"Use the <think> tag, then </think>.": "Use the <think> tag, then </think>.",
	} {
		updates, err := collectUpdates(t, llms.NewModel("m", chunkedProvider{response, []int{1}}), outputparser.Text())
		require.NoError(t, err)
		require.Equal(t, expected, joinStreamedText(updates))
		require.Equal(t, expected, updates[len(updates)-1].Value)
		require.NotContains(t, mustMarshalJSON(updates), "secret")
	}
}

// FuzzDecode checks that a decoded value is valid for the schema and that streaming
// returns the same result.
func FuzzDecode(f *testing.F) {
	var schemas []*outputparser.Schema[any]
	for i, c := range loadCorpus(f) {
		schema, err := outputparser.FromJSONSchema[any](c.Schema)
		require.NoError(f, err)
		schemas = append(schemas, schema)
		f.Add(c.Response, uint(i))
	}
	f.Fuzz(func(t *testing.T, response string, n uint) {
		schema := schemas[n%uint(len(schemas))]
		checkStreamMatchesDecode(t, schema, response, []int{int(n%5) + 1})
		if v, _, err := schema.Decode(response); err == nil {
			roundTrippedValue, repairs, err := schema.Decode(mustMarshalJSON(v))
			require.NoError(t, err)
			require.Empty(t, repairs)
			require.Equal(t, v, roundTrippedValue)
		}
	})
}
