package store

import (
	"container/list"
	"context"
	"fmt"
	"strings"
	"sync"
)

// entryOverheadBytes is the approximate size in bytes of an entry's map and list nodes.
const entryOverheadBytes = 128

// Memory returns an in-process store of at most maxBytes, counting keys, values and
// 128 bytes per entry. If an entry would exceed the free capacity, Put evicts the
// least recently used entries. Put rejects an entry that is larger than maxBytes.
//
// Memory panics if maxBytes is not positive.
func Memory(maxBytes int) Store {
	if maxBytes < 1 {
		panic(fmt.Sprintf("store.Memory: maxBytes is %d, expected at least 1", maxBytes))
	}
	return &memoryStore{maxBytes: maxBytes, elementsByKey: map[string]*list.Element{}}
}

type memoryStore struct {
	maxBytes int

	mu            sync.Mutex
	usedBytes     int
	elementsByKey map[string]*list.Element
	lruList       list.List // memoryEntry values, most recently used first
}

type memoryEntry struct{ key, value string }

func (e memoryEntry) computeByteCount() int { return len(e.key) + len(e.value) + entryOverheadBytes }

func (m *memoryStore) Get(ctx context.Context, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	element := m.elementsByKey[key]
	if element == nil {
		return nil, ErrNotFound
	}
	m.lruList.MoveToFront(element)
	return []byte(element.Value.(memoryEntry).value), nil
}

func (m *memoryStore) Put(ctx context.Context, key string, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := memoryEntry{strings.Clone(key), string(value)} // Clone, because a substring key would retain its entire backing array
	if e.computeByteCount() > m.maxBytes {
		return fmt.Errorf("an entry of %d bytes exceeds the capacity of store.Memory(%d)", e.computeByteCount(), m.maxBytes)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removeElement(m.elementsByKey[key])
	for e.computeByteCount() > m.maxBytes-m.usedBytes {
		m.removeElement(m.lruList.Back())
	}
	m.elementsByKey[e.key] = m.lruList.PushFront(e)
	m.usedBytes += e.computeByteCount()
	return nil
}

func (m *memoryStore) Delete(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removeElement(m.elementsByKey[key])
	return nil
}

func (m *memoryStore) removeElement(element *list.Element) {
	if element != nil {
		e := m.lruList.Remove(element).(memoryEntry)
		delete(m.elementsByKey, e.key)
		m.usedBytes -= e.computeByteCount()
	}
}
