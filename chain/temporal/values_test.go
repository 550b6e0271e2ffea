package temporal

import (
	"encoding/json"
	"io"
	"math"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain/internal/errorpolicy"
	"github.com/catena/catena/llms"
)

type embeddedStruct struct{ Promoted string }

type edgeCaseValues struct {
	embeddedStruct
	Int      int64
	Unsigned uint64
	Big      map[string]big.Int
	Any      any
	Number   json.Number
	Nil      []int
	Empty    []int
	Bytes    []byte
	Text     string `json:"text,omitempty"`
	Duration time.Duration
	Time     time.Time
	URL      *url.URL
	Next     *edgeCaseValues
}

func newEdgeCaseValues() edgeCaseValues {
	return edgeCaseValues{
		embeddedStruct: embeddedStruct{"yes"}, Int: math.MinInt64 + 1, Unsigned: math.MaxUint64,
		Big:    map[string]big.Int{"n": *new(big.Int).Lsh(big.NewInt(1), 100)},
		Any:    map[string]any{"id": json.Number("12345678901234567890123"), "list": []any{json.Number("1.10"), nil, true, "7"}},
		Number: "1e400", Empty: []int{}, Bytes: []byte{0, 255}, Text: "<é>\x00",
		Duration: time.Hour + 1, Time: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC),
		URL: &url.URL{Scheme: "https", User: url.User("me"), Host: "example.com"},
	}
}

func TestEncodeValue_RoundTripsEdgeCaseValues(t *testing.T) {
	data, err := encodeValue("input", newEdgeCaseValues())
	require.NoError(t, err)
	actual, err := decodeValue[edgeCaseValues]("input", data)
	require.NoError(t, err)
	assert.Equal(t, newEdgeCaseValues(), actual)
}

// assertWireFormat asserts that value encodes to expectedJSON, and that expectedJSON decodes to value.
func assertWireFormat[T any](t *testing.T, value T, expectedJSON string) {
	t.Helper()
	data, err := encodeValue("input", value)
	require.NoError(t, err)
	assert.Equal(t, expectedJSON, string(data))
	decodedValue, err := decodeValue[T]("input", []byte(expectedJSON))
	require.NoError(t, err)
	assert.Equal(t, value, decodedValue)
}

// The expected JSON must not change, because clients and workers of different releases share this wire format.
func TestEncodeValue_JSONFormatIsStable(t *testing.T) {
	type stringTagged struct {
		Number json.Number `json:"number,string"`
		Int    int64       `json:"int,string"`
	}
	assertWireFormat(t, stringTagged{"1.10", 7}, `{"number":1.10,"int":"7"}`)
	assertWireFormat[any](t, []any{json.Number("12345678901234567890123"), "7"}, `[12345678901234567890123,"7"]`)
	assertWireFormat(t, map[string]big.Int{"n": *big.NewInt(5)}, `{"n":5}`)
	assertWireFormat(t, url.URL{Scheme: "https", User: url.User("me"), Host: "example.com"}, `"https://me@example.com"`)
	assertWireFormat(t, "<é>\x00", `"\u003cé\u003e\u0000"`)
	assertWireFormat(t, []int(nil), `null`)
	assertWireFormat(t, []byte{0, 255}, `"AP8="`)
	assertWireFormat(t, [2]byte{0, 255}, `[0,255]`)
	assertWireFormat(t, map[int]string{9: "a", 10: "b"}, `{"10":"b","9":"a"}`)
	assertWireFormat(t, time.Hour+1, `3600000000001`)
}

func TestEncodeValue_RejectsUnserializableValues(t *testing.T) {
	for expected, v := range map[string]any{"invalid UTF-8": "\xff", "NaN": math.NaN(), "expected at most": strings.Repeat("x", maxValueBytes)} {
		_, err := encodeValue("input", v)
		assert.ErrorIs(t, err, errorpolicy.ErrNotSerializable)
		assert.ErrorContains(t, err, expected)
	}
	_, err := decodeValue[embeddedStruct]("input", []byte(`{"Promoted": "a", "Added": 1}`))
	assert.ErrorContains(t, err, "same type")
}

func TestRemote_PanicsOnUnserializableType(t *testing.T) {
	type unexportedField struct{ secret string }
	type omittedField struct {
		Reader io.Reader `json:"-"`
	}
	require.NotPanics(t, func() { Remote[*llms.Request, *llms.Response](nil, "q", "c") })
	require.NotPanics(t, func() { Remote[omittedField, edgeCaseValues](nil, "q", "c") })
	assert.PanicsWithValue(t,
		"temporal.Remote: []temporal.unexportedField is not serializable as JSON: field secret is not exported: export it, or tag it `json:\"-\"` to omit it",
		func() { Remote[[]unexportedField, int](nil, "q", "c") }, unexportedField{}.secret)
	assert.Panics(t, func() { Remote[int, struct{ Err error }](nil, "q", "c") })
	assert.Panics(t, func() { Remote[int, map[string]func()](nil, "q", "c") })
}
