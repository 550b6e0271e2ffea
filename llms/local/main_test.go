package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/internal/testutil/llamatest"
	"github.com/catena/catena/llms"
)

func TestMain(m *testing.M) {
	llamatest.ServeIfLlamaServer()
	if len(os.Args) == 4 && os.Args[1] == "program" {
		runClientProgram(os.Args[2], os.Args[3])
	}
	m.Run()
	if sharedModel.Model != nil {
		_ = sharedModel.Close()
	}
}

// runClientProgram simulates a user's program that makes one call to the model file at modelPath, using the
// server at serverPath. The program never closes the model, and exits at EOF on standard input.
func runClientProgram(serverPath, modelPath string) {
	if _, err := New(modelPath, WithServer(serverPath), minimalOptions).Invoke(context.Background(), llms.Prompt("Hi")); ignoreTruncation(err) != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// singleThreadArgs prevents the server from busy-waiting for a core that another
// test is using.
var singleThreadArgs = []string{"--threads", "1"}

// minimalOptions minimizes the server's start time and response time.
var minimalOptions = llms.ForProvider(providerName, WithSlots(2), WithContextSize(512), WithArgs(singleThreadArgs...), llms.WithMaxTokens(1))

// ignoreTruncation returns nil if err reports a truncated response, and otherwise
// err.
func ignoreTruncation(err error) error {
	if getPartialResponse(nil, err) != nil {
		return nil
	}
	return err
}

var sharedModel struct {
	sync.Once
	*llms.Model
}

// getRealModel returns the test model on a server that all tests share.
func getRealModel(t *testing.T) *llms.Model {
	t.Helper()
	serverPath, modelPath := llamatest.RequireRealModel(t)
	sharedModel.Do(func() {
		sharedModel.Model = New(modelPath, WithServer(serverPath), WithArgs(singleThreadArgs...), WithProgress(io.Discard), llms.WithTemperature(0))
	})
	return sharedModel.Model
}

// getToolModel returns the test model with a chat template that supports tools.
func getToolModel(t *testing.T) *llms.Model {
	t.Helper()
	return getRealModel(t).With(WithSlots(1), WithContextSize(1024), WithArgs(append(singleThreadArgs, "--chat-template-file", "testdata/tools.jinja")...))
}

// getFakeServer returns the paths of a fake llama-server, which echoes each
// request, and of a model file for it.
func getFakeServer(t testing.TB) (serverPath, modelPath string) {
	t.Helper()
	serverPath, err := os.Executable()
	require.NoError(t, err)
	return serverPath, llamatest.WriteGGUF(t, llamacpp.Token{Text: "a"}, llamacpp.Token{Text: "<|im_end|>", Control: true})
}

func newFakeModel(t *testing.T, opts ...llms.Option) *llms.Model {
	t.Helper()
	serverPath, modelPath := getFakeServer(t)
	return newTestModel(t, modelPath, WithServer(serverPath)).With(opts...)
}

// newTestModel returns New(name, opts...), and closes the model when t ends.
func newTestModel(t *testing.T, name string, opts ...llms.Option) *llms.Model {
	m := New(name, opts...)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

// getPartialResponse returns the response in err if err is a ReplyError that matches
// llms.ErrTruncated, and resp otherwise.
func getPartialResponse(resp *llms.Response, err error) *llms.Response {
	if responseErr, ok := errors.AsType[*llms.ReplyError](err); ok && errors.Is(err, llms.ErrTruncated) {
		return responseErr.Response
	}
	return resp
}

// mustInvoke sends req to m and returns the complete or truncated response. Any error other
// than llms.ErrTruncated fails the test.
func mustInvoke(t *testing.T, m *llms.Model, req *llms.Request) *llms.Response {
	t.Helper()
	resp, err := m.Invoke(t.Context(), req)
	require.NoError(t, ignoreTruncation(err))
	return getPartialResponse(resp, err)
}
