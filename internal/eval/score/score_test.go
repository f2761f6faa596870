package score

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/expr"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOnlyAScorerThatNamesTheTargetNeedsOne(t *testing.T) {
	needs := func(s *pb.Scorer) bool { return TargetCheck([]*pb.Scorer{s}) != nil }
	for source, want := range map[string]bool{
		`answer.contains(target)`:                   true,
		`"a\"" + target == answer`:                  true,
		`answer == "target" // or the target`:       false,
		`answer == vars.target_language`:            false,
		`answer == .target`:                         true,
		`r"\" + target + "" == answer`:              true,
		`answer == """a " target"""`:                false,
		`["a"].exists(target, target == answer)`:    false,
		`[target].exists(target, target == answer)`: true,
	} {
		require.Equal(t, want, needs(&pb.Scorer{Kind: &pb.Scorer_Expression{Expression: source}}), source)
	}
	for question, want := range map[string]bool{"Is it {{ target }}?": true, "Is it on target?": false} {
		require.Equal(t, want, needs(&pb.Scorer{Kind: &pb.Scorer_Judge{Judge: &pb.Judge{Question: question}}}), question)
	}
}

func TestAJudgeThatFailsStillCountsItsUsage(t *testing.T) {
	scorer, err := Compile(&pb.Scorer{Kind: &pb.Scorer_Judge{Judge: &pb.Judge{Model: &pb.ModelEval{Name: "m"}, Question: "Right?"}}})
	require.NoError(t, err)
	given, used := scorer.Score(Run{Values: &expr.Values{}}, Calls{Complete: func(*pb.ModelEval, []*pb.ChatMessage) (Reply, error) {
		return Reply{Usage: &pb.Usage{InputTokens: 7}}, errors.New("the provider cut the prompt")
	}})
	require.Equal(t, "the provider cut the prompt", given.GetError())
	require.Nil(t, given.Value)
	require.EqualValues(t, 7, used.GetInputTokens())
}
