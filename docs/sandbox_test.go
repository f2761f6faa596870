//go:build unix

package docs_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/httpapi"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	"github.com/lineval/lineval/internal/text/shellwords"
)

// noOps install things, or need the checkout or another service.
const noOps = "make pip pip3 pipx uv npm git curl sudo docker micromamba ollama vllm llama-server lineval-cluster pytest open xdg-open"

var (
	webAddress    = regexp.MustCompile(`https?://[\w.-]+(:\d+)?`)
	serverAddress = regexp.MustCompile(`[\w.-]+:5005\d\b`)
	serverFlag    = regexp.MustCompile(`(--(?:budgeting-)?server[ =])\S+`)
	listenFlag    = regexp.MustCompile(`(--(?:metrics-listen|http)[ =])\S+`)
	apiAddress    = regexp.MustCompile(`localhost:\d+(/lineval\.v1\.)`)
)

// sandbox is where one page's blocks run: a folder with a copy of the examples,
// a database, a server on it and a fake model. Every address is turned to those.
type sandbox struct {
	t           *testing.T
	dir, root   string
	env         []string
	server, web string
}

func agree(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "Yes. 1"} }

func newSandbox(t *testing.T, reply func(modeltest.Request) modeltest.Response) *sandbox {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the samples need bash")
	}
	model := modeltest.New(t, reply)
	cli := enginetest.NewCLI(t, "OPENAI_BASE_URL="+model.URL, "OPENAI_API_KEY="+modeltest.Key)
	s := &sandbox{t: t, dir: t.TempDir(), root: enginetest.Root(t), server: cli.Serve().Address, web: webAddress.FindString(model.URL)}
	require.NoError(t, os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS(filepath.Join(s.root, "examples"))))
	s.write("go.mod", "module scratch\n\ngo 1.26\n")
	s.env = append(cli.Command().Env, "PATH="+filepath.Join(s.dir, "bin")+":"+os.Getenv("PATH"), "XDG_DATA_HOME="+s.dir,
		"no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1", "http_proxy="+s.web, "HTTP_PROXY="+s.web, "https_proxy="+s.web, "HTTPS_PROXY="+s.web)
	for name := range strings.FieldsSeq(noOps) {
		s.program(name, "")
	}
	goTool, err := exec.LookPath("go")
	require.NoError(t, err)
	// `go doc` itself calls `go env` and `go list`.
	s.program("go", `case "$1" in run | doc | env | list) exec `+quote(goTool)+` "$@" ;; esac`)
	// The `lineval serve` of a page checks its flags, starts and stops. That of a client stays.
	s.program("lineval", fmt.Sprintf(`case "$*" in
*--exit-with-stdin*) ;;
serve*) exec %[1]s "$@" --listen 127.0.0.1:0 --exit-with-stdin </dev/null ;;
esac
exec %[1]s "$@"`, quote(cli.Binary)))
	return s
}

func quote(word string) string { return shellwords.Join([]string{word}) }

func (s *sandbox) program(name, script string) {
	s.write(filepath.Join("bin", name), "#!/bin/sh\n"+script+"\n")
}

func (s *sandbox) write(name, text string) string {
	require.True(s.t, filepath.IsLocal(name), "%s is outside the folder", name)
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child forked while a program is open for writing would make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (s *sandbox) redirect(code string) string {
	code = webAddress.ReplaceAllString(code, s.web)
	code = serverAddress.ReplaceAllString(code, s.server)
	code = serverFlag.ReplaceAllString(code, "${1}"+s.server)
	return listenFlag.ReplaceAllString(code, "${1}127.0.0.1:0")
}

// withHTTPAPI serves the API over HTTP, and gives a script the real curl and that address.
func (s *sandbox) withHTTPAPI(script string) string {
	curl, err := exec.LookPath("curl")
	if err != nil {
		s.t.Skip("these samples need curl")
	}
	c, err := client.Dial(s.server)
	require.NoError(s.t, err)
	site := httptest.NewServer(httpapi.API{Conn: c.Conn()}.Handler())
	s.t.Cleanup(func() {
		site.Close()
		c.Close()
	})
	s.program("curl", "exec "+quote(curl)+` --fail-with-body "$@"`)
	return apiAddress.ReplaceAllString(script, site.URL+"${1}")
}

// shell runs a script, whose variables last to the next one, and returns its output and exit code.
func (s *sandbox) shell(script string) (string, int) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Minute)
	defer cancel()
	keep := fmt.Sprintf("touch %[1]s; . %[1]s; cd \"$PWD\"; set -aeo pipefail; trap %s EXIT\n",
		quote(filepath.Join(s.dir, ".variables")), quote("export -p > "+quote(filepath.Join(s.dir, ".variables"))))
	cmd := exec.CommandContext(ctx, "bash", "-c", keep+script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env, 10*time.Second
	output, err := cmd.CombinedOutput()
	require.NotNil(s.t, cmd.ProcessState, "%v", err)
	return string(output), cmd.ProcessState.ExitCode()
}

// must is shell for a script that has to succeed.
func (s *sandbox) must(script string) string {
	s.t.Helper()
	output, exit := s.shell(script)
	require.Zero(s.t, exit, "%s\n%s", script, tail(output))
	return output
}
