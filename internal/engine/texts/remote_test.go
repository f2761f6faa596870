package texts_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestRemoteGivesTheSameResults(t *testing.T) {
	local, fake := modelService(t, choosesErrors)
	remote := texts.Remote(enginetest.New(t, enginetest.WithModel(fake)))
	for name, req := range map[string]*pb.DistillRequest{
		"with a model":      withModel(buildLog(300, 0, 40), 10),
		"odd bytes":         {Source: &pb.DistillRequest_Data{Data: []byte("a\n\xff\nERROR b\n")}, MaxLines: 2},
		"past 4 MiB":        {Source: &pb.DistillRequest_Text{Text: strings.Repeat(strings.Repeat("😀", 50_000)+"\n", 25)}, MaxLines: 24},
		"too small":         {Source: &pb.DistillRequest_Text{Text: "a b c d e f"}, MaxTokens: 1},
		"an unknown handle": {Source: &pb.DistillRequest_Handle{Handle: "unknown"}},
	} {
		want, wantErr := local.Distill(t.Context(), req)
		got, err := remote.Distill(t.Context(), req)
		if wantErr == nil {
			require.NoError(t, err, name)
			assert.True(t, proto.Equal(want, got), name)
			continue
		}
		require.EqualError(t, err, wantErr.Error(), name)
		assert.Equal(t, fault.Of(wantErr).Kind, fault.Of(err).Kind, name)
		assert.Equal(t, fault.Of(wantErr).Reason, fault.Of(err).Reason, name)
	}
}

func TestWhenTheRemoteIsDownOnlyDistillFails(t *testing.T) {
	engine := enginetest.New(t)
	closed, err := client.Dial(engine.Address)
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	cut, err := texts.Remote(closed).CutPages(t.Context(), &pb.CutPagesRequest{Budget: 1, Lengths: []int32{1, 1}})
	require.NoError(t, err)
	assert.Len(t, cut.GetPages(), 2)

	_, err = texts.Remote(closed).Distill(t.Context(), withModel("a", 1))
	require.ErrorContains(t, err, "the budgeting server failed")
	assert.Equal(t, fault.Unavailable, fault.Of(err).Kind)
}
