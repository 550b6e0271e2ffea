package decode

import (
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
)

// convertType converts v to a JSON type that valueSchema accepts, or reports a mismatch. It adds or removes a
// nesting level only if nestingAdjusted is false.
func (a *aligner) convertType(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) *jsontree.Value {
	if v.Kind == jsontree.Number && valueSchema.types&schema.Integer != 0 {
		if digits, ok := jsontree.ParseDecimal(v.Text).Integer(); ok {
			if !a.opts.Strict { // JSON Schema counts 3.0 as an integer
				a.recordRepair("whole_number")
			}
			return a.validateValue(valueSchema, a.newValue(jsontree.Value{Kind: jsontree.Number, Text: digits}))
		}
	}
	if a.opts.Strict {
		return a.reportMismatch(valueSchema, v)
	}
	if convertedValue, kind := coerceScalar(valueSchema, v); kind != "" {
		a.recordRepair(kind)
		return a.alignValue(valueSchema, a.newValue(convertedValue), true)
	}
	if valueSchema.types&(schema.Array|schema.Object) != 0 {
		if c := a.parseEmbeddedJSON(v); c != nil {
			return a.alignEmbeddedJSON(valueSchema, c, v, nestingAdjusted)
		}
	}
	if nestingAdjusted {
		return a.reportMismatch(valueSchema, v)
	}
	return a.adjustNesting(valueSchema, v)
}

// coerceScalar converts v to a scalar type of valueSchema, and returns the repair kind, or "" if none applies.
func coerceScalar(valueSchema *CompiledSchema, v *jsontree.Value) (jsontree.Value, string) {
	text := strings.TrimSpace(v.Text)
	switch {
	case v.Kind == jsontree.Number && valueSchema.types&schema.String != 0:
		return jsontree.NewString(v.Text), "number_for_string"
	case v.Kind == jsontree.String && valueSchema.types&schema.Number != 0 && jsontree.IsNumber(text):
		if valueSchema.types&schema.Fraction == 0 && strings.HasSuffix(text, ".000") {
			break // "2.000" is two thousand in many locales
		}
		return jsontree.Value{Kind: jsontree.Number, Text: text}, "string_for_number"
	case v.Kind == jsontree.String && valueSchema.types&schema.Boolean != 0 && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return jsontree.NewBool(len(text) == len("true")), "string_for_boolean"
	case v.Kind == jsontree.Array && valueSchema.types&schema.String != 0 && len(v.Items) > 0:
		lines := make([]string, len(v.Items))
		for i := range v.Items {
			if lines[i] = v.Items[i].Text; v.Items[i].Kind != jsontree.String || IsEllipsis(lines[i]) {
				return *v, ""
			}
		}
		if len(lines) == 1 || (valueSchema.enum == nil && !valueSchema.hasFormat) {
			return jsontree.NewString(strings.Join(lines, "\n")), "list_for_string"
		}
	}
	return *v, ""
}

// parseEmbeddedJSON scans the array or object in the string v, or returns nil for any other value.
func (a *aligner) parseEmbeddedJSON(v *jsontree.Value) *candidate {
	if v.Kind != jsontree.String || !StartsContainer(v.Text) {
		return nil
	}
	c, ok := a.embeddedJSON[v]
	if !ok {
		s := scan.Scanner{Text: scan.Text{S: v.Text}, MaxDepth: a.opts.MaxDepth - a.path.Depth()}
		c = &candidate{value: s.ScanValue(0), status: s.Status, repairs: s.Repairs, syntaxErrors: s.Errors, hasBareText: s.HasBareText}
		if hasTrailingText := s.Status == scan.Complete && !isBlank(v.Text[s.Pos:]); hasTrailingText && !s.IsJSON && !strings.ContainsAny(v.Text[s.Pos:], "[{") {
			c = nil // v.Text is prose, such as "[urgent] call back"
		} else if hasTrailingText {
			c.status = scan.Malformed
		}
		if a.embeddedJSON == nil {
			a.embeddedJSON = map[*jsontree.Value]*candidate{}
		}
		a.embeddedJSON[v] = c
	}
	return c
}

func (a *aligner) alignEmbeddedJSON(valueSchema *CompiledSchema, c *candidate, text *jsontree.Value, nestingAdjusted bool) *jsontree.Value {
	if c.status != scan.Complete || c.hasBareText || c.syntaxErrors != nil {
		return a.reportMismatch(valueSchema, text)
	}
	if a.recordRepair("encoded_json"); !a.dryRun {
		for _, repair := range c.repairs {
			repair.Path = a.path.Path() + repair.Path
			a.repairs = append(a.repairs, repair)
		}
	}
	return a.alignValue(valueSchema, &c.value, nestingAdjusted)
}

// resolveEmbeddedJSON returns the array or object encoded in the string v, or v if there is none.
func (a *aligner) resolveEmbeddedJSON(v *jsontree.Value) *jsontree.Value {
	if c := a.parseEmbeddedJSON(v); c != nil {
		return &c.value
	}
	return v
}

// adjustNesting adds or removes one nesting level of v to match valueSchema, or reports a mismatch.
func (a *aligner) adjustNesting(valueSchema *CompiledSchema, v *jsontree.Value) *jsontree.Value {
	switch v.Kind {
	case jsontree.Array:
		if p := valueSchema.findSingleArrayProperty(); p != nil && (len(v.Items) != 1 || !valueSchema.isWrappedObject(&v.Items[0], p)) {
			a.recordRepair("bare_list")
			a.path.Push()
			a.path.SetKey(p.name)
			var object jsontree.Value
			object.Add(p.name, *a.alignValue(p.schema, v, true))
			a.path.Pop()
			return a.validateValue(valueSchema, a.newValue(object))
		}
		if len(v.Items) == 1 {
			a.recordRepair("wrapper")
			return a.alignValue(valueSchema, &v.Items[0], true)
		}
	case jsontree.Object:
		if payload := a.unwrapNonObject(valueSchema, v); payload != nil {
			a.recordRepair("wrapper")
			return a.alignValue(valueSchema, payload, true)
		}
	case jsontree.String, jsontree.Number, jsontree.Bool:
		if valueSchema.types&schema.Array != 0 && !isEmptyMarker(v.Text) {
			a.recordRepair("scalar_for_list")
			a.path.Push()
			a.path.SetIndex(0)
			item := a.alignValue(valueSchema.getChild(jsontree.Array, ""), v, true)
			a.path.Pop()
			return a.validateValue(valueSchema, a.newValue(jsontree.NewArray(*item)))
		}
	}
	return a.reportMismatch(valueSchema, v)
}

// isEmptyMarker reports whether text may denote an empty list, as "none" and "n/a" do.
func isEmptyMarker(text string) bool {
	return len(text) < 12 && slices.Contains([]string{"", "-", "none", "null", "nil", "n/a", "nothing", "empty", "...", "…"}, textutil.FoldName(text))
}

// findSingleArrayProperty returns the only property of s if that property is an array, and otherwise nil.
func (s *CompiledSchema) findSingleArrayProperty() *property {
	if len(s.properties) == 1 && s.types&schema.Object != 0 && s.properties[0].schema.getPossibleTypes()&^schema.Null == schema.Array {
		return &s.properties[0]
	}
	return nil
}

// isWrappedObject reports whether item is an instance of s rather than an element of the array property p.
func (s *CompiledSchema) isWrappedObject(item *jsontree.Value, p *property) bool {
	return s.declaresAnyKey(item) && (len(item.Items) == 1 || !p.schema.getChild(jsontree.Array, "").nonNull().declaresAnyKey(item))
}

var (
	argumentKeys = []string{"arguments", "parameters", "args", "input"}
	callKeys     = []string{"name", "id", "type", "function", "tool"}
	schemaKeys   = []string{"type", "required", "title", "description", "$schema", "additionalProperties"}
)

// unwrapObject returns the member of v that holds the object for valueSchema, or nil if v is not a wrapper.
// declaredKeyCount is the number of keys of v that valueSchema declares.
func (a *aligner) unwrapObject(valueSchema *CompiledSchema, v *jsontree.Value, declaredKeyCount int) *jsontree.Value {
	if valueSchema.retainsExtra && (valueSchema.requiredCount == 0 || declaredKeyCount > 0) {
		return nil
	}
	payload := findPayload(v)
	if payload == nil || valueSchema.declaresKey(payload.Key) {
		return nil
	}
	content := a.resolveEmbeddedJSON(payload)
	// Unwrap a call even if its arguments are invalid, so that the function name is not bound to a "name" property.
	isCall := content.Kind == jsontree.Object && payload.Key == "arguments" && (declaredKeyCount == 0 || valueSchema.requiredCount > 0 || len(content.Items) > 0)
	if isCall || valueSchema.declaresAnyKey(content) {
		return payload
	}
	return nil
}

// findPayload returns the data member of v if v is a function call, a JSON Schema with data in "properties",
// or a single-member object. Otherwise it returns nil.
func findPayload(v *jsontree.Value) *jsontree.Value {
	if len(v.Items) == 1 {
		if key := textutil.FoldName(v.Items[0].Key); key == "error" || key == "errors" || key == "example" {
			return nil
		}
		return &v.Items[0]
	}
	if len(v.Items) > len(schemaKeys)+1 {
		return nil
	}
	for i := range v.Items {
		payload, allowedKeys := &v.Items[i], schemaKeys
		if slices.Contains(argumentKeys, payload.Key) {
			allowedKeys = callKeys
		} else if payload.Key != "properties" {
			continue
		}
		for k := range v.Items {
			if k != i && !slices.Contains(allowedKeys, v.Items[k].Key) {
				return nil
			}
		}
		return payload
	}
	return nil
}

// unwrapNonObject returns the member of v that holds the array or scalar for valueSchema, or nil.
func (a *aligner) unwrapNonObject(valueSchema *CompiledSchema, v *jsontree.Value) *jsontree.Value {
	payload := findPayload(v)
	if payload == nil {
		return nil
	}
	if key := a.opts.Wrapper; key != "" && len(payload.Items) == 1 && payload.Get(key) != nil {
		payload = &payload.Items[0]
	}
	if valueSchema.types&schema.Array != 0 && a.resolveEmbeddedJSON(payload).Kind == jsontree.Array {
		// If the item schema declares the only key of v, v may be an array item rather than a wrapper.
		if len(v.Items) == 1 && valueSchema.getChild(jsontree.Array, "").nonNull().declaresAnyKey(v) {
			return nil
		}
		return payload
	}
	// Check payload.Key, because a key can invert the meaning of a scalar, as in {"is_fake": true}.
	if a.path.Depth() == 0 && !payload.IsContainer() && (a.isLabel(payload.Key) || (valueSchema.enum != nil && !negationPattern.MatchString(payload.Key))) {
		return payload
	}
	return nil
}
