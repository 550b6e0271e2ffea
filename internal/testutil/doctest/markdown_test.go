package doctest

import (
	"regexp"
	"strings"
)

// A page is a parsed Markdown file.
type page struct {
	name      string
	blocks    []block
	textLines []string // the page's lines, with fenced blocks and setup comments replaced by empty lines
}

// A block holds Go code and its starting line number in the page.
type block struct {
	startLine int
	code      string
}

var (
	fenceStartPattern = regexp.MustCompile("^\\s*(```+|~~~+)\\s*([^`\\s]*)[^`]*$")
	setupStartPattern = regexp.MustCompile(`^\s*<!--\s*go(\s|$)`)
)

func readPage(name, text string) page {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	p := page{name: name, textLines: make([]string, len(lines))}
	findLine := func(i int, isEnd func(string) bool) int {
		for i < len(lines) && !isEnd(lines[i]) {
			i++
		}
		return i
	}
	for i := 0; i < len(lines); i++ {
		if m := fenceStartPattern.FindStringSubmatch(lines[i]); m != nil {
			end := findLine(i+1, func(line string) bool {
				line = strings.TrimSpace(line)
				return strings.HasPrefix(line, m[1]) && strings.Trim(line, m[1]) == ""
			})
			if strings.EqualFold(m[2], "go") || strings.EqualFold(m[2], "golang") {
				p.blocks = append(p.blocks, block{i + 2, strings.Join(lines[i+1:end], "\n")})
			}
			i = end
		} else if start := setupStartPattern.FindString(lines[i]); start != "" {
			end := findLine(i, func(line string) bool { return strings.Contains(line, "-->") })
			code, _, _ := strings.Cut(strings.Join(lines[i:], "\n")[len(start):], "-->")
			p.blocks = append(p.blocks, block{i + 1, code})
			i = end
		} else {
			p.textLines[i] = lines[i]
		}
	}
	return p
}
