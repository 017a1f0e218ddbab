// Package manual_test checks the manual's text. It needs no cluster.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`(?:\]\(|src=")([^)"\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pages returns the text of every page, without its code blocks, by its path in the repository.
func pages(t *testing.T) map[string]string {
	t.Helper()
	names := []string{"README.md", "CHANGELOG.md"}
	err := fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range names {
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = codeBlock.ReplaceAllString(string(text), "")
	}
	return texts
}

// target is what a link points to: a path in the repository, and perhaps a heading there.
type target struct{ file, anchor string }

// targets resolves the relative links of a page.
func targets(page, text string) []target {
	var found []target
	for _, match := range link.FindAllStringSubmatch(text, -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		file, anchor, _ := strings.Cut(match[1], "#")
		if file == "" {
			file = path.Base(page)
		}
		found = append(found, target{path.Join(path.Dir(page), file), anchor})
	}
	return found
}

// anchors names a page's headings as GitHub does.
func anchors(text string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	texts := pages(t)
	for page, text := range texts {
		for _, to := range targets(page, text) {
			if _, err := fs.Stat(repository, to.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, to.file)
			} else if to.anchor != "" && !slices.Contains(anchors(texts[to.file]), to.anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", page, to.file, to.anchor)
			}
		}
	}
}
