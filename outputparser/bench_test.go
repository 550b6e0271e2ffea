package outputparser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type ledger struct {
	Title   string  `json:"title" jsonschema:"minLength=1"`
	Entries []entry `json:"entries" jsonschema:"minItems=1"`
}

type entry struct {
	ID     int      `json:"id" jsonschema:"minimum=0"`
	Payee  string   `json:"payee"`
	Kind   string   `json:"kind" jsonschema:"enum=income,enum=expense"`
	Amount float64  `json:"amount"`
	Paid   bool     `json:"paid"`
	Tags   []string `json:"tags"`
	Note   *string  `json:"note,omitempty"`
}

func generateSentence(r *rand.Rand, wordCount int) string {
	vocabulary := strings.Fields(`rent for the "old" café lamp oil and two crates of apples paid in advance until March`)
	words := make([]string, wordCount)
	for i := range words {
		words[i] = vocabulary[r.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

// buildLedgerJSON returns a ledger as JSON of approximately targetBytes bytes, indented with indent.
func buildLedgerJSON(targetBytes int, indent string) string {
	r, l := rand.New(rand.NewPCG(1, 2)), ledger{Title: "Accounts"}
	marshalJSON := func(v any) []byte {
		doc, _ := json.Marshal(v)
		if indent != "" {
			doc, _ = json.MarshalIndent(v, indent+indent, indent)
		}
		return doc
	}
	for byteCount := 40; byteCount < targetBytes; byteCount += len(marshalJSON(l.Entries[len(l.Entries)-1])) {
		e := entry{
			ID: len(l.Entries), Payee: generateSentence(r, 3), Kind: []string{"income", "expense"}[r.IntN(2)],
			Amount: float64(r.IntN(1e5)) / 100, Paid: r.IntN(2) == 0, Tags: []string{generateSentence(r, 1), generateSentence(r, 2)},
		}
		if r.IntN(2) == 0 {
			e.Note = new(generateSentence(r, 12))
		}
		l.Entries = append(l.Entries, e)
	}
	return string(marshalJSON(l))
}

// addRepairableErrors adds syntax errors to every entry of the ledger validJSON, and surrounds the
// result with reasoning and prose.
func addRepairableErrors(validJSON string) string {
	malformedJSON := strings.NewReplacer("true", "True", "false", `"false"`, `"payee"`, "payee", `"income"`, "'Income'", "]", ",]", ` \"old\" a`, ` "old" a`).Replace(validJSON)
	return "<think>A list like {\"id\": 1} will do.</think>\nHere's the ledger:\n```json\n" + malformedJSON + "\n```\nAnything else?"
}

var benchmarkSizes = []struct {
	name  string
	bytes int
}{{"1KB", 1e3}, {"100KB", 1e5}}

func BenchmarkDecode(b *testing.B) {
	schema := outputparser.For[ledger]()
	newDecodeBenchmark := func(response string) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := schema.Decode(response); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	for _, responseSize := range benchmarkSizes {
		for _, layout := range [][2]string{{"compact", ""}, {"indented", "  "}} {
			name, validJSON := responseSize.name+"/"+layout[0], buildLedgerJSON(responseSize.bytes, layout[1])
			b.Run(name+"/stdlib", func(b *testing.B) {
				b.ReportAllocs()
				for data := []byte(validJSON); b.Loop(); {
					if err := json.Unmarshal(data, new(ledger)); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run(name+"/clean", newDecodeBenchmark(validJSON))
			b.Run(name+"/messy", newDecodeBenchmark(addRepairableErrors(validJSON)))
		}
	}
}

// newScriptedChain returns a chain without retries whose model returns response, which parser then parses.
func newScriptedChain[T any](response string, parser outputparser.OutputParser[T]) chain.Chain[string, T] {
	return chain.New(prompt.Must[string]("{question}"), llmtest.Reply(response), parser, chain.Reasks(0))
}

func newStreamBenchmark[T any](response string, parser outputparser.OutputParser[T]) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for c := newScriptedChain(response, parser); b.Loop(); {
			for _, err := range chain.Stream(context.Background(), c, "?") {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	}
}

// BenchmarkStream measures streaming of responses from 10 KB to 1 MB in chunks of 4 bytes.
func BenchmarkStream(b *testing.B) {
	for _, responseBytes := range []int{1e4, 1e5, 1e6} {
		name, longText := fmt.Sprint(responseBytes/1000, "KB"), generateSentence(rand.New(rand.NewPCG(1, 2)), responseBytes/5)
		b.Run("list/"+name, newStreamBenchmark(buildLedgerJSON(responseBytes, ""), outputparser.Structured(outputparser.For[ledger]())))
		b.Run("string/"+name, newStreamBenchmark(`{"essay": `+quoteJSON(longText)+"}", outputparser.Structured(outputparser.For[struct{ Essay string }]())))
		b.Run("text/"+name, newStreamBenchmark(longText, outputparser.Text()))
	}
}

// pathologicalInputs are fragments that, when repeated, make a naive parser take
// quadratic time or worse.
var pathologicalInputs = map[string]string{
	"braces": "{", "brackets": "[", "open lists": "[1,", "quotes": `"`, "apostrophes": "'", "fences": "```json\n", "quoted lines": "\"a\n",
	"candidates": `{"a":1} `, "schema mismatches": `{"b":[]}`, "citations": "see [1] ", "closing brackets": "{}]", "prose braces": "{ a ", "missing colons": `{"a" 1}`,
	"think": "<think>", "reasoning end tags": `["</think>`, "comments": "[/*", "spaces": " ", "keys": `{"a":`, "triple quotes": "\"\"\"\n", "escapes": `["\`,
	"strings": `["a"] "`, "end tokens": "<|end|>", "tags": `["<think></think>"`,
}

func BenchmarkDecodePathological(b *testing.B) {
	type singleField struct {
		A int `json:"a"`
	}
	objectSchema, listSchema := outputparser.For[singleField](), outputparser.For[[]string]()
	for _, name := range slices.Sorted(maps.Keys(pathologicalInputs)) {
		for _, responseBytes := range []int{1e5, 1e6} {
			response := strings.Repeat(pathologicalInputs[name], responseBytes/len(pathologicalInputs[name]))
			b.Run(fmt.Sprint(name, "/", responseBytes/1000, "KB"), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, _, _ = objectSchema.Decode(response)
					_, _, _ = listSchema.Decode(response)
				}
			})
		}
	}
}

func BenchmarkChain(b *testing.B) {
	resp := llmtest.Text("```json\n" + buildLedgerJSON(1e3, "  ") + "\n```")
	model := llms.NewModel("instant", fixedResponseProvider{resp})
	c := chain.New(prompt.Must[string]("List the accounts of {x}."), model, outputparser.Structured(outputparser.For[ledger]()))
	b.ReportAllocs()
	for b.Loop() {
		_, err := c.Invoke(context.Background(), "the shop")
		require.NoError(b, err)
	}
}

type fixedResponseProvider struct{ resp *llms.Response }

func (p fixedResponseProvider) Generate(context.Context, *llms.Request, func(llms.Delta) error) (*llms.Response, error) {
	return p.resp, nil
}
