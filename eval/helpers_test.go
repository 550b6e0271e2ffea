package eval_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type Person struct {
	Name string `json:"name"`
	Age  int    `json:"age"`
}

type (
	personCase    = eval.Case[string, Person]
	personVariant = eval.Variant[string, Person]
	personOptions = eval.Options[string, Person]
)

var (
	expectedPerson = Person{"Ada", 36}
	personSchema   = outputparser.For[Person]()
	textPrompt     = prompt.Must[string]("{text}")
)

const adaJSON = `{"name": "Ada", "age": 36}`

// responsesByInput holds the sequence of model responses for each input.
var responsesByInput = map[string][]string{
	"clean":      {adaJSON},
	"fenced":     {"```json\n" + adaJSON + "\n```"},
	"retried":    {"Who?", adaJSON},
	"mismatch":   {`{"name": "Ada", "age": 63}`},
	"unparsable": {"No.", "Still no.", "Never."},
}

func newCases(inputs ...string) (cases []personCase) {
	for _, in := range inputs {
		cases = append(cases, personCase{Name: in, In: in, Want: expectedPerson})
	}
	return cases
}

var scriptedCases = newCases("clean", "fenced", "retried", "mismatch", "unparsable")

// newScriptedModel returns a model that responds from responsesByInput. Each call sleeps
// for delay and reports 15 tokens, unless injectError, which may be nil, returns an error.
func newScriptedModel(delay time.Duration, injectError func(in string, turn int) error) *llmtest.Model {
	return llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		in, turn := strings.Fields(req.Messages[0].Text())[0], len(req.Messages)/2
		if injectError != nil {
			if err := injectError(in, turn); err != nil {
				return nil, err
			}
		}
		time.Sleep(delay)
		resp := llmtest.Text(responsesByInput[in][turn])
		resp.Usage = llms.Usage{Input: 10, Output: 5}
		return resp, nil
	})
}

func newVariants(model llms.LLM, opts ...chain.Option) []personVariant {
	return []personVariant{{Name: "v", Chain: chain.New(textPrompt, model, outputparser.Structured(personSchema), opts...)}}
}

func runEval[I, O any](ctx context.Context, t testing.TB, cases []eval.Case[I, O], variants []eval.Variant[I, O]) *eval.Report {
	t.Helper()
	report, err := eval.Run(ctx, cases, variants, nil)
	require.NoError(t, err)
	return report
}

// newOneTimeErrorInjector returns a function that returns err for the first call with failingInput and failingTurn.
func newOneTimeErrorInjector(failingInput string, failingTurn int, err error) func(string, int) error {
	var once sync.Once
	return func(in string, turn int) (injectedErr error) {
		if in == failingInput && turn == failingTurn {
			once.Do(func() { injectedErr = err })
		}
		return injectedErr
	}
}

// newPredicateVariant returns a variant called name that scores 1 on each case whose input satisfies isCorrect.
func newPredicateVariant(name string, isCorrect func(int) bool) eval.Variant[int, bool] {
	return eval.Variant[int, bool]{Name: name, Chain: chain.Func(name, func(_ context.Context, i int) (bool, error) { return isCorrect(i), nil })}
}

func newNumberedCases(caseCount int) []eval.Case[int, bool] {
	cases := make([]eval.Case[int, bool], caseCount)
	for i := range cases {
		cases[i] = eval.Case[int, bool]{In: i, Want: true, Tags: []string{[]string{"even", "odd"}[i%2]}}
	}
	return cases
}
