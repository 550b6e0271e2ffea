// Package work defines the workloads that every library runs: inputs, timing
// loops and result checks.
//
// The package is a separate module with no dependencies, so that Genkit's module can
// import work without inheriting Catena's dependency versions.
package work

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
)

// The chat prompt, with its variables in single braces.
const (
	System = "You review {language} code for the {team} team. Be brief, and name the file and line of each finding."
	User   = "Review this change, and say whether it can be merged: {change}"
)

// A Change is the input of the chat prompt.
type Change struct {
	Language string `json:"language"`
	Team     string `json:"team"`
	Change   string `json:"change"`
}

// ToMap returns c as template variables, for libraries without typed prompts.
func (c Change) ToMap() map[string]any {
	return map[string]any{"language": c.Language, "team": c.Team, "change": c.Change}
}

var sampleChange = Change{"Go", "payments", "Retry failed refunds up to three times, and log each attempt with its order number."}

// A Review is the value in a model response. Catena and Genkit read the
// jsonschema tags. Fantasy reads the enum tags, and has no tags for bounds.
type Review struct {
	Summary  string    `json:"summary" jsonschema:"minLength=1"`
	Verdict  string    `json:"verdict" jsonschema:"enum=approve,enum=revise" enum:"approve,revise"`
	Findings []Finding `json:"findings" jsonschema:"minItems=1"`
}

// A Finding is one comment in a [Review].
type Finding struct {
	Location   Location `json:"place"`
	Severity   string   `json:"severity" jsonschema:"enum=minor,enum=major,enum=critical" enum:"minor,major,critical"`
	Confidence float64  `json:"confidence" jsonschema:"minimum=0,maximum=1"`
	Blocking   bool     `json:"blocking"`
	Comment    string   `json:"comment"`
	Rules      []string `json:"rules"`
}

// A Location is a line in a file.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line" jsonschema:"minimum=1"`
}

var (
	sampleFiles    = []string{"refund/retry.go", "cmd/worker/main.go", "internal/queue/lease.go", "api/orders.go"}
	sampleRules    = []string{"errors", "naming", "concurrency", "logging", "tests", "security"}
	sampleComments = []string{
		"The error from Close is dropped, so a failed write goes unseen.",
		"This loop never checks whether its context is done.",
		`The message "refund failed" does not say which order it was.`,
		"Two workers can hold the lease at once — take the lock first.",
		"A wait of 250 µs is too short for the bank to recover.",
		"Return early here:\n\treturn nil, err",
		"No test covers the third attempt.",
		"The card number ends up in the log.",
	}
)

// generateReview returns a deterministic review and its indented JSON, which is at least minBytes
// long.
func generateReview(minBytes int) (Review, string) {
	r := rand.New(rand.NewPCG(2027, 5))
	pickRandom := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	v := Review{Summary: "The retries work, but some failures are hidden.", Verdict: "revise"}
	for n := len(marshalIndented(v, "")); n < minBytes; {
		f := Finding{
			Location:   Location{pickRandom(sampleFiles...), 1 + r.IntN(900)},
			Severity:   pickRandom("minor", "major", "critical"),
			Confidence: float64(50+r.IntN(50)) / 100,
			Blocking:   r.IntN(3) == 0,
			Comment:    pickRandom(sampleComments...) + " " + pickRandom(sampleComments...),
			Rules:      []string{pickRandom(sampleRules...), pickRandom(sampleRules...), pickRandom(sampleRules...)}[:1+r.IntN(3)],
		}
		v.Findings = append(v.Findings, f)
		n += len("    ,\n") + len(marshalIndented(f, "    "))
	}
	return v, marshalIndented(v, "")
}

func marshalIndented(v any, prefix string) string {
	doc, err := json.MarshalIndent(v, prefix, "  ")
	if err != nil {
		panic(err)
	}
	return string(doc)
}

func wrapInFence(doc string) string { return "```json\n" + doc + "\n```" }

// violateSchema returns doc as well-formed JSON with an invalid enum value.
func violateSchema(doc string) string { return strings.Replace(doc, `"revise"`, `"unsure"`, 1) }

// corruptSyntax returns doc in a code fence, with syntax errors that all repair libraries support
// in every finding: unquoted keys, single quotes, Python literals, comments and trailing commas.
func corruptSyntax(doc string) string {
	for _, replacement := range [][2]string{
		{`"(line|confidence)":`, `$1:`},
		{`"file": "(.*)"`, `'file': '$1'`},
		{`: true,`, `: True, // must be fixed first`},
		{`: false,`, `: False,`},
		{`(\n      \])`, `$1,`},
	} {
		doc = regexp.MustCompile(replacement[0]).ReplaceAllString(doc, replacement[1])
	}
	return wrapInFence(doc)
}

// SplitChunks splits text into 4-byte chunks, each extended to a rune boundary.
func SplitChunks(text string) []string {
	var chunks []string
	start := 0
	for i := range text {
		if i-start >= 4 {
			chunks, start = append(chunks, text[start:i]), i
		}
	}
	return append(chunks, text[start:])
}

// GenerateText returns deterministic plain text of about targetBytes bytes.
func GenerateText(targetBytes int) string {
	var b strings.Builder
	for i := 0; b.Len() < targetBytes; i++ {
		b.WriteString(sampleComments[i%len(sampleComments)] + " ")
	}
	return strings.TrimSpace(b.String())
}

// ConcatenatePrompt builds the chat prompt for c without a template.
func (c Change) ConcatenatePrompt() (system, user string) {
	return "You review " + c.Language + " code for the " + c.Team + " team. Be brief, and name the file and line of each finding.",
		"Review this change, and say whether it can be merged: " + c.Change
}
