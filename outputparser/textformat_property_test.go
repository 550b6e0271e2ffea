package outputparser_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/catena/catena/outputparser"
)

// specialTextGenerator draws one line of text from tokens that have a meaning in
// YAML, XML or list syntax.
var specialTextGenerator = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"a", "é", " ", " ", "no", "012", "1.10", "1,000", ", ", " #", "#", ": ", "- ", "&", "&b", "*", "!", "[", "]", "{", "}", "|", ">", "%", "@",
	"<", "<b>", "</b>", "]]>", ";", "~", "?", `\`, "---", "```",
}), 1, 5), func(s []string) string { return strings.TrimSpace(strings.Join(s, "")) }).Filter(func(s string) bool { return s != "" })

func drawRelease(t *rapid.T) Release {
	return Release{Name: "x" + specialTextGenerator.Draw(t, "name"), Note: specialTextGenerator.Draw(t, "note"), Tags: rapid.SliceOfN(specialTextGenerator, 2, 3).Draw(t, "tags")}
}

func (r Release) formatXML(escape func(string) string) string {
	itemsXML := ""
	for _, tag := range r.Tags {
		itemsXML += "<item>" + escape(tag) + "</item>"
	}
	return fmt.Sprintf("<Release><name>%s</name>\n<note>%s</note><tags>%s</tags></Release>", escape(r.Name), escape(r.Note), itemsXML)
}

func escapeXML(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // strings.Builder never returns an error
	return b.String()
}

func TestYAMLAndXML_RoundTripWellFormedInput(t *testing.T) {
	yamlParser, xmlParser := outputparser.YAML(outputparser.For[Release]()), outputparser.XML(outputparser.For[Release]())
	rapid.Check(t, func(t *rapid.T) {
		expected := drawRelease(t)
		doc, err := yaml.Marshal(map[string]any{"name": expected.Name, "note": expected.Note, "tags": expected.Tags})
		require.NoError(t, err)
		actual, err := yamlParser.ParseText("```yaml\n" + string(doc) + "```")
		require.NoError(t, err)
		require.Equal(t, expected, actual)

		response := expected.formatXML(escapeXML)
		actual, err = xmlParser.ParseText(response)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		_, err = xmlParser.ParseText(response[:rapid.IntRange(0, len(response)-1).Draw(t, "length")])
		require.Error(t, err)
	})
}

func TestTextParsers_UnescapedTextYieldsOriginalOrError(t *testing.T) {
	yamlParser, xmlParser := outputparser.YAML(outputparser.For[Release]()), outputparser.XML(outputparser.For[Release]())
	rapid.Check(t, func(t *rapid.T) {
		expected := drawRelease(t)
		bulletList := "- " + strings.Join(expected.Tags, "\n- ")
		if actual, err := yamlParser.ParseText("name: " + expected.Name + "\nnote: " + expected.Note + "\ntags:\n" + bulletList); err == nil && expected.Note != "~" {
			require.Equal(t, expected, actual)
		}
		if actual, err := xmlParser.ParseText(expected.formatXML(func(s string) string { return s })); err == nil {
			require.Equal(t, expected, actual)
		}
		if actual, err := outputparser.List().ParseText(bulletList); err == nil && !strings.HasSuffix(expected.Tags[0], ",") {
			require.Equal(t, expected.Tags, actual)
		}
	})
}
