package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/stream"
	"github.com/catena/catena/trace"
)

// These prompts are part of cache and journal keys, so a change invalidates stored runs.
const (
	deferredOutputPrompt = "Give that answer in the form that is asked for."
	parseRetryPrompt     = "That reply cannot be used: %s\nCorrect it, and give the whole answer again."
	emptyTurnText        = "(nothing)" // providers reject an empty turn
)

// A modelStep is the immutable configuration of a step from New.
type modelStep[O any] struct {
	config
	invokeModel stepFunc[*llms.Request, *llms.Response]
	parser      outputparser.OutputParser[O]
}

// A modelStepRun is one invocation of a modelStep.
type modelStepRun[O any] struct {
	*modelStep[O]
	sink        stream.Sink[O]
	transaction journal.Transaction[*llms.Request, *llms.Response]
	outcome     journal.Outcome
}

// runTurn loads the history, runs the tool loop, parses the output and stores the turn. runTurn may modify req.
func (r *modelStepRun[O]) runTurn(ctx context.Context, req *llms.Request) (zero O, err error) {
	defer func() {
		if closeErr := r.transaction.Close(r.outcome); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}()
	turn, err := r.history.prependTurns(ctx, req)
	if err != nil {
		return zero, wrapStepError("history", err)
	}
	var resp *llms.Response
	if len(r.toolSet.tools) > 0 {
		if resp, err = r.runToolLoop(ctx, req); err != nil {
			return zero, err
		}
	}
	finalReq := req
	if resp != nil && resp.Output.Deferred {
		finalReq, resp = appendUserTurn(req, resp, deferredOutputPrompt), nil
		if err := emitRestart(r.sink); err != nil {
			return zero, err
		}
	}
	value, resp, err := r.parseWithRetry(ctx, finalReq, resp)
	if err == nil {
		err = r.transaction.Close(r.outcome)
	}
	if err != nil {
		return zero, err
	}
	return value, wrapStepError("history", turn.save(ctx, req, resp))
}

// parseWithRetry parses resp, or sends req first if resp is nil, and retries after a
// parse error. The second result is the response that was parsed successfully.
func (r *modelStepRun[O]) parseWithRetry(ctx context.Context, req *llms.Request, resp *llms.Response) (zero O, _ *llms.Response, err error) {
	span := trace.SpanFromContext(ctx)
	var parseErr error
	for attempt := 1; ; attempt++ {
		if span != nil {
			span.Attempts = attempt
		}
		if resp == nil {
			if resp, err = r.callModel(ctx, req); err != nil {
				return zero, nil, r.wrapCallError(err, parseErr)
			}
		}
		r.transaction.MarkParsed()
		respCopy := *resp // the parser sets Repairs
		value, err := r.parser.Parse(&respCopy)
		if err == nil {
			if span != nil {
				span.Repairs = respCopy.Repairs
			}
			r.outcome = journal.OutcomeParsed
			return value, resp, nil
		}
		if parseErr = err; attempt > r.maxParseRetries || errors.Is(err, outputparser.ErrTooLarge) {
			r.outcome = journal.OutcomeRejected
			return zero, nil, wrapStepError("parse", err)
		}
		if err := errors.Join(ctx.Err(), emitRestart(r.sink)); err != nil {
			return zero, nil, err
		}
		req, resp = appendUserTurn(req, resp, fmt.Sprintf(parseRetryPrompt, err.Error())), nil
	}
}

// callModel sends req, and streams the response through the parser.
func (r *modelStepRun[O]) callModel(ctx context.Context, req *llms.Request) (*llms.Response, error) {
	responseSink, finishParser := stream.StartParser[*llms.Response](r.parser, r.sink)
	defer finishParser()
	resp, err := r.invokeModel(r.transaction.BeginCall(ctx), req, responseSink)
	if responseSink != nil {
		streamScopeFromContext(ctx).flush()
	}
	commitErr := r.transaction.EndCall(func(innerReq *llms.Request, innerResp *llms.Response) int {
		return rankSource(req, resp, innerReq, innerResp)
	})
	switch {
	case err != nil || commitErr != nil:
		return nil, cmp.Or(err, commitErr)
	case resp == nil:
		return nil, errors.New("Invoke returned a nil response and a nil error")
	}
	return resp, resp.Err()
}

// rankSource returns a score from 0 to 5 for the likelihood that innerResp, which middleware
// requested with innerReq, is the source of resp, which the step requested with req. Middleware may
// copy, edit or rebuild req and resp, and may make unrelated calls. resp and innerResp may be nil.
func rankSource(req *llms.Request, resp *llms.Response, innerReq *llms.Request, innerResp *llms.Response) (rank int) {
	if resp != nil && innerResp != nil {
		if resp == innerResp {
			return 5
		}
		if resp.Model == innerResp.Model && resp.Usage == innerResp.Usage { // an edited copy retains Model and Usage
			rank = 2
		}
		if hasSimilarText(resp, innerResp) {
			rank++
		}
	}
	sharesOutput := req.Output != nil && req.Output == innerReq.Output
	if sharesOutput || (len(req.Messages) > 0 && &req.Messages[0] == &innerReq.Messages[0]) {
		rank++
	}
	return rank
}

// hasSimilarText reports whether at least half of the distinct words of a occur in b,
// or at least half of those of b occur in a, ignoring case.
func hasSimilarText(a, b *llms.Response) bool {
	wordsOfA, wordsOfB := listWords(a), listWords(b)
	sharedCount := len(wordsOfA) + len(wordsOfB) - len(listWords(a, b))
	return 2*sharedCount >= min(len(wordsOfA), len(wordsOfB))
}

// listWords returns the distinct lowercase words in the text and tool calls of responses.
func listWords(responses ...*llms.Response) (words []string) {
	for _, resp := range responses {
		text := strings.ToLower(fmt.Sprint(resp.Text(), resp.ToolCalls()))
		words = append(words, strings.FieldsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) })...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// wrapCallError returns the step's error for err, the error of a model call, and sets
// r.outcome. parseErr is the parse error that caused the call, or nil.
func (r *modelStepRun[O]) wrapCallError(err, parseErr error) error {
	if errors.As(err, new(*llms.ReplyError)) {
		r.transaction.MarkParsed()
		r.outcome = journal.OutcomeRejected
	}
	streamErr, isStreamErr := errors.AsType[*outputparser.Error](err)
	switch {
	case isStreamErr && errors.Is(err, outputparser.ErrTooLarge):
		return wrapStepError("parse", streamErr)
	case parseErr == nil:
		return wrapStepError("model", err)
	case errors.Is(err, llms.ErrContextLength):
		r.outcome = journal.OutcomeRejected
		return wrapStepError("parse", fmt.Errorf("%w (the retry exceeded the model's context length)", parseErr))
	}
	return wrapStepError("model", fmt.Errorf("%w (in a retry after the parse error: %s)", err, parseErr.Error()))
}

// appendUserTurn returns a copy of req followed by resp and a user message with text.
func appendUserTurn(req *llms.Request, resp *llms.Response, text string) *llms.Request {
	nextReq := *req
	nextReq.Messages = append(slices.Clip(req.Messages), toTextMessage(req, resp), llms.User(text))
	return &nextReq
}

// toTextMessage converts resp to a plain text message, which every provider accepts. A call of the function
// req.Output.Name becomes its arguments, and any other tool call becomes a JSON object with the name and arguments.
func toTextMessage(req *llms.Request, resp *llms.Response) llms.Message {
	lines := []string{resp.Text()}
	for _, call := range resp.ToolCalls() {
		if req.Output == nil || call.Name != req.Output.Name {
			call.Arguments = fmt.Sprintf(`{"name": %q, "arguments": %s}`, call.Name, cmp.Or(call.Arguments, "{}"))
		}
		lines = append(lines, call.Arguments)
	}
	return llms.Assistant(cmp.Or(strings.TrimSpace(strings.Join(lines, "\n")), emptyTurnText))
}
