package prompt

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/prompt/internal/variable"
)

// A suspectedVariable is literal text with variable-like syntax, such as {{dish}}. If its name
// matches an unused value, the template is rejected, because the prompt would omit the value.
type suspectedVariable struct {
	source source
	token
}

func (s suspectedVariable) toError() error {
	name := strings.ReplaceAll(variable.Truncate(s.name), " ", "_")
	if name == "." {
		name = "input"
	}
	err := fmt.Errorf("this is literal text, and nothing else uses the value: write {%s}, or use NewGo for text/template syntax", name)
	return s.source.newTokenError(s.token, err)
}

// A pathTrie is the set of paths that a template reads. The empty key marks the end of a path.
type pathTrie map[string]pathTrie

func (t pathTrie) add(p *variable.Path) {
	for _, name := range p.CanonicalNames {
		if t[name] == nil {
			t[name] = pathTrie{}
		}
		t = t[name]
	}
	t[""] = nil
}

// overlaps reports whether t contains p, a prefix of p or an extension of p.
func (t pathTrie) overlaps(p *variable.Path) bool {
	for _, name := range p.CanonicalNames {
		if _, isTerminal := t[""]; isTerminal {
			return true
		}
		t = t[name]
	}
	return len(t) > 0
}

// checkSuspectedVariables returns an error if an element of b.suspectedVariables names a value that no message uses.
// For each element whose value exists only at run time, such as a map element, the result has a renderer that fails if
// the input contains that value.
func (b *builder) checkSuspectedVariables() ([]renderer, error) {
	var runtimeChecks []renderer
	seenNames := map[string]bool{}
	for _, candidate := range b.suspectedVariables {
		if seenNames[candidate.name] {
			continue
		}
		seenNames[candidate.name] = true
		names := strings.Split(candidate.name, ".")
		var isUnusedValue bool
		switch matchingPartial := b.partials[textutil.FoldName(names[0])]; {
		case variable.IsInstructions(candidate.name):
			isUnusedValue = b.renderInstructions == nil
		case matchingPartial != nil:
			isUnusedValue = !matchingPartial.isUsed
		case b.inputType.Kind() == reflect.String:
			isUnusedValue = b.stringVariableName == ""
		case candidate.name == ".":
			isUnusedValue = len(b.usedPaths) == 0
		default:
			p, err := variable.NewPath(b.inputType, names)
			if err != nil || b.usedPaths.overlaps(p) {
				continue
			}
			if isUnusedValue = p.IsStatic; !isUnusedValue {
				runtimeChecks = append(runtimeChecks, func(_ *output, in reflect.Value) error {
					if _, ok := p.Find(in); ok {
						return candidate.toError()
					}
					return nil
				})
			}
		}
		if isUnusedValue {
			return nil, candidate.toError()
		}
	}
	return runtimeChecks, nil
}
