package outputparser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
)

func ExampleSchema_Decode() {
	type Dish struct {
		Name   string `json:"name"`
		Serves int    `json:"serves"`
	}
	schema := outputparser.For[Dish]()
	fmt.Println(schema.Decode(`Sure! {'name': 'Dal', 'serves': 4}`))
	_, _, err := schema.Decode(`{"name": "Dal", "serves": "about 4"}`)
	fmt.Println(err)
	// Output:
	// {Dal 4} [prose /name: quote_style /serves: quote_style] <nil>
	// /serves: want an integer, got "about 4"
}

// captureRequest returns the request that the provider receives for parser.
func captureRequest[T any](t *testing.T, parser outputparser.OutputParser[T]) *llms.Request {
	req, model := llms.Prompt("Cook."), llmtest.Reply("{}")
	require.NoError(t, parser.Prepare(req))
	_, err := model.Invoke(context.Background(), req)
	require.NoError(t, err)
	return model.Requests()[0]
}

func TestOutputMethods_SetInstructionsToolOrFormatInRequest(t *testing.T) {
	schema := outputparser.For[Recipe]()
	req := captureRequest(t, outputparser.Structured(schema))
	require.Equal(t, &llms.Request{Messages: []llms.Message{llms.User("Cook.\n\n" + outputparser.Structured(schema).FormatInstructions())}, Tools: req.Tools}, req)
	require.Empty(t, req.Tools)

	req = captureRequest(t, outputparser.FunctionCall(schema))
	require.Equal(t, llms.ToolNamed("Recipe"), req.ToolChoice)
	require.Equal(t, "Cook.", req.String())
	req = captureRequest(t, outputparser.FunctionCall(schema.Named("return_recipe", "Gives it.")))
	require.Equal(t, []string{"return_recipe", "Gives it."}, []string{req.Tools[0].Name, req.Tools[0].Description})
	require.Equal(t, "answer", captureRequest(t, outputparser.FunctionCall(outputparser.For[json.RawMessage]())).Tools[0].Name)
	require.Panics(t, func() { schema.Named("return recipe", "") })

	require.JSONEq(t, string(schema.JSON()), string(captureRequest(t, outputparser.Native(schema)).Format.Schema))
	require.NotNil(t, captureRequest(t, outputparser.Auto(schema)).Format)
}

func TestFunctionCall_ParsesExactlyOneCall(t *testing.T) {
	newToolCall := func(name, arguments string) llms.ToolCall { return llms.ToolCall{Name: name, Arguments: arguments} }
	fryCall, boilCall := newToolCall("Step", `{"do": "fry"}`), newToolCall("Step", `{"do": "boil"}`)
	truncatedResponse := llmtest.Text(`{"do": "fry"}`)
	truncatedResponse.Finish = llms.FinishLength
	for name, c := range map[string]struct {
		resp     *llms.Response
		expected error
	}{
		"single call":            {resp: llmtest.Calls(fryCall)},
		"text instead of a call": {resp: llmtest.Text(`I'd say {"do": "fry"}`)},
		"duplicate calls":        {resp: llmtest.Calls(fryCall, newToolCall("functions.Step", `{do: "fry"}`))},
		"conflicting calls":      {llmtest.Calls(fryCall, boilCall), outputparser.ErrAmbiguous},
		"truncated second call":  {llmtest.Calls(fryCall, newToolCall("Step", `{"do": "bo`)), llms.ErrTruncated},
		"unknown function":       {llmtest.Calls(newToolCall("search", `{"do": "fry"}`)), outputparser.ErrNoValue},
		"no arguments":           {llmtest.Calls(newToolCall("Step", "")), outputparser.ErrInvalid},
		"token limit reached":    {truncatedResponse, llms.ErrTruncated},
	} {
		actual, err := outputparser.FunctionCall(outputparser.For[Step]()).Parse(c.resp)
		require.ErrorIs(t, err, c.expected, name)
		require.Equal(t, err == nil, actual == Step{Do: "fry"}, name)
	}
}

func TestNative_DoesNotReportDialectRewriteAsRepair(t *testing.T) {
	resp := llmtest.Text(`{"value": [{"do": "fry", "minutes": null}]}`)
	resp.Output = llms.OutputEncoding{Wrapper: "value", NullForAbsent: true}
	actual, err := outputparser.Native(outputparser.For[[]Step](outputparser.NoRepairs())).Parse(resp)
	require.NoError(t, err)
	require.Equal(t, []Step{{Do: "fry"}}, actual)
	require.Empty(t, resp.Repairs)

	resp.Output = llms.OutputEncoding{}
	_, err = outputparser.Native(outputparser.For[[]Step]()).Parse(resp)
	require.NoError(t, err)
	require.Equal(t, "[wrapper /0/minutes: null_for_optional]", fmt.Sprint(resp.Repairs))
}

func TestText_ReturnsTextVerbatimAndRejectsEmptyOutput(t *testing.T) {
	const code = "a\n<think>\nx\n</think>\nb\n"
	for _, response := range []string{"  indented {x}\n", "~~~\n" + code + "~~~", "So: ```\n" + code + "```", "````\n```\n" + code + "```\n````"} {
		actual, err := outputparser.Text().Parse(llmtest.Text(response))
		require.NoError(t, err)
		require.Equal(t, response, actual)
	}
	for resp, expected := range map[*llms.Response]error{
		llmtest.Text(" \n"):                          outputparser.ErrNoValue,
		llmtest.Text("<think>Hm.</think>"):           outputparser.ErrNoValue,
		llmtest.Text("<think>Hm, maybe"):             llms.ErrTruncated,
		llmtest.Calls(llms.ToolCall{Name: "search"}): outputparser.ErrNoValue,
		{Finish: llms.FinishRefused}:                 llms.ErrRefused,
	} {
		_, err := outputparser.Text().Parse(resp)
		require.ErrorIs(t, err, expected)
	}
}
