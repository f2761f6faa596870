package extract

import (
	"math"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// Features describe a unit or a name. Changing them needs `make train-lookback`.
type Features [28]float32

// Model is a set of weights for Features.
type Model int

// The models.
const (
	OutputLines Model = iota
	FeedbackLines
	Names
	Models
)

func (f *Features) chance(m Model) float32 {
	var sum float32
	for i, weight := range &weights[m] {
		// Here and elsewhere, the conversion forbids a fused multiply-add, which rounds differently.
		sum += float32(weight * f[i])
	}
	return 1 / (1 + exp(-sum))
}

// log2 and exp are rough and quick. The weights are fitted with them.
func log2[N int | uint8 | uint16 | int16 | float32](n N) float32 {
	return float32(float32(math.Float32bits(float32(n)))/(1<<23)) - 127
}

func exp(x float32) float32 {
	power := float32(min(max(x, -30), 30)*math.Log2E) + 127
	return math.Float32frombits(uint32(power * (1 << 23)))
}

func flag(set bool) float32 {
	if set {
		return 1
	}
	return 0
}

// signals are what a unit passes on to its neighbours.
type signals struct {
	recentUse, taskUse, quoted, reread float32
}

func (s *Selection) signalsOf(src *source, i int) (own signals) {
	from, to := src.Doc.termsOf(i)
	for _, id := range src.ids[from+1 : to] {
		own.recentUse, own.taskUse = max(own.recentUse, s.facts[id].recentUse), max(own.taskUse, s.facts[id].taskUse)
	}
	const leastWidth = 16
	if f := &s.facts[src.ids[from]]; src.Doc.units[i].width >= leastWidth {
		own.quoted = flag(int(f.items[0]) > 1-src.role) * f.recency(0)
		own.reread = flag(int(f.items[1]) > src.role)
	}
	return own
}

// spread returns for each unit a mean of the signals around it, weighted by nearness.
func spread(own, around []signals) {
	const keep = 0.8
	step := func(sum *signals, next signals) {
		sum.recentUse += float32((next.recentUse - sum.recentUse) * (1 - keep))
		sum.taskUse += float32((next.taskUse - sum.taskUse) * (1 - keep))
		sum.quoted += float32((next.quoted - sum.quoted) * (1 - keep))
		sum.reread += float32((next.reread - sum.reread) * (1 - keep))
	}
	var before, after signals
	for i := range own {
		around[i] = before
		step(&before, own[i])
	}
	for i := len(own) - 1; i >= 0; i-- {
		a := &around[i]
		a.recentUse, a.taskUse, a.quoted, a.reread = a.recentUse+after.recentUse, a.taskUse+after.taskUse, a.quoted+after.quoted, a.reread+after.reread
		step(&after, own[i])
	}
}

func (s *Selection) unitFeatures(src *source, i int, own, around signals) Features {
	u := src.Doc.units[i]
	from, _ := src.Doc.termsOf(i)
	f := &s.facts[src.ids[from]]
	is := func(m marks) float32 { return flag(u.marks&m != 0) }
	return Features{
		1,
		flag(int(f.items[0]) > 1-src.role), log2(f.items[0] + 1), f.recency(0),
		flag(int(f.items[1]) > src.role), log2(f.items[1] + 1), f.recency(1),
		log2(f.lastSeen() + 1), log2(src.age + 1), log2(f.smallest), log2(u.width),
		own.recentUse, own.taskUse, around.recentUse, around.taskUse, around.quoted, around.reread,
		is(markProse), flag(u.marks&(markFenced|markCode) != 0 || src.Kind == layout.Arguments), is(markIndented), is(markComment), is(markNumbered),
		is(markError), is(markOpensBlock), is(markAssigns), is(markPiece),
		log2(f.occurrences) - log2(f.items[0]+f.items[1]), flag(src.age == 0),
	}
}

func (f *fact) features() Features {
	is := func(u uses) float32 { return flag(f.uses&u != 0) }
	return Features{
		1,
		flag(f.items[0] > 0), log2(f.items[0] + 1), f.recency(0),
		flag(f.items[1] > 0), log2(f.items[1] + 1), f.recency(1),
		log2(f.lastSeen() + 1), log2(f.occurrences), log2(f.smallest), log2(f.length),
		log2(f.bestLineScore + 1.0/1024), f.nearbyUse,
		is(useCalled), is(useMember), is(usePath), is(useQuoted), is(useCapital), is(useAssigned),
	}
}
