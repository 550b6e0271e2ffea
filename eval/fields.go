package eval

import (
	"cmp"
	"fmt"
	"time"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/internal/jsontree"
)

// compareFields returns the fraction of equal fields, and a message for each mismatch.
// A field is a leaf value of expected or actual, so an extra field and a missing field
// lower accuracy equally.
func compareFields(expected, actual any) (accuracy float64, mismatches []string, err error) {
	expectedTree, expectedErr := toJSONTree(expected)
	actualTree, actualErr := toJSONTree(actual)
	if err := cmp.Or(expectedErr, actualErr); err != nil {
		return 0, nil, err
	}
	var c comparison
	if c.compareValues(&expectedTree, &actualTree); len(c.mismatches) == 0 {
		return 1, nil, nil
	}
	return float64(c.matchCount) / float64(c.fieldCount), c.mismatches, nil
}

func toJSONTree(v any) (jsontree.Value, error) {
	doc, err := gotype.MarshalJSON(v)
	if err != nil {
		return jsontree.Value{}, err
	}
	return jsontree.Parse(doc)
}

type comparison struct {
	path                   jsontree.PathStack
	matchCount, fieldCount int
	mismatches             []string
}

// absentValue represents a missing field, which is equal to null.
var absentValue = &jsontree.Value{Kind: jsontree.Null, Text: "null"}

func (c *comparison) compareValues(expected, actual *jsontree.Value) {
	switch {
	case expected.Kind == jsontree.Null && actual.Kind == jsontree.Null:
	case expected.Kind == actual.Kind && len(expected.Items)+len(actual.Items) > 0:
		c.path.Push()
		defer c.path.Pop()
		if expected.Kind == jsontree.Object {
			c.compareMembers(expected.Items, actual.Items)
		} else {
			c.compareItems(expected.Items, actual.Items)
		}
	case jsontree.Equal(expected, actual) || isSameInstant(expected, actual):
		c.matchCount++
		c.fieldCount++
	default:
		c.addMismatch(formatField(expected), formatField(actual), max(countFields(expected), countFields(actual)))
	}
}

// addMismatch records that expected and actual differ at c.path, and adds max(fieldCount, 1) to c.fieldCount.
func (c *comparison) addMismatch(expected, actual string, fieldCount int) {
	c.fieldCount += max(fieldCount, 1)
	mismatch := fmt.Sprintf("expected %s, actual %s", expected, actual)
	if path := c.path.Path(); path != "" {
		mismatch = path + ": " + mismatch
	}
	c.mismatches = append(c.mismatches, mismatch)
}

func (c *comparison) compareMembers(expected, actual []jsontree.Value) {
	unmatchedMembers := make(map[string]*jsontree.Value, len(actual))
	for i := range actual {
		unmatchedMembers[actual[i].Key] = &actual[i]
	}
	for i, expectedMember := range expected {
		c.path.SetKey(expectedMember.Key)
		c.compareValues(&expected[i], cmp.Or(unmatchedMembers[expectedMember.Key], absentValue))
		delete(unmatchedMembers, expectedMember.Key)
	}
	for i, actualMember := range actual {
		if unmatchedMembers[actualMember.Key] != nil {
			c.path.SetKey(actualMember.Key)
			c.compareValues(absentValue, &actual[i])
		}
	}
}

// compareItems compares items by index. An index in only one of expected and actual is a mismatch, even for null.
func (c *comparison) compareItems(expected, actual []jsontree.Value) {
	for i := range max(len(expected), len(actual)) {
		switch c.path.SetIndex(i); {
		case i >= len(actual):
			c.addMismatch(string(expected[i].JSON()), "nothing", countFields(&expected[i]))
		case i >= len(expected):
			c.addMismatch("nothing", string(actual[i].JSON()), countFields(&actual[i]))
		default:
			c.compareValues(&expected[i], &actual[i])
		}
	}
}

func countFields(v *jsontree.Value) (fieldCount int) {
	if !v.IsContainer() && v.Kind != jsontree.Null {
		return 1
	}
	for i := range v.Items {
		fieldCount += countFields(&v.Items[i])
	}
	return fieldCount
}

// isSameInstant reports whether a and b are RFC 3339 timestamps of the same instant.
func isSameInstant(a, b *jsontree.Value) bool {
	s, errA := time.Parse(time.RFC3339, a.Text)
	t, errB := time.Parse(time.RFC3339, b.Text)
	return errA == nil && errB == nil && s.Equal(t)
}

func formatField(v *jsontree.Value) string {
	if v.Kind == jsontree.Null {
		return "nothing"
	}
	return string(v.JSON())
}

// formatValue returns v unchanged if v is a string, and the JSON encoding of v otherwise.
func formatValue(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	doc, err := gotype.MarshalJSON(v)
	if err != nil {
		return fmt.Sprintf("(a %T, which cannot be written as JSON)", v)
	}
	return string(doc)
}
