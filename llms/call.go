package llms

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/catena/catena/internal/backoff"
	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/trace"
)

// A call is one Invoke of a Model, including all its attempts. Its methods in this file
// are the stages of the call, outermost first. Each stage calls only the next stage.
type call struct {
	model       *Model
	config      *config
	conn        *Connection
	accumulator deltaAccumulator

	isJournaled  bool
	pendingEntry *journal.PendingEntry[*Request, *Response] // nil without a cache or a journal
}

// resolveConfig validates req, and merges the options of the model, of ctx and of
// the environment.
func (c *call) resolveConfig(ctx context.Context, req *Request) (_ *Response, err error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	if c.config = c.model.config.withContextOptions(ctx); c.config.err != nil {
		return nil, c.config.err
	}
	resolvedReq := *req
	resolvedReq.Settings.applyDefaults(&c.config.settings)
	if err := resolvedReq.Settings.validate(); err != nil {
		return nil, err
	}
	if c.isJournaled = journal.IsEnabled(ctx); c.isJournaled && journal.IsReplaying(ctx) { // a replay needs no API key
		c.conn = new(Connection)
	} else if c.conn, err = c.config.resolveConnection(c.model.service); err != nil {
		return nil, err
	}
	return c.callWithJournal(context.WithValue(ctx, connectionKey{}, c.conn), &resolvedReq)
}

// callWithJournal returns the response to req from the run's journal, or fetches and
// journals the response. It also adds the response to the transaction of the enclosing step.
func (c *call) callWithJournal(ctx context.Context, req *Request) (resp *Response, err error) {
	transaction := journal.TransactionFromContext[*Request, *Response](ctx)
	if c.config.cache == nil && !c.isJournaled { // fast path: the response is not stored
		if resp, err = c.callWithCache(ctx, req, ""); err != nil {
			return nil, err
		}
		// The step needs this entry to distinguish its own response from auxiliary calls of middleware.
		return resp, transaction.Add(journal.PendingEntry[*Request, *Response]{Request: req, Response: resp})
	}
	c.pendingEntry = &journal.PendingEntry[*Request, *Response]{Request: req}
	defer func() { // also runs after an error or a panic, because concurrent calls may be waiting for the cache entry
		c.pendingEntry.Response = resp
		if addErr := transaction.Add(*c.pendingEntry); err == nil && addErr != nil {
			resp, err = nil, addErr
		}
	}()
	journalCall, err := c.buildJournalCall(req)
	if err != nil {
		return nil, err
	}
	resp, rollback, err := journal.Do(ctx, journalCall, func() (*Response, error) {
		resp, err := c.callWithCache(ctx, req, journalCall.Identity)
		// Truncated and refused responses are billed, so journal them, but only
		// inside a transaction, which can roll them back.
		if incompleteResp := getIncompleteResponse(err); incompleteResp != nil && incompleteResp.Err() != nil && transaction != nil && c.isJournaled {
			return incompleteResp, nil
		}
		return resp, err
	})
	if err != nil {
		return nil, err
	}
	c.addRollback(rollback)
	if err := resp.Err(); err != nil {
		c.pendingEntry.Incomplete = true
		return nil, err
	}
	return resp, c.accumulator.emitStoredResponse(ctx, resp)
}

// callWithCache returns the cached or in-flight response for identity, the hash of req. On a
// cache miss, or if the cache is disabled, it sends req.
func (c *call) callWithCache(ctx context.Context, req *Request, identity string) (*Response, error) {
	if c.config.cache == nil {
		return c.negotiateMethod(ctx, req)
	}
	return c.loadOrFetch(ctx, identity, func() (*Response, error) { return c.negotiateMethod(ctx, req) })
}

// negotiateMethod sends req using the first method in req.Output.Methods that the schema,
// the model and the server support.
func (c *call) negotiateMethod(ctx context.Context, req *Request) (*Response, error) {
	negotiator := c.model.newMethodNegotiator(c.conn, req)
	return negotiator.negotiate(func(r *providerRequest) (*Response, error) { return c.callWithRetry(ctx, r) })
}

// callWithRetry sends req, and retries after a transient error until failureCount exceeds maxRetries.
func (c *call) callWithRetry(ctx context.Context, req *providerRequest) (*Response, error) {
	for attempt, failureCount := 1, 0; ; attempt++ {
		resp, isThrottled, err := c.callWithRateLimit(ctx, req, attempt)
		if err == nil {
			return resp, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		delay, retryable := computeRetryDelay(err, attempt-1)
		if !isThrottled || c.config.maxRetries == 0 {
			failureCount++
		}
		if !retryable || failureCount > c.config.maxRetries || !backoff.CanWait(ctx, delay) {
			if attempt > 1 {
				err = fmt.Errorf("after %d attempts: %w", attempt, err)
			}
			return nil, err
		}
		if err := backoff.Sleep(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// callWithRateLimit sends req when the account's limiter admits it, and reports the outcome to the
// limiter. isThrottled is true if req received HTTP 429 while other calls succeed and attempt is less
// than maxThrottledAttempts. A throttled attempt does not count against maxRetries.
func (c *call) callWithRateLimit(ctx context.Context, req *providerRequest, attempt int) (resp *Response, isThrottled bool, err error) {
	reservation, err := c.model.limiters.getLimiter(c.conn).Wait(ctx, c.config.rateLimits, estimateRequestTokens(&req.Request, c.config.rateLimits.TokensPerMinute))
	if err != nil {
		return nil, false, err
	}
	resp, err = c.callWithSpan(ctx, req, attempt)
	apiErr, _ := errors.AsType[*APIError](err)
	switch billedResp := cmp.Or(resp, getIncompleteResponse(err)); {
	case billedResp != nil:
		reservation.RecordSuccess(billedResp.Usage.Total())
	case apiErr != nil && errors.Is(apiErr, ErrRateLimited) && apiErr.RetryAfter <= maxRetryAfter:
		isThrottled = reservation.RecordRejection(apiErr.RetryAfter) && attempt < maxThrottledAttempts
	case apiErr != nil || errors.Is(err, trace.ErrBudget):
		reservation.Refund()
	}
	return resp, isThrottled, err
}

var errProviderPanicked = errors.New("the provider panicked")

// callWithSpan sends req in a trace span that records attempt, the 1-based attempt number,
// and redacts credentials from the error. It does not send req if a budget rejects the span.
func (c *call) callWithSpan(ctx context.Context, req *providerRequest, attempt int) (resp *Response, err error) {
	ctx, span := trace.Start(ctx, trace.KindModel, c.model.name)
	if span != nil {
		err = errProviderPanicked
		defer func() {
			receivedResp := cmp.Or(resp, getIncompleteResponse(err), &Response{})
			span.Provider, span.Attempts = c.model.service.Name, attempt
			span.Model, span.Finish, span.Usage = receivedResp.Model, string(receivedResp.Finish), receivedResp.Usage
			span.Content = func() (string, string) { return req.String(), receivedResp.formatRawOutput() }
			span.End(err)
		}()
		if span.Refusal != nil {
			return nil, span.Refusal
		}
	}
	if resp, err = c.callProvider(ctx, req); err != nil {
		return nil, redactCredentials(err, c.conn)
	}
	return resp, nil
}

// callProvider sends req once under the idle timeout, and checks the finish reason of the response.
func (c *call) callProvider(ctx context.Context, req *providerRequest) (*Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if starter, ok := c.model.provider.(Starter); ok {
		if err := starter.Start(ctx); err != nil {
			return nil, err
		}
	}
	ctx, idleTimer := httpclient.StartIdleTimer(ctx, c.config.idleTimeout)
	defer idleTimer.Stop()
	emit, err := c.accumulator.beginAttempt(idleTimer, req.encoding)
	if err != nil {
		return nil, err
	}
	resp, err := c.model.provider.Generate(ctx, &req.Request, emit)
	switch {
	case (err != nil || resp == nil || resp.Finish == "") && errors.Is(context.Cause(ctx), httpclient.ErrIdleTimeout):
		message := fmt.Sprintf("idle timeout: no data from the provider for %v; increase llms.WithTimeout", c.config.idleTimeout)
		return nil, &APIError{Kind: context.DeadlineExceeded, Message: message, Retryable: true}
	case httpclient.IsTruncated(err) && !errors.Is(err, ErrTruncated):
		return nil, fmt.Errorf("%w: %w", ErrTruncated, err)
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, errors.New("the provider returned neither a response nor an error")
	}
	normalizedResp := *resp
	normalizedResp.Message.Role, normalizedResp.Model, normalizedResp.Output = RoleAssistant, cmp.Or(resp.Model, c.model.name), req.encoding
	return &normalizedResp, normalizedResp.checkFinishReason()
}
