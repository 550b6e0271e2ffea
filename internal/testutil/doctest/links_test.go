package doctest

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
)

var (
	codeSpanPattern     = regexp.MustCompile("``.+?``|`[^`]+`")
	linkPattern         = regexp.MustCompile(`\]\(<?([^\s)>]+)|^\[[^^\]][^\]]*\]:\s+(\S+)|\b(?:href|src)="([^"]+)"`)
	headingPattern      = regexp.MustCompile(`^#{1,6} +(.*\S)`)
	slugExcludedPattern = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
)

// findDanglingLinks returns an error message for each relative link of p whose target is not in root.
func findDanglingLinks(root fs.FS, p page) (errorMessages []string) {
	for i, line := range p.textLines {
		for _, m := range linkPattern.FindAllStringSubmatch(codeSpanPattern.ReplaceAllString(line, ""), -1) {
			target := m[1] + m[2] + m[3]
			if err := checkLink(root, p.name, target); err != nil {
				errorMessages = append(errorMessages, fmt.Sprintf("%s:%d: link to %s: %v", p.name, i+1, target, err))
			}
		}
	}
	return errorMessages
}

func checkLink(root fs.FS, pageName, target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err
	}
	name := pageName
	if u.Path != "" {
		name = path.Join(path.Dir(pageName), u.Path)
	}
	if _, err := fs.Stat(root, name); err != nil || u.Fragment == "" || path.Ext(name) != ".md" {
		return err
	}
	text, err := fs.ReadFile(root, name)
	if err == nil && !collectAnchors(readPage(name, string(text)))[u.Fragment] {
		return fmt.Errorf("%s has no such heading", name)
	}
	return err
}

// collectAnchors returns the anchors that GitHub generates for the headings of p.
func collectAnchors(p page) map[string]bool {
	anchors := map[string]bool{}
	for _, line := range p.textLines {
		if m := headingPattern.FindStringSubmatch(line); m != nil {
			slug := strings.ReplaceAll(slugExcludedPattern.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
			name := slug
			for n := 1; anchors[name]; n++ {
				name = fmt.Sprintf("%s-%d", slug, n)
			}
			anchors[name] = true
		}
	}
	return anchors
}
