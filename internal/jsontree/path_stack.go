package jsontree

import (
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/textutil"
)

// Keys and parent paths are truncated to maxPathKeyLength and maxPathLength. Otherwise each error path
// would copy the entire key, and memory use would be quadratic in the response size.
const (
	maxPathKeyLength = 80
	maxPathLength    = 240
)

// A PathStack tracks the current path during the traversal of a value. Updates take amortized
// constant time, because only Path builds the path string.
type PathStack struct {
	segments []pathSegment
	arena    strings.Builder // backing storage for paths, which avoids an allocation per path
}

// A pathSegment is one level of a PathStack. setSegment writes no pointer field, because a
// pointer write incurs a write barrier during garbage collection.
type pathSegment struct {
	container    *Value // the argument of PushContainer, which an itemSegment indexes
	key          string
	index        int
	kind         segmentKind
	isPathCached bool
	path         string
}

type segmentKind uint8

const (
	unsetSegment segmentKind = iota
	keySegment
	indexSegment
	itemSegment
)

// Push adds a level for an array or object.
func (p *PathStack) Push() {
	if len(p.segments) == cap(p.segments) {
		p.segments = slices.Grow(p.segments, 8)
	}
	p.segments = p.segments[:len(p.segments)+1]
	p.setSegment(unsetSegment, 0)
}

// PushContainer is like Push, and also enables SetItem for the items of container.
func (p *PathStack) PushContainer(container *Value) {
	p.Push()
	p.segments[len(p.segments)-1].container = container
}

// Pop removes the innermost level.
func (p *PathStack) Pop() { p.segments = p.segments[:len(p.segments)-1] }

func (p *PathStack) setSegment(kind segmentKind, i int) *pathSegment {
	segment := &p.segments[len(p.segments)-1]
	segment.kind, segment.index, segment.isPathCached = kind, i, false
	return segment
}

// SetKey sets the innermost segment to key, the name of an object member.
func (p *PathStack) SetKey(key string) { p.setSegment(keySegment, 0).key = key }

// SetIndex sets the innermost segment to the array index i.
func (p *PathStack) SetIndex(i int) { p.setSegment(indexSegment, i) }

// SetItem sets the innermost segment to item i of the container passed to PushContainer.
func (p *PathStack) SetItem(i int) { p.setSegment(itemSegment, i) }

// Depth returns the number of levels.
func (p *PathStack) Depth() int { return len(p.segments) }

// KeyAt returns the object key at the 0-based level, or "" for an array element.
func (p *PathStack) KeyAt(level int) string {
	switch segment := &p.segments[level]; segment.kind {
	case keySegment:
		return segment.key
	case itemSegment:
		return segment.container.Items[segment.index].Key
	}
	return ""
}

// Rewind removes all levels.
func (p *PathStack) Rewind() { p.segments = p.segments[:0] }

// Reset removes all levels and releases all references to strings and values.
func (p *PathStack) Reset() {
	clear(p.segments[:cap(p.segments)])
	p.Rewind()
	p.arena.Reset()
}

// Path returns the current path as a JSON Pointer.
func (p *PathStack) Path() string { return p.buildPath(len(p.segments) - 1) }

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (p *PathStack) buildPath(level int) string {
	if level < 0 {
		return ""
	}
	segment := &p.segments[level]
	if segment.isPathCached {
		return segment.path
	}
	parentPath := p.buildPath(level - 1)
	if segment.kind == unsetSegment {
		return parentPath
	}
	key := p.KeyAt(level)
	if p.arena.Cap()-p.arena.Len() < len(parentPath)+len(key)+16 {
		arenaBytes := min(max(2*p.arena.Cap(), 256), 16<<10)
		p.arena.Reset()
		p.arena.Grow(arenaBytes)
	}
	start := p.arena.Len()
	if len(parentPath) > maxPathLength {
		parentPath = parentPath[len(parentPath)-maxPathLength:]
		parentPath = parentPath[max(strings.IndexByte(parentPath, '/'), 0):]
		p.arena.WriteString("…")
	}
	p.arena.WriteString(parentPath)
	p.arena.WriteByte('/')
	if segment.kind == indexSegment || (segment.kind == itemSegment && segment.container.Kind == Array) {
		var digits [20]byte
		p.arena.Write(strconv.AppendInt(digits[:0], int64(segment.index), 10))
	} else {
		p.arena.WriteString(pointerEscaper.Replace(textutil.Truncate(key, maxPathKeyLength)))
	}
	segment.path, segment.isPathCached = p.arena.String()[start:], true
	return segment.path
}
