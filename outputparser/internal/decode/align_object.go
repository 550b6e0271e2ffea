package decode

import (
	"slices"
	"strconv"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
)

// The slot of an object member is its index in CompiledSchema.properties, or one of these constants.
const (
	slotUndeclared = -1
	slotDuplicate  = -2
)

// dropCost is added to aligner.cost per dropped key, so a union prefers a branch that drops no key.
const dropCost = 1 << 20

func (a *aligner) alignObject(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) (*jsontree.Value, bool) {
	slotBase := len(a.slots)
	declaredKeyCount, inSchemaOrder, hasFoldedKey := a.matchKeys(valueSchema, v)
	if declaredKeyCount < len(v.Items) && len(valueSchema.properties) > 0 && !nestingAdjusted && !a.opts.Strict {
		if payload := a.unwrapObject(valueSchema, v, declaredKeyCount); payload != nil {
			a.slots = a.slots[:slotBase]
			a.recordRepair("wrapper")
			return a.alignValue(valueSchema, payload, true), true
		}
	}
	if declaredKeyCount == 0 && len(v.Items) > 0 && len(valueSchema.properties) > 0 && valueSchema.requiredCount == 0 && !valueSchema.retainsExtra {
		a.reportValue("an object with some of the declared keys, such as "+strconv.Quote(valueSchema.properties[0].name), v)
	}
	a.path.PushContainer(v)
	if !inSchemaOrder {
		a.markDuplicateKeys(valueSchema, v, slotBase)
	}
	alignedObject := a.alignMembers(valueSchema, v, slotBase, hasFoldedKey)
	a.path.Pop()
	a.slots = a.slots[:slotBase]
	return alignedObject, false
}

// matchKeys pushes the slot in valueSchema of each member of v onto a.slots. inSchemaOrder is true if all keys are
// declared and in declaration order, hence unique. hasFoldedKey is true if a key matches only after FoldName.
func (a *aligner) matchKeys(valueSchema *CompiledSchema, v *jsontree.Value) (declaredKeyCount int, inSchemaOrder, hasFoldedKey bool) {
	slotBase, nextSlot := len(a.slots), 0
	inSchemaOrder = true
	for i := range v.Items {
		slot, key := nextSlot, v.Items[i].Key
		if nextSlot >= len(valueSchema.properties) || valueSchema.properties[nextSlot].name != key {
			slot = valueSchema.findPropertyIndex(key)
			hasFoldedKey = hasFoldedKey || (slot >= 0 && valueSchema.properties[slot].name != key)
		}
		if a.slots = append(a.slots, slot); slot >= 0 {
			declaredKeyCount++
		}
		inSchemaOrder, nextSlot = inSchemaOrder && slot >= nextSlot, slot+1
	}
	if !hasFoldedKey || (!valueSchema.retainsExtra && !a.opts.Strict) {
		return declaredKeyCount, inSchemaOrder, hasFoldedKey
	}
	// If valueSchema.retainsExtra is set, a folded key matches only a missing required property. In strict mode,
	// a folded key matches no property.
	isMissing := make([]bool, len(valueSchema.properties))
	for slot, p := range valueSchema.properties {
		isMissing[slot] = p.required && !a.opts.Strict && v.Get(p.name) == nil
	}
	for i, slot := range a.slots[slotBase:] {
		if slot >= 0 && valueSchema.properties[slot].name != v.Items[i].Key && !isMissing[slot] {
			a.slots[slotBase+i] = slotUndeclared
			declaredKeyCount--
		}
	}
	return declaredKeyCount, false, true
}

// markDuplicateKeys sets a.slots[slotBase+i] to slotDuplicate if v.Items[i] repeats a key, and reports conflicts.
func (a *aligner) markDuplicateKeys(valueSchema *CompiledSchema, v *jsontree.Value, slotBase int) {
	getName := func(i int) string {
		if slot := a.slots[slotBase+i]; slot >= 0 {
			return valueSchema.properties[slot].name
		}
		return v.Items[i].Key
	}
	var indexByKey map[string]int
	if len(v.Items) > 12 {
		indexByKey = make(map[string]int, len(v.Items))
	}
	for i := range v.Items {
		if a.slots[slotBase+i] == slotUndeclared && !valueSchema.retainsExtra && !a.opts.Strict {
			continue
		}
		key, firstIndex := getName(i), 0
		if indexByKey == nil {
			for getName(firstIndex) != key {
				firstIndex++
			}
		} else if index, ok := indexByKey[key]; ok {
			firstIndex = index
		} else {
			firstIndex, indexByKey[key] = i, i
		}
		if firstIndex == i {
			continue
		}
		a.path.SetKey(key)
		textDiffers := v.Items[firstIndex].Text != v.Items[i].Text && valueSchema.getChild(jsontree.Object, key).getPossibleTypes()&schema.Number == 0 // 1.1 and 1.10 differ once converted to strings
		if a.slots[slotBase+i] = slotDuplicate; a.opts.Strict || textDiffers || !jsontree.Equal(&v.Items[firstIndex], &v.Items[i]) {
			a.reportAmbiguity("one value for the key", &v.Items[firstIndex], &v.Items[i])
		} else {
			a.recordRepair("repeated_key")
		}
	}
}

func (a *aligner) alignMembers(valueSchema *CompiledSchema, v *jsontree.Value, slotBase int, hasFoldedKey bool) *jsontree.Value {
	alignedObject, failureCount, requiredCount := v, a.failureCount, 0
	for i := range v.Items {
		item, slot := &v.Items[i], a.slots[slotBase+i]
		if slot >= 0 && valueSchema.properties[slot].required {
			requiredCount++
		}
		if slot >= 0 && alignedObject == v && !hasFoldedKey && valueSchema.properties[slot].schema.acceptsUnchecked(item) {
			continue
		}
		key, isRenamed := item.Key, hasFoldedKey && slot >= 0 && valueSchema.properties[slot].name != item.Key
		a.path.SetItem(i)
		if isRenamed {
			key = valueSchema.properties[slot].name
			a.path.SetKey(key)
			a.recordRepair("key_spelling")
		}
		alignedValue := a.alignMember(valueSchema, slot, item)
		if a.dryRun && a.failureCount != failureCount {
			return v
		}
		if alignedObject == v && (alignedValue != item || isRenamed) {
			alignedObject = a.newValue(jsontree.Value{Kind: jsontree.Object, Items: a.slab.Allocate(len(v.Items))[:i]})
			copy(alignedObject.Items, v.Items)
		}
		if alignedObject != v && alignedValue != nil {
			alignedObject.Items = append(alignedObject.Items, *alignedValue)
			alignedObject.Items[len(alignedObject.Items)-1].Key = key
		}
	}
	if requiredCount < valueSchema.requiredCount && a.countFailure() {
		for slot, p := range valueSchema.properties {
			if p.required && !slices.Contains(a.slots[slotBase:slotBase+len(v.Items)], slot) {
				a.path.SetKey(p.name)
				a.addProblem(p.schema.describeType(), "nothing: the key is required")
			}
		}
	}
	return alignedObject
}

// alignMember aligns item with the schema that slot selects in valueSchema. It returns nil if item is dropped.
func (a *aligner) alignMember(valueSchema *CompiledSchema, slot int, item *jsontree.Value) *jsontree.Value {
	switch {
	case slot == slotDuplicate:
		return nil
	case slot == slotUndeclared && (valueSchema.retainsExtra || (a.opts.Strict && !valueSchema.node.Closed)):
		return a.alignValue(valueSchema.extraSchema, item, false)
	case slot == slotUndeclared && a.opts.Strict:
		a.reportValue("no such key", item)
		return nil
	case slot == slotUndeclared:
		a.cost += dropCost
		a.recordRepair("undeclared_key")
		return nil
	}
	p := &valueSchema.properties[slot]
	if item.Kind == jsontree.Null && !p.required && (a.opts.NullForAbsent || !a.opts.Strict) && !p.schema.acceptsNull() {
		if !a.opts.NullForAbsent {
			a.recordRepair("null_for_optional")
		}
		return nil
	}
	return a.alignValue(p.schema, item, false)
}
