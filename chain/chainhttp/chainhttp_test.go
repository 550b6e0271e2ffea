package chainhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/chainhttp"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
	"github.com/catena/catena/trace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const eventStreamType = "text/event-stream"

func newRequest(body, accept string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", accept)
	return r
}

func serveRequest(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func newStructuredStep[O any](m llms.LLM, opts ...chain.Option) chain.Chain[string, O] {
	return chain.New(prompt.Must[string]("{x}"), m, outputparser.Structured(outputparser.For[O]()), append(opts, chain.Name("extract"))...)
}

func newIdentityStep[T any]() chain.Chain[T, T] {
	return chain.Func("identity", func(_ context.Context, in T) (T, error) { return in, nil })
}

type booking struct {
	Name   string   `json:"name"`
	Guests int64    `json:"guests" jsonschema:"minimum=1"`
	Notes  []string `json:"notes,omitempty"`
	Table  *int     `json:"table"`
	Admin  bool     `json:"-"`
}

func (b booking) Validate() error {
	if b.Name == "nobody" {
		return errors.New("name is reserved")
	}
	return nil
}

func TestHandler_PassesValidInputUnchanged(t *testing.T) {
	h := chainhttp.Handler(newIdentityStep[booking]())
	for _, body := range []string{
		`{"name":"a","guests":9007199254740993,"table":null}`,
		`{"name":"<think>x</think> ` + "```" + `","guests":1,"notes":["a","b","..."],"table":4}`,
		`{"name":"string","guests":1,"notes":["string"],"table":null}`,
	} {
		for _, requestBody := range []string{body, "\uFEFF" + body + "\r\n"} {
			w := serveRequest(h, newRequest(requestBody, "*/*"))
			assert.Equal(t, http.StatusOK, w.Code)
			assert.Equal(t, body+"\n", w.Body.String())
			assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
			assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
		}
	}
}

func TestHandler_RejectsInvalidInputWithoutRepair(t *testing.T) {
	h := chainhttp.Handler(chain.Func("never", func(context.Context, booking) (int, error) {
		t.Error("the chain was invoked with invalid input")
		return 0, nil
	}))
	for body, expected := range map[string]string{
		``:                                   `the document is empty`,
		`{"name":"a","guests":1,}`:           `"invalid_json"`,
		`{"name":"a","guests":1`:             `"invalid_json"`,
		`{'name':'a','guests':1}`:            `"invalid_json"`,
		`{"name":"a","guests":1} {}`:         `"invalid_json"`,
		`{"name":"a","name":"b","guests":1}`: `duplicate`,
		"{\"name\":\"\xff\",\"guests\":1}":   `UTF-8`,
		strings.Repeat("[", 300) + strings.Repeat("]", 300): `more than 256 levels`,
		strings.Repeat("[", 500_000):                        `"invalid_json"`,
		`null`:                                              `"path":""`,
		`[{"name":"a","guests":1}]`:                         `"path":""`,
		`{"name":"a","guests":"2"}`:                         `{"path":"/guests","message":"want an integer, got \"2\""}`,
		`{"name":"a","guests":0}`:                           `"path":"/guests"`,
		`{"name":"a","guests":1e30}`:                        `"path":"/guests"`,
		`{"name":null,"guests":1}`:                          `"path":"/name"`,
		`{"Name":"a","guests":1}`:                           `"path":"/name"`,
		`{"name":"a","guests":1,"Admin":true}`:              `"path":"/Admin"`,
		`{"name":"a","guests":1,"notes":["",3]}`:            `"path":"/notes/1"`,
		`{"name":"nobody","guests":1}`:                      `name is reserved`,
		`{"name":"a","guests":1,"notes":[` + strings.Repeat("1,", 9999) + `1]}`: `"path":"/notes/49"`,
	} {
		for _, accept := range []string{"", eventStreamType} {
			w := serveRequest(h, newRequest(body, accept))
			assert.Equal(t, http.StatusBadRequest, w.Code, "%.50s", body)
			assert.Contains(t, w.Body.String(), expected, "%.50s", body)
			assert.Less(t, w.Body.Len(), 5000)
		}
	}
}

func TestHandler_ValidatesMethodContentTypeAndSize(t *testing.T) {
	h := chainhttp.Handler(newIdentityStep[string](), chainhttp.MaxBody(5))
	for contentType, expected := range map[string]int{
		"": 415, "text/plain": 415, "application/x-www-form-urlencoded": 415, "multipart/form-data; boundary=x": 415,
		"text/plain; application/json": 415, "application/json, text/plain": 415, "application/json;a=b, text/plain": 415,
		"Application/JSON; charset=utf-8": 200,
	} {
		r := newRequest(`"abc"`, "")
		r.Header.Set("Content-Type", contentType)
		assert.Equal(t, expected, serveRequest(h, r).Code, contentType)
	}
	r := newRequest(`"abc"`, "")
	r.Method = http.MethodGet
	w := serveRequest(h, r)
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
	assert.Equal(t, "POST", w.Header().Get("Allow"))

	w = serveRequest(h, newRequest(`"abcd"`, ""))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code)
	assert.Contains(t, w.Body.String(), "longer than 5 bytes")
	assert.Equal(t, http.StatusRequestEntityTooLarge, serveRequest(chainhttp.Handler(newIdentityStep[string]()), newRequest(`"`+strings.Repeat("a", 1<<20)+`"`, "")).Code)
}

func TestHandler_PanicsOnInvalidArguments(t *testing.T) {
	assert.Panics(t, func() { chainhttp.Handler(newIdentityStep[chan int]()) })
	assert.Panics(t, func() { chainhttp.Handler[int, int](nil) })
	assert.Panics(t, func() { chainhttp.MaxBody(0) })
}

func TestHandler_NegotiatesContentType(t *testing.T) {
	for accept, expected := range map[string]string{
		"": "application/json", "*/*": "application/json", "text/event-stream;q=0": "application/json",
		eventStreamType: eventStreamType, "application/json, text/event-stream; q=0.9": eventStreamType,
	} {
		assert.Equal(t, expected, serveRequest(chainhttp.Handler(newIdentityStep[int]()), newRequest("1", accept)).Header().Get("Content-Type"), accept)
	}
}

// externalChain implements only Invoke, and does not recover panics.
type externalChain func() (float64, error)

func (f externalChain) Invoke(context.Context, string) (float64, error) { return f() }

func newFailingStep(err error) chain.Chain[string, float64] {
	return newStructuredStep[float64](llmtest.Func(func(*llms.Request) (*llms.Response, error) { return nil, err }))
}

func newStepWithFinishReason(finishReason llms.FinishReason) chain.Chain[string, float64] {
	return newStructuredStep[float64](llmtest.Func(func(*llms.Request) (*llms.Response, error) {
		return &llms.Response{Message: llms.Assistant("SECRET"), Finish: finishReason}, nil
	}))
}

func TestHandler_MapsErrorsToStatusWithoutLeakingText(t *testing.T) {
	newAPIError := func(status int, kind error) error {
		return &llms.APIError{Status: status, Kind: kind, Message: "SECRET"}
	}
	for _, c := range []struct {
		chain          chain.Chain[string, float64]
		expectedStatus int
		expectedCode   string
	}{
		{newFailingStep(newAPIError(401, llms.ErrAuth)), 502, "upstream"},
		{newFailingStep(newAPIError(500, nil)), 502, "upstream"},
		{newFailingStep(newAPIError(429, llms.ErrRateLimited)), 503, "unavailable"},
		{newFailingStep(newAPIError(402, llms.ErrQuota)), 503, "unavailable"},
		{newFailingStep(newAPIError(400, llms.ErrContextLength)), 413, "too_large"},
		{newFailingStep(newAPIError(0, context.DeadlineExceeded)), 504, "timeout"},
		{newFailingStep(fmt.Errorf("SECRET: %w", trace.ErrBudget)), 429, "budget"},
		{newFailingStep(errors.New("SECRET")), 500, "internal"},
		{newStepWithFinishReason(llms.FinishRefused), 422, "refused"},
		{newStepWithFinishReason(llms.FinishLength), 502, "bad_reply"},
		{newStepWithFinishReason(llms.FinishStop), 502, "bad_reply"},
		{externalChain(func() (float64, error) { panic(&chainhttp.Error{Status: 404, Message: "SECRET"}) }), 500, "internal"},
		{externalChain(func() (float64, error) { return math.NaN(), nil }), 500, "internal"},
		{newFailingStep(fmt.Errorf("SECRET: %w", &chainhttp.Error{Status: 404, Code: "no_dish", Message: "not on the menu"})), 404, "no_dish"},
		{newFailingStep(&chainhttp.Error{Status: 200}), 500, "error"},
	} {
		var reportedErrors []error
		h := chainhttp.Handler(c.chain, chainhttp.OnError(func(_ *http.Request, err error) { reportedErrors = append(reportedErrors, err) }))
		jsonResponse, streamResponse := serveRequest(h, newRequest(`"x"`, "")), serveRequest(h, newRequest(`"x"`, eventStreamType))
		assert.Equal(t, c.expectedStatus, jsonResponse.Code)
		assert.Contains(t, jsonResponse.Body.String(), fmt.Sprintf(`{"error":{"status":%d,"code":%q,`, c.expectedStatus, c.expectedCode))
		assert.True(t, strings.HasSuffix(streamResponse.Body.String(), "event: error\ndata: "+jsonResponse.Body.String()+"\n"), streamResponse.Body)
		assert.NotContains(t, jsonResponse.Body.String()+streamResponse.Body.String(), "SECRET")
		assert.Len(t, reportedErrors, 2)
	}
}

func TestHandler_ForwardsRetryAfter(t *testing.T) {
	h := chainhttp.Handler(newFailingStep(&llms.APIError{Kind: llms.ErrRateLimited, RetryAfter: 1500 * time.Millisecond}), chainhttp.OnError(func(*http.Request, error) {}))
	assert.Equal(t, "2", serveRequest(h, newRequest(`"x"`, "")).Header().Get("Retry-After"))
}

func TestHandler_LogsCauseWithoutModelResponse(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	failsOnRetryStep := newStructuredStep[map[string]int](llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if len(req.Messages) > 1 {
			return nil, errors.New("connection reset")
		}
		return llmtest.Text(`{"a":"SECRET"}`), nil
	}))
	for expected, h := range map[string]http.Handler{
		`step="extract > model" causes="[not authorized: HTTP 401: bad key]"`: chainhttp.Handler(newFailingStep(llms.NewAPIError(401, nil, "", "bad key"))),
		`causes="[refused invalid]"`:                                          chainhttp.Handler(chain.Fallback(newStepWithFinishReason(llms.FinishRefused), newStructuredStep[float64](llmtest.Reply(`"SECRET"`)))),
		"connection reset":                                                    chainhttp.Handler(failsOnRetryStep),
		"chainhttp_test.go":                                                   chainhttp.Handler(externalChain(func() (float64, error) { panic("boom") })),
	} {
		log.Reset()
		serveRequest(h, newRequest(`"x"`, ""))
		assert.Contains(t, log.String(), expected)
		assert.NotContains(t, log.String(), "SECRET")
	}
}

func TestHandler_CancelsRunOnDisconnect(t *testing.T) {
	for _, accept := range []string{"", eventStreamType} {
		ctx, disconnect := context.WithCancel(t.Context())
		var cause error
		server := httptest.NewServer(chainhttp.Handler(chain.Func("wait", func(ctx context.Context, _ int) (int, error) {
			disconnect()
			<-ctx.Done()
			cause = ctx.Err()
			return 0, cause
		}), chainhttp.OnError(func(_ *http.Request, err error) { t.Error("unexpected OnError call:", err) })))
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("1"))
		require.NoError(t, err)
		r.Header = newRequest("", accept).Header
		if resp, err := server.Client().Do(r); err == nil {
			<-ctx.Done()
			resp.Body.Close()
		}
		server.Close()
		assert.ErrorIs(t, cause, context.Canceled)
	}
}
