package langchain

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	lc "github.com/tmc/langchaingo/llms"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
)

const (
	providerName   = "langchain"
	callOptionsKey = "WithCallOptions"
)

// FromModel returns m as a Catena model with retries, a timeout and streaming. A
// truncated or refused response is an error. name must be unique, because errors,
// traces and cache keys identify the model by name.
//
// The returned model supports format instructions, and function calls if m supports tools;
// langchaingo has no JSON Schema mode. m determines the API key, base URL and HTTP client.
//
// Some langchaingo clients, such as Ollama's, report no stop reason. Truncation is
// then detected only if the output token count reaches [llms.WithMaxTokens].
func FromModel(name string, m lc.Model, opts ...llms.Option) *llms.Model {
	p := &provider{model: m, traits: lookupClientTraits(m), payloadOwner: providerName + "/" + name}
	p.reportsStopReason.Store(p.traits.reportsStopReason)
	return llms.NewModel(name, p, opts...)
}

// WithCallOptions passes langchaingo call options to a model from [FromModel].
func WithCallOptions(opts ...lc.CallOption) llms.Option {
	return llms.ProviderOption(providerName, callOptionsKey, callOptionList(slices.Clone(opts)))
}

// callOptionList makes langchaingo's options, which are functions, serializable.
type callOptionList []lc.CallOption

// MarshalJSON encodes the lc.CallOptions that opts produce, for cache and journal keys.
func (opts callOptionList) MarshalJSON() ([]byte, error) {
	o := applyCallOptions(opts)
	if math.IsNaN(o.Temperature) { // JSON has no NaN
		o.Temperature = -1
	}
	data, err := json.Marshal(o.CallOptions)
	if err != nil { // a random key causes a cache miss, never a false cache hit
		return json.Marshal(rand.Text())
	}
	return data, nil
}

type provider struct {
	model  lc.Model
	traits clientTraits

	// payloadOwner is the llms.Payload.Provider of this model's payloads. payloadOwner includes
	// the model name, so that a signature is never sent to a different langchaingo client.
	payloadOwner string

	// If reportsStopReason is true, a response without a stop reason is truncated. The field is
	// initialized from traits.reportsStopReason, and set to true by a response with a stop reason.
	reportsStopReason atomic.Bool
}

func (*provider) Service() llms.Service { return llms.Service{Name: providerName} }

// Capabilities sets NeedsSchemaInPrompt, because most langchaingo clients ignore the tool choice.
func (p *provider) Capabilities(llms.Connection) llms.Capabilities {
	capabilities := llms.Capabilities{NeedsSchemaInPrompt: true}
	if p.traits.toolDialect != "" {
		capabilities.Function = []llms.Dialect{p.traits.toolDialect}
	}
	return capabilities
}

func (p *provider) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	conn := llms.ConnectionFrom(ctx)
	if conn.BaseURL != "" || conn.APIKey != "" || !httpclient.IsDefault(conn.HTTPClient) {
		return nil, newUnsupportedError("langchain.FromModel accepts no base URL, API key or HTTP client: pass them to the langchaingo constructor")
	}
	messages, err := p.convertMessages(req.Messages)
	if err != nil {
		return nil, err
	}
	userOptions, _ := conn.Options[callOptionsKey].(callOptionList)
	opts, err := p.traits.buildCallOptions(req, userOptions)
	if err != nil {
		return nil, err
	}
	forwarder := &chunkForwarder{emit: emit}
	// Do not stream with tools: clients interleave tool call deltas with text and merge the deltas incorrectly.
	isStreaming := emit != nil && len(req.Tools) == 0
	if isStreaming {
		opts = append(opts, lc.WithStreamingFunc(forwarder.write))
	}
	content, err := p.model.GenerateContent(ctx, messages, opts...)
	if emitErr := forwarder.close(); emitErr != nil {
		return nil, emitErr
	}
	if err != nil {
		return nil, fromLangChainError(err, isStreaming)
	}
	resp, err := p.convertResponse(content, req)
	if err != nil || emit == nil {
		return resp, err
	}
	return resp, forwarder.emitRemainder(resp)
}

// A chunkForwarder passes a client's chunks to emit. A client may call write from
// any goroutine, even after GenerateContent has returned.
type chunkForwarder struct {
	emit func(llms.Delta) error

	mu       sync.Mutex
	text     strings.Builder
	err      error // the first error from emit, which some clients do not propagate
	isClosed bool
}

func (f *chunkForwarder) write(_ context.Context, chunk []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isClosed {
		return context.Canceled
	}
	if f.err == nil {
		f.text.Write(chunk)
		f.err = f.emit(llms.Delta{Text: string(chunk)})
	}
	return f.err
}

func (f *chunkForwarder) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isClosed = true
	return f.err
}

// emitRemainder emits the text and tool calls of resp that were not streamed.
func (f *chunkForwarder) emitRemainder(resp *llms.Response) error {
	if remainingText, ok := strings.CutPrefix(resp.Text(), f.text.String()); ok {
		if err := f.emit(llms.Delta{Text: remainingText}); err != nil {
			return err
		}
	}
	for i, c := range resp.ToolCalls() {
		if err := f.emit(llms.Delta{Call: i + 1, Name: c.Name, Text: c.Arguments}); err != nil {
			return err
		}
	}
	return nil
}
