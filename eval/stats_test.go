package eval

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEstimateMean_MatchesWilsonInterval(t *testing.T) {
	for _, c := range []struct {
		sum       float64
		n         int
		low, high float64
	}{{81, 263, 0.2553, 0.3662}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718}, {10, 10, 0.7225, 1}} {
		e := estimateMean(c.sum, c.n)
		assert.InDelta(t, c.low, e.Low, 1e-4)
		assert.InDelta(t, c.high, e.High, 1e-4)
	}
}

func newDifferences(winCount, lossCount, caseCount int) []float64 {
	return slices.Concat(slices.Repeat([]float64{1}, winCount), slices.Repeat([]float64{-1}, lossCount), make([]float64, caseCount-winCount-lossCount))
}

// coverage is an exact probability, summed over every outcome of caseCount cases.
func TestEstimateMeanGap_CoversTrueGap(t *testing.T) {
	computeFactorial := func(caseCount int) float64 { return math.Gamma(float64(caseCount + 1)) }
	for _, caseCount := range []int{1, 3, 5, 10, 24, 72} {
		for _, probabilities := range [][2]float64{{.5, .5}, {.2, .2}, {.02, .02}, {.3, .1}, {.1, 0}, {.8, .05}} {
			coverage := 0.0
			for winCount := 0; winCount <= caseCount; winCount++ {
				for lossCount := 0; winCount+lossCount <= caseCount; lossCount++ {
					if e, tieCount := estimateMeanGap(newDifferences(winCount, lossCount, caseCount), 1), caseCount-winCount-lossCount; e.Low <= probabilities[0]-probabilities[1] && probabilities[0]-probabilities[1] <= e.High {
						coverage += computeFactorial(caseCount) / computeFactorial(winCount) / computeFactorial(lossCount) / computeFactorial(tieCount) *
							math.Pow(probabilities[0], float64(winCount)) * math.Pow(probabilities[1], float64(lossCount)) * math.Pow(1-probabilities[0]-probabilities[1], float64(tieCount))
					}
				}
			}
			assert.Greater(t, coverage, 0.935, "%d cases, win and loss probabilities %v", caseCount, probabilities)
		}
	}
}

func TestEstimateMeanGap_RequiresSixWins(t *testing.T) { // an exact sign test also requires 6 wins for p < 0.05
	for _, caseCount := range []int{6, 30, 1000} {
		assert.Negative(t, estimateMeanGap(newDifferences(5, 0, caseCount), 1).Low)
		assert.Positive(t, estimateMeanGap(newDifferences(6, 0, caseCount), 1).Low)
		assert.Negative(t, estimateMeanGap(newDifferences(6, 0, caseCount), 10).Low, "five variants require more wins")
	}
}

func TestGetPercentile_UsesNearestRank(t *testing.T) {
	var sortedLatencies []time.Duration
	for i := range 20 {
		sortedLatencies = append(sortedLatencies, time.Duration(i+1))
	}
	assert.EqualValues(t, 10, getPercentile(sortedLatencies, 50))
	assert.EqualValues(t, 19, getPercentile(sortedLatencies, 95))
	assert.EqualValues(t, 1, getPercentile(sortedLatencies[:1], 95))
}

func TestFormatPercent_NeverRoundsToZeroOrHundred(t *testing.T) {
	assert.Equal(t, []string{"0%", "1%", "50%", "99%", "100%"}, []string{formatPercent(0), formatPercent(0.001), formatPercent(0.5), formatPercent(0.999), formatPercent(1)})
}
