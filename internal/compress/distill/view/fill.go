package view

import (
	"cmp"
	"slices"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
)

const replyWarning = "the view was trimmed to fit a 4 MiB reply; Peek reads the rest"

// partShare is the share of the budget that a unit too long for it gets at
// first. It grows into whatever the other units leave.
const partShare = 0.2

// candidate is a ranked unit with its price. It holds no text, since many may be very long.
type candidate struct {
	number  int
	cost    cost
	worth   float64
	value   float64 // Worth for each token.
	tooLong bool
}

// fill adds ranked units while the view stays within limit.
func (s *selection) fill(ranked []salience.Unit, limit cost) {
	floor := len(s.picks)
	candidates := s.price(ranked, limit)
	// The first pass overestimates markers; the second spends what that left.
	for range 2 {
		before := len(s.picks)
		for _, c := range candidates {
			s.try(c, limit)
		}
		if s.mayCloseGaps {
			s.closeGaps(limit)
		}
		if len(s.picks) == before {
			break
		}
		s.settle(limit, floor)
	}
	s.spendRest(candidates, limit, floor)
}

// price orders units by what they give for what they cost.
func (s *selection) price(ranked []salience.Unit, limit cost) []candidate {
	const typicalTokenBytes, budgets, leastCandidates = 4, 2.5, 40
	j := s.job
	var terminal split.Terminal
	candidates := make([]candidate, len(ranked))
	for i, unit := range ranked {
		candidates[i] = candidate{number: unit.Number, worth: unit.Worth}
		if j.MaxTokens > 0 {
			candidates[i].cost.tokens = len(j.plainIn(&terminal, j.Text.Unit(unit.Number))) / typicalTokenBytes
		}
	}
	// Counting is the slow part, so only enough to fill the budget a few times
	// over are counted: those that look best by their length.
	s.order(candidates, limit)
	counted := 0
	for i := range candidates {
		if j.MaxTokens > 0 && float64(counted) > budgets*float64(limit.tokens) && i >= leastCandidates {
			candidates = candidates[:i]
			break
		}
		c := &candidates[i]
		c.cost = j.pick(c.number, limit.tokens).cost
		c.tooLong = !c.cost.plus(s.marker).within(limit)
		counted += min(c.cost.tokens, limit.tokens/4)
	}
	s.order(candidates, limit)
	return candidates
}

func (s *selection) order(candidates []candidate, limit cost) {
	if s.job.MaxTokens == 0 {
		return
	}
	for i := range candidates {
		c := &candidates[i]
		paid := float64(c.cost.tokens)
		if paid > float64(limit.tokens) {
			paid = partShare * float64(limit.tokens)
		}
		// A unit also takes its share of max_lines, and of the markers around its block.
		c.value = c.worth / (max(paid, float64(limit.tokens)/float64(limit.units)) + float64(s.marker.tokens)/2)
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.value, a.value), a.number-b.number) })
}

func (s *selection) try(c candidate, limit cost) {
	if s.spent.units >= limit.units || s.has(c.number) {
		return
	}
	if s.needsParents(c.number) {
		s.addWithParents(c.number, limit.times(partShare), limit)
		return
	}
	room := limit.minus(s.spent).minus(s.markersFor(c.number, c.number))
	if c.cost.within(room) {
		s.add(s.job.pick(c.number, limit.tokens))
		return
	}
	if c.cost.bytes > room.bytes && c.cost.tokens <= room.tokens {
		s.warn(replyWarning)
	}
	if share := limit.times(partShare); c.tooLong && share.tokens <= room.tokens && share.bytes <= room.bytes {
		if part, ok := s.part(c.number, share); ok {
			s.add(part)
		}
	}
}

func (s *selection) needsParents(n int) bool {
	_, ok := s.job.missingParents(n, s.has, 0)
	return !ok
}

// spendRest gives what is left of the budget to the best unit that isn't shown
// whole, if that is enough to be worth a cut.
func (s *selection) spendRest(candidates []candidate, limit cost, floor int) {
	for _, c := range candidates {
		at, shown := s.index[c.number]
		if shown && (!s.picks[at].partial || at < floor || s.picks[at].cost == c.cost) ||
			!shown && (s.spent.units >= limit.units || s.needsParents(c.number)) {
			continue
		}
		room := limit.minus(s.spent)
		if shown {
			room = room.plus(s.picks[at].cost)
		} else {
			room = room.minus(s.markersFor(c.number, c.number))
			if share := limit.times(partShare); len(s.picks) > floor && (room.tokens < share.tokens || room.bytes < share.bytes) {
				return
			}
		}
		if s.job.MaxLines > 1 && s.job.MaxTokens > 0 && !s.job.req.GetFlat() {
			// The tokens are meant for many lines, and more of a very long one seldom helps.
			room.tokens = min(room.tokens, limit.times(partShare).tokens)
		}
		if s.showPart(c, room, limit) || shown {
			return
		}
		if room.tokens > 3*s.marker.tokens {
			return // It wasn't for want of room, so the next would fare no better.
		}
	}
}

// showPart shows as much of a unit as room holds, in place of any smaller part.
func (s *selection) showPart(c candidate, room, limit cost) bool {
	const attempts = 4
	for range attempts {
		part, ok := s.part(c.number, room)
		if !ok {
			return false
		}
		before, undo := s.spent, s.dropLast
		if at, shown := s.index[c.number]; shown {
			old := s.picks[at]
			s.picks[at], undo = part, func() { s.picks[at] = old }
		} else {
			s.add(part)
		}
		if s.measure(); s.spent.within(limit) {
			return true
		}
		over := s.spent.minus(limit)
		undo()
		s.spent = before
		room = room.minus(cost{tokens: max(over.tokens, 0), bytes: max(over.bytes, 0)})
	}
	return false
}

// closeGaps shows a gap of blank or tiny units where that costs no more than
// its marker, and max_lines allows.
func (s *selection) closeGaps(limit cost) {
	const widest = 3
	j := s.job
	for _, p := range s.picks {
		var gap []pick
		var total cost
		n := p.number + 1
		for ; n <= j.Last && !s.has(n) && len(gap) < widest && len(j.Text.Unit(n)) < 1<<10; n++ {
			text := j.Shown(n)
			gap = append(gap, pick{number: n, text: text, cost: j.costOf(text, unlimited)})
			total = total.plus(gap[len(gap)-1].cost)
		}
		if len(gap) == 0 || !s.has(n) || s.spent.units+len(gap) > limit.units {
			continue
		}
		marker := j.costOf(j.gapMarker(p.number+1, n-1), unlimited)
		if total.tokens <= marker.tokens && (j.MaxTokens > 0 || total.bytes <= widest*len("\r\n")) {
			for _, unit := range gap {
				s.add(unit)
			}
		}
	}
}
