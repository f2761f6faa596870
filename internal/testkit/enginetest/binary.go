package enginetest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Root returns the checkout's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "lineval")); err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "the test isn't running inside the checkout")
		dir = filepath.Dir(dir)
	}
}

var builds sync.Map // Program's name → func() (string, error)

// Build builds a Go program into bin/test, and returns its path. Packages under
// test share the file, and Go links it again only if it is out of date.
func Build(t testing.TB, name string, buildArgs ...string) string {
	t.Helper()
	root := Root(t)
	build, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		path := filepath.Join(root, "bin", "test", name)
		if runtime.GOOS == "windows" {
			path += ".exe"
		}
		lock := flock.New(path + ".lock")
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), lock.Lock()); err != nil {
			return "", err
		}
		defer lock.Close()
		cmd := exec.Command("go", append([]string{"build", "-o", path}, buildArgs...)...)
		cmd.Dir = root
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return path, nil
	}))
	path, err := build.(func() (string, error))()
	require.NoError(t, err)
	return path
}

// Grpcurl returns the path of the installed grpcurl, or else builds one.
func Grpcurl(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("grpcurl"); err == nil {
		return path
	}
	return Build(t, "grpcurl", "-modfile=tools/go.mod", "github.com/fullstorydev/grpcurl/cmd/grpcurl")
}

// CLI runs the built lineval with a database of its own and no provider.
type CLI struct {
	// DB is in LINEVAL_DB, and Env is added to the environment after it.
	DB  string
	Env []string
	// Dir is the working directory. Default: the checkout's top folder.
	Dir    string
	Binary string

	t testing.TB
}

// NewCLI builds the binary if need be. Each of env is NAME=value.
func NewCLI(t testing.TB, env ...string) *CLI {
	t.Helper()
	return &CLI{t: t, DB: filepath.Join(t.TempDir(), "lineval.db"), Env: env, Dir: Root(t), Binary: Build(t, "lineval", "./cmd/lineval")}
}

// Command returns a command that isn't started yet.
func (c *CLI) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.Binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "LINEVAL_") || strings.HasPrefix(variable, "OPENAI_") || strings.HasPrefix(variable, "OTEL_")
	})
	cmd.Dir, cmd.Env = c.Dir, slices.Concat(inherited, []string{"LINEVAL_DB=" + c.DB}, c.Env)
	return cmd
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end, with nothing on standard input.
func (c *CLI) Run(args ...string) Outcome { return c.Pipe("", args...) }

// Pipe runs a command to its end, with this on standard input.
func (c *CLI) Pipe(stdin string, args ...string) Outcome {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := c.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	require.NotNil(c.t, cmd.ProcessState, "%v", err)
	return Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Process is a running `lineval serve`. It is killed when the test ends.
type Process struct {
	*exec.Cmd
	Address string
	logPath string
}

// Serve starts a server, on a free port unless args name one, and waits until it listens.
func (c *CLI) Serve(args ...string) *Process {
	c.t.Helper()
	p, address := c.start("listening on ", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...))
	p.Address = address
	return p
}

// Proxy starts a proxy, on a free port unless args name one, and waits until it listens.
func (c *CLI) Proxy(args ...string) *Process {
	c.t.Helper()
	p, address := c.start("listening on ", append([]string{"proxy", "--listen", "127.0.0.1:0"}, args...))
	p.Address = address
	return p
}

// start waits for a first line that begins with ready, and returns the rest of that.
func (c *CLI) start(ready string, args []string) (*Process, string) {
	c.t.Helper()
	log, err := os.CreateTemp(c.t.TempDir(), "serve-*.log")
	require.NoError(c.t, err)
	defer log.Close()
	p := &Process{Cmd: c.Command(args...), logPath: log.Name()}
	p.Stderr = log
	stdout, err := p.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, p.Start())
	c.t.Cleanup(p.Kill)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	rest, started := strings.CutPrefix(strings.TrimSpace(line), ready)
	require.True(c.t, started, "the server didn't start: %s", p.Log())
	return p, rest
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() {
	// Both fail only if it has already ended.
	_ = p.Process.Kill()
	_ = p.Wait()
}

// Log returns what the server has written to standard error.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.logPath)
	return string(data)
}
