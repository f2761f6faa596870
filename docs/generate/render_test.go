package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheReferenceIsCurrentAndComplete(t *testing.T) {
	files, err := compile("../../proto")
	require.NoError(t, err)
	reference := render(files)
	stored, err := os.ReadFile("../api.md")
	require.NoError(t, err)
	assert.True(t, reference == strings.ReplaceAll(string(stored), "\r\n", "\n"), "docs/api.md is out of date: run `make api-docs`")
	assert.Empty(t, regexp.MustCompile(`(?m)^.*\|  \|$`).FindAllString(reference, -1), "these have no comment")
	links := regexp.MustCompile(`\]\(#(\w+)\)`).FindAllStringSubmatch(reference, -1)
	require.NotEmpty(t, links)
	headings := strings.ToLower(strings.ReplaceAll(reference, ".", ""))
	for _, link := range links {
		assert.True(t, strings.Contains(headings, "\n### "+link[1]+"\n"), "nothing is at #%s", link[1])
	}
}
