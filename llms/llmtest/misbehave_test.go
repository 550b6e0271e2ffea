package llmtest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type recipe struct {
	Name  string   `json:"name"`
	Eggs  int      `json:"eggs"`
	Hot   bool     `json:"hot"`
	Steps []string `json:"steps"`
}

const recipeJSON = `{"name":"crème","eggs":4,"hot":false,"steps":["whisk","bake"]}`

func TestMisbehave_InjectsEachFault(t *testing.T) {
	schema := outputparser.For[recipe]()
	for fault, expectedErr := range map[llmtest.Fault]error{
		llmtest.Cut: llms.ErrTruncated, llmtest.Drop: llms.ErrTruncated, llmtest.Fence: nil,
		llmtest.WrongType: outputparser.ErrInvalid, llmtest.Refuse: llms.ErrRefused, llmtest.RateLimit: llms.ErrRateLimited,
	} {
		model := llmtest.Reply(recipeJSON).Misbehave(1, 1, fault)
		for _, parser := range []outputparser.OutputParser[recipe]{outputparser.Structured(schema), outputparser.FunctionCall(schema)} {
			recipeChain := chain.New(prompt.Must[string]("Cook {x}."), model, parser, chain.Reasks(0))
			for range 30 {
				actual, err := recipeChain.Invoke(t.Context(), "flan")
				if require.ErrorIs(t, err, expectedErr, fault); err == nil {
					assert.Equal(t, recipe{"crème", 4, false, []string{"whisk", "bake"}}, actual)
				}
			}
		}
	}
	resp, err := llmtest.Reply(recipeJSON).Misbehave(1, 1, llmtest.Fence).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Contains(t, resp.Text(), "```json\n"+recipeJSON+"\n```")
}

func TestMisbehave_InjectsSameFaultsInAnyCallOrder(t *testing.T) {
	const callCount = 400
	collectOutcomes := func(seed uint64, isReversed bool) []string {
		model, outcomes := llmtest.Reply(recipeJSON).Misbehave(seed, 0.25), make([]string, callCount)
		for i := range callCount {
			if isReversed {
				i = callCount - 1 - i
			}
			resp, err := model.Invoke(t.Context(), llms.Prompt(fmt.Sprint(i)))
			if outcomes[i] = fmt.Sprint(err); err == nil {
				outcomes[i] = resp.Text()
			}
		}
		return outcomes
	}
	baselineOutcomes := collectOutcomes(1, false)
	assert.Equal(t, baselineOutcomes, collectOutcomes(1, true))
	assert.NotEqual(t, baselineOutcomes, collectOutcomes(2, false))
	assert.InDelta(t, callCount/4, len(slices.DeleteFunc(baselineOutcomes, func(s string) bool { return s == recipeJSON })), 30)
}

func TestMisbehave_PanicsOnInvalidArguments(t *testing.T) {
	assert.Panics(t, func() { llmtest.Reply("a").Misbehave(1, 20) })
	assert.Panics(t, func() { llmtest.Reply("a").Misbehave(1, 1, "unknown") })
}

func ExampleModel_Misbehave() {
	rateLimitedModel := llmtest.Reply("42").Misbehave(1, 1, llmtest.RateLimit)
	_, err := rateLimitedModel.With(llms.WithRetries(2)).Invoke(context.Background(), llms.Prompt("What is 6 times 7?"))
	fmt.Println(err)
	// Output: llmtest/scripted: after 3 attempts: rate limited: HTTP 429: too many requests
}
