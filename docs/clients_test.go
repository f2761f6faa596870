//go:build unix && clients

// These need what `make test-integrations` installs.
package docs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func newClientSandbox(t *testing.T, reply func(modeltest.Request) modeltest.Response) *sandbox {
	s := newSandbox(t, reply)
	typescript := filepath.Join(s.root, "client/typescript")
	for name, path := range map[string]string{
		"python":    filepath.Join(s.root, "client/python/.venv/bin/python"),
		"inspect":   filepath.Join(s.root, "client/python/.venv/bin/inspect"),
		"tsc":       filepath.Join(typescript, "node_modules/.bin/tsc"),
		"promptfoo": filepath.Join(typescript, "test/promptfoo/node_modules/.bin/promptfoo"),
	} {
		s.program(name, "exec "+quote(path)+` "$@"`)
	}
	s.must(fmt.Sprintf("mkdir node_modules; ln -s %[1]s node_modules/lineval; ln -s %[1]s/node_modules/@types node_modules", quote(typescript)))
	// The real tiktoken downloads its vocabulary.
	s.write("offline/tiktoken.py", `class Encoding:
    def encode(self, text, **_): return [0] * (len(text) // 3)
def get_encoding(name): return Encoding()
encoding_for_model = get_encoding`)
	s.env = append(s.env, "PYTHONPATH="+filepath.Join(s.dir, "offline"), "INSPECT_DISPLAY=plain", "INSPECT_LOG_FORMAT=json",
		"PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1", "PROMPTFOO_DISABLE_SHARING=1",
		"PROMPTFOO_DISABLE_REMOTE_GENERATION=1", "PROMPTFOO_CONFIG_DIR="+filepath.Join(s.dir, "promptfoo"))
	return s
}

// TestClientSamples runs each page's Python blocks as one program, and its TypeScript blocks as another.
func TestClientSamples(t *testing.T) {
	for _, page := range pages(t) {
		blocks := readBlocks(t, page)
		for _, language := range []struct {
			names         []string
			file, command string
		}{
			{[]string{"python", "py"}, "sample.py", "python sample.py"},
			{[]string{"ts", "typescript"}, "sample.mts", "tsc --strict --skipLibCheck --module nodenext --target es2022 sample.mts; node sample.mjs"},
		} {
			program := ""
			for _, b := range blocks {
				if slices.Contains(language.names, b.language) && b.notRun == "" && b.file == "" {
					program += b.code
				}
			}
			if program == "" {
				continue
			}
			t.Run(pageName(page)+"/"+language.file, func(t *testing.T) {
				t.Parallel()
				s := newClientSandbox(t, agree)
				s.runBlocks(page, blocks)
				s.write(language.file, s.redirect(program))
				s.must(language.command)
			})
		}
	}
}

// documented returns the command that the docs give for a tool.
func documented(t *testing.T, tool string) string {
	blocks := readBlocks(t, "guides/integrations.md")
	i := slices.IndexFunc(blocks, func(b block) bool { return b.calls(tool + " eval") })
	require.GreaterOrEqual(t, i, 0)
	return blocks[i].code
}

func readJSON(t *testing.T, path string, into any) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, into))
}

// play counts up from 1 in the guessing game, and opens drawer after drawer in the search.
func play(r modeltest.Request) modeltest.Response {
	if r.Body["tools"] == nil {
		guess := 0
		if n := len(r.Messages); n > 2 {
			_, _ = fmt.Sscan(r.Messages[n-2].GetContent(), &guess)
		}
		return modeltest.Response{RawBody: fmt.Sprintf(`{"id": "r", "model": "m", "choices": [{"index": 0, "finish_reason": "stop",
			"message": {"role": "assistant", "content": "%d"}}], "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}}`, guess+1)}
	}
	last, drawer := r.Messages[len(r.Messages)-1].GetContent(), 0
	_, _ = fmt.Sscanf(last, "Drawer %d", &drawer)
	name, arguments := "open_drawer", fmt.Sprintf(`{"number": %d}`, drawer+1)
	if strings.Contains(last, "brass key") {
		name, arguments = "submit", fmt.Sprintf(`{"answer": "%d"}`, drawer)
	}
	return modeltest.Response{RawBody: fmt.Sprintf(`{"id": "r", "model": "m", "choices": [{"index": 0, "finish_reason": "tool_calls",
		"message": {"role": "assistant", "tool_calls": [{"id": "call%d", "type": "function", "function": {"name": %q, "arguments": %q}}]}}]}`,
		r.Index, name, arguments)}
}

func TestInspect(t *testing.T) {
	t.Parallel()
	s := newClientSandbox(t, play)
	output := s.must(documented(t, "inspect"))
	logs, err := filepath.Glob(filepath.Join(s.dir, "logs", "*.json"))
	require.NoError(t, err)
	require.Len(t, logs, 2, output)
	for _, path := range logs {
		var log struct {
			Status  string
			Samples []struct {
				Scores map[string]struct{ Value string }
				Events []struct{ Event string }
			}
		}
		readJSON(t, path, &log)
		require.Equal(t, "success", log.Status, tail(output))
		require.NotEmpty(t, log.Samples)
		for _, sample := range log.Samples {
			assert.Equal(t, "C", sample.Scores["match"].Value, tail(output))
			assert.Equal(t, strings.Contains(filepath.Base(path), "search"), slices.Contains(sample.Events, struct{ Event string }{"compaction"}))
		}
	}
}

func TestPromptfoo(t *testing.T) {
	t.Parallel()
	s := newClientSandbox(t, play)
	s.must(strings.TrimSpace(documented(t, "promptfoo")) + " --output results.json")
	var file struct {
		Results struct {
			Stats struct {
				Successes, Failures, Errors int
				TokenUsage                  struct{ Prompt, Completion int }
			}
		}
	}
	readJSON(t, filepath.Join(s.dir, "results.json"), &file)
	stats, steps := file.Results.Stats, 7+37
	assert.Equal(t, []int{2, 0, 0}, []int{stats.Successes, stats.Failures, stats.Errors})
	assert.Equal(t, []int{10 * steps, 2 * steps}, []int{stats.TokenUsage.Prompt, stats.TokenUsage.Completion})
}
