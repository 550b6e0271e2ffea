package apiclient

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/catena/catena/internal/httpclient"
)

// LenientJSON accepts duplicate names and invalid UTF-8, as encoding/json does.
var LenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// UnmarshalChunk zeroes target and decodes data into target. A malformed-response error quotes data.
func UnmarshalChunk[T any](data []byte, target *T) error {
	*target = *new(T)
	if err := json.Unmarshal(data, target, LenientJSON); errors.Is(err, io.ErrUnexpectedEOF) {
		return newTruncatedError()
	} else if err != nil {
		return NewMalformedResponseError(err.Error(), data)
	}
	return nil
}

// A framing specifies how a body delimits its chunks.
type framing int

const (
	framingObject framing = iota // one JSON object
	framingArray                 // a JSON array of objects
	framingSSE                   // server-sent events
)

// A chunkReader splits the body of a successful response into JSON chunks.
type chunkReader struct {
	*readBuffers
	source      trackingReader
	cancel      func() // aborts the request
	framing     framing
	terminated  bool // the body's terminator has been read
	finishState finishState
}

// A trackingReader records the error or EOF that Reader returned, so that readFrame
// can distinguish a connection error from a JSON syntax error.
type trackingReader struct {
	io.Reader
	err   error // the last error other than io.EOF
	atEOF bool
}

func (r *trackingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.atEOF = err == io.EOF; err != nil && !r.atEOF {
		r.err = err
	}
	return n, err
}

// readBuffers holds pooled buffers. Without pooling, they would be a third of a short response's allocated bytes.
type readBuffers struct {
	body        bufio.Reader
	jsonDecoder jsontext.Decoder
	line        []byte
}

var bufferPool = sync.Pool{New: func() any { return new(readBuffers) }}

func newChunkReader(body io.Reader, cancel func()) *chunkReader {
	r := &chunkReader{readBuffers: bufferPool.Get().(*readBuffers), source: trackingReader{Reader: body}, cancel: cancel}
	r.body.Reset(&r.source)
	r.jsonDecoder.Reset(&r.body, LenientJSON)
	return r
}

// release returns the buffers to bufferPool, which invalidates r and every chunk that r returned.
func (r *chunkReader) release() {
	r.body.Reset(nil)
	bufferPool.Put(r.readBuffers)
	r.readBuffers = nil
}

// detectFraming sets r.framing from the first bytes of the body, because APIs and
// gateways send incorrect Content-Type headers.
func (r *chunkReader) detectFraming() error {
	switch firstByte, err := r.peekFirstByte(); {
	case errors.Is(err, io.EOF):
		return newTruncatedError()
	case err != nil:
		return err
	case firstByte == '{':
		r.framing = framingObject
	case firstByte == '[':
		r.framing = framingArray
		_, _ = r.jsonDecoder.ReadToken() // cannot fail: the peeked byte is buffered
	case r.startsWithSSEField():
		r.framing = framingSSE
	default:
		return NewMalformedResponseError("expected JSON or server-sent events", readErrorBody(&r.body, r.cancel))
	}
	return nil
}

// peekFirstByte skips white space and a byte order mark, and returns the next byte.
func (r *chunkReader) peekFirstByte() (byte, error) {
	for {
		peekedBytes, err := r.body.Peek(1)
		if err != nil {
			return 0, err
		}
		if peekedBytes[0] > ' ' && strings.IndexByte("\uFEFF", peekedBytes[0]) < 0 {
			return peekedBytes[0], nil
		}
		_, _ = r.body.Discard(1) // cannot fail: the peeked byte is buffered
	}
}

// readFrame returns the next chunk, which is valid until the next readFrame call. At
// the end of the stream it returns [io.EOF], with or without a terminator, because the
// finish reason determines whether the response is complete.
func (r *chunkReader) readFrame() ([]byte, error) {
	if r.framing == framingSSE {
		return r.readEvent()
	}
	if r.framing == framingArray && r.jsonDecoder.PeekKind() == ']' {
		r.terminate()
		return nil, io.EOF
	}
	data, err := r.jsonDecoder.ReadValue()
	switch isTruncated := errors.Is(err, io.ErrUnexpectedEOF); {
	case err == nil:
		if r.framing == framingObject {
			r.terminate()
		}
		return data, nil
	case r.source.err != nil:
		return nil, r.source.err
	case isTruncated && r.framing == framingArray:
		return nil, r.finishState.getPartialChunkError()
	case isTruncated:
		return nil, newTruncatedError()
	}
	return nil, NewMalformedResponseError(err.Error(), append(r.jsonDecoder.UnreadBuffer(), readErrorBody(&r.body, r.cancel)...))
}

// terminate sets r.terminated and drains r.body, so that the connection can be reused.
func (r *chunkReader) terminate() {
	if !r.terminated && !r.source.atEOF {
		httpclient.DrainBody(&r.body, r.cancel)
	}
	r.terminated = true
}

// readErrorBody returns the remainder of body. If the server keeps the body open
// for finishTimeout, readErrorBody calls cancel and returns the bytes already read.
func readErrorBody(body io.Reader, cancel func()) []byte {
	defer time.AfterFunc(finishTimeout, cancel).Stop()
	return httpclient.ReadErrorBody(body)
}

// Limits on the total time spent reading a stream after its finish reason.
const (
	finishTimeout = 5 * time.Second // applies until the chunk with the final token usage is read
	closeTimeout  = time.Second     // applies after the chunk with the final token usage is read
)

// finishState tracks a stream's finish reason. The response is complete once the finish
// reason is read, so a later read timeout or connection error must not cause a retry.
type finishState struct {
	hasFinishReason bool
	hasFinalUsage   bool
	elapsed         time.Duration // time spent reading since the finish reason

	// isUnreliable is set when content follows a finish reason, as when a server sends a finish reason
	// in every chunk. The response is then complete only if the stream ends without a read error.
	isUnreliable bool
}

func (s *finishState) recordChunk(info ChunkInfo) {
	s.isUnreliable = s.isUnreliable || (info.HasContent && s.hasFinishReason)
	s.hasFinishReason = info.HasFinishReason || (s.hasFinishReason && !info.HasContent)
	s.hasFinalUsage = s.hasFinishReason && (s.hasFinalUsage || info.HasFinalUsage)
}

// getPartialChunkError returns the read error for a stream that ends inside a chunk.
func (s *finishState) getPartialChunkError() error {
	if s.isUnreliable {
		return newTruncatedError()
	}
	return io.EOF
}

// readChunk calls readFrame. After a finish reason, unless isUnreliable is set, readChunk
// applies finishTimeout or closeTimeout, and converts a timeout or connection error to [io.EOF].
func (r *chunkReader) readChunk() ([]byte, error) {
	state := &r.finishState
	if !state.hasFinishReason || state.isUnreliable {
		data, err := r.readFrame()
		if state.isUnreliable && !state.hasFinishReason && !r.terminated && err == io.EOF { //nolint:errorlint // a wrapped io.EOF is a connection error
			return nil, newTruncatedError()
		}
		return data, err
	}
	timeout, startTime := finishTimeout, time.Now()
	if state.hasFinalUsage {
		timeout = closeTimeout
	}
	defer time.AfterFunc(timeout-state.elapsed, r.cancel).Stop()
	data, err := r.readFrame()
	if state.elapsed += time.Since(startTime); httpclient.IsRetryable(err) {
		return nil, io.EOF
	}
	return data, err
}
