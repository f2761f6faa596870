// Package command runs the programs that specs name: with no shell, no keys,
// and no process left behind.
package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
)

// TimeoutExitCode is the exit code of a command that ran out of time, as
// timeout(1) reports it.
const TimeoutExitCode = 124

const (
	maxStderrBytes = 2000
	// A process that left the group can hold a pipe open for ever.
	pipeGrace = 2 * time.Second
)

// Call is one command to run.
type Call struct {
	Argv    []string
	Stdin   string
	Timeout time.Duration
	// Dir is the folder to run in. Default: this process's.
	Dir string
	// Env holds further variables, each as NAME=value.
	Env []string
	// Merge sends standard error to Output too, and lets the command go on past
	// MaxBytes, so that its exit code is known.
	Merge    bool
	MaxBytes int
	// StderrBytes is how much of standard error's end to keep. Default: 2,000.
	StderrBytes int
}

// Result is how a command ended. Its texts are valid UTF-8.
type Result struct {
	Output string
	// Raw is Output before it was made valid.
	Raw string
	// Stderr is the end of standard error, unless that was merged.
	Stderr   string
	ExitCode int32
	TimedOut bool
	// Overflowed says that Output is only the first MaxBytes.
	Overflowed bool
}

// Run runs a command to its end. An error means that it couldn't start, or that
// ctx ended.
func (p Policy) Run(ctx context.Context, call Call) (Result, error) {
	if err := p.Check(call.Argv); err != nil {
		return Result{}, err
	}
	limited, stop := context.WithTimeout(ctx, call.Timeout)
	defer stop()
	cmd := p.command(limited, call)
	output, stderr := &head{limit: call.MaxBytes}, &tail{limit: cmp.Or(call.StderrBytes, maxStderrBytes)}
	var errorsTo io.Writer
	if !call.Merge {
		output.full, errorsTo = stop, stderr
	}
	err := runInGroup(cmd, call.Stdin, output, errorsTo)
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	result := Result{
		Output:     strings.ToValidUTF8(output.text.String(), "\uFFFD"),
		Raw:        output.text.String(),
		Stderr:     stderr.String(),
		Overflowed: output.overflowed,
	}
	switch {
	case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded) && (cmd.ProcessState == nil || !cmd.ProcessState.Success()):
		result.ExitCode, result.TimedOut = TimeoutExitCode, true
	case cmd.ProcessState == nil:
		return Result{}, errNotStarted(err)
	default:
		result.ExitCode = exitCode(cmd.ProcessState)
	}
	return result, nil
}

func errNotStarted(cause error) error {
	return fault.New(fault.Precondition, "COMMAND_NOT_STARTED", "the command couldn't start: %w", cause)
}

func (p Policy) command(ctx context.Context, call Call) *exec.Cmd {
	cmd := exec.CommandContext(ctx, call.Argv[0], call.Argv[1:]...)
	cmd.Dir = call.Dir
	cmd.Env = append(p.environment(cmd.Environ()), call.Env...)
	return cmd
}

// runInGroup makes the pipes itself: those of os/exec are waited for before the
// children that hold them can be killed. A nil stderr joins stdout.
func runInGroup(cmd *exec.Cmd, stdin string, stdout, stderr io.Writer) error {
	var ends pipes
	defer ends.finish()
	cmd.Stdin = ends.feed(stdin)
	cmd.Stdout = ends.drain(stdout)
	cmd.Stderr = cmd.Stdout
	if stderr != nil {
		cmd.Stderr = ends.drain(stderr)
	}
	if ends.err != nil {
		return ends.err
	}
	return supervise(cmd, func() {})
}

// supervise runs a command in a process group of its own, which ends with it, or with this process.
func supervise(cmd *exec.Cmd, started func()) error {
	// The signal for a parent's death follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ownGroup(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	defer guardGroup(cmd.Process)()
	started()
	return cmd.Wait()
}

type pipes struct {
	theirs, ours []*os.File
	copying      sync.WaitGroup
	err          error
}

func (p *pipes) feed(text string) *os.File {
	theirs, ours, err := os.Pipe()
	p.add(theirs, ours, err, func() {
		// A command need not read its input.
		_, _ = io.WriteString(ours, text)
	})
	return theirs
}

func (p *pipes) drain(into io.Writer) *os.File {
	ours, theirs, err := os.Pipe()
	p.add(theirs, ours, err, func() {
		// The only error is from finish giving up on the pipe.
		_, _ = io.Copy(into, ours)
	})
	return theirs
}

func (p *pipes) add(theirs, ours *os.File, err error, copyAll func()) {
	if err != nil {
		p.err = err
		return
	}
	p.theirs, p.ours = append(p.theirs, theirs), append(p.ours, ours)
	p.copying.Go(func() {
		copyAll()
		ours.Close()
	})
}

func (p *pipes) finish() {
	closeAll := func(files []*os.File) {
		for _, file := range files {
			file.Close()
		}
	}
	closeAll(p.theirs)
	giveUp := time.AfterFunc(pipeGrace, func() { closeAll(p.ours) })
	defer giveUp.Stop()
	p.copying.Wait()
}

// head keeps the first bytes written to it.
type head struct {
	text       strings.Builder
	limit      int
	overflowed bool
	full       func()
}

func (h *head) Write(data []byte) (int, error) {
	room := h.limit - h.text.Len()
	h.text.Write(data[:min(len(data), room)])
	if len(data) > room {
		h.overflowed = true
		if h.full != nil {
			h.full()
		}
	}
	return len(data), nil
}

// tail keeps the last bytes written to it.
type tail struct {
	text  []byte
	limit int
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.text), "\uFFFD") }

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	t.text = t.text[:copy(t.text, t.text[max(len(t.text)-t.limit, 0):])]
	return len(data), nil
}
