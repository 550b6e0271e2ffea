package outputparser_test

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

// A parserFixture builds a parser of any output type, and valid responses for that parser.
type parserFixture struct {
	name          string
	buildResponse func(itemCount int) string
	buildParser   func(...outputparser.Option) (parse func(response string) error, instructions string)
	runInChain    func(*testing.T)
}

func newParserFixture[T any, P outputparser.OutputParser[T]](name string, build func(...outputparser.Option) P, buildResponse func(int) string) parserFixture {
	return parserFixture{
		name: name, buildResponse: buildResponse,
		buildParser: func(opts ...outputparser.Option) (func(string) error, string) {
			p := build(opts...)
			var req llms.Request
			if err := p.Prepare(&req); err != nil {
				panic(err)
			}
			return func(response string) error { _, err := p.Parse(llmtest.Text(response)); return err }, req.Output.Instructions
		},
		runInChain: func(t *testing.T) { checkInChain[T](t, build(), buildResponse(2)) },
	}
}

func newRepeatedResponse(prefix, item, suffix string) func(int) string {
	return func(n int) string { return prefix + strings.Repeat(item, n) + suffix }
}

// newScalarResponse returns a response generator for the scalar value. value has a fixed size, so
// for n of at least 100 the generator prepends n sentences of reasoning.
func newScalarResponse(value string) func(int) string {
	return func(n int) string {
		if n < 100 {
			return value
		}
		return "<think>" + strings.Repeat("Let me think this over. ", n) + "</think>" + value
	}
}

var parserFixtures = []parserFixture{
	newParserFixture[[]string]("List", outputparser.List, newRepeatedResponse("", "- 200 grams of flour\n", "")),
	newParserFixture[[]string]("ListCommas", outputparser.List, newRepeatedResponse("", "200 grams of flour, ", "salt")),
	newParserFixture[string]("Enum", func(o ...outputparser.Option) *outputparser.Schema[string] {
		return outputparser.Enum("up", "down").With(o...)
	}, newScalarResponse(`"up"`)),
	newParserFixture[bool]("Boolean", outputparser.Boolean, newScalarResponse("true")),
	newParserFixture[int]("Number", outputparser.Number[int], newScalarResponse("42")),
	newParserFixture("Date", outputparser.Date, newScalarResponse(`"2027-03-04"`)),
	newParserFixture("DateTime", outputparser.DateTime, newScalarResponse(`"2027-03-04T15:30:00Z"`)),
	newParserFixture("Regex", func(o ...outputparser.Option) *outputparser.TextParser[[]Owner] {
		return outputparser.Regex(outputparser.For[[]Owner](o...), `Name: (?P<name>.+)`)
	}, newRepeatedResponse("", "Name: Ada Lovelace\n", "")),
	newParserFixture("YAML", func(o ...outputparser.Option) *outputparser.TextParser[Release] {
		return outputparser.YAML(outputparser.For[Release](o...))
	}, newRepeatedResponse("```yaml\nname: a\nowners:\n", "- name: Ada\n  age: 36\n", "```")),
	newParserFixture("XML", func(o ...outputparser.Option) *outputparser.TextParser[Release] {
		return outputparser.XML(outputparser.For[Release](o...))
	}, newRepeatedResponse("<Release><name>a</name><owners>", "<item><name>Ada</name><age>36</age></item>\n", "</owners></Release>")),
	newParserFixture("CodeBlock", func(o ...outputparser.Option) *outputparser.TextParser[string] {
		return outputparser.CodeBlock("go", o...)
	},
		newRepeatedResponse("```go\n", "\tfmt.Println(a, b, c)\n", "```")),
	newParserFixture("OneOf", func(o ...outputparser.Option) *outputparser.CallParser[Action] {
		return outputparser.OneOf(newActionFunctions(o...)...)
	},
		newRepeatedResponse(`{"name": "search", "arguments": {"query": "`, "fish and chips near me ", `"}}`)),
	newParserFixture("Calls", func(o ...outputparser.Option) *outputparser.CallParser[[]Action] {
		return outputparser.Calls(newActionFunctions(o...)...)
	},
		newRepeatedResponse("[", `{"name": "search", "arguments": {"query": "a"}},`, `{"name": "finish"}]`)),
}

// checkInChain checks that a streaming chain with parser p retries after a refusal, and then emits
// response without the reasoning that precedes it.
func checkInChain[T any](t *testing.T, p outputparser.OutputParser[T], response string) {
	expected, err := p.Parse(llmtest.Text(response))
	require.NoError(t, err)
	model := llmtest.Func(func(req *llms.Request) (*llms.Response, error) {
		if len(req.Messages) == 1 {
			return llmtest.Text("I'm sorry, I cannot do that."), nil
		}
		return llmtest.Text("<think>secret</think>" + response), nil
	})
	var streamedText string
	var lastUpdate chain.Update[T]
	for lastUpdate, err = range chain.Stream(t.Context(), chain.New(prompt.Must[string]("{x}"), model, p), "Go") {
		require.NoError(t, err)
		if streamedText += lastUpdate.Text; lastUpdate.Restart {
			streamedText = ""
		}
		assert.NotContains(t, streamedText, "secret")
	}
	assert.True(t, lastUpdate.Done)
	assert.Equal(t, expected, lastUpdate.Value)
	assert.Equal(t, response, streamedText)
	assert.Len(t, model.Requests(), 2)
}

func TestParsers_StreamValueAfterRetryingRefusal(t *testing.T) {
	for _, fixture := range parserFixtures {
		t.Run(fixture.name, fixture.runInChain)
	}
}

func TestParsers_RejectEchoedInstructions(t *testing.T) {
	for _, fixture := range parserFixtures {
		parse, instructions := fixture.buildParser()
		require.NotEmpty(t, instructions)
		echoes := []string{instructions, strings.ToLower(instructions), strings.ReplaceAll(instructions, "\n", "\n\n"), instructions[1:]}
		for _, echo := range append(echoes, strings.Split(instructions, "\n")...) {
			assert.Error(t, parse(echo), "%s: %q", fixture.name, echo)
		}
	}
}

func TestParsers_EnforceNoRepairsMaxBytesAndMaxDepth(t *testing.T) {
	for _, fixture := range parserFixtures {
		t.Run(fixture.name, func(t *testing.T) {
			response := fixture.buildResponse(2)
			parseStrict, _ := fixture.buildParser(outputparser.NoRepairs())
			assert.NoError(t, parseStrict(response))
			assert.ErrorIs(t, parseStrict("<think>hm</think>"+response), outputparser.ErrInvalid)
			parseSizeLimited, _ := fixture.buildParser(outputparser.MaxBytes(len(response)))
			assert.NoError(t, parseSizeLimited(response))
			assert.ErrorIs(t, parseSizeLimited(response+" "), outputparser.ErrTooLarge)
			if fixture.name == "YAML" || fixture.name == "XML" {
				for depth, expected := range map[int]error{2: outputparser.ErrTooLarge, 3: nil} {
					parse, _ := fixture.buildParser(outputparser.MaxDepth(depth))
					assert.ErrorIs(t, parse(response), expected)
				}
			}
		})
	}
}

func TestTextParsers_RunSchemaChecks(t *testing.T) {
	errCheck := errors.New("check failed")
	s := outputparser.For[Owner]().Check(func(Owner) error { return errCheck })
	for response, p := range map[string]*outputparser.TextParser[Owner]{
		"name: a": outputparser.YAML(s), "<name>a</name>": outputparser.XML(s), "a": outputparser.Regex(s, `(?P<name>.)`),
	} {
		_, err := p.ParseText(response)
		assert.ErrorIs(t, err, errCheck)
	}
}

var pathologicalFragments = []string{
	"{", "[", "[1,", `"`, "'", "```\n", "```a\n", "```\na\n", "- ", "- a\n", "-\n", "a,", "a\n", "a\n ", "a: ", "a: b\n", "name: a\n---\n", "name: a\n", " #",
	"<", "<a>", "<a ", "<name>", "<name>a</name>", "<tags>a</tags>,", "<a><b>", "<!--", "<![CDATA[", "&", "&a", "{}", `{"name":"finish"}`, "Name: a\n", " ", "\n", "  ```\n",
}

func TestParsers_UseLinearMemoryOnPathologicalInput(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector randomly drops sync.Pool items, which inflates allocations")
	}
	measureAllocatedBytes := func(parse func(string) error, response string) uint64 {
		var statsBefore, statsAfter runtime.MemStats
		runtime.ReadMemStats(&statsBefore)
		_ = parse(response) // ignore the error, because response may be valid or invalid
		runtime.ReadMemStats(&statsAfter)
		return statsAfter.TotalAlloc - statsBefore.TotalAlloc
	}
	for _, fixture := range parserFixtures {
		parse, _ := fixture.buildParser()
		for _, fragment := range pathologicalFragments {
			response := strings.Repeat(fragment, 16<<10/len(fragment))
			assert.Less(t, measureAllocatedBytes(parse, response), uint64(1000*len(response)), "%s: %q", fixture.name, fragment)
		}
	}
}

func FuzzParsers(f *testing.F) {
	var parsers []func(string) error
	for _, fixture := range parserFixtures {
		parse, _ := fixture.buildParser()
		parsers = append(parsers, parse)
		f.Add(fixture.buildResponse(2))
	}
	f.Add("name: &a [1,000, !t b] # c\nnote: *a")
	f.Add("<name a='b'>&lt;<![CDATA[c]]></name><!-- d --><tag>e</tag>")
	f.Add("Thu, 4 Mar 2027 at 3:30 pm UTC+1")
	f.Fuzz(func(t *testing.T, response string) {
		for _, parse := range parsers {
			if err := parse(response); err != nil {
				var parseErr *outputparser.Error
				require.ErrorAs(t, err, &parseErr)
				require.Equal(t, response, parseErr.Reply)
			}
		}
	})
}

func BenchmarkParsers(b *testing.B) {
	for _, fixture := range parserFixtures {
		parse, _ := fixture.buildParser()
		for i, response := range []string{fixture.buildResponse(5), fixture.buildResponse(4000)} {
			b.Run(fixture.name+"/"+[]string{"small", "large"}[i], func(b *testing.B) {
				b.SetBytes(int64(len(response)))
				b.ReportAllocs()
				for b.Loop() {
					if err := parse(response); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkParsersPathological(b *testing.B) {
	for _, fixture := range parserFixtures {
		parse, _ := fixture.buildParser()
		for _, fragment := range pathologicalFragments {
			b.Run(fmt.Sprintf("%s/%q", fixture.name, fragment), func(b *testing.B) {
				response := strings.Repeat(fragment, 1<<20/len(fragment))
				b.SetBytes(int64(len(response)))
				for b.Loop() {
					_ = parse(response) // ignore the error, because response may be valid or invalid
				}
			})
		}
	}
}
