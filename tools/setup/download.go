package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/llamacpp"
)

const (
	maxAttempts = 3
	idleTimeout = 5 * time.Minute
)

// A pinnedFile is a file name and the expected SHA-256 of its content.
type pinnedFile struct{ name, sha256 string }

// downloadFile downloads baseURL/file.name into dir, and retries transient errors.
func (i *installer) downloadFile(ctx context.Context, baseURL string, file pinnedFile, dir string) error {
	url := baseURL + "/" + file.name
	for attempt := 1; ; attempt++ {
		retryable, err := i.attemptDownload(ctx, url, file, dir)
		if err == nil {
			return nil
		}
		if !retryable || attempt == maxAttempts || ctx.Err() != nil {
			return fmt.Errorf("downloading %s: %w", url, err)
		}
		i.printStatus("%s: %v; retrying.", file.name, err)
		time.Sleep(time.Duration(attempt) * 500 * time.Millisecond)
	}
}

// attemptDownload downloads url to dir/file.name and verifies file.sha256. retryable reports whether err is transient.
func (i *installer) attemptDownload(ctx context.Context, url string, file pinnedFile, dir string) (retryable bool, err error) {
	ctx, idleTimer := httpclient.StartIdleTimer(ctx, idleTimeout)
	defer idleTimer.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return true, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests, fmt.Errorf("HTTP %s", resp.Status)
	}
	out, err := os.Create(filepath.Join(dir, file.name))
	if err != nil {
		return false, err
	}
	hash := sha256.New()
	progress := &progressWriter{idleTimer: idleTimer, terminal: llamacpp.AsTerminal(i.out), name: file.name, totalBytes: resp.ContentLength}
	_, err = io.Copy(io.MultiWriter(out, hash, progress), resp.Body)
	progress.finishLine()
	if err := errors.Join(err, out.Close()); err != nil {
		return true, err
	}
	if actual := hex.EncodeToString(hash.Sum(nil)); actual != file.sha256 {
		return false, fmt.Errorf("SHA-256 is %s, expected %s", actual, file.sha256)
	}
	return false, nil
}

// A progressWriter counts downloaded bytes and resets idleTimer. If terminal is
// not nil, Write prints the progress in megabytes.
type progressWriter struct {
	idleTimer                *httpclient.IdleTimer
	terminal                 *os.File
	name                     string
	bytesWritten, totalBytes int64
	reportedMB               int64
}

func (w *progressWriter) Write(p []byte) (int, error) {
	w.idleTimer.Reset()
	w.bytesWritten += int64(len(p))
	if mb := w.bytesWritten / 1e6; w.terminal != nil && mb > w.reportedMB {
		w.reportedMB = mb
		fmt.Fprintf(w.terminal, "\r%s: %d of %d MB", w.name, mb, max(mb, w.totalBytes/1e6))
	}
	return len(p), nil
}

func (w *progressWriter) finishLine() {
	if w.reportedMB > 0 {
		fmt.Fprintln(w.terminal)
	}
}
