package split

import (
	"iter"
	"slices"
	"strings"
)

// Format is a kind of text.
type Format uint8

// The formats that Parse tells apart.
const (
	Lines    Format = iota // A log, or anything with no known structure.
	Diff                   // A unified or combined diff.
	Commits                // The output of git log or git show, apart from its diffs.
	JSON                   // One value or many, on one line or indented.
	Indented               // Keys nested by indentation: YAML, or JSON that is cut or has line numbers.
	Table                  // CSV, TSV, Markdown or aligned columns, with a header.
	Search                 // The matches of grep or rg.
	Listing                // Paths, as find, ls and tree print them.
	Code                   // A source file.
	Document               // Text under headings.
	formats
)

// Role is what a piece does in its format.
type Role uint8

// The roles of pieces.
const (
	Content     Role = iota // A changed line, a value, a row, a match, a statement.
	Heading                 // Says something alone, and heads others: a file's name, a subject, a definition.
	Opener                  // Says little until something under it is shown: a hunk's header, `"key": {`.
	Quote                   // Opens a string whose content is cut into pieces.
	Name                    // A field that identifies its record.
	Context                 // An unchanged line of a diff, a line around a match, a comment.
	Detail                  // Seldom needed: a closing bracket, a rule, a diff's index line.
	Blank                   // White space.
	Overwritten             // A frame that a later one on its line replaces, after a "\r".
)

// None is the index of no piece.
const None = -1

// Piece is a range of a text's bytes, with no line ending.
type Piece struct {
	Start, End int32
	// Body is where the text starts after a line number such as "   12→". With none, it is Start.
	Body int32
	// Parent is the nearest piece that must be shown with this one, or None. It
	// may come later in the text, as a record's id may. Following it always ends.
	Parent int32
	// Container is the earlier piece that this one is nested in, or None.
	Container int32
	// Index is the place of an element in its JSON array, from 0, or None.
	Index  int32
	Format Format
	Role   Role
}

// Outline is a text's structure.
type Outline struct {
	Source string
	Pieces []Piece
	// Format is the one that most of the text has.
	Format Format
}

// Parse returns the structure of a text of less than 2 GiB.
func Parse(source string) *Outline { return parse(source, 0) }

// Text returns piece i without its line number.
func (o *Outline) Text(i int) string { return o.Source[o.Pieces[i].Body:o.Pieces[i].End] }

// Parents yields the pieces that must be shown with piece i, nearest first.
func (o *Outline) Parents(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := o.Pieces[i].Parent; at != None && yield(int(at)); {
			at = o.Pieces[at].Parent
		}
	}
}

// parser reads a text from top to bottom. Each format's reader looks at the
// next lines, and if they are its own, adds their pieces and reports true.
type parser struct {
	Outline
	next       int // Where the next line starts.
	quoteDepth int // How many strings the text is inside.
	numbered   bool
	notJSON    int // No JSON starts before this offset.
	terminal   Terminal
}

func parse(source string, quoteDepth int) *Outline {
	p := &parser{Outline: Outline{Source: source}, quoteDepth: quoteDepth}
	p.Pieces = make([]Piece, 0, strings.Count(source, "\n")+1)
	p.next = len(source) - len(strings.TrimPrefix(source, byteOrderMark))
	p.numbered = hasLineNumbers(source[p.next:])
	for p.next < len(source) {
		l := p.peek()
		switch {
		case l.text == "":
			p.add(l, Lines, Blank, None)
		case p.readCommit(l), p.readDiff(l, None), p.readJSON(l), p.readFrames(l), p.readEscaped(l):
		case p.readListing(l), p.readSearch(l), p.readTable(l):
		default:
			p.add(l, Lines, Content, None)
		}
	}
	p.nestLines()
	p.linkNames()
	p.Format = p.mainFormat()
	return &p.Outline
}

// line is one line of the source.
type line struct {
	start, body, end, next int
	// text is the body, without the colour codes before it and the space after it.
	text string
}

func (p *parser) peek() line { return p.lineAt(p.next) }

// lineAt returns the line that starts at an offset. Past the last, it is empty.
func (p *parser) lineAt(start int) line {
	l := line{start: start, body: start, end: len(p.Source), next: len(p.Source)}
	if length := strings.IndexByte(p.Source[start:], '\n'); length >= 0 {
		l.end, l.next = start+length, start+length+1
	}
	for l.end > start && p.Source[l.end-1] == '\r' {
		l.end--
	}
	if p.numbered {
		_, length := lineNumber(p.Source[start:l.end])
		l.body += length
	}
	l.text = trimSpace(SkipCodes(p.Source[l.body:l.end]))
	return l
}

func (p *parser) more() bool { return p.next < len(p.Source) }

// add makes a piece of the next line, and returns its index.
func (p *parser) add(l line, format Format, role Role, parent int32) int32 {
	if l.text == "" {
		role = Blank
	}
	p.next = l.next
	at := p.addRange(l.start, l.end, format, role, parent)
	p.Pieces[at].Body = int32(l.body)
	return at
}

func (p *parser) addRange(start, end int, format Format, role Role, parent int32) int32 {
	p.Pieces = append(p.Pieces, Piece{
		Start: int32(start), Body: int32(start), End: int32(end),
		Parent: parent, Container: parent, Index: None, Format: format, Role: role,
	})
	return int32(len(p.Pieces) - 1)
}

// mainFormat goes by bytes. Plain lines count several times, since a log is
// still a log when it prints much else.
func (p *parser) mainFormat() Format {
	const plainWeight = 3
	var sizes [formats]int
	quote := int32(None) // What a string quotes counts as JSON.
	for i, piece := range p.Pieces {
		if piece.Container < quote {
			quote = None
		}
		if quote == None && piece.Role == Quote {
			quote = int32(i)
		}
		if quote != None {
			piece.Format = JSON
		}
		sizes[piece.Format] += int(piece.End - piece.Start)
	}
	sizes[Lines] *= plainWeight
	return Format(slices.Index(sizes[:], slices.Max(sizes[:])))
}

// lineNumber reads a prefix such as "   12→", "12\t", "12: " or "12 | ". Its length is 0 if there is none.
func lineNumber(text string) (number, length int) {
	const mostDigits = 7
	at := len(text) - len(strings.TrimLeft(text, " "))
	digits := countDigits(text[at:])
	if digits == 0 || digits > mostDigits {
		return 0, 0
	}
	for _, digit := range text[at : at+digits] {
		number = 10*number + int(digit-'0')
	}
	at += digits
	for _, separator := range [...]string{"→", "\t", "|", " |", " │", ":", "-"} {
		if strings.HasPrefix(text[at:], separator) {
			return number, at + len(separator)
		}
	}
	return 0, 0
}

// hasLineNumbers reports whether most of the first lines have numbers that count up, or that rise as grep's do.
func hasLineNumbers(source string) bool {
	const sample = 60
	lines, counting, last, before := 0, 0, 0, ""
	for text := range strings.Lines(source) {
		number, length := lineNumber(text)
		switch {
		case length == 0 && lines == 0 && isPath(trimSpace(text)):
			return false // rg's matches, under their file's name.
		case length > 0 && last == 0 && text[length-1] == '\t' && strings.Count(before, "\t") == strings.Count(text, "\t"):
			return false // The first column of a table, under its header.
		case length > 0 && last > 0 && (number == last+1 || number > last && text[length-1] == ':'):
			counting++
		}
		if last, before, lines = number, text, lines+1; lines == sample {
			break
		}
	}
	return counting > 0 && 2*counting >= lines-1
}

func countDigits(text string) int {
	at := 0
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && text[0] == prefix[0] && text[:len(prefix)] == prefix {
			return true
		}
	}
	return false
}
