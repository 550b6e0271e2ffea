package work

import (
	"reflect"
	"strings"
	"testing"
)

// Validation reports whether a library validates a response against its schema. A
// Validated library must reject an invalid response.
type Validation bool

// The values of [Validation].
const (
	Validated   Validation = true
	Unvalidated Validation = false
)

var byteCountsByLabel = map[string]int{"1KB": 1e3, "10KB": 1e4, "100KB": 1e5}

// MeasureRender benchmarks render on the chat prompt. getTexts returns the text of
// each rendered message, and is not timed.
func MeasureRender[T any](b *testing.B, render func(Change) (T, error), getTexts func(T) []string) {
	replacer := strings.NewReplacer("{language}", sampleChange.Language, "{team}", sampleChange.Team, "{change}", sampleChange.Change)
	requireEqual(b, getTexts(Must(render(sampleChange))), []string{replacer.Replace(System), replacer.Replace(User)})
	runTimedLoop(b, render, sampleChange)
}

// MeasureChain benchmarks the chain that build returns for a model that always returns response. If
// isValidated is true, the chain must reject a response that violates the schema.
func MeasureChain(b *testing.B, isValidated Validation, build func(response string) func(Change) (Review, error)) {
	expected, doc := generateReview(byteCountsByLabel["1KB"])
	if _, err := build(wrapInFence(violateSchema(doc)))(sampleChange); isValidated && err == nil {
		b.Fatal("an invalid response was accepted")
	}
	run := build(wrapInFence(doc))
	requireEqual(b, Must(run(sampleChange)), expected)
	runTimedLoop(b, run, sampleChange)
}

// StepCount is the number of steps that [MeasureSteps] expects.
const StepCount = 10

// MeasureSteps benchmarks run, a chain of StepCount steps that each add 1 to their input.
func MeasureSteps(b *testing.B, run func(int) (int, error)) {
	requireEqual(b, Must(run(0)), StepCount)
	runTimedLoop(b, run, 0)
}

// MeasureDecode benchmarks decode on well-formed JSON. If isValidated is true, decode must reject a schema violation.
func MeasureDecode(b *testing.B, isValidated Validation, decode func(response string) (Review, error)) {
	if _, doc := generateReview(byteCountsByLabel["1KB"]); isValidated {
		if _, err := decode(violateSchema(doc)); err == nil {
			b.Fatal("an invalid response was accepted")
		}
	}
	measureDecodeSizes(b, decode, func(doc string) string { return doc })
}

// MeasureRepair benchmarks decode on malformed JSON.
func MeasureRepair(b *testing.B, decode func(response string) (Review, error)) {
	measureDecodeSizes(b, decode, corruptSyntax)
}

func measureDecodeSizes(b *testing.B, decode func(string) (Review, error), transform func(string) string) {
	for _, sizeLabel := range []string{"1KB", "100KB"} {
		b.Run(sizeLabel, func(b *testing.B) {
			expected, doc := generateReview(byteCountsByLabel[sizeLabel])
			response := transform(doc)
			requireEqual(b, Must(decode(response)), expected)
			runTimedLoop(b, decode, response)
		})
	}
}

// MeasureStream benchmarks typed streaming. build returns the chain for a model that
// streams chunks. The chain passes each partial value to emit, and returns the final value.
func MeasureStream(b *testing.B, build func(chunks []string) func(emit func(Review)) (Review, error)) {
	for _, sizeLabel := range []string{"10KB", "100KB"} {
		b.Run(sizeLabel, func(b *testing.B) {
			// One run can take a minute, so the warm-up uses a 1 KB input, and only the timed run's output is checked.
			_, warmUpJSON := generateReview(byteCountsByLabel["1KB"])
			Must(build(SplitChunks(warmUpJSON))(func(Review) {}))

			expected, doc := generateReview(byteCountsByLabel[sizeLabel])
			run := build(SplitChunks(doc))
			var actual Review
			var findingCount, growthCount int
			emit := func(v Review) {
				if len(v.Findings) > findingCount {
					findingCount, growthCount = len(v.Findings), growthCount+1
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				findingCount, growthCount = 0, 0
				actual = Must(run(emit))
			}
			requireEqual(b, actual, expected)
			if growthCount < len(expected.Findings)-1 {
				b.Fatalf("the partial list grew %d times, expected at least %d", growthCount, len(expected.Findings)-1)
			}
		})
	}
}

// Must returns v, or panics if err is not nil.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func runTimedLoop[I, O any](b *testing.B, f func(I) (O, error), in I) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := f(in); err != nil {
			b.Fatal(err)
		}
	}
}

func requireEqual[T any](b *testing.B, actual, expected T) {
	b.Helper()
	if !reflect.DeepEqual(actual, expected) {
		b.Fatalf("actual %.2000v\nexpected %.2000v", actual, expected)
	}
}
