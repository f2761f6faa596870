package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/internal/text/shellwords"
)

// StartOptions are all optional.
type StartOptions struct {
	// Binary is the program to start. Default: lineval on PATH.
	Binary string
	// Database is an SQLite file. Default: LINEVAL_DB, or the one that the
	// command line uses.
	Database string
	// ConfigFile names providers.
	ConfigFile string
	// AllowedCommands are the argvs that specs may run, each in whole.
	AllowedCommands [][]string
	// AllowWorkspace lets specs have a workspace, and AllowedEnv names the variables that they may set.
	AllowWorkspace bool
	AllowedEnv     []string
	// Env is added to the server's environment. Each is NAME=value.
	Env []string
}

// Start starts a private `lineval serve`, on a free loopback port and with a
// random token. The server stops when the client is closed, or when this process
// ends in any way. The context bounds only the start.
func Start(ctx context.Context, options StartOptions) (*Client, error) {
	token := rand.Text()
	cmd := exec.Command(cmp.Or(options.Binary, "lineval"), options.args()...)
	cmd.Env = append(append(os.Environ(), options.Env...), "LINEVAL_TOKEN="+token)
	// Ctrl-C is this program's to handle, and it may still have calls to make.
	cmd.SysProcAttr = ownProcessGroup()
	address, stop, err := startServer(ctx, cmd)
	if err != nil {
		return nil, err
	}
	c, err := Dial(address, WithToken(token), WithPatience(0), OnClose(stop))
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return c, nil
}

func (o StartOptions) args() []string {
	args := []string{"serve", "--listen=127.0.0.1:0", "--exit-with-stdin", "--log-level=error", "--db=" + o.Database}
	if o.ConfigFile != "" {
		args = append(args, "--config="+o.ConfigFile)
	}
	for _, argv := range o.AllowedCommands {
		args = append(args, "--allow-command="+shellwords.Join(argv))
	}
	for _, name := range o.AllowedEnv {
		args = append(args, "--allow-env="+name)
	}
	if o.AllowWorkspace {
		args = append(args, "--allow-workspace")
	}
	return args
}

func startServer(ctx context.Context, cmd *exec.Cmd) (address string, stop func() error, err error) {
	var said bytes.Buffer
	cmd.Stderr = &said
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, notStarted("can't start lineval (%v); run `go install ./cmd/lineval` in a clone of it, and put it on PATH", err)
	}
	kill := func() { _ = cmd.Process.Kill() }
	stop = func() error {
		defer time.AfterFunc(30*time.Second, kill).Stop()
		stdin.Close()
		return cmd.Wait()
	}
	spare := context.AfterFunc(ctx, kill)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, listening := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if spare() && listening {
		return address, stop, nil
	}
	exit := stop()
	if ctx.Err() != nil {
		return "", nil, ctx.Err()
	}
	return "", nil, notStarted("`lineval serve` didn't start: %s", cmp.Or(strings.Join(strings.Fields(said.String()), " "), fmt.Sprint(exit)))
}

func notStarted(format string, args ...any) error {
	return &Error{Code: codes.Unavailable, Reason: "SERVER_NOT_STARTED", Message: fmt.Sprintf(format, args...)}
}
