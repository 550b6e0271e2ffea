package stream

import (
	"context"
	"fmt"
	"reflect"
)

// Invoke runs c on in and returns its complete output. If sink is not nil and c
// supports streaming, c also sends its chunks to sink. Otherwise Invoke is the
// same as c.Invoke.
func Invoke[I, O any](ctx context.Context, c interface {
	Invoke(context.Context, I) (O, error)
}, in I, sink Sink[O]) (O, error) {
	if sink != nil {
		if embedder, ok := c.(interface{ getStreamer() *Streamer[I, O] }); ok {
			if s := embedder.getStreamer(); s != nil && s.owner == any(c) {
				return s.run(ctx, in, sink)
			}
		}
	}
	return c.Invoke(ctx, in)
}

// A Streamer is embedded in a chain's struct to let [Invoke] stream that chain.
//
// A Streamer records its owner, and applies to no other value. An interface method
// would be promoted to every wrapper that embeds the chain, and would bypass the
// wrapper's Invoke.
type Streamer[I, O any] struct {
	owner any
	run   func(context.Context, I, Sink[O]) (O, error)
}

// NewStreamer returns the Streamer to embed in owner. run must return what
// owner.Invoke returns, and is called only with a non-nil sink. NewStreamer
// panics if owner is not a pointer.
func NewStreamer[I, O any](owner interface {
	Invoke(context.Context, I) (O, error)
}, run func(context.Context, I, Sink[O]) (O, error)) Streamer[I, O] {
	mustBePointer("NewStreamer", owner)
	return Streamer[I, O]{owner, run}
}

func (s *Streamer[I, O]) getStreamer() *Streamer[I, O] { return s }

// mustBePointer panics, naming functionName, unless owner is a pointer. Owners are compared by pointer identity.
func mustBePointer(functionName string, owner any) {
	if reflect.ValueOf(owner).Kind() != reflect.Pointer {
		panic(fmt.Sprintf("stream.%s: owner has type %T, expected a pointer", functionName, owner))
	}
}
