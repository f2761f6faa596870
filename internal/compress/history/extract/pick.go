package extract

// picker takes blocks greedily, by gain for their cost.
type picker struct {
	// forced is the part of spent that was no choice.
	room, spent, forced float32
	queue               queue
	picks               []block
	// price is the least gain for each token that earns a block its room.
	price float32
	// visit numbers the blocks looked at, to count a term once in each.
	visit int32
}

// nearlyAsGood is the ratio to the best block at which one is taken without looking further.
const nearlyAsGood = 0.9

// seed queues every unit that isn't chosen, as the start of a block.
func (s *Selection) seed() {
	s.queue = s.queue[:0]
	for i := range s.sources {
		src := &s.sources[i]
		if !src.Use.isChosenFrom() || src.chosen == len(src.units) {
			continue
		}
		for u := range src.units {
			s.visit++
			src.units[u].gain, src.units[u].queued = s.gainOf(src, u), 0
		}
		s.offer(i, 0, len(src.units)-1)
	}
}

// offer queues the blocks that start at these units, by the most that they could gain.
func (s *Selection) offer(i, first, last int) {
	src := &s.sources[i]
	for u := max(first, 0); u <= min(last, len(src.units)-1); u++ {
		switch unit := &src.units[u]; {
		case unit.chosen:
		case src.gapBefore(u):
			// A block that did better than its first unit would do better still without it.
			s.enqueue(i, u, unit.gain/unit.cost)
		default:
			s.enqueue(i, u, s.bestFrom(i, u, false).ratio)
		}
	}
}

func (s *Selection) enqueue(i, first int, ratio float32) {
	if unit := &s.sources[i].units[first]; ratio > unit.queued {
		unit.queued = ratio
		s.queue.push(candidate{ratio, int32(i), int32(first)})
	}
}

// fill takes blocks until the room is full. Gains only fall as more is shown, so
// a block that still beats the next one's old ratio is the best.
func (s *Selection) fill() {
	const nearlyFull = 0.985
	for len(s.queue) > 0 && s.spent < min(s.room*nearlyFull, s.room-s.costs.Marker/2) {
		next := s.queue.pop()
		i, first := int(next.source), int(next.first)
		if unit := &s.sources[i].units[first]; unit.chosen || unit.queued != next.ratio {
			continue
		}
		s.sources[i].units[first].queued = 0
		var rival float32
		if len(s.queue) > 0 {
			rival = s.queue[0].ratio * nearlyAsGood
		}
		b := s.bestFrom(i, first, false)
		if b.ratio > rival {
			b = s.bestFrom(i, first, true)
		}
		if b.ratio <= rival {
			s.enqueue(i, first, b.ratio)
			continue
		}
		opens := !s.sources[i].open()
		s.take(b)
		if opens {
			s.offer(i, 0, len(s.sources[i].units))
		} else {
			s.offer(i, first-nearby, int(b.last)+1)
		}
	}
}

// nearby is how far back a choice makes blocks cheaper enough to look at again.
const nearby = 4

// retake takes the blocks of an earlier choice, where they still have room and are still news.
func (s *Selection) retake(blocks []block) {
	for _, was := range blocks {
		if b := s.bestFrom(int(was.source), int(was.first), true); b.ratio > 0 && b.ratio >= s.price*nearlyAsGood {
			s.take(b)
		}
	}
}

func (s *Selection) take(b block) {
	if s.sources[b.source].Doc.parents != nil {
		s.takeWithParents(int(b.source), int(b.first), int(b.last))
		return
	}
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
