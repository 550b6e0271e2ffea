package decode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
)

func TestStripReasoning_ReturnsNonReasoningText(t *testing.T) {
	for _, tc := range []struct{ name, response, expected string }{
		{"leading block", " <think>plan</think>\nHello", "Hello"},
		{"block between lines", "One\n<thinking>plan</thinking>\nTwo", "One\nTwo"},
		{"unmatched closing tag", "plan\n</think>\nHello", "Hello"},
		{"tags in a sentence", "Use <think> and </think> tags.", "Use <think> and </think> tags."},
		{"tags in a code block", "~~~\n<think>a</think>\n~~~", "~~~\n<think>a</think>\n~~~"},
		{"block after a code block", "```\na\n```\n<think>b</think>c", "```\na\n```\nc"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			actual, failure := decode.StripReasoning(tc.response)
			require.Nil(t, failure)
			assert.Equal(t, tc.expected, actual)
		})
	}
}

func TestStripReasoning_RejectsUnclosedBlock(t *testing.T) {
	_, failure := decode.StripReasoning("<think>plan")
	require.NotNil(t, failure)
	assert.Equal(t, decode.Truncated, failure.Kind)
}

func TestDecode_IgnoresCandidatesInReasoning(t *testing.T) {
	runSuccessCases(t, newOptions(), []successCase{
		{"think block", personSchema, `<think>{"name":"Grace"}</think>` + personJSON, personJSON, "think"},
		{"untagged reasoning that ends in a string", personSchema, `{"name":"Gr</think>` + "\n" + personJSON, personJSON, "think"},
		{"tag in a string", personSchema, `{"name":"a</think>b"}`, `{"name":"a</think>b"}`, ""},
	})
	runFailureCases(t, newOptions(), []failureCase{
		{"unclosed block", personSchema, "<think>" + personJSON, decode.Truncated, "<think> block"},
		{"value only in block", personSchema, "<think>" + personJSON + "</think>", decode.NoValue, "none"},
	})
}
