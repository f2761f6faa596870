package extract

import (
	"math"
	"slices"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	raw    = pb.Tier_TIER_RAW
	low    = pb.Tier_TIER_LOW
	medium = pb.Tier_TIER_MEDIUM
	high   = pb.Tier_TIER_HIGH
)

// The shares of an item that a tier shows at most, and is expected to at least.
var (
	mostShare  = [...]float32{low: 0.7, medium: 0.35, high: 0}
	leastShare = [...]float32{low: 0.35, medium: 0.1, high: 0}
)

// shortfallCost is the share of the price that a tier is charged for showing too little.
const shortfallCost = 0.1

// limitAt returns the most that a source may show at a tier. Before tiers are
// fitted, only its lightest one limits it.
func (s *source) limitAt(tier pb.Tier, costs Costs) float32 {
	if tier = max(tier, s.Lightest); tier <= raw || s.Use == Free {
		return math.MaxFloat32
	}
	return max(mostShare[tier]*float32(s.Tokens), costs.High)
}

// fitTiers gives each role's sources the tiers, heavier with age, that lose the
// least of what a free choice took. It reports whether there are any to give.
func (s *Selection) fitTiers() bool {
	surplus := s.surpluses()
	found := false
	for role := range 2 {
		var order []int
		from := raw
		for i, src := range slices.Backward(s.sources) {
			switch {
			case src.role != role:
			case src.Use == Tiered:
				order = append(order, i)
			case src.Use == Free:
				from = low
			}
		}
		found = found || len(order) > 0
		s.fitRole(order, from, surplus)
	}
	return found
}

type perTier [high + 1]float32

// surpluses returns what each source gains at each tier, less the price of its room.
func (s *Selection) surpluses() []perTier {
	surplus, gains, shown := make([]perTier, len(s.sources)), make([]float32, len(s.sources)), make([]float32, len(s.sources))
	price := max(s.price, leastGain)
	for _, b := range s.picks {
		src := &s.sources[b.source]
		var text float32
		for _, u := range src.units[b.first : b.last+1] {
			text += u.cost
		}
		for tier := low; tier <= high; tier++ {
			within := min(max(src.limitAt(tier, s.costs)-shown[b.source], 0)/text, 1)
			surplus[b.source][tier] += float32(within * max(b.gain-float32(price*b.cost), 0))
		}
		gains[b.source] += b.gain
		shown[b.source] += text
	}
	for i := range s.sources {
		src := &s.sources[i]
		whole := float32(src.Tokens) + s.costs.Entry + float32(src.Carries)
		surplus[i][raw] = gains[i] - float32(price*whole)
		for tier := low; tier < high; tier++ {
			unused := max(float32(leastShare[tier]*float32(src.Tokens))-shown[i], 0) * shortfallCost
			if !src.open() {
				unused += min(whole, s.costs.Entry+s.costs.Step+2*s.costs.Marker+float32(src.Carries))
			}
			surplus[i][tier] -= float32(price * unused)
		}
	}
	return surplus
}

// fitRole finds the best path through the tiers, for sources newest first. No
// tier is skipped unless a source's lightest one calls for that.
func (s *Selection) fitRole(order []int, from pb.Tier, surplus []perTier) {
	const impossible = -math.MaxFloat32
	best := perTier{impossible, impossible, impossible, impossible, impossible}
	best[from] = 0
	came := make([][high + 1]pb.Tier, len(order))
	for n, i := range order {
		src := &s.sources[i]
		next := perTier{impossible, impossible, impossible, impossible, impossible}
		for before := raw; before <= high; before++ {
			lightest := max(before, src.Lightest)
			if lightest == raw && float32(src.Tokens) > s.room/2 {
				lightest = low
			}
			for tier := lightest; tier <= min(max(before+1, lightest), high) && best[before] > impossible; tier++ {
				if total := best[before] + surplus[i][tier]; total > next[tier] {
					next[tier], came[n][tier] = total, before
				}
			}
		}
		best = next
	}
	tier := high
	for lighter := medium; lighter >= raw; lighter-- {
		if best[lighter] > best[tier] {
			tier = lighter
		}
	}
	for n, i := range slices.Backward(order) {
		s.sources[i].tier, tier = tier, came[n][tier]
	}
}

// useLeftover shows the newest sources whole, if all that is new has found room.
func (s *Selection) useLeftover() {
	const enough = 0.85
	var closed [2]bool
	for i := len(s.sources) - 1; i >= 0 && s.spent < s.room*enough; i-- {
		src := &s.sources[i]
		switch {
		case src.Use == Shown || src.tier == raw || closed[src.role]:
		case src.Use == Free || src.Lightest > raw || s.spent+float32(src.Tokens+src.Carries)-src.spent+s.costs.Entry > s.room:
			closed[src.role] = true
		default:
			s.takeWhole(i)
			s.picks = s.picks[:0]
		}
	}
}
