package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
)

var tagPairPattern = regexp.MustCompile(`^ *([^\s:",]+):("(?:[^"\\]|\\.)*")`)

// checkTagSyntax rejects tags that reflect would silently treat as absent, such as a
// misspelled tag name or a pattern with an unescaped backslash.
func checkTagSyntax(tag reflect.StructTag) error {
	for remainingTag := string(tag); ; {
		match := tagPairPattern.FindStringSubmatch(remainingTag)
		if match == nil {
			if strings.Contains(remainingTag, "json") {
				return fmt.Errorf("the tag `%s` is not a list of key:\"value\" pairs", tag)
			}
			return nil
		}
		name := match[1]
		if name == "json" || name == "jsonschema" || name == "jsonschema_description" {
			if _, err := strconv.Unquote(match[2]); err != nil {
				return fmt.Errorf("the %s tag is not a valid Go string: escape each backslash", name)
			}
		} else if foldedName := textutil.FoldName(name); foldedName == "json" || levenshtein.ComputeDistance(foldedName[:min(len(foldedName), len("jsonschema"))], "jsonschema") <= 2 {
			return fmt.Errorf("unknown tag %s, expected json, jsonschema or jsonschema_description", name)
		}
		remainingTag = remainingTag[len(match[0]):]
	}
}

var tagItemPattern = regexp.MustCompile(`(?:\\,|[^,])+`)

// buildProperty returns the schema of f's type with f's tags applied.
func (r *reflector) buildProperty(f Field) (Prop, error) {
	n, err := r.reflectType(f.Type)
	if err != nil {
		return Prop{}, err
	}
	fieldSchema := *n
	p := Prop{Name: f.Key, Node: &fieldSchema, Required: !f.Optional}
	// The description tag is go-openai's convention, and describe is langchaingo's.
	fieldSchema.Description = cmp.Or(f.Tag.Get("jsonschema_description"), f.Tag.Get("description"), f.Tag.Get("describe"), fieldSchema.Description)
	if f.Tag.Get("enum") != "" && fieldSchema.Enum == nil && !strings.Contains(f.Tag.Get("jsonschema"), "enum=") {
		return p, errors.New(`unsupported tag enum: use jsonschema:"enum=a,enum=b"`)
	}
	nullable := false
	for _, item := range tagItemPattern.FindAllString(f.Tag.Get("jsonschema"), -1) {
		name, value, hasValue := strings.Cut(strings.ReplaceAll(item, `\,`, ","), "=")
		switch name = strings.TrimSpace(name); {
		case name == "required" && !hasValue:
			p.Required = true
		case name == "nullable" && !hasValue:
			nullable = true
		case name == "description" && hasValue:
			fieldSchema.Description = value
		case name == "title" && hasValue:
			fieldSchema.Name = value
		default:
			if err := fieldSchema.applyTagKeyword(name, value, hasValue, n); err != nil {
				return p, fmt.Errorf("the jsonschema tag %q: %w", item, err)
			}
		}
	}
	if nullable || (!p.Required && f.Type.Kind() == reflect.Pointer) {
		p.Node = fieldSchema.makeNullable()
	}
	return p, nil
}

// applyTagKeyword sets the keyword name to value in n, a copy of baseSchema, or in the element schema of an array or
// map n if the keyword does not apply to n.Types. hasValue may be false only if name is "uniqueItems".
func (n *Node) applyTagKeyword(name, value string, hasValue bool, baseSchema *Node) error {
	applicableTypes := constraints[name].types
	switch {
	case name == "enum" || name == "default" || name == "example":
		applicableTypes = String | Number | Boolean
	case applicableTypes == 0:
		supportedKeywords := append(slices.Sorted(maps.Keys(constraints)), "enum", "default", "example", "description", "title", "required", "nullable")
		return fmt.Errorf(`unknown keyword, expected one of %s (escape a comma in a value as \\,)`, strings.Join(supportedKeywords, ", "))
	}
	if name == "uniqueItems" && !hasValue {
		value = "true"
	} else if !hasValue {
		return errors.New("missing value")
	}
	if n.Types&applicableTypes == 0 || n.Types == Any {
		element, baseElement := &n.Items, baseSchema.Items
		if n.Items == nil {
			element, baseElement = &n.AdditionalProps, baseSchema.AdditionalProps
		}
		if *element == nil {
			return fmt.Errorf("does not apply to %s", DescribeType(n))
		}
		clone := **element
		*element = &clone
		return clone.applyTagKeyword(name, value, true, baseElement)
	}
	v, err := parseTagValue(name, value, n.Types)
	switch {
	case err != nil:
		return err
	case name == "format" && n.ParsedByType && value != n.findKeyword(name).Text:
		return fmt.Errorf("this type supports only the format %s: use a string", n.findKeyword(name).Text)
	case name == "enum":
		if len(n.Enum) > 0 && len(baseSchema.Enum) > 0 && &n.Enum[0] == &baseSchema.Enum[0] {
			n.Enum = nil // the tag's enum replaces the type's enum
		}
		n.Enum = append(slices.Clip(n.Enum), v)
	case name == "example":
		examples := jsontree.NewArray(v)
		if existingExamples := n.findKeyword("examples"); existingExamples != nil {
			examples.Items = append(slices.Clip(existingExamples.Items), v)
		}
		n.setKeyword("examples", examples)
	case name != "uniqueItems" || v.Text == "true":
		n.setKeyword(name, v)
	}
	return n.checkBounds()
}

func (n *Node) checkBounds() error {
	for _, suffix := range []string{"imum", "Length", "Items", "Properties"} {
		lowerBound, upperBound := n.findKeyword("min"+suffix), n.findKeyword("max"+suffix)
		if lowerBound != nil && upperBound != nil && jsontree.ParseDecimal(lowerBound.Text).Compare(jsontree.ParseDecimal(upperBound.Text)) > 0 {
			return fmt.Errorf("contradictory bounds: %s and %s", DescribeKeyword(lowerBound), DescribeKeyword(upperBound))
		}
	}
	return nil
}

func (n *Node) setKeyword(name string, v jsontree.Value) {
	otherKeywords := slices.DeleteFunc(slices.Clone(n.Keywords), func(k jsontree.Value) bool { return k.Key == name })
	n.Keywords = append(otherKeywords, newKeyword(name, v)) //nolint:gocritic // otherKeywords is a clone
}

// parseTagValue parses text as the value of the keyword name in a schema with the given types.
func parseTagValue(name, text string, types Type) (jsontree.Value, error) {
	number := jsontree.Value{Kind: jsontree.Number, Text: text}
	switch constraintTypes := constraints[name].types; {
	case name == "pattern":
		_, err := regexp.Compile(text)
		return jsontree.NewString(text), err
	case name == "format" && !slices.Contains(Formats, text):
		return number, fmt.Errorf("expected one of the formats %s", strings.Join(Formats, ", "))
	case name == "format" || (constraintTypes == 0 && types&String != 0):
		return jsontree.NewString(text), nil
	case name == "uniqueItems" || (constraintTypes == 0 && types&Boolean != 0):
		b, err := strconv.ParseBool(text)
		return jsontree.NewBool(b), err
	case !jsontree.IsNumber(text):
		return number, errors.New("expected a number")
	case constraintTypes == 0 && TypeOf(&number)&^types != 0:
		return number, errors.New("expected an integer")
	case name == "multipleOf" && (text[0] == '-' || jsontree.ParseDecimal(text).IsZero()):
		return number, errors.New("expected a positive number")
	case constraintTypes != 0 && constraintTypes != Number && (text[0] == '-' || !jsontree.IsDigits(text)):
		return number, errors.New("expected a non-negative integer")
	}
	return number, nil
}

// Formats lists the values of the "format" keyword that are validated.
var Formats = []string{
	"date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6",
	"uri", "uri-reference", "uri-template", "iri", "iri-reference", "uuid", "json-pointer", "regex", "semver",
}
