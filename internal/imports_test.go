// Package internal holds the test of which packages may import which.
package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/lineval/lineval/"

// groups are in order: each may import only itself and those before it.
var groups = []string{"proto", "api", "text", "chat", "compress", "eval", "provider", "store", "engine", "server", "frontend", "testkit"}

// lastPure is the last group that does no I/O.
const lastPure = "eval"

var inputOutput = []string{"os", "os/exec", "net", "net/http", "database/sql", "google.golang.org/grpc"}

// groupOf returns "" for a package of another module.
func groupOf(path string) string {
	inside, ours := strings.CutPrefix(path, module)
	if !ours {
		return ""
	}
	if inside == "client/embedded" {
		return "frontend"
	}
	group, _, _ := strings.Cut(strings.TrimPrefix(inside, "internal/"), "/")
	if group == "strategies" {
		return "compress"
	}
	return group
}

func TestImportsRunOneWay(t *testing.T) {
	const format = `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`
	list := exec.Command("go", "list", "-deps", "-f", format, "./internal/...", "./strategies/...", "./server", "./client/...", "./cmd/lineval")
	list.Dir = ".."
	out, err := list.Output()
	require.NoError(t, err)
	checked := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		path, imports, deps := fields[0], strings.Fields(fields[1]), strings.Fields(fields[2])
		group := groupOf(path)
		if group == "" || path == module+"internal" {
			continue
		}
		checked++
		if path == module+"cmd/lineval" || path == module+"client/embedded" {
			assert.Contains(t, deps, "modernc.org/sqlite")
			assert.NotRegexp(t, `jackc|go\.temporal\.io|/testkit/`, fields[2], "%s links the cluster or the test kit", path)
		}
		if group == "cmd" {
			continue
		}
		allowed := allowedFor(t, group)
		for _, dep := range deps {
			if used := groupOf(dep); used != "" && !slices.Contains(allowed, used) {
				t.Errorf("%s depends on %s, but %s may use only %v", path, dep, group, allowed)
			}
		}
		if rank := slices.Index(groups, group); rank > 0 && rank <= slices.Index(groups, lastPure) {
			for _, banned := range inputOutput {
				assert.NotContains(t, imports, banned, "%s must do no I/O", path)
			}
		}
	}
	assert.Greater(t, checked, len(groups))
}

func allowedFor(t *testing.T, group string) []string {
	if group == "client" {
		return []string{"proto", "api", "text"}
	}
	rank := slices.Index(groups, group)
	require.NotEqual(t, -1, rank, "%s is no group of ARCHITECTURE.md", group)
	allowed := slices.Clone(groups[:rank+1])
	if rank > slices.Index(groups, "server") {
		allowed = append(allowed, "client")
	}
	return allowed
}
