// Package storetest is the conformance suite for implementations of store.Store.
package storetest

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/store"
)

// AssertValue asserts that s.Get returns expected for key.
func AssertValue(t *testing.T, s store.Store, key, expected string) {
	t.Helper()
	actual, err := s.Get(t.Context(), key)
	require.NoError(t, err, "key %.50q", key)
	assert.Equal(t, expected, string(actual), "key %.50q", key)
}

// AssertNotFound asserts that s has no entry for key.
func AssertNotFound(t *testing.T, s store.Store, key string) {
	t.Helper()
	_, err := s.Get(t.Context(), key)
	assert.ErrorIs(t, err, store.ErrNotFound)
}

// Run runs the conformance suite on s, which must be empty and have a capacity of at least 2 MiB.
func Run(t *testing.T, s store.Store) {
	ctx := t.Context()
	t.Run("put, overwrite and delete", func(t *testing.T) {
		AssertNotFound(t, s, "k")
		require.NoError(t, s.Delete(ctx, "k"))
		for _, value := range []string{"first", "2", ""} {
			require.NoError(t, s.Put(ctx, "k", []byte(value)))
			AssertValue(t, s, "k", value)
		}
		require.NoError(t, s.Delete(ctx, "k"))
		AssertNotFound(t, s, "k")
	})
	t.Run("accepts any key", func(t *testing.T) {
		keys := []string{"", ".", "..", "../up", "/", "a", "A", "a/b", `a\b`, "a\x00", "CON", "*", "\n", "\xfe", "\xff", "é", "e\u0301", strings.Repeat("k", 100_000)}
		for i, key := range keys {
			require.NoError(t, s.Put(ctx, key, []byte(strconv.Itoa(i))))
		}
		for i, key := range keys {
			AssertValue(t, s, key, strconv.Itoa(i))
		}
	})
	t.Run("round-trips any value", func(t *testing.T) {
		for _, value := range []string{"null", `""`, "{}", "{ }", "{}\n", "a\r\nb", "\uFEFF1", "\xff\x00", `{"a":1,"a":2}`, `["\u003c<\ud800",1.0e+400]`, "\"\u2028\"", "[\"\u2029\\u2029\"]", strings.Repeat("x", 1<<20)} {
			require.NoError(t, s.Put(ctx, "v", []byte(value)))
			AssertValue(t, s, "v", value)
		}
	})
	t.Run("does not retain slices", func(t *testing.T) {
		value := []byte("original")
		require.NoError(t, s.Put(ctx, "copied", value))
		clear(value)
		value, _ = s.Get(ctx, "copied")
		clear(value)
		AssertValue(t, s, "copied", "original")
	})
	t.Run("fails on a canceled context", func(t *testing.T) {
		canceledCtx, cancel := context.WithCancel(ctx)
		cancel()
		_, err := s.Get(canceledCtx, "k")
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, s.Put(canceledCtx, "k", nil), context.Canceled)
		assert.ErrorIs(t, s.Delete(canceledCtx, "k"), context.Canceled)
	})
	t.Run("writes atomically", func(t *testing.T) {
		var wg sync.WaitGroup
		for _, letter := range []byte("abcd") {
			wg.Go(func() {
				for range 20 {
					assert.NoError(t, s.Put(ctx, "shared", bytes.Repeat([]byte{letter}, 20_000)))
					if actual, err := s.Get(ctx, "shared"); assert.NoError(t, err) {
						assert.Equal(t, 20_000, bytes.Count(actual, actual[:1]))
					}
				}
			})
		}
		wg.Wait()
	})
}

// Benchmark measures Put and Get on s with values of 1 KB and 100 KB.
func Benchmark(b *testing.B, s store.Store) {
	for _, sizeKB := range []int{1, 100} {
		value := []byte(`{"text":"` + strings.Repeat("x", 1000*sizeKB) + `"}`)
		b.Run(strconv.Itoa(sizeKB)+"KB/Put", func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, s.Put(b.Context(), "key", value))
			}
		})
		b.Run(strconv.Itoa(sizeKB)+"KB/Get", func(b *testing.B) {
			require.NoError(b, s.Put(b.Context(), "key", value))
			for b.Loop() {
				_, err := s.Get(b.Context(), "key")
				require.NoError(b, err)
			}
		})
	}
}
