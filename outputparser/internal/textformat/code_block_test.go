package textformat_test

import (
	"testing"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

func parseGoBlock(text string) (textformat.Result, *decode.Failure) {
	code, result, failure := textformat.ParseCodeBlock(text, "go")
	result.Values = []jsontree.Value{jsontree.NewString(code)}
	return result, failure
}

func TestParseCodeBlock_ReturnsCode(t *testing.T) {
	runSuccessCases(t, parseGoBlock, []successCase{
		{"language alias", "```Golang\na\n\tb\n```", `"a\n\tb"`, ""},
		{"unmarked tilde block", "~~~\na\n~~~", `"a"`, ""},
		{"fence after sentence", "Code: ```go\na\n```", `"a"`, "prose"},
		{"block in list item", "1. ```go\n   a\n    b\n   ```", `"a\n b"`, "prose"},
		{"other language skipped", "```sh\nb\n```\n```go\na\n```", `"a"`, "prose"},
		{"program output skipped", "```go\na\n```\nOutput:\n```\nb\n```", `"a"`, "prose"},
		{"duplicate block", "```go\na\n```\n```go\na\n```", `"a"`, "repeated_value prose"},
	})
}

func TestParseCodeBlock_RejectsInvalidText(t *testing.T) {
	runFailureCases(t, parseGoBlock, []failureCase{
		{"no block", "a", decode.NoValue, "go code in a fenced block, none"},
		{"placeholder body", "```go\n...\n```", decode.NoValue, "none"},
		{"unclosed block", "```go\na", decode.Truncated, "a fence that closes"},
		{"only another language", "```py\na\n```", decode.Invalid, `a block marked "python"`},
		{"different blocks", "```go\na\n```\n```go\nb\n```", decode.Ambiguous, `"a" and "b"`},
	})
}
