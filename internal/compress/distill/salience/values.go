package salience

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// field is a table's column, or what has one path in each of the data's records.
type field struct {
	count int32
	// parent is the field that holds this one, or nil.
	parent *field
	id     uint64
	// Of its values, how many have a text, and a pattern, that occurs under 2, 4, 8… times.
	texts, patterns [32]int32
	// keys is the same for the fields that it holds.
	keys [32]int32
	// numbers are a sample, sorted once all are read.
	numbers   []float64
	low, high float64
	numeric   int32
	scored    int32
	absence   float32 // How unusual it is for a record to have this field.
	// freeKey says that it is one of many rare keys, as in a map of labels or dependencies.
	freeKey bool
}

// valueCounter finds the values that differ from the others of their field.
type valueCounter struct {
	fields map[uint64]*field
	counts []int32 // By hash. A collision only makes a value seem less rare.
}

// value is one cell or scalar.
type value struct {
	field *field
	piece int
	text  string
}

// scoreValues favours the records and rows that stand out, then one that is typical, then the others' names.
func (s *pieceScorer) scoreValues() {
	const mostCounts = 1 << 24
	c := &valueCounter{fields: map[uint64]*field{}}
	values := s.values(c)
	if len(values) == 0 {
		return
	}
	c.counts = make([]int32, min(8<<bits.Len(uint(len(values))), mostCounts))
	slots := make([][2]uint32, len(values))
	for i, v := range values {
		slots[i] = c.add(v)
	}
	for i, v := range values {
		v.field.texts[bits.Len32(uint32(c.counts[slots[i][0]]))]++
		v.field.patterns[bits.Len32(uint32(c.counts[slots[i][1]]))]++
	}
	for _, f := range c.fields {
		slices.Sort(f.numbers)
		for i := 1; i < len(f.texts); i++ {
			f.texts[i] += f.texts[i-1]
			f.patterns[i] += f.patterns[i-1]
		}
	}
	odd, repeats := make([]float32, len(s.Pieces)), map[uint32]int32{}
	for i, v := range values {
		oddness := c.oddness(v, slots[i])
		if s.Pieces[v.piece].Index != split.None && v.field.numeric == 0 {
			oddness /= 2 // A list of tags or names is expected to vary.
		}
		if oddness > worthBody {
			// The second of a kind says less than the first of another.
			oddness /= 1 + float32(repeats[slots[i][0]])/8
			repeats[slots[i][0]]++
		}
		// A row counts by its oddest cell, and a little by the others.
		odd[v.piece] = max(odd[v.piece], oddness) + min(odd[v.piece], oddness)/8
		s.worth[v.piece] = s.ordinaryWorth(v) + odd[v.piece]
		v.field.scored++
	}
	s.liftSiblings(odd, 0.3, s.worth)
}

// ordinaryWorth is a value's worth if nothing about it is odd.
func (s *pieceScorer) ordinaryWorth(v value) float32 {
	const firstRows = 3
	piece, depth := s.Pieces[v.piece], float32(s.depth[v.piece])
	switch f := v.field; {
	case piece.Format == split.Table && (f.scored < firstRows || f.scored == f.count-1):
		return 0.4
	case piece.Format == split.Table:
		return worthBody
	case f.freeKey:
	case f.count == 1 && f.absence == 0:
		// Each object's first field, so that every key near the top is seen, before any object's twentieth.
		return worthBody + 0.6/(1+depth/4)/(1+float32(v.piece-int(max(piece.Container, 0)))/32)
	case f.scored == 0:
		return worthBody + 0.3/(1+depth/8)
	case piece.Role == split.Name:
		return worthBody + 0.2/(1+depth/4)
	}
	return worthBody / (1 + depth/8)
}

// liftSiblings adds to worth a share of the best score among each piece's siblings, fading with distance.
func (s *pieceScorer) liftSiblings(scores []float32, share float32, worth []float32) {
	const fadeLines = 16
	holder := func(piece split.Piece) int32 {
		switch piece.Format {
		case split.Table, split.Listing, split.Search:
			return split.None
		case split.Code:
			return piece.Parent
		}
		if piece.Index != split.None {
			return split.None
		}
		return piece.Container
	}
	best := make([]int32, len(s.Pieces)) // 0 is none: the first piece is in nothing.
	for i, piece := range s.Pieces {
		if at := holder(piece); at != split.None && scores[i] > 0 && (best[at] == 0 || scores[i] > scores[best[at]]) {
			best[at] = int32(i)
		}
	}
	for i, piece := range s.Pieces {
		if at := holder(piece); at != split.None && best[at] != 0 && int(best[at]) != i && s.worth[i] > 0 {
			distance := math.Abs(float64(i - int(best[at])))
			worth[i] += max(0, share*scores[best[at]]/(1+float32(distance)/fadeLines)-scores[i])
		}
	}
}

// values returns the scalars of the text's data and the cells of its tables.
func (s *pieceScorer) values(c *valueCounter) []value {
	const mostCells = 16 << 20
	var values []value
	var fields []*field
	var keyed []bool
	separator := ""
	for i, piece := range s.Pieces {
		switch {
		case piece.Format == split.Table && piece.Role == split.Heading:
			separator = split.Separator(s.Text(i))
		case piece.Format == split.Table && piece.Role == split.Content && len(values) < mostCells:
			column := hashPair(uint64(piece.Container), 0)
			for cell := range split.Cells(s.Text(i), separator) {
				column++
				values = append(values, value{c.field(column, nil), i, cell})
			}
		case piece.Format != split.JSON && piece.Format != split.Indented || piece.Role >= split.Context:
		default:
			if fields == nil {
				fields, keyed = make([]*field, len(s.Pieces)), s.findMaps()
			}
			key, text := s.Field(i)
			var parent *field
			id := uint64(0)
			if piece.Container != split.None && fields[piece.Container] != nil {
				if parent = fields[piece.Container]; keyed[piece.Container] {
					key = ""
				}
				id = parent.id
			}
			fields[i] = c.field(hashPair(id, hashWord(key)), parent)
			if piece.Role == split.Content || piece.Role == split.Name {
				values = append(values, value{fields[i], i, text})
			}
		}
	}
	c.rateAbsence(fields)
	return values
}

// rateAbsence takes each piece's field in the text's order, so that a parent is done first.
func (c *valueCounter) rateAbsence(inOrder []*field) {
	for _, f := range c.fields {
		for i := bits.Len32(uint32(f.count)); f.parent != nil && i < len(f.keys); i++ {
			f.parent.keys[i] += f.count
		}
	}
	for _, f := range inOrder {
		if f != nil && f.parent != nil && f.absence == 0 && !f.freeKey {
			// A rare key is no surprise where many are rare.
			own := surprise(f.parent.keys[bits.Len32(uint32(f.count))], f.parent.count)
			f.absence, f.freeKey = max(f.parent.absence, own), f.parent.freeKey || own == 0 && 3*f.count < f.parent.count
		}
	}
}

// findMaps reports which objects hold records under keys of their own, as a lock file holds packages.
func (s *pieceScorer) findMaps() []bool {
	const leastRecords = 8
	lead, isMap := make([]int32, len(s.Pieces)), make([]bool, len(s.Pieces))
	for _, piece := range s.Pieces {
		switch {
		case piece.Container == split.None:
		case piece.Role == split.Opener:
			lead[piece.Container]++
		case piece.Role < split.Context:
			lead[piece.Container] -= 4
		}
	}
	for i := range lead {
		isMap[i] = lead[i] >= leastRecords
	}
	return isMap
}

// field counts one more occurrence of a field.
func (c *valueCounter) field(id uint64, parent *field) *field {
	const mostFields = 1 << 16
	f := c.fields[id]
	if f == nil && len(c.fields) >= mostFields {
		id, parent = 0, nil
		f = c.fields[id]
	}
	if f == nil {
		f = &field{id: id, parent: parent, low: math.Inf(1), high: math.Inf(-1)}
		c.fields[id] = f
	}
	f.count++
	return f
}

// add counts a value, and returns where its text and its pattern, which leaves out digits, are counted.
func (c *valueCounter) add(v value) [2]uint32 {
	const longest, sampleSize = 200, 2000
	f := v.field
	text, pattern := f.id, f.id+1
	for i := range min(len(v.text), longest) {
		if text = hashPair(text, uint64(v.text[i])); !isDigit(v.text[i]) {
			pattern = hashPair(pattern, uint64(v.text[i]))
		}
	}
	shift := 64 - bits.Len(uint(len(c.counts)-1))
	slots := [2]uint32{uint32(text * hashFactor >> shift), uint32(pattern * hashFactor >> shift)}
	c.counts[slots[0]]++
	c.counts[slots[1]]++
	if number, ok := parseNumber(v.text); ok {
		if f.numeric++; f.numeric%(1+f.count/sampleSize) == 0 {
			f.numbers = append(f.numbers, number)
		}
		f.low, f.high = min(f.low, number), max(f.high, number)
	}
	return slots
}

// parseNumber also reads "$12", "12%" and "12ms".
func parseNumber(text string) (float64, bool) {
	const longest = 24
	text = strings.TrimPrefix(text, "$")
	if text == "" || len(text) > longest || !isDigit(text[0]) && text[0] != '-' {
		return 0, false
	}
	text = strings.TrimSuffix(strings.TrimSuffix(text, "%"), "ms")
	for i := 1; i < len(text); i++ {
		if c := text[i]; !isDigit(c) && c != '.' && c != 'e' && text[i-1] != 'e' {
			return 0, false
		}
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}

// surprise is 0 for what happens in a third of cases or more, and nears 1 for what almost never does.
func surprise(cases, of int32) float32 {
	if 3*cases >= of {
		return 0
	}
	bitCount := float32(math.Log2(float64(of) / float64(3*max(cases, 1))))
	return bitCount / (bitCount + 3)
}

// oddness says how far a value stands out from its field's others.
func (c *valueCounter) oddness(v value, slots [2]uint32) float32 {
	f := v.field
	// A rare value is no surprise in a field where most are rare, such as an id.
	total := f.texts[len(f.texts)-1]
	rare := surprise(f.texts[bits.Len32(uint32(c.counts[slots[0]]))], total)
	unlike := surprise(f.patterns[bits.Len32(uint32(c.counts[slots[1]]))], total)
	odd := max(rare, 0.7*unlike, 0.6*f.absence)
	if number, ok := parseNumber(v.text); ok && 2*f.numeric > total {
		return max(0.7*odd, f.outlying(number))
	}
	if (odd > 0 || total < 4 || 3*c.counts[slots[1]] < total) && SoundsWrong(v.text) {
		// The more so in a field that has few different values, such as a status.
		odd += 0.15 + max(rare, unlike, f.absence/2)
	}
	return odd
}

// outlying says how far a number lies outside most of its field's.
func (f *field) outlying(number float64) float32 {
	const leastNumbers = 8
	n := len(f.numbers)
	if n < leastNumbers {
		return 0
	}
	low, high := f.numbers[n/20+1], f.numbers[n-2-n/20]
	outside := max(low-number, number-high)
	if outside <= 0 {
		return 0
	}
	spreads := math.Log2(1 + outside/max(high-low, math.Abs(high)/10, 1))
	if number == f.low || number == f.high {
		return float32(0.1 + 1.2*spreads/(spreads+3))
	}
	return float32(0.7 * spreads / (spreads + 3))
}
