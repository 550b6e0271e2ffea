package decode_test

import (
	"testing"

	"github.com/catena/catena/outputparser/internal/decode"
)

func TestCandidateSearch_ExtractsValueFromSurroundingText(t *testing.T) {
	runSuccessCases(t, newOptions(), []successCase{
		{"entire response", personSchema, personJSON, personJSON, ""},
		{"backtick fence", personSchema, "```json\n" + personJSON + "\n```", personJSON, "fence"},
		{"tilde fence after prose", personSchema, "Result:\n~~~\n" + personJSON + "\n~~~", personJSON, "fence prose"},
		{"BOM and end token", personSchema, "\uFEFF" + personJSON + "<|im_end|>", personJSON, "bom end_token"},
		{"tool call tags", personSchema, `<tool_call>{"name":"Person","arguments":` + personJSON + `}</tool_call>`, personJSON, "tool_call_tags wrapper"},
		{"duplicate value", personSchema, personJSON + "\n" + personJSON, personJSON, "prose repeated_value"},
		{"template before value", personSchema, `Format: {"name":"<name>"}` + "\n" + personJSON, personJSON, "prose"},
		{"citation before list", integerListSchema, "As stated in [1], it is:\n[4, 5]", `[4,5]`, "prose"},
		{"labeled scalar", `{"type":"integer"}`, "**Answer:** 42.", `42`, "prose"},
		{"fenced scalar", `{"type":"integer"}`, "Here it is\n```\n42\n```", `42`, "fence prose"},
		{"unquoted enum member", colorSchema, "red", `"red"`, "bare_text"},
	})
}

func TestCandidateSearch_RejectsInvalidResponse(t *testing.T) {
	runFailureCases(t, newOptions(), []failureCase{
		{"no JSON", personSchema, "I cannot help.", decode.NoValue, "in JSON, none"},
		{"unclosed object", personSchema, `{"name":"Ada"`, decode.Truncated, "never closed"},
		{"truncated correction", personSchema, personJSON + ` Actually: {"name":"Gr`, decode.Truncated, "never closed"},
		{"different values", personSchema, personJSON + ` or {"name":"Grace"}`, decode.Ambiguous, `{"name":"Ada"} and {"name":"Grace"}`},
		{"invalid correction", personSchema, personJSON + ` Correction: {"name":"Grace","age":"old"}`, decode.Invalid, `/age: an integer, "old"`},
		{"premature closing bracket", personSchema, personJSON + `, "age": 36}`, decode.Invalid, "more after its closing bracket"},
		{"only a template", personSchema, `Use {"name":"your name here"}`, decode.Invalid, "a template with placeholders"},
		{"copy of the schema", personSchema, personSchema, decode.Invalid, "the schema itself"},
		{"example in refusal", personSchema, "I cannot find one. For example: " + personJSON, decode.NoValue, "none"},
		{"scalar in sentence", `{"type":"integer"}`, "It is between 3 and 4", decode.NoValue, "none"},
		{"elided items", stringListSchema, `List: ["a", "..."]`, decode.Invalid, "/1: every item written out"},
	})
}
