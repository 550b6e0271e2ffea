package providertest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

func checkConnectionReset(t *checkRun) {
	for _, respondWithReset := range []responder{(*httpExchange).resetConnection, respondWithPrefix(truncationStepCount, (*httpExchange).resetConnection)} {
		_, err := t.invokePrompt(t.startServer(respondWithReset))
		assert.Error(t, err)
		t.requireTextResponse(t.startServer(respondWithReset, respondWith(textResponse)))
	}
}

// truncationStepCount is the number of equal parts into which respondWithPrefix divides a
// body. The checks truncate the body at each part boundary, including the start and the end.
const truncationStepCount = 12

// respondWithPrefix returns a responder that writes the fraction step/truncationStepCount of textResponse's event bytes
// and then calls nextResponder. The responder never writes the end string that formatResponse returns.
func respondWithPrefix(step int, nextResponder responder) responder {
	return func(x *httpExchange) {
		events, _ := x.formatResponse(textResponse)
		body := strings.Join(events, "")
		x.writeChunks(body[:len(body)*step/truncationStepCount])
		nextResponder(x)
	}
}

func writeNothing(*httpExchange) {}

func checkTruncation(t *checkRun) {
	for step := range truncationStepCount + 1 {
		_, err := t.invokePrompt(t.startServer(respondWithPrefix(step, writeNothing)))
		assert.ErrorIs(t, err, llms.ErrTruncated, "body truncated at step %d of %d", step, truncationStepCount)
	}
}

func checkMissingFinishReason(t *checkRun) {
	respondWithoutFinishReason := respondWith(Reply{Text: []string{"Take ", "two"}})
	_, err := t.invokePrompt(t.startServer(respondWithoutFinishReason))
	assert.ErrorIs(t, err, llms.ErrTruncated)
	t.requireTextResponse(t.startServer(respondWithoutFinishReason, respondWith(textResponse)))
}

// respondWithKeepAlives writes r with 400 keep-alives between the events and the end of the
// stream. 400 exceeds go-openai's default limit of 300 consecutive empty messages.
func respondWithKeepAlives(r Reply) responder {
	return func(x *httpExchange) {
		events, end := x.formatResponse(r)
		keepAlive := "\n"
		if strings.HasPrefix(x.w.Header().Get("Content-Type"), "text/event-stream") {
			keepAlive = ": keep-alive\n\n"
		}
		x.writeChunks(append(events, strings.Repeat(keepAlive, 400), end)...)
	}
}

func checkErrorEvent(t *checkRun) {
	errorResponse := Reply{Text: []string{"Take ", "two"}, Error: errorMessage}
	for _, respond := range []responder{respondWith(errorResponse), respondWithKeepAlives(errorResponse)} {
		assert.True(t, t.requireAPIError(t.startServer(respond)).Retryable, "a server error must be retryable")
	}
	t.requireTextResponse(t.startServer(respondWith(errorResponse), respondWith(textResponse)))
}

func checkKeepAlives(t *checkRun) {
	t.requireTextResponse(t.startServer(respondWithKeepAlives(textResponse)))
}

func checkIdleTimeout(t *checkRun) {
	for _, respond := range []responder{(*httpExchange).waitForDisconnect, respondWithPrefix(truncationStepCount, (*httpExchange).waitForDisconnect)} {
		_, err := t.invokePrompt(t.startServer(respond), llms.WithTimeout(200*time.Millisecond))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "idle timeout")
	}
}

func checkCancellation(t *checkRun) {
	// checkCancelAt makes a call that is cancelled after the server has run writePrefix,
	// or before the call if requestCount is 0.
	checkCancelAt := func(stage string, requestCount int, writePrefix responder) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if requestCount == 0 {
			cancel()
		}
		s := t.startServer(func(x *httpExchange) {
			writePrefix(x)
			cancel()
			x.waitForDisconnect()
		}, respondWith(textResponse))
		_, err := t.invoke(ctx, t.newModel(s, llms.WithRetries(1)), llms.Prompt("Hi"))
		assert.ErrorIs(t, err, context.Canceled, stage)
		assert.Len(t, s.getRequests(), requestCount, "requests, when cancelled %s", stage)
	}
	checkCancelAt("before the call", 0, writeNothing)
	checkCancelAt("before the headers", 1, writeNothing)
	for step := range truncationStepCount + 1 {
		checkCancelAt("in the body", 1, respondWithPrefix(step, writeNothing))
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := t.startServer(func(x *httpExchange) {
		respondWithError(RateLimited, errorMessage, http.Header{"Retry-After": {"30"}})(x)
		time.AfterFunc(50*time.Millisecond, cancel)
	})
	_, err := t.invoke(ctx, t.newModel(s, llms.WithRetries(1)), llms.Prompt("Hi"))
	assert.ErrorIs(t, err, context.Canceled, "while waiting to retry")
	assert.Len(t, s.getRequests(), 1, "requests, when cancelled while waiting to retry")
}

// checkSinkError checks that an error from the sink ends the call, and that text
// arrives before the stream ends.
func checkSinkError(t *checkRun) {
	errSink, eventCount := errors.New("sink failed"), 0
	s := t.startServer(respondWithPrefix(truncationStepCount, (*httpExchange).waitForDisconnect))
	_, err := stream.Invoke(t.Context(), t.newModel(s, llms.WithRetries(1)), llms.Prompt("Hi"), func(*stream.Event[*llms.Response]) error {
		eventCount++
		return errSink
	})
	assert.ErrorIs(t, err, errSink)
	assert.Equal(t, 1, eventCount, "events, with a sink that fails on the first")
	assert.Len(t, s.getRequests(), 1, "requests")
}
