package chain

import (
	"context"
	"fmt"

	"github.com/catena/catena/stream"
)

// Pipe passes the output of a to b. Only b streams.
func Pipe[A, B, C any](a Chain[A, B], b Chain[B, C]) Chain[A, C] {
	firstStep, secondStep := toStep("Pipe", a), toStep("Pipe", b)
	return newDelegatingStep(func(ctx context.Context, in A, sink stream.Sink[C]) (out C, err error) {
		intermediateOutput, err := firstStep.invoke(ctx, in, nil)
		if err != nil {
			return out, err
		}
		return secondStep.invoke(ctx, intermediateOutput, sink)
	})
}

// Pipe3 is like [Pipe], and runs a, b and c in sequence.
func Pipe3[A, B, C, D any](a Chain[A, B], b Chain[B, C], c Chain[C, D]) Chain[A, D] {
	return Pipe(Pipe(a, b), c)
}

// Pipe4 is like [Pipe], and runs a, b, c and d in sequence.
func Pipe4[A, B, C, D, E any](a Chain[A, B], b Chain[B, C], c Chain[C, D], d Chain[D, E]) Chain[A, E] {
	return Pipe(Pipe3(a, b, c), d)
}

// Route runs choose to get a key, and passes the input to routes[key], which streams.
// A key with no route is an error.
func Route[I any, K comparable, O any](choose Chain[I, K], routes map[K]Chain[I, O]) Chain[I, O] {
	chooseStep := toStep("Route", choose)
	routeSteps := map[K]*Step[I, O]{}
	for key, c := range routes {
		if c != nil {
			routeSteps[key] = From(c)
		}
	}
	return newStep("", func(ctx context.Context, in I, sink stream.Sink[O]) (out O, err error) {
		key, err := chooseStep.invoke(ctx, in, nil)
		if err != nil {
			return out, err
		}
		step := routeSteps[key]
		if step == nil {
			return out, wrapStepError("route", fmt.Errorf("there is no route for %.100q", fmt.Sprint(key)))
		}
		return step.invoke(ctx, in, sink)
	})
}

// Loop runs c repeatedly on its own output until done returns true. After maxRounds
// rounds Loop fails with a [*LoopError]. Loop does not stream, because the output of
// any round may be intermediate.
func Loop[S any](c Chain[S, S], done func(S) bool, maxRounds int) Chain[S, S] {
	runRound := newItemFunc(toStep("Loop", c).invoke)
	mustBeAtLeast("Loop", 1, maxRounds)
	return newStep("", func(ctx context.Context, state S, _ stream.Sink[S]) (_ S, err error) {
		for i := range maxRounds {
			if state, err = runRound(ctx, i, state); err != nil || done(state) {
				return state, err
			}
		}
		return state, wrapStepError("loop", &LoopError[S]{Rounds: maxRounds, Last: state})
	})
}

// A LoopError is the [ErrLimit] of a [Loop].
type LoopError[S any] struct {
	Rounds int
	Last   S // the output of the last round, for which done returned false
}

func (e *LoopError[S]) Error() string { return fmt.Sprintf("%v of %d rounds", ErrLimit, e.Rounds) }

// Unwrap returns [ErrLimit].
func (e *LoopError[S]) Unwrap() error { return ErrLimit }

// Carried holds a chain's input and its output. A template reads them as {in} and {out}.
type Carried[I, O any] struct {
	In  I `json:"in"`
	Out O `json:"out"`
}

// Carry runs c, and returns its input together with its output. To retain the outputs
// of several steps, use [Assign].
func Carry[I, O any](c Chain[I, O]) Chain[I, Carried[I, O]] {
	step := toStep("Carry", c)
	return newStep("", func(ctx context.Context, in I, sink stream.Sink[Carried[I, O]]) (Carried[I, O], error) {
		out, err := step.invoke(ctx, in, mapSink(sink, func(out O) Carried[I, O] { return Carried[I, O]{in, out} }, Carried[I, O]{In: in}))
		return Carried[I, O]{in, out}, err
	})
}
