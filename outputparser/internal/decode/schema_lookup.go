package decode

import (
	"cmp"
	"slices"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
)

// This file has the schema lookups for formats with untyped scalars, where the schema determines whether
// 1.10 is a number. Lookups cover every union branch, because the aligner selects the branch later.

// getBranches returns s and every schema that its unions include, in depth-first order.
func (s *CompiledSchema) getBranches() []*CompiledSchema {
	s.lookupOnce.Do(func() {
		s.branches = s.appendBranches(nil, map[*CompiledSchema]bool{})
		for _, branch := range s.branches {
			s.branchTypes |= branch.valueTypes
		}
		s.optionalSchema = &CompiledSchema{node: s.node, nonNullSchema: s, valueTypes: schema.Null}
	})
	return s.branches
}

func (s *CompiledSchema) appendBranches(branches []*CompiledSchema, visitedSchemas map[*CompiledSchema]bool) []*CompiledSchema {
	if visitedSchemas[s] {
		return branches
	}
	visitedSchemas[s], branches = true, append(branches, s)
	if s.nonNullSchema != nil {
		return s.nonNullSchema.appendBranches(branches, visitedSchemas)
	}
	for _, branch := range s.anyOf {
		branches = branch.appendBranches(branches, visitedSchemas)
	}
	return branches
}

// Node returns the node that s was compiled from.
func (s *CompiledSchema) Node() *schema.Node { return s.node }

// Types returns the types of the values that s accepts.
func (s *CompiledSchema) Types() schema.Type {
	s.getBranches() // initializes s.branchTypes
	return s.branchTypes
}

// Accepts reports whether s accepts any of types.
func (s *CompiledSchema) Accepts(types schema.Type) bool { return s.Types()&types != 0 }

// AcceptsOnly reports whether s accepts at least one of types, and no other type except null.
func (s *CompiledSchema) AcceptsOnly(types schema.Type) bool {
	acceptedTypes := s.Types()
	return acceptedTypes&types != 0 && acceptedTypes&^(types|schema.Null) == 0
}

// IsScalar reports whether s accepts neither objects nor arrays.
func (s *CompiledSchema) IsScalar() bool { return !s.Accepts(schema.Object | schema.Array) }

// AcceptsFreeText reports whether a branch of s accepts strings and has no enum.
func (s *CompiledSchema) AcceptsFreeText() bool {
	return slices.ContainsFunc(s.getBranches(), func(branch *CompiledSchema) bool {
		return branch.valueTypes&schema.String != 0 && branch.enum == nil
	})
}

// FindExact returns the schema of the property named key, or nil. The schema of an optional
// property also accepts null.
func (s *CompiledSchema) FindExact(key string) (matchedSchema *CompiledSchema) {
	for _, branch := range s.getBranches() {
		if i, ok := branch.propertyIndex[key]; ok {
			memberSchema := branch.properties[i].schema
			if !branch.properties[i].required {
				memberSchema.getBranches() // initializes memberSchema.optionalSchema
				memberSchema = memberSchema.optionalSchema
			}
			matchedSchema = mergeSchemas(matchedSchema, memberSchema)
		}
	}
	return matchedSchema
}

// FindDeclared is like FindExact, but falls back to the last property whose name equals key after FoldName.
func (s *CompiledSchema) FindDeclared(key string) *CompiledSchema {
	if matchedSchema := s.FindExact(key); matchedSchema != nil {
		return matchedSchema
	}
	for _, branch := range slices.Backward(s.getBranches()) {
		if i, ok := branch.lookUpFoldedKey(key); ok {
			return s.FindExact(branch.properties[max(i, ^i)].name)
		}
	}
	return nil
}

// FindExtra returns the schema of undeclared members, or nil if the decoder drops undeclared members.
func (s *CompiledSchema) FindExtra() (matchedSchema *CompiledSchema) {
	for _, branch := range s.getBranches() {
		if branch.valueTypes&schema.Object != 0 && branch.retainsExtra {
			matchedSchema = mergeSchemas(matchedSchema, branch.extraSchema)
		}
	}
	return matchedSchema
}

// FindMember returns the schema of the member named key, or nil if the decoder drops the member.
func (s *CompiledSchema) FindMember(key string) *CompiledSchema {
	if matchedSchema := s.FindDeclared(key); matchedSchema != nil {
		return matchedSchema
	}
	return s.FindExtra()
}

// FindItem returns the item schema for an array decoded with s. If s accepts no array, the result
// is the item schema of the only array property, or else s, because the decoder unwraps the array.
func (s *CompiledSchema) FindItem() (matchedSchema *CompiledSchema) {
	var propertyName string
	nameCount := 0 // exceeds 1 if the branches declare different names
	for _, branch := range s.getBranches() {
		if branch.valueTypes&schema.Array != 0 {
			matchedSchema = mergeSchemas(matchedSchema, branch.getChild(jsontree.Array, ""))
		}
		for _, p := range branch.properties {
			if nameCount == 0 || p.name != propertyName {
				propertyName, nameCount = p.name, nameCount+1
			}
		}
	}
	if matchedSchema == nil && nameCount == 1 && s.FindExact(propertyName).Accepts(schema.Array) {
		return s.FindExact(propertyName).FindItem()
	}
	return cmp.Or(matchedSchema, s)
}

// WrapInObject returns the schema of an object whose only property, key, matches s.
func (s *CompiledSchema) WrapInObject(key string) *CompiledSchema {
	objectSchema := &CompiledSchema{valueTypes: schema.Object}
	objectSchema.addProperty(property{key, s, true})
	return objectSchema
}

// mergeSchemas merges a, which may be nil, and b, the schemas of one value in two union branches. If a and b are
// distinct and have different or non-scalar types, the result is AnySchema, so that the aligner selects the type.
func mergeSchemas(a, b *CompiledSchema) *CompiledSchema {
	switch {
	case a == nil || a == b:
		return b
	case a.Types() != b.Types() || !a.IsScalar():
		return AnySchema
	case a.AcceptsFreeText():
		return a
	}
	return b
}
