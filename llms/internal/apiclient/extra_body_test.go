package apiclient

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

// An echoProvider responds with its own string value, a JSON request body, after applying mergeExtraBody.
type echoProvider string

func (echoProvider) Service() llms.Service                          { return llms.Service{Name: "echo"} }
func (echoProvider) Capabilities(llms.Connection) llms.Capabilities { return llms.Capabilities{} }

func (p echoProvider) Generate(ctx context.Context, _ *llms.Request, _ func(llms.Delta) error) (*llms.Response, error) {
	body, err := mergeExtraBody(llms.ConnectionFrom(ctx), []byte(p))
	return &llms.Response{Message: llms.Assistant(string(body)), Finish: llms.FinishStop}, err
}

func TestWithExtraBody_AppliesMergePatch(t *testing.T) {
	const body = `{"z":9007199254740993,"config":{"y":1,"b":2},"list":[1]}`
	invokeWithOption := func(opt llms.Option) (*llms.Response, error) {
		return llms.NewModel("m", echoProvider(body), opt).Invoke(t.Context(), llms.Prompt("Hi."))
	}
	for expected, fields := range map[string]map[string]any{
		body: nil,
		`{"z":9007199254740993,"config":{"y":1,"b":3,"a":4},"list":[2]}`: {"config": map[string]int{"a": 4, "b": 3}, "list": []int{2}},
		`{"config":{"b":2},"list":[1],"new":{"z":null,"a":1}}`:           {"z": nil, "config": map[string]any{"y": nil}, "new": json.RawMessage(`{"z":null,"a":1}`)},
	} {
		resp, err := invokeWithOption(WithExtraBody("echo", fields))
		require.NoError(t, err)
		require.Equal(t, expected, resp.Text())
	}
	_, err := invokeWithOption(WithExtraBody("echo", map[string]any{"f": func() {}}))
	require.ErrorContains(t, err, "WithExtraBody: json: unsupported type")
	_, err = invokeWithOption(WithExtraBody("other", map[string]any{"a": 1}))
	require.ErrorIs(t, err, llms.ErrUnsupported)
}
