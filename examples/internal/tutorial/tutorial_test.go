package tutorial

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckArgs_RejectsArgumentsThatDoNotMatchUsage(t *testing.T) {
	assert.NoError(t, checkArgs("", nil))
	assert.NoError(t, checkArgs("FILE", []string{"a"}))
	assert.NoError(t, checkArgs("QUESTION FILE...", []string{"a", "b", "c"}))
	assert.ErrorContains(t, checkArgs("", []string{"a"}), `unexpected "a"`)
	assert.ErrorContains(t, checkArgs("TOPIC", []string{"a", "b"}), "quotes")
	assert.ErrorContains(t, checkArgs("QUESTION FILE...", []string{"a"}), "then QUESTION FILE...")
	assert.ErrorContains(t, checkArgs("FILE...", []string{"a", "-model", "local"}), "put -model before FILE...")
	assert.ErrorContains(t, checkArgs("TOPIC", []string{" "}), "blank")
}

func TestStripControlCharacters_RemovesEscapes(t *testing.T) {
	var out strings.Builder
	fmt.Fprint(StripControlCharacters(&out), "a\x1b[2J\rb\u009b\té\n")
	assert.Equal(t, "a[2Jb\té\n", out.String())
}

func TestReadText_NormalizesEncodingAndLineEndings(t *testing.T) {
	writeAndRead := func(data string) (string, error) {
		name := filepath.Join(t.TempDir(), "a.txt")
		require.NoError(t, os.WriteFile(name, []byte(data), 0o600))
		return ReadText(name)
	}
	for _, data := range []string{"é\nb", "\ufeff\r\né\r\nb\r\n", "é\rb", "é \t\nb", "\xff\xfe\xe9\x00\n\x00b\x00"} {
		text, err := writeAndRead(data)
		require.NoError(t, err)
		assert.Equal(t, "é\nb", text)
	}
	_, err := writeAndRead("caf\xe9 au lait")
	assert.ErrorContains(t, err, "a.txt: expected a text file in UTF-8")
	_, err = writeAndRead(" \n")
	assert.ErrorContains(t, err, "a.txt has no text")
}
