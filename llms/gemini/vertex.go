package gemini

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/catena/catena/llms"
)

// NewVertex returns the Vertex AI model whose name is model. project is a Google Cloud project ID, and
// location is a value such as "global" or "europe-west4". NewVertex performs no I/O.
//
// Calls are authorized by [WithCredentials] or [llms.WithAPIKey], or otherwise by
// Google's default credentials, which the first model call loads. Default credentials
// are not sent to a base URL set in code. GOOGLE_VERTEX_BASE_URL overrides the base
// URL. No API key is read from the environment.
func NewVertex(model, project, location string, opts ...llms.Option) *llms.Model {
	p := newProvider(model)
	p.vertex = &vertexBackend{project: project, location: location}
	if !projectPattern.MatchString(project) || !locationPattern.MatchString(location) {
		p.configErr = fmt.Errorf(`invalid project %q or location %q, expected a project ID and a location such as "global"`, project, location)
		p.vertex.location = "global"
	}
	return llms.NewModel(model, p, llms.WithAPIKey(placeholderKeyPrefix+project)).With(opts...)
}

// Patterns that validate project and location, which are inserted into the request URL.
var (
	projectPattern  = regexp.MustCompile(`^\w[\w-]*([.:][\w-]+)*$`)
	locationPattern = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

const credentialsOption = "WithCredentials"

// WithCredentials sets the source of access tokens, such as an [*auth.Credentials],
// for a model from [NewVertex]. Every attempt calls tokenProvider.Token, which should
// cache a token until expiry, as Google's implementations do.
//
// The cache and the rate limiter treat each returned option as a separate account,
// so call WithCredentials once per tenant.
func WithCredentials(tokenProvider auth.TokenProvider) llms.Option {
	optionValue := &explicitCredentials{placeholderKeyPrefix + rand.Text(), tokenProvider}
	return combineOptions(llms.ProviderOption(providerName, credentialsOption, optionValue), llms.ForProvider(providerName, llms.WithAPIKey(optionValue.placeholderKey)))
}

func combineOptions[O ~func(C), C any](firstOption, secondOption O) O {
	return func(config C) { firstOption(config); secondOption(config) }
}

// placeholderKeyPrefix is the prefix of a placeholder API key, which identifies
// credentials and is never sent. A Model's API key rules then apply to credentials:
// the last option takes precedence, another tenant's base URL does not receive the
// credentials, and each key has separate cache entries and a separate rate limit.
const placeholderKeyPrefix = "credentials:"

// explicitCredentials is the option value of [WithCredentials]. The option stores a
// pointer, so that formatting a model with fmt does not print an access token.
type explicitCredentials struct {
	placeholderKey string
	tokenProvider  auth.TokenProvider
}

type vertexBackend struct {
	project, location string

	mu                 sync.Mutex
	defaultCredentials auth.TokenProvider
}

func (v *vertexBackend) buildService() llms.Service {
	host := v.location + "-aiplatform.googleapis.com"
	switch v.location {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + v.location + ".rep.googleapis.com"
	}
	return llms.Service{Name: providerName, BaseURL: "https://" + host, BaseURLEnv: []string{"GOOGLE_VERTEX_BASE_URL"}}
}

func (v *vertexBackend) formatResourceName(model string) string {
	if model = strings.TrimPrefix(model, "models/"); !strings.Contains(model, "/") {
		model = "publishers/google/models/" + model
	}
	return "projects/" + v.project + "/locations/" + v.location + "/" + model
}

var detectDefaultCredentials = func() (auth.TokenProvider, error) {
	return credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}})
}

// getDefaultCredentials calls detectDefaultCredentials, and caches the result only on success.
func (v *vertexBackend) getDefaultCredentials() (auth.TokenProvider, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.defaultCredentials == nil {
		tokenProvider, err := detectDefaultCredentials()
		if err != nil {
			return nil, fmt.Errorf("%w: pass gemini.WithCredentials, or set up Google's default credentials: %w", llms.ErrAuth, err)
		}
		v.defaultCredentials = tokenProvider
	}
	return v.defaultCredentials, nil
}

// resolveCredentials returns the credentials that conn.APIKey identifies, or nil if
// conn.APIKey is not a placeholder key. v is nil for the Gemini API.
func (v *vertexBackend) resolveCredentials(conn llms.Connection) (auth.TokenProvider, error) {
	switch optionValue, _ := conn.Options[credentialsOption].(*explicitCredentials); {
	case optionValue != nil && v == nil:
		return nil, fmt.Errorf("%w: gemini.WithCredentials requires a model from gemini.NewVertex", llms.ErrUnsupported)
	case v == nil:
		return nil, nil
	case optionValue != nil && conn.APIKey == optionValue.placeholderKey && optionValue.tokenProvider != nil:
		return optionValue.tokenProvider, nil
	case conn.APIKey == placeholderKeyPrefix+v.project && conn.FromEnv:
		return v.getDefaultCredentials()
	case conn.APIKey == "" || strings.HasPrefix(conn.APIKey, placeholderKeyPrefix):
		return nil, fmt.Errorf("%w: this call has no explicit credentials, and default credentials are not sent to a base URL set in code: pass gemini.WithCredentials", llms.ErrAuth)
	}
	return nil, nil
}

// setAccessToken returns "" unless conn.APIKey is a placeholder key. For a placeholder key, it clears
// conn.APIKey, sets an access token in header and returns the token. v is nil for the Gemini API.
func (v *vertexBackend) setAccessToken(ctx context.Context, conn *llms.Connection, header http.Header) (string, error) {
	tokenProvider, err := v.resolveCredentials(*conn)
	if tokenProvider == nil {
		return "", err
	}
	conn.APIKey = ""
	token, err := tokenProvider.Token(ctx)
	if err != nil || token == nil {
		return "", classifyTokenError(cmp.Or(err, errors.New("the token provider returned nil")))
	}
	header.Set("Authorization", cmp.Or(token.Type, "Bearer")+" "+token.Value)
	if googleCredentials, ok := tokenProvider.(*auth.Credentials); ok {
		project, err := googleCredentials.QuotaProjectID(ctx)
		if err != nil {
			return "", classifyTokenError(err)
		} else if project != "" {
			header.Set("X-Goog-User-Project", project)
		}
	}
	return token.Value, nil
}

// classifyTokenError returns a retryable error if err is a network error or a temporary
// [auth.Error]. Otherwise it wraps err in [llms.ErrAuth].
func classifyTokenError(err error) error {
	authErr, _ := errors.AsType[*auth.Error](err)
	if _, isNetworkError := errors.AsType[net.Error](err); isNetworkError || (authErr != nil && authErr.Temporary()) {
		return &llms.APIError{Message: "no access token: " + err.Error(), Retryable: true}
	}
	return fmt.Errorf("%w: no access token: %w", llms.ErrAuth, err)
}
