package score

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOnlyAScorerThatNamesTheTargetNeedsOne(t *testing.T) {
	needs := func(s *pb.Scorer) bool { return TargetCheck([]*pb.Scorer{s}) != nil }
	for source, want := range map[string]bool{
		`answer.contains(target)`:             true,
		`"a\"" + target == answer`:            true,
		`answer == "target" // or the target`: false,
		`answer == vars.target_language`:      false,
	} {
		require.Equal(t, want, needs(&pb.Scorer{Kind: &pb.Scorer_Expression{Expression: source}}), source)
	}
	for question, want := range map[string]bool{"Is it {{ target }}?": true, "Is it on target?": false} {
		require.Equal(t, want, needs(&pb.Scorer{Kind: &pb.Scorer_Judge{Judge: &pb.Judge{Question: question}}}), question)
	}
}
