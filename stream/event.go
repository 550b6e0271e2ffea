package stream

// An Event is one chunk of a stream, with the partial output after that chunk.
type Event[O any] struct {
	// Text is the text that was generated since the previous event. An output parser reads
	// only Text, so middleware that rewrites a response must also rewrite Text.
	Text string

	// ToolCall is 0 if Text is a chunk of the response text. Otherwise ToolCall is the 1-based
	// index of the tool call to whose arguments Text is appended.
	ToolCall int

	// Restart reports that all earlier events must be discarded, as after a retry.
	Restart bool

	// Step is the path of the step that emitted the event. Package chain sets Step.
	Step string

	// Item is optional for a list output, and lets chain.Each start items before the list
	// is complete. Item reports whether the item at index is complete. If the item is also
	// valid, list is a new list that contains only that item.
	Item func(index int) (list O, complete bool)

	value        O
	computeValue func() O // replaces value on first use; nil if value is current
}

// NewEvent returns an event with the partial output value and the new text.
func NewEvent[O any](value O, text string) *Event[O] { return &Event[O]{Text: text, value: value} }

// Value returns the partial output, which is read-only and not validated. The result
// is the zero value if the producer has set no value.
func (e *Event[O]) Value() O {
	if e.computeValue != nil {
		e.value, e.computeValue = e.computeValue(), nil
	}
	return e.value
}

// SetValue replaces the partial output. It also clears Item, which would expose
// the items of the previous value.
func (e *Event[O]) SetValue(value O) { e.value, e.computeValue, e.Item = value, nil, nil }

// SetValueFunc is like [Event.SetValue] for a value that is expensive to build:
// compute runs at most once, and only if a sink calls [Event.Value].
func (e *Event[O]) SetValueFunc(compute func() O) { e.computeValue, e.Item = compute, nil }

// A Sink receives the events of one run. A Sink is nil if the caller is not streaming.
//
// A producer calls the sink from one goroutine at a time, never after returning, and
// stops and returns any error from the sink. The sink may modify the event but must
// not retain the pointer, so that a producer can reuse one event.
type Sink[O any] func(*Event[O]) error

// Map returns a sink that converts the value of each event and forwards the
// event to sink. It returns nil if sink is nil. convert is not called for a
// Restart event, whose value is the zero value.
//
// Text is forwarded unchanged. To filter or rewrite Text, write a custom Sink.
func Map[A, B any](sink Sink[B], convert func(A) B) Sink[A] {
	if sink == nil {
		return nil
	}
	var convertedEvent Event[B]
	return func(e *Event[A]) error {
		convertedEvent = Event[B]{Text: e.Text, ToolCall: e.ToolCall, Restart: e.Restart, Step: e.Step}
		if !e.Restart {
			convertedEvent.value = convert(e.Value())
		}
		return sink(&convertedEvent)
	}
}
