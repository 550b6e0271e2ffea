package httpclient

import (
	"io"
	"strings"
	"time"
)

// maxErrorBodyBytes is the maximum number of bytes that ReadErrorBody and DrainBody read.
const maxErrorBodyBytes = 1 << 20

// drainTimeout is the maximum time that DrainBody waits for EOF.
const drainTimeout = 100 * time.Millisecond

// DrainBody discards up to 1 MiB of unread data from body so that the connection can be reused. DrainBody calls cancel
// if body is still open after drainTimeout.
func DrainBody(body io.Reader, cancel func()) {
	defer time.AfterFunc(drainTimeout, cancel).Stop()
	_, _ = io.CopyN(io.Discard, body, maxErrorBodyBytes)
}

// ReadErrorBody returns up to 1 MiB of body, the body of an error response. Read errors are ignored, because the HTTP
// status already identifies the failure.
func ReadErrorBody(body io.Reader) []byte {
	data, _ := io.ReadAll(io.LimitReader(body, maxErrorBodyBytes))
	return data
}

// FormatExcerpt returns the first 4,000 bytes of body as one line, for an error message.
func FormatExcerpt(body []byte) string {
	const maxExcerptBytes = 4000
	words := strings.Fields(strings.ToValidUTF8(string(body[:min(len(body), maxExcerptBytes)]), "\uFFFD"))
	if lastIndex := len(words) - 1; len(body) > maxExcerptBytes && lastIndex >= 0 {
		// Redaction cannot match a truncated API key, and words[lastIndex] may end with a
		// key prefix, so remove the text after its last delimiter.
		words[lastIndex] = strings.TrimRightFunc(words[lastIndex], func(r rune) bool { return !strings.ContainsRune(`"',:<>{}`, r) }) + "…"
	}
	return strings.Join(words, " ")
}
