// Package e2e tests the engine through a real gRPC connection and a real database.
package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/mcptest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestMain(m *testing.M) {
	mcptest.ServeIfAsked()
	goleak.VerifyTestMain(m)
}

const (
	running   = pb.RunState_RUN_STATE_RUNNING
	waiting   = pb.RunState_RUN_STATE_WAITING
	finished  = pb.RunState_RUN_STATE_FINISHED
	failed    = pb.RunState_RUN_STATE_FAILED
	cancelled = pb.RunState_RUN_STATE_CANCELLED
	feedback  = pb.Role_ROLE_FEEDBACK
)

// engine adds shorthands, which fail the test on an error.
type engine struct {
	*enginetest.Engine
	t *testing.T
}

func start(t *testing.T, options ...enginetest.Option) engine {
	t.Helper()
	return engine{enginetest.New(t, options...), t}
}

func startWithModel(t *testing.T, reply func(modeltest.Request) modeltest.Response) (engine, *modeltest.Server) {
	t.Helper()
	fake := modeltest.New(t, reply)
	return start(t, enginetest.WithModel(fake)), fake
}

// in returns the engine for a subtest.
func (e engine) in(t *testing.T) engine { return engine{e.Engine, t} }

func (e engine) try(id, yaml string, background bool) (*pb.Run, error) {
	resp, err := e.Evaluate(e.t.Context(), &pb.EvaluateRequest{RunId: id, Spec: enginetest.Spec(e.t, yaml), Background: background})
	return resp.GetRun(), err
}

func (e engine) run(yaml string) *pb.Run {
	e.t.Helper()
	run, err := e.try("", yaml, false)
	require.NoError(e.t, err)
	return run
}

func (e engine) background(yaml string) string {
	e.t.Helper()
	run, err := e.try("", yaml, true)
	require.NoError(e.t, err)
	return run.GetId()
}

func (e engine) get(id string) *pb.Run {
	e.t.Helper()
	resp, err := e.GetRun(e.t.Context(), &pb.GetRunRequest{RunId: id})
	require.NoError(e.t, err)
	return resp.GetRun()
}

func (e engine) await(id string, state pb.RunState) *pb.Run {
	e.t.Helper()
	enginetest.Eventually(e.t, func() bool { return e.get(id).GetState() == state })
	return e.get(id)
}

func (e engine) resume(id string, limits *pb.Limits) *pb.Run {
	e.t.Helper()
	resp, err := e.ResumeRun(e.t.Context(), &pb.ResumeRunRequest{RunId: id, Limits: limits})
	require.NoError(e.t, err)
	return resp.GetRun()
}

func (e engine) cancel(id string) *pb.Run {
	e.t.Helper()
	resp, err := e.CancelRun(e.t.Context(), &pb.CancelRunRequest{RunId: id})
	require.NoError(e.t, err)
	return resp.GetRun()
}

func (e engine) advance(req *pb.AdvanceRequest) *pb.Run {
	e.t.Helper()
	resp, err := e.Advance(e.t.Context(), req)
	require.NoError(e.t, err)
	return resp.GetRun()
}

func (e engine) steps(id string) (steps []*pb.Step) {
	e.t.Helper()
	for step, err := range e.Steps(e.t.Context(), id, 0) {
		require.NoError(e.t, err)
		steps = append(steps, step)
	}
	return steps
}

func (e engine) outputs(id string) (outputs []string) {
	e.t.Helper()
	for _, step := range e.steps(id) {
		outputs = append(outputs, step.GetOutput())
	}
	return outputs
}

func (e engine) prompt(id string, step int, role ...pb.Role) *pb.GetPromptResponse {
	e.t.Helper()
	req := &pb.GetPromptRequest{RunId: id, Step: int32(step)}
	for _, req.Role = range role {
	}
	resp, err := e.Prompt(e.t.Context(), req)
	require.NoError(e.t, err)
	return resp
}

// chat writes messages as "role: content", for readable differences.
func chat(messages []*pb.ChatMessage) (lines []string) {
	for _, message := range messages {
		lines = append(lines, message.GetRole()+": "+message.GetContent())
	}
	return lines
}

func refused(t *testing.T, err error, code codes.Code) *client.Error {
	t.Helper()
	var typed *client.Error
	require.ErrorAs(t, err, &typed)
	require.Equal(t, code, typed.Code, typed.Message)
	return typed
}

func say(text string) func(modeltest.Request) modeltest.Response {
	return func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: text, InputTokens: 10, OutputTokens: 5}
	}
}

// ramble replies with lines that depend on the whole prompt, so that any
// difference in a prompt shows in every later output.
func ramble(req modeltest.Request) modeltest.Response {
	sum := sha256.Sum256([]byte(req.Model + strings.Join(chat(req.Messages), "\x00")))
	var lines []string
	for i := range 2 + int(sum[0])%5 {
		lines = append(lines, fmt.Sprintf("line %d calls load_%x() in file_%d.go", i, sum[i*2:i*2+2], sum[20+i]%8))
	}
	return modeltest.Response{Text: strings.Join(lines, "\n")}
}
