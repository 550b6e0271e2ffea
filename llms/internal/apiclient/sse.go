package apiclient

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// sseFields are the line prefixes of server-sent events. "error:" is specific to
// older versions of llama.cpp.
var sseFields = []string{":", "data:", "event:", "id:", "retry:", "error:"}

const sseTerminator = "[DONE]"

func isSSEFieldPrefix(text []byte) bool {
	return slices.ContainsFunc(sseFields, func(field string) bool { return strings.HasPrefix(field, string(text)) })
}

func (r *chunkReader) startsWithSSEField() bool {
	for n := 1; ; n++ {
		peekedBytes, err := r.body.Peek(n)
		if !isSSEFieldPrefix(peekedBytes) {
			return false
		} else if err != nil || peekedBytes[n-1] == ':' {
			return true
		}
	}
}

// readEvent returns the data of the next event, with its lines joined by spaces.
func (r *chunkReader) readEvent() ([]byte, error) {
	var data, unknownLines []byte
	for eventType := ""; ; {
		line, err := r.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		isEventComplete := len(line) == 0
		switch string(field) {
		case "data":
			// Some servers omit the blank line, so a first data line that ends in } or ] completes the event.
			if isEventComplete = len(data) == 0 && len(value) > 0 && strings.IndexByte("}]", value[len(value)-1]) >= 0; isEventComplete {
				data = value
			} else {
				data = bytes.TrimSpace(append(append(data, ' '), value...))
			}
		case "event":
			eventType = string(value)
		case "error":
			return nil, NewInBandError(value)
		case "", "id", "retry":
		default:
			if bytes.ContainsRune(line, '{') { // line starts a JSON error body without SSE framing
				if !json.Valid(line) {
					line = append(line, readErrorBody(&r.body, r.cancel)...)
				}
				return nil, NewInBandError(line)
			} else if !isSSEFieldPrefix(line) {
				unknownLines = append(append(unknownLines, line...), '\n')
			}
		}
		switch {
		case !isEventComplete && err == nil:
		case eventType == "ping" && err == nil:
			eventType, data = "", nil
		case eventType == "error":
			return nil, NewInBandError(data)
		case string(data) == sseTerminator:
			r.terminate()
			return nil, io.EOF
		case len(data) > 0 && (err == nil || json.Valid(data)):
			return data, nil
		case err == nil:
			eventType = ""
		case unknownLines != nil && !r.finishState.hasFinishReason: // unknownLines is a proxy's plain-text error message
			return nil, NewInBandError(unknownLines)
		case len(data) > 0:
			return nil, r.finishState.getPartialChunkError()
		default:
			return nil, io.EOF
		}
	}
}

// readLine returns the next line without surrounding white space, valid until the next readLine call.
func (r *chunkReader) readLine() ([]byte, error) {
	for r.line = r.line[:0]; ; {
		fragment, err := r.body.ReadSlice('\n')
		if r.line = append(r.line, fragment...); !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimSpace(r.line), err
		}
	}
}
