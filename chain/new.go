package chain

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/stream"
)

// An Option configures [New].
type Option func(*config)

type config struct {
	name            string
	maxParseRetries int

	toolSet toolSet
	history *historyConfig
}

// Name sets the step's name in errors, traces and updates. The default is the name
// of the output type in lower case, or "llm" if that type is built in.
func Name(name string) Option {
	return func(c *config) { c.name = cmp.Or(name, c.name) }
}

// Reasks sets the maximum number of retries after a parse error to n. The default is 2, and 0 disables retries.
func Reasks(n int) Option {
	mustBeAtLeast("Reasks", 0, n)
	return func(c *config) { c.maxParseRetries = n }
}

// New returns a step that builds a request with template, adds the output format
// of parser, sends the request to model, and parses the response.
//
// After a parse error the step sends the response and the error back to the model, and
// retries. The step does not retry a refusal, or a response that exceeded the token
// limit or a size limit, because the retry would fail in the same way.
func New[I, O any](template Chain[I, *llms.Request], model llms.LLM, parser outputparser.OutputParser[O], opts ...Option) Chain[I, O] {
	if template == nil || model == nil || parser == nil {
		panic("chain.New: the prompt, the model and the parser must not be nil")
	}
	step := &modelStep[O]{invokeModel: newStepFunc(model), parser: parser}
	if s, ok := model.(*Step[*llms.Request, *llms.Response]); ok && !s.isWrapper {
		step.invokeModel = s.invoke // s.invoke emits an Update when s starts, which middleware must not do
	}
	step.config = config{name: deriveStepName(reflect.TypeFor[O]()), maxParseRetries: 2, toolSet: toolSet{maxRounds: 10}}
	for _, opt := range opts {
		if opt != nil {
			opt(&step.config)
		}
	}
	return newStep(step.name, func(ctx context.Context, in I, sink stream.Sink[O]) (zero O, err error) {
		renderedReq, err := template.Invoke(ctx, in)
		if err == nil && renderedReq == nil {
			err = errors.New("Invoke returned a nil request and a nil error")
		}
		if err != nil {
			return zero, wrapStepError("prompt", err)
		}
		req := *renderedReq
		req.Messages, req.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
		if err := parser.Prepare(&req); err != nil {
			return zero, wrapStepError("prepare", err)
		}
		return (&modelStepRun[O]{modelStep: step, sink: sink}).runTurn(ctx, &req)
	})
}

func deriveStepName(t reflect.Type) string {
	for t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	if t.PkgPath() == "" {
		return "llm"
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return strings.ToLower(name)
}
