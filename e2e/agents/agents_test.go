//go:build unix && agents

package agents

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"
)

var installed = flag.String("installed", "", "the folder in which `make test-agents` installed the agents")

func command(name string) string { return filepath.Join(*installed, "node_modules", ".bin", name) }

func TestTheOpenAIAgentsSDK(t *testing.T) {
	for _, way := range []string{"whole", "streamed"} {
		t.Run(way, func(t *testing.T) {
			tr := newTrial(t, 6000, readTool)
			tr.run(append(tr.baseURLs(), "OPENAI_AGENTS_DISABLE_TRACING=1"),
				filepath.Join(*installed, "python", "bin", "python"), program(t, "agents_sdk.py"), way, request)
		})
	}
}

func TestCodex(t *testing.T) {
	tr := newTrial(t, 22_000, func(path string) (string, string) {
		return "exec_command", fmt.Sprintf(`{"cmd":%q,"login":false}`, "cat "+path)
	})
	tr.run(tr.baseURLs(), command("codex"), "exec", "--skip-git-repo-check", "--model", "m",
		"-c", "model_provider=lineval",
		"-c", fmt.Sprintf(`model_providers.lineval={name="lineval", base_url="%s/v1", env_key="OPENAI_API_KEY"}`, tr.url),
		"-c", "features.plugins=false", "-c", "analytics.enabled=false", "-c", "feedback.enabled=false", "-c", "check_for_update_on_startup=false", request)
}

func TestClaudeCode(t *testing.T) {
	tr := newTrial(t, 22_000, func(path string) (string, string) { return "Read", fmt.Sprintf(`{"file_path":%q}`, path) })
	tr.run(append(tr.baseURLs(), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"), command("claude"), "--print", request)
}

func TestOpencode(t *testing.T) {
	tr := newTrial(t, 20_000, func(path string) (string, string) { return "read", fmt.Sprintf(`{"filePath":%q}`, path) })
	config := fmt.Sprintf(`{"autoupdate": false, "share": "disabled", "provider": {"anthropic": {"options": {"baseURL": "%s/v1"}}}}`, tr.url)
	tr.run(append(tr.baseURLs(), "OPENCODE_CONFIG_CONTENT="+config, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1"),
		command("opencode"), "run", "--model", "anthropic/claude-sonnet-4-5", request)
}
