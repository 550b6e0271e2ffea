package chain_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

func ExampleAssign() {
	type Article struct{ Topic, Outline, Draft string }
	model := llmtest.Reply("moon, sun", "The moon pulls the sea.")
	outline := chain.New(prompt.Must[Article]("Outline an article on {topic}."), model, outputparser.Text())
	draft := chain.New(prompt.Must[Article]("Write about {topic}, following: {outline}"), model, outputparser.Text())

	write := chain.From(chain.Assign(outline, func(a *Article, v string) { a.Outline = v })).
		Then(chain.Assign(draft, func(a *Article, v string) { a.Draft = v }))
	fmt.Println(write.Invoke(context.Background(), Article{Topic: "tides"}))
	fmt.Println(model.Requests()[1])
	// Output:
	// {tides moon, sun The moon pulls the sea.} <nil>
	// Write about tides, following: moon, sun
}

// newStateStep returns a step that ignores its state and streams "fish and chips".
func newStateStep[S any]() chain.Chain[S, string] {
	ignoreState := chain.Func("input", func(context.Context, S) (string, error) { return "in", nil })
	return chain.Pipe(ignoreState, newTextStep("write", "fish and chips"))
}

func TestAssign_StreamsImmutableCopies(t *testing.T) {
	type state struct {
		Topic  string
		texts  []string
		byName map[string]string
	}
	input := &state{"food", append(make([]string, 0, 8), "first"), map[string]string{}}
	updates, err := collectUpdates(t.Context(), chain.Assign(newStateStep[*state](), func(s **state, v string) {
		(*s).texts, (*s).byName["draft"] = append((*s).texts, v), v
	}), input)
	require.NoError(t, err)
	require.Len(t, updates, 7)
	for i, text := range []string{"fish", "fish and", "fish and chi", "fish and chips", "fish and chips"} {
		require.Equal(t, &state{"food", []string{"first", text}, map[string]string{"draft": text}}, updates[2+i].Value)
	}
	require.Equal(t, &state{"food", []string{"first"}, map[string]string{}}, input)
	require.Empty(t, input.texts[:2][1])
}

func TestAssign_CopiesMapState(t *testing.T) {
	input := map[string]any{"topic": "food"}
	out, err := chain.Assign(newStateStep[map[string]any](), func(s *map[string]any, v string) { (*s)["draft"] = v }).Invoke(t.Context(), input)
	require.NoError(t, err)
	require.Equal(t, map[string]any{"topic": "food", "draft": "fish and chips"}, out)
	require.Equal(t, map[string]any{"topic": "food"}, input)
}

func TestAssign_SkipsSetAfterError(t *testing.T) {
	failingStep := newFailingStep[int]("count", errors.New("unavailable"))
	out, err := chain.Assign(failingStep, func(*string, int) { t.Error("set was called") }).Invoke(t.Context(), "state")
	require.EqualError(t, err, "count: unavailable")
	require.Empty(t, out)
}
