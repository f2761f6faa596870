package view_test

import (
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

var gapMarker = regexp.MustCompile(`^\[… (?:line|record|sentence)(?: (\d+)|s (\d+)-(\d+))\](?:\n|$)`)

// checkView reads a view from its start, as a client would: every unit is shown
// whole, shown in part or under a marker, in order, and `kept` says which.
func checkView(t *testing.T, job *view.Job, res *pb.DistillResponse) (shown int) {
	t.Helper()
	require.True(t, utf8.ValidString(res.GetView()))
	require.EqualValues(t, job.Last-job.First+1, res.GetTotalCount())
	require.EqualValues(t, job.Last+1, res.GetNextLine())
	kept := map[int]bool{}
	for _, n := range keptUnits(res) {
		kept[n] = true
	}
	require.Len(t, kept, int(res.GetKeptCount()))
	if len(kept) == int(res.GetTotalCount()) && job.Whole() {
		return len(kept)
	}
	rest := res.GetView()
	for n := job.First; n <= job.Last; n++ {
		switch gap := gapMarker.FindStringSubmatch(rest); {
		case kept[n]:
			var ok bool
			rest, ok = strings.CutPrefix(rest, job.Shown(n))
			require.True(t, ok, "unit %d is not verbatim", n)
			if job.Text.Kind() == pb.TextUnit_TEXT_UNIT_SENTENCE && kept[n+1] {
				_, end := job.Text.Bounds(n)
				start, _ := job.Text.Bounds(n + 1)
				between := job.Text.Source()[end:start]
				if !strings.HasPrefix(rest, between) {
					between = strings.ReplaceAll(between, "\r", "")
				}
				rest = strings.TrimPrefix(rest, between)
			} else {
				rest = strings.TrimPrefix(rest, "\n")
			}
			delete(kept, n)
			shown++
		case gap != nil:
			require.Equal(t, strconv.Itoa(n), gap[1]+gap[2])
			n, _ = strconv.Atoi(gap[1] + gap[3])
			rest = rest[len(gap[0]):]
		default:
			rest = skipPart(t, rest, job.Shown(n), fmt.Sprintf("\n[… part of %s %d]", job.Text.Noun(), n))
			shown++
		}
	}
	require.Empty(t, rest)
	require.Empty(t, kept)
	return shown
}

// skipPart checks the pieces of a unit at the start of a view, and returns what follows them.
func skipPart(t *testing.T, rest, unit, marker string) string {
	t.Helper()
	pieces := strings.Split(rest, marker)
	require.Greater(t, len(pieces), 1, "no %q", marker)
	require.True(t, strings.HasPrefix(unit, pieces[0]))
	for _, piece := range pieces[1 : len(pieces)-1] {
		require.True(t, strings.Contains(unit, piece[1:]))
	}
	rest = strings.TrimPrefix(pieces[len(pieces)-1], "\n")
	for end := min(len(rest), len(unit)-1); end > 20; end-- {
		if (end == len(rest) || rest[end] == '\n') && strings.HasSuffix(unit, rest[:end]) && len(pieces[0]) > 20 {
			return strings.TrimPrefix(rest[end:], "\n")
		}
	}
	return rest
}

func keptUnits(res *pb.DistillResponse) (numbers []int) {
	for _, span := range res.GetKept() {
		for n := span.GetFirst(); n <= span.GetLast(); n++ {
			numbers = append(numbers, int(n))
		}
	}
	return numbers
}

func randomSource(random *rand.Rand) string {
	words := []string{"error: ", "ok ", "at main.go:12 ", "日本語", "\xff", "\x1b[31m", "\r", "  ", "The end. ", "/", "FAILED ", "🙂", "'s", "12345", "\t"}
	asArray := random.IntN(5) == 0
	rows := make([]string, random.IntN(1<<random.IntN(8)))
	for i := range rows {
		for range random.IntN(1<<random.IntN(9)/(1+7*random.IntN(2)) + 1) {
			rows[i] += words[random.IntN(len(words))]
		}
		if asArray {
			rows[i] = fmt.Sprintf("{\n\"n\": %d, \"text\": \"%s\"}", i, strings.Map(func(r rune) rune { return max(r, ' ') }, rows[i]))
		}
	}
	if asArray {
		return "[" + strings.Join(rows, ",\n") + "]"
	}
	return strings.Join(rows, "\n")
}

func randomRequest(random *rand.Rand) *pb.DistillRequest {
	sometimes := func(bits int) int32 { return random.Int32N(2) * random.Int32N(2<<random.IntN(bits)) }
	return &pb.DistillRequest{
		MaxLines: sometimes(6), MaxTokens: sometimes(8) + sometimes(11), FirstLine: sometimes(4),
		Tokenizer: []string{"", "chars"}[random.IntN(2)], Question: []string{"", "where is main 日本?"}[random.IntN(2)],
		Unit: pb.TextUnit(random.IntN(4)), Plain: random.IntN(2) == 0, Follow: random.IntN(6) == 0,
		Flat: true, // structure_test.go has the rules of the other views.
	}
}

func checkBudget(t *testing.T, job *view.Job, res *pb.DistillResponse) {
	t.Helper()
	if shown := checkView(t, job, res); job.MaxLines > 0 {
		require.LessOrEqual(t, shown, job.MaxLines)
	}
	if job.MaxTokens > 0 {
		require.LessOrEqual(t, job.Counter.Count(res.GetView()), job.MaxTokens)
	}
}

func eachRandomJob(t *testing.T, cases int, test func(*testing.T, *rand.Rand, *pb.DistillRequest, *view.Job)) {
	for seed := range cases {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 7))
			source, req := randomSource(random), randomRequest(random)
			job, err := view.New(source, req)
			if err != nil {
				require.Equal(t, "max_tokens", fault.Of(err).Field)
				require.Less(t, req.GetMaxTokens(), int32(len("[… sentences 100-1000]")))
				return
			}
			test(t, random, req, job)
		})
	}
}

func TestOfflineViewsAreVerbatimCompleteAndWithinBudget(t *testing.T) {
	eachRandomJob(t, 400, func(t *testing.T, _ *rand.Rand, req *pb.DistillRequest, job *view.Job) {
		res := job.Offline()
		checkBudget(t, job, res)
		require.True(t, proto.Equal(res, job.Offline()))

		whole := job.Text.Source()
		if req.GetPlain() {
			whole = split.Plain(whole)
		}
		whole = split.Valid(whole)
		if job.First == 1 && !req.GetFollow() && (job.MaxLines == 0 || job.Text.Len() <= job.MaxLines) &&
			(job.MaxTokens == 0 || job.Counter.Count(whole) <= job.MaxTokens) {
			require.True(t, job.Whole())
			require.Equal(t, whole, res.GetView())
		}
	})
}

func TestAChoiceIsShownOrTrimmedButNeverAddedTo(t *testing.T) {
	eachRandomJob(t, 200, func(t *testing.T, random *rand.Rand, _ *pb.DistillRequest, job *view.Job) {
		if job.Whole() {
			return
		}
		var chosen, valid []int
		for _, n := range random.Perm(job.Last + 3)[:random.IntN(job.Last+3)] {
			if chosen = append(chosen, n, n); n >= job.First && n <= job.Last {
				valid = append(valid, n)
			}
		}
		res := job.Render(view.Choice{Units: chosen})
		checkBudget(t, job, res)
		require.Subset(t, valid, keptUnits(res))
		if job.Fits(chosen) {
			require.ElementsMatch(t, valid, keptUnits(res))
		} else {
			require.Contains(t, strings.Join(res.GetWarnings(), "\n"), "trimmed")
		}
		checkBudget(t, job, job.Render(view.Choice{Units: chosen, Unanswered: []view.Range{{First: job.First, Last: job.Last / 2}}}))
	})
}

func TestKeepOnlyAdds(t *testing.T) {
	eachRandomJob(t, 100, func(t *testing.T, _ *rand.Rand, req *pb.DistillRequest, job *view.Job) {
		want := keptUnits(job.Offline())
		for n, unit := range job.Text.Range(job.First, job.Last) {
			if strings.Contains(unit, "🙂") {
				want = append(want, n)
			}
		}
		req.Keep = "🙂"
		res := job.Offline()
		require.Subset(t, want, keptUnits(res))
		require.Subset(t, keptUnits(res), want)
		if !strings.Contains(strings.Join(res.GetWarnings(), "\n"), "keep") {
			checkBudget(t, job, res)
		}
	})
}
