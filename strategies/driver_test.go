package strategies

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

const (
	output   = pb.Role_ROLE_OUTPUT
	feedback = pb.Role_ROLE_FEEDBACK
)

func parseSpec(t testing.TB, format string, args ...any) *pb.RunSpec {
	spec := &pb.RunSpec{}
	require.NoError(t, protojson.Unmarshal(fmt.Appendf(nil, format, args...), spec))
	return spec
}

// driver does a History's caller's duties, with its store in memory.
type driver struct {
	t       testing.TB
	spec    *pb.RunSpec
	history *History
	steps   []StoredStep
	// forgetful restores the history before every call, as a workflow's turns may.
	forgetful bool
	supply    func(*Need) Result
	needs     []*Need
	stepsRead int
}

func newDriver(t testing.TB, spec *pb.RunSpec) *driver {
	history, err := NewHistory(spec)
	require.NoError(t, err)
	return &driver{t: t, spec: spec, history: history, steps: []StoredStep{{Number: 1}}, supply: wellBehaved}
}

func (d *driver) step() int32 { return int32(len(d.steps)) }

func (d *driver) archive(first, last int32) ([]StoredStep, error) {
	steps := d.steps[min(int(first)-1, len(d.steps)):min(int(last), len(d.steps))]
	d.stepsRead += len(steps)
	return steps, nil
}

func (d *driver) restore(step int32) *History {
	history, err := Restore(d.spec, step, d.archive)
	require.NoError(d.t, err)
	return history
}

func (d *driver) store(note []byte) {
	if current := &d.steps[len(d.steps)-1]; len(note) > 0 {
		current.Notes = append(current.Notes, note)
	}
}

func (d *driver) tryFit(ask Ask) (Fitted, error) {
	ask.Step = d.step()
	for calls := 0; ; calls++ {
		require.Less(d.t, calls, 2000, "Fit keeps asking")
		if d.forgetful {
			d.history = d.restore(ask.Step)
		}
		fitted, err := d.history.Fit(ask)
		if err != nil || fitted.Need == nil {
			d.store(fitted.Note)
			return fitted, err
		}
		d.needs = append(d.needs, fitted.Need)
		d.store(d.history.Supply(d.supply(fitted.Need)))
	}
}

func (d *driver) fit() Fitted {
	fitted, err := d.tryFit(Ask{})
	require.NoError(d.t, err)
	return fitted
}

// finish ends the step with an output, and feedback if there is a second text.
func (d *driver) finish(texts ...string) {
	current := &d.steps[len(d.steps)-1]
	current.Output = texts[0]
	d.history.Append(current.Number, output, texts[0])
	if current.HasFeedback = len(texts) > 1; current.HasFeedback {
		current.Feedback = texts[1]
		d.history.Append(current.Number, feedback, texts[1])
	}
	d.steps = append(d.steps, StoredStep{Number: current.Number + 1})
}

// items describes the history as the last prompt showed it.
func (d *driver) items() []*pb.ContextItem {
	var items []*pb.ContextItem
	for _, s := range d.steps[:len(d.steps)-1] {
		items = append(items, d.history.Describe(s.Number, output, s.Output))
		if s.HasFeedback {
			items = append(items, d.history.Describe(s.Number, feedback, s.Feedback))
		}
	}
	return items
}

func (d *driver) count(text string) int {
	counter, err := tokens.Get(d.spec.GetContext().GetTokenizer())
	require.NoError(d.t, err)
	return counter.Count(text)
}

// countMessages is the documented formula, with nothing cached.
func (d *driver) countMessages(messages []*pb.ChatMessage) int {
	perMessage, total := 4, 3
	if d.spec.GetContext().GetTokenizer() == "chars" {
		perMessage, total = 0, 0
	}
	for _, m := range messages {
		total += d.count(m.GetContent()) + perMessage
	}
	return total
}

func hashOf(need *Need) uint32 {
	hash := fnv.New32a()
	fmt.Fprint(hash, need.Distill.GetText(), need.Distill.GetMaxTokens())
	for _, m := range need.Messages {
		fmt.Fprint(hash, m.GetContent())
	}
	return hash.Sum32()
}

func wellBehaved(need *Need) Result {
	if need.Distill == nil {
		return Result{Text: fmt.Sprintf("Gist %d.", hashOf(need)%1000)}
	}
	res, err := distill.Offline(need.Distill)
	if err == nil {
		res.Model = need.Distill.GetModel().GetName()
	}
	return Result{Distilled: res, Err: err}
}

// moody fails in every way that a compressor can, the same way for the same need.
func moody(need *Need) Result {
	switch hashOf(need) % 12 {
	case 0:
		return Result{Err: errors.New("status 500")}
	case 1:
		return Result{Distilled: &pb.DistillResponse{}}
	case 2:
		return Result{Text: strings.Repeat("on and on ", 5000), Distilled: &pb.DistillResponse{Kept: []*pb.Span{{First: 1, Last: 1}, {First: 2, Last: 1 << 30}}}}
	case 3:
		if need.Distill == nil {
			return Result{Text: strings.Repeat("a wordy gist, ", 12)}
		}
	}
	return wellBehaved(need)
}

var fragments = []string{
	"the", "build", "failed", "in", "and", "Ana Ruiz", "it's", "2031-04-17", "$1,250", "=", "{", "});", "/", "//", "'", ".", ". The",
	"日本語のテキスト", "é", "😀", "\t", " ", "\r", "<|endoftext|>", "{{input}}", "```", "ValueError:",
}

func randomLine(r *rand.Rand, words int) string {
	var line strings.Builder
	for range words {
		switch r.IntN(5) {
		case 0:
			fmt.Fprintf(&line, "name_%d ", r.IntN(300))
		case 1:
			line.WriteString(fragments[r.IntN(len(fragments))])
		default:
			line.WriteString(fragments[r.IntN(len(fragments))] + " ")
		}
	}
	return line.String()
}

func randomText(r *rand.Rand) string {
	lines := 1 + r.IntN(10)
	switch r.IntN(24) {
	case 0:
		return ""
	case 1:
		return strings.Repeat([]string{"\n", " ", "x", "語"}[r.IntN(4)], 1+r.IntN(900))
	case 2:
		return randomLine(r, r.IntN(400))
	case 3:
		lines = 90
	}
	texts := make([]string, lines)
	for i := range texts {
		if texts[i] = randomLine(r, r.IntN(9)); r.IntN(40) == 0 {
			texts[i] = fmt.Sprintf("NOTE %d", r.IntN(1e6))
		}
	}
	return strings.Join(texts, "\n")
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// minimumOf reads the minimum budget from the refusal of a budget of 1.
func minimumOf(t testing.TB, spec *pb.RunSpec) int32 {
	spec.Context.TokenBudget = 1
	_, err := NewHistory(spec)
	if err == nil {
		return 1
	}
	var least int32
	_, stated, _ := strings.Cut(err.Error(), "the minimum is ")
	_, scanErr := fmt.Sscan(stated, &least)
	require.NoError(t, scanErr, err)
	return least
}

func setRoom(t testing.TB, r *rand.Rand, spec *pb.RunSpec) {
	spec.Context.Tokenizer = pick(r, "chars", "o200k_base", "cl100k_base")
	room := pick(r, 0, r.Int32N(30), 100+r.Int32N(200), 300+r.Int32N(900))
	if spec.Context.Tokenizer == "chars" {
		room *= 3
	}
	spec.Context.TokenBudget = minimumOf(t, spec) + room
}

// eachSeed runs a property. LINEVAL_SEEDS multiplies the number of seeds.
func eachSeed(t *testing.T, seeds int, property func(t *testing.T, seed uint64)) {
	if times, err := strconv.Atoi(os.Getenv("LINEVAL_SEEDS")); err == nil {
		seeds *= times
	}
	for seed := range uint64(seeds) {
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { property(t, seed) }) {
			return
		}
	}
}
