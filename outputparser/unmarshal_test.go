package outputparser_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser"
)

type unmarshalInput struct {
	Name  string  `json:"name"`
	Count int     `json:"count,omitempty" jsonschema:"minimum=1"`
	Grid  [][]int `json:"grid,omitempty"`
}

func TestUnmarshal_DecodesValidJSON(t *testing.T) {
	for data, expected := range map[string]unmarshalInput{
		`{"name":"a","count":2,"grid":[[1]]}`: {Name: "a", Count: 2, Grid: [][]int{{1}}},
		`{"name":"a","count":null}`:           {Name: "a"},
		`{"name":"<think>"}`:                  {Name: "<think>"},
	} {
		actual, err := outputparser.For[unmarshalInput](outputparser.MaxDepth(3)).Unmarshal([]byte(data))
		require.NoError(t, err, data)
		assert.Equal(t, expected, actual)
	}
}

func TestUnmarshal_ReportsSchemaViolationWithoutRepair(t *testing.T) {
	for data, expectedPath := range map[string]string{
		`{}`:                       "/name",
		`{"name":"a","count":0}`:   "/count",
		`{"name":"a","count":"2"}`: "/count",
		`{"name":"a","Count":2}`:   "/Count",
		`[{"name":"a"}]`:           "",
	} {
		actual, err := outputparser.For[unmarshalInput]().Unmarshal([]byte(data))
		require.ErrorIs(t, err, outputparser.ErrInvalid, data)
		parseErr, ok := errors.AsType[*outputparser.Error](err)
		require.True(t, ok, data)
		assert.Equal(t, expectedPath, parseErr.Problems[0].Path, data)
		assert.Equal(t, data, parseErr.Reply)
		assert.Zero(t, actual, data)
	}
}

func TestUnmarshal_ReturnsPlainErrorForSyntaxAndDepth(t *testing.T) {
	for _, data := range []string{
		``, `{"name":"a",}`, `{name:"a"}`, `{"name":"a"} text`, "```json\n{\"name\":\"a\"}\n```", `{"name":"a","grid":[[1]]}`,
	} {
		actual, err := outputparser.For[unmarshalInput](outputparser.MaxDepth(2)).Unmarshal([]byte(data))
		require.ErrorContains(t, err, "invalid JSON", data)
		assert.NotErrorAs(t, err, new(*outputparser.Error), data)
		assert.Zero(t, actual, data)
	}
}

func TestUnmarshal_EnforcesMaxBytes(t *testing.T) {
	schema := outputparser.For[string](outputparser.MaxBytes(4))
	actual, err := schema.Unmarshal([]byte(`"ab"`))
	require.NoError(t, err)
	assert.Equal(t, "ab", actual)

	_, err = schema.Unmarshal([]byte(`"abc"`))
	assert.ErrorIs(t, err, outputparser.ErrTooLarge)
}

func TestUnmarshal_RunsChecks(t *testing.T) {
	errCheck := errors.New("check failed")
	actual, err := outputparser.For[int]().Check(func(int) error { return errCheck }).Unmarshal([]byte(`1`))
	assert.ErrorIs(t, err, errCheck)
	assert.ErrorIs(t, err, outputparser.ErrInvalid)
	assert.Zero(t, actual)
}
