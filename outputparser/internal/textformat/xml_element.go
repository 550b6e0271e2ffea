package textformat

import (
	"cmp"
	"iter"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/decode"
)

// An xmlParser converts the XML elements in text to values. pos is the offset of the next unread byte.
type xmlParser struct {
	treeBuilder
	text string
	pos  int
}

const itemTag = "item"

// skipComments returns the first offset at or after i that is outside whitespace and comments.
func (x *xmlParser) skipComments(i int) int {
	for i = skipSpace(x.text, i); strings.HasPrefix(x.text[i:], "<!--") && x.failure == nil; i = skipSpace(x.text, i) {
		comment, _, closed := strings.Cut(x.text[i:], "-->")
		if !closed {
			x.recordFailure(decode.Truncated, "the end of the comment", "the end of the reply")
			return len(x.text)
		}
		if i += len(comment) + len("-->"); strings.Contains(comment, "...") || strings.Contains(strings.ToLower(comment), "more ") {
			x.recordFailure(decode.Invalid, "everything written out", quoteExcerpt(comment+"-->"))
		}
	}
	return i
}

// peekFirstChild returns the opening tag at the start of t's content, or false if there is none.
func (x *xmlParser) peekFirstChild(t tag) (tag, bool) {
	if t.isSelfClosing {
		return tag{}, false
	}
	child, ok := parseTag(x.text, x.skipComments(t.endOffset))
	return child, ok && !child.isClosing
}

// iterateChildren yields the opening tag of each child of t. The caller must consume each child.
func (x *xmlParser) iterateChildren(t tag) iter.Seq[tag] {
	return func(yield func(tag) bool) {
		for x.pos = t.endOffset; !t.isSelfClosing && x.failure == nil; {
			x.pos = x.skipComments(x.pos)
			switch child, ok := parseTag(x.text, x.pos); {
			case ok && !child.isClosing:
				if !yield(child) {
					return
				}
			case ok && strings.EqualFold(child.name, t.name):
				x.pos = child.endOffset
				return
			case ok:
				x.recordFailure(decode.Truncated, "the closing tag of "+quoteExcerpt(t.name), "that of "+quoteExcerpt(child.name))
			default:
				strayText := x.text[x.pos:]
				x.readContent(t) // if t is unclosed, records a Truncated failure, which takes precedence
				x.recordFailure(decode.Invalid, "only tags inside "+quoteExcerpt(t.name), "the text "+quoteExcerpt(strayText))
			}
		}
	}
}

func (x *xmlParser) parseElement(t tag, elementSchema *decode.CompiledSchema) jsontree.Value {
	if elementSchema.IsScalar() {
		return x.parseLeaf(t, elementSchema)
	}
	child, hasChild := x.peekFirstChild(t)
	switch {
	case hasChild && elementSchema.Accepts(schema.Array) && (!elementSchema.Accepts(schema.Object) || (child.name == itemTag && elementSchema.FindDeclared(itemTag) == nil)):
		return x.parseList(t, elementSchema.FindItem())
	case hasChild || (elementSchema.AcceptsOnly(schema.Object) && x.isEmptyElement(t) && (len(t.attrs) > 0 || !elementSchema.Accepts(schema.Null))):
		return x.parseObject(t, elementSchema)
	case elementSchema.AcceptsOnly(schema.Array) && x.isEmptyElement(t):
		return x.parseList(t, elementSchema.FindItem())
	}
	v := x.parseLeaf(t, elementSchema)
	if elementSchema.AcceptsOnly(schema.Array) {
		x.checkSingleItem(v.Text)
	}
	return v
}

func (x *xmlParser) isEmptyElement(t tag) bool {
	return t.isSelfClosing || strings.HasPrefix(x.text[x.skipComments(t.endOffset):], "</")
}

func (x *xmlParser) parseLeaf(t tag, elementSchema *decode.CompiledSchema) jsontree.Value {
	rawText := strings.TrimSpace(x.readContent(t))
	if innerTag, ok := parseTag(rawText, 0); ok && (innerTag.isSelfClosing || strings.Contains(rawText, "</")) && strings.HasSuffix(rawText, ">") {
		return x.recordFailure(decode.Invalid, "text, in a CDATA section if it is markup", quoteExcerpt(rawText))
	}
	if rawText == "null" && elementSchema.AcceptsOnly(schema.String) && elementSchema.Accepts(schema.Null) {
		return x.recordFailure(decode.Ambiguous, "no tag where there is no value", `"null"`)
	}
	if x.dropAttributes(t) && rawText == "" {
		return x.recordFailure(decode.Invalid, "the value between the tags", "only attributes")
	}
	return parseScalar(elementSchema, x.unescapeText(rawText))
}

func (x *xmlParser) dropAttributes(t tag) bool {
	if len(t.attrs) > 0 {
		x.recordRepair("attribute")
	}
	return len(t.attrs) > 0
}

func (x *xmlParser) parseList(t tag, itemSchema *decode.CompiledSchema) jsontree.Value {
	list, name := jsontree.NewArray(), ""
	x.dropAttributes(t)
	x.enterContainer()
	defer x.path.Pop()
	for child := range x.iterateChildren(t) {
		x.path.SetIndex(len(list.Items))
		// Item tags may have a numeric suffix, as in <step1> and <step2>.
		baseName := strings.TrimRight(child.name, "0123456789")
		if name != "" && !strings.EqualFold(baseName, name) {
			return x.recordFailure(decode.Invalid, "each item in an <item> tag", "both "+quoteExcerpt(name)+" and "+quoteExcerpt(child.name))
		}
		name, list.Items = baseName, append(list.Items, x.parseElement(child, itemSchema))
	}
	return list
}

func (x *xmlParser) parseObject(t tag, elementSchema *decode.CompiledSchema) jsontree.Value {
	b := objectBuilder{xmlParser: x, schema: elementSchema}
	x.enterContainer()
	defer x.path.Pop()
	for _, attr := range t.attrs {
		if x.path.SetKey(attr[0]); strings.HasPrefix(attr[0], "xmlns") {
			continue
		}
		memberSchema := cmp.Or(elementSchema.FindMember(attr[0]), decode.AnySchema)
		v := parseScalar(memberSchema, x.unescapeText(attr[1]))
		if memberSchema.AcceptsOnly(schema.Array) {
			x.checkSingleItem(v.Text)
		}
		b.object.Add(attr[0], v)
	}
	for child := range x.iterateChildren(t) {
		b.addMember(child)
	}
	return b.buildObject()
}

// An objectBuilder collects elements as the members of an object.
type objectBuilder struct {
	*xmlParser
	schema      *decode.CompiledSchema
	object      jsontree.Value
	listIndexes map[string]int // index in object.Items of each list that is written as a repeated tag
}

func (b *objectBuilder) addMember(t tag) {
	key := t.name
	memberSchema := b.schema.FindMember(key)
	if memberSchema == nil {
		if pluralSchema := b.schema.FindDeclared(key + "s"); pluralSchema != nil && pluralSchema.AcceptsOnly(schema.Array) {
			key, memberSchema = key+"s", pluralSchema
		}
	}
	b.path.SetKey(key)
	switch lastIndex := len(b.object.Items) - 1; {
	case memberSchema == nil:
		b.object.Add(key, jsontree.NewString(b.readContent(t)))
	case memberSchema.AcceptsOnly(schema.Array) && b.isItem(t, memberSchema.FindItem()):
		b.addItem(key, t, memberSchema.FindItem())
	case memberSchema.Types() == schema.Any && lastIndex >= 0 && b.object.Items[lastIndex].Key == key:
		if _, exists := b.listIndexes[key]; !exists {
			firstItem := b.object.Items[lastIndex]
			b.object.Items, firstItem.Key = b.object.Items[:lastIndex], ""
			b.startList(key, firstItem)
		}
		b.addItem(key, t, memberSchema)
	default:
		b.object.Add(key, b.parseElement(t, memberSchema))
	}
}

// isItem reports whether t, which is named after a list property, is one item of itemSchema rather than the list.
func (b *objectBuilder) isItem(t tag, itemSchema *decode.CompiledSchema) bool {
	if child, hasChild := b.peekFirstChild(t); hasChild {
		return child.name != itemTag && itemSchema.FindDeclared(child.name) != nil
	}
	if b.isEmptyElement(t) {
		return len(t.attrs) > 0 && itemSchema.FindDeclared(t.attrs[0][0]) != nil
	}
	text := b.text[skipSpace(b.text, t.endOffset):]
	content, _, _ := strings.Cut(getPrefix(text), "<")
	return !startsJSON(getPrefix(text)) && !noValuePattern.MatchString(content) || strings.Count(strings.TrimSpace(content), " ") > 1
}

func (b *objectBuilder) startList(key string, items ...jsontree.Value) {
	if b.listIndexes == nil {
		b.listIndexes = map[string]int{}
	}
	b.listIndexes[key] = len(b.object.Items)
	b.object.Add(key, jsontree.NewArray(items...))
}

func (b *objectBuilder) addItem(key string, t tag, itemSchema *decode.CompiledSchema) {
	if _, exists := b.listIndexes[key]; !exists {
		b.startList(key)
	}
	list := &b.object.Items[b.listIndexes[key]]
	b.enterContainer()
	b.path.SetIndex(len(list.Items))
	list.Items = append(list.Items, b.parseElement(t, itemSchema))
	b.path.Pop()
}

func (b *objectBuilder) buildObject() jsontree.Value {
	for i := range b.object.Items {
		v := &b.object.Items[i]
		if index, ok := b.listIndexes[v.Key]; ok && index == i && len(v.Items) == 1 {
			b.path.SetKey(v.Key)
			b.checkSingleItem(v.Items[0].Text)
		}
	}
	b.object.Kind = jsontree.Object
	return b.object
}
