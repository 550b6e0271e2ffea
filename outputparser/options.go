package outputparser

import (
	"fmt"

	"github.com/catena/catena/outputparser/internal/decode"
)

// An Option configures how responses are parsed.
type Option interface{ apply(*decode.Options) }

type optionFunc func(*decode.Options)

func (f optionFunc) apply(opts *decode.Options) { f(opts) }

var defaultOptions = decode.Options{MaxBytes: 16 << 20, MaxDepth: 256}

func applyOptions(base decode.Options, opts []Option) decode.Options {
	for _, opt := range opts {
		opt.apply(&base)
	}
	return base
}

// maxDepthLimit bounds MaxDepth to prevent a stack overflow, which recover cannot catch.
const maxDepthLimit = 10_000

// MaxBytes sets the maximum size of a response to n bytes. The default is 16 MiB. It panics if n is less than 1.
func MaxBytes(n int) Option {
	if n < 1 {
		panic(fmt.Sprintf("outputparser.MaxBytes: n is %d, expected at least 1", n))
	}
	return optionFunc(func(opts *decode.Options) { opts.MaxBytes = n })
}

// MaxDepth sets the maximum nesting depth to n. The default is 256. It panics unless n is from 1 to 10,000.
func MaxDepth(n int) Option {
	if n < 1 || n > maxDepthLimit {
		panic(fmt.Sprintf("outputparser.MaxDepth: n is %d, expected 1 to %d", n, maxDepthLimit))
	}
	return optionFunc(func(opts *decode.Options) { opts.MaxDepth = n })
}

// NoRepairs rejects every response that needs a repair, even the removal of a code fence.
func NoRepairs() Option {
	return optionFunc(func(opts *decode.Options) { opts.Strict = true })
}
