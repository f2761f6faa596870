package split

import "strings"

// nestLists puts an item of a list under the one that it is indented below, so
// that it can't be read as part of another.
func (p *parser) nestLists() {
	var open []block
	for i := range p.Pieces {
		piece := &p.Pieces[i]
		if piece.Role != Content || piece.Format != Lines && piece.Format != Document {
			continue
		}
		indent, text := indentOf(p.Text(i), Lines)
		for len(open) > 0 && open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		if !isListItem(text) {
			continue
		}
		if len(open) > 0 {
			piece.Parent = open[len(open)-1].piece
		}
		open = append(open, block{int32(i), indent})
	}
}

func isListItem(text string) bool {
	digits := countDigits(text)
	return hasAnyPrefix(text, "- ", "* ", "• ") || digits > 0 && strings.HasPrefix(text[digits:], ". ")
}
