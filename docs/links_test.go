//go:build unix

package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const readme = "../README.md"

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// pages returns the Markdown files at the top of the checkout and under this folder.
func pages(t *testing.T) []string {
	paths, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func pageName(path string) string { return strings.TrimPrefix(path, "../") }

func readPage(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// localLinks returns the targets of a page's links, less those to other sites.
func localLinks(markdown string) []string {
	var targets []string
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(markdown, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(markdown string) []string {
	var names []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(markdown, ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func deadLinks(t *testing.T, page string) []string {
	anchorsOf := map[string][]string{}
	return slices.DeleteFunc(localLinks(readPage(t, page)), func(target string) bool {
		file, anchor, hasAnchor := strings.Cut(target, "#")
		path := page
		if file != "" {
			path = filepath.Join(filepath.Dir(page), file)
		}
		if _, err := os.Stat(path); err != nil || !hasAnchor {
			return err == nil
		}
		if anchorsOf[path] == nil {
			anchorsOf[path] = anchors(readPage(t, path))
		}
		return slices.Contains(anchorsOf[path], anchor)
	})
}

func TestNoLinkIsDead(t *testing.T) {
	for _, page := range pages(t) {
		assert.Empty(t, deadLinks(t, page), "in %s", pageName(page))
	}
}

func TestDeadLinksAreFound(t *testing.T) {
	page := filepath.Join(t.TempDir(), "a.md")
	require.NoError(t, os.WriteFile(page, []byte("# Use `--db`, twice\n## Use --db twice\n```sh\n# comment\n[x](fenced.md)\n```\n"+
		"[a](a.md) [b](b.md) [c](#use---db-twice) [d](a.md#use---db-twice-1) [e](#comment) `[f](code.md)` [g](https://example.com)\n"), 0o644))
	assert.Equal(t, []string{"b.md", "#comment"}, deadLinks(t, page))
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	linked := []string{readme}
	for _, target := range localLinks(readPage(t, readme)) {
		file, _, _ := strings.Cut(target, "#")
		linked = append(linked, strings.TrimPrefix("../"+file, "../docs/"))
	}
	for _, page := range pages(t) {
		assert.True(t, slices.Contains(linked, page), "the README has no link to %s", pageName(page))
	}
}
