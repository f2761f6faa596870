package dataset_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/dataset"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestTurnsAreReadAsBenchmarksPublishThem(t *testing.T) {
	for _, content := range []string{
		`{"turns": ["Why?", "2.50"], "category": "math"}`,
		`{"turns": ["Why?", 2.50], "category": "math"}`,
		`{"turns": "[\"Why?\", \"2.50\"]", "category": "math"}`,
		`{"turns": [{"content": "Why?"}, {"role": "user", "content": "2.50"}], "category": "math"}`,
		`{"questions": [{"turns": ["Why?", "2.50"], "category": "math"}]}`,
		"Questions\n\ncategory;Turns\nmath;\"[\"\"Why?\"\", \"\"2.50\"\"]\"\n",
	} {
		sample := readOne(t, &pb.Dataset{TurnsField: "turns"}, dataset.Requirements{}, content)
		require.Equal(t, []string{"Why?", "2.50"}, sample.GetTurns(), content)
		require.Equal(t, map[string]string{"category": "math"}, sample.GetVars(), content)
		require.Equal(t, "Why?", dataset.Opening(sample))
	}
	for content, want := range map[string][]string{
		`{"input": "First", "turns": "[sic] is one turn"}`: {"[sic] is one turn"},
		`{"input": "First", "turns": []}`:                  nil,
		`{"input": "First"}`:                               nil,
	} {
		sample := readOne(t, &pb.Dataset{TurnsField: "turns"}, dataset.Requirements{}, content)
		require.Equal(t, want, sample.GetTurns(), content)
		require.Equal(t, "First", sample.GetInput())
	}
}

func TestAChatIsReadAndItsLastMessageCanBeTheTarget(t *testing.T) {
	for content, target := range map[string]string{
		`{"input": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}], "target": "Yo"}`:        "",
		`{"input": [{"role": " User", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]}`:           "input[-1].content",
		`{"input": [{"role": "system", "content": ""}, {"role": "user", "content": "Hi"}], "target": "Yo"}`: "",
		`{"input": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo"}]}`:                     "input[-1].value",
	} {
		sample := readOne(t, &pb.Dataset{MessagesField: "input", TargetField: target}, scored, content)
		require.Len(t, sample.GetMessages(), 1, content)
		require.Equal(t, []string{"", "Hi", "Yo"}, []string{sample.GetInput(), dataset.Opening(sample), sample.GetTarget()})
		require.Empty(t, sample.GetVars())
	}
}

func TestAChatThatWouldBeMisreadIsRefused(t *testing.T) {
	turns, messages := &pb.Dataset{TurnsField: "c"}, &pb.Dataset{MessagesField: "c"}
	for _, c := range []struct {
		spec          *pb.Dataset
		content, want string
	}{
		{turns, "c\n\"['Why?', 'How?']\"", `line 2: the field "c": "['Why?', 'How?']" is no JSON list`},
		{turns, `{"c": {"first": "Why?"}}`, "is no JSON list"},
		{turns, `{"c": ["Why?", " "]}`, "turn 2 is empty"},
		{turns, `{"c": [{"role": "system", "content": "Be brief."}]}`, "use dataset.messages_field"},
		{turns, `{"c": ["Why?"]}` + "\n" + `{"c": "**[\"How?\"]**"}`, `line 2: the field "c" is no JSON list, and on line 1 it is one`},
		{messages, `{"c": [{"role": "user.", "content": "Hi"}]}`, `line 1: the field "c": messages[0].role`},
		{turns, `{"c": []}`, "no input, turn or message"},
		{turns, `{"d": ["Why?"]}`, `only for "d"; dataset.turns_field says`},
		{turns, "d,e\n1,2", "dataset.turns_field says"},
		{messages, `{"c": ["Why?"]}`, "use dataset.turns_field"},
		{messages, `{"c": [null]}`, "no object with a role"},
		{messages, `{"c": []}`, "no messages"},
		{messages, `{"input": "Why?"}`, "dataset.messages_field says"},
		{&pb.Dataset{TurnsField: "c", TargetField: "c[1]"}, `{"c": ["Why?", "So."]}`, "the eval must not see"},
		{&pb.Dataset{MessagesField: "c", TargetField: "c[0].content"}, `{"c": [{"role": "user", "content": "Hi"}]}`, "the eval would see it"},
	} {
		_, err := dataset.Read([]byte(c.content), c.spec, dataset.Requirements{})
		require.ErrorContains(t, err, c.want, c.content)
	}
}
