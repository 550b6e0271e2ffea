package prompt

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/prompt/internal/variable"
)

// An output collects the messages of one request.
type output struct {
	messages        []llms.Message
	hasInstructions bool
	keepPlaceholder bool // true while rendering an Example, before the request's input is known

	role  llms.Role   // the current message's role
	parts []llms.Part // the current message's parts; the next message reuses the spare capacity
	text  []byte      // pending text, which flushText appends to parts
}

// maxPooledBytes is the maximum capacity of a text buffer that outputPool retains (1 MiB).
const maxPooledBytes = 1 << 20

var outputPool = sync.Pool{New: func() any { return new(output) }}

func newOutput(messageCount int) *output {
	out := outputPool.Get().(*output)
	out.messages = make([]llms.Message, 0, messageCount)
	out.parts = make([]llms.Part, 0, messageCount)
	return out
}

func (o *output) release() {
	if cap(o.text) <= maxPooledBytes {
		*o = output{text: o.text[:0]}
		outputPool.Put(o)
	}
}

// Write appends p to the text of the current message.
func (o *output) Write(p []byte) (int, error) {
	o.text = append(o.text, p...)
	return len(p), nil
}

func (o *output) flushText() {
	if len(o.text) > 0 {
		o.parts = append(o.parts, llms.Part{Text: string(o.text)})
		o.text = o.text[:0]
	}
}

func (o *output) addPart(p llms.Part) {
	o.flushText()
	o.parts = append(o.parts, p)
}

var errFileRole = errors.New("a file is allowed only in a user message")

// addFile appends a deep copy of f, because the template may share f.Data between requests.
func (o *output) addFile(f llms.File) error {
	if o.role != llms.RoleUser {
		return errFileRole
	}
	if f.MIMEType == "" || (len(f.Data) == 0) == (f.URL == "") {
		return errors.New("a file requires a MIMEType, and either Data or a URL")
	}
	f.Data = bytes.Clone(f.Data)
	o.addPart(llms.Part{File: &f})
	return nil
}

func (o *output) endMessage() {
	if o.role == llms.RoleSystem && len(o.parts) == 0 && len(bytes.TrimSpace(o.text)) == 0 {
		o.text = o.text[:0]
		return
	}
	o.flushText()
	if len(o.parts) == 0 {
		o.parts = append(o.parts, llms.Part{})
	}
	// Clip o.parts, so that appending to this message's Parts cannot overwrite the next message's.
	o.messages = append(o.messages, llms.Message{Role: o.role, Parts: slices.Clip(o.parts)})
	o.parts = o.parts[len(o.parts):]
}

var (
	stringType = reflect.TypeFor[string]()
	fileType   = reflect.TypeFor[llms.File]()
)

// Insert appends v to the current message: files as parts, any other value as text.
func (o *output) Insert(v reflect.Value) (err error) {
	switch v = variable.Indirect(v); {
	case !v.IsValid():
		return variable.ErrNil
	case v.Type() == stringType:
		o.text = append(o.text, v.String()...)
	case v.Type() == fileType:
		err = o.addFile(v.Interface().(llms.File))
	case variable.IsListOf(v.Type(), fileType):
		for i := 0; i < v.Len() && err == nil; i++ {
			err = o.Insert(v.Index(i))
		}
	default:
		o.text, err = variable.AppendText(o.text, v)
	}
	return err
}

// checkInsertable returns an error if Insert rejects values of type t in a message with the given role.
func checkInsertable(t reflect.Type, role llms.Role) error {
	if t = variable.Deref(t); t != fileType && !variable.IsListOf(t, fileType) {
		return variable.CheckText(t)
	}
	if role != llms.RoleUser {
		return errFileRole
	}
	return nil
}
