package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// same compares texts too long to print.
func same(t *testing.T, want, got string) {
	t.Helper()
	require.True(t, want == got, "want %d bytes, and got %d others", len(want), len(got))
}

func TestTenMegabyteOutputsAreReadInFullWithDefaultLimits(t *testing.T) {
	big := strings.Repeat("日本語 and some more text\n", 10_000_000/29+1)
	e, _ := startWithModel(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: big, InputTokens: 1, OutputTokens: 1}
	})
	run := e.run(`{input: q, eval: {model: {name: m}}, context: {tokenizer: chars}, limits: {max_steps: 2}}`)
	require.True(t, run.GetTruncated(), run.GetError())
	assert.True(t, strings.HasPrefix(big, run.GetOutput()))
	assert.True(t, e.get(run.GetId()).GetTruncated())

	page, err := e.ListSteps(t.Context(), &pb.ListStepsRequest{RunId: run.GetId()})
	require.NoError(t, err)
	require.Len(t, page.GetSteps(), 1)
	assert.True(t, page.GetSteps()[0].GetTruncated())
	assert.NotEmpty(t, page.GetNextPageToken())

	var whole []string
	for resp, err := range e.Watch(t.Context(), run.GetId(), 1) {
		require.NoError(t, err)
		whole = append(whole, resp.GetStep().GetOutput()+resp.GetRun().GetOutput())
	}
	for listed, err := range e.Runs(t.Context(), nil) {
		require.NoError(t, err)
		whole = append(whole, listed.GetOutput())
	}
	prompt := e.prompt(run.GetId(), 2)
	whole = append(whole, prompt.GetPrompt().GetMessages()[0].GetContent(), prompt.GetItems()[0].GetRawData())
	require.Len(t, whole, 5)
	for _, text := range whole {
		same(t, big, text)
	}
}

func TestALargeSpecPromptAndReasoningHaveHandles(t *testing.T) {
	e := start(t)
	big := strings.Repeat("x", 5<<20)
	spec := enginetest.Spec(t, `{context: {tokenizer: chars}, limits: {max_steps: 1}}`)
	spec.Input = &big
	run, err := e.Run(t.Context(), spec, &client.RunOptions{Eval: func(_ context.Context, p *pb.Prompt) (*pb.AdvanceRequest, error) {
		return &pb.AdvanceRequest{Text: "ok", Reasoning: p.GetPrevious()}, nil
	}})
	require.NoError(t, err)
	same(t, big, e.steps(run.GetId())[0].GetReasoning())

	resp, err := e.GetRun(t.Context(), &pb.GetRunRequest{RunId: run.GetId()})
	require.NoError(t, err)
	assert.Nil(t, resp.GetSpec())
	text, err := e.Text(t.Context(), resp.GetSpecHandle())
	require.NoError(t, err)
	same(t, big, enginetest.Spec(t, text).GetInput())
}

func TestRequestsAndRepliesHaveLimits(t *testing.T) {
	e := start(t)
	_, err := e.AppendCapture(t.Context(), &pb.AppendCaptureRequest{Data: make([]byte, 64<<20+1)})
	_ = refused(t, err, codes.ResourceExhausted)

	lengths := make([]int32, 600_000)
	for i := range lengths {
		lengths[i] = 1
	}
	_, err = e.CutPages(t.Context(), &pb.CutPagesRequest{Lengths: lengths, Budget: 1})
	assert.Regexp(t, "(?i)split|send", refused(t, err, codes.ResourceExhausted).Message)

	id := e.run(`eval: {client: }`).GetId()
	run := e.advance(&pb.AdvanceRequest{RunId: id, Step: 1, Text: strings.Repeat("x", 16<<20+1)})
	assert.Equal(t, "OUTPUT_TOO_LARGE", run.GetErrorReason())
	assert.Equal(t, waiting, e.resume(id, nil).GetState())
}

func TestListsPageAndFilter(t *testing.T) {
	e := start(t)
	for i := range 7 {
		eval := []string{`{script: {outputs: [a, b, c, d, e]}}`, `{client: }`}[i%2]
		_, err := e.try(fmt.Sprint("r", i), fmt.Sprintf(`{eval: %s, labels: {third: "%t"}}`, eval, i%3 == 0), false)
		require.NoError(t, err)
	}
	list := func(req *pb.ListRunsRequest) (ids string) {
		for run, err := range e.Runs(t.Context(), req) {
			require.NoError(t, err)
			ids += run.GetId()
		}
		return ids
	}
	assert.Equal(t, "r6r5r4r3r2r1r0", list(&pb.ListRunsRequest{PageSize: 2}))
	assert.Equal(t, "r5r3r1", list(&pb.ListRunsRequest{PageSize: 1, State: waiting}))
	assert.Equal(t, "r6r0", list(&pb.ListRunsRequest{State: finished, Labels: map[string]string{"third": "true"}}))

	req := &pb.ListStepsRequest{RunId: "r0", PageSize: 3}
	first, err := e.ListSteps(t.Context(), req)
	require.NoError(t, err)
	req.PageToken = first.GetNextPageToken()
	second, err := e.ListSteps(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, []int{3, 2}, []int{len(first.GetSteps()), len(second.GetSteps())})
	assert.Empty(t, second.GetNextPageToken())

	for _, req := range []*pb.ListStepsRequest{{RunId: "r2", PageToken: req.GetPageToken()}, {RunId: "r0", PageToken: "junk"}, {RunId: "r0", PageSize: -1}} {
		_, err = e.ListSteps(t.Context(), req)
		_ = refused(t, err, codes.InvalidArgument)
	}
}

func TestPromptItemsPageAndEveryFoldedOneCanBeRead(t *testing.T) {
	e := start(t)
	id := e.run(`{eval: {expression: "'out ' + string(step)"}, feedback: {expression: "'back ' + string(step)"},
		context: {distance: , token_budget: 200, tokenizer: chars}, limits: {max_steps: 520}}`).GetId()
	items := e.prompt(id, 520).GetItems()
	require.Len(t, items, 2*519)
	for i, item := range items {
		require.Equal(t, fmt.Sprint([]string{"out ", "back "}[i%2], i/2+1), item.GetRawData())
	}
	assert.Equal(t, pb.Tier_TIER_FOLDED, items[1].GetTier())
	text, err := e.Text(t.Context(), items[1].GetHandle())
	require.NoError(t, err)
	assert.Equal(t, "back 1", text)

	resp, err := e.GetPrompt(t.Context(), &pb.GetPromptRequest{RunId: id, Step: 520, ItemsAfterStep: 518})
	require.NoError(t, err)
	assert.Len(t, resp.GetItems(), 2)
}
