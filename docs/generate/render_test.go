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
	stored, err := os.ReadFile("../reference/api.md")
	require.NoError(t, err)
	assert.True(t, reference == strings.ReplaceAll(string(stored), "\r\n", "\n"), "docs/reference/api.md is out of date: run `make api-docs`")
	assert.Empty(t, regexp.MustCompile(`(?m)^.*\|  \|$`).FindAllString(reference, -1), "these have no comment")
}
