//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var readingTask = agenttest.Task{Calls: 16, PeekBefore: []int{12}, PeekBeside: []int{14}, Thinks: true}

// proxied is an agent, and the built proxy between it and a strict provider.
type proxied struct {
	*agenttest.Agent
	cli   *enginetest.CLI
	fake  *modeltest.Server
	proxy *enginetest.Process
}

func newProxied(t *testing.T, format chat.Format) *proxied {
	p := &proxied{Agent: agenttest.New("", format, "Read every file."), cli: enginetest.NewCLI(t)}
	p.fake = modeltest.NewStrict(t, modeltest.Rules{Window: 4000, AnySignature: true}, readingTask.Reply)
	p.Stream, p.Marks = true, true
	p.start()
	return p
}

func (p *proxied) start() {
	p.proxy = p.cli.Proxy("--upstream", p.fake.Root, "--budget", "4000", "--log-level", "debug")
	p.URL = "http://" + p.proxy.Address
}

func (p *proxied) prompts() (bodies []string) {
	for _, r := range p.fake.Requests() {
		bodies = append(bodies, string(r.Raw))
	}
	return bodies
}

func TestKillingTheProxyChangesNoPrompt(t *testing.T) {
	t.Parallel()
	steady, killed := newProxied(t, chat.Anthropic), newProxied(t, chat.Anthropic)
	require.NoError(t, steady.Steps(t.Context(), 100))
	for range 6 {
		require.NoError(t, killed.Steps(t.Context(), 3))
		killed.proxy.Kill()
		killed.start()
	}
	assert.Contains(t, killed.Reply, agenttest.Done)
	assert.Equal(t, steady.prompts(), killed.prompts())
	assert.Len(t, stepsOf(t, killed.cli, killed.Header.Get(proxy.RunHeader)), len(killed.prompts()))
}

func TestAProxiedConversationIsAnOrdinaryRunWithNoKeyInIt(t *testing.T) {
	for _, format := range chat.Formats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			p := newProxied(t, format)
			require.NoError(t, p.Steps(t.Context(), 100))
			id := p.Header.Get(proxy.RunHeader)
			assert.Regexp(t, `within budget: .*\(reported\)\n.*sent whole: .*\(estimated\)\n.*the budget (saved|LOST) `, succeeds(t, p.cli.Run("show", id)))
			assert.Contains(t, succeeds(t, p.cli.Run("show", id, "--step", "16")), "<quoted_history>")
			report := filepath.Join(t.TempDir(), "report.html")
			succeeds(t, p.cli.Run("report", id, "--html", report))

			assert.Contains(t, p.proxy.Log(), "compacted")
			assert.NotContains(t, p.proxy.Log(), modeltest.Key)
			for _, path := range []string{p.cli.DB, p.cli.DB + "-wal", report} {
				data, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.NotContains(t, string(data), modeltest.Key, path)
			}
		})
	}
}

func TestTheProxyRunsACommandAndEndsWithItsCode(t *testing.T) {
	t.Parallel()
	cli, fake := enginetest.NewCLI(t), modeltest.New(t, inTurn("Hello."))
	agent := fmt.Sprintf(`echo "$ANTHROPIC_BASE_URL"; %q run %q --db %q; exit 7`,
		cli.Binary, file(t, "s.yaml", `{input: Hi, eval: {model: {name: m}}, limits: {max_steps: 1}}`), cli.DB+".inner")
	outcome := cli.Run("proxy", "--upstream", fake.Root, "--budget", "1000", "--label", "team=a", "--", "sh", "-c", agent)
	assert.Equal(t, 7, outcome.Code, outcome.Stderr)
	assert.Regexp(t, `^http://127.0.0.1:\d+\nHello.\n$`, outcome.Stdout)
	runs := parsed(t, succeeds(t, cli.Run("runs", "--json", "--label", "team=a")), &pb.ListRunsResponse{}).GetRuns()
	require.Len(t, runs, 1)
	assert.Contains(t, outcome.Stderr, "lineval: run "+runs[0].GetId()+", 1 step\n")
}

func TestTheProxyNamesWhatIsWrongWithItsFlags(t *testing.T) {
	t.Parallel()
	cli, upstream := enginetest.NewCLI(t), modeltest.New(t, inTurn()).Root
	for want, args := range map[string][]string{
		"--budget must be at least 1":        {"--upstream", upstream},
		"--upstream: must be an http":        {"--upstream", "localhost", "--budget", "9"},
		"a command must follow --":           {"--upstream", upstream, "--budget", "9", "claude"},
		`"windw" is no strategy and no file`: {"--upstream", upstream, "--budget", "9", "--context", "windw"},
	} {
		outcome := cli.Run(append([]string{"proxy", "--listen", "127.0.0.1:0"}, args...)...)
		assert.NotZero(t, outcome.Code)
		assert.Contains(t, outcome.Stderr, want)
	}
}
