package gotype_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/gotype"
)

type metadata struct {
	CreatedBy string
	Label     string `json:"Title"`
}

type article struct {
	metadata
	Heading  string `json:"Title,omitempty"`
	Title    string `json:"short_title"`
	Internal string `json:"-"`
}

func TestFindField_MatchesTagThenNameThenFoldedName(t *testing.T) {
	for name, expected := range map[string]string{
		"Title":      "Heading", // the tag takes precedence over the name, and shadows the embedded tag
		"Heading":    "Heading",
		"title":      "Title",
		"ShortTitle": "Title",
		"created_by": "CreatedBy",
		"Internal":   "Internal",
	} {
		field, err := gotype.FindField(reflect.TypeFor[article](), name)
		require.NoError(t, err, name)
		assert.Equal(t, expected, field.Name, name)
	}
}

func TestFindField_ReturnsNilIndexWithoutMatch(t *testing.T) {
	for _, name := range []string{"", "-", "_", "metadata", "missing"} {
		field, err := gotype.FindField(reflect.TypeFor[article](), name)
		require.NoError(t, err, name)
		assert.Nil(t, field.Index, name)
	}
}

func TestFindField_RejectsAmbiguousName(t *testing.T) {
	_, err := gotype.FindField(reflect.TypeFor[struct{ UserName, Username string }](), "user_name")
	assert.ErrorContains(t, err, "UserName or Username")
}

func TestListFieldNames_PrefersJSONNamesAndSortsByDepth(t *testing.T) {
	expected := []string{"Title", "short_title", "Internal", "CreatedBy", "Title"}
	assert.Equal(t, expected, gotype.ListFieldNames(reflect.TypeFor[article]()))
}
