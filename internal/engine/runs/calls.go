package runs

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/command"
)

// callGroup is a step's tool calls in flight. They outlast a turn, which commits those that have ended.
type callGroup struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running map[string]bool
	ended   chan loop.CallResult
	workers sync.WaitGroup
}

// Busy reports whether tool calls are in flight, which closing the session would interrupt.
func (s *Session) Busy() bool {
	return s != nil && s.calls != nil && len(s.calls.running) > 0 && s.Running()
}

func (s *Session) stopCalls() {
	if s.calls != nil {
		s.calls.cancel()
		s.calls.workers.Wait()
		s.calls = nil
	}
}

// runCalls starts the calls that aren't running yet, and waits until at least one has ended.
func (s *Session) runCalls(ctx context.Context, calls []loop.ToolCall) (result loop.Result) {
	if s.calls == nil {
		s.calls = &callGroup{running: map[string]bool{}, ended: make(chan loop.CallResult, limit.MaxCallsAtOnce)}
		s.calls.ctx, s.calls.cancel = context.WithCancel(context.WithoutCancel(ctx))
	}
	g := s.calls
	for _, call := range calls {
		if !g.running[call.ID] {
			g.running[call.ID] = true
			s.startCall(call)
		}
	}
	select {
	case first := <-g.ended:
		result.Calls = append(result.Calls, first)
	case <-ctx.Done():
	}
	for len(g.ended) > 0 {
		result.Calls = append(result.Calls, <-g.ended)
	}
	for _, ended := range result.Calls {
		delete(g.running, ended.ID)
	}
	if len(result.Calls) == 0 {
		result.Err = ctx.Err()
	}
	return result
}

func (s *Session) startCall(call loop.ToolCall) {
	g, parts, tools, runID := s.calls, s.engine.parts, s.servers.tools, s.run.Head.GetRun().GetId()
	var placed command.Call
	var unplaced error
	if call.Command != nil {
		placed, unplaced = s.commandCall(*call.Command)
	}
	g.workers.Go(func() {
		var result loop.CallResult
		start := time.Now()
		err := catchPanic(parts.Logger, runID, func() (err error) {
			switch {
			case unplaced != nil:
				return unplaced
			case call.Command != nil:
				result = runTool(g.ctx, parts.Commands, placed)
				return result.Err
			}
			answer, err := tools.Call(g.ctx, call.Name, call.Arguments)
			result.Parts, result.IsError, result.Warnings = answer.Parts, answer.IsError, answer.Warnings
			return err
		})
		result.ID, result.Duration, result.Err = call.ID, time.Since(start), err
		g.ended <- result
	})
}

// runTool takes output that is an image or a PDF as that file.
func runTool(ctx context.Context, policy command.Policy, call command.Call) loop.CallResult {
	// A test runner or a compiler may say all that it has to on standard error.
	const stderrBytes = 256 << 10
	call.MaxBytes, call.StderrBytes = limit.MaxResultBytes, stderrBytes
	ran, err := policy.Run(ctx, call)
	result := loop.CallResult{Result: commandResult(ran, err)}
	if ran.Raw != ran.Output && ran.ExitCode == 0 && !ran.Overflowed {
		const sniffed = 512
		kind := http.DetectContentType([]byte(ran.Raw[:min(len(ran.Raw), sniffed)]))
		if strings.HasPrefix(kind, "image/") || kind == "application/pdf" {
			result.Parts = []chat.Part{chat.NewFile(kind, []byte(ran.Raw))}
		}
	}
	return result
}
