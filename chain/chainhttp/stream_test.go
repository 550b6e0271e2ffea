package chainhttp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/chainhttp"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// clientState is the state of a client that has processed a stream as docs/http.md specifies.
type clientState struct {
	eventNames, steps        []string
	partialValue, finalValue any
}

var lineBreakPattern = regexp.MustCompile(`\r\n|\r|\n`)

func parseEventStream(t require.TestingT, body string) (c clientState) {
	for _, line := range lineBreakPattern.Split(body, -1) {
		key, data, _ := strings.Cut(line, ": ")
		if key == "event" {
			c.eventNames = append(c.eventNames, data)
		}
		if key != "data" {
			continue
		}
		var v any
		require.NoError(t, json.Unmarshal([]byte(data), &v))
		fields, _ := v.(map[string]any)
		switch c.eventNames[len(c.eventNames)-1] {
		case "step":
			c.steps = append(c.steps, fields["step"].(string))
		case "text":
			text, _ := c.partialValue.(string)
			c.partialValue = text + fields["text"].(string)
		case "patch":
			for _, change := range v.([]any) {
				change := change.(map[string]any)
				c.partialValue = applyChange(c.partialValue, change["path"].([]any), change)
			}
		case "restart":
			c.partialValue = nil
		case "done":
			c.finalValue = fields["value"]
		}
	}
	return c
}

func applyChange(v any, path []any, change map[string]any) any {
	if len(path) == 0 {
		if text, ok := change["append"].(string); ok {
			return v.(string) + text
		}
		return change["set"]
	}
	if key, ok := path[0].(string); ok {
		v.(map[string]any)[key] = applyChange(v.(map[string]any)[key], path[1:], change)
		return v
	}
	list, i := v.([]any), int(path[0].(float64))
	if i == len(list) {
		list = append(list, nil)
	}
	list[i] = applyChange(list[i], path[1:], change)
	return list
}

func requestEventStream[O any](c chain.Chain[string, O], opts ...chainhttp.Option) string {
	return serveRequest(chainhttp.Handler(c, opts...), newRequest(`"x"`, eventStreamType)).Body.String()
}

func newTextStep(responses ...string) chain.Chain[string, string] {
	return chain.New(prompt.Must[string]("{x}"), llmtest.Reply(responses...), outputparser.Text(), chain.Name("write"))
}

type dish struct {
	Name  string   `json:"name"`
	Steps []string `json:"steps"`
	Cost  string   `json:"-"`
}

func TestStream_TextCannotInjectEvents(t *testing.T) {
	const response = "a\n\nevent: done\ndata: {\"value\":1}\n\n\r\revent: error\rdata: {}\r\n\r\nid: 7 é😀"
	c := parseEventStream(t, requestEventStream(chain.Pipe(newTextStep("SECRET"), chain.Func("x\n\nevent: done", func(ctx context.Context, in string) (string, error) {
		return chain.Tail(ctx, newTextStep(response), in)
	}))))
	assert.Equal(t, []any{response, response}, []any{c.partialValue, c.finalValue})
	assert.Equal(t, []string{"write", "x\n\nevent: done", "x\n\nevent: done > write"}, c.steps)
	assert.Regexp(t, `^(step )+(text )+done$`, strings.Join(c.eventNames, " "))
}

func TestStream_SendsOnlyOutputFields(t *testing.T) {
	const response = `SECRET prose. {"name":"fish pie","why":"SECRET","Cost":"SECRET","steps":["poach","bake"]}`
	body := requestEventStream(newStructuredStep[dish](llmtest.Reply(response)))
	c := parseEventStream(t, body)
	assert.NotContains(t, body, "SE")
	assert.Equal(t, map[string]any{"name": "fish pie", "steps": []any{"poach", "bake"}}, c.finalValue)
	assert.Equal(t, c.finalValue, c.partialValue)
	assert.Contains(t, body, `{"path":["name"],"append":`)

	assert.Equal(t, []string{"step", "done"}, parseEventStream(t, requestEventStream(newStructuredStep[dish](llmtest.Reply("{}", response)), chainhttp.StepsOnly())).eventNames)

	wrappedStep := chain.New(prompt.Must[string]("{x}"), llmtest.Reply(`{"value":"fish pie","why":"SECRET"}`), outputparser.Native(outputparser.For[string]()), chain.Reasks(0))
	assert.NotContains(t, requestEventStream(wrappedStep, chainhttp.OnError(func(*http.Request, error) {})), "SE")
}

func TestStream_RestartsAfterRejectedResponse(t *testing.T) {
	c := parseEventStream(t, requestEventStream(newStructuredStep[dish](llmtest.Reply(`{"name":"first draft"}`, `{"name":"b","steps":["c"]}`))))
	assert.Regexp(t, `^step (patch )+restart (patch )+done$`, strings.Join(c.eventNames, " "))
	assert.Equal(t, c.finalValue, c.partialValue)
}

func TestStream_PatchesReconstructAnyValueSequence(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "a", "ab", "abé", "b", "\n"})
	var newValueGenerator func(depth int) *rapid.Generator[any]
	newValueGenerator = func(depth int) *rapid.Generator[any] {
		leafGenerator := rapid.OneOf(text.AsAny(), rapid.SampledFrom([]any{nil, true, false, 1.0, 12.0}))
		if depth == 0 {
			return leafGenerator
		}
		return rapid.OneOf(leafGenerator, rapid.SliceOfN(newValueGenerator(depth-1), 0, 3).AsAny(), rapid.MapOfN(text, newValueGenerator(depth-1), 0, 3).AsAny())
	}
	sequenceGenerator := rapid.SliceOfN(newValueGenerator(3), 1, 5)
	for seed := range 300 {
		sequence := sequenceGenerator.Example(seed)
		w := httptest.NewRecorder()
		chainhttp.Stream(w, newRequest("", ""), func(yield func(chain.Update[any], error) bool) {
			for _, v := range sequence {
				yield(chain.Update[any]{Value: v, Text: strings.Repeat("x", 500)}, nil)
			}
		})
		require.Equal(t, sequence[len(sequence)-1], parseEventStream(t, w.Body.String()).partialValue, "seed %d", seed)
	}
}

// newLongResponseStreams returns, for each kind of output, a function that streams a
// model response of approximately responseBytes and returns the HTTP response body.
func newLongResponseStreams(responseBytes int) map[string]func() string {
	padding := strings.Repeat("word ", responseBytes/5)
	newStructuredStream := func(response string) func() string {
		c := newStructuredStep[map[string]any](llmtest.Reply(response))
		return func() string { return requestEventStream(c) }
	}
	var keys strings.Builder
	for i := range responseBytes / 15 {
		fmt.Fprintf(&keys, `"k%d":"word",`, responseBytes-i)
	}
	return map[string]func() string{
		"text":     func() string { return requestEventStream(newTextStep(padding)) },
		"string":   newStructuredStream(`{"a":"` + padding + `"}`),
		"list":     newStructuredStream(`{"a":[` + strings.Repeat(`{"b":"some words"},`, responseBytes/19) + `{}]}`),
		"map":      newStructuredStream(`{` + keys.String() + `"z":1}`),
		"long key": newStructuredStream(`{"` + padding[:responseBytes/2] + `":"` + padding[:responseBytes/2] + `"}`),
	}
}

func TestStream_OutputIsLinearInResponseSize(t *testing.T) {
	for _, responseBytes := range []int{1000, 4000} {
		for outputKind, stream := range newLongResponseStreams(responseBytes) {
			body, maxBytes := stream(), 20*responseBytes
			if outputKind == "long key" {
				maxBytes = 100 * responseBytes
			}
			assert.Less(t, len(body), maxBytes, outputKind)
			assert.Greater(t, len(parseEventStream(t, body).eventNames), 10, outputKind)
			assert.Contains(t, body, "event: done")
		}
	}
}

func BenchmarkStream(b *testing.B) {
	for _, outputKind := range []string{"text", "string", "list", "map", "long key"} {
		for _, responseBytes := range []int{4 << 10, 64 << 10, 256 << 10} {
			stream := newLongResponseStreams(responseBytes)[outputKind]
			b.Run(fmt.Sprintf("%s/%dKB", outputKind, responseBytes>>10), func(b *testing.B) {
				b.SetBytes(int64(responseBytes))
				var sentBytes int
				for b.Loop() {
					sentBytes = len(stream())
				}
				b.ReportMetric(float64(sentBytes)/float64(responseBytes), "sent/byte")
			})
		}
	}
}

func BenchmarkHandler_JSON(b *testing.B) {
	h := chainhttp.Handler(newIdentityStep[booking]())
	b.ReportAllocs()
	for b.Loop() {
		if w := serveRequest(h, newRequest(`{"name":"a","guests":2,"notes":["by the window"]}`, "")); w.Code != http.StatusOK {
			b.Fatal(w.Body)
		}
	}
}

// nameInitial panics in MarshalJSON while Name is empty.
type nameInitial struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func (i nameInitial) MarshalJSON() ([]byte, error) {
	return []byte("[\n\"" + i.Name[:1] + "\"\n]"), nil
}

func TestStream_SkipsUnserializablePartialValue(t *testing.T) {
	c := parseEventStream(t, requestEventStream(newStructuredStep[nameInitial](llmtest.Reply(`{"id":1,     "name":"cod"}`))))
	assert.Equal(t, []any{"c"}, c.finalValue)
	assert.Equal(t, c.finalValue, c.partialValue)
}

func TestStream_SendsHeartbeatsWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := requestEventStream(chain.Func("slow", func(context.Context, string) (int, error) {
			time.Sleep(50 * time.Second)
			return 1, nil
		}))
		assert.Equal(t, "id: 1\n\n:\n\n:\n\n:\n\nevent: done\ndata: {\"value\":1}\n\n", body)
	})
}

// stalledWriter simulates a client that stops reading: the fourth Write blocks until
// the write deadline. stalledWriter does not implement http.Flusher.
type stalledWriter struct {
	http.ResponseWriter
	writeCount int
	deadline   time.Time
}

func (s *stalledWriter) SetWriteDeadline(t time.Time) error {
	s.deadline = t
	return nil
}

func (s *stalledWriter) Write(p []byte) (int, error) {
	if s.writeCount++; s.writeCount < 4 {
		return len(p), nil
	}
	time.Sleep(time.Until(s.deadline))
	return 0, errors.New("timeout")
}

func TestStream_CancelsRunOnWriteTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := &stalledWriter{ResponseWriter: httptest.NewRecorder()}, time.Now()
		runErr := errors.New("the run did not end")
		chainhttp.Handler(chain.Func("long", func(ctx context.Context, in string) (out string, _ error) {
			out, runErr = chain.Tail(ctx, newTextStep(strings.Repeat("word ", 100)), in)
			return out, runErr
		})).ServeHTTP(w, newRequest(`"x"`, eventStreamType))
		assert.Equal(t, 30*time.Second, time.Since(start))
		assert.Equal(t, 4, w.writeCount)
		assert.ErrorIs(t, runErr, context.Canceled)
	})
}

func TestStream_FlushesEventsAndIgnoresReconnect(t *testing.T) {
	outputs := make(chan string)
	c := chain.Pipe(newIdentityStep[string](), chain.Func("wait", func(context.Context, string) (string, error) { return <-outputs, nil }))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chainhttp.Stream(w, r, chain.Stream(r.Context(), c, "x"))
	}))
	defer server.Close()
	r, err := http.NewRequest(http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	resp, err := server.Client().Do(r)
	require.NoError(t, err)
	defer resp.Body.Close()
	var body string
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if body += lines.Text() + "\n"; lines.Text() == `data: {"step":"wait"}` {
			outputs <- "served"
		}
	}
	assert.Equal(t, "served", parseEventStream(t, body).finalValue)

	r.Header.Set("Last-Event-ID", "1")
	reconnectResp, err := server.Client().Do(r)
	require.NoError(t, err)
	defer reconnectResp.Body.Close()
	assert.Equal(t, http.StatusNoContent, reconnectResp.StatusCode)
}
