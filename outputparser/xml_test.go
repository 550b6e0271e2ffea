package outputparser_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/outputparser"
)

func TestXML_ParsesTextContent(t *testing.T) {
	checkResponses(t, outputparser.XML(outputparser.For[Release]()), responseCases{
		"<name>\n 012 \n</name><count>07</count><stable>True</stable>": `{"name":"012","count":7,"stable":true}`,
		"<name>a &lt; b &amp;amp; &#233;&#x21;&eacute;</name>":         `{"name":"a < b &amp; é!é"}`,
		"<name>a < b && c<d, R&D</name>":                               `{"name":"a < b && c<d, R&D"}`,
		"<name>use List<T> and <b>this</b></name>":                     `{"name":"use List<T> and <b>this</b>"}`,
		"<name><![CDATA[ </name> &amp; ]]></name>":                     `{"name":" </name> &amp; "}`,
		"<name>?a=1&copy=2;</name>":                                    `{"name":"?a=1&copy=2;"}`,
		`<!DOCTYPE r [<!ENTITY e "x">]><name>&e;</name>`:               `{"name":"&e;"}`,
		"<name>a</name><count/><note></note>":                          `{"name":"a"}`,
		"<name>a && b &lt; c</name>":                                   "ambiguous",
		"<name>a <!-- a guess --></name>":                              "ambiguous",
		"<name>a</name><note>null</note>":                              "ambiguous",
		"<name><first>a</first></name>":                                "invalid",
		`<name value="a"/>`:                                            "invalid",
		"<name>a</name> b</name>":                                      "invalid",
		"<name>a</name><count>3 or so</count>":                         "invalid",
		"<name><![CDATA[a</name>":                                      "truncated",
	})
}

func TestXML_ParsesElementStructure(t *testing.T) {
	const nameOnlyJSON, taggedReleaseJSON, ownedReleaseJSON = `{"name":"a"}`, `{"name":"a","tags":["b","c"]}`, `{"name":"a","owners":[{"name":"b","age":3},{"name":"c"}]}`
	checkResponses(t, outputparser.XML(outputparser.For[Release]()), responseCases{
		"<Release><name>a</name></Release>": nameOnlyJSON,
		"Sure:\n´´´xml\n<?xml version=\"1.0\"?>\n<data>\n<!-- it -->\n<Name>a</Name>\n</data>\n´´´": nameOnlyJSON,
		"<thinking><name>b</name></thinking><name>a</name>":                                         nameOnlyJSON,
		"I use the <name> tag, as 1 < 2: <name>a</name>":                                            nameOnlyJSON,
		"<Release><name>...</name></Release><Release><name>a</name></Release>":                      nameOnlyJSON,
		"<name>...</name>\n<name>a</name>":                                                          nameOnlyJSON,
		"<name>a</name><name>a</name>":                                                              nameOnlyJSON,
		"<name>a</name><tags/>":                                                                     nameOnlyJSON,
		"<name>a</name>\n<spouse><name>b</name></spouse>":                                           nameOnlyJSON,

		"<name>a</name><tags><item>b</item><item>c</item></tags>":                                  taggedReleaseJSON,
		"<name>a</name><tags><tag1>b</tag1><tag2>c</tag2></tags>":                                  taggedReleaseJSON,
		"<tags>b</tags><name>a</name><tags>c</tags>":                                               taggedReleaseJSON,
		"<Release><name>a</name><tag>b</tag><tag>c</tag></Release>":                                taggedReleaseJSON,
		`<name>a</name><tags>["b", "c"]</tags>`:                                                    taggedReleaseJSON,
		`<name>a</name><owners><item name="b" age="3"/><item><name>c</name></item></owners>`:       ownedReleaseJSON,
		"<name>a</name><owners><name>b</name><age>3</age></owners><owners><name>c</name></owners>": ownedReleaseJSON,

		"<name>a</name><name>b</name>":                                            "ambiguous",
		"<Release><name>a</name></Release> No: <Release><name>b</name></Release>": "ambiguous",
		"<name>a</name><tags>b</tags> No, rather <tags>c</tags>":                  "ambiguous",
		"<name>a</name><tags>b, c</tags>":                                         "ambiguous",
		"<name>a</name><tags>None</tags>":                                         "invalid",
		"<name>a</name><tags><item>b</item>...</tags>":                            "invalid",
		"<name>a</name><tags><item>b</item><item>...</item></tags>":               "invalid",
		"<name>a</name><tags><item>b</item><!-- 5 more items --></tags>":          "invalid",
		"<Release><name>a</name> and more</Release>":                              "invalid",
		"<Release><count>1</count></Release>":                                     "invalid",
		"<Release><name>a</name>":                                                 "truncated",
		"<data><name>a</name>":                                                    "truncated",
		"<name>a<count>1</count>":                                                 "truncated",
		"<name>a</name><cou":                                                      "truncated",
		"<name>a</name><tags><item>b<item>c</item></tags>":                        "truncated",
		"<Release><name>a</name><tags><item>b</item></Release>":                   "truncated",
		"I cannot.":                         "no_value",
		"<example><name>a</name></example>": "no_value",
	})
}

func TestXML_SupportsNonStructRoots(t *testing.T) {
	checkResponses(t, outputparser.XML(outputparser.For[int]()), responseCases{
		"6 x 7 is 42, so <answer>42</answer>": "42", "<answer>1</answer><answer>2</answer>": "ambiguous", "42": "no_value",
	})
	checkResponses(t, outputparser.XML(outputparser.Date()), responseCases{"<date>4 March 2027</date>": `"2027-03-04T00:00:00Z"`})
	checkResponses(t, outputparser.XML(outputparser.For[[]string]()), responseCases{
		"<fruits><fruit>a</fruit></fruits>": `["a"]`, "<item>a</item>\n<item>b</item>": `["a","b"]`, "<answer></answer>": `[]`,
	})
	checkResponses(t, outputparser.XML(outputparser.For[map[string]any]()), responseCases{
		"<answer><a>1</a><b><c>x</c><c>y</c></b><d><item>z</item></d></answer>": `{"a":"1","b":{"c":["x","y"]},"d":["z"]}`,
	})
	checkResponses(t, outputparser.XML(outputparser.FromResponseSchemas(outputparser.ResponseSchema{Name: "answer"})), responseCases{
		"<answer>a</answer>": `{"answer":"a"}`, "<answer><answer>a</answer></answer>": `{"answer":"a"}`,
	})
	assert.Panics(t, func() { outputparser.XML(outputparser.For[struct{ Thinking string }]()) })
}

func TestXML_ReportsRepairs(t *testing.T) {
	p := outputparser.XML(outputparser.For[Release]())
	assert.Empty(t, collectRepairs(t, p, "<Release>\n <name>a</name>\n <count>1</count>\n</Release>"))
	assert.Equal(t, []string{"prose", "/name: attribute", "/name: unescaped_text"}, collectRepairs(t, p, `Here: <name lang="en">R&D</name>`))
}
