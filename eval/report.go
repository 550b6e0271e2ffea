package eval

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"time"
)

// A Report is the result of a [Run], and round-trips through JSON. A Report contains
// the inputs and the model responses, including any sensitive data in either.
type Report struct {
	Title       string `json:"title,omitzero"`
	Cases       int    `json:"cases"`
	Concurrency int    `json:"concurrency"`

	// BestVariant names the first variant with the highest score. Winner equals BestVariant if
	// the ScoreGap of every other variant is statistically significant, and is otherwise empty.
	BestVariant string `json:"leader"`
	Winner      string `json:"winner,omitzero"`

	Variants []Summary `json:"variants"` // one Summary per variant, in the order passed to Run
	Trials   []Trial   `json:"trials"`   // ordered by case, then by variant
}

// A Summary holds the metrics of one variant. Each [Estimate] is computed over all
// cases, on a scale from 0 to 1.
type Summary struct {
	Name string `json:"name"`

	ValidUnrepaired Estimate `json:"as_sent"`      // the fraction of trials valid without a repair or a retry
	AfterRepair     Estimate `json:"after_repair"` // the fraction of trials valid without a retry
	Valid           Estimate `json:"valid"`        // the fraction of trials valid after any repairs and retries
	ExactMatch      Estimate `json:"right"`        // the fraction of trials with a score of 1
	Score           Estimate `json:"score"`        // the mean score; a failed trial scores 0

	// ScoreGap is the score of [Report.BestVariant] minus Score, paired by case. The gap
	// is significant if ScoreGap.Low > 0. The interval has a Bonferroni correction for all
	// pairs of variants, because BestVariant is selected from the same data.
	ScoreGap Estimate `json:"behind"`

	// CallsPerValidOutput and TokensPerValidOutput are the call and token counts of all trials, including
	// failed trials, per valid output. Each is 0 if no output was valid or no usage was reported.
	CallsPerValidOutput  float64 `json:"calls_per_valid"`
	TokensPerValidOutput float64 `json:"tokens_per_valid"`

	// P50 and P95 are percentiles of trial latency, including failed trials.
	P50 time.Duration `json:"p50_ns"`
	P95 time.Duration `json:"p95_ns"`

	Failures map[string]int `json:"failures,omitzero"` // the count of failed trials by [Trial.ErrorKind]
}

func newReport(title string, concurrency int, trials []Trial) *Report {
	r := &Report{Title: title, Concurrency: concurrency, Trials: trials}
	names, trialsByVariant := r.groupTrialsByVariant()
	for _, name := range names {
		r.Variants = append(r.Variants, summarizeTrials(trialsByVariant[name]))
	}
	r.BestVariant = slices.MaxFunc(r.Variants, func(a, b Summary) int { return cmp.Compare(a.Score.Value, b.Score.Value) }).Name
	r.Cases = len(trialsByVariant[names[0]])

	differences := make([]float64, r.Cases)
	for i, name := range names {
		if name != r.BestVariant {
			for c, t := range trialsByVariant[name] {
				differences[c] = trialsByVariant[r.BestVariant][c].Score - t.Score
			}
			r.Variants[i].ScoreGap = estimateMeanGap(differences, len(names)*(len(names)-1)/2)
		}
	}
	if tiedNames, _ := r.partitionByGap(); len(names) > 1 && len(tiedNames) == 0 {
		r.Winner = r.BestVariant
	}
	return r
}

// groupTrialsByVariant returns the variant names in order of first appearance, and r.Trials grouped by name.
func (r *Report) groupTrialsByVariant() (names []string, trialsByVariant map[string][]*Trial) {
	trialsByVariant = map[string][]*Trial{}
	for i, t := range r.Trials {
		if trialsByVariant[t.Variant] == nil {
			names = append(names, t.Variant)
		}
		trialsByVariant[t.Variant] = append(trialsByVariant[t.Variant], &r.Trials[i])
	}
	return names, trialsByVariant
}

// partitionByGap partitions the variant names, except r.BestVariant, by whether ScoreGap is significant.
func (r *Report) partitionByGap() (tiedNames, lowerScoringNames []string) {
	for _, s := range r.Variants {
		if s.ScoreGap.Low > 0 {
			lowerScoringNames = append(lowerScoringNames, s.Name)
		} else if s.Name != r.BestVariant {
			tiedNames = append(tiedNames, s.Name)
		}
	}
	return tiedNames, lowerScoringNames
}

func summarizeTrials(trials []*Trial) Summary {
	s, n := Summary{Name: trials[0].Variant}, len(trials)
	countByOutcome := map[Outcome]float64{}
	var exactMatchCount, scoreSum, callCount, tokenCount float64
	var latencies []time.Duration
	for _, t := range trials {
		countByOutcome[t.Outcome]++
		scoreSum, callCount, tokenCount = scoreSum+t.Score, callCount+float64(t.Calls), tokenCount+float64(t.Tokens)
		latencies = append(latencies, t.Latency)
		if t.Score == 1 {
			exactMatchCount++
		}
		if t.Outcome == Failed {
			if s.Failures == nil {
				s.Failures = map[string]int{}
			}
			s.Failures[t.ErrorKind]++
		}
	}
	validCount := float64(n) - countByOutcome[Failed]
	s.ValidUnrepaired, s.AfterRepair = estimateMean(countByOutcome[ValidUnrepaired], n), estimateMean(countByOutcome[ValidUnrepaired]+countByOutcome[Repaired], n)
	s.Valid, s.ExactMatch, s.Score = estimateMean(validCount, n), estimateMean(exactMatchCount, n), estimateMean(scoreSum, n)
	if validCount > 0 {
		s.CallsPerValidOutput, s.TokensPerValidOutput = callCount/validCount, tokenCount/validCount
	}
	slices.Sort(latencies)
	s.P50, s.P95 = getPercentile(latencies, 50), getPercentile(latencies, 95)
	return s
}

// Tagged returns the report of the cases that have tag, or nil if no case has tag.
func (r *Report) Tagged(tag string) *Report {
	trials := slices.DeleteFunc(slices.Clone(r.Trials), func(t Trial) bool { return !slices.Contains(t.Tags, tag) })
	if len(trials) == 0 {
		return nil
	}
	if r.Title != "" {
		tag = r.Title + ": " + tag
	}
	return newReport(tag, r.Concurrency, trials)
}

// WriteJSON writes the complete report to w, in a form that [json.Unmarshal] can decode.
func (r *Report) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}
