package llms

import (
	"errors"
	"net/http"
	"regexp"
)

// defaultCapabilities apply to a provider that is not a CapabilityProvider.
var defaultCapabilities = Capabilities{
	Native:              []Dialect{DialectJSONSchema},
	Function:            []Dialect{DialectJSONSchema},
	NeedsSchemaInPrompt: true,
}

// A candidate is one method and dialect by which to request an Output. dialect is
// empty if the method needs none or the model does not support the method.
type candidate struct {
	method  Method
	dialect Dialect
}

// A methodNegotiator selects the first supported candidate for one request.
type methodNegotiator struct {
	cache        *negotiationCache
	capabilities Capabilities
	endpoint     string
	req          *Request // negotiate replaces req with a copy whose Tools are in the model's dialect

	skipReasons []error // one error for each candidate that was skipped or rejected
}

// A sendFunc calls the provider, or records the request for Explain.
type sendFunc func(*providerRequest) (*Response, error)

func (m *Model) newMethodNegotiator(conn *Connection, req *Request) methodNegotiator {
	n := methodNegotiator{cache: m.negotiations, capabilities: defaultCapabilities, endpoint: conn.BaseURL, req: req}
	if capabilityProvider, ok := m.provider.(CapabilityProvider); ok {
		n.capabilities = capabilityProvider.Capabilities(*conn)
	}
	return n
}

// negotiate calls send with the request for each candidate in order, and returns the result
// of the first candidate that the server does not reject.
func (n *methodNegotiator) negotiate(send sendFunc) (resp *Response, err error) {
	if len(n.req.Tools) > 0 {
		n.req = new(*n.req)
		if n.req.Tools, err = n.cache.rewriteTools(n.req.Tools, n.capabilities); err != nil {
			return nil, err
		}
	}
	if n.req.Output == nil {
		return send(n.buildPlainRequest(OutputEncoding{}))
	}
	schemaJSON, candidates := n.req.Output.Schema, n.appendCandidates(make([]candidate, 0, 4))
	withTools := len(n.req.Tools) > 0 && n.req.ToolChoice.Mode != ToolNone
	err = errors.New("Request.Output.Methods is empty")
	shouldDefer := false
	for i, c := range candidates {
		rejection := rejectionKey{n.endpoint, c, withTools}
		canDefer := withTools && c.method == MethodNative && c.dialect != ""
		switch {
		case canDefer && !n.capabilities.NativeWithTools:
			err = errNativeWithTools
		case (canDefer || i < len(candidates)-1) && n.cache.isRejected(schemaJSON, rejection):
			// The last candidate is always sent, so that one rejection does not fail all later calls.
			err = &APIError{Kind: ErrUnsupported, Rejected: c.method, Message: "the server rejected the " + string(c.method) + " method earlier"}
		default:
			var req *providerRequest
			if req, err = n.buildRequest(c); errors.Is(err, ErrUnsupported) {
				canDefer = false
				break
			} else if err != nil {
				return nil, err
			}
			resp, err = n.sendWithToolChoiceFallback(req, send)
			if apiErr, ok := errors.AsType[*APIError](err); !ok || apiErr.Rejected != c.method {
				return resp, err
			}
			n.cache.recordRejection(schemaJSON, rejection)
		}
		shouldDefer, n.skipReasons = shouldDefer || canDefer, append(n.skipReasons, err)
	}
	if shouldDefer {
		return send(n.buildPlainRequest(OutputEncoding{Deferred: true}))
	}
	return nil, err
}

var errNativeWithTools = &APIError{Kind: ErrUnsupported, Message: "the native method: the model does not support it together with tools"}

// appendCandidates appends the method and dialect pairs for n.req.Output to candidates, in order of priority.
func (n *methodNegotiator) appendCandidates(candidates []candidate) []candidate {
	for _, method := range n.req.Output.Methods {
		var dialects []Dialect
		switch {
		case method == MethodNative:
			dialects = n.capabilities.Native
		case method == MethodFunction && len(n.req.Output.Functions) == 0:
			dialects = n.capabilities.Function
		}
		for _, d := range dialects {
			candidates = append(candidates, candidate{method, d})
		}
		if len(dialects) == 0 {
			candidates = append(candidates, candidate{method: method})
		}
	}
	return candidates
}

// sendWithToolChoiceFallback calls send with req. If req.addedToolChoice is true and the
// model rejects a required tool choice, it sends a copy of req with ToolAuto instead.
func (n *methodNegotiator) sendWithToolChoiceFallback(req *providerRequest, send sendFunc) (*Response, error) {
	if !req.addedToolChoice {
		return send(req)
	}
	key, rejectsToolChoice := toolChoiceKey{n.endpoint, req.Settings.ReasoningEffort}, n.capabilities.RejectsRequiredToolChoice
	if (rejectsToolChoice != nil && rejectsToolChoice(req.Settings)) || n.cache.isToolChoiceRejected(key) {
		return send(req.relaxToolChoice())
	}
	resp, err := send(req)
	if isToolChoiceRejection(err) {
		if resp, err = send(req.relaxToolChoice()); err == nil {
			n.cache.recordToolChoiceRejection(key)
		}
	}
	return resp, err
}

var toolChoicePattern = regexp.MustCompile(`(?i)tool[_ ]choice|forced function call`)

// isToolChoiceRejection reports whether err rejects a tool choice. It matches err's message, as no API defines a code.
func isToolChoiceRejection(err error) bool {
	apiErr, ok := errors.AsType[*APIError](err)
	return ok && (apiErr.Status == http.StatusBadRequest || apiErr.Rejected == MethodFunction) && !apiErr.Retryable && toolChoicePattern.MatchString(apiErr.Message)
}
