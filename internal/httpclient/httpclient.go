// Package httpclient provides the HTTP client that all providers share.
package httpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// MaxBodyBytes is the maximum size of a response body. The value allows for
// streaming overhead, which is about 200 bytes per token.
const MaxBodyBytes = 256 << 20

// sharedTransport retains up to 1,024 idle connections per host, for reuse by
// concurrent calls. http.DefaultTransport retains only 2 per host.
var sharedTransport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
	ForceAttemptHTTP2:   true,
	MaxIdleConns:        2048,
	MaxIdleConnsPerHost: 1024,
	IdleConnTimeout:     90 * time.Second,
	TLSHandshakeTimeout: 10 * time.Second,

	// Calls share an HTTP/2 connection. Without pings, every retry would reuse a
	// connection that has failed undetected.
	HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
}

// NewClient returns a copy of base, or a client on the shared connection pool if
// base is nil. The client limits a response to [MaxBodyBytes], resets the
// request's [IdleTimer] when data arrives, marks connection errors for
// [IsRetryable], and rejects redirects to another host or scheme.
func NewClient(base *http.Client) *http.Client {
	client := http.Client{Transport: sharedTransport}
	if base != nil {
		client = *base
	}
	client.Transport = limitedTransport{cmp.Or(client.Transport, http.DefaultTransport)}
	baseCheckRedirect := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		if origin := via[0].URL; req.URL.Host != origin.Host || req.URL.Scheme != origin.Scheme {
			return fmt.Errorf("rejected a redirect to %s://%s, which would receive the API key and the prompt: set it as the base URL if you trust it",
				req.URL.Scheme, req.URL.Host)
		}
		if baseCheckRedirect != nil {
			return baseCheckRedirect(req, via)
		}
		if len(via) >= 10 {
			return errors.New("stopped after 10 redirects")
		}
		return nil
	}
	return &client
}

// IsRetryable reports whether err is a transient connection error.
func IsRetryable(err error) bool {
	_, ok := errors.AsType[connectionError](err)
	return ok
}

// IsTruncated reports whether err is a connection error that occurred while
// reading a response body.
func IsTruncated(err error) bool {
	connErr, ok := errors.AsType[connectionError](err)
	return ok && connErr.inBody
}

// A connectionError marks a transient network failure.
type connectionError struct {
	error
	inBody bool
}

func (e connectionError) Unwrap() error { return e.error }

// A limitedTransport wraps transient errors in connectionError, and each response body in a
// limitedBody.
type limitedTransport struct{ next http.RoundTripper }

func (t limitedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		if isPermanentError(err) {
			return nil, err
		}
		return nil, connectionError{err, false}
	}
	idleTimer := idleTimerFromContext(req.Context())
	idleTimer.Reset()
	resp.Body = &limitedBody{ReadCloser: resp.Body, idleTimer: idleTimer}
	return resp, nil
}

// isPermanentError reports whether a retry cannot fix the RoundTrip error err.
func isPermanentError(err error) bool {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return dnsErr.IsNotFound
	}
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	_, isRecordHeaderError := errors.AsType[tls.RecordHeaderError](err)
	return isCertificateError || isRecordHeaderError || errors.Is(err, context.Canceled)
}

// A limitedBody fails after MaxBodyBytes and resets idleTimer on every read.
type limitedBody struct {
	io.ReadCloser
	idleTimer *IdleTimer
	bytesRead int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.idleTimer.Reset()
	if b.bytesRead += int64(n); b.bytesRead > MaxBodyBytes {
		return 0, fmt.Errorf("the response body exceeds the limit of %d MiB", MaxBodyBytes>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = connectionError{err, true}
	}
	return n, err
}

var defaultTransport = NewClient(nil).Transport

// IsDefault reports whether client has the transport of NewClient(nil), and not a user's transport.
func IsDefault(client *http.Client) bool { return client.Transport == defaultTransport }
