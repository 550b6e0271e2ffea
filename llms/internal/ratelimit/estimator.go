package ratelimit

import (
	"cmp"
	"math"
	"time"
)

// A rateEstimator estimates a provider's rate limit, in calls per second. The rate is
// unlimited until a call is rejected. Rejections lower baseRate toward the measured rate
// of accepted calls. computeRate then raises the allowed rate with an increasing exponent,
// to remain close to the provider's limit initially and to detect a raised limit later.
type rateEstimator struct {
	acceptedCounter callCounter
	nextCallTime    time.Time // earliest time of the next call
	sentCount       int

	baseRate              float64 // the rate at the last adjustment; 0 for no limit
	adjustedAt            time.Time
	sentCountAtAdjustment int  // sentCount at adjustedAt
	isLowConfidence       bool // if true, the allowed rate doubles every 8 calls, at most 5 times per second

	// peakRate is the highest measured rate of accepted calls. A rejection at less than
	// peakRate/3 may have a cause other than the rate limit, so the estimator then sets
	// baseRate to 2*peakRate and ignores rejections until probeUntil.
	peakRate   float64
	probeUntil time.Time

	lastRejectedSequenceNumber int // sequence number of the last rejected call
	consecutiveRejectionCount  int
	firstRejectionTime         time.Time // time of the first of the consecutive rejections
}

// A sendRecord holds the send time and sequence number of a call.
type sendRecord struct {
	sentAt         time.Time
	sequenceNumber int
}

const (
	minSampleSize = 20 // minimum number of calls for measuring a rate
	minRate       = 1.0 / 60
	maxRate       = 1e5 // calls per second at which recordSend removes the limit
)

// computeRate returns the allowed calls per second at now. The increase over baseRate
// depends on both the time and the number of calls since adjustedAt, to limit the
// increase that an idle period or a burst of calls causes.
func (e *rateEstimator) computeRate(now time.Time) float64 {
	callCount, elapsedSeconds := float64(e.sentCount-e.sentCountAtAdjustment), now.Sub(e.adjustedAt).Seconds()
	exponent := min(callCount/8, elapsedSeconds*5)
	if !e.isLowConfidence {
		exponentRoot := min(max(callCount/60, elapsedSeconds/120), elapsedSeconds/3)
		exponent = exponentRoot * exponentRoot
	}
	return e.baseRate * math.Exp2(min(exponent, 64))
}

func (e *rateEstimator) recordSend(now time.Time) sendRecord {
	e.sentCount++
	e.acceptedCounter.add(now, 1)
	if e.baseRate > 0 {
		if rate := e.computeRate(now); rate < maxRate {
			e.nextCallTime = computeNextCallTime(e.nextCallTime, now, time.Duration(float64(time.Second)/rate))
		} else {
			e.baseRate, e.peakRate = 0, 0
		}
	}
	return sendRecord{now, e.sentCount}
}

// recordRejection adjusts the rate after the call in record was rejected at now. retryAfter may delay the next call.
func (e *rateEstimator) recordRejection(record sendRecord, now time.Time, retryAfter time.Duration) {
	e.acceptedCounter.add(record.sentAt, -1)
	acceptedRate := e.acceptedCounter.measureRate(now)
	switch {
	case e.baseRate == 0:
		e.setBaseRate(max(acceptedRate, minSampleSize), now, acceptedRate < 6*minSampleSize)
		return
	case record.sequenceNumber <= e.sentCountAtAdjustment || now.Before(e.probeUntil): // the call was sent before adjustedAt, or rejections are ignored until probeUntil
		return
	}
	if e.consecutiveRejectionCount++; record.sequenceNumber != e.lastRejectedSequenceNumber+1 {
		e.consecutiveRejectionCount, e.firstRejectionTime = 1, now
	}
	isSporadic := record.sequenceNumber-e.lastRejectedSequenceNumber > 10 && e.computeRate(now) < 4*acceptedRate // above the provider's limit, rejections are expected at most 10 calls apart
	e.lastRejectedSequenceNumber = record.sequenceNumber

	// acceptedRate is a trailing average, so the new rate is at least decreaseFactor*previousRate.
	// decreaseFactor is 0.92, or 0.7 after more than 2 consecutive rejections.
	previousRate, decreaseFactor := e.computeRate(now), 0.92
	if e.consecutiveRejectionCount > 2 {
		decreaseFactor = 0.7
	}
	e.setBaseRate(max(min(previousRate, acceptedRate), decreaseFactor*previousRate, minRate), now, e.isLowConfidence && isSporadic)
	if acceptedRate < e.peakRate/3 && e.consecutiveRejectionCount == 1 {
		e.setBaseRate(2*e.peakRate, now, false)
		e.peakRate, e.probeUntil = 0, now.Add(time.Duration(max(1, 2*minSampleSize/e.baseRate)*float64(time.Second)))
	}
	if e.peakRate = max(e.peakRate, acceptedRate); e.consecutiveRejectionCount > 6 {
		e.peakRate = 0
	}

	// Set nextCallTime to delay all callers. A retryAfter in integer seconds may have been rounded up, so
	// it is used only after more than 4 consecutive rejections that span more than 1 s.
	if rejectionDuration := now.Sub(e.firstRejectionTime); retryAfter%time.Second != 0 || (e.consecutiveRejectionCount > 4 && rejectionDuration > time.Second) {
		e.nextCallTime = now.Add(cmp.Or(retryAfter, min(rejectionDuration/2, 4*time.Second)))
	}
}

func (e *rateEstimator) setBaseRate(baseRate float64, now time.Time, isLowConfidence bool) {
	e.baseRate, e.adjustedAt, e.sentCountAtAdjustment, e.isLowConfidence = baseRate, now, e.sentCount, isLowConfidence
}
