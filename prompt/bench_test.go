package prompt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catena/catena/prompt"
)

type chatInput struct{ Role, Language, Text string }

func newInvokeBenchmark[I any](tmpl *prompt.PromptTemplate[I], in I) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		ctx := b.Context()
		for b.Loop() {
			if _, err := tmpl.Invoke(ctx, in); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func BenchmarkChat(b *testing.B) {
	in := chatInput{"chef", "French", "What is the recipe for fish and chips?"}
	chatOptions := []prompt.Option{prompt.System("You are a {role}. Answer in {language}."), prompt.User("Question: {text}")}
	b.Run("struct", newInvokeBenchmark(prompt.MustChat[chatInput](chatOptions...), in))
	b.Run("map", newInvokeBenchmark(prompt.MustChat[variableMap](chatOptions...), variableMap{"role": in.Role, "language": in.Language, "text": in.Text}))
	b.Run("go", newInvokeBenchmark(prompt.MustGo[chatInput]("Question: {{.Text}}", prompt.System("You are a {{.Role}}. Answer in {{.Language}}.")), in))
}

func BenchmarkLarge(b *testing.B) {
	for _, sizeKB := range []int{10, 1000} {
		byteCount := sizeKB * 1000
		formatName := func(description string) string { return fmt.Sprintf("%s/%dKB", description, sizeKB) }
		b.Run(formatName("value"), newInvokeBenchmark(prompt.Must[string]("Summarize: {text}"), strings.Repeat("x", byteCount)))
		b.Run(formatName("variables"), newInvokeBenchmark(prompt.Must[chatInput](strings.Repeat("Ask {role}", byteCount/10)), chatInput{Role: "a chef"}))
		b.Run(formatName("json"), newInvokeBenchmark(prompt.Must[Menu]("{courses}"), Menu{Courses: make([]Course, byteCount/33)}))
		for _, repeatedText := range []string{"{", "{x:", `{"`, "{role}", "{{role}}{role}"} {
			b.Run(formatName("parse "+repeatedText), func(b *testing.B) {
				text := strings.Repeat(repeatedText, byteCount/len(repeatedText))
				b.ReportAllocs()
				for b.Loop() {
					prompt.Must[chatInput](text)
				}
			})
		}
	}
}
