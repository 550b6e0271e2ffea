package chainhttp

import (
	"reflect"
	"slices"
	"strings"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/internal/jsontree"
)

// The byte counts subtracted from partialValue.throttleBytes for each update and for each byte of Update.Text.
const (
	decrementPerUpdate   = 320
	decrementPerTextByte = 8
)

// A partialValue is the incomplete output that has been sent to a client. A partialValue is built
// from Update.Value, never Update.Text, so it contains only the fields of O's JSON encoding.
type partialValue[O any] struct {
	hasStarted bool
	text       string         // the partial value, if O is string
	value      jsontree.Value // the partial value, if O is not string

	// throttleBytes throttles patches, because a diff takes time linear in the value size.
	// Each diff adds the byte sizes of the value and the patch, and the next diff runs only
	// when updates have reduced throttleBytes to 0. Total time and output size are therefore
	// linear in the response size, and a 1 KB value is still patched on every third update.
	throttleBytes int
}

// reset discards the partial value, and adds a restart event to events if pv.hasStarted is true.
func (pv *partialValue[O]) reset(events *eventWriter) {
	if pv.hasStarted {
		events.add("restart", []byte("{}"))
	}
	*pv = partialValue[O]{throttleBytes: pv.throttleBytes}
}

// update adds to events the changes that transform the client's partial value into u.Value.
func (pv *partialValue[O]) update(events *eventWriter, u chain.Update[O]) {
	if text, ok := any(&u.Value).(*string); ok {
		pv.updateText(events, *text)
		return
	}
	pv.throttleBytes = max(pv.throttleBytes-decrementPerUpdate-decrementPerTextByte*len(u.Text), 0)
	if pv.throttleBytes > 0 || (!pv.hasStarted && reflect.ValueOf(&u.Value).Elem().IsZero()) {
		return
	}
	// Skip a partial value that fails to marshal: a marshal error is reported only for the final value.
	text, _ := marshalJSON(u.Value)
	pv.throttleBytes = len(text)
	value, err := jsontree.Parse(text)
	if err != nil {
		return
	}
	var p patch
	if pv.hasStarted {
		p.diff(&pv.value, &value)
	} else {
		p.add("set", value)
	}
	if pv.hasStarted, pv.value = true, value; p.changes != nil {
		changes := jsontree.NewArray(p.changes...)
		data := changes.JSON()
		pv.throttleBytes += len(data)
		events.add("patch", data)
	}
}

func (pv *partialValue[O]) updateText(events *eventWriter, text string) {
	suffix, isExtension := strings.CutPrefix(text, pv.text)
	if !isExtension {
		pv.reset(events)
	}
	if pv.text, pv.hasStarted = text, text != ""; suffix != "" {
		events.addString("text", suffix)
	}
}

// A patch accumulates the changes from one JSON value to another.
type patch struct {
	path    []jsontree.Value
	changes []jsontree.Value
}

func (p *patch) add(operation string, v jsontree.Value) {
	var change jsontree.Value
	change.Add("path", jsontree.NewArray(slices.Clone(p.path)...))
	change.Add(operation, v)
	p.changes = append(p.changes, change)
}

// diff adds the changes that transform oldValue into v. oldValue is nil if v is a new array element or object member.
func (p *patch) diff(oldValue, v *jsontree.Value) {
	switch {
	case oldValue == nil || oldValue.Kind != v.Kind:
		p.add("set", *v)
	case v.IsContainer():
		p.diffItems(oldValue, v)
	case oldValue.Text == v.Text:
	case v.Kind == jsontree.String && strings.HasPrefix(v.Text, oldValue.Text):
		p.add("append", jsontree.NewString(v.Text[len(oldValue.Text):]))
	default:
		p.add("set", *v)
	}
}

func (p *patch) diffItems(oldValue, v *jsontree.Value) {
	// Key order is stable across partial values, so a single pass matches oldValue.Items to v.Items.
	initialChangeCount, oldIndex := len(p.changes), 0
	for i := range v.Items {
		item, segment := &v.Items[i], jsontree.NewInt(i)
		if v.Kind == jsontree.Object {
			segment = jsontree.NewString(item.Key)
		}
		var oldItem *jsontree.Value
		if oldIndex < len(oldValue.Items) && oldValue.Items[oldIndex].Key == item.Key {
			oldItem = &oldValue.Items[oldIndex]
			oldIndex++
		}
		p.path = append(p.path, segment)
		p.diff(oldItem, item)
		p.path = p.path[:len(p.path)-1]
	}
	if oldIndex < len(oldValue.Items) { // an item of oldValue is missing from v, so replace the container
		p.changes = p.changes[:initialChangeCount]
		p.add("set", *v)
	}
}
