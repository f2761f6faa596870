package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (e engine) fork(id string, after int32, overrides string, clear ...string) *pb.Run {
	e.t.Helper()
	resp, err := e.ForkRun(e.t.Context(), &pb.ForkRunRequest{RunId: id, AfterStep: after, Overrides: enginetest.Spec(e.t, overrides), Clear: clear})
	require.NoError(e.t, err)
	require.Equal(e.t, finished, resp.GetRun().GetState(), resp.GetRun().GetError())
	return resp.GetRun()
}

func (e engine) chats(id string, steps int) (all [][]string) {
	for step := 1; step <= steps; step++ {
		all = append(all, chat(e.prompt(id, step).GetPrompt().GetMessages()))
	}
	return all
}

const compressed = `{input: q, eval: {model: {name: m, system: old}}, context: {distance: , token_budget: 300}, limits: {max_steps: 12}}`

func TestAForkWithNoChangesRepeatsItsParentAndPaysOnlyForNewSteps(t *testing.T) {
	e, fake := startWithModel(t, ramble)
	parent := e.run(compressed)
	fork := e.fork(parent.GetId(), 9, `{}`)
	assert.Equal(t, parent.GetId(), fork.GetParentRunId())
	assert.Len(t, fake.Requests(), 12+3)
	assert.Equal(t, e.outputs(parent.GetId()), e.outputs(fork.GetId()))
	assert.Equal(t, e.chats(parent.GetId(), 12), e.chats(fork.GetId(), 12))
	assert.Equal(t, parent.GetUsage().GetInputTokens(), fork.GetUsage().GetInputTokens())

	again := e.fork(parent.GetId(), 0, `{limits: {max_steps: 2}}`)
	assert.Equal(t, e.outputs(parent.GetId())[:2], e.outputs(again.GetId()))
}

func TestAForkKeepsSharedPromptsAndOutlivesItsAncestors(t *testing.T) {
	e, fake := startWithModel(t, ramble)
	parent := e.run(compressed).GetId()
	want := e.chats(parent, 8)
	child := e.fork(parent, 8, `{eval: {model: {name: m, system: new}}, context: {window: }}`).GetId()
	grandchild := e.fork(child, 10, `{context: {distance: , token_budget: 600}}`).GetId()
	for _, sent := range [][]modeltest.Request{fake.Requests()[12:14], fake.Requests()[16:]} {
		for _, req := range sent {
			want = append(want, chat(req.Messages))
		}
	}
	for _, id := range []string{parent, child} {
		_, err := e.DeleteRun(t.Context(), &pb.DeleteRunRequest{RunId: id})
		require.NoError(t, err)
	}
	_, err := e.CollectGarbage(t.Context(), &pb.CollectGarbageRequest{OlderThan: durationpb.New(0)})
	require.NoError(t, err)

	e.Restart(enginetest.WithModel(fake))
	assert.Equal(t, want, e.chats(grandchild, 12))
	assert.Equal(t, []string{"system: old", "system: new"}, []string{want[7][0], want[8][0]})
	assert.LessOrEqual(t, e.steps(grandchild)[8].GetPromptTokens(), int32(300), "a new strategy keeps the budget")
	assert.Equal(t, want[:3], e.chats(e.fork(grandchild, 3, `{}`).GetId(), 3))
}

func TestForkClearsAndChecksItsRequest(t *testing.T) {
	e := start(t)
	id := e.run(`{eval: {expression: step}, feedback: {expression: "'f'"}, limits: {max_steps: 2}}`).GetId()
	steps := e.steps(e.fork(id, 2, `{limits: {max_steps: 4}}`, "feedback").GetId())
	assert.Equal(t, []string{"f", ""}, []string{steps[1].GetFeedback(), steps[3].GetFeedback()})

	for field, req := range map[string]*pb.ForkRunRequest{
		"after_step":     {RunId: id, AfterStep: 3},
		"clear[0]":       {RunId: id, Clear: []string{"limits.max_stpes"}},
		"overrides.eval": {RunId: id, Clear: []string{"eval"}},
	} {
		_, err := e.ForkRun(t.Context(), req)
		assert.Equal(t, field, refused(t, err, codes.InvalidArgument).Field)
	}
	req := &pb.ForkRunRequest{RunId: id, AfterStep: 1, NewRunId: "twice"}
	for range 2 {
		_, err := e.ForkRun(t.Context(), req)
		require.NoError(t, err)
	}
	req.AfterStep = 2
	_, err := e.ForkRun(t.Context(), req)
	_ = refused(t, err, codes.AlreadyExists)
}
