package extract

import "strings"

// Examples visits each line and name that could be chosen, for fitting the weights.
func Examples(input *Doc, sources []Source, visit func(m Model, text string, features *Features)) {
	s, texts := gather(input, sources), map[uint32]string{}
	s.eachUnit(func(src *source, i int, features *Features) float32 {
		from, _ := src.Doc.termsOf(i)
		u := src.Doc.units[i]
		model, _ := src.modelFor()
		if !s.facts[src.ids[from]].given {
			visit(model, strings.TrimSpace(src.Doc.text[u.start:u.end]), features)
		}
		return features.chance(model)
	})
	for _, src := range sources {
		for _, u := range src.Doc.units {
			text := src.Doc.text[u.start:u.end]
			scanTerms(text, src.Doc.styleOf(u.marks), func(t term, start, end int) { texts[t.hash] = text[start:end] })
		}
	}
	_, names := s.sources[0].modelFor()
	for i := range s.facts {
		if f := &s.facts[i]; f.kind == kindName && !f.given {
			visit(names, texts[f.hash], new(f.features(names)))
		}
	}
}
