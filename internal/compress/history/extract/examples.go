package extract

import "strings"

// Examples visits each line and name that could be chosen, for fitting the weights.
func Examples(input *Doc, sources []Source, visit func(m Model, text string, features *Features)) {
	s := gather(input, sources)
	s.eachUnit(func(src *source, i int, features *Features) float32 {
		from, _ := src.Doc.termsOf(i)
		if u := src.Doc.units[i]; !s.facts[src.ids[from]].given {
			visit(Model(src.role), strings.TrimSpace(src.Doc.text[u.start:u.end]), features)
		}
		return features.chance(Model(src.role))
	})
	names := map[uint32]string{}
	for _, src := range sources {
		for text := src.Doc.text; text != ""; {
			word := scanWord(text, 0)
			if word.joined {
				names[word.identity(kindName)] = text[:word.end]
			}
			text = text[max(word.end, 1):]
		}
	}
	for i := range s.facts {
		if f := &s.facts[i]; f.kind == kindName && !f.given {
			visit(Names, names[f.hash], new(f.features()))
		}
	}
}
