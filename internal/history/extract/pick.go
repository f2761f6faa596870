package extract

import pb "github.com/lineval/lineval/proto/lineval/v1"

// longestBlock is in units. Longer passages are built from neighbouring blocks.
const longestBlock = 12

// leastGain is for each token of a unit that repeats what is shown, where it is
// better to go on than to leave room unused.
const leastGain = 1e-7

// markerAversion weighs a marker above its cost, for passages rather than scattered lines.
const markerAversion = 1.3

// picker takes blocks greedily, by gain for their cost.
type picker struct {
	room, spent float32
	queue       queue
	picks       []block
	// price is the gain for each token of the last blocks that found room.
	price float32
	// study numbers the blocks looked at, to count a term once in each.
	study int32
}

// block is a run of units of one source, first and last included.
type block struct {
	source, first, last int32
	gain, cost          float32
	// ratio is about gain over cost.
	ratio float32
}

// start clears the choice, and takes what the tiers and forced spans call for.
func (s *Selection) start() {
	s.spent, s.picks = 0, s.picks[:0]
	for i := range s.facts {
		s.facts[i].shown = int32(flag(s.facts[i].given))
	}
	for i := range s.sources {
		s.sources[i].reset(s.costs)
	}
	for i := range s.sources {
		switch src := &s.sources[i]; {
		case src.Use == Shown:
		case src.tier == pb.Tier_TIER_RAW:
			s.takeWhole(i)
		case src.Use == Free || len(src.Forced) > 0 || src.tier == pb.Tier_TIER_LOW || src.tier == pb.Tier_TIER_MEDIUM:
			s.spent += s.openingCost(i)
			src.held = true
			src.eachWithin(src.Forced, func(u int) { s.take(s.measure(i, u, u)) })
		}
	}
	s.reseed()
	// An item at a lighter tier shows at least its best lines.
	for i := range s.sources {
		if src := &s.sources[i]; src.held && src.chosen == 0 && src.Use == Tiered {
			s.takeBestOf(i)
		}
	}
	s.picks = s.picks[:0]
}

func (s *source) reset(costs Costs) {
	s.held, s.chosen, s.spent = s.Use == Shown, 0, 0
	if s.Use == Free {
		s.tier = pb.Tier_TIER_LOW
	}
	s.limit = s.limitAt(s.tier, costs)
	perByte := float32(s.Tokens) / float32(max(len(s.Doc.text), 1))
	end := int32(-1)
	for i, u := range s.Doc.units {
		// A unit pays for the blank lines before it, though it may not need to.
		if u.marks&markAfterSkip != 0 || u.start-end > longestUnit && i == 0 {
			end = u.start - 1
		}
		s.units[i].chosen, s.units[i].cost = false, float32(u.end-end)*perByte
		end = u.end
	}
}

func (s *Selection) takeWhole(i int) {
	src := &s.sources[i]
	if !src.open() {
		s.spent += s.openingCost(i)
	}
	src.held, src.tier = true, pb.Tier_TIER_RAW
	for first := 0; first < len(src.units); first++ {
		if !src.units[first].chosen {
			s.take(s.measure(i, first, first))
		}
	}
}

func (s *Selection) takeBestOf(i int) {
	src := &s.sources[i]
	limit := src.limit
	src.limit = min(limit, s.costs.High)
	var best block
	for first := range src.units {
		if b := s.bestFrom(i, first); b.ratio > best.ratio {
			best = b
		}
	}
	if src.limit = limit; best.ratio > 0 {
		s.take(best)
		s.pushAround(best)
	}
}

// openingCost is what a source costs as a marker alone, where it was folded.
func (s *Selection) openingCost(i int) float32 {
	src := &s.sources[i]
	cost, folds, paid := s.costs.Entry+s.costs.Marker, float32(-1), false
	for _, direction := range [...]int{-1, 1} {
		n := i + direction
		if n >= 0 && n < len(s.sources) && (!s.sources[n].open() || s.sources[n].Place.Step*int32(direction) > src.Place.Step*int32(direction)+1) {
			folds++
		}
		for ; src.Carries > 0 && n >= 0 && n < len(s.sources) && s.sources[n].Place.Step == src.Place.Step && !paid; n += direction {
			paid = s.sources[n].open()
		}
	}
	return cost + s.costs.Step + float32(max(folds, 0)*s.costs.Marker) + float32(flag(!paid)*float32(src.Carries))
}

// gapBefore reports whether a marker would stand before unit u if it were chosen.
func (s *source) gapBefore(u int) bool {
	return u > 0 && (!s.units[u-1].chosen || s.Doc.units[u].marks&markAfterSkip != 0)
}

func (s *source) gapAfter(u int) bool {
	return u+1 < len(s.units) && (!s.units[u+1].chosen || s.Doc.units[u+1].marks&markAfterSkip != 0)
}

// gainOf returns what a unit adds to the prompt and to the block under study.
func (s *Selection) gainOf(src *source, u int) float32 {
	from, to := src.Doc.termsOf(u)
	var gain float32
	for n, id := range src.ids[from:to] {
		f := &s.facts[id]
		switch {
		case f.shown > 0 || f.seenAt == s.study:
			if n == 0 {
				return flag(src.Use == Free) * leastGain * src.units[u].cost
			}
		case n == 0:
			gain += src.units[u].worth
		default:
			gain += f.worth
		}
		f.seenAt = s.study
	}
	return gain
}

// measure returns the cost of a block, and no gain.
func (s *Selection) measure(i, first, last int) block {
	src := &s.sources[i]
	b := block{source: int32(i), first: int32(first), last: int32(last)}
	b.cost = (flag(src.gapBefore(first)) + flag(src.gapAfter(last)) - 1) * s.costs.Marker
	for u := first; u <= last; u++ {
		b.cost += src.units[u].cost
	}
	return b
}

// bestFrom returns the best block that starts at a unit and has room. Its ratio
// is 0 if there is none.
func (s *Selection) bestFrom(i, first int) block {
	s.study++
	src := &s.sources[i]
	return s.search(i, first, func(u int) float32 { return s.gainOf(src, u) })
}

func (s *Selection) search(i, first int, gainOf func(u int) float32) block {
	src := &s.sources[i]
	best := block{source: int32(i), first: int32(first)}
	beside := (flag(src.gapBefore(first)) - 1) * s.costs.Marker
	if !src.open() {
		beside += s.openingCost(i)
	}
	var gain, text float32
	for u := first; u < min(first+longestBlock, len(src.units)) && !src.units[u].chosen; u++ {
		if u > first && src.Doc.units[u].marks&markAfterSkip != 0 {
			break
		}
		text += src.units[u].cost
		markers := beside + float32(flag(src.gapAfter(u))*s.costs.Marker)
		if s.spent+text+beside > s.room {
			break
		}
		gain += gainOf(u)
		// A gap that is shorter than its marker is always closed.
		cost := text + markers
		ratio := (gain + flag(cost <= 0)) / max(text+float32(markers*markerAversion), text/4)
		if ratio > best.ratio && s.spent+cost <= s.room && (src.spent+text <= src.limit || cost <= 0) {
			best.last, best.gain, best.cost, best.ratio = int32(u), gain, cost, ratio
		}
	}
	return best
}

// reseed queues a block from every unit, by gains that ignore what its units share.
func (s *Selection) reseed() {
	s.queue = s.queue[:0]
	for i := range s.sources {
		src := &s.sources[i]
		if src.Use == Shown || src.chosen == len(src.units) {
			continue
		}
		for u := range src.units {
			s.study++
			src.units[u].gain = s.gainOf(src, u)
		}
		for first := range src.units {
			if b := s.search(i, first, func(u int) float32 { return src.units[u].gain }); b.ratio > 0 {
				s.queue = append(s.queue, candidate{b.ratio, b.source, b.first})
			}
		}
	}
	s.queue.order()
}

// fill takes blocks until the room is full. Gains only fall as more is shown, so
// a block that still beats the next one's old ratio is the best.
func (s *Selection) fill() {
	const nearlyFull = 0.985
	for len(s.queue) > 0 && s.spent < s.room*nearlyFull {
		next := s.queue.pop()
		switch b := s.bestFrom(int(next.source), int(next.first)); {
		case b.ratio == 0:
		case len(s.queue) > 0 && b.ratio < s.queue[0].ratio*0.95:
			s.queue.push(candidate{b.ratio, b.source, b.first})
		default:
			opens := !s.sources[b.source].open()
			s.take(b)
			if s.price = min(b.ratio, next.ratio); opens {
				s.pushAll(int(b.source))
			}
			s.pushAround(b)
		}
	}
	if s.spent < s.room*nearlyFull-s.costs.High {
		s.price = 0
	}
}

// pushAround queues the blocks that a choice has made cheaper.
func (s *Selection) pushAround(b block) {
	src := &s.sources[b.source]
	for first := int(b.first) - 1; first >= max(int(b.first)-longestBlock, 0) && !src.units[first].chosen; first-- {
		s.pushFrom(int(b.source), first)
	}
	if next := int(b.last) + 1; next < len(src.units) {
		s.pushFrom(int(b.source), next)
	}
}

func (s *Selection) pushAll(i int) {
	for first := range s.sources[i].units {
		s.pushFrom(i, first)
	}
}

func (s *Selection) pushFrom(i, first int) {
	src := &s.sources[i]
	if b := s.search(i, first, func(u int) float32 { return src.units[u].gain }); b.ratio > 0 {
		s.queue.push(candidate{b.ratio, b.source, b.first})
	}
}

func (s *Selection) take(b block) {
	s.mark(b, true)
	s.picks = append(s.picks, b)
}

// undo gives back the last blocks until the rest have room.
func (s *Selection) undo() {
	for s.spent > s.room && len(s.picks) > 0 {
		last := len(s.picks) - 1
		s.mark(s.picks[last], false)
		s.picks = s.picks[:last]
	}
}

func (s *Selection) mark(b block, chosen bool) {
	src, sign := &s.sources[b.source], 1
	if !chosen {
		sign = -1
	}
	s.spent += float32(float32(sign) * b.cost)
	for u := int(b.first); u <= int(b.last); u++ {
		src.units[u].chosen = chosen
		src.chosen += sign
		src.spent += float32(float32(sign) * src.units[u].cost)
		from, to := src.Doc.termsOf(u)
		for _, id := range src.ids[from:to] {
			s.facts[id].shown += int32(sign)
		}
	}
}
