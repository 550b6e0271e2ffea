package journal

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// A slot identifies one call among the calls with the same path and hash. name determines the store key.
type slot struct {
	name     string
	mu       sync.Mutex // held while the slot's entry is written or deleted
	isStored atomic.Bool
}

// A slotTable assigns consecutive indexes to calls that have the same name. A call that
// stores nothing releases its index, so that a failed call does not shift the indexes of
// later calls.
type slotTable struct {
	mu                    sync.Mutex
	nextIndexByName       map[string]int
	releasedIndexesByName map[string][]int
	group                 *AttemptGroup // if not nil, the slots are shared with the group's other attempts
}

// acquire returns the slot with the lowest free index for name.
func (t *slotTable) acquire(name string) (_ *slot, release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nextIndexByName == nil {
		t.nextIndexByName, t.releasedIndexesByName = map[string]int{}, map[string][]int{}
	}
	slotIndex := t.nextIndexByName[name]
	if releasedIndexes := t.releasedIndexesByName[name]; len(releasedIndexes) > 0 {
		slices.Sort(releasedIndexes)
		slotIndex, t.releasedIndexesByName[name] = releasedIndexes[0], releasedIndexes[1:]
	} else {
		t.nextIndexByName[name]++
	}
	release = sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.releasedIndexesByName[name] = append(t.releasedIndexesByName[name], slotIndex)
	})
	if t.group != nil {
		return t.group.getSlot(name, slotIndex), release
	}
	return &slot{name: name + "#" + strconv.Itoa(slotIndex)}, release
}

// An AttemptGroup is a set of attempts at the same operation, of which one result is
// used. The attempts share their slots, so the store keys do not depend on which
// attempt succeeds. A nil AttemptGroup is valid and does nothing.
type AttemptGroup struct {
	parentScope  *scope
	mu           sync.Mutex
	slots        map[string][]*slot
	releaseFuncs map[*slot]func()
}

// NewAttemptGroup returns a group that the caller must Close, or nil if ctx has
// no journal.
func NewAttemptGroup(ctx context.Context) *AttemptGroup {
	if s := scopeFromContext(ctx); s != nil {
		return &AttemptGroup{parentScope: s, slots: map[string][]*slot{}, releaseFuncs: map[*slot]func(){}}
	}
	return nil
}

// WithAttempt returns the context for a new attempt in g.
func (g *AttemptGroup) WithAttempt(ctx context.Context) context.Context {
	if g == nil {
		return ctx
	}
	return g.newScope().attachTo(ctx)
}

func (g *AttemptGroup) newScope() scope {
	return scope{run: g.parentScope.run, path: g.parentScope.path, slots: &slotTable{group: g}}
}

func (g *AttemptGroup) getSlot(name string, slotIndex int) *slot {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slotIndex == len(g.slots[name]) {
		s, release := g.parentScope.slots.acquire(name)
		g.slots[name], g.releaseFuncs[s] = append(g.slots[name], s), release
	}
	return g.slots[name][slotIndex]
}

// Close releases the slots in which no attempt stored a result. All attempts must
// have ended.
func (g *AttemptGroup) Close() {
	if g == nil {
		return
	}
	for s, release := range g.releaseFuncs {
		if !s.isStored.Load() {
			release()
		}
	}
}
