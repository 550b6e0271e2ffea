package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// constraints holds the keywords that the decoder validates without the validator library.
var constraints = map[string]struct {
	types    Type   // JSON types that the keyword constrains
	template string // fmt format of the description, with %s for the keyword's value
}{
	"minimum":          {Number, "at least %s"},
	"maximum":          {Number, "at most %s"},
	"exclusiveMinimum": {Number, "more than %s"},
	"exclusiveMaximum": {Number, "less than %s"},
	"multipleOf":       {Number, "a multiple of %s"},
	"minLength":        {String, "at least %s characters"},
	"maxLength":        {String, "at most %s characters"},
	"pattern":          {String, "matching %s"},
	"format":           {String, "in %s format"},
	"minItems":         {Array, "at least %s items"},
	"maxItems":         {Array, "at most %s items"},
	"uniqueItems":      {Array, "no item twice%.0s"},
	"minProperties":    {Object, "at least %s keys"},
	"maxProperties":    {Object, "at most %s keys"},
}

// annotationTemplates maps each annotation keyword to the fmt format of its description.
// Annotations are sent to the model but are not validated.
var annotationTemplates = map[string]string{"default": "by default %s", "examples": "such as %s", "contentEncoding": "in %s"}

// delegatedKeywords holds the keywords that only the validator library checks. A map value of
// true means that the keyword sets [Node.HasOpenKeywords].
var delegatedKeywords = map[string]bool{
	"not": false, "contains": false, "minContains": false, "maxContains": false, "propertyNames": false,
	"unevaluatedItems": false, "additionalItems": false, "if": false,
	"then": true, "else": true, "patternProperties": true, "prefixItems": true, "dependencies": true,
	"dependentRequired": false, "dependentSchemas": true, "$dynamicRef": true, "$recursiveRef": true,
}

// inPlaceApplicators are the keywords whose subschemas apply to the value itself,
// not to its properties or items.
var inPlaceApplicators = []string{"not", "if", "then", "else", "anyOf", "oneOf", "dependencies", "dependentSchemas"}

var formatDescriptions = map[string]string{
	"date-time": "as YYYY-MM-DDThh:mm:ssZ or with a UTC offset",
	"date":      "as YYYY-MM-DD",
	"time":      "as hh:mm:ssZ or with a UTC offset",
	"duration":  "as an ISO 8601 duration",
}

// GetConstraintType returns the types for which the decoder validates keyword k, or
// 0 if the decoder does not validate k.
func GetConstraintType(k *jsontree.Value) Type {
	if k.Kind == jsontree.Bool && k.Key != "uniqueItems" {
		return 0 // exclusiveMinimum and exclusiveMaximum are booleans in draft 4
	}
	return constraints[k.Key].types
}

// checkKeywordValue returns a description of the expected value if keyword k is malformed, and
// "" otherwise. Ignoring a malformed keyword would leave the user's constraint unenforced.
func checkKeywordValue(k *jsontree.Value) (expected string) {
	isArrayOf := func(predicate func(jsontree.Value) bool) bool {
		return k.Kind == jsontree.Array && !slices.ContainsFunc(k.Items, func(v jsontree.Value) bool { return !predicate(v) })
	}
	isType := func(v jsontree.Value) bool { return v.Kind == jsontree.String && parseTypeName(v.Text) != 0 }
	var ok bool
	switch k.Key {
	case "description", "title", "$ref", "pattern", "format":
		expected, ok = "a string", k.Kind == jsontree.String
	case "type":
		expected, ok = "object, array, string, number, integer, boolean, null or an array of those", isType(*k) || (len(k.Items) > 0 && isArrayOf(isType))
	case "properties":
		expected, ok = "an object", k.Kind == jsontree.Object
	case "enum":
		expected, ok = "an array", k.Kind == jsontree.Array
	case "allOf", "anyOf", "oneOf":
		expected, ok = "an array of schemas", k.Kind == jsontree.Array && len(k.Items) > 0
	case "required":
		expected, ok = "an array of strings", isArrayOf(func(v jsontree.Value) bool { return v.Kind == jsontree.String })
	case "uniqueItems", "nullable":
		expected, ok = "true or false", k.Kind == jsontree.Bool
	case "minimum", "maximum":
		expected, ok = "a number", k.Kind == jsontree.Number
	case "exclusiveMinimum", "exclusiveMaximum":
		expected, ok = "a number", k.Kind == jsontree.Number || k.Kind == jsontree.Bool // draft 4 uses a boolean
	case "multipleOf":
		expected, ok = "a positive number", k.Kind == jsontree.Number && k.Text[0] != '-' && !jsontree.ParseDecimal(k.Text).IsZero()
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		expected, ok = "a non-negative integer", k.Kind == jsontree.Number && k.Text[0] != '-' && TypeOf(k) == Integer
	}
	if ok {
		return ""
	}
	return expected
}

// isNonConstraining reports whether name is a keyword that can appear in a schema
// that accepts every value.
func isNonConstraining(name string) bool {
	return strings.HasPrefix(name, "$") || strings.HasPrefix(name, "x-") || slices.Contains([]string{
		"id", "definitions", "required", "uniqueItems", "deprecated", "readOnly", "writeOnly", "example", "contentMediaType", "contentSchema",
	}, name)
}

// DescribeKeyword returns an English description of keyword k, such as "at least 2 items".
func DescribeKeyword(k *jsontree.Value) string {
	types := GetConstraintType(k)
	isKeyConstraint := k.Key == "propertyNames" && len(k.Items) == 1 // constrainMapKeys generates propertyNames with one keyword
	switch {
	case k.Key == "examples" && k.Kind == jsontree.Array:
		return fmt.Sprintf(annotationTemplates[k.Key], joinValues(k.Items))
	case k.Key == "contentEncoding":
		return fmt.Sprintf(annotationTemplates[k.Key], k.Text)
	case annotationTemplates[k.Key] != "":
		return fmt.Sprintf(annotationTemplates[k.Key], k.JSON())
	case isKeyConstraint && k.Items[0].Key == "enum":
		return "each key one of " + joinValues(k.Items[0].Items)
	case isKeyConstraint && k.Items[0].Key == "pattern" && k.Items[0].Text == integerPattern:
		return "each key an integer"
	case types == 0:
		return fmt.Sprintf("JSON Schema %s: %s", k.Key, k.JSON())
	case k.Key == "format" && formatDescriptions[k.Text] != "":
		return formatDescriptions[k.Text]
	case k.Text == "1" && types != Number && k.Key != "pattern":
		return strings.TrimSuffix(fmt.Sprintf(constraints[k.Key].template, k.Text), "s")
	}
	return fmt.Sprintf(constraints[k.Key].template, k.Text)
}

// DescribeType returns an English description of the type of n, such as "an integer".
func DescribeType(n *Node) string {
	var descriptions []string
	isListed := map[string]bool{}
	addDescription := func(description string) {
		if !isListed[description] {
			isListed[description], descriptions = true, append(descriptions, description)
		}
	}
	n.traverseGraph(map[*Node]int{}, func(n *Node) []*Node {
		switch {
		case len(n.Enum) == 1:
			addDescription("exactly " + joinValues(n.Enum))
		case n.Enum != nil:
			addDescription("one of " + joinValues(n.Enum))
		case n.AnyOf != nil:
			return n.AnyOf
		case n.Types == Any:
			addDescription("any JSON value")
		case n.Types == 0:
			addDescription("nothing")
		default:
			for _, name := range n.Types.listNames() {
				addDescription(typeDescriptions[name])
			}
		}
		return nil
	})
	return strings.Join(descriptions, " or ")
}

var typeDescriptions = map[string]string{
	"object": "an object", "array": "a list", "string": "a string", "number": "a number",
	"integer": "an integer", "boolean": "true or false", "null": "null",
}

func joinValues(values []jsontree.Value) string {
	texts := make([]string, len(values))
	for i := range values {
		texts[i] = string(values[i].JSON())
	}
	return strings.Join(texts, ", ")
}

// appendNotes returns description followed by notes in parentheses.
func appendNotes(description string, notes []string) string {
	if len(notes) == 0 {
		return description
	}
	return strings.TrimSpace(description + " (" + strings.Join(notes, "; ") + ")")
}
