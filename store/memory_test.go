package store_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/store"
	"github.com/catena/catena/store/internal/storetest"
)

func TestMemory_PassesConformanceSuite(t *testing.T) { storetest.Run(t, store.Memory(8<<20)) }

func TestMemory_EvictsLeastRecentlyUsed(t *testing.T) {
	s, value := store.Memory(3000), strings.Repeat("x", 1000-128-1)
	for _, key := range []string{"a", "b", "c", "c", "c"} {
		require.NoError(t, s.Put(t.Context(), key, []byte(value)))
	}
	storetest.AssertValue(t, s, "a", value)
	require.NoError(t, s.Put(t.Context(), "d", []byte(value)))
	storetest.AssertNotFound(t, s, "b")

	assert.ErrorContains(t, s.Put(t.Context(), "a", make([]byte, 3000)), "exceeds the capacity of store.Memory(3000)")
	for _, key := range []string{"a", "c", "d"} {
		storetest.AssertValue(t, s, key, value)
	}
	assert.Panics(t, func() { store.Memory(0) })
}

func BenchmarkMemory(b *testing.B) { storetest.Benchmark(b, store.Memory(64<<20)) }
