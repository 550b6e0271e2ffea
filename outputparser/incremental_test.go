package outputparser_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/stream"
)

type responseEvent = stream.Event[*llms.Response]

type streamedNote struct {
	Body string `json:"body"`
}

// An eventLog records the text and value of each output event.
type eventLog[T any] struct {
	texts        []string
	values       []T
	restartCount int
}

// sendEvents streams events through parser and returns a log of the output events. The sink
// overwrites each output event after logging it, as stream.Sink permits.
func sendEvents[T any](parser outputparser.OutputParser[T], events ...*responseEvent) (log eventLog[T], err error) {
	input, finish := stream.StartParser[*llms.Response](parser, func(e *stream.Event[T]) error {
		if e.Restart {
			log.restartCount++
		} else {
			log.texts, log.values = append(log.texts, e.Text), append(log.values, e.Value())
		}
		*e = stream.Event[T]{Text: "overwritten", ToolCall: 9, Restart: !e.Restart}
		e.SetValueFunc(func() T { panic("stale value function") })
		return nil
	})
	for i := 0; i < len(events) && err == nil; i++ {
		err = input(events[i])
	}
	finish()
	return log, err
}

func newTextEvents(chunks ...string) (events []*responseEvent) {
	for _, chunk := range chunks {
		events = append(events, &responseEvent{Text: chunk})
	}
	return events
}

func newCallEvent(callIndex int, text string, parts ...llms.Part) *responseEvent {
	e := stream.NewEvent(&llms.Response{Message: llms.Message{Parts: parts}}, text)
	e.ToolCall = callIndex
	return e
}

func TestIncrementalParser_StreamsTextOnlyEvents(t *testing.T) {
	schema := outputparser.For[streamedNote]()
	chunks := []string{`{"body":"a`, `b"}`}
	for name, parser := range map[string]outputparser.OutputParser[streamedNote]{
		"Schema": schema, "Structured": outputparser.Structured(schema), "FunctionCall": outputparser.FunctionCall(schema),
		"Native": outputparser.Native(schema), "Auto": outputparser.Auto(schema),
	} {
		actual, err := sendEvents(parser, newTextEvents(chunks...)...)
		require.NoError(t, err, name)
		assert.Equal(t, eventLog[streamedNote]{texts: chunks, values: []streamedNote{{"a"}, {"ab"}}}, actual, name)
	}
	for name, parser := range map[string]outputparser.OutputParser[streamedNote]{
		"YAML": outputparser.YAML(schema), "OneOf": outputparser.OneOf(outputparser.As[streamedNote](schema)),
	} {
		actual, err := sendEvents(parser, newTextEvents(chunks...)...)
		require.NoError(t, err, name)
		assert.Equal(t, eventLog[streamedNote]{texts: chunks, values: []streamedNote{{}, {}}}, actual, name)
	}
}

func TestIncrementalParser_JoinsSplitUTF8Sequence(t *testing.T) {
	actual, err := sendEvents(outputparser.Text(), newTextEvents("", "a\xe2", "\x82", "\xacb")...)
	require.NoError(t, err)
	assert.Equal(t, eventLog[string]{texts: []string{"a", "€b"}, values: []string{"a", "a€b"}}, actual)
}

func TestIncrementalParser_DiscardsTextOnRestart(t *testing.T) {
	actual, err := sendEvents(outputparser.Text(), &responseEvent{Text: "a"}, &responseEvent{Restart: true}, &responseEvent{Text: "b <th"})
	require.NoError(t, err)
	assert.Equal(t, eventLog[string]{texts: []string{"a", "b ", "<th"}, values: []string{"a", "b ", "b <th"}, restartCount: 1}, actual)
}

func TestIncrementalParser_IgnoresUnidentifiedToolCall(t *testing.T) {
	for name, event := range map[string]*responseEvent{
		"nil response":   {Text: "x", ToolCall: 1},
		"missing part":   newCallEvent(1, "x", llms.Part{}),
		"nil tool call":  newCallEvent(1, "x", llms.Part{}, llms.Part{}),
		"negative index": newCallEvent(-1, "x", llms.Part{}),
	} {
		actual, err := sendEvents(outputparser.For[streamedNote](), &responseEvent{Text: `{"body":"a`}, event, &responseEvent{Text: `b"}`})
		require.NoError(t, err, name)
		assert.Equal(t, []streamedNote{{"a"}, {"ab"}}, actual.values, name)
		assert.Zero(t, actual.restartCount, name)
	}
}

func TestIncrementalParser_ReportsMaxBytesErrorWithNilResponse(t *testing.T) {
	schema := outputparser.For[streamedNote](outputparser.MaxBytes(12)).Named("note", "")
	firstChunk, secondChunk := `{"body":"a`, `bc"}`
	for name, events := range map[string][]*responseEvent{
		"text":      newTextEvents(firstChunk, secondChunk),
		"tool call": {newCallEvent(1, firstChunk, llms.Part{}, llms.Part{ToolCall: &llms.ToolCall{Name: "note"}}), {Text: secondChunk, ToolCall: 1}},
	} {
		actual, err := sendEvents(schema, events...)
		assert.Equal(t, []streamedNote{{"a"}}, actual.values, name)
		require.ErrorIs(t, err, outputparser.ErrTooLarge, name)
		parseErr, _ := errors.AsType[*outputparser.Error](err)
		assert.Equal(t, firstChunk+secondChunk, parseErr.Reply, name)
	}
}

func TestIncrementalParser_ParsesTextRewrittenByMiddleware(t *testing.T) {
	model := llmtest.Reply(`{"body":"some lowercase text"}`)
	uppercaseMiddleware := chain.StreamFunc("uppercase", func(ctx context.Context, req *llms.Request, sink stream.Sink[*llms.Response]) (*llms.Response, error) {
		resp, err := stream.Invoke(ctx, model, req, func(e *responseEvent) error {
			e.Text = strings.ToUpper(e.Text)
			e.SetValue(nil)
			return sink(e)
		})
		if err != nil {
			return nil, err
		}
		return llmtest.Text(strings.ToUpper(resp.Text())), nil
	})
	const expected = "SOME LOWERCASE TEXT"
	var bodies []string
	for update, err := range chain.Stream(t.Context(), chain.New(prompt.Must[string]("{q}"), uppercaseMiddleware, outputparser.Structured(outputparser.For[streamedNote]())), "?") {
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(expected, update.Value.Body), update.Value.Body)
		bodies = append(bodies, update.Value.Body)
	}
	require.Greater(t, len(slices.Compact(slices.Clone(bodies))), 2)
	assert.Equal(t, expected, bodies[len(bodies)-1])
}

func TestStartParser_DoesNotStreamEmbeddingWrapper(t *testing.T) {
	schema := outputparser.For[streamedNote]()
	for name, wrapper := range map[string]outputparser.OutputParser[streamedNote]{
		"Schema": &struct {
			*outputparser.Schema[streamedNote]
		}{schema},
		"Structured": &struct {
			*outputparser.StructuredOutputParser[streamedNote]
		}{outputparser.Structured(schema)},
		"FunctionCall": &struct {
			*outputparser.FunctionCallParser[streamedNote]
		}{outputparser.FunctionCall(schema)},
		"TextParser": &struct {
			*outputparser.TextParser[streamedNote]
		}{outputparser.YAML(schema)},
		"CallParser": &struct {
			*outputparser.CallParser[streamedNote]
		}{outputparser.OneOf(outputparser.As[streamedNote](schema))},
		"interface": &struct {
			outputparser.OutputParser[streamedNote]
		}{outputparser.Auto(schema)},
	} {
		input, finish := stream.StartParser[*llms.Response](wrapper, func(*stream.Event[streamedNote]) error { return nil })
		assert.Nil(t, input, name)
		finish()
	}
}
