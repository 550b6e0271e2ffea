package decode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
)

func TestCompiledSchema_SearchesAllUnionBranches(t *testing.T) {
	compiledSchema := newDecoder[any](t, `{"anyOf":[
		{"type":"object","properties":{"id":{"type":"integer"},"kind":{"const":"a"}},"required":["id","kind"]},
		{"type":"object","properties":{"id":{"type":"string"},"kind":{"const":"b"},"tag_list":`+stringListSchema+`},"required":["id","kind"]}]}`).Schema()

	assert.True(t, compiledSchema.AcceptsOnly(schema.Object))
	assert.Same(t, decode.AnySchema, compiledSchema.FindExact("id"), "the branches declare different types")
	assert.Equal(t, schema.String, compiledSchema.FindExact("kind").Types())
	assert.False(t, compiledSchema.FindExact("kind").AcceptsFreeText())
	assert.Nil(t, compiledSchema.FindExact("TagList"))
	assert.Equal(t, schema.Array|schema.Null, compiledSchema.FindDeclared("TagList").Types(), "an optional property accepts null")
	assert.True(t, compiledSchema.FindDeclared("TagList").FindItem().AcceptsFreeText())
	assert.Nil(t, compiledSchema.FindMember("other"))
}

func TestCompiledSchema_ReturnsSchemasOfExtraKeysAndWrappedArrayItems(t *testing.T) {
	integerMapSchema := newDecoder[any](t, `{"type":"object","additionalProperties":{"type":"integer"}}`).Schema()
	assert.Equal(t, schema.Integer, integerMapSchema.FindMember("any key").Types())

	wrapperSchema := newDecoder[any](t, integerListSchema).Schema().WrapInObject("ids")
	assert.Equal(t, schema.Integer, wrapperSchema.FindItem().Types())
}
