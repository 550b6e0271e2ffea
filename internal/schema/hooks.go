package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/invopop/jsonschema"

	"github.com/catena/catena/internal/jsonval"
)

// describe fills n with the schema of t, which t's own methods may give or change:
// Enum, and those of invopop/jsonschema.
//
// That library's Reflector is not used for the rest, because it passes over tags
// that it does not understand and all tags on named slices, and takes two types
// of the same name for one.
func (r *reflector) describe(t reflect.Type, n *Node) error {
	value := reflect.New(t)
	switch self := value.Interface().(type) {
	case interface{ JSONSchema() *jsonschema.Schema }:
		return r.adopt(t, n, self.JSONSchema())
	case interface{ JSONSchemaAlias() any }:
		alias := reflect.TypeOf(self.JSONSchemaAlias())
		if alias == nil || r.building[alias] {
			return fmt.Errorf("%v.JSONSchemaAlias must return a value of another type", t)
		}
		node, err := r.node(alias)
		if err == nil {
			*n = *node
		}
		return err
	}
	if err := r.byKind(t, n); err != nil {
		return err
	}
	if enum := value.MethodByName("Enum"); enum.IsValid() && enum.Type() == reflect.FuncOf(nil, []reflect.Type{reflect.SliceOf(t)}, false) {
		doc, err := json.Marshal(enum.Call(nil)[0].Interface())
		if err != nil {
			return fmt.Errorf("%v.Enum: %w", t, err)
		}
		values, err := jsonval.Parse(doc)
		if err != nil || len(values.Items) == 0 {
			return fmt.Errorf("%v.Enum returns no values", t)
		}
		n.Enum, n.Types, n.Keywords = values.Items, typesOf(values.Items), nil
	}
	if self, ok := value.Interface().(interface{ JSONSchemaExtend(*jsonschema.Schema) }); ok {
		return r.extend(t, n, self.JSONSchemaExtend)
	}
	return nil
}

// extend lets a type's JSONSchemaExtend method change n.
func (r *reflector) extend(t reflect.Type, n *Node, change func(*jsonschema.Schema)) error {
	for used := range uses(n) {
		for outer := range r.building {
			if outer != t && r.nodes[outer] == used {
				return fmt.Errorf("%v.JSONSchemaExtend cannot be used on a type that is part of a cycle with %v", t, outer)
			}
		}
	}
	tree, err := jsonval.Parse(newWriter(whole, n).document())
	splitNullable(&tree)
	var s jsonschema.Schema
	if err = cmp.Or(err, json.Unmarshal(tree.JSON(), &s)); err != nil {
		return fmt.Errorf("%v.JSONSchemaExtend: %w", t, err)
	}
	change(&s)
	return r.adopt(t, n, &s)
}

// splitNullable turns "type": [T, "null"] into a choice, since a
// jsonschema.Schema holds only one type.
func splitNullable(v *jsonval.Value) {
	for i := range v.Items {
		splitNullable(&v.Items[i])
	}
	if types := v.Get("type"); types != nil && types.Kind == jsonval.Array && len(types.Items) == 2 {
		var null jsonval.Value
		null.Add("type", types.Items[1])
		*types = keyword("type", types.Items[0])
		*v = jsonval.Value{Kind: jsonval.Object, Key: v.Key, Items: []jsonval.Value{keyword("anyOf", jsonval.List(*v, null))}}
	}
}

func (r *reflector) adopt(t reflect.Type, n *Node, s *jsonschema.Schema) error {
	doc, err := json.Marshal(s)
	var parsed *Document
	if err == nil {
		parsed, err = Parse(doc)
	}
	if err != nil {
		return fmt.Errorf("the schema that %v gives itself: %w", t, err)
	}
	name := n.Name
	*n = *parsed.Root
	n.Name, r.rare = name, r.rare || parsed.Rare
	return nil
}
