package chain

import (
	"context"
	"reflect"

	"github.com/catena/catena/stream"
)

// Assign runs c on a state, and returns a copy of that state in which set has stored
// c's output. A pipeline of Assign steps lets a step read any earlier output:
//
//	chain.From(chain.Assign(outline, func(s *Article, v string) { s.Outline = v })).
//		Then(chain.Assign(draft, func(s *Article, v string) { s.Draft = v }))
//
// The state is a struct, a pointer to one, or a map. set may assign to its fields,
// append to its slices and insert into its maps without affecting the input. set must
// not write through pointer fields, or into existing slice elements or map values,
// which the copy shares with the input. When Assign is streamed, set also runs on a
// new copy for each partial output.
func Assign[S, V any](c Chain[S, V], set func(*S, V)) Chain[S, S] {
	step := toStep("Assign", c)
	if set == nil {
		panic("chain.Assign: set is nil")
	}
	return newStep("", func(ctx context.Context, state S, sink stream.Sink[S]) (S, error) {
		buildState := func(value V) S {
			nextState := copyState(state)
			set(&nextState, value)
			return nextState
		}
		value, err := step.invoke(ctx, state, mapSink(sink, buildState, state))
		if err != nil {
			return state, err
		}
		return buildState(value), nil
	})
}

func copyState[S any](state S) S {
	v := reflect.ValueOf(&state).Elem()
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		target := reflect.New(v.Type().Elem())
		target.Elem().Set(v.Elem())
		v.Set(target)
		v = target.Elem()
	}
	detachCollections(v)
	return state
}

// detachCollections clones the maps in v and clips its slices, so that an insert or an
// append does not write to shared memory. Recursion is limited to struct fields.
func detachCollections(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		v.SetCap(v.Len())
	case reflect.Map:
		if !v.IsNil() {
			clone := reflect.MakeMapWithSize(v.Type(), v.Len())
			for key, value := range v.Seq2() {
				clone.SetMapIndex(key, value)
			}
			v.Set(clone)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Field(i)
			detachCollections(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()) // NewAt makes an unexported field settable
		}
	}
}
