package decode

import (
	"strings"

	"github.com/catena/catena/outputparser/internal/fence"
	"github.com/catena/catena/outputparser/internal/scan"
)

// matchThinkTag returns the end offset of the think tag at offset i, or 0 if there is none.
func matchThinkTag(t *scan.Text, i int) (end int, isClosing bool) {
	if isClosing = t.At(i+1) == '/'; isClosing {
		i++
	}
	for _, name := range [...]string{"think>", "thinking>"} {
		if t.Match(i+1, name) {
			return i + 1 + len(name), isClosing
		}
	}
	return 0, false
}

// A reasoningFilter separates the reasoning in a response from the non-reasoning text. Reasoning is
// either a <think> block or untagged reasoning, which is all text before an unmatched closing tag.
type reasoningFilter struct {
	pendingText       []string // text before nonReasoningStart that takeNonReasoningText has not returned
	nonReasoningStart int
	isBuffering       bool // the text from bufferStart on may be reasoning
	bufferStart       int

	hasReasoning         bool
	hasUntaggedReasoning bool // set by skipUntaggedReasoning; cleared by Stream.Add before each chunk
	isTruncated          bool // the response ended inside a <think> block
}

// matchTag calls matchThinkTag on t, and buffers the text from offset i while matchThinkTag waits for input.
func (f *reasoningFilter) matchTag(t *scan.Text, i int) (end int, isClosing bool) {
	f.isBuffering, f.bufferStart = true, i
	end, isClosing = matchThinkTag(t, i)
	f.isBuffering = end != 0
	return end, isClosing
}

// skipThinkBlock filters out the think block at offset i of t, and returns the offset where non-reasoning text resumes.
func (f *reasoningFilter) skipThinkBlock(t *scan.Text, i int) int {
	if i > f.nonReasoningStart {
		f.pendingText = append(f.pendingText, t.S[f.nonReasoningStart:i])
	}
	f.nonReasoningStart = i
	for ; i >= 0; i = t.Index(i+1, '<') {
		if end, isClosing := matchThinkTag(t, i); isClosing {
			return f.resumeAt(t, end)
		}
	}
	f.isTruncated = true
	return f.resumeAt(t, len(t.S))
}

// skipUntaggedReasoning filters out t.S[:end], and returns the offset where non-reasoning text resumes.
func (f *reasoningFilter) skipUntaggedReasoning(t *scan.Text, end int) int {
	f.pendingText, f.nonReasoningStart, f.isBuffering, f.bufferStart = nil, end, true, end
	f.hasUntaggedReasoning = true
	return f.resumeAt(t, end)
}

func (f *reasoningFilter) resumeAt(t *scan.Text, i int) int {
	f.nonReasoningStart, f.isBuffering, f.hasReasoning = t.Skip(i, scan.Space), false, true
	return f.nonReasoningStart
}

// takeNonReasoningText returns the non-reasoning text that was added to t since the previous call.
func (f *reasoningFilter) takeNonReasoningText(t *scan.Text) string {
	end := len(t.S)
	if f.isBuffering {
		end = f.bufferStart
	}
	text := ""
	if end > f.nonReasoningStart {
		text, f.nonReasoningStart = t.S[f.nonReasoningStart:end], end
	}
	if f.pendingText != nil {
		text, f.pendingText = strings.Join(f.pendingText, "")+text, nil
	}
	return text
}

// StripReasoning returns response without reasoning, or a failure if a <think> block is unclosed.
func StripReasoning(response string) (string, *Failure) {
	var f reasoningFilter
	t := scan.Text{S: response}
	if f.filterText(&t); f.isTruncated {
		return "", newTruncatedReasoningFailure()
	}
	return f.takeNonReasoningText(&t), nil
}

func newTruncatedReasoningFailure() *Failure {
	return NewFailure(Truncated, "an answer after the <think> block", "the end of the reply inside it")
}

// filterText filters reasoning from the plain text t, outside code blocks. An opening tag is recognized
// only at the start of a line, and an unmatched closing tag only if no earlier sentence mentions a tag.
func (f *reasoningFilter) filterText(t *scan.Text) {
	f.isBuffering = true
	i := t.Skip(0, scan.Space)
	if t.Match(i, "<think") {
		f.nonReasoningStart = i // drop the whitespace before the reasoning
	}
	f.isBuffering = false
	var fenceTracker fence.Tracker
	hasTagMention := false
	for lineStart := i; t.Has(i); i++ {
		switch c := t.S[i]; {
		case c == '\n':
			lineStart = i + 1
		case fence.IsMarkerByte(c):
			end := t.Skip(i, t.S[i:i+1])
			fenceTracker.AddRun(t.S[i:end], lineStart, startsLine(t.S, i))
			i = end - 1
		case c == '<' && !fenceTracker.InBlock():
			end, isClosing := f.matchTag(t, i)
			switch {
			case end == 0:
			case !isClosing && i == lineStart:
				lineStart = f.skipThinkBlock(t, i)
				i = lineStart - 1
			case !isClosing:
				hasTagMention = true
			case !hasTagMention && !f.hasReasoning && !isTagMention(t, i, end):
				lineStart = f.skipUntaggedReasoning(t, end)
				i = lineStart - 1
			}
		}
		f.isBuffering = false
	}
}

// isTagMention reports whether the tag t.S[i:end] is used as a word in a sentence.
func isTagMention(t *scan.Text, i, end int) bool {
	return i > 0 && strings.IndexByte(" `\"'(", t.S[i-1]) >= 0 && t.At(t.Skip(end, scan.Blank)) != '\n'
}
