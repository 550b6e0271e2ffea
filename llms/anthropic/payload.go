package anthropic

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
)

// A payload holds the content blocks of a response that are neither text nor tool calls.
type payload struct {
	PrefixDigest string        `json:"after"` // digest of the request prefix that produced Blocks
	Blocks       []opaqueBlock `json:"blocks"`
}

type opaqueBlock struct {
	NextPartIndex int             `json:"before"` // the index of the message part that follows the block
	JSON          json.RawMessage `json:"block"`
}

// A prefixHash is an incremental hash of a request's tools, system text and messages.
// Payloads store the digests, so the hash input format must not change.
type prefixHash struct{ hash hash.Hash }

func (p prefixHash) addStrings(texts ...string) {
	for _, text := range texts {
		_, _ = fmt.Fprintf(p.hash, "%d:", len(text))
		_, _ = io.WriteString(p.hash, text)
	}
}

// addJSON hashes label and the JSON encoding of value, which is unchanged when a
// message history is serialized and deserialized.
func (p prefixHash) addJSON(label string, value any) error {
	data, err := json.Marshal(value)
	p.addStrings(label, string(data))
	return err
}

func (p prefixHash) computeDigest() string { return hex.EncodeToString(p.hash.Sum(nil)[:16]) }
