//go:build unix

package docs_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// block is a fenced block of a page.
type block struct {
	language, code string
	line           int
	// These come from a comment before it: <!-- file: NAME -->, <!-- exit: 1 -->,
	// <!-- not run: REASON --> or <!-- output -->. A first line of `# NAME.yaml`
	// also names a file.
	file, notRun string
	exit         int
	isOutput     bool
}

var (
	fence     = regexp.MustCompile("^( *)(```+)(\\w*)")
	directive = regexp.MustCompile(`^\s*<!-- (file|exit|not run): (.+?) -->`)
	fileName  = regexp.MustCompile(`^# ([\w./-]+\.ya?ml)\n`)
)

func readBlocks(t *testing.T, path string) []block {
	return parseBlocks(readPage(t, path))
}

func parseBlocks(markdown string) []block {
	var blocks []block
	var b block
	var indent, closing string
	for i, line := range strings.Split(markdown, "\n") {
		opening, said := fence.FindStringSubmatch(line), directive.FindStringSubmatch(line)
		switch {
		case closing != "" && strings.TrimSpace(line) == closing:
			if name := fileName.FindStringSubmatch(b.code); name != nil && !b.isShell() {
				b.file = name[1]
			}
			blocks, b, closing = append(blocks, b), block{}, ""
		case closing != "":
			b.code += strings.TrimPrefix(line, indent) + "\n"
		case opening != nil:
			indent, closing, b.language, b.line = opening[1], opening[2], opening[3], i+1
		case strings.TrimSpace(line) == "<!-- output -->":
			b.isOutput = true
		case said != nil && said[1] == "file":
			b.file = said[2]
		case said != nil && said[1] == "exit":
			b.exit, _ = strconv.Atoi(said[2])
		case said != nil:
			b.notRun = said[2]
		}
	}
	return blocks
}

func (b block) isShell() bool { return b.language == "sh" || b.language == "bash" }

// calls reports whether a shell block has one of these programs, given as a pattern.
func (b block) calls(programs string) bool {
	return b.isShell() && regexp.MustCompile(`(?m)(^|[\s(]|bin/|\./)(`+programs+`) `).MatchString(b.code)
}

func TestBlocksAreReadWithTheirDirectives(t *testing.T) {
	assert.Equal(t, []block{
		{language: "sh", code: "lineval x\n", line: 2, exit: 2},
		{language: "yaml", code: "# a.yaml\n```\n", line: 5, file: "a.yaml"},
		{language: "go", code: "x\n", line: 11, notRun: "why"},
		{language: "text", code: "y\n", line: 15, isOutput: true},
	}, parseBlocks("<!-- exit: 2 -->\n```sh\nlineval x\n```\n````yaml\n# a.yaml\n```\n````\n<!-- not run: why -->\n\n  ```go\n  x\n  ```\n"+
		"<!-- output -->\n```text\ny\n```\n"))
}
