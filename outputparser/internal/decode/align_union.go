package decode

import (
	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
)

// A branchSelection is the result of aligning a value with each branch of a union. Selections are
// cached, because nested unions would otherwise take exponential time.
type branchSelection struct {
	branch           *CompiledSchema // nil if no branch matches
	value            *jsontree.Value
	cost             int
	conflictingValue *jsontree.Value // another branch's result that differs from value at equal cost
	matchCount       int
}

type branchCacheKey struct {
	schema                  *CompiledSchema
	value                   *jsontree.Value
	nestingAdjusted, strict bool
}

// alignUnion aligns v with the lowest-cost branch of valueSchema, passing nestingAdjusted to alignValue.
func (a *aligner) alignUnion(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) *jsontree.Value {
	selection := a.selectBranch(valueSchema, v, nestingAdjusted)
	switch {
	case selection.branch == nil && a.dryRun:
		a.failureCount++
	case selection.branch == nil:
		if errorBranch := valueSchema.findErrorBranch(v); errorBranch != nil {
			return a.alignValue(errorBranch, v, nestingAdjusted)
		}
		if valueSchema.getPossibleTypes()&schema.TypeOf(v) == 0 {
			return a.reportMismatch(valueSchema, v)
		}
		a.reportValue("a value that fits one of the choices", v)
	case selection.conflictingValue != nil:
		a.reportAmbiguity("a value that reads only one way", selection.value, selection.conflictingValue)
	case valueSchema.oneOf && a.countStrictMatches(valueSchema, selection.value) > 1:
		a.reportValue("a value that fits exactly one of the choices", v)
	case a.dryRun || selection.cost == 0:
		a.cost += selection.cost
		return selection.value
	default:
		return a.alignValue(selection.branch, v, nestingAdjusted) // align again without dryRun to record the repairs
	}
	return v
}

func (a *aligner) countStrictMatches(valueSchema *CompiledSchema, v *jsontree.Value) int {
	defer func(savedOpts Options) { a.opts = savedOpts }(a.opts)
	a.opts.Strict, a.opts.NullForAbsent = true, false
	return a.selectBranch(valueSchema, v, false).matchCount
}

func (a *aligner) selectBranch(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) branchSelection {
	key := branchCacheKey{valueSchema, v, nestingAdjusted, a.opts.Strict}
	if selection, ok := a.branchCache[key]; ok {
		return selection
	}
	dryRun, failureCount, cost := a.dryRun, a.failureCount, a.cost
	var selection branchSelection
	for _, branch := range valueSchema.anyOf {
		a.dryRun, a.failureCount, a.cost = true, 0, 0
		alignedValue := a.alignValue(branch, v, nestingAdjusted)
		if a.failureCount > 0 {
			continue
		}
		if selection.matchCount++; selection.branch == nil || a.cost < selection.cost {
			selection.branch, selection.value, selection.cost, selection.conflictingValue = branch, alignedValue, a.cost, nil
		} else if a.cost == selection.cost && selection.cost > 0 && !jsontree.Equal(alignedValue, selection.value) {
			selection.conflictingValue = alignedValue
		}
		if selection.cost == 0 && (!valueSchema.oneOf || !a.opts.Strict) {
			break
		}
	}
	a.dryRun, a.failureCount, a.cost = dryRun, failureCount, cost
	if dryRun { // cache only nested selections, because the outermost selection is never looked up again
		if a.branchCache == nil {
			a.branchCache = map[branchCacheKey]branchSelection{}
		}
		a.branchCache[key] = selection
	}
	return selection
}

// findErrorBranch returns the branch whose problems are reported for v: the only branch whose discriminator
// matches v, or else the only branch of v's type that declares the most keys of v, or else nil.
func (s *CompiledSchema) findErrorBranch(v *jsontree.Value) *CompiledSchema {
	var maxDeclaredBranches, discriminatedBranches []*CompiledSchema
	maxDeclaredKeyCount := 0
	for _, branch := range s.anyOf {
		if branch.getPossibleTypes()&schema.TypeOf(v) == 0 {
			continue
		}
		declaredKeyCount, hasDiscriminator := 0, false
		for _, p := range branch.nonNull().properties {
			if member := v.Get(p.name); member != nil {
				declaredKeyCount, hasDiscriminator = declaredKeyCount+1, hasDiscriminator || (len(p.schema.enum) == 1 && p.schema.isEnumMember(member))
			}
		}
		if hasDiscriminator {
			discriminatedBranches = append(discriminatedBranches, branch)
		}
		if declaredKeyCount > maxDeclaredKeyCount {
			maxDeclaredBranches, maxDeclaredKeyCount = nil, declaredKeyCount
		}
		if declaredKeyCount == maxDeclaredKeyCount {
			maxDeclaredBranches = append(maxDeclaredBranches, branch)
		}
	}
	if len(discriminatedBranches) == 1 {
		return discriminatedBranches[0]
	}
	if len(maxDeclaredBranches) == 1 {
		return maxDeclaredBranches[0]
	}
	return nil
}
