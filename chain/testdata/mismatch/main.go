// This program must not compile: the output type of length is int, but its input type is string.
package main

import (
	"context"

	"github.com/catena/catena/chain"
)

func main() {
	length := chain.Func("length", func(_ context.Context, s string) (int, error) { return len(s), nil })
	chain.Pipe(length, length)
}
