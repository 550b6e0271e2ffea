package providertest

import (
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
)

func checkAPIKeyRedaction(t *checkRun) {
	const messageWithKey = "the key " + apiKey + " is invalid"
	responders := []responder{respondWithError(InvalidAPIKey, messageWithKey, nil), respondWithError(ServerError, messageWithKey, nil), respondWithBody(http.StatusOK, nil, "<html>"+messageWithKey), (*httpExchange).resetConnection}
	if t.isStreaming {
		responders = append(responders, respondWith(Reply{Text: textResponse.Text, Error: messageWithKey}))
	}
	for _, respond := range responders {
		s := t.startServer(respond)
		m := t.newModel(s)
		_, err := t.invoke(t.Context(), m, llms.Prompt("Hi"))
		require.Error(t, err)
		t.assertNoAPIKey(err)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v %+v", m, m, m, *m), apiKey, "a printed model")
		require.Len(t, s.getRequests(), 1, "requests")
		assert.NotContains(t, s.getRequests()[0].url, apiKey, "proxies log URLs")
		assert.Contains(t, fmt.Sprint(s.getRequests()[0].header), apiKey, "the API key must be sent in a header")
	}
}

// assertNoAPIKey asserts that no error in the tree of err contains apiKey.
func (t *checkRun) assertNoAPIKey(err error) {
	t.Helper()
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), apiKey)
	switch wrapper := err.(type) { //nolint:errorlint // this function traverses the error tree
	case interface{ Unwrap() error }:
		t.assertNoAPIKey(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, wrappedErr := range wrapper.Unwrap() {
			t.assertNoAPIKey(wrappedErr)
		}
	}
}

func checkRedirect(t *checkRun) {
	otherServer := t.startServer(respondWith(textResponse))
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		s := t.startServer(func(x *httpExchange) { http.Redirect(x.w, x.r, otherServer.url+x.r.URL.RequestURI(), status) })
		_, err := t.invokePrompt(s, llms.WithRetries(1))
		assert.ErrorContains(t, err, "redirect")
		assert.Len(t, s.getRequests(), 1, "requests")
	}
	assert.Empty(t, otherServer.getRequests(), "another host received the API key and the prompt")
}

// checkHTTPClient checks that the adapter uses Connection.HTTPClient, which
// provides the connection pool and the limit on the body size.
func checkHTTPClient(t *checkRun) {
	var requestCount atomic.Int64
	transport := &http.Transport{DisableKeepAlives: true, Proxy: func(*http.Request) (*url.URL, error) {
		requestCount.Add(1) // the transport calls Proxy once per request
		return nil, nil
	}}
	s := t.startServer(respondWith(textResponse))
	t.requireTextResponse(s, llms.WithHTTPClient(&http.Client{Transport: transport}))
	assert.EqualValues(t, 1, requestCount.Load(), "requests through the caller's client")
	assert.Contains(t, fmt.Sprint(s.getRequests()[0].header), apiKey)
}
