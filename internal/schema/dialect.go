package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// Dialect names.
const (
	Plain         = "json_schema"
	OpenAIStrict  = "openai_strict"
	GeminiOpenAPI = "gemini_openapi"
	GeminiJSON    = "gemini_json_schema"
	Anthropic     = "anthropic"
	LlamaCpp      = "llama_cpp"
)

// wrapperKey is the property that wraps a non-object value where an object is required.
const wrapperKey = "value"

// maxInliningGrowth is the number of bytes by which a schema may exceed twice its original
// size when shared subschemas are inlined.
const maxInliningGrowth = 4 << 20

// A dialect describes the JSON Schema subset that a provider supports.
type dialect struct {
	supportsKeyword func(k *jsontree.Value) bool // unsupported keywords are moved to the description

	requiresObjectRoot    bool // the root must be an object in a response format, as in function parameters
	supportsMaps          bool // maps and values of any type are supported
	supportsAllStructure  bool // every structural keyword is supported
	isOpenAPI             bool // no references, no unions, no additionalProperties; null is "nullable"
	requiresAllProperties bool // optional properties become required and nullable
	usesStrictMode        bool // the request enables the provider's schema enforcement
	rejectsRecursion      bool // recursive types are unsupported
	requiresTypedEnums    bool // enum values are scalars of one type; mixed enums become unions
	usesPropertyOrdering  bool // a response format lists its properties in "propertyOrdering"
	requiresExplicitTypes bool // an empty schema would mean an object, so all types are listed
	requiresNamedRoot     bool // "#" is unsupported, so a recursive root is also a definition

	// Maximum nesting depth, property count, enum value count, and total length of names
	// and enum values. Zero means unlimited.
	maxDepth, maxProps, maxEnumValues, maxChars int

	// Maximum number of optional properties and of union-typed properties. A provider with
	// maxOptionalProps > 0 also generates optional properties after required properties.
	maxOptionalProps, maxUnionProps int
}

// dialects maps each dialect name to its definition. No dialect supports maxItems, maxLength or
// maxProperties: constrained decoding would truncate the data and report a complete response.
var dialects = map[string]*dialect{
	Plain: {
		supportsMaps: true, supportsAllStructure: true,
		supportsKeyword: func(k *jsontree.Value) bool { return !isUpperBound(k) },
	},
	OpenAIStrict: {
		requiresObjectRoot: true, requiresAllProperties: true, usesStrictMode: true, maxDepth: 10, maxProps: 5000, maxEnumValues: 1000, maxChars: 120_000,
		supportsKeyword: func(k *jsontree.Value) bool {
			if k.Key == "pattern" {
				return !goOnlyRegexp.MatchString(k.Text)
			}
			return GetConstraintType(k) == Number || k.Key == "minItems" ||
				isFormat(k, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
		},
	},
	GeminiOpenAPI: {
		isOpenAPI: true, rejectsRecursion: true, maxProps: 5000, // maxProps bounds the exponential growth from inlining references
		supportsKeyword: func(k *jsontree.Value) bool { return isFormat(k, "date-time") },
	},
	GeminiJSON: {
		supportsMaps: true, requiresTypedEnums: true, usesPropertyOrdering: true,
		rejectsRecursion: true, // the server unrolls a cycle to a fixed depth, which would truncate deeper data
		supportsKeyword: func(k *jsontree.Value) bool {
			return k.Key == "minimum" || k.Key == "maximum" || (k.Key == "minItems" && len(k.Text) <= 2) ||
				isFormat(k, "date-time", "time", "date")
		},
	},
	Anthropic: {
		requiresObjectRoot: true, usesStrictMode: true, rejectsRecursion: true, requiresTypedEnums: true, maxOptionalProps: 24, maxUnionProps: 16,
		supportsKeyword: func(k *jsontree.Value) bool {
			if k.Key == "pattern" {
				return !goOnlyRegexp.MatchString(k.Text) && !complexRegexp.MatchString(k.Text)
			}
			return (k.Key == "minItems" && (k.Text == "0" || k.Text == "1")) ||
				isFormat(k, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri")
		},
	},
	LlamaCpp: {
		supportsMaps: true, requiresExplicitTypes: true, requiresNamedRoot: true,
		supportsKeyword: func(k *jsontree.Value) bool {
			isInteger := k.Kind == jsontree.Number && jsontree.IsDigits(k.Text)
			if k.Key == "minItems" || k.Key == "minLength" {
				return isInteger && len(k.Text) <= 2 // at most 99, because the grammar repeats a rule once per item or character
			}
			return (GetConstraintType(k) == Number && k.Key != "multipleOf" && isInteger && len(k.Text) < 10) ||
				isFormat(k, "date-time", "time", "date", "uuid")
		},
	},
}

// losslessDialect supports every keyword.
var losslessDialect = &dialect{supportsMaps: true, supportsAllStructure: true, supportsKeyword: func(*jsontree.Value) bool { return true }}

var (
	goOnlyRegexp  = regexp.MustCompile(`\(\?[^:]|\\[AzpPQ]|\[\[:`)
	complexRegexp = regexp.MustCompile(`\\[bB]|\{(\d*,)?\d{3}`) // word boundaries, and repetition counts of 3 or more digits
)

func isFormat(k *jsontree.Value, formats ...string) bool {
	return k.Key == "format" && slices.Contains(formats, k.Text)
}

// RewriteResult is the result of [Rewrite].
type RewriteResult struct {
	JSON          []byte
	Dialect       string
	Wrapper       string // the property that wraps the value, or ""
	Strict        bool
	NullForAbsent bool
	Unenforced    []UnenforcedConstraint
}

// An UnenforcedConstraint is a constraint of the original schema that the rewritten
// schema does not enforce.
type UnenforcedConstraint struct {
	Path       string // path in the output value; * matches any element
	Constraint string
}

var errInexpressible = errors.New("cannot express")

// IsInexpressible reports whether err means that the dialect cannot express the schema.
func IsInexpressible(err error) bool { return errors.Is(err, errInexpressible) }

var geminiParameterPattern = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

// Rewrite converts the schema doc to the dialect dialectName. The result is for function parameters
// if isFunction is true, and for a response format otherwise.
func Rewrite(doc []byte, dialectName string, isFunction bool) (*RewriteResult, error) {
	parsedDoc, err := Parse(doc)
	if err != nil {
		return nil, err
	}
	d := dialects[dialectName]
	if d == nil {
		return nil, fmt.Errorf("unknown dialect %q", dialectName)
	}
	rewrittenSchema := &RewriteResult{Dialect: dialectName, Strict: d.usesStrictMode, NullForAbsent: d.requiresAllProperties}
	root := parsedDoc.Root
	if t := root.Target(); (isFunction || d.requiresObjectRoot) && (t.Types != Object || t.AnyOf != nil) {
		rewrittenSchema.Wrapper = wrapperKey
		root = &Node{Types: Object, Closed: true, Props: []Prop{{Name: wrapperKey, Node: root, Required: true}}}
	}
	w := newWriter(d, root)
	w.isFunctionParameters, w.isWrapped = isFunction, rewrittenSchema.Wrapper != ""
	if dialectName == Plain {
		w.writeDocument() // called only to record the bounds that rewritePlain removes in w.unenforced
		rewrittenSchema.Unenforced = w.unenforced
		rewrittenSchema.JSON, err = rewritePlain(parsedDoc, rewrittenSchema.Wrapper)
		return rewrittenSchema, err
	}
	w.maxBytes = maxInliningGrowth + 2*len(doc)
	for _, p := range root.Target().Props {
		if d.isOpenAPI && isFunction && !geminiParameterPattern.MatchString(p.Name) {
			w.reportUnsupported("the parameter name %q", p.Name)
		}
	}
	rewrittenSchema.JSON = w.writeDocument()
	rewrittenSchema.Unenforced = w.unenforced
	if w.unsupportedFeature != "" {
		return nil, fmt.Errorf("the %s dialect %w %s", strings.ReplaceAll(dialectName, "_", " "), errInexpressible, w.unsupportedFeature)
	}
	return rewrittenSchema, nil
}

// PrependDescription prepends description to the root description of the schema doc, for APIs
// whose response format has no description field.
func PrependDescription(doc []byte, description string) ([]byte, error) {
	tree, err := jsontree.Parse(doc)
	if err != nil {
		return nil, fmt.Errorf("the response format's schema: %w", err)
	}
	switch rootDescription := tree.Get("description"); {
	case description == "" || tree.Kind != jsontree.Object:
	case rootDescription == nil:
		tree.Add("description", jsontree.NewString(description))
	case rootDescription.Text != description:
		rootDescription.Text = description + "\n" + rootDescription.Text
	}
	return tree.JSON(), nil
}
