package split

import "strings"

// Field returns the key and the value of a piece of JSON or Indented data,
// without their quotes. An array's element has no key, and an opener no value.
func (o *Outline) Field(i int) (key, value string) {
	text := o.Text(i)
	text = strings.TrimPrefix(text[skipSpace(text, 0):], "- ")
	if o.Pieces[i].Index == None {
		key, text = cutKey(text)
	}
	if end, ok := skipString(text, 0); ok {
		return key, text[1 : end-1]
	}
	for text != "" && strings.IndexByte(`{}[], "\`, text[len(text)-1]) >= 0 {
		text = text[:len(text)-1]
	}
	return key, strings.TrimLeft(text, `\"`)
}

// cutKey cuts `"key": rest` or `key: rest`. Inside a string, the quotes have backslashes.
func cutKey(text string) (key, rest string) {
	if end, ok := skipString(text, 0); ok {
		if colon := skipSpace(text, end); colon < len(text) && text[colon] == ':' {
			return text[1 : end-1], text[skipSpace(text, colon+1):]
		}
		return "", text
	}
	for at := range len(text) {
		switch c := text[at]; {
		case c == ':' && (at+1 == len(text) || text[at+1] == ' ' || at > 0 && text[at-1] == '"'):
			return strings.Trim(text[:at], `\"`), text[skipSpace(text, at+1):]
		case !isLetter(c) && !isDigit(c) && strings.IndexByte(`_-./@$\"`, c) < 0:
			return "", text
		}
	}
	return "", text
}

// How well a key identifies its record.
const (
	noName     = iota
	firstField // Any short string, where nothing better is found.
	likelyName // Such as "flight_number".
	usualName  // Such as "path".
	sureName
)

// nameRank rates a key, and says whether it is an id rather than a name.
func nameRank(key string) (rank uint8, isID bool) {
	var buffer [32]byte
	lower := buffer[:copy(buffer[:], key[max(0, len(key)-len(buffer)):])]
	for i, c := range lower {
		if isLetter(c) {
			lower[i] |= 0x20
		}
	}
	switch string(lower) {
	case "name":
		return sureName, false
	case "id", "_id", "identifier", "number":
		return sureName, true
	case "title", "login", "username", "hostname", "test", "symbol", "full_name":
		return usualName, false
	case "key", "uuid", "sha", "sku", "slug", "path", "importpath", "file", "filename":
		return usualName, true
	case "host", "url", "email", "label", "package", "subject":
		return likelyName, false
	}
	switch ends := func(suffix string) bool { return strings.HasSuffix(key, suffix) }; {
	case ends("_name"), ends("Name"):
		return likelyName, false
	case ends("_id"), ends("Id"), ends("ID"), ends("_number"), ends("Number"):
		return likelyName, true
	}
	return noName, false
}

// recordNames holds a record's best name and best id.
type recordNames struct {
	pieces [2]int32
	ranks  [2]uint8
	// holder is a nested object that has the record's name, such as "metadata".
	holder int32
}

// linkNames makes each record's identifying fields the parents of its other fields.
func (p *parser) linkNames() {
	for start := 0; start < len(p.Pieces); start++ {
		end := start
		for end < len(p.Pieces) && (p.Pieces[end].isData() || end > start && p.Pieces[end].Container >= int32(start) ||
			end > start && p.Pieces[end].Role == Blank) {
			end++
		}
		if end > start {
			p.linkNamesIn(int32(start), int32(end))
		}
		start = end
	}
}

func (p Piece) isData() bool { return p.Format == JSON || p.Format == Indented }

func (p *parser) linkNamesIn(start, end int32) {
	records := p.findNames(start, end)
	for i := start; i < end; i++ {
		piece := &p.Pieces[i]
		if piece.Container < start || !piece.isData() {
			continue
		}
		record := &records[piece.Container-start]
		piece.Parent = piece.Container
		for slot, name := range record.pieces {
			if record.ranks[slot] == noName {
				continue
			}
			if name == i {
				piece.Role = Name
				break
			}
			piece.Parent = name
		}
		if piece.Role != Name && record.holder != 0 && record.holder != i {
			piece.Parent = records[record.holder-start].pieces[0]
		}
	}
}

// findNames returns the names of each container from start to end. It goes
// backwards, so that a nested object is done before the record that holds it.
func (p *parser) findNames(start, end int32) []recordNames {
	const longestName = 200
	records := make([]recordNames, end-start)
	for i := end - 1; i >= start; i-- {
		piece, own := p.Pieces[i], &records[i-start]
		if own.ranks[0] >= usualName {
			own.holder = 0
		} else if own.ranks[0] == firstField && (own.ranks[1] != noName || own.holder != 0) {
			own.ranks[0] = noName
		}
		if piece.Container < start || !piece.isData() || piece.Index != None || piece.End-piece.Body > longestName {
			continue
		}
		record := &records[piece.Container-start]
		key, value := p.Field(int(i))
		switch {
		case piece.Role == Opener && own.ranks[0] >= usualName && holdsName(key):
			record.holder = i
		case piece.Role != Content && piece.Role != Name || key == "" || value == "" || value == "null":
		default:
			rank, isID := nameRank(key)
			if rank < usualName && !p.isElement(piece.Container) {
				continue
			}
			slot := 0
			if isID {
				slot = 1
			}
			if rank = max(rank, firstField); rank >= record.ranks[slot] {
				record.pieces[slot], record.ranks[slot] = i, rank
			}
		}
	}
	return records
}

func holdsName(key string) bool {
	switch strings.ToLower(key) {
	case "metadata", "meta", "info", "attributes", "properties", "fields", "_source", "node":
		return true
	}
	return false
}

// isElement reports whether a container has no key to name it.
func (p *parser) isElement(container int32) bool {
	if p.Pieces[container].Index != None {
		return true
	}
	text := p.Text(int(container))
	return hasAnyPrefix(text[skipSpace(text, 0):], "{", "- ")
}
