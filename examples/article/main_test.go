package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/trace"
)

// newOutlineModel returns a model that responds to outline requests with outlines, in
// order, and echoes every section prompt.
func newOutlineModel(outlines ...string) llms.LLM {
	return llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if len(req.Messages) == 1 {
			return llmtest.Text(req.Messages[0].Text()), nil
		}
		outline := outlines[0]
		outlines = outlines[1:]
		return llmtest.Text(outline), nil
	})
}

const expectedSections = `## Moon

Write one short paragraph on Moon, for an article on tides.

## Sun

Write one short paragraph on Sun, for an article on tides.

`

func TestRun_PreservesSectionOrder(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), newOutlineModel(`["Moon", "Sun"]`), &out, "tides"))
	summary, ok := strings.CutPrefix(out.String(), expectedSections)
	require.True(t, ok, out.String())
	assert.Contains(t, summary, "write")
	assert.Regexp(t, `total +3 calls`, summary)
}

func TestRun_DiscardsSectionsOfRejectedOutline(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), newOutlineModel(`["Wind"]`, `["Moon", "Sun"]`), &out, "tides"))
	assert.Contains(t, out.String(), expectedSections)
	assert.NotContains(t, out.String(), "Wind")
}

// longOutlineProvider streams 50 headings, and waits for each section to finish
// before emitting the next heading.
type longOutlineProvider struct{}

func (longOutlineProvider) Generate(_ context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	if len(req.Messages) == 1 {
		return llmtest.Text("Text."), nil
	}
	outline := "[" + strings.Repeat(`"More", `, 49) + `"More"]`
	for chunk := range strings.SplitAfterSeq(outline, " ") {
		if err := emit(llms.Delta{Text: chunk}); err != nil {
			return nil, err
		}
		synctest.Wait()
	}
	return llmtest.Text(outline), nil
}

func TestRun_ReturnsErrBudgetAfter20Calls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		assert.ErrorIs(t, run(t.Context(), llms.NewModel("long-outline", longOutlineProvider{}), &out, "tides"), trace.ErrBudget)
		assert.Regexp(t, `total +20 calls`, out.String())
		assert.NotContains(t, out.String(), "##")
	})
}
