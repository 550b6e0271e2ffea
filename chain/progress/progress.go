// Package progress displays the progress of a batch.
//
//	bar := progress.New(os.Stderr, len(docs))
//	defer bar.Close()
//	for r := range chain.Batch(chain.OnProgress(ctx, bar.Update), extract, slices.Values(docs)) {
//		…
//	}
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/catena/catena/chain"
)

// logInterval is the minimum time between status lines if the output is not a terminal.
const logInterval = time.Minute

// A Bar displays the item count, rate, failures, token usage and remaining time of
// one batch. It is safe for concurrent use.
type Bar struct {
	out      io.Writer
	renderer *mpb.Progress // nil if out is not a terminal
	bar      *mpb.Bar

	mu          sync.Mutex
	status      status
	lastLogTime time.Time
}

// New returns a Bar that writes to out. The caller must call [Bar.Close]. total is the
// item count, or 0 if unknown. If out is not a terminal, the Bar writes a plain status
// line at most once a minute, and a summary line on Close.
func New(out io.Writer, total int) *Bar {
	b := &Bar{out: out, status: newStatus(total), lastLogTime: time.Now()}
	if f, ok := out.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return b
	}
	style := mpb.BarStyle().Build()
	filler := mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
		// Reserve 3 columns for an echoed ^C, because the renderer cannot erase a wrapped line.
		if s.AvailableWidth -= len("^C "); total <= 0 || s.AvailableWidth <= 0 {
			return nil
		}
		return style.Fill(w, s)
	})
	b.renderer = mpb.New(mpb.WithOutput(out), mpb.WithWidth(30))
	b.bar, _ = b.renderer.Add(0, filler, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.status.formatLine()
	}))) // Add fails only after renderer.Wait
	b.bar.SetTotal(int64(total), false) // passing total to Add would complete the bar before Close
	return b
}

// Update records p. Pass Update as the callback of [chain.OnProgress].
func (b *Bar) Update(p chain.Progress) {
	if b.bar != nil {
		b.bar.SetCurrent(int64(p.Done))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.update(p); b.bar == nil && !b.status.isFinished && time.Since(b.lastLogTime) >= logInterval {
		b.lastLogTime = time.Now()
		fmt.Fprintln(b.out, b.status.formatLine())
	}
}

// Write prints lines, which must end with a newline, above the bar. The bar would
// overwrite lines that are written directly to the terminal.
func (b *Bar) Write(lines []byte) (int, error) {
	if b.renderer != nil {
		if n, err := b.renderer.Write(lines); err == nil { // renderer.Write fails after Close
			return n, nil
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.out.Write(lines)
}

// Close replaces the bar with a summary line. Close is idempotent.
func (b *Bar) Close() {
	if b.renderer != nil {
		b.bar.Abort(true)
		b.renderer.Wait()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.status.isFinished {
		b.status.isFinished = true
		fmt.Fprintln(b.out, b.status.formatLine())
	}
}
