package textformat

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/fence"
)

const expectedYAML = "YAML in a fenced code block"

// ParseYAML parses the candidate documents in text. rootSchema must accept an object or an array.
func ParseYAML(text string, rootSchema *decode.CompiledSchema, opts *decode.Options) (Result, *decode.Failure) {
	y := yamlParser{treeBuilder: treeBuilder{maxDepth: opts.MaxDepth}, rootSchema: rootSchema, expansionBudget: min(16*len(text), opts.MaxBytes) + 1<<16}
	if source, ok := y.extractUnfenced(text); ok {
		y.loadDocuments(source, false)
	} else {
		y.loadBlocks(text)
	}
	if len(y.Values) == 0 {
		y.recordFailure(decode.NoValue, expectedYAML, "none")
	}
	return y.Result, y.failure
}

func (y *yamlParser) loadBlocks(text string) {
	blocks, trailingProse, failure := splitCodeBlocks(text)
	if y.failure = failure; len(blocks) == 0 {
		return
	}
	if hasProse(blocks, trailingProse) {
		y.recordRepairOnce("prose")
	}
	for _, b := range append(blocks, codeBlock{precedingProse: trailingProse, language: "text"}) {
		for line := range strings.Lines(b.precedingProse) {
			if key, value, ok := cutKey(line); ok && value != "" && y.rootSchema.FindExact(key) != nil {
				y.recordFailure(decode.Ambiguous, "all of the answer in one block", quoteExcerpt(line)+" outside it")
			}
		}
		if y.failure == nil && !isBlank(b.body) && (b.language == "yaml" || b.language == "json" || b.language == "") {
			y.loadDocuments(b.body, true)
		}
	}
}

// cutKey splits line into key and value. ok is false unless line is an unindented "key: value" or "key:".
func cutKey(line string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(line, ":")
	return strings.Trim(key, `"'`), strings.TrimSpace(value), ok && measureIndent(line) == 0 && (isBlank(value) || measureIndent(value) > 0)
}

// isYAMLLine reports whether the unindented line is YAML rather than prose.
func (y *yamlParser) isYAMLLine(line string) bool {
	key, value, ok := cutKey(line)
	if (measureIndent(line) == 0 && strings.Contains(line, ":") && y.rootSchema.FindDeclared(key) != nil) ||
		(ok && (!strings.Contains(key, " ") || (value != "" && y.rootSchema.FindExtra() != nil))) {
		return true
	}
	return strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "---") || strings.TrimSpace(line) == "-" || startsJSON(line)
}

// terminatedValuePattern matches a line whose value cannot continue on the next line.
var terminatedValuePattern = regexp.MustCompile(`(: |- )(-?[\d.]+|true|false|null|".*"|'.*'|\[.*\]|\{.*\})$|^[\]}]$`)

// extractUnfenced returns the YAML in text without prose, or false if the YAML is fenced or absent.
func (y *yamlParser) extractUnfenced(text string) (string, bool) {
	start, end, pos := -1, len(text), 0
	previousLine, afterBlankLine, hasRefusal, inBlockScalar := "", false, false, false
	for line := range strings.Lines(text) {
		trimmedLine := strings.TrimSpace(line)
		// A fence is part of the YAML only inside a block scalar, after "|" or ">".
		inBlockScalar = inBlockScalar || opensBlockScalar(previousLine)
		if f, ok := fence.FindOpening(line, getMarkedText); ok && (!inBlockScalar || (f.Indent == 0 && !strings.HasPrefix(line, "- "))) {
			return "", false
		}
		switch {
		case trimmedLine == "":
		case start < 0 && y.isYAMLLine(strings.TrimLeft(line, " ")):
			start = pos
		case start < 0:
			hasRefusal = hasRefusal || isRefusal(trimmedLine)
		case end < len(text) && y.isYAMLLine(line):
			y.recordFailure(decode.Ambiguous, expectedYAML, "YAML and prose in turns")
		case end == len(text) && afterBlankLine && measureIndent(line) == 0 && line[0] != '#' && !y.isYAMLLine(line) && !isElision(trimmedLine) &&
			(isClosingRemark(trimmedLine) || terminatedValuePattern.MatchString(previousLine)):
			end = pos
		}
		if pos, afterBlankLine = pos+len(line), trimmedLine == ""; !afterBlankLine {
			previousLine = trimmedLine
		}
	}
	// An unindented line such as "New York:" before indented keys may be a key or an introduction.
	if start < 0 || hasRefusal || (y.rootSchema.FindExtra() != nil && measureIndent(text[start:]) > 0 && !isBlank(text[:start])) {
		return "", false
	}
	if !isBlank(text[:start]) || end < len(text) {
		y.recordRepairOnce("prose")
	}
	return strings.TrimRight(text[start:end], "\n"), true
}

func opensBlockScalar(line string) bool {
	lineSuffix := strings.TrimRight(line[max(0, len(line)-3):], "+-123456789")
	return strings.HasSuffix(lineSuffix, "|") || strings.HasSuffix(lineSuffix, ">")
}

func (y *yamlParser) loadDocuments(source string, isFenced bool) {
	source += "\n"
	y.checkElision(source)
	limits := loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
		if depth > y.maxDepth {
			y.failure = decode.NewDepthFailure(y.maxDepth)
			return errors.New("too deep")
		}
		return nil
	}))
	loader, err := yaml.NewLoader(strings.NewReader(source), yaml.WithPlugin(limits))
	y.source = yamlSource{text: source, line: 1, column: 1, ambiguities: map[*yaml.Node]yamlAmbiguity{}, aliasedNodes: map[*yaml.Node]bool{}}
	for err == nil && y.failure == nil {
		var doc yaml.Node
		if err = loader.Load(&doc); err == nil {
			y.addDocument(&doc, isFenced)
		}
	}
	if y.failure == nil && !errors.Is(err, io.EOF) {
		kind := decode.Invalid
		if e, ok := errors.AsType[*yaml.LoadError](err); ok && e.Mark.Line > strings.Count(source, "\n") &&
			(strings.Contains(e.ContextMsg, "flow") || strings.Contains(e.ContextMsg, "quoted")) {
			kind = decode.Truncated
		}
		y.recordFailure(kind, "valid YAML, with quotes around any text that holds punctuation", textutil.Truncate(err.Error(), 200))
	}
}

// checkElision records a failure if source has a comment or document end marker that replaces omitted data.
func (y *yamlParser) checkElision(source string) {
	for line := range strings.Lines(source) {
		comment, ok := strings.CutPrefix(strings.TrimSpace(line), "#")
		if comment = strings.TrimSpace(comment); (ok && (isElision(comment) || strings.HasPrefix(comment, "..."))) ||
			(line == "...\n" && !strings.HasPrefix(source, "---")) {
			y.recordFailure(decode.Invalid, "everything written out", quoteExcerpt(line))
		}
	}
}

func (y *yamlParser) addDocument(doc *yaml.Node, isFenced bool) {
	for doc.Kind == yaml.DocumentNode && len(doc.Content) == 1 {
		doc = doc.Content[0]
	}
	if doc.Kind != yaml.MappingNode && doc.Kind != yaml.SequenceNode {
		if doc.Value != "" {
			y.recordRepairOnce("prose")
		}
		return
	}
	y.source.inspectNode(doc)
	if !isFenced && y.mayBeProse(doc) {
		y.recordFailure(decode.NoValue, expectedYAML, "what may be a sentence")
	}
	y.Values = append(y.Values, y.convertNode(doc, y.rootSchema))
}

// mayBeProse reports whether the unfenced mapping doc may be a sentence with a colon, such as
// "Sorry: I have no data", or has such a line that would be decoded as an additional property.
func (y *yamlParser) mayBeProse(doc *yaml.Node) bool {
	if doc.Kind != yaml.MappingNode || doc.Style&yaml.FlowStyle != 0 {
		return false
	}
	hasData := false
	for i := 0; i < len(doc.Content); i += 2 {
		key, value := doc.Content[i].Value, doc.Content[i+1]
		firstRune, _ := utf8.DecodeRuneInString(key)
		switch {
		case y.rootSchema.FindDeclared(key) != nil || value.Kind != yaml.ScalarNode:
			hasData = true
		case y.rootSchema.FindExtra() == nil:
		case unicode.IsLower(firstRune) || value.Style != 0 || jsontree.IsNumber(value.Value) || !y.rootSchema.FindExtra().Accepts(schema.String|schema.Array):
			hasData = true
		default:
			return true
		}
	}
	return !hasData
}
