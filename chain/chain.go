// Package chain composes prompts, models, parsers and Go functions as typed steps.
//
//	recipes := chain.New(
//		prompt.Must[Order]("What is the recipe for {dish}?"),
//		openai.New("gpt-6-luna"),
//		outputparser.Auto(outputparser.For[Recipe]()),
//	)
//	recipe, err := recipes.Invoke(ctx, Order{Dish: "fish and chips"})
//
// The compiler checks that each output type matches the next input type. Templates
// and models are chains too, so every combinator also applies to them. [From]
// offers the common combinators as methods.
//
// Every chain from this package is safe for concurrent use, returns the zero value
// with an error, converts a panic to a [*PanicError], and leaks no goroutine.
package chain

import (
	"context"
	"fmt"
	"time"
)

// A Chain converts an input to an output. Any type with an Invoke method is a Chain.
type Chain[I, O any] = interface {
	// Invoke runs the chain on in and returns its complete output.
	Invoke(ctx context.Context, in I) (O, error)
}

func mustBeAtLeast[N int | time.Duration](functionName string, minimum, argument N) {
	if argument < minimum {
		panic(fmt.Sprintf("chain.%s: the argument is %v, expected at least %v", functionName, argument, minimum))
	}
}
