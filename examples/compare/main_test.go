package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

func TestLoadCases_HoldsOutOneThirdOfEachCategory(t *testing.T) {
	setsBySchema := map[string]string{}
	for set, expectedCount := range map[string]int{tuningSet: 8, heldOutSet: 4} {
		cases, err := loadCases(set)
		require.NoError(t, err)
		countsByCategory := map[string]int{}
		for _, c := range cases {
			countsByCategory[c.Tags[0]]++
			assert.Contains(t, []string{"", set}, setsBySchema[c.In.Schema], "%s is in both sets", c.In.Schema)
			setsBySchema[c.In.Schema] = set
		}
		assert.Equal(t, map[string]int{"flat": expectedCount, "nested": expectedCount, "lists": expectedCount, "enums": expectedCount, "optional": expectedCount, "not_english": expectedCount}, countsByCategory)
	}
	_, err := loadCases("some")
	assert.ErrorContains(t, err, "unknown set")
}

func TestLoadCases_AcceptsBOMAndReportsInvalidLines(t *testing.T) {
	originalTasks := tasksJSONL
	t.Cleanup(func() { tasksJSONL = originalTasks })
	expected, err := loadCases("all")
	require.NoError(t, err)

	tasksJSONL = "\ufeff" + strings.ReplaceAll(originalTasks, "\n", "\r\n\r\n")
	actual, err := loadCases("all")
	require.NoError(t, err)
	assert.Equal(t, expected, actual)

	for _, invalidLine := range []string{"oops", `{"shape": "dog", "text": "Rex", "want": {}}`, `{"shape": "person", "text": "Ann"}`} {
		tasksJSONL = "\n" + invalidLine
		_, err = loadCases("all")
		assert.ErrorContains(t, err, "tasks.jsonl:2: ", invalidLine)
	}
}

// newOracleModel returns a model that responds with format applied to each task's expected value.
func newOracleModel(t *testing.T, format func(value string) string) *llmtest.Model {
	cases, err := loadCases("all")
	require.NoError(t, err)
	return llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		for _, c := range cases {
			if strings.Contains(req.String(), c.In.Text) {
				return llmtest.Text(format(string(c.Want.(json.RawMessage)))), nil
			}
		}
		return llmtest.Text("Hello."), nil
	})
}

func wrapInFence(value string) string { return "```json\n" + value + "\n```" }

func runComparison(t *testing.T, model *llmtest.Model, c config) (report eval.Report, output string) {
	t.Helper()
	c.jsonPath, c.maxTokens = filepath.Join(t.TempDir(), "report.json"), 160
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, model.Model, c))
	doc, err := os.ReadFile(c.jsonPath)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(doc, &report))
	return report, out.String()
}

func TestRun_ScoresExactMatchForAllVariantsWithOracleModel(t *testing.T) {
	model, htmlPath := newOracleModel(t, wrapInFence), filepath.Join(t.TempDir(), "report.html")
	report, output := runComparison(t, model, config{taskSet: "all", htmlPath: htmlPath})
	assert.Len(t, report.Trials, 72*5)
	report.Require(t, eval.Floor{ExactMatch: 1})
	assert.Contains(t, output, ": held-out\n24 cases")
	assert.FileExists(t, htmlPath)

	peerRequestCount := 0
	for _, req := range model.Requests()[1:] {
		assert.Zero(t, *req.Settings.Temperature)
		assert.Equal(t, 160, req.Settings.MaxTokens)
		if strings.Contains(req.String(), "interface _Root {") {
			assert.True(t, strings.HasSuffix(req.String(), "}\n```"), "Catena appends nothing to langchaingo's instructions")
			peerRequestCount++
		}
	}
	assert.Equal(t, 72, peerRequestCount)
}

func TestRun_ReportsPeerParserFailures(t *testing.T) {
	for kind, format := range map[string]func(string) string{
		"invalid": func(value string) string { return value }, // the parser requires a code fence
		"panic":   func(string) string { return "No." },
	} {
		report, _ := runComparison(t, newOracleModel(t, format), config{taskSet: heldOutSet})
		assert.Equal(t, map[string]int{kind: 24}, report.Variants[4].Failures)
		assert.Equal(t, 1, report.Trials[4].Calls)
	}
}

func TestRun_ResumeSkipsCompletedTrials(t *testing.T) {
	c := config{taskSet: heldOutSet, resumeDirectory: t.TempDir(), concurrency: 8}
	firstReport, _ := runComparison(t, newOracleModel(t, wrapInFence), c)
	model := newOracleModel(t, wrapInFence)
	resumedReport, _ := runComparison(t, model, c)
	assert.Equal(t, firstReport, resumedReport)
	assert.Len(t, model.Requests(), 1, "only the warm-up call")
}

func TestRun_StopsOnWarmUpError(t *testing.T) {
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return nil, llms.ErrAuth })
	assert.ErrorIs(t, run(t.Context(), io.Discard, model.Model, config{taskSet: "all", maxTokens: 160}), llms.ErrAuth)
	assert.Len(t, model.Requests(), 1)
}
