package httpclient_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/httpclient"
)

func startServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func fetchURL(ctx context.Context, client *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func TestClient_FollowsOnlySameHostRedirects(t *testing.T) {
	otherServer := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect target received the request") })
	redirectTargets := map[string]string{"/other-host": otherServer.URL, "/same-host": "/target", "/loop": "/loop"}
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if target := redirectTargets[r.URL.Path]; target != "" {
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
		}
	})
	permissiveClient := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return nil }}
	for _, base := range []*http.Client{nil, permissiveClient} {
		err := fetchURL(t.Context(), httpclient.NewClient(base), server.URL+"/other-host")
		assert.ErrorContains(t, err, "rejected a redirect to "+otherServer.URL)
		assert.False(t, httpclient.IsRetryable(err))
		assert.NoError(t, fetchURL(t.Context(), httpclient.NewClient(base), server.URL+"/same-host"))
	}
	assert.Nil(t, permissiveClient.Transport, "NewClient must not modify base")
	assert.ErrorContains(t, fetchURL(t.Context(), httpclient.NewClient(nil), server.URL+"/loop"), "10 redirects")
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestIsRetryable_ClassifiesConnectionErrors(t *testing.T) {
	abortingServer := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/in-body" {
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	})
	for path, isTruncated := range map[string]bool{"/before-headers": false, "/in-body": true} {
		err := fetchURL(t.Context(), httpclient.NewClient(nil), abortingServer.URL+path)
		assert.True(t, httpclient.IsRetryable(err), err)
		assert.Equal(t, isTruncated, httpclient.IsTruncated(err), err)
	}

	untrustedServer := httptest.NewTestServer(t, nil)
	untrustedServer.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrustedServer.StartTLS()
	for _, url := range []string{untrustedServer.URL, "https://" + abortingServer.Listener.Addr().String()} {
		err := fetchURL(t.Context(), httpclient.NewClient(nil), url)
		require.Error(t, err)
		assert.False(t, httpclient.IsRetryable(err), err)
	}

	for cause, expected := range map[error]bool{&net.DNSError{IsNotFound: true}: false, &net.DNSError{IsTimeout: true}: true, context.Canceled: false} {
		client := httpclient.NewClient(&http.Client{Transport: roundTripperFunc(func(*http.Request) (*http.Response, error) { return nil, cause })})
		assert.Equal(t, expected, httpclient.IsRetryable(fetchURL(t.Context(), client, "http://host.test")), cause)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newClientWithBody(read func(context.Context, []byte) (int, error)) *http.Client {
	return httpclient.NewClient(&http.Client{Transport: roundTripperFunc(func(r *http.Request) (*http.Response, error) {
		body := readerFunc(func(p []byte) (int, error) { return read(r.Context(), p) })
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})})
}

func TestClient_RejectsOversizedBody(t *testing.T) {
	err := fetchURL(t.Context(), newClientWithBody(func(_ context.Context, p []byte) (int, error) { return len(p), nil }), "http://host.test")
	assert.ErrorContains(t, err, "limit of 256 MiB")
	assert.False(t, httpclient.IsRetryable(err))
}

func TestIdleTimer_ResetsOnBodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, idleTimer := httpclient.StartIdleTimer(t.Context(), time.Minute)
		defer idleTimer.Stop()
		start, readCount := time.Now(), 0
		err := fetchURL(ctx, newClientWithBody(func(ctx context.Context, _ []byte) (int, error) {
			if readCount++; readCount <= 4 {
				time.Sleep(45 * time.Second)
				return 1, ctx.Err()
			}
			<-ctx.Done()
			return 0, context.Cause(ctx)
		}), "http://host.test")
		assert.ErrorIs(t, err, httpclient.ErrIdleTimeout)
		assert.Equal(t, 4*time.Minute, time.Since(start))
	})
}

func TestIdleTimer_ExcludesPausedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, idleTimer := httpclient.StartIdleTimer(t.Context(), time.Minute)
		defer idleTimer.Stop()
		start, errCallback := time.Now(), errors.New("callback failed")
		assert.Equal(t, errCallback, httpclient.RunWithTimerPaused(ctx, func() error {
			time.Sleep(time.Hour)
			return errCallback
		}))
		<-ctx.Done()
		assert.Equal(t, time.Hour+time.Minute, time.Since(start))
	})
}

func TestClient_ReusesConnections(t *testing.T) {
	const callerCount = 50
	var connectionCount atomic.Int32
	var barrier sync.WaitGroup
	server := httptest.NewTestServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		barrier.Done()
		barrier.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connectionCount.Add(1)
		}
	}
	server.Start()
	for range 3 {
		barrier.Add(callerCount)
		var wg sync.WaitGroup
		for range callerCount {
			wg.Go(func() { assert.NoError(t, fetchURL(t.Context(), httpclient.NewClient(nil), server.URL)) })
		}
		wg.Wait()
	}
	assert.EqualValues(t, callerCount, connectionCount.Load())
}
