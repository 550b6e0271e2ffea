package chain_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
)

func formatHistory(t *testing.T, s store.Store, id string) string {
	messages, err := chain.History(t.Context(), s, id)
	require.NoError(t, err)
	return (&llms.Request{Messages: messages}).String()
}

func sendMessages[O any](ctx context.Context, t *testing.T, c chain.Chain[string, O], id string, userMessages ...string) {
	for _, message := range userMessages {
		_, err := c.Invoke(chain.InConversation(ctx, id), message)
		assert.NoError(t, err)
	}
}

func TestHistory_IsolatesConversations(t *testing.T) {
	s, model := store.Memory(1<<20), llmtest.Reply("<think>Hm.</think>one", "two", "three")
	chat := prompt.MustChat[string](prompt.System("Be brief."), prompt.User("{line}"))
	chatStep := chain.New(chat, model, outputparser.Text(), chain.WithHistory(s))
	sendMessages(t.Context(), t, chatStep, "a", "1")
	sendMessages(t.Context(), t, chatStep, "b", "2")
	sendMessages(t.Context(), t, chatStep, "a", "3")
	require.Equal(t, "system: Be brief.\nuser: 1\nassistant: one\nuser: 3", model.Requests()[2].String())

	require.NoError(t, chain.Forget(t.Context(), s, "a"))
	require.Empty(t, formatHistory(t, s, "a"))
	require.Equal(t, "user: 2\nassistant: two", formatHistory(t, s, "b"))

	_, err := chatStep.Invoke(t.Context(), "4")
	require.ErrorContains(t, err, "chain.InConversation")
}

func TestHistory_OmitsInstructionsAndRejectedResponses(t *testing.T) {
	s := store.Memory(1 << 20)
	chatStep := chain.New(prompt.Must[string]("{q}{format_instructions}"), llmtest.Reply("Hm.", `{"minutes":5}`, "Hm."), outputparser.FunctionCall(recipeSchema), chain.WithHistory(s))
	sendMessages(t.Context(), t, chatStep, "a", "Eggs?")
	_, err := chatStep.Invoke(chain.InConversation(t.Context(), "a"), "Rice?")
	require.Error(t, err)
	require.Equal(t, "user: Eggs?\nassistant: {\"minutes\":5}", formatHistory(t, s, "a"))
}

func TestHistoryLimit_RetainsToolCallWithResult(t *testing.T) {
	countOneToken := func(llms.Message) int { return 1 }
	for expected, limit := range map[string]chain.HistoryLimit{
		"user":                chain.LastTokens(1, nil),
		"user assistant user": chain.LastTokens(5, countOneToken),
		"user assistant tool assistant user assistant user": chain.LastTurns(2),
	} {
		s, model := store.Memory(1<<20), llmtest.Func(newResponseScript("Hi.", newTimeToolCalls(`{"name": "egg"}`), "Three."))
		sendMessages(t.Context(), t, chain.New(questionPrompt, model, outputparser.Text(), new(toolRecorder).newToolOption(), chain.WithHistory(s, limit)), "a", "Hi.", "Eggs?", "Sure?", "Bye.")
		var roles []string
		for _, m := range model.Requests()[4].Messages {
			roles = append(roles, string(m.Role))
		}
		require.Equal(t, expected, strings.Join(roles, " "))
		require.Equal(t, 4, strings.Count(formatHistory(t, s, "a"), "user: "))
	}
}

func TestHistory_StoresAllConcurrentTurns(t *testing.T) {
	s := store.Memory(1 << 20)
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			sendMessages(t.Context(), t, chain.New(questionPrompt, llmtest.Reply(fmt.Sprint("a", i)), outputparser.Text(), chain.WithHistory(s)), "a", fmt.Sprint("q", i))
		})
	}
	wg.Wait()
	for i := range 50 {
		require.Contains(t, formatHistory(t, s, "a")+"\n", fmt.Sprintf("user: q%d\nassistant: a%d\n", i, i))
	}
}

func TestHistory_FailsOnMissingTurn(t *testing.T) {
	s := store.Memory(1 << 20)
	chatStep := chain.New(questionPrompt, llmtest.Reply("Hello."), outputparser.Text(), chain.WithHistory(s))
	sendMessages(t.Context(), t, chatStep, "a", "One.", "Two.")
	require.NoError(t, s.Delete(t.Context(), "conversation/1/a"))
	_, err := chatStep.Invoke(chain.InConversation(t.Context(), "a"), "Three.")
	require.ErrorContains(t, err, "chain.Forget")

	require.NoError(t, chain.Forget(t.Context(), s, "a"))
	sendMessages(t.Context(), t, chatStep, "a", "Four.")
	require.Equal(t, "user: Four.\nassistant: Hello.", formatHistory(t, s, "a"))
}

// These entries are in format version 1, which every later release must read.
func TestHistory_ReadsFormatVersion1(t *testing.T) {
	s := store.Memory(1 << 20)
	for key, value := range map[string]string{
		"conversation/head/a/b": `{"version":1,"turns":1}`,
		"conversation/1/a/b":    `{"version":1,"messages":[{"role":"user","parts":[{"text":"Hi."}]},{"role":"assistant","parts":[{"text":"Hello."}]}]}`,
		"conversation/head/new": `{"version":2}`,
	} {
		require.NoError(t, s.Put(t.Context(), key, []byte(value)))
	}
	require.Equal(t, "user: Hi.\nassistant: Hello.", formatHistory(t, s, "a/b"))
	_, err := chain.History(t.Context(), s, "new")
	require.ErrorContains(t, err, "format version 2")
}

func TestHistory_OmitsReasoningAndGeneratedPrompts(t *testing.T) {
	s, toolCallResponse := store.Memory(1<<20), newTimeToolCalls(`{"name": "egg"}`)
	toolCallResponse.Message.Parts = append([]llms.Part{{Text: "<think>Hm.</think>"}}, toolCallResponse.Message.Parts...)
	model := newModelWithCapabilities(llms.Capabilities{Native: jsonSchemaDialects, Function: jsonSchemaDialects}, newResponseScript(toolCallResponse, "A draft.", `{"minutes":3}`))
	sendMessages(t.Context(), t, chain.New(questionPrompt, model, outputparser.Native(recipeSchema), new(toolRecorder).newToolOption(), chain.WithHistory(s)), "a", "Eggs?")
	require.Equal(t, "user: Eggs?\nassistant: [call time {\"name\": \"egg\"}]\ntool: [result of time: {\"minutes\":3}]\nassistant: {\"minutes\":3}", formatHistory(t, s, "a"))
}
