package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Hash returns the hex SHA-256 of texts. Each text is prefixed with its length, so
// that different lists have different encodings.
func Hash(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(h, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// HashJSON is like [Hash] for the texts from buildTexts, which must encode JSON with
// marshal.
//
// Go 1.26 encodes a byte of invalid UTF-8 as the escape \ufffd, and Go 1.27 as the
// character itself. Version 1 keys exist in both forms, so for such a value the
// result holds both hashes, which [ExpandHashes] separates.
func HashJSON(buildTexts func(marshal func(any) ([]byte, error)) []string) string {
	texts := buildTexts(json.Marshal)
	hash := Hash(texts...)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\ufffd") }) {
		if escapedHash := Hash(buildTexts(marshalEscapingInvalidUTF8)...); escapedHash != hash {
			return escapedHash + "\x00" + hash
		}
	}
	return hash
}

// HashValue is [HashJSON] for one value. Values that cannot be marshaled share one hash.
func HashValue(value any) string {
	return HashJSON(func(marshal func(any) ([]byte, error)) []string {
		valueJSON, _ := marshal(value)
		return []string{string(valueJSON)}
	})
}

var hashPairPattern = regexp.MustCompile(`([0-9a-f]{64})\x00([0-9a-f]{64})`)

// ExpandHashes returns the one or two forms of a text that contains results of
// [HashJSON]. New entries use the first form.
func ExpandHashes(text string) []string {
	if !strings.Contains(text, "\x00") {
		return []string{text}
	}
	return []string{hashPairPattern.ReplaceAllString(text, "$1"), hashPairPattern.ReplaceAllString(text, "$2")}
}

// marshalEscapingInvalidUTF8 encodes value like json.Marshal, but escapes invalid UTF-8 in
// strings as Go 1.26 does. Map keys are not converted, because requests have no maps.
func marshalEscapingInvalidUTF8(value any) ([]byte, error) {
	return jsonv2.Marshal(value, json.DefaultOptionsV1(), jsonv2.WithMarshalers(jsonv2.MarshalToFunc(encodeInvalidString)))
}

func encodeInvalidString(encoder *jsontext.Encoder, pointer any) error {
	switch pointer.(type) {
	case json.Marshaler, encoding.TextMarshaler:
		return errors.ErrUnsupported
	}
	v := reflect.ValueOf(pointer).Elem()
	if v.Kind() != reflect.String || utf8.ValidString(v.String()) {
		return errors.ErrUnsupported
	}
	// After the split at each valid U+FFFD, every U+FFFD from Marshal is an invalid byte.
	var segments [][]byte
	for segment := range strings.SplitSeq(v.String(), "\ufffd") {
		quotedSegment, _ := json.Marshal(segment) // a string always marshals
		segments = append(segments, bytes.ReplaceAll(quotedSegment[1:len(quotedSegment)-1], []byte("\ufffd"), []byte(`\ufffd`)))
	}
	return encoder.WriteValue(fmt.Appendf(nil, `"%s"`, bytes.Join(segments, []byte("\ufffd"))))
}
