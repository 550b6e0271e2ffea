// Package redisstore implements a store in Redis, which several machines can share.
//
//	s := redisstore.New(redis.NewClient(&redis.Options{Addr: "cache:6379"}))
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/catena/catena/store"
	"github.com/catena/catena/store/internal/entry"
)

// An Option configures [New].
type Option func(*redisStore)

// Prefix sets the prefix of the Redis keys, "catena:" by default. Stores with
// different prefixes share no entries.
func Prefix(prefix string) Option { return func(s *redisStore) { s.prefix = prefix } }

// TTL makes each entry expire d after the last Put of its key. By default, entries do
// not expire. TTL panics if d is less than one millisecond.
func TTL(d time.Duration) Option {
	if d < time.Millisecond {
		panic(fmt.Sprintf("redisstore.TTL: d is %v, expected at least 1ms", d))
	}
	return func(s *redisStore) { s.ttl = d }
}

// New returns a store that uses client, which may be any go-redis client. The caller
// must close client. Durability depends on the Redis server's persistence configuration.
func New(client redis.Cmdable, opts ...Option) store.Store {
	s := &redisStore{client: client, prefix: "catena:"}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

type redisStore struct {
	client redis.Cmdable
	prefix string
	ttl    time.Duration
}

// buildRedisKey appends a fixed-length hash of key to s.prefix, so that the keys of
// stores with different prefixes cannot collide.
func (s *redisStore) buildRedisKey(key string) string { return s.prefix + entry.HashKey(key) }

func (s *redisStore) Get(ctx context.Context, key string) ([]byte, error) {
	data, err := s.client.Get(ctx, s.buildRedisKey(key)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, s.wrapError(key, err)
	}
	value, err := entry.Decode(key, data, store.ErrDamaged)
	return value, s.wrapError(key, err)
}

func (s *redisStore) Put(ctx context.Context, key string, value []byte) error {
	data, err := entry.Encode(key, value, "")
	if err != nil {
		return err
	}
	return s.wrapError(key, s.client.Set(ctx, s.buildRedisKey(key), data, s.ttl).Err())
}

func (s *redisStore) Delete(ctx context.Context, key string) error {
	return s.wrapError(key, s.client.Del(ctx, s.buildRedisKey(key)).Err())
}

func (s *redisStore) wrapError(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redis key %s: %w", s.buildRedisKey(key), err)
}
