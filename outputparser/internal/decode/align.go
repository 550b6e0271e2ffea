package decode

import (
	"slices"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/schema"
	"github.com/catena/catena/outputparser/internal/scan"
	"github.com/catena/catena/trace"
)

// An aligner repairs a JSON value to match a schema, or records the problems that prevent a repair.
// The input value is never modified, so it can be aligned with several schemas.
type aligner struct {
	opts        Options
	path        jsontree.PathStack
	repairs     []trace.Repair
	problems    []Problem
	failureKind FailureKind

	// If dryRun is set, only failureCount and cost are updated; problems and repairs are not recorded.
	dryRun       bool
	failureCount int
	cost         int

	slots        []int     // stack with the property index of each member of each open object
	slab         scan.Slab // backing storage for repaired values
	branchCache  map[branchCacheKey]branchSelection
	embeddedJSON map[*jsontree.Value]*candidate
}

// clearResults clears the repairs, problems, counters and caches of the previous value.
func (a *aligner) clearResults() {
	clear(a.repairs)
	a.repairs, a.problems, a.failureKind, a.failureCount, a.cost = a.repairs[:0], nil, Invalid, 0, 0
	a.branchCache, a.embeddedJSON = nil, nil
}

func (a *aligner) reset() {
	a.clearResults()
	a.path.Reset()
	a.opts, a.dryRun = Options{}, false
	a.repairs, a.slab, a.slots = scan.ResetSlice(a.repairs), scan.ResetSlice(a.slab), scan.ResetSlice(a.slots)
}

func (a *aligner) getFailure() *Failure {
	if a.problems == nil {
		return nil
	}
	return &Failure{Kind: a.failureKind, Problems: a.problems}
}

// countFailure increments a.failureCount and reports whether the caller must record a problem.
func (a *aligner) countFailure() bool {
	a.failureCount++
	return !a.dryRun
}

func (a *aligner) addProblem(expected, actual string) {
	a.problems = append(a.problems, Problem{Path: a.path.Path(), Expected: expected, Actual: actual})
}

func (a *aligner) reportValue(expected string, actual *jsontree.Value) {
	if a.countFailure() {
		a.addProblem(expected, formatValue(actual))
	}
}

func (a *aligner) reportMismatch(valueSchema *CompiledSchema, v *jsontree.Value) *jsontree.Value {
	a.reportValue(valueSchema.describeType(), v)
	return v
}

func (a *aligner) reportAmbiguity(expected string, firstValue, secondValue *jsontree.Value) {
	if a.countFailure() {
		a.failureKind = Ambiguous
		a.addProblem(expected, "both "+formatValue(firstValue)+" and "+formatValue(secondValue))
	}
}

func (a *aligner) recordRepair(kind string) {
	if a.cost++; !a.dryRun {
		a.repairs = append(a.repairs, trace.Repair{Path: a.path.Path(), Kind: kind})
	}
}

func (a *aligner) newValue(v jsontree.Value) *jsontree.Value {
	values := a.slab.Allocate(1)
	values[0] = v
	return &values[0]
}

// alignValue returns v if v matches valueSchema, and otherwise a repaired copy. If nestingAdjusted is true, a
// wrapper was already added to or removed from v, and alignValue makes no second adjustment, which would be ambiguous.
func (a *aligner) alignValue(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) *jsontree.Value {
	if valueSchema.nonNullSchema != nil {
		if v.Kind == jsontree.Null {
			return v
		}
		return a.alignValue(valueSchema.nonNullSchema, v, nestingAdjusted)
	}
	failureCount := a.failureCount
	if len(valueSchema.anyOf) > 0 {
		if v = a.alignUnion(valueSchema, v, nestingAdjusted); a.failureCount == failureCount && schema.TypeOf(v)&^valueSchema.types != 0 {
			a.reportValue(schema.DescribeType(&schema.Node{Types: valueSchema.types}), v)
		}
	} else {
		var isValidated bool
		if v, isValidated = a.alignByKind(valueSchema, v, nestingAdjusted); isValidated {
			return v
		}
	}
	if (valueSchema.enum == nil && valueSchema.constraints == nil) || (a.failureCount != failureCount && (a.dryRun || !v.IsContainer())) {
		return v
	}
	return a.validateValue(valueSchema, v)
}

// alignByKind aligns v with valueSchema according to v.Kind, and reports whether the result is already validated.
func (a *aligner) alignByKind(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) (*jsontree.Value, bool) {
	switch v.Kind {
	case jsontree.Number:
		if valueSchema.types&schema.Fraction != 0 || (valueSchema.types&schema.Integer != 0 && jsontree.IsDigits(v.Text)) {
			return v, false
		}
	case jsontree.Object:
		if valueSchema.types&schema.Object != 0 {
			return a.alignObject(valueSchema, v, nestingAdjusted)
		}
	case jsontree.Array:
		if valueSchema.types&schema.Array != 0 {
			return a.alignArray(valueSchema, v, nestingAdjusted)
		}
	default:
		if valueSchema.types&schema.TypeOf(v) != 0 {
			return v, false
		}
	}
	return a.convertType(valueSchema, v, nestingAdjusted), true
}

func (a *aligner) alignArray(valueSchema *CompiledSchema, v *jsontree.Value, nestingAdjusted bool) (*jsontree.Value, bool) {
	itemSchema := valueSchema.getChild(jsontree.Array, "")
	if len(v.Items) == 1 && v.Items[0].Kind == jsontree.Array && !nestingAdjusted && !a.opts.Strict && itemSchema.getPossibleTypes()&schema.Array == 0 {
		if joinedValue, kind := coerceScalar(itemSchema.nonNull(), &v.Items[0]); kind != "" && len(v.Items[0].Items) > 1 {
			a.reportAmbiguity("a list of strings, not nested", &v.Items[0], a.newValue(jsontree.NewArray(joinedValue)))
			return v, true
		}
		a.recordRepair("wrapper")
		return a.alignValue(valueSchema, &v.Items[0], true), true
	}
	if len(v.Items) > 1 && itemSchema.nonNull().types == schema.Array && !a.opts.Strict && !slices.ContainsFunc(v.Items, isNested) {
		a.reportValue("a list of lists", v) // ambiguous: [1, 2] may mean [[1, 2]] or [[1], [2]]
		return v, true
	}
	alignedArray, failureCount := v, a.failureCount
	a.path.Push()
	for i := 0; i < len(v.Items) && (!a.dryRun || a.failureCount == failureCount); i++ {
		if itemSchema.acceptsUnchecked(&v.Items[i]) {
			continue
		}
		a.path.SetIndex(i)
		if item := a.alignValue(itemSchema, &v.Items[i], false); item != &v.Items[i] {
			if alignedArray == v {
				alignedArray = a.newValue(jsontree.NewArray(a.slab.Allocate(len(v.Items))...))
				copy(alignedArray.Items, v.Items)
			}
			alignedArray.Items[i] = *item
		}
	}
	a.path.Pop()
	return alignedArray, false
}

// isNested reports whether v is a container, null, or a string that contains JSON.
func isNested(v jsontree.Value) bool {
	return v.IsContainer() || v.Kind == jsontree.Null || StartsContainer(v.Text)
}
