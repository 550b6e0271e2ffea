package decode_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
)

var errOddNumber = errors.New("value is odd")

type evenNumber int

func (n evenNumber) Validate() error {
	if n%2 != 0 {
		return errOddNumber
	}
	return nil
}

type record struct {
	ItemCount   int8           `json:"count"`
	SizeBytes   *uint          `json:"size"`
	Ratio       float32        `json:"ratio"`
	BoolPair    [2]bool        `json:"pair"`
	Labels      map[int]string `json:"labels"`
	Timeout     time.Duration  `json:"timeout"`
	CreatedAt   time.Time      `json:"created"`
	ExactNumber json.Number    `json:"exact"`
	EvenNumber  evenNumber     `json:"even"`
}

// decodeRecord decodes response into a record. The schema accepts every object, so only binding can fail.
func decodeRecord(t *testing.T, response string) (actual record, failure *decode.Failure) {
	_, failure = newDecoder[record](t, `{"type":"object"}`).Decode(response, newOptions(), reflect.ValueOf(&actual).Elem())
	return actual, failure
}

func TestBinder_DecodesSupportedFieldTypes(t *testing.T) {
	actual, failure := decodeRecord(t, `{"count":-128,"size":7,"ratio":0.5,"pair":[true,false],"labels":{"1":"a"},
		"timeout":"1h30m","created":"2020-01-02T03:04:05Z","exact":1.10,"even":2}`)
	require.Nil(t, failure)
	assert.Equal(t, record{
		ItemCount: -128, SizeBytes: new(uint(7)), Ratio: 0.5, BoolPair: [2]bool{true, false}, Labels: map[int]string{1: "a"},
		Timeout: 90 * time.Minute, CreatedAt: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), ExactNumber: "1.10", EvenNumber: 2,
	}, actual)
}

func TestBinder_RejectsDataLoss(t *testing.T) {
	for response, expectedProblem := range map[string]string{
		`{"count":128}`:                                 "/count: an integer from -128 to 127, 128",
		`{"size":-1}`:                                   "/size: an integer from 0 to",
		`{"ratio":16777217}`:                            "/ratio: a number that a 32-bit float can hold",
		`{"pair":[true]}`:                               "/pair: a list of 2",
		`{"labels":{"1":"a","1.0":"b"}}`:                "/labels/1.0: each key once",
		`{"timeout":"soon"}`:                            "/timeout: a duration",
		`{"created":"2020-01-02T03:04:05.0000000001Z"}`: "finer than a nanosecond",
	} {
		_, failure := decodeRecord(t, response)
		require.NotNil(t, failure, response)
		assert.Contains(t, formatProblem(failure.Problems[0]), expectedProblem)
	}
}

func TestBinder_CallsValidateMethod(t *testing.T) {
	_, failure := decodeRecord(t, `{"even":3}`)
	require.NotNil(t, failure)
	assert.Equal(t, []decode.Problem{{Path: "/even", Err: errOddNumber}}, failure.Problems)
}

func TestNew_RejectsIncompatibleType(t *testing.T) {
	for expectedMessage, goType := range map[string]reflect.Type{
		`has no field for the key "age"`: reflect.TypeFor[struct{ Name string }](),
		"int cannot hold a string":       reflect.TypeFor[map[string]int](),
		"cannot hold a JSON value":       reflect.TypeFor[chan int](),
	} {
		_, err := decode.New(parseSchema(t, personSchema), goType, true)
		assert.ErrorContains(t, err, expectedMessage)
	}
}
