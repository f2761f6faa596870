package texts_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOddBytesShowAsValidTextAndStayWhole(t *testing.T) {
	s, data := offlineService(t), "ok\n\xff\xfe\nERROR x\n"
	reply := distill(t, s, &pb.DistillRequest{Source: &pb.DistillRequest_Data{Data: []byte(data)}})
	assert.Equal(t, "ok\n\ufffd\ufffd\nERROR x\n", reply.GetView())
	assert.EqualValues(t, 3, reply.GetTotalCount())
	pages, _ := peekAll(t, s, &pb.PeekRequest{Handle: reply.GetHandle(), Raw: true})
	assert.Equal(t, []string{data}, pages)
}

func TestEverySourceGivesTheSameView(t *testing.T) {
	s, log := offlineService(t), buildLog(300, 10, 120)
	text := distill(t, s, &pb.DistillRequest{Source: &pb.DistillRequest_Text{Text: log}, MaxLines: 20})
	assert.Contains(t, text.GetView(), "ERROR: unit 120")
	assert.Empty(t, text.GetModel())

	data := distill(t, s, &pb.DistillRequest{Source: &pb.DistillRequest_Data{Data: []byte(log)}, MaxLines: 20})
	assert.Equal(t, text.GetHandle(), data.GetHandle())
	for _, handle := range []string{text.GetHandle(), capture(t, s, capture(t, s, "", log[:101]), log[101:])} {
		reply := distill(t, s, &pb.DistillRequest{Source: &pb.DistillRequest_Handle{Handle: handle}, MaxLines: 20})
		assert.Equal(t, text.GetView(), reply.GetView())
		assert.Equal(t, handle, reply.GetHandle())
	}
}

func TestFollowingReadsOnlyTheEndOfACapture(t *testing.T) {
	stored := openTexts(t)
	s, log := texts.New(stored, openModels(t, model.Config{})), buildLog(40_000, 0, 39_950)+"unfinished"
	handle := capture(t, s, "", log)
	for i, first := range []int32{39_000, 39_900, 40_001, 50_000} {
		for _, follow := range []bool{true, false} {
			req := &pb.DistillRequest{Source: &pb.DistillRequest_Text{Text: log}, FirstLine: first, Follow: follow, MaxLines: 9, Unit: pb.TextUnit_TEXT_UNIT_LINE}
			want := distill(t, s, req)
			req.Source, want.Handle = &pb.DistillRequest_Handle{Handle: handle}, handle
			stored.read.Store(0)
			assert.Equal(t, want.String(), distill(t, s, req).String())
			if i > 0 { // The first call indexes the lines.
				assert.Less(t, stored.read.Load(), int64(len(log)/3))
			}
		}
	}
}

func TestAnEmptyTextHasAHandle(t *testing.T) {
	s := offlineService(t)
	reply := distill(t, s, &pb.DistillRequest{Source: &pb.DistillRequest_Text{}})
	pages, _ := peekAll(t, s, &pb.PeekRequest{Handle: reply.GetHandle()})
	assert.Equal(t, []string{""}, pages)
}

func TestDistillRefusesBeforeAnyAsk(t *testing.T) {
	s, server := modelService(t, says("1"))
	for field, change := range map[string]func(*pb.DistillRequest){
		"source":         func(r *pb.DistillRequest) { r.Source = nil },
		"handle":         func(r *pb.DistillRequest) { r.Source = &pb.DistillRequest_Handle{} },
		"max_tokens":     func(r *pb.DistillRequest) { r.MaxTokens = 1 },
		"model.name":     func(r *pb.DistillRequest) { r.Model.Name = "" },
		"model.provider": func(r *pb.DistillRequest) { r.Model.Provider = "other" },
		"question":       func(r *pb.DistillRequest) { r.Question = strings.Repeat("why ", 30_000) },
	} {
		req := withModel(buildLog(50, 0), 5)
		change(req)
		_, err := s.Distill(t.Context(), req)
		require.Error(t, err, field)
		assert.Equal(t, field, fault.Of(err).Field)
	}
	_, err := s.Distill(t.Context(), &pb.DistillRequest{Source: &pb.DistillRequest_Handle{Handle: "distill_test.go"}})
	assert.True(t, fault.Is(err, store.ReasonHandleNotFound), err)
	assert.Empty(t, server.Requests())
}

func TestCountTokens(t *testing.T) {
	s := offlineService(t)
	for tokenizer, want := range map[string][]int32{"": {7, 0}, "cl100k_base": {7, 0}, "chars": {13, 0}} {
		reply, err := s.CountTokens(t.Context(), &pb.CountTokensRequest{Texts: []string{"<|endoftext|>", ""}, Tokenizer: tokenizer})
		require.NoError(t, err)
		assert.Equal(t, want, reply.GetCounts())
	}
	_, err := s.CountTokens(t.Context(), &pb.CountTokensRequest{Tokenizer: "words"})
	assert.ErrorContains(t, err, "tokenizer: ")
}

func TestTooManyPagesForOneReply(t *testing.T) {
	_, err := offlineService(t).CutPages(t.Context(), &pb.CutPagesRequest{Lengths: slices.Repeat([]int32{1 << 30}, 400_000), Budget: 1})
	require.ErrorContains(t, err, "in parts")
	assert.Equal(t, fault.Exhausted, fault.Of(err).Kind)
}
