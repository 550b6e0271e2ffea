package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/catena/catena/chain"
)

// The rate is measured over previousWindow and currentWindow. The mean rate since the
// start would be too high in a resumed run, which loads the first items from the store.
const (
	minWindowDuration  = 15 * time.Second
	minWindowItemCount = 5 // a window stays open until this item count, so that slow items still yield a rate
)

// A sample is the number of completed items at a point in time.
type sample struct {
	takenAt   time.Time
	doneCount int
}

type status struct {
	chain.Progress
	totalCount                           int
	start, previousWindow, currentWindow sample
	isFinished                           bool
}

func newStatus(totalCount int) status {
	now := sample{takenAt: time.Now()}
	return status{totalCount: totalCount, start: now, previousWindow: now, currentWindow: now}
}

func (s *status) update(p chain.Progress) {
	s.Progress = p
	if time.Since(s.currentWindow.takenAt) >= minWindowDuration && p.Done-s.currentWindow.doneCount >= minWindowItemCount {
		s.previousWindow, s.currentWindow = s.currentWindow, sample{time.Now(), p.Done}
	}
}

func (s *status) formatLine() string {
	countText, baseline := fmt.Sprint(s.Done), s.previousWindow
	if s.totalCount > 0 {
		countText += fmt.Sprint("/", s.totalCount)
	}
	if s.isFinished {
		baseline = s.start
	}
	parts := []string{countText + " done", fmt.Sprint(s.Failed, " failed"), formatCount(s.Usage.Total()) + " tokens"}

	doneCount, elapsed := float64(s.Done-baseline.doneCount), time.Since(baseline.takenAt)
	if doneCount > 0 && elapsed > 0 {
		parts = append(parts, formatRate(doneCount, elapsed))
	}
	if remainingCount := float64(s.totalCount - s.Done); s.isFinished {
		parts = append(parts, fmt.Sprint("in ", elapsed.Round(time.Second)))
	} else if doneCount > 0 && remainingCount > 0 {
		const maxEstimate = 100_000 * time.Hour // prevents time.Duration overflow
		parts = append(parts, fmt.Sprint(time.Duration(min(remainingCount/doneCount*float64(elapsed), float64(maxEstimate))).Round(time.Second), " left"))
	}
	return strings.Join(parts, ", ")
}

func formatRate(doneCount float64, elapsed time.Duration) string {
	if doneCount < elapsed.Seconds() {
		return fmt.Sprintf("%.1f/min", doneCount/elapsed.Minutes())
	}
	return fmt.Sprintf("%.1f/s", doneCount/elapsed.Seconds())
}

func formatCount(n int) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%dk", n/1e3)
	}
	return fmt.Sprint(n)
}
