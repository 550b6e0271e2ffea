package textformat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/fence"
)

// ParseXML converts each element of text that is a candidate for the output to a value for
// rootSchema. The root element may have a name other than opts.Name, or be missing.
func ParseXML(text string, rootSchema *decode.CompiledSchema, opts *decode.Options) (Result, *decode.Failure) {
	x := &xmlParser{treeBuilder: treeBuilder{maxDepth: opts.MaxDepth}, text: text}
	f := xmlFinder{xmlParser: x, rootSchema: rootSchema, rootName: opts.Name, topLevelBuilder: objectBuilder{xmlParser: x, schema: rootSchema}}
	if rootSchema.AcceptsOnly(schema.Array) {
		f.topLevelBuilder.schema = rootSchema.WrapInObject(itemTag)
	}
	f.findElements()
	if len(x.Values) == 0 {
		x.recordFailure(decode.NoValue, "the answer in <"+opts.Name+"> tags", "none")
	}
	return x.Result, x.failure
}

// An xmlFinder searches the text for root elements and top-level members.
type xmlFinder struct {
	*xmlParser
	rootSchema      *decode.CompiledSchema
	rootName        string
	topLevelBuilder objectBuilder // the members that are outside any root element
	proseStart      int           // byte offset after the last parsed element
}

func (f *xmlFinder) findElements() {
	for f.failure == nil {
		n := strings.IndexByte(f.text[f.pos:], '<')
		if n < 0 {
			break
		}
		start := f.pos + n
		t, ok := parseTag(f.text, start)
		switch rest := f.text[start:]; {
		case strings.HasPrefix(rest, "<!--"):
			f.pos = f.skipComments(start)
		case ok && f.isTagMention(start, t):
			f.pos = t.endOffset
		case ok:
			f.parseOrSkipElement(start, t)
		default:
			if f.pos = start + 1; measureName(strings.TrimPrefix(rest[1:], "/")) == len(strings.TrimPrefix(rest[1:], "/")) {
				f.recordFailure(decode.Truncated, "a whole tag", quoteExcerpt(rest))
			} else if name := rest[1 : 1+measureName(rest[1:])]; f.rootSchema.FindDeclared(name) != nil {
				f.recordFailure(decode.Invalid, "a well-formed tag", quoteExcerpt(rest))
			}
		}
	}
	f.skipProse(len(f.text))
	if len(f.topLevelBuilder.object.Items) > 0 && f.failure == nil {
		f.path.Push()
		v := f.topLevelBuilder.buildObject()
		if f.path.Pop(); f.topLevelBuilder.schema == f.rootSchema {
			f.Values = append(f.Values, v)
			return
		}
		f.Values = append(f.Values, v.Items...)
	}
}

// isTagMention reports whether t, at offset start, is in backticks or is followed by " tag" or " element" in prose.
func (f *xmlFinder) isTagMention(start int, t tag) bool {
	after := f.text[t.endOffset:]
	return start > 0 && ((f.text[start-1] == '`' && strings.HasPrefix(after, "`")) ||
		(f.text[start-1] == ' ' && (strings.HasPrefix(after, " tag") || strings.HasPrefix(after, " element"))))
}

// parseOrSkipElement parses the element that t opens at offset start if it is a root or a member, or else skips it.
func (f *xmlFinder) parseOrSkipElement(start int, t tag) {
	topLevelSchema := f.topLevelBuilder.schema
	isMember := topLevelSchema.FindDeclared(t.name) != nil || topLevelSchema.FindDeclared(t.name+"s") != nil
	if t.isClosing {
		if f.pos = t.endOffset; isMember || isWrapperName(t.name, f.rootName) {
			f.recordFailure(decode.Invalid, "tags in pairs", "a stray closing tag of "+quoteExcerpt(t.name))
		}
		return
	}
	child, hasChild := f.peekFirstChild(t)
	var isRoot bool
	switch name := textutil.FoldName(t.name); {
	case isMember: // a property may have the same name as the root
		isRoot = name == textutil.FoldName(f.rootName) && hasChild && topLevelSchema.FindDeclared(child.name) != nil
	case isWrapperName(t.name, f.rootName):
		isRoot = true
	case topLevelSchema.FindExtra() != nil:
		isMember = true
	case name != "example" && name != "error" && name != "errors" && !f.rootSchema.IsScalar():
		isRoot = hasChild && (f.rootSchema.AcceptsOnly(schema.Array) || topLevelSchema.FindDeclared(child.name) != nil) && len(f.topLevelBuilder.object.Items) == 0
	}
	switch {
	case isRoot:
		f.skipProse(start)
		f.Values = append(f.Values, f.parseElement(t, f.rootSchema))
	case isMember:
		f.skipProse(start)
		f.addTopLevelMember(t)
	case hasChild || start == f.proseStart || f.text[start-1] == '\n':
		f.readContent(t)
		return
	default:
		f.pos = t.endOffset
		return
	}
	f.proseStart = f.pos
}

func (f *xmlFinder) addTopLevelMember(t tag) {
	builder := &f.topLevelBuilder
	f.enterContainer()
	builder.addMember(t)
	f.path.Pop()
	if len(builder.object.Items) == 1 && isTemplate(&builder.object.Items[0]) {
		f.recordRepairOnce("prose")
		builder.object.Items, builder.listIndexes = nil, nil
	}
}

func isTemplate(v *jsontree.Value) bool {
	return decode.IsEllipsis(v.Text) || (len(v.Items) > 0 && !slices.ContainsFunc(v.Items, func(item jsontree.Value) bool { return !isTemplate(&item) }))
}

// skipProse records the repairs for the text between the offsets f.proseStart and end.
func (f *xmlFinder) skipProse(end int) {
	for line := range strings.Lines(f.text[min(f.proseStart, end):end]) {
		line = strings.TrimSpace(line)
		_, isFence := fence.Parse(line)
		switch {
		case line == "" || (strings.HasPrefix(line, "<?xml") && strings.HasSuffix(line, "?>")):
		case len(f.topLevelBuilder.object.Items) > 0 && isElision(line):
			f.recordFailure(decode.Invalid, "everything written out", quoteExcerpt(line))
		case isFence:
			f.recordRepairOnce("fence")
		default:
			f.recordRepairOnce("prose")
			f.topLevelBuilder.listIndexes = nil // a tag that is repeated after prose may be a correction
		}
	}
}

// isWrapperName reports whether name is rootName or a generic root tag name, such as "result".
func isWrapperName(name, rootName string) bool {
	name = textutil.FoldName(name)
	return name == textutil.FoldName(rootName) || slices.Contains([]string{"answer", "finalanswer", "result", "output", "response", "root"}, name)
}

// FormatXMLTemplate returns an element called name for the schema root, with "..." for each value. The
// decoder rejects "...", so a copy of the template in a response is never decoded as the output.
func FormatXMLTemplate(name string, root *schema.Node) (string, error) {
	w := templateWriter{visitedNodes: map[*schema.Node]bool{}}
	w.writeElement(name, root, "")
	return strings.TrimSpace(w.String()), w.err
}

type templateWriter struct {
	strings.Builder
	visitedNodes map[*schema.Node]bool // containers already written; each is expanded only once
	err          error
}

func (w *templateWriter) writeElement(key string, n *schema.Node, indent string) {
	name := strings.ReplaceAll(key, " ", "_")
	if foldedName := textutil.FoldName(name); name == "" || measureName(name) != len(name) || foldedName == "think" || foldedName == "thinking" {
		w.err = fmt.Errorf("invalid tag name %q, expected an XML name other than think and thinking", key)
	}
	if n != nil {
		n, _ = n.NonNull()
	}
	fmt.Fprintf(w, "\n%s<%s>", indent, name)
	if n == nil || w.visitedNodes[n] || (len(n.Props) == 0 && n.Types&^schema.Null != schema.Array) {
		fmt.Fprintf(w, "...</%s>", name)
		return
	}
	if w.visitedNodes[n] = true; len(n.Props) == 0 {
		w.writeElement(itemTag, n.Items, indent+" ")
	}
	for _, p := range n.Props {
		w.writeElement(p.Name, p.Node, indent+" ")
	}
	fmt.Fprintf(w, "\n%s</%s>", indent, name)
}
