package schema_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser"
)

// generateSubschema replaces each @ in these templates with a random subschema. A $ref occurs
// only inside an object or array, because Parse rejects a cycle outside a container.
var (
	containerTemplates = []string{
		`{"type":"object","properties":{"a":@}}`,
		`{"type":"object","properties":{"a":@,"b":@},"required":["a"],"additionalProperties":false}`,
		`{"type":["object","null"],"properties":{"a":@},"additionalProperties":@}`,
		`{"type":"object","additionalProperties":@}`,
		`{"type":"array","items":@}`,
		`{"type":"array","items":@,"maxItems":3,"nullable":true}`,
		`{"enum":[{},"a"],"properties":{"a":@}}`,
	}
	combinatorTemplates = []string{
		`{"anyOf":[@,{"type":"null"}]}`,
		`{"anyOf":[{"type":"null"},@],"description":"Optional."}`,
		`{"oneOf":[@,{"type":"null"}]}`,
		`{"allOf":[@],"nullable":true}`,
		`{"anyOf":[@,@]}`,
		`{"oneOf":[@,@]}`,
		`{"allOf":[@,@]}`,
	}
	leafSchemas        = []string{`{"$ref":"#"}`, `{"$ref":"#/$defs/p"}`, `{"$ref":"#/$defs/q"}`, `{"type":"string"}`}
	placeholderPattern = regexp.MustCompile(`@`)
)

func generateSubschema(r *rand.Rand, depth int, inContainer bool) string {
	if inContainer && (depth <= 0 || r.IntN(3) == 0) {
		return leafSchemas[r.IntN(len(leafSchemas))]
	}
	templates := combinatorTemplates
	if depth <= 0 || r.IntN(2) == 0 {
		templates, inContainer = containerTemplates, true
	}
	return placeholderPattern.ReplaceAllStringFunc(templates[r.IntN(len(templates))], func(string) string {
		return generateSubschema(r, depth-1, inContainer)
	})
}

// generateRecursiveSchema returns the random document for seed, whose root and two definitions
// refer to each other.
func generateRecursiveSchema(seed uint64) string {
	r := rand.New(rand.NewPCG(seed, 0))
	generateDefinition := func() string { return generateSubschema(r, 1+r.IntN(3), false) }
	return fmt.Sprintf(`{"$defs":{"p":%s,"q":%s},%s`, generateDefinition(), generateDefinition(), generateDefinition()[1:])
}

var typeNamePattern = regexp.MustCompile(`(Type\d+)( = )?`)

// checkSerializations asserts that each outline of d defines a name once and before
// its uses, and that each dialect returns a valid schema or an inexpressible error.
func checkSerializations(t *testing.T, d *schema.Document) {
	t.Helper()
	doc := string(d.JSON)
	require.NotEmpty(t, schema.DescribeType(d.Root), doc)
	for _, outline := range []string{schema.Describe(d.Root), schema.FormatInstructions(d.Root)} {
		isDefined := map[string]bool{}
		for _, match := range typeNamePattern.FindAllStringSubmatch(outline, -1) {
			require.Equal(t, match[2] == "", isDefined[match[1]], "%s\n%s", doc, outline)
			isDefined[match[1]] = true
		}
	}
	for _, dialect := range dialects {
		for _, isFunction := range []bool{false, true} {
			r, err := schema.Rewrite(d.JSON, dialect, isFunction)
			if err != nil {
				require.True(t, schema.IsInexpressible(err), "%s: %v: %s", dialect, err, doc)
				continue
			}
			mustParse(t, string(r.JSON))
		}
	}
}

func TestRecursiveDocument_SerializesInEveryFormat(t *testing.T) {
	for seed := range uint64(300) {
		doc := generateRecursiveSchema(seed)
		checkSerializations(t, mustParse(t, doc))
		_, err := outputparser.FromJSONSchema[any]([]byte(doc))
		require.NoError(t, err, doc)
	}
}

type (
	recursiveMap map[string]*recursiveMap
	linkedList   struct {
		Next   *linkedList
		Parent *listOwner `jsonschema:"required,nullable"`
	}
	listOwner struct {
		Lists  []*linkedList `jsonschema:"nullable"`
		ByName map[string]listOwner
	}
	aliasCycle    struct{}
	extendedCycle struct{ Next *extendedCycle }
	nullableHook  struct{}
)

func (aliasCycle) JSONSchemaAlias() any { return struct{ Next *aliasCycle }{} }

func (extendedCycle) JSONSchemaExtend(s *jsonschema.Schema) {
	*s = jsonschema.Schema{AnyOf: []*jsonschema.Schema{new(*s), {Type: "null"}}}
}

func (nullableHook) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: &jsonschema.Schema{Ref: "#"}}, {Type: "null"}}}
}

func TestRecursiveGoType_SerializesInEveryFormat(t *testing.T) {
	for _, zeroValue := range []any{Tree{}, RecursiveList{}, recursiveMap{}, linkedList{}, listOwner{}, aliasCycle{}, extendedCycle{}, nullableHook{}} {
		typ := reflect.TypeOf(zeroValue)
		optionalField := newTaggedStruct(reflect.New(typ).Interface(), "")
		for _, root := range []reflect.Type{typ, reflect.SliceOf(typ), reflect.MapOf(reflect.TypeFor[string](), typ), optionalField} {
			checkSerializations(t, mustReflect(t, root))
		}
	}
}

func TestDescribe_AssignsTypeNameToRecursiveNullableSchema(t *testing.T) {
	for branch, expected := range map[string]string{
		`{"type":"object","properties":{"next":{"$ref":"#"}}}`:  `Type1 = {"next": Type1 (optional)} (or null)`,
		`{"type":"array","items":{"$ref":"#"}}`:                 `Type1 = list (or null; each item: Type1 (or null))`,
		`{"type":"object","additionalProperties":{"$ref":"#"}}`: `Type1 = object with any keys (or null; each value: Type1 (or null))`,
	} {
		assert.Equal(t, expected, schema.Describe(mustParse(t, `{"anyOf":[`+branch+`,{"type":"null"}]}`).Root))
	}
}

// Outlines are part of stored cache keys, so a finite repetition must not be replaced by a type name.
func TestDescribe_RepeatsNullableSchemaIfOutlineIsFinite(t *testing.T) {
	const doc = `{"anyOf":[{"properties":{"a":{"$ref":"#/$defs/p"},"b":{"$ref":"#/$defs/p"}}},{"type":"null"}],
		"$defs":{"p":{"properties":{"root":{"$ref":"#"}}}}}`
	const expected = `{"a": Type1 = {"root": {"a": Type1 (optional), "b": Type1 (optional)} (optional)} (optional), "b": Type1 (optional)} (or null)`
	assert.Equal(t, expected, schema.Describe(mustParse(t, doc).Root))
}

// If shared schemas were repeated, the outline would have 2^60 copies of the last definition.
func TestDescribe_BoundsSizeOfSharedNullableSchemas(t *testing.T) {
	longKey := strings.Repeat("k", 500)
	doc := buildRefChain(60, `{"anyOf":[{"properties":{"a":NEXT,"`+longKey+`":NEXT}},{"type":"null"}]}`)
	assert.Less(t, len(schema.Describe(mustParse(t, doc).Root)), len(doc))
}
