package extract

import "slices"

// taskWordWorths are by role. Where there is feedback, it brings the answers, and
// an output with the task's words only says the task again.
func taskWordWorths(input *Doc, sources []Source) (worths [2]float32) {
	if input == nil {
		return worths
	}
	const fewestTerms = 10
	worths[1] = taskWorth / float32(max(len(input.terms), fewestTerms))
	if !slices.ContainsFunc(sources, func(src Source) bool { return src.Place.IsFeedback() }) {
		worths[0] = worths[1]
	}
	return worths
}

// taskWords counts a unit's words and names that the input has too, each shared among its occurrences.
func (s *Selection) taskWords(src *source, i int) (count float32) {
	from, to := src.Doc.termsOf(i)
	for _, id := range src.ids[from+1 : to] {
		if f := &s.facts[id]; f.inInput {
			count += 1 / float32(f.occurrences)
		}
	}
	return count
}

// rateSentence scores facts higher in sentences with rare words, above all
// words that the task or the newest step has too.
func (s *Selection) rateSentence(src *source, i int) {
	const routine, mostRarity, givenWeight = 0.1, 3, 3
	from, to := src.Doc.termsOf(i)
	var rarity float32
	for _, id := range src.ids[from+1 : to] {
		if f := &s.facts[id]; f.kind == kindWord {
			rare := 1 / float32(f.occurrences)
			rarity += float32(rare * max(rare, flag(f.given)*givenWeight))
		}
	}
	for _, id := range src.ids[from+1 : to] {
		f := &s.facts[id]
		f.sentenceRarity = max(f.sentenceRarity, routine+min(rarity, mostRarity)/mostRarity)
	}
}

// proseShare is near 1 for a role whose texts are a conversation, and small
// where they are code, logs, or thoughts about those.
func (s *Selection) proseShare() (prosy [2]float32) {
	var prose, all [2]int
	for i := range s.sources {
		src := &s.sources[i]
		for _, u := range src.Doc.units {
			// A short line, such as a greeting or a list's item, could be either.
			const leastWidth = 30
			if u.marks&markProse != 0 && u.marks&(markFenced|markIndented) == 0 {
				prose[src.role] += int(u.width)
			} else if u.width < leastWidth && u.marks&(markFenced|markIndented) == 0 {
				continue
			}
			all[src.role] += int(u.width)
		}
	}
	// The outputs are a conversation only if the feedback is one too.
	prose[0], all[0] = prose[0]+prose[1], all[0]+all[1]
	for role := range prosy {
		const least = 0.03
		share := float32(prose[role]) / float32(max(all[role], 1))
		prosy[role] = max(share*share*share*share, least)
	}
	// What the user says matters more than what was said back.
	if all[1] > 0 {
		prosy[0] /= 2
	}
	return prosy
}
