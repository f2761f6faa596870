package fit_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func request(t *testing.T, format string, args ...any) *pb.CompressRequest {
	req := &pb.CompressRequest{}
	require.NoError(t, protojson.Unmarshal(fmt.Appendf(nil, format, args...), req))
	return req
}

func compress(t *testing.T, e *enginetest.Engine, req *pb.CompressRequest) *pb.CompressResponse {
	res, err := e.Compress(t.Context(), req)
	require.NoError(t, err)
	return res
}

func peek(t *testing.T, e *enginetest.Engine, handle string) (text string) {
	for req := (&pb.PeekRequest{Handle: handle, Raw: true, PageSize: 1e6}); ; {
		page, err := e.Peek(t.Context(), req)
		require.NoError(t, err)
		if text, req.PageToken = text+string(page.GetData()), page.GetNextPageToken(); req.PageToken == "" {
			return text
		}
	}
}

func someLines(r *rand.Rand) string {
	lines := make([]string, 1+r.IntN(12))
	for i := range lines {
		lines[i] = fmt.Sprintf("value_%d is now %d", r.IntN(500), r.IntN(1e4))
	}
	return strings.Join(lines, "\n")
}

func gistModel(t *testing.T) *modeltest.Server {
	return modeltest.New(t, func(req modeltest.Request) modeltest.Response {
		if req.Model == "picker" {
			return modeltest.Response{Text: "1"}
		}
		return modeltest.Response{Text: fmt.Sprint("Gist of ", len(req.Messages[1].GetContent())), InputTokens: 10, OutputTokens: 2}
	})
}

var everyKind = []string{
	`"distance": {}`, `"distance": {"compressor": {"summarize": {"name": "m"}}}`, `"distance": {"compressor": {"distill": {"name": "picker"}}}`,
	`"summary": {"model": {"name": "m"}}`, `"window": {}`, `"mask": {}`, `"linear": {}`,
}

func TestSendingBackItemsGivesThePromptsOfARun(t *testing.T) {
	fake := gistModel(t)
	e := enginetest.New(t, enginetest.WithModel(fake))
	for _, kind := range everyKind {
		r := rand.New(rand.NewPCG(1, 1))
		req := request(t, `{"input": "Go.", "context": {%s, "token_budget": 700}}`, kind)
		outputs, feedback := &pb.ScriptEval{}, &pb.ScriptEval{}
		for range 14 {
			outputs.Outputs, feedback.Outputs = append(outputs.Outputs, someLines(r)), append(feedback.Outputs, someLines(r))
		}
		run, err := e.Evaluate(t.Context(), &pb.EvaluateRequest{Spec: &pb.RunSpec{
			Input: &req.Input, Context: req.Context,
			Eval: &pb.Eval{Kind: &pb.Eval_Script{Script: outputs}}, Feedback: &pb.Eval{Kind: &pb.Eval_Script{Script: feedback}},
		}})
		require.NoError(t, err)
		for i := range 13 {
			req.Items = append(req.Items, &pb.ContextItem{RawData: outputs.Outputs[i]}, &pb.ContextItem{RawData: feedback.Outputs[i], Role: pb.Role_ROLE_FEEDBACK})
			res := compress(t, e, req)
			shown, err := e.GetPrompt(t.Context(), &pb.GetPromptRequest{RunId: run.GetRun().GetId(), Step: int32(i + 2)})
			require.NoError(t, err)
			require.Equal(t, shown.GetPrompt().GetContext(), res.GetPrompt().GetContext(), "%s, step %d", kind, i+2)
			require.True(t, proto.Equal(shown.GetPrompt(), res.GetPrompt()))
			req.Items = res.GetItems()
			if i%2 == 0 {
				for _, item := range req.Items {
					item.RawData = ""
				}
			}
		}
		calls := len(fake.Requests())
		for i, item := range compress(t, e, req).GetItems() {
			assert.Equal(t, req.Items[i].GetTier(), item.GetTier())
			assert.Equal(t, []*pb.ScriptEval{outputs, feedback}[i%2].Outputs[i/2], peek(t, e, item.GetHandle()))
		}
		assert.Len(t, fake.Requests(), calls, "nothing is made twice")
	}
}

func TestReservedTokensPinsAndUsage(t *testing.T) {
	e := enginetest.New(t, enginetest.WithModel(gistModel(t)))
	r := rand.New(rand.NewPCG(2, 2))
	req := request(t, `{"system": "{{not a template}}", "reserved_tokens": 1000, "items": [{"raw_data": "Mind this.", "pinned": true}],
		"context": {"distance": {"compressor": {"summarize": {"name": "m"}}}, "token_budget": 1500}}`)
	for range 30 {
		req.Items = append(req.Items, &pb.ContextItem{RawData: someLines(r)})
	}
	res := compress(t, e, req)
	assert.True(t, res.GetCompacted())
	assert.LessOrEqual(t, res.GetPrompt().GetTokenCount(), int32(500))
	assert.Equal(t, "{{not a template}}", res.GetPrompt().GetMessages()[0].GetContent())
	assert.True(t, strings.HasPrefix(res.GetPrompt().GetContext(), "Mind this.\n[… steps 2-"))
	assert.Positive(t, res.GetUsage().GetModelCalls())
	assert.EqualValues(t, 10*res.GetUsage().GetModelCalls(), res.GetUsage().GetInputTokens())
}

func TestALargeItemIsCutInTheReplyAndComesBackByHandle(t *testing.T) {
	e := enginetest.New(t)
	large := strings.Repeat("a line that is much like every other line\n", 120_000)
	req := request(t, `{"context": {"token_budget": 400, "tokenizer": "chars"}}`)
	req.Items = []*pb.ContextItem{{RawData: large}, {RawData: "small"}}
	first := compress(t, e, req)
	assert.True(t, first.GetItems()[0].GetTruncated())
	assert.False(t, first.GetItems()[1].GetTruncated() || first.GetPrompt().GetTruncated())
	req.Items = first.GetItems()
	second := compress(t, e, req)
	assert.False(t, second.GetCompacted())
	assert.Equal(t, first.GetPrompt().GetContext(), second.GetPrompt().GetContext())
	assert.Equal(t, first.GetItems()[0].GetHandle(), second.GetItems()[0].GetHandle())

	req.Context = nil
	uncut := compress(t, e, req).GetPrompt()
	require.True(t, uncut.GetTruncated())
	require.NoError(t, protojson.Unmarshal([]byte(peek(t, e, uncut.GetHandle())), uncut))
	assert.True(t, uncut.GetContext() == large+"\nsmall")
}

func TestBadRequestsNameTheField(t *testing.T) {
	e := enginetest.New(t, enginetest.WithModel(gistModel(t)))
	const hello = `{"role": "user", "content": "Hello."}`
	for fields, want := range map[string]string{
		`"reserved_tokens": -1`:                                                                    "reserved_tokens: must not be negative",
		`"items": [{"step": 2}, {"step": 1}]`:                                                      "items[1].step: 1 comes after 2",
		`"items": [{"role": 7}]`:                                                                   "items[0].role: must be",
		`"items": [{"raw_data": "a", "truncated": true}]`:                                          "items[0].handle: is required",
		`"context": {"window": {}}`:                                                                "context.token_budget: is required",
		`"input": "A long task.", "context": {"token_budget": 3}`:                                  "the minimum is 11",
		`"state": "AA=="`:                                                                          "state: goes with messages",
		`"input": "a", "messages": [` + hello + `]`:                                                "messages: give messages, or else",
		`"messages": [{"role": "human"}]`:                                                          "messages[0].role: must be one of",
		`"messages": [{"role": "user", "content": 4}]`:                                             "messages[0].content: must be text",
		`"messages": [{"role": "tool", "tool_call_id": "x"}]`:                                      `messages[0].tool_call_id: "x" is no call`,
		`"messages": [` + hello + `], "context": {"token_budget": 3}`:                              "the minimum is 9",
		`"messages": [{"role": "assistant", "tool_calls": [{"id": "x"}]}, {"role": "assistant"}]`:  `messages[0].tool_calls: no tool message answers call "x"`,
		`"context": {"summary": {"model": {"name": "m", "provider": "nope"}}, "token_budget": 99}`: "context.summary.model.provider: ",
	} {
		_, err := e.Compress(t.Context(), request(t, "{%s}", fields))
		assert.Equal(t, codes.InvalidArgument, status.Code(err), fields)
		assert.ErrorContains(t, err, want)
	}
	_, err := e.Compress(t.Context(), request(t, `{"items": [{"handle": "0123"}]}`))
	assert.Equal(t, codes.NotFound, status.Code(err))
	assert.ErrorContains(t, err, "items[0].handle")
	_, err = e.Compress(t.Context(), request(t, `{"input": "a", "items": [{"raw_data": "too long"}], "context": {"simple": {}, "token_budget": 8, "tokenizer": "chars"}}`))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
}
