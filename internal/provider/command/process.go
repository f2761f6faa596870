package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// stopGrace is how long a process has to exit after its input has closed.
const stopGrace = time.Second

// Process is a command that goes on running, and is talked to over its standard streams.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	kill context.CancelFunc
	// exited is closed once ending is set.
	exited chan struct{}
	ending string
}

// Start starts a call's Argv with its Dir and Env. The caller must Stop it.
func (p Policy) Start(call Call) (*Process, error) {
	if err := p.Check(call.Argv); err != nil {
		return nil, err
	}
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, errNotStarted(err)
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, errNotStarted(err)
	}
	defer theirOut.Close()
	ctx, kill := context.WithCancel(context.Background())
	process := &Process{Stdin: stdin, Stdout: stdout, kill: kill, exited: make(chan struct{})}
	cmd, started := p.command(ctx, call), make(chan error, 1)
	go func() {
		defer close(process.exited)
		var ends pipes
		stderr := &tail{limit: maxStderrBytes}
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, ends.drain(stderr)
		err := ends.err
		if err == nil {
			err = supervise(cmd, func() { started <- nil })
		}
		ends.finish()
		if cmd.ProcessState == nil {
			started <- err
			return
		}
		process.ending = fmt.Sprintf("exited with code %d", exitCode(cmd.ProcessState))
		if said := strings.TrimSpace(stderr.String()); said != "" {
			process.ending += ": " + said
		}
	}()
	if err := <-started; err != nil {
		process.Stop()
		return nil, errNotStarted(err)
	}
	return process, nil
}

// Stop closes the process's input, kills it if that doesn't end it, and says how it ended.
func (p *Process) Stop() (ending string) {
	p.Stdin.Close()
	defer time.AfterFunc(stopGrace, p.kill).Stop()
	<-p.exited
	p.kill()
	p.Stdout.Close()
	return p.ending
}
