package textutil_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/internal/textutil"
)

func TestTrimPartialRune_RemovesOnlyIncompleteSuffix(t *testing.T) {
	const emoji = "🙂"
	for byteCount := range len(emoji) {
		assert.Equal(t, "é", textutil.TrimPartialRune("é"+emoji[:byteCount]), "%d bytes of the last rune", byteCount)
	}
	for _, text := range []string{"", "a", "a" + emoji, "a\xff", "\x80\x80\x80\x80"} {
		assert.Equal(t, text, textutil.TrimPartialRune(text))
	}
}

func TestFoldName_IgnoresCaseAndSeparators(t *testing.T) {
	for _, name := range []string{"DueDate", "due_date", "DUE-DATE", " due\tdate "} {
		assert.Equal(t, "duedate", textutil.FoldName(name), name)
	}
	assert.Equal(t, textutil.FoldName("ΟΔΟΣ"), textutil.FoldName("οδος"), "final sigma")
}

func TestFoldName_PreservesSignsAndDigitBoundaries(t *testing.T) {
	for name, expected := range map[string]string{"-1": "-1", "A-": "a-", "1-2": "1 2", "1_2": "1 2", "a-2": "a2"} {
		assert.Equal(t, expected, textutil.FoldName(name), name)
	}
}

func TestTruncate_EndsAtRuneBoundary(t *testing.T) {
	for maxBytes, expected := range []string{"…", "a…", "a…", "aé…", "aéb", "aéb"} {
		assert.Equal(t, expected, textutil.Truncate("aéb", maxBytes), "maxBytes %d", maxBytes)
	}
}
