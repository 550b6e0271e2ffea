package httpclient

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrIdleTimeout is the cause with which an [IdleTimer] cancels its context.
var ErrIdleTimeout = errors.New("idle timeout")

// An IdleTimer cancels a context when timeout elapses without a call to Reset. Reset, Pause and
// Resume do nothing on a nil IdleTimer.
type IdleTimer struct {
	timeout      time.Duration
	start        time.Time
	lastActivity atomic.Int64 // nanoseconds since start; avoids a timer.Reset call for each chunk
	paused       atomic.Bool
	cancel       context.CancelCauseFunc

	mu    sync.Mutex
	timer *time.Timer // nil after Stop
}

type idleTimerKey struct{}

// StartIdleTimer returns a context that is cancelled with [ErrIdleTimeout] when
// timeout elapses without a call to Reset. The caller must call Stop.
func StartIdleTimer(ctx context.Context, timeout time.Duration) (context.Context, *IdleTimer) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &IdleTimer{timeout: timeout, start: time.Now(), cancel: cancel}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(timeout, t.checkTimeout)
	return context.WithValue(ctx, idleTimerKey{}, t), t
}

func (t *IdleTimer) checkTimeout() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paused.Load() {
		t.Reset()
	}
	if remainingTime := t.timeout - time.Since(t.start) + time.Duration(t.lastActivity.Load()); remainingTime <= 0 {
		t.cancel(ErrIdleTimeout)
	} else if t.timer != nil {
		t.timer.Reset(remainingTime)
	}
}

func idleTimerFromContext(ctx context.Context) *IdleTimer {
	t, _ := ctx.Value(idleTimerKey{}).(*IdleTimer)
	return t
}

// Reset records activity, which restarts the timeout.
func (t *IdleTimer) Reset() {
	if t != nil {
		t.lastActivity.Store(int64(time.Since(t.start)))
	}
}

// RunWithTimerPaused runs f with the IdleTimer of ctx paused, so that the time
// spent in f does not count as provider inactivity.
func RunWithTimerPaused(ctx context.Context, f func() error) error {
	t := idleTimerFromContext(ctx)
	t.Pause()
	defer t.Resume()
	return f()
}

// Pause suspends the timeout until Resume is called.
func (t *IdleTimer) Pause() {
	if t != nil {
		t.paused.Store(true)
	}
}

// Resume restarts the full timeout after Pause.
func (t *IdleTimer) Resume() {
	if t != nil {
		t.Reset()
		t.paused.Store(false)
	}
}

// Stop releases the timer and cancels its context.
func (t *IdleTimer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	t.cancel(nil)
}
