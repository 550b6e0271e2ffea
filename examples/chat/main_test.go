package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/store"
)

// runChat calls run with input for conversation id, whose history is stored in dir. It returns the
// output and the non-system messages of the last request.
func runChat(t *testing.T, dir, id, input string) (output string, sentMessages []string) {
	model := llmtest.Reply("Hello there.", "Goodbye.")
	var out strings.Builder
	require.NoError(t, run(t.Context(), model, store.Dir(dir), id, strings.NewReader(input), &out))
	requests := model.Requests()
	for _, message := range requests[len(requests)-1].Messages[1:] {
		sentMessages = append(sentMessages, message.Text())
	}
	return out.String(), sentMessages
}

func TestRun_PersistsHistoryByID(t *testing.T) {
	dir := t.TempDir()
	output, _ := runChat(t, dir, "a", "\ufeffone\r\n\r\ntwo")
	assert.Equal(t, "> Hello there.\n> > Goodbye.\n> \n", output)

	_, sentMessages := runChat(t, dir, "a", "three\n")
	assert.Equal(t, []string{"one", "Hello there.", "two", "Goodbye.", "three"}, sentMessages)
	_, sentMessages = runChat(t, dir, "b", "four\n")
	assert.Equal(t, []string{"four"}, sentMessages)
	_, sentMessages = runChat(t, dir, "a", "/forget\nfive\n")
	assert.Equal(t, []string{"five"}, sentMessages)
}

func TestRun_DoesNotStoreFailedTurn(t *testing.T) {
	dir := t.TempDir()
	model := llmtest.Reply("Hello there.").Misbehave(1, 1, llmtest.Cut)
	var out strings.Builder
	require.NoError(t, run(t.Context(), model, store.Dir(dir), "a", strings.NewReader("one\ntwo\n"), &out))
	assert.Equal(t, 2, strings.Count(out.String(), llms.ErrTruncated.Error()), "the chat continues after an error")
	_, sentMessages := runChat(t, dir, "a", "three\n")
	assert.Equal(t, []string{"three"}, sentMessages)
}
