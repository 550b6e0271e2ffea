package llms

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms/internal/ratelimit"
)

// config is the result of applying a model's options.
type config struct {
	providerName    string
	apiKey          *string // a pointer, so that printing a struct that contains a Model does not reveal the key
	baseURL         *string // a pointer like apiKey, because the URL may contain a password
	client          *http.Client
	providerOptions map[string]any
	settings        Settings
	maxRetries      int
	idleTimeout     time.Duration
	rateLimits      ratelimit.Limits
	cache           *responseCache

	isUnscoped   bool // true while applying context options that are not wrapped in ForProvider
	hasTenantKey bool // apiKey came from a context, so account settings from the environment do not apply
	err          error
}

var defaultClient = httpclient.NewClient(nil)

func (c *config) applyOptions(opts []Option) {
	for _, opt := range opts {
		if opt != nil {
			opt(c)
		}
	}
}

// recordError stores err in c.err unless c.err is already set. Model calls then fail with c.err.
func (c *config) recordError(err error) { c.err = cmp.Or(c.err, err) }

func (c *config) requireProviderScope(optionName string) {
	if c.isUnscoped {
		c.recordError(fmt.Errorf("%s in ContextWith must name its provider: wrap it in llms.ForProvider", optionName))
	}
}

// withContextOptions returns c with the options in ctx applied. If those options
// change the base URL but not the API key, the model's key is not sent.
func (c *config) withContextOptions(ctx context.Context) *config {
	opts, _ := ctx.Value(optionsKey{}).([]Option)
	if len(opts) == 0 {
		return c
	}
	mergedConfig := *c
	mergedConfig.isUnscoped = true
	mergedConfig.applyOptions(opts)
	mergedConfig.hasTenantKey = mergedConfig.apiKey != c.apiKey
	if !mergedConfig.hasTenantKey && mergedConfig.baseURL != nil && (c.baseURL == nil || *mergedConfig.baseURL != *c.baseURL) {
		mergedConfig.apiKey = nil
	}
	return &mergedConfig
}

// resolveConnection returns the endpoint and the API key from c, the environment and the defaults in
// s. The environment is read on each call, so that constructing a model does no I/O and cannot fail.
func (c *config) resolveConnection(s Service) (*Connection, error) {
	conn := &Connection{FromEnv: c.baseURL == nil, HTTPClient: c.client, Options: c.providerOptions}
	if conn.FromEnv {
		conn.BaseURL = s.BaseURL
		_, conn.APIKey = lookupFirstEnv(s.KeyEnv)
		if name, value := lookupFirstEnv(s.BaseURLEnv); value != "" {
			var err error
			if conn.BaseURL, err = normalizeBaseURL(value); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	} else {
		conn.BaseURL = *c.baseURL
	}
	if c.apiKey != nil {
		conn.APIKey = *c.apiKey
	}
	if strings.ContainsFunc(conn.APIKey, unicode.IsControl) {
		return nil, fmt.Errorf("%w: the API key contains a line break or another control character", ErrAuth)
	}
	if c.hasTenantKey {
		conn.FromEnv = false
	}
	if conn.APIKey != "" || len(s.KeyEnv) == 0 || conn.BaseURL != s.BaseURL {
		return conn, nil
	}
	switch {
	case c.apiKey != nil:
		return nil, fmt.Errorf("%w: the key given to llms.WithAPIKey is empty: pass a key, or omit the option and set %s", ErrAuth, s.KeyEnv[0])
	case !conn.FromEnv:
		return nil, fmt.Errorf("%w: no API key: %s is not sent to a base URL set in code, so pass llms.WithAPIKey", ErrAuth, s.KeyEnv[0])
	}
	return nil, fmt.Errorf("%w: no API key: set %s, or pass llms.WithAPIKey", ErrAuth, strings.Join(s.KeyEnv, " or "))
}

func lookupFirstEnv(names []string) (name, value string) {
	for _, name := range names {
		if value := trimSpaceAndBOM(os.Getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

// applyDefaults copies each field of defaults that is unset in s.
func (s *Settings) applyDefaults(defaults *Settings) {
	s.Temperature = cmp.Or(s.Temperature, defaults.Temperature)
	s.TopP = cmp.Or(s.TopP, defaults.TopP)
	s.MaxTokens = cmp.Or(s.MaxTokens, defaults.MaxTokens)
	s.Seed = cmp.Or(s.Seed, defaults.Seed)
	s.ReasoningEffort = cmp.Or(s.ReasoningEffort, defaults.ReasoningEffort)
	if s.Stop == nil {
		s.Stop = defaults.Stop
	}
}
