package llms

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/catena/catena/internal/httpclient"
)

// An Option configures a [Model]. A later option overrides an earlier one. An
// invalid value is reported by the first call.
type Option func(*config)

// WithAPIKey sets the API key to key, which overrides the provider's environment variable.
func WithAPIKey(key string) Option {
	key = trimSpaceAndBOM(key)
	return func(c *config) {
		c.requireProviderScope("WithAPIKey")
		c.apiKey = &key
	}
}

// WithBaseURL sets the endpoint. A key from the environment is never sent to baseURL:
// use [WithAPIKey] if the server requires a key.
func WithBaseURL(baseURL string) Option {
	baseURL, err := normalizeBaseURL(baseURL)
	return func(c *config) {
		c.requireProviderScope("WithBaseURL")
		c.recordError(err)
		c.baseURL = &baseURL
	}
}

// trimSpaceAndBOM returns text without a leading byte order mark and surrounding white space, which files may contain.
func trimSpaceAndBOM(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
}

func normalizeBaseURL(text string) (string, error) {
	text = strings.TrimRight(trimSpaceAndBOM(text), "/")
	if u, err := url.Parse(text); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("the base URL must be a URL that starts with http:// or https://")
	}
	if strings.ContainsAny(text, "?#") {
		return "", errors.New("the base URL cannot have a query or a fragment, since paths are added to its end")
	}
	return text, nil
}

// WithHTTPClient replaces the default client, which uses a shared connection pool.
func WithHTTPClient(client *http.Client) Option {
	wrappedClient := httpclient.NewClient(client)
	return func(c *config) { c.client = wrappedClient }
}

// WithTemperature sets the sampling temperature to t. A t of 0 is sent to the provider, not treated as unset.
func WithTemperature(t float64) Option {
	return func(c *config) { c.settings.Temperature = &t }
}

// WithTopP sets the nucleus sampling probability to p, from 0 to 1.
func WithTopP(p float64) Option {
	return func(c *config) { c.settings.TopP = &p }
}

// WithMaxTokens limits a response to n output tokens. A call that reaches the limit fails with [ErrTruncated].
func WithMaxTokens(n int) Option {
	return func(c *config) { c.settings.MaxTokens = n }
}

// WithStop sets the stop sequences.
func WithStop(sequences ...string) Option {
	sequences = slices.Clone(sequences)
	return func(c *config) { c.settings.Stop = sequences }
}

// WithSeed sets the seed for sampling.
func WithSeed(seed int64) Option {
	return func(c *config) { c.settings.Seed = &seed }
}

// WithReasoningEffort sets the reasoning effort. If the model does not support e,
// the call fails: no other level is substituted.
func WithReasoningEffort(e Effort) Option {
	return func(c *config) { c.settings.ReasoningEffort = e }
}

// WithRetries limits a call to n retries after transient errors, such as a rate limit or a
// connection error. The default is 2.
func WithRetries(n int) Option {
	return func(c *config) {
		if n < 0 {
			c.recordError(fmt.Errorf("WithRetries(%d): expected 0 or more", n))
		}
		c.maxRetries = n
	}
}

// WithTimeout sets the idle timeout, the maximum time without data from the provider, to d.
// The default is 5 minutes, because a non-streaming response sends no data until it is
// complete. To limit the total duration of a call, set a deadline on its context.
func WithTimeout(d time.Duration) Option {
	return func(c *config) {
		if d <= 0 {
			c.recordError(fmt.Errorf("WithTimeout(%v): expected a positive duration", d))
		}
		c.idleTimeout = d
	}
}

// ForProvider applies opts only to the models of one provider. name is the name of
// the provider's package.
func ForProvider(name string, opts ...Option) Option {
	return func(c *config) {
		if c.providerName == name {
			defer func(wasUnscoped bool) { c.isUnscoped = wasUnscoped }(c.isUnscoped)
			c.isUnscoped = false
			c.applyOptions(opts)
		}
	}
}

// ProviderOption returns an option that sets [Connection].Options[name] to value. If the
// model's provider name differs from provider, calls fail with [ErrUnsupported].
func ProviderOption(provider, name string, value any) Option {
	return func(c *config) {
		if c.providerName != provider {
			c.recordError(fmt.Errorf("%w: the option %s.%s is for another provider", ErrUnsupported, provider, name))
			return
		}
		options := map[string]any{}
		maps.Copy(options, c.providerOptions)
		options[name] = value
		c.providerOptions = options
	}
}

type optionsKey struct{}

// ContextWith returns a context in which every model call also applies opts.
//
// A key or a base URL must be inside [ForProvider], so that a chain with several
// providers cannot apply the option to another provider; otherwise calls fail. A base
// URL from the context receives only an API key from the context.
func ContextWith(ctx context.Context, opts ...Option) context.Context {
	outerOptions, _ := ctx.Value(optionsKey{}).([]Option)
	return context.WithValue(ctx, optionsKey{}, slices.Concat(outerOptions, opts))
}

// validate returns an error if a field of s has a value that no provider accepts.
func (s *Settings) validate() error {
	switch {
	case s.Temperature != nil && (*s.Temperature < 0 || math.IsNaN(*s.Temperature) || math.IsInf(*s.Temperature, 0)):
		return fmt.Errorf("the temperature is %v: expected 0 or more", *s.Temperature)
	case s.TopP != nil && (*s.TopP < 0 || *s.TopP > 1 || math.IsNaN(*s.TopP)):
		return fmt.Errorf("top-p is %v: expected 0 to 1", *s.TopP)
	case s.MaxTokens < 0:
		return fmt.Errorf("the token limit is %d: expected a positive number", s.MaxTokens)
	case s.ReasoningEffort != "" && !slices.Contains(efforts, s.ReasoningEffort):
		return fmt.Errorf("the reasoning effort is %q: expected one of %q", s.ReasoningEffort, efforts)
	}
	return nil
}
