package eval_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms/llmtest"
)

func newLessThanPredicate(n int) func(int) bool { return func(i int) bool { return i < n } }

func TestReport_WinnerRequiresSignificantPairedGap(t *testing.T) {
	consistentReport := runEval(t.Context(), t, newNumberedCases(100), []eval.Variant[int, bool]{newPredicateVariant("a", newLessThanPredicate(50)), newPredicateVariant("b", newLessThanPredicate(60))})
	assert.Equal(t, "b", consistentReport.Winner)
	assert.Greater(t, consistentReport.Variants[0].Score.High, consistentReport.Variants[1].Score.Low, "the unpaired intervals overlap")
	assert.InDelta(t, 0.1, consistentReport.Variants[0].ScoreGap.Value, 1e-9)
	assert.Contains(t, consistentReport.String(), "Winner: b.")

	mixedReport := runEval(t.Context(), t, newNumberedCases(100), []eval.Variant[int, bool]{
		newPredicateVariant("a", func(i int) bool { return i >= 50 }), newPredicateVariant("b", newLessThanPredicate(60)), newPredicateVariant("c", newLessThanPredicate(0)),
	})
	assert.Empty(t, mixedReport.Winner)
	assert.Contains(t, mixedReport.String(), "No clear winner: b cannot be told apart from a. It beats c.")
}

func TestReport_FalsePositiveRateIsAtMostFivePercent(t *testing.T) {
	const runCount = 200
	rng, winCount := rand.New(rand.NewPCG(1, 2)), 0
	for range runCount {
		var variants []eval.Variant[int, bool]
		for v := range 2 {
			randomBits := rng.Uint64()
			variants = append(variants, newPredicateVariant(fmt.Sprint(v), func(i int) bool { return randomBits>>i&1 == 1 }))
		}
		if runEval(t.Context(), t, newNumberedCases(20), variants).Winner != "" {
			winCount++
		}
	}
	assert.LessOrEqual(t, winCount, runCount/20)
}

func TestReport_TaggedFiltersCases(t *testing.T) {
	report := runEval(t.Context(), t, newNumberedCases(20), []eval.Variant[int, bool]{
		newPredicateVariant("evens", func(i int) bool { return i%2 == 0 }), newPredicateVariant("odds", func(i int) bool { return i%2 == 1 }),
	})
	assert.Empty(t, report.Winner)
	assert.Equal(t, "odds", report.Tagged("odd").Winner)
	assert.Equal(t, 10, report.Tagged("odd").Cases)
	assert.Nil(t, report.Tagged("prime"))
	assert.Regexp(t, `<bdi>even</bdi><td>10<td[^>]*>100%<td[^>]*>0%`, renderHTML(t, report))
}

func renderHTML(t *testing.T, report *eval.Report) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, report.WriteHTML(&page))
	return page.String()
}

func TestReport_RoundTripsThroughJSON(t *testing.T) {
	report := runEval(t.Context(), t, scriptedCases, eval.Methods(textPrompt, personSchema, newScriptedModel(0, nil)))
	var doc bytes.Buffer
	require.NoError(t, report.WriteJSON(&doc))
	var decodedReport *eval.Report
	require.NoError(t, json.Unmarshal(doc.Bytes(), &decodedReport))
	assert.Equal(t, report, decodedReport)
}

func TestWriteHTML_IncludesFailedTrials(t *testing.T) {
	report := runEval(t.Context(), t, scriptedCases, newVariants(newScriptedModel(0, nil)))
	page := html.UnescapeString(renderHTML(t, report))
	for _, expected := range []string{
		"No.", "Still no.", "Never.", "holds no answer", `{"name":"Ada","age":36}`, "/age: expected 36, actual 63",
		responsesByInput["fenced"][0], report.Trials[1].Repairs[0].String(), `class="unrepaired" style="width:40.00%"`,
	} {
		assert.Contains(t, page, expected)
	}
	assert.NotContains(t, page, "ZgotmplZ", "html/template's placeholder for an unsafe value")
	assert.NotRegexp(t, `<script|<link|src=|href=|url\(|@import`, page)
}

func TestReport_EscapesUntrustedText(t *testing.T) {
	const text = "</pre></title><img src=x>{{.}}\x1b[2J\u202e\tcell\nrow"
	personJSON, err := json.Marshal(Person{Name: text})
	require.NoError(t, err)
	report, err := eval.Run(t.Context(), []personCase{{Name: text, Tags: []string{text}, In: text, Want: Person{Name: text + "!"}}}, []personVariant{
		{text, newVariants(llmtest.Reply(text))[0].Chain},
		{text + "2", newVariants(llmtest.Reply(string(personJSON)))[0].Chain},
	}, &personOptions{Title: text})
	require.NoError(t, err)

	page := renderHTML(t, report)
	assert.NotContains(t, page, "<img")
	assert.Contains(t, page, `<pre class="response"><code>`+html.EscapeString(text))

	var fakeTest fakeT
	report.Require(&fakeTest, eval.Floor{Score: 1})
	for _, output := range []string{report.String(), fakeTest.message} {
		assert.Contains(t, output, `\x1b[2J`)
		assert.NotRegexp(t, "\x1b|\u202e|\t|\nrow", output)
	}
}

type fakeT struct{ message string }

func (*fakeT) Helper()             {}
func (f *fakeT) Fatal(args ...any) { f.message = fmt.Sprint(args...) }

func TestRequire_FailsBelowFloor(t *testing.T) {
	report := runEval(t.Context(), t, scriptedCases, append(newVariants(newScriptedModel(0, nil)), personVariant{"exact", newVariants(llmtest.Reply(adaJSON))[0].Chain}))
	report.Require(t, eval.Floor{ValidUnrepaired: 0.4, AfterRepair: 0.6, Valid: 0.8, ExactMatch: 0.6, Score: 0.7})
	report.Require(t, eval.Floor{Variant: "exact", ExactMatch: 1})

	for expected, floor := range map[string]eval.Floor{
		"v: ValidUnrepaired is 0.4, below the floor of 0.41": {ValidUnrepaired: 0.41},
		"v: AfterRepair is 0.6":                              {AfterRepair: 0.7},
		"v: Valid is 0.8":                                    {Valid: 0.9},
		"v: ExactMatch is 0.6":                               {ExactMatch: 0.7},
		"mismatch: /age: expected 36, actual 63":             {Score: 0.8},
		"sets no threshold":                                  {Variant: "v"},
		`no variant "w"`:                                     {Variant: "w", Valid: 0.1},
		"Floor.Valid is 95, expected a value from 0 to 1":    {Valid: 95},
	} {
		var fakeTest fakeT
		report.Require(&fakeTest, floor)
		assert.Contains(t, fakeTest.message, expected)
	}
	var fakeTest fakeT
	report.Tagged("unknown").Require(&fakeTest, eval.Floor{Valid: 0.1})
	assert.Contains(t, fakeTest.message, "no report")
}
