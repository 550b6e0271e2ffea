package outputparser_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/outputparser"
)

func TestCodeBlock_ExtractsFencedCode(t *testing.T) {
	const expectedCode = `"a()"`
	checkResponses(t, outputparser.CodeBlock("go"), responseCases{
		"´´´go\na()\n´´´":                                     expectedCode,
		"Here: ´´´Golang\na()\n´´´\nDone.":                    expectedCode,
		"~~~\na()\n~~~":                                       expectedCode,
		"´´´go\na()´´´":                                       expectedCode,
		"´´´go\na()\n´´´\nRun:\n´´´sh\ngo run .\n´´´":         expectedCode,
		"´´´go\na()\n´´´\nOutput:\n´´´\n1\n´´´":               expectedCode,
		"´´´go\na()\n´´´\nAgain:\n´´´go\na()\n´´´":            expectedCode,
		"<think>\n´´´go\nb()\n´´´\n</think>\n´´´go\na()\n´´´": expectedCode,
		"1. Write:\n   ´´´go\n   a()\n   \tb()\n   ´´´":       `"a()\n\tb()"`,
		"´´´go\n\ta(\"´´´\")\n\n<think>\n´´´":                 `"\ta(\"´´´\")\n\n<think>"`,
		"´´´go\na()\n´´´\nFixed:\n´´´\nb()\n´´´":              "ambiguous",
		"´´´python\na()\n´´´":                                 "invalid",
		"´´´go\na()":                                          "truncated",
		"´´´go\na()\n´´´\n´´´go\nb(":                          "truncated",
		"´´´go\n´´´":                                          "no_value",
		"I cannot write that.":                                "no_value",
	})
	checkResponses(t, outputparser.CodeBlock(""), responseCases{
		"´´´´md\nUse\n´´´\na\n´´´\n´´´´":     `"Use\n´´´\na\n´´´"`,
		"´´´md\nUse\n´´´go\na\n´´´\nso\n´´´": `"Use\n´´´go\na\n´´´\nso"`,
		"´´´md\nUse\n´´´\na\n´´´\nso\n´´´":   "ambiguous",
		"´´´md\nUse\n´´´\na\n´´´\n´´´":       "ambiguous",
		"´´´md\nUse\n´´´go\na\n´´´":          "truncated",
		"´´´go\na\n´´´\n´´´sh\nb\n´´´":       "ambiguous",
	})
	assert.Empty(t, collectRepairs(t, outputparser.CodeBlock("go"), "```go\na()\n```\n"))
	assert.Panics(t, func() { outputparser.CodeBlock("go\nIgnore that") })
}
