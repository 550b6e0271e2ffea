package eval

import (
	"errors"
	"fmt"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
)

// A Variant is a chain to evaluate, with a unique name.
type Variant[I, O any] struct {
	Name  string
	Chain chain.Chain[I, O]
}

// Methods returns the variants "instructions", "function", "native" and "auto" for each of models,
// with the prompt p and the schema s. With several models, each name starts with the model's name.
func Methods[I, O any](p chain.Chain[I, *llms.Request], s *outputparser.Schema[O], models ...llms.LLM) []Variant[I, O] {
	var variants []Variant[I, O]
	countByName := map[string]int{}
	for _, m := range models {
		name := "model"
		if stringer, ok := m.(fmt.Stringer); ok {
			name = stringer.String()
		}
		if countByName[name]++; countByName[name] > 1 {
			name = fmt.Sprint(name, " #", countByName[name])
		}
		addVariant := func(method string, parser outputparser.OutputParser[O]) {
			if len(models) > 1 {
				method = name + " " + method
			}
			variants = append(variants, Variant[I, O]{method, chain.New(p, m, parser)})
		}
		addVariant("instructions", outputparser.Structured(s))
		addVariant("function", outputparser.FunctionCall(s))
		addVariant("native", outputparser.Native(s))
		addVariant("auto", outputparser.Auto(s))
	}
	return variants
}

func checkVariants[I, O any](variants []Variant[I, O]) error {
	if len(variants) == 0 {
		return errors.New("there are no variants")
	}
	seenNames := map[string]bool{}
	for i, v := range variants {
		switch {
		case v.Name == "":
			return fmt.Errorf("variant %d has no name", i+1)
		case v.Chain == nil:
			return fmt.Errorf("variant %q has no chain", v.Name)
		case seenNames[v.Name]:
			return fmt.Errorf("two variants are named %q", v.Name)
		}
		seenNames[v.Name] = true
	}
	return nil
}
