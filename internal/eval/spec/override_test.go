package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/specfile"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOverride(t *testing.T) {
	base := decoded(t, `{input: a, eval: {model: {name: m, system: s}}, feedback: {client: }, vars: {a: 1, b.c: 2},
		limits: {max_steps: 5, timeout: 1.5s}, context: {distance: {keep: k}, token_budget: 9}}`)
	before := proto.CloneOf(base)
	merged, err := Override(base, decoded(t, `{input: "", eval: {model: {name: n}}, vars: {d: 3}, limits: {timeout: 2s}, context: {window: }}`),
		[]string{"feedback", "vars.b.c", "stop.judge.question"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"input": "", "eval": {"model": {"name": "n"}}, "vars": {"a": "1", "d": "3"},
		"limits": {"maxSteps": 5, "timeout": "2s"}, "context": {"window": {}, "tokenBudget": 9}}`, protojson.Format(merged))
	assert.True(t, proto.Equal(before, base))

	_, err = Override(base, nil, []string{"feedback", "stop.juge"})
	assert.ErrorContains(t, err, `clear[1]: "stop.juge" is no path`)
}

func decoded(t *testing.T, text string) *pb.RunSpec {
	t.Helper()
	s := &pb.RunSpec{}
	_, err := specfile.Decode([]byte(text), "s.yaml", s)
	require.NoError(t, err, text)
	return s
}
