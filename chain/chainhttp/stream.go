package chainhttp

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/backoff"
)

// Stream writes updates to w as the events that a [Handler] sends, for use in a custom handler:
//
//	chainhttp.Stream(w, r, chain.Stream(r.Context(), recipes, order))
//
// Stream returns when the run has ended, or has been canceled because the client disconnected
// or stopped reading. An error from updates is passed to the [OnError] function.
//
// A browser's EventSource reconnects when a stream ends, which would repeat the run. If r
// has a Last-Event-ID header, Stream therefore responds with status 204 and starts no run.
func Stream[O any](w http.ResponseWriter, r *http.Request, updates iter.Seq2[chain.Update[O], error], opts ...Option) {
	if r.Header.Get("Last-Event-ID") != "" {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	writeEventStream(w, r, updates, newConfig(opts))
}

func writeEventStream[O any](w http.ResponseWriter, r *http.Request, updates iter.Seq2[chain.Update[O], error], cfg *config) {
	events := newEventWriter(w)
	defer events.close()
	var step string
	var clientValue partialValue[O]
	for u, err := range updates {
		var value []byte
		if err == nil && u.Done {
			value, err = marshalJSON(map[string]O{"value": u.Value})
		}
		if err != nil {
			events.add("error", cfg.reportError(r, err).marshalBody())
			return
		}
		if u.Done {
			events.add("done", value)
			return
		}
		if u.Restart {
			clientValue.reset(events)
		}
		if u.Step != step {
			step = u.Step
			events.addString("step", step)
		}
		if !cfg.stepsOnly {
			clientValue.update(events, u)
		}
		if events.flush() != nil {
			return
		}
	}
}

const (
	eventStreamType   = "text/event-stream"
	heartbeatInterval = 15 * time.Second // below the typical proxy idle timeout of 60 s
	writeTimeout      = 30 * time.Second // the maximum time that one write to a stalled client can block a run
)

// An eventWriter writes server-sent events, and SSE comment lines as heartbeats.
type eventWriter struct {
	pendingEvents  bytes.Buffer
	stopHeartbeats context.CancelFunc
	heartbeatGroup sync.WaitGroup

	mu  sync.Mutex // serializes writes once the heartbeat goroutine has started
	w   http.ResponseWriter
	err error
}

// newEventWriter writes the response headers to w and starts the heartbeat. The caller must call close.
func newEventWriter(w http.ResponseWriter) *eventWriter {
	setContentHeaders(w, eventStreamType)
	w.Header().Set("X-Accel-Buffering", "no") // disables response buffering in nginx
	ctx, cancel := context.WithCancel(context.Background())
	e := &eventWriter{w: w, stopHeartbeats: cancel}
	_ = e.write([]byte("id: 1\n\n")) // a reconnecting client sends this ID as Last-Event-ID; flush returns any error
	e.heartbeatGroup.Go(func() {
		for backoff.Sleep(ctx, heartbeatInterval) == nil {
			if e.mu.TryLock() { // if e.mu is locked, a write is in progress and no heartbeat is needed
				_ = e.write([]byte(":\n\n"))
				e.mu.Unlock()
			}
		}
	})
	return e
}

// add queues an event of type name. data must be compact JSON, which has no line
// break, so that data cannot terminate the event or inject another event.
func (e *eventWriter) add(name string, data []byte) {
	e.pendingEvents.WriteString("event: " + name + "\ndata: ")
	e.pendingEvents.Write(data)
	e.pendingEvents.WriteString("\n\n")
}

// addString queues an event whose data is an object with value under the key name.
func (e *eventWriter) addString(name, value string) {
	data, _ := marshalJSON(map[string]string{name: value}) // cannot fail for strings
	e.add(name, data)
}

func (e *eventWriter) flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.pendingEvents.Reset()
	return e.write(e.pendingEvents.Bytes())
}

func (e *eventWriter) write(p []byte) error {
	if e.err != nil || len(p) == 0 {
		return e.err
	}
	// A wrapped ResponseWriter may not support deadlines or flushing, which delays events but is not an error.
	controller := http.NewResponseController(e.w)
	_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, e.err = e.w.Write(p); e.err == nil {
		if err := controller.Flush(); !errors.Is(err, http.ErrNotSupported) {
			e.err = err
		}
	}
	if e.err == nil {
		_ = controller.SetWriteDeadline(time.Time{})
	}
	return e.err
}

func (e *eventWriter) close() {
	e.stopHeartbeats()
	e.heartbeatGroup.Wait()
	_ = e.flush() // the handler is returning, so the error cannot be reported
}
