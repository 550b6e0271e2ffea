package redisstore_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/servertest"
	"github.com/catena/catena/store"
	"github.com/catena/catena/store/internal/storetest"
	"github.com/catena/catena/store/redisstore"
)

// keyHash is the SHA-256 of "k".
const keyHash = "8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a"

func newClient(t testing.TB) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: servertest.StartRedis(t)})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestStore_PassesConformanceSuite(t *testing.T) { storetest.Run(t, redisstore.New(newClient(t))) }

func TestStore_ReadsAndWritesFormatVersion1(t *testing.T) {
	const encodedEntry = `{"version":1,"key":"k","sha256":"9dd5f520d525dd0ef560561652b84cd429391b8b4d34da23f3bdae0faf6b7fb3","json":{"n":1}}` + "\n"
	client, ctx := newClient(t), t.Context()
	s := redisstore.New(client)
	require.NoError(t, s.Put(ctx, "k", []byte(`{"n":1}`)))
	assert.Equal(t, encodedEntry, client.Get(ctx, "catena:"+keyHash).Val())
	assert.EqualValues(t, -1, client.TTL(ctx, "catena:"+keyHash).Val(), "the default is no TTL")
	storetest.AssertValue(t, s, "k", `{"n":1}`)

	require.NoError(t, client.Set(ctx, "catena:"+keyHash, encodedEntry[:len(encodedEntry)-3], 0).Err())
	_, err := s.Get(ctx, "k")
	assert.ErrorIs(t, err, store.ErrDamaged)
	assert.ErrorContains(t, err, keyHash)
}

func TestStore_AppliesPrefixAndTTL(t *testing.T) {
	client := newClient(t)
	s := redisstore.New(client, redisstore.Prefix("app:"), redisstore.TTL(time.Hour))
	require.NoError(t, s.Put(t.Context(), "k", []byte("v")))
	assert.InDelta(t, 60, client.TTL(t.Context(), "app:"+keyHash).Val().Minutes(), 5)
	storetest.AssertNotFound(t, redisstore.New(client), "k")
	storetest.AssertNotFound(t, redisstore.New(client, redisstore.Prefix("")), "app:k")
	assert.Panics(t, func() { redisstore.TTL(0) })
}

func TestStore_PropagatesServerErrors(t *testing.T) {
	client, ctx := newClient(t), t.Context()
	s := redisstore.New(client)
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())
	assert.ErrorContains(t, s.Put(ctx, "k", nil), "OOM")

	require.NoError(t, client.Close())
	_, err := s.Get(ctx, "k")
	assert.ErrorIs(t, err, redis.ErrClosed)
}

func BenchmarkRedis(b *testing.B) { storetest.Benchmark(b, redisstore.New(newClient(b))) }
