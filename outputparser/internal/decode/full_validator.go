package decode

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/catena/catena/internal/jsontree"
)

type rejectingLoader struct{}

func (rejectingLoader) Load(string) (any, error) {
	return nil, errors.New("a reference to a file or a URL is never followed")
}

// newFullValidator compiles doc with the jsonschema library, which implements the keywords that a
// CompiledSchema omits.
func newFullValidator(doc []byte) (*jsonschema.Schema, error) {
	const name = "catena:schema"
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
	if err != nil {
		return nil, err
	}
	rewriteNullable(tree)
	c := jsonschema.NewCompiler()
	c.UseLoader(rejectingLoader{})
	c.UseRegexpEngine(compilePattern)
	c.AssertFormat()
	if err := c.AddResource(name, tree); err != nil {
		return nil, err
	}
	compiledSchema, err := c.Compile(name)
	if err != nil {
		return nil, fmt.Errorf(`not a valid JSON Schema (of draft 2020-12, unless "$schema" names another): %w`, err)
	}
	return compiledSchema, nil
}

// rewriteNullable replaces each OpenAPI "nullable": true in tree with the JSON Schema equivalent.
func rewriteNullable(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			rewriteNullable(item)
		}
	case map[string]any:
		for _, member := range tree {
			rewriteNullable(member)
		}
		if tree["nullable"] != true {
			return
		}
		// Move only the keywords that reject null, because a $ref may point into a keyword such as "properties".
		nonNullKeywords := map[string]any{}
		for _, key := range []string{"type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not"} {
			if value, ok := tree[key]; ok {
				nonNullKeywords[key] = value
				delete(tree, key)
			}
		}
		tree["anyOf"] = []any{nonNullKeywords, map[string]any{"type": "null"}}
	}
}

func newFormatCheck(format string) func(*jsontree.Value) bool {
	compiledSchema, err := newFullValidator(fmt.Appendf(nil, `{"format": %q}`, format))
	return func(v *jsontree.Value) bool { return err == nil && compiledSchema.Validate(v.Text) == nil }
}

// maxNumberDigits limits the length and exponent of a number, because jsonschema would expand 1e999999999 in memory.
const maxNumberDigits = 400

func isOversizedNumber(_ *CompiledSchema, v *jsontree.Value) bool {
	if v.Kind != jsontree.Number {
		return false
	}
	_, exponent, _ := strings.Cut(strings.ToLower(v.Text), "e")
	n, _ := strconv.Atoi(exponent)
	return len(v.Text) > maxNumberDigits || n > maxNumberDigits || n < -maxNumberDigits
}

func runFullValidator(compiledSchema *jsonschema.Schema, v *jsontree.Value) []Problem {
	if number := AnySchema.findLeaf(v, isOversizedNumber); number != nil {
		return []Problem{{Expected: fmt.Sprintf("numbers of at most %d digits", maxNumberDigits), Actual: formatValue(number)}}
	}
	if err, ok := errors.AsType[*jsonschema.ValidationError](compiledSchema.Validate(v.Any())); ok {
		return appendLeafProblems(err, message.NewPrinter(language.English), nil)
	}
	return nil
}

func appendLeafProblems(e *jsonschema.ValidationError, printer *message.Printer, problems []Problem) []Problem {
	firstIndex := len(problems)
	for _, cause := range e.Causes {
		problems = appendLeafProblems(cause, printer, problems)
	}
	if name, ok := e.ErrorKind.(*kind.PropertyNames); ok {
		for i := range problems[firstIndex:] {
			problems[firstIndex+i].Err = fmt.Errorf("the key %.80q: %w", name.Property, problems[firstIndex+i].Err)
		}
	}
	if len(e.Causes) > 0 {
		return problems
	}
	var path jsontext.Pointer
	for _, token := range e.InstanceLocation {
		path = path.AppendToken(token)
	}
	return append(problems, Problem{Path: string(path), Err: errors.New(e.ErrorKind.LocalizedString(printer))})
}
