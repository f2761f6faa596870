package extract

import (
	"math"
	"slices"
	"sort"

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

// skipCost is the share of the room that it is worth to have no tier missing between two others.
const skipCost = 0.04

// limitAt returns the most that a source may show at a tier. Before tiers are
// fitted, only its lightest one limits it.
func (s *source) limitAt(tier pb.Tier, costs Costs) float32 {
	if tier = max(tier, s.Lightest); tier <= raw || s.Use == Partial {
		return math.MaxFloat32
	}
	return max(mostShare[tier]*float32(s.Tokens), costs.High)
}

// fitTiers gives each role's sources the tiers, heavier with age, that lose the
// least of what a free choice took. It reports whether there are any to give.
//
// Lighter tiers bring text that the free choice didn't want, so room gets a
// price, which rises until what is worth that price fits.
func (s *Selection) fitTiers() bool {
	var orders [2][]int
	from := [2]pb.Tier{raw, raw}
	for i := len(s.sources) - 1; i >= 0; i-- {
		switch src := &s.sources[i]; src.Use {
		case Tiered:
			orders[src.role] = append(orders[src.role], i)
		case Partial:
			from[src.role] = low
		}
	}
	if len(orders[0])+len(orders[1]) == 0 {
		return false
	}
	offers := make([]offer, len(s.sources))
	fitsAt := func(price float32) bool {
		s.price = price
		s.makeOffers(offers)
		for role, order := range orders {
			s.fitRole(order, from[role], offers)
		}
		total := s.forced
		for i := range s.sources {
			total += offers[i].cost[s.sources[i].tier]
		}
		return total <= s.room
	}
	prices := []float32{leastGain}
	for _, b := range s.picks {
		prices = append(prices, b.gain/max(b.cost, 1))
	}
	slices.Sort(prices)
	fitsAt(max(prices[sort.Search(len(prices)-1, func(i int) bool { return fitsAt(max(prices[i], leastGain)) })], leastGain))
	return true
}

type perTier [high + 1]float32

// offer is what a source would cost at each tier, and gain less the price of that.
type offer struct {
	cost, surplus perTier
	// gain and text are of the blocks that are worth the price.
	gain, text float32
}

func (s *Selection) makeOffers(offers []offer) {
	clear(offers)
	for _, b := range s.picks {
		src, o := &s.sources[b.source], &offers[b.source]
		if o.gain += b.gain; b.gain < s.price*b.cost {
			continue
		}
		for tier := low; tier <= high; tier++ {
			within := min(max(src.limitAt(tier, s.costs)-o.text, 0)/b.text, 1)
			o.surplus[tier] += float32(within * (b.gain - float32(s.price*b.cost)))
			o.cost[tier] += float32(within * b.cost)
		}
		o.text += b.text
	}
	for i := range s.sources {
		src, o := &s.sources[i], &offers[i]
		if src.Use != Tiered {
			continue
		}
		beside := s.costs.Entry
		o.cost[raw] = float32(src.Tokens) + beside
		o.surplus[raw] = o.gain - float32(s.price*o.cost[raw])
		for tier := low; tier < high; tier++ {
			waste := max(float32(leastShare[tier]*float32(src.Tokens))-o.text, 0) * shortfallCost
			if o.text == 0 && len(src.Forced) == 0 {
				o.cost[tier] = min(o.cost[raw], beside+s.costs.Step+2*s.costs.Marker+s.costs.High/3)
				waste += o.cost[tier]
			}
			o.surplus[tier] -= float32(s.price * waste)
		}
	}
}

// fitRole finds the best path through the tiers, for sources newest first. A
// tier is skipped only where the room is too small to spare for it.
func (s *Selection) fitRole(order []int, from pb.Tier, offers []offer) {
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
			for tier := lightest; tier <= high && best[before] > impossible; tier++ {
				skipped := float32(max(tier-max(before+1, lightest), 0))
				total := best[before] + offers[i].surplus[tier] - float32(skipped*skipCost*s.room*s.price)
				if total > next[tier] {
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
		case src.Use == Partial || src.Lightest > raw || s.spent+float32(src.Tokens)-src.spent+s.costs.Entry > s.room:
			closed[src.role] = true
		default:
			s.takeWhole(i)
			s.picks = s.picks[:0]
		}
	}
}
