package stream_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/stream"
)

// wordStreamer streams its input one word at a time.
type wordStreamer struct {
	stream.Streamer[string, string]
}

func newWordStreamer() *wordStreamer {
	w := new(wordStreamer)
	w.Streamer = stream.NewStreamer(w, func(_ context.Context, in string, sink stream.Sink[string]) (string, error) {
		length := 0
		for word := range strings.SplitAfterSeq(in, " ") {
			length += len(word)
			if err := sink(stream.NewEvent(in[:length], word)); err != nil {
				return "", err
			}
		}
		return in, nil
	})
	return w
}

func (*wordStreamer) Invoke(_ context.Context, in string) (string, error) { return in, nil }

func ExampleInvoke() {
	out, err := stream.Invoke(context.Background(), newWordStreamer(), "fish and chips", func(e *stream.Event[string]) error {
		fmt.Printf("%q %q\n", e.Text, e.Value())
		return nil
	})
	fmt.Println(out, err)
	// Output:
	// "fish " "fish "
	// "and " "fish and "
	// "chips" "fish and chips"
	// fish and chips <nil>
}

type redactingWrapper struct {
	*wordStreamer
	patterns []string // makes the type incomparable
}

func (r redactingWrapper) Invoke(context.Context, string) (string, error) { return r.patterns[0], nil }

func TestInvoke_DoesNotBypassWrapper(t *testing.T) {
	wrapper := redactingWrapper{newWordStreamer(), []string{"***"}}
	out, err := stream.Invoke(t.Context(), wrapper, "a secret", func(*stream.Event[string]) error { return errors.New("unexpected event") })
	require.NoError(t, err)
	require.Equal(t, "***", out)
}

func TestInvoke_NilSinkCallsInvoke(t *testing.T) {
	out, err := stream.Invoke(t.Context(), newWordStreamer(), "fish and chips", nil)
	require.NoError(t, err)
	require.Equal(t, "fish and chips", out)
}

func TestNewStreamer_RejectsNonPointerOwner(t *testing.T) {
	require.PanicsWithValue(t, "stream.NewStreamer: owner has type stream_test.redactingWrapper, expected a pointer", func() {
		stream.NewStreamer(redactingWrapper{}, nil)
	})
}

func TestEvent_ComputesValueOnce(t *testing.T) {
	callCount, e := 0, stream.Event[int]{}
	e.SetValueFunc(func() int { callCount++; return 7 })
	require.Zero(t, callCount)
	require.Equal(t, []int{7, 7, 1}, []int{e.Value(), e.Value(), callCount})
}

func TestEvent_SetValueClearsValueFuncAndItem(t *testing.T) {
	var e stream.Event[[]string]
	e.SetValueFunc(func() []string { return []string{"secret"} })
	e.Item = func(int) ([]string, bool) { return []string{"secret"}, true }
	e.SetValue([]string{"***"})
	require.Equal(t, []string{"***"}, e.Value())
	require.Nil(t, e.Item)
}

func TestMap_ConvertsValueAndForwardsFields(t *testing.T) {
	require.Nil(t, stream.Map(nil, strconv.Itoa))
	var actual []string
	sink := stream.Map(func(e *stream.Event[string]) error {
		actual = append(actual, fmt.Sprintf("%q %q %d %v %s", e.Value(), e.Text, e.ToolCall, e.Restart, e.Step))
		return nil
	}, strconv.Itoa)
	e := stream.NewEvent(12, "2")
	e.ToolCall, e.Step = 1, "count"
	require.NoError(t, sink(e))
	require.NoError(t, sink(&stream.Event[int]{Restart: true}))
	require.Equal(t, []string{`"12" "2" 1 false count`, `"" "" 0 true `}, actual)
}

type lengthParser struct{ stream.Parser[string, int] }

func TestStartParser_AppliesOnlyToOwner(t *testing.T) {
	parser := new(lengthParser)
	parser.Parser = stream.NewParser(parser, func(output stream.Sink[int]) (stream.Sink[string], func()) {
		return stream.Map(output, func(text string) int { return len(text) }), nil
	})
	var length int
	output := func(e *stream.Event[int]) error { length = e.Value(); return nil }

	input, finish := stream.StartParser[string](parser, output)
	require.NoError(t, input(stream.NewEvent("fish", "sh")))
	finish()
	require.Equal(t, 4, length)

	input, finish = stream.StartParser[string](&struct{ *lengthParser }{parser}, output)
	finish()
	require.Nil(t, input)
	input, _ = stream.StartParser[string, int](parser, nil)
	require.Nil(t, input)
}
