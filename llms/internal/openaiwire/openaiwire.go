// Package openaiwire implements OpenAI's Chat Completions and Responses APIs, for
// OpenAI, Azure and compatible servers. go-openai builds the requests.
package openaiwire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
	"github.com/catena/catena/llms/internal/messages"
)

// An Endpoint holds a model name, the model's traits and the connection settings.
type Endpoint struct {
	Provider string // the Payload.Provider of the payloads that the endpoint encodes and decodes
	Model    string
	Traits   Traits // the zero value for a third-party model on a compatible server
	Conn     llms.Connection

	Header       http.Header             // HTTP headers added to each request
	ConfigureSDK func(*sdk.ClientConfig) // optional; overrides the SDK's configuration
}

// ResponsesOption is the name of the boolean provider option that selects the
// Responses API (true) or Chat Completions (false).
const ResponsesOption = "WithResponses"

// Generate sends req once to the API that [ResponsesOption] selects, and streams the
// response to emit if emit is non-nil. If ResponsesOption is unset, Generate uses the
// Responses API if supportsResponses and endpoint.Traits.IsReasoningModel are true and req
// has no seed and no stop sequences.
func Generate(ctx context.Context, endpoint *Endpoint, supportsResponses bool, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	useResponses, ok := endpoint.Conn.Options[ResponsesOption].(bool)
	if !ok {
		useResponses = supportsResponses && endpoint.Traits.IsReasoningModel && req.Settings.Seed == nil && len(req.Settings.Stop) == 0
	}
	if useResponses {
		return generateResponses(ctx, endpoint, req, emit)
	}
	return GenerateChat(ctx, endpoint, req, emit)
}

// send adds e.Header to the request that callSDK builds, sets overrides in its body, sends
// the request and returns the response that decoder builds.
func (e *Endpoint) send(ctx context.Context, overrides map[string]any, decoder apiclient.Decoder, callSDK func(*sdk.Client) error) (*llms.Response, error) {
	if e.Model == "" {
		return nil, errors.New(`the model name is empty, expected one such as "gpt-6-luna"`)
	}
	if extraBody := apiclient.GetExtraBody(e.Conn); extraBody != nil {
		var fields struct{ N float64 }
		if json.Unmarshal(extraBody, &fields) == nil && fields.N > 1 {
			return nil, fmt.Errorf("%w: WithExtraBody sets n above 1, but a response holds one choice: make several calls", llms.ErrUnsupported)
		}
	}
	httpRequest, err := apiclient.CaptureRequest(func(interceptor *apiclient.Interceptor) error {
		config := sdk.DefaultConfig(e.Conn.APIKey)
		config.BaseURL, config.HTTPClient = e.Conn.BaseURL, interceptor
		if e.ConfigureSDK != nil {
			e.ConfigureSDK(&config)
		}
		return callSDK(sdk.NewClientWithConfig(config))
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(httpRequest.Header, e.Header)
	if httpRequest.Body, err = overrideFields(httpRequest.Body, overrides); err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	return apiclient.Send(ctx, e.Conn, httpRequest, decoder)
}

// A baseDecoder accumulates and emits the text and tool calls of a Chat Completions or Responses call.
type baseDecoder struct {
	endpoint *Endpoint
	req      *llms.Request
	emit     apiclient.EmitFunc
	text     strings.Builder
	calls    []*callBuffer
}

// A callBuffer accumulates a streamed tool call.
type callBuffer struct {
	index     *int // the call's index in the wire format; nil if the server sent no index
	id, name  string
	arguments strings.Builder
}

func (d *baseDecoder) appendText(text string) error {
	d.text.WriteString(text)
	return d.emit.Emit(llms.Delta{Text: text})
}

func (d *baseDecoder) appendArguments(callIndex int, text string) error {
	call := d.calls[callIndex]
	call.arguments.WriteString(text)
	return d.emit.Emit(llms.Delta{Call: callIndex + 1, Name: call.name, Text: text})
}

func (d *baseDecoder) appendCallParts(message *llms.Message) {
	for _, call := range d.calls {
		message.Parts = append(message.Parts, llms.Part{ToolCall: &llms.ToolCall{ID: call.id, Name: call.name, Arguments: call.arguments.String()}})
	}
}

// A payload holds the reasoning of a response. Later requests must resend the
// reasoning to Model, and omit it for other models, which reject it.
type payload struct {
	Model     string            `json:"model"`
	Reasoning string            `json:"reasoning_content,omitempty"` // reasoning text from a Chat Completions server such as DeepSeek
	Items     []json.RawMessage `json:"items,omitempty"`             // output items from the Responses API
}

// encodePayload returns content as the payload of a response from e.
func (e *Endpoint) encodePayload(content payload) *llms.Payload {
	content.Model = e.Model
	data, _ := json.Marshal(content) // cannot fail: Items were parsed from valid JSON
	return &llms.Payload{Provider: e.Provider, Data: data}
}

// decodePayload returns the payload of message, or the zero value if the payload is corrupt
// or from another provider or model.
func (e *Endpoint) decodePayload(message llms.Message) payload {
	if content, err := messages.DecodePayload[payload](message, e.Provider); err == nil && content.Model == e.Model {
		return content
	}
	return payload{}
}
