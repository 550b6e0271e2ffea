package fakeapi

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/stream"
)

// An InvokeFunc makes one model call.
type InvokeFunc func(*testing.T, llms.LLM, *llms.Request) (*llms.Response, error)

// RunUnaryAndStreaming runs test as two subtests, with InvokeUnary and with
// InvokeStreaming.
func RunUnaryAndStreaming(t *testing.T, test func(t *testing.T, invoke InvokeFunc)) {
	t.Run("unary", func(t *testing.T) { test(t, InvokeUnary) })
	t.Run("streaming", func(t *testing.T) { test(t, InvokeStreaming) })
}

// InvokeUnary sends req to m without streaming.
func InvokeUnary(t *testing.T, m llms.LLM, req *llms.Request) (*llms.Response, error) {
	return m.Invoke(t.Context(), req)
}

// InvokeStreaming sends req to m with streaming, and asserts that the concatenated chunks equal the
// response's text and tool arguments.
func InvokeStreaming(t *testing.T, m llms.LLM, req *llms.Request) (*llms.Response, error) {
	t.Helper()
	chunks := map[int][]string{}
	resp, err := stream.Invoke(t.Context(), m, req, func(e *stream.Event[*llms.Response]) error {
		if e.Restart {
			clear(chunks)
		}
		chunks[e.ToolCall] = append(chunks[e.ToolCall], e.Text)
		return nil
	})
	if err != nil {
		return nil, err
	}
	expected := []string{resp.Text()}
	for _, c := range resp.ToolCalls() {
		expected = append(expected, c.Arguments)
	}
	for i, text := range expected {
		if text != "" && assert.Contains(t, chunks, i, "no chunk was streamed for %q", text) {
			assert.Equal(t, text, strings.Join(chunks[i], ""), "the concatenated chunks")
		}
	}
	return resp, nil
}

// InvokeAndCancel sends req to m with a sink that returns [context.Canceled] for the first chunk.
func InvokeAndCancel(t *testing.T, m llms.LLM, req *llms.Request) (*llms.Response, error) {
	return stream.Invoke(t.Context(), m, req, func(*stream.Event[*llms.Response]) error { return context.Canceled })
}

// SetEnv clears every environment variable that a hosted provider reads, so that no
// test can reach a real API. SetEnv then sets pairs, which alternates names and values.
func SetEnv(t *testing.T, pairs ...string) {
	for _, name := range []string{
		"OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "OPENAI_PROJECT_ID",
		"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL",
		"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL",
	} {
		t.Setenv(name, "")
	}
	for i := 0; i < len(pairs); i += 2 {
		t.Setenv(pairs[i], pairs[i+1])
	}
}
