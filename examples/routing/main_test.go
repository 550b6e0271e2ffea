package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
)

func TestRun_SendsInstructionsOfSelectedTeam(t *testing.T) {
	for team, instructions := range map[string]string{"billing": "invoice number", "technical": "error message"} {
		model := llmtest.Reply(team, "We are on it.")
		var out strings.Builder
		require.NoError(t, run(t.Context(), model, &out, "Help with {this}."))
		assert.Equal(t, "Team: "+team+"\nDraft: We are on it.\n", out.String())

		requests := model.Requests()
		require.Len(t, requests, 2)
		assert.Contains(t, requests[1].Messages[0].Text(), instructions)
		assert.Equal(t, "Help with {this}.", requests[1].Messages[1].Text())
	}
}

func TestRun_SkipsSecondModelCallForCategoryOther(t *testing.T) {
	model := llmtest.Reply("other")
	var out strings.Builder
	require.NoError(t, run(t.Context(), model, &out, "Are you hiring?"))
	assert.Contains(t, out.String(), "Team: front desk\n")
	assert.Len(t, model.Requests(), 1)
}

func TestRun_RejectsUnknownTeam(t *testing.T) {
	var out strings.Builder
	assert.ErrorIs(t, run(t.Context(), llmtest.Reply(`"not billing"`), &out, "Hello"), outputparser.ErrInvalid)
	assert.Empty(t, out.String())
}
