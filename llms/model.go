// Package llms defines the provider-independent types: messages, requests, responses,
// errors and [Model].
//
// A provider's package, such as llms/openai, constructs a model, which is usually
// passed to chain.New. A model can also be called directly:
//
//	resp, err := model.Invoke(ctx, llms.Prompt("Name a fish."))
//
// A nil error means a complete response. A truncated response is [ErrTruncated],
// and a refusal is [ErrRefused].
package llms

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/catena/catena/llms/internal/ratelimit"
	"github.com/catena/catena/stream"
)

// An LLM is a model, or middleware around a model. LLM is the same type as
// chain.Chain[*Request, *Response].
type LLM = interface {
	// Invoke sends req without modifying it, and returns the complete response.
	Invoke(ctx context.Context, req *Request) (*Response, error)
}

type streamer = stream.Streamer[*Request, *Response]

// A Model is an [LLM] backed by a [Provider]. It implements method selection,
// caching, retries, rate limits, timeouts and the finish reason check for every
// provider. It is safe for concurrent use.
type Model struct {
	streamer
	name         string
	provider     Provider
	service      Service
	config       config
	negotiations *negotiationCache
	limiters     *limiterSet
}

// NewModel returns a model that is identified by name, is configured by opts and sends its requests to p.
func NewModel(name string, p Provider, opts ...Option) *Model {
	m := Model{name: name, provider: p, negotiations: new(negotiationCache), limiters: &limiterSet{limitersByAccount: map[uint64]*ratelimit.Limiter{}}}
	if capabilityProvider, ok := p.(CapabilityProvider); ok {
		m.service = capabilityProvider.Service()
	}
	m.config = config{providerName: m.service.Name, client: defaultClient, maxRetries: 2, idleTimeout: 5 * time.Minute}
	return m.With(opts...)
}

// With returns a copy of m with opts applied. The copy shares m's connections, rate limiters
// and cached method negotiations.
func (m *Model) With(opts ...Option) *Model {
	clone := *m
	clone.config.applyOptions(opts)
	clone.streamer = stream.NewStreamer(&clone, clone.invoke)
	return &clone
}

// Close stops a local model and all its copies. A hosted model needs no Close.
func (m *Model) Close() error {
	if closer, ok := m.provider.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// String returns the provider's and the model's names, such as "openai/gpt-6-luna".
func (m *Model) String() string {
	if m.service.Name == "" {
		return m.name
	}
	return m.service.Name + "/" + m.name
}

// Invoke sends req and returns the complete response.
func (m *Model) Invoke(ctx context.Context, req *Request) (*Response, error) {
	return m.invoke(ctx, req, nil)
}

func (m *Model) invoke(ctx context.Context, req *Request, sink stream.Sink[*Response]) (*Response, error) {
	c := call{model: m, accumulator: deltaAccumulator{sink: sink}}
	resp, err := c.resolveConfig(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", m, err)
	}
	return resp, nil
}
