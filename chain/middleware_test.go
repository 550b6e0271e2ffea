package chain_test

import (
	"context"
	"errors"
	"slices"
	"strings"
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
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/store"
	"github.com/catena/catena/stream"
	"github.com/catena/catena/trace"
)

func newPassThrough[I, O any](name string, inner chain.Chain[I, O]) chain.Chain[I, O] {
	return chain.StreamFunc(name, func(ctx context.Context, in I, sink stream.Sink[O]) (O, error) {
		return stream.Invoke(ctx, inner, in, sink)
	})
}

// wrappedParser implements streaming by delegating to the embedded OutputParser.
type wrappedParser[T any] struct {
	outputparser.OutputParser[T]
	stream.Parser[*llms.Response, T]
}

func wrapParser[T any](inner outputparser.OutputParser[T]) outputparser.OutputParser[T] {
	p := &wrappedParser[T]{OutputParser: inner}
	p.Parser = stream.NewParser(p, func(sink stream.Sink[T]) (stream.Sink[*llms.Response], func()) {
		return stream.StartParser[*llms.Response](inner, sink)
	})
	return p
}

func collectWithoutSteps[O any](t *testing.T, c chain.Chain[string, O]) []chain.Update[O] {
	updates, err := collectUpdates(t.Context(), c, "input")
	require.NoError(t, err)
	for i := range updates {
		updates[i].Step = ""
	}
	return updates
}

func TestStreamFunc_PassThroughPreservesUpdates(t *testing.T) {
	type Story struct {
		Title      string   `json:"title"`
		Paragraphs []string `json:"paragraphs"`
	}
	model := llmtest.Reply(`{"title": "The lighthouse", "paragraphs": ["It stood on a rock.", "The keeper lit it at dusk."]}`)
	template, schema := prompt.Must[string]("{subject}"), outputparser.For[Story]()
	for method, parser := range map[string]outputparser.OutputParser[Story]{
		"schema": schema, "instructions": outputparser.Structured(schema), "function": outputparser.FunctionCall(schema),
	} {
		unwrappedStep := chain.New(template, model, parser)
		expected := collectWithoutSteps(t, unwrappedStep)
		require.Greater(t, len(expected), 20)
		for name, c := range map[string]chain.Chain[string, Story]{
			"model middleware":   chain.New(template, newPassThrough("log", model), parser),
			"nested middleware":  chain.New(template, newPassThrough("outer", newPassThrough("", model)), parser),
			"chain middleware":   newPassThrough("log", unwrappedStep),
			"unnamed middleware": newPassThrough("", unwrappedStep),
			"wrapped parser":     chain.New(template, model, wrapParser(parser)),
		} {
			require.Equal(t, expected, collectWithoutSteps(t, c), "%s, %s", name, method)
		}
	}
}

// redactingStep overrides Invoke of the Step that it embeds.
type redactingStep struct{ *chain.Step[string, string] }

func (r redactingStep) Invoke(ctx context.Context, in string) (string, error) {
	out, err := r.Step.Invoke(ctx, in)
	return strings.ReplaceAll(out, "secret", "***"), err
}

func TestStreamFunc_NeverBypassesRedactingWrapper(t *testing.T) {
	step := redactingStep{chain.From(newTextStep("inner", "a secret code"))}
	for name, c := range map[string]chain.Chain[string, string]{
		"wrapper": step, "pointer": &step, "From": chain.From(step).Retry(2), "pass-through": newPassThrough("log", step),
		"model": newModelStep(newPassThrough("log", redactingModel{llmtest.Reply("a secret code")})),
	} {
		updates := collectWithoutSteps(t, c)
		require.True(t, updates[len(updates)-1].Done, name)
		for _, u := range updates {
			require.NotContains(t, u.Value, "sec", name)
			require.Empty(t, u.Text, name)
		}
	}
}

func TestStreamFunc_TransformsModelChunks(t *testing.T) {
	model := llmtest.Reply("fish and chips")
	upperCaseMiddleware := chain.StreamFunc("upper", func(ctx context.Context, req *llms.Request, sink stream.Sink[*llms.Response]) (*llms.Response, error) {
		resp, err := stream.Invoke(ctx, model, req, func(e *stream.Event[*llms.Response]) error {
			e.Text = strings.ToUpper(e.Text)
			return sink(e)
		})
		return llmtest.Text(strings.ToUpper(resp.Text())), err
	})
	var values []string
	for _, u := range collectWithoutSteps(t, newModelStep(upperCaseMiddleware)) {
		values = append(values, u.Value)
	}
	require.Equal(t, []string{"FISH", "FISH AND", "FISH AND CHI", "FISH AND CHIPS", "FISH AND CHIPS"}, values)
}

func TestStreamFunc_ProducesChunks(t *testing.T) {
	var retainedSink stream.Sink[int]
	countStep := chain.StreamFunc("count", func(_ context.Context, _ string, sink stream.Sink[int]) (int, error) {
		for n := 1; sink != nil && n <= 2; n++ {
			if err := sink(stream.NewEvent(n, "+")); err != nil {
				return 0, err
			}
		}
		retainedSink = sink
		return 3, nil
	})
	updates, err := collectUpdates(t.Context(), chain.Pipe(newDelayedStep("first", 0), countStep), "input")
	require.NoError(t, err)
	require.Equal(t, []chain.Update[int]{
		{Step: "first"}, {Step: "count"}, {Value: 1, Step: "count", Text: "+"}, {Value: 2, Step: "count", Text: "+"}, {Value: 3, Step: "count", Done: true},
	}, updates)

	eventCount := 0
	_, err = stream.Invoke(t.Context(), countStep, "input", func(*stream.Event[int]) error { eventCount++; return nil })
	require.NoError(t, err)
	require.NoError(t, retainedSink(stream.NewEvent(9, "late")))
	require.Equal(t, 2, eventCount, "an event after the function returned is discarded")

	out, err := countStep.Invoke(t.Context(), "input")
	require.NoError(t, err)
	require.Equal(t, 3, out)
	require.Nil(t, retainedSink)
}

func TestStreamFunc_SerializesConcurrentEvents(t *testing.T) {
	producer := chain.StreamFunc("producer", func(_ context.Context, _ string, sink stream.Sink[int]) (int, error) {
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { _ = sink(stream.NewEvent(0, "x")) })
		}
		wg.Wait()
		return 0, nil
	})
	text := ""
	_, err := stream.Invoke(t.Context(), producer, "", func(e *stream.Event[int]) error { text += e.Text; return nil })
	require.NoError(t, err)
	require.Len(t, text, 50)
}

// newMiddleware returns a model that calls auxiliaryModel with the request from
// buildAuxiliaryRequest, and then calls mainModel.
func newMiddleware(auxiliaryModel, mainModel llms.LLM, buildAuxiliaryRequest func(*llms.Request) *llms.Request) llms.LLM {
	return externalChain[*llms.Request, *llms.Response](func(ctx context.Context, req *llms.Request) (*llms.Response, error) {
		if _, err := auxiliaryModel.Invoke(ctx, buildAuxiliaryRequest(req)); err != nil {
			return nil, err
		}
		return mainModel.Invoke(ctx, req)
	})
}

func newIntegerStep(m llms.LLM) chain.Chain[string, int] {
	return chain.New(prompt.Must[string]("{question}"), m, outputparser.Structured(outputparser.Number[int]()), chain.Reasks(0))
}

func TestTransaction_RetainsMiddlewareCalls(t *testing.T) {
	buildOwnRequest := func(*llms.Request) *llms.Request { return llms.Prompt("Is this safe?") }
	for name, c := range map[string]struct {
		mainModel    llms.LLM
		buildRequest func(*llms.Request) *llms.Request
	}{
		"parse error":  {llmtest.Reply("no number"), buildOwnRequest},
		"same request": {llms.NewModel("main", capabilityProvider{generate: generateUnparsable}), func(req *llms.Request) *llms.Request { return req }},
		"model error":  {llmtest.Func(func(*llms.Request) (*llms.Response, error) { return nil, errors.New("unavailable") }), buildOwnRequest},
		"third-party model": {externalChain[*llms.Request, *llms.Response](func(_ context.Context, req *llms.Request) (*llms.Response, error) {
			return generateUnparsable(req)
		}), buildOwnRequest},
	} {
		for _, storage := range []string{"cache", "journal"} {
			moderationModel, s := llmtest.Reply("safe"), store.Memory(1<<20)
			auxiliaryModel := moderationModel.With()
			if storage == "cache" {
				auxiliaryModel = moderationModel.With(llms.WithCache(s))
			}
			for range 3 {
				ctx := t.Context()
				if storage == "journal" {
					ctx = chain.Resume(ctx, s, "run")
				}
				_, err := newIntegerStep(newMiddleware(auxiliaryModel, c.mainModel, c.buildRequest)).Invoke(ctx, "question")
				require.Error(t, err)
			}
			require.Len(t, moderationModel.Requests(), 1, "%s, %s", name, storage)
		}
	}
}

func generateUnparsable(*llms.Request) (*llms.Response, error) { return llmtest.Text("no number"), nil }

func TestTransaction_RollsBackResponseThroughMiddleware(t *testing.T) {
	editRequest := func(req *llms.Request) *llms.Request {
		editedCopy := *req
		editedCopy.Messages = append(slices.Clone(req.Messages), llms.User("Be brief."))
		return &editedCopy
	}
	for name, invoke := range map[string]func(context.Context, llms.LLM, *llms.Request) (*llms.Response, error){
		"rebuilt request": func(ctx context.Context, m llms.LLM, req *llms.Request) (*llms.Response, error) {
			return m.Invoke(ctx, llms.Prompt(req.String()))
		},
		"rebuilt request, edited response": func(ctx context.Context, m llms.LLM, req *llms.Request) (*llms.Response, error) {
			resp, _ := m.Invoke(ctx, llms.Prompt(req.String()))
			editedCopy := *resp
			editedCopy.Message = llms.Assistant(resp.Text() + "\n")
			return &editedCopy, nil
		},
		"edited request, rebuilt response": func(ctx context.Context, m llms.LLM, req *llms.Request) (*llms.Response, error) {
			resp, _ := m.Invoke(ctx, editRequest(req))
			return llmtest.Text(resp.Text()), nil
		},
	} {
		model, s := llmtest.Reply("no number", "42"), store.Memory(1<<20)
		cachedModel := model.With(llms.WithCache(s))
		step := newIntegerStep(externalChain[*llms.Request, *llms.Response](func(ctx context.Context, req *llms.Request) (*llms.Response, error) {
			return invoke(ctx, cachedModel, req)
		}))
		_, err := step.Invoke(chain.Resume(t.Context(), s, "run"), "question")
		require.ErrorAs(t, err, new(*outputparser.Error), name)
		for _, runID := range []string{"run", "run", "other run"} {
			out, err := step.Invoke(chain.Resume(t.Context(), s, runID), "question")
			require.NoError(t, err, name)
			require.Equal(t, 42, out, name)
		}
		require.Len(t, model.Requests(), 2, name)
	}
}

func TestResume_IgnoresObserversAndUnnamedMiddleware(t *testing.T) {
	model, s := newSamplingModel(), store.Memory(1<<20)
	expected, err := invokeResumable(t, s, newModelStep(model))
	require.NoError(t, err)

	ctx, span := trace.Start(trace.With(chain.Resume(t.Context(), s, "run"), trace.NewTree()), trace.KindStep, "request")
	defer span.End(nil)
	actual, err := newPassThrough("", newModelStep(newPassThrough("", model))).Invoke(ctx, "go")
	require.NoError(t, err)
	require.Equal(t, expected, actual)
	require.Len(t, model.Requests(), 1)
}

func TestTail_StreamsInsideUserSpan(t *testing.T) {
	inner := newTextStep("inner", "fish and chips")
	outerStep := chain.Func("outer", func(ctx context.Context, in string) (string, error) {
		ctx, span := trace.Start(ctx, trace.KindStep, "custom")
		defer span.End(nil)
		return chain.Tail(ctx, inner, in)
	})
	updates, err := collectUpdates(trace.With(t.Context(), trace.NewTree()), outerStep, "input")
	require.NoError(t, err)
	require.Equal(t, chain.Update[string]{Value: "fish", Text: "fish", Step: "outer > inner"}, updates[1])
}

func TestTransaction_RollsBackWhenRequestAndResponseAreRebuilt(t *testing.T) {
	for name, editText := range map[string]func(string) string{
		"unchanged": func(text string) string { return text },
		"case":      strings.ToUpper,
		"prefix":    func(text string) string { return "This is what the model generated: " + text },
		"redaction": strings.NewReplacer("Alice", "[name]").Replace,
		"emptied":   func(string) string { return "" },
	} {
		moderationModel, model, s := llmtest.Reply("safe"), llmtest.Reply("Alice has no number"), store.Memory(1<<20)
		cachedModerationModel, cachedModel := moderationModel.With(llms.WithCache(s)), model.With(llms.WithCache(s))
		step := newIntegerStep(externalChain[*llms.Request, *llms.Response](func(ctx context.Context, req *llms.Request) (*llms.Response, error) {
			_, moderationErr := cachedModerationModel.Invoke(ctx, llms.Prompt("Is this safe?"))
			resp, err := cachedModel.Invoke(ctx, llms.Prompt(req.String()))
			return llmtest.Text(editText(resp.Text())), errors.Join(moderationErr, err)
		}))
		for range 2 {
			_, err := step.Invoke(chain.Resume(t.Context(), s, "run"), "question")
			require.ErrorAs(t, err, new(*outputparser.Error), name)
		}
		require.Len(t, model.Requests(), 2, name)
		if name != "emptied" { // an empty response may derive from the response of either moderationModel or model
			require.Len(t, moderationModel.Requests(), 1, name)
		}
	}
}

func TestStreamFunc_UnnamedPreservesStepStarts(t *testing.T) {
	firstStep, lastStep := newTextStep("first", "draft"), newTextStep("last", "fish and chips")
	for name, compose := range map[string]func(chain.Chain[string, string]) chain.Chain[string, string]{
		"root":  func(c chain.Chain[string, string]) chain.Chain[string, string] { return c },
		"Pipe":  func(c chain.Chain[string, string]) chain.Chain[string, string] { return chain.Pipe3(c, firstStep, c) },
		"Retry": func(c chain.Chain[string, string]) chain.Chain[string, string] { return chain.Retry(c, 2) },
	} {
		expected, err := collectUpdates(t.Context(), compose(lastStep), "input")
		require.NoError(t, err)
		actual, err := collectUpdates(t.Context(), compose(newPassThrough("", newPassThrough("", lastStep))), "input")
		require.NoError(t, err)
		require.Equal(t, expected, actual, name)
	}
}

func TestStreamFunc_PreservesToolsHistoryAndParseRetries(t *testing.T) {
	runConversation := func(wrap func(llms.LLM) llms.LLM) (updates []chain.Update[Recipe], history string) {
		model := llmtest.Func(newResponseScript(newTimeToolCalls(`{"name": "egg"}`), "Hm.", `{"minutes": 3}`))
		s, recorder := store.Memory(1<<20), new(toolRecorder)
		step := chain.New(questionPrompt, wrap(model.With(llms.WithCache(s))), outputparser.Structured(recipeSchema), recorder.newToolOption(), chain.WithHistory(s))
		for range 2 {
			runUpdates, err := collectUpdates(chain.InConversation(chain.Resume(t.Context(), s, "run"), "a"), step, "Eggs?")
			require.NoError(t, err)
			updates = append(updates, runUpdates...)
		}
		require.Len(t, model.Requests(), 3)
		require.Len(t, recorder.nameArguments, 1)
		return updates, formatHistory(t, s, "a")
	}
	expectedUpdates, expectedHistory := runConversation(func(m llms.LLM) llms.LLM { return m })
	actualUpdates, actualHistory := runConversation(func(m llms.LLM) llms.LLM { return newPassThrough("log", m) })
	require.Equal(t, expectedUpdates, actualUpdates)
	require.Equal(t, expectedHistory, actualHistory)
}

func TestTransaction_CachesOnlyParsedHedgeAttempt(t *testing.T) {
	for fastResponse, expectedCallCount := range map[string]int32{"no number": 3, "42": 2} {
		synctest.Test(t, func(t *testing.T) {
			var callCount atomic.Int32
			model := llmtest.Func(func(*llms.Request) (*llms.Response, error) {
				switch callCount.Add(1) {
				case 1:
					time.Sleep(time.Minute) // time.Sleep ignores cancellation, so both attempts finish
					return llmtest.Text("late and unparsable"), nil
				case 2:
					return llmtest.Text(fastResponse), nil
				}
				return llmtest.Text("42"), nil
			}).With(llms.WithCache(store.Memory(1 << 20)))
			_, err := newIntegerStep(chain.Hedge(model, time.Second)).Invoke(t.Context(), "question")
			require.Equal(t, fastResponse == "42", err == nil)

			out, err := newIntegerStep(model).Invoke(t.Context(), "question")
			require.NoError(t, err)
			require.Equal(t, 42, out)
			require.Equal(t, expectedCallCount, callCount.Load())
		})
	}
}
