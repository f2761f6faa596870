//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func shell(script string) string { return fmt.Sprintf(`argv: [sh, -c, %q]`, script) }

func TestACommandIsAnEvalOrFeedback(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	run := e.run(`{input: "$(hal); x", eval: {command: {argv: [tr, a-y, b-z]}}, limits: {max_steps: 2}}`)
	assert.Equal(t, []string{"$(ibm); y", "$(jcn); z"}, e.outputs(run.GetId()))

	run = e.run(`{eval: {command: {argv: [cat], stdin: "step {{step}}"}}, answer_pattern: '(\d)', stop: {expression: exit_code == 0},
		feedback: {command: {` + shell(`read n; echo out; printf 'err \377' >&2; exit $((2 - n))`) + `}}}`)
	steps := e.steps(run.GetId())
	require.Len(t, steps, 2)
	assert.Equal(t, "out\nerr \uFFFD", steps[0].GetFeedback())
	assert.Equal(t, new(int32(1)), steps[0].ExitCode)
	assert.Equal(t, new(int32(0)), steps[1].ExitCode)
}

func TestACommandThatGoesWrongFailsTheRunAsItsEval(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	for command, want := range map[string][2]string{
		shell(`echo broken >&2; exit 3`):       {"COMMAND_FAILED", "code 3: broken"},
		shell(`sleep 100`) + `, timeout: 50ms`: {"COMMAND_TIMEOUT", "timed out after 50ms"},
		`argv: [no-such-program]`:              {"COMMAND_NOT_STARTED", "no-such-program"},
		`argv: [yes]`:                          {"OUTPUT_TOO_LARGE", "16 MiB"},
	} {
		run := e.run(`eval: {command: {` + command + `}}`)
		assert.Equal(t, failed, run.GetState())
		assert.Equal(t, want[0], run.GetErrorReason())
		assert.Contains(t, run.GetError(), want[1])
	}
}

func TestNoProcessOutlivesItsStep(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	for name, c := range map[string]struct {
		rest string
		code int32
	}{"a timeout": {`while :; do echo parent; sleep 0.01; done`, 124}, "an exit": {`exit 0`, 0}} {
		t.Run(name, func(t *testing.T) {
			// Reading a FIFO ends when its last writer is gone.
			fifo := filepath.Join(t.TempDir(), "alive")
			require.NoError(t, syscall.Mkfifo(fifo, 0o600))
			gone := make(chan error)
			go func() {
				_, err := os.ReadFile(fifo)
				gone <- err
			}()
			script := `exec 3>` + fifo + `; (while :; do echo child; sleep 0.01; done) & ` + c.rest
			run := e.in(t).run(`{eval: {expression: step}, limits: {max_steps: 1}, feedback: {command: {timeout: 2s, ` + shell(script) + `}}}`)
			step := e.in(t).steps(run.GetId())[0]
			assert.Equal(t, c.code, step.GetExitCode())
			assert.Equal(t, c.code != 0, strings.Contains(strings.Join(step.GetWarnings(), ""), "timed out"))
			require.NoError(t, <-gone)
		})
	}
}

func TestAServerRunsOnlyTheCommandsThatItAllows(t *testing.T) {
	e := start(t, func(parts *setup.Server) { parts.Commands.Allowed = [][]string{{"echo", "a b"}} })
	for _, argv := range []string{`[echo]`, `[echo, a, b]`, `[echo, a b, c]`} {
		_, err := e.try("", `{eval: {expression: step}, feedback: {command: {argv: `+argv+`}}}`, false)
		typed := refused(t, err, codes.PermissionDenied)
		assert.Equal(t, "spec.feedback.command.argv", typed.Field)
		assert.Contains(t, typed.Message, "--allow-command")
	}
	run := e.run(`{eval: {command: {argv: [echo, a b]}}, limits: {max_steps: 1}}`)
	assert.Equal(t, "a b\n", run.GetOutput())
	asking := e.run(`{eval: {client: }, feedback: {command: {argv: [echo, a b]}}}`)

	e.Restart()
	_, err := e.ResumeRun(t.Context(), &pb.ResumeRunRequest{RunId: run.GetId(), Limits: &pb.Limits{MaxSteps: 2}})
	_ = refused(t, err, codes.PermissionDenied)
	_, err = e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: run.GetId()})
	_ = refused(t, err, codes.PermissionDenied)
	_, err = e.Advance(t.Context(), &pb.AdvanceRequest{RunId: asking.GetId(), Step: 1, Text: "x"})
	_ = refused(t, err, codes.PermissionDenied)
}
