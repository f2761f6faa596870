package texts_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestTheModelChoosesAndNeverWrites(t *testing.T) {
	s, server := modelService(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "<think>maybe 9</think>I'd keep 3–2, and 999999999999.", Reasoning: "or 8", InputTokens: 900, OutputTokens: 5}
	})
	long := strings.Repeat("y", 500)
	req := withModel("a\nAPI_KEY=hunter2\n"+long+"\n"+buildLog(9, 0), 4)
	req.Question, req.Model.System = "What broke? {{input}}", "Be brief."
	reply := distill(t, s, req)

	assert.Equal(t, "a\nAPI_KEY=hunter2\n"+long+"\n[… lines 4-12]", reply.GetView())
	assert.Equal(t, "m", reply.GetModel())
	assert.EqualValues(t, 1, reply.GetAsks())
	assert.EqualValues(t, 900, reply.GetUsage().GetInputTokens())
	assert.Empty(t, reply.GetWarnings())

	sent := server.Requests()[0]
	assert.Equal(t, "Be brief.", sent.Messages[0].GetContent())
	assert.Regexp(t, `(?s)^What broke\? \{\{input\}\}\n.*at most 4 .*Answer only with numbers`, promptOf(sent))
	assert.Contains(t, promptOf(sent), "\n1| a\n2| API_KEY=[masked]\n3| "+long[:400]+"\n4| compiled")
}

func TestATextWithinTheBudgetAsksNoModel(t *testing.T) {
	s, server := modelService(t, says("1"))
	reply := distill(t, s, withModel("a\nb\n", 2))
	assert.Equal(t, "a\nb\n", reply.GetView())
	assert.Empty(t, reply.GetModel())
	assert.Empty(t, server.Requests())
}

func TestEachKindOfTextHasItsOwnQuestion(t *testing.T) {
	s, server := modelService(t, says("2"))
	const lines = "a line that is longer than a marker\nb\n"
	follow, prose := withModel(lines, 1), withModel("It ran for a very long while. It failed.", 1)
	follow.Follow, prose.Unit = true, pb.TextUnit_TEXT_UNIT_SENTENCE
	questions := map[string]bool{}
	for i, req := range []*pb.DistillRequest{withModel(lines, 1), withModel(`["a record longer than a marker", "b"]`, 1), follow, prose} {
		assert.Equal(t, []int{2}, numbersIn(distill(t, s, req).GetKept()))
		question, _, _ := strings.Cut(promptOf(server.Requests()[i]), "\n")
		questions[question] = true
	}
	assert.Len(t, questions, 4)
}

func TestNarrowing(t *testing.T) {
	for name, c := range map[string]struct {
		replies []string
		asks    int32
		from    []int // What the view is chosen from.
		trimmed bool
	}{
		"until it fits":     {[]string{"1-9", "2-6", "4, 6"}, 3, []int{4, 6}, false},
		"never adds":        {[]string{"1-4", "4, 20-30"}, 2, []int{4}, false},
		"three rounds":      {[]string{"1-9", "1-7", "1-6", "1-5", "1"}, 4, []int{1, 2, 3, 4, 5}, true},
		"unchanged ends it": {[]string{"1-4", "1-4", "1"}, 2, []int{1, 2, 3, 4}, true},
		"empty ends it":     {[]string{"1-4", "", "1"}, 2, []int{1, 2, 3, 4}, true},
	} {
		s, server := modelService(t, says(c.replies...))
		reply := distill(t, s, withModel(buildLog(40, 0, 30), 3))
		assert.Equal(t, c.asks, reply.GetAsks(), name)
		assert.Zero(t, reply.GetUnanswered(), name)
		assert.Len(t, numbersIn(reply.GetKept()), min(3, len(c.from)), name)
		assert.Subset(t, c.from, numbersIn(reply.GetKept()), name)
		assert.Equal(t, c.trimmed, strings.Contains(warningsOf(reply), "trimmed"), name)

		second := server.Requests()[1]
		assert.Contains(t, promptOf(second), "Which of these should be kept?")
		assert.Less(t, len(rowsOf(second, "")), 10)
	}
}

func TestATokenBudgetIsNarrowedToo(t *testing.T) {
	s, server := modelService(t, says("1-30", "2"))
	req := withModel(buildLog(40, 20), 0)
	req.MaxTokens, req.Tokenizer = 200, "chars"
	reply := distill(t, s, req)
	assert.Equal(t, []int{2}, numbersIn(reply.GetKept()))
	assert.Equal(t, 4, shareOf(server.Requests()[0]))
}

func TestWithNoUsableNumbersTheOfflineViewStands(t *testing.T) {
	log := buildLog(200, 0, 90)
	offline := withModel(log, 10)
	offline.Model, offline.Keep = nil, "unit 7$"
	want := distill(t, offlineService(t), offline)
	require.Contains(t, numbersIn(want.GetKept()), 7)

	for name, c := range map[string]struct {
		response   modeltest.Response
		unanswered int32
	}{
		"prose":          {modeltest.Response{Text: "Lovely weather."}, 0},
		"other numbers":  {modeltest.Response{Text: "0, 201-900"}, 0},
		"only reasoning": {modeltest.Response{Reasoning: "3"}, 0},
		"a refusal":      {modeltest.Response{RawBody: `{"choices":[{"message":{"refusal":"no"}}]}`}, 1},
		"retried errors": {modeltest.Response{Status: http.StatusInternalServerError}, 1},
	} {
		s, _ := modelService(t, func(modeltest.Request) modeltest.Response { return c.response })
		req := withModel(log, 10)
		req.Keep = offline.GetKeep()
		for range 2 { // Nor is it cached.
			reply := distill(t, s, req)
			assert.Equal(t, want.GetView(), reply.GetView(), name)
			assert.Contains(t, warningsOf(reply), "offline selector", name)
			assert.Empty(t, reply.GetModel(), name)
			assert.Equal(t, []int32{1, c.unanswered}, []int32{reply.GetAsks(), reply.GetUnanswered()}, name)
		}
	}
}

func TestInFollowModeChoosingNothingIsAnAnswer(t *testing.T) {
	for _, nothing := range []string{"NONE", ""} {
		s, server := modelService(t, says(nothing))
		req := withModel("old\nERROR a\nb\nunfinish", 0)
		req.Follow, req.FirstLine = true, 2
		reply := distill(t, s, req)
		assert.Equal(t, "[… lines 2-3]", reply.GetView())
		assert.Equal(t, "m", reply.GetModel())
		assert.EqualValues(t, 4, reply.GetNextLine())
		assert.Empty(t, reply.GetWarnings())
		assert.Equal(t, []int{2, 3}, rowsOf(server.Requests()[0], ""))
		assert.Contains(t, promptOf(server.Requests()[0]), "unfinished")
		assert.True(t, distill(t, s, req).GetCached())
	}
}

func TestTheCacheKeyIsTheTextAndEveryFieldButKeep(t *testing.T) {
	s, server := modelService(t, says("5"))
	log := buildLog(40, 0)
	first := withModel(log, 3)
	first.Keep = "unit 9$"
	assert.Equal(t, []int{5, 9}, numbersIn(distill(t, s, first).GetKept()))

	again := withModel("", 3)
	handle := capture(t, s, "", log)
	again.Source, again.Keep = &pb.DistillRequest_Handle{Handle: handle}, "unit 2$"
	hit := distill(t, s, again)
	assert.Equal(t, []int{2, 5}, numbersIn(hit.GetKept()))
	assert.True(t, hit.GetCached())
	assert.Equal(t, "m", hit.GetModel())
	assert.Zero(t, hit.GetAsks())
	assert.Nil(t, hit.GetUsage())
	require.Len(t, server.Requests(), 1)

	capture(t, s, handle, "more\n")
	assert.False(t, distill(t, s, again).GetCached(), "the capture grew")

	for i, change := range []func(*pb.DistillRequest){
		func(r *pb.DistillRequest) { r.Question = "why?" },
		func(r *pb.DistillRequest) { r.MaxLines = 4 },
		func(r *pb.DistillRequest) { r.MaxTokens = 400 },
		func(r *pb.DistillRequest) { r.Tokenizer = "chars" },
		func(r *pb.DistillRequest) { r.Unit = pb.TextUnit_TEXT_UNIT_LINE },
		func(r *pb.DistillRequest) { r.FirstLine = 2 },
		func(r *pb.DistillRequest) { r.Follow = true },
		func(r *pb.DistillRequest) { r.Plain = true },
		func(r *pb.DistillRequest) { r.Model.Name = "n" },
		func(r *pb.DistillRequest) { r.Model.Temperature = new(0.0) },
		func(r *pb.DistillRequest) { r.Model.ExtraBody, _ = structpb.NewStruct(map[string]any{"top_p": 1}) },
	} {
		req := withModel(log, 3)
		change(req)
		reply := distill(t, s, req)
		assert.False(t, reply.GetCached(), i)
		assert.EqualValues(t, 1, reply.GetAsks(), i)
	}
}

func TestAReplyThatWasCutShortIsUsedButNotCached(t *testing.T) {
	s, _ := modelService(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{RawBody: `{"choices":[{"message":{"content":"5, 6-1"},"finish_reason":"length"}]}`}
	})
	for range 2 {
		reply := distill(t, s, withModel(buildLog(40, 0), 3))
		assert.Equal(t, []int{5, 6}, numbersIn(reply.GetKept()))
		assert.Contains(t, warningsOf(reply), "cut short")
		assert.False(t, reply.GetCached())
	}
}

func TestWithoutCacheEveryAskReachesTheModel(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Response { return modeltest.Response{Text: fmt.Sprint(r.Index + 1)} })
	stored, models := openTexts(t), openModels(t, server.Config())
	cached, uncached := texts.New(stored, models), texts.New(stored, models, texts.WithoutCache())
	var chosen []int
	for _, s := range []*texts.Service{uncached, cached, uncached, cached} {
		chosen = slices.Concat(chosen, numbersIn(distill(t, s, withModel(buildLog(9, 0), 3)).GetKept()))
	}
	assert.Equal(t, []int{1, 2, 3, 2}, chosen)
}
