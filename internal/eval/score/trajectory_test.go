package score

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/expr"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestATrajectoryIsMetOrSaysWhatIsMissing(t *testing.T) {
	run := Run{Values: &expr.Values{
		Vars:   map[string]string{"n": "2", "odd": `a", "id": "b`},
		Target: `[{"name": "pay", "kwargs": {"id": 9007199254740993}}, {"function": {"name": "find", "arguments": "{\"id\": \"a\"}"}}]`,
		ToolCalls: []*pb.ToolCall{
			{Name: "find", Arguments: `{"id": "a", "more": {"x": [1, 2.0], "y": null}}`, Result: &pb.ToolResult{}},
			{Name: "find", Arguments: `{"id": "b"}`, Result: &pb.ToolResult{IsError: true}},
			{Name: "pay", Arguments: `{"id": 9007199254740993, "n": 2}`, Result: &pb.ToolResult{}},
			{Name: "note", Arguments: `{"id": "a"`},
		},
	}}
	for source, want := range map[string]string{
		`calls: [name: pay, name: find]`:                                     "",
		`{calls: [name: find, name: pay], in_order: true}`:                   "",
		`{calls: [name: pay, name: find], in_order: true}`:                   "no call of find comes after that of pay",
		`calls: [name: find, {name: find, arguments: {id: a}}]`:              "",
		`calls: [name: pay, name: pay]`:                                      "each call of pay is needed for another expected call",
		`calls: [{name: find, at_least: 3}]`:                                 "calls of find: 2, and at least 3 are needed",
		`calls: [{name: find, at_most: 1}]`:                                  "calls of find: 2, and at most 1 are allowed",
		`calls: [{name: find, is_error: false, at_most: 1}]`:                 "",
		`calls: [{name: erase, at_most: 0}]`:                                 "",
		`calls: [{name: note, is_error: false}]`:                             "calls of note that succeeded: 0, and at least 1 are needed",
		`calls: [{name: note, arguments: {id: a}}]`:                          `calls of note with {"id":"a"}: 0, and at least 1 are needed`,
		`calls: [arguments: {n: "{{vars.n}}"}]`:                              "",
		`calls: [arguments: {more: {y: null, x: [1, 2]}}]`:                   "",
		`calls: [{arguments: {more: {x: [1, 2]}}, at_most: 0}]`:              "",
		`calls: [{arguments: {n: null}, at_most: 0}]`:                        "",
		`calls: [{arguments: {id: "9007199254740992"}, at_most: 0}]`:         "",
		`calls: [{name: find, arguments: {id: "{{vars.odd}}"}, at_most: 0}]`: "",
		`max_calls: 3`:                        "calls in all: 4, and at most 3 are allowed",
		`from_target: true`:                   "",
		`{from_target: true, in_order: true}`: `no call of find with {"id": "a"} comes after that of pay with {"id": 9007199254740993}`,
	} {
		spec := &pb.TrajectoryScorer{}
		_, err := specfile.Decode([]byte(source), "scorer.yaml", spec)
		require.NoError(t, err, source)
		right, detail, err := trajectory(spec, run)
		require.NoError(t, err, source)
		require.Equal(t, want, detail, source)
		require.Equal(t, want == "", right, source)
	}
}
