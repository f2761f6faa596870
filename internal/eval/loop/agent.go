package loop

import (
	"fmt"
	"math"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// IsAgent reports whether the eval is a program with a loop of its own.
func (p *Program) IsAgent() bool { return p.spec.GetEval().GetAgent() != nil }

func (p *Program) compileAgent(agent *pb.AgentEval) (call CommandCall, err error) {
	if call, err = p.compileCommand(&pb.CommandEval{Argv: agent.GetArgv(), Env: agent.GetEnv()}); err != nil {
		return call, err
	}
	// Only the run's own timeout bounds it.
	call.Timeout, call.Stdin = math.MaxInt64, p.input
	if agent.Stdin != nil {
		call.Stdin, err = p.fill(agent.GetStdin())
	}
	return call, fault.Under("stdin", err)
}

// checkAgentAlone refuses the parts of a spec that only lineval's own loop could carry out.
func (p *Program) checkAgentAlone() error {
	spec := p.spec.ProtoReflect()
	for _, name := range []string{"feedback", "stop", "messages", "turns", "tools", "mcp_servers", "tool_choice", "parallel_tool_calls"} {
		if p.IsAgent() && spec.Has(spec.Descriptor().Fields().ByTextName(name)) {
			return fault.Field(name, "can't be set beside eval.agent, which runs its own loop")
		}
	}
	return nil
}

// agentEffect is the whole run. A program can't be taken up halfway, so each try starts afresh.
func (l *Loop) agentEffect() *Effect {
	run := l.head.GetRun()
	if calls := run.GetUsage().GetModelCalls(); calls > 0 {
		l.warn(0, fmt.Sprintf("the agent was started again from the beginning; the usage leaves out the %d model calls of an earlier try", calls))
	}
	run.StepCount, run.Usage, run.OutputHandle = 0, &pb.Usage{}, l.head.GetInputHandle()
	l.head.PreambleHandle, l.head.ElapsedNanos, l.head.WorkspaceMade = "", 0, false
	return &Effect{Purpose: "agent", Agent: &l.program.eval.command, apply: func(r Result) error {
		switch stderr := strings.TrimSpace(r.Stderr); {
		case r.Err != nil:
			return r.Err
		case r.Ends != pb.StopReason_STOP_REASON_UNSPECIFIED:
			l.finish(r.Ends, r.EndsDetail)
			return nil
		case r.Overflowed:
			return errTooLarge()
		case r.ExitCode != 0:
			return fault.New(fault.Precondition, "COMMAND_FAILED", "it exited with code %d: %s", r.ExitCode, stderr)
		}
		// An agent that prints nothing answers with its last reply.
		if text := strings.TrimSpace(r.Text); text != "" || run.GetStepCount() == 0 {
			run.OutputHandle = handle.Of(text)
			l.changes.Texts = append(l.changes.Texts, Text{Handle: run.GetOutputHandle(), Data: text})
		}
		l.finish(pb.StopReason_STOP_REASON_ANSWERED, "the agent exited")
		return nil
	}}
}
