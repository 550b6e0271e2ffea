// Package store provides key-value storage for conversations, the cache and resumed runs.
package store

import (
	"context"
	"errors"
)

// ErrNotFound is returned by [Store.Get] for a key that has no entry.
var ErrNotFound = errors.New("no such entry")

// ErrDamaged is wrapped by the error of [Store.Get] for an entry that was truncated or
// modified after [Store.Put] stored it. Put overwrites a corrupt entry.
var ErrDamaged = errors.New("the entry is corrupt")

// A Store maps keys to byte values. Any string is a valid key. A Store is safe for
// concurrent use, and does not retain the slices that it receives or returns.
type Store interface {
	// Get returns exactly the value that Put stored for key, never a partial value.
	Get(ctx context.Context, key string) ([]byte, error)

	// Put atomically creates or replaces the entry for key.
	Put(ctx context.Context, key string, value []byte) error

	// Delete removes the entry for key. A missing entry is not an error.
	Delete(ctx context.Context, key string) error
}
