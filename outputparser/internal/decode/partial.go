package decode

import (
	"reflect"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
)

// maxCopiedItems is the length below which a slice or map is copied on every update to include its
// unfinished item. To keep streaming time linear, a longer slice is emitted only when an item
// is complete, and a longer map is emitted only after its length has grown by 25%.
const maxCopiedItems = 32

// maxPartialKeyBytes is the maximum key length for a partial item, because each update hashes the key.
const maxPartialKeyBytes = 4096

// A partialContainer builds the Go value of one open array or object. Each finished item is decoded
// once and never modified afterwards.
type partialContainer struct {
	start               int // offset of the opening bracket in the response
	schema              *CompiledSchema
	declaredBinder      *binder // binder of the declared type, which may be a pointer or an interface
	binder              *binder // binder of the underlying struct, slice or map; nil if partial values are unsupported
	value               reflect.Value
	itemCount           int  // count of items that addFinishedItems has processed
	hasInvalidItem      bool // a slice item is invalid; later items are omitted, so that indexes do not shift
	hasChanged          bool // value or the unfinished item differs from snapshot
	snapshotItemCount   int  // result of countItems at the last takeSnapshot call
	snapshot            reflect.Value
	child               *partialContainer
	partialStringLength int // byte length of the unfinished string item in the last update

	// The cached result of resolveItem(rawKey) for the unfinished item.
	isItemResolved bool
	rawKey, key    string
	itemSchema     *CompiledSchema
	itemBinder     *binder
}

var anyMapBinder, _ = newBinder(reflect.TypeFor[map[string]any](), map[reflect.Type]*binder{})
var anyListBinder, _ = newBinder(reflect.TypeFor[[]any](), map[reflect.Type]*binder{})

func (b *binder) dereference() *binder {
	for b.kind == reflect.Pointer {
		b = b.elem
	}
	return b
}

func newPartialContainer(valueSchema *CompiledSchema, declaredBinder *binder, kind jsontree.Kind, start int) *partialContainer {
	c := &partialContainer{start: start, schema: valueSchema.nonNull(), declaredBinder: declaredBinder}
	b := declaredBinder.dereference()
	if b.kind == reflect.Interface {
		if b = anyMapBinder; kind == jsontree.Array {
			b = anyListBinder
		}
	}
	if b.unmarshal != nil || b.kind == reflect.Array || len(c.schema.anyOf) > 0 || c.schema.enum != nil || c.schema.types&b.jsonTypes&kindTypes[kind] == 0 {
		return c
	}
	if c.binder, c.value = b, reflect.New(b.typ).Elem(); b.kind == reflect.Map {
		c.value.Set(reflect.MakeMap(b.typ))
	}
	return c
}

// findRootLevel returns the index in Frames of the output container: 1 inside a wrapper, otherwise 0.
func (s *Stream) findRootLevel() int {
	state := s.state
	if len(state.Frames) == 0 || state.Frames[0].Kind != jsontree.Object || len(state.Items(0)) > 0 {
		return 0
	}
	if (state.opts.Wrapper != "" && state.Path.KeyAt(0) == state.opts.Wrapper) || (state.decoder.schema.nonNull().types == schema.Array && !state.opts.Strict) {
		return 1
	}
	return 0
}

// Item reports whether item i of a list output is complete. If the item is also valid, list is a
// new list that contains only that item.
func (s *Stream) Item(i int) (list reflect.Value, isComplete bool) {
	state, c := s.state, s.root.child
	level := s.findRootLevel()
	if !state.isScanning || s.hasMatch || s.emittedStart != state.scanStart || c == nil || c.binder == nil || c.binder.kind != reflect.Slice ||
		level >= len(state.Frames) || state.Frames[level].Start != c.start || i >= len(state.Items(level)) {
		return list, false
	}
	_, valueSchema, b := c.resolveItem("")
	item := &state.Items(level)[i]
	if len(state.Errors) > 0 || isTemplate(valueSchema, item) {
		return list, true
	}
	if v := s.decodeItem(valueSchema, b, item, true); v.IsValid() {
		list = c.declaredBinder.convertValue(reflect.Append(reflect.Zero(c.binder.typ), v))
	}
	return list, true
}

// buildPartialRoot returns the current candidate's partial value, or the zero Value if unchanged.
func (s *Stream) buildPartialRoot() reflect.Value {
	state := s.state
	level, start := s.findRootLevel(), state.scanStart
	if s.root.itemBinder == nil || s.root.start != start {
		s.root = partialContainer{start: start, itemSchema: state.decoder.schema, itemBinder: state.decoder.binder}
		s.rootStartsLine = startsLine(state.S, start)
	}
	// An inline array of fewer than 3 items may be a citation, so emit no partial value.
	if !state.IsJSON && (len(state.Frames) == 0 || (len(state.Items(0)) < 3 && !s.rootStartsLine)) {
		return reflect.Value{}
	}
	v, hasChanged := s.buildPartialItem(&s.root, level, 2*maxCopiedItems)
	if !hasChanged {
		return reflect.Value{}
	}
	return v
}

// buildCompleteRoot returns the Go value of the complete candidate c, whose aligned value is m.value.
func (s *Stream) buildCompleteRoot(c *candidate, m *match) reflect.Value {
	if child := s.root.child; child != nil && s.root.start == c.start && child.start == c.start && child.binder != nil && !m.needsAlignment {
		return s.closeContainer(child, &c.value)
	}
	return s.decodeItem(AnySchema, s.state.decoder.binder, m.value, false)
}

// buildPartialItem returns the value of the unfinished item of parent, and whether the value
// changed. The item is Frames[level] if that frame exists, and otherwise the unterminated string. Each
// update copies every nesting level, so maxCopyCount limits the total number of copied items.
func (s *Stream) buildPartialItem(parent *partialContainer, level, maxCopyCount int) (reflect.Value, bool) {
	state, valueSchema, b := s.state, parent.itemSchema, parent.itemBinder
	if level >= len(state.Frames) {
		text, ok := state.GetPartialString()
		elemBinder, nonNullSchema := b.dereference(), valueSchema.nonNull()
		if !ok || text == "" || elemBinder.unmarshal != nil || elemBinder.jsonTypes&nonNullSchema.types&schema.String == 0 ||
			nonNullSchema.enum != nil || nonNullSchema.hasFormat || len(nonNullSchema.anyOf) > 0 {
			return reflect.Value{}, false
		}
		hasChanged := len(text) != parent.partialStringLength
		parent.partialStringLength = len(text)
		return b.convertValue(reflect.ValueOf(text)), hasChanged
	}
	frame := state.Frames[level]
	if parent.child == nil || parent.child.start != frame.Start {
		parent.child = newPartialContainer(valueSchema, b, frame.Kind, frame.Start)
	}
	c := parent.child
	if c.binder == nil {
		return reflect.Value{}, false
	}
	s.addFinishedItems(c, state.Items(level))
	if key := state.Path.KeyAt(level); !c.isItemResolved || key != c.rawKey { // O(1) if key and c.rawKey share memory
		c.key, c.itemSchema, c.itemBinder = c.resolveItem(key)
		c.isItemResolved, c.rawKey = true, key
	}
	var partialItem reflect.Value
	if itemCount := c.countItems(); c.itemBinder != nil && !c.hasInvalidItem && itemCount < min(maxCopiedItems, maxCopyCount) && len(c.key) <= maxPartialKeyBytes {
		var hasChanged bool
		partialItem, hasChanged = s.buildPartialItem(c, level+1, maxCopyCount-itemCount-1)
		c.hasChanged = c.hasChanged || hasChanged
	}
	if itemCount := c.countItems(); c.binder.kind == reflect.Map && itemCount >= maxCopiedItems && itemCount < c.snapshotItemCount+c.snapshotItemCount/4 {
		return c.snapshot, false
	}
	hasChanged := c.hasChanged
	if hasChanged {
		c.snapshot = s.takeSnapshot(c, partialItem)
	}
	return c.snapshot, hasChanged
}

func (c *partialContainer) countItems() int {
	if c.binder.kind == reflect.Struct {
		return 0
	}
	return c.value.Len()
}

// resolveItem returns the declared name, schema and binder of the item with the given key. The
// binder is nil if the item is dropped.
func (c *partialContainer) resolveItem(key string) (string, *CompiledSchema, *binder) {
	if c.binder.kind == reflect.Slice {
		return "", c.schema.getChild(jsontree.Array, ""), c.binder.elem
	}
	valueSchema := c.schema.extraSchema
	if slot := c.schema.findPropertyIndex(key); slot >= 0 && (!c.schema.retainsExtra || c.schema.properties[slot].name == key) {
		key, valueSchema = c.schema.properties[slot].name, c.schema.properties[slot].schema
	} else if !c.schema.retainsExtra {
		return key, nil, nil
	}
	if c.binder.kind == reflect.Map {
		return key, valueSchema, c.binder.elem
	}
	if i, ok := c.binder.fieldIndex[key]; ok {
		return key, valueSchema, c.binder.fields[i].binder
	}
	return key, nil, nil
}

// addFinishedItems adds to c the items that have finished since the previous call.
func (s *Stream) addFinishedItems(c *partialContainer, items []jsontree.Value) {
	for ; c.itemCount < len(items) && !c.hasInvalidItem; c.itemCount++ {
		item, child := &items[c.itemCount], c.child
		c.child, c.partialStringLength = nil, 0
		key, valueSchema, b := c.resolveItem(item.Key)
		var v reflect.Value
		switch {
		case b == nil || (item.Kind == jsontree.Null && !valueSchema.acceptsNull() && c.binder.kind != reflect.Slice):
			continue
		case child != nil && child.binder != nil && child.snapshot.IsValid():
			v = s.closeContainer(child, item)
		default:
			v = s.decodeItem(valueSchema, b, item, false)
		}
		if v.IsValid() {
			s.setItem(c, c.value, key, v)
			c.hasChanged = true
		} else {
			c.hasInvalidItem = c.binder.kind == reflect.Slice
		}
	}
}

// closeContainer adds the remaining items of completeValue to c, and returns the final Go value of c.
func (s *Stream) closeContainer(c *partialContainer, completeValue *jsontree.Value) reflect.Value {
	s.addFinishedItems(c, completeValue.Items)
	return s.takeSnapshot(c, reflect.Value{})
}

// decodeItem aligns v with valueSchema and converts v to b.typ, calling Validate methods if callValidate is true.
// It returns the zero reflect.Value if v is invalid.
func (s *Stream) decodeItem(valueSchema *CompiledSchema, b *binder, v *jsontree.Value, callValidate bool) reflect.Value {
	state := s.state
	state.clearResults()
	state.dryRun = true
	state.path.Push() // a nonzero path depth disables the root-only repairs
	dst := reflect.New(b.typ).Elem()
	if v = state.alignValue(valueSchema, v, false); state.failureCount == 0 {
		state.bindValue(b, v, dst, callValidate)
	}
	state.path.Pop()
	if state.dryRun = false; state.failureCount > 0 {
		return reflect.Value{}
	}
	return dst
}

// setItem adds v under key to dst, which is c.value or a copy of c.value.
func (s *Stream) setItem(c *partialContainer, dst reflect.Value, key string, v reflect.Value) {
	switch c.binder.kind {
	case reflect.Struct:
		c.binder.fields[c.binder.fieldIndex[key]].resolveField(dst).Set(v)
	case reflect.Slice:
		n := dst.Len()
		dst.Grow(1)
		dst.SetLen(n + 1)
		dst.Index(n).Set(v)
	default:
		state := s.state
		state.clearResults()
		k := reflect.New(c.binder.key.typ).Elem()
		if state.bindKey(c.binder.key, key, k, false); state.failureCount == 0 {
			dst.SetMapIndex(k, v)
		}
	}
}

// takeSnapshot returns a copy of c.value that later items cannot modify. The copy includes partialItem
// under c.key, unless partialItem is the zero reflect.Value.
func (s *Stream) takeSnapshot(c *partialContainer, partialItem reflect.Value) reflect.Value {
	snapshot := reflect.New(c.binder.typ).Elem()
	switch c.hasChanged, c.snapshotItemCount = false, c.countItems(); c.binder.kind {
	case reflect.Struct:
		snapshot.Set(c.value)
	case reflect.Slice:
		if partialItem.IsValid() {
			snapshot.Grow(c.snapshotItemCount + 1) // reserve capacity for partialItem; otherwise setItem would double the capacity
			snapshot.SetLen(c.snapshotItemCount)
			reflect.Copy(snapshot, c.value)
		} else {
			snapshot.Set(c.value)
			snapshot.SetCap(c.snapshotItemCount) // append must reallocate instead of writing to c.value's array
		}
	default:
		snapshot.Set(reflect.MakeMapWithSize(c.binder.typ, c.snapshotItemCount+1))
		for k, v := range c.value.Seq2() {
			snapshot.SetMapIndex(k, v)
		}
	}
	if partialItem.IsValid() {
		s.setItem(c, snapshot, c.key, partialItem)
	}
	return c.declaredBinder.convertValue(snapshot)
}

// convertValue converts v to b.typ, allocating pointers as needed.
func (b *binder) convertValue(v reflect.Value) reflect.Value {
	if b.kind != reflect.Pointer {
		if v.Type() == b.typ {
			return v
		}
		return v.Convert(b.typ)
	}
	p := reflect.New(b.elem.typ)
	p.Elem().Set(b.elem.convertValue(v))
	return p.Convert(b.typ)
}
