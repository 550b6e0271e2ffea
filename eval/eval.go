// Package eval compares models, parsing methods or prompts on labelled data.
//
//	report, err := eval.Run(ctx, cases, eval.Methods(question, schema, model), nil)
//	fmt.Println(report)
//
// Every variant runs on every case, so comparisons are paired, and a variant wins
// only if its score gap is statistically significant. A [Report] can be printed as
// a table, written as JSON or HTML, or checked against thresholds in a test.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/progress"
)

// A Case is an input and its expected output.
type Case[I, O any] struct {
	Name string   `json:"name,omitzero"` // unique; defaults to "case 1", "case 2", ...
	Tags []string `json:"tags,omitzero"` // the names of the subsets that contain the case; see [Report.Tagged]
	In   I        `json:"in"`
	Want O        `json:"want"`
}

// Options configures [Run]. A nil *Options selects the defaults.
type Options[I, O any] struct {
	// Title is the heading of the report.
	Title string

	// Score rates a valid output from 0 to 1, where 1 is an exact match. The default is
	// the fraction of fields of actual that equal those of c.Want. The latency and model
	// calls of Score are not measured. If Score returns an error, the run ends.
	Score func(ctx context.Context, c Case[I, O], actual O) (float64, error)

	// Concurrency is the maximum number of concurrent trials, 4 by default. Latency
	// includes the model server's queueing time, so use 1 to benchmark a local model.
	Concurrency int

	// Progress, if not nil, is the writer on which Run renders a progress bar.
	Progress io.Writer
}

const defaultConcurrency = 4

// Run invokes each of variants on each of cases, and scores the outputs. Run bypasses the
// response cache, because a cache hit does not call the model.
//
// Under [chain.Resume], a finished trial retains its responses, call count, token
// count and latency, and a failed trial is not retried. A trial is rerun from the
// start if its model calls differ from the recorded calls, or if a recorded call has
// no response. Under [chain.Replay], the report is built from the stored trials.
//
// An error that stops a [chain.Batch] also stops the run. Run then returns the error with
// a report of the cases that every variant finished, or with a nil report if no case is
// finished. Run also returns an error if no trial produced a response or a value.
func Run[I, O any](ctx context.Context, cases []Case[I, O], variants []Variant[I, O], opts *Options[I, O]) (*Report, error) {
	r := &runner[I, O]{variants: variants}
	if opts != nil {
		r.Options = *opts
	}
	r.Concurrency = cmp.Or(r.Concurrency, defaultConcurrency)
	if err := r.initCases(cases); err != nil {
		return nil, fmt.Errorf("eval: %w", err)
	}
	trials, err := r.runTrials(ctx)
	if err != nil {
		err = fmt.Errorf("eval: %w", err)
	}
	if len(trials) == 0 {
		return nil, err
	}
	return newReport(r.Title, r.Concurrency, trials), err
}

type runner[I, O any] struct {
	Options[I, O]
	cases    []Case[I, O]
	variants []Variant[I, O]
	trials   []Trial // ordered by case, then by variant; Trial.Outcome is empty until the trial is scored
}

// initCases copies cases to r.cases and assigns default names. initCases validates cases,
// r.variants and r.Concurrency before any billed model call.
func (r *runner[I, O]) initCases(cases []Case[I, O]) error {
	switch {
	case len(cases) == 0:
		return errors.New("there are no cases")
	case r.Concurrency < 0:
		return fmt.Errorf("Options.Concurrency is %d, expected at least 1", r.Concurrency)
	}
	r.cases = slices.Clone(cases)
	seenNames := map[string]bool{}
	for i := range r.cases {
		c := &r.cases[i]
		if c.Name = cmp.Or(c.Name, fmt.Sprint("case ", i+1)); seenNames[c.Name] {
			return fmt.Errorf("two cases are named %q", c.Name)
		}
		seenNames[c.Name] = true
		if _, err := toJSONTree(c.Want); err != nil && r.Score == nil {
			return fmt.Errorf("%q: Want has no JSON fields to compare, so set Options.Score: %w", c.Name, err)
		}
	}
	return checkVariants(r.variants)
}

// yieldTrialIndexes passes each index of r.trials to yield. The variant order is rotated
// for each case, so that no variant always runs with a cold prompt cache.
func (r *runner[I, O]) yieldTrialIndexes(yield func(int) bool) {
	for c := range r.cases {
		for v := range r.variants {
			if !yield(c*len(r.variants) + (c+v)%len(r.variants)) {
				return
			}
		}
	}
}

// runTrials returns the trials of the cases that every variant finished.
func (r *runner[I, O]) runTrials(ctx context.Context) ([]Trial, error) {
	r.trials = make([]Trial, len(r.cases)*len(r.variants))
	if r.Progress != nil {
		bar := progress.New(r.Progress, len(r.trials))
		defer bar.Close()
		ctx = chain.OnProgress(ctx, bar.Update)
	}
	step := chain.Func("trial", func(itemCtx context.Context, i int) (struct{}, error) { return struct{}{}, r.runTrial(itemCtx, ctx, i) })

	var firstErr error
	for res := range chain.Batch(ctx, step, r.yieldTrialIndexes, chain.Concurrency(r.Concurrency)) {
		if errors.Is(res.Err, chain.ErrStopped) || r.trials[res.In].Outcome == "" {
			return r.trials[:res.Index-res.Index%len(r.variants)], res.Err
		}
		firstErr = cmp.Or(firstErr, res.Err)
	}
	if !slices.ContainsFunc(r.trials, func(t Trial) bool { return t.Outcome != Failed || len(t.Responses) > 0 }) {
		return nil, fmt.Errorf("no trial received a response; first error: %w", firstErr)
	}
	return r.trials, nil
}

// runTrial sets r.trials[index], and journals the trial under runCtx. runTrial returns the variant's
// error, so that chain.Batch counts the failure and stops on a fatal error such as llms.ErrAuth.
func (r *runner[I, O]) runTrial(ctx, runCtx context.Context, index int) error {
	c, v := r.cases[index/len(r.variants)], r.variants[index%len(r.variants)]
	result, err := loadOrMeasure(ctx, runCtx, v, c)
	if err != nil {
		return fmt.Errorf("%q on %q: %w", v.Name, c.Name, err)
	}
	t := result.Trial
	t.Variant, t.Case, t.Tags = v.Name, c.Name, c.Tags
	t.In, t.Expected = formatValue(c.In), formatValue(c.Want)
	if result.err == nil {
		t.Actual = formatValue(result.actual)
		if err := r.scoreTrial(ctx, c, result.actual, &t); err != nil {
			return fmt.Errorf("scoring %q on %q: %w", v.Name, c.Name, err)
		}
	}
	r.trials[index] = t
	return result.err
}

func (r *runner[I, O]) scoreTrial(ctx context.Context, c Case[I, O], actual O, t *Trial) (err error) {
	if r.Score == nil {
		t.Score, t.Mismatches, err = compareFields(c.Want, actual)
		return err
	}
	if t.Score, err = r.Score(ctx, c, actual); err == nil && !isFraction(t.Score) {
		err = fmt.Errorf("Options.Score returned %v, expected a value from 0 to 1", t.Score)
	}
	return err
}

// isFraction reports whether x is in [0, 1]. It is false for NaN.
func isFraction(x float64) bool { return x >= 0 && x <= 1 }
