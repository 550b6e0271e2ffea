package chain_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/tool"
)

type Food struct {
	Name string `json:"name"`
}

// toolRecorder provides the tool "time" and records, sorted, the name argument of
// each call. The tool's definition is part of the keys in testdata/run-v1.
type toolRecorder struct {
	mu            sync.Mutex
	delay         time.Duration
	nameArguments []string
}

func (r *toolRecorder) newToolOption() chain.Option {
	return chain.WithTools(tool.New("time", "Times a food.", func(ctx context.Context, f Food) (Recipe, error) {
		r.mu.Lock()
		r.nameArguments = append(r.nameArguments, f.Name)
		slices.Sort(r.nameArguments)
		r.mu.Unlock()
		switch f.Name {
		case "stone":
			return Recipe{}, errors.New("unknown food")
		case "panic":
			panic("bang")
		}
		return Recipe{len(f.Name)}, sleep(ctx, r.delay)
	}))
}

func newTimeToolCalls(arguments ...string) *llms.Response {
	var calls []llms.ToolCall
	for i, a := range arguments {
		calls = append(calls, llms.ToolCall{ID: fmt.Sprint("c", i), Name: "time", Arguments: a})
	}
	return llmtest.Calls(calls...)
}

// newResponseScript returns a model function that returns turns in order and then
// repeats the last turn. Each turn is a string, a *llms.Response or an error.
func newResponseScript(turns ...any) func(*llms.Request) (*llms.Response, error) {
	var callCount atomic.Int32
	return func(*llms.Request) (*llms.Response, error) {
		switch turn := turns[min(int(callCount.Add(1)), len(turns))-1].(type) {
		case error:
			return nil, turn
		case string:
			return llmtest.Text(turn), nil
		default:
			return turn.(*llms.Response), nil
		}
	}
}

func collectToolResults(req *llms.Request) (toolResults []llms.ToolResult) {
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			if p.ToolResult != nil {
				toolResults = append(toolResults, *p.ToolResult)
			}
		}
	}
	return toolResults
}

func TestTools_RunInParallelAndReturnResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := &toolRecorder{delay: time.Second}
		calls := newTimeToolCalls(`{"name": "egg"}`, `{name: 'rice'}`, `{"name": "stone"}`, `{"name": "cut`, `{"name": "a", "name": "b"}`, ``)
		calls.Message.Parts = append(calls.Message.Parts, llms.Part{ToolCall: &llms.ToolCall{ID: "x", Name: "fly"}})
		model := llmtest.Func(newResponseScript(calls, "Done."))
		actual, elapsed, err := invokeTimed(t, chain.New(questionPrompt, model, outputparser.Text(), recorder.newToolOption()), "Cook.")
		require.NoError(t, err)
		require.Equal(t, "Done.", actual)
		require.Equal(t, time.Second, elapsed)
		require.Equal(t, []string{"egg", "rice", "stone"}, recorder.nameArguments)

		toolResults := collectToolResults(model.Requests()[1])
		require.Equal(t, llms.ToolResult{CallID: "c0", Name: "time", Content: `{"minutes":3}`}, toolResults[0])
		require.Equal(t, `{"minutes":4}`, toolResults[1].Content)
		for i, expected := range []string{"unknown food", "cut off", "more than one reading", "/name", "there are: time"} {
			require.True(t, toolResults[2+i].IsError)
			require.Contains(t, toolResults[2+i].Content, expected)
		}
	})
}

func TestTools_DoNotRerunOnRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := new(toolRecorder)
		var toolCounts []int
		nextResponse := newResponseScript(newTimeToolCalls(`{"name": "egg"}`), &llms.APIError{Retryable: true}, "Hm.", newTimeToolCalls(`{"name": "egg"}`), `{"minutes": 3}`)
		model := newModelWithCapabilities(llms.Capabilities{Function: jsonSchemaDialects}, func(req *llms.Request) (*llms.Response, error) {
			toolCounts = append(toolCounts, len(req.Tools))
			return nextResponse(req)
		})
		actual, err := chain.New(questionPrompt, model, outputparser.Structured(recipeSchema), recorder.newToolOption()).Invoke(t.Context(), "Cook.")
		require.NoError(t, err)
		require.Equal(t, Recipe{3}, actual)
		require.Equal(t, []string{"egg"}, recorder.nameArguments)
		require.Equal(t, []int{1, 1, 1, 0, 0}, toolCounts)
	})
}

func TestTools_DoNotRunOnTruncatedResponse(t *testing.T) {
	recorder, truncatedResp := new(toolRecorder), newTimeToolCalls(`{"name": "egg"}`)
	truncatedResp.Finish = llms.FinishLength
	model := externalChain[*llms.Request, *llms.Response](func(context.Context, *llms.Request) (*llms.Response, error) { return truncatedResp, nil })
	_, err := chain.New(questionPrompt, model, outputparser.Text(), recorder.newToolOption()).Invoke(t.Context(), "Cook.")
	require.ErrorIs(t, err, llms.ErrTruncated)
	require.Empty(t, recorder.nameArguments)
}

func TestTools_OfferOutputFunctionAsTool(t *testing.T) {
	recorder := new(toolRecorder)
	newOutputCall := func(minutes string) llms.ToolCall {
		return llms.ToolCall{Name: "Recipe", Arguments: `{"minutes": ` + minutes + "}"}
	}
	prematureOutput := llmtest.Calls(newOutputCall("1"), newTimeToolCalls(`{"name": "egg"}`).ToolCalls()[0])
	model := llmtest.Func(newResponseScript(prematureOutput, llmtest.Calls(newOutputCall("3"))))
	c := chain.New(questionPrompt, model, outputparser.FunctionCall(recipeSchema), recorder.newToolOption())
	require.Equal(t, `{"minutes": 1}|{"minutes": 3}`, collectTranscript(t, c))
	lastRequest := model.Requests()[1]
	require.Equal(t, llms.ToolChoice{Mode: llms.ToolRequired}, lastRequest.ToolChoice)
	require.Len(t, lastRequest.Tools, 2)
	require.Contains(t, collectToolResults(lastRequest)[0].Content, "too early")
}

func TestTools_DeferSchemaToFinalCall(t *testing.T) {
	recorder := new(toolRecorder)
	var requestSummaries []string
	nextResponse := newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Three minutes.", `{"minutes": 3}`)
	model := newModelWithCapabilities(llms.Capabilities{Native: jsonSchemaDialects, Function: jsonSchemaDialects}, func(req *llms.Request) (*llms.Response, error) {
		requestSummaries = append(requestSummaries, fmt.Sprint(len(req.Tools), req.Format != nil))
		return nextResponse(req)
	})
	actual, err := chain.New(questionPrompt, model, outputparser.Native(recipeSchema), recorder.newToolOption(), chain.Reasks(0)).Invoke(t.Context(), "Cook.")
	require.NoError(t, err)
	require.Equal(t, Recipe{3}, actual)
	require.Equal(t, []string{"1 false", "1 false", "0 true"}, requestSummaries)
}

func TestMaxToolRounds_ReturnsErrLimit(t *testing.T) {
	recorder := new(toolRecorder)
	_, err := chain.New(questionPrompt, llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`))), outputparser.Text(), recorder.newToolOption(), chain.MaxToolRounds(2)).Invoke(t.Context(), "Cook.")
	require.ErrorIs(t, err, chain.ErrLimit)
	require.Len(t, recorder.nameArguments, 2)
}

func TestApprove_RunsOnlyApprovedCalls(t *testing.T) {
	recorder := new(toolRecorder)
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`, `{"name": "veal"}`, `{}`), "Done."))
	var approvalArguments []any
	_, err := chain.New(questionPrompt, model, outputparser.Text(), recorder.newToolOption(), chain.Approve(func(_ context.Context, c tool.Call) error {
		require.Empty(t, recorder.nameArguments)
		if approvalArguments = append(approvalArguments, c.Args); c.Args == (Food{"veal"}) {
			return errors.New("no meat")
		}
		return nil
	})).Invoke(t.Context(), "Cook.")
	require.NoError(t, err)
	require.Equal(t, []any{Food{"egg"}, Food{"veal"}}, approvalArguments)
	require.Equal(t, []string{"egg"}, recorder.nameArguments)
	require.Equal(t, "the call was declined: no meat", collectToolResults(model.Requests()[1])[1].Content)
}

func TestTools_PanicFailsStep(t *testing.T) {
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "panic"}`)))
	_, err := chain.New(questionPrompt, model, outputparser.Text(), new(toolRecorder).newToolOption()).Invoke(t.Context(), "Cook.")
	require.ErrorContains(t, err, "llm > time: panic: bang")
	require.Len(t, model.Requests(), 1)
}

func TestCalls_UsesInstructionsWhenToolRequiredAllowsOneCall(t *testing.T) {
	calls := outputparser.Calls(outputparser.As[any](outputparser.For[Food]()), outputparser.As[any](recipeSchema))
	actual, err := chain.New(questionPrompt, newModelWithCapabilities(llms.Capabilities{Function: jsonSchemaDialects, SingleRequiredToolCall: true}, func(req *llms.Request) (*llms.Response, error) {
		require.Empty(t, req.Tools)
		return llmtest.Text(`[{"name": "Food", "arguments": {"name": "egg"}}, {"name": "Recipe", "arguments": {"minutes": 3}}]`), nil
	}), calls).Invoke(t.Context(), "Cook.")
	require.NoError(t, err)
	require.Equal(t, []any{Food{"egg"}, Recipe{3}}, actual)
}

func TestOneOf_RetryPromptNamesCalledFunction(t *testing.T) {
	model := llmtest.Func(newResponseScript(llmtest.Calls(llms.ToolCall{Name: "Food"})))
	_, err := chain.New(questionPrompt, model, outputparser.OneOf(outputparser.As[any](outputparser.For[Food]()))).Invoke(t.Context(), "Cook.")
	require.ErrorIs(t, err, outputparser.ErrInvalid)
	require.Equal(t, `{"name": "Food", "arguments": {}}`, model.Requests()[1].Messages[1].Text())
}

func TestTools_ArgumentsAreNotParsedAsOutput(t *testing.T) {
	model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Hm.", newTimeToolCalls(`{"name": "egg"}`)))
	newStepWithSchemaName := func(name string) chain.Chain[string, Food] {
		return chain.New(questionPrompt, model, outputparser.Auto(outputparser.For[Food]().Named(name, "")), new(toolRecorder).newToolOption())
	}
	_, err := newStepWithSchemaName("time").Invoke(t.Context(), "Cook.")
	require.ErrorContains(t, err, "both named")
	_, err = newStepWithSchemaName("Time").Invoke(t.Context(), "Cook.")
	require.ErrorIs(t, err, outputparser.ErrNoValue)
}
