// Package manual checks the links of the README and the pages that it leads to.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fence       = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksResolve(t *testing.T) {
	for _, problem := range problems(os.DirFS("../..")) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := problems(fstest.MapFS{
		"README.md":    {Data: []byte("# Top\n[a](docs/a.md#the-b-flag) [b](docs/a.md#comment) [c](docs/b.md) [d](#top) [e](https://example.org)")},
		"docs/a.md":    {Data: []byte("## The `b` flag\n```sh\n# comment\n[f](none.md)\n```\n[g](../README.md#bottom) [h](../docs)")},
		"docs/lost.md": {},
	})
	want := []string{
		"README.md: docs/a.md#comment names no heading",
		"README.md: docs/b.md does not exist",
		"docs/a.md: ../README.md#bottom names no heading",
		"README.md does not list docs/lost.md",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func problems(root fs.FS) (found []string) {
	pages, _ := fs.Glob(root, "docs/*.md")
	examples, _ := fs.Glob(root, "examples/*.md")
	each, _ := fs.Glob(root, "examples/*/*.md")
	for _, page := range slices.Concat([]string{"README.md"}, pages, examples, each) {
		for _, match := range link.FindAllStringSubmatch(prose(root, page), -1) {
			if problem := follow(root, page, match[1]); problem != "" {
				found = append(found, fmt.Sprintf("%s: %s %s", page, match[1], problem))
			}
		}
	}
	for _, page := range pages {
		if !strings.Contains(prose(root, "README.md"), "("+page) {
			found = append(found, "README.md does not list "+page)
		}
	}
	return found
}

func follow(root fs.FS, page, target string) (problem string) {
	if strings.Contains(target, "://") {
		return ""
	}
	file, anchor, _ := strings.Cut(target, "#")
	if file != "" {
		page = path.Join(path.Dir(page), file)
	}
	if _, err := fs.Stat(root, page); err != nil {
		return "does not exist"
	}
	if anchor != "" && !slices.Contains(anchors(prose(root, page)), anchor) {
		return "names no heading"
	}
	return ""
}

// prose is a page without its blocks of code.
func prose(root fs.FS, page string) string {
	text, _ := fs.ReadFile(root, page)
	return fence.ReplaceAllString(string(text), "")
}

// anchors are those that GitHub gives the headings.
func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}
