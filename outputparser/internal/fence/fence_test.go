package fence_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/fence"
)

func getItemText(line string) string {
	if text, ok := strings.CutPrefix(line, "- "); ok {
		return text
	}
	return ""
}

func TestFindOpening_ReturnsOffsetIndentAndInfo(t *testing.T) {
	for line, expected := range map[string]fence.Fence{
		"```":         {},
		"  ~~~~ go ":  {Offset: 2, Indent: 2, Info: "go"},
		"Code: ```go": {Offset: 6, Info: "go"},
		"Code: ```":   {Offset: 6},
		"- ```go":     {Offset: 2, Indent: 2, Info: "go"},
	} {
		actual, ok := fence.FindOpening(line, getItemText)
		require.True(t, ok, line)
		assert.EqualExportedValues(t, expected, actual, line)
	}
}

func TestFindOpening_RejectsInlineBackticks(t *testing.T) {
	for _, line := range []string{"``go", "```a```", "Use ``` for code", "End with ```", "a```go", "Code: ~~~go"} {
		_, ok := fence.FindOpening(line, getItemText)
		assert.False(t, ok, line)
	}
}

func TestCutBody_FindsClosingFence(t *testing.T) {
	for _, tc := range []struct{ name, opening, text, expectedBody, expectedRest string }{
		{"own line", "```", "a\n```\nb", "a", "b"},
		{"end of last line", "```", "a```", "a", ""},
		{"shorter fence in body", "````", "```\n````", "```", ""},
		{"other marker in body", "~~~", "```\n~~~", "```", ""},
		{"indented fence in body", "```", "    ```\n```", "    ```", ""},
		{"nested block", "```md", "```go\na\n```\n```", "```go\na\n```", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			opening, ok := fence.Parse(tc.opening)
			require.True(t, ok)
			body, rest, closed := opening.CutBody(tc.text)
			assert.True(t, closed)
			assert.Equal(t, tc.expectedBody, body)
			assert.Equal(t, tc.expectedRest, rest)

			_, _, closed = opening.CutBody(tc.expectedBody + "\n")
			assert.False(t, closed, "without the closing fence")
		})
	}
}

func TestFindOnlyBlock_RequiresExactlyTwoFences(t *testing.T) {
	const text = "a ```\n1\n``` b"
	start, end, ok := fence.FindOnlyBlock(text)
	require.True(t, ok)
	block := text[start:end]
	start, end, ok = fence.FindBody(block)
	require.True(t, ok)
	assert.Equal(t, "\n1\n", block[start:end])

	_, _, ok = fence.FindOnlyBlock(text + "```")
	assert.False(t, ok)
}

func TestCutAround_RemovesBothFences(t *testing.T) {
	before, after, found := fence.CutAround("a ````json5", "```` b")
	assert.True(t, found)
	assert.Equal(t, []string{"a", " b"}, []string{before, after})

	before, after, found = fence.CutAround("a json", "```")
	assert.False(t, found)
	assert.Equal(t, []string{"a json", "```"}, []string{before, after})
}

func TestTracker_ClosesOnlyAtMatchingFence(t *testing.T) {
	var tracker fence.Tracker
	for _, step := range []struct {
		run                  string
		lineStart            int
		startsLine, expected bool
	}{
		{"``", 0, true, false},
		{"````", 10, true, true},
		{"```", 20, true, true},
		{"~~~~", 30, true, true},
		{"````", 40, false, true},
		{"````", 50, true, false},
		{"```", 60, false, true},
		{"```", 60, false, false},
	} {
		tracker.AddRun(step.run, step.lineStart, step.startsLine)
		assert.Equal(t, step.expected, tracker.InBlock(), "%+v", step)
	}
}
