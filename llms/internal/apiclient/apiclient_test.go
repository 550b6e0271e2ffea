package apiclient_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/llms/palm"
)

const apiKey = "sk-0123456789abcdefghij"

// An apiFixture holds a model constructor and a response with the text "Hi" and a
// usage of 5 tokens, encoded as a non-streaming body and as stream segments.
type apiFixture struct {
	name, model                                                string
	newModel                                                   func(string, ...llms.Option) *llms.Model
	unaryBody                                                  string
	streamStart, textChunk, separator, finishChunk, terminator string
}

// formatStream returns the stream body without fixture.terminator.
func (fixture apiFixture) formatStream() string {
	return fixture.streamStart + fixture.textChunk + fixture.separator + fixture.finishChunk
}

func formatSSEData(payload string) string { return "data: " + payload + "\n\n" }

func formatSSEEvent(eventType, fields string) string {
	return "event: " + eventType + "\n" + formatSSEData(`{"type":"`+eventType+`",`+fields+`}`)
}

const (
	geminiPrefix       = `{"candidates":[{"content":{"parts":[{"text":"Hi"}]}`
	geminiFinishSuffix = `"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":5}}`
	responsesBody      = `{"status":"completed","output":[{"type":"message","content":[{"text":"Hi"}]}],"usage":{"input_tokens":5}}`
)

var (
	chatStopChunk, chatUsageChunk = formatSSEData(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`), formatSSEData(`{"choices":[],"usage":{"prompt_tokens":5}}`)

	chatFixture = apiFixture{
		name: "chat", model: "m", newModel: openai.New,
		unaryBody: `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":5}}`,
		textChunk: formatSSEData(`{"choices":[{"delta":{"content":"Hi"}}]}`), finishChunk: chatStopChunk + chatUsageChunk,
	}
	allFixtures = []apiFixture{chatFixture, {
		name: "gemini", model: "gemini-3.8-flash", newModel: gemini.New, unaryBody: geminiPrefix + "," + geminiFinishSuffix,
		textChunk: formatSSEData(geminiPrefix + "}]}"), finishChunk: formatSSEData(`{"candidates":[{` + geminiFinishSuffix),
	}, {
		name: "palm", model: "gemini-3.8-flash", newModel: palm.New, unaryBody: geminiPrefix + "," + geminiFinishSuffix,
		streamStart: "[", textChunk: geminiPrefix + "}]}", separator: ",", finishChunk: `{"candidates":[{` + geminiFinishSuffix, terminator: "]",
	}, {
		name: "anthropic", model: "claude-sonnet-5-5", newModel: anthropic.New,
		unaryBody:   `{"content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn","usage":{"input_tokens":5}}`,
		streamStart: formatSSEEvent("content_block_start", `"index":0,"content_block":{"type":"text"}`),
		textChunk:   formatSSEEvent("content_block_delta", `"index":0,"delta":{"text":"Hi"}`),
		finishChunk: formatSSEEvent("message_delta", `"delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":5}`),
	}, {
		name: "responses", model: "m", unaryBody: responsesBody,
		newModel: func(name string, opts ...llms.Option) *llms.Model {
			return openai.New(name, opts...).With(openai.WithResponses(true))
		},
		textChunk: formatSSEEvent("response.output_text.delta", `"delta":"Hi"`), finishChunk: formatSSEEvent("response.completed", `"response":`+responsesBody),
	}}
)

// A scriptedTransport responds in memory, so that its delays use the synctest clock. Each
// element of steps is a string to write, a time.Duration to wait, or a connection error.
type scriptedTransport struct {
	status int
	steps  []any
}

const longDelay = time.Hour

var errReset = errors.New("connection reset")

func (s scriptedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		for _, step := range s.steps {
			switch step := step.(type) {
			case string:
				_, _ = io.WriteString(writer, step)
			case error:
				writer.CloseWithError(step)
			case time.Duration:
				select {
				case <-time.After(step):
				case <-ctx.Done():
					return
				}
			}
		}
		writer.Close()
	}()
	return &http.Response{StatusCode: cmp.Or(s.status, http.StatusOK), Body: reader}, nil
}

func (fixture apiFixture) invokeScripted(t *testing.T, invoke fakeapi.InvokeFunc, transport scriptedTransport) (resp *llms.Response, elapsed time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		model := fixture.newModel(fixture.model, llms.WithBaseURL("http://127.0.0.1"), llms.WithHTTPClient(&http.Client{Transport: transport}), llms.WithAPIKey(apiKey), llms.WithRetries(0))
		resp, err = invoke(t, model, llms.Prompt("Hello"))
		elapsed = time.Since(start)
	})
	return resp, elapsed, err
}

func (fixture apiFixture) assertSuccess(t *testing.T, invoke fakeapi.InvokeFunc, maxElapsed time.Duration, steps ...any) {
	t.Helper()
	resp, elapsed, err := fixture.invokeScripted(t, invoke, scriptedTransport{steps: steps})
	require.NoError(t, err, "%q", steps)
	assert.Equal(t, "Hi", resp.Text())
	assert.Equal(t, 5, resp.Usage.Total())
	assert.LessOrEqual(t, elapsed, maxElapsed)
}

func (fixture apiFixture) invokeForError(t *testing.T, invoke fakeapi.InvokeFunc, steps ...any) error {
	_, _, err := fixture.invokeScripted(t, invoke, scriptedTransport{steps: steps})
	return err
}

func runForEachFixture(t *testing.T, fixtures []apiFixture, test func(*testing.T, apiFixture)) {
	for _, fixture := range fixtures {
		t.Run(fixture.name, func(t *testing.T) { test(t, fixture) })
	}
}

func TestSend_AcceptsMissingTerminator(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		fixture.assertSuccess(t, fakeapi.InvokeStreaming, time.Second, fixture.formatStream(), longDelay)
		fixture.assertSuccess(t, fakeapi.InvokeStreaming, time.Second, fixture.formatStream(), 600*time.Millisecond, "\n", 600*time.Millisecond, "\n", longDelay)
		fixture.assertSuccess(t, fakeapi.InvokeStreaming, 0, fixture.formatStream(), errReset)
		fixture.assertSuccess(t, fakeapi.InvokeUnary, time.Second, fixture.unaryBody, longDelay)

		_, _, err := fixture.invokeScripted(t, fakeapi.InvokeUnary, scriptedTransport{http.StatusUnauthorized, []any{"access denied", longDelay}})
		assert.ErrorIs(t, err, llms.ErrAuth)
	})
}

func TestSend_WaitsForUsageUntilFinishTimeout(t *testing.T) {
	chatFixture.assertSuccess(t, fakeapi.InvokeStreaming, 4*time.Second, chatFixture.textChunk+chatStopChunk, 4*time.Second, chatUsageChunk, longDelay)

	resp, elapsed, err := chatFixture.invokeScripted(t, fakeapi.InvokeStreaming, scriptedTransport{steps: []any{chatFixture.textChunk + chatStopChunk, longDelay}})
	require.NoError(t, err)
	assert.Equal(t, "Hi", resp.Text())
	assert.Equal(t, 5*time.Second, elapsed)
}

func TestSend_RequiresNewFinishReasonAfterMoreContent(t *testing.T) {
	runForEachFixture(t, allFixtures[:len(allFixtures)-1], func(t *testing.T, fixture apiFixture) { // a Responses stream ends at its final event
		continuedStream := fixture.formatStream() + fixture.separator + fixture.textChunk
		assert.ErrorIs(t, fixture.invokeForError(t, fakeapi.InvokeStreaming, continuedStream), llms.ErrTruncated)
		assert.ErrorIs(t, fixture.invokeForError(t, fakeapi.InvokeStreaming, continuedStream+fixture.separator+fixture.finishChunk, errReset), llms.ErrTruncated)
		assert.ErrorIs(t, fixture.invokeForError(t, fakeapi.InvokeStreaming, continuedStream+fixture.separator+fixture.finishChunk+fixture.separator+fixture.textChunk[:len(fixture.textChunk)-5]), llms.ErrTruncated)

		resp, _, err := fixture.invokeScripted(t, fakeapi.InvokeStreaming, scriptedTransport{steps: []any{continuedStream, time.Minute, fixture.separator + fixture.finishChunk + fixture.terminator}})
		require.NoError(t, err)
		assert.Equal(t, "HiHi", resp.Text())
	})
}

func TestSend_AcceptsSSEVariants(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		for _, replacement := range [][]string{
			{"\n", "\r\n"}, {"\n\n", "\n"}, {"event: ", ": "}, {"data: {", "data: {\ndata: "},
			{"\n\n", "\n\nevent: ping\ndata: alive\n\n"}, {"\n\n", "\n\nalive\n\n"},
		} {
			fixture.assertSuccess(t, fakeapi.InvokeStreaming, 0, "\uFEFF"+strings.ReplaceAll(fixture.formatStream(), replacement[0], replacement[1]))
		}
	})
}

func TestSend_QuotesBodyInErrors(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		for _, invoke := range []fakeapi.InvokeFunc{fakeapi.InvokeUnary, fakeapi.InvokeStreaming} {
			for _, body := range []string{"internal server error", "rate limited", "error code: 1020", "404 page not found", "down"} {
				err := fixture.invokeForError(t, invoke, body)
				assert.ErrorContains(t, err, body)
				assert.NotErrorIs(t, err, llms.ErrTruncated)
			}
			// apiKey is split across two reads, and the error must not contain the unredacted apiKey[:12].
			for _, prefix := range []string{"<html>bad key ", "{bad key "} {
				assert.ErrorContains(t, fixture.invokeForError(t, invoke, prefix+apiKey[:12], apiKey[12:]), "bad key [key]")
			}
		}
		for _, trailingError := range []string{"no upstream", formatSSEData(`{"error":{"message":"no upstream"}}`), "{\n\"error\":\n{\"message\":\"no upstream\"}}"} {
			assert.ErrorContains(t, fixture.invokeForError(t, fakeapi.InvokeStreaming, fixture.streamStart+fixture.textChunk+fixture.separator+trailingError), "no upstream")
		}
	})
}

func TestSend_DistinguishesConnectionAndSyntaxErrors(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		err := fixture.invokeForError(t, fakeapi.InvokeUnary, fixture.unaryBody[:30], errReset)
		assert.ErrorIs(t, err, errReset)
		assert.NotContains(t, err.Error(), "jsontext")
	})
}

func TestSend_DistinguishesEmptyAndTruncatedResponses(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		const usageOnlyBody = `{"usageMetadata":{"promptTokenCount":5}}`
		for _, err := range []error{fixture.invokeForError(t, fakeapi.InvokeUnary, usageOnlyBody), fixture.invokeForError(t, fakeapi.InvokeStreaming, formatSSEData(usageOnlyBody)+formatSSEData("[DONE]"))} {
			assert.Regexp(t, "has no (choices|candidates)|is not from the|malformed response", err)
			assert.NotErrorIs(t, err, llms.ErrTruncated)
		}
	})
}

func TestSend_RejectsEmptyArray(t *testing.T) {
	runForEachFixture(t, allFixtures[1:3], func(t *testing.T, fixture apiFixture) { // the gemini and palm fixtures
		assert.ErrorContains(t, fixture.invokeForError(t, fakeapi.InvokeStreaming, "[]"), "has no candidates")
	})
}

func TestSend_ReusesConnectionAndReplaysBodyOnRedirect(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		for _, body := range []string{fixture.unaryBody, fixture.formatStream() + fixture.terminator} {
			var remoteAddrs sync.Map
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				remoteAddrs.Store(req.RemoteAddr, true)
				requestBody, _ := io.ReadAll(req.Body)
				assert.Contains(t, string(requestBody), "Hello")
				if req.URL.Path != "/moved" {
					http.Redirect(w, req, "/moved", http.StatusTemporaryRedirect)
					return
				}
				_, _ = io.WriteString(w, body)
			}))
			t.Cleanup(server.Close)
			client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}}
			model := fixture.newModel(fixture.model, llms.WithBaseURL(server.URL), llms.WithHTTPClient(client), llms.WithRetries(0))
			for range 3 {
				_, err := fakeapi.InvokeStreaming(t, model, llms.Prompt("Hello"))
				require.NoError(t, err)
			}
			connectionCount := 0
			for range remoteAddrs.Range {
				connectionCount++
			}
			assert.Equal(t, 1, connectionCount)
		}
	})
}

func TestSend_ResponsesDoNotAliasPooledBuffers(t *testing.T) {
	runForEachFixture(t, allFixtures, func(t *testing.T, fixture apiFixture) {
		bodies := []string{fixture.unaryBody, fixture.formatStream() + fixture.terminator}
		responses := make([]*llms.Response, 64)
		var callerGroup sync.WaitGroup
		for i := range responses {
			callerGroup.Go(func() {
				transport := scriptedTransport{steps: []any{strings.ReplaceAll(bodies[i%2], "Hi", strconv.Itoa(i))}}
				model := fixture.newModel(fixture.model, llms.WithBaseURL("http://127.0.0.1"), llms.WithHTTPClient(&http.Client{Transport: transport}))
				var err error
				responses[i], err = model.Invoke(t.Context(), llms.Prompt("Hello"))
				assert.NoError(t, err)
			})
		}
		callerGroup.Wait()
		for i, resp := range responses {
			require.NotNil(t, resp)
			assert.Equal(t, strconv.Itoa(i), resp.Text())
		}
	})
}
