package schema

import (
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

func isUpperBound(k *jsontree.Value) bool {
	return k.Kind == jsontree.Number && (k.Key == "maxItems" || k.Key == "maxLength" || k.Key == "maxProperties")
}

// rewritePlain returns doc with its upper size bounds moved into descriptions, because some servers
// enforce schemas in the Plain dialect. A non-empty wrapper names the property that wraps the schema.
func rewritePlain(doc *Document, wrapper string) ([]byte, error) {
	text := doc.JSON
	if doc.Root.Ref != nil && !doc.NeedsFullValidator { // servers expect the properties at the root
		text = newWriter(losslessDialect, doc.Root).writeDocument()
	}
	tree, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	if tree.Kind != jsontree.Object {
		tree = jsontree.Value{Kind: jsontree.Object}
	}
	moveUpperBoundsToDescriptions(&tree)
	if wrapper != "" {
		return wrapInObject(&tree, wrapper)
	}
	if doc.Root.Target().Types == Object && tree.Get("type") == nil {
		tree.Add("type", jsontree.NewString("object"))
	}
	return tree.JSON(), nil
}

// wrapInObject returns an object schema whose only property, key, has the schema tree.
func wrapInObject(tree *jsontree.Value, key string) ([]byte, error) {
	refs, err := newRefIndex(tree)
	if err != nil {
		return nil, err
	}
	isRootKeyword := func(keyword string) bool {
		return slices.Contains([]string{"$defs", "definitions", "$schema", "$id", "id"}, keyword)
	}
	for ref := range refs.baseURLs {
		base, pointer, _ := strings.Cut(ref.Text, "#")
		firstToken, _, _ := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
		if _, resource := refs.locateResource(ref); resource == tree && (pointer == "" || pointer[0] == '/') && !isRootKeyword(firstToken) {
			ref.Text = base + "#/properties/" + key + pointer
		}
	}
	innerSchema := jsontree.Value{Kind: jsontree.Object}
	var wrapperSchema jsontree.Value
	for _, k := range tree.Items {
		if isRootKeyword(k.Key) {
			wrapperSchema.Add(k.Key, k)
		} else {
			innerSchema.Add(k.Key, k)
		}
	}
	wrapperSchema.Add("type", jsontree.NewString("object"))
	wrapperSchema.Add("properties", newObject(key, innerSchema))
	wrapperSchema.Add("required", jsontree.NewArray(jsontree.NewString(key)))
	wrapperSchema.Add("additionalProperties", jsontree.NewBool(false))
	return wrapperSchema.JSON(), nil
}

func moveUpperBoundsToDescriptions(v *jsontree.Value) {
	var notes []string
	for _, k := range v.Items {
		if isUpperBound(&k) {
			notes = append(notes, DescribeKeyword(&k))
		}
	}
	v.Items = slices.DeleteFunc(v.Items, func(k jsontree.Value) bool { return isUpperBound(&k) })
	if description := v.Get("description"); description != nil {
		description.Text = appendNotes(description.Text, notes)
	} else if notes != nil {
		v.Add("description", jsontree.NewString(appendNotes("", notes)))
	}
	for i := range v.Items {
		// Under "not", "if" and "contains", removing a bound can make the root schema stricter.
		if k := &v.Items[i]; k.Key != "not" && k.Key != "if" && k.Key != "contains" {
			for _, subschema := range listSubschemas(k) {
				moveUpperBoundsToDescriptions(subschema)
			}
		}
	}
}
