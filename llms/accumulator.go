package llms

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/stream"
)

// A deltaAccumulator converts a provider's deltas to events whose value is the
// partial response.
type deltaAccumulator struct {
	sink         stream.Sink[*Response]
	buffers      []*partBuffer // index 0 is the response text, and index i is tool call i
	lastSnapshot *Response
	encoding     OutputEncoding
	snapshotFunc func() *Response // the method value a.buildSnapshot, stored to avoid an allocation for each delta
	event        stream.Event[*Response]
}

// A partBuffer accumulates the response text, or the arguments of one tool call.
type partBuffer struct {
	name             string
	text             strings.Builder
	emittedByteCount int
	toolCall         *ToolCall // nil if text has grown since the last snapshot
}

// beginAttempt returns the emit function for one attempt, or nil if a.sink is nil. Each
// snapshot's Output is encoding. Time spent in a.sink does not count toward idleTimer.
func (a *deltaAccumulator) beginAttempt(idleTimer *httpclient.IdleTimer, encoding OutputEncoding) (func(Delta) error, error) {
	if a.sink == nil {
		return nil, nil
	}
	if a.buffers != nil {
		a.buffers, a.lastSnapshot = nil, nil
		restartEvent := stream.NewEvent(&Response{}, "")
		restartEvent.Restart = true
		if err := a.sink(restartEvent); err != nil {
			return nil, err
		}
	}
	a.encoding = encoding
	return func(d Delta) error {
		idleTimer.Pause()
		defer idleTimer.Resume()
		return a.addDelta(d)
	}, nil
}

// emitStoredResponse streams resp, unless the provider has already streamed it.
func (a *deltaAccumulator) emitStoredResponse(ctx context.Context, resp *Response) error {
	if a.sink == nil || a.buffers != nil {
		return nil
	}
	a.encoding = resp.Output
	deltas := []Delta{{Text: resp.Text()}}
	for i, c := range resp.ToolCalls() {
		deltas = append(deltas, Delta{Text: c.Arguments, Call: i + 1, Name: c.Name})
	}
	for _, d := range deltas {
		if err := cmp.Or(ctx.Err(), a.addDelta(d)); err != nil {
			return err
		}
	}
	return nil
}

func (a *deltaAccumulator) addDelta(d Delta) error {
	if a.buffers == nil {
		a.buffers = []*partBuffer{{}}
	}
	if d.Call == len(a.buffers) {
		a.buffers = append(a.buffers, &partBuffer{})
	}
	if d.Call < 0 || d.Call >= len(a.buffers) {
		return fmt.Errorf("the provider streamed tool call %d out of order", d.Call)
	}
	buffer := a.buffers[d.Call]
	if d.Name != "" {
		buffer.name = d.Name
	}
	buffer.text.WriteString(d.Text)
	text := buffer.text.String()
	if len(text) > 0 && text[len(text)-1] >= utf8.RuneSelf {
		text = textutil.TrimPartialRune(text)
	}
	addedText := text[buffer.emittedByteCount:]
	if addedText == "" {
		return nil
	}
	buffer.emittedByteCount, buffer.toolCall = len(text), nil
	if a.snapshotFunc == nil {
		a.snapshotFunc = a.buildSnapshot
	}
	a.event = stream.Event[*Response]{Text: addedText, ToolCall: d.Call}
	a.event.SetValueFunc(a.snapshotFunc)
	return a.sink(&a.event)
}

// maxEagerParts is the part count above which a snapshot is rebuilt only when the count
// has grown by 25%, instead of for each delta, so that streaming takes linear time.
const maxEagerParts = 32

func (a *deltaAccumulator) buildSnapshot() *Response {
	partCount := len(a.buffers)
	if partCount > maxEagerParts && a.lastSnapshot != nil && partCount < len(a.lastSnapshot.Message.Parts)*5/4 {
		return a.lastSnapshot
	}
	snapshot := new(struct { // a response with at most one tool call needs a single allocation
		Response
		parts [2]Part
	})
	parts := slices.Grow(snapshot.parts[:0], partCount)[:partCount:partCount]
	parts[0].Text = a.buffers[0].text.String()[:a.buffers[0].emittedByteCount]
	for i, buffer := range a.buffers[1:] {
		if buffer.toolCall == nil {
			buffer.toolCall = &ToolCall{Name: buffer.name, Arguments: buffer.text.String()[:buffer.emittedByteCount]}
		}
		parts[i+1].ToolCall = buffer.toolCall
	}
	snapshot.Message, snapshot.Output = Message{Role: RoleAssistant, Parts: parts}, a.encoding
	a.lastSnapshot = &snapshot.Response
	return a.lastSnapshot
}
