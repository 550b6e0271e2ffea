package textformat_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
	"github.com/catena/catena/outputparser/internal/textformat"
)

func newXMLParser(t *testing.T, schemaJSON string) parseFunc {
	compiledSchema := compileSchema(t, schemaJSON)
	return func(text string) (textformat.Result, *decode.Failure) {
		return textformat.ParseXML(text, compiledSchema, options)
	}
}

func TestParseXML_ReturnsValues(t *testing.T) {
	runSuccessCases(t, newXMLParser(t, packageSchema), []successCase{
		{"scalar types", "<pkg><name>1.10</name><size>1.10</size><stable>True</stable></pkg>", `{"name":"1.10","size":1.10,"stable":true}`, ""},
		{"item tags", "<pkg><tags><item>a</item><item>b</item></tags></pkg>", `{"tags":["a","b"]}`, ""},
		{"repeated singular tag", "<pkg><tag>a</tag><tag>b</tag></pkg>", `{"tags":["a","b"]}`, ""},
		{"attributes", `<pkg name="a" size="2"/>`, `{"name":"a","size":2}`, ""},
		{"empty optional element", "<pkg><size/></pkg>", `{"size":null}`, ""},
		{"missing root", "Result: <name>a</name>", `{"name":"a"}`, "prose"},
		{"other root in code block", "```xml\n<data><name>a</name></data>\n```", `{"name":"a"}`, "fence"},
		{"entity and CDATA", "<name>&#233;<![CDATA[&lt;]]></name>", `{"name":"é&lt;"}`, ""},
		{"unescaped text", "<name>a & b</name>", `{"name":"a & b"}`, "unescaped_text/name"},
		{"two roots", "<pkg><name>a</name></pkg><pkg><name>b</name></pkg>", `{"name":"a"} {"name":"b"}`, ""},
	})
}

func TestParseXML_RejectsInvalidText(t *testing.T) {
	runFailureCases(t, newXMLParser(t, packageSchema), []failureCase{
		{"only a mention", "Use the <name> tag.", decode.NoValue, "<pkg> tags, none"},
		{"unclosed element", "<pkg><name>a", decode.Truncated, `/name: the closing tag of "name"`},
		{"unmatched closing tag", "a</name>", decode.Invalid, "tags in pairs"},
		{"text between members", "<pkg><name>a</name>b</pkg>", decode.Invalid, "only tags inside"},
		{"elision comment", "<pkg><name>a</name><!-- ... --></pkg>", decode.Invalid, "everything written out"},
		{"mixed escaping", "<name>&amp; & b</name>", decode.Ambiguous, "every & and < escaped"},
		{"comma-separated list", "<pkg><tags>a, b</tags></pkg>", decode.Ambiguous, "/tags: a list with each item on its own"},
	})
	runFailureCases(t, newXMLParser(t, `{}`), []failureCase{
		{"depth limit", "<pkg><a><b><c><d><e>1</e></d></c></b></a></pkg>", decode.Invalid, "at most 4 levels"},
	})
}

func TestFormatXMLTemplate_ListsTags(t *testing.T) {
	root := compileSchema(t, `{"type":"object","properties":{"full name":{"type":"string"},"tags":`+stringListSchema+`}}`).Node()
	actual, err := textformat.FormatXMLTemplate("pkg", root)
	require.NoError(t, err)
	assert.Equal(t, "<pkg>\n <full_name>...</full_name>\n <tags>\n  <item>...</item>\n </tags>\n</pkg>", actual)

	for _, name := range []string{"think", "1st"} {
		_, err = textformat.FormatXMLTemplate(name, root)
		assert.ErrorContains(t, err, "invalid tag name", name)
	}
}
