package eval

import (
	"math"
	"time"
)

// An Estimate is a sample statistic, Value, with the 95% confidence interval [Low, High] of the population value.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// computeZScore returns the critical value that gives intervalCount intervals a joint
// confidence of 95% (Bonferroni correction).
func computeZScore(intervalCount int) float64 {
	return math.Sqrt2 * math.Erfcinv(0.05/float64(intervalCount))
}

// estimateMean returns sum/count, the mean of count values in [0, 1], with its Wilson
// interval. The interval assumes values of 0 or 1, and is conservative for fractional values.
func estimateMean(sum float64, count int) Estimate {
	n, z := float64(count), computeZScore(1)
	p := sum / n
	center := (sum + z*z/2) / (n + z*z)
	halfWidth := z * math.Sqrt(n*p*(1-p)+z*z/4) / (n + z*z)
	return newClampedEstimate(p, center, halfWidth, 0)
}

// estimateMeanGap estimates the mean of paired score differences in [-1, 1], with a
// Bonferroni correction for comparisonCount comparisons.
//
// The interval contains each gap g for which |sum(d - g)| <= z * sqrt(sum((d - g)^2)),
// the normal approximation of a sign-flip test. Pseudo-observations of +1 and -1
// prevent a zero-width interval when a small sample has identical differences.
func estimateMeanGap(differences []float64, comparisonCount int) Estimate {
	sum, sumOfSquares := 0.0, 2.0
	for _, d := range differences {
		sum, sumOfSquares = sum+d, sumOfSquares+d*d
	}
	n, z := float64(len(differences)+2), computeZScore(comparisonCount)
	halfWidth := math.Inf(1)
	if n > z*z {
		halfWidth = z * math.Sqrt((sumOfSquares-sum*sum/n)/(n*(n-z*z)))
	}
	return newClampedEstimate(sum/float64(len(differences)), sum/n, halfWidth, -1)
}

// newClampedEstimate returns the interval center ± halfWidth, clamped to [lowerBound, 1] and widened to contain value.
func newClampedEstimate(value, center, halfWidth, lowerBound float64) Estimate {
	return Estimate{value, min(value, max(lowerBound, center-halfWidth)), max(value, min(1, center+halfWidth))}
}

// getPercentile returns the percent-th percentile, by nearest rank, of the non-empty sortedLatencies.
func getPercentile(sortedLatencies []time.Duration, percent int) time.Duration {
	return sortedLatencies[(len(sortedLatencies)*percent+99)/100-1]
}
