package llmtest_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/stream"
)

func ExampleReply() {
	model := llmtest.Reply("one", "two")
	for _, question := range []string{"a", "b", "c"} {
		resp, err := model.Invoke(context.Background(), llms.Prompt(question))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(resp.Text())
	}
	fmt.Println(model.Requests())
	// Output:
	// one
	// two
	// two
	// [a b c]
}

func ExampleFunc() {
	model := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return nil, llms.ErrQuota })
	_, err := model.Invoke(context.Background(), llms.Prompt("Hi"))
	fmt.Println(err)
	// Output: llmtest/scripted: quota exhausted
}

func TestReply_RespondsToRequiredToolChoice(t *testing.T) {
	fakeapi.RunUnaryAndStreaming(t, func(t *testing.T, invoke fakeapi.InvokeFunc) {
		for _, choice := range []llms.ToolChoice{llms.ToolNamed("f"), {Mode: llms.ToolRequired}} {
			req := &llms.Request{Messages: []llms.Message{llms.User("Hi")}, Tools: []llms.Tool{{Name: "f"}}, ToolChoice: choice}
			resp, err := invoke(t, llmtest.Reply(`{"a":"é"}`), req)
			require.NoError(t, err)
			assert.Equal(t, []llms.ToolCall{{ID: "call_1", Name: "f", Arguments: `{"a":"é"}`}}, resp.ToolCalls())
		}
	})
}

func TestModel_StreamsFourByteChunks(t *testing.T) {
	model := llmtest.Reply("0123456789")
	for _, m := range []llms.LLM{model, model.With(llms.WithSeed(1))} {
		var actual []string
		_, err := stream.Invoke(t.Context(), m, llms.Prompt("Hi"), func(e *stream.Event[*llms.Response]) error {
			actual = append(actual, e.Text)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, []string{"0123", "4567", "89"}, actual)
	}
	_, err := fakeapi.InvokeAndCancel(t, model, llms.Prompt("Hi"))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestModel_RecordsLast1000Requests(t *testing.T) {
	model := llmtest.Reply("ok")
	var wg sync.WaitGroup
	for range 1001 {
		wg.Go(func() { _, _ = model.Invoke(t.Context(), llms.Prompt("early")) })
	}
	wg.Wait()
	_, err := model.Invoke(t.Context(), llms.Prompt("last"))
	require.NoError(t, err)
	require.Len(t, model.Requests(), 1000)
	assert.Equal(t, "last", model.Requests()[999].String())
}

func TestFunc_DefaultsFinishReason(t *testing.T) {
	originalResponse := &llms.Response{Message: llms.Assistant("ok")}
	resp, err := llmtest.Func(func(*llms.Request) (*llms.Response, error) { return originalResponse, nil }).Invoke(t.Context(), llms.Prompt("Hi"))
	require.NoError(t, err)
	assert.Equal(t, llms.FinishStop, resp.Finish)
	assert.Equal(t, &llms.Response{Message: llms.Assistant("ok")}, originalResponse)
}

func TestReply_FailsWithoutTexts(t *testing.T) {
	_, err := llmtest.Reply().Invoke(t.Context(), llms.Prompt("Hi"))
	assert.ErrorContains(t, err, "no texts")
}
