package strategies

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// view is what one step of a distance run was shown.
type view struct {
	*driver
	Fitted
	items []*pb.ContextItem
	// simple is the prompt that a simple context gives.
	simple *pb.Prompt
	before *view
	// room is the budget less the prompt of step 1.
	room int
	// asked are the needs of this step.
	asked []*Need
}

var invariants = map[string]func(*testing.T, *view){
	"simple until it passes the budget":     simpleUntilFull,
	"the input and the newest come first":   inputAndNewestComeFirst,
	"pinned steps and keep lines come next": pinsComeNext,
	"older is never lighter":                olderIsNeverLighter,
	"every item is shown or marked":         shownOrMarked,
	"compactions aim at the target":         aimsAtTarget,
	"lines are verbatim":                    verbatim,
	"a model makes a tier once":             madeOnce,
}

func TestDistanceInvariants(t *testing.T) {
	eachSeed(t, 24, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 3))
		spec := parseSpec(t, `{"context": {"distance": {"compressor": {%s}, "target_fraction": %v %s}}, "eval": {"client": {"system": %q}} %s}`,
			pick(r, `"extract": {}`, `"extract": {}`, `"distill": {"name": "m"}`, `"summarize": {"name": "m"}`),
			pick(r, 0.7, 0.7, 0.4, 1), pick(r, "", `, "keep": "^NOTE", "pinned_steps": [1, 4, 9]`),
			pick(r, "", "Be brief."), pick(r, "", `, "feedback": {"script": {}}`))
		spec.Input = new("Task: " + randomLine(r, r.IntN(12)))
		setRoom(t, r, spec)
		d := newDriver(t, spec)
		d.supply = pick(r, wellBehaved, moody)
		requireInvariants(t, d, 20, func(int) []string {
			if spec.GetFeedback() == nil {
				return []string{randomText(r)}
			}
			return []string{randomText(r), randomText(r)}
		})
	})
}

var transcripts = flag.String("transcripts", "", "a folder of agents' transcripts to check the invariants on")

func TestDistanceInvariantsOnTranscripts(t *testing.T) {
	if *transcripts == "" {
		t.Skip("needs -transcripts")
	}
	paths, err := filepath.Glob(filepath.Join(*transcripts, "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		var run struct {
			Input             string
			Outputs, Feedback []string
		}
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &run))
		spec := parseSpec(t, `{"context": {"token_budget": 8000, "distance": {}}, "feedback": {"script": {}}}`)
		spec.Input, spec.Context = &run.Input, WithDefaults(spec.Context)
		requireInvariants(t, newDriver(t, spec), len(run.Outputs), func(i int) []string { return []string{run.Outputs[i], run.Feedback[i]} })
	}
}

func requireInvariants(t *testing.T, d *driver, steps int, textsOf func(step int) []string) {
	unlimited := proto.CloneOf(d.spec)
	unlimited.Context.Kind, unlimited.Context.TokenBudget = &pb.ContextStrategy_Simple{Simple: &pb.SimpleContext{}}, 0
	simple := newDriver(t, unlimited)
	room := int(d.spec.Context.TokenBudget - simple.fit().Prompt.GetTokenCount())
	var v *view
	var checking string
	defer func() {
		if t.Failed() && v != nil {
			t.Logf("%s, at step %d under %v:\n%s", checking, d.step(), d.spec.GetContext(), v.Prompt.GetContext())
		}
	}()
	for i := range steps {
		asked := len(d.needs)
		v = &view{driver: d, Fitted: d.fit(), simple: simple.fit().Prompt, before: v, room: room}
		v.items, v.asked = d.items(), d.needs[asked:]
		require.Equal(t, d.countMessages(v.Prompt.GetMessages()), int(v.Prompt.GetTokenCount()))
		require.LessOrEqual(t, v.Prompt.GetTokenCount(), d.spec.Context.TokenBudget)
		for checking = range invariants {
			invariants[checking](t, v)
		}
		texts := textsOf(i)
		d.finish(texts...)
		simple.finish(texts...)
	}
}

func simpleUntilFull(t *testing.T, v *view) {
	for earlier := v; earlier != nil; earlier = earlier.before {
		if earlier.simple.GetTokenCount() > v.spec.GetContext().GetTokenBudget() {
			return
		}
	}
	requireSamePrompt(t, v.simple, v.Prompt)
	require.False(t, v.Compacted)
}

func inputAndNewestComeFirst(t *testing.T, v *view) {
	first := slices.IndexFunc(v.Prompt.GetMessages(), func(m *pb.ChatMessage) bool { return m.GetRole() == "user" })
	require.True(t, strings.HasPrefix(v.Prompt.GetMessages()[first].GetContent(), v.spec.GetInput()))
	if len(v.items) == 0 {
		return
	}
	newest := v.items[len(v.items)-1]
	if 2*v.count(newest.GetRawData()) <= v.room {
		require.Equal(t, pb.Tier_TIER_RAW, newest.GetTier())
	}
	require.LessOrEqual(t, newest.GetTier(), pb.Tier_TIER_LOW)
	require.True(t, strings.HasSuffix(v.Prompt.GetContext(), newest.GetData()))
}

// pinsComeNext checks that they stay while they clearly fit, and never go silently.
func pinsComeNext(t *testing.T, v *view) {
	if v.spec.GetContext().GetDistance().GetKeep() == "" || !v.Compacted {
		return
	}
	const markerAndOverhead = "[… step 10 lines 10-20]\n[… lines 10-20]\n\n\n\n"
	wanted, lost := 0, false
	for i, item := range v.items[:len(v.items)-1] {
		shownBefore := item.GetRawData()
		if i < len(v.before.items) {
			shownBefore = v.before.items[i].GetData()
		}
		if item.GetPinned() && shownBefore != "" {
			wanted += v.count(item.GetRawData() + markerAndOverhead)
			lost = lost || item.GetData() != item.GetRawData() && shownBefore == item.GetRawData()
		}
		for line := range strings.SplitSeq(item.GetRawData(), "\n") {
			if strings.HasPrefix(line, "NOTE") && shownBefore != "" {
				wanted += v.count(line + markerAndOverhead)
				lost = lost || !strings.Contains(item.GetData(), line) && strings.Contains(shownBefore, line)
			}
		}
	}
	if lost {
		rest := v.room - int(v.items[len(v.items)-1].GetTokenCount())
		require.Greater(t, wanted, rest*2/5-v.count(markerAndOverhead))
		require.Contains(t, strings.Join(v.Warnings, "\n"), "gave way")
	}
}

func olderIsNeverLighter(t *testing.T, v *view) {
	older := map[pb.Role]pb.Tier{output: pb.Tier_TIER_HIGH, feedback: pb.Tier_TIER_HIGH}
	for i, item := range v.items {
		if tier := min(item.GetTier(), pb.Tier_TIER_HIGH); !item.GetPinned() {
			require.LessOrEqual(t, tier, older[item.GetRole()], "step %d", item.GetStep())
			older[item.GetRole()] = tier
		}
		if i < len(v.before.itemsOrNone()) && v.before.items[i].GetTier() == pb.Tier_TIER_FOLDED {
			require.Equal(t, pb.Tier_TIER_FOLDED, item.GetTier())
		}
	}
}

func (v *view) itemsOrNone() []*pb.ContextItem {
	if v == nil {
		return nil
	}
	return v.items
}

// shownOrMarked builds the context again from the items alone.
func shownOrMarked(t *testing.T, v *view) {
	var texts []string
	for i := 0; i < len(v.items); i++ {
		item := v.items[i]
		require.Equal(t, v.count(item.GetData()), int(item.GetTokenCount()))
		require.Equal(t, item.GetTier() == pb.Tier_TIER_RAW, item.GetCompressed() == nil)
		if item.GetTier() != pb.Tier_TIER_FOLDED {
			require.Equal(t, item.GetRawData() == "", item.GetData() == "")
			texts = append(texts, item.GetData())
			continue
		}
		for i+1 < len(v.items) && v.items[i+1].GetTier() == pb.Tier_TIER_FOLDED {
			i++
		}
		if last := v.items[i].GetStep(); last == item.GetStep() {
			texts = append(texts, fmt.Sprintf("[… step %d]", last))
		} else {
			texts = append(texts, fmt.Sprintf("[… steps %d-%d]", item.GetStep(), last))
		}
	}
	require.Equal(t, strings.Join(texts, "\n"), v.Prompt.GetContext())
}

func aimsAtTarget(t *testing.T, v *view) {
	if !v.Compacted {
		require.True(t, v.before == nil || strings.HasPrefix(v.Prompt.GetContext(), v.before.Prompt.GetContext()))
		return
	}
	distance := v.spec.GetContext().GetDistance()
	if distance.GetKeep() != "" || v.room < 5*v.count("[… step 10 lines 10-20] [… lines 10-20]") {
		return
	}
	used := v.room - int(v.spec.GetContext().GetTokenBudget()-v.Prompt.GetTokenCount())
	newest := float64(v.items[len(v.items)-1].GetTokenCount()) / float64(v.room)
	require.LessOrEqual(t, float64(used)/float64(v.room), max(distance.GetTargetFraction(), newest+0.25)+0.15)
}

var linesMarker = regexp.MustCompile(`^\[… (?:step \d+ )?lines? (\d+)(?:-(\d+))?\]$`)

// verbatim also checks that markers name every line that isn't shown.
func verbatim(t *testing.T, v *view) {
	if v.spec.GetContext().GetDistance().GetCompressor().GetSummarize() != nil {
		return
	}
	for _, item := range v.items {
		raw, at, marked := item.GetRawData(), 0, map[int]bool{}
		rows := strings.Split(item.GetData(), "\n")
		for _, row := range rows {
			if m := linesMarker.FindStringSubmatch(row); m != nil {
				first, _ := strconv.Atoi(m[1])
				last, _ := strconv.Atoi(m[2])
				for n := first; n <= max(first, last); n++ {
					marked[n] = true
				}
			} else if !layout.IsMarker(row) {
				found := strings.Index(raw[at:], row)
				require.GreaterOrEqual(t, found, 0, "%q of step %d", row, item.GetStep())
				at += found + len(row)
			}
		}
		if len(marked) == 0 || slices.Contains(rows, "[…]") {
			continue
		}
		for i, line := range strings.Split(strings.TrimSuffix(raw, "\n"), "\n") {
			require.True(t, marked[i+1] || slices.Contains(rows, line), "line %d of step %d", i+1, item.GetStep())
		}
	}
}

func madeOnce(t *testing.T, v *view) {
	if v.spec.GetContext().GetDistance().GetCompressor().GetExtract() != nil {
		for _, need := range v.asked {
			require.True(t, need.Distill != nil && need.Distill.GetModel() == nil, "extract asks no model")
		}
		return
	}
	for i, was := range v.before.itemsOrNone() {
		if now := v.items[i]; now.GetTier() == was.GetTier() && strings.Contains(was.GetData(), "summarized]") {
			// Only its keep lines may give way.
			gist, _, _ := strings.Cut(was.GetData(), "\n[… ")
			require.True(t, strings.HasPrefix(now.GetData(), gist) || strings.Contains(now.GetData(), "NOTE"))
		}
	}
	require.LessOrEqual(t, len(v.needs), 4*len(v.items), "three tiers, and a cut if it was oversize")
	for _, need := range v.asked {
		if v.supply(need).Err != nil {
			require.Contains(t, strings.Join(v.Warnings, "\n"), "fell back to extract")
		}
	}
}
