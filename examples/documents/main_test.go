package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms/llmtest"
)

var handbookFiles = []string{"handbook.txt"}

func TestRun_SendsOnlyRetrievedPassages(t *testing.T) {
	model := llmtest.Reply("Two years.")
	var out strings.Builder
	require.NoError(t, run(t.Context(), model, &out, "Kettles' warranty?", handbookFiles))
	assert.Equal(t, "Two years.\n\nThe model was shown:\n"+
		`  handbook.txt: "Warranty\nKettles and toasters have a warranty of t"…`+"\n", out.String())

	promptText := model.Requests()[0].Messages[1].Text()
	assert.Regexp(t, `^Passage: Warranty\n.*arrive broken.\n\nQuestion: Kettles' warranty\?$`, promptText)
}

func TestIndex_RanksHighestScoreFirst(t *testing.T) {
	passages, err := splitFiles(handbookFiles)
	require.NoError(t, err)
	for query, expected := range map[string]string{
		"How long is the warranty on kettles?": "Warranty",
		"Who pays the POSTAGE for a return?":   "Returns",
		"The cafe\u0301?":                      "Opening hours",
	} {
		retrievedPassages, err := newIndex(passages).GetRelevantDocuments(t.Context(), query)
		require.NoError(t, err)
		assert.LessOrEqual(t, len(retrievedPassages), 3)
		heading, _, _ := strings.Cut(retrievedPassages[0].PageContent, "\n")
		assert.Equal(t, expected, heading, query)
	}
}

func TestRun_DoesNotCallModelIfNoPassageIsRetrieved(t *testing.T) {
	model := llmtest.Reply("A guess.")
	assert.ErrorContains(t, run(t.Context(), model, io.Discard, "Zebras?", handbookFiles), "no passage")
	assert.ErrorContains(t, run(t.Context(), model, io.Discard, "Kettles?", []string{"missing.txt"}), "missing.txt")
	assert.Empty(t, model.Requests())
}
