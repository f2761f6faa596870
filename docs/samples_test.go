//go:build unix

// These tests run the samples in the manual, and check its links.
package docs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
)

// TestSamples runs, in order, each page's Go programs and its shell blocks that
// call lineval, grpcurl or the HTTP API.
func TestSamples(t *testing.T) {
	for _, page := range pages(t) {
		t.Run(pageName(page), func(t *testing.T) {
			t.Parallel()
			blocks := readBlocks(t, page)
			for _, b := range blocks {
				if strings.HasPrefix(b.code, "grpcurl ") || b.calls("grpcurl") {
					assert.True(t, b.isShell() && b.notRun == "", "%s:%d: a grpcurl command goes in an sh block that is run", page, b.line)
				}
			}
			if slices.ContainsFunc(blocks, block.needsOnlyGo) {
				newSandbox(t, agree).runBlocks(page, blocks)
			}
		})
	}
}

func (b block) needsOnlyGo() bool {
	return b.notRun == "" && b.file == "" && (b.language == "go" || b.calls("lineval|grpcurl") || b.callsHTTPAPI())
}

func (b block) callsHTTPAPI() bool { return b.calls("curl") && apiAddress.MatchString(b.code) }

func (s *sandbox) runBlocks(page string, blocks []block) {
	printed := ""
	for _, b := range blocks {
		if b.isOutput {
			assert.Contains(s.t, printed, b.code, "%s:%d: the block before it printed something else", page, b.line)
		}
		if b.file != "" && b.notRun == "" {
			s.write(b.file, s.redirect(b.code))
		}
		if !b.needsOnlyGo() {
			continue
		}
		place, script := fmt.Sprintf("%s:%d", page, b.line), s.redirect(b.code)
		if b.language == "go" {
			script = s.buildGo(place, script)
		}
		if b.calls("grpcurl") {
			require.Contains(s.t, script, s.server, "%s: call localhost:50051", place)
			s.program("grpcurl", "exec "+quote(enginetest.Grpcurl(s.t))+` "$@"`)
		}
		if b.callsHTTPAPI() {
			script = s.withHTTPAPI(script)
		}
		output, exit := s.shell(script)
		printed = output
		assert.Equal(s.t, b.exit, exit, "%s:\n%s\n%s", place, b.code, tail(output))
	}
}

// buildGo returns the command that runs a program.
func (s *sandbox) buildGo(place, code string) string {
	program := filepath.Join(s.dir, "sample")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, s.write("sample.go", code))
	build.Dir = s.root
	output, err := build.CombinedOutput()
	require.NoError(s.t, err, "%s: %s", place, output)
	return quote(program)
}

func tail(output string) string { return output[max(0, len(output)-1500):] }
