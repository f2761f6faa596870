//go:build unix

package soak

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var sampleName = regexp.MustCompile(`sample \d+`)

// startSuite starts tool runs, a few at a time, each with a judge.
func (s *site) startSuite() {
	judge := enginetest.Spec(s.t, `{stop: {judge: {model: {name: judge}, question: "Is it done?"}}}`).GetStop().GetJudge()
	spec := &pb.SuiteSpec{Run: toolSpec(s.t, 1), Dataset: &pb.Dataset{}, Scorers: []*pb.Scorer{{Name: "done", Kind: &pb.Scorer_Judge{Judge: judge}}}}
	spec.Run.Input = nil
	for i := range *runs {
		spec.Dataset.Samples = append(spec.Dataset.Samples, &pb.Sample{Id: fmt.Sprint(i), Input: fmt.Sprint("sample ", i)})
	}
	_, err := s.CreateSuite(s.t.Context(), &pb.CreateSuiteRequest{SuiteId: "s", Spec: spec})
	require.NoError(s.t, err)
	_, err = s.StartSuite(s.t.Context(), &pb.StartSuiteRequest{SuiteId: "s", Background: true, Concurrency: int32(max(*runs/3, 6))})
	require.NoError(s.t, err)
}

// suiteRecords waits for the suite's end, and returns each run with its score.
func (s *site) suiteRecords() (all []record) {
	ctx := s.t.Context()
	var suite *pb.Suite
	for suite == nil || suite.GetState() == pb.SuiteState_SUITE_STATE_RUNNING {
		time.Sleep(50 * time.Millisecond)
		got, err := s.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: "s"})
		require.NoError(s.t, err)
		suite = got.GetSuite()
	}
	require.Equal(s.t, pb.SuiteState_SUITE_STATE_FINISHED, suite.GetState(), suite.GetError())
	require.EqualValues(s.t, *runs, suite.GetProgress().GetDone())
	require.EqualValues(s.t, *runs*(*steps+1), suite.GetProgress().GetUsage().GetModelCalls())
	for result, err := range s.SampleResults(ctx, "s") {
		require.NoError(s.t, err)
		require.NotNil(s.t, result.GetScores()[0].Value)
		r := s.record(ctx, result.GetRunId())
		r.rest = append(r.rest, fmt.Sprint(result.GetSampleId(), result.GetScores()[0].GetValue()))
		all = append(all, r)
	}
	return all
}

func TestASuiteSurvivesKillsAndBadReplies(t *testing.T) {
	t.Parallel()
	calm := newSite(t, time.Minute, answer)
	calm.startSuite()
	want, calls := calm.suiteRecords(), calm.fake.Requests()

	provider := newChaos(t, answer)
	s := newSite(t, patience, provider.reply)
	s.startSuite()
	provider.killOften(len(calls), s.restart)

	require.Equal(t, want, s.suiteRecords())
	s.checkRepeats(calls)
	provider.report(len(calls))
}
