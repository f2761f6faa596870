//go:build unix

package cli_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

// following is a running lineval whose output is read as it comes.
type following struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

func startFollowing(t *testing.T, cli *enginetest.CLI, args ...string) *following {
	f := &following{Cmd: cli.Command(args...)}
	f.Stderr = &f.stderr
	var err error
	f.stdin, err = f.StdinPipe()
	require.NoError(t, err)
	stdout, err := f.StdoutPipe()
	require.NoError(t, err)
	f.stdout = bufio.NewReader(stdout)
	require.NoError(t, f.Start())
	t.Cleanup(func() { _ = f.Process.Kill() })
	return f
}

func (f *following) readThrough(t *testing.T, want string) (read string) {
	for !strings.HasSuffix(read, want) {
		line, err := f.stdout.ReadString('\n')
		read += line
		require.NoError(t, err, read)
	}
	return read
}

func (f *following) end(t *testing.T) enginetest.Outcome {
	rest, err := io.ReadAll(f.stdout)
	require.NoError(t, err)
	_ = f.Wait()
	return enginetest.Outcome{Stdout: string(rest), Stderr: f.stderr.String(), Code: f.ProcessState.ExitCode()}
}

// paste runs a footer's command in a shell.
func paste(t *testing.T, cli *enginetest.CLI, footer string) string {
	_, line, _ := strings.Cut(footer, ":\n")
	shell := exec.Command("sh", "-c", line)
	shell.Env = append(cli.Command().Env, "PATH="+filepath.Dir(cli.Binary))
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

func TestTheFootersCommandReadsTheLargestGap(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	db := filepath.Join(t.TempDir(), "it's $here.db")
	assert.Equal(t, routineLines(1, 150), paste(t, cli, cli.Pipe(noisyLog(), "distill", "--lines", "1", "--db", db).Stderr))

	records := cli.Pipe(`[{"ok":1}, {"ok":2}, {"error":"failed"}]`, "distill", "--lines", "1")
	assert.Equal(t, "{\"ok\":1}\n{\"ok\":2}\n", paste(t, cli, records.Stderr))

	assert.Equal(t, "one\rtwo\rthree\r", paste(t, cli, cli.Pipe("one\rtwo\rthree\r", "distill", "--plain").Stderr))
}

func TestACommandKeepsItsExitCodeInputAndOrder(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	assert.Equal(t, enginetest.Outcome{Stdout: "in\nerr\n$HOME; --json\n", Code: 7},
		cli.Pipe("in\n", "distill", "--", "sh", "-c", `cat; echo err >&2; echo "$1" "$2"; exit 7`, "sh", "$HOME;", "--json"))
	assert.Equal(t, 128+9, cli.Run("distill", "--", "sh", "-c", "kill -9 $$").Code)
	assert.Equal(t, 127, cli.Run("distill", "--", "no-such-program").Code)
	assert.Equal(t, 126, cli.Run("distill", "--", fileWith(t, "")).Code)

	cli.DB = unusableDatabase(t)
	for _, code := range []int{0, 3} {
		out := cli.Pipe(noisyLog(), "distill", "--", "sh", "-c", "cat; exit "+strconv.Itoa(code))
		assert.Equal(t, enginetest.Outcome{Stdout: noisyLog(), Stderr: out.Stderr, Code: code}, out)
		assert.Contains(t, out.Stderr, "warning: the text is shown whole")
	}
}

func TestSignalsReachTheCommandAndItsOutputIsStillShown(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		ready := filepath.Join(t.TempDir(), "ready")
		f := startFollowing(t, enginetest.NewCLI(t), "distill", "--", "sh", "-c",
			`trap 'echo cleaned up; exit 9' TERM USR1; echo started; : > "$0"; while :; do sleep 0.05; done`, ready)
		enginetest.Eventually(t, func() bool { _, err := os.Stat(ready); return err == nil })
		require.NoError(t, f.Process.Signal(signal))
		assert.Equal(t, enginetest.Outcome{Stdout: "started\ncleaned up\n", Code: 9}, f.end(t))
	}
}

func TestASignalEndsAWaitForTheModelAndLosesNothing(t *testing.T) {
	t.Parallel()
	fake := modeltest.New(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Hang: true} })
	cli := enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL)
	f := startFollowing(t, cli, "distill", "--model", "m", "--", "sh", "-c", `cat "$0"; exit 5`, fileWith(t, noisyLog()))
	enginetest.Eventually(t, func() bool { return len(fake.Requests()) > 0 })
	require.NoError(t, f.Process.Signal(syscall.SIGTERM))
	out := f.end(t)
	assert.Equal(t, enginetest.Outcome{Stdout: noisyLog(), Stderr: out.Stderr, Code: 5}, out)
	assert.Contains(t, out.Stderr, "interrupted")
}

func TestADaemonThatACommandStartsDoesNotHoldLineval(t *testing.T) {
	t.Parallel()
	out := enginetest.NewCLI(t).Run("distill", "--", "sh", "-c", "sleep 600 & echo $!")
	daemon, err := strconv.Atoi(strings.TrimSpace(out.Stdout))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(daemon, syscall.SIGKILL))
	assert.Contains(t, out.Stderr, "left a process running")
	assert.Zero(t, out.Code)
}

func TestFollowShowsAnErrorBeforeTheInputEnds(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	f := startFollowing(t, cli, "distill", "--follow", "--", "sh", "-c", "cat; exit 4")
	_, err := io.WriteString(f.stdin, routineLines(1, 150)+linkerError+"compiled un")
	require.NoError(t, err)
	assert.Equal(t, "[… lines 1-150]\n"+linkerError, f.readThrough(t, linkerError))

	_, err = io.WriteString(f.stdin, "it 152\n"+routineLines(153, 400)+"last words")
	require.NoError(t, err)
	require.NoError(t, f.stdin.Close())
	out := f.end(t)
	assert.Equal(t, "[… lines 152-400]\nlast words\n", out.Stdout)
	assert.Equal(t, 4, out.Code)
	assert.Equal(t, routineLines(152, 400), paste(t, cli, out.Stderr))
}

func TestFollowAFileThatIsReplaced(t *testing.T) {
	t.Parallel()
	path := fileWith(t, routineLines(1, 150)+linkerError)
	f := startFollowing(t, enginetest.NewCLI(t), "distill", "--follow", path, "--keep", "rotated")
	f.readThrough(t, linkerError)
	require.NoError(t, os.Rename(fileWith(t, "rotated\n"), path))
	f.readThrough(t, "rotated\n")
	require.NoError(t, f.Process.Signal(syscall.SIGTERM))
	out := f.end(t)
	assert.Contains(t, out.Stderr, "of 152 lines")
	assert.Equal(t, 128+15, out.Code)
}

func TestFollowPassesTextThroughOnceTheServerIsGone(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	server := cli.Serve()
	f := startFollowing(t, cli, "distill", "--follow", "--server", server.Address)
	_, err := io.WriteString(f.stdin, routineLines(1, 150)+linkerError+"compiled un")
	require.NoError(t, err)
	f.readThrough(t, linkerError)
	server.Kill()

	_, err = io.WriteString(f.stdin, "it 152\n"+routineLines(153, 300))
	require.NoError(t, err)
	assert.Equal(t, routineLines(152, 300), f.readThrough(t, "unit 300\n"))
	require.NoError(t, f.stdin.Close())
	assert.Equal(t, 1, f.end(t).Code)
}
