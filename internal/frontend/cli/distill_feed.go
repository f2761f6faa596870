package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/api/textfile"
	"github.com/lineval/lineval/internal/frontend/cli/spool"
)

// lingerLimit is how long output may go on after its command has ended. Without
// it, a daemon that the command started would hold lineval for ever.
const lingerLimit = 2 * time.Second

// feed is an input being read. It is read as fast as it comes, whatever the
// engine is doing, so that a command never waits for lineval.
type feed struct {
	// ctx is for the engine's calls. A signal ends the input first, and cancels
	// this only once the input has ended.
	ctx     context.Context
	cancel  context.CancelFunc
	signals chan os.Signal
	// done is closed when the input has ended, and the fields below are set.
	done      chan struct{}
	isCommand bool
	exitCode  int
	err       error

	mu     sync.Mutex
	unread *spool.Spool
}

func newFeed(cmd *cobra.Command) *feed {
	f := &feed{signals: make(chan os.Signal, 4), done: make(chan struct{}), unread: &spool.Spool{}}
	f.ctx, f.cancel = context.WithCancel(context.WithoutCancel(cmd.Context()))
	cmd.SetContext(f.ctx)
	notifyOfEnding(f.signals)
	return f
}

func notifyOfEnding(signals chan<- os.Signal) {
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // As under nohup, which a command must inherit.
			signal.Notify(signals, s)
		}
	}
}

func (f *feed) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unread.Write(data)
}

// take hands over what has arrived since the last call.
func (f *feed) take() *spool.Spool {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken := f.unread
	f.unread = &spool.Spool{}
	return taken
}

func (f *feed) copy(source io.Reader) <-chan error {
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(f, textfile.NewReader(source))
		copied <- err
	}()
	return copied
}

// finish ends the input, and then lets a signal cut the engine's work short.
func (f *feed) finish(exitCode int, err error) {
	f.exitCode, f.err = exitCode, err
	for len(f.signals) > 0 {
		<-f.signals // These were meant for the input.
	}
	close(f.done)
	select {
	case <-f.signals:
		f.cancel()
		signal.Reset() // The next one kills, should the output itself be stuck.
	case <-f.ctx.Done():
	}
}

func (f *feed) close() {
	f.cancel()
	signal.Stop(f.signals)
}

// outcome gives a command's exit code precedence over lineval's own failure.
func (f *feed) outcome(cmd *cobra.Command, failure error) error {
	<-f.done
	if failure == nil {
		failure = f.err
	}
	if !f.isCommand && f.exitCode == 0 {
		return failure
	}
	if failure != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "lineval: warning:", printable(failure.Error()))
	}
	if f.exitCode == 0 {
		return nil
	}
	return exitError{code: f.exitCode}
}

// startCommand runs a command with its output and errors on one pipe, which
// keeps their order. It stays in lineval's process group, as under time or env,
// so that it can read the terminal, and whatever stops the job stops it too.
func startCommand(cmd *cobra.Command, argv []string) (*feed, error) {
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), writer, writer

	feed := newFeed(cmd)
	feed.isCommand = true
	for _, s := range userSignals {
		signal.Notify(feed.signals, s)
	}
	if err := child.Start(); err != nil {
		feed.close()
		_ = output.Close()
		return nil, notStarted(cmd, err)
	}
	copied := feed.copy(output)
	// A terminal sends its keys' signals to the whole job. Many programs take a
	// second Ctrl-C as an order to skip their clean-up.
	atTerminal := isTerminalStream(cmd.InOrStdin()) || isTerminalStream(cmd.ErrOrStderr())
	go func() {
		code := awaitCommand(child, feed.signals, atTerminal)
		feed.finish(code, awaitEnd(copied))
	}()
	return feed, nil
}

// notStarted reports a command that couldn't be run, with a shell's exit code.
func notStarted(cmd *cobra.Command, err error) error {
	fmt.Fprintln(cmd.ErrOrStderr(), "lineval:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{code: 127}
	}
	return exitError{code: 126}
}

// awaitCommand passes signals on until the command ends, and returns its exit code.
func awaitCommand(child *exec.Cmd, signals <-chan os.Signal, atTerminal bool) int {
	ended := make(chan struct{})
	go func() {
		_ = child.Wait() // ProcessState says it all.
		close(ended)
	}()
	for {
		select {
		case s := <-signals:
			if fromKeys := s == os.Interrupt || s == syscall.SIGQUIT; !fromKeys || !atTerminal {
				_ = child.Process.Signal(s)
			}
		case <-ended:
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return signalExitCode(status.Signal())
			}
			return child.ProcessState.ExitCode()
		}
	}
}

func awaitEnd(copied <-chan error) error {
	select {
	case err := <-copied:
		return err
	case <-time.After(lingerLimit):
		return errors.New("the command left a process running that holds its output, and what that prints from now on is not kept")
	}
}

func signalExitCode(s os.Signal) int {
	number, _ := s.(syscall.Signal)
	return 128 + int(number)
}
