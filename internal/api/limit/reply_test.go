package limit

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestCutFitsKeepsPrefixesAndSparesShortTexts(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a日😀")), 0, 200, -1)
	rapid.Check(t, func(t *rapid.T) {
		whole := &pb.Step{Number: 1, Output: text.Draw(t, "output"), Feedback: text.Draw(t, "feedback"), Reasoning: "short"}
		limit := rapid.IntRange(30, 600).Draw(t, "limit")
		step := proto.CloneOf(whole)
		cut := Cut(step, limit, &step.Output, &step.Feedback, &step.Reasoning)
		require.Equal(t, proto.Size(whole) > limit, cut)
		require.Equal(t, !cut, proto.Equal(whole, step))
		require.LessOrEqual(t, proto.Size(step), limit)
		require.Equal(t, "short", step.GetReasoning())
		require.True(t, strings.HasPrefix(whole.GetOutput(), step.GetOutput()) && utf8.ValidString(step.GetOutput()))
	})
}

func FuzzPageToken(f *testing.F) {
	f.Add("junk", int64(7))
	f.Fuzz(func(t *testing.T, token string, position int64) {
		list := ListOf("steps", 1)
		if read, err := list.Position(token); err == nil {
			require.Equal(t, token == "", read == 0)
		}
		read, err := list.Position(list.Token(position))
		require.Equal(t, position <= 0, err != nil)
		require.Equal(t, max(position, 0), read)
		_, err = ListOf("steps", 2).Position(list.Token(position))
		require.Error(t, err)
	})
}
