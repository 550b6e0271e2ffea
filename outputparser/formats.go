package outputparser

import (
	"fmt"
	"strings"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

// List returns a parser for a list of strings. The parser requests one bullet per line, and also
// accepts numbered, comma-separated, line-separated and JSON lists. It ignores prose around the
// list, and rejects a response that is only a sentence.
func List(opts ...Option) *TextParser[[]string] { return ListOf(For[[]string](opts...)) }

// ListOf is like [List], and validates the list against s, so that items can be numbers or enum
// values. ListOf panics unless s describes a list of scalars.
func ListOf[E any](s *Schema[[]E]) *TextParser[[]E] {
	root := s.parseRoot()
	listSchema, _ := root.NonNull()
	if listSchema.Items == nil || (!listSchema.Items.IsAny() && listSchema.Items.Target().AnyOf == nil && listSchema.Items.Target().Types&(schema.Object|schema.Array) != 0) {
		panic("outputparser.ListOf: expected the schema of a list of strings, numbers or booleans")
	}
	instructions := `Reply with only a list, each item on a line of its own that starts with "- ". If there are no items, reply with [] alone.`
	if string(s.schemaJSON) != string(For[[]string]().schemaJSON) {
		instructions += " It must fit this shape, and is not JSON:\n" + schema.Describe(root)
	}
	return newTextParser(s.opts, instructions, func(text string) ([]E, []Repair, *decode.Failure) {
		result, failure := textformat.ParseList(text, s.decoder.Schema())
		switch {
		case failure != nil:
			return nil, nil, failure
		case result.Values == nil:
			return s.decode(text, &s.opts)
		}
		items, repairs, failure := s.decodeValue(&result.Values[0])
		return items, append(result.Repairs, repairs...), failure
	})
}

// CodeBlock returns a parser for the code in a Markdown code block, without the final newline. If
// language is non-empty, blocks marked with another language are skipped. An unclosed block causes
// llms.ErrTruncated, and two different blocks cause [ErrAmbiguous].
//
// CodeBlock panics if language contains whitespace or a backtick.
func CodeBlock(language string, opts ...Option) *TextParser[string] {
	if strings.ContainsAny(language, " \t\r\n`") {
		panic(fmt.Sprintf("outputparser.CodeBlock: language is %q, expected no whitespace or backticks", language))
	}
	instructions := "Reply with only one Markdown code block"
	if language != "" {
		instructions += ", marked " + language
	}
	instructions += ". If the code itself holds three backticks, use four for the fence."
	return newTextParser(applyOptions(defaultOptions, opts), instructions, func(text string) (string, []Repair, *decode.Failure) {
		code, result, failure := textformat.ParseCodeBlock(text, language)
		return code, result.Repairs, failure
	})
}

// Regex returns a parser that matches pattern, in package regexp syntax, and decodes the groups with s. If T is a
// struct or map, each named group sets the key of the same name. A scalar T receives the only
// group. A slice T receives every match; for any other T, different matches cause [ErrAmbiguous].
//
// Regex panics if pattern is invalid, a named group has no key, or a required key has no group.
func Regex[T any](s *Schema[T], pattern string) *TextParser[T] {
	p, err := textformat.NewPattern(pattern, s.decoder.Schema())
	if err != nil {
		panic(fmt.Errorf("outputparser.Regex: %w", err))
	}
	instructions := "Reply with only text that matches this regular expression:\n" + pattern +
		"\nIts groups must hold the data of this shape:\n" + schema.Describe(s.parseRoot())
	return newTextParser(s.opts, instructions, func(text string) (T, []Repair, *decode.Failure) {
		return s.decodeResult(p.Parse(text))
	})
}

// XML returns a parser for XML. The root element has the schema's name, each property is an
// element, and each list item is an <item>. Names come from json struct tags.
//
// XML panics if a property name is not a valid tag name, or is "think" or "thinking", which are
// reserved for reasoning.
func XML[T any](s *Schema[T]) *TextParser[T] {
	root := s.parseRoot()
	template, err := textformat.FormatXMLTemplate(s.opts.Name, root)
	if err != nil {
		panic(fmt.Errorf("outputparser.XML: %w", err))
	}
	instructions := "Reply with only these XML tags, with a value in place of each \"...\":\n" + template +
		"\nRepeat the item tag for each item of a list, and leave out the tag of a value that is absent. " +
		"The tags must hold the data of this shape:\n" + schema.Describe(root)
	return newTextParser(s.opts, instructions, func(text string) (T, []Repair, *decode.Failure) {
		return s.decodeResult(textformat.ParseXML(text, s.decoder.Schema(), &s.opts))
	})
}

// YAML returns a parser for YAML. The schema determines the type of an unquoted scalar, so a string
// field receives no, 012 and 1.10 unchanged. YAML panics unless s accepts an object or a list.
func YAML[T any](s *Schema[T]) *TextParser[T] {
	root := s.parseRoot()
	if nonNullSchema, _ := root.NonNull(); nonNullSchema.Types&(schema.Object|schema.Array) == 0 {
		panic("outputparser.YAML: expected the schema of an object or a list")
	}
	instructions := "Reply with only YAML, in a Markdown code block marked yaml. Write no comments, and put quotes around text that holds a colon or a #. " +
		"It must hold the data of this shape:\n" + schema.Describe(root)
	return newTextParser(s.opts, instructions, func(text string) (T, []Repair, *decode.Failure) {
		return s.decodeResult(textformat.ParseYAML(text, s.decoder.Schema(), &s.opts))
	})
}
