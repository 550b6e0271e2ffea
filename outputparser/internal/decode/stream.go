package decode

import (
	"iter"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
)

// A StreamUpdate is the result of adding one chunk to a stream.
type StreamUpdate struct {
	Text    string        // the non-reasoning text added since the previous update
	Value   reflect.Value // the new partial value, or the zero Value if unchanged; never modified afterwards
	Restart bool          // the caller must discard all earlier updates
}

// A Stream emits the non-reasoning text and partial values of a streaming response. The final output
// comes from [Decoder.Decode] on the complete response. findCandidates or filterText runs as a
// coroutine, which suspends at the end of the received text.
type Stream struct {
	state        *decodeState
	receivedText strings.Builder
	resume       func() (struct{}, bool)
	stop         func()

	rootStartsLine        bool
	root                  partialContainer // a dummy parent whose only item is the candidate at root.start
	checkedCandidateCount int              // count of finished candidates already processed
	emittedStart          int              // offset of the candidate last emitted, or -1
	hasMatch              bool             // a complete candidate is valid, so later candidates are not emitted
}

// NewStream returns a Stream, which the caller must close. If d is nil, the Stream emits only text,
// filtered as by [StripReasoning].
func NewStream(d *Decoder, opts *Options) *Stream {
	state := acquireState(d, opts)
	s := &Stream{state: state, emittedStart: -1}
	s.resume, s.stop = iter.Pull(func(yield func(struct{}) bool) {
		state.More = func() bool { return yield(struct{}{}) }
		if d == nil {
			state.filterText(&state.Text)
		} else {
			state.findCandidates()
		}
	})
	return s
}

// ReceivedText returns the concatenation of all chunks.
func (s *Stream) ReceivedText() string { return s.receivedText.String() }

// Close ends the stream and returns the text that was buffered as a possible think tag.
func (s *Stream) Close() string {
	defer s.state.release()
	s.stop()
	return s.state.takeNonReasoningText(&s.state.Text)
}

// Add processes chunk. An incomplete UTF-8 sequence at the end of chunk is deferred to the next call.
func (s *Stream) Add(chunk string) (update StreamUpdate, failure *Failure) {
	if s.receivedText.Cap()-s.receivedText.Len() < len(chunk) {
		s.receivedText.Grow(len(chunk)) // doubles the capacity; WriteString would add only 25%
	}
	s.receivedText.WriteString(chunk)
	state, text := s.state, s.receivedText.String()
	if failure := CheckSize(text, state.opts.MaxBytes); failure != nil {
		return update, failure
	}
	if text != "" && text[len(text)-1] >= utf8.RuneSelf {
		text = textutil.TrimPartialRune(text)
	}
	if len(text) > len(state.S) {
		state.S, state.hasUntaggedReasoning = text, false
		s.resume()
		update.Text, update.Restart = state.takeNonReasoningText(&state.Text), state.hasUntaggedReasoning
	}
	if state.decoder != nil {
		failure = s.setPartialValue(&update)
	}
	return update, failure
}

// setPartialValue sets update.Value if a candidate's Go value has changed since the previous call.
func (s *Stream) setPartialValue(update *StreamUpdate) *Failure {
	state := s.state
	if update.Restart {
		s.root, s.checkedCandidateCount, s.emittedStart, s.hasMatch = partialContainer{}, 0, -1, false
	}
	emitValue := func(start int, v reflect.Value) {
		if v.IsValid() {
			update.Restart = update.Restart || (s.emittedStart >= 0 && s.emittedStart != start)
			update.Value, s.emittedStart = v, start
		}
	}
	for ; s.checkedCandidateCount < len(state.candidates) && !s.hasMatch; s.checkedCandidateCount++ {
		c := &state.candidates[s.checkedCandidateCount]
		if c.status == scan.TooDeep {
			return NewDepthFailure(state.MaxDepth)
		}
		if c.status != scan.Complete || (!c.isJSON && s.emittedStart != c.start) {
			continue
		}
		if m, failure := state.alignCandidate(s.checkedCandidateCount); failure == nil && !isTemplate(state.decoder.schema, m.value) {
			s.hasMatch = true
			emitValue(c.start, s.buildCompleteRoot(c, m))
		}
	}
	if state.isScanning && !s.hasMatch {
		emitValue(state.scanStart, s.buildPartialRoot())
	}
	return nil
}
