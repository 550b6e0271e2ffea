package anthropic_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/llms/providertest"
)

func TestProvider_PassesConformanceSuite(t *testing.T) {
	toFakeResponse := func(response providertest.Reply) fakeapi.AnthropicResponse {
		return fakeapi.AnthropicResponse{Model: currentModel, Signature: response.Signature, Text: response.Text, Calls: response.Calls, Finish: response.Finish, Usage: response.Usage}
	}
	providertest.Run(t, providertest.Adapter{
		New:     func(opts ...llms.Option) *llms.Model { return anthropic.New(currentModel, opts...) },
		Streams: func(_ *http.Request, body []byte) bool { return bytes.Contains(body, []byte(`"stream":true`)) },
		Whole:   func(response providertest.Reply) string { return toFakeResponse(response).FormatBody() },
		Stream: func(response providertest.Reply) ([]string, string) {
			events, end := toFakeResponse(response).FormatEvents()
			if response.Error != "" {
				_, body := formatError(providertest.ServerError, response.Error)
				end = "event: error\ndata: " + body + "\n\n"
			}
			return events, end
		},
		Error: formatError,
	})
}

func formatError(errorKind providertest.Fault, message string) (int, string) {
	resp := map[providertest.Fault]fakeapi.Response{
		providertest.RateLimited:   fakeapi.NewAnthropicError(429, "rate_limit_error", message),
		providertest.Quota:         fakeapi.NewAnthropicError(402, "billing_error", message),
		providertest.InvalidAPIKey: fakeapi.NewAnthropicError(401, "authentication_error", message),
		providertest.BadRequest:    newInvalidRequestError(message),
		providertest.ContextLength: newInvalidRequestError("prompt is too long: " + message),
		providertest.ServerError:   fakeapi.NewAnthropicError(529, "overloaded_error", message),
	}[errorKind]
	return resp.Status, resp.Body
}

func TestResponse_MatchesRecordings(t *testing.T) {
	for _, recording := range fakeapi.LoadRecordings(t, "anthropic") {
		t.Run(recording.File, func(t *testing.T) {
			invoke := fakeapi.InvokeUnary
			if recording.IsStreamed() {
				invoke = fakeapi.InvokeStreaming
			}
			model, server := newTestModel(t, olderModel, recording.ToResponse(), fakeapi.NewTextResponse("Done."))
			req := &llms.Request{Messages: userGreeting, Tools: tools}
			resp, err := invoke(t, model, req)
			recording.Check(t, resp, err)
			for _, signature := range recording.Expect.Signatures {
				_, err = invoke(t, model, fakeapi.AppendFollowUp(t, req, resp))
				require.NoError(t, err)
				assert.Equal(t, signature.Value, server.LastRequest().LookupText("messages.1.content.0.signature"))
				assert.Equal(t, recording.Expect.Reasoning, server.LastRequest().LookupText("messages.1.content.0.thinking"))
			}
		})
	}
}
