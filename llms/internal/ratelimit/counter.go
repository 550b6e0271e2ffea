package ratelimit

import "time"

const (
	bucketWidth = 100 * time.Millisecond
	bucketCount = int64(time.Minute / bucketWidth)
)

// A callCounter counts the calls sent in the last minute, in a ring buffer of 100 ms buckets.
type callCounter struct {
	startTime   time.Time
	latestIndex int64 // index of the newest bucket; bucket 0 begins at startTime
	callCounts  [bucketCount]int32
}

// advanceTo clears the buckets that have expired at timestamp, and returns timestamp's bucket index.
func (c *callCounter) advanceTo(timestamp time.Time) int64 {
	if c.startTime.IsZero() {
		c.startTime = timestamp
	}
	bucketIndex := int64(timestamp.Sub(c.startTime) / bucketWidth)
	for c.latestIndex = max(c.latestIndex, bucketIndex-bucketCount); c.latestIndex < bucketIndex; {
		c.latestIndex++
		c.callCounts[c.latestIndex%bucketCount] = 0
	}
	return bucketIndex
}

func (c *callCounter) add(timestamp time.Time, delta int32) {
	if bucketIndex := c.advanceTo(timestamp); bucketIndex > c.latestIndex-bucketCount {
		c.callCounts[bucketIndex%bucketCount] += delta
	}
}

// measureRate returns the calls per second in the shortest window that ends at now, lasts at least 1 s
// and contains at least minSampleSize calls. If no such window exists, it measures over all buckets.
func (c *callCounter) measureRate(now time.Time) float64 {
	bucketIndex, callCount := c.advanceTo(now), int32(0)
	window := now.Sub(c.startTime)%bucketWidth - bucketWidth
	for bucketOffset := int64(0); bucketOffset < bucketCount && bucketOffset <= bucketIndex && (window < time.Second || callCount < minSampleSize); bucketOffset++ {
		callCount, window = callCount+c.callCounts[(bucketIndex-bucketOffset)%bucketCount], window+bucketWidth
	}
	return float64(callCount) / max(window, time.Second).Seconds()
}
