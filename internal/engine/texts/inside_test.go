package texts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestPeekInsideALine(t *testing.T) {
	const data = `Got {"items": [{"name": "a", "n": [1, 2]}, {"name": "b]", "n": []}, 7], "a \"b": {"x": null}}`
	const rows = "{\"id\": 1}\nplain\n{\n  \"id\": {\"a\": 2}\n}\n"
	long := strings.Repeat("é", 100) + "needle" + strings.Repeat("z", 100)
	s := offlineService(t)
	for name, c := range map[string]struct {
		text string
		req  *pb.PeekRequest
		want string
	}{
		"a value":       {data, &pb.PeekRequest{Path: ".items[1]"}, `{"name": "b]", "n": []}` + "\n"},
		"each":          {data, &pb.PeekRequest{Path: "items[].name"}, "\"a\"\n\"b]\"\n"},
		"a slice":       {data, &pb.PeekRequest{Path: "$.items[0].n[1:]"}, "2\n"},
		"an odd key":    {data, &pb.PeekRequest{Path: `.["a \"b"].x`}, "null\n"},
		"the whole":     {data, &pb.PeekRequest{Path: "."}, data[4:] + "\n"},
		"and a pattern": {data, &pb.PeekRequest{Path: ".items[]", Pattern: "7"}, "7\n"},
		"an array":      {`[{"a": 1}, {"a": 2}]`, &pb.PeekRequest{Path: ".[1].a"}, "2\n"},
		"many values":   {rows, &pb.PeekRequest{Path: ".id"}, "1\n{\"a\": 2}\n"},
		"and a range":   {rows, &pb.PeekRequest{Path: ".id", FirstLine: 2}, "{\"a\": 2}\n"},
		"around": {
			"needle\nhay\n" + long, &pb.PeekRequest{Pattern: "needle", Around: 2},
			"needle\n[… characters 1-98 of line 3]ééneedlezz[… characters 109-206 of line 3]\n",
		},
		"from a character": {"a\n" + long + "\nb\n", &pb.PeekRequest{FirstLine: 2, FirstChar: 99}, long[196:] + "\nb\n"},
	} {
		c.req.Handle = capture(t, s, "", c.text)
		for _, c.req.PageSize = range []int32{0, 3} {
			pages, _ := peekAll(t, s, c.req)
			assert.Equal(t, c.want, strings.Join(pages, ""), name)
		}
	}

	handle := capture(t, s, "", data)
	for field, req := range map[string]*pb.PeekRequest{"path": {Path: ".items[x"}, "around": {Around: -1}, "first_char": {FirstChar: 500}} {
		req.Handle = handle
		_, err := s.Peek(t.Context(), req)
		require.Error(t, err)
		assert.Equal(t, field, fault.Of(err).Field)
	}
	_, err := s.Peek(t.Context(), &pb.PeekRequest{Handle: handle, Path: ".items[3]"})
	assert.Equal(t, fault.NotFound, fault.Of(err).Kind)
}

func TestAModelsChoiceComesWithItsParents(t *testing.T) {
	var diff strings.Builder
	for n := range 9 {
		fmt.Fprintf(&diff, "diff --git a/%d b/%[1]d\n@@ -1,3 +1,4 @@\n%s+ERROR %[1]d\n", n, strings.Repeat(" a line that stays as it was\n", 3))
	}
	s, server := modelService(t, says("12, 24", "24"))
	reply := distill(t, s, withModel(diff.String(), 4))
	assert.Equal(t, []int{19, 20, 24}, numbersIn(reply.GetKept()))
	assert.Contains(t, promptOf(server.Requests()[1]), "24| +ERROR 3 (under: diff --git a/3 b/3 > @@ -1,3 +1,4 @@)\n")
}

func TestAModelChoosesAmongTheValuesOfLongJSON(t *testing.T) {
	var items []string
	for n := range 200 {
		items = append(items, fmt.Sprintf(`{"name":"job-%d","password":"hunter2","note":"number %[1]d."}`, n))
	}
	s, server := modelService(t, func(r modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: fmt.Sprint(rowsOf(r, "number 77."))}
	})
	req := withModel(`{"jobs":[`+strings.Join(items, ",")+"]}", 10)
	req.MaxTokens = 500
	for _, cached := range []bool{false, true} {
		reply := distill(t, s, req)
		assert.Equal(t, cached, reply.GetCached())
		assert.Equal(t, "{\"jobs\":[\n[… part of line 1, to .jobs[77]]\n"+items[77]+",\n[… part of line 1]", reply.GetView())
	}
	assert.Contains(t, promptOf(server.Requests()[0]), `| .jobs[77] "note":"number 77."`)
	assert.NotContains(t, promptOf(server.Requests()[0]), "hunter2")
}
