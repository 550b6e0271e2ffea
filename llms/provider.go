package llms

import (
	"context"
	"net/http"
	"net/url"
)

// A Provider encodes requests for one API and decodes its responses. [Model]
// implements retries, timeouts and the finish reason check.
//
// emit is nil unless the caller is streaming. In both cases Generate returns the
// complete response, with an empty Finish if the API sent no finish reason. Generate
// must not modify req. A request that the API cannot express is [ErrUnsupported], and
// an error from the API is an [*APIError].
//
// A Provider may also implement [CapabilityProvider], [Starter] and [io.Closer].
type Provider interface {
	Generate(ctx context.Context, req *Request, emit func(Delta) error) (*Response, error)
}

// A Delta is one chunk of a streamed response.
type Delta struct {
	Text string

	// Call is 0 if Text is a chunk of the response text. Otherwise Text is a chunk of a tool
	// call's arguments, and Call is the 1-based index of that tool call.
	Call int
	Name string // the function's name, on at least the first delta of a call
}

// A CapabilityProvider is a [Provider] that describes its endpoint and capabilities.
// Neither method may do I/O. Any other provider is assumed to support every method
// with plain JSON Schema, and always receives the format instructions.
type CapabilityProvider interface {
	Service() Service
	Capabilities(Connection) Capabilities
}

// A Starter is a [Provider] with slow initialization, such as loading a model.
// Start runs before every attempt, and does not count toward the idle timeout.
type Starter interface {
	Start(ctx context.Context) error
}

// A Service holds a provider's default endpoint and environment variables.
type Service struct {
	Name       string   // the provider name that ForProvider matches, such as "openai"
	BaseURL    string   // the default endpoint, which requires an API key if KeyEnv is set
	BaseURLEnv []string // variables that override BaseURL, in order of priority
	KeyEnv     []string // variables that contain the API key, in order of priority
}

// Capabilities lists the output methods that a model supports. Every model supports
// format instructions.
type Capabilities struct {
	// Native and Function list the dialects that each method accepts, in order of
	// priority, and are empty if the method is unsupported. A caller's own tools are
	// rewritten for the last dialect of Function.
	Native, Function []Dialect

	// NeedsSchemaInPrompt reports that the server may enforce a schema without
	// putting it in the prompt, so format instructions are sent with every method.
	NeedsSchemaInPrompt bool

	// SingleRequiredToolCall reports that [ToolRequired] ends the response after one call.
	SingleRequiredToolCall bool

	// NativeWithTools reports that the model can still call tools in JSON Schema mode.
	NativeWithTools bool

	// RejectsRequiredToolChoice, if set, reports whether the model rejects [ToolRequired]
	// with the given settings. A [Model] also detects the rejection from API errors.
	RejectsRequiredToolChoice func(Settings) bool
}

// A Connection holds the endpoint, credentials and options of the current call.
type Connection struct {
	BaseURL string // the endpoint, without a trailing slash
	APIKey  string `json:"-"` // empty if the server requires no key

	// FromEnv reports that no base URL was set in code and no key in a context, so
	// that other settings from the environment, such as an organization, apply.
	FromEnv bool

	// HTTPClient pools connections, limits the response size and resets the idle timer.
	// All calls with the same options share one client.
	HTTPClient *http.Client

	// Options holds the values given to ProviderOption, by name, and is read-only.
	Options map[string]any
}

// String returns the endpoint, without credentials.
func (c Connection) String() string {
	u, err := url.Parse(c.BaseURL)
	if err != nil {
		return "an invalid URL"
	}
	return u.Redacted()
}

// GoString returns c.String(), so that %#v prints no credentials.
func (c Connection) GoString() string { return c.String() }

type connectionKey struct{}

// ConnectionFrom returns the connection for the call in ctx. It is for use in
// a provider's Generate and Start.
func ConnectionFrom(ctx context.Context) Connection {
	if c, ok := ctx.Value(connectionKey{}).(*Connection); ok {
		return *c
	}
	return Connection{}
}
