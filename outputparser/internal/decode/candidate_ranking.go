package decode

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// A match is a candidate that is valid after alignment.
type match struct {
	*candidate
	index          int
	value          *jsontree.Value // the aligned form of candidate.value
	repairs        []trace.Repair
	needsAlignment bool // alignment made at least one repair
}

// selectCandidate returns the match that is the output, or a failure if no unique match exists.
func (st *decodeState) selectCandidate() (*match, *Failure) {
	if st.isTruncated {
		return nil, newTruncatedReasoningFailure()
	}
	if len(st.candidates) == 1 {
		c := &st.candidates[0]
		if c.status == scan.Complete && len(c.repairs) == 0 && !c.hasBareText && isBlank(st.S[:c.start]) && isBlank(st.S[c.end:]) {
			m, failure := st.alignCandidate(0)
			if failure != nil || !m.needsAlignment {
				return m, failure // skip the ranking heuristics if c is invalid or needs no repair
			}
			if !isTemplate(st.decoder.schema, m.value) && !st.isProse(c) {
				return st.finalizeMatch(m, false)
			}
		}
	}
	if failure := st.addScalarCandidate(); failure != nil {
		return nil, failure
	}
	var ranking candidateRanking
	for i := range st.candidates {
		if failure := st.rankCandidate(&ranking, i); failure != nil {
			return nil, failure
		}
	}
	return st.selectBestMatch(&ranking)
}

// A candidateRanking classifies the candidates of one response.
type candidateRanking struct {
	bestMatch      *match
	templateMatch  *match   // a valid match that may be a template; its value is nil if several templates differ
	citations      []*match // valid matches that may be citations
	hasDuplicate   bool
	invalidIndexes []int
	failure        *Failure // failure of the highest-ranked invalid candidate
	failureRank    int      // result of rankFailure for the highest-ranked invalid candidate
}

// rankCandidate adds st.candidates[i] to ranking. A returned failure rejects the entire response.
func (st *decodeState) rankCandidate(ranking *candidateRanking, i int) *Failure {
	c := &st.candidates[i]
	switch {
	case c.status == scan.TooDeep:
		return NewDepthFailure(st.MaxDepth)
	case c.status == scan.Truncated && (ranking.bestMatch == nil || !st.isUnclosedProseBracket(c)):
		return NewFailure(Truncated, "a complete JSON value", "one that is never closed")
	case c.status == scan.Truncated || st.isProse(c):
		return nil
	}
	m, failure := st.alignCandidate(i)
	switch {
	case failure != nil && failure.Kind == Ambiguous:
		return failure
	case failure != nil:
		ranking.invalidIndexes = append(ranking.invalidIndexes, i)
		if rank := st.rankFailure(c); rank >= ranking.failureRank {
			ranking.failure, ranking.failureRank = failure, rank
		}
	case st.isInlineCitation(c):
		if !m.needsAlignment || len(c.value.Items) == 0 {
			ranking.citations = append(ranking.citations, m)
		}
	case isTemplate(st.decoder.schema, m.value):
		if ranking.templateMatch != nil && !jsontree.Equal(ranking.templateMatch.value, m.value) {
			m.value = nil
		}
		if ranking.templateMatch == nil || ranking.templateMatch.value != nil {
			ranking.templateMatch = m
		}
	case ranking.bestMatch == nil:
		ranking.bestMatch = m
	case !jsontree.Equal(m.value, ranking.bestMatch.value):
		return newConflictFailure(ranking.bestMatch, m)
	default:
		ranking.bestMatch.index, ranking.hasDuplicate = i, true
	}
	return nil
}

// selectBestMatch returns the best match in ranking. It fails if there is no match or another candidate conflicts.
func (st *decodeState) selectBestMatch(ranking *candidateRanking) (*match, *Failure) {
	hasInvalidOutput := ranking.failureRank >= rankInvalidOutput
	if ranking.bestMatch == nil && !hasInvalidOutput {
		switch {
		case ranking.templateMatch != nil && (ranking.templateMatch.value == nil || isUnambiguousTemplate(ranking.templateMatch.value)):
			return nil, NewFailure(Invalid, "real values", "a template with placeholders")
		case ranking.templateMatch != nil:
			ranking.bestMatch = ranking.templateMatch
		default:
			if i := slices.IndexFunc(ranking.citations, func(m *match) bool { return st.isOutputCandidate(m.candidate) }); i >= 0 {
				ranking.bestMatch = ranking.citations[i]
			}
		}
	}
	// An example is not the output if the response also has a refusal or an invalid object with declared keys.
	if ranking.bestMatch == nil || (ranking.failureRank > rankInvalidOutput && st.isExample(ranking.bestMatch.candidate)) || st.isRefusalOrInlineScalar(ranking.bestMatch) {
		if ranking.failureRank > 0 {
			return nil, ranking.failure
		}
		return nil, NewFailure(NoValue, schema.DescribeType(st.decoder.schema.node)+" in JSON", "none")
	}
	for _, m := range ranking.citations {
		if !jsontree.Equal(m.value, ranking.bestMatch.value) && st.isAlternativeOutput(m, ranking.bestMatch) {
			return nil, newConflictFailure(ranking.bestMatch, m)
		}
	}
	if template := ranking.templateMatch; template != nil && template.value != nil && template.index > ranking.bestMatch.index && !isUnambiguousTemplate(template.value) {
		return nil, newConflictFailure(ranking.bestMatch, template)
	}
	if failure := st.checkCandidateConflicts(ranking); failure != nil {
		return nil, failure
	}
	return st.finalizeMatch(ranking.bestMatch, ranking.hasDuplicate)
}

func (st *decodeState) alignCandidate(i int) (*match, *Failure) {
	c := &st.candidates[i]
	if len(c.syntaxErrors) > 0 {
		return nil, newSyntaxFailure(c.syntaxErrors)
	}
	if isSchemaCopy(st.decoder.schema, &c.value) {
		return nil, NewFailure(Invalid, "a value that fits the schema", "the schema itself")
	}
	arguments := st.findCallArguments(c)
	v, failure := st.alignRoot(cmp.Or(arguments, &c.value))
	if arguments != nil {
		st.recordRepair("wrapper")
	}
	switch {
	case failure != nil:
		return nil, failure
	case c.hasBareText:
		return nil, NewFailure(Invalid, "only JSON values", "unquoted text")
	case !utf8.ValidString(st.S[c.start:c.end]):
		return nil, NewFailure(Invalid, "UTF-8 text", "bytes that are not")
	}
	m := &match{candidate: c, index: i, value: v, needsAlignment: len(st.repairs) > 0}
	if n := len(c.repairs) + len(st.repairs); n > 0 {
		m.repairs = append(append(make([]trace.Repair, 0, n+maxContextRepairCount), c.repairs...), st.repairs...)
	}
	if st.opts.Wrapper != "" && c.value.Get(st.opts.Wrapper) != nil {
		for k := range c.repairs {
			m.repairs[k].Path = strings.TrimPrefix(m.repairs[k].Path, "/"+st.opts.Wrapper)
		}
	}
	return m, nil
}

// findCallArguments returns the arguments of c if c is a call of st.opts.Name in <tool_call> tags,
// or nil. Without this unwrapping, a schema that accepts any key would match the call object.
func (st *decodeState) findCallArguments(c *candidate) *jsontree.Value {
	if !strings.HasSuffix(strings.TrimRight(st.S[:c.start], scan.Space), "<tool_call>") {
		return nil
	}
	name, payload, valueSchema := c.value.Get("name"), findPayload(&c.value), st.decoder.schema.nonNull()
	if name == nil || name.Text != st.opts.Name || payload == nil || payload == name || (payload.Kind != jsontree.Object && valueSchema.types != schema.Object) {
		return nil
	}
	return payload
}

const maxContextRepairCount = 7 // upper bound on the number of repairs for the text around a candidate

// finalizeMatch fails if m has elided items, or has any repair in strict mode. It prepends to m.repairs the
// repairs for the surrounding text and, if hasDuplicate is true, a "repeated_value" repair.
func (st *decodeState) finalizeMatch(m *match, hasDuplicate bool) (*match, *Failure) {
	st.clearResults()
	if st.checkElision(m.value); st.problems != nil {
		return nil, st.getFailure()
	}
	contextRepairs := st.listContextRepairs(m.candidate)
	if hasDuplicate {
		contextRepairs = append(contextRepairs, trace.Repair{Kind: "repeated_value"})
	}
	if m.repairs = slices.Insert(m.repairs, 0, contextRepairs...); st.opts.Strict && len(m.repairs) > 0 {
		return nil, NewRepairFailure(m.repairs, "strict JSON and nothing else")
	}
	return m, nil
}

// Results of rankFailure. The higher the rank, the more likely the invalid candidate is the intended output.
const (
	rankFormatCopy    = 1
	rankInvalidOutput = 2
)

func (st *decodeState) rankFailure(c *candidate) int {
	switch {
	case st.isInlineCitation(c):
		return 0
	case st.isFormatCopy(c):
		return rankFormatCopy
	case c.value.Kind == jsontree.Object && st.decoder.schema.nonNull().declaresAnyKey(&c.value):
		return rankInvalidOutput + 1
	}
	return rankInvalidOutput
}

// checkCandidateConflicts returns a failure if an invalid candidate conflicts with ranking.bestMatch. A
// candidate before bestMatch is checked only if it is adjacent to bestMatch or has hasQuoteError set.
func (st *decodeState) checkCandidateConflicts(ranking *candidateRanking) *Failure {
	var bestValueIndex *valueIndex
	for _, i := range ranking.invalidIndexes {
		c := &st.candidates[i]
		if i < ranking.bestMatch.index && !c.hasQuoteError && (i != ranking.bestMatch.index-1 || strings.Trim(st.S[c.end:st.candidates[i+1].start], scan.Space+",") != "") {
			continue
		}
		if bestValueIndex == nil {
			bestValueIndex = newValueIndex(st.decoder.schema, ranking.bestMatch.value)
		}
		if st.conflictsWithBestMatch(c, bestValueIndex) {
			_, failure := st.alignCandidate(i)
			failure.Problems = append(failure.Problems, Problem{Expected: "one answer", Actual: "this one beside another, " + formatValue(ranking.bestMatch.value)})
			return failure
		}
	}
	return nil
}

// conflictsWithBestMatch reports whether the invalid candidate c may be a different version of index.value.
func (st *decodeState) conflictsWithBestMatch(c *candidate, index *valueIndex) bool {
	if st.rankFailure(c) < rankInvalidOutput {
		return false
	}
	if c.status != scan.Complete {
		return c.value.Kind == index.value.Kind && (c.value.Kind == jsontree.Array || index.hasKeyIn(st.S[c.start:c.end]))
	}
	return index.conflictsWith(&c.value, 2)
}

// A valueIndex indexes the best match for fast comparison with other candidates.
type valueIndex struct {
	schema  *CompiledSchema
	value   *jsontree.Value
	members map[string]string // canonical values by folded key
	items   map[string]bool   // canonical items, if value is an array of objects
}

func newValueIndex(valueSchema *CompiledSchema, v *jsontree.Value) *valueIndex {
	index := &valueIndex{schema: valueSchema.nonNull(), value: v, members: map[string]string{}, items: map[string]bool{}}
	for i := range v.Items {
		if v.Kind == jsontree.Object {
			index.members[textutil.FoldName(v.Items[i].Key)] = v.Items[i].Canonical()
		} else if v.Items[i].Kind == jsontree.Object {
			index.items[v.Items[i].Canonical()] = true
		}
	}
	return index
}

var keyPattern = regexp.MustCompile(`([\pL\pN_-]+)(?:\\?["'”]|\s*[:：=])`)

func (index *valueIndex) hasKeyIn(text string) bool {
	return slices.ContainsFunc(keyPattern.FindAllStringSubmatch(text, 16), func(m []string) bool { return index.members[textutil.FoldName(m[1])] != "" })
}

// conflictsWith reports whether v, or a value up to depth levels inside v, is a different version of index.value.
func (index *valueIndex) conflictsWith(v *jsontree.Value, depth int) bool {
	if v.Kind == jsontree.Array && index.value.Kind == jsontree.Array {
		return len(v.Items) > 0 && (len(index.value.Items) == 0 || v.Items[0].Kind == index.value.Items[0].Kind)
	}
	if item := index.schema.getChild(jsontree.Array, ""); index.value.Kind == jsontree.Array && item.nonNull().declaresAnyKey(v) {
		return !index.items[v.Canonical()] && !isTemplate(item, v) // v may be an item misplaced outside the array
	}
	for i := range v.Items {
		item := &v.Items[i]
		canonicalValue, ok := index.members[textutil.FoldName(item.Key)]
		switch {
		case v.Kind == jsontree.Object && (ok || index.schema.declaresKey(item.Key)):
			if canonicalValue != item.Canonical() && !isPlaceholder(AnySchema, item) {
				return true
			}
		case depth > 0 && (v.Kind == jsontree.Array || len(v.Items) <= 2) && index.conflictsWith(item, depth-1):
			return true
		}
	}
	return false
}
