package tool_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/tool"
)

type Operands struct{ A, B int }

func addOperands(_ context.Context, operands Operands) (int, error) {
	return operands.A + operands.B, nil
}

func ExampleNew() {
	call, err := tool.New("add", "Adds two integers.", addOperands).ParseArguments(`{"a": 2, "b": "3"}`)
	if err != nil {
		panic(err)
	}
	fmt.Println(call.Run(context.Background()))
	// Output: 5 <nil>
}

func parseAndRun(t *testing.T, toolUnderTest tool.Tool, arguments string) (string, error) {
	call, err := toolUnderTest.ParseArguments(arguments)
	if err != nil {
		return "", err
	}
	return call.Run(t.Context())
}

func TestNew_WrapsScalarArgumentAndFormatsResult(t *testing.T) {
	echoTool := tool.New("echo", "Repeats.", func(_ context.Context, s string) (string, error) { return s, nil })
	require.Contains(t, string(echoTool.Definition().Parameters), `"required":["input"]`)
	actual, err := parseAndRun(t, echoTool, `{"input": "a \"b\""}`)
	require.NoError(t, err)
	require.Equal(t, `a "b"`, actual)

	type status struct {
		Up   time.Duration
		Tags []string
		Note string
	}
	actual, err = parseAndRun(t, tool.New("status", "", func(context.Context, struct{}) (status, error) { return status{Up: time.Hour, Note: "<ok>"}, nil }), "")
	require.NoError(t, err)
	require.Equal(t, `{"Up":"1h0m0s","Tags":[],"Note":"<ok>"}`, actual)
}

func TestParseArguments_RejectsInvalidArguments(t *testing.T) {
	nonNegativeSchema := outputparser.For[Operands]().Named("add", "").Check(func(operands Operands) error {
		if operands.A < 0 {
			return errors.New("A is negative")
		}
		return nil
	})
	for arguments, expected := range map[string]error{
		`{"A": 1, "B": 2`: llms.ErrTruncated, `{"A": 1, "B": 2}{"A": 3, "B": 4}`: outputparser.ErrAmbiguous, `{"A": -1, "B": 2}`: outputparser.ErrInvalid,
	} {
		_, err := tool.FromSchema(nonNegativeSchema, addOperands).ParseArguments(arguments)
		require.ErrorIs(t, err, expected)
	}
	require.Panics(t, func() { tool.New("add up", "", addOperands) })
}

func TestRun_ReportsUnserializableResult(t *testing.T) {
	_, err := parseAndRun(t, tool.New("open", "", func(context.Context, struct{}) (chan int, error) { return make(chan int), nil }), "{}")
	require.ErrorContains(t, err, "the tool ran")
}
