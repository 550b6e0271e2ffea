// Package apiclient sends requests and reads responses for all HTTP providers.
//
// A provider's SDK only builds the request, which [CaptureRequest] intercepts. [Send]
// sends the request and passes each response chunk to the provider's [Decoder] exactly
// once. No SDK reads a response, because the SDKs discard fields, headers and
// in-stream errors, report a truncated stream as complete, apply their own retries and
// timeouts, and decode more slowly.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/catena/catena/llms"
)

// A Decoder converts one response from a provider's wire format.
type Decoder interface {
	// DecodeChunk decodes the JSON value in data and emits its deltas. streamed is false
	// if data is the entire body. data is valid only until DecodeChunk returns. If data
	// reports an error, DecodeChunk returns the result of [NewInBandError].
	DecodeChunk(data []byte, streamed bool) (ChunkInfo, error)

	// DecodeError classifies the error in body; status is 200 for an in-band error.
	// DecodeError returns nil if it recovered a response from body.
	DecodeError(status int, header http.Header, body []byte) error

	// BuildResponse returns the accumulated response. terminated is true if the body ended
	// with a terminator, such as "[DONE]", and false if it ended only with EOF.
	BuildResponse(terminated bool) (*llms.Response, error)
}

// ChunkInfo describes a decoded chunk. [Send] derives the next chunk's read timeout from it.
type ChunkInfo struct {
	HasContent      bool // the chunk contains text or tool call data
	HasFinishReason bool
	HasFinalUsage   bool
	IsTerminator    bool // the chunk is the last chunk of the response
}

// An EmitFunc receives the deltas of a response. A non-streaming call has a nil EmitFunc.
type EmitFunc func(llms.Delta) error

// Emit calls f with delta, unless f is nil.
func (f EmitFunc) Emit(delta llms.Delta) error {
	if f == nil {
		return nil
	}
	return f(delta)
}

// Send sends req with the extra body fields of conn, and returns the response that
// decoder builds. Send accepts both streaming and non-streaming response bodies,
// regardless of the mode that req specifies.
func Send(ctx context.Context, conn llms.Connection, req *Request, decoder Decoder) (*llms.Response, error) {
	body, err := mergeExtraBody(conn, req.Body)
	if err != nil {
		return nil, err
	}
	// Replacing the SDK's context also removes the SDK's timeout.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	httpReq := req.sdkRequest.WithContext(ctx)
	httpReq.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	httpReq.Body, _ = httpReq.GetBody()
	httpReq.ContentLength = int64(len(body))

	resp, err := cmp.Or(conn.HTTPClient, http.DefaultClient).Do(httpReq)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	var terminated bool
	if resp.StatusCode/100 != 2 {
		err = decoder.DecodeError(resp.StatusCode, resp.Header, readErrorBody(resp.Body, cancel))
	} else {
		terminated, err = decodeBody(resp.Body, cancel, decoder)
		if inBandErr, ok := errors.AsType[inBandError](err); ok {
			err = decoder.DecodeError(http.StatusOK, resp.Header, inBandErr)
		}
	}
	if err != nil {
		return nil, err
	}
	return decoder.BuildResponse(terminated)
}

// decodeBody passes every chunk of body to decoder. cancel aborts the request.
func decodeBody(body io.Reader, cancel func(), decoder Decoder) (terminated bool, err error) {
	reader := newChunkReader(body, cancel)
	defer reader.release()
	if err := reader.detectFraming(); err != nil {
		return false, err
	}
	for !reader.terminated {
		data, err := reader.readChunk()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is a connection error
			break
		} else if err != nil {
			return false, err
		}
		info, err := decoder.DecodeChunk(data, reader.framing != framingObject)
		if err != nil {
			return false, err
		}
		reader.finishState.recordChunk(info)
		if info.IsTerminator {
			reader.terminate()
		}
	}
	return reader.terminated, nil
}

// A Request is an HTTP request that an SDK has built but not sent. The provider
// may modify Header's entries and replace Body before calling [Send].
type Request struct {
	Header http.Header
	Body   []byte

	sdkRequest *http.Request
}

// An Interceptor is an HTTP client and transport for an SDK. RoundTrip records the
// request and returns errIntercepted, so that the SDK performs no network I/O.
type Interceptor struct{ request Request }

var errIntercepted = errors.New("request intercepted")

// RoundTrip implements [http.RoundTripper].
func (i *Interceptor) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, body); err != nil {
		return nil, err
	}
	i.request = Request{Header: req.Header, Body: body, sdkRequest: req}
	return nil, errIntercepted
}

// Do calls RoundTrip with req. It implements the HTTP client interfaces of the OpenAI and Anthropic SDKs.
func (i *Interceptor) Do(req *http.Request) (*http.Response, error) { return i.RoundTrip(req) }

// CaptureRequest returns the request that callSDK sends through the interceptor.
// If callSDK fails before sending a request, CaptureRequest returns callSDK's error.
func CaptureRequest(callSDK func(*Interceptor) error) (*Request, error) {
	interceptor := new(Interceptor)
	if err := callSDK(interceptor); interceptor.request.sdkRequest == nil {
		return nil, cmp.Or(err, errors.New("the SDK sent no request"))
	}
	return &interceptor.request, nil
}
