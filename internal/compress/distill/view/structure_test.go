package view_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(6); {
	case depth > 0 && kind < 2:
		list := make([]any, random.IntN(12))
		for i := range list {
			list[i] = randomValue(random, depth-1)
		}
		return list
	case depth > 0 && kind < 5:
		return map[string]any{"name": fmt.Sprint("n", random.IntN(99)), "a b": randomValue(random, depth-1), "z": randomValue(random, depth-1)}
	case kind == 0:
		return strings.Repeat("日本 error\n", random.IntN(40))
	}
	return random.IntN(1000)
}

// randomOutput joins stretches of several formats, and may cut the result anywhere.
func randomOutput(random *rand.Rand) string {
	var text strings.Builder
	for range 1 + random.IntN(3) {
		repeat := func(head, row string) {
			for i := range 1 + random.IntN(6) {
				text.WriteString(strings.ReplaceAll(head, "#", strconv.Itoa(i)))
				for n := range random.IntN(9) {
					text.WriteString(strings.ReplaceAll(row, "#", strconv.Itoa(n*n)))
				}
			}
		}
		switch kind := random.IntN(10); kind {
		case 0:
			repeat("commit abcdef01#\nAuthor: A\n\n    Subject #\n\ndiff --git a/# b/#\n@@ -1,9 +1,9 @@\n", " same #\n-old main #\n+new #\n")
		case 1:
			repeat("\n./dir#:\n", "file#.go\n")
		case 2:
			repeat("}\n\nfunc F#() {\n", "\tif x == # {\n\t\treturn main(#)\n\t}\n")
		case 3:
			repeat("\nid,name,size\n", "#,main,#\n#,b,1\n")
		case 4:
			repeat("a/#.go:1:x\n", "main/b.go:#:y\n")
		case 5:
			text.WriteString(strings.Repeat("\r50% done", random.IntN(60)) + randomSource(random) + "\n")
		default:
			encoder := json.NewEncoder(&text)
			encoder.SetIndent("", strings.Repeat(" ", kind%2))
			_ = encoder.Encode(randomValue(random, 4))
		}
	}
	if random.IntN(5) == 0 {
		return text.String()[:random.IntN(text.Len()+1)]
	}
	return text.String()
}

var (
	anyMarker  = regexp.MustCompile(`^\[… (part of )?(?:line|record|sentence)s? (\d+)(?:-(\d+))?.*\]$`)
	markerRows = regexp.MustCompile(`(?m)^\[… .*\]$`)
)

// checkStructure checks what holds for every view that isn't flat.
func checkStructure(t *testing.T, job *view.Job, req *pb.DistillRequest, res *pb.DistillResponse) {
	t.Helper()
	source := split.Valid(job.Text.Source())
	require.True(t, utf8.ValidString(res.GetView()))
	if job.MaxTokens > 0 && req.GetKeep() == "" {
		require.LessOrEqual(t, job.Counter.Count(res.GetView()), job.MaxTokens)
	}
	if job.MaxTokens == 0 || job.Counter.Count(source) <= job.MaxTokens {
		require.LessOrEqual(t, len(res.GetView()), len(source), "the view is longer than its text")
	}
	shown, long := map[int]bool{}, 0
	for _, n := range keptUnits(res) {
		if shown[n] = true; len(job.Shown(n)) > len("[… lines 1000-1000: +10 -10]") {
			long++
		}
	}
	if job.MaxLines > 0 && req.GetKeep() == "" && res.GetKeptCount() < res.GetTotalCount() {
		require.LessOrEqual(t, long, job.MaxLines)
	}
	for row := range strings.SplitSeq(res.GetView(), "\n") {
		if marker := anyMarker.FindStringSubmatch(row); marker == nil {
			require.Contains(t, source, row)
		} else if marker[1] != "" {
			n, _ := strconv.Atoi(marker[2])
			shown[n] = true
		}
	}
	if res.GetUnit() != pb.TextUnit_TEXT_UNIT_LINE || job.Whole() {
		return
	}
	o := split.Parse(job.Text.Source())
	lineOf := func(i int) int { return 1 + strings.Count(o.Source[:o.Pieces[i].Start], "\n") }
	for i, piece := range o.Pieces {
		if piece.Parent != split.None && shown[lineOf(i)] && lineOf(int(piece.Parent)) >= job.First {
			require.True(t, shown[lineOf(int(piece.Parent))], "line %d has no parent in:\n%s", lineOf(i), res.GetView())
		}
	}
}

func TestStructuredViewsAreVerbatimWithParentsAndWithinBudget(t *testing.T) {
	for seed := range 500 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 9))
			source, req := randomOutput(random), randomRequest(random)
			req.Flat, req.Plain, req.Follow, req.Keep = false, false, false, []string{"", "", "", "main"}[random.IntN(4)]
			job, err := view.New(source, req)
			if err != nil {
				require.Equal(t, "max_tokens", fault.Of(err).Field)
				return
			}
			res := job.Offline()
			checkStructure(t, job, req, res)
			require.True(t, proto.Equal(res, job.Offline()))
			if !job.Whole() {
				checkStructure(t, job, req, job.Render(view.Choice{Units: random.Perm(job.Last + 3)[:random.IntN(job.Last+3)]}))
			}
		})
	}
}

func FuzzViews(f *testing.F) {
	for seed := range 12 {
		f.Add(randomOutput(rand.New(rand.NewPCG(uint64(seed), 3))), uint8(5))
	}
	f.Fuzz(func(t *testing.T, source string, size uint8) {
		req := &pb.DistillRequest{MaxLines: 1 + int32(size%16), MaxTokens: 40 + 4*int32(size), Tokenizer: "chars", Question: "main n1"}
		job, err := view.New(source, req)
		require.NoError(t, err)
		if !markerRows.MatchString(source) {
			checkStructure(t, job, req, job.Offline())
		}
	})
}
