package llamacpp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// A Token is an entry of a model's vocabulary.
type Token struct {
	Text    string
	Control bool // a special token that does not represent text
}

// GGUF codes of metadata value types and token types.
const (
	ggufInt32  = 5
	ggufString = 8
	ggufArray  = 9

	tokenUnknown = 2
	tokenControl = 3
)

// ggufValueSizes maps each fixed-size value type to its size in bytes.
var ggufValueSizes = map[uint32]uint64{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}

// ReadVocabulary reads the tokens from the metadata of the GGUF file at path.
// llama-server has no endpoint that lists the tokens.
func ReadVocabulary(path string) ([]Token, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	r := ggufReader{input: bufio.NewReader(f), remainingBytes: uint64(info.Size())}
	tokens := r.readVocabulary()
	if r.err != nil {
		return nil, fmt.Errorf("reading the vocabulary of %s: %w", path, r.err)
	}
	return tokens, nil
}

// A ggufReader decodes GGUF values. After err is set, its read methods return placeholder values.
type ggufReader struct {
	input          *bufio.Reader
	remainingBytes uint64 // unread byte count; limits readBytes, so that a corrupt length cannot exhaust memory
	err            error
}

func (r *ggufReader) readVocabulary() []Token {
	if magic, version := string(r.readBytes(4)), r.readUint32(); magic != "GGUF" || version < 2 || version > 0xffff {
		r.err = errors.New("not a little-endian GGUF file of version 2 or later")
	}
	r.readUint64() // the number of tensors
	var tokens []Token
	var tokenTypes []uint32
	for keyCount := r.readUint64(); keyCount > 0 && r.err == nil; keyCount-- {
		key, valueType := r.readString(), r.readUint32()
		valueCount := uint64(1)
		if valueType == ggufArray {
			valueType, valueCount = r.readUint32(), r.readUint64()
		}
		for ; valueCount > 0 && r.err == nil; valueCount-- {
			switch {
			case key == "tokenizer.ggml.tokens" && valueType == ggufString:
				tokens = append(tokens, Token{Text: r.readString()})
			case key == "tokenizer.ggml.token_type" && valueType == ggufInt32:
				tokenTypes = append(tokenTypes, r.readUint32())
			case valueType == ggufString:
				r.readBytes(r.readUint64())
			case ggufValueSizes[valueType] > 0:
				r.readBytes(ggufValueSizes[valueType])
			default:
				r.err = fmt.Errorf("metadata key %s has unknown value type %d", key, valueType)
			}
		}
	}
	if r.err == nil && len(tokens) == 0 {
		r.err = errors.New("tokenizer.ggml.tokens is missing or empty")
	}
	for i := range min(len(tokens), len(tokenTypes)) {
		tokens[i].Control = tokenTypes[i] == tokenControl || tokenTypes[i] == tokenUnknown
	}
	return tokens
}

func (r *ggufReader) readBytes(n uint64) []byte {
	if r.err == nil && n > r.remainingBytes {
		r.err = io.ErrUnexpectedEOF
	}
	if r.err != nil {
		return make([]byte, 8)
	}
	r.remainingBytes -= n
	b := make([]byte, n)
	_, r.err = io.ReadFull(r.input, b)
	return b
}

func (r *ggufReader) readUint32() uint32 { return binary.LittleEndian.Uint32(r.readBytes(4)) }
func (r *ggufReader) readUint64() uint64 { return binary.LittleEndian.Uint64(r.readBytes(8)) }
func (r *ggufReader) readString() string { return string(r.readBytes(r.readUint64())) }
