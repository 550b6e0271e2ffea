package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/eval"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
	"github.com/catena/catena/tool"
)

// This file uses only API that the first release has. To create a fixture, copy the
// file into a checkout of a release, and run TestUpgrade_WritesFixture there with
// CATENA_FIXTURE set to the output file.

// encodingSample has the characters whose JSON encoding may differ between Go releases.
const encodingSample = "<a> & \"b\" \u2028\u2029 \b\f\x00\x7f é😀"

type refundOrder struct {
	ID    int    `json:"id" jsonschema:"minimum=1" jsonschema_description:"The <id> & nothing else."`
	State string `json:"state" jsonschema:"enum=open,enum=closed"`
}

// An upgradeScenario uses every stored format, and counts the calls that it executes.
type upgradeScenario struct {
	t         *testing.T
	store     store.Store
	callCount atomic.Int64
	outputs   []string
}

// newModel returns a model that responds with responses[n%len(responses)], where n is the number of assistant
// messages in the request. A response that starts with "call " is a tool call, and "" is an error.
func (s *upgradeScenario) newModel(responses ...string) *llmtest.Model {
	return llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		s.callCount.Add(1)
		turnCount := 0
		for _, m := range req.Messages {
			if m.Role == llms.RoleAssistant {
				turnCount++
			}
		}
		text := responses[turnCount%len(responses)]
		if call, ok := strings.CutPrefix(text, "call "); ok {
			name, arguments, _ := strings.Cut(call, " ")
			return llmtest.Calls(llms.ToolCall{ID: fmt.Sprint("call_", turnCount), Name: name, Arguments: arguments}), nil
		}
		if text == "" {
			return nil, errors.New("unavailable")
		}
		return llmtest.Text(text), nil
	})
}

func (s *upgradeScenario) recordOutput(value any, err error) {
	s.t.Helper()
	require.NoError(s.t, err)
	s.outputs = append(s.outputs, fmt.Sprintf("%+v", value))
}

func (s *upgradeScenario) runAll() {
	ctx, questionPrompt := chain.Resume(s.t.Context(), s.store, "run"), prompt.Must[string]("Question: {text}")
	textStep := chain.New(questionPrompt, s.newModel("text "+encodingSample), outputparser.Text())
	orderSchema := outputparser.For[refundOrder]()

	// Each invalid response puts a different kind of parse error into a retry prompt.
	retryingModel := s.newModel("No idea.", `{"id": 0, "state": "lost"}`, `{"id": 1, "state": "op`, `{"id": 1, "state": "open"} {"id": 2, "state": "open"}`, `{"id": 7, "state": "open"}`)
	for _, parser := range []outputparser.OutputParser[refundOrder]{orderSchema, outputparser.Structured(orderSchema), outputparser.YAML(orderSchema)} {
		s.recordOutput(chain.New(questionPrompt, retryingModel, parser, chain.Reasks(4)).Invoke(ctx, encodingSample))
	}

	refundTool := tool.New("refund", "Refunds an order.", func(ctx context.Context, order refundOrder) (map[string]any, error) {
		s.callCount.Add(1)
		note, err := textStep.Invoke(ctx, "note")
		return map[string]any{"order": order, "note": note, "raw": json.RawMessage(`{"a": 1.50}`)}, err
	})
	agentStep := chain.New(questionPrompt, s.newModel(`call refund {"id": "x"}`, `call missing {}`, `call refund {"id": 7, "state": "open"}`, "<think>Done?</think> Refunded."),
		outputparser.Text(), chain.Name("agent"), chain.WithTools(refundTool), chain.WithHistory(s.store),
		chain.Approve(func(context.Context, tool.Call) error { s.callCount.Add(1); return nil }))
	for _, message := range []string{encodingSample, "invalid UTF-8: \xff", "again"} {
		s.recordOutput(agentStep.Invoke(chain.InConversation(ctx, "customer"), message))
	}
	history, err := chain.History(ctx, s.store, "customer")
	s.recordOutput(&llms.Request{Messages: history}, err)

	listStep := chain.New(questionPrompt, s.newModel(`["a", "b", "a"]`), outputparser.Structured(outputparser.For[[]string]()))
	failingStep := chain.New(questionPrompt, s.newModel(""), outputparser.Text())
	tailStep := chain.Func("outer", func(ctx context.Context, in string) (string, error) { return chain.Tail(ctx, textStep, in) })
	appendText := func(out *string, v string) { *out += v }
	s.recordOutput(chain.Each(listStep, textStep).Invoke(ctx, "each"))
	s.recordOutput(chain.Pipe(listStep, chain.Map(textStep)).Invoke(ctx, "map"))
	for _, c := range []chain.Chain[string, string]{
		tailStep, chain.Retry(chain.Fallback(failingStep, textStep), 2), chain.Hedge(textStep, time.Hour), chain.Timeout(textStep, time.Hour),
		chain.Parallel(chain.Into(textStep, appendText), chain.Into(tailStep, appendText)), chain.Loop(textStep, func(string) bool { return true }, 1),
	} {
		s.recordOutput(c.Invoke(ctx, encodingSample+"\xff"))
	}
	for update, err := range chain.Stream(ctx, tailStep, "stream") {
		if update.Done || err != nil {
			s.recordOutput(update.Value, err)
		}
	}
	for result := range chain.Batch(ctx, textStep, slices.Values([]string{"x", "y", "x"})) {
		s.recordOutput(result.Out, result.Err)
	}

	variants := []eval.Variant[string, refundOrder]{{Name: "retrying", Chain: chain.New(questionPrompt, retryingModel, orderSchema, chain.Reasks(4))}}
	report, err := eval.Run(ctx, []eval.Case[string, refundOrder]{{In: "eval", Want: refundOrder{7, "open"}}}, variants, nil)
	require.NoError(s.t, err)
	s.recordOutput([]any{report.Trials[0].Score, report.Trials[0].Calls, report.Trials[0].Outcome}, nil)

	cachedModel := s.newModel(`{"id": 3, "state": "closed"}`).With(llms.WithCache(s.store), llms.WithTemperature(1e-7), llms.WithStop(encodingSample))
	s.recordOutput(chain.New(questionPrompt, cachedModel, orderSchema).Invoke(s.t.Context(), encodingSample+"\xff"))
}

// An upgradeFixture holds the outputs and the store's files after one run of the scenario.
type upgradeFixture struct {
	Outputs []string          `json:"outputs"`
	Files   map[string]string `json:"files"`
}

func runUpgradeScenario(t *testing.T, directory string) (s *upgradeScenario) {
	synctest.Test(t, func(t *testing.T) {
		s = &upgradeScenario{t: t, store: store.Dir(directory)}
		s.runAll()
	})
	return s
}

func TestUpgrade_WritesFixture(t *testing.T) {
	directory := t.TempDir()
	s := runUpgradeScenario(t, directory)
	require.Greater(t, s.callCount.Load(), int64(50))
	if outputPath := os.Getenv("CATENA_FIXTURE"); outputPath != "" {
		fixture := upgradeFixture{s.outputs, map[string]string{}}
		names, err := fs.Glob(os.DirFS(directory), "*/*.json")
		require.NoError(t, err)
		for _, name := range names {
			data, err := os.ReadFile(filepath.Join(directory, name))
			require.NoError(t, err)
			fixture.Files[name] = string(data)
		}
		data, err := json.MarshalIndent(fixture, "", "")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(outputPath, data, 0o600))
	}
}

func TestUpgrade_DoesNotRepeatStoredCalls(t *testing.T) {
	names, err := filepath.Glob("testdata/stored-*.json")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			var fixture upgradeFixture
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &fixture))
			directory := t.TempDir()
			for name, content := range fixture.Files {
				require.NoError(t, os.MkdirAll(filepath.Join(directory, filepath.Dir(name)), 0o700))
				require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600))
			}
			s := runUpgradeScenario(t, directory)
			require.Zero(t, s.callCount.Load())
			require.Equal(t, fixture.Outputs, s.outputs)
		})
	}
}
