// Package tutorial provides the flag parsing and text I/O that the examples share.
package tutorial

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/catena/catena/examples/internal/models"
	"github.com/catena/catena/llms"
)

// Main calls [ParseFlags] with usage, and then calls run with the model named by -model and with
// standard output. The process exits if run returns an error.
func Main(usage string, run func(ctx context.Context, model *llms.Model, out io.Writer) error) {
	spec := flag.String("model", "local", models.SpecFormats)
	ParseFlags(usage)
	ctx := context.Background()
	model, err := models.New(ctx, *spec)
	if err != nil {
		log.Fatal(err)
	}
	err = run(ctx, model, StripControlCharacters(os.Stdout))
	model.Close()
	if err != nil {
		log.Fatal(err)
	}
}

// ParseFlags parses the command line. The process exits if a flag value is blank, or if the
// positional arguments do not match usage, such as "FILE" or "FILE...".
func ParseFlags(usage string) {
	log.SetFlags(0)
	flag.Usage = func() {
		log.Println("Usage:", filepath.Base(os.Args[0]), "[flags]", usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	flag.Visit(func(f *flag.Flag) {
		if isBlank(f.Value.String()) {
			log.Fatalf("-%s is blank", f.Name)
		}
	})
	if err := checkArgs(usage, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func checkArgs(usage string, args []string) error {
	expectedCount := len(strings.Fields(usage))
	misplacedFlagIndex := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	switch {
	case misplacedFlagIndex > 0 && expectedCount > 0:
		return fmt.Errorf("put %s before %s: flags come first", args[misplacedFlagIndex], usage)
	case expectedCount > 0 && slices.ContainsFunc(args, isBlank):
		return fmt.Errorf("expected %s, but an argument is blank", usage)
	case len(args) == expectedCount, len(args) > expectedCount && strings.HasSuffix(usage, "..."):
		return nil
	case expectedCount == 0:
		return fmt.Errorf("unexpected %q: this program takes only flags; see -h", args[0])
	}
	return fmt.Errorf("the arguments are %q, expected flags and then %s. Put quotes around text that has spaces", args, usage)
}

// StripControlCharacters returns a writer to w that removes control characters other than newline
// and tab, so that model output cannot send terminal escape sequences.
func StripControlCharacters(w io.Writer) io.Writer {
	return transform.NewWriter(w, runes.Remove(runes.Predicate(func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	})))
}

// NewUTF8Reader wraps r as [NewBOMReader] does, but Read returns an error on invalid UTF-8.
func NewUTF8Reader(r io.Reader) io.Reader {
	return transform.NewReader(NewBOMReader(r), encoding.UTF8Validator)
}

// NewBOMReader removes a byte-order mark from r, and converts to UTF-8 if the mark
// indicates UTF-16. Invalid UTF-8 is returned unchanged, for the caller to report.
func NewBOMReader(r io.Reader) io.Reader {
	return transform.NewReader(r, utf.BOMOverride(transform.Nop))
}

var lineEndPattern = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)

// ReadText returns the trimmed text of the file at path, with line endings normalized to "\n". It
// returns an error if the file is blank or is not valid Unicode text.
func ReadText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if data, err = io.ReadAll(NewUTF8Reader(bytes.NewReader(data))); err != nil {
		return "", fmt.Errorf("%s: expected a text file in UTF-8: %w", path, err)
	}
	text := strings.TrimSpace(lineEndPattern.ReplaceAllString(string(data), "\n"))
	if text == "" {
		return "", fmt.Errorf("%s has no text", path)
	}
	return text, nil
}
