// Package entry implements the format of persistent entries: human-readable JSON
// with a version and a checksum.
//
// docs/storage.md specifies the format. Every later release must be able to decode format version 1.
package entry

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"unicode/utf8"
)

const formatVersion = 1

// maxDepth is the maximum nesting depth of a value in the JSON field, because the
// size of the indentation is quadratic in the depth.
const maxDepth = 32

// An entry holds its value in at most one of JSON, Text and Base64.
type entry struct {
	Version  int            `json:"version"`
	Key      string         `json:"key"` // informational; Checksum binds the entry to its key
	Checksum string         `json:"sha256"`
	JSON     jsontext.Value `json:"json,omitzero"`
	Text     string         `json:"text,omitzero"`
	Base64   []byte         `json:"base64,omitzero"`
}

// HashKey returns the SHA-256 of key in hex, a valid file name on every platform.
func HashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

func computeChecksum(keyHash string, value []byte) string {
	h := sha256.New()
	h.Write([]byte(keyHash))
	h.Write(value)
	return hex.EncodeToString(h.Sum(nil))
}

// encodeOptions copy the strings in entry.JSON byte for byte, because the checksum covers
// escape sequences. U+2028 and U+2029 are escaped only in entry.Key and entry.Text.
var encodeOptions = json.JoinOptions(
	jsontext.PreserveRawStrings(true),
	json.WithMarshalers(json.MarshalFunc(func(s string) ([]byte, error) { return json.Marshal(s, jsontext.EscapeForJS(true)) })),
)

// Encode returns the entry for key and value. indent is the indentation of each
// nesting level; if indent is empty, the entry is a single line.
func Encode(key string, value []byte, indent string) ([]byte, error) {
	e := entry{Version: formatVersion, Key: strings.ToValidUTF8(key, "\uFFFD"), Checksum: computeChecksum(HashKey(key), value)}
	switch {
	case isShallowJSON(value) && isCompact(value):
		e.JSON = value
	case utf8.Valid(value):
		e.Text = string(value)
	default:
		e.Base64 = value
	}
	data, err := json.Marshal(e, encodeOptions, jsontext.WithIndent(indent), jsontext.Multiline(indent != ""), jsontext.SpaceAfterColon(indent != ""))
	return append(data, '\n'), err
}

// isCompact reports whether Decode, which compacts the JSON field, restores value exactly.
func isCompact(value jsontext.Value) bool {
	compactValue := value.Clone()
	return compactValue.Compact() == nil && bytes.Equal(compactValue, value)
}

// isShallowJSON reports whether value starts with a JSON value that has valid
// Unicode, unique member names and at most maxDepth nesting levels.
func isShallowJSON(value []byte) bool {
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		if _, err := dec.ReadToken(); err != nil || dec.StackDepth() > maxDepth {
			return false
		}
		if dec.StackDepth() == 0 {
			return true
		}
	}
}

// Decode returns the value in data, the entry for key. Decode ignores line endings,
// indentation and a byte order mark, which version control systems and editors may
// change. The error for a corrupt entry wraps errCorrupt.
func Decode(key string, data []byte, errCorrupt error) ([]byte, error) {
	var e entry
	err := jsonv1.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &e)
	if err == nil && e.JSON != nil {
		err = e.JSON.Compact()
	}
	switch {
	case e.Version > formatVersion: // must not wrap errCorrupt, because callers overwrite a corrupt entry
		return nil, fmt.Errorf("the entry has format version %d, expected at most %d: upgrade Catena", e.Version, formatVersion)
	case err != nil:
		return nil, fmt.Errorf("%w: invalid JSON or UTF-8: %w", errCorrupt, err)
	case e.Version != formatVersion:
		return nil, fmt.Errorf("%w: missing format version", errCorrupt)
	}
	value := append(e.Base64, e.Text...) //nolint:gocritic // at most one of Base64 and Text is set
	if e.JSON != nil {
		value = e.JSON
	}
	keyHash := HashKey(key)
	matchesChecksum := func(candidate []byte) bool { return computeChecksum(keyHash, candidate) == e.Checksum }
	if matchesChecksum(value) {
		return value, nil
	}
	if e.JSON != nil {
		if originalValue := restoreSeparators(value, matchesChecksum); originalValue != nil {
			return originalValue, nil
		}
	}
	return nil, fmt.Errorf("%w: checksum mismatch, so the file or value was modified or moved", errCorrupt)
}
